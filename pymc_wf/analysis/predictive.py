"""A posterior predictive check of the counts, one date ahead.

Counts redrawn from the fitted frequency at their own date fit well whenever samples are large, since the
path follows them however unlikely that makes it. So each group of samples is predicted from the frequency
at the date before, through the diffusion: too little drift, or selection that changes, then shows.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

import pymc_wf as wf
from pymc_wf.analysis.pymc_model import FREQUENCY
from pymc_wf.study.design import Design
from pymc_wf.study.samples import group_dates

DRAWS = 400


def predictive_check(design: Design, posterior: Any, rng: np.random.Generator) -> dict[str, float]:
    """How often predicted counts stray as far as the real ones, and the date that strays most."""
    samples = design.samples
    n, count = np.atleast_2d(samples.n), np.atleast_2d(samples.count)
    groups = group_dates(samples.dates, n.sum(axis=0))
    names = [name for name in (*design.priors, FREQUENCY, "sample_date") if name in posterior]
    picks = np.linspace(0, posterior["s"].shape[0] * posterior["s"].shape[1] - 1, DRAWS).astype(int)
    draws = {name: posterior[name].values.reshape(-1, *posterior[name].shape[2:])[picks] for name in names}
    draws[FREQUENCY] = draws[FREQUENCY].reshape(DRAWS, *n.shape)
    if "onset" in draws or "sample_date" in draws:  # each draw has its own time axis
        singly = ({name: draws[name][i] for name in names} for i in range(DRAWS))
        predicted = np.array([_predict(design, draw, groups, rng) for draw in singly])
    else:
        predicted = _predict(
            design, draws | {name: draws[name][:, None] for name in design.priors}, groups, rng
        )

    def by_group(values: np.ndarray) -> np.ndarray:
        return np.stack([values[..., group].sum(axis=-1) for group in groups], axis=-1)

    # In this angle a binomial's variance is about 1/n; a share of that keeps near-certain counts finite.
    sizes = np.maximum(by_group(n), 1)
    angles = 2 * np.arcsin(np.sqrt(by_group(np.array([count, *predicted])) / sizes))
    distance = (angles - angles[1:].mean(axis=0)) ** 2 / (angles[1:].var(axis=0) + 0.25 / sizes)
    total = distance.sum(axis=(1, 2))
    worst = groups[np.argmax(distance[0].sum(axis=0))]
    return {"predictive_p": np.mean(total[1:] >= total[0]), "worst_date": np.median(samples.dates[worst])}


def _predict(
    design: Design, draw: Mapping[str, Any], groups: list[np.ndarray], rng: np.random.Generator
) -> np.ndarray:
    """Counts shaped like the frequencies, (..., R, T), for parameters that broadcast to (..., R)."""
    samples, fitted, born = design.samples, draw[FREQUENCY], design.options.born
    times = design.population.to_time(draw.get("sample_date", samples.dates), design.unit)
    diffusion = wf.Diffusion(**design.process(draw))
    # A new mutation is studied because it survived, so its loss before it is seen is no prediction.
    since = times[samples.carriers].min() if born else -np.inf
    frequency = fitted.copy()
    for group in groups:
        earlier = np.flatnonzero((times < times[group].min()) & (times >= since))
        if len(earlier):
            last = earlier[np.argmax(times[earlier])]
            ahead = diffusion.sample_path(fitted[..., last], times[group], t0=times[last], rng=rng)
            frequency[..., group] = np.where(born & (fitted[..., [last]] == 0), fitted[..., group], ahead)
    if samples.pool_size is not None:
        frequency = rng.binomial(samples.pool_size, frequency) / samples.pool_size
    error_rate = np.expand_dims(design.value("error_rate", draw), -1)
    return rng.binomial(samples.n, error_rate + (1 - 2 * error_rate) * frequency)
