"""A quicker route to the exact posterior of a mixture, where thousands of people each have their own date.

BridgeGibbs would hold each path at every date, and take a logarithm for each person at every move. Here it
samples a stand-in instead: the paths are exact, but each person is moved to the nearest of a few dates, the
*knots*. Each draw's paths are then filled in, exactly, at all the dates. The true likelihood over the
stand-in's is an importance weight, and the draws are resampled by it. So the knots cost a few effective
draws, and no exactness.

Over a stretch Δ about a knot, a path's mean departure from its value there has the variance Δ/12 in the
angle, and n calls have a precision of at most n. So the log weights have a variance of about Σ nΔ/12, which
for a given number of knots is least if each stretch has the same nΔ.
"""

import math
from types import ModuleType

import numpy as np
import xarray as xr
from scipy import special

from pymc_wf.analysis.likelihood import Groups, each
from pymc_wf.analysis.mixing import Mixing
from pymc_wf.analysis.paths import trajectory_dates
from pymc_wf.integration.importance import resample
from pymc_wf.model.observation import called_frequency, genotype_chances
from pymc_wf.model.process import Floats, Ints
from pymc_wf.study import names
from pymc_wf.study.model import Model
from pymc_wf.study.options import AUTO
from pymc_wf.study.parameters import Array, Values

LEAST_EVENNESS = 0.5  # the share of the draws that the weights must leave effective
_VARIANCE = 0.08  # of the log weights, from drift
_FEWEST_STRETCHES = 32  # so that a sweep moves little within one
_LEAST_SAVING = 3  # dates for each knot
_BUNCH = 32  # people whose chances are multiplied before one logarithm; 1e-9 each would not underflow
# Weights cannot restore what the stand-in forbids. An allele that is lost at a knot may have had a frequency
# of about δ/2, a time δ before; so a person that far away sees it with this multiple of δ.
_LENIENCE = 0.25


def choose_knots(model: Model) -> "Knots | None":
    """None unless the model is a mixture of individuals' calls, at many more dates than knots."""
    samples = model.samples
    individuals = model.counts.n.max() <= 2 and not samples.pool_size.any()
    if not model.is_mixture or model.options.method != AUTO or not individuals:
        return None
    mixing = Mixing(model)
    calls = np.bincount(mixing.date_of, model.counts.n[mixing.cells])
    gaps = np.diff(model.to_time(mixing.dates))
    reach = np.append(0, np.sqrt(calls[:-1] * gaps).cumsum())  # Σ√(nΔ) up to each date
    stretches = max(math.ceil(reach[-1] ** 2 / (12 * _VARIANCE)), _FEWEST_STRETCHES)
    if stretches * _LEAST_SAVING > len(mixing.dates):
        return None
    return Knots(mixing, np.unique(np.searchsorted(reach, np.linspace(0, reach[-1], stretches + 1))))


