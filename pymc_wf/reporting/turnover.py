"""What the turnover of ancestries does to the allele's frequency among the sampled people."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import special

from pymc_wf.reporting.results import ANCESTRY, GRID, SHARES, TRAJECTORY, date_text

WIDTH = 1 / 30  # of the normal window in which proportions are averaged, as a share of the series


def is_mixed(idata: Any) -> bool:
    return SHARES in idata.get("constant_data", ())


def shares_through_time(idata: Any) -> np.ndarray:
    """The ancestries' shares (K, G) of the chromosomes that were sampled near each date of the trajectory."""
    data, grid = idata["constant_data"], idata["posterior"][GRID].values
    distance = (data["date"].values[:, None] - grid) / (WIDTH * np.ptp(grid))
    weights = special.softmax(np.log(data["n"].values)[:, None] - distance**2 / 2, axis=0)
    return data[SHARES].values @ weights


def mixed_frequencies(idata: Any) -> tuple[np.ndarray, np.ndarray]:
    """Draws (N, G) of the frequency in those people; and the same had no ancestry's frequency changed."""
    shares, paths = shares_through_time(idata), idata["posterior"][TRAJECTORY].values
    paths = paths.reshape(-1, *shares.shape)
    return (paths * shares).sum(axis=1), paths[..., 0] @ shares


def describe_ancestries(idata: Any) -> str:
    data = idata["constant_data"]
    shares = np.average(data[SHARES].values, axis=1, weights=data["n"].values)
    named = ", ".join(f"{name} ({p:.0%})" for name, p in zip(data[ANCESTRY].values, shares, strict=True))
    return f"Ancestries: {named}. Each has its own path, at this Ne, and a call comes from their mixture."


def last_frequencies(idata: Any) -> Iterator[str]:
    """The report's lines on where selection and drift have taken each ancestry, and their mixture."""
    posterior = idata["posterior"]

    def text(draws: Any) -> str:
        low, median, high = np.quantile(draws, [0.025, 0.5, 0.975])
        return f"{median:.3f} ({low:.3f} to {high:.3f})"

    fitted, alone = (text(draws[:, -1]) for draws in mixed_frequencies(idata))
    first, last = (date_text(date, posterior.attrs) for date in posterior[GRID].values[[0, -1]])
    for k, name in enumerate(posterior[ANCESTRY].values):
        path = posterior[TRAJECTORY].values[:, :, k]
        yield f"  frequency in ancestry {name}: from {text(path[..., 0])} to {text(path[..., -1])}"
    yield f"  frequency at {last} = {fitted}; by ancestry alone since {first}, {alone}"
