"""EIGENSTRAT and PLINK, the archives' sample tables, and cutting a file into ranges."""

import pickle

import numpy as np
import pandas as pd
import pgenlib
import pytest

import pymc_wf as wf
from pymc_wf.readers.blocks import gather
from pymc_wf.readers.genomes.eigenstrat import eigenstrat_blocks, names_hash
from pymc_wf.readers.genomes.plink import plink_blocks
from pymc_wf.readers.genomes.programs import diplolocus_blocks
from pymc_wf.readers.genomes.sync import sync_blocks
from pymc_wf.readers.genomes.vcf import vcf_blocks
from pymc_wf.readers.sheets import lines
from tests.readers.panels import LAYOUTS, write

COPIES = np.random.default_rng(4).integers(-1, 3, (23, 203))
CHOSEN = [202, 7, 0, 101, 8]
SAMPLES = pd.DataFrame({"id": [f"s{i}" for i in CHOSEN], "time": CHOSEN})


def blocks(path, samples=SAMPLES, **options):
    return {".geno": eigenstrat_blocks, ".vcf": vcf_blocks}.get(path.suffix, plink_blocks)(
        path, samples, **options
    )


def whole(source):
    return gather("the file", source, None)


def in_ranges(source, loci):
    parts = [pickle.loads(pickle.dumps(part)) for part in source.ranges(loci)]
    read = [list(part) for part in parts[::-1]][::-1]
    return whole(block for own in read for block in own)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_calls_however_it_is_cut(tmp_path, layout, monkeypatch):
    monkeypatch.setattr(lines, "CHUNK_BYTES", 100)
    path = write(tmp_path, layout, COPIES, names=[f"rs{i % 10}" for i in range(23)])
    table, copies = whole(blocks(path)), COPIES[:, sorted(CHOSEN)]
    assert table["count"].where(table["n"] == 2, -1).tolist() == copies.ravel().tolist()
    assert table.iloc[-1][["locus", "time", "chrom", "pos", "allele", "other_allele"]].tolist() == [
        "rs2#3",
        202,
        "2",
        23,
        "G",
        "A",
    ]
    for loci in (1, 7):
        pd.testing.assert_frame_equal(in_ranges(blocks(path), loci), table)
    for name in ("rs5#2", "2:16"):
        one = whole(blocks(path, locus=name, allele="A"))
        assert one["count"].where(one["n"] == 2, 3).tolist() == (2 - copies[15]).tolist()


def test_text_files_are_cut_into_ranges_too(save):
    sync = "".join(f"X\t{i % 4}\tA\t9:{i}:0:0:0:0\t9:0:0:0:0:0\r\n\r\n" for i in range(9))
    counts = "ID\tn1\td1\tn2\td2\n" + "".join(f"r{i % 4}\t9\t{i}\t9\t0\n# note\n" for i in range(9))
    pools = pd.DataFrame({"time": [0, 1]})
    for source in (
        sync_blocks(save(sync, "a.sync"), pools),
        sync_blocks(save(sync, "a.gz"), pools),
        diplolocus_blocks(save(counts), [0, 1]),
    ):
        table = whole(source)
        assert (table["count"][::2].tolist(), table["locus"].nunique()) == (list(range(9)), 9)
        pd.testing.assert_frame_equal(in_ranges(source, 3), table)


@pytest.mark.parametrize("name", ["a.sync", "a.vcf", "a.geno"])
def test_the_loci_before_a_bad_line_are_yielded(tmp_path, name):
    if name == "a.sync":
        (path := tmp_path / name).write_text("".join(f"X\t{i}\tA\t9:1:0:0:0:0\n" for i in range(23)))
    else:
        path = write(tmp_path, "vcf" if name == "a.vcf" else "text", COPIES)
    path.write_bytes(path.read_bytes()[:-2] + b"x\n")
    source = sync_blocks(path, SAMPLES[["time"]][:1]) if name == "a.sync" else blocks(path)
    for parts in ([source], source.ranges(5)):
        found = []
        with pytest.raises(ValueError, match=f"{name}, line {25 if name == 'a.vcf' else 23}"):
            for part in parts:
                for block in part:
                    found += list(block.loci["locus"])
        assert len(found) == 22


@pytest.mark.parametrize("layout", LAYOUTS[:-1])
@pytest.mark.parametrize("cut", [0, 1, 2], ids=["genotypes", "SNPs", "people"])
def test_files_that_do_not_belong_together_are_refused(tmp_path, layout, cut):
    path = write(tmp_path, layout, COPIES[:, :201])
    samples = SAMPLES[1:]
    file = blocks(path, samples).files[cut]
    content = file.read_bytes()
    file.write_bytes(b"".join(content.splitlines(True)[:-1]) if cut else content[:-5])
    with pytest.raises(ValueError, match=r"lists 20[01] people|cut short"):
        whole(blocks(path, samples))


@pytest.mark.parametrize("ending", [".ind", ".snp"])
def test_a_sorted_list_of_names_is_noticed(tmp_path, ending):
    assert names_hash([b"  SAMPLE%d F Case\n" % i for i in range(5)]) == 0xD28EE92A  # as convertf writes it
    path = write(tmp_path, "GENO", COPIES)
    file = path.with_suffix(ending)
    file.write_text("".join(file.read_text().splitlines(True)[::-1]))
    with pytest.raises(ValueError, match=f"{ending}, or their order, have changed"):
        wf.read_eigenstrat(path, SAMPLES)


