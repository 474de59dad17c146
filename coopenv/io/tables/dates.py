"""Dates and times of day as people write them.

A cell is cut into a clock, a zone and a date. Only the date can be read in several ways.
"""

import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any

import numpy as np

# In these formats a space stands for any separator. The clear ones have no rival, and may be mixed.
_ISO = "%Y %m %d"
_CLEAR_DAYS = ["%Y%m%d", "%d %b %Y", "%b %d %Y", "%Y %b %d", "%G w %V %u"]
_DAYS = [
    *["%d %m %Y", "%m %d %Y", "%d%m%Y", "%m%d%Y", "%d %b %y", "%b %d %y"],
    *["%d %m %y", "%m %d %y", "%y %m %d", "%d%m%y", "%m%d%y", "%y%m%d"],
    *["%d %m", "%m %d", "%d %b", "%b %d"],
]
_MONTHS = [
    *["%Y %m", "%m %Y", "%Y%m", "%m%Y", "%Y %b", "%b %Y"],
    *["%m %y", "%y %m", "%b %y", "%y %b", "%b", "%Y"],
]
MONTH = re.compile(
    r"\b(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\b",
    re.IGNORECASE,
)
_QUARTER = re.compile(r"q(?:tr|uarter)? ?([1-4])(?!\d)|(?<!\d)([1-4])q")
# These words tell nothing that the others do not.
_FILLER = re.compile(
    r"(?:mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:day)?|st|nd|rd|th"
    r"|t|at|of|uhr|fy|z|utc|[年月日]"
)
_ELAPSED_DAYS = re.compile(r"(?:day (\d+)|(-?\d+) days?|1900-01-(\d\d))?[ ,+]*", re.IGNORECASE)

