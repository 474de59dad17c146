"""Edge lists and adjacency lists, as SNAP, KONECT, networkx and spreadsheets write them.

Almost any rows could pass for edges, so those that are likelier something else are refused.
"""

import re
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import chain

import networkx as nx
import numpy as np

from coopenv.io.files import check_limits, line_at
from coopenv.io.graphs.building import from_pairs
from coopenv.io.graphs.edge_layout import (
    are_linked,
    delimiter_fit,
    is_figure,
    is_number,
    named_ends,
    split_header,
)
from coopenv.io.names import clean, is_gap, is_integer, lookalikes, node_name, typed
from coopenv.io.sheets import SPACES, Sheet, filled, split, text_sheet

Columns = Sequence[str | int] | None
# A check yields a line and a complaint for each fault.
Faults = Iterator[tuple[int, str]]

# A spreadsheet's errors are not comments, nor is the header "#" over a column of row numbers.
_COMMENT = re.compile(r"(?m)^[ \t]*(?:#(?![A-Z/0]+[!?]|N/A|[,;]|\t(?i:source|from)\t)|%|//).*")
_HASHTAG = re.compile(r"(?m)^#[^\W\d]\w*(?=[ \t,;])")
# What may follow an edge: networkx's dict of attributes, or a comment after numbers.
_ATTRIBUTES = re.compile(r"(?m)[ \t,;]\{(?:['\"].*)?\}[ \t]*$")
_REMARK = re.compile(r"(?m)^([\d.,; \t]+)(?<=[ \t])#(?=[ \t]).*")
_KONECT = re.compile(r"\s*% *(sym|asym|bip) .*(?:\n% *\d+ +(\d+) +(\d+)\s)?")
# An arrow, or half of a pair in brackets.
_SYNTAX = re.compile(r"[-=<>]{2,}|[\[(][^\])]*")
_DEEPEST_TUPLE = 8


@dataclass(frozen=True)
class _Edges:
    """An edge list's contents.

    Attributes:
        nodes: the names, in order of appearance.
        ends: the edges' ends: first, second, first, second, ...
        lone: the names that stand alone in a row, each with its first such line.
    """

    nodes: list[str]
    ends: list[str]
    lone: dict[str, int]


def read_edge_list(
    text: str, source: str, delimiter: str | None, header: bool | None, columns: Columns
) -> nx.Graph:
    """Reads a text file with one edge a line."""
    konect = _KONECT.match(text)
    header = False if konect and header is None else header
    sheet = _sheet(text, source, delimiter)
    if header is None and sheet.rows:
        sheet = _with_commented_header(sheet, text)
    edges = _checked_edges(sheet, header, columns)
    del sheet  # The graph needs the memory.
    nodes, ends = edges.nodes, edges.ends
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
    edges = _checked_edges(replace(sheet, rows=rows), header, columns)
    return _graph(sheet.source, edges.nodes, edges.ends)


def read_adjacency_list(text: str, source: str, delimiter: str | None) -> nx.Graph:
    """Reads a text file in which each line has a node and then its neighbours."""
    sheet = _sheet(text, source, delimiter)
    rows = [[*filter(None, map(node_name, row))] for row in sheet.rows.values()]
    for row in rows:  # "1: 2 3" is a common way to set the node off.
        row[:1] = [name.removesuffix(":") for name in row[:1]]
    ends = [end for row in rows for other in row[1:] for end in (row[0], other)]
    return _graph(source, list(chain(*rows)), ends)


def _graph(source: str, nodes: list[str], ends: list[str], *, directed: bool = False) -> nx.Graph:
    names = list(dict.fromkeys(nodes))
    if all(map(is_integer, names)):
        names.sort(key=int)
    index = {name: i for i, name in enumerate(names)}
    pairs = np.array([index[end] for end in ends], dtype=np.intp).reshape(-1, 2)
    return from_pairs(source, typed(names), pairs, directed=directed)


def _sheet(original: str, source: str, delimiter: str | None) -> Sheet:
    # A comment leaves an empty line behind, so that the lines keep their numbers.
    text = _REMARK.sub(r"\1", _ATTRIBUTES.sub("", _COMMENT.sub("", original)))
    first_line = line_at(text, len(text) - len(text.lstrip()))
    for tag in _HASHTAG.finditer(original):
        if (line := line_at(original, tag.start())) > first_line:
            notice = f"{tag[0]!r} starts a comment. Quote it if it is a name."
            warnings.warn(f"{source}, line {line}: {notice}", stacklevel=2)
            break
    return text_sheet(text, source, delimiter, delimiter_fit, _quote_tuples)


