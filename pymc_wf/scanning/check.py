"""The check of a finished scan's p-values in each band of frequency, and what to do if they fail it.

Sweeps put a few loci in the far tail, so that tail says little of the null. The check looks for an excess
that sweeps would not give: one in the bulk of the loci, or one that rare alleles have and common ones lack.
"""

import logging
import math
from collections.abc import Mapping

import pandas as pd
from scipy import special

from pymc_wf.scanning.results import COMMON, LOCI_FOR_INFLATION, RARE_BANDS, Tally
from pymc_wf.scanning.scores import BAND_EDGES

log = logging.getLogger("pymc_wf")

BULK = 0.05  # the p-value below which a twentieth of the loci fall: far more than are selected
TAIL = 0.001  # the least that a band of some thousands of loci can check
LEVELS = BULK, 0.01, TAIL
MAX_INFLATION = 1.15  # which triples the false positives at p = 1e-4
MAX_EXCESS = 1.5  # in the bulk; sweeps would have to move one locus in 40 to give it
MAX_RARE_EXCESS = 3.0  # in the tail, over both the nominal rate and that of the common alleles
CHANCE = 1e-4  # of an excess that is reported, if the loci are unlinked


def log_check(tally: Tally, settings: Mapping[str, object]) -> None:
    inflation = tally.inflation()
    if not settings["learn"]:
        return
    if inflation is None:
        log.info("With under %d common alleles, the p-values cannot be checked.", LOCI_FOR_INFLATION)
        return
    log.info(
        "Inflation at minor frequencies of %s or more: %.2f (1 if the p-values hold).\n"
        "Loci below each p-value, as a multiple of what chance gives; for rare alleles it may be under "
        "1:\n%s",
        f"{COMMON:.0%}",
        inflation,
        _table(tally),
    )
    if failing := _failing(tally, inflation):
        where = ", ".join(_name(band) for band in failing)
        log.warning(
            "Warning: too many p-values are small, at minor frequencies of %s. %s", where, _advice(settings)
        )


def _name(band: int) -> str:
    return f"{100 * BAND_EDGES[band]:g}-{BAND_EDGES[band + 1]:.0%}"


def _below(counts: pd.Series, level: float) -> float:
    return float(counts.to_numpy()[counts.index.to_numpy(float) > -math.log10(level)].sum())


def _table(tally: Tally) -> str:
    rows = {
        _name(band): [f"{counts.sum():,.0f}"]
        + [f"{_below(counts, level) / (level * counts.sum()):.2f}" for level in LEVELS]
        for band, counts in enumerate(tally.bands)
        if counts.sum()
    }
    table = pd.DataFrame(list(rows.values()), list(rows), ["loci", *(f"p < {level:g}" for level in LEVELS)])
    return table.rename_axis(columns="minor frequency").to_string()


def _exceeds(counts: pd.Series, level: float, rate: float, factor: float) -> bool:
    """Whether the loci below `level` are more than `factor` times this `rate`, and not by chance."""
    found = _below(counts, level)
    expected = rate * counts.sum()
    return bool(found > factor * expected and special.pdtrc(found - 1, expected) < CHANCE)


def _failing(tally: Tally, inflation: float) -> list[int]:
    # The median of L chi-square values has a relative standard error of 2.33/√L.
    inflated = inflation > max(MAX_INFLATION, 1 + 3 * 2.33 / math.sqrt(tally.common.sum()))
    tail_rate = max(TAIL, _below(tally.common, TAIL) / tally.common.sum())
    return [
        band
        for band, counts in enumerate(tally.bands)
        if counts.sum()
        and (
            _exceeds(counts, BULK, BULK, MAX_EXCESS)
            or (_exceeds(counts, TAIL, tail_rate, MAX_RARE_EXCESS) if band < RARE_BANDS else inflated)
        )
    ]


def _advice(settings: Mapping[str, object]) -> str:
    outliers = "p_outlier says which loci stand out from the rest."
    lasting = settings.get("lasting_share")
    estimate = settings.get("Ne_estimate")
    if settings.get("one_region"):
        return "These loci are one region, so one sweep could have moved them all; only a genome can tell."
    if settings.get("shared_change") and lasting is None:
        return f"The replicates share their change, whether by selection or by history. {outliers}"
    if settings.get("mostly_selected") or (isinstance(lasting, float) and lasting > 0.5):
        return (
            "Many loci keep moving one way, as those do that are selected or linked to selected ones, or "
            f"that steady migration moves. A smaller Ne would only hide that; {outliers}"
        )
    if isinstance(estimate, Mapping) and settings.get("size_contradicted"):
        return f"The size that was given is too large; the loci give {estimate['Ne']:,.0f}."
    return f"Either many loci are selected or linked to selected ones, or a cause is not modelled. {outliers}"
