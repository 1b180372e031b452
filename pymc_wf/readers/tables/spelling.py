"""The alleles in genotypes as people spell them: AG, A/G, Aa, N/Z, +/-, 0|1, ins/del, or R for A/G.

What a symbol means depends on the other calls of its locus. N is a missing base beside A and G, but the wild
type beside Z; letter case is the allele in Aa, but not in a/g.
"""

import re
from collections.abc import Collection

from pymc_wf.readers.sheets.sheet import MISSING

BASES = frozenset("ACGT")
IUPAC = {"R": "AG", "Y": "CT", "S": "CG", "W": "AT", "K": "GT", "M": "AC"}
NO_CALL = (MISSING - {"-"}) | {
    "no call",
    "nocall",
    "no_call",
    "-9",
    "fail",
    "failed",
    "missing",
    "unknown",
    "undetermined",
    "n.d.",
}
# These mean no call, unless the locus's other calls show that their letters are alleles.
USUALLY_NO_CALL = frozenset(("N", "NN", "N/N", "X", "XX", "X/X", "ND", "NC", "-", "--", "-/-", "00"))
USUALLY_NO_ALLELE = frozenset("NX-")

Calls = dict[str, tuple[str, ...]]


class SpellingError(ValueError):
    """Raised with the genotype at fault and the rest of the sentence "genotype is '...'"."""


def usually_no_call(text: str) -> bool:
    return text.upper() in USUALLY_NO_CALL and text in (text.upper(), text.lower())


def spell_out(texts: Collection[str], allele: str | None) -> Calls:
    """The alleles called in each of one locus's distinct genotypes; an IUPAC code stays as it is."""
    calls = {text: _symbols(text) for text in texts}
    doubtful = {text for text in texts if usually_no_call(text)}
    sure = {symbol for text in texts if text not in doubtful for symbol in calls[text]}
    # Letter case is the allele in Aa, or if there is no other difference.
    cased = any(len(set(call)) == 2 and call[0].upper() == call[1].upper() for call in calls.values())
    if not cased and len({symbol.upper() for symbol in sure} - {"-"}) > 1:
        calls = {text: tuple(symbol.upper() for symbol in call) for text, call in calls.items()}
        sure = {symbol.upper() for symbol in sure}
        allele = allele and allele.upper()
    alleles = {symbol for symbol in sure if symbol.upper() not in USUALLY_NO_ALLELE}
    if alleles == {"A"} and ("N", "N") in calls.values() and (unclear := {"NA", "N/A"} & set(texts)):
        raise SpellingError(
            min(unclear),
            ", which may be a heterozygote or no call; write the one as A/N, the other as a dot.",
        )
    if len(alleles) < 2 or not alleles & BASES:
        alleles |= _marks_that_are_alleles(calls, doubtful, sure - alleles, alleles, allele)
    return {
        text: () if text in doubtful and not set(call) <= alleles else tuple(s for s in call if s in alleles)
        for text, call in calls.items()
    }


def _symbols(text: str) -> tuple[str, ...]:
    if text.lower() in NO_CALL:
        return ()
    parts = re.split(r"\s*[/|:]\s*|\s+", text)
    symbols = parts if len(parts) > 1 else list(text)
    if len(symbols) > 2 or not all(re.fullmatch(r"\w+|[-+.?*]", symbol) for symbol in symbols):
        raise SpellingError(
            text, "; write genotypes as 0, 1, 2, as 0/1, or as AG or A/G, one way throughout."
        )
    return tuple(symbol for symbol in symbols if symbol not in ".?")


def _marks_that_are_alleles(
    calls: Calls, doubtful: set[str], marks: set[str], alleles: set[str], allele: str | None
) -> set[str]:
    """Unless a locus already has two bases, an N, X or dash that is paired with an allele may be one."""
    if allele and allele.upper() in USUALLY_NO_ALLELE:
        return marks | ({allele} & {symbol for call in calls.values() for symbol in call})
    if marks and not alleles & BASES:
        return marks
    for text, call in calls.items():
        paired = len(alleles) == 1 and set(call) & alleles and set(call) - alleles
        if paired and (text not in doubtful or ("N", "N") in calls.values()):
            mark = min(set(call) - alleles)
            advice = f"write a missing allele as a dot, or count {mark} with `allele`."
            raise SpellingError(text, f", where {mark} may be an allele or no call; {advice}")
    return set()


def iupac_code(calls: Calls, allele: str | None) -> str | None:
    """The letter that stands for this locus's heterozygote, if its calls are bases and one such code."""
    codes = {symbol for call in calls.values() for symbol in call} - BASES
    if len(codes) != 1 or (code := min(codes)) not in IUPAC or code == (allele or "").upper():
        return None
    alone = all(len(call) == 1 for call in calls.values() if code in call)
    return code if alone else None
