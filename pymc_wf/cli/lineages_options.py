"""The options of pymc-wf lineages. The parser reads these: import nothing heavy."""

from argparse import ArgumentParser

from pymc_wf.cli.arguments import Command, add_figures, add_options
from pymc_wf.study.lineage_options import LineageOptions

COLUMNS = {
    "lineage": "lineages' names",
    "time": "dates",
    "count": "counts",
    "n": "sample sizes, if the counts leave some out",
    "replicate": "populations that share one s",
    "locus": "loci's names",
}


def _add_lineages(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("model", "Write a prior in quotes, as 'LogNormal(8, 2)'.")
    add_options(group, LineageOptions, LINEAGES.required)
    add = parser.add_argument_group("reading the file").add_argument
    add("--times", metavar="DATE", type=float, nargs="+", help="the columns' dates, if there is no header")
    add("--select", metavar="COLUMN=VALUE", nargs="+", action="extend", help="keep these rows; * is any text")
    add("--ignore", metavar="COLUMN", nargs="+", action="extend", help="leave these columns out")
    for role, held in COLUMNS.items():
        add(f"--{role}-column", metavar="NAME", help=f"the column of {held}")
    add("--decimal", choices=(".", ","), metavar="MARK", help="'.' or ',', where the numbers leave it open")
    add("--sheet", metavar="NAME", help="the worksheet of an xlsx file")
    add("--encoding", metavar="NAME", help="of a table that is not UTF-8")
    group = parser.add_argument_group("results")
    group.add_argument("--out", metavar="DIR", required=True, help="for the posterior, tables and figures")
    add_figures(group)


LINEAGES = Command(
    "lineages",
    "The fitness of many competing lineages, and forecasts of their frequencies.",
    "a table of counts: a row for each lineage and date, or a column for each of either",
    "--time-unit UNIT --out DIR",
    _add_lineages,
)
COMMANDS = (LINEAGES,)
