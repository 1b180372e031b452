"""The options of pymc-wf polygenic. The parser reads these: import nothing heavy."""

from argparse import ArgumentParser

from pymc_wf.cli.arguments import GENOTYPES, Command, add_model_options
from pymc_wf.cli.reading_options import add_reading_options
from pymc_wf.study import refusals


def _add_polygenic(parser: ArgumentParser) -> None:
    add_model_options(parser, POLYGENIC.required, [*refusals.SCAN.unused, "by", "environment"], priors=False)
    add_reading_options(parser.add_argument_group("reading the file"))
    add = parser.add_argument_group("polygenic").add_argument
    add(
        "--effects",
        dest="effect_files",
        metavar="TSV",
        nargs="+",
        action="extend",
        required=True,
        help="GWAS Catalog summary statistics, PGS Catalog scores, or tables of effects",
    )
    add("--out", metavar="CSV", required=True, help="a row for each trait; scores and a figure go beside it")
    add("--block-size", metavar="BP", type=float, help="of the independent blocks (default 5,000,000)")
    add("--max-s", metavar="S", type=float, help="the largest size of s to search")
    add("--no-learn", action="store_true", help="learn nothing from the loci, not even ancestry; needs --ne")
    add("--cores", metavar="N", type=int, default=1, help="processes to use (default 1)")


POLYGENIC = Command(
    "polygenic",
    "The selection gradient of each trait, from its alleles' effects.",
    GENOTYPES,
    "--effects TSV --time-unit UNIT --out CSV",
    _add_polygenic,
)
