"""Matching effects, and the gradient. test_polygenic_targets.py measures the rates."""

import numpy as np
import pandas as pd
import pytest

import pymc_wf as wf
from pymc_wf.cli import main
from pymc_wf.readers.effects import read_effects
from pymc_wf.scanning.follow_up.gradient import block_sums, gradient_of
from pymc_wf.scanning.follow_up.matching import FATES, Matcher
from tests import discrete
from tests.scanning.studies import as_block, six_dates, starts

OPTIONS = {"Ne": 2000, "learn": False, "time_unit": "generation", "progressbar": False}
LOCI = 400


@pytest.fixture(scope="module")
def study():
    beta = np.random.default_rng(1).standard_normal(LOCI)
    block = six_dates(1, LOCI, 0.004 * beta, least=0.2)
    block.loci = block.loci[["locus"]].assign(
        chrom="1", pos=1_000_003 * np.arange(1, LOCI + 1), allele="A", other_allele="G"
    )
    effects = block.loci.rename(columns={"locus": "rsid", "allele": "effect_allele"}).assign(beta=beta)
    return block, effects


def test_the_gradient_is_found_however_the_effects_are_written(study):
    block, effects = study
    forms = {
        "plain": effects,
        "other allele": effects.assign(effect_allele="G", other_allele="A", beta=-effects["beta"]),
        "other strand": effects.assign(effect_allele="t", other_allele="c"),
        "by place": effects.assign(rsid=None, chrom="chr1"),
        "by ID": effects.assign(pos=np.nan, other_allele=None),
        "twice": pd.concat([effects, effects]),
        "shuffled": effects.assign(beta=effects["beta"].to_numpy()[::-1]),
        "absent": effects.head(3).assign(rsid="x", pos=np.nan),
    }
    traits = wf.polygenic(
        [block], pd.concat(forms, names=["trait"]).reset_index("trait"), chunk_size=150, **OPTIONS
    )
    table = traits.set_index("trait")
    plain = table.loc["plain"]
    assert plain["low"] < 0.004 < plain["high"] and plain["p_value"] < 1e-6
    np.testing.assert_allclose(table["gradient"][:6], plain["gradient"])
    assert table.loc["shuffled", "p_value"] > 0.01 and table.loc["twice", "repeated"] == LOCI
    assert np.isnan(table.loc["absent", "gradient"]) and table.loc["absent", "unmatched"] == 3
    assert (table[list(FATES)].sum(axis=1) == [len(own) for own in forms.values()]).all()

    frequencies = block.count / block.n
    change = 2 * effects["beta"] @ (frequencies[:, -1] - frequencies[:, 0])
    assert traits.attrs["scores"]["plain"]["score"][-1] == pytest.approx(change, rel=0.1)


def test_what_cannot_be_aligned_is_counted():
    loci = pd.DataFrame({"locus": ["a", "b", "x;c", "d", "e"], "allele": "A", "other_allele": list("TGGGG")})
    effects = {"rsid": list("abcddef"), "effect_allele": list("AAGAAAA"), "other_allele": list("TCAGGGG")}
    matcher = Matcher(read_effects(pd.DataFrame(effects | {"beta": [1, 1, 2, 1, 3, None, 1]})))
    matches = matcher.match(loci)
    assert matches.locus.tolist() == [2] and matches.beta.tolist() == [-2]
    fates = "ambiguous other_alleles uninformative repeated repeated no_effect unmatched"
    assert " ".join(FATES[fate] for fate in matcher.fates) == fates


def test_refusals(study):
    block, effects = study
    moved = effects.assign(pos=effects["pos"] + 5000)
    chance = effects.drop(columns="rsid").assign(other_allele=np.resize(list("GCT"), LOCI))
    for wrong in (moved, moved.drop(columns="rsid"), chance):
        with pytest.raises(ValueError, match="another genome build"):
            wf.polygenic([block], wrong, **OPTIONS)
    with pytest.raises(ValueError, match=r"No effect can be used \(400 unmatched\)"):
        wf.polygenic([block], effects.assign(rsid="x", pos=np.nan), **OPTIONS)
    with pytest.raises(ValueError, match="cannot take `by`"):
        wf.polygenic([block], effects, by="treatment", **OPTIONS)


def test_one_sweep_is_not_polygenic_and_the_interval_inverts_the_test():
    rng = np.random.default_rng(2)
    beta = rng.standard_normal(600)
    loci = pd.DataFrame({"s": rng.standard_normal(600), "information": 1.0, "first": 0.5, "last": 0.5})

    def found(s):
        return gradient_of(block_sums(np.zeros(600, int), np.arange(600) // 10, beta, loci.assign(s=s)), 0.9)

    assert found(loci["s"] + 100 * beta * (np.arange(600) < 10))["p_value"] > 0.2
    for end in ("low", "high"):
        assert found(loci["s"] - found(loci["s"])[end] * beta)["p_value"] == pytest.approx(0.1)


def test_the_command(study, tmp_path, monkeypatch):
    block, effects = study
    monkeypatch.chdir(tmp_path)
    block.tidy().to_csv("counts.csv", index=False)
    effects.to_csv("height.tsv", sep="\t", index=False)
    command = "polygenic counts.csv --effects height.tsv --time-unit generation --ne 2000 --no-learn --out"
    assert main([*command.split(), "height.tsv", "--overwrite"]) == 1
    assert main([*command.split(), "traits.csv"]) == 0
    expected = wf.polygenic([block], "height.tsv", **OPTIONS)
    pd.testing.assert_frame_equal(pd.read_csv("traits.csv"), expected, check_dtype=False)
    assert len(pd.read_csv("traits.scores.csv")) == 6 and (tmp_path / "traits.scores.png").exists()


def test_neutral_effects_that_go_with_frequency_and_a_cross_that_has_one_start(caplog):
    rng = np.random.default_rng(3)
    dates = np.arange(0, 201, 40)
    crossed = np.arange(1500) < 300
    beta = rng.standard_normal(1500)
    start = np.where(crossed, 0.5, starts(rng, 1500, 2000, least=0.1))
    x = discrete.evolve(rng, start, dates, 2000, 0.005 * beta * crossed)
    block = as_block({"time": dates}, np.full(x.shape, 50), rng.binomial(50, x), allele="A", other_allele="G")
    traits = {"cross": beta, "rare then": np.sign(0.5 - start), "rare now": np.sign(0.5 - x[:, -1])}
    effects = pd.concat(
        pd.DataFrame({"trait": name, "rsid": block.loci["locus"], "effect_allele": "A", "beta": own})[
            crossed == (name == "cross")
        ]
        for name, own in traits.items()
    )
    found = wf.polygenic([block], effects, **OPTIONS).set_index("trait")
    assert found.loc["cross", "p_value"] < 1e-4
    assert found.loc["cross", "low"] < 0.005 < found.loc["cross", "high"]
    rare = found.drop("cross")
    assert (rare["p_value"] > 0.05).all() and (rare["low"] < 0).all() and (rare["high"] > 0).all()
    assert "rare now go with their alleles" in caplog.text
