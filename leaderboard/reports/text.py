"""Numbers as text, and users' text made safe for a terminal, Markdown and CSV."""

import json
import math
import re
import unicodedata
from typing import Any

import pandas as pd

# A number that needs more is written with a power of ten.
_MOST_DECIMALS = 6
# Control and format characters, surrogates, and separators of lines and paragraphs.
_UNPRINTABLE = ("Cc", "Cf", "Cs", "Zl", "Zp")


def digits(mean: float, margin: float | None, decimals: int | None = None) -> tuple[str, str]:
    """Returns a mean and its margin in one format, by default three significant digits.

    A number that is missing, as None or NaN, gives "".
    """
    if pd.isna(mean):
        return "", ""
    if margin is not None and math.isnan(margin):
        margin = None
    if decimals is None:
        size = abs(mean or margin or 0)
        decimals = max(0, 2 - math.floor(math.log10(size))) if size else 0
    form = "z.2e" if decimals > _MOST_DECIMALS else f"z,.{decimals}f"
    return format(mean, form), "" if margin is None else format(margin, form)


def plus_minus(mean: float, margin: float | None, decimals: int | None = None) -> str:
    """Returns `mean ± margin`, or the mean alone if there is no interval."""
    return " ± ".join(filter(None, digits(mean, margin, decimals)))


def number(value: float) -> str:
    """Returns about three significant digits, and every digit before the point."""
    return plus_minus(value, None)


def share_decimals(share: float) -> int | None:
    """Returns the decimals of a share of playing alone: two, unless that hides a small one."""
    if 0 < share < 0.01:
        return None
    return 3 if 0 < share < 0.1 else 2


def seeds_phrase(count: int) -> str:
    """Says what the numbers are."""
    return "one seed, so no interval" if count == 1 else f"mean ± 95% interval over {count} seeds"


def printable(text: str, *, keep: str = "") -> str:
    """Spells out control characters, which could move a cursor or reverse a line."""
    return "".join(
        ascii(c)[1:-1] if unicodedata.category(c) in _UNPRINTABLE and c not in keep else c
        for c in text
    )


def markdown(text: str) -> str:
    """Returns text that Markdown shows as it is, in a table's cell too."""
    return re.sub(r"[\\`*_\[\]<>|&~$#!@:]|(?<=www)\.", lambda m: f"&#{ord(m[0])};", printable(text))


def csv(frame: pd.DataFrame, float_format: str | None = None) -> str:
    """Returns a frame as CSV. A list is written as JSON, and no cell is a spreadsheet's formula."""
    cells = frame.convert_dtypes().rename(columns=_csv_cell)
    for column in cells.select_dtypes(["object", "string"]):
        cells[column] = cells[column].astype(object).map(_csv_cell)
    return str(cells.to_csv(index=False, lineterminator="\n", float_format=float_format))


def _csv_cell(value: Any) -> Any:
    if isinstance(value, list | dict):
        return json.dumps(value)
    if not isinstance(value, str):
        return value
    text = printable(value)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
