"""The posterior of one parameter, from a curve through some fifty values of its log density.

Each gap between nodes is halved until the curve has predicted the new value, or the gap holds no mass.
That agreement on refinement is the check. Every local peak is followed, so separate modes are all found.
"""

import numpy as np
from scipy.interpolate import Akima1DInterpolator

from pymc_wf.integration.target import Integral, IntegrationError, Target
from pymc_wf.model.process import Floats

TOLERANCE = 2e-4  # the share of the posterior that one gap may misplace before it is halved
NEGLIGIBLE = 20.0  # log units below the peak, where the range may end
# Or fewer, where the likelihood has levelled off: no mode lies ahead, and such far values are the dearest.
_SLIGHT = 12.0
_LEVEL = 0.5  # the most that the log-likelihood then changed in the last step
MAX_NODES = 1000
_STEPS = 32  # of the curve, in each gap


def _curve(nodes: Floats, values: Floats) -> Akima1DInterpolator:
    """A local cubic, which a cliff in one place does not bend elsewhere."""
    return Akima1DInterpolator(nodes, np.maximum(values - values.max(), -1e4), method="makima")


def _cover(target: Target) -> tuple[Floats, Floats]:
    """Nodes from the centre outwards, until the density at both ends is negligible."""
    nodes = target.centre + target.scale * np.linspace(-2, 2, 9)
    values = _log_density(target, nodes)
    while len(nodes) < 100:
        likelihoods = np.maximum(values, -1e300) - target.log_prior(nodes[:, None])
        level = np.abs(likelihoods[[0, -1]] - likelihoods[[1, -2]]) < _LEVEL
        low, high = values[[0, -1]] >= values.max() - np.where(level, _SLIGHT, NEGLIGIBLE)
        if not (low or high):
            return nodes, values
        ends = nodes[[0, -1]]
        wider = ends + [-0.5, 0.5] * np.minimum(np.abs(ends - target.centre), np.maximum(np.abs(ends) / 3, 1))
        nodes, values = _insert(nodes, values, wider[[low, high]], _log_density(target, wider[[low, high]]))
    raise IntegrationError("the posterior's tails do not end")


def _log_density(target: Target, nodes: Floats) -> Floats:
    return target.log_density(nodes[:, None])


def _insert(nodes: Floats, values: Floats, new: Floats, new_values: Floats) -> tuple[Floats, Floats]:
    at = np.searchsorted(nodes, new)
    return np.insert(nodes, at, new), np.insert(values, at, new_values)


def _refine(target: Target, nodes: Floats, values: Floats) -> tuple[Floats, Floats, float]:
    """More nodes, and a bound on the share of the mass that the curve through them misplaces."""
    misses = np.full(len(nodes) - 1, np.inf)  # of each gap's parent, at its middle
    while len(nodes) < MAX_NODES:
        heights = np.exp(values - values.max())
        shares = np.diff(nodes) * np.maximum(heights[1:], heights[:-1]) / np.trapezoid(heights, nodes)
        errors = shares * np.minimum(misses, 1)
        padded = np.pad(values, 1, constant_values=np.inf)
        peaks = (values > padded[2:]) & (values >= padded[:-2])
        peaks &= (values == values.max()) | (np.minimum(padded[2:], padded[:-2]) > -np.inf)
        steep = np.abs(np.diff(np.maximum(values, -1e300))) > 2
        halved = (errors > TOLERANCE) | ((peaks[1:] | peaks[:-1]) & steep & (np.diff(nodes) > 1e-9))
        if not halved.any():
            return nodes, values, float(errors.sum())
        middles = (nodes[1:] + nodes[:-1])[halved] / 2
        found = _log_density(target, middles)
        misses[halved] = np.abs(found - values.max() - _curve(nodes, values)(middles))
        nodes, values = _insert(nodes, values, middles, found)
        misses = np.repeat(misses, 1 + halved)
    raise IntegrationError(f"the posterior's curve has not settled on {MAX_NODES} nodes")


def quadrature(target: Target, draws: int, rng: np.random.Generator) -> Integral:
    """Independent draws, by inverting the curve's integral."""
    nodes, values, error = _refine(target, *_cover(target))
    fine = np.interp(np.arange((len(nodes) - 1) * _STEPS + 1) / _STEPS, np.arange(len(nodes)), nodes)
    heights = np.exp(_curve(nodes, values)(fine))
    mass = np.append(0, np.cumsum(np.diff(fine) * (heights[1:] + heights[:-1]) / 2))
    points = np.interp(rng.random(draws) * mass[-1], mass, fine)[:, None]
    return Integral("quadrature", points, np.log(mass[-1]) + values.max(), error, len(nodes), draws)
