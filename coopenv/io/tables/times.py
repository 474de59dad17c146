"""A column of times, put in order and cut into periods.

A cell is a number, such as 3 or "week 3", or it has a date, a clock and a zone. Only the date can
be read in several ways, and the readings need agree only on the order of the rounds.
"""

import re
import sys
import warnings
from contextlib import suppress
from datetime import date
from numbers import Real
from typing import Any

import numpy as np

from coopenv import checks
from coopenv.io.names import clean
from coopenv.io.readings import agreed
from coopenv.io.tables.numbers import number_readings, to_floats
from coopenv.io.tables.table import Column

NUMBER = "number"
# A space stands for any separator.
_DAYS = [
    "%Y %m %d", "%d %m %Y", "%m %d %Y", "%d %m %y", "%m %d %y", "%y %m %d",
    "%Y%m%d", "%d%m%Y", "%m%d%Y", "%d%m%y", "%m%d%y", "%G w %V %u",
    "%d %b %Y", "%b %d %Y", "%Y %b %d", "%d %b %y", "%b %d %y",
    "%d %m", "%m %d", "%d %b", "%b %d",
]  # fmt: skip
# These are tried only if no cell has a clock such as 9:30 or 9 AM.
_WITHOUT_CLOCK = [
    "%Y %m", "%m %Y", "%m %y", "%y %m", "%Y%m", "%m%Y", "%Y",
    "%Y %b", "%b %Y", "%b %y", "%y %b", "%b",
    "%Y %m %d %H", "%Y %m %d %H %M", "%Y %m %d %H %M %S", "%d %m %Y %H %M", "%m %d %Y %H %M",
    "%Y%m%d %H%M", "%Y%m%d %H%M%S", "%Y%m%d%H%M", "%d%m%Y%H%M", "%m%d%Y%H%M",
]  # fmt: skip
_CLOCK = re.compile(
    r"(?<!\d)(?P<hour>\d{1,3})(?=:\d\d| ?[AaPp]\.?[Mm]\b)"
    r"(?::(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)?)?"
    r"(?: ?(?P<half>[AaPp])\.?[Mm]\b\.?)?"
    r"(?: ?(?:GMT|UTC)?(?P<offset>[-+]\d\d?(?::?\d\d)?)(?![\d/.-]))?"
    r"(?: ?(?P<zone>Z\b|UTC|ME[S]?Z|(?!OCT|SEPT)[A-Z]{2,3}T\b|\(.*\)|\[?[A-Z]\w+/[\w/]+\]?))?"
)
# The second of each is an hour ahead. Other names cannot be compared: CST alone names three zones.
_SUMMER_TIMES = "GMT BST|WET WEST|CET CEST|MEZ MESZ|EET EEST|EST EDT|CST CDT|MST MDT|PST PDT"
_MONTH = r"january|february|march|april|june|july|august|sept(ember)?|october|november|december"
_FILLERS = r"(mon|tues?|wed(nes)?|thu(rs)?|fri|sat(ur)?|sun)(day)?|st|nd|rd|th|at|fy|[hmtz年月日]"
# A workbook gives 24:00 and later hours a date in January 1900.
_DAY_COUNT = re.compile(r"(?:(-?\d+) days?|1900-01-(\d\d))?[ ,+]*")


def read_times(column: Column, period: Any, time_format: str | None, decimal: str | None) -> Any:
    """Returns the cells as categories in the order of time, each named by its earliest cell.

    Cells that spell one instant in different ways, or fall in one period, become one category.
    """
    import pandas as pd

    codes, distinct = pd.factorize(column.cells)
    cells = pd.Series(distinct.astype(object) if column.is_text else distinct)
    if cells.dtype.kind not in "mM":
        readings, offsets = _readings(column, cells, time_format, decimal)
    elif getattr(cells.dtype, "tz", None) is None:
        readings, offsets = {"": cells}, None
    else:
        local = cells.dt.tz_localize(None)
        readings, offsets = {"": local}, local - cells.dt.tz_convert(None)
    if period is not None:  # A period of 10 speaks for numbers, and one of "1D" for dates.
        suited = [format for format in readings if (format == NUMBER) == isinstance(period, Real)]
        readings = {format: readings[format] for format in suited or readings}
    rounds = {
        _as_written(format, cells): np.unique(_starts(times, offsets, period), return_inverse=True)[
            1
        ]
        for format, times in readings.items()
    }
    round_of = rounds[agreed(rounds, "time_format", lambda i: column.cell(cells[i]))]
    in_order = np.argsort(next(iter(readings.values())).array)
    earliest = in_order[np.unique(round_of[in_order], return_index=True)[1]]
    labels = pd.Index(map(clean, cells[earliest].astype(str)), dtype=object)
    times = pd.Categorical.from_codes(round_of[codes], labels)
    return pd.Series(times, column.cells.index, name=column.name)


