"""Exact bridges with selection and epochs, by rejection (Sant 2021, Algorithm 2).

In one epoch a neutral bridge is accepted with probability exp{−∫(φ − min φ)}, by a Poisson coin. With
several, the path is run forward to the last change, and its value y there is first accepted in
proportion to k(y, x₁)·e^(−A(y)), the rest of the last epoch's transition density. The cost is
exponential in σ²t, so the attempts are rationed. That biases nothing: an accepted path does not
depend on how many were rejected before it.
"""

import math

import numpy as np
from numpy.polynomial import polynomial
from numpy.random import Generator
from numpy.typing import NDArray

from pymc_wf._numba import heed_interrupt, jit, jit_inner, scratch
from pymc_wf.exact.paths import sample_paths
from pymc_wf.exact.selected_step import Epoch, prepare_epoch
from pymc_wf.model.process import Floats, Ints, Process, to_angle, to_angles, to_frequency
from pymc_wf.model.selection import evaluate
from pymc_wf.neutral.draws import bridge_point, fill_bridge
from pymc_wf.neutral.kernel_arrays import neutral_log_kernel

MOST_WORK = 100_000  # the mean steps for one bridge, over all its attempts, above which it is refused
PATIENCE = 15  # bridges' worth of attempts in hand; one within half the limit fails once in 1e10
ROUND = 20_000  # steps between looks at how many attempts succeed
FAR_TAIL = 12.0  # d²/2t in the angle, beyond which the kernel's series gives way to a slower one
WIDE = 1.2  # a distance in the angle that the sampler of short spans cannot cover without that kernel
MAX_POINTS = 1e6  # of one coin: σ²t/32


@jit_inner
def _toss(rng: Generator, span: float, u: float, v: float, epoch: Epoch, coin: Floats) -> int:
    """Write the coin's times and angles, ends included, to `coin`; return their number, or 0 if it fails."""
    coin[0, 0], coin[1, 0], now = 0.0, u, 0.0
    for count in range(1, coin.shape[1]):
        gap = rng.standard_exponential() / epoch.rate if epoch.rate > 0.0 else math.inf
        if gap >= span - now:
            coin[0, count], coin[1, count] = span, v
            return count + 1
        u = bridge_point(rng, gap, span - now - gap, u, v, epoch.theta1, epoch.theta2)
        if epoch.rate * rng.random() < evaluate(epoch.phi, to_frequency(u)) - epoch.least_phi:
            return 0
        now = min(now + gap, span)
        coin[0, count], coin[1, count] = now, u
    raise RuntimeError("A Poisson coin has far more points than its rate allows.")


@jit
def _attempt(
    rng: Generator,
    process: Process,
    rows: Ints,
    x0: Floats,
    x1: Floats,
    times: Floats,
    out: Floats,
    done: NDArray[np.bool_],
) -> Ints:
    """Try the last epoch's bridge from x0[i] to x1[rows[i]] for each i whose row is not yet `done`.

    `times` increase from that epoch's start, and end with the bridge's end, which `out` has no column for.
    Returns the i that succeeded.
    """
    memory, run, coin = scratch(), np.empty((2, len(times) + 1)), np.empty((2, 0))
    successes, found = np.empty(len(rows), np.int64), 0
    for i in range(len(rows)):
        row = rows[i]
        if done[row]:
            continue
        heed_interrupt()
        rho = process.rho[row, -1]
        epoch = prepare_epoch(process.selection[row, -1], process.theta[row, -1], rho, memory)
        mean = epoch.rate * times[-1] / rho
        if coin.shape[1] < mean + 10.0 * math.sqrt(mean) + 30.0:
            coin = np.empty((2, int(mean + 10.0 * math.sqrt(mean)) + 31))
        count, column = _toss(rng, times[-1] / rho, to_angle(x0[i]), to_angle(x1[row]), epoch, coin), 0
        for right in range(1, count):
            last = 1
            while column + last < len(times) and times[column + last - 1] / rho <= coin[0, right]:
                run[0, last] = times[column + last - 1] / rho
                last += 1
            run[0, 0], run[1, 0] = coin[0, right - 1], coin[1, right - 1]
            run[0, last], run[1, last] = coin[0, right], coin[1, right]
            fill_bridge(rng, run[0], run[1], 0, last, epoch.theta1, epoch.theta2)
            for k in range(1, last):
                out[row, column] = to_frequency(run[1, k])
                column += 1
        if count:
            done[row], successes[found], found = True, i, found + 1
    return successes[:found]


