"""What a test finds at some loci, and what every test must be able to do."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from pymc_wf.model.process import Floats, Ints
from pymc_wf.scanning.first_pass.recipe import Recipe
from pymc_wf.scanning.first_pass.simulation import Null
from pymc_wf.scanning.hypotheses.profile import Search
from pymc_wf.scanning.inputs.counts import CellCounts
from pymc_wf.scanning.inputs.panel import Panel


class Estimated(NamedTuple):
    """A strength of selection at each locus, in units of σ, and its interval."""

    best: Floats
    low: Floats
    high: Floats


@dataclass(frozen=True)
class Findings:
    estimates: dict[str, Estimated]  # by the name of their column
    ratio: Floats  # of the log-likelihoods
    nominal: Floats  # the p-value by the χ² law
    bands: Floats  # (tables, loci, bands): each locus's share in each band of the calibration's tables
    status: np.ndarray
    frequency: Floats


class Trial(NamedTuple):
    """A batch of simulated loci: their χ² p-values, and their neutral weights (tables, loci, bands)."""

    nominal: Floats
    weights: Floats


class Hypothesis(Protocol):
    @property
    def panel(self) -> Panel: ...

    @property
    def search(self) -> Search: ...

    @property
    def recipes(self) -> Sequence[Recipe]:
        """The first passes that it uses."""

    @property
    def names(self) -> Sequence[str]:
        """Those of its estimates."""

    @property
    def tested(self) -> Sequence[str]:
        """Those of the estimates that its p-value rests on."""

    @property
    def reaches_tail(self) -> bool:
        """Whether its trials are drawn under selection too, and so reach far into the tail."""

    def screen(self, counts: CellCounts) -> np.ndarray:
        """Each locus's status before it is fitted."""

    def run(self, counts: CellCounts, redo_below: float) -> Findings:
        """For loci that pass `screen`."""

    def tries(self, loci: int) -> Ints:
        """How many loci to simulate under each σ that it tries, for the precision of about so many."""

    def trial(self, null: Null, tries: Ints, rng: np.random.Generator) -> Trial | None:
        """None if no simulated locus passes `screen`."""
