"""Alleles' effects on traits: GWAS summary statistics, PGS Catalog scores, or a plain table."""

import os
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd

from pymc_wf.readers.sheets.headings import key
from pymc_wf.readers.sheets.lines import FilePath, is_gzipped, text_lines
from pymc_wf.readers.sheets.sheet import log, some

GivenEffects: TypeAlias = pd.DataFrame | FilePath | Sequence[FilePath]

MAX_EFFECTS = 30_000_000  # rows, which take about 3 GB
ROWS_AT_ONCE = 500_000
TOP_LINES = 200  # in which the heading is sought
MISSING = ["", ".", "NA", "#NA", "N/A", "n/a", "#N/A", "NR", "nan", "NaN"]
# Each role's headings, the best first. A catalogue's harmonised ones begin with hm.
HEADINGS = {
    "rsid": ("hm_rsid", "rsid", "rs_id", "snp", "locus", "id", "variant_id"),
    "chrom": ("hm_chr", "hm_chrom", "chromosome", "chr_name", "chrom", "chr"),
    "pos": ("hm_pos", "base_pair_location", "chr_position", "pos", "position", "bp"),
    "effect_allele": ("hm_effect_allele", "effect_allele"),
    "other_allele": ("hm_other_allele", "other_allele", "hm_inferotherallele"),
    "beta": ("hm_beta", "beta", "effect_weight"),
    "ratio": ("hm_odds_ratio", "odds_ratio", "or", "hazard_ratio", "hr"),
    "trait": ("trait", "accession"),  # the PGS Catalog's tools combine scores under the second
}
# A PGS Catalog score marks with these the rows that are not one allele's additive effect.
NOT_ADDITIVE = "is_haplotype", "is_diplotype", "is_interaction", "is_dominant", "is_recessive"
KIND = "effect_type"  # of a row of combined scores
MARKS = "true", "dominant", "recessive", "nonadditive", *NOT_ADDITIVE  # in those columns
BY_DOSAGE = "dosage_1_weight"  # of a score that weights each genotype
# A score's `weight_type` may be one of these, whether its weights are such ratios or their logarithms.
RATIOS = "or", "hr", "or_hr", "odds_ratio", "hazard_ratio"
LEAST_RATIO = 0.7  # the median of ratios is near 1, and that of their logarithms far below this
TEXTS = "trait", "rsid", "chrom", "effect_allele", "other_allele"


def read_effects(effects: GivenEffects) -> pd.DataFrame:
    """`trait`, `rsid`, `chrom`, `pos`, `effect_allele`, `other_allele` and `beta`, with blanks as NaN.

    A file with no column `trait` is one trait, named by its own comments or else after the file.
    """
    if isinstance(effects, pd.DataFrame):
        pieces: Iterable[pd.DataFrame] = [_tidied(effects.reset_index(drop=True), "`effects`", "trait", 0)]
    else:
        pieces = _of_files([effects] if isinstance(effects, str | os.PathLike) else effects)
    kept = []
    rows = 0
    for piece in pieces:
        kept.append(piece)
        if (rows := rows + len(piece)) > MAX_EFFECTS:
            raise ValueError(f"`effects` has over {MAX_EFFECTS:,} rows; give fewer traits at a time.")
    if not rows:
        raise ValueError("`effects` has no rows; give a table of alleles and their effects.")
    texts = {name: _joined([own[name].array for own in kept]) for name in TEXTS}
    return pd.DataFrame(
        texts | {name: np.concatenate([own[name] for own in kept]) for name in ("pos", "beta")}
    )


def _joined(pieces: list[pd.Categorical]) -> pd.Categorical:
    """pandas' union_categoricals hashes all the names again for each piece, and a GWAS has millions."""
    merged, names = pd.factorize(np.concatenate([own.categories for own in pieces]))
    recodings = np.split(merged, np.cumsum([len(own.categories) for own in pieces[:-1]], dtype=int))
    codes = [np.append(new, -1)[own.codes] for new, own in zip(recodings, pieces, strict=True)]
    return pd.Categorical.from_codes(np.concatenate(codes), pd.Index(names, dtype=object))


def _of_files(paths: Sequence[FilePath]) -> Iterator[pd.DataFrame]:
    seen: dict[str, FilePath] = {}
    for path in paths:
        traits = set()
        for piece in _of_file(path):
            traits.update(piece["trait"].cat.categories)
            yield piece
        if twice := traits & set(seen):
            raise ValueError(
                f"{seen[min(twice)]} and {path} both have the trait {min(twice)!r}; give each its own name, "
                "or join them in one file."
            )
        seen |= dict.fromkeys(traits, path)


