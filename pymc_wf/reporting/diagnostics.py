"""The reasons to distrust a posterior. Only the result is needed, not its model."""

from collections.abc import Iterator

import numpy as np
from scipy import special

from pymc_wf.reporting.convergence import MAX_R_HAT, MIN_ESS, Convergence, worst_mixing
from pymc_wf.reporting.estimates import Quantity, estimates
from pymc_wf.reporting.lineages.report import diagnose_lineages
from pymc_wf.reporting.lineages.tables import is_lineages
from pymc_wf.reporting.results import Result, date_text, described, interval_text, made_by_fit

MIN_PREDICTIVE_P = 0.01
MAX_WIDTH_OF_PRIOR = 0.5  # knowing only the sign of s leaves 0.62 of a normal prior's quartile range
_NOISY_R_HAT = 1.05  # that importance sampling's repeated draws can give, though no chain was run
_OUTER = 0.01  # the share of a prior in which a posterior's median suggests that it is held back
# An age's posterior has a long tail, so it is the interval's end that is held against the prior.
_OLDEST_SHARE = 0.85


def diagnose(idata: Result) -> list[str]:
    """A sentence for each reason to distrust a posterior; none if there is none.

    For a model of your own it checks convergence, and the prior's weight if `idata` has a group `prior`.
    """
    if is_lineages(idata):
        return diagnose_lineages(idata)
    attrs = idata["posterior"].attrs
    problems = [f"This fit is incomplete. {attrs['incomplete']}"] if "incomplete" in attrs else []
    problems += [*_convergence(idata), *_prior_dominance(idata)]
    if "doubted_error_rate" in attrs:
        problems.append(_wrong_calls(idata))
    if attrs.get("predictive_p", 1) < MIN_PREDICTIVE_P:
        problems.append(
            f"The model fits the counts badly (predictive p < {MIN_PREDICTIVE_P}), worst at "
            f"{date_text(attrs['worst_date'], attrs)}. Ne may be too large, selection may have changed, the "
            "population may be structured, or n may count reads rather than chromosomes."
        )
    return problems


def mixing(idata: Result) -> Convergence:
    """The largest r-hat and the smallest effective sample size of the parameters."""
    found = estimates(idata)
    return worst_mixing(own.draws for own in found if made_by_fit(idata) or _moves(own))


def _moves(own: Quantity) -> bool:
    return bool((own.draws != own.draws.flat[0]).any())


def _stuck(idata: Result) -> list[str]:
    """The continuous variables of a user's model that never moved, and have no good reason.

    One element may be a reference level or a boundary, and a variable may be switched off by an indicator.
    """
    found = estimates(idata)
    moving = {own.about.name for own in found if _moves(own)}
    switches = any(own.draws.dtype.kind != "f" for own in found)
    still = (own for own in found if own.about.name not in moving and own.draws.dtype.kind == "f")
    return list(
        dict.fromkeys(own.about.name for own in still if not (switches and own.draws.flat[0] in (0, 1)))
    )


def _convergence(idata: Result) -> Iterator[str]:
    if not made_by_fit(idata) and (stuck := _stuck(idata)):
        yield f"{', '.join(stuck)} had one value in every draw. Unless by design, the chains are stuck."
    r_hat, ess = mixing(idata)
    if "effective_draws" in idata["posterior"].attrs and not r_hat > _NOISY_R_HAT:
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
    ranks = np.searchsorted(np.sort(prior, axis=None), np.quantile(draws, [0.25, 0.75]))
    below = (ranks + 0.5) / (prior.size + 1)
    return min(np.ptp(special.ndtri(below)) / np.ptp(special.ndtri([0.25, 0.75])), 1.0)


def _prior_dominance(idata: Result) -> Iterator[str]:
    priors = {own.label: own.draws for own in estimates(idata, "prior")} if "prior" in idata else {}
    # A birth says what its age does. The priors that a fit added for misfit are meant to be wide.
    exempt = (
        {"birth", *idata["posterior"].attrs.get("allows_for", "").split()} if made_by_fit(idata) else set()
    )
    for own in estimates(idata):
        if own.bounds is not None:
            yield f"The counts only bound {own.label}; beyond that bound its posterior is just the prior."
        elif own.label in priors and own.about.name not in exempt:
            yield from _against_prior(
                own, priors[own.label], is_age=made_by_fit(idata) and own.about.name == "age"
            )


def _against_prior(own: Quantity, prior: np.ndarray, is_age: bool) -> Iterator[str]:
    width = _share_of_prior(own.draws, prior)
    if width > MAX_WIDTH_OF_PRIOR:
        yield (
            f"The posterior of {own.label} is little more than its prior ({width:.0%} as wide), so "
            "another prior would give another answer."
        )
    elif is_age:
        if np.quantile(own.draws, 0.975) > np.quantile(prior, _OLDEST_SHARE):
            yield "The allele may be older than the prior allows; see whether `lead_prior` moves its age."
    elif not _OUTER < np.mean(prior < np.median(own.draws)) < 1 - _OUTER:
        yield f"The posterior of {own.label} is in its prior's outer 1%, which may hold it back; widen it."


def _wrong_calls(idata: Result) -> str:
    attrs = idata["posterior"].attrs
    answers = [
        f"{name} = {interval_text(*attrs[f'doubted_{name}'])} {about.unit}".rstrip()
        for name, about in described(idata).items()
        if name != "error_rate" and f"doubted_{name}" in attrs
    ]
    return (
        f"The answer rests on every call being right. With an `error_rate` of "
        f"{attrs['doubted_error_rate']:g} it is {' and '.join(answers)}. Report both."
    )
