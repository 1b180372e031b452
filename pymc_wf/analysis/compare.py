"""wf.compare: which of several models of one locus the counts favour."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from pymc_wf.analysis import misfit
from pymc_wf.analysis.choices import choose_founder, given_model
from pymc_wf.analysis.engines import Integrated, integrate_model
from pymc_wf.analysis.likelihood import Likelihood
from pymc_wf.integration import IntegrationError
from pymc_wf.study import refusals
from pymc_wf.study.model import Model
from pymc_wf.study.options import AUTO, FIT_DEFAULTS, UNKNOWN, Options
from pymc_wf.study.progress import tracking

log = logging.getLogger("pymc_wf")

DRAWS = 800  # for an error of about 0.03 in each log evidence
STRETCH = 4.0  # of the prior on s, each way
# Models that differ in these describe other data, or condition on other things.
MUST_BE_SHARED = ("locus", "window", "time_unit", "start")
NEUTRAL = {
    "s": 0,
    "epochs": (),
    "onset": None,
    "smooth": False,
    "environment": None,
    "partial_pooling": False,
}


def compare(
    data: pd.DataFrame,
    models: Mapping[str, Mapping[str, Any]] | None = None,
    *,
    random_seed: int | None = None,
    progressbar: bool = True,
    **options: Any,
) -> pd.DataFrame:
    """The evidence for each of several models of one locus, and their probabilities from equal odds.

    Whatever is left to auto, which is `founder` and `overdispersion`, is decided once for all the models.

    Parameters
    ----------
    data : DataFrame
        As for :func:`fit`.
    models : dict
        Each model's name, and the options of :func:`fit` that set it apart. By default: neutrality, constant
        selection, two epochs, an unknown onset and, in a diploid, unknown dominance.
    **options
        Those that the models share.

    Returns
    -------
    DataFrame by name, the likeliest first, with `log_evidence`, `log_evidence_error` and `probability`.
    `probability_narrow` and `probability_wide` are with every prior on s a quarter as wide and four times as
    wide: a ranking that they change rests on the prior.

    Examples
    --------
    .. code-block:: python

        wf.compare(lactase, {"neutral": {"s": 0}, "constant": {}, "late": {"onset": 3000}}, Ne=5000,
                   generation_time=28.1, time_unit="years_bp", start="standing")
    """
    built = _with_one_founder_rule(_build(data, models, FIT_DEFAULTS | options))
    rng = np.random.default_rng(random_seed)
    with tracking(progressbar) as tracker:

        def integrals(stretch: float, draws: int, names: list[str]) -> dict[str, Integrated]:
            found = {}
            for name in names:
                with _refusing(name):
                    found[name] = integrate_model(Likelihood(built[name]), draws, rng, tracker, stretch)
            return found

        found = integrals(1.0, DRAWS, list(built))
        if wider := _allowing_for_misfit(built, found):
            built |= wider
            found |= integrals(1.0, DRAWS, list(wider))
        selected = [name for name in built if built[name].selection.strengths]
        narrow = found | integrals(1 / STRETCH, DRAWS // 2, selected)
        wide = found | integrals(STRETCH, DRAWS // 2, selected)

    def logs(posteriors: dict[str, Integrated]) -> list[float]:
        return [posterior.integral.log_evidence for posterior in posteriors.values()]

    columns = {
        "log_evidence": logs(found),
        "log_evidence_error": [posterior.integral.error for posterior in found.values()],
        "probability": special.softmax(logs(found)),
        "probability_narrow": special.softmax(logs(narrow)),
        "probability_wide": special.softmax(logs(wide)),
    }
    return pd.DataFrame(columns, pd.Index(list(built), name="model")).sort_values(
        "log_evidence", ascending=False
    )


def _build(
    data: pd.DataFrame, variants: Mapping[str, Mapping[str, Any]] | None, shared: dict[str, Any]
) -> dict[str, Model]:
    def build(own: Mapping[str, Any]) -> Model:
        model = given_model(data, Options(**shared | dict(own)))
        for engine in (refusals.COMPARISON, refusals.INTEGRATED):
            engine.check(model.options, model.traits)
        return model

    if variants is None:
        variants = usual_models(build({}))
    is_named = isinstance(variants, Mapping) and all(isinstance(own, Mapping) for own in variants.values())
    if not is_named or len(variants) < 2:
        raise ValueError(
            f'`models` is {variants!r:.80}; name two or more, as {{"neutral": {{"s": 0}}, "constant": {{}}}}.'
        )
    models = {name: build(own) for name, own in variants.items()}
    for option in MUST_BE_SHARED:
        if len({repr(getattr(model.options, option)) for model in models.values()}) > 1:
            raise ValueError(
                f"The models differ in `{option}`, so their evidence is not comparable; share it."
            )
    return models


def usual_models(model: Model) -> dict[str, dict[str, Any]]:
    """Those variants that the shared options leave open."""
    options = model.options
    dates = model.samples.distinct_dates
    if options.s is not None:
        raise refusals.RefusalError(
            "`s` is fixed for every model, so there are no usual ones to try; name the `models`."
        )
    steady = not set(options.given()) & (NEUTRAL.keys() - {"partial_pooling"})
    models: dict[str, dict[str, Any]] = {"neutral": NEUTRAL, "constant" if steady else "selected": {}}
    if steady and len(dates) > 2 and not options.partial_pooling:
        middle = _round_date(float(np.median(dates)), np.ptp(dates), dates[[0, -1]])
        models[f"change at {middle:.12g}"] = {"epochs": [middle]}
        models["onset"] = {"onset": UNKNOWN}
    if options.ploidy == 2 and options.h is None:
        models["dominance"] = {"h": "Uniform(0, 1)"}
    return models


def _round_date(date: float, span: float, ends: np.ndarray) -> float:
    """To about a thousandth of the span, unless that would put it on one of the ends."""
    rounded = round(date, 3 - int(np.floor(np.log10(span))))
    return rounded if ends.min() < rounded < ends.max() else date


def _with_one_founder_rule(models: dict[str, Model]) -> dict[str, Model]:
    """A neutral model could otherwise gain by parting the founders that the others share."""
    undecided = {name: model for name, model in models.items() if model.options.founder == AUTO}
    if not any(model.series_dims for model in undecided.values()):
        return models
    richest = max(
        undecided.values(),
        key=lambda model: (len(model.samples.series), len(model.selection.rough), len(model.priors)),
    )
    choice = choose_founder(richest, by_group=len({model.options.by for model in undecided.values()}) == 1)
    return models | {name: model.changed(founder=choice) for name, model in undecided.items()}


def _allowing_for_misfit(models: dict[str, Model], found: dict[str, Integrated]) -> dict[str, Model]:
    """Those with `overdispersion` auto, if even the likeliest of them rejects the binomial."""
    undecided = {name: model for name, model in models.items() if misfit.is_open(model)}
    if not undecided:
        return {}
    likeliest = max(undecided, key=lambda name: found[name].integral.log_evidence)
    priors = misfit.allowance(Likelihood(models[likeliest]), found[likeliest].draws)
    if not priors:
        return {}
    log.warning("The counts vary more than binomial samples would, so the models allow for overdispersion.")
    # The size stays as each model has it, since that may be what is being compared.
    wider = {"overdispersion": priors["overdispersion"]}
    return {name: misfit.allowing(model, wider) for name, model in undecided.items()}


@contextmanager
def _refusing(name: str) -> Iterator[None]:
    try:
        yield
    except IntegrationError as error:
        raise refusals.RefusalError(
            f"The evidence for {name!r} could not be integrated, as {error}; simplify it, or compare "
            "fits by LOO."
        ) from error
