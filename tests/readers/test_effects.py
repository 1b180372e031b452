import gzip

import numpy as np
import pandas as pd
import pytest

from pymc_wf.readers.effects import read_effects

FILES = {
    "plain.csv": "\ufeffrsid,chr,pos,effect_allele,other_allele,beta\r\n"
    "rs1,2,100,a,g,0.5\r\n\r\nrs2,X,200,C,T,\r\n",
    "ssf.tsv": "chromosome\tbase_pair_location\teffect_allele\tother_allele\todds_ratio\tvariant_id\trsid\n"
    f"2\t100\tA\tG\t{np.exp(0.5)}\t2_100_G_A\trs1\nX\t200\tC\tT\t#NA\t#NA\trs2\n",
    "harmonised.tsv": "hm_rsid\thm_chrom\thm_pos\thm_other_allele\thm_effect_allele\thm_beta\teffect_allele\t"
    "other_allele\tbeta\nrs1\t2\t100\tG\tA\t0.5\tG\tA\t-0.5\nrs2\tX\t200\tT\tC\tNA\tT\tC\t1\n",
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
    pd.DataFrame(good).to_csv(tmp_path / "a.csv")
    with pytest.raises(ValueError, match="both have the trait 'a'"):
        read_effects([tmp_path / "a.csv"] * 2)
