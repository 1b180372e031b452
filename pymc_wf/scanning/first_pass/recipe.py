"""A first pass in a form that can be sent to a worker, which then keeps its matrices from task to task."""

import threading
import uuid
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from pymc_wf.scanning.first_pass.recursion import FirstPass, first_pass_for
from pymc_wf.scanning.first_pass.stages import Stages
from pymc_wf.scanning.inputs.counts import CellCounts
from pymc_wf.scanning.inputs.locus_model import LocusModel
from pymc_wf.scanning.inputs.panel import Panel

_THREAD = threading.local()


@dataclass(frozen=True, eq=False)
class Recipe:
    """How to make a first pass. It is sent with each task, and a worker keeps what it makes of it."""

    panel: Panel
    model: LocusModel
    stages: Stages
    least_size: int
    name: uuid.UUID = field(default_factory=uuid.uuid4)

    @staticmethod
    def of(panel: Panel, model: LocusModel, typical: CellCounts) -> "Recipe":
        """Most loci get the same grid, and so the same matrices."""
        first_pass = first_pass_for(panel, model, typical)
        sizes = first_pass.prepare(typical.spread(500)).sizes
        return Recipe(panel, model, first_pass.stages, int(np.quantile(sizes, 0.9, method="lower")))

    def first_pass(self) -> FirstPass:
        kept = _THREAD.__dict__.setdefault("kept", {})
        kept[self.name] = kept.pop(self.name, None) or FirstPass(
            self.panel, self.model, self.stages, self.least_size
        )
        return kept[self.name]


def keep_only(recipes: Sequence[Recipe]) -> None:
    """Free this thread's other first passes."""
    kept = _THREAD.__dict__.get("kept", {})
    _THREAD.kept = {recipe.name: kept[recipe.name] for recipe in recipes if recipe.name in kept}
