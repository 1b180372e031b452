"""The posterior of a locus by Markov chains: BridgeGibbs on the exact path, or NUTS without it."""

import logging
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pymc as pm
import xarray as xr

from pymc_wf.analysis.locus import Locus
from pymc_wf.analysis.pymc_model import initial_values
from pymc_wf.dists.path_op import is_path
from pymc_wf.dists.pymc_internals import SharedTrace, group_dataset
from pymc_wf.reporting.summary import MAX_R_HAT, MIN_ESS, PARAMETERS, mixing
from pymc_wf.study.options import Sampling

log = logging.getLogger("pymc_wf")

MOST_DRAWS = 5000  # a chain, when the user gives no number


def run_chains(
    model: pm.Model, locus: Locus, sampling: Sampling, rng: Any, progressbar: bool
) -> dict[str, xr.Dataset]:
    """The groups `posterior` and `sample_stats`. After Ctrl-C they hold the draws that were finished."""
    counts = not any(map(is_path, model.free_RVs))
    settings = {
        "chains": sampling.chains,
        "cores": sampling.cores,
        "progressbar": progressbar,
        "random_seed": rng,
    }
    if counts:
        settings |= {"nuts_sampler": "pymc", "init": "adapt_diag", "target_accept": 0.9}
    with model:
        settings |= {"initvals": initial_values(locus), "trace": SharedTrace()}
        groups = _sample(sampling.first_draws, sampling.tune, settings)
        if not (sampling.draws or sampling.chains == 1 or "incomplete" in groups["posterior"].attrs):
            groups = _sample_longer(groups, sampling, settings)
    method = "NUTS" if counts else "BridgeGibbs"
    groups["posterior"].attrs |= {
        "method": method,
        "distribution": f"WrightFisher{'Counts' if counts else 'Path'}",
    }
    return groups


@contextmanager
def _stopping_every_chain() -> Iterator[Callable[..., None]]:
    """A callback for ``pm.sample``, which on one core would answer Ctrl-C by going on to the next chain."""
    heard: list[bool] = []

    def hear(*_: Any) -> None:
        heard.append(True)
        raise KeyboardInterrupt

    def stop(**_: Any) -> None:
        if heard:
            raise KeyboardInterrupt

    ours = threading.current_thread() is threading.main_thread()
    previous = signal.signal(signal.SIGINT, hear) if ours else None
    try:
        yield stop
    except Exception as error:
        if heard:  # PyMC found too few draws to keep
            raise KeyboardInterrupt from error
        raise
    finally:
        if ours:
            signal.signal(signal.SIGINT, previous)


def _sample(draws: int, tune: int, settings: dict[str, Any]) -> dict[str, xr.Dataset]:
    with _stopping_every_chain() as stop:
        idata = pm.sample(draws, tune=tune, compute_convergence_checks=False, callback=stop, **settings)
    if "posterior" not in idata or not idata["posterior"].sizes.get("draw"):
        raise KeyboardInterrupt
    groups = {name: group_dataset(idata, name) for name in ("posterior", "sample_stats")}
    kept, wanted = (
        groups["posterior"].sizes["chain"] * groups["posterior"].sizes["draw"],
        settings["chains"] * draws,
    )
    if kept < wanted:
        groups["posterior"].attrs["incomplete"] = (
            f"It was interrupted, and kept {kept:,} of {wanted:,} draws."
        )
    return groups


def _sample_longer(
    first: dict[str, xr.Dataset], sampling: Sampling, settings: dict[str, Any]
) -> dict[str, xr.Dataset]:
    """Start again with more draws if the chains have not converged. If that fails, the first run is kept."""
    r_hat, ess = mixing({"posterior": first["posterior"][[v for v in PARAMETERS if v in first["posterior"]]]})
    if r_hat < MAX_R_HAT and ess >= MIN_ESS:
        return first
    draws = int(np.fmin(sampling.first_draws * np.ceil(np.maximum(2 * MIN_ESS / ess, 2)), MOST_DRAWS))
    log.info(
        "The chains mix slowly (r-hat %.3f, %.0f effective draws); trying %d draws each.", r_hat, ess, draws
    )
    try:
        second = _sample(draws, max(sampling.tune, draws // 4), settings)
    except KeyboardInterrupt:
        why = "was interrupted"
    except Exception as error:
        why = f"failed ({error})"
    else:
        if "incomplete" not in second["posterior"].attrs:
            return second
        why = "was interrupted"
    first["posterior"].attrs["incomplete"] = f"A second, longer run {why}; the first run's draws are kept."
    return first
