"""Selection on traits: the scan's estimates of s, regressed on each trait's effects.

A scan takes the axes of ancestry as random effects, which leaves a little of the ancestry in each s. That is
harmless at one locus, but a GWAS with any stratification adds it up over thousands. So the loci that have an
effect are fitted afresh, with the axes left free. They are fitted once, however many traits there are.
"""

import logging
from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse, special
from threadpoolctl import threadpool_limits

from pymc_wf.model import checks
from pymc_wf.model.process import Floats, Ints
from pymc_wf.model.units import Population
from pymc_wf.readers.blocks import Block
from pymc_wf.readers.effects import GivenEffects, read_effects
from pymc_wf.readers.sheets.sheet import some
from pymc_wf.scanning.follow_up.gradient import block_sums, gradient_of
from pymc_wf.scanning.follow_up.matching import FATES, USED, Matcher, Matches
from pymc_wf.scanning.follow_up.peaks import REACH_IN_POOLS
from pymc_wf.scanning.follow_up.trait_scores import TraitScores
from pymc_wf.scanning.hypotheses.structured import StructuredTest
from pymc_wf.scanning.inputs.counts import CellCounts
from pymc_wf.scanning.inputs.parts import Data, read_part
from pymc_wf.scanning.learning.survey import Survey
from pymc_wf.scanning.plan import ScanPlan, ScanSettings, make_plan
from pymc_wf.scanning.running.rows import Scanned, with_progress
from pymc_wf.scanning.scan import Running, survey_of
from pymc_wf.study.options import take
from pymc_wf.study.refusals import RefusalError

log = logging.getLogger("pymc_wf")

RAREST = 0.05  # the least minor frequency; a rarer allele's likelihood is far from a normal curve
LOCI_A_BLOCK = 0.01  # as a share of the data's, if they have no positions
FEW_BLOCKS = 20  # with fewer, no p-value can be below 1e-5
# Only each locus's estimate and interval are used, and the blocks give the error.
ESTIMATES_ONLY = {"calibrate": False, "check_batches": False, "redo_below": 0.0, "level": ScanSettings.level}
REFUSED = {
    "by": "it tests one gradient; give each group its own run",
    "environment": "it tests a constant gradient; give each period its own run, with `window`",
    "checkpoint": "it saves nothing as it goes; leave it out",
}
COLUMNS = "gradient", "low", "high", "p_value", "blocks", "neutral_low", "neutral_high"


def polygenic(
    data: Data,
    effects: GivenEffects,
    population: Population | None = None,
    *,
    block_size: float = REACH_IN_POOLS,
    level: float = 0.95,
    **options: Any,
) -> pd.DataFrame:
    """Estimate and test the selection gradient of each trait.

    Parameters
    ----------
    data, population, **options
        As in :func:`scan`. Give the whole genome, since the background is learned from it.
    effects : DataFrame, path, or list of paths
        `rsid`, or `chromosome` and `base_pair_location`; `effect_allele`, `other_allele` and `beta`; and
        `trait` if there are several. Files of the GWAS Catalog and the PGS Catalog are read as they are.
    block_size : float
        Base pairs. Blocks of this length are taken to be independent.
    level : float
        Of the interval.

    Returns
    -------
    DataFrame with a row for each `trait`: its `gradient`, which is s for a unit of effect; `low`, `high` and
    `p_value`; the `blocks` that they rest on; `neutral_low` and `neutral_high`, the gradients that neutral
    loci could give if the effects go with frequency; and how many effects were `used`, or were not and why.
    ``attrs["scores"]`` has each trait's score through time, and ``attrs["settings"]`` what was learned.
    """
    checks.require("level", level, 0 < level < 1, "give a probability such as 0.95.")
    checks.require("block_size", block_size, block_size >= 1, "give a number of base pairs.")
    running = take(Running, options)
    for name, reason in REFUSED.items():
        if options.pop(name, None) is not None:
            raise RefusalError(f"A test of traits cannot take `{name}`: {reason}.")
    matcher = Matcher(read_effects(effects))
    traits = matcher.effects["trait"].cat.categories
    with threadpool_limits(1):
        survey, settings = survey_of(data, population, options | ESTIMATES_ONLY, running)
        plan, record = make_plan(survey, settings, running.workers)
        plan = _with_free_axes(plan)
        scores = TraitScores(plan.panel, len(traits), survey.options.ploidy)
        fitted = _fitted(survey, plan, matcher, scores, running, block_size)
        pieces = [part.rows for part in with_progress(fitted, survey.parts.total, running.progressbar)]
    matcher.check_build()
    tally = matcher.tally()
    _log_fates(tally)

    sums = pd.concat(pieces).groupby(level=[0, 1]).sum()
    found = {trait: gradient_of(own, level) for trait, own in sums.groupby(level=0)}
    table = pd.DataFrame([found.get(trait, {}) for trait in range(len(traits))], columns=COLUMNS, dtype=float)
    table["blocks"] = table["blocks"].fillna(0).astype(int)
    table = pd.concat([pd.DataFrame({"trait": traits}), table, tally], axis=1)
    _warn_of_lost_power(table)
    used = plan.panel.cells >= 0
    dates = np.zeros(len(plan.panel.times))
    dates[plan.panel.cells[used] % len(dates)] = survey.parts.samples["time"].to_numpy(float)[used]
    table.attrs["scores"] = {
        traits[trait]: scores.course(trait, dates).to_dict("list")
        for trait in np.flatnonzero(scores.variance).tolist()
    }
    table.attrs["settings"] = record | {"block_size": block_size, "level": level}
    return table


