"""A PyMC model as the one compiled function that the chain calls (see :mod:`pymc_wf.chain.model`)."""

import numpy as np
import pymc as pm
from pymc.blocking import PointType
from pytensor.compile.sharedvalue import SharedVariable
from pytensor.graph.basic import Variable
from pytensor.graph.replace import clone_replace
from pytensor.tensor import TensorType

from pymc_wf.chain.model import Loci, Model, Parameter
from pymc_wf.dists.path_op import SUPPORT_POINT
from pymc_wf.dists.pymc_internals import compiled_kernel
from pymc_wf.model.process import Ints
from pymc_wf.steps.logp.graph import Graph
from pymc_wf.steps.logp.symbols import Symbols, sources
from pymc_wf.steps.logp.terms import split
from pymc_wf.steps.logp.vector import Vector
from pymc_wf.steps.paths import PathView


class Target:
    """`owned` are the value variables that the chain updates beside the paths.

    `variables` and each path's `logits` say where they lie in the function's input.
    """

    def __init__(
        self, model: pm.Model, paths: list[PathView], owned: list[Variable], point: PointType
    ) -> None:
        symbols = Symbols(model, paths, owned)
        graphs = [term for _, term in symbols.terms] + symbols.laws
        used = sources(*graphs)
        data = used | sources(*(var for path in paths for var in path.inputs))
        self._data = [
            (var, var.get_value())
            for var in data
            if isinstance(var, SharedVariable) and isinstance(var.type, TensorType)
        ]

        self.owns_laws = sources(*symbols.laws).intersection(model.value_vars) <= set(owned)

        self._vector = Vector()
        tensors = self._place_paths(symbols, paths, point)
        self.variables: dict[str, slice] = {}
        for value in model.value_vars:
            if value in owned or value in used:
                self.variables[value.name], tensors[value] = self._vector.append(point[value.name])
        graphs = clone_replace(graphs, {var: tensor for var, tensor in tensors.items() if var in used})

        graph, names = Graph(self._vector.root, self._vector.value), [name for name, _ in symbols.terms]
        parts = [
            (name, part) for name, term in zip(names, graphs, strict=False) for part in split(graph, term)
        ]
        laws = graphs[len(names) :]
        outputs = [part for _, part in parts] + laws
        self.term_names = [name for name, part in parts for _ in range(np.size(graph[part]))]
        self._loci = [
            Loci(
                path.anchors, path.changes, path.rho, path.theta, np.shape(graph[selection])[-1],
                born=path.kind.born, stationary=path.kind.start == "stationary", logits=logits,
            )
            for path, logits, selection in zip(paths, self.logits, laws[2::3], strict=True)
        ]  # fmt: skip
        self._term_spans = graph.spans(outputs, self._anchor_labels())[: len(self.term_names)]
        self.parameters = []
        for at in [*(self.variables[value.name] for value in owned), *filter(None, self.logits)]:
            labels = self._vector.labels(at)
            t0, x0 = (bool((graph.spans(laws[k::3], labels)[:, 1] >= 0).any()) for k in (0, 1))
            joint = not t0 and at not in self.logits
            self.parameters.append(Parameter(at, t0 or x0, joint, graph.spans(outputs, labels)))
        self._function = self._vector.compile(graph, outputs)

    def _place_paths(
        self, symbols: Symbols, paths: list[PathView], point: PointType
    ) -> dict[Variable, Variable]:
        tensors = {}
        for path in paths:
            _, found = self._vector.append(np.full((*path.kind.batch, len(path.anchors)), SUPPORT_POINT))
            in_order = np.array_equal(path.anchor_of_row, np.arange(len(path.anchors)))
            tensors[symbols.frequencies[path.rv]] = found if in_order else found[..., path.anchor_of_row]
        self.logits: list[slice | None] = [None] * len(paths)
        for i, (path, logit) in enumerate(zip(paths, symbols.logits, strict=True)):
            if path.kind.start == "drawn":
                self.logits[i], tensors[logit] = self._vector.append(
                    path.logits(point).reshape(path.kind.batch)
                )
        return tensors

    def _anchor_labels(self) -> Ints:
        starts = np.cumsum([0, *(path.size for path in self._loci)])
        labels = self._vector.labels(slice(0, starts[-1]))
        for path, first in zip(self._loci, starts, strict=False):
            if path.logits:
                labels[path.logits] = first + np.arange(0, path.size, len(path.anchors))
        return labels

    def is_current(self) -> bool:
        """Whether every ``pm.Data`` still has the value that was built in."""
        return all(np.array_equal(var.get_value(borrow=True), old, equal_nan=True) for var, old in self._data)

    def describe(self) -> Model:
        return Model(
            compiled_kernel(self._function), self._vector.value, self._loci, self._term_spans, self.parameters
        )
