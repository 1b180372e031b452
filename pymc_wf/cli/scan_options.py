"""The options of pymc-wf scan that are not the model's. The parser reads these: import nothing heavy."""

from argparse import ArgumentParser

from pymc_wf.cli.arguments import GENOTYPES, Command, add_model_options
from pymc_wf.cli.reading_options import add_reading_options
from pymc_wf.study import refusals


def _add_scan(parser: ArgumentParser) -> None:
    add_model_options(parser, SCAN.required, refusals.SCAN.unused, priors=False)
    add_reading_options(parser.add_argument_group("reading the file"))
    group = parser.add_argument_group("scan")
    group.add_argument(
        "--out",
        metavar="CSV",
        required=True,
        help="one row for each locus; the settings, peaks and plots go beside it",
    )
    group.add_argument("--max-s", metavar="S", type=float, help="the largest size of s to search")
    group.add_argument(
        "--no-learn", action="store_true", help="learn nothing from the loci, as for candidates; needs --ne"
    )
    group.add_argument(
        "--no-batch-check", action="store_true", help="keep a signal even if it rests on one batch of samples"
    )
    group.add_argument("--resume", action="store_true", help="go on with a scan that was stopped, if any")
    add = group.add_mutually_exclusive_group().add_argument
    add("--cores", metavar="N", type=int, default=1, help="processes to use (default 1)")
    add("--scheduler", metavar="ADDRESS", help="of a running Dask scheduler")


SCAN = Command(
    "scan",
    "The maximum-likelihood s and a p-value at every locus, from standing variation.",
    GENOTYPES,
    "--time-unit UNIT --out CSV",
    _add_scan,
)
COMMANDS = (SCAN,)
