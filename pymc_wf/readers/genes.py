"""The genes of one stretch of a chromosome, from a GFF3 or GTF file."""

import re
from urllib.parse import unquote

import pandas as pd

from pymc_wf.readers.chromosomes import bare_name
from pymc_wf.readers.sheets.lines import FilePath, line_error, text_lines
from pymc_wf.readers.sheets.sheet import some

GENES = "gene", "protein_coding_gene"  # the types of feature that are read
# The attributes that may name one, the best first.
NAMES = "Name", "gene_name", "gene", "locus_tag", "gene_id", "ID"
FIELDS = 9
ATTRIBUTE = re.compile(r"([^\s=;]+)[= ]([^;]*)")  # name=value, or name "value" in a GTF file


def read_genes(path: FilePath, chrom: object, start: float, end: float) -> pd.DataFrame:
    """`name`, `start`, `end` and `strand` of each gene that overlaps the stretch, in order."""
    wanted = bare_name(chrom)
    chroms: dict[str, str] = {}  # each sequence's usual name
    kinds = set()
    genes = []
    for number, line in enumerate(text_lines(path), 1):
        if line.startswith(("##FASTA", ">")):
            break
        if line.startswith("#") or line.isspace():
            continue
        fields = line.rstrip().split("\t")
        if len(fields) < FIELDS - 1:  # the attributes may be empty
            raise line_error(path, number, "this is not nine fields parted by tabs; give a GFF3 file.")
        sequence, _, kind, first, last, _, strand = fields[:7]
        kinds.add(kind)
        if sequence not in chroms:
            # NCBI names a sequence by its accession, and gives the chromosome in its first feature.
            about = _attributes(fields)
            whole = about.get("genome") == "chromosome" and "chromosome" in about
            chroms[sequence] = bare_name(about["chromosome"] if whole else unquote(sequence))
        if kind not in GENES or wanted not in (chroms[sequence], bare_name(sequence)):
            continue
        if not (first.isdecimal() and last.isdecimal()):
            raise line_error(path, number, f"the gene runs from {first!r} to {last!r}; give whole numbers.")
        if int(first) <= end and int(last) >= start:
            about = _attributes(fields)
            genes.append((next(filter(None, map(about.get, NAMES)), ""), int(first), int(last), strand))
    if wanted not in {*chroms.values(), *map(bare_name, chroms)}:
        raise ValueError(
            f"{path} has no chromosome {chrom}, only {some(chroms) or 'comments'}; give the genes of the "
            "genome that the data were aligned to."
        )
    if kinds.isdisjoint(GENES):
        raise ValueError(
            f"{path} has no feature of the type gene, only {some(sorted(kinds))}; give a file that has, such "
            "as Ensembl's."
        )
    return pd.DataFrame(genes, columns=["name", "start", "end", "strand"]).sort_values("start")


def _attributes(fields: list[str]) -> dict[str, str]:
    pairs = ATTRIBUTE.findall("".join(fields[FIELDS - 1 : FIELDS]))
    return {name: unquote(value.strip('" ')) for name, value in pairs}
