"""What to tell someone whose table lacks a role: which, the columns that could fill it, and the option."""

import re
from collections.abc import Collection

import numpy as np

from pymc_wf.readers.samples import has_dates
from pymc_wf.readers.sheets.header import SHOWN, Spare, amount, candidates, lacking, offer
from pymc_wf.readers.sheets.headings import GENOTYPE_COUNTS
from pymc_wf.readers.sheets.sheet import some
from pymc_wf.readers.tables.counts import has_counts

MORPHS = re.compile(r"morph|pheno|colou?r|\bform\b", re.IGNORECASE)
_LINEAGES = re.compile(r"lineage|variant|clade|strain|barcode|haplo|clone|type$", re.IGNORECASE)
_GENOTYPE = re.compile(r"[A-Za-z]{2}|\w{1,3}[/|]\w{1,3}")
_GENOTYPE_HEADING = re.compile(r"(n_?)?([A-Za-z][/|]?[A-Za-z]|[01][/|][01])|(?i:.*(hom|het).*)")


def what_is_lacking(found: Collection[str], spare: Spare) -> list[str]:
    """A sentence for each decision that a table of counts needs."""
    sentences = [] if has_dates(found) else [lacking("time", spare)]
    if has_counts(found) or {"genotype", "lineage", "phenotype", GENOTYPE_COUNTS[0]} & set(found):
        return sentences
    if sentences and len(dates := candidates("time", spare)) == 1:
        spare = {heading: cells for heading, cells in spare.items() if heading not in dates}
    if "n" not in found:
        otherwise = ", or the other allele's copies with `other_column`" * ("count" in found)
        sentences.append(lacking("n", spare, f"{otherwise}, or give one number for all as `sample_size`"))
    if not {"count", "frequency"} & set(found):
        sentences.append(lacking("count", spare, f", or its frequency with {offer('frequency', spare)}"))
    return sentences + _other_layouts(spare)


def _other_layouts(spare: Spare) -> list[str]:
    words = {name: cells for name, cells in spare.items() if np.isnan([amount(cell) for cell in cells]).all()}
    tallies = [name for name in spare if name not in words and _GENOTYPE_HEADING.fullmatch(name)]
    genotypes = [name for name, cells in words.items() if all(map(_GENOTYPE.fullmatch, cells))]
    morphs = [name for name in words if MORPHS.search(name)]
    lineages = [name for name in words if _LINEAGES.search(name) and name not in morphs]
    layouts = (
        (
            tallies[1:] and tallies,
            "count individuals by genotype, give all three as `genotype_counts`: none, one, two",
        ),
        (genotypes, "holds genotypes, name it with `genotype_column`"),
        (morphs, "holds a morph, name it with `phenotype_column`, and the dominant one with `allele`"),
        (
            lineages,
            "names a lineage in each row, name it with `lineage_column`, and the one to count with `allele`",
        ),
    )
    return [
        f"or if {some([repr(name) for name in names], SHOWN)} {advice}." for names, advice in layouts if names
    ]