def test_a_pgen_with_several_alt_alleles(tmp_path):
    path = write(tmp_path, "pgen", np.zeros((2, 3), int))
    pvar = path.with_suffix(".pvar")
    pvar.write_text(pvar.read_text().replace("G\n", "G,T\n", 1))
    with pgenlib.PgenWriter(bytes(path), 3, variant_ct=2, nonref_flags=False, allele_ct_limit=3) as writer:
        writer.append_alleles(np.array([0, 1, 2, 2, -9, -9], np.int32), allele_ct=3)
        writer.append_alleles(np.array([0, 1, 1, 1, 0, 0], np.int32), allele_ct=2)
    table = wf.read_plink(path, pd.DataFrame({"id": ["s0", "s1", "s2"], "time": [0, 1, 2]}))
    assert table.groupby("locus")["count"].agg(list).to_dict() == {
        "rs0:G": [1, 0, 0],
        "rs0:T": [0, 2, 0],
        "rs1": [1, 2, 0],
    }
    assert table["n"].tolist() == [2, 2, 0, 2, 2, 0, 2, 2, 2]


@pytest.mark.parametrize("layout", ["TGENO", "bed"])
def test_males_have_one_chromosome_23(tmp_path, layout):
    path = write(tmp_path, layout, np.array([[2, 2, 0]]), chrom="23", sexes="MFM")
    samples = pd.DataFrame({"id": ["s0", "s1", "s2"], "time": [0, 1, 2]})
    assert whole(blocks(path, samples))["n"].tolist() == [1, 2, 1]
    assert whole(blocks(path, samples, sex_chromosome="30"))["n"].tolist() == [2, 2, 2]


@pytest.mark.parametrize("layout", ["GENO", "vcf"])
def test_pseudo_haploids_among_diploids_are_told_by_their_own_calls(tmp_path, layout):
    rng = np.random.default_rng(5)
    single = np.arange(40) % 4 == 0
    path = write(
        tmp_path,
        layout,
        np.where(single, 2 * rng.binomial(1, 0.4, (100, 40)), rng.binomial(2, 0.4, (100, 40))),
    )
    samples = pd.DataFrame({"id": [f"s{i}" for i in range(40)], "time": range(40)})
    with pytest.raises(ValueError, match=r"10 samples \(s0, s4, s8, s12"):
        blocks(path, samples, locus="rs3")
    labelled = samples.assign(ploidy=np.where(single, "haploid", "diploid"))
    for source in (
        blocks(path, samples, locus="rs3", pseudo_haploid="auto"),
        blocks(path, labelled, locus="rs3"),
    ):
        assert whole(source)["n"].tolist() == list(2 - single)


ANNO = [
    ['Genetic ID (suffixes: ".DG" is diploid)', "Master ID",
     "Date mean in BP in years before 1950 CE [OxCal mu for a direct date]",
     "Date standard deviation in BP [OxCal sigma]", "Group ID", "Political Entity",
     "SNPs hit on autosomal targets (1240k)", "Molecular Sex"],
    ["a.AG", "a", "4000", "60", '"Beaker', "Spain", "500", "M"],
    ["a.SG", "a", "4000", "60", "Beaker", "Spain", "900", "M"],
    ["b.DG", "b", "0", "0", "IBS", "Spain", "900", "U (XXY)"],
    ["c.AG", "c", "..", "..", "Unknown", "Spain", "100", "F"],
    ["d.AG", "d", "3000", "50", "Celt", "France", "100", "F"],
]  # fmt: skip
JANNO = [
    ["Poseidon_ID", "Genetic_Sex", "Group_Name", "Date_Type", "Date_BC_AD_Start", "Date_BC_AD_Median",
     "Date_BC_AD_Stop", "Genotype_Ploidy"],
    ["a.SG", "M", "Beaker;Spain", "C14", "-2100", "-2050", "-1900", "haploid"],
    ["b.DG", "U", "Spain", "modern", "n/a", "n/a", "n/a", "diploid"],
    ["c.AG", "F", "Spain", "n/a", "n/a", "n/a", "n/a", "haploid"],
    ["d.AG", "F", "France", "contextual", "-1100", "-1050", "-1000", "haploid"],
]  # fmt: skip


@pytest.mark.parametrize(
    ("name", "rows", "column", "expected"),
    [
        ("a.anno", ANNO, "Political Entity", {"time": [4000, 0], "time_sd": [60, 0]}),
        ("a.janno", JANNO, "Group_Name", {"time": [4000, -50], "time_oldest": [4050, -50]}),
    ],
)
def test_the_archives_tables_serve_as_they_are(tmp_path, save, name, rows, column, expected):
    path = write(
        tmp_path, "TGENO", np.array([[0, 2, 2, 0, 0]]), people=["a.AG", "a.SG", "b.DG", "c.AG", "d.AG"]
    )
    samples = save("".join("\t".join(row) + "\n" for row in rows), name)
    table = wf.read_eigenstrat(path, samples, select={column: "Sp*"}, time_unit="years_bp")
    expected = expected | {"sample": ["a.SG", "b.DG"], "n": [1, 2], "count": [1, 2], "sex": ["M", ""]}
    assert table[list(expected)].to_dict("list") == expected
    assert any("1 undated" in note for note in table.attrs["notes"])
    with pytest.raises(ValueError, match="asks for 'Spian'"):
        wf.read_eigenstrat(path, samples, select={column: "Spian"})
