"""The log probability of people's calls at one locus, as a parabola in the unknowns that set their chances.

Each ancestry's log odds is a straight line between knots. A person's are moved from there by the sum of their
loadings times the locus's own effects, one for each axis or covariate. A call is a draw from the person's
mixture of the frequencies that result. The unknowns are the log odds, knot by knot, then the effects, then
σ, on which the calls do not depend. Calls and reads take one form, that of `reads`, so that the loops over
people have no branches and can be vectorised.
"""

import math
from typing import NamedTuple

import numpy as np

from pymc_wf._numba import jit, jit_vector
from pymc_wf.model.process import Floats, Ints
from pymc_wf.scanning.inputs.reads import WORTH, chance_of
from pymc_wf.scanning.quick_math import quick_exp

MAX_LOG_ODDS = 32.0  # beyond which a frequency is 0 or 1 to within 1e-14
LEAST_VARIANCE = 0.005  # x(1−x) in that scale; or the effects at a singleton could take any size
MAX_WIDENING = 2.0  # of an effect's variance; a still rarer allele has too few copies for a small p-value


class People(NamedTuple):
    before: Ints  # (slots,), in order: the knot at or before each slot, never the last
    onward: Floats  # and the slot's place from there to the next, from 0 to 1
    shares: Floats  # (slots, ancestries)
    errors: Floats  # (2, slots)
    loadings: Floats  # (slots, effects), in the angle: for a log odds, divide by √(x(1−x))
    divergences: Floats  # (effects,): the Fst by which each is widened at rarer alleles; see `_widening`


class CallTerms(NamedTuple):
    """A locus's terms: one for a person's reads, and one for a slot's calls of either allele."""

    bounds: Ints  # (knots,): where the terms after each knot begin
    onward: Floats  # (terms,)
    lowest: Floats  # the chance of calling the allele where it is absent
    shares: Floats  # (ancestries, terms): what each ancestry's frequency adds to that
    chances: Floats  # (3, terms): the a, b and c of `reads`
    repeats: Floats
    worth: Floats
    slopes: Floats  # (ancestries, terms), to work in
    loadings: Floats  # (effects, terms), in log odds
    effect_slopes: Floats  # (effects, terms), to work in
    work: Floats  # (4, terms)


class Parabola(NamedTuple):
    """Of the calls' log probability, about the log odds `at`."""

    at: Floats
    value: Floats  # (1,)
    gradient: Floats
    information: Floats  # Fisher's, in the lower triangle


@jit
def _widening(frequency: float, divergence: float) -> float:
    """The factor on an effect's standard deviation.

    A rarer allele is often all but absent from one ancestry and common in another. Its log odds then differ
    by more than the angle implies: those of a Beta law have a variance larger by a share of order Fst/x.
    """
    skew = (1.0 - 2.0 * frequency) ** 2 / max(frequency * (1.0 - frequency), LEAST_VARIANCE)
    return math.sqrt(min(1.0 + divergence * skew, MAX_WIDENING))


@jit
def calls_of(people: People, knots: int, n: Ints, found: Floats, reads: np.ndarray) -> CallTerms:
    """`reads` (slots, 4) may be empty."""
    slots = np.empty(2 * len(n), np.int64)
    terms = np.empty((5, 2 * len(n)))
    count = 0
    for i in range(len(n)):
        if len(reads) and reads[i, WORTH] > 0:
            terms[:3, count] = reads[i, :WORTH]
            terms[3, count] = 1.0
            terms[4, count] = reads[i, WORTH]
            slots[count] = i
            count = count + 1
            continue
        for allele in range(2):
            terms[0, count] = 1 - allele
            terms[1, count] = 0.5
            terms[2, count] = allele
            terms[3, count] = terms[4, count] = found[i] if allele else n[i] - found[i]
            slots[count] = i
            count = count + (terms[3, count] > 0)
    slots = slots[:count]
    width = people.shares.shape[1]
    lowest = people.errors[0][slots]
    shares = np.empty((width, count))
    for term, slot in enumerate(slots):
        for k in range(width):
            shares[k, term] = people.shares[slot, k] * (1.0 - lowest[term] - people.errors[1, slot])
    frequency = found.sum() / max(float(n.sum()), 1.0)
    to_log_odds = 1.0 / math.sqrt(max(frequency * (1.0 - frequency), LEAST_VARIANCE))
    loadings = np.empty((people.loadings.shape[1], count))
    for effect in range(len(loadings)):
        scale = to_log_odds * _widening(frequency, people.divergences[effect])
        for term, slot in enumerate(slots):
            loadings[effect, term] = people.loadings[slot, effect] * scale
    return CallTerms(
        np.searchsorted(people.before[slots], np.arange(knots)),
        people.onward[slots],
        lowest,
        shares,
        terms[:3, :count].copy(),
        terms[3, :count].copy(),
        terms[4, :count].copy(),
        np.empty((width, count)),
        loadings,
        np.empty_like(loadings),
        np.empty((4, count)),
    )


@jit_vector
def _expit(log_odds: float) -> float:
    odds_against = quick_exp(np.float32(min(max(-log_odds, -MAX_LOG_ODDS), MAX_LOG_ODDS)))
    return 1.0 / (1.0 + np.float64(odds_against))


