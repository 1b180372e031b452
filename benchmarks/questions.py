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

import pandas as pd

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


def main(words: list[str]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        for name, case in json.loads((ROOT / "tests/reference/large.json").read_text())["posteriors"].items():
            table = {"time": case["generations"], "n": case["n"], "count": case["counts"]}
            pd.DataFrame(table).to_csv(f"{folder}/{name}.csv", index=False)
        cpu_seconds([*command(QUESTIONS["`rise_million`"], folder), "--draws", "10"])  # to fill the caches
        print("| question | CPU s | least effective draws |\n|---|--:|--:|")
        for name, line in QUESTIONS.items():
            if (DATA.exists() or "{data}" not in line) and (not words or any(word in name for word in words)):
                seconds = cpu_seconds([*command(line, folder), "--seed", "1"])
                ess = pd.read_csv(f"{folder}/summary.csv")["ess"].min()
                print(f"| {name} | {seconds:.1f} | {ess:,.0f} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