def _log_weight(y: Floats, laws: Floats) -> tuple[Floats, Floats]:
    """log k and −A at the frequencies y (L, G), for rows (span, x₁, θ₁, θ₂, *2A′) at ρ = 1."""
    kernel = neutral_log_kernel(laws[:, :1], y, laws[:, 1:2], laws[:, None, 2:4])
    tilt = polynomial.polyval(y, polynomial.polyint(laws[:, 4:].T / 2)[..., None], tensor=False)
    return kernel, -tilt.astype(np.float64)


def _largest_log_weight(laws: Floats) -> Floats:
    """An upper bound on log k − A over all y. k is log-concave, so monotone either side of its peak."""
    laws, index = np.unique(laws, axis=0, return_inverse=True)
    low, width = np.zeros((len(laws), 1)), 0.5 * np.pi
    for _ in range(55):  # a ternary search in half the angle
        kernel, _ = _log_weight(np.sin(low + width * np.array([1 / 3, 2 / 3])) ** 2, laws)
        low, width = low + (kernel[:, :1] < kernel[:, 1:]) * width / 3, width * 2 / 3
    grid = np.broadcast_to(np.linspace(0, 0.5 * np.pi, 101), (len(laws), 101))
    y = np.sin(np.sort(np.hstack([grid, low + width / 2]))) ** 2
    kernel, untilt = (np.maximum(values[:, 1:], values[:, :-1]) for values in _log_weight(y, laws))
    bend = np.abs(laws[:, 4:]) @ np.arange(laws.shape[1] - 4) / 2  # at least |A″|
    return ((kernel + untilt + bend[:, None] * np.diff(y) ** 2 / 8).max(axis=1) + 1e-3)[index.ravel()]


def _select(process: Process, rows: Ints | slice) -> Process:
    return Process(process.changes, process.rho[rows], process.theta[rows], process.selection[rows])


class _Approach:
    """The paths up to the last change, accepted with the weight of what follows it."""

    def __init__(self, process: Process, x0: Floats, x1: Floats, span: float, times: Floats) -> None:
        self.process, self.x0, self.times = process, x0, np.append(times, process.changes[-1])
        rho = process.rho[:, -1:]
        left = (span - process.changes[-1]) / rho
        self.laws = np.hstack([left, x1[:, None], process.theta[:, -1] * rho, process.selection[:, -1] * rho])
        self.ceiling = _largest_log_weight(self.laws)

    def propose(self, rng: Generator, rows: Ints) -> tuple[Ints, Floats]:
        """Those of `rows` that pass, and their frequencies at the times and then at the change."""
        paths = sample_paths(rng, _select(self.process, rows), np.zeros(len(rows)), self.x0[rows], self.times)
        shortfall = self.ceiling[rows] - np.add(*_log_weight(paths[:, -1:], self.laws[rows]))[:, 0]
        if not (shortfall >= 0).all():
            raise ValueError("A bridge met a density above its envelope: please report this.")
        passed = rng.standard_exponential(len(rows)) >= shortfall
        return rows[passed], paths[passed]


def _coin_points(process: Process, span: float) -> Floats:
    """Roughly, and for the worst case, the range of φ times the length of each epoch."""
    size, rho = np.abs(process.selection).max(axis=0).sum(axis=1), process.rho.max(axis=0)
    with np.errstate(over="ignore"):
        rates = size * (rho * size / 32 + (rho * process.theta.max() + 1) / 2)
        return rates * np.diff([0, *process.changes, span])


