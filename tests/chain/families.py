"""Families of small models, and exact draws of their paths and skeletons by the forward simulator.

Each locus has two standard normal parameters of its own, a and b. Every argument of its law is a link
function of c₀ + c₁·a + c₂·b, so that one compiled function serves all the families.
"""

from dataclasses import dataclass

import numba
import numpy as np
from numpy.polynomial import polynomial

from pymc_wf.augmented import density
from pymc_wf.chain.log_density import NO_SPAN, FreeVariable, Law, LogDensity, PathLayout
from pymc_wf.exact.paths import sample_paths
from pymc_wf.exact.stationary import sample_stationary
from pymc_wf.model.process import THETA_FLOOR, flatten

DATES = 4
DRAWN = 2, 12  # the Beta law of a drawn start


def line(constant, a=0.0, b=0.0):
    return constant, a, b, 0


def exp(scale, a=0.0, b=0.0):
    return np.log(scale), a, b, 1


def logistic(constant, a=0.0, b=0.0):
    return constant, a, b, 2


@dataclass(frozen=True)
class Family:
    """`theta` has both rates of each epoch in turn. σ is multiplied by each epoch's `strengths`."""

    sigma: tuple
    t0: object = None
    x0: object = 0.0  # or "drawn" or "stationary"
    changes: tuple = (0.05,)
    rho: tuple = (1.0, 1.0)
    theta: tuple = (0.3, 0.2) * 2
    strengths: tuple = (1.0, 1.0)
    eta: tuple = (1.0,)
    n: int = 15
    times: tuple = (0.0, 0.04, 0.06, 0.14)

    def rows(self):
        """For each argument of the law, the coefficients and link of each of its elements."""
        selection = [
            line(*(factor * np.array(self.sigma[:3]))) for factor in np.outer(self.strengths, self.eta).flat
        ]
        x0 = 0.5 if isinstance(self.x0, str) else self.x0
        law = Law([self.t0 or 0.0], [x0], self.changes, self.rho, self.theta, selection)
        return Law(*([value if isinstance(value, tuple) else line(value) for value in part] for part in law))


NONE = (0.0,) * 4
SHORT, SHORTER = (0.0, 0.004, 0.006, 0.014), (0.0, 0.0004, 0.0006, 0.0014)
FAMILIES = {
    # The birth crosses samples and a change of size, or comes after them all.
    "birth": Family(
        line(40, 12),
        line(-0.04, b=0.07),
        rho=(0.5, 2.0),
        theta=(2.0, 0.4) * 2,
        strengths=(1.0, 0.5),
        eta=(1.5, -1.0),
    ),
    # A long rise before the samples, under selection strong enough for local ceilings.
    "rise": Family(
        line(500, 120),
        line(-0.012, b=0.003),
        changes=(0.005,),
        theta=(1.2, 0.4) * 2,
        strengths=(1.0, 0.6),
        times=SHORT,
    ),
    # No mutation, and one variable moves both σ and t0.
    "single": Family(line(80, 25), line(-0.02, 0.015, 0.015), 0.02, rho=(0.7, 1.5), theta=NONE),
    # A birth on the date of a sample, at a frequency that is low and uncertain.
    "tied": Family(line(150, 30), line(0.0), logistic(-3.5, b=1.0), n=8),
    # Many are fixed or lost. An epoch ends before the start.
    "drawn": Family(line(70, 20), x0="drawn", changes=(-0.03,), rho=(3.0, 1.0), theta=NONE),
    "strong": Family(
        line(5000, 1000),
        x0="drawn",
        changes=(0.0005,),
        rho=(1.0, exp(0.7, b=0.2)),
        theta=(30.0, 0.0) * 2,
        eta=(1.4, -0.8),
        times=SHORTER,
    ),
    "stationary": Family(
        line(0, 4),
        x0="stationary",
        rho=(1.0, 0.4),
        theta=(exp(1.5, b=0.4), 0.6, 0.1, 0.6),
        strengths=(1.0, -6.0),
    ),
    # One variable moves both σ and x0, and the samples are large.
    "tangled": Family(line(-10, 12), x0=logistic(0.0, 0.3, 0.3), n=3000),
    # Mutation goes from 0 to positive and back, in both directions.
    "pulse": Family(
        line(20, 30),
        line(-0.02, b=0.03),
        0.01,
        (0.03, 0.08),
        (1.0,) * 3,
        (0.0, 0.0, 6.0, 3.0, 0.0, 0.0),
        (1.0,) * 3,
    ),
    "size": Family(line(40, 15), x0=0.1, rho=(exp(1.0, b=0.6), exp(0.5, 0.2, -0.4))),
    # These rates are so small that many frequencies round to 0 or 1.
    "mutation": Family(line(30, 90), x0=0.4, theta=(exp(0.003, b=1.0), exp(0.02, 0.5, 0.5)) * 2, n=4),
    # A change of everything crosses the samples and both ends.
    "onset": Family(
        line(60, 40),
        x0=0.2,
        changes=(line(0.06, b=0.05),),
        rho=(1.0, 0.6),
        theta=(0.1, 2.0, 1.5, 0.2),
        strengths=(0.0, 1.0),
        n=5,
    ),
    "strong onset": Family(
        line(900, 200),
        x0="drawn",
        changes=(line(0.005, b=0.002),),
        theta=NONE,
        strengths=(0.2, 1.0),
        times=SHORT,
    ),
}


