"""The PyMC model of one locus, with its parameters in natural units."""

from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt

import pymc_wf as wf
from pymc_wf.analysis import pymc_priors
from pymc_wf.analysis.ancestry.locus import MixedLocus, locus_of
from pymc_wf.analysis.likelihood import Likelihood
from pymc_wf.analysis.locus import Locus
from pymc_wf.dists.emission import counts_distribution
from pymc_wf.model.start import BetaStart
from pymc_wf.reporting.results import ANCESTRY, COUNTS, FREQUENCY, GRID, PATH_DATE
from pymc_wf.study.design import MIGRATION_DATES
from pymc_wf.study.options import Options

TOTAL = "s_total"
# With one of these unknown the path is integrated out, unless `method` says otherwise.
SUIT_COUNTS = ("Ne", "onset", "date_position", "migration_rate", "source_frequency", *MIGRATION_DATES)


def build_model(data: pd.DataFrame, **options: Any) -> pm.Model:
    """The model of :func:`fit` in PyMC, to inspect, extend or sample yourself. It takes the same options.

    `method` chooses between :class:`WrightFisherPath` and :class:`WrightFisherCounts`. By default it holds
    the path, unless Nₑ, migration or a date is to be inferred.
    """
    locus = locus_of(data, Options(**options))
    return mixture_model(locus) if isinstance(locus, MixedLocus) else model_of(Likelihood(locus))


def integrates_path(locus: Locus) -> bool:
    method = locus.options.method
    if method == "path" and locus.options.date_ranges:
        raise ValueError("`date_ranges` needs `method` counts or auto, not path.")
    return method == "counts" or (method == "auto" and any(name in locus.priors for name in SUIT_COUNTS))


def model_of(likelihood: Likelihood) -> pm.Model:
    locus = likelihood.locus
    counts, seen = integrates_path(locus), locus.observed
    with pm.Model(coords=locus.coords) as model:
        parameters = _free_parameters(locus)
        for name, value in locus.derived(parameters, pt).items():
            parameters[name] = pm.Deterministic(name, value, dims=locus.dims.get(name))
        arguments = locus.process(parameters)
        arguments |= locus.sampling(parameters, arguments["rho"], pt) | {"dims": locus.dims["counts"]}
        if len(founders := likelihood.founders) < len(seen.replicates or ()):
            founder = pm.Uniform("founder", shape=len(founders))
            arguments["x0"] = founder[np.repeat(range(len(founders)), list(map(len, founders)))]
        if counts:
            wf.WrightFisherCounts(COUNTS, observed=seen.count, **arguments)
        else:
            wf.WrightFisherPath(
                FREQUENCY, counts=seen.count, grid=locus.design.to_time(locus.grid), **arguments
            )
            model.set_dim(GRID, len(locus.grid), locus.grid)
    return model


def mixture_model(locus: MixedLocus) -> pm.Model:
    """A path for each ancestry, and calls from each row's mixture of them."""
    with pm.Model(coords=locus.coords) as model:
        parameters = _free_parameters(locus)
        times, grid = (locus.design.to_time(dates) for dates in (locus.coords[PATH_DATE], locus.grid))
        paths = wf.WrightFisherPath(
            FREQUENCY, **locus.process(parameters), x0=BetaStart(1.0, 1.0), times=times, grid=grid,
            dims=(ANCESTRY, PATH_DATE),
        )  # fmt: skip
        model.set_dim(GRID, len(locus.grid), locus.grid)
        seen = locus.observation(parameters)
        counts_distribution(locus.mix(paths), seen, COUNTS, observed=locus.observed.count, dims="date")
    return model


def _free_parameters(locus: Locus) -> dict[str, Any]:
    scales = {"s": locus.unit_s, "onset": locus.span / 4}
    found: dict[str, Any] = {}
    for name in sorted(locus.priors, key=lambda name: name == "s"):
        if name == "s" and _samples_total(locus):
            generations = locus.selected_generations(found["onset"])
            found[name] = pymc_priors.register_product(locus.priors[name], name, TOTAL, generations)
        else:
            found[name] = pymc_priors.register(
                locus.priors[name], name, locus.dims.get(name, ()), scales.get(name)
            )
    return found


def _samples_total(locus: Locus) -> bool:
    priors = locus.priors
    return {"s", "onset"} <= set(priors) and not locus.shape("s") and pymc_priors.is_unbounded(priors["s"])


def initial_values(locus: Locus) -> dict[str, np.ndarray]:
    """Where chains begin: near neutrality and a young allele, where the likelihood is cheapest."""
    priors, seen, values = locus.priors, locus.observed, {}
    if "s" in priors:
        # From s = 0, one ancestry could be fixed to mimic the rise, and a chain would be slow to undo that.
        near = float(np.mean(locus.rough_s)) if locus.models_ancestry else 0
        values = pymc_priors.initial_value(priors["s"], "s", near, locus.shape("s"))
    if _samples_total(locus):
        values |= pymc_priors.initial_value(
            priors["onset"], "onset", onset := np.median(priors["onset"].sample)
        )
        values[TOTAL] = values.pop("s") * locus.selected_generations(onset)
    if locus.options.born:
        since_carrier = abs(seen.dates[locus.after_birth[0]] - seen.dates[seen.carriers[0]])
        values |= pymc_priors.initial_value(priors["lead"], "lead", since_carrier + locus.span / 2)
    return values