def _dearness(process: Process, x0: Floats, x1: Floats, span: float) -> float:
    """Roughly how many ordinary steps one costs: large θ splits it up, and far tails make its kernel slow."""
    distance = np.abs(to_angles(x1) - to_angles(x0)).max(initial=0.0)
    far = distance**2 * process.rho.max(initial=0.0) / (2 * span) > FAR_TAIL
    return (1 + (process.theta * process.rho[..., None]).max(initial=0.0) / 10) * (
        20 if far and distance > WIDE else 1
    )


def _out_of_reach(process: Process, row: int, x0: Floats, x1: Floats, span: float) -> ValueError:
    return ValueError(
        f"The bridge from {x0[row]:.4g} to {x1[row]:.4g} over a span of {span:.4g}, with sigma·eta of size "
        f"{np.abs(process.selection[row]).max():.4g}, is out of reach of rejection. The cost grows "
        "exponentially with sigma²·span, and with how unlikely the end is after a change of sigma or rho. "
        "Shorten the span, or use WrightFisherPath with `grid`, which samples paths given data by MCMC."
    )


def _sample_block(
    rng: Generator, process: Process, x0: Floats, x1: Floats, span: float, times: Floats, cost: float
) -> Floats:
    """As `sample_bridges`, for as many rows as can each have an attempt of this `cost` in one round."""
    change = process.changes.max(initial=0.0)
    split = np.searchsorted(times, change, side="right")
    early, late = np.empty((len(x0), split)), np.empty((len(x0), len(times) - split))
    approach = _Approach(process, x0, x1, span, times[:split]) if process.changes.size else None
    last_times, allowance = np.append(times[split:], span) - change, max(MOST_WORK / cost, 5.0)
    done, pending, repeats, credit = np.zeros(len(x0), bool), np.arange(len(x0)), 1, PATIENCE * allowance
    while pending.size:
        if credit < 0:
            raise _out_of_reach(process, pending[0], x0, x1, span)
        rows = np.repeat(pending, repeats)
        rows, paths = approach.propose(rng, rows) if approach else (rows, x0[rows, None])
        found = _attempt(rng, process, rows, paths[:, -1].copy(), x1, last_times, late, done)
        early[rows[found]] = paths[found, :-1]
        pending = pending[~done[pending]]
        credit = min(credit + allowance * len(found) - len(pending) * repeats, PATIENCE * allowance)
        repeats = min(2 * repeats, max(int(ROUND / cost) // max(len(pending), 1), 1))
    return np.hstack([early, late])


def sample_bridges(
    rng: Generator, process: Process, x0: Floats, x1: Floats, span: float, times: Floats
) -> Floats:
    """The frequencies (L, T) between x0 (L,) at time 0 and x1 (L,) at `span`, which must be reachable.

    `times` increase and lie strictly inside the span, as do the changes.
    """
    points = _coin_points(process, span)
    if not points.sum() <= MAX_POINTS:
        raise _out_of_reach(process, int(np.abs(process.selection).max(axis=(1, 2)).argmax()), x0, x1, span)
    cost = 2 + 0.1 * points[-1]  # a coin that fails seldom gets far
    if process.changes.size:
        cost += 8 + np.sum(times < process.changes[-1]) + 2 * points[:-1].sum()
    cost *= _dearness(process, x0, x1, span)
    bridges, block = np.empty((len(x0), len(times))), max(int(ROUND / max(cost, len(times) / 10)), 1)
    rows = slice(0, min(block, 4))  # few at first, so that a refusal comes soon
    while rows.start < len(x0):
        bridges[rows] = _sample_block(rng, _select(process, rows), x0[rows], x1[rows], span, times, cost)
        rows = slice(rows.stop, rows.stop + min(block, 8 * rows.stop))
    return bridges
