import os
import shlex
import signal
import subprocess
import sys

import arviz as az
import pandas as pd
import pytest

import pymc_wf as wf
from pymc_wf.cli import main
from tests.readers.genomes.test_genomes import SYNC, vcf

SERIES = "locus,time,n,count\nup,0,40,4\nup,20,40,18\nup,40,40,33\n"
SERIES += "=1+1,0,40,20\n=1+1,40,40,19\nnone,0,9,0\nnone,40,9,0\n"
MODEL = "--ne 100 --time-unit generation --no-progress"
FIT = f"fit series.csv {MODEL} --start standing --locus up --out out --cores 1"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files = {
        "series.csv": SERIES,
        "pools.sync": SYNC,
        "pools.csv": "time\n0\n5\n10\n",
        "calls.vcf": vcf("rs1 G 0/0 0/1 1/1", "rs2 T 1/1 0/1 0/0"),
        "people.tsv": "Name\tDate\na\t0\nb\t20\nc\t40\n",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    return tmp_path


def run(line):
    return main(shlex.split(line))


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "pymc_wf.cli", "fit", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--time-unit" in done.stdout
    assert "numpy" not in done.stderr


def test_fit_writes_three_files_and_keeps_them(folder, capsys):
    assert run(f"{FIT} --draws 100 --tune 100 --chains 2 --seed 1") == 0
    said = capsys.readouterr().out
    assert "Read 3 rows for up" in said and "P(s > 0)" in said
    assert "effective draws; for 400" in said and "more --draws" in said
    assert sorted(os.listdir("out")) == ["posterior.nc", "summary.csv", "trajectory.png"]
    summary = pd.read_csv("out/summary.csv", index_col=0)
    assert summary.loc["s", "mean"] == pytest.approx(
        az.from_netcdf("out/posterior.nc")["posterior"]["s"].values.mean(), 1e-5
    )
    assert summary.loc["s", "low"] > 0
    before = (folder / "out/summary.csv").read_bytes()
    assert run(FIT) == 1
    assert "--overwrite" in capsys.readouterr().err
    assert (folder / "out/summary.csv").read_bytes() == before


@pytest.mark.parametrize(("at", "kept"), [(5, None), (40, 29), (530, 500)])
def test_ctrl_c_while_sampling_says_what_it_kept(monkeypatch, capsys, at, kept):
    step, calls = wf.BridgeGibbs.step, []

    def interrupted(self, point):
        calls.append(1)
        if len(calls) == at:
            signal.raise_signal(signal.SIGINT)
        return step(self, point)

    monkeypatch.setattr(wf.BridgeGibbs, "step", interrupted)
    assert run(f"{FIT} --tune 10 --method path") == 130
    said = capsys.readouterr()
    if kept is None:
        assert "No results were written" in said.err and not os.path.exists("out")
    else:
        assert f"kept {kept} of 2,000 draws" in said.out and "kept in out/interrupted.nc" in said.err
        assert az.from_netcdf("out/interrupted.nc")["posterior"]["s"].size == kept


@pytest.mark.incomplete
@pytest.mark.parametrize(
    ("broken", "file"),
    [
        ("pymc_wf.analysis.fit.check_ahead", "incomplete.nc"),
        ("pymc_wf.analysis.paths.posterior_paths", "incomplete.nc"),
        ("pymc_wf.reporting.report.estimates", "posterior.nc"),
        ("pymc_wf.reporting.plots.trajectory.plot_trajectory", "posterior.nc"),
    ],
)
def test_no_failure_after_sampling_loses_the_draws(monkeypatch, capsys, broken, file):
    monkeypatch.setattr(broken, lambda *_, **__: 1 / 0)
    assert run(f"{FIT} --draws 20") == 1
    assert f"The draws are kept in out/{file}" in capsys.readouterr().err
    assert az.from_netcdf(f"out/{file}")["posterior"]["s"].size == 80


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (FIT.replace("series", "absent"), "absent.csv: No such file"),
        (FIT.replace("--locus up", ""), "choose one with --locus"),
        (FIT.replace("generation", "year"), "state --generation-time"),
        (FIT.replace("100", "lots"), "--ne is 'lots'"),
        (f"{FIT} --time-column date", "(--time-column)"),
        (f"{FIT} --samples pools.csv", "--samples does not apply to a table"),
        (f"{FIT} --draws 0", "--draws is 0"),
        (FIT.replace("series.csv", "calls.vcf"), "give them with --samples"),
        (
            f"fit pools.sync --samples pools.csv --pool-size inf {MODEL} --start standing --out out",
            "several loci",
        ),
        (f"scan pools.sync --samples pools.csv {MODEL} --out out.csv", "give --pool-size"),
        (f"scan series.csv {MODEL} --out series.csv --overwrite", "an input"),
    ],
)
def test_an_error_is_one_line_and_leaves_no_file(line, message, folder, capsys):
    assert run(line) == 1
    [said] = capsys.readouterr().err.splitlines()
    assert message in said
    assert len(list(folder.rglob("*"))) == 5


def test_sigterm_keeps_the_draws():
    """The signal is sent from within, once there are draws, so that no clock decides the test."""
    script = (
        "import signal, pymc_wf.analysis.fit as fit, pymc_wf.cli.__main__ as command\n"
        "fit.draw_paths = lambda *_: signal.raise_signal(signal.SIGTERM)\n"
        "command.program()"
    )
    done = subprocess.run([sys.executable, "-c", script, *shlex.split(FIT)], capture_output=True, text=True)
    assert done.returncode == 130 and "kept in out/interrupted.nc" in done.stderr
    assert az.from_netcdf("out/interrupted.nc")["posterior"]["s"].size == 2000


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="it needs a device that is always full")
def test_a_full_disk_is_an_error_that_keeps_the_draws_elsewhere(folder, capsys, monkeypatch):
    (folder / "out").mkdir()
    (folder / "out/posterior.nc.partial").symlink_to("/dev/full")
    monkeypatch.setattr("tempfile.tempdir", str(folder))
    assert run(f"{FIT} --draws 20") == 1
    said = capsys.readouterr().err
    [kept] = folder.glob("pymc-wf-*/posterior.nc")
    assert "No space left" in said and str(kept) in said and not os.listdir("out")
    assert az.from_netcdf(kept)["posterior"]["s"].size == 80
