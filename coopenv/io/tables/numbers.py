"""Numbers as people write them. The two readings are a decimal point and a decimal comma."""

import math
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from coopenv.io.readings import agreed
from coopenv.io.tables.table import Column

_WORDS = {"true": 1.0, "false": 0.0, "inf": math.inf, "+inf": math.inf, "-inf": -math.inf}
_CURRENCY = r"(?:[A-Z]{0,2}\$|[£¥\u20a0-\u20bf]|(?:USD|EUR|GBP|CHF|INR|Rs\.?)(?= ))"
# A word is a unit only if a space sets it off: "3a" is a name, "3 g" a number, and "3 PM" a time.
_WORD = r"(?<=\d )(?![AaPp][Mm]$|Q\d)[^\W\d][\w/]{0,7}"
_UNIT = re.compile(rf"(?<![\d.,]){_CURRENCY}|(?:{_CURRENCY}|%|° ?[CF]?|{_WORD})(?=\)?$)")
# Accountants write a negative number as "(12)" or "12-".
_NEGATIVE = re.compile(r"\((.+)\)|-(.+)|(.*\d)-")
# Digits are grouped in threes, or in India in twos before the last three.
_DIGITS = {
    mark: re.compile(
        rf"(?=[{mark}]?\d)(?:\d*|[1-9]\d{{0,2}}([{other} '\u2019])(?:\d{{3}}\1)*\d{{3}}"
        rf"|[1-9]\d?([{other}])(?:\d\d\2)+\d{{3}})(?:[{mark}]\d*)?(?:[eE][-+]?\d+)?",
        re.ASCII,
    )
    for mark, other in [(".", ","), (",", ".")]
}
# Most cells are of this kind, which only a decimal point can explain, so it is tried first.
_PLAIN_FRACTION = re.compile(r"-?[0-9]+\.(?:[0-9]{1,2}|[0-9]{4,})")


def number_readings(column: Column, numerals: Sequence[str] | None = None) -> Any:
    """Returns a DataFrame of the texts that are numbers: the value or NaN with each mark, and unit.

    `numerals` are read in place of the texts, where a number is only a part of each.
    """
    import pandas as pd

    texts = pd.Index(column.texts, dtype=object)
    found = pd.DataFrame(map(_read, numerals or column.texts), texts, [".", ",", "unit"])
    found[","] = found[","].mask(texts.isin(column.stored), found["."])
    return found.dropna(subset=[".", ","], how="all")


def shown_marks(readings: Any) -> dict[str, str]:
    """Returns, for each decimal mark, the first text that is a number only with that mark."""
    only = {".": readings[","].isna(), ",": readings["."].isna()}
    return {mark: texts.idxmax() for mark, texts in only.items() if texts.any()}


def to_floats(column: Column, readings: Any, decimal: str | None, usual: str | None = None) -> Any:
    """Returns each text's value, with the user's mark, the cells' own or the table's usual one."""
    first, *others = readings["unit"].drop_duplicates().index
    if others:
        fix = f"Use one unit throughout, or pass `categorical=[{column.name!r}]` for names."
        raise ValueError(f"{column.cell(others[0], unlike=first)}. {fix}")
    shown = shown_marks(readings)
    if len(shown) == 2 and not decimal:
        cell = column.cell(shown[","], unlike=shown["."])
        raise ValueError(f"{cell}. Use one decimal mark throughout.")
    decimal = decimal or next(iter(shown), usual)
    if decimal is None:
        # "1.234" is in doubt only between semicolons, the sign of a decimal comma's locale.
        doubtful = readings[[column.table.semicolons or "," in text for text in readings.index]]
        rivals = {".": doubtful["."], ",": doubtful[","]}
        decimal = agreed(rivals, "decimal", lambda i: column.cell(doubtful.index[i]))
    values = readings[decimal].astype(float)
    if not np.isfinite(values).all():
        text = np.isfinite(values).idxmin()
        fault = "not finite" if np.isinf(values[text]) else f"no number with `decimal={decimal!r}`"
        raise ValueError(f"{column.cell(text)}, which is {fault}.")
    return values


def _read(text: str) -> tuple[float, float, str]:
    """Returns the value with a decimal point, that with a decimal comma, and the unit."""
    if _PLAIN_FRACTION.fullmatch(text):
        return float(text), math.nan, ""
    if (word := _WORDS.get(text.casefold())) is not None:
        return word, word, ""
    unit = ""
    if found := _UNIT.search(text):
        unit = found[0]
        text = (text[: found.start()] + text[found.end() :]).strip()
    text = text.replace("\u2212", "-").replace("\u2013", "-")
    if text == "-" and re.fullmatch(_CURRENCY, unit):  # Excel's Accounting format shows 0 so.
        return 0.0, 0.0, unit
    negative = _NEGATIVE.fullmatch(text)
    digits = "".join(negative.groups("")) if negative else text.removeprefix("+")
    sign = -1 if negative else 1
    return sign * _value(digits.strip(), "."), sign * _value(digits.strip(), ","), unit


def _value(digits: str, mark: str) -> float:
    match = _DIGITS[mark].fullmatch(digits)
    if not match:
        return math.nan
    return float(digits.replace(match[1] or match[2] or "", "").replace(mark, "."))
