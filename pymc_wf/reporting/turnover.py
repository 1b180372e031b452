"""What the turnover of ancestries does to the allele's frequency among the sampled people.

*Ancestry alone* is the mixture that there would be with no selection. Each ancestry starts from its fitted
frequency where it is first well sampled, which its own calls fix whatever s is, and only drifts from there.
"""

from collections.abc import Iterator

import numpy as np
from scipy import special

from pymc_wf.model.dates import direction
from pymc_wf.model.process import Floats, Ints
from pymc_wf.reporting.results import Result, assumptions, date_text
from pymc_wf.reporting.summary import quantiles
from pymc_wf.study.names import ANCESTRY, GRID, SHARES, TRAJECTORY
from pymc_wf.study.terms.inheritance import SIZE

WIDTH = 1 / 30  # of the normal window in which proportions are averaged, as a share of the series
# An ancestry is well sampled once it has this many chromosomes' worth of calls, which fix a frequency to
# about ±0.07; or a quarter of all that it has, if that is less.
WELL_SAMPLED = 50
_SEED = 0  # so that a result always gives one report


def is_mixed(idata: Result) -> bool:
    return SHARES in idata.get("constant_data", ())


def _samples(idata: Result) -> tuple[Floats, Ints, Floats]:
    """The dates (T,), and the chromosomes (R, T) and shares (R, K, T) of each series."""
    data = idata["constant_data"]
    n = np.atleast_2d(data["n"].values)
    return data["date"].values, n, data[SHARES].values.reshape(len(n), -1, n.shape[1])


def ancestry_paths(idata: Result) -> Floats:
    """The trajectories (N, R, K, G)."""
    paths = idata["posterior"][TRAJECTORY].values
    return paths.reshape(paths.shape[0] * paths.shape[1], -1, *paths.shape[-2:])


def shares_through_time(idata: Result) -> Floats:
    """Each path's share (R, K, G) of the chromosomes that were sampled near each date of the trajectory.

    A forecast keeps the shares of the last date.
    """
    dates, n, shares = _samples(idata)
    grid = idata["posterior"][GRID].values.clip(dates.min(), dates.max())
    distance = (dates[:, None] - grid) / (WIDTH * np.ptp(dates))
    with np.errstate(divide="ignore"):
        return shares @ special.softmax(np.log(n)[..., None] - distance**2 / 2, axis=(0, 1))


def first_well_sampled(idata: Result) -> Ints:
    """For each path (R, K), the trajectory's date that is nearest the middle of its first calls."""
    dates, n, shares = _samples(idata)
    worth = n[:, None] * shares**2 + np.finfo(float).tiny  # a call's information on one ancestry
    enough = np.minimum(WELL_SAMPLED, worth.sum(axis=-1, keepdims=True) / 4)
    early = worth * (worth.cumsum(axis=-1) - worth < enough)
    middle = early @ dates / early.sum(axis=-1)
    return abs(idata["posterior"][GRID].values - middle[..., None]).argmin(axis=-1)


def _drift_clock(idata: Result) -> Floats:
    """The drift (N or 1, G) since the trajectory's first date, in diffusion time."""
    attrs = assumptions(idata)
    posterior = idata["posterior"]
    forward = direction(attrs["time_unit"])
    grid = forward * posterior[GRID].values
    if "history_sizes" in attrs:
        since = np.maximum(forward * np.atleast_1d(attrs["history_dates"]), grid[0])
        lasting = (np.minimum(grid[:, None], np.append(since[1:], np.inf)) - since).clip(0)
        drift = (lasting @ (1 / np.atleast_1d(attrs["history_sizes"])))[None]
    else:
        size = posterior["Ne"].values if "Ne" in posterior else attrs["Ne"]
        drift = (grid - grid[0]) / np.reshape(size, (-1, 1))
    generation = attrs["generation_time"] if attrs["duration_unit"] == "years" else 1
    return drift / (generation * attrs["ploidy"] * (SIZE if "sex_linked" in attrs else 1))


def mixed_frequencies(idata: Result) -> tuple[Floats, Floats]:
    """Draws (N, G) of the frequency in the sampled people; and, date by date, of that by ancestry alone."""
    paths = ancestry_paths(idata)
    shares = shares_through_time(idata)
    first = first_well_sampled(idata)
    start = np.take_along_axis(paths, first[None, ..., None], axis=-1)
    clock = _drift_clock(idata)
    drift = abs(clock[:, None, None] - clock[:, first, None])
    # The Beta law that has neutral drift's mean and variance.
    total = 1 / np.expm1(drift + 1e-12)
    drifted = np.random.default_rng(_SEED).beta(total * start + 1e-12, total * (1 - start) + 1e-12)
    return (paths * shares).sum(axis=(1, 2)), (drifted * shares).sum(axis=(1, 2))


def describe_ancestries(idata: Result) -> str:
    _, n, shares = _samples(idata)
    overall = (shares * n[:, None]).sum(axis=(0, 2)) / n.sum()
    names = idata["constant_data"][ANCESTRY].values
    named = ", ".join(f"{name} ({share:.0%})" for name, share in zip(names, overall, strict=True))
    return f"Ancestries: {named}. Each has its own path, at this Ne, and a call comes from their mixture."


def frequency_text(draws: Floats) -> str:
    low, median, high = quantiles(draws)
    return f"{median:.3f} ({low:.3f} to {high:.3f})"


def last_frequencies(idata: Result) -> Iterator[str]:
    """The report's lines on where selection and drift have taken each ancestry, and their mixture."""
    posterior = idata["posterior"]
    attrs = assumptions(idata)
    paths = ancestry_paths(idata)
    first = first_well_sampled(idata)
    grid = posterior[GRID].values
    last = int(abs(grid - idata["constant_data"]["date"].values[-1]).argmin())
    series = (
        [f" of {name}" for name in posterior["replicate"].values] if "replicate" in posterior.dims else [""]
    )
    for r, k in np.ndindex(first.shape):
        since = date_text(float(f"{grid[first[r, k]]:.4g}"), attrs)
        early, late = (frequency_text(paths[:, r, k, at]) for at in (first[r, k], last))
        name = f"{posterior[ANCESTRY].values[k]}{series[r]}"
        yield f"  frequency in ancestry {name}: from {early} at {since} to {late}"
    fitted, alone = (frequency_text(draws[:, last]) for draws in mixed_frequencies(idata))
    yield f"  frequency at {date_text(grid[last], attrs)} = {fitted}; by ancestry and drift alone, {alone}"
