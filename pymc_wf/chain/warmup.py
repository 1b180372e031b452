"""What is learnt from the warm-up's draws as a whole: how slowly the chain mixes, and along what."""

import numpy as np
from scipy import fft, stats

from pymc_wf.process import Floats


def mixing_time(draws: Floats) -> float:
    """The integrated autocorrelation time that a slow column would have if not thinned, in draws."""
    moving = draws[:, np.ptp(draws, axis=0) > 0]
    if not moving.size:
        return 0.0
    # Ranks, as heavy tails make the plain estimate too noisy.
    ranks = stats.rankdata(moving, axis=0) - (len(draws) + 1) / 2
    power = np.abs(fft.rfft(ranks, 2 * len(draws), axis=0)) ** 2
    covariance = fft.irfft(power, axis=0)[: len(draws) // 2 * 2]
    pairs = (covariance[::2] + covariance[1::2]) / covariance[0]
    times = 2 * np.minimum.accumulate(np.maximum(pairs, 0), axis=0).sum(axis=0) - 1  # Geyer (1992)
    # Thinning turns a time τ into coth(1/τ).
    return float(1 / np.arctanh(1 / max(np.quantile(times, 0.9, method="higher"), 1.05)))


def slow_directions(draws: Floats, most: int) -> Floats:
    """Rows of one standard deviation along the axes on which several columns vary together."""
    spread = draws.std(axis=0)
    standard = np.divide(draws - draws.mean(axis=0), spread, out=np.zeros_like(draws), where=spread > 0)
    _, lengths, axes = np.linalg.svd(standard / np.sqrt(len(draws)), full_matrices=False)
    return (lengths[:, None] * axes * spread)[lengths**2 > 1.4][:most]
