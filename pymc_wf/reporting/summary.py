"""A posterior as a table. Only the result is needed, not its model."""

import numpy as np
import pandas as pd

from pymc_wf.model.process import Floats
from pymc_wf.reporting.convergence import mixing_of
from pymc_wf.reporting.estimates import Quantity, differences, estimates
from pymc_wf.reporting.lineages.tables import is_lineages, summarize_lineages
from pymc_wf.reporting.results import Result, made_by_fit

COLUMNS = ["mean", "sd", "median", "low", "high", "p_positive", "ess", "r_hat", "unit", "bound"]


def summarize(idata: Result) -> pd.DataFrame:
    """A row for each parameter: moments, median, central 95% interval, P(> 0) and convergence.

    For a result of :func:`fit` each s is followed by the relative fitness e^s, `allele` names the allele
    that they describe, and `bound` is filled in where the counts give no more. For a model of your own there
    is a row for each element of every variable but the paths.
    """
    if is_lineages(idata):
        return summarize_lineages(idata)
    listed = [row for own in (*estimates(idata), *differences(idata)) for row in (own, own.fitness) if row]
    labels = pd.Index([row.label for row in listed], name="parameter", dtype=str)
    table = pd.DataFrame([_row(row) for row in listed], labels, COLUMNS)
    if made_by_fit(idata):
        return table.assign(allele=idata["posterior"].attrs.get("allele", ""))
    return table.drop(columns=["unit", "bound"])


def quantiles(draws: np.ndarray) -> Floats:
    """The low end of the central 95% interval, the median, and the high end."""
    return np.quantile(draws.astype(float), [0.025, 0.5, 0.975])


def _row(estimate: Quantity) -> dict[str, float | str]:
    draws = estimate.draws
    low, median, high = quantiles(draws)
    return {
        "mean": draws.mean(),
        "sd": draws.std(),
        "median": median,
        "low": low,
        "high": high,
        "p_positive": float(np.mean(draws > 0)) if estimate.signed else np.nan,
        **mixing_of(draws)._asdict(),
        "unit": estimate.about.unit,
        "bound": "" if estimate.bounds is None else _bound(*estimate.bounds),
    }


def _bound(low: float, high: float) -> str:
    if np.isfinite(low):
        return f"above {low:.4g}"
    return f"below {high:.4g}" if np.isfinite(high) else "none"
