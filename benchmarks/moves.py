"""What each of BridgeGibbs's moves is worth: the work for an effective sample without it, over that with it.

Work is the chain's own count, so the machine's load plays no part. After a whole warm-up the chain runs for a
fixed work, and is read several times in each mixing time. A cell gives the ratio for the slowest parameter,
and then for the upper quartile of the frequencies; each is a geometric mean over the seeds. A move that
leaves every ratio below 1.2 does not earn its place. Arguments name the cases.
"""

import contextlib
import sys
from typing import Any
from unittest import mock

import arviz as az
import numpy as np
from scipy import stats

import pymc_wf as wf
from benchmarks.sampler import header
from pymc_wf.chain import driver
from pymc_wf.chain.schedule import schedule
from pymc_wf.chain.state import MOVES
from tests.steps.models import named_model

TUNE = 1000
SEEDS = 3
WORK = 8e6  # about half a second
READINGS = 4  # in each mixing time
DROPPED = (*MOVES, "directions")
CASES = (
    "mc1r",
    "asip_stationary_start",
    "lactase_three_epochs",
    "deep_impure",
)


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


def costs(step: wf.BridgeGibbs, point: dict[str, Any]) -> tuple[float, float]:
    """The work for an effective sample of the parameters, and of the frequencies."""
    step.begin_chain()
    for _ in range(TUNE):
        point, _ = step.step(point)
    step.stop_tuning()
    chain = step._chain
    warmup = step._warmup
    work = chain.arrays["status"]["work"]
    work[0] = 0
    kept = []
    while work[0] < WORK:
        step._sweeper.advance(max(int(warmup.mixing_time / READINGS), 1))
        kept.append(chain.inputs[warmup._watched])
    parameters, frequencies = (
        [work[0] / az.ess(column[None]) for column in columns if np.ptp(column)]
        for columns in np.split(np.transpose(kept), [len(warmup._parameters)])
    )
    return max(parameters), np.quantile(frequencies, 0.75)


def main(cases: list[str]) -> None:
    header("case", *DROPPED, "error")
    for name in cases:
        with named_model(name) as model:
            step = wf.BridgeGibbs()
            start = model.initial_point()
        found = np.empty((SEEDS, 1 + len(DROPPED), 2))
        for seed in range(SEEDS):
            for column, move in enumerate((None, *DROPPED)):
                step.rng = np.random.default_rng(seed)
                with without(move):
                    found[seed, column] = costs(step, start)
        logs = np.log(found[:, 1:] / found[:, :1])
        cells = " | ".join(f"{first:.1f}, {second:.1f}" for first, second in np.exp(logs.mean(axis=0)))
        print(f"| `{name}` | {cells} | {np.median(stats.sem(logs)):.0%} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:] or list(CASES))