def _with_commented_header(sheet: Sheet, text: str) -> Sheet:
    """Restores a header such as "# time src dst", if it puts the ends in other columns."""
    line, first = next(iter(sheet.rows.items()))
    above = ["", *text.split("\n", line)][line - 1]
    names = split(above.lstrip("#% \t"), str(sheet.delimiter))
    if len(names) != len(first) or named_ends(names) in (None, (0, 1)) or named_ends(first):
        return sheet
    return replace(sheet, rows={line - 1: names} | sheet.rows)


def _quote_tuples(text: str, delimiter: str) -> str:
    """Puts quotes around each cell such as (0, 1), which networkx writes bare."""
    if "(" not in text:
        return text
    brackets = r'\([^()"\n]*+\)'
    for _ in range(_DEEPEST_TUPLE):
        brackets = rf'\((?:[^()"\n]|{brackets})*+\)'
    mark = r"\s" if delimiter == SPACES else re.escape(delimiter) + r"\n"
    cell = re.compile(rf'"[^"]*"|(?<![^{mark}]) *({brackets})(?= *(?:[{mark}]|\Z))')
    return cell.sub(lambda found: f'"{found[1]}"' if found[1] else found[0], text)


def _checked_edges(sheet: Sheet, header: bool | None, columns: Columns) -> _Edges:
    """Reads the rows. A user who names the `columns` has vouched for them."""

    def refuse(faults: Faults, ends: Sequence[int]) -> None:
        if columns is None and (fault := next(faults, None)):
            vouch = f"or say which columns hold the ends, as with `columns={tuple(ends[:2])}`."
            raise sheet.error(fault[0], f"{fault[1]}; {vouch}")

    if not sheet.rows:
        return _Edges([], [], {})
    refuse(_matrix(sheet), (0, 1))
    body, used = split_header(sheet, header, columns)
    edges = _edges(body, used[0], used[1])
    uses = Counter(edges.ends)
    if header is None and body is sheet:
        refuse(_counts(body, edges, uses), used)
    refuse(chain(_third_names(body, used), _uneven_rows(body), _node_rows(body, edges)), used)
    refuse(chain(_notes(body, edges, uses), _odd_names(body, uses)), used)
    if edges.lone and not uses.keys() <= edges.lone.keys():  # A list of all nodes needs no notice.
        notice = sheet.error(min(edges.lone.values()), "has one name, and is read as a node")
        warnings.warn(str(notice), stacklevel=2)
    return edges


def _edges(body: Sheet, first: int, second: int) -> _Edges:
    name_of = cache(node_name)
    nodes: dict[str, None] = {}
    ends: list[str] = []
    lone: dict[str, int] = {}
    for line, row in body.rows.items():
        u = name_of(row[first]) if first < len(row) else ""
        v = name_of(row[second]) if second < len(row) else ""
        if u and v:
            ends += u, v
            nodes[u] = nodes[v] = None
        elif u and filled(row) == 1:
            lone.setdefault(u, line)
            nodes[u] = None
        else:
            raise body.error(line, "lacks one of an edge's ends. Add it, or delete the row.")
    return _Edges(list(nodes), ends, lone)


def _matrix(sheet: Sheet) -> Faults:
    """Finds an adjacency matrix, with or without labels."""
    lines = list(sheet.rows)
    size = len(sheet.rows[lines[-1]])
    rows = [sheet.rows[line] for line in lines[-size:]]
    if size > 2 and [len(row) for row in rows] == [size] * size:
        square = np.array([[*map(clean, row)] for row in rows])
        bare = np.isin(square, ["0", "1"]).all() or (square.diagonal() == "0").all()
        whole = len(lines) == size
        labelled = (square[0, 1:] == square[1:, 0]).all() and (
            whole or size > 3 or not square[0, 0]
        )
        fits = labelled or (bare and whole)
        if fits and all(map(is_number, filter(None, square[1:, 1:].flat))):
            yield lines[-size], "starts what looks like an adjacency matrix. List one edge a row"


def _third_names(body: Sheet, used: Sequence[int]) -> Faults:
    """Finds nodes in a further column, or a name that a space has cut in two."""
    rows = {line: [*map(clean, row)] for line, row in body.head.items() if filled(row) > 1}
    first, second, *others = ({row[j] for row in rows.values() if j < len(row)} for j in used)
    names = first | second
    spaced = body.delimiter == SPACES and not are_linked(first, second)
    # In "time u v", the second column shares its values with the third, and none with the first.
    shifted = bool(others) and len(second & others[0]) > 3 and first.isdisjoint(second)
    shifted = shifted and 2 * len(second & others[0]) > len(second | others[0])
    # In "e 1 2", a letter tells the kind of line.
    shifted |= bool(others) and first <= set("aenv") and all(map(is_integer, second))
    for line, row in rows.items():
        words = {row[j] for j in used[2:] if j < len(row) and row[j] and not is_figure(row[j])}
        if shifted or words & names or (words and spaced):
            yield line, "has more than two names. Put quotes around a name with spaces"


