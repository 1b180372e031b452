"""Genotype likelihoods, each locus's inheritance, and the tables of planned studies."""

import numpy as np
import pandas as pd
import pytest

import pymc_wf as wf
from pymc_wf.readers.samples import read_design
from pymc_wf.readers.tables.tidy import as_tidy
from tests.readers.genomes.test_vcf_fields import FIELDS, SAMPLES, text
from tests.readers.panels import write

COLUMNS = ["n", "count", "likelihood_0", "likelihood_1", "likelihood_2"]
NONE = [np.nan] * 3


@pytest.fixture
def read(save):
    def table(*records, samples=SAMPLES, **options):
        path = save(text(*records, declared=FIELDS | {"PL": "G,Integer", "GL": "G,Float"}), "a.vcf")
        return wf.read_vcf(path, samples, **{"likelihoods": True} | options)

    return table


def same(table, rows):
    np.testing.assert_allclose(table[COLUMNS].to_numpy(float), rows, rtol=1e-5)
    np.testing.assert_allclose(as_tidy(table, "generation")[COLUMNS].to_numpy(float), rows, rtol=1e-5)


def test_pl_and_gl(read):
    records = [
        "1 p G . . GT:PL 0/0:0,10,30 ./.:20,10,0 1:20,0",
        "2 q G . . GT:GL 0/1:-2,-1,-3 0/0:0,0,0 1/1:.",
        "3 r G . . GT:DP:FT:PL 0/0:0:.:0,3,9 0/0:4:bad:0,3,9 0/1:4:.:10,0,10",
    ]
    rows = [[2, 0, 1, 0.1, 0.001], [2, 2, 0.01, 0.1, 1], [1, 1, 0.01, 1, np.nan]]
    rows += [
        [2, 1, 0.1, 1, 0.01],
        [0, 0, *NONE],
        [2, 2, *NONE],
        [0, 0, *NONE],
        [0, 0, *NONE],
        [2, 1, 0.1, 1, 0.1],
    ]
    same(read(*records), rows)
    same(
        read(records[0], allele="REF"), [[2, 2, 0.001, 0.1, 1], [2, 0, 1, 0.1, 0.01], [1, 0, 1, 0.01, np.nan]]
    )
    plain = read(*records, likelihoods=False)
    assert "likelihood_0" not in plain and list(plain["n"][:3]) == [2, 0, 1]


def test_several_alleles_and_single_chromosomes(read):
    table = read("1 p G,T . . GT:PL 0/2:30,40,50,0,20,10 . .", samples=SAMPLES[:1])
    same(table, [[2, 0, 1, 0.01, 1e-5], [2, 1, 0.001, 1, 0.1]])
    table = read(
        "X:1 p G . . GT:PL" + " 1/1:30,10,0" * 3,
        samples=SAMPLES.assign(sex=list("MFF")),
        pseudo_haploid=["c"],
    )
    same(table, [[1, 1, 0.001, 1, np.nan], [2, 2, 0.001, 0.1, 1], [1, 1, 0.001, 1, np.nan]])


def test_an_imputed_file_gives_its_calls(read):
    table = read("1 p G . . GT:DS:PL" + " 0/1:1:0,0,0" * 3)
    assert "likelihood_0" not in table and list(table["count"]) == [1, 1, 1]
    assert "imputed" in table.attrs["notes"][0]


def test_calls_from_single_reads_are_not_taken_for_pseudo_haploid(read):
    records = [f"{i} . G . . GT:PL 0/0:0,3,30 1/1:30,3,0 0/0:0,3,30" for i in range(1, 100)]
    assert (read(*records)["n"] == 2).all()


@pytest.mark.parametrize(
    "content",
    [
        "time,likelihood_0,likelihood_1,likelihood_2\n0,0.5,0.05,0.005\n1,0.001,1,\n2,,,\n",
        "time;genotype;PL_0;PL_1;PL_2\n0;0/0;0;10;20\n1;.;30;0;NA\n2;.;.;.;.\n",
        'time,n,count,GL\n0,2,0,"0,-1,-2"\n1,1,1,"-3,0"\n2,0,0,.\n',
    ],
)
def test_likelihoods_in_a_table(save, content):
    same(
        wf.read_table(save(content), likelihoods=True),
        [[2, 0, 1, 0.1, 0.01], [1, 1, 0.001, 1, np.nan], [0, 0, *NONE]],
    )


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"n": 2, "count": 2, "PL": "0,10,20"}, "against the row's call"),
        ({"n": 9, "count": 2, "PL": "0,10,20"}, "each individual a row"),
        ({"PL": "0,x,20"}, "three numbers"),
        ({"GL": "0,10,20"}, "a GL 0 or less"),
        ({"likelihood_0": 1, "likelihood_1": None, "likelihood_2": 1}, "0, 1 and 2 copies"),
        ({"n": 2, "count": 2, "error_towards": 0.7}, "from 0 to 0.5"),
    ],
)
def test_bad_likelihoods_and_error_rates(columns, message):
    with pytest.raises(ValueError, match=message):
        wf.read_table(pd.DataFrame({"time": [0]} | columns), likelihoods=True)


def test_each_locus_says_how_it_is_inherited(tmp_path, read):
    records = [
        "chrX:1 p G . . GT 0/0 1/1 0/0",
        "X:2 q G . . GT 0/1 0/1 0/0",
        "MT:2 r G . . GT 0 1 0",
        "23:1 s G . . GT 0 1 0",
    ]
    table = read(*records, samples=SAMPLES.assign(sex="M"))
    assert list(as_tidy(table, "generation")["inheritance"][::3]) == ["X", "", "M", ""]
    path = write(tmp_path, "bed", np.array([[0, 2]] * 3), chrom="23")
    samples = pd.DataFrame({"id": ["s0", "s1"], "time": [0, 1]})
    assert set(wf.read_plink(path, samples)["inheritance"]) == {"X"}
    bim = path.with_suffix(".bim")
    bim.write_text(bim.read_text().replace("23\trs2", "29\trs2"))  # cattle
    assert set(wf.read_plink(path, samples)["inheritance"]) == {""}
    counts = wf.read_table(samples.assign(n=4, count=1, chrom="chrZ", inheritance="recessive"))
    assert counts.iloc[0][["inheritance", "inheritance_given"]].tolist() == ["Z", "recessive"]


def test_a_design_has_no_counts_and_may_lie_in_the_future(save):
    design = read_design(save("Year;N;Rep;Cage\n2100;40;1;a\n2110;60;1;b\n"), "year")
    assert design.to_dict("list") == {
        "time": [2100, 2110],
        "n": [40, 60],
        "replicate": [1, 1],
        "Cage": ["a", "b"],
    }
