"""Counts of an allele from a table of genotypes, with a row for each individual or tally of them."""

import re
from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd

from pymc_wf.readers.chromosomes import count_sex_linked
from pymc_wf.readers.likelihoods import with_calls
from pymc_wf.readers.ploidy import (
    Declaration,
    Heterozygotes,
    PseudoHaploid,
    count_once,
)
from pymc_wf.readers.series import OUTCOMES
from pymc_wf.readers.sheets.headings import find_roles
from pymc_wf.readers.sheets.sheet import Sheet, log, some
from pymc_wf.readers.tables.advice import MORPHS
from pymc_wf.readers.tables.doubles import refuse_repeated_people
from pymc_wf.readers.tables.spelling import (
    BASES,
    IUPAC,
    NO_CALL,
    Calls,
    SpellingError,
    iupac_code,
    spell_out,
    usually_no_call,
)
from pymc_wf.readers.tables.tallies import TALLIES

_CODES = {None: "1", "ALT": "1", "1": "1", "REF": "0", "0": "0"}  # the digit that each `allele` counts


@dataclass(frozen=True)
class CallOptions:
    """How a table's genotypes are to be counted. `read_table` describes these."""

    allele: str | None = None
    pseudo_haploid: PseudoHaploid = False
    diploid_calls: bool = False


def genotype_counts(
    table: Sheet, rows: pd.DataFrame, tally: str | None, likelihoods: np.ndarray | None, options: CallOptions
) -> dict[str, np.ndarray]:
    """`n` and `count`, and the two alleles if they are spelt. `rows` has each row's locus and description."""
    locus = pd.factorize(rows["locus"])[0]
    found = _calls(table, rows, locus, options)
    people = (
        np.ones(len(table), np.int64) if tally is None else table.counts(tally, skip=table.missing(tally))
    )
    n = found["n"]
    count = found["count"]
    hard = np.ones(len(table), bool)
    if likelihoods is not None:
        (n, count) = with_calls(n, count, likelihoods)
        hard = np.isnan(likelihoods[:, 0])
    kind = np.asarray(rows.get("inheritance", [""] * len(rows)), "U1")
    sample, samples = _individuals(table, rows)
    if tally is None and "genotype" in table:
        refuse_repeated_people(table, "genotype", locus, sample)
    declared = Declaration.of(table.path, samples, options.pseudo_haploid, options.diploid_calls)
    problem = ", a heterozygote, but `pseudo_haploid` is set; correct one or the other."
    table.refuse(declared.stated[sample] & (count > 0) & (count < n), "genotype", problem)
    heterozygotes = Heterozygotes(samples)
    diploid = (n == 2) & (kind == "") & hard
    heterozygotes.add(locus[diploid], sample[diploid], count[diploid], people[diploid])
    n, count = count_once(n, count, declared.pseudo_haploids(table.path, heterozygotes, table.notes)[sample])
    if (kind != "").any():
        n, count, found["inheritance"] = count_sex_linked(
            kind, np.asarray(rows.get("sex", ""), str), locus, n, count
        )
    return found | {"n": n * people, "count": count * people}


def _calls(
    table: Sheet, rows: pd.DataFrame, locus: np.ndarray, options: CallOptions
) -> dict[str, np.ndarray]:
    if "genotype" not in table:  # it has only likelihoods
        if options.allele is not None:
            raise ValueError(f"{table.path} has no genotypes, so `allele` does not apply; leave it out.")
        return {name: np.zeros(len(table), np.int64) for name in ("n", "count")}
    texts = [re.sub(r"^(\d)[.,]0$", r"\1", text) for text in table.distinct("genotype")[1]]
    called = [text for text in texts if text.lower() not in NO_CALL and not usually_no_call(text)]
    if all(re.fullmatch(r"\d", text) for text in called):
        return _dosages(table, texts, options)
    if not options.pseudo_haploid:
        _refuse_morphs(table, called)
    return _spelt(table, texts, locus, rows["locus"].to_numpy(), options.allele)


def _refuse_morphs(table: Sheet, called: list[str]) -> None:
    """Single letters are one chromosome each if they are bases, but may otherwise be morphs."""
    if any(len(text) > 1 for text in called):
        return
    letters = {text.upper() for text in called}
    bases = letters <= BASES or (letters & BASES and letters <= BASES | set(IUPAC))
    if not bases or MORPHS.search(table.headings["genotype"]):
        raise ValueError(
            f"{table.path}: each genotype is one letter ({some(sorted(set(called)))}). If they are morphs, "
            "name the column with `phenotype_column` instead, and the dominant morph with `allele`. If "
            "each is one chromosome, set `pseudo_haploid`."
        )


def _individuals(table: Sheet, rows: pd.DataFrame) -> tuple[np.ndarray, pd.DataFrame]:
    """Each row's individual, and their description. Without ids each row is one."""
    labels = [
        name
        for name in table.cells
        if name not in rows and name not in TALLIES and not OUTCOMES.search(name.lower())
    ]
    described = pd.DataFrame({"time": rows["time"]} | table.extras(set(table.cells) - set(labels)))
    ids = find_roles(labels, {"id": None}).get("id")
    if not ids:
        return np.arange(len(rows)), described
    described["sample"] = table.text(labels[ids[0]])
    sample = described.groupby(["sample", "time"], sort=False).ngroup().to_numpy()
    return sample, described.drop_duplicates(["sample", "time"])


