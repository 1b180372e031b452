"""Each locus's maximum-likelihood σ: from the first pass, and again at full accuracy where it matters."""

import math
from collections.abc import Sequence

import numpy as np
from scipy import special

from pymc_wf.model.process import Floats, Ints
from pymc_wf.scanning.first_pass.recursion import FirstPass, PreparedLoci
from pymc_wf.scanning.hypotheses.findings import Estimated
from pymc_wf.scanning.hypotheses.full import FullLikelihood
from pymc_wf.scanning.hypotheses.profile import LOG_2, NOISY_GAP, Profiles, Search, by_sigma, profile
from pymc_wf.scanning.hypotheses.shortcuts import corrected, sketched, with_exact_ratio
from pymc_wf.scanning.inputs.counts import CellCounts
from pymc_wf.scanning.inputs.panel import OK

# Of the χ², for a maximum inside the range and at its edge. There the counts are the most extreme possible,
# so L(s)/L(edge) is their probability, and their two-sided mid-p value: the tail of a χ² with two.
FREEDOM = 1, 2

AT_EDGE = "maximum at the edge"
APPROXIMATE = "approximate"
POOR_FIT = "poor fit"
UNRESOLVED = "unresolved"
# Beyond these a likelihood lies so far in a tail that the first pass needs a finer grid, or is not trusted.
COARSE_STRAIN = 8.0
MAX_STRAIN = 14.0
FULL_TOLERANCE = 1e-6  # of the full likelihood, where it is searched
DEPTH = 150.0  # below the maximum, beyond which a full search does not ask how far a value has fallen


class Maxima:
    """The `profiles` of some loci, and what the table says of them."""

    def __init__(self, profiles: Profiles, search: Search) -> None:
        self.profiles = profiles
        self.search = search
        self.approximate = np.zeros(len(profiles.top), bool)
        self.poor_fit = np.zeros(len(profiles.top), bool)

    def ratio(self) -> Floats:
        return np.maximum(self.profiles.top - self.profiles.null, 0.0)

    def chi_square_p(self) -> Floats:
        ratio = self.ratio()  # the two laws of FREEDOM, in forms that are far quicker than chdtrc
        return np.where(self._at_edge(), np.exp(-ratio), special.erfc(np.sqrt(ratio)))

    def estimated(self) -> Estimated:
        return Estimated(*self.profiles[:3])

    def status(self) -> np.ndarray:
        reasons = np.isnan(self.profiles.top), self.approximate, self.poor_fit, self._at_edge()
        return np.select(reasons, [UNRESOLVED, APPROXIMATE, POOR_FIT, AT_EDGE], OK).astype(object)

    def _at_edge(self) -> np.ndarray:
        return np.abs(self.profiles.sigma) == self.search.limit


