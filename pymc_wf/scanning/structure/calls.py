"""The log probability of admixed people's calls at one locus, as a parabola in the ancestries' log odds.

Each ancestry's log odds is a straight line between knots, and a call is a draw from the person's mixture of
their frequencies. The unknowns are the log odds, knot by knot. CallTerms and reads take one form, that of
`reads`, so that the loops over people have no branches and can be vectorised.
"""

import math
from typing import NamedTuple

import numpy as np

from pymc_wf._numba import jit, jit_vector
from pymc_wf.model.process import Floats, Ints
from pymc_wf.scanning.inputs.reads import WORTH, chance_of

MAX_LOG_ODDS = 32.0


class People(NamedTuple):
    before: Ints  # (slots,), in order: the knot at or before each slot, never the last
    onward: Floats  # and the slot's place from there to the next, from 0 to 1
    shares: Floats  # (slots, ancestries)
    errors: Floats  # (2, slots)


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
    work: Floats  # (4, terms)


class Parabola(NamedTuple):
    """Of the calls' log probability, about the log odds `at`."""

    at: Floats
    value: Floats  # (1,)
    gradient: Floats
    information: Floats  # Fisher's, in the lower triangle


@jit
def calls_of(people: People, knots: int, n: Ints, found: Floats, reads: np.ndarray) -> CallTerms:
    """`reads` (slots, 4) may be empty."""
    slots, terms, count = np.empty(2 * len(n), np.int64), np.empty((5, 2 * len(n))), 0
    for i in range(len(n)):
        if len(reads) and reads[i, WORTH] > 0:
            terms[:3, count], terms[3, count], terms[4, count] = reads[i, :WORTH], 1.0, reads[i, WORTH]
            slots[count], count = i, count + 1
            continue
        for allele in range(2):
            terms[0, count], terms[1, count], terms[2, count] = 1 - allele, 0.5, allele
            terms[3, count] = terms[4, count] = found[i] if allele else n[i] - found[i]
            slots[count], count = i, count + (terms[3, count] > 0)
    slots, width = slots[:count], people.shares.shape[1]
    lowest, shares = people.errors[0][slots], np.empty((width, count))
    for term, slot in enumerate(slots):
        for k in range(width):
            shares[k, term] = people.shares[slot, k] * (1.0 - lowest[term] - people.errors[1, slot])
    return CallTerms(
        np.searchsorted(people.before[slots], np.arange(knots)),
        people.onward[slots],
        lowest,
        shares,
        terms[:3, :count].copy(),
        terms[3, :count].copy(),
        terms[4, :count].copy(),
        np.empty((width, count)),
        np.empty((4, count)),
    )


@jit_vector
def _expit(log_odds: float) -> float:
    """With the exponential as a power of a short series, which can be vectorised."""
    u = min(max(-log_odds, -MAX_LOG_ODDS), MAX_LOG_ODDS) * (1 / 256)
    return 1.0 / (1.0 + (1.0 + u * (1.0 + u * (0.5 + u * (1 / 6 + u * (1 / 24))))) ** 256)


@jit_vector
def _mix(calls: CallTerms, log_odds: Floats, p: Floats) -> None:
    """Each term's frequency `p`, and its `slopes` in the ancestries' log odds at its own date."""
    width = len(calls.shares)
    for i in range(len(p)):
        p[i] = calls.lowest[i]
    for k in range(width):
        slopes, shares = calls.slopes[k], calls.shares[k]
        for j in range(len(calls.bounds) - 1):
            begin, end = log_odds[j * width + k], log_odds[(j + 1) * width + k]
            own, onward = slopes[calls.bounds[j] : calls.bounds[j + 1]], calls.onward[calls.bounds[j] :]
            for i in range(len(own)):
                own[i] = begin + (end - begin) * onward[i]
        for i in range(len(p)):
            x = _expit(slopes[i])
            p[i] += shares[i] * x
            slopes[i] = shares[i] * x * (1.0 - x)


@jit_vector
def _moments(first: Floats, second: Floats, onward: Floats) -> tuple[float, float, float]:
    """The sums of first × second × onward to the powers 0, 1 and 2."""
    plain = once = twice = 0.0
    for i in range(len(first)):
        term = first[i] * second[i]
        plain, once, twice = plain + term, once + term * onward[i], twice + term * onward[i] * onward[i]
    return plain, once, twice


@jit_vector
def expand(calls: CallTerms, parabola: Parabola) -> None:
    """Fill in the parabola about its `at`."""
    p, scores, weights, weighted = calls.work[0], calls.work[1], calls.work[2], calls.work[3]
    _mix(calls, parabola.at, p)
    a, b, c, chances = calls.chances[0], calls.chances[1], calls.chances[2], weighted
    for i in range(len(p)):
        own = min(max(p[i], 1e-14), 1.0 - 1e-14)
        chances[i], slope, _ = chance_of(a[i], b[i], c[i], own)
        scores[i], weights[i] = calls.repeats[i] * slope, calls.worth[i] / (own * (1.0 - own))
    total, product = 0.0, 1.0
    for i in range(len(p)):
        if calls.repeats[i] == 1 and product > 1e-100:  # spares a logarithm
            product *= chances[i]
        else:
            total, product = total + math.log(product) + calls.repeats[i] * math.log(chances[i]), 1.0
    parabola.value[0] = total + math.log(product)

    width, gradient, information = len(calls.shares), parabola.gradient, parabola.information
    gradient[:], information[:] = 0.0, 0.0
    for k in range(width):
        slopes = calls.slopes[k]
        for i in range(len(p)):
            weighted[i] = weights[i] * slopes[i]
        for j in range(len(calls.bounds) - 1):
            low, high, early, late = calls.bounds[j], calls.bounds[j + 1], j * width, (j + 1) * width
            plain, once, _ = _moments(scores[low:high], slopes[low:], calls.onward[low:])
            gradient[early + k] += plain - once
            gradient[late + k] += once
            for m in range(k + 1):
                plain, once, twice = _moments(weighted[low:high], calls.slopes[m, low:], calls.onward[low:])
                information[early + k, early + m] += plain - 2.0 * once + twice
                information[late + k, late + m] += twice
                information[late + k, early + m] = information[late + m, early + k] = once - twice
