"""How well `features` finds the selected sites among linked ones, beside marginal path likelihood (MPL).

    python -m benchmarks.lineages.linked_sites

1,000 haploids carry 30 sites with no recombination, of which 5 are beneficial and 5 deleterious. The score is
the area under the ROC curve for each kind against all other sites. MPL (Sohail et al. 2021) is
s = (∫C dt + γI)⁻¹ (Δx − μ∫(1 − 2x) dt), for the sites' covariance C. It is told μ, and has γ = 5.
"""

import logging
import time

import numpy as np
import pandas as pd
from scipy import stats

import pymc_wf as wf
from benchmarks.sampler import header

SIZE = 1000
SAMPLE = 100
EFFECTS = np.repeat([0.025, -0.025, 0], [5, 5, 20])
REPEATS = 8
# The founding haplotypes, the rate of mutation at each site, and the dates.
DESIGNS = {
    "40 standing haplotypes": (40, 0, range(0, 101, 10)),
    "new mutations": (1, 1e-4, range(0, 401, 20)),
}


def simulate(founders: int, rate: float, times: range, rng: np.random.Generator) -> np.ndarray:
    """The sampled genomes: (dates, SAMPLE, sites)."""
    kinds = rng.random((founders, len(EFFECTS))) < (0.3 if founders > 1 else 0)
    genomes = kinds[rng.integers(founders, size=SIZE)]
    samples = []
    for generation in range(times[-1] + 1):
        if generation in times:
            samples.append(genomes[rng.integers(SIZE, size=SAMPLE)])
        fitness = np.exp(genomes @ EFFECTS)
        genomes = genomes[rng.choice(SIZE, SIZE, p=fitness / fitness.sum())]
        genomes = genomes ^ (rng.random(genomes.shape) < rate)
    return np.array(samples)


def mpl(samples: np.ndarray, rate: float, times: range) -> np.ndarray:
    x = samples.mean(axis=1)
    covariance = np.trapezoid([np.cov(own.T, bias=True) for own in samples], times, axis=0)
    change = x[-1] - x[0] - rate * np.trapezoid(1 - 2 * x, times, axis=0)
    return np.linalg.solve(covariance + 5 * np.eye(len(change)), change)


def ours(samples: np.ndarray, times: range) -> np.ndarray:
    """The 2.5%, 50% and 97.5% quantiles of each site's effect."""
    kinds, which = np.unique(samples.reshape(-1, len(EFFECTS)), axis=0, return_inverse=True)
    rows = pd.DataFrame({"lineage": which.ravel(), "time": np.repeat(times, SAMPLE)})
    table = rows.value_counts().reset_index()
    features = pd.DataFrame(kinds.astype(int)).add_prefix("site ")
    effect = wf.fit_lineages(table, features=features, time_unit="generation", random_seed=1)["posterior"][
        "effect"
    ]
    found = effect.quantile([0.025, 0.5, 0.975], ("chain", "draw"))
    return found.reindex(feature=features.columns.to_numpy(str), fill_value=0).values


def scores(estimates: np.ndarray) -> list[float]:
    areas = []
    for sign in (1, -1):
        chosen = sign * EFFECTS > 0
        test = stats.mannwhitneyu(sign * estimates[chosen], sign * estimates[~chosen])
        areas.append(test.statistic / chosen.sum() / (~chosen).sum())
    return [*areas, np.sqrt(np.mean((estimates - EFFECTS) ** 2))]


def main() -> None:
    logging.disable(logging.WARNING)
    header("design", "method", "beneficial", "deleterious", "error", "found", "false", "coverage", "CPU s")
    for name, (founders, rate, times) in DESIGNS.items():
        rng = np.random.default_rng(founders)
        studies = [simulate(founders, rate, times, rng) for _ in range(REPEATS)]
        theirs = np.mean([scores(mpl(own, rate, times)) for own in studies], axis=0)
        began = time.process_time()
        low, median, high = np.array([ours(own, times) for own in studies]).transpose(1, 0, 2)
        seconds = (time.process_time() - began) / REPEATS
        called = (low > 0) | (high < 0)
        shares = [called[:, EFFECTS != 0], called[:, EFFECTS == 0], (low <= EFFECTS) & (high >= EFFECTS)]
        form = "{:.2f} | {:.2f} | {:.3f}"
        print(f"| {name} | MPL | {form.format(*theirs)} | | | | |")
        print(
            f"| | `features` | {form.format(*np.mean([scores(own) for own in median], axis=0))} "
            f"| {' | '.join(f'{own.mean():.0%}' for own in shares)} | {seconds:.1f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
