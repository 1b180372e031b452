"""Which loci are not autosomal, and how many copies of them each sex has.

A chromosome's *kind* is X, Y, Z, W or M (mitochondrial), or "" for an autosome. Its name tells, with two
exceptions, which a file's `codes` hold: X may be the numeral ten, and PLINK and EIGENSTRAT give these
chromosomes numbers.
"""

import re
from collections.abc import Collection, Iterable, Mapping

import numpy as np
import pandas as pd

from pymc_wf.readers.ploidy import FEW_HETEROZYGOTES, count_once

Codes = Mapping[str, str]  # the kind of each name that does not speak for itself

KINDS = ("X", "Y", "Z", "W", "M")
# C. elegans has I to V and a true X, so only a higher numeral shows that X is ten, as in yeast and
# sticklebacks.
_ABOVE_FIVE = re.compile(r"VI{1,3}|IX|X{1,3}(IX|IV|V?I{1,3}|V)|XXX?")
_NAMED = {"MT": "M"} | {kind: kind for kind in KINDS}


def bare_name(chrom: object) -> str:
    return str(chrom).upper().removeprefix("CHR")


def numeral_codes(chroms: Iterable[object]) -> Codes:
    """The codes of a genome with these chromosomes: X is an autosome among Roman numerals."""
    return {"X": ""} if any(_ABOVE_FIVE.fullmatch(bare_name(chrom)) for chrom in chroms) else {}


def chromosome_kinds(
    chroms: Collection[object], sex_chromosome: str | None, codes: Codes | None = None
) -> np.ndarray:
    """Each name's kind. Without `codes`, `chroms` are taken to show the whole genome."""
    if denies_sex_chromosomes(sex_chromosome):
        return np.full(len(chroms), "", "U1")
    index, names = pd.factorize(np.asarray(chroms, object), use_na_sentinel=False)
    known = _NAMED | dict(numeral_codes(names) if codes is None else codes)
    if sex_chromosome is not None and _NAMED.get(bare_name(sex_chromosome), "X") == "X":
        known[bare_name(sex_chromosome)] = "X"
    return np.array([known.get(bare_name(name), "") for name in names], "U1")[index]


def inheritance_of(loci: pd.DataFrame, sex_chromosome: str | None) -> np.ndarray:
    """The kind of each row of a table of loci. A reader's `inheritance` knows more than `chrom`."""
    if denies_sex_chromosomes(sex_chromosome) or not {"chrom", "inheritance"} & set(loci):
        return np.full(len(loci), "")
    if "inheritance" not in loci:
        return chromosome_kinds(loci["chrom"], sex_chromosome)
    known = loci["inheritance"].fillna("").to_numpy(str)
    named = loci["chrom"].astype(str) == sex_chromosome if "chrom" in loci else False
    return np.where(named & (known == ""), "X", known)


def denies_sex_chromosomes(sex_chromosome: str | None) -> bool:
    return sex_chromosome is not None and str(sex_chromosome).lower() == "none"


def sex_linked_note(loci_of_kind: Mapping[str, int]) -> str | None:
    """A sentence that counts the loci which are not treated as autosomal, if there are any."""
    counts = [f"{loci_of_kind[kind]:,} on {kind}" for kind in KINDS if loci_of_kind.get(kind)]
    if not counts:
        return None
    return (
        f"Loci taken as not autosomal: {', '.join(counts)}. If that is wrong, set `sex_chromosome` to none."
    )


def has_one_copy(kind: np.ndarray, sex: np.ndarray) -> np.ndarray:
    """Whether someone of this sex has a single chromosome of this kind. The arguments broadcast."""
    in_males = np.isin(kind, ["X", "Y"]) & (sex == "M")
    in_females = np.isin(kind, ["Z", "W"]) & (sex == "F")
    return in_males | in_females | (kind == "M")


def count_sex_linked(
    kind: np.ndarray, sex: np.ndarray, locus: np.ndarray, n: np.ndarray, count: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Calls with one copy in the sex that has one, and each `kind` as it proves to be.

    The arguments broadcast, and `locus` numbers the loci. A heterozygote in that sex is an error, and
    missing, unless there are so many that the locus must be pseudoautosomal.
    """
    single = has_one_copy(kind, sex)
    doubled = single & (n == 2)
    index = np.broadcast_to(locus, n.shape)[doubled]
    loci = locus.max() + 1
    calls = np.bincount(index, minlength=loci)
    copies = np.bincount(index, count[doubled], loci)
    heterozygotes = np.bincount(index, count[doubled] == 1, loci)
    expected = copies * (1 - copies / np.maximum(2 * calls, 1))
    paired = ((heterozygotes >= 2) & (heterozygotes >= FEW_HETEROZYGOTES * expected))[locus]
    single = single & ~paired
    kind = np.where(paired, "", kind)
    lacks_it = ((kind == "Y") & (sex == "F")) | ((kind == "W") & (sex == "M"))
    absent = lacks_it | (single & (count > 0) & (count < n))
    return *count_once(n * ~absent, count * ~absent, single), kind
