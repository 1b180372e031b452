"""Gibbs updates of a path's segments by exact rejection (Sant 2021, section 4.3 and Algorithm 3).

A sweep visits the sampling times in order. Given the frequencies at the two neighbouring times, it draws
the frequency at this one, and the skeleton on both sides, from their exact conditional law under the
density of :mod:`pymc_wf.augmented.density`:

1. Draw the frequency from the neutral bridge, and accept it on its binomial likelihood over the largest
   possible, as in (4.15). The last time has a forward draw instead, and e^A joins its likelihood.
2. Lay points at rate r = c − min φ on the neutral bridges either side, and accept each with probability
   (c − φ)/r. They are the new skeleton.

The first segment starts from (t₀, x₀). Two things differ from the thesis. A rejection in step 2 returns to
step 1, which gives the same law without a selected bridge. And t₀ stays put, for another step to move: the
thesis's joint proposal leaves a normaliser that depends on t₀ out of (4.22).

The expected number of proposals grows exponentially with σ² times the length of a segment.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from pymc_wf._numba import jit
from pymc_wf.augmented.density import ANGLE, IS_SKELETON, KEY, MAX_SKELETON, TIME, draw_ghost, skeleton_rate
from pymc_wf.model.process import Floats, Process, epoch_theta, to_angle, to_frequency
from pymc_wf.model.selection import bounds, evaluate, tilt
from pymc_wf.neutral.draws import bridge_point, forward_point

# Work is counted in neutral draws. A chain starts with RESERVE, earns WAGE for each segment up to that
# same total, and stops when it runs out. So a rare hard segment passes, but a run of them does not.
RESERVE = 20_000_000
WAGE = 20_000

_WORK_PER_CALL = 100_000  # before returning to Python, so that Ctrl-C is heard
_CELLS = 64

REMEDY = "Use wf.BridgeGibbs, the default step of pm.sample(), which samples the same posterior."

Knot = tuple[float, float]  # a time and an angle


class Totals(NamedTuple):
    """The distinct sampling times (A,) in order, and the chromosomes and copies (L, A) at each."""

    times: Floats
    n: Floats
    counts: Floats


class _Law(NamedTuple):
    """One locus's parameters. All but `rho` are those of the ρ = 1 diffusion, whose time is t/ρ."""

    rho: float
    theta1: float
    theta2: float
    selection: Floats
    intensity: Floats  # the coefficients of c − φ
    rate: float  # r, a bound on c − φ


def _law(process: Process, locus: int) -> _Law:
    rho = float(process.rho[locus, 0])
    theta1, theta2 = epoch_theta(process.theta[locus, 0], rho).tolist()
    selection = process.selection[locus, 0] * rho
    intensity = np.empty(2 * len(selection) + 1)
    _, rate = skeleton_rate(selection, theta1, theta2, intensity)
    return _Law(rho, theta1, theta2, selection, intensity, rate)


@jit
def _log_binomial(n: float, count: float, x: float) -> float:
    carriers = count * math.log(x) if count > 0.0 else 0.0
    return carriers + (n - count) * math.log1p(-x) if count < n else carriers


@jit
def _log_peak(n: float, count: float, selection: Floats) -> float:
    """An upper bound on the log binomial plus A, taken cell by cell so that it is nearly tight."""
    low, high = bounds(selection)
    rise = 0.25 * max(-low, high) / _CELLS  # of A from the middle of a cell, as 2A′ = ση
    mode, peak = count / max(n, 1.0), -math.inf
    for i in range(_CELLS):
        likeliest = min(max(mode, i / _CELLS), (i + 1) / _CELLS)
        peak = max(peak, _log_binomial(n, count, likeliest) + tilt(selection, (i + 0.5) / _CELLS) + rise)
    return peak


@jit
def _lay_points(rng: Generator, law: _Law, left: Knot, right: Knot, points: list[Knot]) -> bool:
    """Propose the skeleton between two knots, appending to `points`; stop at the first that is rejected."""
    (time, angle), (end, last) = left, right
    while True:  # it ends after a Poisson number of turns, whose mean is at most MAX_SKELETON
        then = time + law.rho * rng.standard_exponential() / law.rate
        if then >= end:
            return True
        before, after = (then - time) / law.rho, (end - then) / law.rho
        time, angle = then, bridge_point(rng, before, after, angle, last, law.theta1, law.theta2)
        points.append((time, angle))
        if law.rate * rng.random() >= evaluate(law.intensity, to_frequency(angle)):
            return False


