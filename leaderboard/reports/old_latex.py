"""The one writer of LaTeX: text, labels with formulas, numbers and tables."""

import re
import textwrap
import unicodedata
import warnings
from collections.abc import Sequence
from functools import cache
from typing import Any

from leaderboard import files
from leaderboard.reports import formulas
from leaderboard.reports.text import printable

# The library leaves the first three as they are, but they mean something at the start of a row.
# LaTeX's usual font has a dash in place of the fourth, and the library curls the fifth.
_GUARDED = {"[": "{[}", "]": "{]}", "*": "{*}", "|": r"\textbar{}", '"': r'\texttt{"}'}
# Letters of these scripts stay as they are, since LaTeX's own input encoding sets them best.
_SCRIPTS = ("LATIN", "CYRILLIC")
_IN_MATH = re.compile(r"\\ensuremath\{(.*)\}")
# A line of a note has at most this many letters for each column, so that it widens no table.
_NOTE_LETTERS = 14


def text(words: str) -> str:
    """Returns text that LaTeX sets as it is."""
    composed = unicodedata.normalize("NFC", printable(words))
    spelled = "".join(_GUARDED.get(c) or _spelled(c) for c in composed)
    if foreign := [c for c in spelled if not (c.isascii() or _is_common_latin(c))]:
        warnings.warn(
            f"pdfLaTeX cannot set the {foreign[0]} in {words!r}, so it needs XeLaTeX or LuaLaTeX",
            stacklevel=2,
        )
    return re.sub(r"-(?=-)", "-{}", spelled)  # Two hyphens would become a dash.


def label(words: str) -> str:
    """Returns a label as `text` does, but with its formulas as they are."""
    parts = formulas.split(words)
    return "".join(_formula(part) if i % 2 else text(part) for i, part in enumerate(parts))


def number(figures: str, *, bold: bool = False, compact: bool = False) -> str:
    """Returns what `text.interval` gave as mathematics. If `compact`, the margin is a subscript."""
    figures = re.sub(r"e([+-]\d+)", lambda m: rf"\times10^{{{int(m[1])}}}", figures)
    mean, _, margin = figures.replace(",", "{,}").partition(" ± ")
    mean = rf"\mathbf{{{mean}}}" if bold else mean
    if compact and margin:
        margin = margin[1:] if margin.startswith("0.") else margin
        return rf"${{{mean}}}_{{\pm{margin}}}$"
    return rf"${mean} \pm {margin}$" if margin else f"${mean}$"


def stacked(words: str, letters: int, side: str) -> str:
    """Returns text as `text` does, in lines of about this many letters, flush "l" or "r"."""
    lines = [text(line) for line in textwrap.wrap(words, letters, break_long_words=False)]
    joined = r"\\".join(lines)
    if len(lines) < 2:
        return joined
    return rf"\begin{{tabular}}[b]{{@{{}}{side}@{{}}}}{joined}\end{{tabular}}"


def table(
    caption: str,
    headers: Sequence[str],
    body: Sequence[Sequence[str]],
    *,
    words: int = 1,
    over: str | None = None,
    notes: Sequence[str] = (),
    compact: bool = False,
) -> str:
    """Returns a sealed `tabular` for booktabs.

    Args:
        caption: plain text, for a comment above it.
        headers: the headings, in LaTeX.
        body: the rows of cells, in LaTeX.
        words: how many columns hold text. The rest hold numbers.
        over: a heading over all the columns of numbers, in LaTeX.
        notes: plain text, to be set under it.
        compact: whether to use small type and narrow gaps.
    """
    count = len(headers)
    lines = [r"\toprule"]
    if over is not None:
        lines.append(_row([*[""] * words, rf"\multicolumn{{{count - words}}}{{c}}{{{over}}}"]))
        lines.append(rf"\cmidrule(l){{{words + 1}-{count}}}")
    lines += [_row(headers), r"\midrule", *map(_row, body), r"\bottomrule"]
    lines += [r"\addlinespace"] if notes else []
    for note in notes:
        for line in textwrap.wrap(note, max(40, _NOTE_LETTERS * count), break_on_hyphens=False):
            lines.append(rf"\multicolumn{{{count}}}{{@{{}}l@{{}}}}{{\footnotesize {text(line)}}}\\")
    columns = "l" * words + "r" * (count - words)
    columns = f"@{{}}{columns}@{{}}" if compact else columns
    lines = [rf"\begin{{tabular}}{{{columns}}}", *lines, r"\end{tabular}"]
    if compact:
        lines = [r"\begingroup\footnotesize\setlength{\tabcolsep}{2pt}%", *lines[:-1]]
        lines.append(r"\end{tabular}\endgroup")
    comment = f"% {printable(caption)} Needs booktabs. {files.SEAL}"
    return files.sealed("\n".join([comment, *lines, ""]))


def _row(cells: Sequence[str]) -> str:
    return " & ".join(cells) + r" \\"


def _formula(source: str) -> str:
    """Returns a formula between dollar signs, with any Unicode in it spelled out."""

    def in_math(character: str) -> str:
        spelled = text(character)
        return (
            f"{bare[1]} " if (bare := _IN_MATH.fullmatch(spelled)) else rf"{{\mbox{{{spelled}}}}}"
        )

    composed = unicodedata.normalize("NFC", source)
    return "$" + "".join(c if c.isascii() else in_math(c) for c in composed) + "$"


def _spelled(character: str) -> str:
    return character if _is_of(character, *_SCRIPTS) else _encoder().unicode_to_latex(character)


def _is_common_latin(character: str) -> bool:
    return _is_of(character, "LATIN") and _encoder().unicode_to_latex(character) != character


def _is_of(character: str, *scripts: str) -> bool:
    return unicodedata.name(character, "").startswith(scripts)


@cache
def _encoder() -> Any:
    from pylatexenc.latexencode import UnicodeToLatexEncoder  # Only LaTeX needs its tables.

    return UnicodeToLatexEncoder(unknown_char_warning=False)
