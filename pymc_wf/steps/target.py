"""A PyMC model as the one compiled function that the chain calls (see :mod:`pymc_wf.chain.model`).

The data are part of its input, so a model with new data of the same shape reuses the compiled code.
"""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.blocking import PointType
from pymc.logprob.basic import transformed_conditional_logp
from pymc.logprob.utils import replace_rvs_by_values
from pymc.pytensorf import compile as compile_graph
from pytensor.compile.sharedvalue import SharedVariable
from pytensor.graph.basic import Constant, Variable
from pytensor.graph.replace import clone_replace
from pytensor.graph.traversal import ancestors, toposort
from pytensor.tensor import TensorVariable
from pytensor.tensor.random.type import RandomType

from pymc_wf.chain.model import Loci, Model, Parameter
from pymc_wf.dists.path_op import SUPPORT_POINT, is_path, starting_frequency
from pymc_wf.dists.trajectory import is_trajectory
from pymc_wf.steps.graph import Graph
from pymc_wf.steps.paths import PathView
from pymc_wf.steps.terms import split

_PLAIN = (0.0, 0.5, 1.0, 2.0, np.inf)  # constants that PyTensor's simplifications look for


def _sources(*outputs: Variable) -> set[Variable]:
    return {var for var in ancestors(outputs) if var.owner is None}


class _Symbols:
    """The model's graphs, with plain placeholders for the frequencies of `paths` and their drawn x0's logits."""

    def __init__(self, model: pm.Model, paths: list[PathView]) -> None:
        plain = [path.rv for path in paths] + [rv for rv in model.free_RVs if is_trajectory(rv)]
        self.placeholders = {rv: rv.type(name=rv.name) for rv in plain}
        self._maps = {
            "rvs_to_values": model.rvs_to_values | self.placeholders,
            "rvs_to_transforms": model.rvs_to_transforms | dict.fromkeys(plain),
        }
        rvs = [rv for rv in model.basic_RVs if not (is_path(rv) or is_trajectory(rv))]
        terms = transformed_conditional_logp(rvs, **self._maps) + self.by_values(*model.potentials)
        self.terms = [(var.name, term) for var, term in zip(rvs + model.potentials, terms, strict=True)]
        self.logits, self.laws = [], []
        for path in paths:
            self.logits.append(pt.tensor(shape=path.kind.batch, dtype="float64"))
            x0, prior = starting_frequency(path.kind, path.inputs.x0, self.logits[-1])
            self.laws.append(self.by_values(path.inputs.origin, x0, path.inputs.selection))
            if path.kind.start == "drawn":
                self.terms.append((f"x0 of {path.rv.name}", *self.by_values(prior)))

    def by_values(self, *graphs: Variable) -> list[Variable]:
        return replace_rvs_by_values(graphs, **self._maps) if graphs else []


def _refuse_unsupported(
    model: pm.Model, symbols: _Symbols, paths: list[PathView], owned: list[Variable]
) -> None:
    ours = [path.rv for path in paths]
    for name, term in symbols.terms:
        for rv in symbols.placeholders:
            if is_trajectory(rv) and symbols.placeholders[rv] in _sources(term):
                raise NotImplementedError(
                    f"{name} depends on {rv.name}, which only records the WrightFisherPath; add those dates to its "
                    "times, with n = 0, and use the path itself."
                )
    for rv in filter(is_path, model.free_RVs):
        sources = _sources(*symbols.by_values(*rv.owner.inputs[1:]))
        for other, placeholder in symbols.placeholders.items():
            if placeholder in sources:
                raise NotImplementedError(
                    f"The parameters of the WrightFisherPath {rv.name} depend on {other.name}, which BridgeGibbs "
                    "cannot sample; let both depend on a common variable, such as a shared x0."
                )
        for value in owned:
            if value in sources and rv not in ours:
                raise NotImplementedError(
                    f"{model.values_to_rvs[value].name} acts on the WrightFisherPath {rv.name}, which is not among this "
                    "BridgeGibbs's vars; give one BridgeGibbs all such paths, or the parameter to pm.Metropolis."
                )


