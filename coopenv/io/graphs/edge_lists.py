"""Edge lists and adjacency lists, as SNAP, KONECT, networkx and spreadsheets write them.

Almost any rows could pass for edges, so those that are likelier something else are refused.
"""

import re
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import chain

import networkx as nx
import numpy as np

from coopenv.io.files import check_limits, line_at
from coopenv.io.graphs.building import from_pairs
from coopenv.io.names import clean, fold, is_gap, is_integer, lookalikes, node_name, shown, typed
from coopenv.io.sheets import DELIMITERS, SPACES, Row, Sheet, filled, text_sheet

Columns = Sequence[str | int] | None
# A check yields a line and a complaint for each fault.
Faults = Iterator[tuple[int, str]]

# A spreadsheet's errors are not comments, nor is the header "#" over a column of row numbers.
_COMMENT = re.compile(r"(?m)^[ \t]*(?:#(?![A-Z/0]+[!?]|N/A|[,;]|\t(?i:source|from)\t)|%|//).*")
# What may follow an edge: networkx's dict of attributes, or a comment after numbers.
_ATTRIBUTES = re.compile(r"(?m)[ \t,;]\{(?:['\"].*)?\}[ \t]*$|(?<=\d)[ \t]+#[ \t][^\t,;\n]*$")
_KONECT = re.compile(r"\s*% *(sym|asym|bip) .*(?:\n% *\d+ +(\d+) +(\d+)\s)?")
_NOUN = "(?:node|vertex|agent|user)?(?:id|name|label)?"
# Headers that name an edge's two ends, once folded.
_ENDS = [
    ("source|src|from|origin|sender|start", "target|tgt|dst|dest|destination|to|receiver|end"),
    ("(?:node|vertex|agent|user|id|name)[1a]", "(?:node|vertex|agent|user|id|name)[2b]"),
    ("von|quelle|ego|parent", "nach|ziel|alter|child"),
]
# These may be headers or nodes.
_PAIR_OF_HEADERS = re.compile(r"(.{3,})[1a] \1[2b]|u v|i j|x y")
_NOT_AN_END = re.compile(
    r"|#|no\.?|(?:edge|link|row)?(?:id|index|type|label)?|unnamed:\d+|weight|value|count|cost"
    r"|dist(?:ance)?|length|capacity|time(?:stamp)?|date|year|notes?|comments?"
)
_ASK = "may be a header or an edge. Pass `header=True` if it is a header, or else `header=False`."
# This matches a weight or a time, in any spelling.
_is_figure = re.compile(r"\W*\d[\d\WTZ]*(?:[eE][-+]?\d{1,2})?|-?[Ii]nf").fullmatch


def read_edge_list(
    text: str, source: str, delimiter: str | None, header: bool | None, columns: Columns
) -> nx.Graph:
    """Reads a text file with one edge a line."""
    konect = _KONECT.match(text)
    header = False if konect and header is None else header
    nodes, ends = _nodes_and_ends(_sheet(text, source, delimiter), header, columns)
    if konect and all(map(is_integer, nodes)):
        size = int(konect[2] or 0)
        if konect[1] == "bip":  # Both sides count from 1.
            offset = max([size, *map(int, ends[::2])])
            ends[1::2] = [str(offset + int(end)) for end in ends[1::2]]
            nodes, size = ends, offset + int(konect[3] or 0)
        check_limits(source, nodes=size)
        if all(1 <= int(name) <= size for name in set(nodes)):  # The count keeps isolated nodes.
            nodes = list(map(str, range(1, size + 1)))
    directed = re.match(r"\s*(# Directed graph|% *asym )", text) is not None
    return _graph(source, nodes, ends, directed=directed)


def read_edge_sheet(sheet: Sheet, header: bool | None, columns: Columns) -> nx.Graph:
    """Reads a worksheet with one edge a row."""
    rows = {line: row for line, row in sheet.rows.items() if not str(row[0]).startswith("# ")}
    return _graph(sheet.source, *_nodes_and_ends(Sheet(sheet.source, rows, None), header, columns))


