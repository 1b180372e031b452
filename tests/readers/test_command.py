"""The command's reading options reach the readers."""

import io
import sys

import numpy as np
import pytest

import pymc_wf as wf
from pymc_wf.cli import main
from pymc_wf.cli.parser import make_parser
from pymc_wf.cli.reading import read_data
from tests.readers.panels import write


def read(*words):
    model = ["--ne", "100", "--time-unit", "years_bp", "--generation-time", "25", "--out", "out.csv"]
    return read_data(make_parser().parse_args(["scan", *map(str, words), *model]))


@pytest.mark.parametrize("layout", ["TGENO", "bed", "pgen", "vcf"])
def test_a_genome_file_is_known_by_its_ending(tmp_path, save, layout):
    path = write(tmp_path, layout, np.array([[0, 2, 2, 1]]))
    people = save("id,time,Place name\ns0,50 BC,New York\ns1,AD 950,Leeds\ns2,9,Hull\ns3,0,Leeds\n")
    chosen = ["--select", "place=New York", "place=Leeds", "--pseudo-haploid", "s0", "s1"]
    [block], samples = read(
        path, "--samples", people, "--allele", "A2" if layout == "bed" else "REF", *chosen
    )
    assert (list(samples["time"]), block.n.tolist(), block.count.tolist()) == (
        [1999, 1000, 0],
        [[1, 1, 2]],
        [[1, 0, 1]],
    )


def test_a_named_column_of_pool_sizes_is_read_by_the_same_rules(save):
    path = save("time;n;count;Flies\n9;10;1;1.000\n0;10;4;2.000\n")
    assert list(read(path, "--pool-size", "Flies", "--decimal", ",")[0]["Flies"]) == [1000, 2000]
    with pytest.raises(ValueError, match="state `decimal`"):
        read(path, "--pool-size", "Flies")


@pytest.mark.parametrize(("name", "message"), [("a.bim", "give the .bed file"), ("a.bed", "with `samples`")])
def test_a_wrong_file_is_named_as_such(name, message):
    with pytest.raises(ValueError, match=message):
        read(name)


def test_eigenstrat_files_that_end_in_txt(tmp_path, save):
    write(tmp_path, "text", np.array([[0, 1]]))
    for ending in ("geno", "snp", "ind"):
        (tmp_path / f"a.{ending}").rename(tmp_path / f"a.{ending}.txt")
    [block], _ = read(tmp_path / "a.geno.txt", "--samples", save("id,time\ns0,9\ns1,0\n"))
    assert block.count.tolist() == [[0, 1]]


def test_read_shows_what_was_understood_and_writes_it(tmp_path, save, capsys):
    path = write(tmp_path, "vcf", np.array([[0, 2, 1, -1], [2, 2, 0, 0]]), chrom="X")
    people = save("id,time,sex,Batch\ns0,9,M,a\ns1,9,F,a\ns2,0,F,b\ns3,0,F,b\n")
    out = tmp_path / "tidy.csv"
    words = ["read", str(path), "--samples", str(people), "--out", str(out)]
    assert main(words) == 0
    shown = capsys.readouterr().out
    for fact in (
        "2: rs0, rs1",
        "from 0 to 9",
        "G, against A",
        "1 are missing",
        "2 on X",
        "Pooled 4 samples",
        "a, b",
    ):
        assert fact in shown
    columns = ["locus", "time", "n", "count", "inheritance", "sex", "batch"]
    assert wf.read_table(out)[columns].to_dict("list") == wf.read_vcf(path, people)[columns].to_dict("list")
    assert main(words) == 1 and "exists" in capsys.readouterr().err


def test_a_console_that_lacks_a_letter_gets_the_rest(save, monkeypatch):
    console = io.TextIOWrapper(io.BytesIO(), "cp1252")
    monkeypatch.setattr(sys, "stdout", console)
    assert main(["read", str(save("locus,time,n,count\nCCR5-Δ32,0,9,1\n"))]) == 0
    console.seek(0)
    assert "CCR5-\\u039432, summed by date" in console.read()
