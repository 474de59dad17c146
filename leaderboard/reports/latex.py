"""LaTeX: text, labels with formulas, numbers and tables."""

import re
import textwrap
import unicodedata
import warnings
from collections.abc import Mapping

import pandas as pd
from pylatexenc.latexencode import unicode_to_latex

from leaderboard.reports.labels import split_formulas
from leaderboard.reports.text import digits, printable

# The library leaves the first three as they are, but they mean something at the start of a row.
# LaTeX's usual font has a dash in place of the fourth, and the library curls the fifth.
_GUARDED = {"[": "{[}", "]": "{]}", "*": "{*}", "|": r"\textbar{}", '"': r'\texttt{"}'}
# More columns than this fit across a page only in small type, with margins as subscripts.
MOST_ROOMY_COLUMNS = 5


def text(words: str) -> str:
    """Returns text that LaTeX sets as it is."""
    characters = unicodedata.normalize("NFC", printable(words))
    spelled = "".join(_character(character, words) for character in characters)
    return re.sub(r"-(?=-)", "-{}", spelled)  # Two hyphens would become a dash.


def label(words: str) -> str:
    """Returns a label as `text` does, but with its formulas as they are."""
    parts = split_formulas(words)
    return "".join(_formula(part) if i % 2 else text(part) for i, part in enumerate(parts))


def name(words: str, labels: Mapping[str, str], width: int = 60, side: str = "l") -> str:
    """Returns a name's label, or else the name in lines of about `width` letters, flush l or r."""
    if words in labels:
        return label(labels[words])
    lines = textwrap.wrap(words, width, break_long_words=False, break_on_hyphens=False)
    if len(lines) < 2:
        return text(words)
    return rf"\shortstack[{side}]{{" + r"\\".join(map(text, lines)) + "}"


def plus_minus(
    mean: float,
    margin: float | None,
    decimals: int | None = None,
    *,
    bold: bool = False,
    compact: bool = False,
) -> str:
    """Returns a mean and its margin as mathematics. If `compact`, the margin is a subscript."""
    value, error = map(_in_mathematics, digits(mean, margin, decimals))
    if not value:
        return ""
    if bold:
        value = rf"\mathbf{{{value}}}"
    if not error:
        return f"${value}$"
    if compact:
        error = re.sub(r"^0\.", ".", error)
        return rf"${{{value}}}_{{\pm{error}}}$"
    return rf"${value} \pm {error}$"


def tabular(cells: pd.DataFrame, caption: str, *, text_columns: int, compact: bool) -> str:
    """Returns a table for booktabs, of cells and headings that are LaTeX already.

    Args:
        cells: the body. A gap is "" or NaN.
        caption: plain text, for a comment above the table.
        text_columns: how many columns hold text. The rest hold numbers.
        compact: whether to use small type and narrow gaps.
    """
    columns = "l" * text_columns + "r" * (cells.shape[1] - text_columns)
    cells = cells.fillna("")
    cells.iloc[:, text_columns:] = cells.iloc[:, text_columns:].replace("", "--")
    table = cells.style.hide().to_latex(
        hrules=True, column_format=f"@{{}}{columns}@{{}}", multicol_align="c"
    )
    if compact:
        gap = 2 if len(columns) > 7 else 5
        small = rf"\begingroup\footnotesize\setlength{{\tabcolsep}}{{{gap}pt}}%"
        table = f"{small}\n{table.rstrip()}\\endgroup\n"
    return f"% {printable(caption)} Needs booktabs.\n{table}"


def _character(character: str, words: str) -> str:
    """Spells out a symbol. A letter stays as it is, since LaTeX's input encoding sets it best."""
    if character in _GUARDED:
        return _GUARDED[character]
    spelled = str(unicode_to_latex(character, unknown_char_warning=False))
    script = unicodedata.name(character, "").partition(" ")[0]
    if script == "CYRILLIC" or not spelled.isascii():
        warnings.warn(
            f"pdfLaTeX cannot set all the letters of {words!r}, so it needs XeLaTeX or LuaLaTeX",
            stacklevel=2,
        )
    return character if script in ("LATIN", "CYRILLIC") else spelled


def _formula(source: str) -> str:
    """Returns a formula between dollar signs, with any Unicode in it spelled out."""

    def spelled(match: re.Match[str]) -> str:
        as_text = text(match[0])
        symbol = re.fullmatch(r"\\ensuremath\{(.*)\}", as_text)
        return f"{symbol[1]} " if symbol else rf"{{\mbox{{{as_text}}}}}"

    return "$" + re.sub(r"[^\x00-\x7f]", spelled, unicodedata.normalize("NFC", source)) + "$"


def _in_mathematics(figures: str) -> str:
    mantissa, _, exponent = figures.replace(",", "{,}").partition("e")
    return rf"{mantissa}\times10^{{{int(exponent)}}}" if exponent else mantissa
