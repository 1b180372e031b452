"""Genotype likelihoods, error rates and overdispersion in a scan, on discrete populations."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import pymc_wf as wf
from pymc_wf.cli import main
from pymc_wf.scanning.first_pass.kernels import add_logs
from pymc_wf.scanning.inputs.reads import WORTH, as_reads, draw_reads
from pymc_wf.scanning.quick_math import quick_exp
from tests.scanning.learning.test_population_size import assert_near
from tests.scanning.studies import (
    admixed,
    ancient,
    assert_rate,
    damaged,
    estimate_ne,
    pooled,
    scan,
    sequenced,
    write_vcf,
)

QUICK = {"Ne": 10_000, "learn": False, "calibrate": False, "redo_below": 0}


def test_a_rising_depth_is_not_taken_for_selection():
    block = sequenced(1, 1500, people=200, least=0.1)
    assert_rate(scan(block, Ne=10_000, learn=False).p_value, 0.05)
    assert (scan(replace(block, likelihoods=None), **QUICK).p_value < 0.05).mean() > 0.15


def test_nor_is_it_in_admixed_people():
    block = admixed(1, 600, people=200, least=0.2, low_coverage=True)
    assert_rate(scan(block, **QUICK).p_value, 0.05)
    assert (scan(replace(block, likelihoods=None), **QUICK).p_value < 0.05).mean() > 0.1


def test_nor_is_damage():
    block = damaged(1, 1500, least=0.05)
    assert_rate(scan(block, **QUICK).p_value, 0.05)
    assert (scan(replace(block, samples=block.samples[["time"]]), **QUICK).p_value < 0.05).mean() > 0.1


def test_the_size_from_likelihoods():
    assert_near(estimate_ne(sequenced(2, 3000, size=2000, people=200, least=0.02)), 2000)


@pytest.mark.parametrize("study", [ancient, admixed])
def test_sure_likelihoods_are_calls_and_may_be_mixed_with_them(study):
    block = study(2, 40, 0.01, people=120, least=0.1)
    likelihoods = np.where(block.count[..., None], [0, 1, np.nan], [1, 0, np.nan])
    likelihoods[:, ::3] = np.nan
    calls, mixed = (
        scan(replace(block, likelihoods=own), error_towards=0.02, **QUICK) for own in (None, likelihoods)
    )
    assert mixed.log_likelihood_ratio.to_numpy() == pytest.approx(
        calls.log_likelihood_ratio, abs=0.01, nan_ok=True
    )
    assert mixed.mean_frequency.to_numpy() == pytest.approx(calls.mean_frequency)


@pytest.mark.parametrize("options", [{}, {"by": "site"}])
def test_sure_likelihoods_are_calls_in_replicates_and_groups_too(options):
    block = ancient(3, 30, 0.01, people=120, least=0.1)
    block.samples["replicate"], block.samples["site"] = np.arange(120) % 4, np.arange(120) % 2
    likelihoods = np.where(block.count[..., None], [0, 1, np.nan], [1, 0, np.nan])
    calls, reads = (scan(replace(block, likelihoods=own), **QUICK, **options) for own in (None, likelihoods))
    assert reads.log_likelihood_ratio.to_numpy() == pytest.approx(calls.log_likelihood_ratio, abs=0.01)


def test_a_vcf_a_table_and_a_block_give_one_result(tmp_path):
    block, path, out = sequenced(3, 30, people=60, least=0.1), tmp_path / "in.vcf", tmp_path / "out.csv"
    write_vcf(block, path)
    options = f"--samples {path.with_suffix('.csv')} --ne 10000 --time-unit generation --no-progress"
    assert main(f"scan {path} {options} --out {out}".split()) == 0
    expected = scan(block, **QUICK).log_likelihood_ratio.to_numpy()
    for found in (pd.read_csv(out), scan(wf.read_vcf(path, path.with_suffix(".csv")), **QUICK)):
        assert found.log_likelihood_ratio.to_numpy() == pytest.approx(expected, abs=0.01)


def test_the_quick_exponential():
    logs = np.linspace(-80, 80, 20_001, dtype=np.float32)
    assert [quick_exp(log) for log in logs] == pytest.approx(np.exp(logs.astype(float)), rel=1e-5, abs=0)


def test_the_quick_logarithm():
    rng = np.random.default_rng(0)
    reads = (10 ** -rng.uniform(0, 12, (50, 1, 4))).astype(np.float32)
    (a, b, c, _), p = reads.T[..., None], np.linspace(0, 1, 64, dtype=np.float32)
    genotypes, shares = np.array([[(1 - p) ** 2, 2 * p * (1 - p), p**2]]), np.full(1, 0.25, np.float32)
    kept, passed, terms = (np.zeros((rows, 50), np.float32) for rows in (64, 64, 3))
    add_logs(reads, np.arange(50), 0, genotypes, shares, terms, kept, passed)
    logs = np.log(a * (1 - p) ** 2 + 2 * b * p * (1 - p) + c * p**2)[0].T
    assert np.array([kept / 0.75, passed / 0.25]) == pytest.approx(np.array([logs, logs]), abs=3e-5)


def test_simulated_reads_have_true_likelihoods_and_the_real_ones_information():
    block, rng = sequenced(4, 400, least=0.3), np.random.default_rng(0)
    like, copies = (
        as_reads(block.n.astype(np.int64), block.likelihoods, np.arange(500)),
        rng.binomial(block.n, 0.3),
    )
    a, b, c, worth = draw_reads(rng, like, block.n, copies)[like[..., WORTH] > 0].T
    scores = 2 * (0.7 * (b - a) + 0.3 * (c - b)) / (0.49 * a + 0.42 * b + 0.09 * c)
    assert abs(scores.mean()) < 3 * scores.std() / np.sqrt(len(scores))
    assert 0.21 * scores.var() == pytest.approx(worth.mean(), rel=0.05)


def test_overdispersion_is_estimated_with_the_size():
    block = pooled(1, 2000, replicates=3, overdispersion=0.02, least=0.05)
    found = scan(block, overdispersion="estimate")
    assert found.attrs["settings"]["overdispersion"] == pytest.approx(0.02, rel=0.1)
    assert found.attrs["settings"]["Ne"] == pytest.approx(250, rel=0.08)
    assert_rate(found.p_value, 0.05)
    assert estimate_ne(block).Ne < 200


@pytest.mark.parametrize(
    ("study", "options", "message"),
    [
        (sequenced, {"overdispersion": 0.1}, "`overdispersion` together with genotype likelihoods"),
        (sequenced, {"pool_size": 10}, "genotype likelihoods together with pools"),
        (admixed, {"overdispersion": 0.1}, "`overdispersion` together with a mixture of ancestries"),
        (ancient, {"overdispersion": "estimate"}, "no sample has two calls"),
    ],
)
def test_what_cannot_be_modelled_is_refused(study, options, message):
    with pytest.raises(ValueError, match=message):
        scan(study(1, 5, people=20, least=0.2), Ne=10_000, **options)
