"""Loci that are not autosomal: which they are, and what the model makes of them.

On X (or Z) one sex has a single copy. With equal numbers of the sexes the population then has three
quarters of an autosome's chromosomes, and a third of them are in that sex. Its carriers are taken to have the
homozygote's fitness e^s, as under dosage compensation. The log odds then move at s·(η + 1)/3 a generation,
which is an autosome's law with s times 4/3 and h halfway to ½.
"""

from typing import Any

import numpy as np
import pandas as pd

from pymc_wf.readers.ploidy import chromosome_kinds
from pymc_wf.study.options import Options

SEX_LINKED = ("X", "Z")
SIZE, STRENGTH = 3 / 4, 4 / 3


def sex_linked_dominance(h: Any) -> Any:
    return None if h is None else (h + 0.5) / 2


def inheritance(loci: pd.DataFrame, options: Options) -> np.ndarray:
    """X, Z, Y, W, M (mitochondrial) or "" for each row. A haploid population has no such distinction."""
    if options.ploidy == 1 or not {"chrom", "inheritance"} & set(loci):
        return np.full(len(loci), "")
    if "inheritance" not in loci:
        return chromosome_kinds(loci["chrom"], options.sex_chromosome)
    known = loci["inheritance"].fillna("").to_numpy(str)  # a reader's, which may know better than the name
    named = loci["chrom"].astype(str) == options.sex_chromosome if "chrom" in loci else False
    return np.where(named & (known == ""), "X", known)


def obstacle(kind: str, unsexed_genotypes: bool) -> str | None:
    """Why a locus cannot be modelled, given whether some person of unknown sex is counted twice."""
    if kind in SEX_LINKED:
        return "sex-linked, but sexes unknown" if unsexed_genotypes else None
    return "inherited through one sex" if kind else None


def check_inheritance(table: pd.DataFrame, options: Options) -> bool:
    """Whether one locus's tidy table is sex-linked. Refuse it if it cannot be modelled."""
    kind = str(inheritance(table.iloc[:1], options)[0])
    unsexed = table["sex"].fillna("") == "" if "sex" in table else True
    why = obstacle(kind, bool(table["n"].max() <= 2 and ((table["n"] == 2) & unsexed).any()))
    if why is not None:
        remedy = (
            "give the samples a column sex, as one sex has a single copy"
            if kind in SEX_LINKED
            else "fit it with `ploidy` 1, and as `Ne` the effective number of the sex that passes it on"
        )
        raise ValueError(f"{table['locus'].iloc[0]} is on chromosome {kind}, and so {why}; {remedy}.")
    return kind in SEX_LINKED
