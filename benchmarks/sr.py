"""Effective samples per CPU second of sr (Schraiber, Evans and Slatkin 2016) on the horse data.

    python benchmarks/sr.py PATH_TO_SR

sr is a separate program, from https://github.com/Schraiber/selection. It gets the counts, Nₑ and
generation time of the `asip` and `mc1r` cases, genic selection, and its own default time step. Its model
still differs: the path is discretised, the allele arises once with no recurrent mutation, the samples are
beta-binomial, σ has a Cauchy prior and the age a flat one.
"""

import argparse
import resource
import subprocess
import tempfile
from pathlib import Path

import arviz as az
import pandas as pd

import pymc_wf as wf

SIZE, GENERATION_TIME = 3000, 8
WARM_UP = 0.1  # the share of the chain left out of the ESS; its time still counts


def run(program: Path, locus: str, iterations: int, thin: int, seed: int) -> tuple[pd.DataFrame, float]:
    """The draws of σ and the age after warm-up, and the CPU seconds that sr took."""
    rows = wf.load_example("horses").query("locus == @locus")
    samples = rows.assign(oldest=-rows["time"], youngest=-rows["time"])[["count", "n", "oldest", "youngest"]]
    options = {"-G": GENERATION_TIME, "-N": SIZE, "-h": 0.5, "-n": iterations, "-s": thin, "-e": seed}
    command = [
        str(program.resolve()),
        "-D",
        "samples",
        "-P",
        "sizes",
        "-o",
        "out",
        "-a",
        "-f",
        str(iterations),
    ]
    command += [str(word) for option in options.items() for word in option]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        samples.to_csv(folder / "samples", sep="\t", header=False, index=False)
        (folder / "sizes").write_text(f"{SIZE}\t0\t-Inf\n")
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        chain = pd.read_csv(folder / "out.param", sep="\t")
    draws = pd.DataFrame({"sigma": chain["alpha2"], "age": chain["first_nonzero"] - chain["age"]})
    seconds = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return draws[chain["gen"] >= WARM_UP * iterations], seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("program", type=Path, help="an sr executable")
    parser.add_argument("--iterations", type=int, default=1_500_000)
    parser.add_argument(
        "--thin", type=int, default=100, help="sr writes the whole path with each draw it keeps"
    )
    parser.add_argument("--seed", type=int, default=1)
    given = parser.parse_args()
    print("| locus | CPU s | draws kept | σ | age | ESS of σ | ESS of age | σ, ESS/s | age, ESS/s |")
    print("|---" * 9 + "|")
    for locus in ("ASIP", "MC1R"):
        draws, seconds = run(given.program, locus, given.iterations, given.thin, given.seed)
        sizes = [float(az.ess(draws[name].to_numpy()[None], method="bulk")) for name in draws]
        cells = [locus, f"{seconds:.0f}", str(len(draws))]
        cells += [f"{draws[name].mean():.3g} ± {draws[name].std():.2g}" for name in draws]
        cells += [f"{size:.0f}" for size in sizes] + [f"{size / seconds:.1f}" for size in sizes]
        print("| " + " | ".join(cells) + " |", flush=True)


if __name__ == "__main__":
    main()
