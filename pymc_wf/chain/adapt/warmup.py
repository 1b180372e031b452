"""What is learnt from the warm-up's draws as a whole, at reviews that come at doubling intervals."""

import math

import numpy as np
from scipy import fft, stats

from pymc_wf.chain.adapt.sites import choose_sites
from pymc_wf.chain.adapt.step_sizes import FULL_GAIN_BATCHES, share_effort
from pymc_wf.chain.driver import Chain
from pymc_wf.chain.schedule import DIRECTIONS, joint_elements
from pymc_wf.model.process import Floats

_WAITING = 2.0  # usual turns, whose work is added to the cost of each
_FIRST_REVIEW = 16  # draws; doubled, it leaves a long last stretch in a warm-up of 400, 500 or 1,000
_ENOUGH = 24  # draws, to learn anything but the sites from
_LAST_RESTART, _LAST_RETUNE = 800, 100  # later reviews keep the sites, and let the step sizes settle
_RECENT, _GROWTH = 2, 1.5  # draws, and the growth of their skeletons that calls for new sites
_LONG = 190  # draws, in which every parameter should move
_FEW_MOVES = 4  # of a parameter between two reviews
_JOINT_VARIANCE = 1.25  # of standardised parameters along a direction, to give it a step of its own
_LONGEST_STEP = 3.0  # of a parameter, in standard deviations
_SHORT = 12  # mixing times: a shorter stretch shows only part of the posterior, so its spread is doubled
_ANCHOR_WEIGHT = 0.6  # the frequencies may mix a little more slowly than the parameters
_WATCHED = 40  # anchors whose mixing is watched
_DRAWS_PER_TIME = 1.4  # the mixing time to aim for, in draws
_COSTLY = 500  # a sweep's work, past which warm-up is too few sweeps to see all of a chain's slowness
_WARMUP_SHARE, _TIMES_PER_REVIEW = 0.08, 16
# Where a draw stays this cheap, warm-up makes this share of the sweeps, so that it meets the tails too.
# So it does at any cost under a guide, as a hierarchy's scale is slowest in its tails.
_THOROUGH_WORK, _THOROUGH_SHARE = 4000, 0.4
_DRAW_WORK = 700  # about what PyMC spends on recording a draw, so that a draw's sweeps may as well cost this
_MOST_WORK = 5e5  # for one draw, unless one sweep is more


def mixing_time(draws: Floats, quantile: float) -> float:
    """The integrated autocorrelation time, in draws, that this quantile of the columns has if not thinned."""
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
    return float(1 / np.arctanh(1 / max(np.quantile(times, quantile, method="higher"), 1.05)))


def slow_directions(draws: Floats) -> tuple[Floats, Floats]:
    """Rows of one standard deviation along the axes on which several columns vary together; their duals."""
    spread = draws.std(axis=0)
    inverse = np.divide(1, spread, out=np.zeros_like(spread), where=spread > 0)
    _, lengths, axes = np.linalg.svd(
        (draws - draws.mean(axis=0)) * inverse / np.sqrt(len(draws)), full_matrices=False
    )
    lengths, axes = (values[lengths**2 > _JOINT_VARIANCE][:DIRECTIONS] for values in (lengths[:, None], axes))
    return lengths * axes * spread, axes * inverse / lengths


