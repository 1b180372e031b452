"""The joint move keeps the posterior whatever its guide, and its guide is a close one."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from pytensor.compile.ops import wrap_py
from scipy import stats

import pymc_wf as wf
from tests.cases import assert_moments, grid_moments

TIMES = np.array([0.0, 0.03, 0.06, 0.1])
COUNTS = np.array([[6, 12, 20, 26], [15, 14, 9, 3], [3, 1, 0, 0], [20, 27, 30, 30]] * 2)
LAW = {"theta": (1.5, 0.2), "h": 0.2, "rho": wf.Piecewise([0.05], [1, 0.4])}
SAMPLES = {"times": TIMES, "n": 30, "counts": COUNTS}


@pytest.fixture(scope="module")
def step_and_start():
    with pm.Model() as model:
        sigma = pm.Normal("sigma", 0, 20, shape=len(COUNTS))
        wf.WrightFisherPath("x", sigma=sigma, x0=pm.Beta.dist(1, 1), **LAW, **SAMPLES)
        return wf.BridgeGibbs(), model.initial_point()


@pytest.mark.parametrize("guide", ["true", "misled"])
def test_joint_moves_alone_give_the_posterior(step_and_start, guide):
    step, point = step_and_start
    step.rng = np.random.default_rng(1)
    step.begin_chain()
    for _ in range(150):
        point, _ = step.step(point)
    step.stop_tuning()
    chain, sweeper = step._chain, step._sweeper
    sweeper.joint_chance = 1.0
    if guide == "misled":  # two loci are each guided by the other's path
        places = sweeper._dynamics.coefficients_at
        places[[0, 4]] = places[[4, 0]]
    draws, accepted = [], []
    for _ in range(6000):
        sweeper.advance(1)
        draws.append(chain.inputs[sweeper._dynamics.indices])
        accepted.append(chain.arrays["items"]["accepted"][-1])
    rate, error = np.mean(accepted), stats.sem(np.reshape(accepted, (20, -1)).mean(axis=1))
    assert rate > 0.85 - 4 * error if guide == "true" else 0.1 < rate < 0.8
    grid = np.linspace(-90, 100, 39)
    fits = wf.Diffusion(grid[:, None], **LAW).log_likelihood(TIMES, 30, COUNTS[:4], x0=wf.BetaStart(1, 1))
    for locus, own in enumerate(np.transpose(draws)):
        assert_moments(own[None], *grid_moments(grid, fits[:, locus % 4] + stats.norm(0, 20).logpdf(grid)))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Numba will use object mode")
def test_a_model_without_gradients_has_single_moves():
    @wrap_py(itypes=[pt.dvector], otypes=[pt.dvector])
    def opaque(values):
        return 20 * values

    with pm.Model() as model:
        sigma = pt.specify_shape(opaque(pm.Normal("z", shape=len(COUNTS))), len(COUNTS))
        wf.WrightFisherPath("x", sigma=sigma, x0=0.3, **LAW, **SAMPLES)
        step = wf.BridgeGibbs()
    point, _ = step.step(model.initial_point())
    assert step._sweeper is step._chain
    assert point["z"].any()
