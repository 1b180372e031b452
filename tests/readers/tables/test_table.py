import pandas as pd
import pytest

import pymc_wf as wf

CLEAN = "locus,time,n,count\nA,2500.5,10,1\nA,100,20,15\nB,100,8,0\n"
EXPECTED = {"locus": ["A", "A", "B"], "time": [2500.5, 100, 100], "n": [10, 20, 8], "count": [1, 15, 0]}

AS_SAVED = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", "   "),
    "padded": CLEAN.replace(",", " , "),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "byte-order mark": "\ufeff" + CLEAN,
    "windows": CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "empty rows": CLEAN.replace("\n", "\n\n,,,\n"),
    "empty columns": CLEAN.replace("\n", ",,\n"),
    "title": "Table S1, counts by time\n\n" + CLEAN,
    "capitals": CLEAN.replace("locus,time,n,count", "Gene,TIME,N,Count"),
    "thousands": CLEAN.replace("2500.5", '"2,500.5"'),
    "whole floats": CLEAN.replace(",15", ",15.0"),
    "column order": "count,n,time,locus\n1,10,2500.5,A\n15,20,100,A\n0,8,100,B\n",
    "both alleles": "locus,time,count,other\nA,2500.5,1,9\nA,100,15,5\nB,100,0,8\n",
}


@pytest.mark.parametrize("form", AS_SAVED)
def test_every_way_of_saving_gives_one_table(save, form):
    assert (
        wf.read_table(save(AS_SAVED[form])).drop(columns="other", errors="ignore").to_dict("list") == EXPECTED
    )


def test_compression_and_a_stated_encoding(save):
    assert wf.read_table(save(CLEAN, "a.csv.gz")).to_dict("list") == EXPECTED
    path = save(CLEAN, encoding="utf-16")
    assert wf.read_table(path, encoding="utf-16").to_dict("list") == EXPECTED
    with pytest.raises(ValueError, match="state its `encoding`"):
        wf.read_table(path)


def test_workbooks(tmp_path):
    path = tmp_path / "book.xlsx"
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"Notes": ["none"]}).to_excel(book, sheet_name="About")
        pd.DataFrame(EXPECTED).to_excel(book, sheet_name="Counts", startrow=3, startcol=1, index=False)
    assert wf.read_table(path).to_dict("list") == EXPECTED
    with pd.ExcelWriter(path, mode="a") as book:
        pd.DataFrame(EXPECTED)[:1].to_excel(book, sheet_name="More", index=False)
    with pytest.raises(ValueError, match="Counts, More; choose one with `sheet`"):
        wf.read_table(path)
    assert len(wf.read_table(path, sheet="More")) == 1


def test_named_columns_ranges_and_extras(save):
    path = save("Id,From,To,Chromosomes,Derived,Rep\n007,900,700,2,1,1\n008,300,300,NA,NA,2\n")
    names = {"time_oldest": "from", "time_youngest": "to", "n": "chromosomes", "count": "derived"}
    table = wf.read_table(path, **{f"{role}_column": name for role, name in names.items()})
    assert table.to_dict("list") == {
        "locus": ["series"] * 2, "time": [800, 300], "n": [2, 0], "count": [1, 0], "replicate": [1, 2],
        "time_oldest": [900, 300], "time_youngest": [700, 300], "Id": ["007", "008"],
    }  # fmt: skip


