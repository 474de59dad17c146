"""How an edge list is laid out: its delimiter, its header, and the columns of the two ends."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain

from coopenv.io.names import clean, fold, is_gap, is_integer, node_name, shown
from coopenv.io.sheets import DELIMITERS, SPACES, Row, Sheet, filled

_NOUN = "(?:node|vertex|agent|user)?(?:id|name|label)?"
# Headers that name an edge's two ends, once folded.
_ENDS = [
    ("source|src|from|origin|sender|start", "target|tgt|dst|dest|destination|to|receiver|end"),
    ("(?:node|vertex|agent|user|id|name)[1a]", "(?:node|vertex|agent|user|id|name)[2b]"),
    ("von|quelle|ego|parent", "nach|ziel|alter|child"),
]
_NOT_AN_END = re.compile(
    r"|#|no\.?|(?:edge|link|row)?(?:id|index|type|label)?|unnamed:\d+|weight|value|count|cost"
    r"|dist(?:ance)?|length|capacity|time(?:stamp)?|date|year|notes?|comments?"
)
# Two headers such as "city_a city_b" or "u v", once folded.
_PAIRED = re.compile(r"(.{3,})[1a] \1[2b]|u v|i j|x y")
_NUMBER_OR_LONE_LETTER = re.compile(r"\d+|(?<![^\W\d_])[^\W\d_](?![^\W\d_])")
_LETTER = re.compile(r"[^\W\d_]")
_ASK = "may be a header or an edge. Pass `header=True` if it is a header, or else `header=False`."
# What looks like a weight or a time.
is_number = re.compile(r"[-+]?[\d.,]*\d\.?(?:[eE][-+]?\d+)?").fullmatch


def named_ends(row: Row) -> tuple[int, int] | None:
    """Returns the positions of headers such as "source" and "target", if the row has a pair."""
    names = [fold(cell).replace("-", "").strip("#:") for cell in row]
    for words in _ENDS:
        patterns = [re.compile(f"{_NOUN}(?:{word}){_NOUN}") for word in words]
        first, second = ([i for i, name in enumerate(names) if p.fullmatch(name)] for p in patterns)
        if first and second:
            return first[0], second[0]
    return None


def is_figure(cell: str) -> bool:
    """Returns whether the cell is a number in any spelling, or a date."""
    return bool(is_number(cell) or re.fullmatch(r"\W*\d[\d\WTZ]*", cell))


def are_linked(firsts: Iterable[str], seconds: Iterable[str]) -> bool:
    """Returns whether two columns hold like names, as the two ends of edges mostly do."""
    first, second = set(map(_series, firsts)), set(map(_series, seconds))
    return 3 * len(first & second) > min(len(first), len(second))


def delimiter_fit(delimiter: str, rows: list[Row]) -> tuple[int, ...]:
    """Counts the signs that a delimiter cuts lines into edges, and then the rows of one width."""
    rows = [[*map(node_name, row)] for row in rows if len(row) > 1]
    if not rows:
        return -1, -DELIMITERS.index(delimiter)
    # The wrong delimiter leaves quotes or the right one inside a name, or cuts a name into words.
    likelier = set(DELIMITERS[: DELIMITERS.index(delimiter)].replace(",", "") + '"')
    num_plain = 0
    for u, v, *rest in rows:
        uncut = not likelier.isdisjoint(u + v) or u.endswith(",") or v.startswith(",")
        words = delimiter == SPACES and not all(map(is_figure, rest))
        num_plain += not (uncut or words)
    plain = 2 * num_plain > len(rows)
    linked = are_linked((row[0] for row in rows), (row[1] for row in rows))
    named = any(map(named_ends, rows[:20]))
    usual = max(Counter(map(len, rows)).values())
    return plain + linked + 2 * named, usual, delimiter == "\t"


def split_header(
    sheet: Sheet, header: bool | None, columns: Sequence[str | int] | None
) -> tuple[Sheet, Sequence[int]]:
    """Returns the rows below any title and header, and the columns in use, the two ends first."""
    titles = [name for name in columns or () if isinstance(name, str)]
    if titles:
        line = sheet.header_line(lambda row: set(map(fold, titles)) <= set(map(fold, row)))
        if not line or header is False:
            complaint = f"starts the file, and no header names {shown(titles)}."
            raise sheet.error(next(iter(sheet.rows)), complaint)
    else:
        line = 0 if header is False else _header_line(sheet, declared=bool(header))
    names = [fold(cell) for cell in sheet.rows.get(line, ())]
    body = sheet.below(line) if line else sheet
    rows = body.head.values()
    numbered = [clean(row[0]) for row in rows] == [str(i + 1) for i in range(len(rows))]
    if names and numbered and {len(row) for row in rows} == {len(names) + 1}:
        names.insert(0, "")  # R writes no header over the rows' numbers.
    if columns is not None:
        return body, [names.index(fold(c)) if isinstance(c, str) else c for c in columns]
    head = [names, *(row for row in rows if filled(row) > 1)]
    used = sorted({j for row in head for j, cell in enumerate(row) if clean(cell)})
    kept = [j for j in used if j >= len(names) or not _NOT_AN_END.fullmatch(names[j])]
    return body, named_ends(names) or next(js for js in (kept, used, [0, 1]) if len(js) > 1)


def _header_line(sheet: Sheet, *, declared: bool) -> int:
    """Returns the last line that is not data, or 0. A row is an edge if a name of it recurs."""
    head = {line: [*map(node_name, row)] for line, row in sheet.head.items()}
    wide = [line for line, row in head.items() if filled(row) > 1]
    if not wide:
        return next(iter(head)) if declared else 0

    line = sheet.header_line(named_ends)
    ends = named_ends(head[line]) if line else None
    if ends and (declared or not _recurs(sheet, line, ends)):
        above = [other for other in wide if other < line]
        follows_edges = bool(above) and _recurs(sheet, above[-1], ends)
        if not declared and (follows_edges or _of_one_series(head, line)):
            raise sheet.error(line, _ASK)
        return line
    if declared:
        return next(line for line in wide if filled(head[line]) >= filled(head[wide[-1]]))

    # A title or header has a word in a column where the edges have numbers.
    lower = [head[line] for line in wide[len(wide) // 2 :]]
    counts = Counter(j for row in lower for j, cell in enumerate(row) if is_figure(cell))
    numeric = [j for j, count in counts.items() if 2 * count > len(lower)]
    found = 0
    for line, row in head.items() if numeric else ():
        cells = [row[j] if j < len(row) else "" for j in numeric]
        words = [j for j, cell in enumerate(row[:2]) if not is_integer(cell)]
        if all(map(is_figure, cells)) or _recurs(sheet, line, words):
            break
        if any(_LETTER.search(cell) and not is_number(cell) and not is_gap(cell) for cell in cells):
            found = line
    if found and filled(head[found]) == filled(lower[-1]) and any(map(is_integer, head[found][:2])):
        raise sheet.error(found, _ASK)
    if found:
        return found

    # Among names alone, only the first row's own words can tell.
    first = wide[0]
    if len(wide) == 1 or any(is_figure(cell) for j, cell in enumerate(head[first]) if j in numeric):
        return 0
    if _recurs(sheet, first, (0, 1)):
        return 0
    like_header = _PAIRED.fullmatch(" ".join(map(fold, head[first][:2]))) is not None
    like_edge = _of_one_series(head, first)
    if not like_edge and len(wide) > 3:  # Words may stand over "n1", "n2" and so on.
        like_header |= len({_series(name) for line in wide[1:] for name in head[line][:2]}) == 1
    if like_header == like_edge:
        raise sheet.error(first, _ASK)
    return first if like_header else 0


def _recurs(sheet: Sheet, line: int, ends: Sequence[int]) -> bool:
    """Returns whether a different row has one of the names in these columns of this row."""
    own = sheet.rows[line]
    names = {clean(own[j]) for j in ends if j < len(own)} - {""}
    others = set(chain.from_iterable(row for row in sheet.rows.values() if row != own))
    return not names.isdisjoint(map(clean, others))


def _of_one_series(head: dict[int, list[str]], line: int) -> bool:
    """Returns whether the row's names are like those of other rows."""
    others = {_series(name) for row in head.values() if row != head[line] for name in row[:2]}
    return others.issuperset(map(_series, head[line][:2]))


def _series(name: str) -> str:
    """Returns what "lab 7" has in common with "lab 12", and "a" with "b"."""
    return _NUMBER_OR_LONE_LETTER.sub("*", name)
