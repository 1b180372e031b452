"""The rates that docs/polygenic.md gives. Run with -s to see them."""

import numpy as np
import pandas as pd
import pytest
from scipy import special

import pymc_wf as wf
from tests import discrete
from tests.scanning.follow_up import haplotypes
from tests.scanning.studies import as_block, starts

pytestmark = pytest.mark.calibration

OPTIONS = {"time_unit": "generation", "progressbar": False}
ALLELES = {"effect_allele": "A", "other_allele": "G"}
STRATIFICATIONS = 0.0, 0.1, 0.3
TRAITS = 1500  # of each, in each genome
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


@pytest.mark.parametrize("least", [0.0, 0.1])
def test_effects_that_go_with_frequency(least):
    """Unlinked loci from a neutral spectrum, or from one cut as an array's is. Half of them are neutral."""
    rng = np.random.default_rng(207)
    dates = np.arange(0, 201, 40)
    loci = 40_000
    start = starts(rng, loci, 2000, least)
    trait = np.arange(loci) % 40  # the first twenty are selected
    beta = 0.3 * np.sign(0.5 - start) + np.sqrt(1 - 0.3**2) * rng.standard_normal(loci)
    x = discrete.evolve(rng, start, dates, 2000, 0.002 * beta * (trait < 20))
    block = as_block({"time": dates}, np.full(x.shape, 50), rng.binomial(50, x), allele="A", other_allele="G")
    names = block.loci["locus"].to_numpy()
    tables = [pd.DataFrame({"trait": trait, "rsid": names, "beta": beta})[trait < 20].astype({"trait": str})]
    for date, frequency in {"first": start, "last": x[:, -1]}.items():
        for correlation in (0.1, 0.3, 1.0):
            for k in range(100):
                rows = rng.choice(np.flatnonzero(trait >= 20), 3000, replace=False)
                own = correlation * np.sign(0.5 - frequency[rows])
                own += np.sqrt(1 - correlation**2) * rng.standard_normal(len(rows))
                tables.append(
                    pd.DataFrame({"trait": f"{date} {correlation}/{k}", "rsid": names[rows], "beta": own})
                )
    table = wf.polygenic([block], pd.concat(tables).assign(**ALLELES), **OPTIONS)
    table.attrs = {}
    selected = table.head(20)
    covered = ((selected["low"] <= 0.002) & (selected["high"] >= 0.002)).mean()
    rates = (table["p_value"] < 0.05)[20:].groupby(table["trait"].str.partition("/")[0]).mean()
    print(f"\n{rates.to_dict()}; power {(selected['p_value'] < 0.05).mean():.0%}, covered {covered:.0%}")
    assert rates.max() <= 0.065 + 2 * np.sqrt(0.065 / 100)
    assert covered >= 0.95 - 2 * np.sqrt(0.95 * 0.05 / 20)
