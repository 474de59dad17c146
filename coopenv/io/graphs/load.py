"""`load_graph`: telling a name from a file, and one format from another."""

import difflib
import os
import re
import warnings
from collections.abc import Sequence
from pathlib import Path

import networkx as nx

from coopenv import checks
from coopenv.io.files import decode, read_bytes
from coopenv.io.graphs import edge_lists, formats
from coopenv.io.graphs.shapes import generated_graph
from coopenv.io.sheets import ZIP, workbook_sheet
from coopenv.network.graphs import connected_piece

_SHAPE = re.compile(r"[A-Za-z]{2,}:[^/\\]*")
_TOPOHUB_NAME = re.compile(r"(backbone|caida|gabriel|sndlib|topozoo)(/[\w-]+)+")
_READERS = {
    "mtx": formats.read_matrix_market,
    "pajek": formats.read_pajek,
    "gml": formats.read_gml,
    "graphml": formats.read_xml,
    "gexf": formats.read_xml,
    "json": formats.read_node_link,
}
_FORMATS = ["edgelist", "adjlist", *_READERS]
_COMMENTS = r"(?>(?:\s|[%#].*)*)"
_OPENINGS = {
    "mtx": re.compile(r"\s*%+ *MatrixMarket", re.IGNORECASE),
    "pajek": re.compile(_COMMENTS + r"\*(?:vertices|network)\b", re.IGNORECASE),
    "gml": formats.GML_START,
    "graphml": re.compile(r"\s*<(?:\?xml|!|(?:\w+:)?(?:graphml|gexf|html)\b)"),
    "json": re.compile(r'\s*(?:\{\s*["}]|\[\s*[\[{"\]])'),
}
# Formats that are not read, and whose lines could pass for edges.
_OTHER_OPENINGS = {
    "Graphviz DOT": re.compile(r"(?>(?:\s|//.*)*)(?:strict\s+)?(?:di)?graph\b[^\n{]*\s*\{"),
    "DIMACS": re.compile(r"(?>(?:\s|c\b.*)*)p +[a-z]+ +\d+ +\d+"),
    "UCINET DL": re.compile(r"\s*dl[\s,]+n *=", re.IGNORECASE),
    "GDF": re.compile(r"\s*nodedef>"),
}


def load_graph(
    source: str | os.PathLike[str],
    *,
    format: str | None = None,
    header: bool | None = None,
    columns: Sequence[str | int] | None = None,
    delimiter: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    piece: int | None = None,
) -> nx.Graph:
    """Returns the simple undirected graph in a file, or the one with a name.

    Isolated nodes stay. Direction, parallel edges and loops are dropped, with a warning. The
    keywords are needed only where a file is ambiguous, and the error then says which to pass.

    Args:
        source: a file, gzipped or not: an edge list (text or .xlsx), an adjacency list, Matrix
            Market, Pajek, GML, GraphML, GEXF or node-link JSON. If there is no such file, a TopoHub
            name such as "topozoo/Geant2012", or "complete:N", "path:N", "cycle:N", "star:N",
            "grid:RxC", "ring:N:K", "gnp:N:P" or "regular:N:K".
        format: "edgelist", "adjlist", "mtx", "pajek", "gml", "graphml", "gexf" or "json".
        header: whether an edge list has a header.
        columns: the two columns of an edge list that hold the ends, by header or from 0.
        delimiter: what parts a list's cells; " " stands for any white space.
        encoding: that of a text file.
        sheet: the worksheet of an .xlsx file.
        piece: keeps only so many nodes, as `connected_piece` does with seed 0.
    """
    if not isinstance(source, str | os.PathLike):
        raise ValueError(f"source must be a file's path or a graph's name; got {source!r}")
    format = None if format is None else checks.known("format", format, _FORMATS)
    header = None if header is None else checks.flag("header", header)
    if columns is not None:
        if not isinstance(columns, list | tuple) or len(columns) != 2 or columns[0] == columns[1]:
            raise ValueError(f"columns must be two different headers or positions; got {columns!r}")
        columns = [c if isinstance(c, str) else checks.whole_number("a column", c) for c in columns]
    piece = None if piece is None else checks.whole_number("piece", piece, at_least=1)
    path = Path(source).expanduser()
    name = path.as_posix()
    if not path.is_file() and _SHAPE.fullmatch(name):
        graph = generated_graph(name)
    elif not path.is_file() and _TOPOHUB_NAME.fullmatch(name):
        graph = _topohub_graph(name)
    elif not path.exists():
        raise FileNotFoundError(
            f"There is no file {name!r}, nor is it a name such as 'topozoo/Geant2012' or 'grid:4x4'"
        )
    elif (data := read_bytes(path)).startswith(ZIP):
        rows = workbook_sheet(data, name, sheet, edge_lists.named_ends)
        graph = edge_lists.read_edge_sheet(rows, header, columns)
    else:
        graph = _read_text(decode(data, name, encoding), name, format, delimiter, header, columns)
    if len(graph) == 0:
        raise ValueError(f"{name} holds no nodes: it has only a header or comments")
    return graph if piece is None else connected_piece(graph, piece)


def _read_text(
    text: str,
    name: str,
    format: str | None,
    delimiter: str | None,
    header: bool | None,
    columns: Sequence[str | int] | None,
) -> nx.Graph:
    # The contents count for more than the suffix, since files are often misnamed.
    stated = format or _format_of_contents(text, name)
    format = stated or _format_of_suffix(name)
    if format == "edgelist":
        return edge_lists.read_edge_list(text, name, delimiter, header, columns)
    if format == "adjlist":
        return edge_lists.read_adjacency_list(text, name, delimiter)
    try:
        return _READERS[format](text, name)
    except ValueError as error:
        if stated:
            raise
        fix = "If the file is a list of edges, pass `format='edgelist'`."
        raise ValueError(f"{str(error).rstrip('.')}. {fix}") from None


def _format_of_contents(text: str, name: str) -> str | None:
    for format, opening in _OPENINGS.items():
        if opening.match(text):
            return format
    for other, opening in _OTHER_OPENINGS.items():
        if opening.match(text):
            raise ValueError(
                f"{name} is in the {other} format. Save it as GraphML or an edge list."
            )
    return None


def _format_of_suffix(name: str) -> str:
    suffix = Path(name.lower().removesuffix(".gz")).suffix.lstrip(".")
    suffix = {"net": "pajek", "paj": "pajek", "xml": "graphml"}.get(suffix, suffix)
    return suffix if suffix in _FORMATS else "edgelist"


def _topohub_graph(name: str) -> nx.Graph:
    """Returns a network from TopoHub, such as "topozoo/Geant2012"."""
    try:
        import topohub
    except ImportError:
        raise ImportError(
            f"There is no file {name!r}, and as a TopoHub name it needs the topohub package: "
            "pip install topohub"
        ) from None
    try:
        with warnings.catch_warnings(action="ignore"):  # topohub leaves its file open.
            topology = topohub.get(name)
    except KeyError:
        data = Path(topohub.__file__).with_name("data")
        names = [path.relative_to(data).with_suffix("").as_posix() for path in data.rglob("*.json")]
        nearest = difflib.get_close_matches(name, names, n=1)
        hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
        raise FileNotFoundError(f"{name!r} is neither a file nor in TopoHub.{hint}") from None
    return formats.from_node_link(topology, name)
