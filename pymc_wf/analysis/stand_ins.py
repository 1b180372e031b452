"""Values of the parameters that stand for several alike draws, in the costly work on paths and on LOO.

A random member of a set of draws is still a draw from the posterior, so what is computed from it has the
right distribution. Only its pairing with the other members' parameters is blurred, by the width of a set.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from pymc_wf.analysis.likelihood import Draws, Likelihood, one_draw
from pymc_wf.integration.strata import copies, strata
from pymc_wf.model.process import Floats, Ints

MANY_SERIES = 20
_FEWER = 3  # times fewer sets with more series than that, or on the log scale, where each set is dear
_OF_GROUPS = ("s", "s_mean", "s_spread", "s_score")  # the parameters that reach a series only through its s


class StandIn(NamedTuple):
    values: dict[str, Floats]
    members: list[Ints]  # for each founder, the draws that it stands for


def repeated_draws(likelihood: Likelihood, draws: Draws, count: int) -> list[StandIn]:
    """Only exact copies are joined."""
    return _by_labels(likelihood, draws, copies(_columns(draws, count)))


def alike_draws(likelihood: Likelihood, draws: Draws, count: int) -> list[StandIn]:
    """Near neighbours are joined, if a series depends on at most two numbers or each set is dear."""
    model = likelihood.model
    on_log_scale = min(likelihood.levels(likelihood.batch(one_draw(draws, 0)))) < 0
    coarseness = _FEWER if on_log_scale or len(model.samples.series) > MANY_SERIES else 1
    shared = _columns({name: draws[name] for name in draws if name not in _OF_GROUPS}, count)
    groups = [np.unique(model.selection.groups.of_series[own]) for own in likelihood.founders]
    by_group = "s" in model.parameters and model.dims("s") == (model.group_axis,)
    if not by_group or shared.shape[1] > 1 or max(map(len, groups)) > 1:
        return _by_labels(
            likelihood, draws, strata(_columns(_straightened(likelihood, draws), count), coarseness)
        )
    # Each founder's series depend on their own group's s alone, so each group has sets of its own.
    s = (draws | model.derived(draws))["s"]
    labels = [strata(np.column_stack([own, shared]), coarseness) for own in s.T]
    sets = [pd.Series(own).groupby(own).indices for own in labels]
    found = []
    for label in np.unique(labels):
        members = [own.get(label, np.empty(0, np.int64)) for own in sets]
        firsts = np.array([own[0] if len(own) else -1 for own in members])
        values = one_draw(draws, firsts.max()) | {"s": s[firsts, range(len(firsts))]}
        found.append(StandIn(values, [members[group] for [group] in groups]))
    return found


def _straightened(likelihood: Likelihood, draws: Draws) -> Draws:
    """With s as the counts fix it, so that a set does not reach across the bend that an onset makes."""
    selection = likelihood.model.selection
    if not selection.trades_with_onset:
        return draws
    return draws | {"s": (draws["s"].T * selection.generations_since(draws["onset"])).T}


def _columns(draws: Draws, count: int) -> Floats:
    return np.column_stack([np.empty((count, 0)), *(values.reshape(count, -1) for values in draws.values())])


def _by_labels(likelihood: Likelihood, draws: Draws, labels: Ints) -> list[StandIn]:
    sets = pd.Series(labels).groupby(labels).indices.values()
    return [StandIn(one_draw(draws, own[0]), [own] * len(likelihood.founders)) for own in sets]
