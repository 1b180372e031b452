"""An archive's table is safe as it comes."""

import numpy as np
import pandas as pd
import pytest

import pymc_wf as wf
from tests.readers.panels import write

ANNO = pd.DataFrame(
    [
        ("a.AG", "a", 900, "Bronze", "1240k", "QUESTIONABLE_CRITICAL (sexratio=0.2)"),
        ("a_d.AG", "a", 100, "Bronze", "1240K", "PASS (not critical)"),
        ("b.SG", "b", 900, "Iron", "Shotgun", "QUESTIONABLE"),
        ("b.TW", "b", 200, "Iron", "Twist1.4M", "PASS"),
        ("c.SG", "c", 500, "Ignore_Iron", "Shotgun", "PASS"),
        ("d.SG", "d", 500, "Iron_contam", "Shotgun", "PASS"),
        ("e.REF", "e", 500, "e.REF", "Reference.Genome", "PASS"),
        ("f.AG", "f", 100, "Iron", "1240k", "PASS"),
        ("f.SG", "f", 700, "Iron", "Shotgun", "PASS"),
    ],
    columns=[
        "Genetic ID",
        "Master ID",
        "SNPs hit on autosomal targets (1240k)",
        "Group ID",
        "Data type",
        "ASSESSMENT",
    ],
).assign(**{"Date mean in BP": 3000, "Lat.": np.arange(9) + 0.5})
ANNO.insert(1, "SNPs hit on autosomal targets (HO)", 9 - np.arange(9))


@pytest.fixture
def read(tmp_path, save):
    def table(samples, name="a.anno", copies=None, quoting=0, **options):
        people = list(samples.iloc[:, 0])
        path = write(
            tmp_path, "text", np.zeros((1, len(people)), int) if copies is None else copies, people=people
        )
        return wf.read_eigenstrat(
            path, save(samples.to_csv(sep="\t", index=False, quoting=quoting), name), **options
        )

    return table


def janno(**columns):
    dates = {"Date_BC_AD_Start": -1100, "Date_BC_AD_Median": -1000, "Date_BC_AD_Stop": -900}
    return pd.DataFrame({"Poseidon_ID": list("abcd"), **dates, "Genotype_Ploidy": "haploid"} | columns)


@pytest.mark.parametrize("quoting", [0, 1], ids=["plain", "quoted"])
def test_flagged_samples_are_left_out_and_counted(read, quoting):
    table = read(ANNO, quoting=quoting)
    assert list(table["sample"]) == ["a_d.AG", "b.TW", "f.SG"]
    assert list(table["batch"]) == ["1240k", "twist", "shotgun"]
    assert [note.split()[2] for note in table.attrs["notes"] if "`keep_flagged`" in note] == list("11112")


def test_they_can_be_kept_with_further_columns(read):
    assert len(read(ANNO, keep_flagged=True)) == 9
    table = read(ANNO, keep_flagged=["failed", "ignored"], keep_columns=["Lat.", "Group ID"])
    assert table[["sample", "Lat.", "Group ID"]].iloc[[0, 2]].to_numpy().tolist() == [
        ["a_d.AG", 1.5, "Bronze"],
        ["c.SG", 4.5, "Ignore_Iron"],
    ]
    with pytest.raises(ValueError, match="choose among"):
        read(ANNO, keep_flagged="bad")


@pytest.mark.parametrize(
    ("columns", "kept"),
    [
        (
            {
                "Relation_To": ["d;b", "", "b", ""],
                "Relation_Degree": ["first;identical", "", "identical", ""],
            },
            "cd",
        ),
        ({"Alternative_IDs": ["x;y", "y", "z", "n/a"]}, "bcd"),
        ({"Alternative_IDs": "Grave 1", "Date_BC_AD_Median": [-1000, -990, -980, -970]}, "abcd"),
        ({"Individual_ID": list("ppqq"), "AADR_Assessment": ["PASS", "CRITICAL", "PASS", "PASS"]}, "ad"),
        ({"Poseidon_ID": ["a.SG", "a.AG", "c", "d"]}, ["a.AG", "c", "d"]),
    ],
)
def test_one_sample_of_each_person(read, columns, kept):
    assert list(read(janno(Nr_SNPs=[1, 2, 3, 4], **columns), "a.janno")["sample"]) == list(kept)


@pytest.mark.parametrize(("start", "stop"), [("n/a", -900), (-900, -1100), (-950, -900), (-9999, -900)])
def test_an_odd_range_gives_way_to_the_median(read, start, stop):
    table = read(
        janno(Date_BC_AD_Start=[start] + [-1100] * 3, Date_BC_AD_Stop=[stop] + [-900] * 3), "a.janno"
    )
    assert table[["time", "time_oldest"]].to_numpy().tolist() == [[-1000, -1000]] + [[-1000, -1100]] * 3
    assert "Dated 1 samples by their medians" in table.attrs["notes"][0]


def test_a_stated_ploidy_is_checked_against_the_calls(read):
    rng = np.random.default_rng(1)
    single = 2 * rng.binomial(1, 0.5, (300, 4))
    with pytest.raises(ValueError, match="Are they pseudo-haploid"):
        read(janno(Genotype_Ploidy="diploid"), "a.janno", single)
    assert set(read(janno(Genotype_Ploidy="diploid"), "a.janno", single, pseudo_haploid="auto")["n"]) == {1}
    table = read(janno(), "a.janno", rng.binomial(2, 0.5, (300, 4)))
    assert set(table["n"]) == {2} and "labelled haploid but have heterozygotes" in table.attrs["notes"][-1]


def test_auto_is_not_advised_to_one_who_gave_it(read):
    samples = pd.DataFrame({"id": [f"s{i}" for i in range(60)], "time": range(60)})
    with pytest.raises(ValueError, match="too few loci for auto") as error:
        read(samples, "a.tsv", 2 * np.random.default_rng(2).binomial(1, 0.3, (6, 60)), pseudo_haploid="auto")
    assert "or to auto" not in str(error.value)
