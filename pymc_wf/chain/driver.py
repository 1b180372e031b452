"""A chain as Python sees it."""

import numpy as np

from pymc_wf._numba.internals import address_of, compile_for
from pymc_wf.augmented import density
from pymc_wf.chain import calls, table
from pymc_wf.chain.geometry import geometry
from pymc_wf.chain.model import Model
from pymc_wf.chain.schedule import schedule
from pymc_wf.chain.state import CURRENT, FIELDS, new_state
from pymc_wf.chain.sweep import EVERY_MOVE, advance
from pymc_wf.exact.selected_step import fill_forward
from pymc_wf.exact.stationary import log_normaliser
from pymc_wf.model.process import Floats
from pymc_wf.neutral.draws import bridge_point, fill_bridge, forward_point
from pymc_wf.neutral.kernel import log_kernel


class Chain:
    """One Markov chain. `arrays` are its State's; write parameters to `inputs` only just before `load`."""

    def __init__(self, model: Model, rng: np.random.Generator) -> None:
        self.model, self.grids = model, [path.anchors for path in model.paths]
        functions = [model.function, log_kernel, forward_point, bridge_point, fill_bridge, fill_forward]
        functions += [log_normaliser] * any(path.stationary for path in model.paths)
        self.inputs = np.append(model.inputs, 0.0)  # the last one takes what waypoints show
        self.tally = np.zeros((4, 2))
        self.arrays = geometry(model, self.grids)
        self.anchors = len(self.arrays["cells"])
        self.arrays |= schedule(model, self.arrays["loci"])
        self.arrays |= {"rng": rng, "inputs": self.inputs, "tally": self.tally}
        self.arrays["addresses"] = np.array(
            [address_of(f, calls.SIGNATURES[i]) for i, f in enumerate(functions)]
        )
        self._state = new_state(tuple(self.arrays[name] for name in FIELDS))

    def compile(self) -> None:
        """Compile or fetch the kernels now, so that worker processes find them ready."""
        self.load(np.empty((0, 4)), 0.0, 0, 0)
        advance(self._state, 0, 0)
        compile_for(table.export, self._state)

    def load(self, knots: Floats, first_key: float, first_locus: int, loci: int) -> None:
        table.load(self._state, knots, first_key, first_locus, loci)

    def export(self) -> Floats:
        return table.export(self._state)

    def regrid(self, grids: list[Floats]) -> None:
        """Go on from the same knots with other waypoints. The tuning of the paths' moves starts again."""
        knots, tuning = self.export(), self.arrays["status"]["tuning"][0]
        self.grids = grids
        self.arrays |= geometry(self.model, grids)
        self._state = new_state(tuple(self.arrays[name] for name in FIELDS))
        self.set_tuning(tuning)
        self.load(knots, knots[0, density.KEY], 0, len(self.arrays["loci"]))

    @property
    def terms(self) -> Floats:
        return self.arrays["outputs"][CURRENT, : len(self.model.term_spans)]

    def set_tuning(self, tuning: bool) -> None:
        self.arrays["status"]["tuning"] = tuning

    def advance(self, sweeps: int, moves: int = EVERY_MOVE) -> None:
        while sweeps > 0:
            done = advance(self._state, sweeps, moves)
            if done < 0:
                raise ValueError(self._too_large(-1 - done))
            sweeps -= done

    def _too_large(self, locus: int) -> str:
        about, outputs = self.arrays["loci"][locus], self.arrays["outputs"][CURRENT]
        size = (about["last_epoch"] + 1 - about["first_epoch"]) * about["degree"]
        sigma = np.abs(outputs[about["selection_at"] :][:size]).max()
        span = self.arrays["cells"]["time"][about["last_cell"]] - outputs[about["t0_at"]]
        return (
            f"A WrightFisherPath's skeleton has about σ²·T/32 points. With |σ| = {sigma:.4g} and "
            f"T = {span:.4g} it passes the limit of {density.MAX_SKELETON:,.0f} for a locus, or of "
            f"{density.MAX_SKELETONS:,.0f} in all. Check that times are in units of 2·Ne generations, not "
            "years, and that the priors on sigma and t0 are not unbounded."
        )