def _with_free_axes(plan: ScanPlan) -> ScanPlan:
    panel = plan.panel
    if panel.axes is None:
        return plan
    free = (panel.axes - panel.axes.mean(axis=0)) / panel.axes.std(axis=0)
    panel = replace(
        panel, axes=None, covariates=free if panel.covariates is None else np.hstack([panel.covariates, free])
    )
    tests = {}
    for kind, test in plan.tests.items():
        assert isinstance(test.hypothesis, StructuredTest)
        tests[kind] = replace(test, hypothesis=replace(test.hypothesis, panel=panel))
    return replace(plan, panel=panel, tests=tests)


def _fitted(
    survey: Survey, plan: ScanPlan, matcher: Matcher, scores: TraitScores, running: Running, block_size: float
) -> Iterator[Scanned[pd.DataFrame]]:
    """Each part's sums by trait and block. The parts are read and matched here, and fitted by the workers."""
    waiting: deque[tuple[Matches, Ints, int]] = deque()
    blocks = _Blocks(block_size, survey.parts.total or len(survey.counts))

    def tasks() -> Iterator[tuple[ScanPlan, Block]]:
        for part in survey.parts:
            block, fault = read_part(part)
            if fault:
                raise fault
            if block is None:
                continue
            matches = matcher.match(block.loci)
            rows = np.unique(matches.locus)
            own = block.take(rows)
            counts = plan.panel.arrange(own.n, own.count, own.likelihoods)
            common = counts.minor_frequency() >= RAREST
            rows = rows[common]
            kept = np.isin(matches.locus, rows)
            matches = Matches(
                np.searchsorted(rows, matches.locus[kept]),
                matches.effect[kept],
                matches.trait[kept],
                matches.beta[kept],
            )
            if len(rows):
                shape = len(scores.variance), len(rows)
                scores.add(
                    sparse.csr_array((matches.beta, (matches.trait, matches.locus)), shape), counts[common]
                )
            waiting.append((matches, blocks.of(block.loci)[rows], len(block.n)))
            yield plan, own.take(common)

    for loci in running.workers.map(_estimates, tasks()):
        matches, numbers, read = waiting.popleft()
        kept = loci["information"].to_numpy()[matches.locus] > 0
        rows = matches.locus[kept]
        matcher.fates[matches.effect[kept]] = USED
        yield Scanned(
            block_sums(matches.trait[kept], numbers[rows], matches.beta[kept], loci.iloc[rows]),
            read,
            "",
            None,
        )


def _estimates(plan: ScanPlan, block: Block) -> pd.DataFrame:
    """A locus's information is that of a normal curve with its interval; 0 if that is open, or NaN."""
    if not len(block.n):
        return pd.DataFrame(columns=["s", "information", "first", "last"], dtype=float)
    rows = plan.rows(block)
    width = 2 * special.ndtri((1 + plan.settings.level) / 2)
    first, last = _ends(plan.panel.times, plan.panel.arrange(block.n, block.count, block.likelihoods))
    information = (width / (rows["s_high"] - rows["s_low"])) ** 2
    return rows[["s"]].assign(information=information, first=first, last=last)


def _ends(times: Floats, counts: CellCounts) -> Floats:
    """Each locus's frequency at the first and the last date, by a straight line through its calls."""
    powers = np.vander((times - times[0]) / np.ptp(times), 3, increasing=True)
    calls, mean, square = (counts.n.sum(axis=1) @ powers).T
    found, product = (counts.found.sum(axis=1) @ powers[:, :2]).T
    slope = (calls * product - mean * found) / np.maximum(calls * square - mean**2, 1e-12)
    first = (found - slope * mean) / calls
    return np.array([first, first + slope])


class _Blocks:
    """Numbers the blocks of the genome. Loci with no positions are taken to be in order."""

    def __init__(self, size: float, loci: int) -> None:
        self.size = size
        self.run = max(int(LOCI_A_BLOCK * loci), 1)
        self.seen = 0
        self.numbers: dict[tuple[str, float], int] = {}

    def of(self, loci: pd.DataFrame) -> Ints:
        places = loci.reindex(columns=["chrom", "pos"])
        along = places["pos"].to_numpy(float, na_value=np.nan) // self.size
        in_order = -1 - (self.seen + np.arange(len(loci))) // self.run
        self.seen += len(loci)
        keys = pd.MultiIndex.from_arrays(
            [places["chrom"].map(str), np.where(np.isnan(along), in_order, along)]
        )
        codes, distinct = keys.factorize()
        return np.array([self.numbers.setdefault(key, len(self.numbers)) for key in distinct])[codes]


def _warn_of_lost_power(table: pd.DataFrame) -> None:
    if few := (table["blocks"] < FEW_BLOCKS).sum():
        log.warning(
            "Warning: %d of the traits have effects in under %d blocks of the genome, so little power.",
            few,
            FEW_BLOCKS,
        )
    plain = (table["low"] + table["neutral_high"] > 0) | (table["high"] + table["neutral_low"] < 0)
    if (doubted := plain & (table["low"] <= 0) & (table["high"] >= 0)).any():
        log.warning(
            "Warning: the effects on %s go with their alleles' frequencies, so that neutral loci could give "
            "the gradient; see `neutral_low` and `neutral_high`.",
            some(table["trait"][doubted]),
        )


def _log_fates(tally: pd.DataFrame) -> None:
    totals = tally.sum()
    told = ", ".join(f"{totals[fate]:,} {fate.replace('_', ' ')}" for fate in FATES[::-1] if totals[fate])
    if not totals["used"]:
        raise ValueError(
            f"No effect can be used ({told}); give effects with alleles, and with the data's IDs or "
            "positions on its genome build."
        )
    log.info("Effects: %s.", told)
