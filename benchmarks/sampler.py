"""Effective samples per CPU second of plain pm.sample(), and how the cost of a sweep grows.

The time runs from each chain's first draw to its last, so it includes warm-up and PyMC's own work for
each draw, and leaves out compilation. A rate is the least of σ's and the age's bulk ESS over that time.
"""

import logging
import time
import tracemalloc
from collections.abc import Callable
from typing import Any

import arviz as az
import numpy as np
import pymc as pm

import pymc_wf as wf
from tests.cases import POSTERIORS, path_model

TARGETS = {
    "thesis": 2000,
    "asip": 1500,
    "asip_single_origin": 1500,
    "mc1r": 700,
    "mc1r_single_origin": 700,
    "mc1r_large_population": 50,
    "lactase": 50,
}
SEEDS = 1, 2, 3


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
    watched = [found.posterior[name].values for name in ("sigma", "age") if name in found.posterior]
    size = float(found.sample_stats["skeleton_size"].mean())
    return np.diff(marks)[::2].sum(), min(map(az.ess, watched)), max(map(az.rhat, watched)), size


def best_run(model: pm.Model, seed: int) -> tuple[float, float, float, float]:
    """A seed gives the same draws each time, so a short run is repeated to see past a noisy machine."""
    runs = [run(model, seed)]
    while len(runs) < 3 and runs[0][0] < 3:
        runs.append(run(model, seed))
    return min(runs)


def reference_cases() -> None:
    header("case", "target", "ESS/s", "range", "CPU s", "least ESS", "largest r-hat", "ESS/s, 5,000 draws")
    for name, target in TARGETS.items():
        model = path_model(POSTERIORS[name])
        seconds, sizes, rhats, _ = np.array([best_run(model, seed) for seed in SEEDS]).T
        rates, (longer, size, _, _) = sizes / seconds, run(model, 4, 5000)
        print(
            f"| `{name}` | {target:,} | {np.median(rates):,.0f} | {rates.min():,.0f}–{rates.max():,.0f} "
            f"| {np.median(seconds):.1f} | {sizes.min():,.0f} | {rhats.max():.3f} | {size / longer:,.0f} |",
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
        seconds, size, _, skeleton = best_run(sweep_model(sigma), 1)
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
    reference_cases()
    against_sigma()
    scaling()


if __name__ == "__main__":
    main()
