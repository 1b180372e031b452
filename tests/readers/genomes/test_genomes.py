import pandas as pd
import pytest

import pymc_wf as wf
from pymc_wf.readers.genomes import source, sync

SAMPLES = pd.DataFrame({"id": ["c", "a", "b"], "time": [10, 300, 200]})
POOLS = pd.DataFrame({"time": [0, 0, 10], "replicate": [1, 2, 1]})
SYNC = (
    "2L\t5\tA\t30:0:10:1:2:0\t.:.:.:.:.:.\t5:0:20:0:0:0\n"  # a third base, an N, and a cell of dots
    "2L\t9\tG\t0:0:0:0:0:0\t0:4:0:6:0:0\t0:9:0:1:0:0\n"
)


def vcf(*records, names="a b c"):
    """A VCF from records written as 'id alt call call ...'."""
    lines = ["##fileformat=VCFv4.2", '##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">']
    lines.append("\t".join(f"#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT {names}".split()))
    for position, record in enumerate(records, 1):
        name, alt, *calls = record.split()
        lines.append("\t".join(["1", str(position), name, "A", alt, ".", ".", ".", "GT", *calls]))
    return "\n".join(lines) + "\n"


@pytest.mark.parametrize("name", ["calls.vcf", "calls.vcf.gz"])
def test_haploid_diploid_and_missing_calls(save, name, caplog):
    caplog.set_level("INFO", "pymc_wf")
    table = wf.read_vcf(save(vcf("rs1 G 0/1 1 ./.", ". T ./1 . 1|1"), name), SAMPLES)
    assert table[["locus", "time", "n", "count", "allele"]].to_dict("list") == {
        "locus": ["rs1"] * 3 + ["1:2"] * 3, "time": [300, 200, 10] * 2,
        "n": [2, 1, 0, 1, 0, 2], "count": [1, 1, 0, 1, 0, 2], "allele": list("GGGTTT"),
    }  # fmt: skip
    assert "Counting the ALT allele" in caplog.text


def test_each_alt_allele_and_each_repeated_name_is_a_locus(save):
    path = save(vcf("rs1 G,T 0/1 2/2 1/2", "rs2 G 0/1 0/0 0/0", "rs2 C 1/1 0/1 0/0"), "a.vcf")
    counts = wf.read_vcf(path, SAMPLES).groupby("locus")["count"].agg(list).to_dict()
    assert counts == {"rs1:G": [1, 0, 1], "rs1:T": [0, 2, 1], "rs2": [1, 0, 0], "rs2#2": [2, 1, 0]}
    assert list(wf.read_vcf(path, SAMPLES, locus="1:3")["count"]) == [2, 1, 0]


def test_pseudo_haploid_calls_are_never_doubled_unasked(save):
    path = save(vcf(*[". G 0/0 1/1 0/0"] * 100), "a.vcf")
    with pytest.raises(ValueError, match="Are they pseudo-haploid"):
        wf.read_vcf(path, SAMPLES)
    for options, n in (({"pseudo_haploid": True}, [1, 1, 1]), ({"diploid_calls": True}, [2, 2, 2])):
        table = wf.read_vcf(path, SAMPLES, locus="1:1", **options)
        assert (list(table["n"]), list(table["count"])) == (n, [0, n[1], 0])
    mixed = save(vcf("rs1 G 0/1 1/1 0/0"), "b.vcf")
    assert list(wf.read_vcf(mixed, SAMPLES, pseudo_haploid=["b"])["n"]) == [2, 1, 2]
    with pytest.raises(ValueError, match="line 4: a is heterozygous"):
        wf.read_vcf(mixed, SAMPLES, pseudo_haploid=True)


def test_undated_samples_are_reported(save, caplog):
    samples = save("Name\tDate BP\na\t300\nc\t10\nz\tunknown\n", "samples.tsv")
    table = wf.read_vcf(save(vcf("rs1 G 0/1 1 0"), "a.vcf"), samples, id_column="Name", time_column="date bp")
    assert list(table["sample"]) == ["a", "c"]
    assert "Left out 1 samples" in caplog.text


