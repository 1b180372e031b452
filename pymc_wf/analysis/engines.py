"""Finding a posterior by the engine that suits it. `study.refusals` says what each cannot do."""

import logging
import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np
import xarray as xr

from pymc_wf.analysis import misfit
from pymc_wf.analysis.direct import Scores
from pymc_wf.analysis.likelihood import Draws, Groups, Likelihood
from pymc_wf.analysis.pooling import PooledLikelihood, can_tabulate
from pymc_wf.analysis.separate import can_separate, integrate_groups
from pymc_wf.integration import Integral, IntegrationError
from pymc_wf.integration.strata import BANDS
from pymc_wf.study import names
from pymc_wf.study.model import Model
from pymc_wf.study.options import AUTO, Sampling
from pymc_wf.study.progress import Tracker, tracking
from pymc_wf.study.terms.term import Record

log = logging.getLogger("pymc_wf")

ROUGH_DRAWS = 400  # of a second answer that is only shown beside the first, or only steers a choice
# With more free numbers than `stand_ins` can group, every distinct draw needs its own paths and LOO. So a
# default fit uses each this many times, which leaves about 650 effective draws.
_REPEATS = 2
_MANY_DATES = 100  # past which the same goes for a birth, as each needs its own path through them all
LEVELS = (0.025, 0.5, 0.975)


@dataclass
class Integrated:
    """A posterior that was found without a Markov chain."""

    integral: Integral
    draws: Draws  # of the free parameters


@dataclass
class Settled:
    """A model with nothing left open."""

    model: Model
    likelihood: Likelihood | None  # None if a mixture's paths are sampled
    posterior: Integrated | IntegrationError | None = None  # if settling it happened to seek that
    priors: dict[str, str] = field(default_factory=dict)  # that were added, as the binomial was rejected
    binomial: Record = field(default_factory=dict)  # and the answer that it gave


def integrate_model(
    likelihood: Likelihood, draws: int, rng: np.random.Generator, tracker: Tracker, stretch: float = 1.0
) -> Integrated:
    """Raises IntegrationError if a Markov chain is needed. `stretch` widens the prior on s."""
    pooled = PooledLikelihood(likelihood) if can_tabulate(likelihood.model) else None
    scores = Scores(pooled or likelihood, stretch)
    if can_separate(likelihood.model):
        integral = integrate_groups(likelihood, scores, draws, rng, tracker)
    else:
        integral = scores.integrate(draws, rng, tracker)
    found = scores.parameters(integral.points)
    if pooled:
        found["s_score"] = pooled.draw_scores(found, rng)
    return Integrated(integral, found)


def _needs_own_paths(model: Model) -> bool:
    """Whether each distinct draw does, as `stand_ins` cannot join them."""
    if model.options.born and len(model.samples.dates) > _MANY_DATES:
        return True
    if can_tabulate(model) or can_separate(model):
        return False
    return sum(math.prod(model.shape(name)) for name in model.priors) > max(BANDS)


def _attempt(
    likelihood: Likelihood, draws: int, rng: np.random.Generator, tracker: Tracker, repeats: int
) -> Integrated | IntegrationError:
    """Each draw is used `repeats` times if it would need paths of its own."""
    distinct = math.ceil(draws / repeats) if _needs_own_paths(likelihood.model) else draws
    try:
        found = integrate_model(likelihood, distinct, rng, tracker)
    except IntegrationError as error:
        return error
    each = np.arange(draws) * distinct // draws
    integral = replace(found.integral, points=found.integral.points[each])
    return Integrated(integral, {name: values[each] for name, values in found.draws.items()})


def settle(model: Model, draws: int, rng: np.random.Generator, tracker: Tracker, repeats: int = 1) -> Settled:
    """Decide `overdispersion` if it is auto, from the binomial model's posterior with so many draws."""
    if not model.can_integrate_paths:
        return Settled(model, None)
    likelihood = Likelihood(model)
    if not misfit.is_open(model):
        return Settled(model, likelihood)
    if model.options.s is not None:
        # Selection that a fixed s denies must not pass for noise, so the question is put with s free.
        free = settle(model.changed(s=None), ROUGH_DRAWS, rng, tracker)
        if not free.priors:
            return Settled(model, likelihood)
        wider = misfit.allowing(model, free.priors)
        return Settled(wider, Likelihood(wider), priors=free.priors)
    plain = _attempt(likelihood, draws, rng, tracker, repeats)
    found = plain.draws if isinstance(plain, Integrated) else {}
    priors = misfit.allowance(
        likelihood, found or {name: value[None] for name, value in model.typical.items()}
    )
    if not priors:
        return Settled(model, likelihood, plain)
    wider = misfit.allowing(model, priors)
    return Settled(
        wider, Likelihood(wider), priors=priors, binomial=_plain_answer(model, found) if found else {}
    )


