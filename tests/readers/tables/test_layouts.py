"""The layouts that laboratories publish, and the one message that a table gets if it cannot be read."""

import numpy as np
import pandas as pd
import pytest

import pymc_wf as wf
from pymc_wf.readers.tables.tidy import as_tidy

LINEAGE = {"lineage_column": "type", "allele": "new"}
# Each holds 5, 16 and 30 of 40.
LAYOUTS = {
    "genotypes": (
        "gen,AA,Aa,aa,N\n0,16,3,1,20\n4,8,8,4,20\n8,1,8,11,20",
        {"genotype_counts": ["AA", "Aa", "aa"]},
    ),
    "lineages": (
        "gen,type,reads\n0,new,5\n0,old,35\n4,new,16\n4,old,20\n4,odd,4\n8,old,10\n8,new,30",
        LINEAGE,
    ),
    "lineages with totals and names": (
        "gen,type,clade,count\n0,new,B,5\n0,old,A,35\n0,Total,,40\n4,new,B,16\n4,old,A,24\n4,Total,,40\n"
        "8,new,B,30\n8,old,A,10\n8,Total,,40",
        LINEAGE,
    ),
    "a lineage named as if a total": (
        "gen,type,count\n0,new,5\n0,old,34\n0,All black,1\n4,new,16\n4,old,24\n8,new,30\n8,old,10",
        LINEAGE,
    ),
    "some lineages of n": ("gen,type,count,n\n0,new,5,40\n0,old,9,40\n4,new,16,40\n8,new,30,40", LINEAGE),
    "measured": ("gen,n,freq\n0,40,0.1171\n4,40,0.4093\n8,40,0.7422", {}),
    "one size": ("gen,freq\n0,0.125\n4,0.4\n8,0.75", {"sample_size": 40}),
    "fractional": ("gen,n,count\n0,40.2,4.75\n4,40,16.5\n8,39.9,30.1", {}),
    "strands": (
        "gen,a+,a-,r+,r-\n0,2,3,20,15\n4,8,8,12,12\n8,30,0,1,9",
        {"count_column": "a+ + a-", "other_column": "r+ + r-"},
    ),
    "depths": ("pos, P-value, AC:0, DP:0, AC:4, DP:4, AC:8, DP:8\n7, 0.2, 5.0, 40.0, 16, 40, 30, 40", {}),
    "allele depths": ("snp,AD_t0,DP_t0,AD_t4,DP_t4,AD_t8,DP_t8\nx,5,40,16,40,30,40", {}),
    "row names": ('"gen" "n" "count"\n"7" 0 40 5\n"9" 4 40 16\n"12" 8 40 30', {}),
    "bare row names": ("gen\tn\tcount\n1\t0\t40\t5\n2\t4\t40\t16\n3\t8\t40\t30", {}),
    "row names in a CSV": ('"","snp","X0","X4","X8"\n"1","x","5/40","16/40","30/40"', {}),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_counts(save, layout):
    text, options = LAYOUTS[layout]
    table = wf.read_table(save(text + "\n"), **options)
    assert table[["time", "n", "count"]].to_numpy().tolist() == [[0, 40, 5], [4, 40, 16], [8, 40, 30]]
    pd.testing.assert_frame_equal(as_tidy(table, "generation"), table)


def test_wide_replicates(save):
    headings = ",".join(
        f"F{gen}.R{rep}.{word}" for rep in (1, 2) for gen in (0, 15) for word in ("freq", "cov")
    )
    table = wf.read_table(save(f"chr,pos,{headings}\n2L,9,0.1,50,0.5,40,0.2,30,NA,0\n"))
    assert table[["replicate", "time", "n", "count"]].to_numpy().tolist() == [
        [1, 0, 50, 5], [1, 15, 40, 20], [2, 0, 30, 6], [2, 15, 0, 0],
    ]  # fmt: skip


def test_lineages_in_regions_and_as_single_sequences():
    rows = pd.MultiIndex.from_product([[0, 4], [1, 2], ["new", "old"]], names=["time", "plot", "type"])
    table = wf.read_table(rows.to_frame(index=False).assign(count=[1, 9, 2, 5, 7, 3, 8, 8]), **LINEAGE)
    assert table[["plot", "n", "count"]].to_numpy().tolist() == [
        [1, 10, 1],
        [2, 7, 2],
        [1, 10, 7],
        [2, 16, 8],
    ]
    table = wf.read_table(
        pd.DataFrame({"time": [0, 0, 0, 4], "type": ["old", "old", None, "new"]}), **LINEAGE
    )
    assert (list(table["n"]), list(table["count"])) == ([1, 1, 0, 1], [0, 0, 0, 1])


@pytest.mark.parametrize(
    ("columns", "allele"),
    [
        ({"time": [0] * 5 + [9] * 4, "form": list("TTCTTCCTC")}, "C"),
        ({"time": [0, 0, 9, 9], "form": ["dark", "pale"] * 2, "number": [1, 4, 3, 1]}, "dark"),
        ({"time": [0, 9], "form": [1, 3], "n": [5, 4]}, None),
    ],
)
def test_a_dominant_morph_has_the_likelihood_of_a_phenotype(columns, allele):
    table = as_tidy(
        wf.read_table(pd.DataFrame(columns), phenotype_column="form", allele=allele), "generation"
    )
    x = np.where(table["time"] == 0, 0.2, 0.7)
    genotypes = np.column_stack([(1 - x) ** 2, 2 * x * (1 - x), x**2])
    seen = (table.filter(like="likelihood").to_numpy() * genotypes).sum(axis=1)
    assert seen.prod() == pytest.approx(0.36 * 0.64**4 * 0.91**3 * 0.09)


def test_what_was_not_measured_is_missing_and_noted(save):
    for text, options in [
        ("gen,n,freq\n0,40,0.5\n4,40,FAILED\n", {}),
        ("gen,n,count\n0,40,20\n4,40,NA\n", {}),
        ("gen,a,b,c\n0,5,10,5\n4,9,NA,11\n", {"genotype_counts": list("abc")}),
    ]:
        table = wf.read_table(save(text), **options)
        assert list(table["n"]) == [40, 0] and "as missing (line 3)" in table.attrs["notes"][0]


def test_genotype_counts_of_males_on_x():
    table = pd.DataFrame({"time": 0, "chrom": "X", "sex": ["M", "F"], "a": 4, "b": [0, 3], "c": 2})
    found = wf.read_table(table, genotype_counts=list("abc"))
    assert (list(found["n"]), list(found["count"])) == ([6, 18], [2, 7])


def test_a_week_is_its_thursday():
    weeks = pd.DataFrame({"time": ["2020-W53", "2021W01", "2021-W02-1"], "n": 9, "count": 1})
    days = weeks.assign(time=["2020-12-31", "2021-01-07", "2021-01-11"])
    assert list(wf.read_table(weeks)["time"]) == list(wf.read_table(days)["time"])


def test_columns_are_ignored_by_pattern(save):
    path = save("time,n,count,note a,note b,site\n0,9,1,x,y,z\n")
    assert list(wf.read_table(path, ignore="note*"))[4:] == ["site"]
    assert list(wf.read_table(path, ignore="*")) == ["locus", "time", "n", "count"]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (
            "Week;Area;yes;total\n2021-W01;N;1;20\n",
            {},
            r"`time_column` \(it could be 'Week'\).*`n_column` \(it could be 'total'\).*could be 'yes'",
        ),
        ("gen,frequency\n0,0.2\n", {}, "no column gives n.*`sample_size`"),
        ("gen,WW,WM,MM\n0,1,2,3\n", {}, "'WW', 'WM', 'MM' count individuals.*`genotype_counts`"),
        ("gen,variant,seqs\n0,a,3\n", {}, "'variant' names a lineage.*`lineage_column`"),
        ("gen,colour\n0,dark\n", {}, "'colour' holds a morph.*`phenotype_column`"),
        ("gen,call\n0,A/G\n", {}, "'call' holds genotypes"),
        ("Days,n,count\n0,9,1\n", {"time_column": "Day"}, r"called 'Day' \(`time_column`\); is it 'Days'"),
        (
            "gen,year,n,count,rep,repl\n0,1,9,1,1,1\n",
            {},
            "could each be the time.*could each be the replicate",
        ),
        ("gen,morph\n0,C\n0,T\n", {"genotype_column": "morph", "allele": "C"}, "`phenotype_column` instead"),
        ("gen,type,seqs\n0,new,3\n0,old,4\n", LINEAGE, r"`count_column` \(it could be 'seqs'\)"),
        ("gen,type,count\n0,B,3\n0,old,4\n", LINEAGE, "are B, old; `allele` is 'new', which is none"),
        ("gen,type,count\n0,new,3\n0,old,4\n0,new,3\n", LINEAGE, "line 4.*earlier row"),
        ("gen,type,count\n0,new,\n0,old,4\n", LINEAGE, "write 0 if none"),
        ("gen;type;Sequences\n0;new;1.000\n0;old;4\n", LINEAGE, "state `decimal`"),
        ("gen;a;b;c\n0;1.000;1;5\n", {"genotype_counts": list("abc")}, "state `decimal`"),
        ("gen,a,b,c\n0,5,NA,5\n", {"genotype_counts": list("abc")}, "`phenotype_column`"),
        ("gen,a,b,c\n0,5,1,5\n", {"genotype_counts": ["a", "b"]}, "name three columns"),
        ("gen,n,count\n0,40,0.2\n4,40,0.7\n", {}, "`frequency_column`"),
        ("gen,n,count\n0,1.200,1.100\n", {}, "may set off thousands"),
        ("gen,n,count\n0,5,20,1\n4,5,20,9\n", {}, "4 cells under a header of 3"),
        ("time,n,count\n2021-W53,9,1\n", {}, "no ISO week 53"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_one_message_says_what_to_do(save, text, options, message):
    with pytest.raises(ValueError, match=message):
        wf.read_table(save(text), **options)


def test_every_column_that_disagrees_is_named_at_once():
    table = pd.DataFrame(
        {"time": [0, 9] * 2, "n": 80, "count": [8, 70, 70, 8], "a": list("xxyy"), "b": list("uuvv")}
    )
    with pytest.raises(ValueError, match=r"column 'a' parts.*So do 'b'"):
        as_tidy(table, "generation")


def test_a_covariate_with_decimal_commas_or_gaps_is_numbers(save):
    table = wf.read_table(save("time;n;count;Latitude\n0;9;1;51,5\n4;9;2;NA\n"))
    np.testing.assert_array_equal(table["Latitude"], [51.5, np.nan])
