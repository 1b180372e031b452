"""Loci that are not autosomal: which they are, and whether they can be modelled."""

import numpy as np
import pandas as pd

from pymc_wf.readers.chromosomes import inheritance_of
from pymc_wf.study.options import Options

SEX_LINKED = ("X", "Z")


def inheritance(loci: pd.DataFrame, options: Options) -> np.ndarray:
    """X, Z, Y, W, M (mitochondrial) or "" for each row. A haploid population has no such distinction."""
    return np.full(len(loci), "") if options.ploidy == 1 else inheritance_of(loci, options.sex_chromosome)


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