@pytest.mark.parametrize("record", ["rs2 G 0/1 0/0", "rs2 G 0/1 0/3 0/0", "rs2 G 0/1 x 0/0"])
def test_a_bad_record_names_its_line(save, record):
    with pytest.raises(ValueError, match=r"a\.vcf, line 5"):
        wf.read_vcf(save(vcf("rs1 G 0/1 1 0", record), "a.vcf"), SAMPLES)


def test_a_vcf_cut_anywhere_is_refused(save):
    whole = vcf("rs1 G 0/1 1 0", "rs2 G 0/1 1 0")
    with pytest.raises(ValueError, match="line 6: the record is blank"):
        wf.read_vcf(save(whole + "\n\n", "a.vcf"), SAMPLES)
    for end in range(whole.rindex("1\t2\t") + 1, len(whole) - 2):
        with pytest.raises(ValueError, match="line 5"):
            wf.read_vcf(save(whole[:end], "a.vcf"), SAMPLES)


@pytest.mark.parametrize("header", ["", "chr\tpos\tref\tp1\tp2\tp3\n"])
def test_sync_counts_the_second_base_and_skips_empty_cells(save, header):
    table = wf.read_sync(save(header + SYNC, "a.sync"), POOLS)
    assert table[["locus", "time", "replicate", "n", "count", "allele"]].to_dict("list") == {
        "locus": ["2L:5"] * 3 + ["2L:9"] * 3, "time": [0, 0, 10] * 2, "replicate": [1, 2, 1] * 2,
        "n": [40, 0, 25, 0, 10, 10], "count": [10, 0, 20, 0, 6, 1], "allele": list("CCCGGG"),
    }  # fmt: skip


def test_sync_pools_are_matched_by_name_or_number(save):
    path = save("chr\tpos\tref\tp1\tp2\tp3\n" + SYNC, "a.sync.gz")
    for ids in (["p3", "p1", "p2"], [3, 1, 2]):
        table = wf.read_sync(path, pd.DataFrame({"id": ids, "time": [30, 10, 20]}), locus="2L:5")
        assert (list(table["time"]), list(table["n"])) == ([10, 20, 30], [40, 0, 25])


def test_sync_is_read_in_blocks(save, monkeypatch):
    path = save("".join(f"X\t{i}\tA\t9:{i}:0:0:0:0\t9:0:0:0:0:0\t9:1:0:0:0:0\n" for i in range(7)))
    whole = wf.read_sync(path, POOLS)
    monkeypatch.setattr(source, "BLOCK_CELLS", 9)
    assert [len(block.loci) for block in sync.sync_blocks(path, POOLS)] == [3, 3, 1]
    pd.testing.assert_frame_equal(wf.read_sync(path, POOLS), whole)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (SYNC + "2L\t11\tA\t1:2:3:4:5:6\n", "line 3: 4 fields"),
        (SYNC.replace("0:4:0:6:0:0", "0:4:0:6"), "line 2: the cell '0:4:0:6'"),
        ("2L\t11\tA\t1:2:3:4:5:6\n", "1 pools but the sample table has 3 rows"),
    ],
    ids=["short", "cell", "pools"],
)
def test_bad_sync(save, text, message):
    with pytest.raises(ValueError, match=message):
        wf.read_sync(save(text), POOLS)


def test_sync_names_with_spaces_and_a_chosen_allele(save):
    path = save("#chr\tpos\tref\tday 1\tday 2\tday 3\n" + SYNC, "a.sync")
    pools = pd.DataFrame({"Sample": ["day 3", "day 1"], "Time": [30, 10], "Rep": 1})
    table = wf.read_sync(path, pools, locus="2L:5", allele="REF")
    assert table[["time", "count", "allele", "reads"]].to_numpy().tolist() == [
        [10, 30, "A", True],
        [30, 5, "A", True],
    ]
    assert list(wf.read_sync(path, pools, allele="ALT")["allele"]) == list("CCTT")
