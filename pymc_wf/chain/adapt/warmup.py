"""What is learnt from the warm-up's draws as a whole, at reviews that come at doubling intervals."""

import math

import numpy as np
from scipy import fft, stats

from pymc_wf.chain.adapt.gaussian_guide import choose_waypoints, fit_guide
from pymc_wf.chain.adapt.step_sizes import FULL_GAIN_BATCHES
from pymc_wf.chain.driver import Chain
from pymc_wf.chain.moves.parameter_proposals import SIMULATES, TURNS
from pymc_wf.chain.schedule import DIRECTIONS, joint_elements, open_ways
from pymc_wf.model.process import Floats

_FIRST_REVIEW = 50
_LAST_RESTART = 400  # later reviews leave the dials time to settle
_LONG = 200
# The mixing times, in sweeps, beyond which shifts repay their cost, and rewinds are worth a trial.
_SLOW, _SLOW_RISE = 100.0, 12.0
_SHIFT_GAIN = 4.0  # a guess at how far shifts cut it
_SIMULATION_COST = 8.0  # in plain sweeps, for one in which every parameter simulates
_REDRAWS, _MOST_REDRAWS = 0.15, 0.35  # shares of the sweeps; the most if all is guided, and shifts are needed
_ANCHOR_WEIGHT = 0.6  # the frequencies may mix a little more slowly than the parameters
_WATCHED = 40  # anchors whose mixing is watched
_DRAWS_PER_TIME = 1.2  # the mixing time to aim for, in draws
_WARMUP_SHARE, _TIMES_PER_REVIEW = 0.08, 16
_MOST_WORK = 3e5  # knots and terms handled for one draw, unless one sweep is more


