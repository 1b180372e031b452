"""`overdispersion` auto: whether the counts reject the binomial, and if so what the model should allow for.

Samples that come in clusters vary more than their size suggests, and a binomial model then gives an interval
that is far too narrow. The test is a likelihood ratio for overdispersion, at about the best values of the
other parameters. Scatter that carries over from one date to the next is drift rather than sampling; and a
dozen dates can seldom tell the two apart. So unless the counts reject a smaller population as the cause, the
size is inferred too; and where they clearly favour it, instead.
"""

import numpy as np

from pymc_wf.analysis.choices import plausible_sizes
from pymc_wf.analysis.likelihood import Draws, Likelihood
from pymc_wf.analysis.mixing import Mixing
from pymc_wf.analysis.predictive import check_mixture
from pymc_wf.study.model import Model
from pymc_wf.study.options import AUTO, is_word
from pymc_wf.study.parameters import Values

# The log-likelihood ratio that binomial counts pass one time in forty: half of χ²₁'s 95% point.
REJECTED = 1.92
_REJECTED_P = 0.05  # of the predictive check, which binomial counts pass less often than that
# The prior is flat in the logarithm, like that which gives Student's t. It runs from a variance that is a
# tenth more than the binomial's in a typical sample, to a correlation that leaves a sample worth two calls.
_LEAST_EXCESS = 0.1
_MOST_CORRELATION = 0.5
_STEP = 3.0  # the factor between the values tried
_FAR_BELOW = 100.0  # log units behind the best, where a likelihood is dear and no longer steers the search
_CLEARLY = 5.0  # log units by which drift must beat overdispersion for that to be left out
_LARGE_SIZE = 0.95  # the quantile of a prior on Nₑ that stands for little drift


def is_open(model: Model) -> bool:
    """Whether it is still to be decided, and the counts could tell: likelihoods are each of one person."""
    counts = model.counts
    return (
        is_word(model.options.overdispersion, AUTO)
        and bool(counts.n.max() > 2)
        and counts.likelihoods is None
    )


def allowance(likelihood: Likelihood, draws: Draws) -> dict[str, str]:
    """The priors that the model lacks, by their options; none if the counts accept the binomial.

    `draws` are from the binomial model's posterior.
    """
    model = clustered(likelihood.model)
    best, top = likelihood.likeliest(draws)
    least, priors = _overdispersion_prior(model)
    spread = Likelihood(model.changed(**priors))
    points = [best]
    if "Ne" in model.priors:  # a small size may have taken up the scatter
        points.append(best | {"Ne": np.asarray(np.quantile(model.priors["Ne"].sample, _LARGE_SIZE))})
    with_spread = max(_climb(spread, point, "overdispersion", _MOST_CORRELATION, least) for point in points)
    if with_spread - top < REJECTED:
        return {}
    if "Ne" not in model.fixed or model.options.history is not None or model.options.born:
        return priors
    smallest, _ = plausible_sizes(model.counts.table, model.options)
    given = float(model.fixed["Ne"])
    if given < _STEP * smallest:
        return priors
    smaller = {"Ne": f"LogUniform({smallest:.2g}, {given:.10g})"}
    with_drift = _climb(Likelihood(model.changed(**smaller)), best, "Ne", smallest, given)
    if with_drift > with_spread + _CLEARLY:
        return smaller
    return priors | smaller if with_drift > with_spread - REJECTED else priors


def allowance_given_paths(model: Model, draws: Draws, rng: np.random.Generator) -> dict[str, str]:
    """The same for a mixture of ancestries, which has no likelihood but that given its paths."""
    if check_mixture(Mixing(model), draws, rng)["predictive_p"] >= _REJECTED_P:
        return {}
    return _overdispersion_prior(model)[1]


def _overdispersion_prior(model: Model) -> tuple[float, dict[str, str]]:
    """Its least value, and the option."""
    sizes = (model.counts.n if model.samples.apart is False else model.counts.table["n"].to_numpy()).ravel()
    least = _LEAST_EXCESS / np.median(sizes[sizes > 2])
    return least, {"overdispersion": f"LogUniform({least:.2g}, {_MOST_CORRELATION})"}


def _climb(likelihood: Likelihood, point: Values, name: str, lenient: float, strict: float) -> float:
    """The greatest log-likelihood on the way from a `lenient` value, where it is cheap, to a `strict` one."""
    logs = np.linspace(
        np.log(lenient), np.log(strict), 2 + int(abs(np.log(strict / lenient) / np.log(_STEP)))
    )
    heights: list[float] = []
    for log_value in logs:
        best = max(heights, default=-np.inf)
        found = likelihood({**point, name: np.exp(log_value)}, best - _FAR_BELOW)
        heights.append(-np.inf if np.isnan(found) else found)
        if heights[-1] < best - REJECTED:
            break
    k = int(np.argmax(heights))
    if not (0 < k < len(heights) - 1 and np.isfinite(heights[k - 1 : k + 2]).all()):
        return heights[k]
    # Many samples make the peak narrower than a step, so look where a parabola puts it.
    before, peak, after = heights[k - 1 : k + 2]
    shift = (after - before) / (2 * (2 * peak - before - after))
    return float(np.fmax(peak, likelihood({**point, name: np.exp(logs[k] + shift * (logs[1] - logs[0]))})))


def clustered(model: Model) -> Model:
    """The model whose rows are the samples that may be overdispersed.

    Those are the table's rows. But a row for each individual can show no excess, so there a date's rows are
    one sample.
    """
    if model.counts.table["n"].max() > 2:
        return model
    return Model.of_locus(model.counts.table, model.options, apart=False)


def allowing(model: Model, priors: dict[str, str]) -> Model:
    """The model with an `allowance` made."""
    return clustered(model).changed(**priors)
