"""wf.scan against direct optimisation, on awkward tables, and on executors."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import pymc_wf as wf
from pymc_wf.readers.blocks import Block
from pymc_wf.scanning import tasks

POPULATION = wf.Population(500)
DATES = np.array([0, 8, 20, 31, 45, 60])


def simulate(s, replicates=1, n=30, seed=0, dates=DATES):
    rng = np.random.default_rng(seed)
    diffusion = wf.Diffusion(POPULATION.to_sigma(np.repeat(s, replicates)), theta=(0, 0))
    x = diffusion.sample_path(rng.uniform(size=len(s) * replicates), dates / 1000, rng=rng)
    samples = pd.DataFrame(
        {"time": np.tile(dates, replicates), "replicate": np.repeat(range(replicates), len(dates))}
    )
    counts = rng.binomial(n, x).reshape(len(s), -1)
    return Block(
        pd.DataFrame({"locus": [f"snp{i}" for i in range(len(s))]}), samples, np.full_like(counts, n), counts
    )


def scan(data, population=POPULATION, **options):
    return wf.scan(
        data,
        population,
        **{"time_unit": "generation", "progressbar": False, "calibrate": False, "learn": False} | options,
    )


def assert_same(first, second):
    first, second = (table.drop(columns="q_value") for table in (first, second))
    pd.testing.assert_frame_equal(first, second, rtol=1e-3, atol=2e-5)


def check_row(row, log_likelihood, level=0.95):
    top = log_likelihood(row.s)
    width = row.s_high - row.s_low
    best = optimize.minimize_scalar(lambda s: -log_likelihood(s), bounds=(row.s_low, row.s_high))
    assert top > -best.fun - 3e-5 and abs(best.x - row.s) < 2e-3 * width
    assert row.log_likelihood_ratio == pytest.approx(top - log_likelihood(0), abs=5e-5)
    for end in (row.s_low, row.s_high):
        assert 2 * (top - log_likelihood(end)) == pytest.approx(stats.chi2.ppf(level, 1), abs=5e-4)
    assert row.p_value == pytest.approx(stats.chi2.sf(2 * row.log_likelihood_ratio, 1))


def test_a_few_loci_against_direct_optimisation():
    block = simulate(np.linspace(-0.05, 0.05, 8))
    found = scan([block])
    assert found.relative_fitness.to_numpy() == pytest.approx(np.exp(found.s), nan_ok=True)
    assert found.mean_frequency.to_numpy() == pytest.approx(block.count.mean(axis=1) / 30)
    for i in np.flatnonzero(found.status == "ok"):

        def log_likelihood(s, i=i):
            diffusion = wf.Diffusion(1000 * s, theta=(0, 0))
            return diffusion.log_likelihood(DATES / 1000, 30, block.count[i], x0=wf.BetaStart(1, 1))

        check_row(found.iloc[i], log_likelihood)


def test_every_option_with_replicates_and_missing_first_samples():
    block = simulate(np.full(2, 0.03), replicates=3, seed=1)
    block.n[:, 6], block.count[:, 6] = 0, 0
    block.samples["pool"] = pools = np.tile([40, 40, 25, 25, 40, 60], 3)
    block.samples["time"] = 1000 - 5 * block.samples["time"]
    found = scan(
        [block], wf.Population(500, generation_time=5, mutation_rate=(1e-4, 2e-5)), time_unit="years_bp",
        h=0.2,
        history=pd.DataFrame({"years_bp": [2000, 875], "size": [250, 1000]}), onset=950,
        error_rate=0.01, pool_size="pool", level=0.8, founder="separate",
    )  # fmt: skip

    def log_likelihood(s):
        sigma, rho = wf.Piecewise([0.01], [0, 1000 * s]), wf.Piecewise([0.025], [0.5, 2])
        diffusion, total = wf.Diffusion(sigma, theta=(0.2, 0.04), h=0.2, rho=rho), 0
        for rows in (slice(0, 6), slice(7, 12), slice(12, 18)):
            options = {"x0": wf.BetaStart(1, 1), "error_rate": 0.01, "pool_size": pools[rows]}
            total += diffusion.log_likelihood(
                np.tile(DATES, 3)[rows] / 1000, 30, block.count[1, rows], **options
            )
        return total

    check_row(found.iloc[1], log_likelihood, 0.8)


def test_a_virus_has_a_mutation_rate_past_the_exact_path_s_limit():
    table = pd.DataFrame({"locus": "a", "time": [0, 10, 20], "n": 200, "count": [40, 70, 110]})
    [row] = scan(table, wf.Population(1e8, ploidy=1, mutation_rate=1e-5)).itertuples()
    slope = np.polyfit(table["time"], np.log(table["count"] / (200 - table["count"])), 1)[0]
    assert row.s == pytest.approx(slope, rel=0.03)


def test_lactase():
    [row] = scan(
        wf.load_example("lactase"), wf.Population(5000, generation_time=28.1), time_unit="years_bp"
    ).itertuples()
    assert row.s == pytest.approx(0.077, abs=0.002) and row.log_likelihood_ratio == pytest.approx(
        31.8, abs=0.1
    )


def test_a_shuffled_table_in_chunks_equals_its_blocks():
    block = simulate(np.linspace(-0.03, 0.03, 12), replicates=2)
    block.n[::3, :2], block.count[::3, :2] = 0, 0
    table = block.tidy().query("n > 0").sample(frac=1, random_state=0)
    found = scan(table, chunk_size=5)
    assert list(found.locus) == list(table.locus.unique())
    assert_same(found.set_index("locus").loc[block.loci.locus].reset_index(), scan([block]))


def test_loci_with_their_own_dates_do_not_affect_each_other():
    tables = [simulate([0.02], seed=i, dates=DATES + i / 7).tidy().assign(locus=i) for i in range(7)]
    assert_same(scan(pd.concat(tables)), pd.concat(map(scan, tables), ignore_index=True))


@pytest.mark.parametrize(("pool_size", "same"), [(None, True), (10, False)])
def test_tied_samples_add_up_unless_they_are_separate_pools(pool_size, same):
    table = pd.DataFrame({"locus": "a", "time": [0, 30], "n": 20, "count": [4, 12]})
    doubled = table.assign(n=40, count=[8, 24])
    ratios = [
        scan(t, pool_size=pool_size).log_likelihood_ratio[0] for t in (pd.concat([table, table]), doubled)
    ]
    assert (abs(ratios[0] - ratios[1]) < 1e-5) == same


def test_every_locus_gets_a_row():
    loci = [
        ("ok", [20, 20, 20], [3, 9, 15]),
        ("no calls", [0, 0, 0], [0, 0, 0]),
        ("monomorphic", [20, 20, 20], [0, 0, 0]),
        ("monomorphic", [20, 0, 20], [20, 0, 20]),
        ("one date", [0, 20, 0], [0, 5, 0]),
        ("maximum at the edge", [20, 20, 20], [9, 20, 20]),
        ("invalid sample", [20, 20, 20], [3, 21, 15]),
        ("invalid sample", [20, 20, 20], [3, np.nan, 15]),
        ("invalid sample", [20, 20, 20], [0.1, 0.5, 0.7]),
    ]
    rows = [
        (i, t, n, k) for i, (_, *data) in enumerate(loci) for t, n, k in zip([0, 9, 30], *data, strict=True)
    ]
    found = scan(pd.DataFrame(rows, columns=["locus", "time", "n", "count"]))
    assert list(found.status) == [status for status, *_ in loci]
    assert list(np.flatnonzero(found.s.notna())) == [0, 5]
    assert found.s[5] == 1 and found.s_high[5] == np.inf and 0 < found.s_low[5] < 1


def test_a_maximum_just_inside_the_limit_is_not_at_the_edge():
    table = pd.DataFrame({"locus": "a", "time": [0, 9, 30], "n": 20, "count": [3, 9, 15]})
    s = scan(table).s[0]
    inside, outside = (scan(table, max_s=factor * s).iloc[0] for factor in (1.03, 0.97))
    assert inside.status == "ok" and inside.s == pytest.approx(s, rel=1e-3) and inside.s_high == np.inf
    assert outside.status == "maximum at the edge" and outside.s == pytest.approx(0.97 * s)


def test_an_allele_lost_at_once_has_the_mid_p_value_of_that_loss():
    [row] = scan(pd.DataFrame({"locus": "a", "time": [0, 40], "n": 20, "count": [3, 0]})).itertuples()
    rng = np.random.default_rng(0)
    for s, expected in ((0, row.p_value), (row.s_high, 0.05)):
        diffusion = wf.Diffusion(1000 * s, theta=(0, 0))
        unseen = (1 - diffusion.sample_path(rng.beta(4, 18, 40_000), [0, 0.04], rng=rng)[:, 1]) ** 20
        assert unseen.mean() == pytest.approx(expected, abs=4 * unseen.std() / 200)


def test_a_stream_is_read_only_as_far_as_needed():
    block, read = simulate(np.zeros(10_000)), []

    def blocks():
        while True:
            read.append(1)
            yield block

    with ThreadPoolExecutor(1) as executor:
        options = {
            "executor": executor,
            "max_pending": 2,
            "progressbar": False,
            "calibrate": False,
            "learn": False,
        }
        next(wf.scan_chunks(blocks(), POPULATION, time_unit="generation", redo_below=0, **options))
    assert len(read) == 6  # the sample that it learns from


def test_blocks_with_different_samples():
    blocks = [simulate([0.02]), simulate([0.02], dates=DATES[:4])]
    blocks[1].loci["locus"] = "other"
    assert_same(scan(blocks), pd.concat([scan([block]) for block in blocks], ignore_index=True))
    with pytest.raises(ValueError, match="different samples"):
        scan(iter(blocks))


def test_a_worker_with_another_version_is_refused():
    with pytest.raises(ValueError, match=r"the scan has 0\.0\.1"):
        tasks.run_packed("0.0.1", b"never opened")


def test_a_process_pool():
    block = simulate(np.linspace(-0.03, 0.03, 9))
    expected = scan([block], chunk_size=2)
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as executor:
        pd.testing.assert_frame_equal(scan([block], chunk_size=2, executor=executor), expected)


def test_a_dask_cluster(dask_cluster):
    block = simulate(np.linspace(-0.03, 0.03, 9))
    expected = scan([block], chunk_size=2)
    with dask_cluster.get_client() as client:
        pd.testing.assert_frame_equal(scan([block], chunk_size=2, executor=client.get_executor()), expected)


def test_the_progress_bar_counts_loci(capsys):
    scan(simulate([0.0, 0.01]).tidy(), progressbar=True)
    printed = capsys.readouterr()
    assert "2/2" in printed.err and not printed.out


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"level": 95}, "level is 95"),
        ({"max_s": 0}, "max_s is 0"),
        ({"h": [0, 1]}, "one number for all loci"),
        ({"pool_size": "flies"}, "name one of them"),
        ({"pool_size": 0}, "pool_size is 0"),
        ({"error_rate": 2}, "`error_rate` is 2"),
        ({"time_unit": "days"}, "time_unit"),
        ({"population": wf.Population(500, ploidy=1), "h": 0}, "haploids"),
        ({"data": pd.DataFrame({"locus": [1], "n": 1})}, "no column gives time"),
        ({"data": pd.DataFrame({"locus": 1, "time": [0, 1e7], "n": 2, "count": 1})}, "is Ne too small"),
        ({"data": []}, "no loci"),
        ({"population": None, "learn": True}, "Ne is at least"),
        ({"redo_below": 2}, "redo_below is 2"),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises(ValueError, match=message):
        scan(**{"data": simulate([0.0]).tidy()} | options)
