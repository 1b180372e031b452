import gzip

import numpy as np
import pandas as pd
import pytest

from pymc_wf.readers.effects import read_effects

FILES = {
    "plain.csv": "\ufeffrsid,chr,pos,effect_allele,other_allele,beta\r\n"
    "rs1,2.0,100,a,g,0.5\r\n  \r\nrs2,X,200,C,T,\r\n",
    "ssf.tsv": "chromosome\tbase_pair_location\teffect_allele\tother_allele\todds_ratio\tvariant_id\trsid\n"
    f"2\t100\tA\tG\t{np.exp(0.5)}\t2_100_G_A\trs1\nX\t200\tC\tT\t#NA\t#NA\trs2\n",
    "harmonised.tsv": "hm_rsid\thm_chrom\thm_pos\thm_other_allele\thm_effect_allele\thm_beta\teffect_allele\t"
    "other_allele\tbeta\nrs1\t2\t100\tG\tA\t0.5\tG\tA\t-0.5\nrs2\tX\t200\tT\tC\tNA\tT\tC\t1\n",
    "zero.h.csv": "rsid,chr,pos,effect_allele,other_allele,OR\n"
    f"rs1,2,100,A,G,{np.exp(0.5)}\nrs2,X,200,C,T,0\n",
    "two.txt": "rsID chr_name chr_position effect_allele other_allele effect_weight effect_type accession\n"
    "rs1 2 100 A G 0.5 additive two\nrs2 X 200 C T 1 dominant two\n",
    "score.txt": "###PGS CATALOG SCORING FILE\n#pgs_id=PGS1\n#trait_reported=Height\n"
    "rsID\tchr_name\tchr_position\t"
    "effect_allele\teffect_weight\tis_recessive\thm_rsID\thm_chr\thm_pos\thm_inferOtherAllele\n"
    "rs1\t2\t7\tA\t0.5\tFalse\t\t2\t100\tG\nrs9\tX\t8\tC\t1\tTrue\trs2\tX\t200\tT\n",
}


@pytest.mark.parametrize("name", FILES)
def test_each_format_gives_the_same_effects(tmp_path, name):
    path = tmp_path / f"{name}.gz"
    path.write_bytes(gzip.compress(FILES[name].encode()))
    effects = read_effects(path)
    assert effects[["rsid", "chrom", "pos", "effect_allele", "other_allele"]].to_numpy().tolist() == [
        ["rs1", "2", 100, "A", "G"],
        ["rs2", "X", 200, "C", "T"],
    ]
    np.testing.assert_allclose(effects["beta"], [0.5, np.nan])
    assert set(effects["trait"]) == {"Height PGS1" if name == "score.txt" else name.split(".")[0]}


@pytest.mark.parametrize("weights", [[1.2, 1.1], np.log([1.2, 1.1])])
def test_a_score_of_odds_ratios_may_hold_their_logarithms(tmp_path, weights):
    rows = "".join(f"rs{k}\tA\t{weight}\n" for k, weight in enumerate(weights))
    (tmp_path / "score.txt").write_text(f"#weight_type=OR\nrsID\teffect_allele\teffect_weight\n{rows}")
    np.testing.assert_allclose(read_effects(tmp_path / "score.txt")["beta"], np.log([1.2, 1.1]))


def test_refusals(tmp_path):
    good = {"rsid": ["rs1", "rs2"], "effect_allele": "A", "beta": 1.0}
    for change, message in [
        ({"beta": [1, "0,5"]}, "row 1: beta is '0,5'"),
        ({"trait": ["a", None]}, "blank"),
    ]:
        with pytest.raises(ValueError, match=message):
            read_effects(pd.DataFrame(good | change))
    for column in good:
        with pytest.raises(ValueError, match=f"no column `{column}`"):
            read_effects(pd.DataFrame(good, [0, 1]).drop(columns=column))
    with pytest.raises(ValueError, match="a weight for each genotype"):
        read_effects(pd.DataFrame(good).rename(columns={"beta": "dosage_1_weight"}))
    pd.DataFrame(good).to_csv(tmp_path / "a.csv")
    with pytest.raises(ValueError, match="both have the trait 'a'"):
        read_effects([tmp_path / "a.csv"] * 2)
