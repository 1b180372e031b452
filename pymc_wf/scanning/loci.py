"""Maximum-likelihood selection at each locus of a long table of samples, in diffusion units."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from pymc_wf.marginal.likelihood import make_batch
from pymc_wf.model.description import Description
from pymc_wf.model.observation import Observation
from pymc_wf.model.process import Floats, Ints, Process
from pymc_wf.model.start import BetaStart, Start
from pymc_wf.scanning.profile import Drops, Profiles, profile
from pymc_wf.scanning.shared import SharedDesign

# Unless told otherwise, look no further than a change of about 64 in the log odds over the series.
MAX_SWEEP = 128.0
AT_EDGE = "maximum at the edge"
MAX_PADDING = 4  # cells for each sample, when loci are laid on common dates


class Samples(NamedTuple):
    """One entry for each sample; loci and replicates are numbered from 0."""

    locus: Ints
    replicate: Ints
    time: Floats
    n: Floats
    found: Floats
    pool_size: Floats  # 0 for no pool


@dataclass(frozen=True)
class Search:
    process: Process  # of one locus, at σ = 1
    error_rate: float
    drops: Drops
    limit: float  # on |σ|
    automatic: bool  # whether MAX_SWEEP may lower that limit


def fit_loci(search: Search, loci: int, samples: Samples) -> pd.DataFrame:
    """For each locus the fields of `Profiles`, and a status."""
    table = pd.DataFrame(samples._asdict())
    status = _screen(table, loci)
    table = table[(status == "ok")[table["locus"]] & (table["n"] > 0)]
    keys = ["locus", "replicate", "time"]
    if table["pool_size"].any():
        table = table.assign(tie=table.groupby(keys).cumcount())
    else:  # samples of one date are one larger sample, up to a constant
        table = table.groupby(keys, as_index=False).sum().assign(tie=0)
    results = np.full((loci, len(Profiles._fields) + 1), np.nan)
    pending = [table] if len(table) else []
    while pending:
        piece = pending.pop()
        series, dates = (piece.groupby(by).ngroup().to_numpy() for by in (keys[:2], ["time", "tie"]))
        names = np.unique(piece["locus"])
        if len(names) > 1 and (series.max() + 1) * (dates.max() + 1) > MAX_PADDING * len(piece):
            early = piece["locus"] < names[len(names) // 2]
            pending += [piece[early], piece[~early]]
        else:
            results[names] = _fit_piece(search, piece, series, dates)
    fitted = pd.DataFrame(results, columns=[*Profiles._fields, "limit"])
    status[(status == "ok") & fitted["sigma"].isna()] = "unresolved"
    status[fitted["sigma"].abs() == fitted.pop("limit")] = AT_EDGE
    return fitted.assign(status=status)


def _screen(table: pd.DataFrame, loci: int) -> np.ndarray:
    """Each locus's status before fitting: "ok", or the reason why it will not be fitted."""

    def any_by_locus(rows: pd.Series) -> np.ndarray:
        return np.bincount(table["locus"][rows], minlength=loci) > 0

    n, found = table["n"], table["found"]
    valid = (found >= 0) & (found <= n) & (n <= 2**53) & (n % 1 == 0) & (found % 1 == 0)
    dates = table["time"].where(n > 0).groupby([table["locus"], table["replicate"]])
    reasons = {
        "invalid sample": any_by_locus(~valid | ((n > 0) & ~np.isfinite(table["time"]))),
        "no calls": ~any_by_locus(n > 0),
        "monomorphic": ~(any_by_locus(found > 0) & any_by_locus(found < n)),
        "one date": ~any_by_locus(dates.transform("max") > dates.transform("min")),
    }
    return np.select(list(reasons.values()), list(reasons), "ok").astype(object)


def _fit_piece(search: Search, piece: pd.DataFrame, series: Ints, dates: Ints) -> Floats:
    """Fit loci on the dates that any of them has. `series` and `dates` number the rows' places, in order."""
    times, locus = np.empty(dates.max() + 1), np.empty(series.max() + 1, np.int64)
    times[dates], locus[series] = piece["time"], np.unique(piece["locus"], return_inverse=True)[1]
    n, counts, pool_size = cells = np.zeros((3, len(locus), len(times)), np.int64)
    cells[:, series, dates] = piece[["n", "found", "pool_size"]].to_numpy().T
    first, last = times[np.argmax(n > 0, axis=1)], times[::-1][np.argmax(n[:, ::-1] > 0, axis=1)]
    changes, *rest = search.process
    process = Process(changes, *(np.repeat(array, len(locus), axis=0) for array in rest))
    start, seen = Start("drawn", BetaStart(1.0, 1.0), first), Observation(n, search.error_rate, pool_size)
    design = SharedDesign(make_batch(Description((len(locus),), times, process, start, seen, counts)))
    sizes = np.bincount(locus)
    starts = np.cumsum(sizes) - sizes

    def log_likelihood(loci: Ints, sigma: float) -> Floats:
        offsets = np.cumsum(sizes[loci]) - sizes[loci]
        which = np.repeat(starts[loci] - offsets, sizes[loci]) + np.arange(sizes[loci].sum())
        return np.add.reduceat(design.log_likelihoods(which, sigma), offsets)

    # Powers of 2, and of 4, keep loci of like design on one lattice. The scale is about two standard errors.
    span = 2.0 ** np.round(np.log2(np.maximum.reduceat(last - first, starts)))
    limits = np.minimum(
        search.limit, MAX_SWEEP / np.minimum(span, 2.0) if search.automatic else np.inf * span
    )
    noise = 4.0 / np.add.reduceat(n.sum(axis=1), starts) + span / sizes
    scales = np.minimum(4.0 ** np.round(0.5 * np.log2(8.0 * np.sqrt(noise) / span)), limits / 2)
    return np.column_stack([*profile(log_likelihood, scales, limits, search.drops), limits])
