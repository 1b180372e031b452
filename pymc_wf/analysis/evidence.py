"""Evidence for selection: the Bayes factor and the likelihood ratio of a model against neutrality.

With the path integrated out a model has few parameters, so its evidence is an ordinary integral. It is
taken by importance sampling from a multivariate t, which is moved from the prior to the posterior by
refitting it to tempered weights.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.initial_point import make_initial_point_fn
from pymc.pytensorf import join_nonshared_inputs
from scipy import optimize, special, stats

from pymc_wf.dists.arguments import shape_of
from pymc_wf.dists.counts_op import CountsRV
from pymc_wf.dists.path_op import is_path
from pymc_wf.marginal.likelihood import ResolutionError
from pymc_wf.model import checks
from pymc_wf.model.process import Floats

MAX_PARAMETERS = 12
MAX_ROUNDS = 30
FREEDOM = 5  # of the t
MIN_EFFICIENCY = 0.02  # effective draws for each draw; below it the standard error itself is unreliable


class Evidence(NamedTuple):
    """Natural logs. Positive ratios favour selection."""

    log_bayes_factor: float
    standard_error: float  # of the log Bayes factor, from Monte Carlo
    log_likelihood_ratio: float  # each model's likelihood maximised over all its parameters
    log_evidence: float
    log_evidence_null: float


class _Target:
    """A model's prior and likelihood, as functions of its unconstrained parameters in one vector."""

    def __init__(self, model: pm.Model) -> None:
        self.model, self.draw = model, make_initial_point_fn(model=model, default_strategy="prior")
        try:
            point = self.draw(0)
        except NotImplementedError as error:
            raise ValueError(
                "The evidence needs proper priors that can be drawn: replace pm.Flat."
            ) from error
        self.size = sum(value.size for value in point.values())
        if self.size > MAX_PARAMETERS:
            raise NotImplementedError(
                f"The model has {self.size} free parameters, and the limit is {MAX_PARAMETERS}; compare one "
                "locus at a time, or use the log_marginal_likelihood of pm.sample_smc."
            )
        outputs, flat = [model.varlogp, model.datalogp], pt.dvector()
        if self.size:
            outputs, flat = join_nonshared_inputs(point, outputs, model.value_vars)
        self.prior, self.likelihood = (pm.compile([flat], out, on_unused_input="ignore") for out in outputs)

    def prior_draws(self, rng: np.random.Generator, count: int) -> Floats:
        points = (self.draw(seed) for seed in rng.integers(2**31, size=count))
        return np.array([np.concatenate([p[v.name].ravel() for v in self.model.value_vars]) for p in points])

    def weigh(self, proposal: Any, count: int) -> tuple[Floats, Floats, Floats]:
        """Draws, their log weights and their log-likelihoods."""
        points = proposal.rvs(count).reshape(count, self.size)
        ratios = np.nan_to_num([self.prior(point) for point in points], nan=-np.inf) - proposal.logpdf(points)
        likelihoods, total = np.full(count, -np.inf), -np.inf
        # The t's tails reach where the likelihood is dear and the prior leaves nothing to find.
        for i in np.argsort(-ratios):
            if ratios[i] + likelihoods.max() < total - 20.0:
                break
            likelihoods[i] = self.likelihood(points[i])
            total = np.logaddexp(total, ratios[i] + likelihoods[i])
        return points, ratios + likelihoods, likelihoods

    def maximum(self, start: Floats, spread: Floats) -> float:
        """The greatest log-likelihood, by simplex searches: a birth time gives it corners."""

        def loss(point: Floats) -> float:
            try:
                return -float(self.likelihood(point))
            except ResolutionError:
                return np.inf

        best = loss(start)
        for _ in range(MAX_ROUNDS):
            simplex = start + np.vstack([np.zeros(self.size), np.diag(spread)])
            options = {"initial_simplex": simplex, "xatol": np.inf, "fatol": 1e-6, "adaptive": self.size > 2}
            found = optimize.minimize(loss, start, method="Nelder-Mead", options=options)
            if best - found.fun < 1e-5:
                return -found.fun
            best, start, spread = found.fun, found.x, -0.5 * spread
        raise RuntimeError("The search for the maximum likelihood did not settle; fix some parameters.")


