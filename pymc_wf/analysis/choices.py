"""What a fit decides before it begins, where its options leave that open: the size, and the founders."""

from dataclasses import replace

import numpy as np
import pandas as pd

from pymc_wf.analysis.likelihood import Likelihood
from pymc_wf.model.dates import duration_unit
from pymc_wf.study import refusals
from pymc_wf.study.background import Background, read_background
from pymc_wf.study.counts import add_note, locus_rows
from pymc_wf.study.model import Model
from pymc_wf.study.options import AUTO, Options, is_word

# The log odds, before the counts are seen, that replicates share a founder: most experiments do.
SHARING_LOG_ODDS = 1.0
_HOPELESS = 30.0  # log units behind separate founders, beyond which sharing need not be computed
_SURE = 0.9  # a scan's probability that founders are shared, or are not, which a fit takes as settled
_NO_DIVERGENCE = 0.001  # drift since the founder, in diffusion time, that a thousand calls could not show
# An unknown size lies between one at which the series would last this many times the mean time to fixation,
# and one at which drift over the series is this share of the sampling variance of all its calls.
_MOST_DRIFT = 2
_LEAST_DRIFT = 0.1
_SIZES = 10, 1e9


def opening_model(data: pd.DataFrame, options: Options) -> Model:
    """The model of one locus. Only `overdispersion` may still be auto, which is none until `misfit` says."""
    model = given_model(data, options)
    if model.options.founder != AUTO or len(model.samples.series) == 1:
        return model
    return model.changed(founder=choose_founder(model))


def given_model(data: pd.DataFrame, options: Options) -> Model:
    """The same, with `founder` as it was given."""
    if options.background is not None:
        options = _with_background(options, read_background(options.background))
    table = locus_rows(data, options)
    if options.Ne is None and options.history is None:
        refusals.MODEL.check(options)
        add_note(table, "`Ne` is not given, so it is inferred.")
        options = replace(options, Ne="LogUniform({:.2g}, {:.2g})".format(*plausible_sizes(table, options)))
    return Model.of_locus(table, options)


def plausible_sizes(table: pd.DataFrame, options: Options) -> tuple[float, float]:
    """The range of sizes that these samples could tell apart."""
    in_years = duration_unit(options.time_unit) == "years"
    generations = np.ptp(table["time"]) / ((options.generation_time or 1) if in_years else 1)
    low = max(generations / (2 * options.ploidy * _MOST_DRIFT), _SIZES[0])
    high = min(generations * table["n"].sum() / (options.ploidy * _LEAST_DRIFT), _SIZES[1])
    return low, max(high, 10 * low)


def _with_background(options: Options, background: Background) -> Options:
    """What the scan learned fills in whatever the options leave open."""
    options = replace(options, background=background)
    if options.Ne is None and options.history is None:
        size = background.Ne if background.history is None else None
        options = replace(options, Ne=size, history=background.history)
    if is_word(options.overdispersion, AUTO) and background.overdispersion:
        options = replace(options, overdispersion=background.overdispersion)
    if options.founder == AUTO and background.shared_founder <= 1 - _SURE:
        options = replace(options, founder="separate")
    elif options.founder == AUTO and background.shared_founder >= _SURE:
        options = replace(
            options, founder="shared" if background.founder_divergence < _NO_DIVERGENCE else AUTO
        )
    return options


def choose_founder(model: Model, by_group: bool = True) -> str:
    """Whether all the series began at one frequency, each group's did, or none: whichever the counts favour.

    It is auto where they began apart, which still joins any that list one base sample.
    """
    if not model.can_integrate_paths:
        # With no likelihood to ask, assume the less, unless there is a base population to be shared.
        return "shared" if model.samples.is_base.any() else AUTO
    choices = [] if model.options.partial_pooling else ["shared"]  # sites are populations of their own
    if by_group and 1 < len(model.samples.by_founder("group")) < len(model.samples.by_founder(AUTO)):
        choices.append("group")
    if not choices:
        return AUTO
    model = model.changed(s=None)  # so that a neutral fit makes the choice that its selected twin does
    odds = {AUTO: _best(Likelihood(model), -np.inf) - SHARING_LOG_ODDS}
    for choice in choices:
        odds[choice] = _best(Likelihood(model.changed(founder=choice)), odds[AUTO] - _HOPELESS)
    return max(odds, key=odds.__getitem__)


def _best(likelihood: Likelihood, floor: float) -> float:
    """The log-likelihood at about the best s, by a parabola, with the rest at their typical values."""
    model = likelihood.model
    level = model.selection.level

    def at(step: float) -> float:
        moved = {level: model.typical[level] + step * model.study.unit_s}
        return float(np.nan_to_num(likelihood(model.typical | moved, floor), nan=-1e100, neginf=-1e100))

    low = at(-0.5)
    middle = at(0)
    high = at(0.5)
    bend = 2 * middle - low - high
    peak = at(np.clip((high - low) / (4 * bend), -4, 4)) if bend > 0 else -np.inf
    return max(low, middle, high, peak)
