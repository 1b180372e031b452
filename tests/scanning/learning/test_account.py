"""The background that a scan learns, on populations that break its model. Rates are checked apart."""

import json

import numpy as np
import pandas as pd
import pytest

from pymc_wf.scanning.learning.axes import learn_structure
from pymc_wf.scanning.learning.shared_change import shared_change
from pymc_wf.scanning.scan import prepare, survey_of
from pymc_wf.scanning.scores import to_score
from pymc_wf.scanning.structure import cohorts
from pymc_wf.study.background import read_background
from tests.scanning.backgrounds import bottleneck, families, replicated, two_regions, unlabelled
from tests.scanning.studies import admixed, ancient, assert_rate, scan, six_dates

UNIT = {"time_unit": "generation"}


def learned(block, **options):
    return prepare([block], None, UNIT | {"calibrate": False, "check_batches": False} | options)[2]


def structure(block):
    people = survey_of([block], None, UNIT)[0].people
    return learn_structure(people.panel, people.model(), people.counts, people.halves.of(people.loci))


def shared(block):
    survey = survey_of([block], None, UNIT)[0]
    return shared_change(survey.panel, survey.model(), survey.counts)


def test_a_bottleneck_is_given_its_period_even_if_the_usual_size_is_stated(caplog):
    settings = learned(bottleneck(1, 2500, when=90, least=0.05), Ne=2000)
    harmonic = 40 / (35 / 2000 + 5 / 25)
    assert settings["background"] == "sizes by period" and "One size does not fit" in caplog.text
    assert settings["history_sizes"] == pytest.approx([2000, 2000, harmonic, 2000, 2000], rel=0.15)
    assert read_background(json.loads(json.dumps(settings))).history["generation"].tolist() == [
        0,
        40,
        80,
        120,
        160,
    ]


def test_one_size_is_kept_if_it_fits():
    assert learned(six_dates(1, 2500, least=0.05))["background"] == "one size"


def test_neither_one_region_nor_candidates_are_a_genome():
    region = bottleneck(1, 1500, least=0.05)
    region.loci["chrom"] = "2"
    region.loci["pos"] = 1000 * np.arange(1500)
    candidates = six_dates(2, 1500, np.tile([0.06, -0.06, 0.03], 500), least=0.1)
    for block in (region, candidates):
        assert learned(block, Ne=2000)["background"] == "as stated"


def test_the_axes_span_the_ancestries_and_their_change_through_time():
    # An axis shows only if its variance exceeds √(people / loci) times the noise, which takes so many.
    block = admixed(1, 12_000, least=0.1)
    shares = block.samples.filter(like="ancestry_").to_numpy()
    shares = shares[np.argsort(block.samples["time"], kind="stable")]
    found = structure(unlabelled(block))
    assert not found.relatives
    for loadings in found.loadings:
        axes = np.column_stack([np.ones(500), loadings])
        left = shares - axes @ np.linalg.lstsq(axes, shares)[0]
        assert axes.shape[1] == 3 and (left.var(axis=0) < 0.15 * shares.var(axis=0)).all()
        # Ancestries with an Fst of 0.1 have that variance in the angle.
        assert loadings.var(axis=0).sum() == pytest.approx(0.1 * shares.var(axis=0).sum(), rel=0.25)


def test_selection_and_drift_give_no_axis():
    s = np.tile([0.03, -0.03, 0.0], 700)
    assert structure(ancient(1, 2100, s, size=1000, people=200, least=0.1)) is None


@pytest.mark.parametrize("siblings", [2, 5])
def test_relatives_are_noise_and_not_drift(siblings):
    # Two siblings' calls have a correlation of 1/4, and 60% of the people have a call.
    found = structure(families(1, 6000, siblings=siblings, count=400 // siblings, least=0.05))
    assert found.relatives == pytest.approx(0.6 * (siblings - 1) / 4, rel=0.25)


def test_cohorts_give_the_p_values_of_their_people(monkeypatch):
    block = two_regions(1, 700, fst=0.1, people=1500, least=0.1)
    options = {"history": pd.DataFrame({"generation": [0], "size": [10_000]}), "calibrate": False}
    pooled = scan(block, **options)
    monkeypatch.setattr(cohorts, "COHORTS", 1500)
    scores = [to_score(own.p_value) for own in (pooled, scan(block, **options))]
    assert pooled.attrs["settings"]["background"] == "axes"
    assert 0 < np.nanvar(scores[0] - scores[1]) < 0.01  # the share of the information that pooling loses


def test_a_table_finds_its_people_by_their_ids_and_a_fit_gets_their_loadings():
    block = two_regions(1, 1200, fst=0.1, people=120, least=0.1)
    found = scan(
        block.tidy().query("n > 0").drop(columns=["start", "true_s", "region"]), Ne=10_000, calibrate=False
    )
    assert_rate(found.p_value, 0.05)
    loadings = read_background(found).loadings.loc[block.samples["sample"]]
    assert abs(np.corrcoef(loadings["axis_1"], block.samples["region"])[0, 1]) > 0.9


def test_a_stated_covariate_does_the_same():
    block = two_regions(2, 600, fst=0.1, people=120, least=0.1)
    options = {"Ne": 10_000, "learn": False, "calibrate": False, "redo_below": 0, "check_batches": False}
    assert_rate(scan(block, covariates=["region"], **options).p_value, 0.05)
    assert (scan(block, **options).p_value < 0.05).mean() > 0.05 + 3 * np.sqrt(0.05 / 600)


@pytest.mark.parametrize("base", ["once", "afresh", "listed again"])
def test_a_shared_founder_event_is_history_and_selection_is_not(base):
    founded = shared(replicated(1, 3000, founders=10, base=base, least=0.05))
    assert founded.first_date_overdispersion == pytest.approx(1 / 20, rel=0.2) and founded.lasting < 0.2
    selected = shared(replicated(2, 3000, np.tile([0.03, -0.03], 1500), base=base, least=0.05))
    assert selected.share > 0.05
    assert (selected.lasting, selected.first_date_overdispersion, selected.score_variance) == (1, 0, 1)


def test_a_later_batch_widens_the_test():
    found = shared(replicated(1, 3000, batch=0.02, least=0.05))
    assert found.score_variance > 1.2 and not found.first_date_overdispersion


def test_two_dates_cannot_tell_history_from_selection_and_say_so(caplog):
    caplog.set_level("INFO", "pymc_wf")
    found = scan(replicated(1, 2500, founders=10, dates=(0, 20), least=0.1), calibrate=False, redo_below=0)
    assert "With two dates" in caplog.text and "too many p-values are small" in caplog.text
    assert (found.p_value < 0.01).mean() > 0.03
    # These loci all began as common alleles, so the few that are now rare are outliers by that alone.
    assert_rate(found.p_outlier[abs(found.mean_frequency - 0.5) < 0.4], 0.01)


def test_a_base_sample_that_is_listed_again_is_one_sample():
    options = {"Ne": 250, "founder": "shared", "calibrate": False}
    once, again = (
        scan(replicated(1, 30, base=base, least=0.1), **options) for base in ("once", "listed again")
    )
    pd.testing.assert_frame_equal(once, again, atol=1e-3)


def test_each_treatment_keeps_a_base_sample_that_is_listed_again():
    block = replicated(1, 30, base="listed again", least=0.1)
    block.samples["treatment"] = block.samples["replicate"] % 2
    panel = survey_of([block], None, UNIT | {"by": "treatment"})[0].panel
    assert (panel.cells[block.samples["time"] == 0] >= 0).sum() == 2
