"""The rates that docs/polygenic.md gives. Run with -s to see them."""

import numpy as np
import pandas as pd
import pytest
from scipy import special

import pymc_wf as wf
from tests.scanning.follow_up import haplotypes

pytestmark = pytest.mark.calibration

OPTIONS = {"time_unit": "generation", "progressbar": False}
ALLELES = {"effect_allele": "A", "other_allele": "G"}
STRATIFICATIONS = 0.0, 0.1, 0.3
TRAITS = 500  # of each, in each genome
LOCI_A_TRAIT = 1000


def neutral_traits(rng, block, linkages, stratification):
    """A GWAS's marginal effects, which linked loci share, with this correlation with ancestry."""
    effects = (linkages @ rng.standard_normal((*linkages.shape[:2], TRAITS))).reshape(-1, TRAITS)
    contrast = block.loci["contrast"].to_numpy()[:, None]
    effects = (
        effects / effects.std() * np.sqrt(1 - stratification**2) + stratification * contrast / contrast.std()
    )
    rows = rng.random(effects.shape).argsort(axis=0)[:LOCI_A_TRAIT]
    table = {
        "trait": np.tile([f"{stratification} {k}" for k in range(TRAITS)], LOCI_A_TRAIT),
        "rsid": block.loci["locus"].to_numpy()[rows.ravel()],
        "beta": np.take_along_axis(effects, rows, axis=0).ravel(),
    }
    return pd.DataFrame(table | ALLELES)


def test_false_positives_under_linkage_and_unstated_ancestry():
    tables = []
    for seed in (201, 202, 203):
        block, linkages = haplotypes.admixed(seed, 200)
        rng = np.random.default_rng(seed)
        effects = pd.concat([neutral_traits(rng, block, linkages, own) for own in STRATIFICATIONS])
        tables.append(wf.polygenic([block], effects, **OPTIONS))
    table = pd.concat([own[["trait", "gradient", "p_value"]].set_axis(own.index) for own in tables])
    for stratification, most in zip(STRATIFICATIONS, (1.3, 2.0, None), strict=True):
        own = table[table["trait"].str.startswith(f"{stratification} ")]
        z = np.sign(own["gradient"]) * -special.ndtri(own["p_value"] / 2)
        rates = {level: float((own["p_value"] < level).mean() / level) for level in (0.05, 0.01)}
        print(f"\nstratification {stratification}: mean z {z.mean():.2f}, sd {z.std():.2f}, ratios {rates}")
        for level, rate in rates.items():
            assert most is None or rate <= most + 2 * np.sqrt(most / (level * len(own)))


def test_the_interval_covers_a_true_gradient():
    tables = []
    for seed in (204, 205, 206):
        block, _ = haplotypes.admixed(seed, 150, traits=40, gradient=0.005)
        effects = block.loci[block.loci["trait"] >= 0].rename(columns={"locus": "rsid"})
        tables.append(wf.polygenic([block], effects[["trait", "rsid", "beta"]].assign(**ALLELES), **OPTIONS))
    gradient, low, high, p = (
        np.concatenate([own[name] for own in tables]) for name in ("gradient", "low", "high", "p_value")
    )
    covered = np.mean((low <= 0.005) & (high >= 0.005))
    print(
        f"\n{len(p)} traits: mean {gradient.mean():.5f}, covered {covered:.1%}, power {np.mean(p < 0.05):.1%}"
    )
    assert covered >= 0.95 - 2 * np.sqrt(0.95 * 0.05 / len(p))
