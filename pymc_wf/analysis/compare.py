"""wf.compare: which of several models of one locus the counts favour."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from pymc_wf.analysis.direct import Scores
from pymc_wf.analysis.likelihood import Likelihood
from pymc_wf.analysis.locus import Locus
from pymc_wf.integration import Integral, IntegrationError, integrate
from pymc_wf.study.options import Options
from pymc_wf.study.progress import Tracker, tracking

DRAWS = 800  # for an error of about 0.03 in each log evidence
STRETCH = 4.0  # of the prior on s, each way
# Models that differ in these describe other data, or condition on other things.
MUST_BE_SHARED = ("locus", "window", "time_unit", "start")


def compare(
    data: pd.DataFrame,
    models: Mapping[str, Mapping[str, Any]] | None = None,
    *,
    random_seed: int | None = None,
    progressbar: bool = True,
    **options: Any,
) -> pd.DataFrame:
    """The evidence for each of several models of one locus, and their probabilities from equal odds.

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
    models = usual_models(Locus(data, Options(**options))) if models is None else models
    if (
        not isinstance(models, Mapping)
        or len(models) < 2
        or not all(isinstance(m, Mapping) for m in models.values())
    ):
        raise ValueError(
            f'`models` is {models!r:.80}; name two or more, as {{"neutral": {{"s": 0}}, "constant": {{}}}}.'
        )
    loci = {name: Locus(data, Options(**options | dict(own))) for name, own in models.items()}
    for option in MUST_BE_SHARED:
        if len({repr(getattr(locus.options, option)) for locus in loci.values()}) > 1:
            raise ValueError(
                f"The models differ in `{option}`, so their evidence is not comparable; share it."
            )
    rng, rows = np.random.default_rng(random_seed), {}
    with tracking(progressbar) as tracker:
        for name, locus in tracker.follow(loci.items(), "Models", len(loci)):
            likelihood, constant = Likelihood(locus), _summed_rows(locus)
            own = _integral(name, likelihood, 1.0, DRAWS, rng, tracker)
            stretched = [
                _integral(name, likelihood, factor, DRAWS // 2, rng, tracker) if "s" in locus.priors else own
                for factor in (1 / STRETCH, STRETCH)
            ]
            rows[name] = [own.error, *(found.log_evidence + constant for found in (own, *stretched))]
    error, *logs = np.array(list(rows.values())).T
    chances = dict(
        zip(
            ("probability", "probability_narrow", "probability_wide"),
            special.softmax(logs, axis=1),
            strict=True,
        )
    )
    table = pd.DataFrame(
        {"log_evidence": logs[0], "log_evidence_error": error, **chances}, pd.Index(rows, name="model")
    )
    return table.sort_values("log_evidence", ascending=False)


def usual_models(locus: Locus) -> dict[str, dict[str, Any]]:
    """Those variants that the shared options leave open."""
    options, seen = locus.options, locus.observed
    if options.s is not None:
        raise ValueError(
            "`s` is fixed for every model, so there are no usual ones to try; name the `models`."
        )
    models: dict[str, dict[str, Any]] = {"neutral": {"s": 0, "epochs": (), "onset": None, "smooth": False}}
    steady = options.onset is None and not len(options.epochs) and not options.smooth
    models["constant" if steady else "selected"] = {}
    if steady and len(locus.design.dates) > 2:
        middle = float(f"{np.median(locus.design.dates):.4g}")
        if seen.dates.min() < middle < seen.dates.max():
            models[f"change at {middle:g}"] = {"epochs": [middle]}
        models["onset"] = {"onset": "unknown"}
    if options.ploidy == 2 and options.h is None:
        models["dominance"] = {"h": "Uniform(0, 1)"}
    return models


def _summed_rows(locus: Locus) -> float:
    """The binomial coefficients that are lost where a model sums the table's rows, as not all models do."""

    def ways(n: Any, count: Any) -> float:
        return -float(np.sum(special.betaln(count + 1, n - count + 1) + np.log1p(n)))

    return ways(locus.table["n"], locus.table["count"]) - ways(locus.observed.n, locus.observed.count)


def _integral(
    name: str, likelihood: Likelihood, stretch: float, draws: int, rng: Any, tracker: Tracker
) -> Integral:
    try:
        return integrate(Scores(likelihood, stretch).target(tracker), draws, rng)
    except IntegrationError as error:
        raise ValueError(
            f"The evidence for {name!r} could not be integrated, as {error}; simplify it."
        ) from error
