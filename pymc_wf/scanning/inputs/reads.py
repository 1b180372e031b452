"""People known only by their reads, through genotype likelihoods: what a scan needs to know of them.

At the frequency p = 1 − q the reads have the chance a·q² + 2b·pq + c·p². For a diploid a, b and c are the
three likelihoods, and for one chromosome b is the mean of its two. An array of `reads` has these terms along
its last axis, and then the number of sure calls that they are worth. All four are 0 if there is only a call.
"""

import math

import numpy as np

from pymc_wf._numba import jit
from pymc_wf.model.process import Floats, Ints
from pymc_wf.scanning.quick_math import NEGLIGIBLE

WORTH = 3  # its place on the last axis
READ_ERROR = 0.01  # assumed where the likelihoods do not show it, in judging a depth
MAX_DEPTH = 20  # beyond which more reads change nothing
FLOOR = np.float32(NEGLIGIBLE)  # added to a chance, so that its logarithm is finite


@jit
def as_reads(n: Ints, likelihoods: np.ndarray, samples: Ints) -> np.ndarray:
    """From `n` (loci, cells), the readers' likelihoods (loci, samples, 3), and each cell's sample.

    d reads of a heterozygote all show one given allele with the chance r = 2⁻ᵈ. At a frequency of ½ they have
    the information of 2/(1 + 2r) calls.
    """
    reads = np.zeros((*n.shape, 4), np.float32)
    power = -math.log(2) / math.log(4 * READ_ERROR * (1 - READ_ERROR))
    for i in range(len(n)):
        for j, own in enumerate(samples):
            a = likelihoods[i, own, 0]
            b = likelihoods[i, own, 1]
            c = likelihoods[i, own, 2]
            if n[i, j] <= 0 or a != a:
                continue
            if n[i, j] == 1:
                missed = 0.5
                c = b
                b = np.float32(0.5) * (a + b)
            else:
                missed = b / max(a, c) if b < max(a, c) else (a * c / (b * b)) ** power
            reads[i, j, 0] = a
            reads[i, j, 1] = b
            reads[i, j, 2] = c
            reads[i, j, WORTH] = 2 / (1 + 2 * min(missed, 0.5))
    return reads


def as_likelihoods(n: Ints, reads: np.ndarray) -> Floats:
    """Back to the readers' form."""
    single = np.stack([reads[..., 0], reads[..., 2], np.full(n.shape, np.nan)], axis=-1)
    return np.where(reads[..., WORTH:] > 0, np.where(n[..., None] == 1, single, reads[..., :WORTH]), np.nan)


@jit
def chance_of(a: float, b: float, c: float, p: float) -> tuple[float, float, float]:
    """The chance, the first derivative of its log in p, and minus the second."""
    q = 1.0 - p
    chance = a * q * q + 2.0 * b * p * q + c * p * p + 1e-100
    inverse = 1.0 / chance
    slope = 2.0 * ((b - a) * q + (c - b) * p) * inverse
    return chance, slope, slope * slope - 2.0 * (a - 2.0 * b + c) * inverse


@jit
def expected_copies(n: Ints, found: Ints, reads: np.ndarray) -> Floats:
    """Each cell's copies (loci, cells) at its locus's likeliest frequency, which is then their mean."""
    copies = found.astype(np.float64)
    for i in range(len(n)):
        low = 0.0
        high = 1.0
        p = (found[i].sum() + 0.5) / (abs(n[i].sum()) + 1.0)
        for _ in range(30):  # Newton's method, kept within a bracket
            score = bend = 0.0
            for j in range(n.shape[1]):
                if reads[i, j, WORTH] > 0:
                    _, slope, own = chance_of(reads[i, j, 0], reads[i, j, 1], reads[i, j, 2], p)
                    copies[i, j] = min(max(n[i, j] * p + p * (1.0 - p) * slope, 0.0), n[i, j])
                    score = score + slope
                    bend = bend + own
                elif n[i, j] > 0:
                    ours = found[i, j] / p
                    others = (n[i, j] - found[i, j]) / (1.0 - p)
                    score = score + ours - others
                    bend = bend + ours / p + others / (1.0 - p)
            low, high = (p, high) if score > 0 else (low, p)
            step = score / (abs(bend) + 1e-200)
            if not low < p + step < high:
                step = 0.9 * ((high if score > 0 else low) - p)
            if abs(step) * n[i].sum() < 0.01:
                break
            p += step
    return copies


def sequence(
    rng: np.random.Generator, depth: Ints, error: Floats | float, share: Floats
) -> tuple[Ints, Floats]:
    """So many reads of people in whom the allele has this `share` of the chromosomes, each wrong by `error`.

    It gives the reads that show the allele, and the likelihoods (..., 3) of a share of 0, ½ and 1, with a
    maximum of 1.
    """
    showing = rng.binomial(depth, error + (1 - 2 * error) * share)
    others = depth - showing
    right = np.log1p(-error)
    wrong = np.log(error)
    logs = np.stack(
        [showing * wrong + others * right, -math.log(2) * depth, showing * right + others * wrong], axis=-1
    )
    return showing, np.exp(logs - logs.max(axis=-1, keepdims=True))


def draw_reads(rng: np.random.Generator, like: np.ndarray, n: Ints, copies: Ints) -> np.ndarray:
    """Reads of people with so many `copies`, about as many and as good as those that they are `like`."""
    reads = np.zeros_like(like)
    read = like[..., WORTH] > 0
    a, b, c, worth = like[read].T
    depth = np.rint(-np.log2(np.maximum(1 / worth - 0.5, 2.0**-MAX_DEPTH))).clip(1)  # inverts `as_reads`
    odds = (np.minimum(a, c) / (np.maximum(a, c) + FLOOR)) ** (1 / depth)  # of an error, if all reads agree
    odds = np.where(b < np.maximum(a, c), odds, READ_ERROR).clip(1e-6, 0.9)
    _, likelihoods = sequence(rng, depth.astype(np.int64), odds / (1 + odds), copies[read] / n[read])
    reads[read] = np.column_stack([likelihoods, worth])
    return reads
