"""pymc-wf scan: its files, and what is left when it is stopped."""

import errno
import io
import json
import multiprocessing
import os
import shlex
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from multiprocessing import connection
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import pymc_wf as wf
from pymc_wf.cli import main, scan_results
from pymc_wf.cli.scan_text import as_csv, before_last
from pymc_wf.cli.scan_workers import workers
from pymc_wf.scanning import plan
from pymc_wf.scanning.inputs import parts
from tests.readers.genomes.test_genomes import SYNC, vcf
from tests.scanning.studies import SPACING, pooled, write_sync

MODEL = "--ne 100 --time-unit generation --no-progress"
SERIES = (
    'locus,time,n,count\nup,0,40,4\nup,20,40,18\nup,40,40,39\n=1+1,0,40,20\n=1+1,40,40,19\n"no,ne",0,9,0\n'
)
SCAN = f"scan series.csv {MODEL} --out out.csv"
FLIES = "scan flies.sync --samples flies.csv --ne 250 --time-unit generation --no-progress --out out.csv"
RESULTS = ["out.csv", "out.manhattan.png", "out.peaks.csv", "out.qq.png", "out.settings.json"]


def no_plots(*_):
    """They take a second. A worker can be sent this, unlike a lambda."""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(Path(wf.__file__).parent.parent))
    Path("series.csv").write_text(SERIES)
    return tmp_path


@pytest.fixture
def flies(monkeypatch):
    """A file of 12 parts, and the table of a scan of it that was never stopped."""
    monkeypatch.setattr(parts, "PART_CELLS", 30)
    monkeypatch.setattr(plan, "SIMULATED_LOCI", (200, 200))
    monkeypatch.setattr(scan_results, "_draw", no_plots)
    write_sync(pooled(1, 120, replicates=1, dates=[0, 20, 40], least=0.1), Path("flies.sync"))
    assert run(FLIES.replace("out.csv", "whole.csv")) == 0
    return Path("whole.csv").read_bytes()


def run(line):
    return main(shlex.split(line))


def test_every_locus_gets_a_row_of_text_and_the_results_lie_beside_them(folder, capsys):
    assert run(SCAN) == 0
    assert sorted(os.listdir()) == [*RESULTS, "series.csv"]
    table = pd.read_csv("out.csv")
    assert table["locus"].tolist() == ["up", "'=1+1", "no,ne"]
    expected = wf.scan(wf.read_table("series.csv"), Ne=100, time_unit="generation", progressbar=False)
    pd.testing.assert_frame_equal(table.iloc[:, 1:], expected.iloc[:, 1:], rtol=1e-5, check_dtype=False)
    assert pd.read_csv("out.peaks.csv")["locus"].tolist() == ["up"]
    settings = json.loads(Path("out.settings.json").read_text())
    assert settings["Ne"] == 100 and settings["loci"] == {"ok": 2, "monomorphic": 1}
    assert "Wrote 3 loci" in capsys.readouterr().out
    assert run(SCAN) == 1 and run(f"{SCAN} --resume") == 1


def test_columns_are_added_past_quoted_commas_and_line_ends():
    rows = pd.DataFrame(
        {"locus": ['a,"b"', "c\nd", "é"], "s": 1.0, "status": ["ok", 'rests on 1,"2"\n', "ok"]}
    )
    text = before_last(b"".join(as_csv(rows)), ["q,r", "1,2", "3,4", "5,6"])
    expected = rows.assign(q=[1, 3, 5], r=[2, 4, 6])[["locus", "s", "q", "r", "status"]]
    pd.testing.assert_frame_equal(pd.read_csv(io.BytesIO(text)), expected, check_dtype=False)


def test_resume_with_nothing_to_resume_starts_and_learning_can_be_turned_off(monkeypatch):
    monkeypatch.setattr(scan_results, "_draw", no_plots)
    assert run(f"{SCAN} --resume --no-learn") == 0
    assert json.loads(Path("out.settings.json").read_text())["learn"] is False


def test_a_vcf_and_a_sync_file_with_a_window(monkeypatch):
    monkeypatch.setattr(scan_results, "_draw", no_plots)
    Path("calls.vcf").write_text(vcf("rs1 G 0/0 0/1 1/1", "rs2 T 1/1 0/1 0/0"))
    Path("people.tsv").write_text("id\ttime\na\t0\nb\t20\nc\t40\n")
    assert run(f"scan calls.vcf --samples people.tsv {MODEL} --out a.csv") == 0
    table = pd.read_csv("a.csv")
    assert table["s"][0] > 0 and table["s"][1] == pytest.approx(-table["s"][0], rel=1e-3)
    assert table[["allele", "other_allele", "filter"]].iloc[0].tolist() == ["G", "A", "."]
    Path("pools.sync").write_text(SYNC)
    Path("pools.csv").write_text("time\n0\n5\n10\n")
    assert run(f"scan pools.sync --samples pools.csv --pool-size 50 --window 0 5 {MODEL} --out b.csv") == 0
    assert pd.read_csv("b.csv")["status"].tolist() == ["one date", "one date"]


def test_sex_linked_loci_are_counted_beyond_the_sample(flies, capsys):
    lines = Path("flies.sync").read_text().splitlines(keepends=True)
    Path("flies.sync").write_text("".join(lines[:-7] + [line.replace("2L", "X") for line in lines[-7:]]))
    assert run(FLIES) == 0  # the last of the file's parts is never sampled
    assert "not autosomal: 7 on X" in capsys.readouterr().out
    assert "7 on X" in json.loads(Path("out.settings.json").read_text())["notes"][-1]


def test_two_cores_and_many_pieces_give_the_same_table(flies, monkeypatch):
    monkeypatch.setattr(scan_results, "PIECE_BYTES", 2000)
    assert run(f"{FLIES} --cores 2") == 0
    assert Path("out.csv").read_bytes() == flies


