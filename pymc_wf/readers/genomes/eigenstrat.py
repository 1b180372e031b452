"""EIGENSTRAT's genotypes in their three layouts, as convertf/README in AdmixTools specifies them.

| layout | header | then |
|---|---|---|
| text | none | a line for each SNP, with a digit for each person |
| packed | GENO, people, SNPs, two hashes; as long as a row | a row for each SNP, of at least 48 bytes |
| transposed | TGENO and the same, in 48 bytes | a row for each person |

A packed byte holds four genotypes, the first in its highest bits. Each is the copies of the *reference*
allele, or 3 if it is missing (9 in text). The other allele is counted.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from io import FileIO
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pymc_wf.readers.blocks import gather
from pymc_wf.readers.genomes.panel import FilePeople, PanelSource, SnpColumns, companion, count_snps
from pymc_wf.readers.genomes.source import Source
from pymc_wf.readers.sheets.layout import read_fields
from pymc_wf.readers.sheets.lines import FilePath, LineSpan, byte_chunks, line_error
from pymc_wf.readers.sheets.sheet import log

HEADER_BYTES = 48  # and the least length of a packed row
_HEADER = re.compile(rb"(T?GENO) +(\d+) +(\d+)(?: +([0-9a-f]+) +([0-9a-f]+))?")
_SHIFTS = np.array([6, 4, 2, 0], np.uint8)


def read_eigenstrat(
    geno: FilePath,
    samples: FilePath | pd.DataFrame,
    *,
    locus: str | Sequence[str] | None = None,
    **options: Any,
) -> pd.DataFrame:
    """Count the allele that is not the reference in a text, packed or transposed EIGENSTRAT file.

    The .snp and .ind files lie beside `geno`. `samples` may be the Allen Ancient DNA Resource's .anno or
    Poseidon's .janno; choose people with `select`. The options and the result are those of `read_vcf`,
    without `pools`, `imputed` and the derived allele.
    """
    return gather(geno, eigenstrat_blocks(geno, samples, locus=locus, **options), locus)


def eigenstrat_blocks(geno: FilePath, samples: FilePath | pd.DataFrame, **options: Any) -> Source:
    """Stream what `read_eigenstrat` reads."""
    snp_file = companion(geno, ".snp")
    ind_file = companion(geno, ".ind")
    people = read_fields(ind_file, ["id", "sex", "group"])
    ids = list(people.text("id"))
    snps, places = count_snps(snp_file, LineSpan())
    matrix = _matrix(geno, _Listing(snp_file, ind_file, ids, snps))
    # convertf removes the people whose group is Ignore.
    names = [
        f"{name} (Ignore)" if group == "Ignore" else name
        for name, group in zip(ids, people.text("group"), strict=True)
    ]
    own = {
        "path": geno,
        "snp_file": snp_file,
        "people_file": ind_file,
        "span": LineSpan(),
        "snps": snps,
        "places": places,
        "columns": SnpColumns(name=0, chrom=1, pos=3, other_allele=4, allele=5),
        **matrix._asdict(),
    }
    return EigenstratSource.opened(own, FilePeople(names, list(people.text("sex"))), samples, **options)


class _Listing(NamedTuple):
    """What the two text files hold."""

    snp_file: Path
    ind_file: Path
    ids: list[str]
    snps: int


class _GenoMatrix(NamedTuple):
    layout: str
    offset: int  # of its first row
    row_bytes: int


def _matrix(geno: FilePath, listing: _Listing) -> _GenoMatrix:
    """How the genotypes are laid out, once the three files are seen to belong together."""
    snp_file, ind_file, ids, snps = listing
    people = len(ids)
    size = Path(geno).stat().st_size
    with open(geno, "rb") as file:
        first = file.readline(people + 2 * HEADER_BYTES)
        file.seek(max(size - HEADER_BYTES, 0))
        last = file.read()
    listed = f"{ind_file.name} lists {people:,} people and {snp_file.name} {snps:,} SNPs"
    if header := _HEADER.match(first):
        if (int(header[2]), int(header[3])) != (people, snps):
            raise ValueError(
                f"{geno} holds {int(header[2]):,} people and {int(header[3]):,} SNPs, but {listed}; use the "
                "files made with it."
            )
        _check_order(geno, listing, *(int(own or b"0", 16) for own in header.group(4, 5)))
        layout = header[1].decode()
        row_bytes = -(-snps // 4) if layout == "TGENO" else max(-(-people // 4), HEADER_BYTES)
        offset, rows = (HEADER_BYTES, people) if layout == "TGENO" else (row_bytes, snps)
    elif not first.strip().isdigit():
        raise ValueError(
            f"{geno} is not EIGENSTRAT: it starts with neither GENO, TGENO nor a line of digits."
        )
    elif len(first.strip()) != people:
        raise ValueError(
            f"{geno}, line 1: it does not have a digit for each person, as {listed}; use the files made "
            "with it."
        )
    else:  # the last line may lack its end, or have blank ones after it
        layout = "text"
        offset = 0
        row_bytes = len(first)
        rows = snps
        size += row_bytes - people - (len(last) - len(last.rstrip()))
    if size != offset + rows * row_bytes:
        raise ValueError(
            f"{geno} has {size:,} bytes, but {listed}, which make {offset + rows * row_bytes:,}; it is cut "
            "short, or was not made with those files."
        )
    return _GenoMatrix(layout, offset, row_bytes)


def _check_order(geno: FilePath, listing: _Listing, of_people: int, of_snps: int) -> None:
    """The header's hashes of the names show a .ind or .snp file that was sorted or replaced afterwards."""
    snp_file, ind_file, ids, _ = listing
    if not (of_people or of_snps):
        return
    same = (
        names_hash(["\n".join(ids).encode()]) == of_people,
        names_hash(byte_chunks(snp_file, LineSpan())) == of_snps,
    )
    if not any(same):  # then the program that wrote the file has hashes of its own
        log.warning(
            "The hashes in %s are not AdmixTools', so the order of people and SNPs is not checked.", geno
        )
    elif not all(same):
        raise ValueError(
            f"The names in {snp_file if same[0] else ind_file}, or their order, have changed since {geno} "
            "was made; use the original, or if only names changed, make the set again with convertf and "
            "hashcheck: NO."
        )


