"""The PyMC model of one locus, with its parameters in natural units."""

from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt

import pymc_wf as wf
from pymc_wf.dists.arguments import current
from pymc_wf.model.dates import direction
from pymc_wf.model.epochs import Piecewise
from pymc_wf.study.design import Design
from pymc_wf.study.options import Options

FREQUENCY, COUNTS, TRAJECTORY, GRID = (f"frequency{end}" for end in ("", "_counts", "_trajectory", "_grid"))
TOTAL = "s_total"


def build_model(data: pd.DataFrame, **options: Any) -> pm.Model:
    """The model that :func:`fit` samples, to inspect, extend or sample yourself.

    Dates are in `time_unit`, and durations in its years or generations. A *prior* is text such as
    ``"Normal(0, 0.05)"`` or an unnamed distribution such as ``pm.Normal.dist(0, 0.05)``.

    Parameters
    ----------
    data : DataFrame
        `time`, `n` and `count`, and optionally `locus` and `replicate`, as the readers return.
    Ne : float or prior
        Effective size, in individuals.
    time_unit : "years_bp", "year", "generations_ago" or "generation"
    start : "standing" or "new-mutation"
        A uniform frequency at the first sample, or one copy at an inferred date.
    generation_time : float
        Years a generation; required if the dates are in years.
    ploidy, mutation_rate
        As in :class:`Population`. A new mutation does not recur, so only the rate away from it applies.
    locus : str
        Required if `data` has several.
    h : float or prior
        Dominance, for fitnesses 1, 1 + hs, 1 + s. The default is ½.
    error_rate : float or prior
        The probability that a call is wrong.
    pool_size : int or str
        If `n` counts reads: the chromosomes in each pool, or the column that gives them. A column
        called `pool_size` is used unasked.
    epochs : list of dates
        When selection changes; each epoch has its own s.
    onset : date, "unknown" or prior
        When selection began, with s = 0 before. "unknown" is flat between the first and last samples.
    history : DataFrame
        Population sizes, from :func:`read_sizes` or :func:`read_sr_sizes`.
    window : pair of dates
        Use only the samples between them.
    date_ranges : bool
        Infer each sample's date, flat between its `time_oldest` and `time_youngest`.
    s_prior : prior
        By default Normal(0, 0.2).
    lead_prior : prior
        On the time from the birth to the first carrier, or with an `error_rate` to the last sample. By
        default it is flat, back to 4·Ne generations before the first sample.
    method : "auto", "path" or "counts"
        "auto" uses WrightFisherPath, unless Ne, the onset or the dates are inferred.
    """
    return model_of(Design(data, Options(**options)))


def model_of(design: Design) -> pm.Model:
    samples, population, unit = design.samples, design.population, design.unit
    with pm.Model(coords=design.coords) as model:
        parameters = _parameters(design)
        dates = _inferred_dates(design) if design.options.date_ranges else samples.dates
        arguments = design.process(parameters)
        if design.options.born:
            arguments |= _birth(design, dates, parameters["lead"], arguments["rho"])
        else:
            arguments["x0"] = pm.Beta.dist(1, 1)
        arguments |= {
            "times": population.to_time(dates, unit),
            "n": samples.n,
            "error_rate": design.value("error_rate", parameters),
            "pool_size": samples.pool_size,
            "dims": design.dims,
        }
        if design.options.integrates_path:
            wf.WrightFisherCounts(COUNTS, observed=samples.count, **arguments)
        else:
            grid = population.to_time(design.grid, unit)
            wf.WrightFisherPath(FREQUENCY, counts=samples.count, grid=grid, **arguments)
            model.set_dim(GRID, len(grid), design.grid)
    return model


def _parameters(design: Design) -> dict[str, Any]:
    found = {
        name: prior.register(name, scale=design.span / 4 if name == "onset" else None)
        for name, prior in design.priors.items()
        if name != "s"
    }
    if _samples_total(design):
        generations = _selected_generations(design, found["onset"])
        return found | {"s": design.priors["s"].register_product("s", TOTAL, generations)}
    # Over the series, this much s moves the frequency's log odds by about 1.
    scale = design.population.generation(design.unit) / design.span
    return found | {"s": design.priors["s"].register("s", "epoch" if len(design.epochs) else None, scale)}


def _samples_total(design: Design) -> bool:
    """With an unknown onset the counts fix s times its duration: a curved ridge, on which NUTS crawls."""
    return "onset" in design.priors and design.priors["s"].unbounded


def _selected_generations(design: Design, onset: Any) -> Any:
    """About how long selection acts; a little more, so that it is never 0."""
    lasting = pt.clip(direction(design.unit) * (design.samples.dates[-1] - onset), 0, design.span)
    return (lasting + design.span / 100) / design.population.generation(design.unit)


def _inferred_dates(design: Design) -> Any:
    oldest, youngest = design.samples.oldest, design.samples.youngest
    ranged = np.flatnonzero(oldest != youngest)
    if not len(ranged):
        raise ValueError("`date_ranges` is set but every date is exact; leave it out.")
    pm.modelcontext(None).add_coord("ranged", ranged)
    position = pm.Uniform("date_position", 0, 1, dims="ranged")
    dates = pt.constant(oldest)[ranged].inc(position * (youngest - oldest)[ranged])
    return pm.Deterministic("sample_date", dates, dims="date")


def _birth(design: Design, dates: Any, lead: Any, rho: Any) -> dict[str, Any]:
    """t0 and x0 of a single new copy, and the `birth` and `age` to report."""
    forward = direction(design.unit)
    born = (forward * dates)[design.after_birth].min() - lead
    birth = pm.Deterministic("birth", forward * born)
    pm.Deterministic("age", (forward * dates).max() - born)
    t0 = design.population.to_time(birth, design.unit)
    if isinstance(rho, Piecewise):
        rho = pt.constant(rho.values)[pt.sum(t0 >= rho.changes)]
    return {"t0": t0, "x0": design.population.one_copy / rho}


def initial_values(design: Design) -> dict[str, np.ndarray]:
    """Where chains begin: near neutrality and a young allele, where the likelihood is cheapest."""
    shape = (len(design.epochs) + 1,) if len(design.epochs) else ()
    values = design.priors["s"].start("s", 0, shape)
    if _samples_total(design):
        values |= design.priors["onset"].start("onset", onset := np.median(design.priors["onset"].sample))
        values[TOTAL] = values.pop("s") * current(_selected_generations(design, onset))
    if design.options.born:
        samples = design.samples
        since_carrier = abs(samples.dates[design.after_birth[0]] - samples.dates[samples.carriers[0]])
        values |= design.priors["lead"].start("lead", since_carrier + design.span / 2)
    return values
