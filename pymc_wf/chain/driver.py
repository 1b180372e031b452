"""A chain as Python sees it: building its state, and calling the kernels."""

from typing import Any

import numpy as np

from pymc_wf._numba.internals import address_of, compile_for
from pymc_wf.augmented import density
from pymc_wf.chain import calls, state, sweep, table
from pymc_wf.chain.adapt.step_sizes import new_steps
from pymc_wf.chain.log_density import Law, LogDensity, reach
from pymc_wf.chain.schedule import DIRECTIONS, schedule
from pymc_wf.chain.state import records
from pymc_wf.exact.stationary import log_normaliser
from pymc_wf.model.checks import MAX_THETA
from pymc_wf.model.process import Floats, Ints
from pymc_wf.neutral.draws import bridge_point, fill_bridge, forward_point
from pymc_wf.neutral.kernel import log_kernel

_MANY_ANCHORS = 60


def _loci(model: LogDensity) -> Any:
    parts = []
    for path in model.paths:
        epochs = path.at.rho.shape[1]
        loci = records(
            state.LOCUS_RECORD, path.loci, epochs=epochs, degree=path.at.selection.shape[1] // epochs
        )
        for name, at in zip(Law._fields, path.at, strict=True):
            loci[f"{name}_at"] = at[:, 0] if at.size else 0
        loci["born"], loci["stationary"], loci["closed"] = path.born, path.stationary, path.closed
        loci["logit_at"] = path.logits.start + np.arange(path.loci) if path.logits else -1
        loci["first_anchor"] = len(path.anchors)
        parts.append(loci)
    loci = np.concatenate(parts, dtype=state.LOCUS_RECORD)
    loci["stop_anchor"], loci["pivot"] = np.cumsum(loci["first_anchor"]), -np.inf
    loci["first_anchor"] = loci["stop_anchor"] - loci["first_anchor"]
    loci["law"] = 2 * (np.cumsum(loci["epochs"]) - loci["epochs"])
    loci["new_law"] = loci["law"] + loci["epochs"]
    return loci


def care(loci: Any) -> Floats:
    """How much steadier than usual to make each locus's estimates. Beside many samples, knots cost little."""
    return np.sqrt(np.maximum((loci["stop_anchor"] - loci["first_anchor"]) / _MANY_ANCHORS, 1))


def _fixed_arrays(model: LogDensity) -> dict[str, Any]:
    loci, (first, last), outputs = _loci(model), model.place_spans.T, model.outputs(model.inputs)
    loci["rank"], places = model.groups
    times = np.concatenate([np.tile(path.anchors, path.loci) for path in model.paths])
    epochs, degree = 2 * loci["epochs"].sum(), loci["degree"].max()
    size = int(places.max()) + 1
    return schedule(model, loci) | {
        "loci": loci,
        "status": records(
            state.STATUS_RECORD, 1, outputs=len(outputs) - len(model.constants), ranks=loci["rank"].max() + 1
        ),
        "epochs": records(state.EPOCH_RECORD, epochs, care=np.repeat(care(loci), 2 * loci["epochs"])),
        "selection": np.zeros((epochs, degree)),
        "phi": np.zeros((epochs, 2 * degree + 1)),
        "anchors": records(state.ANCHOR_RECORD, len(times), time=times, place=places),
        "places": records(state.PLACE_RECORD, size, reach=reach(model.place_spans, size), owner=-1),
        "inputs": model.inputs.copy(),
        "outputs": outputs,
        "terms": records(state.TERM_RECORD, len(first), first=first, last=last),
        "tally": np.zeros((3, 2)),
    }