def _of_file(path: FilePath) -> Iterator[pd.DataFrame]:
    top = list(islice(text_lines(path), TOP_LINES))
    skipped = next((i for i, line in enumerate(top) if "effect_allele" in key(line)), None)
    if skipped is None:
        raise _lacks(str(path), "`effect_allele`")
    about = dict(line[1:].strip().split("=", 1) for line in top[:skipped] if line[0] == "#" and "=" in line)
    trait = " ".join(filter(None, map(about.get, ("trait_reported", "pgs_id"))))
    separator = next((mark for mark in "\t,;" if mark in top[skipped]), r"\s+")
    known = {*NOT_ADDITIVE, KIND, BY_DOSAGE, *(name for names in HEADINGS.values() for name in names)}
    trait = trait or Path(str(path).removesuffix(".gz")).stem.removesuffix(".h")
    ratios = key(about.get("weight_type", "")) in RATIOS
    try:
        with pd.read_csv(
            path,
            sep=separator,
            skiprows=skipped,
            usecols=lambda name: key(name) in known,
            index_col=False,
            skipinitialspace=True,
            dtype=object,
            keep_default_na=False,
            na_values=MISSING,
            skip_blank_lines=False,
            encoding="utf-8-sig",
            compression="gzip" if is_gzipped(path) else None,
            chunksize=ROWS_AT_ONCE,
        ) as chunks:
            for chunk in chunks:
                tidy = _tidied(chunk.dropna(how="all"), str(path), trait, skipped + 2)
                ratios = ratios and tidy["beta"].min() > 0 and tidy["beta"].median() > LEAST_RATIO
                if ratios:
                    log.info("The weights of %s are ratios, so their logarithms are used.", path)
                    tidy["beta"] = np.log(tidy["beta"])
                yield tidy
    except (pd.errors.ParserError, UnicodeError, EOFError) as error:
        raise ValueError(f"{path} cannot be read as a table in UTF-8 ({error}); copy it again.") from error


def _tidied(table: pd.DataFrame, source: str, trait: str, first_row: int) -> pd.DataFrame:
    table = table.rename(columns=key)
    found = {role: [name for name in names if name in table] for role, names in HEADINGS.items()}
    if table.columns[table.columns.duplicated()].isin([name for own in found.values() for name in own]).any():
        raise ValueError(f"{source} has a column twice: {some(table.columns)}; keep one.")
    if not found["effect_allele"]:
        raise _lacks(source, "`effect_allele`")
    if not (found["beta"] or found["ratio"]):
        if BY_DOSAGE in table:
            raise ValueError(f"{source} has a weight for each genotype; give a score with additive weights.")
        raise _lacks(source, "`beta`, `effect_weight` or `odds_ratio`")
    if not (found["rsid"] or (found["chrom"] and found["pos"])):
        raise _lacks(source, "`rsid`, nor `chromosome` and `base_pair_location`")
    if found["effect_allele"][0].startswith("hm_"):  # the other effects may be those of the other allele
        found |= {role: [own for own in found[role] if own.startswith("hm_")] for role in ("beta", "ratio")}

    def numbers(role: str) -> np.ndarray:
        if not found[role]:
            return np.full(len(table), np.nan)
        given = table[found[role][0]]
        values = pd.to_numeric(given, errors="coerce").to_numpy(float, na_value=np.nan)
        bad = given.notna().to_numpy() & ~np.isfinite(values)
        bad[bad] = ~given[bad].astype(str).str.strip().isin(MISSING)
        if role != "beta":
            bad |= (values < 0) if role == "ratio" else (values % 1 > 0)
        if bad.any():
            wanted = {"beta": "a number such as 0.02", "ratio": "a positive number", "pos": "a whole number"}
            raise ValueError(
                f"{source}, row {given.index[bad][0] + first_row}: {found[role][0]} is "
                f"{given[bad].iloc[0]!r}; give {wanted[role]}."
            )
        # The GWAS Catalog allows a ratio of 0, which has no logarithm.
        return np.where(values > 0, values, np.nan) if role == "ratio" else values

    def text(role: str) -> pd.Categorical:
        given = table[found[role][0]] if found[role] else pd.Series(None, table.index, object)
        if role in ("rsid", "other_allele"):  # neither depends on the build, so any column will do
            for name in found[role][1 : 2 if role == "rsid" else None]:
                given = given.where(given.notna(), table[name])
        return _categories(given, upper=role.endswith("allele"))

    if not found["trait"]:
        table = table.assign(trait=trait)
        found["trait"] = ["trait"]
    beta = numbers("beta")
    beta = np.where(np.isnan(beta), np.log(numbers("ratio")), beta) if np.isnan(beta).any() else beta
    marks = table.filter([*NOT_ADDITIVE, KIND]).astype(str).apply(lambda own: own.str.strip().str.lower())
    if (marked := marks.isin(MARKS).any(axis=1).to_numpy()).any():
        log.warning("%s has %d effects that are not additive; they are left out.", source, marked.sum())
        beta = np.where(marked, np.nan, beta)
    tidy = pd.DataFrame({role: text(role) for role in TEXTS} | {"pos": numbers("pos"), "beta": beta})
    if (blank := tidy["trait"].isna().to_numpy()).any():
        raise ValueError(f"{source}, row {table.index[blank][0] + first_row}: the trait is blank; name it.")
    return tidy


def _categories(given: pd.Series, upper: bool) -> pd.Categorical:
    codes, values = pd.factorize(given)
    # A table with blanks holds chromosome 2 as 2.0, and is saved so.
    texts = [str(own).strip() for own in values.tolist()]
    texts = [own[:-2] if own.endswith(".0") and own[:-2].isdecimal() else own for own in texts]
    cleaned = [None if own in MISSING else own.upper() if upper else own for own in texts]
    merged, names = pd.factorize(np.array([*cleaned, None], object))
    return pd.Categorical.from_codes(merged[codes], pd.Index(names, dtype=object))


def _lacks(source: str, what: str) -> ValueError:
    return ValueError(
        f"{source} has no column {what}; give summary statistics in the GWAS Catalog's format, a PGS Catalog "
        "score, or a table of rsid, effect_allele, other_allele and beta."
    )
