"""Print the manual's tables of speed: python -m benchmarks [--sr PATH_TO_SR]."""

import argparse
import subprocess
import sys

NAMES = (
    "questions", "waiting", "likelihood", "scan", "readers", "sampler", "moves", "ancestry", "rejection",
    "designs", "draws", "lineages.accuracy", "lineages.coverage", "lineages.linked_sites", "lineages.speed",
)  # fmt: skip

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--sr", help="an sr executable, to measure beside the sampler")
program = parser.parse_args().sr
for name in (*NAMES, *["sr"] * bool(program)):
    print(f"\n## {name}", flush=True)
    subprocess.run([sys.executable, "-m", f"benchmarks.{name}", *[program] * (name == "sr")], check=True)
