"""P-values, q-values and their plots. tests/calibration/test_coverage.py reaches into the tail."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import stats

import pymc_wf as wf
from pymc_wf.scanning.check import log_check
from pymc_wf.scanning.hypotheses.calibration import Calibration
from pymc_wf.scanning.hypotheses.findings import Trial
from pymc_wf.scanning.inputs.locus_model import BANDS
from pymc_wf.scanning.results import Tally
from pymc_wf.scanning.scan import prepare
from tests import discrete
from tests.scanning.studies import as_block, assert_rate, pooled, scan, six_dates


@pytest.mark.parametrize("apart", [0, 15, None])
def test_replicates_that_did_or_did_not_begin_alike(apart):
    found = scan(pooled(1, 2000, replicates=8, dates=[0, 30, 60], apart=apart), Ne=250)
    settings = found.attrs["settings"]
    if apart is None:
        assert settings["shared_founder"] < 0.5 or settings["founder_divergence"] > 0.2
    else:
        assert settings["shared_founder"] == 1 and settings["start_shape"] < 0.4
        assert settings["founder_divergence"] == pytest.approx(apart / 500, abs=0.005)
    rare = abs(found.mean_frequency - 0.5) > 0.45
    assert_rate(found.p_value[rare], 0.05, least=0)
    assert_rate(found.p_value[~rare], 0.05)


def test_uniform_starts_in_each_replicate_would_fail_that_check():
    found = scan(
        pooled(1, 600, replicates=8, dates=[0, 30, 60]),
        Ne=250,
        founder="separate",
        learn=False,
        calibrate=False,
    )
    assert (found.p_value < 0.05).mean() > 0.1


def test_the_inflation_is_1_at_the_true_size_and_the_estimate_is_reported_at_another(caplog):
    block = six_dates(2, 12_000)
    assert Tally.of(scan(block, Ne=2000)).inflation() == pytest.approx(1, abs=3 * 2.33 / np.sqrt(3000))
    assert "contradict" not in caplog.text
    assert Tally.of(found := scan(block, Ne=4000)).inflation() > 1.3
    assert (
        f"Ne = {found.attrs['settings']['Ne_estimate']['Ne']:,.0f}" in caplog.text
        and "too large" in caplog.text
    )


def test_calibration_recovers_a_known_law_far_into_its_tail():
    rng = np.random.default_rng(0)
    z = rng.normal(0, 3, 40_000)
    weights = np.outer(stats.norm.pdf(z, 0, 1.2) / stats.norm.pdf(z, 0, 3), np.ones(len(BANDS)))[None]
    calibration, at = (
        Calibration.of([Trial(2 * stats.norm.sf(abs(z)), weights)]),
        np.array([1.0, 3.0, 4.7, 6.0]),
    )
    found = calibration.p_values(2 * stats.norm.sf(at), np.full((1, 4, len(BANDS)), 1 / len(BANDS)))
    assert found == pytest.approx(2 * stats.norm.sf(at / 1.2), rel=0.1)


@pytest.mark.parametrize("seed", range(3))
def test_q_values_in_pieces_are_benjamini_and_hochbergs(seed):
    rng = np.random.default_rng(seed)
    p = rng.choice(np.r_[rng.uniform(size=300) ** 4, np.nan, 1.0], 1000)
    tally = Tally()
    for piece in np.array_split(p, 3):
        tally.add(pd.DataFrame({"p_value": piece}))
    q, tested = tally.q_values(p), ~np.isnan(p)
    assert q[tested] == pytest.approx(stats.false_discovery_control(p[tested]), rel=1e-5)
    assert np.isnan(q[~tested]).all()


def test_the_check_sees_an_excess_in_rare_alleles_alone_and_not_a_few_sweeps(caplog):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"p_value": rng.random(20_000), "mean_frequency": rng.random(20_000)})
    table.loc[:99, "p_value"] = 1e-9
    log_check(Tally.of(table), {"learn": True})
    assert "too many" not in caplog.text
    table.loc[table.index[table["mean_frequency"].between(0.02, 0.05)][-30:], "p_value"] = 1e-5
    log_check(Tally.of(table), {"learn": True})
    assert "at minor frequencies of 2-5%. " in caplog.text


def test_deep_samples_of_an_allele_far_from_loss_need_no_calibration():
    rng = np.random.default_rng(0)
    x = discrete.evolve(rng, np.full(20_000, 0.03), [0, 10, 20], 5000)  # at about both limits
    n = np.full(x.shape, 6000)
    block = as_block({"time": [0, 10, 20]}, n, rng.binomial(n, x))
    options = {"Ne": 5000, "learn": False, "redo_below": 0, "check_batches": False, "max_s": 0.2}
    plain = scan(block, calibrate=False, **options)
    for level in (0.05, 0.001):
        assert_rate(plain.p_value, level)
    one = block.take([plain.mean_frequency.argmax()])
    assert prepare([one], None, {"time_unit": "generation"} | options)[2]["calibration"] is None


def genome():
    table = pd.DataFrame(
        {"chrom": np.repeat(["2", "1"], 100), "pos": np.tile(np.arange(100) * 100_000 + 10**8, 2)}
    )
    table = table.assign(
        locus=[f"$rs{i}" for i in range(200)], p_value=0.5, log_likelihood_ratio=0.2, mean_frequency=0.3
    )
    table.loc[[10, 12, 99, 100], "p_value"] = 1e-5, 1e-9, 1e-7, 1e-8
    return table


def test_the_manhattan_plot_lays_chromosomes_end_to_end_and_fits_a_region():
    ax = wf.plot_scan(genome(), ax=Figure().subplots())
    ax.figure.draw_without_rendering()
    first, second, threshold = ax.lines
    assert first.get_xdata().max() < second.get_xdata().min() and first.get_ydata().max() == pytest.approx(9)
    assert (
        threshold.get_ydata()[0] == pytest.approx(-np.log10(0.05 / 200))
        and "Bonferroni" in threshold.get_label()
    )
    assert [label.get_text() for label in ax.get_xticklabels()] == ["2", "1"]
    assert [text.get_text() for text in ax.texts] == ["$rs12", "$rs100", "$rs99"]
    assert wf.plot_scan(genome()[:20], ax=Figure().subplots()).get_xlim()[0] > 0.99e8


def test_the_qq_plot_pairs_each_p_value_with_its_rank():
    expected, observed = wf.plot_qq(genome(), ax=Figure().subplots()).lines[0].get_data()
    assert expected[:2] == pytest.approx(-np.log10(np.array([1, 2]) / 201)) and list(observed[:2]) == [9, 8]
    with pytest.raises(ValueError, match="No locus"):
        wf.plot_qq(genome().assign(p_value=np.nan))
