"""Dates for people: gathered into periods that hold enough chromosomes to show a frequency, and as labels."""

import numpy as np

from pymc_wf.model.process import Floats, Ints

FEW_DATES = 20  # so few are all shown
MANY_DATES = 100  # more are gathered into about this many periods
ENOUGH = 30  # chromosomes, which show a frequency to about ±0.2
FEWEST_PERIODS = 10  # however few the chromosomes
WIDEST = 1 / 8  # of the series, so that a period does not blur a sweep


def group_dates(dates: Floats, n: Ints) -> list[Ints]:
    """Runs of neighbouring columns with calls. Those of one date are never parted."""
    distinct = len(np.unique(dates))
    enough = 1 if distinct <= FEW_DATES else min(ENOUGH, n.sum() / FEWEST_PERIODS)
    if distinct > MANY_DATES:
        enough = max(enough, n.sum() / MANY_DATES)
    widest = 0 if distinct <= FEW_DATES else np.ptp(dates) * WIDEST
    groups: list[list[int]] = []
    held = 0
    for i in np.flatnonzero(n).tolist():
        tied = bool(groups) and dates[i] == dates[groups[-1][-1]]
        if not groups or (not tied and (held >= enough or abs(dates[i] - dates[groups[-1][0]]) > widest)):
            groups.append([])
            held = 0
        groups[-1].append(i)
        held += n[i]
    return [np.array(group) for group in groups]


def date_labels(dates: Floats) -> list[str]:
    """Distinct dates as text, with six digits or as many more as keep them apart."""
    tries = ([f"{date:.{digits}g}" for date in dates] for digits in range(6, 18))
    return next(labels for labels in tries if len(set(labels)) == len(dates))
