"""Faults planted in a copy of the source must make a test of the quick suite fail."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.calibration

ROOT = Path(__file__).parents[2]
FAULTS = {
    "a lost factor of 2 in phi": (
        "model/selection.py",
        "square = 0.25 * slope",
        "square = 0.5 * slope",
        "tests/path/test_posteriors.py::test_plain_sample[thesis]",
    ),
    "a dropped e^A": (
        "chain/laws.py",
        "total += tilt(selection[cell.epoch], x) - tilt(selection[cell.next_epoch], x)",
        "total += 0.0",
        "tests/path/test_posteriors.py::test_plain_sample[thesis]",
    ),
    "no proposal ratio in the birth move": (
        "chain/moves/birth.py",
        "total += (rate - state.laws[side, epoch].ceiling) *",
        "total += -state.laws[side, epoch].ceiling *",
        "tests/path/test_posteriors.py::test_plain_sample[thesis]",
    ),
    "a rewind that forgets the mirrored skeleton's rate": (
        "chain/moves/resimulate_rise.py",
        "rate_at(state, MIRRORED, epoch, x))",
        "rate_at(state, side, epoch, x))",
        "tests/path/test_moves.py::test_move_preserves_the_target[Rise-walk and rewind]",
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
    command = [sys.executable, "-m", "pytest", "-x", "-q", "--tb=line", test]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=900, check=False)
    print(run.stdout)
    assert run.returncode == 1
    assert "assert" in run.stdout.lower()  # a wrong answer, rather than a crash
