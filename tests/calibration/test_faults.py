"""Faults planted in a copy of the source must make a test fail. The subtler ones take 10,000 loci to show."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.calibration

ROOT = Path(__file__).parents[2]
MOVE = "tests/path/test_moves.py::test_move_preserves_the_target[{}]"
FAULTS = {
    "a lost factor of 2 in phi": (
        "model/selection.py",
        "square = 0.25 * slope",
        "square = 0.5 * slope",
        "tests/path/test_posteriors.py::test_plain_sample[thesis]",
    ),
    "a dropped e^A": (
        "chain/cells.py",
        "total = tilt(selection, pin.x) - tilt(selection, state.pins[cell - 1].x)",
        "total = 0.0",
        "tests/path/test_posteriors.py::test_plain_sample[thesis]",
    ),
    "a bridge that ignores a change of mutation": (
        "chain/bridges.py",
        "sign, pins[j + 1].epoch, _span",
        "sign, pins[j].epoch, _span",
        MOVE.format("pulse-bridge"),
    ),
    "a walk that forgets the stationary law": (
        "chain/moves/blocks.py",
        "log_ratio += start_ratio(state, block.locus) if new_start else 0.0",
        "log_ratio += 0.0",
        MOVE.format("stationary-large-walk"),
    ),
    "a shift with the wrong Jacobian": (
        "chain/moves/transport.py",
        "log_ratio = step_logit(state, pivot, shift) if shift else 0.0",
        "log_ratio = 3.0 * step_logit(state, pivot, shift) if shift else 0.0",
        MOVE.format("stationary-large-shift"),
    ),
    "a rotation that loses noise": (
        "chain/moves/transport.py",
        "math.cos(turn) * noise + math.sin(turn) *",
        "math.cos(turn) * noise + 0.5 * math.sin(turn) *",
        MOVE.format("size-large-rotate"),
    ),
    "a resimulation without its proposal's density": (
        "chain/moves/transport.py",
        "transition_factor(state, -1.0, pin.epoch, variance, mean,",
        "transition_factor(state, -1.0, pin.epoch, pin.span, mean,",
        MOVE.format("rise-large-resimulate"),
    ),
    "a retracing without its start's density": (
        "chain/moves/blocks.py",
        "0.5 * math.pi)) + start_ratio(state, locus)",
        "0.5 * math.pi))",
        MOVE.format("stationary-large-retrace"),
    ),
    "a centred step that adds too few points": (
        "chain/cells.py",
        "else 1.0, after - before, True)",
        "else 1.0, 0.5 * (after - before), True)",
        MOVE.format("size-centred"),
    ),
    "a noncentred step without its Jacobian": (
        "chain/moves/transport.py",
        " + math.log(variance / old_variance))",
        ")",
        MOVE.format("strong-noncentred"),
    ),
    "a rise redrawn backwards as if it were not proposed": (
        "chain/moves/transport.py",
        "        return log_ratio + transition_factor(",
        "        return 0.0 if far < near else log_ratio + transition_factor(",
        MOVE.format("rise-large-noncentred"),
    ),
    "a skeleton exchanged at the wrong rate": (
        "chain/table.py",
        "state.rng.random() * bound < rate",
        "state.rng.random() * bound < 0.9 * rate",
        "tests/path/test_moves.py::test_exchanging_the_ceiling_preserves_the_target[single]",
    ),
    "a Gaussian in place of the short bridge": (
        "neutral/short.py",
        "    coin = now + rng.standard_exponential() / rate\n",
        "    coin, brownian = math.inf, True\n",
        "tests/neutral/test_draws.py::test_law_of_a_point",
    ),
}


@pytest.mark.parametrize("name", FAULTS)
def test_fault_is_caught(name, tmp_path):
    module, right, wrong, test = FAULTS[name]
    for folder in ("pymc_wf", "tests"):
        shutil.copytree(ROOT / folder, tmp_path / folder)  # with the caches, which must notice the edit
    shutil.copy(ROOT / "pyproject.toml", tmp_path)
    file = tmp_path / "pymc_wf" / module
    source = file.read_text(encoding="utf-8")
    assert source.count(right) == 1
    file.write_text(source.replace(right, wrong), encoding="utf-8")
    command = [sys.executable, "-m", "pytest", "-x", "-q", "--tb=line", "-m", "", test]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=900, check=False)
    print(run.stdout)
    assert run.returncode == 1
    assert "assert" in run.stdout.lower()  # a wrong answer, rather than a crash
