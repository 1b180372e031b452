"""Whole paths of the frequency that the likelihood integrated out.

A path is drawn forward in short steps (`path_steps`), each weighted by the probability of the counts that
are still to come. Its dates are thus joined as in the posterior, not merely right one by one.
"""

import math

import numpy as np
from numpy.random import Generator
from scipy import special

from pymc_wf._numba import heed_interrupt, jit
from pymc_wf.marginal.batch import Batch
from pymc_wf.marginal.path_steps import log_pull, step
from pymc_wf.marginal.series import DRAWN, GIVEN
from pymc_wf.marginal.smoothing import backward_logs
from pymc_wf.model.process import Floats, Ints, epoch_theta

# The most that one step may hold: of drift time, of mutation θ·span, and of change in the log odds.
MOST_DRIFT, MOST_MUTATION, MOST_SELECTION = 0.01, 0.02, 0.4
# Selection that would need more steps than this keeps the allele at a boundary for nearly all of them, where
# a step of any length is exact. Its steps are then up to five times as long.
MANY_STEPS = 600
_SUBDIVISIONS = 4  # of the grid's cells, for the start


class _Steps:
    """One series' steps from `begin`, which land on each of `times` that follows it."""

    def __init__(self, batch: Batch, i: int, begin: float, times: Floats) -> None:
        given, rows = batch[i : i + 1].parameters(), batch.n.shape[1]
        changes, rho, selection, theta = (
            given.events[0, rows:-1],
            given.rho[0],
            given.selection[0],
            given.theta[0],
        )
        ends = np.unique(np.concatenate([[begin], times, changes, given.events[0, :rows]]))
        ends = ends[(ends >= begin) & (ends <= max(times.max(), begin))]
        spans, epochs = np.diff(ends), np.searchsorted(changes, ends[:-1], side="right")
        strength = np.abs(selection @ np.linspace(0, 1, 5) ** np.arange(selection.shape[1])[:, None]).max(
            axis=1
        )
        selected = spans * strength[epochs] / (2 * MOST_SELECTION)
        selected /= np.clip(selected.sum() / MANY_STEPS, 1, 5)
        neutral = spans * np.maximum(1 / (rho * MOST_DRIFT), theta.sum(axis=1) / MOST_MUTATION)[epochs]
        parts = np.ceil(np.maximum(selected, neutral)).astype(int)
        landings = np.append(0, np.cumsum(parts))
        self.times = np.interp(np.arange(landings[-1] + 1), landings, ends)
        self.epochs = np.repeat(epochs, parts)
        self.spans = np.diff(self.times) / rho[self.epochs]
        self.selection, self.theta = selection * rho[:, None], epoch_theta(theta, rho[:, None])
        self.columns = np.searchsorted(self.times, times)

    def walk(self, rng: Generator, known: Floats, angles: Floats, logs: Floats) -> Floats:
        """Paths (draws, times). `known` (draws, steps + 1) is NaN but where a path starts or starts again."""
        odds = special.logit(known)
        _walk(rng, odds, self.spans, self.epochs, self.selection, self.theta, angles, logs)
        return special.expit(odds[:, self.columns])


@jit
def _walk(
    rng: Generator,
    odds: Floats,
    spans: Floats,
    epochs: Ints,
    selection: Floats,
    theta: Floats,
    angles: Floats,
    logs: Floats,
) -> None:
    """Overwrite each entry of `odds` but the first with the frequency that the path arrives at."""
    for draw in range(len(odds)):
        heed_interrupt()
        here = odds[draw, 0]
        for k in range(len(spans)):
            again, e = odds[draw, k + 1], epochs[k]
            odds[draw, k + 1] = step(rng, here, spans[k], selection[e], theta[e], angles[k + 1], logs[k + 1])
            here = odds[draw, k + 1] if math.isnan(again) else again


@jit
def _log_pulls(angles: Floats, logs: Floats, at: Floats) -> Floats:
    found = np.empty(len(at))
    for j in range(len(at)):
        found[j] = log_pull(angles, logs, at[j])
    return found


