"""Whether a few wrong calls would change the answer of a fit that assumed there were none.

One miscalled carrier can move an allele's birth by thousands of years. So the fit is repeated, roughly, with
a plausible error rate, and the second answer is kept wherever it differs.
"""

import numpy as np
import xarray as xr

from pymc_wf.analysis.engines import LEVELS, ROUGH_DRAWS, integrate_model
from pymc_wf.analysis.likelihood import Likelihood
from pymc_wf.integration import IntegrationError
from pymc_wf.model.process import Floats
from pymc_wf.study.model import Model
from pymc_wf.study.progress import Tracker
from pymc_wf.study.terms.term import Record

PLAUSIBLE_ERROR_RATE = 0.005  # about that of filtered ancient-DNA calls


def answer_with_errors(
    model: Model, posterior: xr.Dataset, rng: np.random.Generator, tracker: Tracker
) -> Record:
    """Attributes that hold the second answer's 95% interval and median, if they differ much from the first's.

    It is asked of a new mutation, and of a fit whose one parameter is s; there it costs little. A given
    `lead_prior` would change its meaning, as with errors the lead runs to the last sample.
    """
    options = model.options
    single = list(model.priors) == ["s"] and not model.shape("s")
    dated_birth = options.born and not options.date_ranges and options.lead_prior is None
    if not (model.calls.assumes_no_errors and (single or dated_birth)):
        return {}
    doubting = model.changed(error_rate=PLAUSIBLE_ERROR_RATE, error_towards=None, error_away=None)
    try:
        draws = integrate_model(Likelihood(doubting), ROUGH_DRAWS, rng, tracker).draws
    except IntegrationError:
        return {}
    draws |= doubting.derived(draws)
    second = {
        name: np.quantile(draws[name], LEVELS)
        for name in ("s", "birth")
        if name in draws and draws[name].ndim == 1
    }
    if not any(_differs(posterior[name].values, answer) for name, answer in second.items()):
        return {}
    return {"doubted_error_rate": PLAUSIBLE_ERROR_RATE} | {f"doubted_{name}": second[name] for name in second}


def _differs(first: Floats, second: Floats) -> bool:
    """By a standard deviation, in the median or at the near end; the end of a long tail is too noisy."""
    low, median, high = second
    near = 0 if median - low < high - median else 2
    spread = np.ptp(np.quantile(first, [0.16, 0.84])) / 2
    return bool((abs(second - np.quantile(first, LEVELS))[[1, near]] > spread).any())