class Knots:
    """`chosen` are places among the mixture's dates, with the first and the last.

    The people lie in bunches (_BUNCH, B), each of one series and one knot.
    """

    def __init__(self, mixing: Mixing, chosen: Ints) -> None:
        self.mixing = mixing
        self.model = model = mixing.model
        self.dates = mixing.dates[chosen]
        forward = model.study.forward
        self.grid = forward * np.union1d(forward * mixing.dates, forward * trajectory_dates(model))

        series, column = mixing.cells
        middles = forward * (self.dates[1:] + self.dates[:-1]) / 2
        nearest = np.searchsorted(middles, forward * model.samples.dates[column])
        self._people, present = _bunches(series * len(chosen) + nearest)
        self._cells = series[self._people], column[self._people]
        times = model.to_time(model.samples.dates[column])
        self._floor = _LENIENCE * abs(times - model.to_time(self.dates)[nearest])[self._people]
        first = self._people[0]
        self._places = (series[first], nearest[first]) if model.series_dims else (nearest[first],)
        by_genotype = _genotype_likelihoods(model)[self._cells]
        self._likelihoods = np.where(present, np.moveaxis(by_genotype, -1, 0), 1.0)

    def log_likelihood(self, at_knots: Array, values: Values, xp: ModuleType = np) -> Array:
        """The stand-in's, for each bunch."""
        seen = [path[self._places] for path in self.mixing.each_ancestry(at_knots)]
        mixed = self.mixing.mixed(seen, values, self._cells, xp)
        return self._log_chance(called_frequency(mixed, self._floor, self._floor), values, xp)

    def _log_chance(self, frequency: Array, values: Values, xp: ModuleType) -> Array:
        seen = self.mixing.observation(values, self._cells)
        called = called_frequency(frequency, *seen.errors)
        chances = genotype_chances(called, 1 - called, seen.overdispersion)
        each_person = sum(chance * own for chance, own in zip(chances, self._likelihoods, strict=True))
        return xp.log(xp.prod(each_person, axis=0))

    def corrected(self, groups: Groups, rng: np.random.Generator) -> Groups:
        """The stand-in's chains as draws from the true posterior, with the paths at every date.

        The posterior's `evenness` is the share of the draws that the weights leave effective.
        """
        posterior = self._at_every_date(groups["posterior"])
        weights = np.array(
            [
                self._weights(posterior.isel(chain=chain), at_knots)
                for chain, at_knots in enumerate(groups["posterior"][names.FREQUENCY].values)
            ]
        )
        evenness = 1 / (weights.shape[1] * (weights**2).sum(axis=1).mean())
        posterior.attrs |= {"knots": len(self.dates), "evenness": evenness}
        # Each chain keeps its order, so that its autocorrelation still shows.
        kept = [resample(own, len(own), rng) for own in weights]
        return {
            name: group.drop_vars("draw")
            .isel(draw=xr.DataArray(kept, dims=("chain", "draw")))
            .assign_coords(draw=group["draw"].values)
            for name, group in (groups | {"posterior": posterior}).items()
        }

    def _at_every_date(self, posterior: xr.Dataset) -> xr.Dataset:
        filled = posterior[names.TRAJECTORY]
        at_dates = filled.sel({names.GRID: self.mixing.dates}).rename({names.GRID: names.PATH_DATE})
        on_grid = filled.sel({names.GRID: trajectory_dates(self.model)})
        rest = posterior.drop_dims([names.PATH_DATE, names.GRID])
        return rest.assign({names.FREQUENCY: at_dates, names.TRAJECTORY: on_grid})

    def _weights(self, chain: xr.Dataset, at_knots: Floats) -> Floats:
        """They sum to 1. If no draw is possible, the first takes all, which is as uneven as can be."""
        draws = {name: chain[name].values for name in (*self.model.priors, names.FREQUENCY)}
        logs = np.empty(len(at_knots))
        for i, draw in enumerate(each(draws, len(at_knots))):
            frequency = self.mixing.frequency(draw[names.FREQUENCY], draw)[self._people]
            with np.errstate(divide="ignore"):
                logs[i] = (
                    self._log_chance(frequency, draw, np) - self.log_likelihood(at_knots[i], draw)
                ).sum()
        if np.isneginf(logs).all():
            logs[0] = 0
        return special.softmax(logs)


def _bunches(kind: Ints) -> tuple[Ints, np.ndarray]:
    """People (_BUNCH, B), alike in each bunch; and which are really there, as some bunches are padded."""
    people = []
    for label in np.unique(kind):
        own = np.flatnonzero(kind == label)
        people.append(np.pad(own, (0, -len(own) % _BUNCH), constant_values=-1).reshape(-1, _BUNCH))
    padded = np.ascontiguousarray(np.concatenate(people).T)
    return np.where(padded >= 0, padded, padded[0]), padded >= 0


def _genotype_likelihoods(model: Model) -> Floats:
    """Of 0, 1 and 2 copies (R, T, 3). A single call is either of a person's two alleles."""
    counts = model.counts
    found = (counts.count[..., None] == np.arange(3)).astype(float)
    if counts.likelihoods is not None:
        found = np.where(np.isnan(counts.likelihoods), found, counts.likelihoods)
    none, one, _ = np.moveaxis(found, -1, 0)
    of_one_call = np.stack([none, (none + one) / 2, one], axis=-1)
    found = np.where(counts.n[..., None] == 2, found, of_one_call)
    return found / found.max(axis=-1, keepdims=True)