class Warmup:
    def __init__(self, chain: Chain) -> None:
        self.chain, self.mixing_time = chain, 4.0  # in sweeps
        self._parameters = chain.arrays["members"]["index"][: len(chain.arrays["items"]) - DIRECTIONS - 1]
        self._joint = np.searchsorted(np.sort(self._parameters), joint_elements(chain.model))
        # Each variable is judged apart, or a hyperparameter would be lost among the elements that it governs.
        self._by_variable = [
            (p.at.start <= self._parameters) & (self._parameters < p.at.stop) for p in chain.model.parameters
        ]
        anchors = np.unique(np.linspace(0, chain.anchors - 1, _WATCHED).astype(int))
        self._watched = np.array([*self._parameters, *anchors])
        self._history: list[Floats] = []
        self._recent: list[int] = []
        self._usual = 0
        self._timed = 0  # the sweeps from which the mixing time was found
        self._unmoved = np.zeros(len(self._parameters), int)  # draws, in the latest stretches that were still
        self._seen, self._due, self._work = 0, _FIRST_REVIEW, 1.0

    @property
    def stuck(self) -> list[int]:
        """The inputs that warm-up has long failed to move."""
        return self._parameters[self._unmoved >= _LONG].tolist()

    def record(self, skeleton: int) -> bool:
        """Note a draw with this many skeleton points, and say if a review is due."""
        self._history.append(self.chain.inputs[self._watched])
        self._seen, self._recent = self._seen + 1, [*self._recent[-_RECENT:], skeleton]
        if len(self._recent) == _RECENT:
            self._usual = max(self._usual, *self._recent)
        elif len(self._recent) > _RECENT and min(self._recent) > _GROWTH * self._usual + 10:
            self._restart(retune=True)  # selection has outgrown the sites
        return self._seen == self._due

    def _restart(self, retune: bool) -> None:
        choose_sites(self.chain)
        self._recent = []
        for name in ("site_steps", "steps", "reaches") * retune:
            steps = self.chain.arrays[name]
            steps["batches"] = np.minimum(steps["batches"], FULL_GAIN_BATCHES)

    def review(self, sweeps: int, last: bool) -> None:
        """Learn from the draws since the last review, each of `sweeps` sweeps."""
        arrays, draws = self.chain.arrays, np.array(self._history)
        self._history, self._due = [], 2 * self._due
        self._work, arrays["status"]["work"] = arrays["status"]["work"][0] / max(sweeps * len(draws), 1), 0
        if len(draws) >= _ENOUGH:
            parameters, anchors = np.hsplit(draws, [len(self._parameters)])
            self._unmoved = np.where(np.ptp(parameters, axis=0) == 0, self._unmoved + len(draws), 0)
            # A frequency that is nearly always 0 can seem very slow, so one or two must not set the pace.
            times = [mixing_time(parameters[:, own], 0.9) for own in self._by_variable]
            time = sweeps * max([*times, _ANCHOR_WEIGHT * mixing_time(anchors, 0.5)])
            # The last stretch may be short, so it is pooled with the one before.
            share = sweeps * len(draws) / (sweeps * len(draws) + last * self._timed)
            self.mixing_time += share * (time - self.mixing_time)
            self._timed = sweeps * len(draws)
            if not last:
                self._fit_parameters(parameters, 1 + (sweeps * len(draws) < _SHORT * time))
            elif len(draws) >= _LONG:
                self._widen_parameters(parameters, share)
            self._share_effort()
        if self._seen <= _LAST_RESTART and not last:  # the chain may have travelled
            self._restart(retune=self._seen <= _LAST_RETUNE)

    def _share_effort(self) -> None:
        """A turn is worth little until the other moves have had theirs, so part of their work counts too."""
        efforts, loci = self.chain.arrays["efforts"], len(self.chain.loci)
        for name in ("gain", "work", "count"):  # one locus's own record is noisy, and the others' are alike
            efforts[name][:loci] = (efforts[name][:loci] + efforts[name][:loci].mean(axis=0)) / 2
        usual = efforts["work"].sum(axis=1) / np.maximum(efforts["count"].sum(axis=1), 1)
        share_effort(efforts, _WAITING * np.maximum(usual, self._work / loci / 2))

    def _fit_parameters(self, draws: Floats, widening: float) -> None:
        arrays, single = self.chain.arrays, len(self._parameters)
        items, members, rounds = arrays["items"], arrays["members"], arrays["rounds"]
        # A parameter that has hardly moved has shown no spread, and a tiny one would hold it still for good.
        idle = np.count_nonzero(np.diff(draws, axis=0), axis=0) < _FEW_MOVES
        draws, arrays["reaches"]["log_scale"][np.flatnonzero(idle)] = np.where(idle, 0.0, draws), 0.0
        items["centre"][:single], items["spread"][:single] = draws.mean(axis=0), widening * draws.std(axis=0)
        if len(self._joint) > 1 and 2 * _ENOUGH < self._seen <= _LAST_RESTART:
            joint = draws[:, np.argsort(self._parameters)[self._joint]]
            weights, duals = slow_directions(joint)
            rounds["resting"][-DIRECTIONS:] = np.arange(DIRECTIONS) >= len(duals)
            members["weight"][single:][: duals.size] = weights.ravel()
            members["dual"][single:][: duals.size] = duals.ravel()
            items["centre"][single:][: len(duals)] = duals @ joint.mean(axis=0)
            items["spread"][single:][:DIRECTIONS] = 1.0
        # Past the longest rotation nothing holds a step size back, and its walks would land absurdly far.
        steps, spread = arrays["steps"][len(self.chain.loci) :], items["spread"][:, None]
        steps["highest"] = np.log(np.where(spread > 0, _LONGEST_STEP * spread, 1e30))
        steps["log_scale"] = np.minimum(steps["log_scale"], steps["highest"])

    def _widen_parameters(self, draws: Floats, share: float) -> None:
        """The last fit may have missed a tail, through which too narrow a t would crawl."""
        items = self.chain.arrays["items"][: len(self._parameters)]
        fitted = items["spread"] > 0
        items["centre"] += share * (draws.mean(axis=0) - items["centre"])
        items["spread"] = fitted * np.maximum(items["spread"], draws.std(axis=0))

    def sweeps_per_draw(self, last: bool, most: int) -> int:
        """After the last review, enough to make successive draws nearly independent; before it, fewer."""
        wanted = self.mixing_time / (_DRAWS_PER_TIME if self._work < _COSTLY else 1.0)
        if not last:  # a stretch that is too short hides how slow the chain is
            affordable = math.inf if self.chain.model.guide else _THOROUGH_WORK / max(self._work, 1)
            wanted = max(
                _WARMUP_SHARE * wanted,
                min(_THOROUGH_SHARE * wanted, affordable),
                _TIMES_PER_REVIEW * self.mixing_time / max(self._seen, 2 * _ENOUGH),
            )
        wanted = max(wanted, _DRAW_WORK / max(self._work, _COSTLY / 5))
        return max(math.ceil(min(wanted, _MOST_WORK / max(self._work, 1), most) - 0.25), 1)