def looks_like_times(cells: Any) -> bool:
    """Returns whether a Series starts with times of day, or with dates that have a year."""
    texts = [*map(clean, cells.drop_duplicates()[:20])]
    fitting = [format for format, times in _dated(texts, None)[0].items() if times.notna().all()]
    is_time = any(not format or "%Y" in format or format.count(" ") > 1 for format in fitting)
    return is_time and not all(map(str.isdecimal, texts))


def _readings(
    column: Column, cells: Any, time_format: str | None, decimal: str | None
) -> tuple[dict[str, Any], Any]:
    """Returns the local times under each format that fits, and their offsets from UTC or None."""
    if time_format not in (None, NUMBER) and (exact := _exactly(cells, time_format)) is not None:
        return {"": exact}, None
    readings: dict[str, Any] = {}
    offsets = None
    # Many bare numbers spell a date by chance. A year in full, or a leading zero, is a sign of one.
    first = [*map(clean, cells[:400])]
    are_bare = all(re.fullmatch(r"-?[1-9]\d*(\.\d+)?|0(\.\d+)?", text) for text in first)
    has_year = all(re.search(r"(19|20)\d\d|\.20\d$", text) for text in first)
    if time_format != NUMBER and (time_format or has_year or not are_bare):
        readings, offsets = _dated([*(cells if column.is_text else map(clean, cells))], time_format)
    fitting = {format: times for format, times in readings.items() if times.notna().all()}
    if time_format is None:
        fitting = _likely(fitting)
        for format, times in fitting.items():
            _check_cycle(column, cells, format, times)
    # A date or a clock is no number, though "12 PM" looks like one with a unit.
    is_dated = "" in fitting or (fitting and not re.fullmatch(r"\D*[\d.,]+\D*", first[0]))
    if time_format in (None, NUMBER) and not is_dated:
        readings[NUMBER] = _numbers(column, cells, decimal, declared=bool(time_format))
        if readings[NUMBER].notna().all():
            fitting = {NUMBER: readings[NUMBER], **fitting}

    if not fitting:
        closest = max(readings.values(), key=lambda times: times.notna().sum())
        fault = f"does not fit `time_format={time_format!r}`" if time_format else "is no clear time"
        raise ValueError(
            f"{column.cell(cells[closest.isna().idxmax()])}, which {fault}. Write all times alike, "
            "as in 2024-03-31 14:05, or pass a `time_format` such as '%d/%m/%Y' or 'number'."
        )
    if offsets is not None and offsets.isna().any():
        raise ValueError(
            f"{column.cell(cells[offsets.isna().idxmax()])}, whose offset from the other times is "
            "not known. Give each time an offset, as in 2024-03-31 14:05+02:00, or none a zone."
        )
    return fitting, offsets


def _exactly(cells: Any, time_format: Any) -> Any:
    """Returns the times if whole cells have this format. `_dated` tries it on their dates alone."""
    import pandas as pd

    if "%" not in str(time_format):
        raise ValueError(f"`time_format` must be 'number' or like '%d/%m/%Y'; got {time_format!r}")
    if "%z" not in time_format.lower():  # pandas would lose the local time.
        with suppress(ValueError, re.error), warnings.catch_warnings(action="ignore"):
            # The dot keeps pandas from taking "now" for a time.
            return pd.to_datetime(cells.map(clean) + ".", format=time_format + ".")
    return None


