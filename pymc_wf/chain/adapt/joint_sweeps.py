"""Mixing sweeps that move the parameters of selection jointly with those that move them one by one.

The joint move (`moves.hamiltonian`) holds the pins, so it gains little where selection is strong enough for a
path to fix its own σ. There the single moves, which carry the paths along, are needed. So warm-up shares the
work between the two kinds of sweep by how far each moves whatever it moves least.
"""

import math

import numpy as np

from pymc_wf._numba.internals import address_of, compile_for
from pymc_wf.chain import calls
from pymc_wf.chain.driver import Chain
from pymc_wf.chain.log_density import Guide
from pymc_wf.chain.moves.hamiltonian import Dynamics, propose_jointly
from pymc_wf.chain.state import JOINT_ROUND
from pymc_wf.model.process import Floats

SINGLE, JOINT = range(2)  # the kinds of sweep

_FIRST_WINDOW, _LONGEST_WINDOW = 20, 320  # sweeps between two fits, doubling
_ACCEPTANCE = 0.8  # on the guide, as is usual for Hamiltonian Monte Carlo
_DURATION = 3.0  # of a trajectory, in the widest element's spreads; after the jitters, about a quarter turn
_MOST_LEAPFROGS = 100
_MOST_TRANSITIONS = 6  # of either before the other has its turn, which are enough to forget the start
_LEAST_SHARE = 0.1  # of the work, for either kind


class JointSweeps:
    """Advances a chain whose model has a guide."""

    def __init__(self, chain: Chain, guide: Guide) -> None:
        self.chain = chain
        indices = np.array(guide.indices)
        self._dynamics = Dynamics(
            address=address_of(guide.function, calls.SIGNATURES[calls.MODEL]),
            inputs=guide.inputs.copy(),
            shared=guide.shared,
            coefficients_at=guide.coefficients_at,
            indices=indices,
            scales=np.ones(len(indices)),
            gradient=np.zeros(len(indices)),
        )
        self.joint_chance = 0.0  # until there are scales
        self._step = 0.3
        self._widest = 1.0  # the largest spread of an element, over its scale
        self._gradient_work = guide.work
        self._paths_work = 1.0  # of one move of every path
        self._replaced = chain.rounds_within(indices)
        # Where each variable begins among the watched values; the loci's selection is last.
        self._groups = np.cumsum([0, *(at.stop - at.start for at in guide.variables)])
        self._window = _FIRST_WINDOW
        self._forget()

    def compile(self) -> None:
        compile_for(propose_jointly, self.chain.state, self._dynamics, 0.0, 0, 0)

    def _forget(self) -> None:
        self._positions: list[Floats] = []
        self._squared_gradients = np.zeros(len(self._dynamics.indices))
        self._gradients = 0
        self._squared_jumps = np.zeros((2, self._groups[-1] + len(self.chain.loci)))
        self._work = np.zeros(2)
        self._sweeps = np.zeros(2)

    def advance(self, sweeps: int) -> None:
        status = self.chain.arrays["status"]
        for _ in range(sweeps):
            kind = JOINT if self.chain.arrays["rng"].random() < self.joint_chance else SINGLE
            if not status["tuning"][0]:
                self._sweep(kind)
                continue
            before = self._watched()
            work = status["work"][0]
            acceptance = self._sweep(kind)
            self._learn(kind, before, status["work"][0] - work, acceptance)

    def _sweep(self, kind: int) -> float:
        """Make one sweep, and return any acceptance probability on the guide."""
        resting = self.chain.arrays["rounds"]["resting"]
        if kind == SINGLE:
            self.chain.advance(1)
            return math.nan
        # The dynamics and the paths each hold the other back, so give them about the same work.
        leapfrogs = min(math.ceil(_DURATION * self._widest / self._step), _MOST_LEAPFROGS)
        ratio = leapfrogs * self._gradient_work / self._paths_work
        transitions = min(max(int(1 / ratio), 1), _MOST_TRANSITIONS)
        acceptance = propose_jointly(self.chain.state, self._dynamics, self._step, leapfrogs, transitions)
        self.chain.arrays["status"]["work"] += leapfrogs * transitions * self._gradient_work
        resting[self._replaced] = True
        resting[JOINT_ROUND] = False
        self.chain.advance(1)
        resting[JOINT_ROUND] = True
        self.chain.advance(min(int(ratio), _MOST_TRANSITIONS))
        resting[self._replaced] = False
        return acceptance

    def _watched(self) -> Floats:
        """The parameters, and each locus's selection summed over its epochs."""
        loci = self.chain.loci
        totals = np.append(0, self.chain.arrays["selection"].sum(axis=1).cumsum())
        selection = totals[loci["law"] + loci["epochs"]] - totals[loci["law"]]
        return np.append(self.chain.inputs[self._dynamics.indices], selection)

    def _learn(self, kind: int, before: Floats, work: float, acceptance: float) -> None:
        self._positions.append(self._watched())
        self._squared_jumps[kind] += (self._positions[-1] - before) ** 2
        self._work[kind] += work
        self._sweeps[kind] += 1
        if kind == JOINT:  # Robbins and Monro's rule, begun again with each new set of scales
            self._step *= math.exp(
                (acceptance - _ACCEPTANCE) / math.sqrt(self._sweeps[JOINT] + self._window / 20)
            )
        elif not self.joint_chance:
            propose_jointly(self.chain.state, self._dynamics, 0.0, 0, 0)  # for the gradient alone
        if (kind == JOINT or not self.joint_chance) and np.isfinite(self._dynamics.gradient).all():
            self._squared_gradients += self._dynamics.gradient**2
            self._gradients += 1
        if len(self._positions) == self._window:
            variances = np.var(self._positions, axis=0)
            self._fit_scales(variances[: self._groups[-1]])
            self._share_work(variances)
            work = self.chain.arrays["status"]["work"][0]
            self.chain.advance(1, parameters=False)
            self._paths_work = max(self.chain.arrays["status"]["work"][0] - work, 1.0)
            self._window = min(2 * self._window, _LONGEST_WINDOW)
            self._forget()

    def _fit_scales(self, variances: Floats) -> None:
        """The geometric mean of each element's spread, and of its spread given the others, as in nutpie."""
        curvatures = self._squared_gradients / max(self._gradients, 1)
        known = curvatures > 0
        # An element that has hardly moved has at least the second of the two.
        spreads = np.maximum(variances[known], 1 / curvatures[known])
        self._dynamics.scales[known] = (spreads / curvatures[known]) ** 0.25
        self._widest = np.max(np.sqrt(spreads) / self._dynamics.scales[known], initial=1.0)

    def _share_work(self, variances: Floats) -> None:
        if not self._sweeps.all():
            self.joint_chance = self.joint_chance or 0.5
            return
        varies = variances > 0
        jumps = self._squared_jumps / np.where(varies, variances, np.inf)
        sizes = np.add.reduceat(varies, self._groups, dtype=float)
        if not sizes.any():
            return
        least = (np.add.reduceat(jumps, self._groups, axis=1)[:, sizes > 0] / sizes[sizes > 0]).min(axis=1)
        worth = least / self._work + 1e-300
        share = np.clip(worth / worth.sum(), _LEAST_SHARE, 1 - _LEAST_SHARE)
        chances = share * self._sweeps / self._work
        self.joint_chance = chances[JOINT] / chances.sum()
