"""Effective samples per CPU second of plain pm.sample(), and how the cost of a sweep grows.

The time runs from each chain's first draw to its last, so it includes warm-up and PyMC's own work for
each draw, and leaves out compilation. A rate is the least bulk ESS of any parameter over that time.
An argument gives the number of seeds, which is otherwise 3.
"""

import logging
import sys
import time
import tracemalloc
from collections.abc import Callable
from typing import Any

import arviz as az
import numpy as np
import pymc as pm

import pymc_wf as wf
from pymc_wf.dists import counts_table
from tests.steps.models import hundred_loci, named_model

# The target in effective samples a second, and the draws of each chain.
TARGETS = {
    "thesis": (5000, 5000),
    "asip": (4000, 5000),
    "mc1r": (2500, 5000),
    "mc1r_single_origin": (2500, 5000),
    "mc1r_large_population": (600, 5000),
    "lactase": (800, 5000),
    "lactase_three_epochs": (150, 1000),
    "fixed_between": (50, 1000),
    "lost_between": (50, 1000),
    "rise_million": (50, 1000),
    "rise_hundred_million": (4, 1000),
    "hundred_loci": (20, 1000),
    "gaussian_process": (10, 1000),
    "regions": (10, 1000),
    "thesis_rho": (100, 1000),
    "thesis_theta": (100, 1000),
    "thesis_onset": (100, 1000),
}


def header(*names: str) -> None:
    print("\n| " + " | ".join(names) + " |\n|---" + "|--:" * (len(names) - 1) + "|")


def run(model: pm.Model, seed: int, draws: int = 1000) -> tuple[float, float, float, float]:
    """CPU seconds, the least ESS, the largest r-hat, and the mean size of the skeleton."""
    marks = []

    def mark(trace: Any, draw: Any) -> None:
        if draw.draw_idx in (0, draws + 999):
            marks.append(time.process_time())

    options = {"chains": 2, "cores": 1, "progressbar": False, "compute_convergence_checks": False}
    found = pm.sample(draws, tune=1000, model=model, random_seed=seed, callback=mark, **options)
    shared = (found.posterior[rv.name].values for rv in model.free_RVs if rv.name not in ("x", "effect"))
    watched = [column for values in shared for column in np.moveaxis(values.reshape(2, draws, -1), -1, 0)]
    size = float(found.sample_stats["skeleton_size"].mean())
    return np.diff(marks)[::2].sum(), min(map(az.ess, watched)), max(map(az.rhat, watched)), size


def reference_cases(seeds: int) -> None:
    header("case", "target", "draws", "ESS/s", "range", "CPU s", "least ESS", "largest r-hat")
    for name, (target, draws) in TARGETS.items():
        model = named_model(name)
        seconds, sizes, rhats, _ = np.array([run(model, seed, draws) for seed in range(1, seeds + 1)]).T
        rates = sizes / seconds
        print(
            f"| `{name}` | {target:,} | {draws:,} | {np.median(rates):,.0f} "
            f"| {rates.min():,.0f}–{rates.max():,.0f} | {np.median(seconds):.1f} | {sizes.min():,.0f} "
            f"| {rhats.max():.3f} |",
            flush=True,
        )


def under_nuts() -> None:
    """Many loci under WrightFisherCounts. The time is all of pm.sample's, after a first run to compile."""
    header("loci", "sampler", "CPU s", "least ESS", "ESS/s", "largest r-hat")
    for loci, sampler in ((100, "nutpie"), (100, "pymc"), (2000, "nutpie")):
        options = {"chains": 2, "cores": 1, "progressbar": False, "compute_convergence_checks": False}
        with pm.Model():
            arguments = hundred_loci(loci)
            wf.WrightFisherCounts("counts", observed=arguments.pop("counts"), **arguments)
            pm.sample(1, tune=1, random_seed=0, nuts_sampler=sampler, **options)
            counts_table.forget_tables()
            began = time.process_time()
            found = pm.sample(random_seed=1, nuts_sampler=sampler, **options)
        seconds = time.process_time() - began
        watched = [found.posterior[name].values for name in ("intercept", "slope", "spread")]
        size = min(map(az.ess, watched))
        print(
            f"| {loci:,} | {sampler} | {seconds:.1f} | {size:,.0f} | {size / seconds:,.0f} "
            f"| {max(map(az.rhat, watched)):.3f} |",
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
        seconds, size, _, skeleton = run(sweep_model(sigma), 1)
        print(f"| {sigma:,} | {skeleton:,.0f} | {size / seconds:,.0f} |", flush=True)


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
    reference_cases(int(sys.argv[1]) if sys.argv[1:] else 3)
    under_nuts()
    against_sigma()
    scaling()


if __name__ == "__main__":
    main()