def _numbers(column: Column, cells: Any, decimal: str | None, *, declared: bool) -> Any:
    """Reads numbers, bare or between the first cell's words. NaN marks a cell that is none."""
    if not column.is_text:
        return cells.where(np.isfinite(cells))
    if cells.str.fullmatch(r"-?[0-9]{1,18}|1[0-9]{18}").all():  # Floats would round Unix times.
        return cells.astype(np.int64)
    before = "".join(re.findall(r"^[^\W\d]+[-= ]?", cells[0]))
    after = "".join(re.findall(r" ?[^\W\d]+$", cells[0]))
    numerals = cells.str.removeprefix(before).str.removesuffix(after)
    # Beside "3.9", "3.10" is likelier a count than a decimal fraction.
    if not declared and numerals.str.fullmatch(r"\d+\.[1-9]").any():
        numerals = numerals.mask(numerals.str.fullmatch(r"\d+\.[1-9]0"), "")
    found = number_readings(column, list(numerals))
    found = found[found["unit"] == ""]
    values = to_floats(column, found, decimal) if len(found) else found["."]
    return values.reindex(cells).set_axis(cells.index)


def _dated(texts: list[str], time_format: str | None) -> tuple[dict[str, Any], Any]:
    """Returns the local times under each format, NaT where it does not fit, and the offsets.

    If the cells are clocks, alone or after a count of days, the one format is "".
    """
    import pandas as pd

    parts = pd.DataFrame(map(_cut, texts), columns=["date", "clock", "zone"], dtype=object)
    clocks = pd.to_timedelta(parts["clock"].astype("Int64").fillna(0))
    if not clocks.dt.nanoseconds.any():  # With nanoseconds, dates reach back only to 1677.
        clocks = clocks.dt.as_unit("us")
    codes, dates = pd.factorize(parts["date"])
    counts = [_DAY_COUNT.fullmatch(text) for text in dates]
    if all(counts) and not dates.str.startswith("1900").all():
        days = {"": pd.to_timedelta([int("".join(c.groups("")) or 0) for c in counts if c], "D")}
    else:
        fields = pd.Index(map(_date_fields, dates), dtype=object)
        if time_format:
            directives = re.findall(r"(?:%[dmyYj])+|%b", time_format.replace("%B", "%b"))
            formats = [" ".join(directives)]
        else:
            formats = _DAYS + (_WITHOUT_CLOCK if parts["clock"].isna().all() else [])
            formats = [f for f in formats if f.count(" ") == fields[0].count(" ")] or formats[:1]
        days = {format: _parse(fields, format) for format in formats}
    readings = {format: days[format][codes] + clocks for format in days}
    return readings, _offsets(parts["zone"])


def _cut(text: str) -> tuple[str, int | None, str]:
    """Returns the date, the nanoseconds since midnight, and the zone."""
    clock = _CLOCK.search(text)
    if not clock:
        return text, None, ""
    hour, minute, second, fraction, half, offset, zone = clock.groups("")
    day = sys.intern(f"{text[: clock.start()]} {text[clock.end() :]}".strip())
    hours, minutes, seconds = int(hour), int(minute or 0), int(second or 0)
    is_duration = second and not (day or half)  # But "59:30" may be minutes and seconds.
    is_interval = offset.startswith("-") and not day
    if minutes > 59 or seconds > 60 or (hours > 24 and not is_duration) or is_interval:
        return "?", None, ""
    if half and hours <= 12:
        hours = hours % 12 + (12 if half in "Pp" else 0)
    seconds += 3600 * hours + 60 * minutes
    return day, seconds * 10**9 + int(fraction[:9].ljust(9, "0")), offset or zone


def _date_fields(text: str) -> str:
    """Returns "31 jan 2024" for "Wed, 31st January, 2024". A quarter or week becomes its start."""
    text = re.sub(r"q([1-4])\b", lambda quarter: f" {3 * int(quarter[1]) - 2} ", text.lower())
    text = re.sub(_MONTH, lambda month: month[0][:3], text)
    words = re.findall(r"\d+|[a-z]+|[^\W\d_]", text)
    fields = " ".join(word for word in words if not re.fullmatch(_FILLERS, word))
    # As numbers, 01022024 has lost its first digit, and 1.2020 its last.
    fields = re.sub(r"^(\d{5}|\d{7})$", r"0\1", fields)
    fields = re.sub(r"^(\d\d? 20\d)$", r"\g<1>0", fields)
    return re.sub(r"^(\d{4} w \d\d?)$", r"\1 1", fields)


def _parse(fields: Any, format: str) -> Any:
    import pandas as pd

    if re.search(r"%\w%", format):  # Without separators, each field must have all its digits.
        fields = fields.where(fields.str.len() == len(date(2000, 1, 1).strftime(format)), "?")
    if not re.search("%[yYG]", format):  # A leap year has every day.
        fields, format = fields + " 2000", format + " %Y"
    return pd.to_datetime(fields + ".", format=format + ".", errors="coerce").as_unit("us")


