"""How many chromosomes a call stands for, where a file writes one chromosome as two.

That is done for pseudo-haploid samples, whose call is a single read, and for a male's X. Counting both copies
would double the sample and make drift look like selection. The sign of it is a lack of heterozygotes.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from pymc_wf.readers.series import date_strata
from pymc_wf.readers.sheets.lines import FilePath
from pymc_wf.readers.sheets.sheet import log, some

PseudoHaploid = bool | str | Collection[str]

# Under Hardy-Weinberg this many calls at variable sites all but surely include a heterozygote.
CALLS_WITHOUT_HETEROZYGOTE = 200
# Minus the log of the chance that true diploids show so few heterozygotes, past which they are not believed.
SURPRISE = 16.0
LINKED_LOCI = 10  # one sample can be homozygous along a haplotype, so this many of its loci count as one
ENOUGH_TO_JUDGE = 5.0  # heterozygotes expected in a sample, for "auto"
MANY_EXPECTED = 15.0  # heterozygotes expected in one person, past which having none is a mark against them
FEW_HETEROZYGOTES = 0.3  # of those expected: less than population structure explains
_HAPLOID = ("1", "haploid", "pseudo-haploid", "pseudohaploid", "pseudo_haploid")
QUESTION = (
    "Are they pseudo-haploid, one read written twice? If so set `pseudo_haploid` to count each once: alone "
    "for every sample, or to a list of samples, or to auto for those with no heterozygote among many loci. "
    "If they are true genotypes set `diploid_calls`."
)
QUESTION_AFTER_AUTO = (
    "That is too few loci for auto to judge each sample. If they are pseudo-haploid, set `pseudo_haploid` "
    "alone for every sample, or to a list of samples, or give the samples a column ploidy. If they are "
    "true genotypes set `diploid_calls`."
)


def count_once(n: np.ndarray, count: np.ndarray, single: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The homozygous calls marked in `single` as one chromosome."""
    once = single & ((count == 0) | (count == n))
    return n - once * (n - (n > 0)), count - once * (count - (count > 0))


class Heterozygotes:
    """For each sample, the heterozygotes seen and those expected from the frequency at about its date."""

    def __init__(self, samples: pd.DataFrame) -> None:
        self.samples = samples
        self.calls, self.seen, self.expected = np.zeros((3, len(samples)))
        self.each = np.zeros(len(samples))  # expected in one of its people, if the sample is a tally
        self.best = np.zeros(len(samples))  # the surprise of no heterozygote at its most telling locus

    def add(self, locus: np.ndarray, sample: np.ndarray, count: np.ndarray, people: np.ndarray) -> None:
        """Tally diploid calls, each made in so many `people`."""
        if not len(locus):
            return
        strata = date_strata(self.samples["time"].to_numpy(), np.full(len(self.samples), 2))
        cell = pd.factorize(locus * (strata.max() + 1) + strata[sample])[0]
        local, overall = (
            (np.bincount(by, count * people) / np.maximum(np.bincount(by, 2 * people), 1))[by]
            for by in (cell, locus)
        )
        chance = 2 * local * (1 - local)
        variable = (overall > 0) & (overall < 1)
        for total, weights in ((self.calls, variable), (self.seen, count == 1), (self.expected, chance)):
            total += np.bincount(sample, weights * people, len(total))
        self.each += np.bincount(sample, chance, len(self.each))
        np.maximum.at(self.best, sample, -np.log1p(-chance) * people)

    def suspects(self, among: np.ndarray) -> np.ndarray:
        """Samples of `among` that cannot be believed to be diploid, alone or as a group."""
        calls, seen, expected = (values * among for values in (self.calls, self.seen, self.expected))
        bare = (calls > 0) & (seen == 0)
        if calls.sum() >= CALLS_WITHOUT_HETEROZYGOTE and not seen.any():
            return bare
        surprise = np.maximum(self.best, expected / LINKED_LOCI) * among
        # Samples with none among many loci are a group, however they are scattered. Shared haplotypes would
        # also give many samples with only a few.
        doubtful = bare & (self.each > MANY_EXPECTED)
        nearly = (seen > 0) & (seen < FEW_HETEROZYGOTES * expected)
        if surprise[doubtful].sum() > SURPRISE and doubtful.sum() > 2 * nearly.sum():
            return doubtful
        for group in self._groups(seen):
            unmixed = (np.bincount(group, seen) == 0) & (np.bincount(group, surprise) > SURPRISE)
            if unmixed.any():
                return bare & unmixed[group]
        return bare & (seen.sum() < FEW_HETEROZYGOTES * expected.sum() and surprise.sum() > 3 * SURPRISE)

    def _groups(self, seen: np.ndarray) -> Iterator[np.ndarray]:
        """Ways to group the samples: runs of dates with no heterozygote, and the values of each label."""
        date = np.unique(self.samples["time"], return_inverse=True)[1]
        mixed = np.bincount(date, seen) > 0
        yield (2 * np.cumsum(mixed) - mixed)[date]
        for name in self.samples.select_dtypes(exclude="number"):
            yield pd.factorize(self.samples[name], use_na_sentinel=False)[0]


