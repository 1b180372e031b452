"""Effects matched with the loci of a study, by ID or else by position, and aligned to the counted allele."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from pymc_wf.model.process import Floats, Ints
from pymc_wf.readers.chromosomes import bare_name

# What became of an effect, each better than the last. A site may have several loci, and the best counts.
FATES = "no_effect", "unmatched", "other_alleles", "ambiguous", "repeated", "uninformative", "used"
NO_EFFECT, UNMATCHED, OTHER_ALLELES, AMBIGUOUS, REPEATED, UNINFORMATIVE, USED = range(len(FATES))
COMPLEMENTS = {"A": "T", "T": "A", "C": "G", "G": "C"}
SYNONYMS = {"23": "X", "MT": "M"}  # of chromosomes, as human GWAS write them
CHROMOSOME = 2**40  # a place is its position, plus this times its chromosome's number
ENOUGH = 20  # matches to judge a build by
MOVED = 0.2  # the share of IDs at another position that shows two builds; between builds nearly all move
# By chance a position hits a locus at most about once in 50, and the alleles then differ in half or more.
CHANCE_MATCHES = 0.02
CHANCE_ALLELES = 0.25
REMEDY = "give effects for the data's build, such as a catalogue's harmonised file"


@dataclass(frozen=True)
class Matches:
    """Pairs of a locus and an effect."""

    locus: Ints  # its row in the block
    effect: Ints
    trait: Ints
    beta: Floats  # of the counted allele


class _Lookup:
    """The rows that have each key."""

    def __init__(self, codes: np.ndarray, keys: pd.Index) -> None:
        self.keys = keys
        self.rows = np.argsort(codes, kind="stable")
        self.starts = np.searchsorted(codes[self.rows], np.arange(len(keys) + 1))

    def pairs(self, wanted: np.ndarray) -> tuple[Ints, Ints]:
        """Places in `wanted`, and the rows that have what is there."""
        found = self.keys.get_indexer(wanted)
        sizes = np.where(found >= 0, self.starts[found + 1] - self.starts[found], 0)
        own = np.repeat(np.arange(len(found)), sizes)
        return own, self.rows[self.starts[found[own]] + np.arange(len(own)) - (sizes.cumsum() - sizes)[own]]


class Matcher:
    """It keeps the fate of each effect, as the blocks of loci go by."""

    def __init__(self, effects: pd.DataFrame) -> None:
        self.effects = effects
        self.traits = effects["trait"].cat.codes.to_numpy(np.int64)
        self.fates = np.where(effects["beta"].isna(), NO_EFFECT, UNMATCHED).astype(np.int8)
        self.chroms: dict[str, int] = {}
        self.places = self._places(effects)
        self.by_id = _Lookup(effects["rsid"].cat.codes.to_numpy(), effects["rsid"].cat.categories)
        codes, places = pd.factorize(self.places)
        self.by_place = _Lookup(np.where(self.places < 0, -1, codes), pd.Index(places))
        # For each trait, its matches by ID that have two positions, and those of them that differ.
        self.compared = np.zeros((2, len(effects["trait"].cat.categories)))
        self.named = np.zeros(len(effects), bool)  # whether each was found by its ID
        self.spans: dict[int, tuple[int, int]] = {}  # the first and last place of each chromosome's loci
        self.loci = 0

    def _places(self, table: pd.DataFrame) -> Ints:
        """−1 where it is not known."""
        if not {"chrom", "pos"} <= set(table):
            return np.full(len(table), -1)
        codes, chroms = pd.factorize(table["chrom"])
        names = [SYNONYMS.get(name, name) for name in map(bare_name, chroms)]
        numbers = np.array([*(self.chroms.setdefault(name, len(self.chroms)) for name in names), 0])
        positions = table["pos"].to_numpy(float, na_value=np.nan)
        known = (codes >= 0) & (positions > 0)
        return np.where(known, numbers[codes] * CHROMOSOME + np.nan_to_num(positions).astype(np.int64), -1)

    def match(self, loci: pd.DataFrame) -> Matches:
        if not {"allele", "other_allele"} <= set(loci):
            raise ValueError(
                "`data` does not name its alleles, so effects cannot be aligned; give it the columns "
                "`allele`, which is the one counted, and `other_allele`."
            )
        places = self._places(loci)
        self._note_spans(places)
        # A record may have several IDs, a suffix for one of its alleles, and one for a repeat.
        ids = pd.Series(loci["locus"].astype(str).to_numpy(object))
        further = ids[ids.str.contains("[;#:]")].str.replace(r"#\d+$|(?<=\d):[ACGT]+$", "", regex=True)
        ids = pd.concat([ids, further.str.split(";").explode()])
        own, named = self.by_id.pairs(ids.to_numpy(object))
        rows = ids.index.to_numpy(np.int64)[own]
        self.named[named] = True
        self._compare(places[rows], named)
        pairs = np.hstack([[rows, named], self.by_place.pairs(places)])
        effect, locus = np.divmod(np.unique(pairs[1] * len(loci) + pairs[0]), max(len(loci), 1))

        sign, fate = self._aligned(loci, locus, effect)
        fate[self.fates[effect] == NO_EFFECT] = NO_EFFECT
        beta = sign * self.effects["beta"].to_numpy()[effect]
        # An effect counts once, and a locus once for a trait. Two different effects of it are both doubted.
        good = np.flatnonzero(fate == UNINFORMATIVE)
        cell = locus[good] * self.compared.shape[1] + self.traits[effect[good]]
        again = pd.DataFrame({"cell": cell, "beta": beta[good]}).duplicated().to_numpy()
        again = again | np.isin(cell, cell[~again][pd.Index(cell[~again]).duplicated()])
        again |= pd.Index(effect[good]).duplicated() | (self.fates[effect[good]] >= UNINFORMATIVE)
        fate[good[again]] = REPEATED
        np.maximum.at(self.fates, effect, fate)
        kept = good[~again]
        return Matches(locus[kept], effect[kept], self.traits[effect[kept]], beta[kept])

    def _aligned(self, loci: pd.DataFrame, locus: Ints, effect: Ints) -> tuple[Floats, np.ndarray]:
        """The sign that makes each effect the counted allele's, and its fate so far."""
        columns = [
            (loci["allele"], locus),
            (loci["other_allele"], locus),
            (self.effects["effect_allele"].iloc[effect], slice(None)),
            (self.effects["other_allele"].iloc[effect], slice(None)),
        ]
        kinds = np.zeros(len(locus), np.int64)
        alleles = []
        for column, rows in columns:
            codes, names = pd.factorize(column)
            alleles.append(np.array([*(str(name).upper() for name in names), ""], object)[codes[rows]])
            kinds = pd.factorize(kinds * (len(names) + 1) + codes[rows] + 1)[0]
        firsts = np.unique(kinds, return_index=True)[1]
        outcomes = np.array([align(*(own[i] for own in alleles)) for i in firsts]).reshape(-1, 2)[kinds]
        return outcomes[:, 0].astype(float), outcomes[:, 1].astype(np.int8)

    def _note_spans(self, places: Ints) -> None:
        self.loci += len(places)
        known = pd.Series(places[places >= 0])
        for chrom, first, last in known.groupby(known // CHROMOSOME).agg(["min", "max"]).itertuples():
            low, high = self.spans.get(chrom, (first, last))
            self.spans[chrom] = min(low, first), max(high, last)

    def _compare(self, places: Ints, effect: Ints) -> None:
        both = (places >= 0) & (self.places[effect] >= 0)
        # An indel's position depends on convention by a base, and a chromosome's name on the assembly.
        moved = both & (np.abs(places % CHROMOSOME - self.places[effect] % CHROMOSOME) > 1)
        for row, marked in enumerate((both, moved)):
            self.compared[row] += np.bincount(self.traits[effect[marked]], minlength=self.compared.shape[1])
        for trait in np.flatnonzero(
            (self.compared[0] >= ENOUGH) & (self.compared[1] > MOVED * self.compared[0])
        ):
            raise self._other_build(
                trait,
                f"{self.compared[1, trait]:,.0f} of the first {self.compared[0, trait]:,.0f} IDs that the "
                "two share have other positions",
                ", or leave out their positions",
            )

    def check_build(self) -> None:
        """Once all loci have gone by, for the traits that IDs could not vouch for."""
        edges = np.sort([[low, high + 1] for low, high in self.spans.values()], axis=None)
        inside = (np.searchsorted(edges, self.places, "right") % 2 == 1) & (self.fates != NO_EFFECT)
        count = self.compared.shape[1]
        named, near, hit, unlike = (
            np.bincount(self.traits[marked], minlength=count)
            for marked in (
                self.named,
                inside,
                inside & (self.fates > UNMATCHED),
                inside & (self.fates == OTHER_ALLELES),
            )
        )
        ambiguous = np.bincount(self.traits[inside & (self.fates == AMBIGUOUS)], minlength=count)
        for trait in np.flatnonzero(2 * named <= hit):
            possible = min(near[trait], self.loci)
            if possible >= 5 * ENOUGH and hit[trait] < CHANCE_MATCHES * possible:
                raise self._other_build(trait, f"only {hit[trait]:,} of {near[trait]:,} positions are loci")
            if hit[trait] >= ENOUGH and unlike[trait] > CHANCE_ALLELES * (hit[trait] - ambiguous[trait]):
                raise self._other_build(
                    trait, f"{unlike[trait]:,} of the {hit[trait]:,} positions that match have other alleles"
                )

    def _other_build(self, trait: np.integer, sign: str, alternative: str = "") -> ValueError:
        name = self.effects["trait"].cat.categories[trait]
        return ValueError(
            f"The effects on {name} seem to be on another genome build than the data: {sign}; "
            f"{REMEDY}{alternative}."
        )

    def tally(self) -> pd.DataFrame:
        """How many effects of each trait had each fate."""
        counts = np.bincount(
            self.traits * len(FATES) + self.fates, minlength=self.compared[0].size * len(FATES)
        )
        return pd.DataFrame(counts.reshape(-1, len(FATES)), columns=FATES).iloc[:, ::-1]


def align(counted: str, uncounted: str, effect: str, other: str) -> tuple[int, int]:
    """The sign of an effect on the counted allele, and its fate so far. `other` may be "" or A/G."""
    ambiguous = COMPLEMENTS.get(counted) == uncounted
    others = set(other.split("/")) - {""}
    turned = COMPLEMENTS.get(effect), {COMPLEMENTS.get(allele) for allele in others}
    # With one allele alone, the other strand cannot be told from a third allele.
    for own, rest in ((effect, others), turned) if others else ((effect, others),):
        for sign, first, second in ((1, counted, uncounted), (-1, uncounted, counted)):
            if own == first and (not rest or second in rest):
                return (0, AMBIGUOUS) if ambiguous else (sign, UNINFORMATIVE)
    return 0, OTHER_ALLELES
