"""`load_graph`: telling a name from a file, and one format from another."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

import networkx as nx

from coopenv import checks
from coopenv.io.graphs import edge_list
from coopenv.io.graphs.edge_header import named_ends
from coopenv.io.graphs.gml import GML_START, read_gml
from coopenv.io.graphs.markup import read_xml
from coopenv.io.graphs.matrix_market import read_matrix_market
from coopenv.io.graphs.named import SHAPE, TOPOHUB_NAME, generated_graph, topohub_graph
from coopenv.io.graphs.node_link import read_node_link
from coopenv.io.graphs.pajek import read_pajek
from coopenv.io.text import decode, read_bytes
from coopenv.io.workbook import ZIP, workbook_sheet
from coopenv.network.graphs import connected_piece

_READERS = {
    "mtx": read_matrix_market,
    "pajek": read_pajek,
    "gml": read_gml,
    "graphml": read_xml,
    "gexf": read_xml,
    "json": read_node_link,
}
_FORMATS = ["edgelist", "adjlist", *_READERS]
# A declaration that reads as ASCII is not in UTF-16, whatever it says.
_XML_ENCODING = re.compile(rb"\s*<\?xml[^>]*encoding\s*=\s*[\"'](?!(?i:utf))([\w-]+)")
_COMMENTS = r"(?>(?:\s|[%#].*)*)"
_OPENINGS = {
    "mtx": re.compile(r"\s*%+ *MatrixMarket", re.IGNORECASE),
    "pajek": re.compile(_COMMENTS + r"\*(?:vertices|network)\b", re.IGNORECASE),
    "gml": GML_START,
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
    if piece is not None:
        piece = checks.whole_number("piece", piece, at_least=1)
        whole = load_graph(
            source,
            format=format,
            header=header,
            columns=columns,
            delimiter=delimiter,
            encoding=encoding,
            sheet=sheet,
        )
        return connected_piece(whole, piece)
    if not isinstance(source, str | os.PathLike):
        raise ValueError(f"source must be a file's path or a graph's name; got {source!r}")
    format = None if format is None else checks.known("format", format, _FORMATS)
    header = None if header is None else checks.flag("header", header)
    if columns is not None:
        if not isinstance(columns, list | tuple) or len(columns) != 2 or columns[0] == columns[1]:
            raise ValueError(f"columns must be two different headers or positions; got {columns!r}")
        columns = [c if isinstance(c, str) else checks.whole_number("a column", c) for c in columns]
    path = Path(source).expanduser()
    name = path.as_posix()
    if not path.is_file() and SHAPE.fullmatch(name):
        return generated_graph(name)
    if not path.is_file() and TOPOHUB_NAME.fullmatch(name):
        return topohub_graph(name)
    if not path.exists():
        raise FileNotFoundError(
            f"There is no file {name!r}, nor is it a name such as 'topozoo/Geant2012' or 'grid:4x4'"
        )

    data = read_bytes(path)
    if data.startswith(ZIP):
        rows = workbook_sheet(data, name, sheet, named_ends)
        graph = edge_list.read_edge_sheet(rows, header, columns)
    else:
        if not encoding and (declared := _XML_ENCODING.match(data)):
            encoding = declared[1].decode()
        if not (text := decode(data, name, encoding)).strip():
            raise ValueError(f"{name} is empty")
        stated = format or _format_of_contents(text, path)
        format = stated or _format_of_suffix(path)
        if format == "edgelist":
            graph = edge_list.read_edge_list(text, name, delimiter, header, columns)
        elif format == "adjlist":
            graph = edge_list.read_adjacency_list(text, name, delimiter)
        else:
            try:
                graph = _READERS[format](text, name)
            except ValueError as error:
                if stated:
                    raise
                fix = "If the file is a list of edges, pass `format='edgelist'`."
                raise ValueError(f"{str(error).rstrip('.')}. {fix}") from None
    if len(graph) == 0:
        raise ValueError(f"{name} holds no nodes: it has only a header or comments")
    return graph


def _format_of_contents(text: str, path: Path) -> str | None:
    """The contents count for more than the suffix, since files are often misnamed."""
    for format, opening in _OPENINGS.items():
        if opening.match(text):
            return format
    for other, opening in _OTHER_OPENINGS.items():
        if opening.match(text):
            raise ValueError(
                f"{path} is in the {other} format. Save it as GraphML or an edge list."
            )
    return None


def _format_of_suffix(path: Path) -> str:
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix.lstrip(".")
    suffix = {"net": "pajek", "paj": "pajek", "xml": "graphml"}.get(suffix, suffix)
    return suffix if suffix in _FORMATS else "edgelist"
