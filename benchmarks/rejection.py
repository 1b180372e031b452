"""Effective samples per CPU second of RejectionGibbs, beside stock Metropolis, on the thesis's design.

The counts and priors are those of the `thesis` case. Warm-up is included and compilation is not.
"""

import logging
import time

import arviz as az
import pymc as pm

import pymc_wf as wf

TIMES, COUNTS = [0.5, 0.6, 0.7, 0.8, 0.9, 1.0], [4, 7, 12, 14, 18, 19]


def run(draws: int, tune: int) -> dict[str, float]:
    with pm.Model():
        sigma, age = pm.Normal("sigma", 0, 10), pm.Exponential("age", 3)
        x = wf.WrightFisherPath(
            "x", sigma=sigma, t0=0.5 - age, theta=(0.1, 0.1), times=TIMES, n=20, counts=COUNTS
        )
        step = [wf.RejectionGibbs([x]), pm.Metropolis([sigma]), pm.Metropolis([age])]
        started = time.process_time()
        found = pm.sample(
            draws,
            tune=tune,
            step=step,
            chains=1,
            random_seed=1,
            progressbar=False,
            compute_convergence_checks=False,
        )
        seconds = time.process_time() - started
    rates = {
        f"{name}, ESS/s": az.ess(found.posterior[name].to_numpy()) / seconds for name in ("sigma", "age")
    }
    return {
        "CPU s": seconds,
        **rates,
        "neutral draws a sweep": float(found.sample_stats["neutral_draws"].mean()),
    }


def main() -> None:
    logging.getLogger("pymc").setLevel(logging.ERROR)
    run(10, 10)
    figures = run(20_000, 1000)
    print("| " + " | ".join(figures) + " |")
    print("|---" * len(figures) + "|")
    print("| " + " | ".join(f"{value:.0f}" for value in figures.values()) + " |")


if __name__ == "__main__":
    main()
