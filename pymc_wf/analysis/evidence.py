"""Evidence for selection: the Bayes factor and the likelihood ratio of a model against neutrality.

With the path integrated out a model has few parameters, so its evidence is an ordinary integral, which
`integration` takes as it does for a fit.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.initial_point import make_initial_point_fn
from pymc.pytensorf import join_nonshared_inputs
from scipy import optimize

from pymc_wf.dists.arguments import shape_of
from pymc_wf.dists.counts_op import CountsRV
from pymc_wf.dists.path_op import is_path
from pymc_wf.integration import IntegrationError, Target, integrate
from pymc_wf.marginal.likelihood import ResolutionError
from pymc_wf.model import checks
from pymc_wf.model.process import Floats

MAX_PARAMETERS = 12
MAX_SEARCHES = 30


class Evidence(NamedTuple):
    """Natural logs. Positive ratios favour selection."""

    log_bayes_factor: float
    standard_error: float  # of the log Bayes factor, from Monte Carlo
    log_likelihood_ratio: float  # each model's likelihood maximised over all its parameters
    log_evidence: float
    log_evidence_null: float


class _Density:
    """A model's prior and likelihood, as functions of its unconstrained parameters in one vector."""

    def __init__(self, model: pm.Model) -> None:
        self.model = model
        self.draw = make_initial_point_fn(model=model, default_strategy="prior")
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
        outputs = [model.varlogp, model.datalogp]
        flat = pt.dvector()
        if self.size:
            outputs, flat = join_nonshared_inputs(point, outputs, model.value_vars)
        self.prior, self.likelihood = (pm.compile([flat], out, on_unused_input="ignore") for out in outputs)

    def target(self, rng: np.random.Generator) -> Target:
        """In coordinates centred and scaled by draws from the priors."""
        points = (self.draw(seed) for seed in rng.integers(2**31, size=300))
        drawn = [np.concatenate([[], *(p[v.name].ravel() for v in self.model.value_vars)]) for p in points]
        low, self.centre, high = np.quantile(drawn, [0.16, 0.5, 0.84], axis=0)
        if not np.all(low < high):
            raise ValueError("The evidence starts from draws of the priors: give the variables no initval.")
        self.scale = (high - low) / 2

        def at_each(function: Any, points: Floats) -> Floats:
            return np.array([function(point) for point in self.centre + self.scale * points], dtype=float)

        return Target(
            self.size,
            lambda points: at_each(self.prior, points) + np.log(self.scale).sum(),
            lambda points: at_each(self.likelihood, points),
            scale=0.5,
        )

    def maximum(self, start: Floats, spread: Floats) -> float:
        """The greatest log-likelihood, by simplex searches: a birth time gives it corners."""

        def loss(point: Floats) -> float:
            try:
                return -float(self.likelihood(point))
            except ResolutionError:
                return np.inf

        best = loss(start)
        for _ in range(MAX_SEARCHES):
            simplex = start + np.vstack([np.zeros(self.size), np.diag(spread)])
            options = {"initial_simplex": simplex, "xatol": np.inf, "fatol": 1e-6, "adaptive": self.size > 2}
            found = optimize.minimize(loss, start, method="Nelder-Mead", options=options)
            if best - found.fun < 1e-5:
                return -found.fun
            best = found.fun
            start = found.x
            spread = -0.5 * spread
        raise RuntimeError("The search for the maximum likelihood did not settle; fix some parameters.")


def _integrate(model: pm.Model, draws: int, rng: np.random.Generator) -> tuple[float, float, float]:
    """The log evidence, its variance, and the greatest log-likelihood."""
    density = _Density(model)
    try:
        found = integrate(density.target(rng), draws, rng)
    except IntegrationError as error:
        raise RuntimeError(
            f"The evidence could not be integrated, as {error}. Narrow the priors, or use the "
            "log_marginal_likelihood of pm.sample_smc."
        ) from error
    if density.size == 0:
        return found.log_evidence, 0.0, found.log_evidence
    points = density.centre + density.scale * found.points
    best = max(points[:: len(points) // 100], key=lambda point: float(density.likelihood(point)))
    return found.log_evidence, found.error**2, density.maximum(best, 0.3 * points.std(axis=0))


def evidence(
    null: Mapping[str, Any], *, model: pm.Model | None = None, draws: int = 2000, random_seed: Any = None
) -> Evidence:
    """Compare a model that has a :class:`WrightFisherCounts` with the same model under neutrality.

    Parameters
    ----------
    null
        The variables that neutrality fixes, and their values: ``{"sigma": 0}``. The rest keep their priors.
    model
        With proper priors on at most 12 continuous parameters. It need not have been sampled.
    draws
        Of the posterior, for each model's integral of more than one parameter.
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
