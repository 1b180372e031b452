"""A posterior as a table. Only the result is needed, not its model."""

from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from pymc_wf.reporting.results import AXES, made_by_fit
from pymc_wf.study.design import MIGRATION_DATES

# What a result of wf.fit reports, if it has them.
PARAMETERS = (
    "s",
    "roughness",
    "h",
    "birth",
    "age",
    "onset",
    "Ne",
    "error_rate",
    "error_towards",
    "error_away",
    "overdispersion",
    "migration_rate",
    "source_frequency",
    *MIGRATION_DATES,
)
FITNESS = "relative_fitness"
MAX_R_HAT, MIN_ESS = 1.01, 400


def path_names(idata: Any) -> list[str]:
    """The variables of a user's model that hold frequencies rather than parameters."""
    names, observed = (
        list(idata["posterior"].data_vars),
        idata.get("observed_data", ()),
    )
    paths = [name for name in names if f"{name}_counts" in observed or f"{name}_trajectory" in names]
    return paths + [f"{name}_trajectory" for name in paths if f"{name}_trajectory" in names]


def _elements(name: str, draws: Any) -> dict[str, np.ndarray]:
    """The draws by chain of each element of a variable."""
    found = {}
    for index in np.ndindex(draws.shape[2:]):
        labels = ", ".join(str(draws[dim].values[i]) for dim, i in zip(draws.dims[2:], index, strict=True))
        found[f"{name}[{labels}]" if index else name] = draws.values[:, :, *index]
    return found


def parameter_draws(idata: Any, group: str = "posterior") -> dict[str, np.ndarray]:
    """The draws by chain of each element of each parameter."""
    names = (
        PARAMETERS
        if made_by_fit(idata)
        else [v for v in idata["posterior"].data_vars if v not in path_names(idata)]
    )
    found: dict[str, np.ndarray] = {}
    for name in filter(idata[group].__contains__, names):
        found |= _elements(name, idata[group][name])
    return found


def _differences(idata: Any) -> dict[str, np.ndarray]:
    """Of s between each pair of groups."""
    if (by := idata["posterior"].attrs.get("by")) is None or "s" not in idata["posterior"]:
        return {}
    s = idata["posterior"]["s"]
    groups = [_elements("s", s.isel({by: [i]})).items() for i in range(s.sizes[by])]
    pairs = (pair for both in combinations(groups, 2) for pair in zip(*both, strict=True))
    return {f"{second} - {first}": b - a for (first, a), (second, b) in pairs}


def one_sided(idata: Any) -> dict[str, np.ndarray]:
    """The limits of each s that the counts only bound; one of them, or both, is infinite."""
    if "s_bounds" not in idata["posterior"].attrs:
        return {}
    limits = zip(
        _elements("s", idata["posterior"]["s"]),
        idata["posterior"].attrs["s_bounds"].reshape(-1, 2),
        strict=True,
    )
    return {name: ends for name, ends in limits if not np.isnan(ends).any()}


def unit_of(name: str, attrs: dict[str, Any]) -> str:
    if "time_unit" not in attrs:
        return ""
    date = AXES[attrs["time_unit"]]
    dates = dict.fromkeys(("birth", "onset", *MIGRATION_DATES), date)
    return (dates | {"age": attrs["duration_unit"], "Ne": "individuals"}).get(name, "")


def summarize(idata: Any) -> pd.DataFrame:
    """A row for each parameter: moments, median, central 95% interval, P(> 0) and convergence.

    For a result of :func:`fit` each s is followed by the relative fitness e^s, `allele` names the allele
    that they describe, and `bound` is filled in where the counts give no more. For a model of your own there
    is a row for each element of every variable but the paths.
    """
    attrs, rows, ours, bounds = idata["posterior"].attrs, {}, made_by_fit(idata), one_sided(idata)
    for name, draws in (parameter_draws(idata) | _differences(idata)).items():
        is_s, (low, high) = name.partition("[")[0] == "s", bounds.get(name, (np.nan, np.nan))
        chance = float(np.mean(draws > 0)) if is_s or not ours else np.nan
        rows[name] = _row(draws, chance) | {"unit": unit_of(name, attrs), "bound": _bound(low, high)}
        if ours and is_s and " - s[" not in name:
            ends = np.where(np.isinf([low, high]), [low, high], np.exp([low, high]))
            rows[FITNESS + name[1:]] = _row(np.exp(draws), np.nan) | {"unit": "", "bound": _bound(*ends)}
    columns = ["mean", "sd", "median", "low", "high", "p_positive", "ess", "r_hat", "unit", "bound"]
    table = pd.DataFrame(list(rows.values()), pd.Index(list(rows), name="parameter", dtype=str), columns)
    return table.assign(allele=attrs.get("allele", "")) if ours else table.drop(columns=["unit", "bound"])


def _row(draws: np.ndarray, chance: float) -> dict[str, Any]:
    low, median, high = np.quantile(draws.astype(float), [0.025, 0.5, 0.975])
    moments = {"mean": draws.mean(), "sd": draws.std(), "median": median, "low": low, "high": high}
    return moments | {"p_positive": chance} | _mixing_of(draws)


def _bound(low: float, high: float) -> str:
    if np.isnan(low):
        return ""
    return f"above {low:.4g}" if np.isfinite(low) else f"below {high:.4g}" if np.isfinite(high) else "none"


def _mixing_of(draws: np.ndarray) -> dict[str, float]:
    import arviz as az

    if np.ptp(draws := draws.astype(float)) == 0 or draws.shape[1] < 4:
        return {"ess": np.nan, "r_hat": np.nan}
    return {"ess": float(az.ess(draws)), "r_hat": float(az.rhat(draws)) if len(draws) > 1 else np.nan}


def mixing(idata: Any) -> tuple[float, float]:
    """The largest r-hat and the smallest effective sample size of the parameters; NaN if one is stuck."""
    worst = pd.DataFrame([{"ess": np.inf, "r_hat": 1.0}, *map(_mixing_of, parameter_draws(idata).values())])
    return worst["r_hat"].max(skipna=False), worst["ess"].min(skipna=False)
