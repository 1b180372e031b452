import numpy as np
import pandas as pd
import pytest

import pymc_wf as wf
from pymc_wf.readers.tables.tidy import as_tidy


def read(calls, allele=None, options=None, **columns):
    calls = calls.split()
    table = pd.DataFrame({"time": range(len(calls)), "genotype": calls} | columns)
    found = wf.read_table(table, allele=allele, **(options or {}))
    return " ".join(f"{count}/{n}" for count, n in zip(found["count"], found["n"], strict=True))


@pytest.mark.parametrize(
    ("calls", "allele", "expected"),
    [
        ("BB Bb bb", "b", "0/2 1/2 2/2"),
        ("BB Bb bb", "B", "2/2 1/2 0/2"),
        ("NN Nn nn", "n", "0/2 1/2 2/2"),
        ("N/N N/O O/O", "O", "0/2 1/2 2/2"),
        ("NN NG GG", "N", "2/2 1/2 0/2"),
        ("+/+ +/- -/-", "+", "2/2 1/2 0/2"),
        ("ins/ins ins/del del/del", "del", "0/2 1/2 2/2"),
        ("C Y T N", "T", "0/2 1/2 2/2 0/0"),
        ("C T T", "T", "0/1 1/1 1/1"),
        ("CC XX ND CT NC X -- 00 fail", "T", "0/2 0/0 0/0 1/2 0/0 0/0 0/0 0/0 0/0"),
        ("0 1 2", "REF", "2/2 1/2 0/2"),
        ("0/0 0|1 1/1", "0", "2/2 1/2 0/2"),
    ],
)
def test_alleles_are_found_from_the_calls(calls, allele, expected):
    assert read(calls, allele) == expected


@pytest.mark.parametrize(
    ("calls", "allele", "message"),
    [
        ("AA AG GG AT AG", "G", "row 3: genotype is 'AT', but a locus has two alleles"),
        ("AA AG GG QQ AG", "G", "row 3: genotype is 'QQ'"),
        ("A R G Y", "G", "two alleles"),
        ("GG GN NN", "G", "N may be an allele or no call"),
        ("A/A N/A N/N", "A", "may be a heterozygote or no call"),
        ("0/0 0/1", "G", "are numbers"),
        ("0 1 2", "G", "are numbers"),
        ("AA AG", "T", "hold A and G"),
        ("AA AA", "T", "hold A"),
        ("R S S", "S", "each genotype is one letter"),
        ("AA AGG", "G", "write genotypes as"),
    ],
)
def test_what_is_not_understood_is_refused(calls, allele, message):
    with pytest.raises(ValueError, match=message):
        read(calls, allele)


def test_one_allele_must_fit_every_locus():
    loci = list("aabb")
    with pytest.raises(ValueError, match="of b hold C and T"):
        read("AG GG CT TT", "G", locus=loci)
    assert read("AG GG CT TT", "G", {"locus": "a"}, locus=loci) == "1/2 2/2"
    frame = pd.DataFrame(
        {"locus": loci, "time": 1, "genotype": ["AG", "GG", "CT", "TT"], "allele": list("GGCC")}
    )
    table = wf.read_table(frame)
    assert table[["count", "allele", "other_allele"]].to_dict("list") == {
        "count": [1, 2, 1, 0], "allele": list("GGCC"), "other_allele": list("AATT"),
    }  # fmt: skip


@pytest.mark.parametrize("heading", ["count", "N", "Individuals", "number", "frequency", "count and n"])
def test_a_tally_multiplies_its_row(heading):
    table = pd.DataFrame({"time": [0, 0, 0, 9, 9, 9], "genotype": ["CC", "CT", "TT"] * 2})
    tallies = {heading.split()[0]: [70, 9, 1, 10, 30, 40]} | ({"n": 80} if " " in heading else {})
    found = as_tidy(wf.read_table(table.assign(**tallies), allele="T"), "generation")
    assert found[["count", "n"]].to_numpy().tolist() == [[11, 160], [110, 160]]
    with pytest.raises(ValueError, match="'seen'; name it with `tally_column`"):
        wf.read_table(table.assign(seen=[70, 9, 1, 10, 30, 40]), allele="T")


def test_numbers_beside_a_genotype_that_are_no_tally():
    assert read("CC CT TT", "T", n=2) == read("CC CT TT", "T", count=[0, 1, 2]) == "0/2 1/2 2/2"
    with pytest.raises(ValueError, match="`tally_column`"):
        read("CC CT TT", "T", Number=[101, 102, 103])


def test_an_individual_is_not_counted_twice():
    with pytest.raises(ValueError, match=r"row 5: .* an earlier row"):
        read("CC CT TT CC CT CC", "T", time=1, individual=list("abcdea"))


def test_a_male_has_one_x():
    assert (
        read("CC TT CT TT CT", "T", chrom="chrX", sex=["m", "male", "F", "f", "M"]) == "0/1 1/1 1/2 2/2 0/0"
    )
    assert read("CC TT", "T", chrom="Z", sex=["M", "F"]) == "0/2 1/1"
    assert read("CC TT", "T", {"sex_chromosome": "30"}, chrom=30, sex=["M", "F"]) == "0/1 2/2"
    pseudoautosomal = "CC CT CT TT"
    assert read(pseudoautosomal, "T", chrom="X", sex="M") == "0/2 1/2 1/2 2/2"


@pytest.mark.parametrize("kind", ["older", "labelled", "scattered"])
def test_true_diploids_do_not_hide_pseudo_haploids(kind):
    rng = np.random.default_rng(1)
    single = (
        np.arange(240) < 120 if kind == "older" else rng.random(240) < (0.5 if kind == "labelled" else 0.9)
    )
    calls = np.where(single, 2 * rng.binomial(1, 0.4, 240), rng.binomial(2, 0.4, 240))
    table = pd.DataFrame({"id": [f"s{i}" for i in range(240)], "time": range(240), "genotype": calls})
    if kind == "labelled":
        table["method"] = np.where(single, "capture", "shotgun")
    with pytest.raises(ValueError, match="Are they pseudo-haploid"):
        wf.read_table(table)
    assert list(wf.read_table(table, pseudo_haploid=table["id"][single])["n"]) == list(2 - single)


def test_true_diploids_in_a_sweep_are_believed():
    rng = np.random.default_rng(2)
    for people in [30, 100, 300, 3000] * 10:
        time = np.sort(rng.integers(rng.choice([4, 1000]), size=people))
        frequency = 1 / (1 + np.exp(-rng.uniform(0, 15) * (time / time.max() - 0.5)))
        table = pd.DataFrame({"time": time, "genotype": rng.binomial(2, frequency)})
        assert (wf.read_table(table.sort_values(["time", "genotype"]))["n"] == 2).all()


def test_tallies_of_several_loci_keep_their_places():
    rows = {
        "pos": [5, 5, 9, 9],
        "genotype": ["AA", "AG", "CC", "CT"],
        "allele": list("GGTT"),
        "count": [7, 3, 6, 4],
    }
    table = wf.read_table(pd.DataFrame({"time": 0, "chrom": 1} | rows))
    assert table[["pos", "n", "count"]].to_numpy().tolist() == [[5, 20, 3], [9, 20, 4]]
