"""A chain as Python sees it."""

import math

import numpy as np

from pymc_wf import augmented
from pymc_wf.chain import calls, layout, table
from pymc_wf.chain.dials import FULL_GAIN_BATCHES
from pymc_wf.chain.model import Model
from pymc_wf.chain.state import CURRENT, FIELDS, new_state
from pymc_wf.chain.sweep import EVERY_MOVE, advance
from pymc_wf.chain.warmup import mixing_time, slow_directions
from pymc_wf.neutral.draws import bridge_point, fill_bridge, forward_point
from pymc_wf.neutral.kernel import log_kernel
from pymc_wf.process import Floats
from pymc_wf.stationary import log_normaliser

_REVIEWS = frozenset(50 * 2**k for k in range(20))  # the warm-up draws after which the tuning is reviewed
_WATCHED = 40  # anchors whose mixing is watched
_DRAWS_PER_TIME = 1.4  # the mixing time to aim for, in draws
_MOST_WORK = 3e5  # knots and terms handled for one draw, unless one sweep is more
_MOST_SWEEPS = 500


class Chain:
    """One Markov chain. Write parameters to `inputs` only before calling `load`."""

    def __init__(self, model: Model, rng: np.random.Generator) -> None:
        self.model = model
        self._arrays = layout.arrays(model)
        self.inputs, self.tally = self._arrays["inputs"], self._arrays["tally"]
        self.anchors = len(self._arrays["cells"])
        functions = [model.function, log_kernel, forward_point, bridge_point, fill_bridge]
        functions += [log_normaliser] * any(path.stationary for path in model.paths)
        addresses = np.array([calls.address_of(function, i) for i, function in enumerate(functions)])
        fields = {**self._arrays, "rng": rng, "addresses": addresses}
        self._state = new_state(tuple(fields[name] for name in FIELDS))
        self._joint = layout.joint_elements(model)
        anchors = np.unique(np.linspace(0, self.anchors - 1, _WATCHED).astype(int))
        others = [i for p in model.parameters if p.moves_start for i in range(p.at.start, p.at.stop)]
        self._watched = np.array([*self._joint, *others, *anchors])
        self._parameters = len(self._joint) + len(others)
        self._history: list[Floats] = []
        self._seen = 0
        self.mixing_time = 4.0  # in sweeps

    def compile(self) -> None:
        """Compile or fetch the kernels now, so that worker processes find them ready."""
        self.load(np.empty((0, 4)), 0.0, 0, 0)
        advance(self._state, 0, 0)
        table.export.compile((self._state._numba_type_,))  # type: ignore[attr-defined]

    def load(self, knots: Floats, first_key: float, first_locus: int, loci: int) -> None:
        table.load(self._state, knots, first_key, first_locus, loci)

    def export(self) -> Floats:
        return table.export(self._state)

    @property
    def terms(self) -> Floats:
        return self._arrays["outputs"][CURRENT, : len(self.model.term_spans)]

    def set_tuning(self, tuning: bool) -> None:
        self._arrays["status"]["tuning"] = tuning

    def advance(self, sweeps: int, moves: int = EVERY_MOVE) -> None:
        while sweeps > 0:
            done = advance(self._state, sweeps, moves)
            if done < 0:
                raise ValueError(self._too_large(-1 - done))
            sweeps -= done

    def _too_large(self, locus: int) -> str:
        about, outputs = self._arrays["loci"][locus], self._arrays["outputs"][CURRENT]
        size = (about["last_epoch"] + 1 - about["first_epoch"]) * about["degree"]
        sigma = np.abs(outputs[about["selection_at"] :][:size]).max()
        span = self._arrays["cells"]["time"][about["last_cell"]] - outputs[about["t0_at"]]
        return (
            f"WrightFisherPath's skeleton has about σ²·T/32 points, and with |σ| = {sigma:.4g} and T = {span:.4g} "
            f"it passes the limit of {augmented.MAX_SKELETON:,.0f} for a locus or {augmented.MAX_SKELETONS:,.0f} in all. "
            "Check that times are in units of 2·Ne generations, not years, and that the priors on sigma and t0 "
            "keep them bounded."
        )

    def sweeps_per_draw(self, share: float = 1.0) -> int:
        """How many sweeps make successive draws nearly independent, or a `share` of that."""
        runs, rounds = self._arrays["runs"][: len(self._arrays["loci"])], self._arrays["rounds"]
        work = (runs["size"].sum() + len(self.terms)) * (2 + (rounds["first"] < rounds["stop"]).sum())
        wanted = min(self.mixing_time / _DRAWS_PER_TIME, _MOST_WORK / work, _MOST_SWEEPS)
        return max(math.ceil(share * wanted - 0.25), 1)

    def record(self) -> bool:
        """Note a warm-up draw, and say if a review is due."""
        self._history.append(self.inputs[self._watched])
        self._seen += 1
        return self._seen in _REVIEWS

    def review(self, sweeps: int, last: bool) -> None:
        """Learn from the draws since the last review, each of `sweeps` sweeps."""
        draws, self._history = np.array(self._history), []
        if len(draws) < 25:
            return
        time = sweeps * max(
            mixing_time(draws[:, : self._parameters]), mixing_time(draws[:, self._parameters :])
        )
        self.mixing_time = (time + self.mixing_time) / 2 if last else time
        if last or self._seen > 400:
            return
        dials = self._arrays["dials"]
        dials["batches"] = np.minimum(dials["batches"], FULL_GAIN_BATCHES)  # the chain may have travelled
        if len(self._joint) > 1 and self._seen > 50:
            self._aim(slow_directions(draws[:, : len(self._joint)], layout.DIRECTIONS))

    def _aim(self, directions: Floats) -> None:
        rounds = self._arrays["rounds"][-layout.DIRECTIONS :]
        rounds["stop"] = rounds["first"] + (np.arange(layout.DIRECTIONS) < len(directions))
        weights = self._arrays["members"]["weight"][-layout.DIRECTIONS * len(self._joint) :]
        weights[: directions.size] = directions.ravel()