def _uneven_rows(body: Sheet) -> Faults:
    """Finds a row with more names than others, as an adjacency list has."""
    widths = Counter(map(len, body.rows.values()))
    del widths[1]
    if body.delimiter and len(widths) > 1:
        usual = min(widths) if body.delimiter == SPACES else widths.most_common(1)[0][0]
        fix = "Put quotes around names, or pass `format='adjlist'` for lists of neighbours"
        for line, row in body.rows.items():
            # A fraction can only be a weight, which some rows may leave out.
            extra = filter(None, map(clean, row[usual:]))
            if any(is_integer(cell) or not is_number(cell) for cell in extra):
                yield line, f"has {len(row)} cells, and other lines have {usual}. {fix}"


def _counts(body: Sheet, edges: _Edges, uses: Counter[str]) -> Faults:
    """Finds a first row such as "34 78", or "34" alone, that counts the nodes and edges."""
    line, row = next(iter(body.rows.items()))
    first = [*filter(None, map(node_name, row))]
    if not all(map(is_integer, first)) or (len(first) == 1 and len(edges.lone) > 2):
        return
    below = uses - Counter(first[:2] if len(first) > 1 else [])
    top = max(map(int, filter(is_integer, below)), default=0)
    num_rows = len(edges.ends) // 2 - (len(first) > 1)
    n, m = int(first[0]), int(first[-1])
    counts_nodes = n in (len(below), top, top + 1, len(set(edges.ends[2::2])))
    counts_rows = num_rows in (m, 2 * m, n + m)
    may_count = (
        (counts_nodes and counts_rows) if len(first) > 1 else (counts_nodes or m == num_rows)
    )
    # Among a few edges between these very nodes, the numbers often match by chance.
    if may_count and num_rows > 1 and (num_rows > 5 or not below.keys() >= set(first)):
        fix = "If so, delete it or start it with #; if it is data, pass `header=False`"
        yield line, f"may count the nodes or edges below it. {fix}"


def _node_rows(body: Sheet, edges: _Edges) -> Faults:
    """Finds first rows that list each node with a label or a place, above the edges among them."""
    firsts, seconds = edges.ends[::2], edges.ends[1::2]
    listed: set[str] = set()
    for name in firsts:
        if name in listed:
            break
        listed.add(name)
    size = len(listed)
    outside = sum(name not in listed for name in seconds[:size])
    below = edges.ends[2 * size :]
    if 2 < size <= len(below) and 4 * outside > 3 * size and listed.issuperset(below):
        yield next(iter(body.rows)), "starts what looks like a list of the nodes. Delete that list"


def _notes(body: Sheet, edges: _Edges, uses: Counter[str]) -> Faults:
    """Finds a lone cell that is likelier a title, a note or an uncut edge than a node."""
    if not edges.lone:
        return
    numbered = bool(uses) and all(map(is_integer, uses))
    lists_nodes = len(edges.lone.keys() & uses.keys()) > 1
    lines = [line for line, row in body.rows.items() if filled(row) > 1]
    among_edges = range(lines[0], lines[-1] + len(edges.lone) + 1) if lines else ()
    spaces = max((name.count(" ") for name in uses), default=0)
    for name, line in edges.lone.items():
        alike = line in among_edges and name.count(" ") <= spaces and any(map(str.isalnum, name))
        alike = (alike or lists_nodes) and not re.search(r"[;|,]", name)
        if name not in uses and not (is_integer(name) if numbered else alike):
            yield (
                line,
                "is not an edge. Start a note with #, or pass `delimiter` if it is two names",
            )


def _odd_names(body: Sheet, uses: Counter[str]) -> Faults:
    """Finds a name that is likelier a typing error or a weight than a node."""
    texts = [name for name in uses if not name.isdecimal() and not is_integer(name)]
    figures = [name for name in texts if not name.isalnum()]
    numbers = [name for name in figures if is_number(name.replace(" ", "")) or name[0] in "#%"]
    odd = [name for name in numbers if len(numbers) < len(uses) or not is_number(name)]
    odd += filter(_SYNTAX.fullmatch, texts)
    if 3 * len(texts) < len(uses):
        odd += [name for name in texts if uses[name] == 1 or is_gap(name)]
    # "07" and "7" may be one node or two.
    odd += [name for name in uses if re.match(r"0\d", name) and (name.lstrip("0") or "0") in uses]
    complaints = dict.fromkeys(odd, "which is unlike the others")
    if pair := lookalikes(texts):
        complaints[pair[1]] = f"and another row has {pair[0]!r}"
    for name, complaint in complaints.items():
        line = next(line for line, row in body.rows.items() if name in map(node_name, row))
        yield line, f"has the node {name!r}, {complaint}. Correct it"
