"""The reasons to distrust a posterior. Only the result is needed, not its model."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import special

from pymc_wf.reporting.results import date_text, interval_text, made_by_fit
from pymc_wf.reporting.summary import MAX_R_HAT, MIN_ESS, mixing, one_sided, parameter_draws, unit_of

MIN_PREDICTIVE_P = 0.01
MAX_WIDTH_OF_PRIOR = 0.5  # knowing only the sign of s leaves 0.62 of a normal prior's quartile range


def diagnose(idata: Any) -> list[str]:
    """A sentence for each reason to distrust a posterior; none if there is none.

    For a model of your own it checks convergence, and the prior's weight if `idata` has a group `prior`.
    """
    attrs = idata["posterior"].attrs
    problems = [f"This fit is incomplete. {attrs['incomplete']}"] if "incomplete" in attrs else []
    problems += [*_convergence(idata), *_prior_dominance(idata)]
    if "doubted_error_rate" in attrs:
        problems.append(_wrong_calls(attrs))
    if attrs.get("predictive_p", 1) < MIN_PREDICTIVE_P:
        problems.append(
            f"The model fits the counts badly (predictive p < {MIN_PREDICTIVE_P}), worst at "
            f"{date_text(attrs['worst_date'], attrs)}. Ne may be too large, selection may have changed, the "
            "population may be structured, or n may count reads rather than chromosomes."
        )
    return problems


def _convergence(idata: Any) -> Iterator[str]:
    (r_hat, ess), attrs = mixing(idata), idata["posterior"].attrs
    if "effective_draws" in attrs and not r_hat > 1.05:  # no chain was run, so a smaller r-hat is noise
        if ess < MIN_ESS:
            yield f"There are as few as {ess:.0f} effective draws; for {MIN_ESS}, ask for more `draws`."
    elif idata["posterior"].sizes["chain"] < 2:
        yield "With one chain, convergence cannot be checked; run more `chains`."
    elif not (r_hat < MAX_R_HAT and ess >= MIN_ESS):
        yield (
            f"The chains have not converged (r-hat up to {r_hat:.3f}, as few as {ess:.0f} effective draws; "
            f"wanted: below {MAX_R_HAT} and {MIN_ESS}). Do not use these numbers; ask for more `draws`."
        )
    stats = idata.get("sample_stats", {})
    if "diverging" in stats and (diverged := int(stats["diverging"].sum())):
        yield f"{diverged} draws diverged, so the chains may have missed part of the posterior."


def _share_of_prior(draws: np.ndarray, prior: np.ndarray) -> float:
    """The posterior's quartile range over the prior's, on the scale that makes the prior normal."""
    below = (np.searchsorted(np.sort(prior, axis=None), np.quantile(draws, [0.25, 0.75])) + 0.5) / (
        prior.size + 1
    )
    return min(np.ptp(special.ndtri(below)) / np.ptp(special.ndtri([0.25, 0.75])), 1.0)


def _prior_dominance(idata: Any) -> Iterator[str]:
    prior, bounded = parameter_draws(idata, "prior") if "prior" in idata else {}, one_sided(idata)
    for name, draws in parameter_draws(idata).items():
        if name in bounded:
            yield f"The counts only bound {name}; beyond that bound its posterior is just the prior."
        if name not in prior or name in bounded or (name == "birth" and made_by_fit(idata)):
            continue
        if (width := _share_of_prior(draws, prior[name])) > MAX_WIDTH_OF_PRIOR:
            yield (
                f"The posterior of {name} is little more than its prior ({width:.0%} as wide), so "
                "another prior would give another answer."
            )
        elif name == "age" and made_by_fit(idata):
            if np.quantile(draws, 0.975) > np.quantile(prior[name], 0.85):
                yield "The allele may be older than the prior allows; see whether `lead_prior` moves its age."
        elif not 0.01 < np.mean(prior[name] < np.median(draws)) < 0.99:
            yield f"The posterior of {name} is in its prior's outer 1%, which may hold it back; widen it."


def _wrong_calls(attrs: dict[str, Any]) -> str:
    answers = [
        f"{name} = {interval_text(*attrs[key])} {unit_of(name, attrs)}".rstrip()
        for name in ("s", "birth")
        if (key := f"doubted_{name}") in attrs
    ]
    return (
        f"The answer rests on every call being right. With an `error_rate` of "
        f"{attrs['doubted_error_rate']:g} it is {' and '.join(answers)}. Report both."
    )
