"""K alleles against a Moran chain, Dirichlet laws and the two-allele diffusion."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats
from scipy.sparse.linalg import expm_multiply

import pymc_wf as wf
from pymc_wf.theory.multiallele import MultiAlleleDiffusion

MIXED = np.array([[2.0, 6, -1], [6, 0, 3], [-1, 3, -4]])


def moran_moments(sigma, theta, x0, t, size, functions):
    """E[f(X)] for a Moran chain of `size` copies, whose error is a series in 1/size."""
    states = [(a, b, size - a - b) for a in range(size + 1) for b in range(size + 1 - a)]
    index = {state: k for k, state in enumerate(states)}
    x = np.array(states) / size
    fitness = x @ sigma
    generator = sparse.dok_array((len(states), len(states)))
    for born, dies in itertools.permutations(range(3), 2):
        advantage = (fitness[:, born] - fitness[:, dies]) / size
        rates = size**2 / 2 * x[:, dies] * (x[:, born] * (1 + advantage) + theta[born] / size)
        move = np.eye(3, dtype=int)[born] - np.eye(3, dtype=int)[dies]
        for k in np.flatnonzero(rates):
            generator[k, index[tuple(states[k] + move)]] = rates[k]
    generator = generator.tocsr()
    generator = generator - sparse.diags_array(generator.sum(axis=1))
    return expm_multiply(t * generator, functions(x))[index[tuple(np.rint(np.multiply(x0, size)))]]


def low_moments(x):
    return np.column_stack([x, x**2, x.prod(axis=1), x[:, 0] ** 5])


def assert_mean(samples, expected):
    assert np.all(np.abs(samples.mean(axis=0) - expected) < 4 * stats.sem(samples))


@pytest.mark.parametrize(
    ("sigma", "theta", "x0", "t", "size"),
    [
        (0 * MIXED, [0.3, 1.5, 0.01], [0.2, 0.8, 0], 0.4, 40_000),
        (MIXED / 5, [2, 0.5, 4], [0.6, 0.1, 0.3], 0.5, 20_000),
        pytest.param(MIXED, [0.3, 1.5, 0], [0.2, 0.1, 0.7], 0.15, 6000, marks=pytest.mark.slow),
        (np.add.outer([8, 2, 0], [8, 2, 0]), [0, 0, 0], [0.7, 0.2, 0.1], 0.2, 10_000),
    ],
)
def test_moments_match_a_moran_chain(sigma, theta, x0, t, size):
    coarse, middle, fine = (moran_moments(sigma, theta, x0, t, n, low_moments) for n in (20, 40, 80))
    x = MultiAlleleDiffusion(sigma, theta=theta).sample_path(x0, [t / 3, t], size=size, rng=0)
    assert_mean(low_moments(x[..., 1]), (8 * fine - 6 * middle + coarse) / 3)


@pytest.mark.parametrize("t", [1e-24, 1e-9, 1e-4])
def test_short_steps_have_multinomial_covariance(t):
    x0 = np.array([0.1, 0.2, 0.3, 0.4])
    x = MultiAlleleDiffusion(theta=[0.1] * 4).sample_path(x0, [t], size=10_000, rng=1)[..., 0]
    z = (x - x0) / np.sqrt(t)
    assert_mean(z[:, :, None] * z[:, None, :], np.diag(x0) - np.outer(x0, x0))


def test_long_neutral_paths_end_in_the_dirichlet():
    x = MultiAlleleDiffusion(theta=[0.2, 1, 3]).sample_path([1, 0, 0], [30], size=20_000, rng=2)[..., 0]
    assert stats.kstest(x[:, 0], stats.beta(0.2, 4).cdf).pvalue > 1e-3
    assert stats.kstest(x[:, 1] / (x[:, 1] + x[:, 2]), stats.beta(1, 3).cdf).pvalue > 1e-3


@pytest.mark.parametrize("rate", [0, 1e-9])
def test_without_mutation_alleles_fix_in_proportion(rate):
    x0 = [0, 0.3, 0.7, 0]
    x = MultiAlleleDiffusion(theta=[rate] * 4).sample_path(x0, [60], size=10_000, rng=3)[..., 0]
    assert set(np.unique(x)) == {0, 1}
    assert not x[:, [0, 3]].any()
    assert_mean(x[:, 1], 0.3)


def test_selection_preserves_the_stationary_density():
    theta, rng = np.array([0.5, 1, 2]), np.random.default_rng(4)
    diffusion = MultiAlleleDiffusion(MIXED / 2, theta=theta)
    x = rng.dirichlet(theta, 30_000)
    log_ratio = diffusion.stationary_logpdf_unnormalised(x) - stats.dirichlet(theta).logpdf(x.T)
    x = x[rng.random(len(x)) < np.exp(log_ratio - log_ratio.max())][:5000]
    assert_mean(low_moments(diffusion.sample_path(x, [0.4], rng=rng)[..., 0]) - low_moments(x), 0)


@pytest.mark.parametrize(("sigma", "h", "t"), [(6, 0.5, 0.3), (-5, 1.4, 0.2), (100, 0.5, 0.01)])
def test_two_alleles_agree_with_diffusion(sigma, h, t):
    pair = MultiAlleleDiffusion([[sigma, h * sigma], [h * sigma, 0]], theta=[0.4, 1.3])
    scalar = wf.Diffusion(sigma, theta=(0.4, 1.3), h=h)
    found = pair.sample_path([0.3, 0.7], [t], size=3000, rng=5)[:, 0, 0]
    assert stats.ks_2samp(found, scalar.sample_path(0.3, [t], size=20_000, rng=6)[:, 0]).pvalue > 1e-3
    x = np.array([0.1, 0.5, 0.8])
    gap = pair.stationary_logpdf_unnormalised(np.column_stack([x, 1 - x])) - scalar.stationary_logpdf(x)
    assert_allclose(gap, gap[0])


def test_shapes_order_ties_and_seeds():
    diffusion, x0 = MultiAlleleDiffusion(MIXED, theta=[1, 0, 1]), np.array([[0.25, 0.25, 0.5], [1, 0, 0]])
    x = diffusion.sample_path(x0, [1.2, 1.0, 1.1, 1.2], t0=1, size=(4, 2), rng=7)
    assert x.shape == (4, 2, 3, 4)
    assert_array_equal(x[..., [1, 2, 3]], diffusion.sample_path(x0, [1, 1.1, 1.2], t0=1, size=(4, 2), rng=7))
    assert_array_equal(x[..., 0], x[..., 3])
    assert_array_equal(x[0, ..., 1], x0)
    assert_allclose(x.sum(axis=-2), 1)
    assert diffusion.sample_path(x0[0], [0.1], size=0).shape == (0, 3, 1)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"sigma": [1, 0]}, "np.add.outer"),
        ({"sigma": [[0, 1], [2, 0]]}, r"sigma\[0, 1\] is 1"),
        ({"sigma": [[1e6, 0], [0, 0]]}, "give a span of at most"),
        ({"theta": [1]}, "theta has shape"),
        ({"theta": [1, -1]}, r"theta\[1\] is -1"),
        ({"x0": 0.5}, "all 2 frequencies"),
        ({"x0": [0.5, 0.4]}, "sum of x0 is 0.9"),
        ({"times": [-1]}, r"times\[0\] is -1"),
    ],
)
def test_bad_input_is_named(change, message):
    given = {"sigma": None, "theta": [1, 1], "x0": [0.5, 0.5], "times": [1], **change}
    with pytest.raises(ValueError, match=message):
        MultiAlleleDiffusion(given["sigma"], theta=given["theta"]).sample_path(given["x0"], given["times"])


def test_no_stationary_density_without_mutation():
    with pytest.raises(ValueError, match="no stationary law"):
        MultiAlleleDiffusion(theta=[1, 0]).stationary_logpdf_unnormalised([0.5, 0.5])
