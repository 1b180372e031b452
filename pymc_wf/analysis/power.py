"""wf.power: how likely a planned study is to detect selection, and how well it would measure it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from pymc_wf.analysis.simulate import Simulator
from pymc_wf.model import checks
from pymc_wf.model.process import Floats
from pymc_wf.scanning.scan import scan
from pymc_wf.study import refusals
from pymc_wf.study.model import Model
from pymc_wf.study.options import NumberOrPrior, Options
from pymc_wf.study.progress import tracking

# The usual values of s, as changes in the log odds over the study.
USUAL_SWEEPS = (0, 0.25, 0.5, 0.75, 1, 1.5, 2, 3, 4, 6)


def power(
    design: pd.DataFrame,
    *,
    s: Sequence[float] | np.ndarray | None = None,
    s_slope: Sequence[float] | np.ndarray | None = None,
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
    s_slope : list of numbers
        With an `environment` these are tried, and tested, in place of `s`. That is then one number, by
        default whichever makes selection 0 on average.
    loci : int
        For each value.
    alpha : float
        The p-value below which selection counts as detected; for a genome, try 5e-8.

    Returns
    -------
    DataFrame by `s` or `s_slope`. `power` is the share of all the loci that were detected, and `power_error`
    its standard error.
    `interval_width` is the median width of the 95% interval, and `coverage` how often it held s.
    """
    stated = Options(**options)
    for engine in (refusals.SCAN, refusals.POWER):
        engine.check(stated)
    checks.require("`alpha`", alpha, 0 < alpha < 1, "give a probability such as 0.05.")
    simulator = Simulator(design, stated, start_frequency)
    rng = np.random.default_rng(random_seed)
    name, tried = _trials(simulator.model, s, s_slope)
    with tracking(progressbar) as tracker:
        blocks = [
            simulator.draw(own["s"], own["s_slope"], loci, rng)
            for own in tracker.follow(tried, "Simulations", len(tried))
        ]
    # These loci are not a genome: nothing is to be learnt from them, and no single one matters.
    found = scan(blocks, learn=False, redo_below=0, progressbar=progressbar, **options)
    values = pd.Index([own[name] for own in tried], name=name)
    rows = [
        _detection(found.iloc[k * loci : (k + 1) * loci], name, value, alpha)
        for k, value in enumerate(values)
    ]
    return pd.DataFrame(rows, values).assign(alpha=alpha)


def _trials(model: Model, s: object, s_slope: Any) -> tuple[str, list[dict[str, Any]]]:
    """The coefficient that is tested, and the coefficients of each simulation."""
    environment = model.selection.environment
    usual = np.array(USUAL_SWEEPS) * model.options.ploidy * model.study.unit_s
    if environment is None:
        return "s", [{"s": value, "s_slope": s_slope} for value in _values("s", s, usual)]
    if len(environment.variables) > 1:
        refusals.SCAN.check(model.options, [refusals.SEVERAL_ENVIRONMENTS])
    if s is not None and checks.finite("`s`", s).size != 1:
        raise ValueError(
            f"`s` is {s!r:.80}, but with an `environment` the values to try are `s_slope`; give one s."
        )
    [mean], [sd] = environment.moments(model.study)
    return "s_slope", [
        {"s": -slope * mean if s is None else checks.finite("`s`", s).item(), "s_slope": slope}
        for slope in _values("s_slope", s_slope, usual / sd)
    ]


def _values(option: str, given: object, usual: Floats) -> Floats:
    return np.unique(
        [float(f"{value:.2g}") for value in usual] if given is None else checks.finite(f"`{option}`", given)
    )


def _detection(scanned: pd.DataFrame, name: str, truth: float, alpha: float) -> dict[str, float]:
    detected = (scanned["p_value"] < alpha).mean()
    fitted = scanned.dropna(subset=name)
    low, high = fitted[f"{name}_low"], fitted[f"{name}_high"]
    return {
        "power": detected,
        "power_error": np.sqrt(detected * (1 - detected) / len(scanned)),
        "interval_width": (high - low).median(),
        "coverage": ((low <= truth) & (truth <= high)).mean(),
    }
