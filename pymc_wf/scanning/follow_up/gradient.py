"""A trait's selection gradient, from the estimates of s at its loci.

If log fitness rises by g for each unit of a trait, and a copy of an allele adds β to the trait, the allele's
s is in proportion to β. So s is regressed on β, each locus weighted by its information.

Effects may depend on frequency, as when risk alleles are rare, and neutral estimates of s do a little,
through the choice of loci and the law of their start. Taking the mean frequency as a covariate mends that,
but brings a bias of its own, mostly the other way, since that mean holds half of the change. So the
regression is done both ways, and the interval spans both. They agree where effects do not depend on
frequency.

The error comes from blocks of the genome, which are far longer than linkage reaches. At a gradient g, block b
has the score U_b(g) = Σ information × β × (s − gβ). The test is Σ U_b / √Σ U_b², whose tails are no heavier
than the normal's if the blocks are independent and symmetric, however unequal they are. So one sweep cannot
make a trait significant, and B blocks cannot give a score above √B. The interval is the gradients that this
test accepts.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from pymc_wf.model.process import Floats, Ints

PRODUCTS = "ββ", "βs", "βx", "xx", "xs"  # x is the frequency less a half
LEAST_LEFT = 0.1  # of the effects' variance; if frequency leaves less, it is no covariate


class _Slope(NamedTuple):
    best: float
    low: float
    high: float
    p: float


def block_sums(trait: Ints, block: Ints, beta: Floats, loci: pd.DataFrame) -> pd.DataFrame:
    """By trait and block. `loci` has a row for each effect, with `s`, `information` and `mean_frequency`."""
    values = {"β": beta, "s": loci["s"].to_numpy(), "x": loci["mean_frequency"].to_numpy() - 0.5}
    weight = loci["information"].to_numpy()
    products = pd.DataFrame({name: weight * values[name[0]] * values[name[1]] for name in PRODUCTS})
    return products.groupby([trait, block]).sum()


def gradient_of(sums: pd.DataFrame, level: float) -> dict[str, float]:
    """From one trait's sums."""
    bb, bs, bx, xx, xs = (sums[name].to_numpy() for name in PRODUCTS)
    if not bb.sum() > 0:
        return {}
    plain = adjusted = _regression(bs, bb, level)
    if bx.sum() ** 2 < (1 - LEAST_LEFT) * bb.sum() * xx.sum():
        # Take out of β, and of s, its regression on x.
        of_beta = bx.sum() / xx.sum()
        of_s = xs.sum() / xx.sum()
        scores = bs - of_beta * xs - of_s * bx + of_beta * of_s * xx
        adjusted = _regression(scores, bb - 2 * of_beta * bx + of_beta**2 * xx, level)
    agree = plain.best * adjusted.best > 0
    return {
        "gradient": plain.best,
        "low": min(plain.low, adjusted.low),
        "high": max(plain.high, adjusted.high),
        "p_value": max(plain.p, adjusted.p) if agree else 1.0,
        "blocks": (bb > 0).sum(),
    }


def _regression(scores: Floats, information: Floats, level: float) -> _Slope:
    """From each block's score at a gradient of 0, and its information."""
    best = scores.sum() / information.sum()
    # With d = g − best, the test accepts g where a d² + 2 b d − c ≤ 0.
    bound = special.chdtri(1, 1 - level)
    left = scores - best * information
    a = information.sum() ** 2 - bound * information @ information
    b = bound * left @ information
    c = bound * left @ left
    ends = (-b + np.array([-1, 1]) * np.sqrt(b**2 + a * c)) / a if a > 0 else np.array([-np.inf, np.inf])
    p = special.chdtrc(1, scores.sum() ** 2 / (scores @ scores)) if scores.any() else 1.0
    return _Slope(best, best + ends[0], best + ends[1], p)
