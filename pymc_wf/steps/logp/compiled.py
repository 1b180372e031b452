"""A PyMC model as the one compiled function that the chain calls (see :mod:`pymc_wf.chain.log_density`)."""

import numpy as np
import pymc as pm
from pymc.blocking import PointType
from pytensor.compile.sharedvalue import SharedVariable
from pytensor.graph.basic import Variable
from pytensor.graph.replace import clone_replace
from pytensor.tensor import TensorType

from pymc_wf.chain.log_density import FreeVariable, Law, LogDensity, PathLayout, group_loci, place_law
from pymc_wf.dists.path_op import SUPPORT_POINT
from pymc_wf.dists.pymc_internals import compiled_kernel
from pymc_wf.model.process import Ints
from pymc_wf.steps.logp.graph import Graph
from pymc_wf.steps.logp.guide import compile_guide
from pymc_wf.steps.logp.symbols import Symbols, sources
from pymc_wf.steps.logp.terms import split
from pymc_wf.steps.logp.vector import Vector
from pymc_wf.steps.paths import PathView


class CompiledModel:
    """`owned` are the value variables that the chain updates beside the paths.

    `variables` and each path's `logits` say where they lie in the function's input.
    """

    def __init__(
        self, model: pm.Model, paths: list[PathView], owned: list[Variable], point: PointType
    ) -> None:
        symbols = Symbols(model, paths, owned)
        graphs = [term for _, term in symbols.terms] + [var for law in symbols.laws for var in law]
        used = sources(*graphs)
        data = used | sources(*(var for path in paths for var in path.inputs))
        self._data = [
            (var, var.get_value())
            for var in data
            if isinstance(var, SharedVariable) and isinstance(var.type, TensorType)
        ]

        self.owns_laws = symbols.owns_laws
        self.law_names = {
            var.name for var in sources(*graphs[len(symbols.terms) :]).intersection(model.value_vars)
        }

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
        self.term_names = [name for name, part in parts for _ in range(np.size(graph[part]))]
        laws, terms = graphs[len(names) :], [part for _, part in parts]
        fixed = [var for var in laws if not np.size(graph[var]) or var not in graph.live]
        outputs = terms + [var for var in laws if var not in fixed]
        self._constants = np.concatenate([[], *(np.ravel(graph[var]) for var in fixed)])
        sizes = np.cumsum([0, *(np.size(graph[var]) for var in outputs + fixed)])
        first, self._layouts = dict(zip(outputs + fixed, sizes, strict=False)), []
        for i, (path, logits) in enumerate(zip(paths, self.logits, strict=True)):
            law = Law(*laws[len(Law._fields) * i :][: len(Law._fields)])
            at = place_law(Law(*map(first.get, law)), path.loci, *np.shape(graph[law.selection])[-2:])
            self._layouts.append(
                PathLayout(path.anchors, at, path.kind.born, path.kind.start == "stationary", logits)
            )
        labels = self._anchor_labels()
        by_anchor = by_place = graph.spans(outputs + fixed, labels)[: len(self.term_names)]
        ranks, places = group_loci(self._layouts, by_anchor)
        if ranks.any():
            by_place = graph.spans(outputs + fixed, np.append(places, -1)[labels])[: len(self.term_names)]
        self._spans = by_anchor, by_place
        starts = np.concatenate([at for layout in self._layouts for at in layout.at[:2]])
        self.parameters = []
        for place in (self.variables[value.name] for value in owned):
            spans = graph.spans(outputs + fixed, self._vector.labels(place))
            self.parameters.append(FreeVariable(place, bool((spans[starts, 1] >= 0).any()), spans))
        owned_places = {value: self.variables[value.name] for value in owned}
        self._guide = compile_guide(symbols, self._layouts, owned_places, self._vector.copy(), tensors)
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
        starts = np.cumsum([0, *(path.size for path in self._layouts)])
        labels = self._vector.labels(slice(0, starts[-1]))
        for path, first in zip(self._layouts, starts, strict=False):
            if path.logits:
                labels[path.logits] = first + np.arange(0, path.size, len(path.anchors))
        return labels

    def is_current(self) -> bool:
        """Whether every ``pm.Data`` still has the value that was built in."""
        return all(np.array_equal(var.get_value(borrow=True), old, equal_nan=True) for var, old in self._data)

    def describe(self) -> LogDensity:
        function = compiled_kernel(self._function)
        inputs = self._vector.value
        guide = self._guide.describe() if self._guide else None
        return LogDensity(
            function, inputs, self._constants, self._layouts, *self._spans, self.parameters, guide
        )
