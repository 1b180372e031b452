import shlex

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import pymc_wf as wf
from pymc_wf.cli import main

DATA = pd.DataFrame({"time": [0, 20, 40, 60, 80], "n": 120, "count": [24, 25, 23, 62, 98]})
SHARED = {"Ne": 2000, "time_unit": "generation", "start": "standing", "random_seed": 1, "progressbar": False}


def test_evidence_and_its_dependence_on_the_prior_against_a_grid():
    found = wf.compare(DATA, {"neutral": {"s": 0}, "late": {"onset": 40}, "constant": {}}, **SHARED)

    def curve(s, on):
        diffusion = wf.Diffusion(wf.Piecewise([0.01], 4000 * s[:, None] * np.array(on)), theta=(0, 0))
        return s, diffusion.log_likelihood(DATA["time"] / 4000, 120, DATA["count"], x0=wf.BetaStart(1, 1))

    curves = {
        "late": curve(np.arange(0.06, 0.23, 0.005), [0, 1]),
        "constant": curve(np.arange(0.02, 0.13, 0.005), [1, 1]),
    }
    [neutral] = curve(np.zeros(1), [1, 1])[1]
    for column, sd in (("probability", 0.2), ("probability_narrow", 0.05), ("probability_wide", 0.8)):
        logs = {
            name: special.logsumexp(values + stats.norm.logpdf(s, 0, sd), b=0.005)
            for name, (s, values) in curves.items()
        }
        logs["neutral"] = neutral
        expected = pd.Series(logs)[found.index]
        assert np.log(found[column]).to_numpy() == pytest.approx(special.log_softmax(expected), abs=0.01)
    assert found.index[0] == "late" and found["log_evidence"].is_monotonic_decreasing


def test_models_that_sum_the_rows_differently_are_comparable():
    halves = pd.concat([DATA.assign(n=60, count=DATA["count"] // 2, arm=arm) for arm in "ab"])
    found = wf.compare(halves, {"summed": {}, "apart": {"pool_size": 100_000}}, **SHARED)
    assert found["probability"].to_numpy() == pytest.approx(0.5, abs=0.01)


def test_the_usual_models_through_the_command(tmp_path, capsys):
    DATA.to_csv(tmp_path / "in.csv", index=False)
    line = f"compare {tmp_path}/in.csv --ne 2000 --time-unit generation --start standing --seed 1"
    assert main(shlex.split(f"{line} --out {tmp_path}/out.csv")) == 0
    table = pd.read_csv(tmp_path / "out.csv", index_col=0)
    assert set(table.index) == {"neutral", "constant", "change at 40", "onset", "dominance"}
    assert table.index[0] in ("onset", "change at 40") and table["probability"].sum() == pytest.approx(1)
    assert main(shlex.split(f"{line} --model 'none: --s 0' --model 'late: --onset 40'")) == 0
    assert "late stays first" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("models", "message"),
    [
        ({"one": {}}, "two or more"),
        ({"all": {}, "part": {"window": (0, 40)}}, "differ in `window`"),
        ({"old": {}, "new": {"start": "new-mutation"}}, "differ in `start`"),
    ],
)
def test_refusals(models, message):
    with pytest.raises(ValueError, match=message):
        wf.compare(DATA, models, **SHARED)
