"""Effective samples per CPU second of plain pm.sample(), and how the cost of a sweep grows.

The time runs from each chain's first draw to its last, so it includes warm-up and PyMC's own work for
each draw, and leaves out compilation. A rate is the least bulk ESS of any parameter over that time.
The worst chain's ESS is given over the median chain's. Arguments name the cases to run, and nothing else.
"""

import logging
import sys
import time
import tracemalloc
from collections.abc import Callable
from typing import Any, NamedTuple
from unittest import mock

import arviz as az
import numpy as np
import pymc as pm

import pymc_wf as wf
from pymc_wf.dists import counts_table
from pymc_wf.dists.far_points import SamplersCurves
from tests.steps.models import hundred_loci, named_model

SEEDS = 10
# The cases, and the draws of each chain.
DRAWS = {
    "thesis": 5000,
    "asip": 5000,
    "mc1r": 5000,
    "mc1r_large_population": 2000,
    "lactase": 2000,
    "hundred_loci": 1000,
    "gaussian_process": 1000,
    "regions": 1000,
    "mc1r_single_origin": 5000,
    "asip_selection_reverses": 2000,
    "asip_stationary_start": 2000,
    "lactase_three_epochs": 1000,
    "deep_samples": 1000,
    "deep_mixture": 1000,
    "fixed_between": 1000,
    "lost_between": 1000,
    "rise_million": 1000,
    "rise_hundred_million": 1000,
    "thesis_rho": 1000,
    "thesis_theta": 1000,
    "thesis_onset": 1000,
}
NUTS_CASES = ((100, "nutpie", SEEDS), (100, "pymc", SEEDS), (2000, "nutpie", 1))


def header(*names: str) -> None:
    print("\n| " + " | ".join(names) + " |\n|---" + "|--:" * (len(names) - 1) + "|")


class Run(NamedTuple):
    seconds: float
    least_ess: float
    largest_rhat: float
    skeleton: float  # its mean size
    chains_ess: list[float]  # the least of each chain alone


def run(model: pm.Model, seed: int, draws: int = 1000) -> Run:
    marks = []

    def mark(trace: Any, draw: Any) -> None:
        if draw.draw_idx in (0, draws + 999):
            marks.append(time.process_time())

    options = {"chains": 2, "cores": 1, "progressbar": False, "compute_convergence_checks": False}
    found = pm.sample(draws, tune=1000, model=model, random_seed=seed, callback=mark, **options)
    shared = (found.posterior[rv.name].values for rv in model.free_RVs if rv.name not in ("x", "effect"))
    watched = [column for values in shared for column in np.moveaxis(values.reshape(2, draws, -1), -1, 0)]
    return Run(
        seconds=np.diff(marks)[::2].sum(),
        least_ess=min(map(az.ess, watched)),
        largest_rhat=max(map(az.rhat, watched)),
        skeleton=float(found.sample_stats["skeleton_size"].mean()),
        chains_ess=[min(az.ess(column[[chain]]) for column in watched) for chain in range(2)],
    )


def reference_cases(names: list[str]) -> None:
    header("case", "draws", "ESS/s", "range", "CPU s", "least ESS", "worst chain", "largest r-hat")
    for name in names:
        model = named_model(name)
        runs = [run(model, seed, DRAWS[name]) for seed in range(1, SEEDS + 1)]
        seconds, sizes, rhats, _, chains = map(np.array, zip(*runs, strict=True))
        rates = sizes / seconds
        print(
            f"| `{name}` | {DRAWS[name]:,} | {np.median(rates):,.0f} | {rates.min():,.0f}–{rates.max():,.0f} "
            f"| {np.median(seconds):.1f} | {sizes.min():,.0f} | {chains.min() / np.median(chains):.2f} "
            f"| {rhats.max():.3f} |",
            flush=True,
        )


