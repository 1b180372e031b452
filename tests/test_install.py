"""The compiled kernels' cache, in the places where users install the package; and the layers of imports."""

import ast
import graphlib
import os
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from pymc_wf.neutral.bessel import strength

PACKAGE = Path(__file__).parent.parent / "pymc_wf"
CALLER = """
from pymc_wf._numba import jit
from pymc_wf.parts import value

@jit
def doubled():
    return 2 * value()
"""
CALLEE = "from pymc_wf._numba import jit_inner\n\n@jit_inner\ndef value():\n    return {}\n"


@pytest.fixture
def installed(tmp_path):
    """A package with our decorators, and a kernel that calls one re-exported by a package."""
    folder = tmp_path / "pymc_wf"
    folder.mkdir()
    shutil.copy(PACKAGE / "__init__.py", folder)
    shutil.copytree(PACKAGE / "_numba", folder / "_numba")
    (folder / "caller.py").write_text(CALLER)
    (folder / "parts").mkdir()
    (folder / "parts/__init__.py").write_text("from pymc_wf.parts.callee import value")
    (folder / "parts/callee.py").write_text(CALLEE.format(1))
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
    (installed / "parts/callee.py").write_text(CALLEE.format(5))
    assert outcome(launch(installed)) == (10, True)


def test_a_cache_that_names_a_class_since_renamed_is_passed_over(installed):
    for name in ("Before", "After"):
        (installed / "renamed.py").write_text(
            "from collections import namedtuple\nfrom pymc_wf._numba import jit\n"
            f"{name} = namedtuple('{name}', 'x')\n@jit\ndef first(pair): return pair.x\n"
            f"assert first({name}(2)) == 2\n"
        )
        subprocess.run(
            [sys.executable, "-B", "-c", "import pymc_wf.renamed"], cwd=installed.parent, check=True
        )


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


# Each package may import those before it.
LAYERS = [
    "_numba",
    "model",
    "neutral",
    "exact",
    "marginal",
    "lineages",
    "integration",
    "theory",
    "augmented",
    "chain",
    "dists",
    "steps",
]
LAYERS += ["data", "readers", "study", "scanning", "reporting", "analysis", "cli"]
WITH_PYMC = {"dists", "steps", "study", "reporting", "analysis"}


def source_files():
    return [(file, file.relative_to(PACKAGE).parts[0]) for file in PACKAGE.glob("*/**/*.py")]


def test_imports_run_one_way():
    assert [file.name for file in PACKAGE.glob("*.py")] == ["__init__.py"]
    for file, layer in source_files():
        forbidden = [f"pymc_wf.{later}." for later in LAYERS[LAYERS.index(layer) + 1 :]]
        if layer not in WITH_PYMC:
            forbidden += ["pymc.", "pytensor.", "pymc_wf.dists.", "pymc_wf.steps."]
        assert not [name for name in imports(file) if name.startswith(tuple(forbidden))], file


def test_borrowed_internals_are_in_two_modules():
    for file, _ in source_files():
        for name in imports(file):
            if name.startswith(("numba.core.", "numba.np.", "numba.experimental.", "llvmlite.")):
                assert file == PACKAGE / "_numba/internals.py", name
            if name.startswith(("pymc.", "pytensor.")) and "._" in name:
                assert file == PACKAGE / "dists/pymc_internals.py", name


def test_no_modules_import_each_other():
    modules = {
        ".".join(file.relative_to(PACKAGE.parent).with_suffix("").parts): file for file, _ in source_files()
    }
    graph = {
        name: {module for own in imports(file) for module in (own[:-1], own[:-1].rpartition(".")[0])}
        & modules.keys()
        for name, file in modules.items()
    }
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) == len(modules)


def test_no_class_name_is_used_twice():
    trees = [ast.parse(file.read_text(encoding="utf-8")) for file, _ in source_files()]
    names = Counter(node.name for tree in trees for node in tree.body if isinstance(node, ast.ClassDef))
    assert [name for name in names if names[name] > 1] == []
