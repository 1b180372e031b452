"""The marginal likelihood, in CPU time on one core, compilation apart.

A gradient is timed as NUTS calls it, through PyMC, and averaged over σ at the posterior's deciles.
Run it from the project's root: ``python -m benchmarks.likelihood``.
"""

import time
from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import special, stats

import pymc_wf as wf
from tests.cases import LIKELIHOODS, POSTERIORS
from tests.marginal.batches import in_generations
from tests.marginal.models import counts_model

HORSES = POSTERIORS["asip"]
UNIFORM = wf.BetaStart(1, 1)


def seconds(run: Callable[[], object], repeats: int = 5) -> float:
    """The best of several runs."""
    best = np.inf
    for _ in range(repeats):
        began = time.process_time()
        run()
        best = min(best, time.process_time() - began)
    return best


def gradient(name: str) -> float:
    model, posterior = counts_model(name), POSTERIORS[name]["posterior"]
    function = model.logp_dlogp_function(ravel_inputs=True)
    function.set_extra_values({})
    rest = [np.log(posterior["age"]["mean"])] if "age" in posterior else []
    sigmas = stats.norm.ppf(np.arange(0.1, 1, 0.1), posterior["sigma"]["mean"], posterior["sigma"]["sd"])
    return float(np.mean([seconds(partial(function, np.array([sigma, *rest])), 20) for sigma in sigmas]))


def simulated(loci: int, times: np.ndarray, n: np.ndarray) -> np.ndarray:
    """Counts (loci, T) from uniform starts, under selection of about the size of drift."""
    rng = np.random.default_rng(0)
    diffusion = wf.Diffusion(rng.normal(0, 5, loci), theta=(0, 0))
    return rng.binomial(n, diffusion.sample_path(rng.uniform(size=loci), times, t0=times[0], rng=rng))


def batch(loci: int, times: np.ndarray, n: np.ndarray) -> float:
    diffusion = wf.Diffusion(18, theta=(0.1, 0.1))
    return seconds(partial(diffusion.log_likelihood, times, n, simulated(loci, times, n), x0=UNIFORM), 3)


def six_dates(Ne: float, n: int, s: float) -> tuple[float, float]:
    """The seconds that a value takes, and the value, for counts drawn at s = 0.1 every 20 generations."""
    rng, x = np.random.default_rng(0), [0.1]
    for _ in range(100):
        x.append(rng.binomial(int(2 * Ne), special.expit(special.logit(x[-1]) + 0.05)) / (2 * Ne))
    case = in_generations(np.arange(6) * 20, np.full(6, n), rng.binomial(n, x[::20]), Ne, s)
    diffusion = wf.Diffusion(case["sigma"], theta=(0, 0))
    run = partial(diffusion.log_likelihood, case["times"], case["n"], case["counts"], x0=UNIFORM)
    return seconds(run), float(run())


def sizes() -> None:
    populations = (10, 1e3, 1e4, 1e6, 1e8, 1e12)
    print("| n | s | " + " | ".join(f"Nₑ = {Ne:g}" for Ne in populations) + " |\n|---|---|" + "--:|" * 6)
    for n, s in ((100, 0.1), (100, 0), (100, -0.2), (10**4, 0.1), (10**6, 0.1), (10**6, 0)):
        cells = (
            f"{1e3 * taken:.1f} ms ({value:,.0f})"
            for taken, value in (six_dates(Ne, n, s) for Ne in populations)
        )
        print(f"| {n:,} | {s} | " + " | ".join(cells) + " |", flush=True)


def row(work: str, taken: str, target: str = "", other: str = "") -> None:
    print(f"| {work} | {taken} | {target} | {other} |", flush=True)


def main() -> None:
    sizes()
    print()
    times, n, fixed = np.array(HORSES["times"]), np.array(HORSES["n"]), LIKELIHOODS["asip_fixed_start"]
    one = partial(wf.Diffusion(18, theta=fixed["theta"]).log_likelihood, times, n, fixed["counts"], x0=0.1)
    error = abs(one() - fixed["values"][1]["log_likelihood"])
    row("work", "CPU time", "target", "diplo-locus 1.2.0")
    row("---", "---", "---", "---")
    for name, target in (("asip", "1 ms"), ("lactase", "10 ms")):
        row(f"value and gradient, `{name}`", f"{1e3 * gradient(name):.2f} ms", target)
    taken = f"{1e3 * seconds(one, 50):.2f} ms, error {error:.0e}"
    row("value at a new σ, `asip_fixed_start`", taken, other="2.1 s, error 0.002")
    for loci in (1000, 10_000):
        taken = f"{1e3 * batch(loci, times, n) / loci:.2f} ms a locus"
        row(f"values of {loci:,} six-date loci", taken, other="0.34 ms a locus")
    for dates in (100, 1000, 10_000):
        for label, span in (("0.001 apart", dates / 1000), ("crowded into 0.1", 0.1)):
            taken = f"{1e3 * batch(1, np.linspace(0, span, dates), np.full(dates, 2)):.1f} ms"
            row(f"value of one locus with {dates:,} dates {label}, n = 2", taken)


if __name__ == "__main__":
    main()
