import numpy as np
import openpyxl
import pandas as pd
import pytest

from coopenv import TableProblem
from coopenv.io.tables import Rules, Table, looks_like_times, read_records, read_table

pytestmark = pytest.mark.filterwarnings("error")

DAYS = pd.date_range("2023-12-25 09:00", periods=12)
MONTHS = pd.date_range("2022-10", periods=18, freq="MS")
# The clocks go back at 03:00, so 02:30 comes before 02:00.
AUTUMN = pd.date_range("2024-10-27", periods=10, freq="30min", tz="Europe/Berlin")
SPRING = pd.date_range("2024-03-28", periods=8, tz="Europe/London")


def records(time="when", **columns):
    rules = Rules(**columns.pop("rules", {}))
    frame = pd.DataFrame({"lab": "a", "y": 0.0, "x": 0.0, **columns})
    return read_records(Table.of(frame, "log"), "lab", "y", None, rules, time)


def rounds(when, **rules):
    return records(when=when, rules=rules).time.cat.codes.tolist()


@pytest.mark.parametrize(
    "when",
    [
        [-20, 0, 3, 100],
        [10**18 + 1, 10**18 + 2],
        [str(10**18 + 1), str(10**18 + 2)],
        ["0,5", "2", "10,5"],
        ["2023.0", "2023.25", "2023.5"],
        ["2 h", "10 h"],
        ["week-2", "week-10"],
        ["day -2", "day -1", "day 0"],
        ["2023-W52", "2024-W01"],
        ["2023.9", "2023.10", "2023.11", "2024.1"],
        ["11 AM", "12 PM", "1 PM"],
        ["12:30 a.m.", "9:00 a.m.", "12:00 p.m."],
        ["9:00", "23:00", "24:00", "25:00:00"],
        ["Wed Jan 31 09:00:00 CET 2024", "Thu Feb  1 08:00:00 CET 2024"],
        ["31/Jan/2024:09:00:00 +0100", "31/Jan/2024:08:30:00 +0000"],
        ["2024-01-31_23-00-00", "2024-02-01_01-00-00"],
        ["2023H2", "2024H1"],
        ["20240131T2300Z", "20240201T0100Z"],
        ["2024-07-01 09:00 IST", "2024-07-01 10:00 IST"],
        ["2024-01-01", "2024-01-01 05:00"],
        ["2024-01-01 00:00:00.000000001", "2024-01-01 00:00:00.000000002"],
        ["January", "Feb", "MAR"],
        MONTHS.strftime("%b-%y"),
        MONTHS.strftime("01/%m/%y"),
        MONTHS.to_period("M"),
        DAYS.delete(5).strftime("%d/%m/%y"),
        DAYS.date,
        AUTUMN,
        AUTUMN.strftime("%F %T %Z"),
        pd.to_timedelta([-2, 0, 30], unit="h"),
        pd.to_timedelta([-2, 0, 30], unit="h").astype(str),
        pd.Categorical(["Nov", "Dec", "Jan"], ["Oct", "Nov", "Dec", "Jan"], ordered=True),
    ],
    ids=lambda when: str(when[1]),
)
def test_times_are_put_in_order(when):
    assert rounds(when) == list(range(len(when)))


def test_two_spellings_of_an_instant_are_one_time():
    assert rounds(["2024-01-31T00:00Z", "2024-01-31 05:30 GMT+5:30", "2024-02-01T00:00Z"]) == [
        0,
        0,
        1,
    ]


@pytest.mark.parametrize(
    ("when", "row", "time_format", "expected"),
    [
        (["1/2/2024", "2/1/2024"], 0, "%d/%m/%Y", [1, 0]),
        (["1/2/2024 9 AM GMT+2", "2/1/2024 9 AM GMT+2"], 0, "%m/%d/%Y", [0, 1]),
        (["12.2022", "01.2023"], 0, "%m.%Y", [0, 1]),
        (["12.2022", "01.2023"], 0, "number", [1, 0]),
        ([12.2019, 1.202], 0, "%m.%Y", [0, 1]),
        ([31012024, 1022024], 0, "%d%m%Y", [0, 1]),
        (["1.5 m", "1.7 m", "2.5 m"], 1, "number", [0, 1, 2]),
        (["311220230900", "010120240900"], 0, "%d%m%Y%H%M", [0, 1]),
        (["Dec-22", "Jan-23"], 0, "%b-%y", [0, 1]),
        (["24/01/31", "24/02/01"], 0, "%y/%m/%d", [0, 1]),
        (["22:00", "23:00", "00:00"], 2, "%H:%M", [1, 2, 0]),
        (["Nov", "Dec", "Jan"], 2, "%b", [1, 2, 0]),
        (MONTHS[:12].strftime("%B"), 3, "%b", [9, 10, 11, *range(9)]),
    ],
)
def test_the_error_names_the_format_that_settles_a_doubt(when, row, time_format, expected):
    with pytest.raises(ValueError, match=f"row {row}: .*`time_format='{time_format}'`"):
        rounds(when)
    assert rounds(when, time_format=time_format) == expected


