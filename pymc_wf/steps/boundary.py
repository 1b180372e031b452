"""Refusing an observation model that is undefined at a frequency of exactly 0 or 1 that the path may have.

PyMC gives ``BetaBinomial(alpha=kappa * x, ...)`` probability 0 at x = 0 even for a count of 0. That would
silently rule out a birth after the sample, or the allele's loss.
"""

import numpy as np

from pymc_wf.chain.log_density import LogDensity
from pymc_wf.model.process import Floats

# For each boundary: two frequencies next to it, and the θ below which a path near it often rounds to it.
_BOUNDARIES = ((0, 1e-300, 1e-200, 0.004), (1, 1 - 2.0**-52, 1 - 2.0**-50, 0.08))


def check_boundaries(model: LogDensity, inputs: Floats, names: list[str | None]) -> None:
    """`names` has the variable that each term belongs to, or None for one that may forbid what it likes."""
    first, is_local = model.term_spans[:, 0], np.equal(*model.place_spans.T)
    sizes = [path.size for path in model.paths]

    def terms(x: float) -> Floats:
        return model.function(np.append(np.full(sum(sizes), x), inputs[sum(sizes) :]))[0][: len(names)]

    for end, nearest, near, small in _BOUNDARIES:
        with np.errstate(invalid="ignore"):
            allowed = np.abs(terms(nearest) - terms(near)) < 1e-3  # else the data keep the path away
        excluded = np.bincount(first[is_local & ~allowed], minlength=sum(sizes)) > 0
        reachable = []
        for path, law, away in zip(
            model.paths, model.laws(inputs), np.split(excluded, np.cumsum(sizes)), strict=False
        ):
            away, rate = away.reshape(path.loci, -1), (law.theta[:, end::2] * law.rho).min(axis=1)[:, None]
            not_yet = (np.cumsum(away, axis=1) == 0) & (
                (path.born and end == 0) | (rate > 0) & (rate < small)
            )
            never_again = (np.cumsum(away[:, ::-1], axis=1)[:, ::-1] == 0) & (rate < small)
            reachable.append((not_yet | never_again).ravel())
        suspects = np.flatnonzero(is_local & allowed & ~np.isfinite(terms(end)))
        for term in suspects[np.concatenate(reachable)[first[suspects]]]:
            if names[term] is not None:
                raise ValueError(
                    f"{names[term]} is undefined where the WrightFisherPath is exactly {end}, as it may be "
                    "for these data, and PyMC would count that as impossible; give it a frequency that stays "
                    "inside, such as 1e-9 + (1 - 2e-9) * x, or an error rate."
                )
