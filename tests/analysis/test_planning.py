"""simulate and power."""

import shlex

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import pymc_wf as wf
from pymc_wf.cli import main
from tests import discrete

DESIGN = pd.DataFrame({"time": [0, 15, 40], "n": 200})
MODEL = {"Ne": 150, "time_unit": "generation"}
LOCI = 4000


@pytest.mark.parametrize(
    ("options", "population", "samples"),
    [
        ({"s": 0.05, "h": 0.1}, {"s": 0.05, "h": 0.1}, {}),
        ({"s": 0.05, "ploidy": 1, "error_rate": 0.1}, {"s": 0.05, "ploidy": 1}, {"error_rate": 0.1}),
        ({"s": [0.2, -0.1], "epochs": [10]}, {"s": lambda now: 0.2 if now < 10 else -0.1}, {}),
        ({"s": 0.1, "onset": 20, "pool_size": 20}, {"s": lambda now: 0.1 * (now >= 20)}, {"pool_size": 20}),
        (
            {"history": pd.DataFrame({"generation": [0, 20], "size": [1000, 20]})},
            {"size": lambda now: 1000 if now < 20 else 20},
            {},
        ),
        (
            {"migration_rate": 0.02, "source_frequency": 0.9, "migration_dates": [5, 25]},
            {"mutation": lambda now: (0.018, 0.002) if 5 <= now < 25 else (0, 0)},
            {},
        ),
    ],
)
def test_counts_against_another_simulator(options, population, samples):
    found = wf.simulate(DESIGN, start_frequency=0.3, loci=LOCI, random_seed=1, **MODEL, **options)
    rng = np.random.default_rng(2)
    x = discrete.evolve(rng, np.full(LOCI, 0.3), DESIGN["time"], **{"size": 150} | population)
    for ours, theirs in zip(
        found["count"].to_numpy().reshape(LOCI, 3).T, discrete.sample(rng, x, 200, **samples).T, strict=True
    ):
        assert stats.ks_2samp(ours, theirs).pvalue > 1e-4


def test_groups_replicates_and_founders():
    design = pd.concat(
        [DESIGN.assign(diet=diet, replicate=i) for diet in ("lean", "rich") for i in (1, 2)]
    ).assign(n=10**6)
    options = {"by": "diet", "s": {"rich": 0.2, "lean": -0.2}, "loci": 200, "random_seed": 1} | MODEL
    shared, separate = (
        wf.simulate(design, founder=founder, **options)["count"].to_numpy().reshape(200, 4, 3) / 1e6
        for founder in ("auto", "separate")
    )
    assert shared[..., 0].std(axis=1).max() < 0.01 < np.median(separate[..., 0].std(axis=1))
    assert shared[:, :2, 2].mean() < 0.15 and shared[:, 2:, 2].mean() > 0.85


def test_every_command_reads_a_simulation(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    DESIGN.assign(time=1000 - 5 * DESIGN["time"]).to_csv("design.csv", index=False)
    model = "--ne 2000 --time-unit years_bp --generation-time 5 --no-progress"
    for line in (
        "simulate design.csv --s 0.1 --start-frequency 0.2 --loci 3 --seed 1 --out counts.csv",
        "scan counts.csv --out scan.csv",
        "fit counts.csv --locus locus_2 --start standing --draws 50 --figures pdf svg --out fit",
        "power design.csv --s 0 0.1 --loci 100 --seed 1 --out power",
    ):
        assert main(shlex.split(f"{line} {model}")) == 0, capsys.readouterr().err
    assert pd.read_csv("scan.csv")["s"].to_numpy() == pytest.approx(0.1, abs=0.05)
    assert (tmp_path / "fit/trajectory.pdf").read_bytes().startswith(b"%PDF")
    assert pd.read_csv("power/power.csv")["power"][1] > 0.9 and (tmp_path / "power/power.png").exists()


def test_power_against_the_normal_approximation():
    design = pd.DataFrame({"time": [0, 50], "n": 1000})
    found = wf.power(
        design,
        s=[0, 0.01],
        start_frequency=0.5,
        Ne=2000,
        time_unit="generation",
        random_seed=1,
        progressbar=False,
    )
    sd = np.sqrt(4 * (2 / 1000 + 50 / 4000))  # of the change in the log odds, which is 25·s
    expected = stats.norm.cdf(25 * found.index / sd - 1.96) + stats.norm.cdf(-25 * found.index / sd - 1.96)
    assert (abs(found["power"] - expected) < 4 * found["power_error"]).all()
    assert found["interval_width"].to_numpy() == pytest.approx(2 * 1.96 * sd / 25, rel=0.05)
    assert found["coverage"].to_numpy() == pytest.approx(0.95, abs=4 * np.sqrt(0.05 * 0.95 / 1000))


def test_power_for_a_slope_against_the_normal_approximation():
    design = pd.DataFrame({"time": [0, 20, 40], "n": 1000})
    seasons = pd.DataFrame({"time": [0, 20], "heat": [25, 15]})
    options = {"Ne": 2000, "time_unit": "generation", "random_seed": 1, "progressbar": False}
    found = wf.power(
        design, s_slope=[0, 0.003], environment=seasons, start_frequency=0.5, loci=400, **options
    )
    sd = np.sqrt(4 * (6 / 1000 + 40 / 4000))  # of the log odds' rise less their fall, which is 100·s_slope
    expected = stats.norm.cdf(100 * found.index / sd - 1.96) + stats.norm.cdf(-100 * found.index / sd - 1.96)
    assert found.index.name == "s_slope" and (abs(found["power"] - expected) < 4 * found["power_error"]).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"Ne": "LogUniform(10, 100)"}, "takes one number"),
        ({"start": "new-mutation"}, "`start_frequency`"),
        ({"s": [0.1, 0.2]}, "one for each of the `epochs`"),
        ({"s": 0.1, "epochs": [10]}, "there are 2 epochs"),
        ({"s": {"a": 0.1}}, "give `by`"),
        ({"start_frequency": 2}, "between 0 and 1"),
        ({"loci": 0}, "`loci` is 0"),
        ({"forecast": 90}, "simulation cannot take `forecast`"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(ValueError, match=message):
        wf.simulate(DESIGN, **MODEL | options)
