"""A path variable as a step sees it: its fixed inputs, and its knots in a PyMC point."""

from typing import Any

import numpy as np
import pymc as pm
from pymc.blocking import PointType
from pytensor.scalar import Cast
from pytensor.tensor.basic import Alloc
from pytensor.tensor.elemwise import DimShuffle

from pymc_wf.augmented import density
from pymc_wf.augmented.trajectory import find_brackets
from pymc_wf.dists.arguments import TENSORS, current
from pymc_wf.dists.path_op import KEY, LOGIT, PathInputs, PathKind
from pymc_wf.dists.pymc_internals import set_unchecked
from pymc_wf.dists.trajectory import is_trajectory, pack
from pymc_wf.model import checks
from pymc_wf.model.description import refuse_impossible
from pymc_wf.model.observation import Observation
from pymc_wf.model.process import Floats, Ints
from pymc_wf.model.start import Start


def _uncast(var: Any) -> Any:
    """The values that a user gave, before they were made integers and broadcast."""
    while var.owner and (
        isinstance(var.owner.op, Alloc | DimShuffle)
        or isinstance(getattr(var.owner.op, "scalar_op", None), Cast)
    ):
        var = var.owner.inputs[0]
    return current(var)


def _checked_counts(model: pm.Model, name: str | None, rows: int) -> tuple[Ints, Ints] | None:
    """n and the counts, checked again as ``pm.set_data`` may have changed them."""
    rv = next((rv for rv in model.observed_RVs if rv.name == name), None)
    if rv is None:
        return None
    return checks.counts(
        _uncast(rv.owner.op.dist_params(rv.owner)[0]), _uncast(model.rvs_to_values[rv]), rows
    )


class PathView:
    """Holds the values that ``pm.Data`` had when it was made. Loci are flattened to one axis of length L."""

    def __init__(self, model: pm.Model, rv: Any) -> None:
        self.rv, self.name = rv, model.rvs_to_values[rv].name
        self.kind: PathKind = rv.owner.op.kind
        self.inputs = PathInputs(*rv.owner.inputs)
        self.loci = int(np.prod(self.kind.batch))
        self.times = checks.times(current(self.inputs.times))
        checks.path_span(self.times)
        rv.owner.op.fitted_times.set_value(self.times)
        self.changes, self.rho, self.theta = map(TENSORS.known, self.inputs.process[:3])  # None if random
        if self.rho is not None:
            self.rho = checks.rho(self.rho).reshape(self.loci, -1)
        if self.theta is not None:
            self.theta = checks.theta(self.theta).reshape(self.loci, -1, 2)
            if self.rho is not None:
                checks.scaled_theta(self.theta, self.rho)
        changes, self.grid = np.empty(0) if self.changes is None else self.changes, current(self.inputs.grid)
        checks.require("changes", changes, np.diff(changes, prepend=-np.inf) >= 0, "give them in order.")
        stationary = self.kind.start == "stationary"
        self.anchors = density.anchor_times(self.times, changes, self.kind.born, stationary)
        self.anchor_of_row = np.searchsorted(self.anchors, self.times)
        self.trajectory = next(
            (v for v in model.free_RVs if is_trajectory(v) and v.owner.inputs[1] is rv), None
        )
        self._trajectory_name = None if self.trajectory is None else model.rvs_to_values[self.trajectory].name
        self._shape = (*self.kind.batch, len(self.times) + 2)
        self.counts = _checked_counts(model, self.kind.counts_name, len(self.times))
        self.no_logits = np.zeros(self.loci)

    def check_start(self, t0: Floats, x0: Floats) -> None:
        """Raise if the counts, taken to be free of error, rule out this start."""
        if self.counts:
            shape, kind = self.kind.batch, self.kind.start
            known = None if kind == "stationary" else x0.reshape(shape)
            start = Start(kind, known, t0.reshape(shape) if self.kind.born else None)
            theta = None if self.theta is None else self.theta.reshape(*shape, -1, 2)
            refuse_impossible(
                self.changes, theta, self.times, start, Observation(self.counts[0]), self.counts[1]
            )

    def first_key(self, point: PointType) -> float:
        return point[self.name].item(len(self.times) + 2 + KEY)

    def frequencies(self, point: PointType) -> Floats:
        """Shape (L, T), with a ghost value at a time before t0."""
        return point[self.name][..., :LOGIT].reshape(self.loci, -1)

    def logits(self, point: PointType) -> Floats:
        return point[self.name][..., LOGIT].ravel()

    def read(self, point: PointType) -> Floats | None:
        """The table that holds the point's knots, or None if no step has given it any."""
        table, key = self.rv.owner.op.store.get_value(borrow=True), self.first_key(point)
        return table if len(table) and table[0, density.KEY] <= key <= table[-1, density.KEY] else None

    def write(self, point: PointType, table: Floats, first_key: float, logits: Floats) -> None:
        """Put in `point` the loci of `table` that begin at `first_key`, a key from `density.draw_key`."""
        set_unchecked(self.rv.owner.op.store, table)
        point[self.name] = density.summarise(table, first_key, self.anchor_of_row, logits).reshape(
            self._shape
        )
        if self._trajectory_name:
            brackets = find_brackets(table, first_key, self.loci, self.grid)
            point[self._trajectory_name] = pack(brackets, first_key, self.kind.batch)
