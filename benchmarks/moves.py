"""What each of BridgeGibbs's moves is worth: effective samples a second without it, as a share of with it.

The step is run alone, for one chain of each seed, and the samplers take turns so that the machine's load
falls on all alike. A share is a geometric mean over the seeds. A move that leaves every share above 1/1.2
does not earn its place. Arguments name the cases.
"""

import contextlib
import sys
import time
from typing import Any
from unittest import mock

import arviz as az
import numpy as np
from pymc.exceptions import SamplingError
from scipy import stats

import pymc_wf as wf
from benchmarks.sampler import DRAWS, header
from pymc_wf.chain import driver
from pymc_wf.chain.schedule import schedule
from pymc_wf.chain.state import MOVES
from tests.steps.models import named_model

TUNE = 1000
SEEDS = 8
PATIENCE = 3  # a run that takes so many times as long as the whole sampler's is judged by its draws so far
DROPPED = (*MOVES, "directions")


def without(move: str | None) -> Any:
    """A context in which new chains lack a move, or the joint steps along "directions"."""

    def reduced(*arguments: Any) -> dict[str, Any]:
        arrays = schedule(*arguments)
        chance = arrays["efforts"]["chance"]
        chance[:, MOVES.index(move)] = 0
        chance /= chance.sum(axis=1, keepdims=True)
        return arrays

    if move is None:
        return contextlib.nullcontext()
    if move == "directions":
        return mock.patch("pymc_wf.chain.adapt.warmup._JOINT_VARIANCE", np.inf)
    return mock.patch.object(driver, "schedule", reduced)


def run(step: wf.BridgeGibbs, point: dict[str, Any], draws: int, limit: float) -> tuple[float, float]:
    """The least bulk ESS, which is 1 if warm-up failed or never ended, and the CPU seconds."""
    names = [name for name in step.var_names if not name.startswith(("x_", "effect"))]
    kept = []
    step.begin_chain()
    began = time.process_time()
    with contextlib.suppress(SamplingError):  # a parameter could not move at all
        for draw in range(TUNE + draws):
            if draw == TUNE:
                step.stop_tuning()
            point, _ = step.step(point)
            kept.append([point[name] for name in names])
            if draw % 50 == 0 and time.process_time() - began > limit:
                break
    seconds = time.process_time() - began
    if len(kept) < TUNE + 50:
        return 1.0, seconds
    columns = np.transpose([np.concatenate(values, axis=None) for values in kept[TUNE:]])
    return min(az.ess(column[None]) if np.ptp(column) else 1.0 for column in columns), seconds


def main(cases: list[str]) -> None:
    header("case", *DROPPED, "error")
    for name in cases:
        with named_model(name) as model:
            step = wf.BridgeGibbs()
            start = model.initial_point()
        step.step(start)  # for what the first call compiles
        rates = np.empty((SEEDS, 1 + len(DROPPED)))
        for seed in range(SEEDS):
            limit = np.inf
            for column, move in enumerate((None, *DROPPED)):
                step.rng = np.random.default_rng(seed)
                with without(move):
                    size, seconds = run(step, start, DRAWS[name], limit)
                limit = limit if move else PATIENCE * seconds
                rates[seed, column] = size / seconds
        logs = np.log(rates[:, 1:] / rates[:, :1])
        shares = " | ".join(f"{share:.2f}" for share in np.exp(logs.mean(axis=0)))
        print(f"| `{name}` | {shares} | {np.median(stats.sem(logs)):.0%} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:] or list(DRAWS))
