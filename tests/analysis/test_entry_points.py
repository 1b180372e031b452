"""Every entry point reads a table, checks its options and describes its model in one way."""

import shlex
import warnings

import arviz as az
import numpy as np
import pandas as pd
import pytest

import pymc_wf as wf
from pymc_wf.cli import main
from pymc_wf.cli.arguments import flag_of
from pymc_wf.dists.arguments import INTERPRETED

TABLE = pd.DataFrame(
    {"locus": "a", "time": [0, 20, 40, 60], "n": 60, "count": [9, 20, 28, 45], "allele": "G"}
)
MODEL = {"Ne": 300, "time_unit": "generation"}
QUIET = {"progressbar": False}


def command(name, table, options, folder):
    """Run the command on the table and options, and raise what it reports."""
    table.to_csv(folder / "in.csv", index=False)
    words = [name, str(folder / "in.csv"), "--no-progress", "--traceback", "--out", str(folder / "out")]
    for option, value in options.items():
        if isinstance(value, pd.DataFrame):
            value.to_csv(folder / "sizes.csv", index=False)
            value = folder / "sizes.csv"
        words += [flag_of(option), *([] if value is True else map(str, np.ravel(value)))]
    assert main(words) == 0, shlex.join(words)
    return folder / "out"


def fit_command(table, options, folder):
    return command("fit", table, {"start": "standing", "draws": 25, "random_seed": 1} | options, folder)


ENTRY_POINTS = {
    "fit": lambda table, options, _: wf.fit(table, **{"start": "standing"} | options, **QUIET),
    "build_model": lambda table, options, _: wf.build_model(table, **{"start": "standing"} | options),
    "scan": lambda table, options, _: wf.scan(table, **options, **QUIET),
    "pymc-wf fit": fit_command,
    "pymc-wf scan": lambda *given: command("scan", *given),
}
HISTORY = pd.DataFrame({"generation": [0, 30], "size": [40, 900]})
BACKWARD = {"time_unit": "years_bp", "generation_time": 1}
MISTAKES = {
    "ranges against the unit": (
        TABLE.assign(time_oldest=TABLE["time"], time_youngest=TABLE["time"] + 5), BACKWARD, "`time_unit`"
    ),
    "a history with another present": (
        TABLE, BACKWARD | {"history": HISTORY}, "share no present"
    ),
    "an onset after the last sample": (TABLE, {"onset": 70}, "`onset` has the date 70"),
    "years with no generation time": (TABLE, {"time_unit": "year"}, "`generation_time`"),
    "dominance in a haploid": (TABLE, {"ploidy": 1, "h": 0.1}, "no dominance"),
    "a window with no sample": (TABLE, {"window": (100, 200)}, "`window` is 100 to 200"),
    "an error rate over a half": (TABLE, {"error_rate": 0.7}, "`error_rate` is 0.7"),
    "errors given twice": (TABLE.assign(error_rate=0.01), {"error_away": 0.1}, "leave one out"),
    "a whole correlation": (TABLE, {"overdispersion": 1}, "overdispersion is 1"),
    "a pool column that is not there": (TABLE, {"pool_size": "flies"}, "'flies'.*locus, time, n, count"),
    "reads with no pool": (TABLE.assign(reads=True), {}, "give `pool_size`"),
    "a unit that the dates contradict": (TABLE.assign(time_unit="years_bp"), {}, "years_bp"),
    "a size below one": (TABLE, {"Ne": 0.5}, "`Ne` is 0.5"),
}  # fmt: skip


@pytest.mark.parametrize("entry", ENTRY_POINTS)
@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_mistake_is_refused_everywhere(entry, mistake, tmp_path):
    table, options, message = MISTAKES[mistake]
    with pytest.raises(ValueError, match=message):
        ENTRY_POINTS[entry](table, MODEL | options, tmp_path)


