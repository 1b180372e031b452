"""Whether a few wrong calls would change the answer of a fit that assumed there were none.

One miscalled carrier can move an allele's birth by thousands of years. So the fit is repeated, roughly, with
a plausible error rate, and the second answer is kept wherever it differs.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from pymc_wf.analysis.direct import Scores
from pymc_wf.analysis.likelihood import Likelihood
from pymc_wf.analysis.locus import Locus
from pymc_wf.integration import IntegrationError, integrate
from pymc_wf.readers.samples import ERROR_ROLES
from pymc_wf.study.options import is_prior
from pymc_wf.study.progress import Tracker

PLAUSIBLE_ERROR_RATE = 0.005  # about that of filtered ancient-DNA calls
DRAWS = 400
_LEVELS = [0.025, 0.5, 0.975]


def answer_with_errors(likelihood: Likelihood, posterior: Any, rng: Any, tracker: Tracker) -> dict[str, Any]:
    """Attributes that hold the second answer's 95% interval and median, if they differ much from the first's.

    It is asked of a new mutation, and of a fit whose one parameter is s; there it costs little.
    """
    locus, options = likelihood.locus, likelihood.locus.options
    single = list(locus.priors) == ["s"] and not locus.shape("s")
    errors = locus.observed.errors is not None or any(
        is_prior(rate := getattr(options, name)) or rate for name in ERROR_ROLES
    )
    if errors or options.lead_prior or not (single or (options.born and not options.date_ranges)):
        return {}
    doubting = Locus(locus.table, replace(options, error_rate=PLAUSIBLE_ERROR_RATE, window=None))
    scores = Scores(Likelihood(doubting, likelihood.founders))
    try:
        draws = scores.parameters(integrate(scores.target(tracker), DRAWS, rng).points)
    except IntegrationError:
        return {}
    draws |= doubting.derived(draws)
    second = {
        name: np.quantile(draws[name], _LEVELS)
        for name in ("s", "birth")
        if name in draws and draws[name].ndim == 1
    }
    for name, (low, median, high) in second.items():
        # An end of a long-tailed interval is noisy, so only the median and the near end are compared.
        first, near = np.quantile(posterior[name], _LEVELS), 0 if median - low < high - median else 2
        scale = np.ptp(np.quantile(posterior[name], [0.16, 0.84]))
        if abs(median - first[1]) > scale / 2 or abs(second[name][near] - first[near]) > scale / 2:
            return {
                "doubted_error_rate": PLAUSIBLE_ERROR_RATE,
                **{f"doubted_{k}": v for k, v in second.items()},
            }
    return {}
