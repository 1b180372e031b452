"""Each way of observing a series, against a Moran chain whose samples come from scipy.stats."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from scipy import linalg, stats

import pymc_wf as wf
from pymc_wf.dists.emission import counts_distribution
from pymc_wf.model.observation import Observation

TIMES, SIGMA = np.array([0.0, 0.05, 0.1, 0.15]), 12.0
N, COUNTS = np.array([10, 2, 30, 1]), np.array([1, 1, 17, 1])
PEOPLE = np.array([2, 2, 1, 2])
LIKELIHOODS = np.array([[1, 0.3, 0.01], [np.nan] * 3, [0.2, 1, np.nan], [0, 0.5, 1]])
MODEL = {"sigma": SIGMA, "theta": (0, 0), "times": TIMES, "x0": wf.BetaStart(1, 1)}
KINDS = {
    "directed errors": {"error_towards": 0.08, "error_away": 0.01},
    "errors by row": {"error_rate": 0.02, "error_away": np.array([0, 0.1, 0.2, 0.3])},
    "overdispersion": {"overdispersion": 0.07},
    "slight overdispersion": {"overdispersion": 1e-8},
    "everything in a pool": {"overdispersion": 0.05, "error_towards": 0.03, "pool_size": 12},
    "likelihoods": {"n": PEOPLE, "likelihoods": LIKELIHOODS},
    "damaged likelihoods": {
        "n": PEOPLE,
        "likelihoods": LIKELIHOODS,
        "error_away": 0.1,
        "overdispersion": 0.2,
    },
}


def sample_law(x, row, n=N, error_rate=0, overdispersion=0, pool_size=None, likelihoods=None, **directed):
    """The probability (len(x), n + 1) of each count, and the weight that the data give to each."""
    towards, away = (
        np.broadcast_to(directed.get(f"error_{way}", error_rate), 4)[row] for way in ("towards", "away")
    )
    copies, true = np.arange(n[row] + 1), x if pool_size is None else np.arange(pool_size + 1) / pool_size
    p = (true * (1 - away) + (1 - true) * towards)[:, None].clip(1e-14, 1 - 1e-14)
    if overdispersion > 1e-6:
        total = 1 / overdispersion - 1
        law = stats.betabinom.pmf(copies, n[row], total * p, total * (1 - p))
    else:
        law = stats.binom.pmf(copies, n[row], p)
    if pool_size is not None:
        law = stats.binom.pmf(np.arange(pool_size + 1), pool_size, x[:, None]) @ law
    plain = likelihoods is None or np.isnan(likelihoods[row, 0])
    return law, (copies == min(COUNTS[row], n[row])) * 1.0 if plain else likelihoods[row, : n[row] + 1]


def moran(probability):
    """The log-likelihood by chains of several sizes, extrapolated to the diffusion."""
    sizes, found = np.array([40, 60, 80, 120, 160]), []
    for size in sizes:
        x = np.linspace(0, 1, size + 1)
        up, down = (x * (1 - x) * size * (size + sign * SIGMA / 2) / 2 for sign in (1, -1))
        step = linalg.expm(0.05 * (np.diag(up[:-1], 1) + np.diag(down[1:], -1) - np.diag(up + down)))
        h = probability(x, 3)
        for row in (2, 1, 0):
            h = probability(x, row) * (step @ h)
        found.append(np.log(np.trapezoid(h, x)))
    return np.polynomial.polynomial.polyfit(1 / sizes**2, found, 4)[0]


def arguments(kind):
    given = {"n": N} | KINDS[kind]
    return given, np.minimum(COUNTS, given["n"])


@pytest.mark.parametrize("kind", KINDS)
def test_the_likelihood(kind):
    given, counts = arguments(kind)
    found = wf.Diffusion(SIGMA, theta=(0, 0)).log_likelihood(TIMES, counts=counts, x0=MODEL["x0"], **given)
    assert found == pytest.approx(moran(lambda x, row: np.dot(*sample_law(x, row, **given))), abs=2e-6)


@pytest.mark.parametrize("kind", KINDS)
def test_the_term_on_a_path_and_its_draws(kind):
    (given, counts), x, rng = arguments(kind), np.array([0.0, 0.3, 0.6, 1.0]), np.random.default_rng(1)
    laws = [sample_law(x[[row]], row, **given) for row in range(4)]
    seen = Observation(**given).map(pt.as_tensor)
    logp = pm.logp(counts_distribution(pt.as_tensor(x), seen), counts).eval(mode="FAST_COMPILE")
    np.testing.assert_allclose(np.exp(logp), [(law @ weights)[0] for law, weights in laws], 1e-6, 1e-9)
    drawn = Observation(**given).draw(rng, np.tile(x, (20_000, 1)))
    for row, ([law], _) in enumerate(laws):
        shares = np.bincount(drawn[:, row], minlength=len(law)) / 20_000
        assert (abs(shares - law) <= 4.5 * np.sqrt(law * (1 - law) / 20_000) + 1e-4).all()


MEASURED = np.array([0.15, 0.3, 0.45, 0.7])


def test_an_emission_of_ones_own_and_its_gradient():
    with pm.Model() as model:
        noise = pm.Normal("noise", 0.1, 0.01)
        wf.WrightFisherCounts(
            "y",
            emission=lambda x: pm.logp(pm.Normal.dist(x, noise), MEASURED),
            **MODEL | {"x0": pm.Beta.dist(2, 2)},
        )
    logp = model.logp([model["y"]])
    both = model.compile_fn([logp, pt.grad(logp, model.value_vars[0])], mode="FAST_COMPILE")
    value, slope = both({"noise": 0.1})

    def expected(noise):
        return moran(lambda x, row: stats.norm.pdf(MEASURED[row], x, noise) * (1 if row else 6 * x * (1 - x)))

    assert value == pytest.approx(expected(0.1), abs=2e-6)
    assert slope == pytest.approx((expected(0.1001) - expected(0.0999)) / 2e-4, rel=1e-3)


@pytest.mark.parametrize("scale", [1, 3000])
@pytest.mark.parametrize("start", [{}, {"x0": None, "t0": -0.3, "theta": (0.1, 0.1)}])
def test_a_binomial_emission_gives_the_counts_likelihood(scale, start):
    n, counts, given = (
        scale * np.array([10, 5, 30, 8]),
        scale * np.array([[1, 2, 17, 8], [0, 1, 3, 4]]),
        MODEL | start,
    )
    with pm.Model() as model:
        own = wf.WrightFisherCounts(
            "own", emission=lambda x: pm.logp(pm.Binomial.dist(n, x), counts), **given
        )
        plain = wf.WrightFisherCounts("plain", n=n, observed=counts, **given)
    found, expected = model.compile_fn(model.logp([own, plain], sum=False), mode="FAST_COMPILE")({})
    np.testing.assert_allclose(found, expected, atol=1e-5)


@pytest.mark.parametrize(
    ("emission", "message"),
    [
        (lambda x: -20 * abs(x - MEASURED), "not finite and smooth near the frequency"),
        (lambda x: pt.switch(x < MEASURED, 0.0, -np.inf), "not finite and smooth"),
        (lambda x: (x - MEASURED).sum(), "do not sum them"),
    ],
)
def test_an_emission_that_cannot_be_read_is_refused(emission, message):
    with pm.Model() as model, pytest.raises(ValueError, match=message):
        wf.WrightFisherCounts("y", emission=emission, **MODEL)
        model.compile_logp(mode="FAST_COMPILE")({})


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"overdispersion": 1}, "overdispersion is 1; give a correlation"),
        ({"error_away": 0.7}, "error_away is 0.7"),
        ({"likelihoods": LIKELIHOODS}, "n\\[0\\] is 10; likelihoods are those of one individual"),
        ({"n": PEOPLE, "likelihoods": -LIKELIHOODS}, "not their logarithms"),
        ({"n": PEOPLE, "likelihoods": LIKELIHOODS[:, :2]}, "has shape \\(4, 2\\)"),
        ({"n": PEOPLE, "likelihoods": LIKELIHOODS, "segregating": True}, "leave one out"),
    ],
)
def test_refusals(given, message):
    with pytest.raises(ValueError, match=message):
        wf.Diffusion(SIGMA, theta=(0, 0)).log_likelihood(TIMES, counts=[1] * 4, x0=0.3, **{"n": N} | given)