@dataclass(frozen=True)
class Declaration:
    """What the user, and a `ploidy` column, say of each sample."""

    stated: np.ndarray  # pseudo-haploid by the user's word, so that a heterozygote is an error
    labelled: np.ndarray  # pseudo-haploid by the column, unless its calls show otherwise
    automatic: np.ndarray  # to be judged by its own calls
    trusted: np.ndarray  # diploid, whatever its calls
    doubted: np.ndarray  # trusted on a column's word alone, so that a lack of heterozygotes is noted
    asked_for_auto: bool

    @classmethod
    def of(
        cls, path: FilePath, samples: pd.DataFrame, pseudo_haploid: PseudoHaploid, diploid_calls: bool
    ) -> "Declaration":
        nobody = np.zeros(len(samples), bool)
        if isinstance(pseudo_haploid, bool | np.bool_):
            if pseudo_haploid and diploid_calls:
                raise ValueError("`pseudo_haploid` and `diploid_calls` contradict each other; set one.")
            stated = nobody | pseudo_haploid
            listed = set()
        else:
            listed = {pseudo_haploid} if isinstance(pseudo_haploid, str) else set(map(str, pseudo_haploid))
            names = samples.get("sample", pd.Series("", samples.index))
            if unknown := listed - set(names) - {"auto"}:
                raise ValueError(
                    f"`pseudo_haploid` lists {min(unknown)!r}, which is not a dated sample of {path}."
                )
            stated = names.isin(listed).to_numpy()
        label = np.full(len(samples), "")
        if "ploidy" in samples and not diploid_calls:
            label = np.array([str(text).lower().removesuffix(".0") for text in samples["ploidy"]])
        # An archive's label is checked like no label at all: its user did not write it, and some are wrong.
        by_column = (label == "diploid") & (not samples.attrs.get("archive"))
        return cls(
            stated=stated,
            labelled=np.isin(label, _HAPLOID),
            automatic=(label == "auto") | ("auto" in listed),
            trusted=by_column | diploid_calls,
            doubted=by_column,
            asked_for_auto="auto" in listed,
        )

    def open_to_doubt(self) -> np.ndarray:
        return ~(self.stated | self.labelled | (self.trusted & ~self.automatic & ~self.doubted))

    def pseudo_haploids(self, path: FilePath, tally: Heterozygotes, notes: list[str]) -> np.ndarray:
        """The samples to count once. Refuses if others look pseudo-haploid too."""
        bare = (tally.seen == 0) & ~self.stated
        inferred = self.labelled & bare
        judged = self.automatic & bare
        if judged.any() and np.median(tally.expected[judged]) >= ENOUGH_TO_JUDGE:
            inferred |= judged
        if inferred.any():
            notes.append(
                f"Counted {inferred.sum():,} pseudo-haploid samples of {len(bare):,} as one chromosome each."
            )
            log.info("%s", notes[-1])
        contradicted = {
            "haploid but have heterozygotes": self.labelled & ~bare & ~self.stated,
            "diploid but have no heterozygote": tally.suspects(self.doubted & ~inferred & ~self.stated),
        }
        for how, among in contradicted.items():
            if among.any():
                names = _named(tally.samples[among])
                notes.append(f"Counted as diploid {among.sum():,} samples that are labelled {how}{names}.")
                log.warning("%s", notes[-1])
        suspects = tally.suspects(~(self.stated | inferred | self.trusted))
        if suspects.any():
            group = tally.samples[suspects]
            raise ValueError(
                f"{path}: none of {tally.calls[suspects].sum():,.0f} diploid calls is heterozygous in "
                f"{len(group):,} samples{_named(group)}, dated {group['time'].min():g} to "
                f"{group['time'].max():g}. {QUESTION_AFTER_AUTO if self.asked_for_auto else QUESTION}"
            )
        return self.stated | inferred


def _named(samples: pd.DataFrame) -> str:
    return f" ({some(samples['sample'])})" if "sample" in samples else ""