def mixing_time(draws: Floats) -> float:
    """The integrated autocorrelation time that a slow column would have if not thinned, in draws."""
    moving = draws[:, np.ptp(draws, axis=0) > 0]
    if not moving.size:
        return 0.0
    # Ranks, as heavy tails make the plain estimate too noisy.
    ranks = stats.rankdata(moving, axis=0) - (len(draws) + 1) / 2
    power = np.abs(fft.rfft(ranks, 2 * len(draws), axis=0)) ** 2
    covariance = fft.irfft(power, axis=0)[: len(draws) // 2 * 2]
    pairs = (covariance[::2] + covariance[1::2]) / covariance[0]
    kept = np.minimum.accumulate(np.maximum(pairs, 0), axis=0)  # Geyer (1992)
    # Taking out the mean has lowered every lag's covariance, by about τ over the number of draws.
    times = (2 * kept.sum(axis=0) - 1) * np.minimum(1 + 4 * (kept > 0).sum(axis=0) / len(draws), 1.5)
    # Thinning turns a time τ into coth(1/τ).
    return float(1 / np.arctanh(1 / max(np.quantile(times, 0.9, method="higher"), 1.05)))


def slow_directions(draws: Floats) -> Floats:
    """Rows of one standard deviation along the axes on which several columns vary together."""
    spread = draws.std(axis=0)
    standard = np.divide(draws - draws.mean(axis=0), spread, out=np.zeros_like(draws), where=spread > 0)
    _, lengths, axes = np.linalg.svd(standard / np.sqrt(len(draws)), full_matrices=False)
    return (lengths[:, None] * axes * spread)[lengths**2 > 1.4][:DIRECTIONS]


class Warmup:
    def __init__(self, chain: Chain) -> None:
        self.chain, self.mixing_time = chain, 4.0  # in sweeps
        self._parameters = [i for p in chain.model.parameters for i in range(p.at.start, p.at.stop)]
        self._joint = np.isin(self._parameters, joint_elements(chain.model))
        anchors = np.unique(np.linspace(0, chain.anchors - 1, _WATCHED).astype(int))
        self._watched = np.array([*self._parameters, *anchors])
        self._history: list[Floats] = []
        self.stuck: list[int] = []  # the inputs that a long stretch of warm-up did not move
        self._seen, self._due = 0, _FIRST_REVIEW
        self._shifting = self._rewinding = False

    def record(self) -> bool:
        """Note a draw, and say if a review is due."""
        self._history.append(self.chain.inputs[self._watched])
        self._seen += 1
        return self._seen == self._due

    def review(self, sweeps: int, last: bool) -> None:
        """Learn from the draws since the last review, each of `sweeps` sweeps."""
        draws, self._history, self._due = np.array(self._history), [], 2 * self._due
        if len(draws) < _FIRST_REVIEW / 2:
            return
        parameters, anchors = np.hsplit(draws, [len(self._parameters)])
        if len(draws) >= _LONG:
            self.stuck = np.compress(np.ptp(parameters, axis=0) == 0, self._parameters).tolist()
        time = sweeps * max(mixing_time(parameters), _ANCHOR_WEIGHT * mixing_time(anchors))
        self.mixing_time = (time + self.mixing_time) / 2 if last else time
        if last:
            return
        self._fit_paths()
        if self._parameters:
            self._fit_parameters(parameters)
        if self._seen <= _LAST_RESTART:  # the chain may have travelled
            for name in ("walks", "tiles", "steps", "reaches"):
                dials = self.chain.arrays[name]
                dials["batches"] = np.minimum(dials["batches"], FULL_GAIN_BATCHES)

    def _fit_paths(self) -> None:
        """Bring in rewinds and shifts if the cheaper moves mix slowly, and fit their guide."""
        chain, shifting = self.chain, self._shifting
        simulating = np.isin(chain.arrays["steps"]["worth"].argmax(axis=1), [SIMULATES, SIMULATES | TURNS])
        share = int(simulating.sum()) / max(len(self._parameters), 1)
        slow = self.mixing_time * (1 + _SIMULATION_COST * share) > _SLOW
        self._rewinding |= self.mixing_time > _SLOW_RISE
        starting = not shifting and self._seen > _FIRST_REVIEW and slow
        shifting = self._shifting = shifting or starting
        if starting:  # or the next stretch would be as long as if there were no shifts
            self.mixing_time /= _SHIFT_GAIN
        if starting or (shifting and self._seen <= _LAST_RESTART):
            grids = choose_waypoints(chain.model, chain.arrays, chain.grids)
            if any(new is not old for new, old in zip(grids, chain.grids, strict=True)):
                chain.regrid(grids)
                chain.advance(4 * _FIRST_REVIEW)
        fit_guide(chain.model, chain.arrays)
        status, guided = chain.arrays["status"], chain.arrays["cells"]["guided"].mean()
        open_ways(chain.arrays["items"], chain.arrays["loci"], shifting, self._rewinding)
        status["redraws"] = max(_REDRAWS, _MOST_REDRAWS * guided * shifting)

    def _fit_parameters(self, draws: Floats) -> None:
        items, members, rounds = (self.chain.arrays[name] for name in ("items", "members", "rounds"))
        single = items["element"] >= 0
        for field, values in (("centre", draws.mean(axis=0)), ("spread", draws.std(axis=0))):
            by_input = np.bincount(self._parameters, values, len(self.chain.inputs))
            items[field][single] = by_input[items["element"][single]]
        # A shorter step would not make a simulation any likelier to fit the counts.
        steps, spread = self.chain.arrays["steps"], np.maximum(items["spread"][single], 1e-30)
        steps["lowest"][single, SIMULATES], steps["lowest"][single, SIMULATES | TURNS] = np.log(spread), 0.0
        if self._joint.sum() > 1 and _FIRST_REVIEW < self._seen <= _LAST_RESTART:
            directions = slow_directions(draws[:, self._joint])
            rounds["stop"][-DIRECTIONS:] = rounds["first"][-DIRECTIONS:] + (
                np.arange(DIRECTIONS) < len(directions)
            )
            members["weight"][items["first"][-DIRECTIONS] :][: directions.size] = directions.ravel()

    def sweeps_per_draw(self, last: bool, most: int) -> int:
        """After the last review, enough to make successive draws nearly independent; before it, fewer."""
        arrays, wanted = self.chain.arrays, self.mixing_time / _DRAWS_PER_TIME
        if not last:  # a stretch that is too short hides how slow the chain is
            wanted = max(_WARMUP_SHARE * wanted, _TIMES_PER_REVIEW * self.mixing_time / self._seen)
        size = arrays["runs"]["size"][: len(arrays["loci"])].sum() + len(arrays["terms"])
        work = size * (2 + (arrays["rounds"]["first"] < arrays["rounds"]["stop"]).sum())
        return max(math.ceil(min(wanted, _MOST_WORK / work, most) - 0.25), 1)