def test_any_format_can_be_given_through_the_problem():
    frame = {"lab": "a", "when": ["59:01.5"] * 2 + ["9:30.0"] * 2, "x": [0, 1] * 2, "y": range(4)}
    assert TableProblem(frame, "lab", "y", time="when", time_format="%M:%S.%f").max_rounds == 2


@pytest.mark.parametrize(
    ("when", "rules", "message"),
    [
        (["2024-01-31", "later"], {}, "row 1: .*'later', which is no clear time"),
        (["2024-01-31", "now"], {}, "'now', which is no clear time"),
        (["2024-01-31", "2024-02-30"], {}, "'2024-02-30'"),
        (["2024-01-31 09:00", "2024-01-31 09:60"], {}, "09:60"),
        (["13/01/2024", "01/14/2024"], {}, "no clear time"),
        (["9", "10", "1l"], {}, "'1l'"),
        (["v1.9", "v1.10"], {}, "'v1.10'"),
        (["30 min", "45 min", "1 h"], {}, "'1 h'"),
        (["3 days ago", "2 days ago"], {}, "no clear time"),
        (["11:00-12:00", "23:00-00:00"], {}, "no clear time"),
        (["2024-01-31 11:00-12:00", "2024-01-31 15:00-16:00"], {}, "offset"),
        (["13-Feb-65", "13-Feb-68", "13-Feb-69"], {}, "next century"),
        (["59:30", "1:00:30"], {}, "no clear time"),
        (["2024-01-31", "NA"], {}, "row 1: .*skip_missing"),
        (["2024-01-31 09:00+02:00", "2024-01-31 09:00"], {}, "row 1: .*offset"),
        (["2024-01-31 09:00 UTC", "2024-01-31 09:00 IST"], {}, "IST', whose offset"),
        (["2024-01-31"], {"time_format": "%d/%m/%Y"}, "does not fit `time_format="),
        (["2024-01-31"], {"time_format": "mixed"}, "`time_format` must be"),
        (["1", "2"], {"time_format": "%Q"}, "does not fit"),
        ([45290, 45291, 45292, 45293], {"period": "W"}, "`period` must be"),
        ([1, 2], {"period": 0}, "`period` must be"),
        (DAYS, {"period": 60}, "`period` must be"),
        (DAYS, {"period": "hourly"}, "`period` must be"),
        (DAYS, {"period": "0h"}, "`period` must be"),
    ],
)
def test_what_is_no_clear_time_is_refused(when, rules, message):
    with pytest.raises(ValueError, match=message):
        rounds(when, **rules)


@pytest.mark.parametrize(
    ("when", "period", "expected"),
    [
        (1_700_000_000_000 + 50 * np.arange(60), 100, np.arange(60) // 2),
        (10**18 + np.arange(60), 10, np.arange(60) // 10),
        (1.7e9 + np.arange(60) / 10, 0.1, np.arange(60)),
        (np.cumsum([0.1] * 600), 0.1, np.arange(600)),
        ([-1.5, -0.5, 0.0, 0.9], 1, [0, 1, 2, 2]),
        ([20240131, 20240201, 20240229], "M", [0, 1, 1]),
        (["2023 Q3", "2023 Q4", "2024 Q1"], "Y", [0, 0, 1]),
        (["9:05", "9:55", "10:00"], "1h", [0, 0, 1]),
        (DAYS, "W", np.arange(12) // 7),
        (SPRING, "1D", np.arange(8)),
        (SPRING.astype(str), "1D", np.arange(8)),
        (SPRING.strftime("%F %R %Z"), "M", [0] * 4 + [1] * 4),
        (AUTUMN, "1h", np.arange(10) // 2),
        (AUTUMN.astype(str), "1D", [0] * 10),
        (pd.date_range("2024-03-30", periods=9, freq="6h").tz_localize("CET"), "6h", np.arange(9)),
        (["2024-01-31 09:10+05:30", "2024-01-31 09:50+05:30"], "1h", [0, 0]),
    ],
)
def test_a_period_gathers_times_into_rounds(when, period, expected):
    assert rounds(when, period=period) == list(expected)


def test_a_workbooks_hours_run_on_past_midnight(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["lab", "when", "x", "y"])
    for hour in range(1, 27):
        book.active.append(["a", hour / 24, 0, 0])
        book.active.cell(hour + 1, 2).number_format = "h:mm"
    book.save(tmp_path / "log.xlsx")
    table = read_table(tmp_path / "log.xlsx", ["lab", "y"], None)
    times = read_records(table, "lab", "y", None, Rules(), "when").time
    assert times.cat.codes.tolist() == list(range(26))


@pytest.mark.parametrize(
    ("x", "expected"),
    [
        (DAYS, True),
        (["12 PM", "1 PM"], True),
        (["2023 Q4", "2024 Q1"], True),
        (["Jan", "Feb"], False),
        (["1-2", "3-5", "10-12"], False),
        (["1.5 m", "2.5 m"], False),
        (["week 1", "week 2"], False),
        ([20240131, 20240201], False),
    ],
)
def test_times_among_the_features_can_be_told(x, expected):
    assert looks_like_times(records(time=None, x=x).features[0]) == expected
