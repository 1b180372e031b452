"""A VCF as bcftools leaves it after merge and norm."""

import numpy as np
import pandas as pd
import pytest

import pymc_wf as wf
from pymc_wf.readers.blocks import gather
from tests.readers.genomes.test_vcf_fields import FIELDS, SAMPLES, text

DECLARED = FIELDS | {"PL": "G,Integer", "GL": "G,Float"}
DECLARED |= dict.fromkeys(("LAA", "LPL", "LAD", "ADF", "ADR", "DP4"), ".,Integer")


@pytest.fixture
def read(save):
    def table(*records, **options):
        return wf.read_vcf(save(text(*records, declared=DECLARED), "a.vcf"), SAMPLES, **options)

    return table


def cells(table):
    return " ".join(f"{count}/{n}" for count, n in zip(table["count"], table["n"], strict=True))


def phred(table):
    with np.errstate(divide="ignore"):
        return np.rint(-10 * np.log10(table.filter(like="likelihood").to_numpy())).tolist()


@pytest.mark.parametrize(
    "record",
    [
        "GT:PL 1/1:90,20,0,.,.,. 0/2:40,.,.,0,.,70 ./.:0,10,30,.,.,.",
        "GT:GL 1/1:-9,-2,0,.,.,. 0/2:-4,.,.,0,.,-7 .:0,-1,-3,.,.,.",
        "GT:LAA:LPL 1/1:1:90,20,0 0/2:2:40,0,70 ./.:1:0,10,30",
    ],
)
def test_genotypes_that_a_merge_leaves_out(read, record):
    table = read(f"1 p G,T . . {record}")
    assert cells(table) == "2/2 0/2 0/2 0/2 1/2 0/2"
    assert phred(table) == [[90, 20, 0], [0, 70, 70], [0, 10, 30], [0, 90, 90], [40, 0, 70], [0, 30, 30]]


def test_ploidy_is_that_of_gt(read):
    table = read("1 p G . . GT:PL 0/0:0,50,. 1:40,5,0 .:0,20")
    assert cells(table) == "0/2 1/1 0/1"
    np.testing.assert_array_equal(phred(table), [[0, 50, np.inf], [40, 0, np.nan], [0, 20, np.nan]])
    table = read("1 p G . . GT:PL 0/1:30,0 0/1:30,0,30 0/0/1:9,0,9,9")
    assert cells(table) == "1/2 1/2 1/3" and "taken as certain" in table.attrs["notes"][-1]


def test_carriers_of_a_third_allele_survive_a_split(read):
    table = read("1 p G . . GT:AD:PL 0/0:0,0:200,200,200 1/0:0,5:200,90,90 0/0:0,0:0,0,0")
    assert cells(table) == "0/2 1/2 0/0"
    assert phred(table)[:2] == [[0, 200, 200], [200, 0, 90]]
    assert cells(read("1 p G . . GT:AD:DP 0/0:0,0:9 0/0:0,0:0 0/0:0,0:.")) == "0/2 0/0 0/0"


def test_likelihoods_that_come_late(read):
    records = [f"{i} . G . . GT 0/0 0/1 1/1" for i in range(1, 120)]
    table = read(*records, "200 p G . . GT:PL" + " 0/0:0,3,30" * 3, locus="p")
    assert phred(table) == [[0, 3, 30]] * 3


def test_dosages_with_no_call_are_rounded(read):
    table = read("1 p G . . GT:DS 0/0:0.1 ./.:1.3 ./.:.")
    assert cells(table) == "0/2 1/2 0/0" and "rounded" in table.attrs["notes"][-1]


def test_split_pools_are_joined_however_the_file_is_cut(save):
    records = [
        "1 a G . . AD 9,1 9,1 9,1",
        "2 p G . . AD 30,10 20,10 0,10",
        "2 q T . . AD 30,0 20,10 0,30",
        "2 r AT . . AD 5,5 5,5 5,5",
    ]
    path = save(text(*records), "a.vcf")
    assert cells(wf.read_vcf(path, SAMPLES, locus=["p", "r"])) == "10/40 10/40 10/40 5/10 5/10 5/10"
    for size in (1, 2, 3):
        blocks = [block for part in wf.vcf_blocks(path, SAMPLES).ranges(size) for block in part]
        pd.testing.assert_frame_equal(gather(path, blocks, None), wf.read_vcf(path, SAMPLES))


@pytest.mark.parametrize(
    "record",
    [
        "G . . AD:DP 30,10:40 20,10:40 0,10:40",
        "G . . AD:DP 30,10:41 30,10:42 30,10:40",
        "G . . ADF:ADR 10,5:20,5 30,0:0,10 .:30,10",
        "G . . DP4 10,20,5,5 30,0,0,10 0,30,9,1",
        "G,T . . AD 30,10,. 30,10,. 30,10,.",
        "T,G . . LAA:LAD 2:30,10 1,2:20,10,10 2:30,10",
    ],
)
def test_every_way_to_write_a_pools_reads(read, record):
    assert cells(read(f"1 p {record}", allele="G")) == "10/40 10/40 10/40"


def test_a_merge_of_variants_only_is_refused_until_told(read):
    records = [f"{i} . G . . GT:DP ./.:. 0/1:9 {'1/1:9' if i > 1 else './.:3'}" for i in range(1, 13)]
    with pytest.raises(ValueError, match="set `missing_calls` to reference"):
        read(*records, locus="1:2")
    split = [
        f"{i} . {alt} . . GT ./. {calls}"
        for i in range(1, 13)
        for alt, calls in [("G", "0/1 0/0"), ("T", "0/0 0/1")]
    ]
    with pytest.raises(ValueError, match="only carriers"):
        read(*split)
    assert cells(read(*records, missing_calls="reference")[:6]) == "0/2 1/2 0/0 0/2 1/2 2/2"
    assert cells(read(*records, missing_calls="reference", allele="REF")[3:6]) == "2/2 1/2 0/2"
    assert cells(read(*records, missing_calls="unknown")[3:6]) == "0/0 1/2 2/2"