@pytest.mark.slow
def test_a_dask_cluster_gives_the_same_table(flies, dask_cluster, capsys):
    assert run(f"{FLIES} --scheduler {dask_cluster.scheduler_address}") == 0
    assert Path("out.csv").read_bytes() == flies
    with dask_cluster.get_client() as client:
        client.run(exec, "import pymc_wf; pymc_wf.__version__ = '0.0.1'")
    assert run(f"{FLIES} --overwrite --scheduler {dask_cluster.scheduler_address}") == 1
    assert "A worker has pymc-wf 0.0.1" in capsys.readouterr().err


def test_a_full_disk_keeps_the_rows_and_only_the_same_scan_resumes(flies, monkeypatch, capsys):
    def fsync(_, room=iter(range(9))):  # noqa: B008
        if next(room, None) is None:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fsync)
        assert run(FLIES) == 1
    said = capsys.readouterr().err
    assert "No space left" in said and "40 finished rows" in said and "--resume" in said
    assert len(pd.read_csv("out.csv.partial")) >= 40 and not Path("out.csv").exists()
    assert run(FLIES) == 1 and "unfinished scan" in capsys.readouterr().err
    assert run(f"{FLIES} --resume --error-rate 0.01") == 1 and "--error-rate was 0" in capsys.readouterr().err
    text = Path("flies.sync").read_text()
    Path("flies.sync").write_text(text + text.splitlines()[-1].replace("\t", "\t9", 1) + "\n")
    assert run(f"{FLIES} --resume") == 1 and "input has changed" in capsys.readouterr().err
    Path("flies.sync").write_text(text)
    for name in ("out.csv.partial", "out.csv.journal"):  # as a crash in the midst of a write leaves them
        Path(name).write_text(Path(name).read_text() + '{"torn')
    assert run(f"{FLIES} --resume") == 0 and "Going on after 40 loci" in capsys.readouterr().out
    assert Path("out.csv").read_bytes() == flies and not Path("out.csv.journal").exists()


def test_a_bad_last_line_keeps_the_rows_and_can_be_mended(flies, capsys):
    text = Path("flies.sync").read_text()
    Path("flies.sync").write_text(text[:-9])
    assert run(FLIES) == 1
    said = capsys.readouterr().err
    assert "line 120" in said and "119 finished rows" in said and len(pd.read_csv("out.csv.partial")) == 119
    Path("flies.sync").write_text(text.replace(":0\t", ":0\t1", 1))
    assert run(f"{FLIES} --resume") == 1 and "already scanned" in capsys.readouterr().err
    Path("flies.sync").write_text(text)
    assert run(f"{FLIES} --resume") == 0 and "Going on after 110 loci" in capsys.readouterr().out
    assert Path("out.csv").read_bytes() == flies


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.01)


def hold_until_a_worker_dies(folder):
    children = multiprocessing.active_children()
    (folder / "reading").touch()
    wait_until(lambda: connection.wait([child.sentinel for child in children], 0))


def die_while_answering(folder):
    (folder / "began").touch()
    wait_until((folder / "reading").exists)
    threading.Timer(0.2, os._exit, [1]).start()
    return bytes(10**7)


class SlowToRead:
    """It holds up the parent's reading, so that the next answer stays half sent."""

    def __init__(self, folder):
        self.folder = folder
        wait_until((folder / "began").exists)

    def __reduce__(self):
        return hold_until_a_worker_dies, (self.folder,)


def test_a_worker_that_dies_halfway_through_its_answer(tmp_path):
    with pytest.raises(ChildProcessError, match="worker process died"), workers(2, None) as (pool, _):
        pool.submit(SlowToRead, tmp_path)
        pool.submit(die_while_answering, tmp_path).result(timeout=60)


@pytest.mark.slow
def test_each_way_of_being_stopped_leaves_no_worker_and_resumes_to_the_same_table():
    psutil = pytest.importorskip("psutil")
    write_sync(pooled(1, 400_000, replicates=1, dates=[0, 10, 20], least=0.1), Path("flies.sync"))
    journal, command = (
        Path("out.csv.journal"),
        [sys.executable, "-m", "pymc_wf.cli", *shlex.split(FLIES), "--cores", "2"],
    )
    stops = [
        ("interrupted", lambda process, _: os.killpg(process.pid, signal.SIGINT)),
        ("interrupted", lambda process, _: process.terminate()),
        ("worker process died", lambda _, children: children[-1].kill()),
        ("", lambda process, _: process.kill()),
    ]
    for cause, stop in stops:
        lines = len(journal.read_text().splitlines()) if journal.exists() else 1
        process = subprocess.Popen(
            [*command, "--resume"], stderr=subprocess.PIPE, text=True, start_new_session=True
        )
        deadline = time.monotonic() + 300
        while not (journal.exists() and len(journal.read_text().splitlines()) > lines):
            assert process.poll() is None and time.monotonic() < deadline
            time.sleep(0.01)
        stop(process, children := psutil.Process(process.pid).children())
        said = process.communicate(timeout=60)[1]  # which waits for the workers too, as they hold the pipe
        assert (
            process.returncode and cause in said and ("--resume" in said or not cause) and len(children) >= 2
        )
        time.sleep(0.2)
        for worker in children:
            with suppress(psutil.NoSuchProcess):
                assert worker.status() == psutil.STATUS_ZOMBIE
    assert run(f"{FLIES} --resume") == 0 and run(FLIES.replace("out.csv", "whole.csv")) == 0
    assert Path("out.csv").read_bytes() == Path("whole.csv").read_bytes()
    assert np.array_equal(pd.read_csv("out.csv")["pos"], SPACING * np.arange(1, 400_001))
