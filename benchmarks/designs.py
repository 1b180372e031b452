"""CPU seconds of wf.fit on random designs, shaped like real studies, each with a random pair of options.

    python -m benchmarks.designs [NUMBER ...]

The counts come from a discrete population, which half the time breaks the model: selection changes midway,
samples are clustered, or the population is smaller than the fit is told. A refused pair is drawn again.
`method` is left to its default. The command adds the time of its imports and of writing.
"""

import logging
import signal
import sys
import time
from dataclasses import dataclass

import numpy as np
import pandas as pd

import pymc_wf as wf
from pymc_wf.study.refusals import RefusalError
from tests import discrete

DESIGNS = 200
PATIENCE = 30  # CPU seconds, after which a fit is interrupted


@dataclass
class Kind:
    """The range of each figure of a design, which is drawn evenly in the logarithm."""

    dates: tuple[int, int]
    generations: tuple[int, int]
    calls: tuple[int, int]
    size: tuple[float, float]
    replicates: tuple[int, int] = (1, 1)
    ploidy: int = 2


KINDS = {
    "ancient periods": Kind((5, 20), (100, 2000), (10, 200), (3e3, 1e5)),
    "ancient people": Kind((100, 1500), (150, 500), (1, 2), (5e3, 1e5)),
    "experiment": Kind((3, 7), (15, 100), (30, 200), (100, 1000), (3, 10)),
    "microbes": Kind((5, 25), (30, 1000), (100, 5000), (1e4, 1e8), (1, 3), ploidy=1),
    "field": Kind((10, 60), (15, 80), (20, 1000), (200, 1e4)),
}


def between(rng: np.random.Generator, low: float, high: float) -> int:
    return round(np.exp(rng.uniform(np.log(low), np.log(high))))


def settings(span: int, size: int) -> dict[str, dict]:
    """Each option, as a user might set it for a study of this span and size."""
    steps = np.arange(0, span, max(span // 8, 1))
    return {
        "Ne prior": {"Ne": f"LogUniform({size / 10}, {size * 10})"},
        "no Ne": {"Ne": None},
        "history": {
            "Ne": None,
            "history": pd.DataFrame({"generation": [0, span // 2], "size": [size / 2, size * 2]}),
        },
        "birth": {"start": "new-mutation"},
        "h": {"h": 0.0},
        "overdominance": {"h": 2.0},
        "h prior": {"h": "Uniform(0, 1)"},
        "mutation": {"mutation_rate": 1e-7},
        "errors": {"error_rate": 0.005},
        "errors prior": {"error_rate": "Beta(1, 99)"},
        "overdispersion": {"overdispersion": "estimate"},
        "pools": {"pool_size": 200},
        "by": {"by": "site"},
        "pooling": {"by": "site", "partial_pooling": True},
        "environment": {"environment": pd.DataFrame({"time": steps, "heat": np.cos(np.arange(len(steps)))})},
        "covariates": {"covariates": ["damage"]},
        "onset": {"onset": "unknown"},
        "neutral": {"s": 0},
        "epochs": {"epochs": [span // 3, 2 * span // 3]},
        "smooth": {"smooth": True},
        "migration": {"migration_rate": f"Exponential({span * 5})", "source_frequency": 0.9},
        "date ranges": {"date_ranges": True},
        "forecast": {"forecast": 1.5 * span},
        "ancestry": {},
    }


def draw_design(rng: np.random.Generator) -> tuple[str, pd.DataFrame, dict]:
    """A description, the counts and the fit's options."""
    name = rng.choice(list(KINDS))
    kind = KINDS[name]
    span = between(rng, *kind.generations)
    size = between(rng, *kind.size)
    known = settings(span, size)
    pair = rng.choice(list(known), 2, replace=False).tolist()
    if kind.calls[1] <= 2:  # one person is no pool
        known["pools"] = {}
    sites = between(rng, 2, 8) if {"by", "pooling"} & set(pair) else 1
    series = sites if sites > 1 else between(rng, *kind.replicates)
    calls = between(rng, *kind.calls)
    dates = np.append([0, span], rng.integers(span, size=between(rng, *kind.dates) - 2))
    dates = np.sort(dates) if calls <= 2 else np.unique(dates)

    s = rng.choice([0, 1, 3, 8]) * kind.ploidy / span
    fault = rng.choice(["none", "change", "clusters", "drift"], p=[1 / 2, 1 / 6, 1 / 6, 1 / 6])
    paths = discrete.evolve(
        rng,
        np.full((2, series), rng.uniform(0.02, 0.1 if "birth" in pair else 0.5)),
        dates,
        size / 10 if fault == "drift" else size,
        lambda now: -s / 2 if fault == "change" and now > span / 2 else s,
        ploidy=kind.ploidy,
    )
    incomers = np.clip(rng.normal(dates / span, 0.2, paths[0].shape), 0, 1) * ("ancestry" in pair)
    n = np.maximum(rng.poisson(calls, incomers.shape), 1) if calls > 2 else np.full(incomers.shape, calls)
    frequency = (1 - incomers) * paths[0] + incomers * paths[1]
    table = pd.DataFrame(
        {
            "time": np.tile(dates, series),
            "n": n.ravel(),
            "count": discrete.sample(rng, frequency, n, overdispersion=0.02 * (fault == "clusters")).ravel(),
        }
    )
    if series > 1:
        table["site" if sites > 1 else "replicate"] = np.repeat(np.arange(series), len(dates))
    if "ancestry" in pair:
        table = table.assign(ancestry_old=1 - incomers.ravel(), ancestry_new=incomers.ravel())
    if "covariates" in pair:
        table["damage"] = rng.random(len(table))
    if "date ranges" in pair:
        table["time_sd"] = span / 50 * (table["time"] < span)
    options = {"time_unit": "generation", "start": "standing", "Ne": size, "ploidy": kind.ploidy}
    about = f"{name}, {series} × {len(dates)} × {calls}, Nₑ {size:.0e}, {fault} | {' + '.join(pair)}"
    return about, table, options | known[pair[0]] | known[pair[1]]


def time_design(number: int) -> float:
    rng = np.random.default_rng(number)
    for _ in range(100):
        about, table, options = draw_design(rng)
        began = time.process_time()
        signal.setitimer(signal.ITIMER_PROF, PATIENCE, 5)  # again, as a compiler may swallow the first
        try:
            found = wf.fit(table, **options, cores=1, random_seed=1, progressbar=False)["posterior"].attrs
            outcome = found.get("incomplete") or f"{found['method']} {found.get('allows_for', '')}"
        except RefusalError:
            continue
        except KeyboardInterrupt:
            if time.process_time() - began < 0.9 * PATIENCE:
                raise
            outcome = "interrupted"
        except (ValueError, RuntimeError) as error:
            outcome = f"{type(error).__name__}: {error}"
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)
        break
    seconds = time.process_time() - began
    print(f"| {number} | {about} | {seconds:.1f} | {outcome} |", flush=True)
    return seconds


def main(numbers: list[str]) -> None:
    logging.disable(logging.WARNING)
    signal.signal(signal.SIGPROF, lambda *_: signal.raise_signal(signal.SIGINT))
    print("| | design | options | CPU s | outcome |\n|--:|---|---|--:|---|")
    seconds = [time_design(int(number)) for number in numbers or range(DESIGNS)]
    median, tenth, most = np.quantile(seconds, [0.5, 0.9, 1])
    print(f"\nMedian {median:.1f} s; nine in ten under {tenth:.1f} s; longest {most:.1f} s.")


if __name__ == "__main__":
    main(sys.argv[1:])
