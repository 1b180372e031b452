"""The compiled kernels' cache, in the places where users install the package; and the layers of imports."""

import ast
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from pymc_wf.neutral.bessel import strength

PACKAGE = Path(__file__).parent.parent / "pymc_wf"
CALLER = """
from pymc_wf.jit import jit
from pymc_wf.callee import value

@jit
def doubled():
    return 2 * value()
"""
CALLEE = "from pymc_wf.jit import jit_inner\n\n@jit_inner\ndef value():\n    return {}\n"


@pytest.fixture
def installed(tmp_path):
    """A package with our decorators, and two small kernels in different files."""
    folder = tmp_path / "pymc_wf"
    folder.mkdir()
    for name in ("__init__.py", "jit.py"):
        shutil.copy(PACKAGE / name, folder)
    (folder / "caller.py").write_text(CALLER)
    (folder / "callee.py").write_text(CALLEE.format(1))
    return folder


def launch(folder, **variables):
    environment = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"} | variables
    command = [sys.executable, "-B", "-c", "from pymc_wf.caller import doubled; print(doubled())"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(command, cwd=folder.parent, env=environment, text=True, **pipes)


def outcome(process):
    """What it printed, and whether it said that it was compiling."""
    printed, notices = process.communicate(timeout=120)
    assert process.returncode == 0, notices
    return int(printed), "compiling" in notices


def test_two_processes_compile_at_once_and_an_upgrade_is_noticed(installed):
    assert [outcome(process)[0] for process in [launch(installed), launch(installed)]] == [2, 2]
    assert outcome(launch(installed)) == (2, False)
    (installed / "callee.py").write_text(CALLEE.format(5))
    assert outcome(launch(installed)) == (10, True)


def test_an_install_folder_that_cannot_be_written(installed, tmp_path):
    (installed / "__pycache__").touch()  # a file in the folder's place stops even the superuser
    home = {"XDG_CACHE_HOME": str(tmp_path / "cache"), "HOME": str(tmp_path)}
    assert [outcome(launch(installed, **home)) for _ in range(2)] == [(2, True), (2, False)]
    nowhere = dict.fromkeys(home, str(installed / "__pycache__" / "home"))
    assert outcome(launch(installed, **nowhere))[0] == 2


def test_an_inner_kernel_refuses_a_call_from_python():
    with pytest.raises(TypeError, match="only other kernels can call"):
        strength(0.1)


def imports(file):
    for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}." for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (f"{alias.name}." for alias in node.names)


def test_imports_run_one_way():
    top = ("pymc_wf.fitting.", "pymc_wf.cli.", "pymc_wf.plots.", "pymc_wf.comparison.")
    above_dists = ("pymc_wf.steps.", *top)
    above_numerical = ("pymc.", "pytensor.", "pymc_wf.dists.", "pymc_wf.compat.", *above_dists)
    layers = {"steps": top, "dists": above_dists, "compat": ("pymc_wf.",)}
    layers |= dict.fromkeys(("fitting", "cli", "plots", "comparison"), ())
    for file in PACKAGE.rglob("*.py"):
        forbidden = layers.get(file.relative_to(PACKAGE).parts[0].removesuffix(".py"), above_numerical)
        assert not [name for name in imports(file) if name.startswith(forbidden)], file