def _draw_start(rng: Generator, batch: Batch, pulls: list[tuple[Floats, Floats]], draws: int) -> Floats:
    """The starting frequency that the series share, given each one's h at the start."""
    given = batch[:1].parameters()
    if batch.layout.start == GIVEN:
        return np.full(draws, given.start[0, 0])
    nodes = pulls[0][0]
    cuts = _SUBDIVISIONS * len(pulls) ** 0.5 // 1
    edges = np.interp(np.arange((len(nodes) - 1) * cuts + 1) / cuts, np.arange(len(nodes)), nodes)
    x, middles = np.sin(edges / 2) ** 2, (edges[1:] + edges[:-1]) / 2
    logs = sum(_log_pulls(*pull, middles) for pull in pulls)
    a, b = given.start[0] if batch.layout.start == DRAWN else given.theta[0, 0] * given.rho[0, 0]
    if batch.layout.start != DRAWN:
        tilt = np.polynomial.polynomial.polyint(given.selection[0, 0] * given.rho[0, 0])
        logs = logs + np.polynomial.polynomial.polyval(np.sin(middles / 2) ** 2, tilt)
    below = x if a == b == 1 else special.betainc(a, b, x)
    weights = np.cumsum(np.diff(below) * np.exp(logs - np.max(logs)))
    cells = np.searchsorted(weights, rng.random(draws) * weights[-1])
    return special.betaincinv(a, b, rng.uniform(below[cells], below[cells + 1]))


def _first_alike(batch: Batch) -> list[int]:
    """For each series, the first that has the same diffusion, and so takes the same steps."""
    given = batch.parameters()
    firsts: dict[bytes, int] = {}
    laws = zip(given.theta, given.rho, given.selection, given.events, strict=True)
    return [firsts.setdefault(b"".join(part.tobytes() for part in law), i) for i, law in enumerate(laws)]


def posterior_paths(rng: Generator, batch: Batch, times: Floats, draws: int, level: int = -1) -> Floats:
    """Paths (draws, series, times) given the counts, for series that share one starting frequency.

    `times` may be in any order, and may follow the last sample. Before the start the frequency is 0.
    `level` is as in `smoothing`.
    """
    origin = batch.vectors[0, -1]
    firsts = _first_alike(batch)
    made = {first: _Steps(batch, first, origin, times) for first in set(firsts)}
    steps = [made[first] for first in firsts]
    tables = [backward_logs(batch, i, own.times, level) for i, own in enumerate(steps)]
    start, paths = _draw_start(rng, batch, [(angles[0], logs[0]) for angles, logs in tables], draws), []
    for own, table in zip(steps, tables, strict=True):
        known = np.full((draws, len(own.times)), np.nan)
        known[:, 0] = start
        paths.append(own.walk(rng, known, *table))
    return np.stack(paths, axis=1) * (times >= origin)


def predicted_paths(rng: Generator, batch: Batch, times: Floats, known: Floats) -> Floats:
    """Where the diffusion carries each of `known` (draws, series, times) to, from the last earlier entry.

    Entries that are not known are NaN, at the same times in all. The counts play no part. Up to the first
    known time the result is NaN.
    """
    [given] = np.nonzero(~np.isnan(known[0, 0]))
    firsts = np.array(_first_alike(batch))
    found = np.empty(known.shape)
    for first in np.unique(firsts):
        steps = _Steps(batch, first, times[given].min(), times)
        own = known[:, firsts == first].reshape(-1, len(times))
        restarts = np.full((len(own), len(steps.times)), np.nan)
        restarts[:, steps.columns[given]] = own[:, given]
        unweighted = np.empty((len(steps.times), 0))
        found[:, firsts == first] = steps.walk(rng, restarts, unweighted, unweighted).reshape(
            len(known), -1, len(times)
        )
    return np.where(times > times[given].min(), found, np.nan)


def sample_series(rng: Generator, batch: Batch, i: int, times: Floats) -> Floats:
    """One path of series i at `times`, given its counts."""
    return posterior_paths(rng, batch[i : i + 1], times, 1)[0, 0]
