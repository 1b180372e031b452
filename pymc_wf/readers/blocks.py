"""Many loci typed in the same samples, a block at a time, so that memory is flat in the size of a file."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from pymc_wf.readers.likelihoods import COLUMNS
from pymc_wf.readers.sheets.headings import IDENTIFIERS, key
from pymc_wf.readers.sheets.lines import FilePath
from pymc_wf.readers.sheets.sheet import log, some

MAX_ROWS = 50_000_000  # some 5 GB as a tidy table


@dataclass
class Block:
    """`n` and `count`, of shape (loci, samples), with a table describing each axis."""

    loci: pd.DataFrame
    samples: pd.DataFrame
    n: np.ndarray
    count: np.ndarray
    likelihoods: np.ndarray | None = None  # of shape (loci, samples, 3), as `likelihoods` describes them
    notes: tuple[str, ...] = ()  # what the reader decided at these loci. Many blocks may have the same.

    def take(self, keep: np.ndarray | slice) -> "Block":
        """The loci that `keep` marks or numbers."""
        likelihoods = None if self.likelihoods is None else self.likelihoods[keep]
        return Block(
            self.loci.iloc[keep], self.samples, self.n[keep], self.count[keep], likelihoods, self.notes
        )

    def tidy(self) -> pd.DataFrame:
        """One row for each locus and sample."""
        rows, columns = np.indices(self.n.shape).reshape(2, -1)
        loci = self.loci.iloc[rows].reset_index(drop=True)
        samples = self.samples.iloc[columns].reset_index(drop=True)
        counts = pd.DataFrame({"n": self.n.ravel(), "count": self.count.ravel()}, dtype=np.int64)
        if self.likelihoods is not None:
            counts[list(COLUMNS)] = self.likelihoods.reshape(-1, 3).astype(float)
        # A sample's "position" or "marker" must not pass for that of a locus.
        taken = {*loci, *counts, *IDENTIFIERS, "chr", "chromosome", "position", "other", "genotype", "allele"}
        samples = samples.rename(columns=lambda name: f"{name}_of_sample" if key(name) in taken else name)
        frame = pd.concat([loci, counts, samples], axis=1)
        first = [name for name in ("locus", "time", "n", "count", "replicate") if name in frame]
        frame = frame[first + [name for name in frame if name not in first]]
        frame.attrs["notes"] = [*self.samples.attrs.get("notes", []), *self.notes]
        return frame


def joined(blocks: Sequence[Block]) -> Block:
    """The loci of blocks that have the same samples."""
    n, count = (np.concatenate([getattr(block, name) for block in blocks]) for name in ("n", "count"))
    held = [block.likelihoods for block in blocks if block.likelihoods is not None]
    if 0 < len(held) < len(blocks):
        raise ValueError("Only some blocks have genotype likelihoods; give the others NaN for them.")
    loci = pd.concat([block.loci for block in blocks], ignore_index=True)
    notes = tuple(dict.fromkeys(note for block in blocks for note in block.notes))
    return Block(loci, blocks[0].samples, n, count, np.concatenate(held) if held else None, notes)


def wanted_names(locus: str | Sequence[str] | None) -> frozenset[str] | None:
    return None if locus is None else frozenset([locus] if isinstance(locus, str) else map(str, locus))


def answers_to(name: str, chrom: object = None, pos: object = None) -> set[str]:
    """The names by which a locus can be asked for: its own, each of a list of IDs, and chrom:pos."""
    names = {name, *name.split(";")}
    return names if pos is None or pos == "" else names | {f"{chrom}:{pos}"}


def asked_for(loci: pd.DataFrame, wanted: Collection[str]) -> list[set[str]]:
    """For each locus, those of `wanted` that name it or the record of several alleles that it comes from."""
    columns = [
        loci[name].tolist() if name in loci else [None] * len(loci)
        for name in ("locus", "chrom", "pos", "allele")
    ]
    return [
        {
            name
            for name in answers_to(own, chrom, pos)
            | answers_to(re.sub(f":{re.escape(str(allele))}$", "", own))
            if name in wanted
        }
        for own, chrom, pos, allele in zip(*columns, strict=True)
    ]


def gather(path: FilePath, blocks: Iterable[Block], locus: str | Sequence[str] | None) -> pd.DataFrame:
    """The tidy table of all the loci, or of those that `locus` names."""
    wanted = wanted_names(locus)
    found: set[str] = set()
    kept = []
    rows = 0
    for block in blocks:
        if wanted is not None:
            names = asked_for(block.loci, wanted)
            found.update(*names)
            block = block.take(np.array([bool(own) for own in names], bool))
        if len(block.loci):
            kept.append(block)
        rows += block.n.size
        if rows > MAX_ROWS:
            raise ValueError(f"{path} makes over {MAX_ROWS:,} rows; choose a `locus`, or use pymc-wf scan.")
    if wanted and wanted - found:
        raise ValueError(f"{path} has no `locus` called {min(wanted - found)!r}; give its name or chrom:pos.")
    if not kept:
        raise ValueError(f"{path} has no loci.")
    whole = joined(kept)
    names = whole.loci["locus"]
    if len(repeats := names[names.str.contains(r"#\d+$")]):
        log.warning("%s repeats locus names; the repeats end in #2 and so on: %s.", path, some(repeats))
    for note in whole.notes:
        log.warning("%s", note)
    if whole.likelihoods is not None and np.isnan(whole.likelihoods).all():
        whole.likelihoods = None
    return whole.tidy()


def choose_allele(
    path: FilePath, block: Block, allele: str | None, reference: Sequence[str] | None = None
) -> Block:
    """Count `allele` at loci with two: a base, REF or ALT. By default the other allele is the `reference`."""
    if allele is None:
        return block
    own, other = (block.loci[name].to_numpy(object) for name in ("allele", "other_allele"))
    ref = other if reference is None else np.array(reference, object)
    choice = {"A1": "ALT", "A2": "REF"}.get(allele.upper(), allele.upper())  # as PLINK calls them
    target = {"REF": ref, "ALT": np.where(own == ref, other, own)}.get(choice, choice)
    flip = (other == target) & ((own != target) | (reference is None and choice == "REF"))
    absent = (own == ".") & ~block.count.any(axis=1)  # from a locus that does not vary
    several = flip & np.array(["," in alleles for alleles in other], bool)
    if (bad := ~(flip | absent | (own == target)) | several).any():
        i = np.argmax(bad)
        raise ValueError(
            f"`allele` is {allele!r}, which does not fit {block.loci['locus'].iloc[i]} in {path}, with the "
            f"alleles {other[i]} and {own[i]}; name one of them and choose a `locus`, or leave it out."
        )
    loci = block.loci.assign(allele=np.where(flip, other, own), other_allele=np.where(flip, own, other))
    count = np.where(flip[:, None], block.n - block.count, block.count)
    if block.likelihoods is None:
        return replace(block, loci=loci, count=count)
    likelihoods = block.likelihoods.copy()
    for chromosomes in (1, 2):
        own = flip[:, None] & (block.n == chromosomes)
        likelihoods[own, : chromosomes + 1] = block.likelihoods[own, chromosomes::-1]
    return replace(block, loci=loci, count=count, likelihoods=likelihoods)
