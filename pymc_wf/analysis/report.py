"""What a result of wf.fit says, and what is wrong with it. Only the result is needed, not its model."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

PARAMETERS = ("s", "h", "birth", "age", "onset", "Ne", "error_rate")
AXES = {
    "years_bp": "years BP",
    "year": "year",
    "generations_ago": "generations ago",
    "generation": "generation",
}
MAX_R_HAT, MIN_ESS = 1.01, 400
MIN_PREDICTIVE_P = 0.01
MAX_WIDTH_OF_PRIOR = 0.5  # knowing only the sign of s leaves 0.62 of a normal prior's quartile range


def assumptions(idata: Any) -> dict[str, Any]:
    """The attributes that wf.fit records."""
    attrs = idata["posterior"].attrs
    if "pymc_wf_version" not in attrs:
        raise ValueError("This result was not made by wf.fit; use ArviZ's own summaries and plots on it.")
    return attrs


def parameter_draws(idata: Any, group: str = "posterior") -> dict[str, np.ndarray]:
    """Each parameter's draws by chain, with one entry for each epoch's s."""
    found: dict[str, np.ndarray] = {}
    for name in filter(idata[group].__contains__, PARAMETERS):
        draws = idata[group][name]
        if "epoch" in draws.dims:
            found |= {f"s[{label}]": draws.sel(epoch=label).values for label in draws["epoch"].values}
        else:
            found[name] = draws.values
    return found


def unit_of(name: str, attrs: dict[str, Any]) -> str:
    date = AXES[attrs["time_unit"]]
    return {"birth": date, "onset": date, "age": attrs["duration_unit"], "Ne": "individuals"}.get(name, "")


def summarize(idata: Any) -> pd.DataFrame:
    """A row for each parameter: moments, median, central 95% interval, P(s > 0) and convergence."""
    attrs, rows = assumptions(idata), {}
    for name, draws in parameter_draws(idata).items():
        low, median, high = np.quantile(draws, [0.025, 0.5, 0.975])
        rows[name] = {
            "mean": draws.mean(),
            "sd": draws.std(),
            "median": median,
            "low": low,
            "high": high,
            "p_positive": np.mean(draws > 0) if name.startswith("s") else np.nan,
            **_mixing_of(draws),
            "unit": unit_of(name, attrs),
        }
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("parameter")


def _mixing_of(draws: np.ndarray) -> dict[str, float]:
    import arviz as az

    return {"ess": float(az.ess(draws)), "r_hat": float(az.rhat(draws)) if len(draws) > 1 else np.nan}


def mixing(idata: Any) -> tuple[float, float]:
    """The largest r-hat and the smallest effective sample size of the parameters; NaN if one is stuck."""
    worst = pd.DataFrame(map(_mixing_of, parameter_draws(idata).values()))
    return worst["r_hat"].max(skipna=False), worst["ess"].min(skipna=False)


def diagnose(idata: Any) -> list[str]:
    """A sentence for each reason to distrust a fit; none if there is none."""
    attrs = assumptions(idata)
    problems = [*_convergence(idata), *_prior_dominance(idata), *_lone_carrier(idata)]
    if attrs["predictive_p"] < MIN_PREDICTIVE_P:
        problems.append(
            f"The model fits the counts badly (predictive p < {MIN_PREDICTIVE_P}), worst at "
            f"{_date(attrs['worst_date'], attrs)}. Ne may be too large, selection may have changed, the "
            "population may be structured, or n may count reads rather than chromosomes."
        )
    return problems


def _convergence(idata: Any) -> Iterator[str]:
    r_hat, ess = mixing(idata)
    if idata["posterior"].sizes["chain"] < 2:
        yield "With one chain, convergence cannot be checked; run more `chains`."
    elif not (r_hat < MAX_R_HAT and ess >= MIN_ESS):
        yield (
            f"The chains have not converged (r-hat up to {r_hat:.3f}, as few as {ess:.0f} effective draws; "
            f"wanted: below {MAX_R_HAT} and {MIN_ESS}). Do not use these numbers; ask for more `draws`."
        )
    if "diverging" in idata["sample_stats"] and (diverged := int(idata["sample_stats"]["diverging"].sum())):
        yield f"{diverged} draws diverged, so the chains may have missed part of the posterior."


def _prior_dominance(idata: Any) -> Iterator[str]:
    prior = parameter_draws(idata, "prior")
    for name, draws in parameter_draws(idata).items():
        after, before = (np.ptp(np.quantile(values, [0.25, 0.75])) for values in (draws, prior[name]))
        if name == "birth":
            continue
        if after > MAX_WIDTH_OF_PRIOR * before:
            yield (
                f"The posterior of {name} is little more than its prior ({after / before:.0%} as wide), so "
                "another prior would give another answer."
            )
        elif name == "age":
            if np.quantile(draws, 0.975) > np.quantile(prior[name], 0.85):
                yield "The allele may be older than the prior allows; see whether `lead_prior` moves its age."
        elif not 0.01 < np.mean(prior[name] < np.median(draws)) < 0.99:
            yield f"The posterior of {name} is in its prior's outer 1%, which may hold it back; widen it."


def _lone_carrier(idata: Any) -> Iterator[str]:
    attrs, counts = assumptions(idata), idata["observed_data"]["frequency_counts"]
    if attrs.get("lead_to") != "the first carrier":
        return
    seen = counts.values > 0
    dates, copies, n = (
        counts["date"].values[seen],
        counts.values[seen],
        idata["constant_data"]["n"].values[seen],
    )
    gap = abs(dates[1] - dates[0]) if len(dates) > 1 else np.inf
    alone = copies[0] == 1 or n[0] == attrs["ploidy"]
    if alone and gap > np.median(idata["posterior"]["lead"]) / 2:
        following = f"the next is at {_date(dates[1], attrs)}" if len(dates) > 1 else "there is no other"
        yield (
            f"The age rests on one carrier, at {_date(dates[0], attrs)}; {following}. If that call could be "
            "wrong, fit again with an `error_rate`."
        )


def _date(date: float, attrs: dict[str, Any]) -> str:
    axis = AXES[attrs["time_unit"]]
    return f"{axis} {date:g}" if attrs["time_unit"] in ("year", "generation") else f"{date:,g} {axis}"


def report(idata: Any) -> str:
    """A fit in words: the data, the assumptions, the estimates and any reasons to distrust them."""
    lines = [*_setting(idata), "", "Medians and central 95% intervals:"]
    table, draws = summarize(idata), parameter_draws(idata)
    notes = {"age": " before the last sample"}
    for name, row in table.iterrows():
        median, low, high = (_round(row[key], row["high"] - row["low"]) for key in ("median", "low", "high"))
        line = f"  {name} = {median} ({low} to {high}) {row['unit']}{notes.get(name, '')}".rstrip()
        if name.startswith("s"):
            p, least = row["p_positive"], max(0.001, 1 / draws[name].size)
            chance = (
                f"> {1 - least:.3f}" if p > 1 - least else f"< {least:.3f}" if p < least else f"= {p:.3f}"
            )
            line += f", P(s > 0) {chance}"
        lines.append(line)
    lines += [
        "",
        f"r-hat up to {table['r_hat'].max():.3f}, at least {table['ess'].min():.0f} effective draws, "
        f"predictive p = {assumptions(idata)['predictive_p']:.2f}.",
    ]
    return "\n".join([*lines, *(f"Warning: {problem}" for problem in diagnose(idata))])


def _round(value: float, width: float) -> str:
    """With as many digits as an interval of this width warrants."""
    digits = int(np.clip(1 - np.floor(np.log10(width / 5)), -20, 20)) if width > 0 else 6
    return f"{round(value, digits) + 0.0:.{max(digits, 0)}f}"


def _setting(idata: Any) -> Iterator[str]:
    attrs, n = assumptions(idata), idata["constant_data"]["n"]
    dates = n["date"].values[np.atleast_2d(n.values).any(axis=0)]
    replicates = f" in {n.sizes['replicate']} replicates" if "replicate" in n.dims else ""
    sampled = f"reads from pools (size: {attrs['pool_size']})" if "pool_size" in attrs else "chromosomes"
    yield (
        f"{attrs['locus']}: {int(idata['observed_data']['frequency_counts'].sum()):,} copies among "
        f"{int(n.sum()):,} {sampled}{replicates}, at {len(set(dates))} dates from {_date(dates[0], attrs)} "
        f"(oldest) to {_date(dates[-1], attrs)}."
    )
    fixed = [f"{name} = {attrs[name]:.10g}" for name in ("Ne", "h", "error_rate", "onset") if name in attrs]
    if "generation_time" in attrs:
        years = attrs["generation_time"]
        fixed.append(f"{years:g} {'year' if years == 1 else 'years'} a generation")
    towards, away = attrs["mutation_rate"]
    fixed.append(
        f"mutation {towards:g} towards the allele and {away:g} away" if towards or away else "no mutation"
    )
    yield f"Fitnesses {attrs['fitness']}; {', '.join(fixed)}."
    if "history_sizes" in attrs:
        sizes = np.atleast_1d(attrs["history_sizes"])
        yield f"Size history: {len(sizes)} steps, between {sizes.min():,.0f} and {sizes.max():,.0f}."
    priors = [
        f"{key.removeprefix('prior_')} ~ {text}" for key, text in attrs.items() if key.startswith("prior_")
    ]
    if attrs["dates"] != "exact":
        priors.append("dates flat within their ranges")
    yield f"Priors: {'; '.join(sorted(priors, key=lambda text: not text.startswith('s ')))}."
    if attrs["start"] == "standing":
        yield "Start: standing variation, uniform at the first sample."
    else:
        yield f"Start: one new copy; lead is the {attrs['duration_unit']} from birth to {attrs['lead_to']}."
