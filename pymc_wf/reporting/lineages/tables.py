"""A result of fit_lineages as tables. Each that holds s names the reference."""

import numpy as np
import pandas as pd
import xarray as xr

from pymc_wf.reporting.results import Attributes, Result

SCALARS = ("Ne", "overdispersion", "wander", "fitness_spread", "s_spread", "effect_spread")
TAKEN_OVER = 0.5  # the frequency beyond which a lineage has


def is_lineages(idata: Result) -> bool:
    return idata["posterior"].attrs.get("engine") == "lineages"


def lineage_posterior(idata: Result) -> xr.Dataset:
    if not is_lineages(idata):
        raise ValueError("This result was not made by wf.fit_lineages; for one of wf.fit, see wf.report.")
    return idata["posterior"]


def describe_draws(draws: xr.DataArray) -> pd.DataFrame:
    """A row for each element, with its labels as columns."""
    values = draws.transpose("chain", "draw", ...).values
    values = values.reshape(values.shape[0] * values.shape[1], -1)
    dims = [dim for dim in draws.dims if dim not in ("chain", "draw")]
    labels = pd.DataFrame(index=[0])
    if dims:
        labels = pd.MultiIndex.from_product([draws[dim].values for dim in dims], names=dims).to_frame(False)
    # Hazen's quantiles are unbiased for draws that were stratified, as each lineage's are.
    low, median, high = np.quantile(values, [0.025, 0.5, 0.975], axis=0, method="hazen")
    return labels.assign(
        mean=values.mean(axis=0),
        sd=values.std(axis=0),
        median=median,
        low=low,
        high=high,
        p_positive=(values > 0).mean(axis=0),
    )


def _estimates(draws: xr.DataArray, name: str) -> pd.DataFrame:
    names = {"median": name, "low": f"{name}_low", "high": f"{name}_high"}
    return describe_draws(draws).drop(columns=["mean", "sd"]).rename(columns=names)


def fitness_table(idata: Result, by_group: bool = False) -> pd.DataFrame:
    """s with its 95% interval: that which the groups share, or `by_group` that of each."""
    posterior = lineage_posterior(idata)
    shared = "s_mean" in posterior and not by_group
    table = _estimates(posterior["s_mean" if shared else "s"], "s")
    if "s_latest" in posterior and not shared:
        latest = _estimates(posterior["s_latest"], "s_latest")
        table = table.join(latest[["s_latest", "s_latest_low", "s_latest_high"]])
    if has_forecast(posterior) and "population" not in posterior.dims:
        table["p_takeover"] = takeover_chances(posterior).values
    return table.assign(reference=posterior.attrs["reference"])


def effect_table(idata: Result) -> pd.DataFrame:
    """What one unit of each feature adds to s."""
    return _estimates(lineage_posterior(idata)["effect"], "effect")


def has_forecast(posterior: xr.Dataset) -> bool:
    return "frequency" in posterior and bool(posterior["time"][-1] != posterior.attrs["last_date"])


def takeover_chances(posterior: xr.Dataset) -> xr.DataArray:
    """That each lineage is the majority on the last date."""
    return (posterior["frequency"].isel(time=-1) > TAKEN_OVER).mean(("chain", "draw"))


def frequency_table(idata: Result) -> pd.DataFrame:
    """Each lineage's frequency at each date, its 95% interval, and the chance that it is the majority."""
    posterior = lineage_posterior(idata)
    draws = posterior["frequency"].transpose("chain", "draw", ..., "lineage", "time")
    table = describe_draws(draws).drop(columns=["mean", "sd", "p_positive"])
    table["p_majority"] = (draws > TAKEN_OVER).mean(("chain", "draw")).values.ravel()
    table["forecast"] = np.tile(is_future(posterior), len(table) // draws.sizes["time"])
    if posterior.attrs["calendar_dates"]:
        table["date"] = np.datetime_as_string(calendar_days(table["time"].to_numpy()))
    return table.dropna(subset="median").reset_index(drop=True)


def is_future(posterior: xr.Dataset) -> np.ndarray:
    dates = posterior["time"].values
    return np.arange(len(dates)) > np.argmax(dates == posterior.attrs["last_date"])


def calendar_days(years: np.ndarray) -> np.ndarray:
    """The days that years with fractions stand for."""
    whole = np.floor(years).astype(int)
    first, after = ((whole + more - 1970).astype("datetime64[Y]").astype("datetime64[D]") for more in (0, 1))
    return first + np.rint((years - whole) * (after - first).astype(int)).astype(int)


def lineage_date_text(date: float, attrs: Attributes) -> str:
    if attrs["calendar_dates"]:
        return str(calendar_days(np.array([date]))[0])
    unit = attrs["time_unit"]
    backwards = {"years_bp": "years BP", "generations_ago": "generations ago"}
    return f"{date:,g} {backwards[unit]}" if unit in backwards else f"{unit} {date:g}"


def summarize_lineages(idata: Result) -> pd.DataFrame:
    """A row for each parameter, as `summarize` gives for any result."""
    posterior = lineage_posterior(idata)
    parts = []
    for name in filter(posterior.__contains__, ("s_mean", "s", "s_latest", "effect", *SCALARS)):
        part = describe_draws(posterior[name])
        dims = list(posterior[name].dims[2:])
        labels = [f"{name}[{', '.join(own)}]" for own in part[dims].to_numpy(str)] if dims else [name]
        part = part.drop(columns=dims).set_axis(pd.Index(labels, name="parameter"))
        parts.append(part.assign(p_positive=np.nan) if name in SCALARS else part)
    return pd.concat(parts).assign(reference=posterior.attrs["reference"])
