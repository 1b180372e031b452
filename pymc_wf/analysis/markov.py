"""The posterior of a locus by Markov chains: BridgeGibbs on the exact path, or NUTS without it."""

import logging
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from pymc_wf.analysis.knots import LEAST_EVENNESS, Knots, choose_knots
from pymc_wf.analysis.likelihood import Draws, Groups
from pymc_wf.analysis.mixing import Mixing
from pymc_wf.analysis.pymc_model import in_pymc, initial_values, integrates_path
from pymc_wf.dists.emission import counts_distribution
from pymc_wf.dists.pymc_internals import SharedTrace, group_dataset
from pymc_wf.reporting.convergence import MAX_R_HAT, MIN_ESS, worst_mixing
from pymc_wf.study.model import Model
from pymc_wf.study.names import FREQUENCY
from pymc_wf.study.options import Sampling
from pymc_wf.study.parameters import REPORTED

log = logging.getLogger("pymc_wf")

MOST_DRAWS = 5000  # a chain, when the user gives no number: ten times the first run
TARGET_ACCEPT = (
    0.9  # NUTS's own 0.8 leaves divergences where a birth or an onset puts a corner in the density
)


def run_chains(model: Model, sampling: Sampling, rng: np.random.Generator, progressbar: bool) -> Groups:
    """The groups `posterior` and `sample_stats`. After Ctrl-C they hold the draws that were finished."""
    if knots := choose_knots(model):
        groups = _run(model, knots, sampling, rng, progressbar)
        about = groups["posterior"].attrs
        if about["evenness"] >= LEAST_EVENNESS:
            return groups
        if "incomplete" in about:  # and what it has is of no use
            raise KeyboardInterrupt
        log.info("The paths bend too much between %d knots; holding them at every date.", about["knots"])
    return _run(model, None, sampling, rng, progressbar)


def _run(
    model: Model, knots: Knots | None, sampling: Sampling, rng: np.random.Generator, progressbar: bool
) -> Groups:
    settings: dict[str, Any] = {
        "chains": sampling.chains,
        "cores": sampling.cores,
        "progressbar": progressbar,
        "random_seed": rng,
    }
    record = {"method": "BridgeGibbs", "distribution": "WrightFisherPath"}
    if integrates_path(model):
        settings |= {"nuts_sampler": "pymc", "init": "adapt_diag", "target_accept": TARGET_ACCEPT}
        record = {"method": "NUTS", "distribution": "WrightFisherCounts"}

    def sample(draws: int, tune: int) -> Groups:
        groups = _sample(draws, tune, settings)
        return knots.corrected(groups, rng) if knots else groups

    with in_pymc(model, knots):
        settings |= {"initvals": initial_values(model), "trace": SharedTrace()}
        groups = sample(sampling.first_draws, sampling.tune)
        about = groups["posterior"].attrs
        given_up = "incomplete" in about or about.get("evenness", 1) < LEAST_EVENNESS
        if not (sampling.draws or sampling.chains == 1 or given_up):
            reported = [name for name, own in model.parameters.items() if own.role in REPORTED]
            groups = _sample_longer(groups, reported, sampling, sample)
    groups["posterior"].attrs |= record
    return groups


def given_paths(mixing: Mixing, draws: Draws) -> np.ndarray:
    """For LOO: each observation's log probability given the paths, which one person's calls hardly move."""
    inputs = {name: pt.tensor(shape=values.shape[1:]) for name, values in draws.items()}
    calls = counts_distribution(mixing.frequency(inputs[FREQUENCY], inputs, pt), mixing.observation(inputs))
    logp = pm.logp(calls, mixing.model.counts.count[mixing.cells])
    function = pm.compile(list(inputs.values()), logp, on_unused_input="ignore")
    with np.errstate(all="ignore"):
        return np.array([function(*draw) for draw in zip(*draws.values(), strict=True)], np.float32)


@contextmanager
def _stopping_every_chain() -> Iterator[Callable[..., None]]:
    """A callback for ``pm.sample``, which on one core would answer Ctrl-C by going on to the next chain."""
    heard: list[bool] = []

    def hear(*_: object) -> None:
        heard.append(True)
        raise KeyboardInterrupt

    def stop(**_: object) -> None:
        if heard:
            raise KeyboardInterrupt

    # The command answers SIGTERM as it does Ctrl-C. Only the main thread may set a handler.
    stopping = (
        [signal.SIGINT, signal.SIGTERM] if threading.current_thread() is threading.main_thread() else []
    )
    stopping = [number for number in stopping if signal.getsignal(number) is signal.default_int_handler]
    for number in stopping:
        signal.signal(number, hear)
    try:
        yield stop
    except Exception as error:
        if heard:  # PyMC found too few draws to keep
            raise KeyboardInterrupt from error
        raise
    finally:
        for number in stopping:
            signal.signal(number, signal.default_int_handler)


def _sample(draws: int, tune: int, settings: dict[str, Any]) -> Groups:
    with _stopping_every_chain() as stop:
        idata = pm.sample(draws, tune=tune, compute_convergence_checks=False, callback=stop, **settings)
    if "posterior" not in idata or not idata["posterior"].sizes.get("draw"):
        raise KeyboardInterrupt
    groups = {name: group_dataset(idata, name) for name in ("posterior", "sample_stats")}
    kept = groups["posterior"].sizes["chain"] * groups["posterior"].sizes["draw"]
    wanted = settings["chains"] * draws
    if kept < wanted:
        groups["posterior"].attrs["incomplete"] = (
            f"It was interrupted, and kept {kept:,} of {wanted:,} draws."
        )
    return groups


def _sample_longer(
    first: Groups, reported: list[str], sampling: Sampling, sample: Callable[[int, int], Groups]
) -> Groups:
    """Start again with more draws if the chains have not converged. If that fails, the first run is kept."""
    r_hat, ess = worst_mixing(
        first["posterior"][name].values for name in reported if name in first["posterior"]
    )
    if r_hat < MAX_R_HAT and ess >= MIN_ESS:
        return first
    draws = int(np.fmin(sampling.first_draws * np.ceil(np.maximum(2 * MIN_ESS / ess, 2)), MOST_DRAWS))
    log.info(
        "The chains mix slowly (r-hat %.3f, %.0f effective draws); trying %d draws each.", r_hat, ess, draws
    )
    try:
        second = sample(draws, max(sampling.tune, draws // 4))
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
