"""CPU seconds for ordinary single-locus questions, from starting the command to the written files.

    python -m benchmarks.questions [WORD ...]

The real series are read from ../shared/data where that folder is present; without it their rows are skipped.
"""

import json
import os
import resource
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from tests import discrete
from tests.analysis.test_questions import table
from tests.analysis.test_real_series import sequenced

ROOT = Path(__file__).parent.parent
DATA = ROOT.parent / "shared" / "data"
HORSES = "--generation-time 8 --time-unit years_bp"
LACTASE = "{own}/lactase.csv --ne 5000 --generation-time 28.1 --time-unit years_bp"
CHICKENS = "{data}/chicken_loog2017.csv --generation-time 1 --time-unit year"
FLIES = "{data}/dsim_barghi2019.csv --time-unit generation --pool-size 1000"
FLU = "{data}/influenza_foll2014.csv --ploidy 1 --time-unit generation --error-rate 0.001"
QUESTIONS = {
    "Ludwig ASIP, new mutation": f"{{own}}/horses.csv --locus ASIP --ne 3000 {HORSES} --start new-mutation",
    "lactase": LACTASE,
    "lactase, three epochs": f"{LACTASE} --epochs 3000 2000",
    "lactase, eight epochs": f"{LACTASE} --epochs 4000 3500 3000 2500 2000 1600 1200",
    "fly 2L_59, ten replicates": f"{FLIES} --locus 2L_59 --ne 300",
    "moth, Nₑ unknown": "{data}/panaxia_medionigra.csv --ne 'LogUniform(50,50000)' --generation-time 1 "
    "--time-unit year",
    "TSHR, onset unknown": f"{CHICKENS} --locus TSHR --ne 180000 --onset unknown",
    "Wutke ASIP, date ranges": f"{{data}}/horse_wutke2016.csv --locus ASIP --ne 16000 --h 0 {HORSES} "
    "--date-ranges",
    **{
        f"`{name}`": f"{{made}}/{name}.csv --time-unit generation --ne {size}"
        for name, size in (("fixed_between", 1e4), ("rise_million", 1e6), ("rise_hundred_million", 1e8))
    },
    "a sweep that stalls": "{data}/faults/sweep_then_plateau.csv --time-unit generation --ploidy 1 --ne 1e4 "
    "--s-prior 'Normal(0,2)'",
    "2,000 sequences a date, in clusters": "{made}/clusters.csv --time-unit generation --ploidy 1 --ne 1e5",
    "100 replicates": "{made}/replicates.csv --time-unit generation --ne 300",
    "100 sites, partially pooled": "{made}/sites.csv --time-unit generation --ne 1000 --by site "
    "--partial-pooling",
    **{
        f"h = 3, two epochs, pools, Nₑ = {size:,}": f"{{made}}/five.csv --time-unit generation --ne {size} "
        "--h 3 --epochs 30 --pool-size 200"
        for size in (10_000, 1_000_000)
    },
    "other: KIT13, new mutation": f"{{data}}/horse_wutke2016.csv --locus KIT13 --ne 16000 --h 1 {HORSES} "
    "--start new-mutation",
    "other: Ludwig MC1R, h unknown": f"{{own}}/horses.csv --locus MC1R --ne 16000 {HORSES} "
    "--start new-mutation --h 'Uniform(0,1)'",
    "other: influenza HA_48, Nₑ unknown": f"{FLU} --locus HA_48 --ne 'LogUniform(20,1e6)'",
    "other: fly 2L_153, Nₑ unknown": f"{FLIES} --locus 2L_153 --ne 'LogUniform(30,3000)'",
    "other: TSHR, date ranges": f"{CHICKENS} --locus TSHR --ne 26000 --date-ranges",
}


def cpu_seconds(arguments: list[str]) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    one_thread = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
    done = subprocess.run(arguments, env=os.environ | one_thread, capture_output=True, text=True, check=False)
    if done.returncode or os.environ.get("VERBOSE"):
        print(done.stdout, done.stderr, file=sys.stderr)
    done.check_returncode()
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - sum(before[:2])


def command(line: str, folder: str) -> list[str]:
    places = {"own": ROOT / "pymc_wf" / "data", "data": DATA, "made": folder}
    words = [word.format(**places) for word in shlex.split(line)]
    start = [] if "--start" in words else ["--start", "standing"]
    return [sys.executable, "-m", "pymc_wf.cli", "fit", *words, *start, "--out", folder, "--overwrite"]


def write_made_up(folder: str) -> None:
    rng = np.random.default_rng(1)
    dates = [0, 20, 40, 60]
    replicates = discrete.evolve(rng, np.full(100, 0.3), dates, 300, 0.03)
    sites = discrete.evolve(rng, rng.uniform(0.1, 0.7, 100), dates, 1000, rng.normal(0.03, 0.015, 100))
    five = np.arange(0, 61, 15)
    tables = {
        "clusters": sequenced(rng),
        "replicates": table(dates, 80, discrete.sample(rng, replicates, 80), replicate=range(100)),
        "sites": table(dates, 100, discrete.sample(rng, sites, 100), site=range(100)),
        "five": table(five, 100, discrete.sample(rng, discrete.evolve(rng, 0.2, five, 1e5, 0.05), 100)),
    }
    for name, case in json.loads((ROOT / "tests/reference/large.json").read_text())["posteriors"].items():
        tables[name] = table(case["generations"], case["n"], case["counts"])
    for name, own in tables.items():
        own.to_csv(f"{folder}/{name}.csv", index=False)


def main(words: list[str]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        write_made_up(folder)
        cpu_seconds([*command(QUESTIONS["`rise_million`"], folder), "--draws", "10"])  # to fill the caches
        print("| question | CPU s | least effective draws |\n|---|--:|--:|")
        for name, line in QUESTIONS.items():
            if (DATA.exists() or "{data}" not in line) and (not words or any(word in name for word in words)):
                seconds = cpu_seconds([*command(line, folder), "--seed", "1"])
                ess = pd.read_csv(f"{folder}/summary.csv")["ess"].min()
                print(f"| {name} | {seconds:.1f} | {ess:,.0f} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
