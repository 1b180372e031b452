"""Each locus's maximum-likelihood σ: from the first pass, and again at full accuracy where it matters."""

import math
from collections.abc import Sequence

import numpy as np
from scipy import special

from pymc_wf.model.process import Floats, Ints
from pymc_wf.scanning.first_pass.recursion import FirstPass, PreparedLoci
from pymc_wf.scanning.hypotheses.findings import Estimated
from pymc_wf.scanning.hypotheses.full import full_log_likelihood
from pymc_wf.scanning.hypotheses.profile import Profiles, Search, by_sigma, profile
from pymc_wf.scanning.inputs.counts import CellCounts
from pymc_wf.scanning.inputs.panel import OK

# Of the χ², for a maximum inside the range and at its edge. There the counts are the most extreme possible,
# so L(s)/L(edge) is their probability, and their two-sided mid-p value: the tail of a χ² with two.
FREEDOM = 1, 2

AT_EDGE = "maximum at the edge"
APPROXIMATE = "approximate"
UNRESOLVED = "unresolved"
# Beyond these a likelihood lies so far in a tail that the first pass needs a finer grid, or is not trusted.
COARSE_STRAIN = 8.0
MAX_STRAIN = 14.0
MAX_CORRECTION = 0.1  # beyond which the full likelihood is searched afresh
FULL_TOLERANCE = 1e-6  # of the full likelihood, where it is searched
CORRECTION_TOLERANCE = 1e-4  # and where it only corrects the first pass, at four points
DEPTH = 150.0  # below the maximum, beyond which a full search does not ask how far a value has fallen


class Maxima:
    """The `profiles` of some loci, and what the table says of them."""

    def __init__(self, profiles: Profiles, search: Search) -> None:
        self.profiles = profiles
        self.search = search
        self.approximate = np.zeros(len(profiles.top), bool)

    def ratio(self) -> Floats:
        return np.maximum(self.profiles.top - self.profiles.null, 0.0)

    def chi_square_p(self) -> Floats:
        ratio = self.ratio()  # the two laws of FREEDOM, in forms that are far quicker than chdtrc
        return np.where(self._at_edge(), np.exp(-ratio), special.erfc(np.sqrt(ratio)))

    def estimated(self) -> Estimated:
        return Estimated(*self.profiles[:3])

    def status(self) -> np.ndarray:
        reasons = np.isnan(self.profiles.top), self.approximate, self._at_edge()
        return np.select(reasons, [UNRESOLVED, APPROXIMATE, AT_EDGE], OK).astype(object)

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
        super().__init__(profile(by_sigma(self._rough), count, search), search)
        strained = np.flatnonzero(np.maximum(self.strain_at_best, self.strain_at_null) > COARSE_STRAIN)
        for own in self.loci:
            own.refine(strained)
        self._again(strained, search)
        # In the tails a curve is noisy, and the walk from σ = 0 may have stopped short of the maximum.
        self._again(np.flatnonzero(self.strain_at_best > MAX_STRAIN), search._replace(far=math.inf))
        self.thinned = np.any([loci.thinned for loci in self.loci], axis=0)
        self.untrusted = self.thinned | (self.strain_at_best > MAX_STRAIN)
        self.approximate = self.untrusted.copy()  # until they are redone

    def _again(self, loci: Ints, search: Search) -> None:
        if len(loci):
            self.best[loci] = -np.inf
            curves = by_sigma(lambda which, sigma: self._rough(loci[which], sigma))
            self._replace(loci, profile(curves, len(loci), search))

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

    def _full(self, locus: int, sigmas: Floats, *accuracy: float) -> Floats:
        return np.sum(
            [
                full_log_likelihood(own.panel, own.model, counts[locus], sigmas, *accuracy)
                for own, counts in self.groups
            ],
            axis=0,
        )

    def redo(self, p_values: Floats, below: float, null_matters: bool = True) -> None:
        """Use the full likelihood where a p-value is below a threshold, or where the first pass is in doubt.

        A threshold of 0 redoes none, and one of 1 searches every locus afresh. A locus for which even the
        full likelihood is out of reach is marked `approximate`.
        """
        wanted = ~(p_values > below) | self.untrusted | ((self.strain_at_null > MAX_STRAIN) & null_matters)
        for locus in np.flatnonzero(wanted).tolist() if below else ():
            if below >= 1 or self.untrusted[locus] or not self._correct(locus):
                self._search(locus)

    def _correct(self, locus: int) -> bool:
        """Move the maximum and the interval's ends by the first pass's errors there, if those are small."""
        best, low, high, top, null = (values[locus] for values in self.profiles)
        if not (np.isfinite([low, high]).all() and low < best < high):
            return False
        *values, full_null = self._full(locus, np.array([low, best, high, 0.0]), CORRECTION_TOLERANCE)
        at_low, at_high = np.array(values)[[0, 2]] - values[1] + self.search.drop
        if not (abs(at_low) < MAX_CORRECTION and abs(at_high) < MAX_CORRECTION):
            return False
        # Each side is nearly a parabola, which falls by `drop` over its width.
        below = best - low
        above = high - best
        twice = 2 * self.search.drop
        slope = (at_high * below / above - at_low * above / below) / (below + above)
        shift = slope * below * above / twice
        gain = 0.5 * slope * shift
        ends = low - (at_low - gain) * below / twice, high + (at_high - gain) * above / twice
        self.approximate[locus] = not np.isfinite(full_null)
        null = null + values[1] - top if self.approximate[locus] else full_null
        self._replace([locus], Profiles(best + shift, *ends, values[1] + gain, null))
        return True

    def _search(self, locus: int) -> None:
        """The first pass fills in what is out of reach."""
        highest = unreached = -math.inf
        if not self.untrusted[locus]:
            highest = self.profiles.top[locus]
        expected = highest

        def curve(_: Ints, sigmas: Floats) -> Floats:
            nonlocal highest, unreached
            values = self._full(locus, sigmas, FULL_TOLERANCE, floor := highest - DEPTH)
            highest = np.fmax.reduce(values, initial=highest)
            if (missing := np.isnan(values)).any() and not self.thinned[locus]:
                values[missing] = by_sigma(self._rough)(np.full(missing.sum(), locus), sigmas[missing])
                unreached = np.where(sigmas == 0, np.inf, values)[missing].max(initial=unreached)
            return np.where(values == -np.inf, floor, values)

        found = profile(curve, 1, self.search._replace(tolerance=FULL_TOLERANCE))
        if found.top[0] < expected - DEPTH / 2:
            # The first pass was far too high, as where samples defy each other, so the floor hid the curve.
            self.untrusted[locus] = True
            return self._search(locus)
        if np.isfinite(found.top[0]):
            self._replace([locus], found)
        self.approximate[locus] = not unreached < found.top[0] - self.search.drop - self.search.far
