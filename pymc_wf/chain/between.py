"""The frequencies between two that are known, such as those at neighbouring dates of a posterior draw.

Rejection from the neutral bridge takes time exponential in σ, so each bridge gets a chain of its own. Some
get two from the same start, and all run until those twins are as far from their own past as from each other,
and the mean at each date has stopped moving.
"""

import numpy as np

from pymc_wf._numba import jit
from pymc_wf.chain.adapt.sites import choose_sites
from pymc_wf.chain.driver import Chain
from pymc_wf.chain.log_density import Law, LogDensity, PathLayout
from pymc_wf.chain.state import BRIDGE, MOVES, ROTATE
from pymc_wf.model.process import Floats, to_angles

_TWINS, _BATCH = 200, 2000
_DRIFT = 3.5  # standard errors, by which the bridges' mean may still move at a date
_FIRST_SWEEPS, _MOST_WORK = 12, 3e5  # the work is one bridge's: about 20 ms


@jit
def _no_terms(inputs: Floats) -> tuple[Floats]:
    return (np.empty(0),)


def _start_chain(rng: np.random.Generator, law: Law, anchors: Floats, ends: Floats) -> Chain:
    """A chain with a locus for each bridge, which begins as a straight line in the angle."""
    rows, values = len(ends), np.hstack(law)
    at = Law(
        *np.split(np.arange(values.size).reshape(rows, -1), np.cumsum([a.shape[1] for a in law])[:-1], axis=1)
    )
    layout = PathLayout(anchors, at, born=True, closed=True)
    none = np.empty((0, 2), np.int64)
    chain = Chain(LogDensity(_no_terms, np.zeros(layout.size), values.ravel(), [layout], none, none, []), rng)
    chain.arrays["efforts"]["chance"] = np.isin(range(len(MOVES)), (BRIDGE, ROTATE)) / 2
    first, last = to_angles([law.x0, ends[:, None]])
    rest = np.clip((anchors[-1] - anchors) / np.maximum(anchors[-1] - law.t0, 1e-300), 0, 1)
    columns = np.broadcast_arrays(np.arange(rows)[:, None], anchors, last + rest * (first - last), 0.0)
    chain.set_sites([anchors[-2:]] * rows)
    chain.load(np.stack(columns, axis=-1).reshape(-1, 4), 0.0, 0, rows, False)
    for sweeps in (0, _FIRST_SWEEPS):
        if np.nanmax(chain.arrays["pins"]["rate"] * chain.arrays["pins"]["span"]) > 5:  # too coarse for some
            chain.set_tuning(True)
            chain.advance(sweeps)
            choose_sites(chain)
    chain.set_tuning(False)
    chain.loci["pivot"] = -np.inf  # both ends are held, so a rotation leads from the start
    return chain


def _sample_batch(rng: np.random.Generator, law: Law, anchors: Floats, ends: Floats) -> Floats:
    watched = np.linspace(0, len(ends) - 1, _TWINS).astype(int)
    rows = np.concatenate([watched, watched, np.arange(len(ends))])
    chain = _start_chain(rng, Law(*(argument[rows] for argument in law)), anchors, ends[rows])
    x, sweeps = chain.inputs.reshape(len(rows), -1)[:, :-1], _FIRST_SWEEPS
    chain.advance(sweeps)
    while chain.arrays["status"]["work"][0] < _MOST_WORK * len(rows):
        past = to_angles(x)
        chain.advance(sweeps)
        now = to_angles(x)
        moves, apart = now - past, np.abs(now[:_TWINS] - now[_TWINS : 2 * _TWINS]).sum()
        # Each date is judged alone, as a sweep bends away from the straight start in both directions.
        steady = np.abs(moves.mean(axis=0)) <= _DRIFT * moves.std(axis=0) / np.sqrt(len(rows))
        if np.abs(moves[:_TWINS]).sum() >= 0.93 * apart and steady.all():
            chain.advance(sweeps)  # for the bridges that are slower than most
            return x[2 * _TWINS :]
        sweeps *= 2
    raise ValueError(
        f"Selection is too strong to fill in the path before time {anchors[-1]:.6g} after the fit; give "
        "WrightFisherPath those times as its `grid`, and sample again."
    )


def sample_between(rng: np.random.Generator, law: Law, times: Floats, end: float, ends: Floats) -> Floats:
    """Frequencies (L, G) at increasing `times` before `end`, of paths that are at `ends` (L,) then."""
    batches = np.array_split(np.arange(len(ends)), -(-len(ends) // _BATCH))
    anchors = np.append(times, end)
    return np.concatenate(
        [_sample_batch(rng, Law(*(a[rows] for a in law)), anchors, ends[rows]) for rows in batches]
    )
