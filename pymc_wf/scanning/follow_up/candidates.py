"""The probability that each locus of a peak is its cause, if one of them is.

If drift and sampling moved linked loci just as selection does, that probability would be in proportion to the
likelihood ratio, exp(z²/2). But each locus has its own reads, so two loci in perfect linkage differ in z by
chance, and the ratios are far too sure. There are two ways to allow for that.

*By the scores alone.* Noise of variance v in z is noise of variance z²v in z²/2, so the log ratios are
divided by √(1 + c z² v), as a logistic curve is when it is averaged over a normal error. Pools have only
this.

*By the pattern.* If locus j is the cause, the changes have the mean λ rⱼ and the covariance of `Linkage`,
plus λ² times the error of r. Each locus then borrows the reads of those that are linked to it. The errors of
r add up over the loci, so r is first cleared of what is noise, and these log-likelihoods are tempered too.

For people the two are added, and the first takes each locus's change in place of its score: a cause with few
calls has a low score, but has moved as far as any. The constants were chosen by the log score of the true
cause in simulated sweeps, and are tested on others.
"""

import numpy as np
from scipy import special

from pymc_wf.model.process import Floats, Ints
from pymc_wf.scanning.follow_up.linkage import Linkage

ALONE = 0.45  # c, for scores that stand alone
BESIDE_PATTERN = 0.7  # and for those that are added to the pattern, which has the same data
SHRINKAGE = 0.25  # of a squared change, for each unit of its noise, which alone can make it large
EACH_LOCUS = 0.12  # what each locus adds to the square of the pattern's temperature
IN_PATTERN = 400  # the strongest loci; where SNPs are dense, a hundred may outscore the cause by chance
RIVALS = 5  # the next strongest, against which the noise of the strongest is judged
RIDGE = 0.1  # on the changes' covariance, which is itself estimated


def probabilities(z: Floats, linkage: Linkage, people: bool, doubt: Floats) -> Floats:
    """`doubt` is any further variance of each score, from taking other signals out of it."""
    order = np.argsort(-np.abs(z), kind="stable")
    if len(z) == 1:
        return np.ones(1)
    strongest = order[:IN_PATTERN]
    own = linkage.only(strongest)
    noise = z[order[0]] ** 2 * (_unshared_noise(own) + doubt[order[: RIVALS + 1]].mean())
    if not people:
        return special.softmax(z**2 / 2 / np.sqrt(1 + ALONE * noise))
    change = z * linkage.spread
    fits = _pattern(change[strongest], own, doubt[strongest]) / np.sqrt(1 + EACH_LOCUS * len(strongest))
    pattern = np.full(len(z), fits.min())
    pattern[strongest] = fits
    squares = change**2 / (1 + SHRINKAGE * np.diag(linkage.noise))
    return special.softmax(pattern + squares / 2 / np.sqrt(4 + BESIDE_PATTERN * noise))


def credible_set(probability: Floats, level: float) -> Ints:
    """The fewest loci that hold so much of it, the likeliest first."""
    order = np.argsort(-probability, kind="stable")
    return order[: np.searchsorted(np.cumsum(probability[order]), level) + 1]


def _unshared_noise(linkage: Linkage) -> float:
    """The variance of the first locus's score that its rivals do not share."""
    sds = np.sqrt(np.diag(linkage.noise))
    shared = np.abs(linkage.noise[0] / (sds[0] * sds))[1 : RIVALS + 1]
    return (1 - linkage.drift) * float(np.median(1 - shared))


def _pattern(change: Floats, linkage: Linkage, doubt: Floats) -> Floats:
    """The log-likelihood ratio of each locus as the cause, at its best λ."""
    error = linkage.error.sum(axis=1) / (len(change) - 1)
    r = _denoised(linkage.r, error)
    covariance = linkage.drift * r + linkage.noise + np.diag(RIDGE + doubt + change[0] ** 2 * error)
    weights = np.linalg.solve(covariance, r)
    return (change @ weights) ** 2 / (2 * (r * weights).sum(axis=0))


def _denoised(r: Floats, error: Floats) -> Floats:
    """Noise of variance 1 gives a symmetric matrix of size M eigenvalues up to 2√M, and raises a real one, θ,
    to θ + M/θ. √(value² − 4M) is the estimate with the least squared error."""
    scale = np.outer(*[(error + 1e-4) ** 0.25] * 2)
    values, vectors = np.linalg.eigh(r / scale)
    kept = np.sqrt(np.maximum(values**2 - 4 * len(r), 0)) * (values > 0)
    smooth = (vectors * kept) @ vectors.T * scale
    sds = np.sqrt(np.maximum(np.diag(smooth), 1))
    smooth /= np.outer(sds, sds)
    np.fill_diagonal(smooth, 1.0)
    return smooth
