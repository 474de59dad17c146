"""Numbers as people write them. The two readings are a decimal point and a decimal comma."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from coopenv.io.readings import agreed
from coopenv.io.tables.table import Column

_WORDS = {"true": 1.0, "false": 0.0, "inf": math.inf, "+inf": math.inf, "-inf": -math.inf}
_CURRENCY = r"(?:[A-Z]{0,2}\$|[£¥\u20a0-\u20bf])"
_UNIT_NAME = r"[^\W\d][\w/^.]{0,7}(?=\)?$)"
_UNITS = (
    rf"(?<![\d.,]){_CURRENCY}|(?:{_CURRENCY}|[%‰℃]|° ?[CF]?)(?=[-) ]*$)|(?<=[\d)] ){_UNIT_NAME}"
)
# Among features "3a" and "USD 5" may be names, but a reward must be a number.
_UNIT = re.compile(_UNITS)
_ANY_UNIT = re.compile(rf"{_UNITS}|(?<=\d)(?![eE][-+]?\d){_UNIT_NAME}|^(?:[A-Z]{{3}}|Rs\.?|kr\.?)")
# Accountants write a negative number as "(12)" or "12-", but "12.-" is a round price.
_NEGATIVE = re.compile(r"\((.+)\)|-(.+)|(.*\d ?)-")
# Digits are grouped in threes, or in India in twos before the last three.
_DIGITS = {
    mark: re.compile(
        rf"(?=[{mark}]?\d)"
        rf"(?:\d*|[1-9]\d{{0,2}}(?P<group>[{other} '\u2019])(?:\d{{3}}(?P=group))*\d{{3}}"
        rf"|[1-9]\d?(?P<lakh>[{other}])(?:\d\d(?P=lakh))+\d{{3}})"
        rf"(?:[{mark}]\d*)?(?:[eE][-+]?\d+)?",
        re.ASCII,
    )
    for mark, other in [(".", ","), (",", ".")]
}
# Most cells are of this kind, which only a decimal point can explain, so it is tried first.
_PLAIN_FRACTION = re.compile(r"-?[0-9]+\.(?:[0-9]{1,2}|[0-9]{4,})")


@dataclass(frozen=True)
class DecimalMark:
    """What is known of the mark beside a column's own cells.

    Attributes:
        given: the user's `decimal`.
        usual: the one that the table's other numbers show.
        semicolons: whether semicolons part the cells, which is a sign of decimal commas.
    """

    given: str | None
    usual: str | None
    semicolons: bool


def number_readings(texts: Sequence[str], stored: frozenset[str], *, any_unit: bool = False) -> Any:
    """Returns a DataFrame of the texts that are numbers: the value or NaN with each mark, and unit.

    The `stored` texts were numbers at the source, so they are the same under either mark.
    """
    import pandas as pd

    unit = _ANY_UNIT if any_unit else _UNIT
    index = pd.Index(texts, dtype=object)
    readings = pd.DataFrame([_read(text, unit) for text in texts], index, [".", ",", "unit"])
    readings[","] = readings[","].mask(index.isin(stored), readings["."])
    return readings.dropna(subset=[".", ","], how="all")


def shown_marks(readings: Any) -> dict[str, str]:
    """Returns, for each decimal mark, the first text that is a number only with that mark."""
    only = {".": readings[","].isna(), ",": readings["."].isna()}
    return {mark: texts.idxmax() for mark, texts in only.items() if texts.any()}


def to_floats(column: Column, readings: Any, mark: DecimalMark) -> Any:
    """Returns a Series with the value of each text of the readings."""
    first, *others = readings["unit"].drop_duplicates().index
    if others:
        fix = f"Use one unit throughout, or pass `categorical=[{column.name!r}]` for names."
        raise ValueError(f"{column.cell(others[0], unlike=first)}. {fix}")
    shown = shown_marks(readings)
    if len(shown) == 2 and not mark.given:
        cell = column.cell(shown[","], unlike=shown["."])
        raise ValueError(f"{cell}. Use one decimal mark throughout.")
    decimal = mark.given or next(iter(shown), mark.usual)
    if decimal is None:
        # "1.234" has a decimal point, except where decimal commas are common.
        doubtful = readings[[mark.semicolons or "," in text for text in readings.index]]
        rivals = {".": doubtful["."], ",": doubtful[","]}
        decimal = agreed(rivals, "decimal", lambda i: column.cell(doubtful.index[i]))
    values = readings[decimal].astype(float)
    if not np.isfinite(values).all():
        text = np.isfinite(values).idxmin()
        fault = "not finite" if np.isinf(values[text]) else f"no number with `decimal={decimal!r}`"
        raise ValueError(f"{column.cell(text)}, which is {fault}.")
    return values


def _read(text: str, unit_pattern: re.Pattern[str]) -> tuple[float, float, str]:
    """Returns the value with a decimal point, that with a decimal comma, and the unit."""
    if _PLAIN_FRACTION.fullmatch(text):
        return float(text), math.nan, ""
    if (word := _WORDS.get(text.casefold())) is not None:
        return word, word, ""
    text = text.replace("\u2212", "-").replace("\u2013", "-")
    unit = ""
    if found := unit_pattern.search(text):
        unit = found[0].replace(" ", "")
        text = (text[: found.start()] + text[found.end() :]).strip()
    if text == "-" and re.fullmatch(_CURRENCY, unit):  # Excel's Accounting format shows 0 so.
        return 0.0, 0.0, unit
    negative = _NEGATIVE.fullmatch(text)
    sign = -1 if negative else 1
    digits = "".join(negative.groups("")) if negative else text.removeprefix("+")
    digits = digits.strip()
    if digits.endswith((".-", ",-")):
        digits = digits[:-1]
    return sign * _value(digits, "."), sign * _value(digits, ","), unit


def _value(digits: str, mark: str) -> float:
    match = _DIGITS[mark].fullmatch(digits)
    if not match:
        return math.nan
    separator = match["group"] or match["lakh"] or ""
    return float(digits.replace(separator, "").replace(mark, "."))
