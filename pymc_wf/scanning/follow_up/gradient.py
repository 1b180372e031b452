"""A trait's selection gradient, from the estimates of s at its loci.

If log fitness rises by g for each unit of a trait, and a copy of an allele adds β to the trait, the allele's
s is in proportion to β. So s is regressed on β, each locus weighted by its information.

The error comes from blocks of the genome, which are far longer than linkage reaches. At a gradient g, block b
has the score U_b(g) = Σ information × β × (s − gβ). The test is Σ U_b / √Σ U_b², whose tails are no heavier
than the normal's if the blocks are independent and symmetric, however unequal they are. So one sweep cannot
make a trait significant, and B blocks cannot give a score above √B. The interval is the gradients that this
test accepts.

**Effects that go with frequency**, as when risk alleles are rare, give neutral loci a gradient. A neutral
allele that is rare today has more often fallen than risen; one that was rare at the start, and is common
enough to be used, has more often risen; and the law of the start pulls on each estimate. No covariate mends
that, since the data cannot say which date's frequency the effects go with. But it is bounded. The false
gradient is the product of two correlations: β's with the frequency of that date, and that frequency's with s.
The first is measured at the start, before selection can have made it. The second is measured at the first and
the last date, and those between give less. So neutrality is a range of gradients, which is all but 0 for most
traits. The test is against its nearer end, and the interval is widened by it.
"""

import numpy as np
import pandas as pd
from scipy import special

from pymc_wf.model.process import Floats, Ints

# a and z are the frequencies at the first and the last date, less a half.
PRODUCTS = "ββ", "βs", "βa", "aa", "as", "zz", "zs"


def block_sums(trait: Ints, block: Ints, beta: Floats, loci: pd.DataFrame) -> pd.DataFrame:
    """By trait and block. `loci` has a row for each effect, with `s`, `information`, `first` and `last`."""
    values = {
        "β": beta,
        "s": loci["s"].to_numpy(),
        "a": loci["first"].to_numpy() - 0.5,
        "z": loci["last"].to_numpy() - 0.5,
    }
    weight = loci["information"].to_numpy()
    products = pd.DataFrame({name: weight * values[name[0]] * values[name[1]] for name in PRODUCTS})
    return products.groupby([trait, block]).sum()


def gradient_of(sums: pd.DataFrame, level: float) -> dict[str, float]:
    """From one trait's sums."""
    scores = sums["βs"].to_numpy()
    information = sums["ββ"].to_numpy()
    if not information.sum() > 0:
        return {}
    best = scores.sum() / information.sum()
    below, above = _reach(scores - best * information, information, level)
    least, most = _neutral_range(sums)
    left = scores - np.clip(best, least, most) * information
    return {
        "gradient": best,
        "low": best + below - most,
        "high": best + above - least,
        "p_value": special.chdtrc(1, left.sum() ** 2 / (left @ left)) if left.any() else 1.0,
        "blocks": (information > 0).sum(),
        "neutral_low": least,
        "neutral_high": most,
    }


def _reach(left: Floats, information: Floats, level: float) -> Floats:
    """The ends of the interval, less the estimate. `left` is each block's score at the estimate."""
    # The test accepts the estimate plus d where a d² + 2 b d − c ≤ 0.
    bound = special.chdtri(1, 1 - level)
    a = information.sum() ** 2 - bound * information @ information
    b = bound * left @ information
    c = bound * left @ left
    return (-b + np.array([-1, 1]) * np.sqrt(b**2 + a * c)) / a if a > 0 else np.array([-np.inf, np.inf])


def _neutral_range(sums: pd.DataFrame) -> tuple[float, float]:
    """The least and the greatest gradient that the effects' dependence on frequency could give."""
    total = dict(zip(sums.columns, sums.to_numpy().sum(axis=0), strict=True))
    each = sums["βa"].to_numpy()
    beyond_chance = total["βa"] ** 2 - each @ each
    if beyond_chance <= 0:
        return 0.0, 0.0
    correlation = np.copysign(np.sqrt(beyond_chance / (total["ββ"] * total["aa"])), total["βa"])
    gradients = [correlation * total[f"{date}s"] / np.sqrt(total["ββ"] * total[2 * date]) for date in "az"]
    return min(0.0, *gradients), max(0.0, *gradients)
