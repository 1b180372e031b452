"""A VCF's fields decide what is counted."""

import gzip
import struct
import zlib

import cyvcf2
import pandas as pd
import pytest

import pymc_wf as wf
from pymc_wf.readers.genomes import vcf_file
from pymc_wf.readers.genomes.vcf_file import BGZF_END
from tests.readers.genomes.test_genomes import vcf as vcf_text

SAMPLES = pd.DataFrame({"id": list("abc"), "time": [0, 10, 20]})
FIELDS = {
    "GT": "1,String",
    "AD": "R,Integer",
    "DP": "1,Integer",
    "FT": "1,String",
    "DS": "1,Float",
    "RD": "1,Integer",
}


def text(*records, declared=FIELDS):
    """Records are 'pos id alt filter info format call call call'."""
    lines = ["##fileformat=VCFv4.3"]
    for name, kind in declared.items():
        lines.append('##FORMAT=<ID={},Number={},Type={},Description="">'.format(name, *kind.split(",")))
    lines.append("\t".join(["#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT", *"abc"]))
    for record in records:
        pos, name, alt, *rest = record.split()
        chrom, _, pos = pos.rpartition(":")
        lines.append("\t".join([chrom or "1", pos, name, "A", alt, ".", *rest]))
    return "\n".join(lines) + "\n"


@pytest.fixture
def read(save):
    def counts(*records, samples=SAMPLES, declared=FIELDS, **options):
        table = wf.read_vcf(save(text(*records, declared=declared), "a.vcf"), samples, **options)
        cells = table["count"].astype(str) + "/" + table["n"].astype(str)
        return cells.groupby(table["locus"], sort=False).agg(" ".join).to_dict()

    return counts


@pytest.mark.parametrize("declared", [FIELDS, {}], ids=["declared", "undeclared"])
def test_a_call_needs_reads_and_a_passed_filter(read, declared):
    records = [
        "1 p G . . GT:DP 0/0:0 0/1:4 1/1:.",
        "2 q G . . GT:AD 0/0:0,0 0/1:2,2 1/1",
        "3 r G . . GT:FT 0/0:PASS 0/1:q10;s50 1/1:.",
        "4 s G . . GT:DP:DS 0/0:0:0.1 0/1:0:1 1/1:3:2",
        "5 t G . . DP 1 2 3",
    ]
    assert read(*records, declared=declared) == {
        "p": "0/0 1/2 2/2", "q": "0/0 1/2 2/2", "r": "0/2 0/0 2/2", "s": "0/2 1/2 2/2", "t": "0/0 0/0 0/0",
    }  # fmt: skip
    assert read(records[0], imputed=True) == {"p": "0/2 1/2 2/2"}


def test_pools_are_counted_from_their_reads(read, save):
    pools = SAMPLES.assign(pool_size=40)
    records = ["1 p G . . GT:AD 0/1:80,20 0/1:. 1/1:1,9", "2 q G,T . . GT:AD 0/1:5,2,1 0/1:0,0,4 ./.:0,0,0"]
    expected = {"p": "20/100 0/0 9/10", "q:G": "2/8 0/4 0/0", "q:T": "1/8 4/4 0/0"}
    assert read(*records, samples=pools) == read(*records, pools=True) == expected
    assert read("1 p G . . GT:RD:AD 0/1:8:2 0/1:5:5 1/1:0:9", pools=True) == {"p": "2/10 5/10 9/9"}
    call = "/".join("0" * 15 + "1" * 15)
    table = wf.read_vcf(save(text(f"1 p G . . GT:AD {call}:7,3 {call}:5,5 {call}:4,6"), "b.vcf"), SAMPLES)
    assert table.iloc[0][["count", "n", "pool_size", "reads"]].tolist() == [3, 10, 30, True]
    with pytest.raises(ValueError, match="counted from AD"):
        read("1 p G . . GT 0/1 0/1 1/1", samples=pools, declared={"GT": "1,String"})
    with pytest.raises(ValueError, match="AD has 1 values for 2 alleles"):
        read("1 p G . . AD 3 4 5", samples=pools)


def test_the_allele_can_be_chosen(read):
    records = ["1 p G . AA=g||| GT 0/0 0/1 1/1", "2 q T . AA=A GT 0/0 0/1 1/1", "3 r G . AA=. GT 0/0 0/1 1/1"]
    assert read(*records, allele="derived") == {"p": "2/2 1/2 0/2", "q": "0/2 1/2 2/2"}
    assert (
        set(read(*records, allele="REF").values())
        == set(read(*records, allele="a").values())
        == {"2/2 1/2 0/2"}
    )
    assert read(*records, allele="T", locus="q") == {"q": "0/2 1/2 2/2"}
    with pytest.raises(ValueError, match="`allele` is 'T', but this record has A, G"):
        read(*records, allele="T")
    with pytest.raises(ValueError, match="no field AA"):
        read("1 p G . . GT 0/0 0/1 1/1", allele="derived")


