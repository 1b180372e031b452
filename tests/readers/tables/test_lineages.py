"""Tables of many lineages, in each layout, and with each usual fault."""

import numpy as np
import pandas as pd
import pytest

from pymc_wf.readers.tables.features import read_features
from pymc_wf.readers.tables.lineages import read_lineages

LONG = "lineage,time,count\nA,0,5\n1.10,0,7\nA,4,9\n1.10,4,3\n1.1,4,2\n"


@pytest.fixture
def read(tmp_path):
    def read_text(text, time_unit="generation", **options):
        (tmp_path / "counts.csv").write_text(text)
        return read_lineages(tmp_path / "counts.csv", time_unit, **options)

    return read_text


@pytest.mark.parametrize(
    "text",
    [
        LONG,
        "Sequences;Variant;Generation\n9;A;4\n3;1.10;4\n2;1.1;4\n5;A;0\n7;1.10;0\n0;Z;0\n0;A;9\n",
        "clade\ttime\tn\nA\t0\t5\n1.10\t0\t7\nA\t4\t9\n1.10\t4\t3\n1.1\t4\t2\n",
        ",barcode,gene,t0,t4,total\n0,A,x,5,9,14\n1,1.10,y,7,3,10\n2,1.1,y,0,2,2\n",
        '"",0,4\nA,5,9\n1.10,7,3\n1.1,0,2\n',
        "week,A,1.10,1.1,total\n0,5,7,,12\n4,9,3,2,14\n",
    ],
)
def test_every_layout_gives_one_table(read, text):
    table = read(text)
    [population] = table.populations
    assert table.lineages == ["A", "1.10", "1.1"]
    assert population.dates.tolist() == [0, 4]
    assert population.counts.tolist() == [[5, 9], [7, 3], [0, 2]]


def test_a_bare_matrix_and_data_frames(read):
    assert read("5,9\n7,3\n", times=[0, 4]).populations[0].counts.tolist() == [[5, 9], [7, 3]]
    wide = pd.DataFrame(
        [[5, 9], [7, 3]], index=["A", "B"], columns=pd.to_datetime(["2021-01-01", "2021-01-08"])
    )
    for frame in (wide, wide.T):
        table = read_lineages(frame, "day")
        assert (table.lineages, table.calendar, table.time_unit) == (["A", "B"], True, "year")
        np.testing.assert_allclose(table.populations[0].dates, [2021, 2021 + 7 / 365])


def test_the_alleles_of_one_locus_with_what_n_leaves(read):
    text = "locus,allele,time,count,n\nx,A,9,5,10\nx,C,9,3,10\nx,A,2,9,10\nx,C,2,1,10\ny,T,9,1,1\n"
    table = read(text, "years_bp", locus="x")
    assert table.populations[0].dates.tolist() == [9, 2]
    assert table.populations[0].counts.tolist() == [[5, 9], [3, 1], [2, 0]]
    with pytest.raises(ValueError, match="several loci"):
        read(text)


def test_groups_and_replicates(read):
    rows = [f"{k},{t},1,{g},{r}" for k in "AB" for t in (0, 1) for g in ("hot", "cold") for r in (1, 2)]
    text = "\n".join(["lineage,time,count,treatment,replicate", *rows])
    names = [own.name for own in read(text, by="treatment").populations]
    assert names == ["hot:1", "hot:2", "cold:1", "cold:2"]
    with pytest.raises(ValueError, match="again for the same date"):
        read(text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (LONG + "B,4,-1\n", "line 7.*from 0"),
        (LONG + "B,4,0.5\n", "line 7.*whole number"),
        (LONG + "B,4,\n", "line 7"),
        (LONG + "B,,3\n", "its date"),
        (LONG + "a,8,1\n", "spell it one way"),
        (LONG + "Omicron 21K,0,1\nOmicron_21K,4,1\n", "spell it one way"),
        (LONG + "Total,0,12\nB,0,1\n", "row of totals"),
        ("lineage,time,count\nA,0,5\nA,4,9\nB,4,0\n", "two are needed"),
        ("lineage,time,count\nA,0,5\nB,0,9\nB,4,0\n", "one date only"),
        ("time,n,count\n0,10,5\n4,10,6\n", "header needs"),
        ("lineage,0,4,late\nA,1,2,3\nB,1,2,3\n", "'late' holds numbers"),
        ("lineage,0,,8\nA,1,2,3\nB,1,2,3\n", "'' holds numbers"),
        ("time,name,value\n0,A,2\n0,B,3\n", "'name' holds no counts"),
        ("157,167,104\n117,66,48\n", "`times`"),
    ],
)
def test_faults_are_named(read, text, message):
    with pytest.raises(ValueError, match=message):
        read(text)


def test_features_in_each_form():
    wide = pd.DataFrame({"x": [1, 0, 1], "y": [1, 0, 0], "all": 1}, index=["B", "A", "C"])
    long = pd.DataFrame({"lineage": list("ABBC"), "mutation": [None, "x", "y", "x"]})
    for given in (wide, long, {"A": [], "B": ["x", "y"], "C": "x"}):
        assert read_features(given, ["A", "B", "C"]).to_numpy().tolist() == [[0, 0], [1, 1], [1, 0]]
