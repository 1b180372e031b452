"""The command's options for reading a file. Each has the name of the reader's argument that it sets."""

from argparse import ArgumentParser

from pymc_wf.cli.arguments import GENOTYPES, Command, Group
from pymc_wf.model.dates import TIME_UNITS
from pymc_wf.study.options import number_or_text

FORMATS = ("table", "vcf", "sync", "eigenstrat", "plink", "beagle", "sr", "diplolocus")
COLUMNS = {
    "locus": "names of the loci",
    "time": "dates",
    "time_oldest": "oldest possible dates",
    "time_youngest": "youngest possible dates",
    "time_sd": "dates' standard deviations",
    "time_unit": "eras, such as BC and AD",
    "n": "chromosomes sampled",
    "count": "copies of the allele",
    "other": "copies of the other allele",
    "frequency": "frequencies",
    "genotype": "genotypes",
    "phenotype": "morphs, of which --allele is dominant",
    "lineage": "lineages, of which --allele is counted",
    "tally": "individuals with each genotype",
    "allele": "alleles to count",
    "replicate": "replicates",
    "sex": "sexes",
    "batch": "batches",
    "id": "names of the samples",
}


def add_reading_options(group: Group) -> None:
    add = group.add_argument
    add("--format", choices=FORMATS, help="default: by the file's ending, else table")
    add("--samples", metavar="TABLE", help="dates of a genome file's samples: a table, .anno or .janno")
    add("--times", metavar="DATE", type=float, nargs="+", help="dates of a diplo-locus table's columns")
    add("--select", metavar="COLUMN=VALUE", nargs="+", action="extend", help="keep these rows; * is any text")
    add(
        "--ignore",
        metavar="COLUMN",
        nargs="+",
        action="extend",
        help="leave these columns out; * is any text",
    )
    for role, held in COLUMNS.items():
        add(f"--{role.replace('_', '-')}-column", metavar="NAME", help=f"the column of {held}")
    add(
        "--genotype-counts",
        metavar=("NONE", "ONE", "TWO"),
        nargs=3,
        help="the columns of individuals with no copy of the allele, one and two",
    )
    add("--sample-size", metavar="N", type=int, help="the chromosomes in every sample, if no column has them")
    add("--allele", help="the allele to count: such as G, or REF, ALT or derived; or a lineage or morph")
    add(
        "--pseudo-haploid",
        metavar="ID",
        nargs="*",
        help="0/0 and 1/1 are one chromosome: in all samples, these, or auto",
    )
    add("--diploid-calls", action="store_true", help="they are two, though none is heterozygous")
    add("--calls-only", action="store_true", help="use the calls, though there are genotype likelihoods")
    add("--imputed", action="store_true", help="keep a VCF's calls that have no reads behind them")
    add("--missing-calls", choices=("reference", "unknown"), help="what ./. means in a merged VCF")
    add(
        "--keep-flagged",
        metavar="WHY",
        nargs="*",
        help="keep an archive's failed, contaminated, ignored, reference or repeated samples",
    )
    add("--decimal", choices=(".", ","), metavar="MARK", help="'.' or ',', where the numbers leave it open")
    add("--sheet", metavar="NAME", help="the worksheet of an xlsx file")
    add("--encoding", metavar="NAME", help="of a table that is not UTF-8")


def selections(pairs: list[str] | None) -> dict[str, list[str]]:
    """The words of --select, as the readers take them."""
    chosen: dict[str, list[str]] = {}
    for pair in pairs or ():
        column, equals, value = pair.partition("=")
        if not equals:
            raise ValueError(f"`select` is {pair!r}; write COLUMN=VALUE, in quotes if it has spaces.")
        chosen.setdefault(column, []).append(value)
    return chosen


def _add_read(parser: ArgumentParser) -> None:
    add_reading_options(parser.add_argument_group("reading the file"))
    add = parser.add_argument_group("as for a fit").add_argument
    add("--time-unit", choices=TIME_UNITS, help="the unit of the dates, to which they are converted")
    add("--locus", metavar="NAME", help="read only this one")
    add("--by", metavar="COLUMN", help="groups that are not to be pooled")
    add("--pool-size", metavar="N", type=number_or_text, help="chromosomes in each pool, or their column")
    add("--sex-chromosome", metavar="NAME", help="another name for X, such as 23; or none")
    parser.add_argument("--out", metavar="CSV", help="write the tidy table here")


COMMANDS = (
    Command(
        "read",
        "Show what is understood of a file, and write it as a tidy table.",
        GENOTYPES,
        "[--out CSV]",
        _add_read,
    ),
)
