"""Faults planted in a copy of the source must make a test fail. The subtler ones take 10,000 loci to show.

All are planted at once, each behind a switch, so that the kernels are compiled only once.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

pytestmark = [pytest.mark.calibration, pytest.mark.quick_calibration]

ROOT = Path(__file__).parents[2]
MOVE = "tests/chain/test_moves.py::test_move_preserves_the_target[{}]"
THESIS = "tests/steps/test_posteriors.py::test_plain_sample[thesis]"


class Fault(NamedTuple):
    module: str
    right: str
    planted: str  # the same text, which is wrong while ON
    test: str


FAULTS = {
    "a lost factor of 2 in phi": Fault(
        "model/selection.py", "square = 0.25 * slope", "square = (0.5 if ON else 0.25) * slope", THESIS
    ),
    "a dropped e^A": Fault(
        "chain/cells.py",
        "    total -= (pin.level +",
        "    total *= not ON\n    total -= (pin.level +",
        THESIS,
    ),
    "a bridge that ignores a change of mutation": Fault(
        "chain/bridges.py",
        "sign, pins[j + 1].epoch, _span",
        "sign, pins[j if ON else j + 1].epoch, _span",
        MOVE.format("pulse-bridge"),
    ),
    "a walk that forgets the stationary law": Fault(
        "chain/moves/blocks.py",
        "block.locus) if new_start else",
        "block.locus) if new_start and not ON else",
        MOVE.format("stationary-large-walk"),
    ),
    "a shift with the wrong Jacobian": Fault(
        "chain/moves/transport.py",
        "log_ratio = step_logit(state, pivot,",
        "log_ratio = (3.0 if ON else 1.0) * step_logit(state, pivot,",
        MOVE.format("stationary-large-shift"),
    ),
    "a rotation that loses noise": Fault(
        "chain/moves/transport.py",
        "noise + math.sin(turn) *",
        "noise + (0.5 if ON else 1.0) * math.sin(turn) *",
        MOVE.format("size-large-rotate"),
    ),
    "a rotation without its start's density": Fault(
        "chain/moves/blocks.py",
        "shift, turn) + start_ratio(state, locus)",
        "shift, turn) + (0.0 if ON else start_ratio(state, locus))",
        MOVE.format("stationary-large-rotate"),
    ),
    "a pivot that is aimed by its own value": Fault(
        "chain/moves/transport.py",
        "before = (old.aim,",
        "before = (state.pins[pivot].angle if ON else old.aim,",
        MOVE.format("strong-rotate"),
    ),
    "a centred step that adds too few points": Fault(
        "chain/cells.py",
        "else 1.0, after - before, True)",
        "else 1.0, (0.5 if ON else 1.0) * (after - before), True)",
        MOVE.format("size-centred"),
    ),
    "a noncentred step without its Jacobian": Fault(
        "chain/moves/transport.py",
        "math.log(variance / old_variance)",
        "(0.0 if ON else math.log(variance / old_variance))",
        MOVE.format("strong-noncentred"),
    ),
    "a rise redrawn backwards as if it were not proposed": Fault(
        "chain/moves/transport.py",
        "return log_ratio + transition_factor(",
        "return 0.0 if ON and far < near else log_ratio + transition_factor(",
        MOVE.format("rise-large-noncentred"),
    ),
    "a joint proposal with part of its guide's ratio": Fault(
        "chain/moves/hamiltonian.py",
        "log_ratio = before - density",
        "log_ratio = (0.8 if ON else 1.0) * (before - density)",
        "tests/chain/test_hamiltonian.py::test_joint_moves_alone_give_the_posterior[true]",
    ),
    "a skeleton exchanged at the wrong rate": Fault(
        "chain/table.py",
        "random() * bound < rate",
        "random() * bound < (0.9 if ON else 1.0) * rate",
        "tests/chain/test_moves.py::test_exchanging_the_ceiling_preserves_the_target[single]",
    ),
    "a Gaussian in place of the short bridge": Fault(
        "neutral/short.py",
        "    coin = now + rng.standard_exponential() / rate\n",
        "    coin = math.inf if ON else now + rng.standard_exponential() / rate\n    brownian |= ON\n",
        "tests/neutral/test_draws.py::test_law_of_a_point",
    ),
}


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    copy = tmp_path_factory.mktemp("planted")
    for folder in ("pymc_wf", "tests"):
        shutil.copytree(ROOT / folder, copy / folder)  # with the caches, which must notice the edits
    shutil.copy(ROOT / "pyproject.toml", copy)
    shutil.copy(Path(__file__).with_name("planted.py"), copy / "pymc_wf")
    for number, fault in enumerate(FAULTS.values()):
        file = copy / "pymc_wf" / fault.module
        source = file.read_text(encoding="utf-8")
        assert source.count(fault.right) == 1, fault
        source = source.replace(fault.right, fault.planted.replace("ON", f"(fault() == {number})"))
        file.write_text(source + "\nfrom pymc_wf.planted import fault\n", encoding="utf-8")
    return copy


def run(copy, number, *tests):
    command = [sys.executable, "-m", "pytest", "-x", "-q", "--tb=line", "-m", "", *tests]
    environment = os.environ | {"PLANTED_FAULT": str(number), "PYTHONPATH": str(copy)}
    done = subprocess.run(
        command, cwd=copy, env=environment, capture_output=True, text=True, timeout=900, check=False
    )
    print(done.stdout)
    return done


def test_the_copy_is_sound_with_every_switch_off(planted):
    assert run(planted, -1, THESIS, MOVE.format("size-all")).returncode == 0


@pytest.mark.parametrize("name", FAULTS)
def test_fault_is_caught(name, planted):
    done = run(planted, list(FAULTS).index(name), FAULTS[name].test)
    assert done.returncode == 1
    assert "assert" in done.stdout.lower()  # a wrong answer, rather than a crash