def _efficiency(log_weights: Floats) -> float:
    return 1.0 / (len(log_weights) * np.sum(special.softmax(log_weights) ** 2))


def _adapt(target: _Target, rng: np.random.Generator) -> Any:
    """A t that is close to the posterior."""
    count = 200 + 100 * target.size
    low, mean, high = np.quantile(target.prior_draws(rng, count), [0.16, 0.5, 0.84], axis=0)
    if not np.all(low < high):
        raise ValueError("The evidence starts from draws of the priors: give the variables no initval.")
    shape, settled = np.diag((high - low) ** 2 / 4), 0
    for _ in range(MAX_ROUNDS):
        proposal = stats.multivariate_t(mean, shape, df=FREEDOM, allow_singular=False, seed=rng)
        if settled == 2:
            break
        points, log_weights, _ = target.weigh(proposal, count)
        points, log_weights = points[np.isfinite(log_weights)], log_weights[np.isfinite(log_weights)]
        if len(points) < 5 * target.size + 5:
            raise ValueError("Almost no draw from the priors can give the counts; narrow the priors.")
        power = next(p for p in 0.7 ** np.arange(200) if _efficiency(p * log_weights) > 0.2)
        weights, settled = special.softmax(power * log_weights), settled + (power == 1)
        mean, shape = weights @ points, np.atleast_2d(np.cov(points.T, aweights=weights))
    return proposal


def _integrate(model: pm.Model, draws: int, rng: np.random.Generator) -> tuple[float, float, float]:
    """The log evidence, its variance, and the greatest log-likelihood."""
    target = _Target(model)
    if target.size == 0:
        value = float(target.likelihood(np.empty(0)))
        return value, 0.0, value
    proposal = _adapt(target, rng)
    points, log_weights, likelihoods = target.weigh(proposal, draws)
    if not (efficiency := _efficiency(log_weights)) > MIN_EFFICIENCY:
        raise RuntimeError(
            f"Only {efficiency * draws:.0f} of {draws} draws were effective: the posterior is far from one "
            "bell shape. Use the log_marginal_likelihood of pm.sample_smc."
        )
    maximum = target.maximum(points[np.argmax(likelihoods)], 0.3 * np.sqrt(np.diag(proposal.shape)))
    return special.logsumexp(log_weights) - np.log(draws), (1 / efficiency - 1) / draws, maximum


def evidence(
    null: Mapping[str, Any], *, model: pm.Model | None = None, draws: int = 4000, random_seed: Any = None
) -> Evidence:
    """Compare a model that has a :class:`WrightFisherCounts` with the same model under neutrality.

    Parameters
    ----------
    null
        The variables that neutrality fixes, and their values: ``{"sigma": 0}``. The rest keep their priors.
    model
        With proper priors on at most 12 continuous parameters. It need not have been sampled.
    draws
        For each model's integral.
    """
    model = pm.modelcontext(model)
    if any(map(is_path, model.free_RVs)) or not any(
        isinstance(v.owner.op, CountsRV) for v in model.observed_RVs
    ):
        raise NotImplementedError("The evidence needs the path integrated out: use wf.WrightFisherCounts.")
    if model.discrete_value_vars:
        raise NotImplementedError(f"{model.discrete_value_vars[0]} is discrete; use pm.sample_smc instead.")
    checks.require("draws", draws, draws >= 500, "give 500 or more.")
    names = [variable.name for variable in (*model.free_RVs, *model.deterministics)]
    if not isinstance(null, Mapping) or not null or not set(null) <= set(names):
        raise ValueError(f'null is {null!r}; give values for some of {names}, such as {{"sigma": 0}}.')
    shapes = {name: shape_of(model[name]) for name in null}
    neutral = pm.do(
        model, {k: np.broadcast_to(checks.finite(k, v), shapes[k]).copy() for k, v in null.items()}
    )
    rng = np.random.default_rng(random_seed)
    (full, variance, top), (base, base_variance, base_top) = (
        _integrate(m, draws, rng) for m in (model, neutral)
    )
    return Evidence(*map(float, (full - base, np.sqrt(variance + base_variance), top - base_top, full, base)))
