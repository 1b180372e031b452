"""No chromosome is counted twice, and separate samples that happen to agree are all kept."""

import numpy as np
import pandas as pd
import pytest

import pymc_wf as wf
from pymc_wf.readers.tables.tidy import as_tidy

NORTH = pd.DataFrame({"time": [0, 5, 10, 15], "n": [80, 64, 90, 72], "count": [12, 20, 41, 50]})
SOUTH = pd.DataFrame({"time": [0, 5, 10, 15], "n": [50, 44, 38, 66], "count": [9, 12, 19, 44]})
BOTH = NORTH.assign(n=NORTH["n"] + SOUTH["n"], count=NORTH["count"] + SOUTH["count"])


def sums(table):
    return table.groupby("time")[["n", "count"]].sum().to_numpy().tolist()


def stacked(column, **tables):
    return pd.concat([table.assign(**{column: name}) for name, table in tables.items()], ignore_index=True)


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        (pd.concat([NORTH, NORTH]), NORTH),
        (stacked("feature", a=NORTH, b=NORTH, c=NORTH), NORTH),
        (pd.concat([NORTH, NORTH]).assign(row=range(8)), NORTH),
        (stacked("site", n=NORTH, s=SOUTH).merge(pd.DataFrame({"cds": ["x", "y"]}), how="cross"), BOTH),
        (pd.concat([stacked("site", n=NORTH, s=SOUTH), NORTH.assign(site="n")]), BOTH),
    ],
    ids=["twice over", "for each gene", "numbered", "two samples for each gene", "one site twice"],
)
def test_copies_are_left_out(table, expected):
    found = as_tidy(table, "generation")
    assert sums(found) == sums(expected)
    assert "repeat the counts" in found.attrs["notes"][0]


def test_copies_at_some_loci_and_true_pairs_at_others():
    table = stacked("locus", a=stacked("cds", x=BOTH, y=BOTH), b=stacked("cds", x=NORTH, y=SOUTH), c=BOTH)
    assert [sums(rows) for _, rows in wf.read_table(table).groupby("locus")] == [sums(BOTH)] * 3


def test_one_row_pasted_twice_is_asked_about(save):
    table = pd.concat([NORTH, NORTH[2:3]])
    with pytest.raises(ValueError, match=r"line 6: the counts are those of an earlier row.*column `sample`"):
        wf.read_table(save(table.to_csv(index=False)))
    assert len(wf.read_table(save(table.assign(sample=list("abcde")).to_csv(index=False)))) == 5


def test_a_person_listed_twice_among_counts_is_refused(save):
    people = pd.DataFrame({"id": list("abcdefa"), "time": [1, 2, 3, 4, 5, 6, 1], "n": 1, "count": 1})
    with pytest.raises(ValueError, match=r"line 8: .* an earlier row"):
        wf.read_table(save(people.to_csv(index=False)))


@pytest.mark.parametrize("column", ["region", "replicate", None])
@pytest.mark.parametrize(
    ("name", "unassigned"), [("Total", 0), ("Ruritania", 0), ("Ruritania", 2), ("All", 40)]
)
def test_totals_are_left_out(save, column, name, unassigned):
    if column is None and unassigned > 2:
        return  # without its name, such a row cannot be told from a third sample
    total = BOTH.assign(n=BOTH["n"] + unassigned)
    table = stacked(column or "region", north=NORTH, south=SOUTH, **{name: total})
    table["percent"] = (100 * table["count"] / table["n"]).round(1).astype(str) + "%"
    found = wf.read_table(save(table.to_csv(index=False)), ignore=() if column else "region")
    assert sums(found) == sums(BOTH)
    assert "total the others" in found.attrs["notes"][-1]


def test_totals_within_each_treatment_and_a_total_that_is_selected():
    regions = stacked("region", north=NORTH, south=SOUTH, country=BOTH)
    table = stacked("food", a=regions, b=regions.assign(count=regions["n"] - regions["count"]))
    assert set(wf.read_table(table)["region"]) == {"north", "south"}
    assert sums(wf.read_table(regions, select={"region": "country"})) == sums(BOTH)


def test_separate_samples_are_not_taken_for_copies_or_totals():
    rng = np.random.default_rng(1)
    for sizes in [(40, 40), (60, 30, 30), (2, 2, 2), (4, 2, 2), (500, 250, 250)]:
        for loci in (1, 1, 1, 1, 300):
            cells = pd.MultiIndex.from_product([range(loci), range(4), range(len(sizes))])
            table = cells.to_frame(index=False, name=["locus", "time", "site"])
            table["n"] = np.array(sizes)[table["site"]]
            table["count"] = rng.binomial(table["n"], rng.beta(0.3, 0.6, loci)[table["locus"]])
            assert len(wf.read_table(table)) == len(table)


@pytest.mark.parametrize("column", ["replicate", "treatment"])
def test_a_base_sample_under_each_series_stands(column):
    later = {name: NORTH.assign(count=NORTH["count"] + np.arange(4) * i) for i, name in enumerate("abcdef")}
    assert len(as_tidy(wf.read_table(stacked(column, **later)), "generation", used=[column])) == 24
