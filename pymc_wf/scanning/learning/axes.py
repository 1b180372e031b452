"""Axes along which samples covary across the genome: ancestry, regions, families and batches, without labels.

Selection and drift move all the samples of a date together, whereas structure also makes them differ from one
another. So the axes are found only in what is left of the calls once each locus's course through time, and
whatever is stated of the samples, has been taken out. Selection therefore cannot be learned as an axis.

1. The calls at common loci are standardised, so that each sample's noise has the variance 1.
2. The leading eigenvectors of what is left are taken from one half of the genome (`halves`).
3. Those along which the other half also varies by more than noise are kept. The error of that variance is
   from its scatter along the genome, so one inversion or one sweep gives no axis.
4. An ancestry also changes through time, which is what passes for selection. Across the loci of the other
   half, each locus's course through time is regressed on its scores on the kept eigenvectors. That course is
   added to each, to make the samples' loadings.

Those loadings serve only that other half, and the halves then change places. An eigenvector fits the noise of
the loci that it came from, so their scores on it are too large, and so would be the course that they predict.
With thousands of people that error is as large as drift.

Families are too many to be axes, and are measured together (`relatives`). Where there are some, an axis with
hardly any course through time is taken to be one of them, and is dropped.

What all this leaves of the change through time is drift, whose size is learned afterwards.
"""

from typing import NamedTuple

import numpy as np
from scipy import linalg

from pymc_wf.model.observation import called_frequency
from pymc_wf.model.process import Floats, Ints
from pymc_wf.scanning.first_pass.simulation import SEED
from pymc_wf.scanning.inputs.counts import COMMON, CellCounts
from pymc_wf.scanning.inputs.locus_model import LocusModel
from pymc_wf.scanning.inputs.panel import Panel
from pymc_wf.scanning.learning.relatives import clear_excess, excess_of_relatives
from pymc_wf.scanning.learning.stretches import error_of_sum
from pymc_wf.scanning.structure.knots import courses_through_time, in_turn

MIN_SAMPLES = 20  # beyond those that the courses through time use up
MAX_AXES = 12  # a locus costs about their square
MAX_LOCI = 24_000  # more would sharpen the axes by little
SAMPLES_A_KNOT = 20  # of a course through time, so that it takes little of the structure with it
KNOTS = 4, 40  # but within these
POWER_STEPS = 4  # of the randomised eigensolver (Halko, Martinsson and Tropp 2011)
CLEAR = 5.0  # standard errors by which the other half's variance along an axis must exceed noise
LIKELY = 3.0  # the same for further axes, as one too many costs nothing, and one too few gives false signals
LEAST_VARIANCE = 0.05  # and the least excess, relative to noise, that is worth the approximate likelihood
# A sample with this share of the usual calls has its loadings halved, as they are mostly noise.
SHRINKAGE = 0.02
FAMILY_VARIANCE = 2.0  # the most that an axis of one family has, relative to noise: 14 siblings with a call
FAMILY_TREND = 0.05  # and the most that it adds to the variance of a locus's trend


class Structure(NamedTuple):
    loadings: Floats  # (halves, slots, axes), in the angle; a half with fewer axes has zeros for the rest
    relatives: float  # the variance that they add, over that of the calls' own noise


class _Loadings(NamedTuple):
    values: Floats  # (samples, axes), of the standardised calls
    clear: bool  # whether any axis is beyond doubt