_CLOCK = re.compile(
    r"(?<!\d)(?P<hour>\d{1,3})(?=[:h]\d\d| ?[ap]\.? ?m\b)"
    r"(?:[:h](?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,:](?P<fraction>\d+))?)?)?"
    r"(?: ?(?P<half>[ap])\.? ?m\b\.?)?"
    r"(?: ?(?P<offset>(?:GMT|UTC?)? ?[-+]\d\d?(?::?\d\d)?)(?![\d/.-]))?"
    rf"(?: ?(?!{MONTH.pattern})(?P<zone>\[.*\]|\(.*\)|[a-z]+/[a-z_/]+|z\b|(?-i:[A-Z]{{2,5}})\b))?",
    re.IGNORECASE | re.ASCII,
)
# After a whole date, a clock may lack its colons: "20240131T0900", "31.01.2024 09.00".
_BARE_CLOCK = re.compile(
    r"(\d{8}[T_ -]?|\d+[-./]\w+[-./]\d+[T_ ])(\d\d?)[-.]?(\d\d)?[-.]?(\d\d)?"
    r"((?:\.\d+)?(?: [AP]M|Z|[-+]\d{4})?)"
)
# Hours east of Greenwich, for a column with several zones. IST is absent, since it names three.
_ZONES = {
    **{"Z": 0, "UTC": 0, "GMT": 0, "BST": 1, "WET": 0, "WEST": 1, "CET": 1, "CEST": 2},
    **{"MEZ": 1, "MESZ": 2, "EET": 2, "EEST": 3, "MSK": 3, "JST": 9, "KST": 9},
    **{"AEST": 10, "AEDT": 11, "ACST": 9.5, "ACDT": 10.5, "NZST": 12, "NZDT": 13},
    **{"EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7},
    **{"AKST": -9, "AKDT": -8, "HST": -10},
}


@dataclass(frozen=True)
class Stamps:
    """Cells cut into their parts, each a Series.

    Attributes:
        dates: the text that is left without the clock.
        clocks: the time since midnight; 0 if there is no clock, and NaT if it is impossible.
        zones: an offset such as "GMT+2", a name such as "CEST", or "".
        timed: whether any cell has a clock.
    """

    dates: Any
    clocks: Any
    zones: Any
    timed: bool

    @classmethod
    def of(cls, texts: Sequence[str]) -> "Stamps":
        """Cuts the cells."""
        import pandas as pd

        parts = pd.DataFrame(map(_cut, texts), columns=["date", "clock", "zone"], dtype=object)
        clocks = pd.to_timedelta(parts["clock"].astype("Int64").fillna(0))
        # Beside "1:00:30", "59:30" may be minutes and seconds.
        colons = np.array([text.count(":") for text in texts])
        unclear = (colons == 1) & (colons.max() > 1) & (clocks > pd.Timedelta(days=1))
        clocks = clocks.mask(unclear | (clocks < pd.Timedelta(0)))
        if not clocks.dt.nanoseconds.any():  # With nanoseconds, dates reach back only to 1677.
            clocks = clocks.dt.as_unit("us")
        timed = bool(parts["clock"].notna().any())
        return cls(parts["date"].astype("category"), clocks, parts["zone"], timed)

    def days(self, time_format: str | None = None) -> dict[str, Any]:
        """Returns the cells' days under each format, with NaT where it does not fit.

        If the cells are clocks, alone or after a count of days, the one format is "".
        """
        import pandas as pd

        codes = self.dates.cat.codes.to_numpy()
        texts = pd.Series(self.dates.cat.categories, dtype=object)
        counts = texts.map(_ELAPSED_DAYS.fullmatch)
        # A workbook gives 24:00 and later hours a date in January 1900.
        if self.timed and counts.notna().all() and not texts.str.startswith("1900").all():
            elapsed = [int("".join(count.groups("")) or 0) for count in counts]
            return {"": pd.Series(pd.to_timedelta(elapsed, unit="D")[codes])}
        fields = texts.map(_date_fields)
        if time_format:
            directives = re.findall(r"(?:%[dmyYj])+|%b", time_format.replace("%B", "%b"))
            readings = {time_format: _parse(fields, " ".join(directives))}
        else:
            clear = _parse(fields, _ISO)
            for days in _readings(fields, _CLEAR_DAYS).values():
                clear = clear.fillna(days)
            readings = {_ISO: clear}
            if clear.isna().any():
                readings |= _readings(fields, _DAYS if self.timed else _DAYS + _MONTHS)
                readings = _likely(readings) or readings
        return {format: pd.Series(days.to_numpy()[codes]) for format, days in readings.items()}

    def offsets(self) -> Any:
        """Returns each cell's offset from UTC, or NaT where it is needed and not known."""
        import pandas as pd

        zones = set(self.zones)
        hours = {zone: _hours_east(zone) for zone in zones}
        # With one zone throughout, the order of the times does not depend on its offset.
        alike = len(zones) == 1 or {hours[zone] for zone in zones - {""}} == {0}
        # No zone is so far west. These are the ends of intervals, as in "14:00-15:00".
        if alike or any(offset < -12 for offset in hours.values()):
            hours = dict.fromkeys(zones, 0)
        elif zones.isdisjoint(["CDT", "EST", "EDT", "MST", "MDT", "PST", "PDT"]):
            hours["CST"] = np.nan  # It may be China's.
        minutes = (60 * self.zones.map(hours).astype(float)).round()
        return pd.to_timedelta(minutes, unit="min").dt.as_unit("us")


def is_time(texts: Sequence[str]) -> bool:
    """Returns whether the first of these texts all are dates or times of day."""
    stamps = Stamps.of(list(texts[:20]))
    return any(days.notna().all() for days in stamps.days().values())


def looks_like_times(feature: Any) -> bool:
    """Returns whether a column of `Records` holds dates or times of day, and not months' names."""
    texts = list(feature.cat.categories[:20]) if hasattr(feature, "cat") else []
    stamped = [text for text in texts if re.search(r"\d", text) and not text.isdecimal()]
    return bool(texts) and stamped == texts and is_time(texts)


def is_even(days: Any) -> bool:
    """Returns whether there are four or more distinct days, at steps as even as months."""
    steps = np.diff(np.unique(days)) / np.timedelta64(1, "D")
    return bool(len(steps) >= 3 and 28 * steps.max() <= 31 * steps.min())


def _likely(readings: dict[str, Any]) -> dict[str, Any]:
    """Returns the readings that fit, less those that scatter the dates by moving a field."""
    fitting = {format: days for format, days in readings.items() if days.notna().all()}
    if even := {format: days for format, days in fitting.items() if is_even(days)}:
        return even
    # Any 25/12/23 could have its year first. That is rare, and absurd if months become decades.
    spans = {format: days.max() - days.min() for format, days in fitting.items()}
    year_last = [spans[format] for format in ("%d %m %y", "%m %d %y") if format in spans]
    has_days = "%y %m %d" in fitting and (fitting["%y %m %d"].dt.day > 1).any()
    if has_days and year_last and spans["%y %m %d"] > 5 * min(year_last):
        del fitting["%y %m %d"]
    return fitting


def _cut(text: str) -> tuple[str, int | None, str]:
    """Returns the date, the nanoseconds since midnight (-1 if impossible), and the zone."""
    if ":" not in text and (bare := _BARE_CLOCK.fullmatch(text)):
        day, hour, minute, second, rest = bare.groups("")
        text = f"{day.strip('T_ -')} {hour}:{minute or '00'}:{second or '00'}{rest}"
    start, _, end = text.partition(" - ")
    if ":" in start and ":" in end:  # An interval counts as its start.
        text = start
    clock = _CLOCK.search(text)
    if not clock:
        return text, None, ""
    hour, minute, second, fraction, half, offset, zone = clock.groups("")
    day = sys.intern(f"{text[: clock.start()]} {text[clock.end() :]}".strip())
    hours, minutes, seconds = int(hour), int(minute or 0), int(second or 0)
    if minutes > 59 or seconds > 60 or (hours > 24 and (day or half)):
        return day, -1, ""
    if half and hours <= 12:
        hours = hours % 12 + (12 if half in "pP" else 0)
    seconds += 3600 * hours + 60 * minutes
    return day, seconds * 10**9 + int(fraction[:9].ljust(9, "0")), offset or zone


def _date_fields(text: str) -> str:
    """Returns "31 jan 2024" for "Wed, 31st January, 2024". A quarter becomes its first month."""

    def first_month(quarter: re.Match[str]) -> str:
        return [" jan ", " apr ", " jul ", " oct "][int(quarter[1] or quarter[2]) - 1]

    words = re.findall(r"\d+|[a-z]+|[^\W\d_]", _QUARTER.sub(first_month, text.lower()))
    words = [word[:3] if MONTH.match(word) else word for word in words]
    fields = " ".join(word for word in words if not _FILLER.fullmatch(word))
    # As numbers, 01022024 and 012024 have lost their first digit, and 1.2020 its last.
    fields = re.sub(r"^(\d{5}|\d{7})$", r"0\1", fields)
    fields = re.sub(r"^(\d\d? 20\d)$", r"\g<1>0", fields)
    return re.sub(r"^(\d{4} w \d\d?)$", r"\1 1", fields)  # A week starts on Monday.


def _readings(fields: Any, formats: list[str]) -> dict[str, Any]:
    """Parses the fields under each format that has as many as some cell, with a word or without."""
    shapes = {(text.count(" "), text.islower()) for text in fields}
    tried = [f for f in formats if (f.count(" "), "%b" in f or "%V" in f) in shapes]
    return {format: _parse(fields, format) for format in tried}


def _parse(fields: Any, format: str) -> Any:
    import pandas as pd

    if " " not in format:  # Without separators, each field must have all its digits.
        fields = fields.where(fields.str.len() == len(date(2000, 1, 1).strftime(format)), "?")
    if not re.search("%[yYG]", format):  # A leap year has every day.
        fields, format = fields + " 2000", format + " %Y"
    # The dot keeps pandas from taking "now" for a time.
    days = pd.to_datetime(fields + ".", format=format + ".", errors="coerce").dt.as_unit("us")
    if "%y" in format and days.notna().all():
        # pandas starts the century in 1969. It should start after the longest run of absent years.
        years = np.unique(days.dt.year)
        first = years[np.diff(years, prepend=years[-1] - 100).argmax()]
        if first > years[0]:
            days = days.mask(days.dt.year >= first, days - pd.DateOffset(years=100))
    return days


def _hours_east(zone: str) -> float:
    offset = re.search(r"([-+])(\d\d??):?(\d\d)?$", zone)
    if not offset:
        return _ZONES.get(zone.strip("[()]").upper(), np.nan)
    return (int(offset[2]) + int(offset[3] or 0) / 60) * (-1 if offset[1] == "-" else 1)
