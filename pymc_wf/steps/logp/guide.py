"""Compiling the cheap density on which many parameters of selection move together.

See :mod:`pymc_wf.chain.moves.hamiltonian`. A model that has no guide is sampled by the single moves alone.
"""

import numpy as np
import pytensor.tensor as pt
from pymc.pytensorf import rewrite_pregrad
from pytensor.gradient import NullTypeGradError
from pytensor.graph.basic import Variable
from pytensor.graph.replace import clone_replace

from pymc_wf.chain.calls import model_work
from pymc_wf.chain.log_density import Guide, PathLayout
from pymc_wf.dists.pymc_internals import compiled_kernel
from pymc_wf.steps.logp.graph import Graph
from pymc_wf.steps.logp.symbols import Symbols, sources
from pymc_wf.steps.logp.vector import Vector

FEWEST_ELEMENTS = 8  # with fewer, single moves are done before a guide would be compiled
_ELEMENT_WORK = 0.01  # for each number that the function computes on its way, as timed on a few models


def _guided(symbols: Symbols, owned: list[Variable]) -> list[Variable]:
    """The variables that act on the paths through selection alone, and on no term that reads a path."""
    paths = {*symbols.frequencies.values(), *symbols.logits}
    elsewhere = sources(
        *(term for _, term in symbols.terms if not paths.isdisjoint(sources(term))),
        *(var for law in symbols.laws for var in law if var is not law.selection),
    )
    found = [var for var in owned if var not in elsewhere]
    return [] if sources(*(law.selection for law in symbols.laws)).isdisjoint(found) else found


class CompiledGuide:
    """`vector` holds the model's variables, at `places`, and `tensors` read them from it."""

    def __init__(
        self,
        symbols: Symbols,
        layouts: list[PathLayout],
        places: dict[Variable, slice],
        vector: Vector,
        tensors: dict[Variable, Variable],
    ) -> None:
        self._places = list(places.values())
        self._vector = vector
        self._shared = vector.size
        self._coefficients_at: list[np.ndarray] = []
        density = pt.add(
            *(term.sum() for _, term in symbols.terms if not sources(term).isdisjoint(places)),
            *(self._weight(law.selection, layout) for law, layout in zip(symbols.laws, layouts, strict=True)),
        )
        density = rewrite_pregrad(density)
        outputs = [density, *pt.grad(density, list(places), disconnected_inputs="ignore")]
        used = sources(*outputs)
        outputs = clone_replace(outputs, {var: tensor for var, tensor in tensors.items() if var in used})
        graph = Graph(vector.root, vector.value)
        self._function = vector.compile(graph, outputs)
        self._work = model_work(0) + _ELEMENT_WORK * sum(np.size(graph[var]) for var in graph.live)

    def _weight(self, selection: Variable, layout: PathLayout) -> Variable:
        """A path's quadratic, whose coefficients the chain writes to the input."""
        epochs = layout.at.rho.shape[1]
        terms = layout.at.selection.shape[1] // epochs
        rows = layout.loci * epochs
        linear_at, linear = self._vector.append(np.zeros((rows, terms)))
        quadratic_at, quadratic = self._vector.append(np.zeros((rows, 2 * terms - 1)))
        before = epochs * np.arange(layout.loci)
        self._coefficients_at.append(
            np.column_stack([linear_at.start + before * terms, quadratic_at.start + before * (2 * terms - 1)])
        )
        c = pt.specify_shape(selection.reshape((rows, terms)), (rows, terms))
        products = (c[:, i] * c[:, j] * quadratic[:, i + j] for i in range(terms) for j in range(terms))
        return (c * linear).sum() - sum(product.sum() for product in products)

    def describe(self) -> Guide:
        return Guide(
            function=compiled_kernel(self._function),
            inputs=self._vector.value,
            shared=self._shared,
            variables=self._places,
            coefficients_at=np.concatenate(self._coefficients_at),
            work=self._work,
        )


def compile_guide(
    symbols: Symbols,
    layouts: list[PathLayout],
    owned: dict[Variable, slice],
    vector: Vector,
    tensors: dict[Variable, Variable],
) -> CompiledGuide | None:
    places = {var: owned[var] for var in _guided(symbols, list(owned))}
    # The guide leaves out a stationary start's law, which depends on selection too.
    if sum(at.stop - at.start for at in places.values()) < FEWEST_ELEMENTS or any(
        p.stationary for p in layouts
    ):
        return None
    try:
        return CompiledGuide(symbols, layouts, places, vector, tensors)
    except (NullTypeGradError, NotImplementedError):  # some operation has no gradient
        return None
