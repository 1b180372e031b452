"""What the chain must be told about a model.

The model is one compiled function from a vector to a vector. Its input begins with the frequency at
each anchor of each locus of each path. Its output is the *terms*, whose sum is the log density of all
but the paths, and then for each path t₀ (L), x₀ (L) and the coefficients of σ·η (L, E, D).

A *span* is the first and last element of some group of inputs that an output depends on; first > last
if it depends on none.
"""

from dataclasses import dataclass
from typing import Any

from pymc_wf.process import Floats, Ints


@dataclass(frozen=True)
class Loci:
    """The fixed part of one path variable."""

    anchors: Floats  # (M,)
    changes: Floats  # (E − 1,)
    rho: Floats  # (L, E)
    theta: Floats  # (L, 2)
    degree: int  # D
    stationary: bool


@dataclass(frozen=True)
class Parameter:
    """A variable for the chain to update, on an unconstrained scale."""

    at: slice  # of the input
    moves_start: bool  # whether some t₀ or x₀ depends on it
    spans: Ints  # (outputs, 2)


@dataclass(frozen=True)
class Model:
    function: Any  # a numba dispatcher that returns a tuple of one array
    inputs: Floats  # a first value
    paths: list[Loci]
    term_spans: Ints  # (terms, 2), over the anchors
    parameters: list[Parameter]

    def starts(self, inputs: Floats) -> list[tuple[Floats, Floats]]:
        """Each path's t₀ and x₀."""
        [outputs], at, found = self.function(inputs), len(self.term_spans), []
        for path in self.paths:
            loci = len(path.rho)
            found.append((outputs[at : at + loci], outputs[at + loci : at + 2 * loci]))
            at += 2 * loci + path.rho.size * path.degree
        return found