def names_hash(chunks: Iterable[bytes]) -> int:
    """AdmixTools' hash of the lines' first words: each a number in base 23, folded in by ×17 and XOR."""
    total = 0
    for chunk in chunks:
        text = np.frombuffer(b"\n" + chunk + b"\n", np.uint8)
        at = np.flatnonzero(text == ord("\n"))[:-1] + 1
        hashes = np.zeros(len(at), np.uint32)
        (begun, ended) = np.zeros((2, len(at)), bool)
        while not ended.all():  # a letter of every line at a time
            letters = text[at]
            ended |= (letters == ord("\n")) | (begun & (letters <= ord(" ")))
            inside = ~ended & (letters > ord(" "))
            hashes = np.where(
                inside, hashes * np.uint32(23) + letters.view(np.int8).astype(np.uint32), hashes
            )
            begun |= inside
            at += ~ended
        for own in hashes[begun].tolist():
            total = (total * 17 ^ own) & 0xFFFFFFFF
    return total


@dataclass(frozen=True, kw_only=True, eq=False)
class EigenstratSource(PanelSource):
    layout: str
    offset: int
    row_bytes: int

    def _copies(self, start: int, stop: int) -> np.ndarray:
        with open(self.path, "rb", buffering=0) as file:
            if self.layout == "TGENO":
                rows = np.empty((len(self.positions), -(-stop // 4) - start // 4), np.uint8)
                for row, person in zip(rows, self.positions.tolist(), strict=True):
                    file.seek(self.offset + person * self.row_bytes + start // 4)
                    self._fill(file, row)
                unpacked = (rows.T.copy()[:, None] >> _SHIFTS[:, None]).reshape(-1, len(rows))
                codes = unpacked[start % 4 :][: stop - start] & 3
            else:
                rows = np.full((stop - start, self.row_bytes), ord("\n"), np.uint8)
                file.seek(self.offset + start * self.row_bytes)
                self._fill(file, rows, self.row_bytes - self.people if self.layout == "text" else 0)
                if self.layout == "text":
                    codes = self._digits(rows, start)
                else:
                    codes = rows.take(self.positions // 4, axis=1) >> _SHIFTS[self.positions % 4] & 3
        return 2 - codes.view(np.int8)

    def _fill(self, file: FileIO, array: np.ndarray, spare: int = 0) -> None:
        if (file.readinto(array.data) or 0) < array.size - spare:
            raise ValueError(f"{self.path} was cut short while it was being read; copy it again.")

    def _digits(self, rows: np.ndarray, start: int) -> np.ndarray:
        codes = rows.take(self.positions, axis=1) - np.uint8(ord("0"))
        if (bad := ((codes > 2) & (codes != 9)).any(axis=1) | (rows[:, -1] != ord("\n"))).any():
            problem = f"it should be {self.people:,} digits, each 0, 1, 2 or 9."
            raise line_error(self.path, start + int(np.argmax(bad)) + 1, problem)
        return codes
