"""The README's model, the manual's examples and the notebooks all run."""

import re
from pathlib import Path

import matplotlib.pyplot as plt
import nbformat
import pytest
from nbclient import NotebookClient

from tests.cases import POSTERIORS, assert_moments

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
    posterior = run_page(ROOT / "README.md")["idata"].posterior
    for name in ("sigma", "age"):
        assert_moments(posterior[name], **POSTERIORS["asip"]["posterior"][name])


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
