"""BridgeGibbs: the step that samples WrightFisherPath variables."""

from itertools import zip_longest
from typing import Any

import numpy as np
import pymc as pm
from pymc.blocking import PointType, StatsType
from pymc.exceptions import SamplingError
from pymc.step_methods import STEP_METHODS
from pymc.step_methods.compound import Competence, StepMethodState
from pymc.util import get_random_generator, get_value_vars_from_user_vars
from pytensor.graph.traversal import ancestors
from rich.progress import TextColumn
from rich.table import Column

from pymc_wf.augmented import density
from pymc_wf.chain.adapt.joint_sweeps import JointSweeps
from pymc_wf.chain.adapt.warmup import Warmup
from pymc_wf.chain.driver import Chain
from pymc_wf.chain.state import OF_PARAMETER, OF_PATH, OF_START
from pymc_wf.dists.path import MODELS
from pymc_wf.dists.path_op import is_path
from pymc_wf.dists.pymc_internals import ChainStep
from pymc_wf.dists.trajectory import is_trajectory
from pymc_wf.steps.boundary import check_boundaries
from pymc_wf.steps.logp.compiled import CompiledModel
from pymc_wf.steps.paths import PathView
from pymc_wf.steps.start import start_chain

_RATES = {
    OF_PATH: "accept_path",
    OF_START: "accept_start",
    OF_PARAMETER: "accept_parameter",
}
# Sweeps cannot make up for another step's slowness, least of all if it moves what the paths depend on.
_MOST_SWEEPS, _MOST_BESIDE_OTHERS, _FEW_SWEEPS = 500, 30, 3