@numba.njit(cache=True)
def _function(inputs):
    """The inputs are x, the logits, a, b and the counts; then the rows, n, and how many loci and rows."""
    loci, size, n = int(inputs[-2]), int(inputs[-1]), inputs[-3]
    anchors, rows = DATES * loci, inputs[-3 - 4 * size : -3]
    out = np.zeros(anchors + loci * (2 + size))
    for i in range(anchors):
        x, k = inputs[i], inputs[anchors + 3 * loci + i]
        out[i] = (k * np.log(x) if k else 0.0) + ((n - k) * np.log1p(-x) if k < n else 0.0)
    for i in range(loci):
        logit, a, b = inputs[anchors + i], inputs[anchors + loci + i], inputs[anchors + 2 * loci + i]
        out[anchors + i] = DRAWN[0] * logit - (DRAWN[0] + DRAWN[1]) * np.log1p(np.exp(logit))
        out[anchors + loci + i] = -0.5 * (a * a + b * b)
        for j in range(size):
            value, link = rows[4 * j] + rows[4 * j + 1] * a + rows[4 * j + 2] * b, rows[4 * j + 3]
            value = np.exp(value) if link == 1 else 1 / (1 + np.exp(-value)) if link == 2 else value
            out[anchors + 2 * loci + size * i + j] = value
    return (out,)


def log_density(family, a, b, counts):
    loci, rows = len(a), family.rows()
    flat, anchors, index = np.concatenate(rows), DATES * loci, np.arange(loci)
    inputs = np.concatenate(
        [np.zeros(anchors + loci), a, b, counts.ravel(), flat.ravel(), [family.n, loci, len(flat)]]
    )
    places = anchors + 2 * loci + np.arange(loci * len(flat)).reshape(loci, -1)
    at = Law(*np.split(places, np.cumsum([len(part) for part in rows])[:-1], axis=1))
    logits = slice(anchors, anchors + loci) if family.x0 == "drawn" else None
    layout = PathLayout(np.array(family.times), at, family.t0 is not None, family.x0 == "stationary", logits)

    def spans(*labels):
        return np.where(np.concatenate(labels)[:, None] >= 0, np.concatenate(labels)[:, None], NO_SPAN)

    by_locus = spans(np.full(anchors + loci, -1), index, np.repeat(index, len(flat)))
    parameters = [
        FreeVariable(slice(start, start + loci), False, by_locus)
        for start in anchors + loci * np.array([1, 2])
    ]
    terms = spans(np.arange(anchors), DATES * index, np.full(loci, -1))
    return LogDensity(_function, inputs, np.empty(0), [layout], terms, terms, parameters)


def draw_table(rng, family, law):
    """The knots of each locus under a single ceiling, and its start. A change is marked with 2, not 1."""
    loci, epochs = law.rho.shape
    theta, selection = law.theta.reshape(loci, epochs, 2), law.selection.reshape(loci, epochs, -1)
    x0, tables, end = law.x0[:, 0], [], family.times[-1]
    if family.x0 == "drawn":
        x0 = rng.beta(*DRAWN, loci)
    elif family.x0 == "stationary":
        x0 = sample_stationary(rng, selection[:, 0].copy(), theta[:, 0].copy())
    for locus, (t0, changes, rho) in enumerate(zip(law.t0[:, 0], law.changes, law.rho, strict=True)):
        rates, tops = np.zeros((epochs, 2 * selection.shape[2] + 1)), np.zeros(epochs)
        for e in range(epochs):
            scaled = np.maximum(theta[locus, e] * rho[e], THETA_FLOOR)
            _, tops[e] = density.skeleton_rate(selection[locus, e] * rho[e], *scaled, rates[e])
        top, span = (tops / rho).max(), max(end - t0, 0)
        candidates = t0 + span * rng.random(rng.poisson(top * span))
        times = np.sort(np.concatenate([family.times, changes[(t0 < changes) & (changes < end)], candidates]))
        process = flatten(changes, rho, theta[locus], selection[locus])
        [x] = sample_paths(rng, process, np.array([t0]), x0[[locus]], times)
        epoch, kind = (
            np.searchsorted(changes, times),
            ~np.isin(times, family.times) + 1 * np.isin(times, changes),
        )
        kept = rng.random(len(x)) * top < polynomial.polyval(x, rates[epoch].T, tensor=False) / rho[epoch]
        tables.append(
            np.column_stack([np.full(len(x), locus), times, 2 * np.arcsin(np.sqrt(x)), kind])[
                kept | (kind != 1)
            ]
        )
    return np.concatenate(tables), x0
