"""PLINK's dosages and .raw text, ANGSD's beagle file, and a sync file with results."""

import numpy as np
import pandas as pd
import pgenlib
import pytest

import pymc_wf as wf
from pymc_wf.readers.genomes.beagle import read_beagle
from tests.readers.panels import write

SAMPLES = pd.DataFrame({"id": ["s0", "s1", "s2"], "time": [0, 1, 2]})
RAW = (
    "FID IID PAT MAT SEX PHENOTYPE 1:5_G(/A) 1:5_HET X:9_T(/C)\nf s0 0 0 1 -9 1 1 2\nf s1 0 0 2 -9 NA NA 2\n"
)
BEAGLE = "marker\tallele1\tallele2" + "".join(f"\tInd{i}" * 3 for i in range(3)) + "\n"
BEAGLE += "chr_1_70\t3\t1\t0.8\t0.2\t0\t0.333333\t0.333333\t0.333333\t0.1\t0.4\t0.5\n"


def test_dosages_with_no_call_are_rounded(tmp_path):
    path = write(tmp_path, "pgen", np.zeros((1, 3), int))
    with pgenlib.PgenWriter(bytes(path), 3, variant_ct=1, nonref_flags=False, dosage_present=True) as writer:
        writer.append_dosages(np.array([0.7, 1.96, -9], np.float32))
    table = wf.read_plink(path, SAMPLES)
    assert (list(table["n"]), list(table["count"])) == ([2, 2, 0], [1, 2, 0])
    assert "rounded" in table.attrs["notes"][-1]


def test_raw_text(save):
    path = save(RAW, "a.raw")
    assert wf.read_plink(path, SAMPLES)[["locus", "allele", "n", "count"]].to_numpy().tolist() == [
        ["1:5", "G", 2, 1], ["1:5", "G", 0, 0], ["X:9", "T", 1, 1], ["X:9", "T", 2, 2],
    ]  # fmt: skip
    assert list(wf.read_plink(path, SAMPLES, locus="X:9", allele="C")["count"]) == [0, 0]
    for end in ("", " 3", " x"):
        with pytest.raises(ValueError, match="line 3: it should have 9 fields"):
            wf.read_plink(save(RAW.removesuffix(" 2\n") + end, "a.raw"), SAMPLES)


@pytest.mark.parametrize("ids", [["s0", "s1", "s2"], ["Ind0", "Ind1", "Ind2"], [1, 2, 3]])
def test_beagle(save, ids):
    path = save(BEAGLE, "a.beagle.gz")
    table = read_beagle(path, SAMPLES.assign(id=ids))
    assert table.iloc[0][["chrom", "pos", "allele", "other_allele"]].tolist() == ["chr_1", 70, "C", "T"]
    assert list(table["n"]) == [2, 0, 2]
    expected = np.array([[1, 0.25, 0], [np.nan] * 3, [0.2, 0.8, 1]])
    np.testing.assert_allclose(table.filter(like="likelihood"), expected, rtol=1e-6)
    flipped = read_beagle(path, SAMPLES, allele="T")
    np.testing.assert_allclose(flipped.filter(like="likelihood"), expected[:, ::-1], rtol=1e-6)


def test_a_beagle_file_that_does_not_fit(save):
    with pytest.raises(ValueError, match="3 individuals in beagle format but the sample table has 2 rows"):
        read_beagle(save(BEAGLE, "a.beagle"), SAMPLES[:2])
    with pytest.raises(ValueError, match=r"line 3: .* 9 likelihoods"):
        read_beagle(save(BEAGLE + "2_5\t0\t1\t1\t0\n", "a.beagle"), SAMPLES)


@pytest.mark.parametrize("header", ["", "chr\tpos\tref\ta\tb\tp\n"])
def test_results_after_the_pools_of_a_sync_file(save, header):
    path = save(
        header + "2L\t5\tA\t7:3:0:0:0:0\t5:5:0:0:0:0\t1e-05\n2L\t6\tA\t9:1:0:0:0:0\t.\tNaN\n", "a.sync"
    )
    assert list(wf.read_sync(path, SAMPLES[["time"]][:2])["n"]) == [10, 10, 10, 0]
