"""What the chain must be told about a model.

The model is one compiled function from a vector to a vector. Its input begins with the frequency at each
anchor (a sampling time or fixed change time) of each locus of each path. Its output begins with the *terms*,
whose sum is the log density of everything but the paths. The paths' *laws* follow: the arguments that say
how each starts and evolves. Those that never change are left out of the function, and listed once.

A *span* is the first and last element of some group of inputs that an output depends on; first > last
if it depends on none.

Terms may join loci into a *group*, as a mixture of ancestries does. The loci of a group move in turns, by
their *rank* in it, so what matters of a term is its dates. A *place* is one date of one group.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from pymc_wf.model.process import Floats, Ints

NO_SPAN = (2**62, -1)


class Law(NamedTuple):
    """Something about each argument of a path's law."""

    t0: Any
    x0: Any
    changes: Any
    rho: Any
    theta: Any
    selection: Any


@dataclass(frozen=True)
class PathLayout:
    """The fixed part of one path variable, with L loci, E epochs and D coefficients of σ·η."""

    anchors: Floats  # (M,)
    at: Law  # where each argument lies in the output: positions (L, 1), (L, 1), (L, E − 1), (L, E), ...
    born: bool  # whether it starts at a t₀ rather than at its first anchor
    stationary: bool = False
    logits: slice | None = None  # of the input, for a drawn x₀; terms count them as the first anchors
    closed: bool = False  # whether its last frequency is given, which makes it a bridge

    @property
    def loci(self) -> int:
        return len(self.at.t0)

    @property
    def size(self) -> int:
        """The anchors of all its loci."""
        return self.loci * len(self.anchors)


@dataclass(frozen=True)
class FreeVariable:
    """A variable for the chain to update, on an unconstrained scale."""

    at: slice  # of the input
    moves_start: bool  # whether some t₀ or x₀ depends on it
    spans: Ints  # (outputs, 2)


@dataclass(frozen=True)
class Guide:
    """The cheap density of `moves.hamiltonian`: a function that returns its log, and then its gradient."""

    function: Any  # like the model's
    inputs: Floats  # a first value
    shared: int  # how many of those are the model's own first inputs
    variables: list[slice]  # of the input, in the gradient's order
    coefficients_at: Ints  # (loci, 2): where in the input each one's linear and quadratic coefficients begin
    work: float  # of one call, in the units of `calls`

    @property
    def indices(self) -> list[int]:
        return [i for at in self.variables for i in range(at.start, at.stop)]


@dataclass(frozen=True)
class LogDensity:
    function: Any  # a numba dispatcher that returns a tuple of one array
    inputs: Floats  # a first value
    constants: Floats  # the rest of the output
    paths: list[PathLayout]
    term_spans: Ints  # (terms, 2), over the anchors
    place_spans: Ints  # (terms, 2), over the places; the same unless terms join loci
    parameters: list[FreeVariable]  # any that a prior depends on come before it
    guide: Guide | None = None

    @cached_property
    def groups(self) -> tuple[Ints, Ints]:
        return group_loci(self.paths, self.term_spans)

    def outputs(self, inputs: Floats) -> Floats:
        return np.concatenate([*self.function(inputs), self.constants])

    def laws(self, inputs: Floats) -> list[Law]:
        """Each path's arguments, with one row for each locus."""
        outputs = self.outputs(inputs)
        return [Law(*(outputs[at] for at in path.at)) for path in self.paths]

    def own_terms(self, inputs: Floats, frequencies: Floats) -> Floats:
        """For each anchor, the sum of the terms that depend on its place alone, at these frequencies."""
        [own] = np.nonzero(self.place_spans[:, 0] == self.place_spans[:, 1])
        [outputs] = self.function(np.concatenate([frequencies, inputs[len(frequencies) :]]))
        sums = np.bincount(self.place_spans[own, 0], outputs[own], len(frequencies))
        return sums[self.groups[1]].astype(np.float64)


def place_law(first: Law, loci: int, epochs: int, degree: int) -> Law:
    """The positions of arguments that lie in the output from `first` on. The loci share their changes."""
    sizes = Law(1, 1, epochs - 1, epochs, 2 * epochs, epochs * degree)
    at = Law(*(start + np.arange(loci * n).reshape(loci, n) for start, n in zip(first, sizes, strict=True)))
    return at._replace(changes=np.tile(at.changes[0], (loci, 1)))


def reach(spans: Ints, size: int) -> Ints:
    """For each of `size` elements, the first one that some span joins it to."""
    first, real = np.arange(size), spans[spans[:, 1] >= 0]
    np.minimum.at(first, real[:, 1], real[:, 0])
    return np.minimum.accumulate(first[::-1])[::-1]


def group_loci(paths: list[PathLayout], term_spans: Ints) -> tuple[Ints, Ints]:
    """Each locus's rank, and each anchor's place."""
    dates = [path.anchors for path in paths for _ in range(path.loci)]
    loci = np.arange(len(dates))
    locus_of = np.repeat(loci, list(map(len, dates)))
    leads = reach(locus_of[term_spans[term_spans[:, 1] >= 0]], len(loci)) == loci
    leader = np.maximum.accumulate(loci * leads)
    _, places = np.unique(leader[locus_of] + 1j * np.concatenate(dates), return_inverse=True)
    return loci - leader, places
