"""What warm-up learns from its draws."""

import numpy as np
import pytest

import pymc_wf as wf
from tests.cases import POSTERIORS, path_model


@pytest.mark.parametrize("jump", [0.0, 1e-9])
def test_a_parameter_that_sat_out_a_review_still_moves(jump):
    """The spread of equal draws is rounding error, which must not become the longest step."""
    with path_model(POSTERIORS["thesis"]) as model:
        step, point = wf.BridgeGibbs(), model.initial_point()
    step.rng = np.random.default_rng(0)
    for _ in range(20):
        point, _ = step.step(point)
    chain, warmup, draws = step._chain, step._warmup, []
    still = np.tile(chain.inputs[warmup._parameters], (48, 1))
    still[40:] += jump
    warmup._fit_parameters(still, 1.0)
    for _ in range(100):
        chain.advance(5)
        draws.append(chain.inputs[warmup._parameters])
    assert (np.std(draws, axis=0) > 0.05).all()