def _plain_answer(model: Model, draws: Draws) -> Record:
    return {
        f"binomial_{name}": np.moveaxis(np.quantile(values, LEVELS, axis=0), 0, -1).ravel()
        for name, values in (draws | model.derived(draws)).items()
        if name in model.parameters and model.parameters[name].role in ("selection", "signed")
    }


def draw_posterior(
    model: Model, sampling: Sampling, rng: np.random.Generator, progressbar: bool
) -> tuple[Settled, Groups]:
    """The settled model, and the result's groups `posterior` and `sample_stats`."""
    method = model.options.method
    model.check_method()
    if not model.can_integrate_paths:
        return _draw_ancestries(model, sampling, rng, progressbar)
    shape = sampling.chains, sampling.first_draws
    repeats = 1 if sampling.draws else _REPEATS
    with tracking(progressbar) as tracker:
        settled = settle(model, shape[0] * shape[1] if method == AUTO else ROUGH_DRAWS, rng, tracker, repeats)
        # With nothing unknown, NUTS has nothing to sample, and the paths are drawn all the same.
        if method == "path" or (method == "counts" and settled.model.priors):
            settled.posterior = None
        elif settled.likelihood and not settled.posterior:
            settled.posterior = _attempt(settled.likelihood, shape[0] * shape[1], rng, tracker, repeats)
    if isinstance(settled.posterior, Integrated):
        return settled, _as_groups(settled.model, settled.posterior, shape)
    if settled.posterior:
        log.info(
            "The posterior could not be integrated directly, as %s; running Markov chains.", settled.posterior
        )
    from pymc_wf.analysis.markov import run_chains  # PyMC takes seconds to import

    if settled.model.is_mixture:
        settled.likelihood = None
    return settled, run_chains(settled.model, sampling, rng, progressbar)


def _draw_ancestries(
    model: Model, sampling: Sampling, rng: np.random.Generator, progressbar: bool
) -> tuple[Settled, Groups]:
    """Where there is no likelihood to ask, `overdispersion` is decided as in `settle`, but by chains."""
    from pymc_wf.analysis.markov import run_chains

    settled = Settled(model, None)
    if misfit.is_open(model):
        fixed = model.options.s is not None
        free = model.changed(s=None) if fixed else model
        groups = run_chains(free, sampling, rng, progressbar)
        if "incomplete" not in groups["posterior"].attrs:
            draws = joined_draws(groups["posterior"], [*free.priors, names.FREQUENCY])
            settled.priors = misfit.allowance_given_paths(free, draws, rng)
        elif fixed:
            raise KeyboardInterrupt
        if not (settled.priors or fixed):
            return settled, groups
        settled.model = model.changed(**settled.priors)
        settled.binomial = {} if fixed else _plain_answer(model, draws)
    return settled, run_chains(settled.model, sampling, rng, progressbar)


def joined_draws(posterior: xr.Dataset, variables: Iterable[str]) -> Draws:
    """With the chains end to end."""
    return {name: posterior[name].values.reshape(-1, *posterior[name].shape[2:]) for name in variables}


def as_dataset(model: Model, draws: Draws, shape: tuple[int, int]) -> xr.Dataset:
    """Draws of the free parameters, and what is derived from them, by chain and draw."""
    variables = {
        name: (("chain", "draw", *model.dims(name)), values.reshape(*shape, *values.shape[1:]))
        for name, values in (draws | model.derived(draws)).items()
    }
    coords = {dim: model.coords[dim] for name in variables for dim in model.dims(name)}
    return xr.Dataset(variables, {"chain": range(shape[0]), "draw": range(shape[1]), **coords})


def _as_groups(model: Model, found: Integrated, shape: tuple[int, int]) -> Groups:
    integral = found.integral
    posterior = as_dataset(model, found.draws, shape)
    posterior.attrs = {
        "method": integral.method,
        "distribution": "WrightFisherCounts",
        "likelihoods": integral.evaluations,
        "effective_draws": integral.effective,
        "log_evidence": integral.log_evidence,
        "log_evidence_error": integral.error,
    }
    if integral.pareto_k is not None:
        posterior.attrs["pareto_k"] = integral.pareto_k
    if model.selection.trades_with_onset:
        posterior[names.TOTAL] = posterior["s"] * model.selection.generations_since(posterior["onset"])
    repeats = np.zeros(len(integral.points), bool)
    if integral.points.size:
        repeats[1:] = (integral.points[1:] == integral.points[:-1]).all(axis=1)
    stats = {"repeats_previous": (("chain", "draw"), repeats.reshape(shape))}
    return {"posterior": posterior, "sample_stats": xr.Dataset(stats, posterior[["chain", "draw"]].coords)}
