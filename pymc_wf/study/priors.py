"""Priors written as text, such as "Normal(0, 0.2)", or given as unnamed PyMC distributions.

Text needs only SciPy, so that a fit which runs no Markov chain need not import PyMC.
"""

import inspect
import re
from collections.abc import Callable
from functools import cached_property
from typing import Any, Protocol

import numpy as np
import scipy  # which loads `stats` when it is first used: a scan never does, and it takes 0.7 s
from scipy import special

from pymc_wf.model.process import Floats

# Each family takes the first parameters of PyMC's distribution of that name.
FAMILIES: dict[str, Callable[..., Any]] = {
    "Normal": lambda mean, sd: scipy.stats.norm(mean, sd),
    "HalfNormal": lambda sd: scipy.stats.halfnorm(0, sd),
    "LogNormal": lambda log_mean, log_sd: scipy.stats.lognorm(log_sd, 0, np.exp(log_mean)),
    "Uniform": lambda low, high: scipy.stats.uniform(low, high - low),
    "LogUniform": lambda low, high: scipy.stats.loguniform(low, high),
    "Beta": lambda a, b: scipy.stats.beta(a, b),
    "Gamma": lambda shape, rate: scipy.stats.gamma(shape, 0, 1 / rate),
    "Exponential": lambda rate: scipy.stats.expon(0, 1 / rate),
}


class Prior(Protocol):
    """A parameter as a function of a *score*, which takes any real value and is roughly standard normal."""

    text: str

    @property
    def sample(self) -> Floats:
        """A fixed sample of the parameter, for its typical values."""

    def value(self, score: Floats) -> Floats: ...

    def log_density(self, score: Floats) -> Floats: ...


class TextPrior:
    """Its score is exactly standard normal."""

    def __init__(self, option: str, text: str) -> None:
        match = re.fullmatch(r"\s*(\w+)\s*\((.*)\)\s*", text)
        try:
            self.family = {name.lower(): name for name in FAMILIES}[match[1].lower() if match else ""]
            self.numbers = np.array(match[2].split(",") if match else [], dtype=float)
            with np.errstate(all="ignore"):
                self._law = FAMILIES[self.family](*self.numbers)
                if not np.isfinite(self.sample).all():
                    raise ValueError(text)
        except (KeyError, TypeError, ValueError):
            forms = ", ".join(f"{name}{inspect.signature(law)}" for name, law in FAMILIES.items())
            raise ValueError(
                f"`{option}` is {text!r}; write a prior, with valid numbers, as {forms}."
            ) from None
        self.text = f"{self.family}({', '.join(f'{number:.10g}' for number in self.numbers)})"

    @cached_property
    def sample(self) -> Floats:
        return self._law.ppf((np.arange(2000) + 0.5) / 2000)

    def value(self, score: Floats) -> Floats:
        tail = np.maximum(special.ndtr(-np.abs(score)), 1e-300)
        return np.where(score < 0, self._law.ppf(tail), self._law.isf(tail))

    def log_density(self, score: Floats) -> Floats:
        return -0.5 * (score**2 + np.log(2 * np.pi))


def as_prior(option: str, given: Any, low: float = -np.inf, high: float = np.inf) -> Prior:
    """The prior that the option `option` gives, whose values must lie between `low` and `high`."""
    prior: Prior
    if isinstance(given, str):
        prior = TextPrior(option, given)
    elif hasattr(given, "owner"):
        from pymc_wf.dists.tensor_prior import TensorPrior

        prior = TensorPrior(option, given)
    else:
        raise ValueError(f"`{option}` is {given!r}; give a prior as text or as pm.Normal.dist(...) gives it.")
    least, most = prior.sample.min(), prior.sample.max()
    if least < low or most > high:
        raise ValueError(
            f"`{option}` is {prior.text}, which gives values from {least:.3g} to {most:.3g}; choose a prior "
            f"that stays between {low:g} and {high:g}."
        )
    return prior
