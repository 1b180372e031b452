"""The elimination of the lineages' blocks, against dense algebra."""

import numpy as np
import pytest

from pymc_wf.lineages.fitness_draws import draw_latents
from pymc_wf.lineages.joint import Competition, Latents, Variances, find_peak
from pymc_wf.lineages.series import LineageSeries
from tests.lineages.populations import evolve, sample


def test_the_peak_its_evidence_and_its_draws():
    rng = np.random.default_rng(0)
    times = np.array([0, 4, 9, 12])
    s = [0, 0.05, -0.04]
    counts = [sample(rng, evolve(rng, np.ones(3) / 3, s, 5000, times), 2000).T for _ in range(2)]
    series = tuple(LineageSeries.of(times, own, late=False) for own in counts)
    basis = np.column_stack([np.ones(8), rng.normal(size=8)])
    model = Competition(series, basis, np.array([[0.0], [1], [0.3]]))
    variances = Variances(np.array([5000.0, 3000]), np.array([0, 1e-3]), np.tile([0.03, 0.01], (3, 1)), 0.1)
    peak = find_peak(model, variances, model.neutral())

    def flat(at):
        return np.concatenate([at.coefficients.ravel(), at.scales, at.effects])

    def height(x):
        return model.heights(variances, Latents(x[:6].reshape(3, 2), x[6:14], x[14:])).sum()

    x = flat(peak.at)
    steps = 1e-4 * np.eye(15)
    bends = [
        [height(x + a + b) - height(x + a - b) - height(x - a + b) + height(x - a - b) for a in steps]
        for b in steps
    ]
    covariance = np.linalg.inv(-np.array(bends) / 4e-8)
    gradient = np.array([height(x + a) - height(x - a) for a in steps]) / 2e-4
    assert gradient @ covariance @ gradient < 1e-4
    evidence = height(x) + np.linalg.slogdet(covariance)[1] / 2 - np.log(0.1 * (0.03 * 0.01) ** 3)
    assert peak.log_evidence == pytest.approx(evidence + sum(own.constant for own in series), abs=0.02)

    drawn = np.array([flat(at) for at in draw_latents(model, variances, peak, 4000, rng, learn=False)])
    whitened = np.linalg.solve(np.linalg.cholesky(covariance), (drawn - x).T)
    np.testing.assert_allclose(np.cov(whitened), np.eye(15), atol=5 * np.sqrt(2 / 4000))
