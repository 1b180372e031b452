"""The model of one locus in PyMC, with its parameters in natural units."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

import pymc_wf as wf
from pymc_wf.analysis import pymc_priors
from pymc_wf.analysis.knots import Knots
from pymc_wf.analysis.mixing import Mixing
from pymc_wf.analysis.paths import trajectory_dates
from pymc_wf.dists.emission import counts_distribution
from pymc_wf.model.process import Floats
from pymc_wf.study import names
from pymc_wf.study.model import Model
from pymc_wf.study.options import AUTO


def integrates_path(model: Model) -> bool:
    """Whether it suits WrightFisherCounts better than WrightFisherPath."""
    options = model.options
    if options.method == AUTO:
        slow = any(model.parameters[name].slow_on_path for name in model.priors)
        return slow and not model.is_mixture
    return options.method == "counts"


def in_pymc(model: Model, knots: Knots | None = None) -> pm.Model:
    """With `knots` it is their stand-in, whose draws they must correct."""
    with pm.Model(coords=model.coords) as built:
        values = _free_variables(model)
        for name, value in model.derived(values, pt).items():
            values[name] = pm.Deterministic(name, value, dims=model.dims(name) or None)
        forces = model.forces(values)
        arguments = vars(forces) | model.sampling(values, forces, pt) | _shared_start(model)
        count = model.squeezed(model.counts.count)
        if integrates_path(model):
            wf.WrightFisherCounts(names.COUNTS, observed=count, dims=model.count_dims, **arguments)
            return built
        dates = knots.grid if knots else trajectory_dates(model)
        arguments["grid"] = model.to_time(dates)
        if knots:
            paths = _unobserved_paths(built, model, knots.dates, values, arguments)
            pm.Potential(names.COUNTS, knots.log_likelihood(paths, values, pt))
        elif model.is_mixture:
            _add_mixture(built, Mixing(model), values, arguments)
        else:
            wf.WrightFisherPath(names.FREQUENCY, counts=count, dims=model.count_dims, **arguments)
        built.set_dim(names.GRID, len(dates), dates)
    return built


def _unobserved_paths(
    built: pm.Model, model: Model, dates: Floats, values: dict[str, TensorVariable], arguments: dict[str, Any]
) -> TensorVariable:
    built.add_coord(names.PATH_DATE, dates)
    unobserved = {name: arguments[name] for name in arguments.keys() - model.observation(values).given()}
    return wf.WrightFisherPath(
        names.FREQUENCY,
        **unobserved | {"times": model.to_time(dates)},
        dims=(*model.path_dims, names.PATH_DATE),
    )


def _add_mixture(
    built: pm.Model, mixing: Mixing, values: dict[str, TensorVariable], arguments: dict[str, Any]
) -> None:
    """The paths at the distinct dates, and calls from what each sample sees of them."""
    model = mixing.model
    paths = _unobserved_paths(built, model, mixing.dates, values, arguments)
    built.add_coord(names.OBSERVATION, range(len(mixing.cells[0])))
    counts_distribution(
        mixing.frequency(paths, values, pt),
        mixing.observation(values),
        names.COUNTS,
        observed=model.counts.count[mixing.cells],
        dims=names.OBSERVATION,
    )


def _shared_start(model: Model) -> dict[str, TensorVariable]:
    """`x0` as a variable of the model, where some series share it."""
    founders = model.samples.by_founder(model.options.founder)
    if len(founders) == len(model.samples.series):
        return {}
    founder_of = np.empty(len(model.samples.series), int)
    for number, series in enumerate(founders):
        founder_of[series] = number
    ancestries = (len(model.samples.ancestries),) if model.samples.ancestries else ()
    return {"x0": pm.Uniform(names.FOUNDER, shape=(len(founders), *ancestries))[founder_of]}


def _samples_total(model: Model) -> bool:
    """Whether the free variable is s times the generations since the onset, rather than s."""
    return (
        model.selection.trades_with_onset
        and not model.shape("s")
        and pymc_priors.is_unbounded(model.priors["s"])
    )


def _free_variables(model: Model) -> dict[str, TensorVariable]:
    total = _samples_total(model)
    found = {
        name: pymc_priors.register(prior, name, model.dims(name), model.parameters[name].step)
        for name, prior in model.priors.items()
        if not (total and name == "s")
    }
    if total:
        generations = model.selection.generations_since(found["onset"])
        found["s"] = pymc_priors.register_product(model.priors["s"], "s", names.TOTAL, generations)
    return found


def initial_values(model: Model) -> dict[str, np.ndarray]:
    """Where chains begin."""
    values: dict[str, np.ndarray] = {}
    for name, prior in model.priors.items():
        if (near := model.parameters[name].initial) is not None:
            values |= pymc_priors.initial_value(prior, name, near, model.shape(name))
    if _samples_total(model):
        onset = model.typical["onset"]
        values |= pymc_priors.initial_value(model.priors["onset"], "onset", float(onset))
        values[names.TOTAL] = values.pop("s") * model.selection.generations_since(onset)
    return values
