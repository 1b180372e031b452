"""A scan's independent signals, each with its extent, its members and its candidates."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from pymc_wf.model import checks
from pymc_wf.model.process import Floats, Ints
from pymc_wf.scanning.follow_up import signals
from pymc_wf.scanning.follow_up.candidates import credible_set, probabilities
from pymc_wf.scanning.follow_up.linkage import Linkage, linkage_of
from pymc_wf.scanning.follow_up.regions import GivenSettings, Rereading, check_results, settings_of
from pymc_wf.scanning.inputs.parts import Data
from pymc_wf.scanning.results import threshold
from pymc_wf.scanning.scores import LEAST_P, to_score

log = logging.getLogger("pymc_wf")

LEVEL = 0.95  # of a set of candidates, by convention
FOLLOWED = 0.01  # loci with a larger p-value are not read again: they are neither members nor candidates
# Base pairs, within which loci may be linked even if that does not show. A sweep in a large population spans
# about the first; one in an experiment, with few founders and few generations, about the second.
REACH_IN_PEOPLE = 1_000_000
REACH_IN_POOLS = 5_000_000
STRONGEST = 400  # loci of a region that are read again; as many more are taken from all along it
STRETCH = 100_000  # base pairs, each of which gives its strongest to those
BLURRED = 0.3  # the standard error of r at which two equal signals, though unlinked, are seldom told apart
UNEXPLAINED = 0.05  # the p-value of a further signal that is worth a note
# A cause, typed or not, seldom lies beyond the loci that have this share of the lead's score.
# It was chosen on simulated sweeps, and is tested on others.
FLANKS = 0.55

NO_PLACE = "no position, so linked loci are not joined"
POOR_LINKAGE = "linkage is poorly known, so this may be several signals, or one whose cause was not typed"
NOT_ALL = "the lead does not explain it all: there is a second signal, or the cause was not typed"
NOT_ALONE = "another peak is within reach, and one cause that was not typed could make both"
IF_TYPED = "if the cause was not typed, the candidates are only its proxies"  # which no data can rule out
ADDED = (
    "significant_loci",
    "start",
    "end",
    "p_conditional",
    "p_second",
    "candidates",
    "probabilities",
    "cause_start",
    "cause_end",
    "members",
    "note",
)
PLACES = "start", "end", "cause_start", "cause_end"


@dataclass(frozen=True)
class Region:
    """The loci of a stretch of chromosome that have small p-values, the strongest first."""

    loci: pd.DataFrame
    read: Ints  # those that are read again
    least: float  # the score that is significant

    @property
    def places(self) -> Floats:
        return self.loci["pos"].to_numpy(float)


def peaks(
    results: pd.DataFrame,
    data: Data,
    *,
    settings: GivenSettings = None,
    level: float = LEVEL,
    reach: float | None = None,
    tests: int | None = None,
) -> pd.DataFrame:
    """The independent signals among the loci that pass the 5% Bonferroni threshold, the strongest first.

    Parameters
    ----------
    results : DataFrame
        A scan's table.
    data
        What was scanned. Only loci with p below 0.01, near a significant one, are read.
    settings : path, optional
        The scan's settings.json, if `results` was read from a file.
    level : float
        The probability that a peak's candidates hold.
    reach : float, optional
        Base pairs. Loci further apart are unlinked unless the data clearly show otherwise. It is 1 Mb if the
        samples are individuals, and 5 Mb if not.
    tests : int, optional
        The loci tested, if `results` has only some of them.

    Returns
    -------
    The row of each signal's strongest locus, with its `significant_loci`, their `start`, `end` and names
    (`members`); `p_conditional`, given the region's other signals; `p_second`, for one more signal;
    `candidates` and their `probabilities`, parted by spaces; `cause_start` and `cause_end`, between which the
    cause lies even if it was not typed; and a `note`. docs/peaks.md explains them.
    """
    check_results(results)
    record = settings_of(results, settings)
    checks.require("level", level, 0 < level < 1, "give a probability such as 0.95.")
    checks.require("reach", reach, reach is None or reach >= 0, "give a number of base pairs.")
    checks.require("tests", tests, tests is None or tests >= 1, "give the number of loci tested.")
    limit = threshold(tests or int(results["p_value"].count()))
    return peaks_below(limit, results, partial(Rereading, data, record), level, reach)


def peaks_below(
    limit: float,
    results: pd.DataFrame,
    reread: Callable[[list[object]], Rereading],
    level: float = LEVEL,
    reach: float | None = None,
) -> pd.DataFrame:
    """Those among the loci with a p-value up to `limit`. `reread` takes the names of the loci to read."""
    followed = results[results["p_value"] <= max(FOLLOWED, limit)]
    followed.attrs = {}  # pandas would copy them at every step
    followed = followed.sort_values(["p_value", "log_likelihood_ratio"], ascending=[True, False])
    followed = followed.reset_index(drop=True)
    placed = followed.reindex(columns=["chrom", "pos"]).notna().all(axis=1)

    rows = {
        row: {"significant_loci": 1, "candidates": str(name), "members": str(name), "note": NO_PLACE}
        for row, name in followed.loc[~placed & (followed["p_value"] <= limit), "locus"].items()
    }
    regions = _regions(followed[placed], limit, max(reach or 0, REACH_IN_POOLS)) if placed.any() else []
    if regions:
        names = [region.loci["locus"].iloc[region.read].tolist() for region in regions]
        reading = reread([name for own in names for name in own])
        samples = None
        with threadpool_limits(1):
            for number, block in reading.regions(names):
                samples = samples or reading.samples_of(block)
                region = regions[number]
                if reach is None:
                    reach = REACH_IN_PEOPLE if samples.people else REACH_IN_POOLS
                linkage = linkage_of(samples, block).within(region.places[region.read], reach)
                rows |= _signals(region, linkage, samples.people, level, reach)
    added = pd.DataFrame(list(rows.values()), list(rows), ADDED).astype(dict.fromkeys(PLACES, "Int64"))
    if "pos" not in followed:
        added = added.drop(columns=list(PLACES))
    table = followed.join(added, how="inner").sort_index().reset_index(drop=True)
    if regions:
        _widen_to_next_loci(table, results)
    for note, count in table["note"].value_counts().items():
        log.info("At %d of the %d peaks: %s.", count, len(table), note)
    return table


def _widen_to_next_loci(table: pd.DataFrame, results: pd.DataFrame) -> None:
    """The cause may lie anywhere in the gap beyond the outermost of its proxies."""
    tested = results.loc[results["p_value"].notna() & results["pos"].notna(), ["chrom", "pos"]]
    tested.attrs = {}
    by_chrom = tested.groupby("chrom", observed=True)["pos"]
    for chrom, own in table.dropna(subset="cause_start").groupby("chrom", observed=True):
        places = np.sort(by_chrom.get_group(chrom).to_numpy(np.int64))
        before = np.searchsorted(places, own["cause_start"].to_numpy(np.int64), "left") - 1
        after = np.searchsorted(places, own["cause_end"].to_numpy(np.int64), "right")
        table.loc[own.index, "cause_start"] = places.take(before, mode="clip")
        table.loc[own.index, "cause_end"] = places.take(after, mode="clip")


def _regions(followed: pd.DataFrame, limit: float, gap: float) -> list[Region]:
    """Runs of significant loci with no gap of this size, and the loci within half of it."""
    regions = []
    for _, loci in followed.groupby("chrom", sort=False, observed=True):
        places = loci["pos"].to_numpy(float)
        hits = np.sort(places[loci["p_value"] <= limit])
        for run in np.split(hits, np.flatnonzero(np.diff(hits) > gap) + 1) if len(hits) else []:
            own = loci[(places > run[0] - gap / 2) & (places <= run[-1] + gap / 2)]
            rank = own.groupby(own["pos"] // STRETCH).cumcount().to_numpy()
            along = STRONGEST + np.argsort(rank[STRONGEST:], kind="stable")[:STRONGEST]
            read = np.union1d(np.arange(min(len(own), STRONGEST)), along)
            regions.append(Region(own, read, float(to_score(np.array(limit))) - 1e-9))
    return regions


def signed_scores(loci: pd.DataFrame) -> Floats:
    """Where groups are compared, the sign says whether they differ as they do at the first locus."""
    p = loci["p_value"].to_numpy(float)
    size = to_score(p)
    beyond = p <= LEAST_P
    size[beyond] = np.maximum(size, np.sqrt(2 * loci["log_likelihood_ratio"].to_numpy(float).clip(0)))[beyond]
    groups = loci.filter(regex=r"^s\[.*\]$").fillna(0.0).to_numpy(float)
    if not groups.size:
        return np.copysign(size, loci["s_slope" if "s_slope" in loci else "s"].to_numpy(float))
    differences = groups - groups.mean(axis=1, keepdims=True)
    return np.copysign(size, differences @ differences[0])


def _signals(
    region: Region, linkage: Linkage, people: bool, level: float, reach: float
) -> dict[object, dict[str, object]]:
    """The added columns of each lead, by its row."""
    scores = signed_scores(region.loci)
    names = region.loci["locus"].astype(str).to_numpy(object)
    z = scores[region.read]
    places = region.places[region.read]
    leads = signals.find_leads(z, linkage, region.least)
    owners = signals.assign(z, linkage, leads, places)
    # A locus that was not read goes with the nearest lead.
    owner_of_all = np.abs(region.places[:, None] - places[leads]).argmin(axis=1)
    owner_of_all[region.read] = owners
    pulls = signals.effects(z, linkage, leads) / linkage.spread[:, None]  # on each score, if r were 1

    rows: dict[object, dict[str, object]] = {}
    for number, lead in enumerate(leads):
        own = np.flatnonzero(owners == number)
        others = [other for other in leads if other != lead]
        pull = np.delete(pulls, number, axis=1)
        alone = z - (linkage.r[:, others] * pull).sum(axis=1)
        doubt = (linkage.error[:, others] * pull**2).sum(axis=1)
        strong = own[np.abs(z[own]) >= FLANKS * abs(z[lead])]
        # The doubt that other signals bring would make a candidate of any locus, however little it moved.
        rivals = strong if others else own
        probability = probabilities(alone[rivals], linkage.only(rivals), people, doubt[rivals])
        chosen = credible_set(probability, level)
        members = np.flatnonzero((owner_of_all == number) & (np.abs(scores) >= region.least))
        second = signals.p_further(z, linkage, own, leads)
        errors = linkage.error[lead, own]
        blurred = len(members) > 1 and errors.any() and np.median(errors[errors > 0]) > BLURRED**2
        proxies = places[np.union1d(rivals[chosen], strong)]
        notes = {
            NOT_ALL: second < UNEXPLAINED,
            POOR_LINKAGE: blurred,
            NOT_ALONE: (np.abs(places[others] - places[lead]) <= reach).any(),
            IF_TYPED: True,
        }
        rows[region.loci.index[region.read[lead]]] = {
            "significant_loci": len(members),
            "start": int(region.places[members].min()),
            "end": int(region.places[members].max()),
            "p_conditional": signals.p_given(z, linkage, lead, others) if others else np.nan,
            "p_second": second,
            "candidates": " ".join(names[region.read][rivals[chosen]]),
            "probabilities": " ".join(f"{value:.3g}" for value in probability[chosen]),
            "cause_start": int(proxies.min()),
            "cause_end": int(proxies.max()),
            "members": " ".join(names[members]),
            "note": next(note for note, holds in notes.items() if holds),
        }
    return rows
