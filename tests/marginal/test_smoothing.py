"""The backward function and the leave-one-out probabilities, against whole likelihoods."""

import numpy as np
import pytest

from pymc_wf.marginal.likelihood import evaluate_replicates
from pymc_wf.marginal.smoothing import backward_logs, leave_one_out
from tests.marginal.batches import batch, in_generations, value

SMALL = in_generations([0, 0, 20, 40, 40, 60], [9, 20, 30, 0, 12, 25], [2, 1, 8, 0, 7, 19], 500, 0.08)
STEEP = in_generations([0, 20, 40], [10**5] * 3, [10_000, 21_000, 47_000], 1e8, 0.08)


@pytest.mark.parametrize("replicates", [1, 2])
@pytest.mark.parametrize(
    "case", [SMALL, SMALL | {"start": ["fixed", 0.001], "t0": -0.03, "error_rate": 0.01}, STEEP]
)
def test_leave_one_out_is_a_ratio_of_likelihoods(case, replicates):
    two = batch(case, case["sigma"])[[0, 0]]
    two.counts[1] = two.counts[0] * 0.9
    found = np.vstack([leave_one_out(two[i : i + replicates]) for i in range(0, 2, replicates)])
    whole = evaluate_replicates(two, replicates, tolerance=1e-3)
    for i, row in np.ndindex(found.shape):
        without = two[[0, 1]]
        without.n[i, row] = without.counts[i, row] = 0
        expected = (whole - evaluate_replicates(without, replicates, tolerance=1e-3))[i // replicates]
        assert found[i, row] == pytest.approx(expected, abs=2e-2)


@pytest.mark.parametrize("case", [SMALL, STEEP])
def test_backward_logs_are_the_likelihood_of_the_later_counts(case):
    times = case["times"][-1] * np.array([0.4, 0.0, 1.0, 0.5])
    for time, angles, logs in zip(times, *backward_logs(batch(case, case["sigma"]), 0, times), strict=True):
        near_peak, later = np.argmax(logs) + np.array([-3, 0, 2]), case["times"] >= time
        nodes = np.append(near_peak, np.searchsorted(np.sin(angles / 2) ** 2, [0.1, 0.2, 0.3]))
        rest = case | {name: np.array(case[name])[later] for name in ("times", "n", "counts")} | {"t0": time}
        starts = [{"start": ["fixed", x]} for x in np.sin(angles[nodes] / 2) ** 2]
        expected = [value(rest | start, case["sigma"], tolerance=1e-4) for start in starts]
        assert np.diff(logs[nodes]) == pytest.approx(np.diff(expected), abs=2e-2, rel=1e-4)