def _offsets(zones: Any) -> Any:
    """Returns the zones' offsets, with NaT where one is not known; or None if all are alike."""
    import pandas as pd

    names = set(zones)
    if len(names) == 1 or names <= {"", "Z", "UTC", "+00:00"}:
        return None
    minutes = {"Z": 0, "UTC": 0}
    for winter, summer in map(str.split, _SUMMER_TIMES.split("|")):
        if names == {winter, summer}:
            minutes = {winter: 0, summer: 60}
    for name in names:
        # A greater offset is the end of an interval, as in "15:00-16:00".
        if offset := re.fullmatch(r"([-+])(0?\d|1[0-4]):?(\d\d)?", name):
            minutes[name] = int(f"{offset[1]}1") * (60 * int(offset[2]) + int(offset[3] or 0))
    return pd.to_timedelta(zones.map(minutes).astype(float), unit="min").dt.as_unit("us")


def _likely(fitting: dict[str, Any]) -> dict[str, Any]:
    """Sets aside the readings that scatter the days, as one with the year misplaced does."""
    if len(fitting) < 2:
        return fitting
    steps = {format: np.diff(np.unique(times.dt.floor("D"))) for format, times in fitting.items()}
    # Steps are even if they differ no more than months do.
    even = [f for f in fitting if len(steps[f]) > 2 and 28 * steps[f].max() <= 31 * steps[f].min()]
    # Any 25/12/23 could have its year first. That is rare, and absurd if months become decades.
    rare = "%y %m %d"
    if not even and rare in fitting and (fitting[rare].dt.day > 1).any():
        shortest = min(step.sum() for step in steps.values())
        return {f: fitting[f] for f in fitting if f != rare or steps[f].sum() <= 5 * shortest}
    return {format: fitting[format] for format in even or fitting}


def _check_cycle(column: Column, cells: Any, format: str, times: Any) -> None:
    """Refuses times that lack a day, year or century, and seem to run on into the next."""
    if "%Y" in format or "%G" in format or len(times) < 3:
        return
    span, days = ("century", 36525) if "%y" in format else ("year", 366) if format else ("day", 1)
    cycle = np.timedelta64(days, "D")
    longest = np.diff(np.sort(times)).max()
    across = cycle - np.ptp(times.to_numpy())
    # Either the times cluster around the turn, or the rows are in order but for one step back.
    rows_turn = np.array_equal(np.roll(times, -times.idxmin()), np.sort(times)) and times.idxmin()
    if 0 * cycle < across <= longest and (2 * longest > cycle + 2 * across or rows_turn):
        written = _as_written(format, cells) or "%H:%M"
        raise ValueError(
            f"{column.cell(cells[times.idxmin()])}, but the times may run on into the next {span}. "
            f"Write them in full, or if they do not, pass `time_format={written!r}`."
        )


def _as_written(format: str, cells: Any) -> str:
    """Returns the format with the cells' own separator, for a message."""
    return format.replace(" ", [*re.findall("[-/.]", str(cells[0])), " "][0])


def _starts(times: Any, offsets: Any, period: Any) -> Any:
    """Returns when each time's period starts. Days start at local midnight."""
    import pandas as pd

    if period is None:
        return times if offsets is None else times - offsets
    if times.dtype.kind not in "mM":
        length = checks.number("With times that are numbers, `period`", period, above=0)
        if length.is_integer() and (times % 1 == 0).all():
            return times // int(length)
        periods = times.to_numpy() / length
        # In floats, 0.3 / 0.1 is just under 3.
        return np.floor(periods + 1e-9 + 4 * np.spacing(np.abs(periods)))
    with suppress(AttributeError, TypeError, ValueError):
        if period in ("W", "M", "Q", "Y"):  # These follow the calendar.
            return times.dt.to_period(period).dt.start_time
        step = pd.Timedelta(pd.tseries.frequencies.to_offset(period).nanos)
        if offsets is not None and step % pd.Timedelta(days=1):
            # A clock that stays on summer time has no hour twice, and no period cut short.
            times = times - offsets + offsets.max()
        if step > pd.Timedelta(0):
            return times.dt.floor(step)
    raise ValueError(
        f"`period` must be a length of time, such as '30s', '15min', '1h' or '1D', or for "
        f"dates one of 'W', 'M', 'Q' and 'Y'; got {period!r}"
    )