@jit_vector
def _mix(calls: CallTerms, state: Floats, p: Floats, offsets: Floats) -> None:
    """Each term's frequency `p`, and its `slopes` in the ancestries' log odds at its own date."""
    width = len(calls.shares)
    for i in range(len(p)):
        p[i] = calls.lowest[i]
        offsets[i] = 0.0
    for effect in range(len(calls.loadings)):
        loadings = calls.loadings[effect]
        size = state[len(calls.bounds) * width + effect]
        for i in range(len(p)):
            offsets[i] += size * loadings[i]
    for k in range(width):
        slopes = calls.slopes[k]
        shares = calls.shares[k]
        for j in range(len(calls.bounds) - 1):
            begin = state[j * width + k]
            end = state[(j + 1) * width + k]
            own = slopes[calls.bounds[j] : calls.bounds[j + 1]]
            onward = calls.onward[calls.bounds[j] :]
            for i in range(len(own)):
                own[i] = begin + (end - begin) * onward[i]
        for i in range(len(p)):
            x = _expit(slopes[i] + offsets[i])
            p[i] += shares[i] * x
            slopes[i] = shares[i] * x * (1.0 - x)


@jit_vector
def _dot(first: Floats, second: Floats) -> float:
    total = 0.0
    for i in range(len(first)):
        total += first[i] * second[i]
    return total


@jit_vector
def _moments(first: Floats, second: Floats, onward: Floats) -> tuple[float, float, float]:
    """The sums of first × second × onward to the powers 0, 1 and 2."""
    plain = once = twice = 0.0
    for i in range(len(first)):
        term = first[i] * second[i]
        plain = plain + term
        once = once + term * onward[i]
        twice = twice + term * onward[i] * onward[i]
    return plain, once, twice


@jit_vector
def _add_effects(
    calls: CallTerms, parabola: Parabola, scores: Floats, weights: Floats, spare: Floats
) -> None:
    """The effects' rows of the parabola, from each term's score and information in its own frequency."""
    width = len(calls.shares)
    first = len(calls.bounds) * width
    for effect in range(len(calls.loadings)):
        own = calls.effect_slopes[effect]
        loadings = calls.loadings[effect]
        own[:] = 0.0
        for k in range(width):
            slopes = calls.slopes[k]
            for i in range(len(own)):
                own[i] += slopes[i] * loadings[i]
        for i in range(len(own)):
            spare[i] = weights[i] * own[i]
        parabola.gradient[first + effect] = _dot(scores, own)
        row = parabola.information[first + effect]
        for other in range(effect + 1):
            row[first + other] = _dot(spare, calls.effect_slopes[other])
        for k in range(width):
            for j in range(len(calls.bounds) - 1):
                low = calls.bounds[j]
                plain, once, _ = _moments(
                    spare[low : calls.bounds[j + 1]], calls.slopes[k, low:], calls.onward[low:]
                )
                row[j * width + k] += plain - once
                row[(j + 1) * width + k] += once


@jit_vector
def expand(calls: CallTerms, parabola: Parabola) -> None:
    """Fill in the parabola about its `at`."""
    p = calls.work[0]
    scores = calls.work[1]
    weights = calls.work[2]
    weighted = calls.work[3]
    _mix(calls, parabola.at, p, weighted)
    a = calls.chances[0]
    b = calls.chances[1]
    c = calls.chances[2]
    chances = weighted
    for i in range(len(p)):
        own = min(max(p[i], 1e-14), 1.0 - 1e-14)
        chances[i], slope, _ = chance_of(a[i], b[i], c[i], own)
        scores[i] = calls.repeats[i] * slope
        weights[i] = calls.worth[i] / (own * (1.0 - own))
    total = 0.0
    product = 1.0
    for i in range(len(p)):
        if calls.repeats[i] == 1 and product > 1e-100:  # spares a logarithm
            product *= chances[i]
        else:
            total = total + math.log(product) + calls.repeats[i] * math.log(chances[i])
            product = 1.0
    parabola.value[0] = total + math.log(product)

    width = len(calls.shares)
    gradient = parabola.gradient
    information = parabola.information
    gradient[:] = 0.0
    information[:] = 0.0
    for k in range(width):
        slopes = calls.slopes[k]
        for i in range(len(p)):
            weighted[i] = weights[i] * slopes[i]
        for j in range(len(calls.bounds) - 1):
            low = calls.bounds[j]
            high = calls.bounds[j + 1]
            early = j * width
            late = (j + 1) * width
            plain, once, _ = _moments(scores[low:high], slopes[low:], calls.onward[low:])
            gradient[early + k] += plain - once
            gradient[late + k] += once
            for m in range(k + 1):
                plain, once, twice = _moments(weighted[low:high], calls.slopes[m, low:], calls.onward[low:])
                information[early + k, early + m] += plain - 2.0 * once + twice
                information[late + k, late + m] += twice
                information[late + k, early + m] = information[late + m, early + k] = once - twice
    _add_effects(calls, parabola, scores, weights, weighted)
