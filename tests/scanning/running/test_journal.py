"""A scan that is stopped in Python goes on from its checkpoint."""

from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest

from pymc_wf.scanning import plan
from tests.scanning.studies import scan, six_dates

OPTIONS = {"chunk_size": 100, "redo_below": 0}


@pytest.fixture
def block(monkeypatch):
    monkeypatch.setattr(plan, "SIMULATED_LOCI", (200, 200))
    block = six_dates(1, 300, least=0.05)
    block.loci["locus"] = ["NA", "=1", 'a,"b"', *map(str, range(297))]
    block.loci["pos"] = range(300)
    return block


def stop_at(monkeypatch, owner, name, call):
    real = getattr(owner, name)
    calls = iter(range(1, 100))

    def stopping(*arguments):
        if next(calls) == call:
            raise KeyboardInterrupt
        return real(*arguments)

    monkeypatch.setattr(owner, name, stopping)


@pytest.mark.parametrize("stop", [(plan, "calibrate", 1), (plan.ScanPlan, "rows", 3)])
def test_nothing_is_learned_or_scanned_twice(block, tmp_path, monkeypatch, stop):
    whole = scan(block, **OPTIONS)
    options = OPTIONS | {"checkpoint": tmp_path / "new" / "scan"}
    stop_at(monkeypatch, *stop)
    with pytest.raises(KeyboardInterrupt):
        scan(block, **options)
    with pytest.raises(ValueError, match=r"`h` was None .* delete"):
        scan(block, h=0.2, **options)
    with pytest.raises(ValueError, match="input has changed"):
        scan(block.take(slice(1, None)), **options)
    monkeypatch.setattr(plan, "learn_account", None)
    if stop[1] == "rows":
        stop_at(monkeypatch, plan.ScanPlan, "rows", 2)  # one part is left
    resumed = scan(iter([block]), **options)
    pd.testing.assert_frame_equal(resumed, whole, check_dtype=False)
    assert resumed.attrs == whole.attrs and not list((tmp_path / "new").iterdir())


def test_workers_learn_what_one_process_does(block):
    with ThreadPoolExecutor(2) as executor:
        pd.testing.assert_frame_equal(scan(block, executor=executor, **OPTIONS), scan(block, **OPTIONS))
