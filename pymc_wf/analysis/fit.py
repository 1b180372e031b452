"""wf.fit: build the model, sample it, and store all that the report and the plots need."""

import logging
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
import xarray as xr

import pymc_wf as wf
from pymc_wf.analysis.predictive import predictive_check
from pymc_wf.analysis.pymc_model import COUNTS, FREQUENCY, GRID, TRAJECTORY, initial_values, model_of
from pymc_wf.analysis.report import MAX_R_HAT, MIN_ESS, PARAMETERS, diagnose, mixing
from pymc_wf.dists.arguments import INTERPRETED
from pymc_wf.dists.pymc_internals import SharedTrace, group_dataset, set_group
from pymc_wf.study.design import Design
from pymc_wf.study.options import Options

log = logging.getLogger("pymc_wf")

PRIOR_DRAWS = 2000
FIRST_DRAWS, MOST_DRAWS = 500, 5000  # a chain, when the user gives no number


def fit(
    data: pd.DataFrame,
    *,
    draws: int | None = None,
    tune: int = 400,
    chains: int = 4,
    cores: int | None = None,
    random_seed: int | None = None,
    progressbar: bool = True,
    **options: Any,
) -> Any:
    """The posterior of s, and of the age of a new mutation, in natural units.

    `options` are those of :func:`build_model`; `Ne`, `time_unit` and `start` are required. The other
    arguments are ``pm.sample``'s. Without `draws` each chain makes 500, and if the chains have not converged
    they are run once more with up to 5,000. Whatever :func:`diagnose` finds is logged as a warning.

    Returns
    -------
    ArviZ output. The posterior has `s`, any other inferred option, `frequency` by `date` and
    `frequency_trajectory` by `frequency_grid`. A new mutation adds `birth`, a date, and `age`, the time from
    the birth to the last sample. The posterior's attributes record the assumptions.

    Examples
    --------
    .. code-block:: python

        idata = wf.fit(wf.load_example("horses"), locus="ASIP", Ne=3000, generation_time=8,
                       time_unit="years_bp", start="new-mutation")
        print(wf.report(idata))
    """
    settings = {"draws": draws, "tune": tune, "chains": chains, "cores": cores, "progressbar": progressbar}
    idata = sample_design(Design(data, Options(**options)), random_seed, **settings)
    for problem in diagnose(idata):
        log.warning("%s", problem)
    return idata


def sample_design(design: Design, random_seed: int | None, **settings: Any) -> Any:
    for name, least in (("draws", 10), ("tune", 0), ("chains", 1), ("cores", 1)):
        if settings[name] is not None and settings[name] < least:
            raise ValueError(f"`{name}` is {settings[name]}; give {least} or more.")
    seed = int(np.random.default_rng().integers(2**31)) if random_seed is None else random_seed
    if not isinstance(seed, Integral) or not 0 <= seed < 2**63:
        raise ValueError(f"The seed is {seed!r}; give a whole number from 0 up, which the result can record.")
    rng = np.random.default_rng(seed)
    if design.options.integrates_path:
        settings |= {"nuts_sampler": "pymc", "init": "adapt_diag", "target_accept": 0.9}
    with model_of(design) as model:
        names = [name for name in PARAMETERS if name in model.named_vars]
        settings |= {
            "initvals": initial_values(design),
            "random_seed": rng,
            "trace": SharedTrace(),
            "compute_convergence_checks": False,
        }
        idata = _sample(**settings)
        prior = pm.sample_prior_predictive(
            PRIOR_DRAWS, var_names=names, random_seed=rng, compile_kwargs={"mode": INTERPRETED}
        )
    posterior = group_dataset(idata, "posterior")
    if design.options.integrates_path:
        posterior = _with_frequencies(design, model, posterior, rng)
    posterior.attrs |= design.record() | predictive_check(design, posterior, rng) | {"random_seed": seed}
    set_group(idata, "posterior", posterior)
    set_group(idata, "prior", group_dataset(prior, "prior"))
    coords = {dim: design.coords[dim] for dim in design.dims}
    set_group(idata, "constant_data", xr.Dataset({"n": (design.dims, design.samples.n)}, coords))
    return idata


def _sample(draws: int | None, tune: int, chains: int, **settings: Any) -> Any:
    idata = pm.sample(draws or FIRST_DRAWS, tune=tune, chains=chains, **settings)
    sizes = idata["posterior"].sizes
    interrupted = sizes["chain"] * sizes["draw"] < chains * FIRST_DRAWS
    if draws or chains == 1 or interrupted:
        return idata
    r_hat, ess = mixing(idata)
    if r_hat < MAX_R_HAT and ess >= MIN_ESS:
        return idata
    draws = int(np.fmin(FIRST_DRAWS * np.ceil(np.maximum(3 * MIN_ESS / ess, 2)), MOST_DRAWS))
    log.info(
        "The chains mix slowly (r-hat %.3f, %.0f effective draws); trying %d draws each.", r_hat, ess, draws
    )
    return pm.sample(draws, tune=max(tune, draws // 4), chains=chains, **settings)


def _with_frequencies(design: Design, model: pm.Model, posterior: xr.Dataset, rng: Any) -> xr.Dataset:
    """Add the frequencies that WrightFisherCounts integrated out."""
    leading = ("chain", "draw", *design.dims[:-1])
    grid = design.population.to_time(design.grid, design.unit)
    at_samples, on_grid = (
        wf.sample_frequencies(posterior, COUNTS, times, model=model, random_seed=rng).values
        for times in (None, grid)
    )
    coords = {dim: design.coords[dim] for dim in design.dims} | {GRID: design.grid}
    added = {FREQUENCY: ((*leading, "date"), at_samples), TRAJECTORY: ((*leading, GRID), on_grid)}
    return posterior.assign(added).assign_coords(coords)
