"""No species is taken for human."""

import numpy as np
import pandas as pd
import pytest

import pymc_wf as wf
from pymc_wf.readers.chromosomes import inheritance_of
from tests.readers.panels import write

SAMPLES = pd.DataFrame({"id": [f"s{i}" for i in range(40)], "time": range(40)})
DIPLOID = np.random.default_rng(1).binomial(2, 0.5, (3, 40))


def panel(folder, layout, chroms, copies=DIPLOID, sexes=None):
    path = write(folder, layout, copies, chrom="@", sexes=sexes)
    listing = path.with_suffix({"bed": ".bim", "pgen": ".pvar", "text": ".snp", "vcf": ".vcf"}[layout])
    listing.write_text(listing.read_text().replace("@", "{}").format(*chroms))
    return path


def kinds(path, **options):
    read = {".vcf": wf.read_vcf, ".geno": wf.read_eigenstrat}.get(path.suffix, wf.read_plink)
    return list(read(path, SAMPLES, diploid_calls=True, **options).drop_duplicates("locus")["inheritance"])


@pytest.mark.parametrize("layout", ["vcf", "bed", "text"])
def test_x_among_roman_numerals_is_ten(tmp_path, layout):
    assert kinds(panel(tmp_path, layout, ["chrI", "chrX", "chrXI"]), locus="rs1") == [""]
    assert kinds(panel(tmp_path, layout, ["IV", "V", "X"])) == ["", "", "X"]  # a worm
    assert kinds(panel(tmp_path, layout, ["X", "Y", "MT"]), sex_chromosome="none") == ["", "", ""]


def test_roman_numerals_in_tables_and_long_files(save):
    table = pd.DataFrame({"chrom": ["chrIX", "chrX"], "pos": 1, "time": 0, "n": 9, "count": 1})
    assert list(wf.read_table(table, locus="chrX:1")["inheritance"]) == [""]
    assert list(inheritance_of(wf.read_table(table[1:]), "none")) == [""]
    lines = [f"{chrom}\t{i}\tA\t5:5:0:0:0:0\n" for chrom in ("X", "XI", "M") for i in range(1, 900)]
    for name in ("a.sync", "a.sync.gz"):
        assert list(wf.read_sync(save("".join(lines), name), SAMPLES[:1], locus="X:5")["inheritance"]) == [""]


def test_a_declared_set_of_chromosomes_holds(tmp_path):
    path = panel(tmp_path, "pgen", [23, 26, 27])
    pvar = path.with_suffix(".pvar")
    pvar.write_text("##chrSet=<ID=1,autosomePairCt=26,X,Y>\n" + pvar.read_text())
    assert kinds(path) == ["", "", "X"]


@pytest.mark.parametrize("layout", ["bed", "text"])
def test_the_human_codes_must_fit_the_calls(tmp_path, layout):
    sexes = "MF" * 20
    male = np.arange(40) % 2 == 0
    single = DIPLOID // 2 * 2
    human = np.array([DIPLOID[0], np.where(male, single[1], DIPLOID[1]), np.where(male, single[2], -1)])
    path = panel(tmp_path, layout, [22, 23, 24], human, sexes)
    assert kinds(path) == ["", "X", "Y"]
    for copies, own in [(DIPLOID, sexes), (DIPLOID, None), (single, "F" * 40)]:
        assert kinds(panel(tmp_path, layout, [22, 23, 24], copies, own)) == ["", "", ""]


def test_a_bed_does_not_say_which_allele_is_the_reference(tmp_path):
    path = write(tmp_path, "bed", DIPLOID)
    with pytest.raises(ValueError, match="Give A1, A2 or a base"):
        wf.read_plink(path, SAMPLES, allele="REF")
    assert [wf.read_plink(path, SAMPLES, allele=name)["allele"][0] for name in ("A1", "A2")] == ["G", "A"]
