"""The README's model, the manual's examples and the notebooks all run."""

import re
from pathlib import Path

import matplotlib.pyplot as plt
import nbformat
import numpy as np
import pytest
from nbclient import NotebookClient

import pymc_wf as wf
from tests.cases import assert_moments, grid_moments

ROOT = Path(__file__).parent.parent


def python_blocks(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


def run_page(page):
    namespace = {"__name__": "__page__"}
    for block in python_blocks(page):
        exec(compile(block, page.name, "exec"), namespace)
    plt.close("all")
    return namespace


PAGES = [page for page in sorted(ROOT.glob("docs/*.md")) if python_blocks(page)]


@pytest.fixture(autouse=True)
def _elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYMC_WF_QUICK", "1")


def test_readme_model_gives_the_true_posterior():
    page = run_page(ROOT / "README.md")
    asip = page["asip"]
    # Midpoints in s, and in the square root of the time from the birth to the first carrier.
    s, root = (own.ravel() for own in np.meshgrid(*[(np.arange(30) + 0.5) / 30] * 2))
    s, born = 0.018 * s - 0.006, 13_100 + root**2 * (50_000 - 13_100)
    logs = wf.Diffusion(6000 * s, theta=(0, 0)).log_likelihood(
        -asip["time"] / 48_000, asip["n"], asip["count"], t0=-born / 48_000, x0=1 / 6000
    )
    logs += np.log(root) - (s / 0.01) ** 2 / 2
    for name, values in (("s", s), ("born", born)):
        assert_moments(page["idata"].posterior[name], *grid_moments(values, logs))


def test_links_between_pages_resolve():
    for page in (ROOT / "README.md", *ROOT.glob("docs/*.md")):
        for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"


@pytest.mark.examples
@pytest.mark.filterwarnings("default")
@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.stem)
def test_manual_page(page):
    assert len(run_page(page)) > 2


@pytest.mark.examples
@pytest.mark.filterwarnings("default")
@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda path: path.stem)
def test_notebook(path):
    notebook = NotebookClient(nbformat.read(path, as_version=4), timeout=600).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert any("image/png" in output.get("data", {}) for output in outputs)
