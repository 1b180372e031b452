"""wf.power: how likely a planned study is to detect selection, and how well it would measure it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from pymc_wf.analysis.simulate import Simulator
from pymc_wf.model import checks
from pymc_wf.scanning.scan import scan
from pymc_wf.study import refusals
from pymc_wf.study.options import NumberOrPrior, Options
from pymc_wf.study.progress import tracking

# The usual values of s, as changes in the log odds over the study.
USUAL_SWEEPS = (0, 0.25, 0.5, 0.75, 1, 1.5, 2, 3, 4, 6)


def power(
    design: pd.DataFrame,
    *,
    s: Sequence[float] | np.ndarray | None = None,
    start_frequency: NumberOrPrior = "Uniform(0.1, 0.9)",
    loci: int = 1000,
    alpha: float = 0.05,
    random_seed: int | np.random.Generator | None = None,
    progressbar: bool = True,
    **options: Any,
) -> pd.DataFrame:
    """Simulate loci under each value of s, scan them, and count how often selection is detected.

    Parameters
    ----------
    design, start_frequency, **options
        As for :func:`simulate`, with the options that :func:`scan` takes.
    s : list of numbers
        By default ten values, from 0 to one that would take an allele from 5% to 95% over the study.
    loci : int
        For each value.
    alpha : float
        The p-value below which selection counts as detected; for a genome, try 5e-8.

    Returns
    -------
    DataFrame by `s`. `power` is the share of all the loci that were detected, and `power_error` its standard
    error. `interval_width` is the median width of the 95% interval, and `coverage` how often it held s.
    """
    stated = Options(**options)
    for engine in (refusals.SCAN, refusals.POWER):
        engine.check(stated)
    checks.require("`alpha`", alpha, 0 < alpha < 1, "give a probability such as 0.05.")
    simulator = Simulator(design, stated, start_frequency)
    rng = np.random.default_rng(random_seed)
    if s is None:
        s = [float(f"{sweep * stated.ploidy * simulator.model.study.unit_s:.2g}") for sweep in USUAL_SWEEPS]
    values = np.unique(checks.finite("`s`", s))
    with tracking(progressbar) as tracker:
        blocks = [
            simulator.draw(value, None, loci, rng)
            for value in tracker.follow(values, "Simulations", len(values))
        ]
    # These loci are not a genome: nothing is to be learnt from them, and no single one matters.
    found = scan(blocks, learn=False, redo_below=0, progressbar=progressbar, **options)
    rows = [_detection(found.iloc[k * loci : (k + 1) * loci], value, alpha) for k, value in enumerate(values)]
    return pd.DataFrame(rows, pd.Index(values, name="s")).assign(alpha=alpha)


def _detection(scanned: pd.DataFrame, truth: float, alpha: float) -> dict[str, float]:
    detected = (scanned["p_value"] < alpha).mean()
    fitted = scanned.dropna(subset="s")
    return {
        "power": detected,
        "power_error": np.sqrt(detected * (1 - detected) / len(scanned)),
        "interval_width": (fitted["s_high"] - fitted["s_low"]).median(),
        "coverage": ((fitted["s_low"] <= truth) & (truth <= fitted["s_high"])).mean(),
    }
