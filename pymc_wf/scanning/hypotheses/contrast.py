"""The test, at each locus, of whether selection differs between groups of replicates, such as treatments.

Each group has its own likelihood, from its own first samples. A base population, sampled only at the first
date, is lent to the groups that have no sample of that date.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import special

from pymc_wf.model.process import Floats, Ints
from pymc_wf.scanning.first_pass.simulation import Null
from pymc_wf.scanning.hypotheses.calibration import Calibration
from pymc_wf.scanning.hypotheses.maximum import APPROXIMATE, TEST_COLUMNS, Columns, Estimates, with_ends
from pymc_wf.scanning.hypotheses.profile import Profiles, Search
from pymc_wf.scanning.hypotheses.selection import Recipe, neutral_calibration
from pymc_wf.scanning.inputs.locus_model import LocusModel, in_bands
from pymc_wf.scanning.inputs.panel import OK, CellCounts, Panel

MAX_GROUPS = 20


@dataclass(frozen=True, eq=False)
class ContrastTest:
    whole: Recipe  # of all replicates, for simulating them
    rows: dict[str, Ints]  # each group's replicates
    recipes: list[Recipe]
    search: Search
    calibration: Calibration | None = None

    @staticmethod
    def of(panel: Panel, model: LocusModel, typical: CellCounts, search: Search) -> "ContrastTest":
        rows = _groups(panel)
        models = [replace(model, shared=model.shared * (len(own) > 1)) for own in rows.values()]
        recipes = [
            Recipe.of(panel.only(own), its, typical[:, own])
            for own, its in zip(rows.values(), models, strict=True)
        ]
        return ContrastTest(Recipe.of(panel, model, typical), rows, recipes, search)

    @property
    def columns(self) -> list[str]:
        names = "s", *(f"s[{name}]" for name in self.rows), *["s_difference"] * (len(self.rows) == 2)
        return [*with_ends(*names), *TEST_COLUMNS]

    def screen(self, counts: CellCounts) -> np.ndarray:
        """An allele need not vary in each group, but each group needs two dates."""
        status = self.whole.panel.screen(counts, True)
        for recipe, rows in zip(self.recipes, self.rows.values(), strict=True):
            status[(status == OK) & ~recipe.panel.has_span(counts[:, rows], recipe.model.shared > 0)] = (
                "one date"
            )
        return status

    def _fits(self, counts: CellCounts) -> list[Estimates]:
        """With one s for all the groups, and then for each group."""
        groups = [
            (recipe.first_pass(), counts[:, rows])
            for recipe, rows in zip(self.recipes, self.rows.values(), strict=True)
        ]
        common = Estimates(groups, self.search)
        return [
            common,
            *(
                Estimates([group], self.search, [loci])
                for group, loci in zip(groups, common.loci, strict=True)
            ),
        ]

    def _statistic(self, fits: list[Estimates]) -> tuple[Floats, Floats]:
        ratio = np.maximum(sum(fit.profiles.top for fit in fits[1:]) - fits[0].profiles.top, 0.0)
        return ratio, special.chdtrc(len(self.rows) - 1, 2 * ratio)

    def run(self, counts: CellCounts, redo_below: float) -> Columns:
        fits = self._fits(counts)
        # The fits must be redone together, as the first pass's errors largely cancel between them.
        p = np.where(np.any([fit.untrusted for fit in fits], axis=0), 0.0, self._statistic(fits)[1])
        for fit in fits:
            fit.redo(p, redo_below, null_matters=False)
        ratio, p = self._statistic(fits)
        if self.calibration is not None:
            p = self.calibration.p_values(p, in_bands(counts.frequency())[None])
        columns, names = fits[0].estimate("s"), list(self.rows)
        for name, fit in zip(names, fits[1:], strict=True):
            columns |= fit.estimate(f"s[{name}]")
        if len(names) == 2:
            columns |= _difference(fits[2].profiles, fits[1].profiles)
        status = np.where(np.any([fit.approximate for fit in fits], axis=0), APPROXIMATE, fits[0].status())
        return columns | {"log_likelihood_ratio": ratio, "p_value": p, "status": status}

    def calibrated(self, null: Null) -> "ContrastTest":
        def nominal(counts: CellCounts) -> Floats:
            return self._statistic(self._fits(counts))[1]

        return replace(self, calibration=neutral_calibration(self.whole, null, self.screen, nominal))


def _groups(panel: Panel) -> dict[str, Ints]:
    sampled = np.isin(np.arange(panel.pools.size), panel.cells).reshape(panel.pools.shape)
    early = panel.times == panel.times[0]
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


def _difference(second: Profiles, first: Profiles) -> Columns:
    """The interval adds the two intervals' sides in quadrature (Zou and Donner 2008)."""
    difference = second.sigma - first.sigma
    return {
        "s_difference": difference,
        "s_difference_low": difference - np.hypot(second.sigma - second.low, first.high - first.sigma),
        "s_difference_high": difference + np.hypot(second.high - second.sigma, first.sigma - first.low),
    }
