"""Which rows are one locus, and which are one series."""

import numpy as np
import pandas as pd
import pytest

import pymc_wf as wf
from pymc_wf.readers.genomes.sync import sync_blocks
from pymc_wf.readers.tables.tidy import as_tidy

CROSSING = pd.DataFrame({"time": [0, 50, 0, 50], "n": 80, "count": [8, 70, 70, 8]})


@pytest.mark.parametrize(
    ("columns", "names"),
    [
        ({"Gene": "LCT", "SNP": list("aabb")}, ["a", "b"]),
        ({"locus": "LCT", "rsID": list("aabb")}, ["a", "b"]),
        ({"Chr": "2L", "Position": [5, 5, 7, 7]}, ["2L:5", "2L:7"]),
        ({"CHR": 1, "BP": [5, 5, 7, 7]}, ["1:5", "1:7"]),
        ({"ID": ["rs1", "rs1", "rs2", "rs2"]}, ["rs1", "rs2"]),
        ({"chrom": 1, "pos": 5, "ALT": list("GGTT")}, ["1:5:G", "1:5:T"]),
        ({"chrom": [1, 1, 2, 2]}, ["1", "2"]),
        ({"chrom": [1, 1, 2, 2], "pos": 5, "gene": "LCT"}, ["1:5", "2:5"]),
        ({"chrom": 1, "pos": [5, 5, 7, 7], "rsid": list("aabb")}, ["a", "b"]),
        ({"chrom": 1, "pos": [5, 5, 7, 7], "rsid": list("aa..")}, ["1:5", "1:7"]),
        ({"gene": list("gggh"), "snp": list("abaa")}, ["g:a", "g:b", "h:a"]),
    ],
)
def test_the_finest_identifier_names_the_locus(columns, names):
    table = as_tidy(CROSSING.assign(**columns), "generation")
    assert list(table["locus"].unique()) == names
    pd.testing.assert_frame_equal(as_tidy(table, "generation"), table)


@pytest.mark.parametrize(
    "table",
    [
        CROSSING.assign(Treatment=list("aabb"), time=[0, 10, 20, 30], count=[8, 9, 70, 72]),
        CROSSING.assign(Treatment=["hot", "hot", "cold", "cold"]),
        CROSSING.assign(Treatment=[1, 1, 2, 2], replicate=1),
        CROSSING.assign(Treatment=list("aabb"), time=[0, 20, 10, 30], count=[8, 9, 70, 72]),
        pd.DataFrame(
            [
                (time, rep, rep < 3, 100, 50 + time * (4 if rep < 3 else -4) + rep)
                for rep in range(6)
                for time in (0, 5, 10)
            ],
            columns=["time", "rep", "Treatment", "n", "count"],
        ),
        pd.DataFrame(
            {
                "time": range(200),
                "Treatment": ["a", "b"] * 100,
                "n": 1,
                "count": [0, 1, 0, 1, 0, 1, 1, 0] * 25,
            }
        ),
    ],
    ids=["one after another", "crossing", "numbered", "in turn", "of replicates", "individuals"],
)
def test_groups_that_disagree_are_not_pooled(table):
    with pytest.raises(ValueError, match="The column 'Treatment' parts the rows"):
        as_tidy(wf.read_table(table), "generation")
    assert len(as_tidy(table, "generation", used=["Treatment"])) == len(table)
    assert len(as_tidy(wf.read_table(table, ignore="treatment"), "generation")) == len(table)
    first = table["Treatment"][0]
    assert len(as_tidy(wf.read_table(table, select={"treatment": first}), "generation")) == len(table) / 2


def test_labels_that_make_no_difference_are_pooled_and_reported():
    rng = np.random.default_rng(3)
    for rows, dates, n in [(400, 400, 2), (400, 5, 1), (40, 8, 200), (12, 100, 1000)] * 8:
        time = rng.integers(dates, size=rows)
        count = rng.binomial(n, 1 / (1 + np.exp(-8 * (time / dates - 0.5))))
        labels = {"site": rng.choice(list("abcd"), rows), "period": 3 * time // dates}
        table = as_tidy(pd.DataFrame({"time": time, "n": n, "count": count} | labels), "generation")
        assert table.attrs["notes"][-1] == "Pooled as one series rows that differ in site, period."


def test_rows_of_two_alleles_are_refused():
    with pytest.raises(ValueError, match="count different alleles"):
        as_tidy(CROSSING.assign(allele=list("AAGG")), "generation")


def test_a_stream_is_checked_too(save):
    path = save("1\t5\tA\t70:8:0:0:0:0\t8:70:0:0:0:0\t8:70:0:0:0:0\t70:8:0:0:0:0\n", "a.sync")
    source = sync_blocks(path, CROSSING[["time"]].assign(food=list("aabb")))
    with pytest.raises(ValueError, match="'food' parts"):
        source.check_series()


def test_a_frame_is_read_as_a_file_is(save):
    path = save(
        "Gene,TIME,N,Count,Rep,Pool Size,Sex,Ancestry A\nx,3,50,2,1,20,male,25%\nx,9,NA,NA,1,20,?,0.5\n"
    )
    table = wf.read_table(path)
    assert table.to_dict("list") == {
        "locus": ["x", "x"], "time": [3, 9], "n": [50, 0], "count": [2, 0], "replicate": [1, 1],
        "pool_size": [20, 20], "sex": ["M", ""], "ancestry_A": [0.25, 0.5],
    }  # fmt: skip
    for frame in (
        pd.read_csv(path),
        pd.read_csv(path, dtype=str),
        pd.read_csv(path, index_col=[0, 1]),
        table,
    ):
        pd.testing.assert_frame_equal(as_tidy(frame, "generation"), table)


def test_bad_counts_can_be_left_for_a_scan_to_mark():
    table = CROSSING.assign(count=[1, 81, 0.5, "x"])
    with pytest.raises(ValueError, match="row 3: count is 'x'"):
        as_tidy(table, "generation")
    np.testing.assert_array_equal(
        as_tidy(table, "generation", keep_invalid=True)["count"], [1, 81, 0.5, np.nan]
    )