class BridgeGibbs(ChainStep):
    """Exact updates of Wright-Fisher paths, and of their parameters jointly with them.

    Each sweep gives each path one move, and each element of each parameter a Metropolis step that carries
    the paths along (docs/method.md).
    ``pm.sample()`` chooses this step by itself. It tunes itself during warm-up only.

    Parameters
    ----------
    vars : list of variables
        One or more ``WrightFisherPath`` variables, and any continuous variables to update with them.
    sweeps : int, optional
        Sweeps for each draw. By default, about as many as make successive draws independent.

    Notes
    -----
    The sampler statistics are ``skeleton_size``, the number of skeleton points of all loci; ``sweeps``;
    and the mean acceptance probabilities ``accept_path``, ``accept_start`` (of variables that move t0 or x0)
    and ``accept_parameter``. A rate near 0 means that warm-up was too short: raise `tune`.
    """

    name = "bridge_gibbs"
    default_blocked = True
    _state_class = StepMethodState

    def __new__(cls, vars: Any = None, *args: Any, **kwargs: Any) -> Any:
        model = pm.modelcontext(kwargs.get("model"))
        vars = model.value_vars if vars is None else get_value_vars_from_user_vars(vars, model)
        # pm.sample offers us a path's parameters even when the user has given the path to another step.
        if "initial_point" in kwargs and not any(is_path(model.values_to_rvs[var]) for var in vars):
            return pm.Slice(vars, **kwargs)
        return super().__new__(cls, vars, *args, **kwargs)

    def __init__(
        self,
        vars: Any = None,
        sweeps: int | None = None,
        *,
        model: pm.Model | None = None,
        initial_point: PointType | None = None,
        compile_kwargs: Any = None,
        rng: Any = None,
    ) -> None:
        if sweeps is not None and not (isinstance(sweeps, int | np.integer) and sweeps >= 1):
            raise ValueError(
                f"sweeps is {sweeps!r}; give a whole number of 1 or more, or None to have it chosen."
            )
        self._model = pm.modelcontext(model)
        self.vars = _complete(self._model, vars)
        self.var_names = [var.name for var in self.vars]
        self.sweeps, self.rng, self.tune = sweeps, get_random_generator(rng), True
        self._chain: Chain | None = None
        self._prepare(self._model.initial_point() if initial_point is None else initial_point)
        moves = {
            OF_PATH,
            *(OF_START if p.moves_start else OF_PARAMETER for p in self._compiled.parameters),
        }
        self._rates = [(move, name) for move, name in _RATES.items() if move in moves]
        dtypes = {"skeleton_size": np.int64, "sweeps": np.int64} | {
            name: np.float64 for _, name in self._rates
        }
        self.stats_dtypes = [dtypes]
        self.stats_dtypes_shapes: dict[str, Any] = {name: (dtype, []) for name, dtype in dtypes.items()}
        chain = Chain(self._compiled.describe(), self.rng)
        chain.compile()
        if chain.model.guide:
            JointSweeps(chain, chain.model.guide).compile()

    def _prepare(self, point: PointType) -> None:
        rvs = {var: self._model.values_to_rvs[var] for var in self.vars}
        self._paths = [PathView(self._model, rv) for rv in rvs.values() if is_path(rv)]
        owned = [var for var, rv in rvs.items() if not (is_path(rv) or is_trajectory(rv))]
        self._compiled = CompiledModel(self._model, self._paths, owned, point)
        self._owned = [
            (v.name, self._compiled.variables[v.name], point[v.name].shape, v.dtype) for v in owned
        ]
        self._shared = not self._compiled.owns_laws  # with steps that need the single ceiling
        self._read = [*self._compiled.variables, *(path.name for path in self._paths)]

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_chain": None, "_warmup": None, "_sweeper": None}

    def begin_chain(self) -> None:
        self._chain, self.tune = None, True

    def _start(self, point: PointType) -> Chain:
        if not self._compiled.is_current():
            self._prepare(point)
        self._chain = chain = Chain(self._compiled.describe(), self.rng)
        potentials = {potential.name for potential in self._model.potentials}
        names = [None if name in potentials else name for name in self._compiled.term_names]
        check_boundaries(chain.model, chain.inputs, names)
        chain.set_tuning(self.tune)
        self._warmup = Warmup(chain)
        self._sweeper = JointSweeps(chain, chain.model.guide) if chain.model.guide else chain
        self._written: list[bytes] = []
        self._sweeps = self.sweeps or _FEW_SWEEPS
        return chain

    def _load(self, chain: Chain, point: PointType, changed: set[str]) -> None:
        for name, at in self._compiled.variables.items():
            chain.inputs[at] = point[name].ravel()
        if changed.isdisjoint(self._compiled.law_names | {path.name for path in self._paths}):
            chain.read_terms()
            return
        for path, logits in zip(self._paths, self._compiled.logits, strict=True):
            if logits:
                chain.inputs[logits] = path.logits(point)
        tables, first = [path.read(point) for path in self._paths], 0
        if any(table is None for table in tables):
            start_chain(chain, self._compiled, self._paths, point)
            return
        if self._written and not self._shared:
            raise NotImplementedError(
                f"{', '.join(sorted(changed))} changed between two turns of BridgeGibbs, which updates them "
                "itself; give each variable to one step only."
            )
        for path, table in zip(self._paths, tables, strict=True):
            chain.load(table, path.first_key(point), first, path.loci, self._shared)  # type: ignore[arg-type]
            first += path.loci

    def step(self, point: PointType) -> tuple[PointType, StatsType]:
        chain = self._chain or self._start(point)
        if (read := [point[name].tobytes() for name in self._read]) != self._written:
            self._load(
                chain,
                point,
                {name for name, new, old in zip_longest(self._read, read, self._written) if new != old},
            )
        chain.tally.fill(0.0)
        self._sweeper.advance(self._sweeps)

        point, table = dict(point), chain.export(self._shared)
        key = table.item(density.KEY)
        for name, at, shape, dtype in self._owned:
            point[name] = chain.inputs[at].astype(dtype).reshape(shape)
        for path, logits in zip(self._paths, self._compiled.logits, strict=True):
            path.write(point, table, key, chain.inputs[logits] if logits else path.no_logits)
            key += path.loci
        self._written = [point[name].tobytes() for name in self._read]

        stats: dict[str, Any] = {"skeleton_size": len(table) - chain.anchors, "sweeps": self._sweeps}
        tally = chain.tally.tolist()
        for move, name in self._rates:
            stats[name] = tally[move][1] / (tally[move][0] or 1.0)
        if self.tune and self._warmup.record(stats["skeleton_size"]):
            self._review(last=False)
        return point, [stats]

    def _review(self, last: bool) -> None:
        self._warmup.review(self._sweeps, last)
        for name, at, _, _ in self._owned:
            if any(at.start <= index < at.stop for index in self._warmup.stuck):
                raise SamplingError(
                    f"BridgeGibbs could not move {name} in the last part of warm-up, so its draws would be "
                    "wrong. Give initvals away from any spike of the density, or write a hierarchical prior "
                    "as mean + spread * pm.Normal(...)."
                )
        if self.sweeps is None and not self._shared:
            most = _MOST_SWEEPS if len(self._owned) == len(self._compiled.variables) else _MOST_BESIDE_OTHERS
            self._sweeps = self._warmup.sweeps_per_draw(last, most)

    def stop_tuning(self) -> None:
        if self.tune and self._chain:
            self._review(last=True)
            self._chain.set_tuning(False)
        self.tune = False

    @staticmethod
    def competence(var: Any, has_grad: bool) -> Competence:
        return (
            Competence.IDEAL
            if is_path(var) or is_trajectory(var) or _joins_path(var)
            else Competence.INCOMPATIBLE
        )

    @staticmethod
    def _progressbar_config(n_chains: int = 1) -> tuple[list[Any], dict[str, Any]]:
        column = TextColumn("{task.fields[skeleton_size]}", table_column=Column("Skeleton", ratio=1))
        return [column], {"skeleton_size": [0] * n_chains}

    @staticmethod
    def _make_progressbar_update_functions() -> tuple[Any, ...]:
        return (lambda stats: {"skeleton_size": stats["skeleton_size"]},)


def _complete(model: pm.Model, vars: Any) -> list[Any]:
    """The step's value variables, with each path's trajectory, in the model's order."""
    values = model.value_vars if vars is None else get_value_vars_from_user_vars(vars, model)
    rvs = [model.values_to_rvs[value] for value in values]
    if not any(map(is_path, rvs)):
        raise ValueError(
            f"vars is {rvs}, with no WrightFisherPath; give BridgeGibbs the path with its parameters."
        )
    for rv in rvs:
        if not rv.dtype.startswith("float"):
            raise ValueError(f"{rv.name} is discrete, which BridgeGibbs cannot update; leave it out of vars.")
    recorded = [rv for rv in model.free_RVs if is_trajectory(rv) and rv.owner.inputs[1] in rvs]
    return [model.rvs_to_values[rv] for rv in model.free_RVs if rv in rvs + recorded]


def _joins_path(var: Any) -> bool:
    """Whether a path depends on `var`, or it is a single number in what is observed of one."""
    context = pm.Model.get_context(error_if_none=False)
    model = next((m for m in (context, *MODELS) if m is not None and var in m.free_RVs), None)
    if model is None or not var.dtype.startswith("float"):
        return False
    paths = set(filter(is_path, model.free_RVs))
    if paths and var.ndim == 0:
        paths |= {v for v in model.observed_RVs + model.potentials if not paths.isdisjoint(ancestors([v]))}
    return var in ancestors(paths)


STEP_METHODS.append(BridgeGibbs)
