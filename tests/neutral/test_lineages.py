"""The law of the number of ancestral lineages, and its two samplers."""

import numpy as np
import pytest
from scipy import stats

from pymc_wf.theory.diffusion import Diffusion
from tests.neutral import cases
from tests.neutral.laws import chi_square
from tests.neutral.precise import precise_log_lineages


def neutral(total):
    return Diffusion(theta=(total / 2, total / 2))


def test_against_the_precise_series():
    rng = np.random.default_rng(0)
    for _ in range(250):
        t, theta = 10 ** rng.uniform(-2.2, 1), cases.theta(rng)
        m = int(rng.choice([rng.integers(4), 2 / t * rng.uniform(0, 1.3), 2 / t * rng.uniform(1, 3)]))
        expected = precise_log_lineages(m, t, theta)
        assert neutral(theta).lineages_logpmf(t, m) == pytest.approx(expected, abs=1e-9, rel=1e-13), (
            m,
            t,
            theta,
        )


@pytest.mark.parametrize("theta", [0, 0.2, 1, 2000])
@pytest.mark.parametrize("t", [1e-8, 2e-6, 0.003, 0.06, 0.4, 0.7, 50])
def test_total_and_draws(t, theta):
    diffusion, rng = neutral(theta), np.random.default_rng(1)
    tabled = diffusion.sample_lineages(t, size=50_000 if t > 1e-7 else 1500, rng=rng)
    single = diffusion.sample_lineages(np.full(1500, t), rng=rng)
    reach = 10 * tabled.std() + 20
    m = np.arange(max(int(tabled.mean() - reach), 0), tabled.mean() + reach).astype(int)
    masses = np.exp(diffusion.lineages_logpmf(t, m))
    assert masses.sum() == pytest.approx(1, abs=1e-9)
    for draws in (tabled, single):
        assert chi_square(np.bincount(draws - m[0], minlength=len(m)), masses) > 1e-4


def test_tiny_spans_reach_the_normal_limit():
    draws = neutral(0.2).sample_lineages(1e-14, size=2000, rng=2)
    assert stats.kstest((draws - 2e14) / np.sqrt(2e14 / 3), "norm").pvalue > 1e-3


def test_without_mutation_one_lineage_remains():
    assert neutral(0).lineages_logpmf(3, 0) == -np.inf
    assert neutral(0).lineages_logpmf(100, 1) == pytest.approx(0, abs=1e-15)


def test_a_population_size_rescales_time_and_mutation():
    found = Diffusion(theta=(0.1, 0.3), rho=4).lineages_logpmf(2, np.arange(8))
    np.testing.assert_allclose(found, neutral(1.6).lineages_logpmf(0.5, np.arange(8)), rtol=1e-12)
