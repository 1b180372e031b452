"""A result in words."""

from collections.abc import Iterator
from contextlib import nullcontext
from typing import TYPE_CHECKING

import numpy as np

from pymc_wf.reporting.diagnostics import diagnose, mixing
from pymc_wf.reporting.estimates import Quantity, differences, elements, estimates
from pymc_wf.reporting.lineages.report import report_lineages
from pymc_wf.reporting.lineages.tables import is_lineages
from pymc_wf.reporting.results import (
    Result,
    assumptions,
    date_text,
    interval_text,
    made_by_fit,
    model_in_use,
    reported,
    rounded,
)
from pymc_wf.reporting.setting import setting
from pymc_wf.reporting.summary import quantiles
from pymc_wf.reporting.turnover import (
    describe_ancestries,
    frequency_text,
    is_mixed,
    last_frequencies,
    mixed_frequencies,
)
from pymc_wf.study.names import GRID, TRAJECTORY

if TYPE_CHECKING:
    import pymc as pm

MAX_LISTED = 30  # elements of one parameter; the summary has them all
_ALLOWANCES = {"overdispersion": "overdispersion", "Ne": "a smaller Ne"}
_LEAST_CHANCE = 0.001  # that is shown


def report(idata: Result, *, model: "pm.Model | None" = None) -> str:
    """A result in words: the data, the assumptions, the estimates and any reasons to distrust them.

    For a PyMC model of your own, give the `model` or call this inside it to have its samples described.
    """
    if is_lineages(idata):
        return report_lineages(idata)
    if not made_by_fit(idata):
        return _report_model(idata, model_in_use(model))
    lines = [*setting(idata), *([describe_ancestries(idata)] if is_mixed(idata) else [])]
    found = [*_estimates(idata), *(last_frequencies(idata) if is_mixed(idata) else ()), *_forecast(idata)]
    if found:
        lines += ["", "Medians and central 95% intervals:", *found]
    lines += [*_binomial_answer(idata), "", _method(idata)]
    return "\n".join([*lines, *(f"Warning: {problem}" for problem in diagnose(idata))])


def _report_model(idata: Result, model: "pm.Model | None") -> str:
    from pymc_wf.reporting.own_model import FittedVariable, variables_of

    lines = [FittedVariable(idata, model, rv.name).describe() for rv in variables_of(model)] if model else []
    with model or nullcontext():
        lines += [*[""] * bool(lines), "Medians and central 95% intervals:", *_estimates(idata)]
        return "\n".join([*lines, "", _method(idata), *(f"Warning: {why}" for why in diagnose(idata))])


def _estimates(idata: Result) -> Iterator[str]:
    by_name: dict[str, list[Quantity]] = {}
    for own in estimates(idata):
        by_name.setdefault(own.about.name, []).append(own)
    for name, own_elements in by_name.items():
        if len(own_elements) > MAX_LISTED:
            medians = [np.median(own.draws) for own in own_elements]
            yield (
                f"  {name} has {len(medians):,} values, with medians from {min(medians):.3g} to "
                f"{max(medians):.3g}; the summary lists them"
            )
        else:
            yield from map(_line, own_elements)
    yield from map(_line, differences(idata))


def _line(own: Quantity) -> str:
    if own.bounds is not None:
        return f"  {_bound(own.label, *own.bounds)}"
    line = f"  {own.label} = {interval_text(*quantiles(own.draws))} {own.about.unit}".rstrip()
    if own.about.name == "age" and own.about.unit:
        line += " before the last sample"
    if own.signed:
        line += f", P({'difference' if own.is_difference else own.about.name} > 0) {_chance(own.draws > 0)}"
    if fitness := own.fitness:
        line += f"; relative fitness e^s = {interval_text(*quantiles(fitness.draws))}"
    return line


def _chance(happens: np.ndarray) -> str:
    """No nearer to 0 or 1 than the draws can show."""
    share = happens.mean()
    least = max(_LEAST_CHANCE, 1 / happens.size)
    if share > 1 - least:
        return f"> {1 - least:.3f}"
    return f"< {least:.3f}" if share < least else f"= {share:.3f}"


def _bound(name: str, low: float, high: float) -> str:
    if np.isinf(low) and np.isinf(high):
        return f"{name} is not bounded: any strength of selection, of either sign, fits these counts"
    sign, limit = (">", low) if np.isinf(high) else ("<", high)
    return (
        f"{name} {sign} {limit:.2g} (a one-sided 95% bound; any stronger selection fits as well); "
        f"relative fitness e^s {sign} {rounded(np.exp(limit), abs(limit))}"
    )


def _forecast(idata: Result) -> Iterator[str]:
    attrs = assumptions(idata)
    posterior = idata["posterior"]
    if "lost" not in posterior:
        return
    when = f"  frequency at {date_text(attrs['forecast'], attrs)}"
    if is_mixed(idata):
        fitted, _ = mixed_frequencies(idata)
        yield f"{when} = {frequency_text(fitted[:, -1])}, if the ancestries keep their shares"
        return
    frequency = posterior[TRAJECTORY].isel({GRID: -1}).values
    fates = ", ".join(f"P({name}) = {posterior[name].values.mean():.3f}" for name in ("lost", "fixed"))
    yield f"{when} = {frequency_text(frequency)}, {fates}" + (
        ", in a replicate" if frequency.ndim > 2 else ""
    )


def _binomial_answer(idata: Result) -> Iterator[str]:
    """Where a fit allowed for misfit unasked: that it did, and what it would have said otherwise."""
    attrs = assumptions(idata)
    if "allows_for" not in attrs:
        return
    allowed = " and ".join(_ALLOWANCES[name] for name in attrs["allows_for"].split())
    yield ""
    yield f"The counts vary more than binomial samples would, so this allows for {allowed}."
    answers = [
        f"  {own.label} = {interval_text(*ends)}"
        for about in reported(idata)
        if (plain := attrs.get(f"binomial_{about.name}")) is not None and len(plain) <= 3 * MAX_LISTED
        for own, ends in zip(
            elements(about, idata["posterior"][about.name]), plain.reshape(-1, 3), strict=True
        )
    ]
    if answers:
        yield "The plain answer, with `overdispersion` 0, would be:"
        yield from answers


def _method(idata: Result) -> str:
    attrs = assumptions(idata) if made_by_fit(idata) else {}
    r_hat, ess = mixing(idata)
    if "effective_draws" in attrs:
        parts = [f"By {attrs['method']}, from {attrs['likelihoods']:,} likelihoods"]
        parts += [f"Pareto's k = {attrs['pareto_k']:.2f}"] if "pareto_k" in attrs else []
    else:
        parts = [f"By {attrs.get('method', 'Markov chains')}", f"r-hat up to {r_hat:.3f}"]
    parts += [f"at least {ess:.0f} effective draws"] if np.isfinite(ess) else []
    parts += [f"predictive p = {attrs['predictive_p']:.2f}"] if "predictive_p" in attrs else []
    return "; ".join(parts) + "."
