"""A column of times, put in order and cut into periods.

Its readings are a number, such as 3 or "week 3", and each format of a date. They need agree only on
the order of the rounds.
"""

import re
import sys
import warnings
from contextlib import suppress
from numbers import Real
from typing import Any, TypeAlias

import numpy as np

from coopenv import checks
from coopenv.io.names import clean
from coopenv.io.readings import agreed
from coopenv.io.tables.dates import MONTH, Stamps, is_even, is_time
from coopenv.io.tables.numbers import DecimalMark, number_readings, to_floats
from coopenv.io.tables.table import Column

# The local times under each format, and their offsets from UTC or None.
Readings: TypeAlias = tuple[dict[str, Any], Any]

NUMBER = "number"
# In "week-3" the hyphen is no sign.
_NUMERAL = re.compile(r"((?:(?<![^ =])[-+])?\.?\d(?:[\d.,']*\d)?(?: \d{3}\b)*(?:[eE][-+]?\d+)?)")
_YEAR = re.compile(r"(?:19|20)\d\d")
# Beside these words, a greater number is not always a later time.
_NO_COUNT = re.compile(rf"{MONTH.pattern}|\b(?:[ap]\.? ?m|ago|before|bce?)\b")
# Endings as in "1st" and "2 days" do not make a label another.
_ENDING = re.compile(r"(?<=#)(?:st|nd|rd|th)\b|(?<=\w{3})s\b| (?=#)|(?<=#) ")
_BARE = re.compile(r"[1-9]\d*(?:\.\d+)?")


def read_times(column: Column, period: Any, time_format: str | None, mark: DecimalMark) -> Any:
    """Returns the cells as categories in the order of time, each named by its earliest cell.

    Cells that spell one instant in different ways, or fall in one period, become one category.
    """
    import pandas as pd

    if time_format not in (None, NUMBER) and "%" not in str(time_format):
        raise ValueError(
            f"`time_format` must be {NUMBER!r} or a format such as '%d/%m/%Y'; got {time_format!r}"
        )
    codes, distinct = pd.factorize(column.cells)
    cells = pd.Series(distinct.astype(object) if column.is_text else distinct)
    if cells.dtype.kind in "mM":
        readings, offsets = _stored(cells)
    else:
        readings, offsets = _written(column, cells, time_format, mark, cut=period is not None)
    if period is not None:  # A period of 10 speaks for numbers, and one of "1D" for dates.
        suited = [format for format in readings if (format == NUMBER) == isinstance(period, Real)]
        readings = {format: readings[format] for format in suited or readings}
    rounds = {
        _as_written(format, str(cells[0])): _rounds(times, offsets, period)
        for format, times in readings.items()
    }
    round_of = rounds[agreed(rounds, "time_format", lambda i: column.cell(cells[i]))]
    in_order = np.argsort(next(iter(readings.values())).array)
    earliest = in_order[np.unique(round_of[in_order], return_index=True)[1]]
    labels = pd.Index(map(clean, cells[earliest].astype(str)), dtype=object)
    times = pd.Categorical.from_codes(round_of[codes], labels)
    return pd.Series(times, column.cells.index, name=column.name)


def _stored(cells: Any) -> Readings:
    """Returns the one reading of a DataFrame's instants or durations."""
    if getattr(cells.dtype, "tz", None) is None:
        return {"": cells}, None
    local = cells.dt.tz_localize(None)
    return {"": local}, local - cells.dt.tz_convert(None)


def _written(
    column: Column, cells: Any, time_format: str | None, mark: DecimalMark, *, cut: bool
) -> Readings:
    """Returns the readings that fit. `cut` says that they will be cut into periods."""
    readings = {}
    if time_format is None or time_format == NUMBER:
        readings[NUMBER] = _numbers(column, cells, mark, declared=bool(time_format), cut=cut)
    elif (exact := _exactly(cells.map(clean), time_format)) is not None:
        return {"": exact}, None
    are_numbers = NUMBER in readings and readings[NUMBER].notna().all()
    offsets = None
    if time_format != NUMBER and (not are_numbers or is_time([*map(clean, cells[:20])])):
        texts = list(cells) if column.is_text else list(map(clean, cells))
        stamps = Stamps.of(texts)
        days = stamps.days(time_format)
        if are_numbers:
            days = {format: days[format] for format in days if _meant(format, days[format], texts)}
        readings |= {format: days[format] + stamps.clocks for format in days}
        offsets = stamps.offsets() if stamps.zones.any() else None

    fitting = {format: times for format, times in readings.items() if times.notna().all()}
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
    if time_format is None:
        for format, times in fitting.items():
            _check_wrap(column, cells, format, times)
    return fitting, offsets


def _exactly(texts: Any, time_format: str) -> Any:
    """Returns the times if the whole cells have this format. Zones are left to `Stamps`."""
    import pandas as pd

    if "%z" not in time_format.lower():
        with suppress(ValueError, re.error), warnings.catch_warnings(action="ignore"):
            return pd.to_datetime(texts + ".", format=time_format + ".")
    return None


