"""The sample tables of two archives of ancient genomes, used as they are published.

They are the Allen Ancient DNA Resource's .anno and Poseidon's .janno (specified by janno_columns.tsv in
poseidon-framework/poseidon-schema). `headings.ALIASES` finds their ids, dates and sexes. Here are the rest of
their conventions: who is modern, who is pseudo-haploid, and who was sequenced twice.
"""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from pymc_wf.readers.sheets.headings import key
from pymc_wf.readers.sheets.sheet import Sheet, some

POSEIDON_MODERN = "2000"
ROLES = ("id", "time", "time_oldest", "time_youngest", "time_sd", "sex", "replicate", "pool_size")
# Of some forty other columns these are kept, under short names.
KEPT = {
    "group": "group_(id|name|label)",
    "archive_person": "master_id|individual_id",
    "archive_snps": "snps_hit_on_autosomal_targets.*|nr_snps",
    "ploidy": "genotype_ploidy",
    "date_type": "date_type",
}


def from_archive(table: Sheet) -> Sheet:
    """An archive's table in our own terms. Any other table comes back as it is."""
    ids, dates = (key(table.headings.get(role, "")) for role in ("id", "time"))
    allen = dates.startswith("date_mean_in_bp")
    if not (allen or ids == "poseidon_id") or "id" not in table:
        return table
    cells = {
        name: table.text(name)
        for name in table.cells
        if name in ROLES or name.startswith(("ancestry_", "error_"))
    }
    for short, pattern in KEPT.items():
        if names := [name for name in table.cells if re.fullmatch(pattern, key(name))]:
            cells[short] = table.text(names[0])
    if "sex" in cells:  # both also record aneuploidies and doubts
        cells["sex"] = np.where(np.isin(cells["sex"], ["M", "F"]), cells["sex"], "")
    if "date_type" in cells and "time" in cells:
        modern = (cells.pop("date_type") == "modern") & table.missing("time")
        cells["time"] = np.where(modern, POSEIDON_MODERN, cells["time"])
    if allen:
        cells["ploidy"] = table.each("id", _ploidy_by_suffix)
    return replace(table, cells=pd.DataFrame(cells, index=table.cells.index, dtype=object))


def _ploidy_by_suffix(name: str) -> str:
    """The Allen resource ends an id with the kind of its data. Older releases left most without an ending."""
    endings = set(name.split(".")[1:])
    return "diploid" if endings & {"DG", "HO"} else "haploid" if endings & {"SG", "AG", "TW"} else "auto"


def one_for_each_person(table: Sheet) -> Sheet:
    """An archive lists each sequencing of a person as a sample. Keep the one with the most SNPs."""
    if "archive_person" in table:
        snps = (
            np.nan_to_num(table.floats("archive_snps")) if "archive_snps" in table else np.zeros(len(table))
        )
        people = pd.Series(table.text("archive_person")).iloc[np.argsort(-snps, kind="stable")]
        again = people.duplicated().sort_index().to_numpy() & ~table.missing("archive_person")
        if again.any():
            names = some(table.text("id")[again])
            table.note(
                f"Left out {again.sum():,} samples that repeat a person who has a fuller one: {names}."
            )
            table = table.rows(~again)
    return replace(table, cells=table.cells.drop(columns=["archive_person", "archive_snps"], errors="ignore"))