def _dosages(table: Sheet, texts: list[str], options: CallOptions) -> dict[str, np.ndarray]:
    copies = np.array([int(text) if len(text) == 1 and text.isdecimal() else -1 for text in texts])
    copies = copies[table.distinct("genotype")[0]]
    table.refuse(copies > 2, "genotype", "; give 0, 1 or 2 copies, or leave it empty.")
    n = 2 * (copies >= 0)
    count = np.maximum(copies, 0)
    if n.any() and not (count == 2).any() and not options.diploid_calls:
        if options.pseudo_haploid is not True:
            raise ValueError(
                f"{table.path}: the genotypes are all 0 or 1. If each is one chromosome set "
                "`pseudo_haploid` alone, with no value; if they count copies in two set `diploid_calls`."
            )
        count = 2 * count
    return {"n": n, "count": count if _coded(table, options.allele) == "1" else n - count}


def _coded(table: Sheet, allele: str | None) -> str:
    if (name := allele and str(allele).upper()) not in _CODES:
        raise ValueError(
            f"`allele` is {allele!r}, but the genotypes of {table.path} are numbers, which do not say what "
            "the alleles are; leave it out, or give REF to count the allele that is written 0."
        )
    return _CODES[name]


def _spelt(
    table: Sheet, texts: list[str], locus: np.ndarray, names: np.ndarray, allele: str | None
) -> dict[str, np.ndarray]:
    """Each locus is spelt out from its own distinct genotypes."""
    codes = table.distinct("genotype")[0]
    asked = (
        table.text("allele") if allele is None and "allele" in table else np.full(len(table), allele, object)
    )
    pair, pairs = pd.factorize(locus * len(texts) + codes)
    rows = np.unique(pair, return_index=True)[1]  # the first of each pair of a locus and a genotype
    by_locus: dict[int, list[int]] = {}
    for row in rows.tolist():
        by_locus.setdefault(locus[row], []).append(row)
    spell = cache(spell_out)
    spelt = {}
    for number, own in by_locus.items():
        try:
            spelt[number] = spell(tuple(texts[codes[row]] for row in own), asked[own[0]] or None)
        except SpellingError as error:
            table.refuse(
                (locus == number) & (np.array(texts, object)[codes] == error.args[0]),
                "genotype",
                error.args[1],
            )
    hybrids = {number: iupac_code(calls, asked[by_locus[number][0]]) for number, calls in spelt.items()}
    found = np.empty((len(pairs), 4), object)
    iupac = any(hybrids.values())
    for number, own in by_locus.items():
        calls = _diploid(spelt[number], hybrids[number]) if iupac else spelt[number]
        alleles = sorted({symbol for call in calls.values() for symbol in call})
        if len(alleles) > 2:
            _refuse_third(table, locus == number, [calls.get(text, ()) for text in texts], alleles)
        counted = _counted(table, names[own[0]], alleles, asked[own[0]] or None)
        other = next((symbol for symbol in alleles if symbol != counted), ".")
        for row in own:
            call = calls[texts[codes[row]]]
            found[pair[row]] = len(call), call.count(counted), counted, other
    n, count, counted, other = found[pair].T
    if allele is not None and not count.any() and set(counted) - {"0", "1"}:
        raise ValueError(
            f"`allele` is {allele!r}, but the genotypes of {table.path} hold {some(sorted(set(other)))}; "
            "give one of them."
        )
    log.info("Counting the allele %s in the genotypes of %s.", some(pd.unique(counted)), table.path)
    letters = {"allele": counted, "other_allele": other} if set(counted) - {"0", "1"} else {}
    return {"n": n.astype(np.int64), "count": count.astype(np.int64)} | letters


def _diploid(calls: Calls, code: str | None) -> Calls:
    """Where IUPAC codes stand for heterozygotes, a single base stands for a homozygote."""
    return {
        text: tuple(IUPAC[call[0]]) if call == (code,) else call * 2 if len(call) == 1 == len(text) else call
        for text, call in calls.items()
    }


def _refuse_third(table: Sheet, rows: np.ndarray, calls: list[tuple[str, ...]], alleles: list[str]) -> None:
    codes = table.distinct("genotype")[0]
    holders = [rows & np.array([symbol in call for call in calls])[codes] for symbol in alleles]
    problem = (
        f", but a locus has two alleles and this one has {some(alleles)}; correct it, or leave it empty."
    )
    table.refuse(min(holders, key=np.count_nonzero), "genotype", problem)


def _counted(table: Sheet, locus: str, alleles: list[str], allele: str | None) -> str:
    """The symbol to count. It may be absent only from a locus that does not vary."""
    if alleles and set(alleles) <= {"0", "1"}:
        return _coded(table, allele)
    for symbol in () if allele is None else (allele, allele.upper(), allele.lower()):
        if symbol in alleles:
            return symbol
    if alleles and (allele is None or len(alleles) == 2):
        remedy = "name one to count with `allele`" if allele is None else f"{allele} is neither"
        raise ValueError(
            f"{table.path}: the genotypes of {locus} hold {' and '.join(alleles)}; {remedy}. For several "
            "loci give each its own in a column headed allele, or choose one `locus`."
        )
    return allele or "1"
