from datetime import datetime

import openpyxl
import pandas as pd
import pytest

import pymc_wf as wf
from pymc_wf.model.dates import generation_length
from pymc_wf.readers.tables.tidy import as_tidy


def dated(dates, heading="time", **columns):
    return pd.DataFrame({heading: dates, "n": 10, "count": 1} | columns)


@pytest.mark.parametrize(
    ("text", "years_bp"),
    [
        *(("3000 BC", 4949), ("3,000 B.C.", 4949), ("3.000 calBCE", 4949), ("c. 1 BC", 1950), ("AD 1", 1949)),
        *(
            ("AD 900", 1050),
            ("900 CE", 1050),
            ("1200 calBP", 1200),
            ("1200 cal. yr BP", 1200),
            ("4.25 ka", 4250),
        ),
        *(("modern", 0), ("Present-day", 0), ("4200 ± 60", 4200), ("−20", -20), ("1950-01-01", 0)),
    ],
)
def test_a_date_that_names_its_era_is_converted(text, years_bp):
    assert wf.read_table(dated([text]), time_unit="years_bp")["time"][0] == years_bp
    if text[-2:] not in ("60", "20"):
        assert wf.read_table(dated([text]), time_unit="year")["time"][0] == 1950 - years_bp


@pytest.mark.parametrize(
    ("text", "oldest", "youngest"),
    [
        *(("2500-2300 BC", 4449, 4249), ("2300–2500 BC", 4449, 4249), ("100 BC to AD 50", 2049, 1900)),
        *(
            ("AD 900-1000", 1050, 950),
            ("2624-2350 calBCE (3990±40 BP, Ua-1)", 4573, 4299),
            ("300-500", 500, 300),
        ),
    ],
)
def test_a_range_gives_its_ends_and_its_middle(text, oldest, youngest):
    row = wf.read_table(dated([text]), time_unit="years_bp").iloc[0]
    assert (row["time_oldest"], row["time"], row["time_youngest"]) == (
        oldest,
        (oldest + youngest) / 2,
        youngest,
    )


def test_errors_eras_and_headings():
    table = wf.read_table(dated(["4200 +/- 60 BP", "4.2 ± 0.1 ka", "modern"]))
    assert table[["time", "time_sd", "time_unit"]].to_dict("list") == {
        "time": [4200, 4200, 0], "time_sd": [60, 100, 0], "time_unit": ["years_bp"] * 3,
    }  # fmt: skip
    assert list(wf.read_table(dated([500, 500], Era=["BC", "A.D."]))["time"]) == [-499, 500]
    assert list(wf.read_table(dated([500, 500], when=["BCE", "CE"]))["time"]) == [-499, 500]
    assert list(wf.read_table(dated([500, 400], era=["Iron Age", "Roman"]))["era"]) == ["Iron Age", "Roman"]
    assert list(wf.read_table(dated([500, 51], "Date (BC)"), time_unit="years_bp")["time"]) == [2449, 2000]
    assert list(as_tidy(dated(["F0", "F37", "gen 40"]), "generation")["time"]) == [0, 37, 40]


def test_calendar_dates(tmp_path):
    expected = pytest.approx([2021 + 3 / 365, 2021 + 44 / 365], abs=1e-9)
    days = [datetime(2021, 1, 4), datetime(2021, 2, 14)]
    for form in ("%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %b %Y", "%B %d, %Y", "%Y-%m-%dT%H:%M"):
        assert list(wf.read_table(dated([day.strftime(form) for day in days]))["time"]) == expected
    dated(days).to_excel(tmp_path / "a.xlsx", index=False)
    assert list(wf.read_table(tmp_path / "a.xlsx")["time"]) == expected
    assert list(as_tidy(dated(days), "year")["time"]) == expected


@pytest.mark.parametrize(
    ("table", "unit", "message"),
    [
        (dated(["F37"]), "years_bp", "in the unit generation, but `time_unit` is years_bp"),
        (dated(["300 BC"]), "generation", "in the unit year, but"),
        (dated(["300 BC", "200"]), None, "other dates name no era"),
        (dated(["300 BC", "F2"]), None, "another unit"),
        (dated(["3990 uncal BP"]), None, "calibrate"),
        (dated(["Neolithic"]), None, "not a date that can be read"),
        (dated(["01/02/2021"]), None, "either number may be the month"),
        (dated(["AD 1250-80"]), "year", "both years in full"),
        (dated(["modern", "AD 1990"]), "year", "other dates here are later"),
        (dated([300, -9999]), None, "code for an unknown date"),
        (dated([300, 200, 9999]), None, "code for an unknown date"),
        (dated([300, 2150]), "year", "in the future"),
        (dated([300, -400]), "years_bp", "in the future"),
        (dated([30, -1]), "generations_ago", "in the future"),
        (dated([190], time_oldest=-210, time_youngest=-180), None, "outside its own range"),
        (dated([200], time_oldest=300, time_youngest=100), "year", "Correct `time_unit`"),
        (dated([200], time_oldest=300, time_youngest=None), None, "both ends"),
        (dated([200, 100], era=["BC", ""]), None, "era of every date"),
        (dated([None, "NA"]), None, "No row"),
    ],
)
def test_a_refusal_names_the_cause(table, unit, message):
    with pytest.raises(ValueError, match=message):
        wf.read_table(table, time_unit=unit)


def test_a_table_read_in_one_unit_is_not_fitted_in_another():
    table = wf.read_table(dated(["10000 BC", "AD 900"]))
    assert list(as_tidy(table, "year")["time"]) == [-9999, 900]
    with pytest.raises(ValueError, match="the dates were read in year"):
        as_tidy(table, "years_bp")


def test_undated_rows_are_left_out_and_counted(save):
    table = wf.read_table(save("time,n,count\n9,4,1\n,4,2\nunknown,4,3\n2,4,4\n"))
    assert list(table["count"]) == [1, 4]
    assert "Left out 2 undated rows" in as_tidy(table, "generation").attrs["notes"][0]


def test_workbook_cells_that_look_empty(tmp_path):
    book = openpyxl.Workbook()
    for row in (["time", "n", "count"], [9, 4, 1], [None, 4, 2], [2, 4, 4]):
        book.active.append(row)
    book.active.merge_cells("A2:A3")
    book.save(tmp_path / "a.xlsx")
    assert list(wf.read_table(tmp_path / "a.xlsx")["time"]) == [9, 9, 2]
    for broken in ("=2+2", "#REF!"):
        book.active["B4"] = book.active["C4"] = broken
        book.save(tmp_path / "a.xlsx")
        with pytest.raises(ValueError, match="line 4: count is"):
            wf.read_table(tmp_path / "a.xlsx")


def test_a_generation_time_may_name_its_unit():
    years = [generation_length(value, "year") for value in (8, "8", "4.2 days", "2 Weeks", "36h", "6 months")]
    assert years == pytest.approx([8, 8, 4.2 / 365.25, 14 / 365.25, 1.5 / 365.25, 0.5])
    assert wf.Population(100, generation_time="6 months").generation_time == 0.5
    for value in ("4 fortnights", "0 days", -1):
        with pytest.raises(ValueError, match="`generation_time`"):
            generation_length(value, "year")