def read_adjacency_list(text: str, source: str, delimiter: str | None) -> nx.Graph:
    """Reads a text file in which each line has a node and then its neighbours."""
    sheet = _sheet(text, source, delimiter)
    rows = [[*filter(None, map(node_name, row))] for row in sheet.rows.values()]
    ends = [end for row in rows for other in row[1:] for end in (row[0], other)]
    return _graph(source, list(chain(*rows)), ends)


def named_ends(row: Row) -> tuple[int, int] | None:
    """Returns the positions of headers such as "source" and "target", if the row has a pair."""
    names = [fold(cell).replace("-", "").strip("#:") for cell in row]
    for words in _ENDS:
        patterns = [re.compile(f"{_NOUN}(?:{word}){_NOUN}") for word in words]
        first, second = ([i for i, name in enumerate(names) if p.fullmatch(name)] for p in patterns)
        if first and second:
            return first[0], second[0]
    return None


def _graph(source: str, nodes: list[str], ends: list[str], *, directed: bool = False) -> nx.Graph:
    names = list(dict.fromkeys(nodes))
    if all(map(is_integer, names)):
        names.sort(key=int)
    index = {name: i for i, name in enumerate(names)}
    pairs = np.array([index[end] for end in ends], dtype=np.intp).reshape(-1, 2)
    return from_pairs(source, typed(names), pairs, directed=directed)


def _sheet(text: str, source: str, delimiter: str | None) -> Sheet:
    if tag := re.search(r"(?m)^[^#\n].*\n(#[^\W\d]\w*)[ \t,;]", text):
        notice = f"{tag[1]!r} starts a comment. Quote it if it is a name."
        warnings.warn(f"{source}, line {line_at(text, tag.start(1))}: {notice}", stacklevel=2)
    # A comment leaves an empty line behind, so that the lines keep their numbers.
    text = _COMMENT.sub("", text)
    if "{" in text or "#" in text:
        text = _ATTRIBUTES.sub("", text)
    return text_sheet(text, source, delimiter, _delimiter_fit, _quote_tuples)


def _quote_tuples(text: str, delimiter: str) -> str:
    """Puts quotes around each cell such as (0, 1), which networkx writes bare."""
    if "(" not in text:
        return text
    brackets = r'\([^()"\n]*+\)'
    for _ in range(8):  # Tuples may hold tuples.
        brackets = rf'\((?:[^()"\n]|{brackets})*+\)'
    mark = r"\s" if delimiter == SPACES else re.escape(delimiter) + r"\n"
    cell = re.compile(rf'"[^"]*"|(?<![^{mark}]) *({brackets})(?= *(?:[{mark}]|\Z))')
    return cell.sub(lambda found: f'"{found[1]}"' if found[1] else found[0], text)


def _delimiter_fit(delimiter: str, rows: list[Row]) -> tuple[int, ...]:
    """Counts the signs that a delimiter cuts lines into edges, and then the rows of one width."""
    rows = [[*map(node_name, row)] for row in rows if len(row) > 1]
    if not rows:
        return -1, -DELIMITERS.index(delimiter)
    # The wrong delimiter leaves quotes or the right one inside a name, or cuts a name into words.
    likelier = set(DELIMITERS[: DELIMITERS.index(delimiter)].replace(",", "") + '"')
    num_plain = 0
    for u, v, *rest in rows:
        uncut = not likelier.isdisjoint(u + v) or u.endswith(",") or v.startswith(",")
        num_plain += not uncut and (delimiter != SPACES or all(map(_is_figure, rest)))
    signs = [2 * num_plain > len(rows), _alike([row[0] for row in rows], [row[1] for row in rows])]
    usual = max(Counter(map(len, rows)).values())
    return any(map(named_ends, rows[:20])), sum(signs), usual, delimiter == "\t"


