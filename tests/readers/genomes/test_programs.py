import numpy as np
import pytest
from scipy.integrate import quad

import pymc_wf as wf

# From 1000 down to 50 individuals between 1000 and 200 generations ago, with N0 = 500.
RELATIVE = f"1.0 0 -0.2\n2.0 {np.log(0.05) / 0.8} -1.0\n3.0 0 -Inf\n"


def test_sr_samples_keep_their_ranges(save):
    table = wf.read_sr_samples(save("1 10 -900 -700  \n\n7\t12\t0\t0\n", "site.txt"))
    assert table.to_dict("list") == {
        "locus": ["site"] * 2, "time": [800, 0], "n": [10, 12], "count": [1, 7],
        "time_oldest": [900, 0], "time_youngest": [700, 0],
    }  # fmt: skip


@pytest.mark.parametrize(
    "row", ["1 10 900 700", "1 10 -700 -900", "1 10 -700", "11 10 -9 -9", "#REF! 10 -9 -9"]
)
def test_bad_sr_samples(save, row):
    with pytest.raises(ValueError, match="line 2"):
        wf.read_sr_samples(save(f"0 4 -1000 -1000\n{row}\n"))


def test_diplolocus_counts(save):
    path = save("# made up\nID\td1\tn1\td2\tn2\nfirst\t1\t8\t5\t9\nsecond\t0\t0\t3\t4\n")
    assert wf.read_diplolocus(path, [300, 20]).to_dict("list") == {
        "locus": ["first", "first", "second", "second"],
        "time": [300, 20, 300, 20], "n": [8, 9, 0, 4], "count": [1, 5, 0, 3],
    }  # fmt: skip
    assert list(wf.read_diplolocus(path, [300, 20], locus="second")["n"]) == [0, 4]
    with pytest.raises(ValueError, match=r"line 2: 5 fields.*3 dates"):
        wf.read_diplolocus(path, [300, 20, 0])
    with pytest.raises(ValueError, match="line 3: 'Total' marks a row of totals"):
        wf.read_diplolocus(save("first\t1\t8\nsecond\t2\t4\nTotal\t3\t12\n\n"), [300])


def test_growth_becomes_steps_with_the_same_drift(save, caplog):
    caplog.set_level("INFO", "pymc_wf")
    history = wf.read_sr_sizes(save(RELATIVE, "a.pop"), generation_time=10, reference_size=500)
    dates, sizes = history["years_bp"].to_numpy(), history["size"].to_numpy()
    assert (dates[0], sizes[0], dates[1], dates[-1], sizes[-1]) == pytest.approx(
        (np.inf, 1500, 10000, 2000, 500)
    )

    def size(years):
        return 1000 * 0.05 ** ((10000 - years) / 8000)

    steps = list(zip(dates[2:], dates[1:-1], sizes[1:-1], strict=True))
    for young, old, held in steps:
        assert (old - young) / held == pytest.approx(quad(lambda t: 1 / size(t), young, old)[0])
        assert held == pytest.approx(size(old), rel=0.06)
    assert "from 10,000: 1,000, changing to 50" in caplog.text


def test_a_size_file_needs_its_own_scale(save):
    with pytest.raises(ValueError, match="state that as `reference_size`"):
        wf.read_sr_sizes(save(RELATIVE), generation_time=10)
    absolute = save("800 0 -300\n4000 0 -Inf\n")
    with pytest.raises(ValueError, match="leave out `reference_size`"):
        wf.read_sr_sizes(absolute, generation_time=10, reference_size=500)
    for unit, date in (("years_bp", 300), ("generations_ago", 3000)):
        history = wf.read_sr_sizes(absolute, generation_time=10, time_unit=unit)
        assert history.to_numpy().tolist() == [[np.inf, 4000], [date, 800]]


def test_a_table_of_sizes_is_sorted_oldest_first(save):
    history = wf.read_sizes(save("Years BP,Size\n100,5000\n9000,300\n"))
    assert history.to_dict("list") == {"years_bp": [9000, 100], "size": [300, 5000]}
    with pytest.raises(ValueError, match=r"line 2: size is '0\.5'"):
        wf.read_sizes(save("year,size\n100,0.5\n"))


@pytest.mark.parametrize(
    "text",
    [
        "ID\td1\td2\tn1\tn2\nL\t1\t5\t20\t30\n",
        "#ID\tn1\td1\tn2\td2\nL\t20\t1\t30\t5\n#M\t9\t9\t9\t9\n",
        "## Seed 1\n.\nd1\tn1\td2\tn2\tID\n1\t20\t5\t30\tL\n",
    ],
)
def test_diplolocus_takes_its_columns_by_name(save, text):
    table = wf.read_diplolocus(save(text), [300, 20])
    assert table.to_dict("list") == {"locus": ["L", "L"], "time": [300, 20], "n": [20, 30], "count": [1, 5]}


def test_sr_dates_in_diffusion_units_are_refused(save):
    with pytest.raises(ValueError, match="units of 2·N0 generations"):
        wf.read_sr_samples(save("1 10 -1.25 -1.25\n7 12 0 0\n"))
