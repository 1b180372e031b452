"""Seeded calls of each entry point, whose answers under release 0.3.1 are in answers.json."""

import numpy as np
import pandas as pd

import pymc_wf as wf

SERIES = pd.DataFrame({"time": [0, 20, 40, 60], "n": 60, "count": [9, 20, 28, 45]})
LINES = pd.concat(
    SERIES.assign(diet=diet, replicate=replicate, count=count)
    for diet, replicate, count in (
        ("lean", 1, [9, 20, 28, 45]),
        ("lean", 2, [12, 17, 33, 40]),
        ("rich", 1, [10, 9, 5, 6]),
        ("rich", 2, [8, 13, 11, 4]),
    )
)
REPLICATES = LINES.query("diet == 'lean'").drop(columns="diet")
MIXED = pd.concat(
    [
        SERIES.assign(ancestry_a=0.9, ancestry_b=0.1),
        SERIES.assign(ancestry_a=0.2, ancestry_b=0.8, count=[30, 37, 44, 51]),
    ]
)
HISTORY = pd.DataFrame({"generation": [0, 30], "size": [40, 900]})
MODEL = {"Ne": 300, "time_unit": "generation"}
RUN = {"start": "standing", "random_seed": 1, "progressbar": False}
HORSES = {"locus": "ASIP", "Ne": 3000, "generation_time": 8, "time_unit": "years_bp", "start": "new-mutation"}

FITS = {
    "plain": (SERIES, {}),
    "horses": (wf.load_example("horses"), HORSES),
    "epochs": (SERIES, {"epochs": [30]}),
    "onset": (SERIES, {"onset": "unknown"}),
    "smooth": (SERIES, {"smooth": True}),
    "size and dominance": (SERIES, {"Ne": "LogUniform(50, 5000)", "h": "Uniform(0, 1)"}),
    "history": (SERIES, {"history": HISTORY, "mutation_rate": 1e-4}),
    "observation": (SERIES, {"pool_size": 40, "error_towards": 0.02, "overdispersion": "estimate"}),
    "migration": (
        SERIES,
        {"migration_rate": "Uniform(0, 0.05)", "source_frequency": 0.9, "migration_dates": [20]},
    ),
    "dates": (SERIES.assign(time_sd=2), {"date_ranges": True}),
    "groups": (LINES, {"by": "diet"}),
    "X": (SERIES.assign(chrom="X"), {"h": 0.1, "forecast": 80}),
    "path": (REPLICATES, {"method": "path", "cores": 1, "chains": 2}),
    "ancestry": (MIXED, {"cores": 1, "chains": 2}),
}


def fit(case):
    data, options = FITS[case]
    return wf.fit(data, **MODEL | RUN | options)


def compare():
    return wf.compare(SERIES, {"neutral": {"s": 0}, "constant": {}, "late": {"onset": 30}}, **MODEL | RUN)


def simulate(loci=2000):
    design = LINES.drop(columns="count")
    s = {"lean": [0.05, 0.1], "rich": [0, -0.05]}
    return wf.simulate(design, s=s, by="diet", epochs=[30], loci=loci, random_seed=1, **MODEL)


def scan(counts):
    data = pd.concat(REPLICATES.assign(locus=f"locus_{k}") for k in range(len(counts) // len(REPLICATES)))
    return wf.scan(data.assign(count=counts), progressbar=False, **MODEL)


def power():
    design = SERIES.drop(columns="count")
    return wf.power(design, s=np.array([0, 0.05]), random_seed=1, progressbar=False, **MODEL)
