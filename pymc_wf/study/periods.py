"""Neighbouring dates, gathered into periods that hold enough chromosomes to show a frequency."""

import numpy as np


def group_dates(dates: np.ndarray, n: np.ndarray) -> list[np.ndarray]:
    """Runs of neighbouring columns that hold enough chromosomes to show a frequency.

    A series of up to 20 dates keeps them apart. No run covers more than an eighth of the series.
    """
    distinct = len(np.unique(dates))
    enough = 1 if distinct <= 20 else min(30, n.sum() / 10)
    if distinct > 100:
        enough = max(enough, n.sum() / 100)
    widest = 0 if distinct <= 20 else np.ptp(dates) / 8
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