class Chain:
    """One Markov chain. `arrays` are its State's; after writing parameters to `inputs`, call `load`."""

    def __init__(self, model: LogDensity, rng: np.random.Generator) -> None:
        functions = [model.function, log_kernel, forward_point, bridge_point, fill_bridge]
        functions += [log_normaliser] * any(path.stationary for path in model.paths)
        addresses = np.array([address_of(f, calls.SIGNATURES[i]) for i, f in enumerate(functions)])
        self.model = model
        self.arrays: dict[str, Any] = _fixed_arrays(model) | {"rng": rng, "addresses": addresses}
        self.inputs, self.tally, self.loci = (self.arrays[name] for name in ("inputs", "tally", "loci"))
        self.anchors = len(self.arrays["anchors"])
        self.set_sites([path.anchors for path in model.paths for _ in range(path.loci)])

    def set_sites(self, times: list[Floats]) -> None:
        """Give each locus its sites, which end with its last anchor. The paths must then be loaded."""
        loci, counts = self.loci, np.array([len(own) for own in times])
        sizes = counts + loci["epochs"]  # with one for the start and one for each change
        loci["first_site"], loci["earliest"] = np.cumsum(sizes) - sizes, np.inf
        loci["stop_site"], loci["first"] = loci["first_site"] + counts, 2 * loci["first_site"]
        loci["last"], loci["new_first"] = loci["first"], loci["first"] + sizes
        padded = [part for own, n in zip(times, loci["epochs"], strict=True) for part in (own, [-np.inf] * n)]
        highest = np.column_stack([np.repeat(sizes, sizes)] * 2 + [np.full(sizes.sum(), 30.0)])
        self.arrays["status"][["pool_used", "sweeps"]] = 0
        self.arrays |= {
            "sites": records(state.SITE_RECORD, sizes.sum(), time=np.concatenate(padded), spread=0.2),
            "site_steps": new_steps(np.full(highest.shape, 0.8), [0.3, 0.3, 1e-9], highest),
            "pins": records(state.PIN_RECORD, 2 * sizes.sum() + 2),
            "blocks": records(state.BLOCK_RECORD, sizes.sum() + 1),
            "pool": np.empty((state.ANCHOR + 1, 1024)),
        }
        self.state = state.new_state(tuple(self.arrays[name] for name in state.FIELDS))

    def compile(self) -> None:
        """Compile or fetch the kernels now, so that worker processes find them ready."""
        compile_for(table.load, self.state, np.empty((0, 4)), 0.0, 0, 0, True)
        compile_for(sweep.advance, self.state, 0, True)
        compile_for(table.export, self.state, True)

    def load(self, knots: Floats, first_key: float, first_locus: int, loci: int, skeleton: bool) -> None:
        table.load(self.state, knots, first_key, first_locus, loci, skeleton)

    def read_terms(self) -> None:
        """Take note of new inputs that no path's law depends on."""
        table.read_terms(self.state)

    def export(self, one_ceiling: bool = False) -> Floats:
        return table.export(self.state, one_ceiling)

    def observe(self) -> None:
        sweep.observe(self.state)

    @property
    def terms(self) -> Floats:
        return self.arrays["terms"]["value"]

    def rounds_within(self, indices: Ints) -> Ints:
        """The rounds of single elements that move only these inputs."""
        rounds = self.arrays["rounds"]
        single = np.arange(state.JOINT_ROUND + 1, len(rounds) - DIRECTIONS)
        first_members = self.arrays["items"]["first"][rounds["first"][single]]
        return single[np.isin(self.arrays["members"]["index"][first_members], indices)]

    def set_tuning(self, tuning: bool) -> None:
        self.arrays["status"]["tuning"] = tuning

    def advance(self, sweeps: int, parameters: bool = True) -> None:
        while sweeps > 0:
            done = sweep.advance(self.state, sweeps, parameters)
            if done < 0:
                raise self.too_large(-1 - done)
            sweeps -= done

    def too_large(self, locus: int) -> ValueError:
        about = self.loci[locus]
        own = slice(about["law"], about["law"] + about["epochs"])
        epochs = self.arrays["epochs"][own]
        start, end = self.arrays["pins"]["time"][[about["first"], about["last"]]]
        if (theta := max(epochs["theta1"].max(), epochs["theta2"].max())) > MAX_THETA:
            return ValueError(
                f"rho·theta has reached {theta:.4g}, and the limit is {MAX_THETA:g}; narrow their priors."
            )
        return ValueError(
            f"A WrightFisherPath with |σρ| = {np.abs(self.arrays['selection'][own]).max():.4g} over a time "
            f"of {end - start:.4g} passes the limit of {density.MAX_SKELETON:,.0f} knots for a locus, or of "
            f"{density.MAX_SKELETONS:,.0f} in all. Check that times are in units of 2·Ne generations, not "
            "years, and that the priors on sigma and t0 are not unbounded."
        )
