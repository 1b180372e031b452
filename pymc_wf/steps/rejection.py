"""RejectionGibbs: the thesis's own updates of a WrightFisherPath (see :mod:`pymc_wf.augmented.rejection`)."""

from typing import Any, ClassVar

import numpy as np
import pymc as pm
from pymc.blocking import PointType, StatsType
from pymc.step_methods.compound import StepMethodState
from pymc.util import get_random_generator, get_value_vars_from_user_vars
from pytensor.graph.traversal import ancestors

from pymc_wf.augmented import density
from pymc_wf.augmented.rejection import REMEDY, Sweeper, Totals
from pymc_wf.dists.arguments import current, is_random
from pymc_wf.dists.emission import observation_of
from pymc_wf.dists.path_op import SUPPORT_POINT, is_path, other_terms
from pymc_wf.dists.pymc_internals import ChainStep
from pymc_wf.dists.trajectory import is_trajectory
from pymc_wf.model import checks
from pymc_wf.model.process import Floats, flatten
from pymc_wf.steps.paths import PathView


class RejectionGibbs(ChainStep):
    """Gibbs updates of a path's initial, inner and end segments by exact rejection (Sant 2021, Algorithm 3).

    It shares no move with :class:`BridgeGibbs` and serves as a check on it. It is far slower, and stops with
    an error where nearly every proposal is rejected. It refuses ``Piecewise`` parameters, a stationary or
    drawn `x0`, `error_rate`, `pool_size`, and any term on the path other than its own counts.

    Parameters
    ----------
    vars : list of variables
        One or more ``WrightFisherPath`` variables. Their parameters need steps of their own.

    Notes
    -----
    The sampler statistics are ``skeleton_size``, the number of skeleton points of all loci, and
    ``neutral_draws``, the number of points proposed in the sweep, which measures its cost.

    Examples
    --------
    .. code-block:: python

        pm.sample(step=[wf.RejectionGibbs([x]), pm.Metropolis([sigma]), pm.Metropolis([age])])
    """

    name = "rejection_gibbs"
    default_blocked = True
    stats_dtypes_shapes: ClassVar[dict[str, Any]] = {
        "skeleton_size": (np.int64, []),
        "neutral_draws": (np.int64, []),
    }
    _state_class = StepMethodState

    def __init__(self, vars: Any, *, model: pm.Model | None = None, rng: Any = None) -> None:
        self._model = model = pm.modelcontext(model)
        rvs = dict.fromkeys(model.values_to_rvs[var] for var in get_value_vars_from_user_vars(vars, model))
        for rv in rvs:
            if not (is_path(rv) or (is_trajectory(rv) and rv.owner.inputs[1] in rvs)):
                raise ValueError(
                    f"vars holds {rv.name}, but RejectionGibbs updates only a WrightFisherPath; give it "
                    "a step of its own, such as pm.Metropolis."
                )
        self._paths = [_Path(model, rv) for rv in rvs if is_path(rv)]
        owned = [rv for path in self._paths for rv in (path.view.rv, path.view.trajectory) if rv is not None]
        self.vars = [model.rvs_to_values[rv] for rv in owned]
        self.rng, self._started = get_random_generator(rng), False

    def begin_chain(self) -> None:
        self._started = False

    def step(self, point: PointType) -> tuple[PointType, StatsType]:
        if not self._started:
            for path in self._paths:
                path.refresh(self._model)
            self._started = True
        point = dict(point)
        size = sum(path.update(self.rng, point) for path in self._paths)
        return point, [{"skeleton_size": size, "neutral_draws": sum(p.sweeper.work for p in self._paths)}]


class _Path:
    """One path variable, with its data and a function that gives its parameters at a point."""

    def __init__(self, model: pm.Model, rv: Any) -> None:
        self._rv = rv
        self.refresh(model)
        inputs = self.view.inputs
        outputs = model.replace_rvs_by_values([inputs.origin, inputs.x0, inputs.selection])
        sources = set(ancestors(outputs))
        needed = [value for value in model.value_vars if value in sources]
        self._names = [value.name for value in needed]
        self._parameters = model.compile_fn(outputs, inputs=needed, point_fn=False, on_unused_input="ignore")

    def refresh(self, model: pm.Model) -> None:
        """Read the data afresh, as ``pm.set_data`` may have changed them."""
        self.view = view = PathView(model, self._rv)
        if feature := _unsupported(model, view):
            raise NotImplementedError(
                f"RejectionGibbs cannot sample {view.rv.name}, which has {feature}. {REMEDY}"
            )
        totals = np.zeros((2, view.loci, len(view.anchors)))
        for total, rows in zip(totals, view.counts or (), strict=False):
            rows = np.broadcast_to(rows, (*view.kind.batch, len(view.times))).reshape(view.loci, -1)
            np.add.at(total.T, view.anchor_of_row, rows.T)  # samples of one date are one binomial
        self.sweeper = Sweeper(Totals(view.anchors, *totals))

    def update(self, rng: np.random.Generator, point: PointType) -> int:
        """Sweep once, write the result to `point`, and return the number of skeleton points."""
        view = self.view
        origin, x0, selection = self._parameters(*(point[name] for name in self._names))
        origin, x0 = np.ravel(origin), np.ravel(x0)
        table = view.read(point)
        if table is None:
            table = self._first_table(point, origin, x0)
        else:  # after another step, it may hold other paths too
            locus = table[:, density.KEY] - view.first_key(point)
            table = table[(locus >= 0) & (locus < view.loci)]
        process = flatten(view.changes, view.rho, view.theta, selection)
        table, key = self.sweeper.sweep(rng, table, process, origin, x0), density.draw_key(rng)
        table[:, density.KEY] += key
        view.write(point, table, key, view.no_logits)
        return len(table) - self.sweeper.samples.n.size

    def _first_table(self, point: PointType, origin: Floats, x0: Floats) -> Floats:
        """Start from the user's initial values, or else near the sample frequencies."""
        view, samples = self.view, self.sweeper.samples
        checks.finite("t0 at the initial point", origin)
        view.check_start(origin, checks.frequency("x0 at the initial point", x0))
        x = checks.frequency(f"{view.rv.name} at the initial point", view.frequencies(point))
        if (x == SUPPORT_POINT).all():
            x = ((samples.counts + 0.5) / (samples.n + 1))[:, view.anchor_of_row]
        absorbed = ((x0 == 0) & (view.theta[:, 0, 0] == 0)) | ((x0 == 1) & (view.theta[:, 0, 1] == 0))
        return density.bare_table(view.anchors, view.times, np.where(absorbed[:, None], x0[:, None], x))


def _unsupported(model: pm.Model, view: PathView) -> str | None:
    """The first feature of the model that the segment updates would get wrong."""
    if view.changes is None or len(view.changes):
        return "a Piecewise sigma, theta or rho"
    if view.rho is None or view.theta is None:
        return "a random theta or rho"
    if view.kind.start != "given":
        return "a stationary x0" if view.kind.start == "stationary" else "a distribution for x0"
    if others := other_terms(model, view.rv):
        return f"{others[0].name} depending on it, where only its own counts may"
    for seen in (
        observation_of(view.rv, rv) for rv in model.observed_RVs if rv.name == view.kind.counts_name
    ):
        if seen.pool_size is not None:
            return "a pool_size, overdispersion or likelihoods"
        if any(is_random(rate) or np.any(current(rate)) for rate in seen.errors):
            return "an error_rate"
    return None