def _numbers(column: Column, cells: Any, mark: DecimalMark, *, declared: bool, cut: bool) -> Any:
    """Reads numbers, bare or in labels of the same words. NaN marks the cells at fault."""
    if not column.is_text:
        return cells.where(np.isfinite(cells))
    if len(_NUMERAL.findall(cells[0])) > 2:
        return _failed(cells, True)
    if cells.str.fullmatch(r"-?[0-9]{1,18}|1[0-9]{18}").all():  # Floats would round Unix times.
        return cells.astype(np.int64)
    # Beside "3.9", "3.10" is likelier a count than a decimal fraction.
    counted = cells.str.contains(r"\d\.[1-9]0\b")
    if not declared and counted.any() and cells.str.contains(r"\d\.[1-9]\b").any():
        return _failed(cells, counted)

    texts = cells.str.replace("\u2212", "-").str.replace("#", "")
    # A label is what is left without the numbers, such as "week #".
    labels = texts.map(lambda text: sys.intern(_NUMERAL.sub("#", text)))
    labels = labels.map({label: _ENDING.sub("", label.lower()) for label in labels.unique()})
    usual = labels.value_counts(sort=False).idxmax()
    if _NO_COUNT.search(usual) or usual.count("#") not in (1, 2):
        return _failed(cells, True)
    if (labels != usual).any():
        return _failed(cells, labels != usual)
    first = texts if _NUMERAL.fullmatch(texts[0]) else texts.str.extract(_NUMERAL, expand=False)
    if usual.count("#") == 1:
        found = number_readings(first.unique(), column.stored)
        found = found.reindex(first).set_axis(cells)
        if found["unit"].isna().any():
            return _failed(cells, found["unit"].isna())
        return to_floats(column, found, mark).set_axis(cells.index)
    # A year and a count, as in "H1 2024", have an order but no length.
    second = texts.str.findall(_NUMERAL).str[1]
    for year, count in [(first, second), (second, first)]:
        if not cut and year.str.fullmatch(_YEAR).all() and count.str.fullmatch(r"\d{1,3}").all():
            return 1000 * year.astype(int) + count.astype(int)
    return _failed(cells, True)


def _failed(cells: Any, at_fault: Any) -> Any:
    """Returns a reading that does not fit, with NaN for the cells at fault."""
    import pandas as pd

    return pd.Series(np.where(at_fault, np.nan, 0.0), cells.index)


def _meant(format: str, days: Any, texts: list[str]) -> bool:
    """Returns whether numbers may be meant as these dates. Many spell one by chance."""
    if "%Y" in format:
        return bool(days.dt.year.between(1900, 2099).all())
    return is_even(days) or not all(map(_BARE.fullmatch, texts))


def _check_wrap(column: Column, cells: Any, format: str, times: Any) -> None:
    """Refuses clocks without a day, or dates without a year, that seem to run on into the next."""
    if format == NUMBER or "%y" in format.lower() or len(times) < 3:
        return
    cycle = np.timedelta64(366 if format else 1, "D")
    in_order = np.sort(times.to_numpy())
    longest = np.diff(in_order).max()
    across = cycle - (in_order[-1] - in_order[0])
    rises = np.diff(times.to_numpy()) > np.timedelta64(0)
    rows_wrap = len(times) > 3 and (~rises).sum() == 1 and times.iloc[-1] < times.iloc[0]
    if np.timedelta64(0) < across <= longest and (rows_wrap or 2 * longest > cycle + 2 * across):
        span = "year" if format else "day"
        written = _as_written(format, cells[0]) or "%H:%M"
        raise ValueError(
            f"{column.cell(cells[times.idxmin()])}, which may come first or belong to the next "
            f"{span}. Add the {span}s, or pass `time_format={written!r}` if all are of one {span}."
        )


def _as_written(format: str, text: str) -> str:
    """Returns the format with the cell's own separator, for a message."""
    separator = re.search(r"[-/. ]", text)
    return format.replace(" ", separator[0] if separator else " ")


def _rounds(times: Any, offsets: Any, period: Any) -> Any:
    """Returns each time's round, from 0. Days start at local midnight."""
    if times.dtype.kind not in "mM":
        starts = times if period is None else _whole_periods(times.to_numpy(), period)
    elif period is None:
        starts = times if offsets is None else times - offsets
    else:
        starts = _period_starts(times, offsets, period)
    return np.unique(np.asarray(starts), return_inverse=True)[1]


def _whole_periods(numbers: Any, period: Any) -> Any:
    length = checks.number("With times that are numbers, `period`", period, above=0)
    if length.is_integer() and (numbers % 1 == 0).all():
        return numbers // int(length)
    periods = numbers / length
    # In floats, 0.3 / 0.1 is just under 3.
    return np.floor(periods + 1e-9 + 4 * np.spacing(np.abs(periods)))


def _period_starts(times: Any, offsets: Any, period: Any) -> Any:
    import pandas as pd

    with suppress(AttributeError, TypeError, ValueError):
        if re.fullmatch("1?[WMQY]", str(period)):  # These follow the calendar.
            return times.dt.to_period(period[-1]).dt.start_time
        length = pd.Timedelta(pd.tseries.frequencies.to_offset(period).nanos)
        if offsets is not None and length % pd.Timedelta(days=1):
            # A clock that stays on summer time has no hour twice, and no period cut short.
            times = times - offsets + offsets.max()
        if length > pd.Timedelta(0):
            return times.dt.floor(length)
    raise ValueError(
        f"`period` must be a length of time, such as '30s', '15min', '1h' or '1D', or for "
        f"dates one of 'W', 'M', 'Q' and 'Y'; got {period!r}"
    )