def test_names_positions_filters_and_symbolic_alleles(read, save):
    records = [
        "4294967301 . G . . GT 0/0 0/1 1/1",
        "5 p;q G,* PASS . GT 0/1 2/2 1/2",
        "6 r <NON_REF> . . GT 0/0 0/0 0/0",
        "7 s;t C,T,<*> q10 . GT 0/1 1/2 0/0",
    ]
    table = wf.read_vcf(save(text(*records), "b.vcf"), SAMPLES)[::3]
    assert table[["locus", "pos", "filter", "other_allele"]].to_dict("list") == {
        "locus": ["1:4294967301", "p;q", "s;t:C", "s;t:T"], "pos": [4294967301, 5, 7, 7],
        "filter": [".", "PASS", "q10", "q10"], "other_allele": ["A", "A", "A,T", "A,C"],
    }  # fmt: skip
    assert read(*records, locus="q") == {"p;q": "1/2 0/2 1/2"}
    assert list(read(*records, locus="t")) == ["s;t:C", "s;t:T"]
    assert list(read(*records, locus="s;t:T")) == ["s;t:T"]


def test_sex_chromosomes(read):
    records = [f"{chrom}:1 {chrom} G . . GT 1/1 1/1 1/1" for chrom in ("chrX", "Y", "MT", "7")]
    assert read(*records, samples=SAMPLES.assign(sex=["M", "F", "U"])) == {
        "chrX": "1/1 2/2 2/2", "Y": "1/1 0/0 2/2", "MT": "1/1 1/1 1/1", "7": "2/2 2/2 2/2",
    }  # fmt: skip


@pytest.mark.parametrize(
    "record", ["2 q G . . GT 0/0 0/1", "2 q G . . GT", "2 q G . .", "x q G . . GT 0/0 0/1 1/1"]
)
def test_a_short_record_is_refused_even_if_only_some_samples_are_read(read, record):
    with pytest.raises(ValueError, match="line 10"):
        read("1 p G . . GT 0/0 0/1 1/1", record, samples=SAMPLES[1:])


def test_bgzip_must_have_its_last_block(tmp_path):
    content = text("1 p G . . GT 0/0 0/1 1/1").encode()
    deflated = gzip.compress(content)[10:-8]
    block = BGZF_END[:16] + struct.pack("<H", len(deflated) + 25) + deflated
    block += struct.pack("<II", zlib.crc32(content), len(content))
    (path := tmp_path / "a.vcf.gz").write_bytes(block + BGZF_END)
    assert list(wf.read_vcf(path, SAMPLES)["count"]) == [0, 1, 2]
    path.write_bytes(block)
    with pytest.raises(ValueError, match="end-of-file block"):
        wf.read_vcf(path, SAMPLES)


def test_a_bcf_reads_as_its_vcf_does(save, tmp_path):
    content = text("1 p G,T . . GT:DP 0/0:0 2:4 1|1:.", "2 q G q10 . GT ./1 0/1/1 .")
    path = save(
        content.replace("#CHROM", '##contig=<ID=1>\n##FILTER=<ID=q10,Description="">\n#CHROM'), "a.vcf"
    )
    with cyvcf2.VCF(path) as vcf, cyvcf2.Writer(str(tmp_path / "a.bcf"), vcf, mode="wb") as writer:
        for record in vcf:
            writer.write_record(record)
    table = wf.read_vcf(tmp_path / "a.bcf", SAMPLES)
    assert (list(table["n"]), list(table["count"])) == (
        [0, 1, 2, 0, 1, 2, 1, 3, 0],
        [0, 0, 2, 0, 1, 0, 1, 2, 0],
    )
    pd.testing.assert_frame_equal(table, wf.read_vcf(path, SAMPLES))


@pytest.mark.parametrize("name", ["some.vcf", "some.vcf.gz"])
@pytest.mark.parametrize("before", [0, 1, 150])  # the first 100 records are looked at apart
def test_a_bad_call_that_opens_an_undeclared_contig_is_a_message(save, monkeypatch, name, before):
    monkeypatch.setattr(vcf_file, "PART_BYTES", 1)  # so that the file is read in several parts
    monkeypatch.setattr(vcf_file, "HEADERS_A_PART", 1)
    content = vcf_text(*[f"rs{i} G 0/0 0/1 1/1" for i in range(before)])
    path = save(content + "2 1 bad A G . . . GT 0/0 x/y 1/1\n".replace(" ", "\t"), name)
    with pytest.raises(ValueError, match=f"line {before + 4}: the record is blank, malformed"):
        wf.read_vcf(path, SAMPLES, diploid_calls=True)


@pytest.mark.parametrize("name", ["some.vcf", "some.vcf.gz"])
def test_only_the_records_asked_for_are_parsed(tmp_path, name):
    text = (
        '##fileformat=VCFv4.2\n##FORMAT=<ID=GT,Number=1,Type=String,Description="">\n'
        "#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT a b\n"
        "2 1 rs1 A G . . . GT 0/1 0/0\n"
        "2 2 . A G . . . GT 0/1 1/1\n"
        "2 3 rs3 A G . . . GT broken\n"
        "2 4 rs1 A G,T . . . GT 1/2 2/2\n"
    ).replace(" ", "\t")
    path = tmp_path / name
    path.write_bytes(gzip.compress(text.encode()) if name.endswith(".gz") else text.encode())
    samples = pd.DataFrame({"id": ["a", "b"], "time": [0, 1]})
    table = wf.read_vcf(path, samples, locus=["2:2", "rs1#2:T"], diploid_calls=True)
    assert table["locus"].tolist() == ["2:2", "2:2", "rs1#2:T", "rs1#2:T"]
    assert table["count"].tolist() == [1, 2, 1, 2]
    with pytest.raises(ValueError, match="line 6"):
        wf.read_vcf(path, samples, locus="rs3", diploid_calls=True)
