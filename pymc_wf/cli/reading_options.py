"""The command's options for reading a file. Each has the name of the reader's argument that it sets."""

from typing import Any

FORMATS = ("table", "vcf", "sync", "sr", "diplolocus")
COLUMNS = (
    "locus",
    "time",
    "time_oldest",
    "time_youngest",
    "n",
    "count",
    "other",
    "genotype",
    "replicate",
    "id",
)


def add_reading_options(group: Any) -> None:
    add = group.add_argument
    add("--format", choices=FORMATS, help="default: by the file's ending, else table")
    add("--samples", metavar="TABLE", help="dates of a VCF's samples or a sync file's pools")
    add("--times", metavar="DATE", type=float, nargs="+", help="dates of a diplo-locus table's columns")
    for role in COLUMNS:
        add(f"--{role.replace('_', '-')}-column", metavar="NAME", help=f"the column that holds `{role}`")
    add("--allele", help="the allele to count in genotypes such as AG")
    add("--pseudo-haploid", metavar="ID", nargs="*", help="0/0 and 1/1 are one chromosome (in these samples)")
    add("--diploid-calls", action="store_true", help="they are two, though none is heterozygous")
    add("--decimal", choices=(".", ","), metavar="MARK", help="'.' or ',', where the numbers leave it open")
    add("--sheet", metavar="NAME", help="the worksheet of an xlsx file")
    add("--encoding", metavar="NAME", help="of a table that is not UTF-8")
