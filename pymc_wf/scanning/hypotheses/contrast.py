"""The test, at each locus, of whether selection differs between groups of replicates, such as treatments.

Each group has its own likelihood, from its own first samples. A base population, sampled only at the first
date, is lent to the groups that have no sample of that date.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import special

from pymc_wf.model.process import Floats, Ints
from pymc_wf.scanning.first_pass.recipe import Recipe
from pymc_wf.scanning.first_pass.simulation import Null
from pymc_wf.scanning.hypotheses.findings import Estimated, Findings, Trial
from pymc_wf.scanning.hypotheses.maximum import APPROXIMATE, GridMaxima
from pymc_wf.scanning.hypotheses.profile import Search
from pymc_wf.scanning.hypotheses.selection import NEUTRAL_TRIES, neutral_loci
from pymc_wf.scanning.inputs.counts import CellCounts
from pymc_wf.scanning.inputs.locus_model import LocusModel, in_bands
from pymc_wf.scanning.inputs.panel import OK, Panel

MAX_GROUPS = 20  # each has three columns of the table, and a first pass in memory


@dataclass(frozen=True, eq=False)
class ContrastTest:
    whole: Recipe  # of all replicates, for simulating them
    rows: dict[str, Ints]  # each group's replicates
    recipes: list[Recipe]
    search: Search
    reaches_tail = False

    @staticmethod
    def of(
        panel: Panel, model: LocusModel, typical: CellCounts, search: Search, own_founders: bool
    ) -> "ContrastTest":
        """With `own_founders`, each group's replicates began at one frequency, whatever the others' did."""
        shared = 1.0 if own_founders else model.shared
        rows = _groups(panel)
        models = [replace(model, shared=shared * (len(own) > 1)) for own in rows.values()]
        recipes = [
            Recipe.of(panel.only(own), its, typical[:, own])
            for own, its in zip(rows.values(), models, strict=True)
        ]
        return ContrastTest(Recipe.of(panel, model, typical), rows, recipes, search)

    @property
    def panel(self) -> Panel:
        return self.whole.panel

    @property
    def tested(self) -> list[str]:
        return [f"s[{name}]" for name in self.rows]

    @property
    def names(self) -> list[str]:
        return ["s", *self.tested, *(["s_difference"] if len(self.rows) == 2 else [])]

    def screen(self, counts: CellCounts) -> np.ndarray:
        """An allele need not vary in each group, but each group needs two dates."""
        status = self.whole.panel.screen(counts, True)
        for recipe, rows in zip(self.recipes, self.rows.values(), strict=True):
            has_span = recipe.panel.has_span(counts[:, rows], recipe.model.shared > 0)
            status[(status == OK) & ~has_span] = "one date"
        return status

    def _fits(self, counts: CellCounts) -> list[GridMaxima]:
        """With one s for all the groups, and then for each group."""
        groups = [
            (recipe.first_pass(), counts[:, rows])
            for recipe, rows in zip(self.recipes, self.rows.values(), strict=True)
        ]
        common = GridMaxima(groups, self.search)
        return [
            common,
            *(
                GridMaxima([group], self.search, [loci])
                for group, loci in zip(groups, common.loci, strict=True)
            ),
        ]

    def _statistic(self, fits: list[GridMaxima]) -> tuple[Floats, Floats]:
        ratio = np.maximum(sum(fit.profiles.top for fit in fits[1:]) - fits[0].profiles.top, 0.0)
        return ratio, special.chdtrc(len(self.rows) - 1, 2 * ratio)

    def run(self, counts: CellCounts, redo_below: float) -> Findings:
        fits = self._fits(counts)
        # The fits must be redone together, as the first pass's errors largely cancel between them.
        p = np.where(np.any([fit.untrusted for fit in fits], axis=0), 0.0, self._statistic(fits)[1])
        for fit in fits:
            fit.redo(p, redo_below, null_matters=False)
        ratio, p = self._statistic(fits)
        common, *groups = (fit.estimated() for fit in fits)
        estimates = [common, *groups, *([_difference(*groups)] if len(groups) == 2 else [])]
        status = np.where(np.any([fit.approximate for fit in fits], axis=0), APPROXIMATE, fits[0].status())
        bands = in_bands(counts.frequency())[None]
        return Findings(
            dict(zip(self.names, estimates, strict=True)), ratio, p, bands, status, counts.frequency()
        )

    def tries(self, loci: int) -> Ints:
        return np.array([NEUTRAL_TRIES * loci])

    def trial(self, null: Null, tries: Ints, rng: np.random.Generator) -> Trial | None:
        counts = neutral_loci(self.whole, null, tries[0], rng)
        counts = counts[self.screen(counts) == OK]
        if not len(counts):
            return None
        return Trial(self._statistic(self._fits(counts))[1], in_bands(counts.frequency())[None])


def _groups(panel: Panel) -> dict[str, Ints]:
    sampled = np.isin(np.arange(panel.pools.size), panel.cells).reshape(panel.pools.shape)
    early = panel.first_date
    codes, names = pd.factorize(panel.replicates["group"], sort=True, use_na_sentinel=False)
    groups = {str(name): np.flatnonzero(codes == code) for code, name in enumerate(names)}
    base = [groups.pop(name) for name, rows in list(groups.items()) if not sampled[rows][:, ~early].any()]
    if not 2 <= len(groups) <= MAX_GROUPS:
        raise ValueError(
            f"`by` makes {len(groups)} groups with samples after the first date; give 2 to {MAX_GROUPS}."
        )
    return {
        name: rows if sampled[rows][:, early].any() else np.concatenate([*base, rows])
        for name, rows in groups.items()
    }


def _difference(first: Estimated, second: Estimated) -> Estimated:
    """The second less the first. Its interval adds their sides in quadrature (Zou and Donner 2008)."""
    difference = second.best - first.best
    return Estimated(
        difference,
        difference - np.hypot(second.best - second.low, first.high - first.best),
        difference + np.hypot(second.high - second.best, first.best - first.low),
    )