@jit
def _segment(
    rng: Generator,
    law: _Law,
    left: Knot,
    time: float,
    right: Knot,
    n: float,
    count: float,
    points: list[Knot],
) -> tuple[float, int]:
    """The new angle at `time`, or NaN if no proposal was accepted yet, and the work done.

    The end segment has `right` at an infinite time. `points` gains the skeleton before `time` only: the
    next segment would replace the rest unread.
    """
    before, after = (time - left[0]) / law.rho, (right[0] - time) / law.rho
    is_end, old, work = after == math.inf, len(points), 0
    peak = _log_peak(n, count, law.selection) if is_end else _log_binomial(n, count, count / max(n, 1.0))
    # Pause only between proposals: cutting one short would favour those with few points.
    while work < _WORK_PER_CALL:
        work += 1
        if is_end:
            angle = forward_point(rng, before, left[1], law.theta1, law.theta2)
        else:
            angle = bridge_point(rng, before, after, left[1], right[1], law.theta1, law.theta2)
        x = to_frequency(angle)
        weight = _log_binomial(n, count, x) + (tilt(law.selection, x) if is_end else 0.0)
        if rng.standard_exponential() < peak - weight:
            continue
        accepted = _lay_points(rng, law, left, (time, angle), points)
        kept = len(points)
        accepted = accepted and (is_end or _lay_points(rng, law, (time, angle), right, points))
        work += len(points) - old
        while len(points) > (kept if accepted else old):
            points.pop()
        if accepted:
            return angle, work
    return math.nan, work


@jit
def _advance(
    rng: Generator, law: _Law, start: Knot, times: Floats, n: Floats, counts: Floats, angles: Floats, i: int
) -> tuple[int, Floats, int]:
    """Update `angles` from index i on. Return the first left undone, the new rows of knots, and the work."""
    points, anchors, work = [start][:0], [i][:0], 0  # empty lists whose types numba can tell
    while i < len(times) and work < _WORK_PER_CALL:
        if times[i] <= start[0]:
            angles[i] = draw_ghost(rng, law.theta1, law.theta2)
        else:
            left = (times[i - 1], angles[i - 1]) if i > 0 and times[i - 1] > start[0] else start
            right = (times[i + 1], angles[i + 1]) if i + 1 < len(times) else (math.inf, 0.0)
            angle, spent = _segment(rng, law, left, times[i], right, n[i], counts[i], points)
            work += spent
            if math.isnan(angle):
                break
            angles[i] = angle
        anchors.append(len(points))
        points.append((times[i], angles[i]))
        i += 1
    rows = np.ones((len(points), 4))
    for j in range(len(points)):
        rows[j, TIME], rows[j, ANGLE] = points[j]
    for j in anchors:
        rows[j, IS_SKELETON] = 0.0
    return i, rows, work


class Sweeper:
    """Sweeps of one chain, which keep account of their work so as to stop rather than hang."""

    def __init__(self, samples: Totals) -> None:
        self.samples = samples
        self.work = 0
        self._credit = RESERVE

    def sweep(self, rng: Generator, table: Floats, process: Process, origin: Floats, x0: Floats) -> Floats:
        """The next table of knots, keyed 0 to L − 1, for L loci that have one epoch and start at `x0`."""
        angles = table[table[:, IS_SKELETON] == 0, ANGLE].reshape(self.samples.n.shape)
        self.work, pieces = 0, []
        for locus in range(len(angles)):
            start = float(origin[locus]), to_angle(x0[locus])
            pieces.append(self._sweep_locus(rng, _law(process, locus), start, locus, angles[locus]))
            pieces[-1][:, KEY] = locus
        return np.concatenate(pieces)

    def _sweep_locus(self, rng: Generator, law: _Law, start: Knot, locus: int, angles: Floats) -> Floats:
        times, n, counts = self.samples.times, self.samples.n[locus], self.samples.counts[locus]
        expected = law.rate * max(times[-1] - start[0], 0.0) / law.rho
        if not expected <= MAX_SKELETON:
            raise RuntimeError(
                f"At {_describe(law, start)} the skeleton would have about {expected:.3g} points, and the "
                f"limit is {MAX_SKELETON:g}; check the priors, and that times are in 2·Ne generations."
            )
        done, pieces = 0, []
        while done < len(times):
            reached, rows, work = _advance(rng, law, start, times, n, counts, angles, done)
            pieces.append(rows)
            self.work += work
            self._credit = min(self._credit - work + WAGE * (reached - done), RESERVE)
            done = reached
            if self._credit < 0:
                raise RuntimeError(
                    f"RejectionGibbs is rejecting nearly every proposal, now near time "
                    f"{times[min(done, len(times) - 1)]:.6g} with {_describe(law, start)}: neutral paths fit "
                    f"strong selection, long gaps and large samples too seldom. {REMEDY}"
                )
        return np.concatenate(pieces)


def _describe(law: _Law, start: Knot) -> str:
    strength = ", ".join(f"{value:.4g}" for value in law.selection / law.rho)
    name = f"sigma = {strength}" if len(law.selection) == 1 else f"sigma·eta = [{strength}]"
    return f"{name} and a start at time {start[0]:.6g}"
