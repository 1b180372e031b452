"""What a table's columns say of each sample, read together with the options that bear on them."""

import math

import numpy as np
import pandas as pd

from pymc_wf.model import checks
from pymc_wf.model.dates import direction
from pymc_wf.model.process import Floats, Ints
from pymc_wf.readers.samples import ERROR_ROLES
from pymc_wf.readers.tables.tidy import as_tidy
from pymc_wf.study.options import Options, is_prior

ANCESTRY = "ancestry"  # as the value of `by`, and with a name after it as a column of proportions
DATE_SDS = 4.0  # a date with a standard deviation lies within this many, which leaves out 0.006%
ROUNDING = 0.02  # how far from 1 a person's proportions may sum, as papers give them to two decimals


def tidy(data: pd.DataFrame, options: Options, keep_invalid: bool = False) -> pd.DataFrame:
    """A user's table by the readers' rules, whether or not it came from a reader."""
    used = options.named_columns
    table = as_tidy(data, options.time_unit, locus=options.locus, used=used, keep_invalid=keep_invalid)
    for option, names in options.columns().items():
        for name in names:
            if (option, name) != ("by", ANCESTRY):
                _column(table, option, name)
    return table


def one_number(name: str, value: object) -> float:
    array = checks.finite(name, value)
    if array.ndim:
        raise ValueError(f"`{name}` has shape {array.shape}; give one number for all loci.")
    return float(array)


def _column(table: pd.DataFrame, option: str, name: str) -> pd.Series:
    if name not in table:
        raise ValueError(f"`{option}` is {name!r}, but the columns are {', '.join(table)}; name one of them.")
    return table[name]


def in_window(table: pd.DataFrame, options: Options) -> np.ndarray:
    """Which rows have a date, and lie in the window if there is one."""
    dates = table["time"].to_numpy(float)
    window = options.window
    if window is None:
        return np.isfinite(dates)
    if np.shape(window) != (2,):
        raise ValueError(f"`window` is {window!r}; give two dates.")
    inside = (dates >= min(window)) & (dates <= max(window))
    if not inside.any():
        raise ValueError(
            f"`window` is {min(window):g} to {max(window):g} but the dates run from {np.nanmin(dates):g} "
            f"to {np.nanmax(dates):g}; give it in their unit."
        )
    return inside


def group_column(table: pd.DataFrame, options: Options) -> str | None:
    """The column whose groups each have their own s; None if there is none, or they are the ancestries."""
    if options.by is None or (options.by == ANCESTRY and ANCESTRY not in table):
        return None
    dates = table["time"].groupby(_column(table, "by", options.by), observed=True).nunique()
    if len(dates) < 2:
        raise ValueError(f"`by` is {options.by!r}, but that column has one value here; leave it out.")
    if dates.max() == 1 and len(dates) == table["time"].nunique():
        raise ValueError(
            f"`by` is {options.by!r}, but that column only names the dates; for an s that changes with "
            "time, give `epochs`."
        )
    return options.by


def date_ranges(table: pd.DataFrame, options: Options, notes: list[str]) -> pd.DataFrame:
    """Each row's `time`, its `oldest` and `youngest`, and whether it is `normal`. Time runs forward."""
    forward = direction(options.time_unit)
    time = forward * table["time"].to_numpy(float)
    oldest, youngest, sd = (
        table.reindex(columns=["time_oldest", "time_youngest", "time_sd"]).to_numpy(float).T
    )
    flat = forward * oldest < forward * youngest
    normal = ~flat & (sd > 0)
    if not options.date_ranges:
        if (flat | normal).any():
            notes.append(
                "Each sample's time is taken as exact; `date_ranges` would infer it within its range."
            )
        return pd.DataFrame({"time": time, "oldest": time, "youngest": time, "normal": False})
    if not (flat | normal).any():
        raise ValueError(
            "`date_ranges` is set but every date is exact; leave it out, or give the columns time_oldest and "
            "time_youngest, or time_sd."
        )
    oldest = np.select([flat, normal], [forward * oldest, time - DATE_SDS * sd], time)
    youngest = np.select([flat, normal], [forward * youngest, time + DATE_SDS * sd], time)
    return pd.DataFrame({"time": time, "oldest": oldest, "youngest": youngest, "normal": normal})


def pool_sizes(table: pd.DataFrame, options: Options) -> Ints:
    """The chromosomes in each row's pool, or 0 where `n` itself counts chromosomes."""
    given = options.pool_size
    if given is None and "pool_size" in table:
        given = "pool_size"
    if isinstance(given, str):
        return checks.pool_size(_column(table, "pool_size", given))
    if given is None and "reads" in table and table["reads"].any():
        raise ValueError(
            "These data count reads, not chromosomes; give `pool_size`, the chromosomes in each pool, or "
            "inf if they far outnumber the reads."
        )
    if given is None or given == math.inf:
        return np.zeros(len(table), np.int64)
    return np.full(len(table), checks.pool_size(one_number("pool_size", given)))


def error_rates(table: pd.DataFrame, options: Options) -> Floats | None:
    """The table's own rates (2, rows), towards the allele and away; NaN where it has none."""
    if not any(name in table for name in ERROR_ROLES):
        return None
    both, *directed = table.reindex(columns=ERROR_ROLES).to_numpy(float).T
    own = np.where(np.isnan(directed), both, directed)
    for name, concerned in zip(ERROR_ROLES, (own, *own), strict=True):
        value = getattr(options, name)
        if (is_prior(value) or value) and not np.isnan(concerned).any():
            raise ValueError(
                f"`{name}` is {value!r:.80}, but the table has every sample's rate; leave one out."
            )
    return own


def ancestry(table: pd.DataFrame) -> tuple[list[str], Floats]:
    """The ancestries' names, and each row's proportions. If all rows are alike: none, and one column of 1."""
    prefix = f"{ANCESTRY}_"
    names = np.array([name for name in table if str(name).startswith(prefix)])
    shares = table[names].to_numpy(float)
    if not np.ptp(np.nan_to_num(shares, nan=-1), axis=0).any():
        return [], np.ones((len(table), 1))
    total = shares.sum(axis=1)
    checks.require(
        "The sum of the ancestry columns",
        total,
        (abs(total - 1) <= ROUNDING) & (shares >= 0).all(axis=1),
        "give each sample proportions from 0 to 1 that sum to 1, in a column for every ancestry.",
    )
    present = shares.any(axis=0)
    return [str(name).removeprefix(prefix) for name in names[present]], shares[:, present] / total[:, None]


def covariates(table: pd.DataFrame, options: Options) -> Floats:
    """Each row's values (rows, C) of the columns that `covariates` names."""
    found = np.empty((len(table), len(options.covariates)))
    for k, name in enumerate(options.covariates):
        given = _column(table, "covariates", name)
        found[:, k] = pd.to_numeric(given, errors="coerce")
        if not (finite := np.isfinite(found[:, k])).all():
            raise ValueError(
                f"`covariates` has {name!r}, where a sample has {given[~finite].iloc[0]!r}; give every "
                "sample a number, and a category as a column of 0 and 1."
            )
        if not np.ptp(found[:, k]):
            raise ValueError(f"`covariates` has {name!r}, which is the same in every sample; leave it out.")
    return found
