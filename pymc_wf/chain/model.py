"""What the chain must be told about a model.

The model is one compiled function from a vector to a vector. Its input begins with the frequency at
each anchor of each locus of each path. Its output is the *terms*, whose sum is the log density of all
but the paths, and then for each path t₀ (L), x₀ (L) and the coefficients of σ·η (L, E, D).

A *span* is the first and last element of some group of inputs that an output depends on; first > last
if it depends on none.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pymc_wf.model.process import Floats, Ints

NO_SPAN = (2**62, -1)


@dataclass(frozen=True)
class Loci:
    """The fixed part of one path variable."""

    anchors: Floats  # (M,)
    changes: Floats  # (E − 1,)
    rho: Floats  # (L, E)
    theta: Floats  # (L, E, 2)
    degree: int  # D
    born: bool  # whether it starts at a t₀ rather than at its first anchor
    stationary: bool
    logits: slice | None  # of the input, for a drawn x₀; terms count them as the first anchors

    @property
    def size(self) -> int:
        """The anchors of all its loci."""
        return len(self.rho) * len(self.anchors)


@dataclass(frozen=True)
class Parameter:
    """A variable for the chain to update, on an unconstrained scale."""

    at: slice  # of the input
    moves_start: bool  # whether some t₀ or x₀ depends on it
    joint: bool  # whether to move it together with others, too
    spans: Ints  # (outputs, 2)


@dataclass(frozen=True)
class Model:
    function: Any  # a numba dispatcher that returns a tuple of one array
    inputs: Floats  # a first value
    paths: list[Loci]
    term_spans: Ints  # (terms, 2), over the anchors
    parameters: list[Parameter]  # any that a prior depends on come before it

    def starts(self, inputs: Floats) -> list[tuple[Floats, Floats]]:
        """Each path's t₀ and x₀."""
        [outputs], at, found = self.function(inputs), len(self.term_spans), []
        for path in self.paths:
            loci = len(path.rho)
            found.append((outputs[at : at + loci], outputs[at + loci : at + 2 * loci]))
            at += 2 * loci + path.rho.size * path.degree
        return found

    def own_terms(self, inputs: Floats, frequencies: Floats) -> Floats:
        """For each anchor, the sum of the terms that depend on no other, at these frequencies."""
        [own] = np.nonzero(self.term_spans[:, 0] == self.term_spans[:, 1])
        [outputs] = self.function(np.concatenate([frequencies, inputs[len(frequencies) :]]))
        return np.bincount(self.term_spans[own, 0], outputs[own], len(frequencies)).astype(float)


def reach(spans: Ints, size: int) -> Ints:
    """For each of `size` elements, the first one that some span joins it to."""
    first, real = np.arange(size), spans[spans[:, 1] >= 0]
    np.minimum.at(first, real[:, 1], real[:, 0])
    return np.minimum.accumulate(first[::-1])[::-1]