class Target:
    """Where each variable lies in the function's input, and the function itself.

    `owned` are the value variables that the chain updates beside the paths.
    """

    def __init__(
        self, model: pm.Model, paths: list[PathView], owned: list[Variable], point: PointType
    ) -> None:
        symbols = _Symbols(model, paths)
        _refuse_unsupported(model, symbols, paths, owned)
        moving = {*owned, *symbols.logits, *(symbols.placeholders[path.rv] for path in paths)}
        named = [(name, term) for name, term in symbols.terms if not moving.isdisjoint(_sources(term))]
        laws = [var for law in symbols.laws for var in law]
        sources = _sources(*laws, *(term for _, term in named))
        if any(isinstance(var.type, RandomType) for var in sources):
            raise NotImplementedError(
                "A term on a WrightFisherPath or its parameters is random, as with pm.Minibatch."
            )
        fixed = [
            var
            for path in paths
            for var in _sources(*path.inputs[1:])
            if not isinstance(var.type, RandomType)
        ]
        self._data = [
            (var, var.get_value()) for var in sources.union(fixed) if isinstance(var, SharedVariable)
        ]

        self._root, self._pieces = pt.dvector("inputs"), [np.empty(0)]
        slices = {symbols.placeholders[path.rv]: self._frequencies(path) for path in paths}
        anchors = slice(0, self._size)
        self.logits: list[slice | None] = []
        for path, logit in zip(paths, symbols.logits, strict=True):
            drawn, at = path.kind.start == "drawn", self._size
            if drawn:
                slices[logit] = self._append(path.logits(point).reshape(path.kind.batch))
            self.logits.append(slice(at, self._size) if drawn else None)
        self.variables: dict[str, slice] = {}
        for value in model.value_vars:
            if value in owned or value in sources:
                at, slices[value] = self._size, self._append(point[value.name])
                self.variables[value.name] = slice(at, self._size)

        graph = Graph(self._root, np.concatenate(self._pieces))
        outputs = clone_replace(
            [term for _, term in named] + laws, {v: s for v, s in slices.items() if v in sources}
        )
        parts = [
            (name, part)
            for (name, _), term in zip(named, outputs, strict=False)
            for part in split(graph, term)
        ]
        terms, laws = [part for _, part in parts], outputs[len(named) :]
        self.term_names = [name for name, part in parts for _ in range(np.size(graph[part]))]
        self._term_spans = graph.spans(terms + laws, anchors)[: len(self.term_names)]
        self._loci = [
            Loci(
                path.anchors,
                path.changes,
                path.rho,
                path.theta,
                np.shape(graph[selection])[-1],
                path.kind.start == "stationary",
            )
            for path, selection in zip(paths, laws[2::3], strict=True)
        ]
        self.parameters = [
            Parameter(
                at,
                bool((graph.spans(laws[::3] + laws[1::3], at)[:, 1] >= 0).any()),
                graph.spans(terms + laws, at),
            )
            for at in [*(self.variables[value.name] for value in owned), *filter(None, self.logits)]
        ]
        self._function = self._compile(graph, terms + laws)

    @property
    def _size(self) -> int:
        return sum(map(len, self._pieces))

    def _append(self, value: Any) -> TensorVariable:
        """Give an array a place at the end of the input."""
        value, at = np.asarray(value), self._size
        self._pieces.append(value.ravel())
        found = self._root[at : at + value.size] if value.ndim else self._root[at]
        return pt.specify_shape(found.reshape(value.shape) if value.ndim > 1 else found, value.shape).astype(
            value.dtype
        )

    def _frequencies(self, path: PathView) -> TensorVariable:
        at_anchors = self._append(np.full((*path.kind.batch, len(path.anchors)), SUPPORT_POINT))
        in_order = np.array_equal(path.anchor_of_row, np.arange(len(path.anchors)))
        return at_anchors if in_order else at_anchors[..., path.anchor_of_row]

    def _compile(self, graph: Graph, outputs: list[Variable]) -> Any:
        joined = pt.concatenate([var.astype("float64").ravel() for var in outputs])
        graph[joined]
        known = {}
        for node in toposort([joined]):
            for var in node.inputs if node.outputs[0] in graph.live else ():
                if var not in graph.live and var not in known:
                    known[var] = self._known(var, graph[var])
        known = {var: new for var, new in known.items() if new is not var}
        joined = clone_replace(joined, known) if joined in graph.live else self._append(graph[joined])
        return compile_graph([self._root], [joined], mode="NUMBA", on_unused_input="ignore")

    def _known(self, var: Variable, value: Any) -> Variable:
        """What stands for a variable that does not change while sampling."""
        if isinstance(var, TensorVariable) and (
            np.size(value) > 1 or (var.dtype == "float64" and not np.isin(np.abs(value), _PLAIN).all())
        ):
            return self._append(np.asarray(value, dtype=var.dtype))
        return var if isinstance(var, Constant) else var.type.make_constant(value)

    def is_current(self) -> bool:
        """Whether every ``pm.Data`` still has the value that was built in."""
        return all(
            np.array_equal(var.get_value(borrow=True), value, equal_nan=True) for var, value in self._data
        )

    def describe(self) -> Model:
        inputs = np.concatenate(self._pieces, dtype=np.float64)
        return Model(self._function.vm.jit_fn, inputs, self._loci, self._term_spans, self.parameters)
