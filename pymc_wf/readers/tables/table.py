"""Tables as people save them: counts by sample, or genotypes by individual."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from pymc_wf.readers.sheets.lines import FilePath
from pymc_wf.readers.tables.tidy import TableRequest, tidy_table


def read_table(
    path: FilePath | pd.DataFrame,
    *,
    locus: str | Sequence[str] | None = None,
    time_unit: str | None = None,
    **options: Any,
) -> pd.DataFrame:
    """Read a CSV, TSV or .xlsx table, or a DataFrame, with a row for each sample or a column for each date.

    The table needs `time` (or `time_oldest` and `time_youngest`, whose midpoint is then used) and one of:
    `n` and `count`; `count` and `other`, the copies of each allele; `n` and `frequency`; or `genotype`.
    Rows that copy another, or total the others, are left out with a note.

    Parameters
    ----------
    locus : str or list of str
        Keep only these loci.
    time_unit : str
        The unit to which dates such as 3000 BC are converted, and that of dates which name none.
    allele : str
        The allele to count in genotypes written as letters (AG, A/G); or the lineage, or the dominant morph.
    genotype_counts : three str
        The columns that count the individuals with no copy of the allele, with one, and with two.
    phenotype_column : str
        The column of morphs, of which `allele` is dominant. Without `allele`, how many of `n` show that
        morph.
    lineage_column : str
        The column of lineages, in a table with a row for each date and lineage. `allele` is counted.
    sample_size : int
        The chromosomes in every sample, for a table with no `n`.
    pseudo_haploid : bool, list of ids, or "auto"
        Count a homozygous genotype as one chromosome.
    diploid_calls : bool
        Count it as two, even where there are no heterozygotes.
    likelihoods : bool
        Read the columns `likelihood_0` to `likelihood_2`, or PL or GL, for 0, 1 and 2 copies of the allele.
        True by default.
    sex_chromosome : str
        The name of the X chromosome, if it is not X; or "none", to make every locus autosomal.
    select : dict
        Keep the rows with these values: ``{"Country": ["Spain", "France"]}``. A * stands for any text.
    ignore : list of str
        Columns to leave out.
    decimal : "." or ","
        Needed only if every number with a mark could be read both ways, as 1.234 can.
    sheet, encoding : str
        The worksheet, if several hold a table; the encoding of text that is not UTF-8.
    time_column, n_column, ... : str
        Columns that are called something else: ``time_column="Date BP"``. For counts, several may be added:
        ``count_column="alt_fwd + alt_rev"``.
    keep_columns : list of str
        Headings that the result must have as they are, even where the column also has a role.

    Returns
    -------
    DataFrame with `locus`, `time`, `n`, `count` and the rest, in the file's order. A missing call has n = 0.
    ``attrs["notes"]`` says what was left out or converted.
    """
    return tidy_table(path, TableRequest.of(locus=locus, time_unit=time_unit, **options))