def _alike(names: Iterable[str], others: Iterable[str]) -> bool:
    """Returns whether two sets share many names, or series such as "lab 7" and "lab 12"."""
    serial = re.compile(r"\d+|\b[^\W\d]\b")
    first, second = ({serial.sub("*", name) for name in each} for each in (names, others))
    return 3 * len(first & second) > min(len(first), len(second))


def _header_line(sheet: Sheet, *, declared: bool) -> int:
    """Returns the last line that is not data, or 0. A row is an edge if a name of it recurs."""
    head = {line: [*map(node_name, row)] for line, row in sheet.head.items()}
    wide = [line for line, row in head.items() if filled(row) > 1] or list(head)

    def recurs(line: int, names: list[str]) -> bool:
        words = {name for name in names if name and not is_integer(name)}
        others = (row for row in sheet.rows.values() if row != sheet.rows[line])
        return not words.isdisjoint(map(clean, set(chain.from_iterable(others))))

    def like_others(line: int) -> bool:
        others = [name for row in head.values() if row != head[line] for name in row[:2]]
        return all(_alike([name], others) for name in head[line][:2])

    line = sheet.header_line(named_ends)
    ends = named_ends(head.get(line, ()))
    if ends and (declared or not recurs(line, [head[line][j] for j in ends])):
        above = [head[other][0] for other in wide if other < line]
        below = [head[other][0] for other in wide if other > line]
        if not declared and (like_others(line) or not set(above[-1:]).isdisjoint(below)):
            raise sheet.error(line, _ASK)
        return line
    if declared:
        return next(line for line in wide if filled(head[line]) >= filled(head[wide[-1]]))

    # A title or header has a word in a column where the edges have figures.
    lower = [head[line] for line in wide[len(wide) // 2 :]]
    counts = Counter(j for row in lower for j, cell in enumerate(row) if _is_figure(cell))
    numeric = [j for j, count in counts.items() if 2 * count > len(lower)]
    found = 0
    for line, row in head.items() if numeric else ():
        cells = [row[j] for j in numeric if j < len(row)]
        has_figures = cells and all(_is_figure(cell) or is_gap(cell) for cell in cells)
        if has_figures or recurs(line, row[:2]):
            break
        found = line if cells else found
    if found and filled(head[found]) == filled(lower[-1]):
        has_number = any(map(is_integer, head[found][:2]))
        if has_number or (min(numeric) > 1 and like_others(found)):
            raise sheet.error(found, _ASK)
    first = wide[0]
    if found or numeric or len(wide) == 1 or recurs(first, head[first][:2]):
        return found
    # Among names alone, only the first row's own words can tell.
    like_header = _PAIR_OF_HEADERS.fullmatch(" ".join(map(fold, head[first][:2])))
    if bool(like_header) == like_others(first):
        raise sheet.error(first, _ASK)
    return first if like_header else 0


def _below_header(sheet: Sheet, header: bool | None, columns: Columns) -> tuple[Sheet, list[int]]:
    """Returns the rows below any title and header, and the columns in use, the two ends first."""
    if titles := [name for name in columns or () if isinstance(name, str)]:
        line = sheet.header_line(lambda row: set(map(fold, titles)) <= set(map(fold, row)))
        if not line or header is False:
            raise ValueError(f"{sheet.source} has no header that names {shown(titles)}")
    else:
        line = 0 if header is False else _header_line(sheet, declared=bool(header))
    names = [fold(cell) for cell in sheet.rows.get(line, ())]
    body = sheet.below(line) if line else sheet
    rows = [row for row in body.head.values() if filled(row) > 1]
    if names and all(row[0] == str(i) and len(row) > len(names) for i, row in enumerate(rows, 1)):
        names.insert(0, "")  # R writes no header over the rows' numbers.
    if columns is not None:
        return body, [names.index(fold(c)) if isinstance(c, str) else c for c in columns]
    used = sorted({j for row in [names, *rows] for j, cell in enumerate(row) if clean(cell)})
    kept = [j for j in used if j >= len(names) or not _NOT_AN_END.fullmatch(names[j])]
    return body, list(named_ends(names) or next(js for js in (kept, used, [0, 1]) if len(js) > 1))


def _nodes_and_ends(
    sheet: Sheet, header: bool | None, columns: Columns
) -> tuple[list[str], list[str]]:
    """Returns the nodes as they appear, and the edges' ends: first, second, first, second, ..."""

    def refuse(faults: Faults) -> None:
        if columns is None and (fault := next(faults, None)):
            vouch = "or say which columns hold the ends, as with `columns=(0, 1)`."
            raise sheet.error(fault[0], f"{fault[1]}; {vouch}")

    if not sheet.rows:
        return [], []
    refuse(_matrix(sheet))
    body, used = _below_header(sheet, header, columns)
    name_of = cache(node_name)
    nodes: dict[str, None] = {}
    ends: list[str] = []
    lone: dict[str, int] = {}
    for line, row in body.rows.items():
        u = name_of(row[used[0]]) if used[0] < len(row) else ""
        v = name_of(row[used[1]]) if used[1] < len(row) else ""
        if u and v:
            ends += u, v
        elif u and filled(row) == 1:
            lone.setdefault(u, line)
        else:
            raise body.error(line, "lacks one of an edge's ends. Add it, or delete the row.")
        nodes[u] = nodes[v or u] = None
    if header is None and body is sheet:
        refuse(_counts(body, ends, len(lone)))
    refuse(chain(_extra_names(body, used), _node_rows(body, ends), _odd_names(body, ends, lone)))
    if lone and not lone.keys() >= set(ends):  # A list of all the nodes needs no notice.
        notice = sheet.error(min(lone.values()), "has one name, and is read as a node")
        warnings.warn(str(notice), stacklevel=2)
    return list(nodes), ends


def _matrix(sheet: Sheet) -> Faults:
    """Finds an adjacency matrix: a square of figures, with labels or as the whole file."""
    lines = list(sheet.rows)
    size = len(sheet.rows[lines[-1]])
    rows = [[*map(clean, sheet.rows[line])] for line in lines[-size:]]
    if size < 3 or [len(row) for row in rows] != [size] * size:
        return
    square = np.array(rows)
    labelled = (square[0, 1:] == square[1:, 0]).all() and (size > 3 or not square[0, 0].isdecimal())
    bare = np.isin(square, ["0", "1"]).all() or (square.diagonal() == "0").all()
    figures = all(map(_is_figure, filter(None, square[1:, 1:].flat)))
    if figures and (labelled or (bare and len(lines) == size)):
        yield lines[-size], "starts what looks like an adjacency matrix. List one edge a row"


def _counts(body: Sheet, ends: list[str], num_lone: int) -> Faults:
    """Finds a first row such as "34 78", or "34" alone, that counts the nodes or edges below."""
    line, row = next(iter(body.rows.items()))
    first = [*filter(None, map(node_name, row))]
    below = ends[2:] if len(first) > 1 else ends
    if not all(map(is_integer, first)) or len(below) < 4 or (len(first) == 1 and num_lone > 2):
        return
    nodes, num_rows = set(below), len(below) // 2
    top = max(map(int, filter(is_integer, nodes)), default=0)
    n, m = int(first[0]), int(first[-1])
    matches = (n in (len(nodes), top, top + 1)) + (num_rows in (m, 2 * m))
    # Among a few edges between these very nodes, the numbers often match by chance.
    if matches >= min(len(first), 2) and (num_rows > 5 or not nodes.issuperset(first)):
        yield line, "may count the nodes or edges below it. Delete it, or pass `header=False`"


def _extra_names(body: Sheet, used: list[int]) -> Faults:
    """Finds nodes beyond the two ends, as in an adjacency list or where a name was cut in two."""
    rows = {line: [*map(clean, row)] for line, row in body.head.items() if filled(row) > 1}
    first, second, *others = ({row[j] for row in rows.values() if j < len(row)} for j in used)
    for cells in others:
        words = {cell for cell in cells if cell and not _is_figure(cell)}
        # In "time u v", the second column shares its values with the third, and not the first.
        shifted = first.isdisjoint(second) and 3 * len(second & cells) > len(second | cells) + 3
        cut = words and body.delimiter == SPACES and not _alike(first, second)
        tagged = first <= set("aenv") and all(map(is_integer, second))  # As in "e 1 2".
        if shifted or tagged or cut or words & (first | second):
            yield next(iter(rows)), "starts rows with more than two names. Quote a name with spaces"
    widths = Counter(len(row) for row in body.rows.values() if len(row) > 1)
    if body.delimiter and len(widths) > 1:
        usual = min(widths) if body.delimiter == SPACES else widths.most_common(1)[0][0]
        fix = "Put quotes around names, or pass `format='adjlist'` for lists of neighbours"
        for line, row in body.rows.items():
            # A fraction can only be a weight, which some rows may leave out.
            if any(is_integer(c) or not _is_figure(c) for c in map(clean, row[usual:]) if c):
                yield line, f"has {len(row)} cells, and other lines have {usual}. {fix}"


def _node_rows(body: Sheet, ends: list[str]) -> Faults:
    """Finds first rows that list each node with a label or a place, above the edges among them."""
    listed: set[str] = set()
    for name in ends[::2]:
        if name in listed:
            break
        listed.add(name)
    size = len(listed)
    outside = sum(name not in listed for name in ends[1 : 2 * size : 2])
    below = ends[2 * size :]
    if 2 < size <= len(below) and 4 * outside > 3 * size and listed.issuperset(below):
        yield next(iter(body.rows)), "starts what looks like a list of the nodes. Delete that list"


def _odd_names(body: Sheet, ends: list[str], lone: dict[str, int]) -> Faults:
    """Finds a name that is likelier a note, a typing error or a weight than a node."""
    uses = Counter(ends)
    texts = [name for name in uses if not name.isdecimal() and not is_integer(name)]
    lists_nodes = len(lone.keys() & uses.keys()) > 1
    spaces = max((name.count(" ") for name in texts), default=0)
    first_line, last_line = min(body.rows, default=0), max(body.rows, default=0)
    for name, line in lone.items():
        # A lone name is like the others, and follows an edge unless the nodes are listed too.
        follows = line - 1 in body.rows or first_line < line < last_line
        alike = lists_nodes or (follows and name.count(" ") <= spaces)
        alike = alike and re.fullmatch(r"[^;|,]*\w[^;|,]*", name) is not None
        if name not in uses and not (alike if texts or not uses else is_integer(name)):
            yield (
                line,
                "is not an edge. Start a note with #, or pass `delimiter` if it is two names",
            )
    # These are parts of numbers, pairs and arrows, or a spreadsheet's errors.
    odd = [
        name for name in texts if re.fullmatch(r"-?[\d ]*[.,]?[\d,]+|[-=<>]+|[#(\[][^])]*", name)
    ]
    if 3 * len(texts) < len(uses):
        odd += [name for name in texts if uses[name] == 1 or is_gap(name)]
    # "07" and "7" may be one node or two.
    odd += [name for name in uses if re.match(r"0\d", name) and (name.lstrip("0") or "0") in uses]
    complaints = dict.fromkeys(odd if len(odd) < len(uses) else [], "which is unlike the others")
    if pair := lookalikes(texts):
        complaints[pair[1]] = f"and another row has {pair[0]!r}"
    for name, complaint in complaints.items():
        line = next(line for line, row in body.rows.items() if name in map(node_name, row))
        yield line, f"has the node {name!r}, {complaint}. Correct it"