def learn_structure(panel: Panel, model: LocusModel, counts: CellCounts, half: Ints) -> Structure | None:
    """That of a panel with a slot for each sample, or None if it has none. `half` has each locus's."""
    common = np.flatnonzero(counts.minor_frequency() >= COMMON)
    common = common[:: -(-len(common) // MAX_LOCI)]
    calls, gains = _standardised(panel, counts, common[np.argsort(half[common], kind="stable")])
    explained = linalg.orth(gains[:, None] * _stated_basis(panel, model), rcond=1e-6).astype(np.float32)
    free = np.count_nonzero(gains) - explained.shape[1]
    if free < MIN_SAMPLES:
        return None
    halves = np.split(calls, [np.count_nonzero(half[common] == 0)])
    found = [
        _loadings(own, _leading(other, explained, min(2 * MAX_AXES, free))[:, :MAX_AXES], explained)
        for own, other in (halves, halves[::-1])
    ]
    clear = any(own.clear for own in found)
    axes = [own.values if clear else own.values[:, :0] for own in found]
    beyond_families = [own[:, ~_could_be_family(panel, gains, own)] for own in axes]
    estimates = [excess_of_relatives(panel, halves[k], gains, own) for k, own in enumerate(beyond_families)]
    relatives = clear_excess(np.concatenate(estimates))
    if relatives:
        axes = beyond_families
    elif not clear:
        return None
    count = max(own.shape[1] for own in axes)
    loadings = np.array([np.pad(own, ((0, 0), (0, count - own.shape[1]))) for own in axes])
    to_angle = gains / (gains**2 + SHRINKAGE * np.median(gains[gains > 0]) ** 2)
    return Structure(loadings * to_angle[:, None], relatives)


def _could_be_family(panel: Panel, gains: Floats, loadings: Floats) -> np.ndarray:
    trend = gains * (panel.times - np.average(panel.times, weights=gains**2))
    added = (trend @ loadings) ** 2 / (trend @ trend)
    return ((loadings**2).sum(axis=0) < FAMILY_VARIANCE) & (added < FAMILY_TREND)


def _loadings(calls: np.ndarray, vectors: np.ndarray, explained: np.ndarray) -> _Loadings:
    """Steps 3 and 4, for `vectors` that came from other loci."""
    noise = np.einsum("li,li->i", calls, calls) / len(calls)
    squares = (calls @ vectors).astype(float) ** 2
    excess = squares.mean(axis=0) - noise @ vectors**2
    error = np.maximum(error_of_sum(squares), squares.std(axis=0) * np.sqrt(len(squares))) / len(squares)
    clear = bool((excess > np.maximum(CLEAR * error, LEAST_VARIANCE)).any())
    vectors = vectors[:, excess > np.maximum(LIKELY * error, LEAST_VARIANCE)]

    basis = np.hstack([vectors, explained])
    scores = (calls @ basis).astype(float)
    axes = vectors.shape[1]
    products = scores.T @ scores[:, :axes] / len(scores)
    loadings = np.zeros((len(noise), 1))
    for _ in range(2):  # a sample's own variance is noise, but for the part that the axes explain
        covariance = products - (basis.T * (noise - (loadings**2).sum(axis=1))) @ vectors
        variances, turn = np.linalg.eigh(covariance[:axes])
        real = np.flatnonzero(variances > LEAST_VARIANCE)[::-1]
        loadings = basis @ covariance @ (turn[:, real] / np.sqrt(variances[real]))
    return _Loadings(loadings, clear)


def _standardised(panel: Panel, counts: CellCounts, rows: Ints) -> tuple[np.ndarray, Floats]:
    """The calls (rows, samples) less their expectation, and each sample's gain.

    A sample whose angle lies δ from the locus's mean has the expectation gain × δ, and the variance 1.
    """
    towards, away = panel.mean_errors(counts)
    calls = np.empty((len(rows), len(panel.times)), np.float32)
    worth = np.zeros(len(panel.times))
    done = 0
    for own in in_turn(counts, rows):
        mean = own.frequency()[:, None]
        expected = called_frequency((mean - towards) / max(1 - towards - away, 0.01), *panel.errors[:, 0])
        its_worth = own.worth()[:, 0]
        # Each locus is scaled to the same noise, however many of its calls are missing.
        variance = mean * (1 - mean) * its_worth.mean(axis=1, keepdims=True)
        calls[done : done + len(own)] = (own.found[:, 0] - own.n[:, 0] * expected) / np.sqrt(variance)
        worth += its_worth.sum(axis=0) / len(rows)
        done += len(own)
    sds = np.sqrt(np.einsum("li,li->i", calls, calls) / len(calls))
    sds[sds == 0] = 1.0
    calls /= sds
    return calls, worth / np.sqrt(worth.mean()) / sds


def _stated_basis(panel: Panel, model: LocusModel) -> Floats:
    """Columns (samples, ·) that span each ancestry's course through time, a slope's, and the covariates."""
    shares = panel.shares
    count = int(np.clip(len(panel.times) // (SAMPLES_A_KNOT * shares.shape[1]), *KNOTS))
    hats = courses_through_time(panel.times, model, count)
    courses = (hats[:, :, None] * shares[:, None]).reshape(len(hats), -1)
    return courses if panel.covariates is None else np.hstack([courses, panel.covariates])


def _leading(calls: np.ndarray, explained: np.ndarray, count: int) -> np.ndarray:
    """The leading eigenvectors (samples, count) of the calls' covariance, at right angles to `explained`."""
    vectors = np.random.default_rng(SEED).standard_normal((calls.shape[1], count), np.float32)
    vectors -= explained @ (explained.T @ vectors)
    for _ in range(POWER_STEPS):
        vectors = calls.T @ (calls @ vectors)
        vectors = np.linalg.qr(np.hstack([explained, vectors]))[0][:, explained.shape[1] :]
    scores = (calls @ vectors).astype(float)
    return vectors @ np.linalg.eigh(scores.T @ scores)[1][:, ::-1].astype(np.float32)