PEOPLE = pd.DataFrame(
    [
        (time, "G", 2, i % 3, *np.roll([1, 0.3, 0.02], i % 3))
        for time in (0, 30, 60)
        for i in (0, 3, time // 20, time // 25)
    ],
    columns=["time", "allele", "n", "count", "likelihood_0", "likelihood_1", "likelihood_2"],
)
SHARED = {
    "plain": (TABLE, {}),
    "a pool column": (TABLE.assign(**{"Pool Size": 12}), {}),
    "a named pool column": (TABLE.assign(flies=12), {"pool_size": "flies"}),
    "a pool size": (TABLE, {"pool_size": 12}),
    "reads as chromosomes": (TABLE.assign(pool_size=12), {"pool_size": np.inf}),
    "a haploid": (TABLE, {"ploidy": 1}),
    "dominance": (TABLE, {"h": 0.1}),
    "mutation": (TABLE, {"mutation_rate": (2e-3, 1e-4)}),
    "errors": (TABLE, {"error_rate": 0.05}),
    "errors one way": (TABLE, {"error_towards": 0.1}),
    "errors by sample": (TABLE.assign(error_away=[0.2, 0.1, 0.05, 0]), {"error_rate": 0.03}),
    "overdispersion": (TABLE, {"overdispersion": 0.05}),
    "genotype likelihoods": (PEOPLE, {}),
    "an onset": (TABLE, {"onset": 30}),
    "a window": (TABLE, {"window": (10, 60)}),
    "a history": (TABLE, {"history": HISTORY}),
    "years": (TABLE.assign(time=900 - 5 * TABLE["time"]), {"time_unit": "years_bp", "generation_time": 5}),
}


@pytest.mark.parametrize("case", SHARED)
def test_an_option_gives_one_likelihood_everywhere(case, tmp_path):
    """The scan's likelihood ratio is that of the PyMC model, and of the fits at those two values of s."""
    table, options = SHARED[case][0], MODEL | SHARED[case][1]
    [row] = wf.scan(table, **options, **QUIET).itertuples()
    [written] = pd.read_csv(
        command("scan", table, options, tmp_path / "."), dtype={"allele": str}
    ).itertuples()
    assert (written.s, written.p_value) == pytest.approx((row.s, row.p_value), rel=1e-4)
    assert written.allele == row.allele == "G"

    model = wf.build_model(table, start="standing", method="counts", **options)
    logp = model.compile_fn(model.replace_rvs_by_values([model["s"]])[0], mode=INTERPRETED)
    name = model.value_vars[0].name
    per_s = 1 / logp({name: 1.0})
    density = model.compile_logp(model.observed_RVs, mode=INTERPRETED)
    ratio = density({name: row.s * per_s}) - density({name: 0.0})
    assert ratio == pytest.approx(row.log_likelihood_ratio, abs=0.05)

    best = wf.fit(table, start="standing", s=row.s, draws=10, **options, **QUIET)["posterior"]
    (tmp_path / "out").unlink()
    null = az.from_netcdf(fit_command(table, options | {"s": 0}, tmp_path) / "posterior.nc")["posterior"]
    assert best.attrs["log_evidence"] - null.attrs["log_evidence"] == pytest.approx(ratio, abs=2e-3)


RANGED = TABLE.assign(time_oldest=TABLE["time"] - 3, time_youngest=TABLE["time"] + 3)
BOTH = pd.concat([TABLE.assign(line="x"), TABLE.assign(line="y", count=[10, 9, 5, 6])])
ONE_LOCUS = {
    **{case: (*given, "s") for case, given in SHARED.items()},
    "a birth": (TABLE, {"start": "new-mutation"}, "age"),
    "a birth and an onset": (TABLE, {"start": "new-mutation", "onset": -10}, "birth"),
    "a birth and errors": (TABLE, {"start": "new-mutation", "error_rate": 0.01}, "birth"),
    "a birth and a history": (TABLE, {"start": "new-mutation"} | {"history": HISTORY}, "birth"),
    "a lead prior": (TABLE, {"start": "new-mutation", "lead_prior": "Exponential(0.02)"}, "age"),
    "a prior on s": (TABLE, {"s_prior": "HalfNormal(0.1)"}, "s"),
    "a prior on Ne": (TABLE, {"Ne": "LogUniform(50, 5000)"}, "Ne"),
    "a prior on h": (TABLE, {"h": "Uniform(0, 1)"}, "h"),
    "a prior on errors": (TABLE, {"error_rate": "Beta(1, 99)"}, "error_rate"),
    "unknown overdispersion": (TABLE, {"overdispersion": "estimate"}, "overdispersion"),
    "a birth and likelihoods": (PEOPLE, {"start": "new-mutation"}, "birth"),
    "an unknown onset": (TABLE, {"onset": "unknown"}, "onset"),
    "epochs": (TABLE, {"epochs": [30]}, "s[30 to end]"),
    "date ranges": (RANGED, {"date_ranges": True}, "s"),
    "dates with errors": (TABLE.assign(time_sd=2), {"date_ranges": True}, "s"),
    "a locus": (pd.concat([TABLE, TABLE.assign(locus="b")]), {"locus": "b"}, "s"),
    "separate founders": (BOTH.rename(columns={"line": "replicate"}), {"founder": "separate"}, "s"),
    "groups": (BOTH, {"by": "line"}, "s[y] - s[x]"),
    "migration": (
        TABLE,
        {"migration_rate": "Uniform(0, 0.05)", "source_frequency": 0.9, "migration_dates": [20]},
        "migration_rate",
    ),
    "a smooth s": (TABLE, {"smooth": True}, "roughness"),
    "a forecast": (TABLE, {"forecast": 100}, "s"),
}


def marked(case, method):
    quick = method == "auto" or (method == "path" and case in ("an onset", "groups", "genotype likelihoods"))
    return pytest.param(case, method, marks=() if quick else pytest.mark.slow)


NOT_ON_A_PATH = ("date ranges", "dates with errors")


@pytest.mark.parametrize(
    ("case", "method"),
    [
        marked(case, method)
        for case in ONE_LOCUS
        for method in ("auto", "counts" if case in NOT_ON_A_PATH else "path")
    ],
)
def test_an_option_runs_from_a_table_to_the_written_result(case, method, tmp_path):
    table, options, parameter = ONE_LOCUS[case]
    out = fit_command(
        table, MODEL | options | {"method": method, "cores": 1, "chains": 2, "tune": 100}, tmp_path
    )
    summary, idata = pd.read_csv(out / "summary.csv", index_col=0), az.from_netcdf(out / "posterior.nc")
    assert summary.loc[parameter, "low"] < summary.loc[parameter, "high"]
    assert set(summary["allele"]) == {idata["posterior"].attrs["allele"]} == {"G"}
    assert "copies of G" in wf.report(idata) and (out / "trajectory.png").stat().st_size > 5000
    assert ("effective_draws" in idata["posterior"].attrs) == (method == "auto")
    assert np.isfinite(idata["posterior"]["frequency_trajectory"]).all()
    with warnings.catch_warnings(action="ignore"):  # fifty draws are too few for Pareto's k
        assert np.isfinite(az.loo(idata, pointwise=True).pareto_k).sum() > 1
