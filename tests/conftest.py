import os
import signal

import pytest

# Tests run side by side, and a pool of BLAS threads for each only slows them.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OMP_NUM_THREADS", "1")
# A shell starts its background jobs deaf to Ctrl-C, which some tests press.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def dask_cluster():
    """A local cluster on free ports. Without an address for its dashboard, Dask takes port 8787."""
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(
        n_workers=1,
        threads_per_worker=2,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
    ) as cluster:
        yield cluster


@pytest.fixture(autouse=True)
def _no_fit_is_incomplete_unasked(request, monkeypatch):
    """A fit keeps its draws whatever fails after them, which would hide our own bugs."""

    def fail(what, error):
        pytest.fail(f"{what} failed: {error!r}")

    if not request.node.get_closest_marker("incomplete"):
        monkeypatch.setattr("pymc_wf.analysis.fit.failure", fail)