def under_nuts() -> None:
    """Many loci under WrightFisherCounts. The table is filled anew for each seed, and that counts.

    Building the graph does not: its time is that of a run of one draw, with a flat likelihood.
    """
    header("loci", "sampler", "seeds", "ESS/s", "range", "CPU s", "graph s", "least ESS", "largest r-hat")
    options = {"chains": 2, "cores": 1, "progressbar": False, "compute_convergence_checks": False}
    for loci, sampler, seeds in NUTS_CASES:
        runs = []
        with pm.Model():
            arguments = hundred_loci(loci)
            wf.WrightFisherCounts("counts", observed=arguments.pop("counts"), **arguments)
            for _ in range(2):  # the first compiles
                began = time.process_time()
                with mock.patch.object(SamplersCurves, "__call__", lambda _, sigma: (0 * sigma, 0 * sigma)):
                    pm.sample(1, tune=1, random_seed=0, nuts_sampler=sampler, **options)
                graph = time.process_time() - began
            for seed in range(1, seeds + 1):
                counts_table.forget_tables()
                began = time.process_time()
                found = pm.sample(random_seed=seed, nuts_sampler=sampler, **options)
                spent = time.process_time() - began - graph
                watched = [found.posterior[name].values for name in ("intercept", "slope", "spread")]
                runs.append((spent, min(map(az.ess, watched)), max(map(az.rhat, watched))))
        seconds, sizes, rhats = np.transpose(runs)
        rates = sizes / seconds
        print(
            f"| {loci:,} | {sampler} | {seeds} | {np.median(rates):,.0f} "
            f"| {rates.min():,.0f}–{rates.max():,.0f} | {np.median(seconds):.1f} | {graph:.1f} "
            f"| {sizes.min():,.0f} | {rhats.max():.3f} |",
            flush=True,
        )


def sweep_model(sigma: float, dates: int = 6, loci: int = 1, span: float | None = None) -> pm.Model:
    """A sweep from 10% to 90% at this σ, seen in 300 chromosomes, or one a date if that is more."""
    times, n = np.linspace(0, span or 8.8 / sigma, dates), max(300 // dates, 1)
    x = 1 / (1 + 9 * np.exp(-8.8 * times / times[-1] / 2))
    counts = np.random.default_rng(0).binomial(n, x, (loci, dates))
    with pm.Model() as model:
        strength = pm.Normal("sigma", sigma, sigma / 100 if span else sigma)
        start = pm.Beta.dist(1, 1)
        wf.WrightFisherPath("x", sigma=strength, theta=(0.1, 0.1), x0=start, times=times, n=n, counts=counts)
    return model


def against_sigma() -> None:
    header("σ", "skeleton", "ESS/s")
    for sigma in (10, 30, 100, 300, 1000, 3000):
        found = run(sweep_model(sigma), 1)
        print(f"| {sigma:,} | {found.skeleton:,.0f} | {found.least_ess / found.seconds:,.0f} |", flush=True)


def sweep_cost(build: Callable[[], pm.Model]) -> tuple[float, float, float]:
    """Microseconds a sweep, the peak of memory in MB, and the skeleton's size."""
    with build() as model:
        step, point = wf.BridgeGibbs(sweeps=2, rng=1), model.initial_point()
    tracemalloc.start()
    for _ in range(90):
        point, _ = step.step(point)
    peak = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    step.stop_tuning()
    started = time.process_time()
    for _ in range(100):
        point, [stats] = step.step(point)
    return (time.process_time() - started) / 200 * 1e6, peak, stats["skeleton_size"]


def scaling() -> None:
    header("model", "skeleton", "µs a sweep", "peak MB")
    for label, options in (
        ("300 dates", {"sigma": 100, "dates": 300}),
        ("3,000 dates", {"sigma": 100, "dates": 3000}),
        ("100 loci", {"sigma": 100, "loci": 100}),
        ("1,000 loci", {"sigma": 100, "loci": 1000}),
        ("σ = 1,000", {"sigma": 1000, "span": 0.1}),
        ("σ = 3,160", {"sigma": 3160, "span": 0.1}),
    ):
        micro, peak, skeleton = sweep_cost(lambda options=options: sweep_model(**options))
        print(f"| {label} | {skeleton:,} | {micro:,.0f} | {peak:.1f} |", flush=True)


def main() -> None:
    logging.getLogger("pymc").setLevel(logging.ERROR)
    reference_cases(sys.argv[1:] or list(DRAWS))
    if not sys.argv[1:]:
        under_nuts()
        against_sigma()
        scaling()


if __name__ == "__main__":
    main()