@pytest.mark.parametrize(
    ("calls", "options", "n", "count"),
    [
        (["0", "1", "2", "NA"], {}, [2, 2, 2, 0], [0, 1, 2, 0]),
        (["0/0", "0|1", "1", "./."], {}, [2, 2, 1, 0], [0, 1, 1, 0]),
        (["AA", "a/g", "GN", "NN"], {"allele": "G"}, [2, 2, 1, 0], [0, 1, 1, 0]),
        (["0", "2", "2", ""], {"pseudo_haploid": True}, [1, 1, 1, 0], [0, 1, 1, 0]),
        (["0", "1", "1", ""], {"pseudo_haploid": True}, [1, 1, 1, 0], [0, 1, 1, 0]),
    ],
)
def test_genotypes(save, calls, options, n, count):
    table = wf.read_table(save("time,genotype\n" + "".join(f"5,{call}\n" for call in calls)), **options)
    assert (list(table["n"]), list(table["count"])) == (n, count)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN + "B,50,10,12\n", "line 5: count is '12' but n is 10"),
        (CLEAN + "B,50,10,0.4\n", "line 5: count is '0.4'; give a whole number"),
        (CLEAN + "B,50,-3,0\n", "line 5: n is '-3'"),
        (CLEAN + "\nB,500 BC,10,1\n", "line 6: time is '500 BC'"),
        (CLEAN + "B,50,10,\n", "line 5: count is empty"),
        (CLEAN + ",50,10,1\n", "line 5: locus is empty"),
        (CLEAN + "b,50,10,1\n", "line 5: locus is 'b' but 'B'"),
        (CLEAN + "B,1,500,10,1\n", "line 5: 5 cells"),
        (CLEAN + '"B,50,10,1\nB,40,10,1\n', "line 5: a quotation mark"),
        (CLEAN + "Total,2700.5,38,16\n", "line 5: 'Total' marks a row of totals"),
        (CLEAN + "B\t2,50,10,1\n", "line 5: locus is .* hidden character"),
        ("time;n;count\n1.500;10;1\n", "line 2: time is '1.500'.*state `decimal`"),
        ("when,n,count\n1,2,1\n", "`time_column`.*The line has: when, n, count"),
        ("time,n,count,N\n1,2,1,3\n", "twice"),
        ("time,n,count\n", "no rows"),
        ("", "empty"),
        ("time,genotype\n1,0\n2,1\n", "all 0 or 1"),
        ("time,genotype\n1,AG\n", "`allele`"),
        ("time,genotype\n" + "1,0/0\n2,1/1\n" * 150, "Are they pseudo-haploid"),
    ],
    ids=lambda value: value[-24:],
)
def test_a_fault_names_its_place(save, text, message):
    with pytest.raises(ValueError, match=f"series.csv.*{message}"):
        wf.read_table(save(text))


@pytest.mark.parametrize(
    "text",
    [
        "snp,F0,F10\nA,1/10,15 of 20\nB,,0/8\n",
        "snp,n_F0,count_F0,F10 n,F10 count\nA,10,1,20,15\nB,NA,NA,8,0\n",
        "snp;time;n;frequency\nA;0;10;0,1\nA;10;20;0,75\nB;0;;\nB;10;8;0\n",
        "snp,time,n,Frequency (%)\nA,0,10,10\nA,10,20,75\nB,0,0,\nB,10,8,0\n",
    ],
)
def test_wide_tables_and_frequencies(save, text):
    assert wf.read_table(save(text))[["locus", "time", "n", "count"]].to_dict("list") == {
        "locus": list("AABB"), "time": [0, 10, 0, 10], "n": [10, 20, 0, 8], "count": [1, 15, 0, 0],
    }  # fmt: skip


def test_a_wide_table_with_one_sample_size(save):
    for cells in ("5,15", "0.25,0.75"):
        assert list(wf.read_table(save(f"snp,n,1990,2000\nA,20,{cells}\n"))["count"]) == [5, 15]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("snp,0,10\nA,0.1,0.4\n", "no sample sizes"),
        ("snp,0,10,2O\nA,1/9,2/9,3/9\n", "'2O' is not a date"),
        ("time,n,frequency\n1,10,0.35\n", "no count out of n = 10"),
        ("time,n,frequency\n1,10,30\n", "from 0 to 1"),
        ("time,n,count,other\n1,10,8,12\n", "less than count and other"),
        ("time;n;count;pool_size\n1;10;1;1.000\n", "pool_size is '1.000'"),
        ("time,n,count,pool_size\n1,10,1,1.000\n", "pool_size is '1.000'"),
        ("time,n,count,pool_size\n1,10,1,\n", "pool_size is empty"),
        ("time,n,count,sex\n1,1,1,0\n2,1,1,1\n", "either sex"),
    ],
)
def test_columns_that_change_the_meaning_are_checked(save, text, message):
    with pytest.raises(ValueError, match=message):
        wf.read_table(save(text))