class GridMaxima(Maxima):
    """Of one σ for each locus in all the `groups`, whose likelihoods multiply. `redo` changes it in place."""

    def __init__(
        self,
        groups: Sequence[tuple[FirstPass, CellCounts]],
        search: Search,
        loci: list[PreparedLoci] | None = None,
    ) -> None:
        self.groups = groups
        self.loci = loci or [first_pass.prepare(counts) for first_pass, counts in groups]
        count = len(self.loci[0])
        self.best = np.full(count, -np.inf)
        (self.strain_at_best, self.strain_at_null) = np.zeros((2, count))
        super().__init__(self._profile(np.arange(count), search), search)
        # In the tails a curve is noisy, and the walk from σ = 0 may have stopped short of the maximum.
        lost = self.strain_at_best > MAX_STRAIN
        whole_range = search._replace(far=math.inf)
        self._again(lost, whole_range)
        strained = np.maximum(self.strain_at_best, self.strain_at_null) > COARSE_STRAIN
        strained &= self.strain_at_best <= MAX_STRAIN  # or no grid will do
        strained &= ~(self.ratio() > search.enough)
        for own in self.loci:
            own.refine(np.flatnonzero(strained))
        self._again(strained & ~lost, search)
        self._again(strained & lost, whole_range)
        self.thinned = np.any([loci.thinned for loci in self.loci], axis=0)
        self.untrusted = self.thinned | (self.strain_at_best > MAX_STRAIN)
        self.approximate = self.untrusted.copy()  # until they are redone

    def _profile(self, loci: Ints, search: Search) -> Profiles:
        self.best[loci] = -np.inf
        noisy = np.zeros(len(loci), bool)
        null = np.zeros(len(loci))

        def at_sigma(which: Ints, sigma: float) -> Floats:
            values = self._rough(loci[which], sigma)
            own = loci[which]
            if sigma == 0:
                null[which] = values
            ratio = self.best[own] - null[which]
            noisy[which] = (self.strain_at_best[own] > MAX_STRAIN) | (ratio > search.enough)
            return values

        return profile(by_sigma(at_sigma), len(loci), search, noisy)

    def _again(self, wanted: np.ndarray, search: Search) -> None:
        if len(loci := np.flatnonzero(wanted)):
            self._replace(loci, self._profile(loci, search))

    def _rough(self, which: Ints, sigma: float) -> Floats:
        values, strain = np.zeros((2, len(which)))
        for (first_pass, _), loci in zip(self.groups, self.loci, strict=True):
            found = first_pass.likelihoods(loci, sigma, which=which)
            values = values + found.mixed(first_pass.model.shared)[:, 0]
            strain = np.maximum(strain, found.strain)
        better = values > self.best[which]
        self.best[which[better]] = values[better]
        self.strain_at_best[which[better]] = strain[better]
        if sigma == 0:
            self.strain_at_null[which] = strain
        return values

    def _replace(self, which: Ints | list[int], found: Profiles) -> None:
        for whole, part in zip(self.profiles, found, strict=True):
            whole[which] = part

    def redo(self, p_values: Floats, below: float, null_matters: bool = True) -> None:
        """Use the full likelihood where a p-value is below a threshold, or where the first pass is in doubt.

        A threshold of 0 redoes none, and one of 1 searches every locus afresh. A locus for which even the
        full likelihood is out of reach is marked `approximate`.
        """
        wanted = ~(p_values > below) | self.untrusted | ((self.strain_at_null > MAX_STRAIN) & null_matters)
        for locus in np.flatnonzero(wanted).tolist() if below else ():
            full = FullLikelihood(*((own.panel, own.model, counts[locus]) for own, counts in self.groups))
            if below >= 1 or not self._take_shortcut(locus, full):
                self._search(locus, full)
            if self.untrusted[locus]:
                self.poor_fit[locus] = self._fits_poorly(locus)

    def _fits_poorly(self, locus: int) -> bool:
        """Whether the samples clash even at the best σ. A lattice point has matrices, but is a little off."""
        best, low, high, top, _ = (values[locus] for values in self.profiles)
        if np.isnan(top):
            return False
        place = NOISY_GAP * round(math.asinh(best / self.search.scale) / LOG_2 / NOISY_GAP)
        sigma = float(
            np.clip(self.search.scale * np.sinh(LOG_2 * place), -self.search.limit, self.search.limit)
        )
        self.best[locus] = -np.inf
        self._rough(np.array([locus]), sigma)
        side = high - best if sigma > best else best - low
        return self.strain_at_best[locus] - self.search.drop * ((sigma - best) / side) ** 2 > MAX_STRAIN

    def _take_shortcut(self, locus: int, full: FullLikelihood) -> bool:
        rough = Profiles(*(values[locus] for values in self.profiles))
        found = None if self.untrusted[locus] else corrected(full, rough, self.search.drop)
        if found is None and (self.untrusted[locus] or self.strain_at_null[locus] > MAX_STRAIN):
            found = sketched(full, self.search)
            if found and not self.untrusted[locus]:  # two exact values are then cheap
                found = with_exact_ratio(full, found)
        if found is None:
            return False
        self.approximate[locus] = not np.isfinite(found.null)
        if self.approximate[locus]:
            found = found._replace(null=found.top - (rough.top - rough.null))
        self._replace([locus], found)
        return True

    def _search(self, locus: int, full: FullLikelihood) -> None:
        """The first pass fills in what is out of reach."""
        highest = unreached = -math.inf
        if not self.untrusted[locus]:
            highest = self.profiles.top[locus]
        expected = highest

        def curve(_: Ints, sigmas: Floats) -> Floats:
            nonlocal highest, unreached
            floor = highest - DEPTH
            values = full(sigmas, FULL_TOLERANCE, floor)
            highest = np.fmax.reduce(values, initial=highest)
            if (missing := np.isnan(values)).any() and not self.thinned[locus]:
                values[missing] = by_sigma(self._rough)(np.full(missing.sum(), locus), sigmas[missing])
                unreached = np.where(sigmas == 0, np.inf, values)[missing].max(initial=unreached)
            return np.where(values == -np.inf, floor, values)

        found = profile(curve, 1, self.search._replace(tolerance=FULL_TOLERANCE))
        if found.top[0] < expected - DEPTH / 2:
            # The first pass was far too high, as where samples defy each other, so the floor hid the curve.
            self.untrusted[locus] = True
            return self._search(locus, full)
        if np.isfinite(found.top[0]):
            self._replace([locus], found)
        self.approximate[locus] = not unreached < found.top[0] - self.search.drop - self.search.far
