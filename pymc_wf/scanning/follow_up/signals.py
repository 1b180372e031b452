"""The independent signals in a region.

If some *lead* loci carry all the selection, another locus's change is what its regression on them predicts
(as in Yang et al. 2012). What is left over has two errors: that of drift and sampling, and that of the
linkage, which grows with the leads' strength. The strongest locus is the first lead. Another joins it only if
its remainder is as significant as the scan demands, and is more than the error of the linkage could explain.
So where linkage is poorly known, signals are joined and not split.

A cause that was not typed can leave two proxies, neither of which explains the other. So leads whose rising
alleles lie on the same haplotypes are joined in the end.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import special

from pymc_wf.model.process import Floats, Ints
from pymc_wf.scanning.follow_up.linkage import Linkage
from pymc_wf.scanning.scores import LEAST_P

# Bonferroni's bound on the chance that the error of the linkage alone splits one signal in two. Linked loci
# share their errors, so the chance itself is about a tenth of it.
FALSE_SPLITS = 0.1
# The standard deviation of a locus's change about its prediction, as a share of the lead's. A sweep changes
# the linkage as it goes, so the prediction is not exact.
MISFIT = 0.1
LEAST_NOISE = 0.05  # of a remainder's variance, which rounding in the scan's scores would otherwise pass
MOST_ALIKE = 0.9  # the r above which two leads could not be told apart
PICKED_FROM = 10  # loci that each stands for, as only those with small p-values are read again
CLOSE = 0.6  # the r with a lead of a locus that may be the cause in its place
STAND_INS = 10  # of those, the strongest so many are tried
LENIENCE = 0.7  # the least of so many noisy scores is about this far below their mean
AKIN = 2.0  # the score of `_kinship` at which two leads are taken for one signal
MAX_SIGNALS = 20  # in a region; beyond so many, the error of the linkage hides any more


@dataclass(frozen=True)
class Remainders:
    """What some leads leave of each locus's change, in the direction of that change."""

    score: Floats  # in units of the error of drift and sampling
    cautious: Floats  # with the error of the linkage too


def remainders(z: Floats, linkage: Linkage, leads: list[int]) -> Remainders:
    change = z * linkage.spread
    slopes = linkage.r[:, leads] @ _inverse(linkage, leads)
    missed = change - slopes @ change[leads]
    # A prediction in the wrong direction is more often an error in r than a signal that the leads hide.
    left = np.minimum(missed * np.sign(change), np.abs(change))
    left[leads] = 0.0
    covariance = linkage.covariance()
    explained = slopes * (2 * covariance[:, leads] - slopes @ covariance[np.ix_(leads, leads)])
    noise = np.maximum(np.diag(covariance) - explained.sum(axis=1), LEAST_NOISE)
    # If the leads do explain a locus, its true r with them is nearer to this than to what was measured.
    sizes = effects(z, linkage, leads)
    needed = linkage.r[:, leads] + np.outer(missed, sizes / (sizes @ sizes))
    doubt = (linkage.error_if(np.clip(needed, -1, 1), leads) + MISFIT**2) @ sizes**2
    return Remainders(left / np.sqrt(noise), left / np.sqrt(noise + doubt))


def effects(z: Floats, linkage: Linkage, leads: list[int]) -> Floats:
    """The change that each lead would show without the others."""
    return _inverse(linkage, leads) @ (z * linkage.spread)[leads]


def _inverse(linkage: Linkage, leads: list[int]) -> Floats:
    """Each r is measured alone, so together they need not be a correlation matrix."""
    values, vectors = np.linalg.eigh(linkage.r[np.ix_(leads, leads)])
    return (vectors / np.maximum(values, 1 - MOST_ALIKE)) @ vectors.T


def find_leads(z: Floats, linkage: Linkage, least: float) -> list[int]:
    """The loci are in order of strength, and a signal needs a score of `least`."""
    leads = [0]
    significant = np.abs(z) >= least
    bound = -special.ndtri(FALSE_SPLITS / max(int(significant.sum()) - 1, 1))
    while len(leads) < MAX_SIGNALS:
        left = remainders(z, linkage, leads)
        rivals = [remainders(z, linkage, own) for own in _stand_ins(z, linkage, leads)]
        new = significant & (left.score >= least) & (left.cautious >= bound)
        new &= np.min([own.cautious for own in [left, *rivals]], axis=0) >= bound - LENIENCE
        if not new.any():
            break
        # The surest may owe that to a chance error in its r, so the lead is the strongest of its kind.
        surest = np.where(new, left.cautious, -np.inf).argmax()
        alike = np.abs(linkage.r[surest]) > np.abs(linkage.r[leads]).max(axis=0)
        alike &= left.cautious > left.cautious[surest] / 2
        alike[surest] = True
        leads.append(int(alike.argmax()))
    leads.sort()
    return [
        lead
        for place, lead in enumerate(leads)
        if all(_kinship(z, linkage, lead, stronger) < AKIN for stronger in leads[:place])
    ]


def _kinship(z: Floats, linkage: Linkage, first: int, second: int) -> float:
    """The score of the test that two rising alleles lie on the same haplotypes.

    Their own r is noisy, and is often near 0 even if one cause carries both. But the region's other loci are
    then linked with both, whereas each is linked with at most one of two unlinked targets.
    """
    one, other = linkage.r[[first, second]] * np.sign(z[[first, second], None])
    alike = linkage.covariance() / np.outer(linkage.spread, linkage.spread)  # as the errors of r are
    errors = np.array([one, other]) * np.sqrt(linkage.error[[second, first]])
    return float(one @ other / np.sqrt(max(((errors @ alike) * errors).sum(), 1e-12)))


def _stand_ins(z: Floats, linkage: Linkage, leads: list[int]) -> Iterator[list[int]]:
    """The leads with one replaced by a strong locus that rises on its haplotypes, and may be the cause."""
    for lead in leads:
        close = np.flatnonzero(linkage.r[lead] * np.sign(z * z[lead]) > CLOSE)
        for other in np.setdiff1d(close, leads)[:STAND_INS].tolist():
            yield [other if own == lead else own for own in leads]


def p_given(z: Floats, linkage: Linkage, locus: int, leads: list[int]) -> float:
    """The p-value of a locus's change, given the leads'."""
    return max(float(2 * special.ndtr(-max(remainders(z, linkage, leads).cautious[locus], 0))), LEAST_P)


def p_further(z: Floats, linkage: Linkage, loci: Ints, leads: list[int]) -> float:
    """The p-value of one more signal among these loci, by Bonferroni's bound."""
    strongest = remainders(z, linkage, leads).cautious[loci].max()
    return float(np.clip(2 * len(loci) * PICKED_FROM * special.ndtr(-strongest), LEAST_P, 1))


def assign(z: Floats, linkage: Linkage, leads: list[int], places: Floats) -> Ints:
    """For each locus, the lead that explains most of it; of those that could, within error, the nearest."""
    sizes = np.abs(effects(z, linkage, leads))
    explains = np.abs(linkage.r[:, leads]) * sizes
    could = explains + np.sqrt(2 * linkage.error[:, leads]) * sizes >= explains.max(axis=1, keepdims=True)
    own = np.where(could, np.abs(places[:, None] - places[leads]), np.inf).argmin(axis=1)
    own[leads] = np.arange(len(leads))
    return own
