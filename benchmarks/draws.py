"""Exact draws a CPU second from `Diffusion`, and the cost of the compiled kernels beneath it.

Each figure is the best of three runs, with argument checks and tables included and compilation apart.
"""

import time
from collections.abc import Callable
from functools import partial

import numba
import numpy as np

from pymc_wf import Diffusion
from pymc_wf.exact import lineage_mixture
from pymc_wf.model.process import Floats
from pymc_wf.neutral.draws import fill_bridge
from pymc_wf.neutral.kernel import log_kernel

THETA = (0.1, 0.1)
# EWF 2.0 (JaroSant/EWF@7b884c1) on one core of an AMD EPYC, from the same start.
EWF_FORWARD = {0.01: "cannot, exactly", 0.05: "69,000", 0.5: "620,000"}


def seconds(run: Callable[..., object], size: int) -> float:
    """CPU time for each of `size` items."""
    run(size=size // 10)
    best = np.inf
    for _ in range(3):
        lineage_mixture._table.cache_clear()
        began = time.process_time()
        run(size=size)
        best = min(best, time.process_time() - began)
    return best / size


@numba.njit
def fill(rng: np.random.Generator, times: Floats, u: float, v: float, size: int) -> None:
    angles = np.linspace(u, v, len(times))
    for _ in range(size):
        fill_bridge(rng, times, angles, np.int64(0), len(times) - 1, *THETA)


@numba.njit
def kernels(t: float, u: float, v: float, size: int) -> float:
    total = 0.0
    for i in range(size):
        total += log_kernel(t, u, v + 1e-9 * i, *THETA)
    return total


def main() -> None:
    rng, neutral = np.random.default_rng(0), Diffusion(theta=THETA)
    rows: list[tuple[str, Callable[..., object], int, str]] = []
    for t in (1e-6, 1e-4, 0.01, 0.05, 0.5, 5):
        run = partial(neutral.sample_path, 0.3, [t])
        rows.append((f"neutral forward, t = {t:g}", run, 1_000_000, EWF_FORWARD.get(t, "")))
    for span, size, other in ((0.02, 500_000, "cannot, exactly"), (0.5, 100_000, "5,300")):
        run = partial(neutral.sample_bridge, 0.3, 0.6, span, [span / 2])
        rows.append((f"neutral bridge midpoint to 0.6, over {span:g}", run, size, other))
    for sigma, size, other in ((10, 100_000, "35,000"), (30, 50_000, "35"), (100, 10_000, "0.07")):
        run = partial(Diffusion(sigma, theta=THETA).sample_path, 0.3, [0.1])
        rows.append((f"forward with σ = {sigma}, t = 0.1", run, size, other))
    print("| from x = 0.3, θ = (0.1, 0.1) | draws a call | draws a second | EWF |\n|---|--:|--:|--:|")
    for name, draw, size, other in rows:
        rate = float(f"{1 / seconds(partial(draw, rng=rng), size):.2g}")
        print(f"| {name} | {size:,} | {rate:,.0f} | {other} |")

    print("\n| kernel | ns |\n|---|--:|")
    for name, span, count, u, v in (
        ("in the interior", 0.01, 30, 1.3, 1.35),
        ("near 0", 0.01, 30, 0.05, 0.08),
        ("alone, over 0.01", 0.01, 1, 1.3, 1.35),
        ("alone, over 0.5", 0.5, 1, 1.3, 1.35),
    ):
        each = seconds(partial(fill, rng, np.linspace(0, span, count + 2), u, v), 20_000) / count
        print(f"| a bridge point {name} | {1e9 * each:,.0f} |")
    for t in (1e-3, 0.01, 0.1):
        for name, v in (("bulk", 0.5 + t**0.5), ("far tail", 2.8)):
            print(f"| log k at t = {t:g}, {name} | {1e9 * seconds(partial(kernels, t, 0.5, v), 5000):,.0f} |")


if __name__ == "__main__":
    main()
