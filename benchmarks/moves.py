"""What each of BridgeGibbs's moves is worth: effective samples a second without it, as a share of with it.

The step is run alone, for two seeds of 500 draws of warm-up and 700 more. A move that leaves every share
above 1/1.2 does not earn its place. A run is cut short once it has taken five times as long as the whole
sampler's, and counts as 0.
"""

import sys
import time
from typing import Any
from unittest import mock

import arviz as az
import numpy as np
from pymc.exceptions import SamplingError

import pymc_wf as wf
from benchmarks.sampler import TARGETS, header
from pymc_wf.chain import driver
from pymc_wf.chain.schedule import schedule
from pymc_wf.chain.state import MOVES
from tests.steps.models import named_model

TUNE, DRAWS, SEEDS = 500, 700, (1, 2)


def without(move: str) -> Any:
    """A context in which new chains lack a move, or the joint steps along "directions"."""

    def reduced(*arguments: Any) -> dict[str, Any]:
        arrays = schedule(*arguments)
        chance = arrays["efforts"]["chance"]
        chance[:, MOVES.index(move)] = 0
        chance /= chance.sum(axis=1, keepdims=True)
        return arrays

    if move == "directions":
        return mock.patch("pymc_wf.chain.adapt.warmup._JOINT_VARIANCE", np.inf)
    return mock.patch.object(driver, "schedule", reduced)


def rate(step: wf.BridgeGibbs, start: dict[str, Any], limit: float) -> tuple[float, float]:
    """The least bulk ESS a CPU second, and the seconds."""
    names, draws, began = (
        [name for name in step.var_names if not name.startswith(("x_", "effect"))],
        [],
        time.process_time(),
    )
    for seed in SEEDS:
        step.rng, point = np.random.default_rng(seed), start
        step.begin_chain()
        for draw in range(TUNE + DRAWS):
            if draw == TUNE:
                step.stop_tuning()
            point, _ = step.step(point)
            draws.append(np.concatenate([point[name].ravel() for name in names]))
            if time.process_time() - began > limit:
                return 0.0, limit
    seconds, kept = time.process_time() - began, np.reshape(draws, (len(SEEDS), TUNE + DRAWS, -1))[:, TUNE:]
    return min(az.ess(kept[..., i]) for i in range(kept.shape[-1])) / seconds, seconds


def main(cases: list[str]) -> None:
    header("case", *MOVES, "directions", "ESS/s with all")
    for name in cases:
        with named_model(name) as model:
            step, start = wf.BridgeGibbs(), model.initial_point()
        (whole, seconds), shares = rate(step, start, np.inf), []
        for move in (*MOVES, "directions"):
            with without(move):
                try:
                    shares.append(rate(step, start, 5 * seconds)[0] / whole)
                except SamplingError:  # a parameter could not move at all
                    shares.append(0.0)
        print(
            f"| `{name}` | " + " | ".join(f"{share:.2f}" for share in shares) + f" | {whole:,.0f} |",
            flush=True,
        )


if __name__ == "__main__":
    main(sys.argv[1:] or list(TARGETS))
