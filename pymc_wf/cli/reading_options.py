"""The command's options for reading a file. Each has the name of the reader's argument that it sets."""

from pymc_wf.cli.arguments import Command, Group

FORMATS = ("table", "vcf", "sync", "eigenstrat", "plink", "sr", "diplolocus")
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
    "tally": "individuals with each genotype",
    "allele": "alleles to count",
    "replicate": "replicates",
    "sex": "sexes",
    "id": "names of the samples",
}


def add_reading_options(group: Group) -> None:
    add = group.add_argument
    add("--format", choices=FORMATS, help="default: by the file's ending, else table")
    add("--samples", metavar="TABLE", help="dates of a genome file's samples: a table, .anno or .janno")
    add("--times", metavar="DATE", type=float, nargs="+", help="dates of a diplo-locus table's columns")
    add("--select", metavar="COLUMN=VALUE", nargs="+", action="extend", help="keep these rows; * is any text")
    add("--ignore", metavar="COLUMN", nargs="+", action="extend", help="leave these columns out")
    for role, held in COLUMNS.items():
        add(f"--{role.replace('_', '-')}-column", metavar="NAME", help=f"the column of {held}")
    add("--allele", help="the allele to count: such as G, or REF, ALT or derived")
    add(
        "--pseudo-haploid",
        metavar="ID",
        nargs="*",
        help="0/0 and 1/1 are one chromosome: in all samples, these, or auto",
    )
    add("--diploid-calls", action="store_true", help="they are two, though none is heterozygous")
    add("--calls-only", action="store_true", help="use the calls, though there are genotype likelihoods")
    add("--imputed", action="store_true", help="keep a VCF's calls that have no reads behind them")
    add("--decimal", choices=(".", ","), metavar="MARK", help="'.' or ',', where the numbers leave it open")
    add("--sheet", metavar="NAME", help="the worksheet of an xlsx file")
    add("--encoding", metavar="NAME", help="of a table that is not UTF-8")


COMMANDS: tuple[Command, ...] = ()
