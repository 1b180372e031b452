"""A table written in any style reads back the same, and one with a cell spoilt is refused or unchanged."""

import csv

import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import pymc_wf as wf
from pymc_wf.readers.tables.tidy import as_tidy

SEEDED = settings(
    max_examples=150, derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
DATES = {
    "plain": str,
    "BP": lambda bp: f"{bp} cal BP",
    "thousands": lambda bp: f"{bp:,} BP",
    "era": lambda bp: f"{bp - 1949} BC" if bp >= 1950 else f"AD {1950 - bp}",
    "error": lambda bp: f"{bp} ± 40",
    "range": lambda bp: f"{bp + 30}–{bp - 30} BP",
}
COUNTS = {
    "n": (["n", "count"], lambda n, count: [n, count]),
    "other": (["Count", "Other"], lambda n, count: [count, n - count]),
    "frequency": (["N", "Frequency"], lambda n, count: [n, f"{count / n:.4f}"]),
    "percent": (["n", "freq"], lambda n, count: [n, f"{100 * count / n:.1f}%"]),
}
SPOILT = ["#REF!", "#VALUE!", "=A1", "x", "1O", "12..3", "-9999", "1e999", "TRUE", "3 4", "<5", "5?", "\x00"]


@st.composite
def series(draw):
    """Rows of locus, years BP, n and count."""
    dates = draw(
        st.lists(st.integers(50, 4000).map(lambda half: 2 * half), min_size=2, max_size=4, unique=True)
    )
    sizes = st.integers(1, 300)
    loci = ["rs1", "MC1R", "007"][: draw(st.integers(1, 3))]
    return [(locus, date, n := draw(sizes), draw(st.integers(0, n))) for locus in loci for date in dates]


@st.composite
def written(draw):
    rows = draw(series())
    date, style = (
        DATES[draw(st.sampled_from(list(DATES)))],
        draw(st.sampled_from([*COUNTS, "wide", "paired"])),
    )
    if style in COUNTS:
        headings, cells = COUNTS[style]
        return rows, [
            ["SNP", "Time", *headings],
            *([locus, date(bp), *cells(n, count)] for locus, bp, n, count in rows),
        ]
    header, lines = ["locus"], {}
    for locus, bp, n, count in rows:
        if locus == rows[0][0]:
            header += [date(bp)] if style == "wide" else [f"n_{date(bp)}", f"count_{date(bp)}"]
        lines.setdefault(locus, [locus]).extend([f"{count}/{n}"] if style == "wide" else [n, count])
    return rows, [header, *lines.values()]


def read_back(path, cells, medium):
    cells = [[str(cell) for cell in row] for row in cells]
    if medium == "frame":
        source = pd.DataFrame(cells[1:], columns=cells[0])
    else:
        with open(source := path / "a.csv", "w", newline="", encoding="utf-8-sig") as file:
            csv.writer(file, delimiter=medium).writerows([["Table 1"], [], *cells])
    table = as_tidy(wf.read_table(source, time_unit="years_bp"), "years_bp")
    return list(table[["locus", "time", "n", "count"]].itertuples(index=False, name=None))


MEDIA = st.sampled_from([",", ";", "\t", "frame"])


@SEEDED
@given(written(), MEDIA)
def test_every_style_reads_back_the_same(tmp_path, table, medium):
    rows, cells = table
    assert read_back(tmp_path, cells, medium) == rows


@SEEDED
@given(written(), MEDIA, st.sampled_from(SPOILT), st.data())
def test_a_spoilt_cell_is_refused_or_changes_nothing(tmp_path, table, medium, junk, data):
    rows, cells = table
    row = data.draw(st.sampled_from(cells))
    row[data.draw(st.integers(1, len(row) - 1))] = junk
    try:
        found = read_back(tmp_path, cells, medium)
    except ValueError:
        return
    assert found == rows


@SEEDED
@given(
    st.lists(st.sampled_from([0, 1, 2, None]), max_size=12).map(lambda copies: [*copies, 0, 1, 2]),
    st.sampled_from(
        ["GG AG AA A", "c/c t/c t/t T", "WW Ww ww w", "G R A A", "N|N N|Z Z|Z Z", "0/0 0/1 1/1 1", "0 1 2 1"]
    ),
    st.sampled_from(["", "NA", "./.", "XX", "ND", "?"]),
    st.sampled_from([None, *SPOILT[:3], "QQ", "7", "A/G/T"]),
)
def test_every_spelling_of_genotypes_reads_back_the_same(copies, style, missing, junk):
    *spelt, allele = style.split()
    calls = [missing if own is None else spelt[own] for own in copies]
    table = pd.DataFrame({"time": range(len(calls)), "genotype": calls})
    if junk:
        with pytest.raises(ValueError, match="genotype is"):
            wf.read_table(pd.concat([table, table[:1].assign(genotype=junk)]), allele=allele)
    else:
        found = wf.read_table(table, allele=allele)
        assert [count if n else None for n, count in zip(found["n"], found["count"], strict=True)] == copies
