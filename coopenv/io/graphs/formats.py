"""The formats that declare their nodes: Matrix Market, Pajek, GML, GraphML, GEXF and JSON."""

import inspect
import io
import json
import re
import warnings
from collections import defaultdict
from collections.abc import Hashable, Iterator
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import networkx as nx
import numpy as np

from coopenv.io.files import check_limits, line_at
from coopenv.io.graphs.building import check_ids, from_pairs, named
from coopenv.io.names import is_integer, node_name
from coopenv.io.sheets import SPACES, split
from coopenv.network.graphs import simple_graph

_BANNER = re.compile(r"\s*%+ *MatrixMarket(.*)", re.IGNORECASE)
# SciPy reads "1,5" as 1, and "2.5" as the index 2, so the entries are checked first.
_NUMBER = r"[-+]?(?:\d++\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_BAD_ENTRY = {
    True: re.compile(rf"^(?!\d+[ \t]+\d+(?:[ \t]+{_NUMBER}){{0,2}}$).+", re.MULTILINE | re.ASCII),
    False: re.compile(rf"^(?!{_NUMBER}(?:[ \t]+{_NUMBER})?$).+", re.MULTILINE | re.ASCII),
}


def read_matrix_market(text: str, source: str) -> nx.Graph:
    """Returns the graph with an edge for each entry that is not zero."""
    import scipy.io
    import scipy.sparse

    if not (banner := _BANNER.match(text)):
        raise ValueError(f"{source}, line 1: a Matrix Market file starts with %%MatrixMarket")
    # Comments become empty lines, so that the lines keep their numbers.
    body = "\n".join(line.partition("%")[0].strip() for line in text.split("\n"))
    if bad := _BAD_ENTRY["coordinate" in banner[1].lower()].search(body):
        raise ValueError(
            f"{source}, line {line_at(body, bad.start())}: {bad[0][:80]!r} is no entry of the "
            "matrix. Write whole indices and plain numbers, with spaces between them."
        )
    # Under "integer", SciPy would read the weight 0.5 as 0, which is no edge.
    kind = re.sub(r"\S*integer", "real", " ".join(banner[1].lower().split()))
    data = f"%%MatrixMarket {kind}{body}\n".encode()
    # SciPy 1.18 warns without this keyword, and 1.13 does not have it.
    asks = "spmatrix" in inspect.signature(scipy.io.mmread).parameters
    try:
        size, num_columns, num_entries, *_ = scipy.io.mminfo(io.BytesIO(data))
        if size != num_columns:
            raise ValueError(f"it is {size} x {num_columns}, and a graph's matrix is square")
        check_limits("it", nodes=size, edges=num_entries)
        stored = scipy.io.mmread(io.BytesIO(data), **({"spmatrix": False} if asks else {}))
    except (ValueError, OverflowError) as error:
        raise ValueError(f"{source} is not valid Matrix Market: {error}") from None
    matrix = scipy.sparse.coo_array(stored)
    pairs = np.column_stack(matrix.nonzero())
    # Symmetric entries had no direction, and name each edge twice.
    keys, mirrored = pairs @ np.array([size, 1]), pairs @ np.array([1, size])
    directed = not np.array_equal(np.unique(keys), np.unique(mirrored))
    pairs = pairs if directed else pairs[pairs[:, 0] >= pairs[:, 1]]
    return from_pairs(source, range(1, size + 1), pairs, directed=directed)


_LINKS = ("*edges", "*arcs", "*edgeslist", "*arcslist", "*matrix")
# In a project file these follow the network, each with a *Vertices line of its own.
_EXTRAS = ("*partition", "*vector", "*permutation", "*cluster", "*hierarchy")


def read_pajek(text: str, source: str) -> nx.Graph:
    """Returns the graph on the vertices' labels, or on 1 ... n if any is missing or repeated.

    networkx's reader loses the edges of *Edgeslist, and merges repeated labels.
    """
    section, size, first_mode, matrix_row, directed = "", 0, 0, 0, False
    labels: dict[int, str] = {}
    pairs: list[tuple[int, int]] = []

    def vertex(cell: str) -> int:
        if not cell.isdecimal() or not 1 <= int(cell) <= size:
            raise ValueError(f"{cell!r} is not a vertex's number, from 1 to {size}")
        return int(cell)

    for number, line in enumerate(text.split("\n"), 1):
        cells = split(line, SPACES)
        word = cells[0].lower() if cells else "%"
        try:
            is_extra = section in _EXTRAS and word not in ("*network", *_LINKS)
            if is_extra or word.startswith(("%", "#")):
                continue
            if word == "*vertices":
                if size:
                    raise ValueError("a second network starts here. Keep one in a file.")
                size, first_mode = map(int, [*cells[1:], "0", "0"][:2])
                check_limits("the network", nodes=size)
            if word in ("*network", "*vertices", *_LINKS, *_EXTRAS):
                section, matrix_row = word, 0
            elif word.startswith("*") or section in ("", "*network"):
                raise ValueError(f"unknown section; expected *Vertices, then one of {_LINKS}")
            elif section == "*vertices":
                if vertex(word) in labels:
                    raise ValueError("this vertex is listed twice")
                labels[vertex(word)] = "".join(cells[1:2])
            elif section == "*matrix":  # In a two-mode network, from the first mode to the second.
                if len(cells) != size - first_mode:
                    raise ValueError(f"a row of this matrix needs {size - first_mode} numbers")
                row = vertex(str(matrix_row := matrix_row + 1))
                directed |= not first_mode
                pairs += [(row, j) for j, cell in enumerate(cells, first_mode + 1) if float(cell)]
            else:
                ends = cells[word.endswith(":") :]  # "2:" numbers one of several relations.
                first, *others = map(vertex, ends if "list" in section else [*ends, ""][:2])
                pairs += [(first, other) for other in others]
                directed |= "arcs" in section
        except ValueError as error:
            raise ValueError(f"{source}, line {number}: {' '.join(cells)!r:.80}: {error}") from None
    indices = np.array(pairs, dtype=np.intp).reshape(-1, 2) - 1
    graph = from_pairs(source, range(1, size + 1), indices, directed=directed)
    nx.set_node_attributes(graph, labels, "label")
    return named(graph)


# The start of a graph, after any comments and pairs such as `Creator "igraph"`.
GML_START = re.compile(r'(?>(?:\s|#.*|(?:Creator|Version)\s+(?:"[^"]*"|[\d.]+))*)graph\s*\[')
# Some programs escape a quote with a backslash, and others end a string with one.
_STRING = r'"(?:\\"(?![\s\]]*$|\s*\]|\s+\w+\s+["\d\[-])|[^"])*"'
_PAIR = re.compile(rf'(?m)#.*|([^\s\[\]"#]++)(?:\s|#.*)*+({_STRING}|\[|[^\s\[\]"#]+)')
_KEY = re.compile(r"[A-Za-z]\w*", re.A)
_REAL = re.compile(r"[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|inf(?:inity)?|nan)", re.I | re.A)
_NAMING = ("id", "label", "name", "source", "target")
# networkx passes attributes as keywords, beside these of its own.
_TAKEN = ("self", "node_for_adding", "u_for_edge", "v_for_edge")


def read_gml(text: str, source: str) -> nx.Graph:
    """Reads GML by the nodes' ids, since labels repeat, and allows parallel edges."""
    within = ""

    def plain(pair: re.Match[str]) -> str:
        """Respells a key and its value for networkx, and keeps the lines' numbers."""
        nonlocal within
        key, line_ends = pair[1], "\n" * pair[0].count("\n")
        within = key if key in ("node", "edge") else within
        # A comment goes, and so does what networkx would take for a parallel edge's own key.
        if not key or ((key, within) == ("key", "edge") and pair[2] != "["):
            return line_ends
        if key in _TAKEN or (key, within) == ("key", "edge") or not _KEY.fullmatch(key):
            key = "x_" + re.sub(r"\W", "_", key, flags=re.A)
        extra = " multigraph 1" if (key, pair[2]) == ("graph", "[") and not within else ""
        return f"{key} {_value(pair[2], is_name=key in _NAMING)}{extra}{line_ends}"

    try:
        graph = nx.parse_gml(_PAIR.sub(plain, text), label=None)
    except Exception as error:  # On a damaged file it raises errors of many types.
        raise ValueError(f"{source} is not valid GML: {error}") from error
    check_limits(source, nodes=len(graph), edges=graph.number_of_edges())
    return named(simple_graph(graph))


def _value(text: str, *, is_name: bool) -> str:
    if text == "[" or re.fullmatch("[-+]?[0-9]+", text):
        return text
    # igraph writes Inf, NaN and 1e-05, which are numbers unless they name a node.
    if _REAL.fullmatch(text) and not (is_name and text.isalpha()):
        return f"{float(text):.17e}".upper()
    words = re.sub(r"\s*[\n\x85\u2028\u2029]\s*", " ", text.removeprefix('"').removesuffix('"'))
    return '"' + words.replace('\\"', "&quot;") + '"'


_NAMESPACES = {
    "graphml": "http://graphml.graphdrawing.org/xmlns",
    # The versions differ in nothing that is read here, and every networkx knows this one.
    "gexf": "http://www.gexf.net/1.2draft",
}


def read_xml(text: str, source: str) -> nx.Graph:
    """Reads GraphML or GEXF, whichever the root element says."""
    if "<!ENTITY" in text:
        raise ValueError(f"{source}: XML entities can expand without limit. Write their text out.")
    # Nothing may come before the declaration, and the encoding that it names no longer applies.
    text = re.sub(r"\A(\s*)<\?xml[^>]*\?>", r"\1", text)
    try:
        root = ElementTree.fromstring(text)
    except ElementTree.ParseError as error:
        raise ValueError(f"{source} is not well-formed XML: {error}") from None
    own, _, kind = root.tag.rpartition("}")
    if kind not in _NAMESPACES:
        raise ValueError(f"{source} is XML with the root <{kind}>, not <graphml> or <gexf>")

    found: dict[str, list[Element]] = defaultdict(list)
    for element in root.iter():
        namespace, _, tag = element.tag.rpartition("}")
        if namespace == own:
            element.tag = f"{{{_NAMESPACES[kind]}}}{tag}"
            found[tag].append(element)
    if len(found["graph"]) != 1 or found["hyperedge"]:  # networkx would skip nested graphs.
        what = "hyperedges" if found["hyperedge"] else f"{len(found['graph'])} graphs"
        raise ValueError(f"{source} holds {what}. Save one plain graph, with its groups dissolved.")
    check_limits(source, nodes=len(found["node"]), edges=len(found["edge"]))
    check_ids(source, ids := [node.get("id") for node in found["node"]])
    links, known = [(edge.get("source"), edge.get("target")) for edge in found["edge"]], set(ids)
    for number, link in enumerate(links, 1):
        for end in set(link) - known:
            raise ValueError(f"{source}: edge {number} ends at {end!r}, which is no node's id.")

    # networkx refuses a mixture of directions, so the whole graph is directed if any edge is.
    default, key = ("edgedefault", "directed") if kind == "graphml" else ("defaultedgetype", "type")
    kinds = {edge.attrib.pop(key, found["graph"][0].get(default)) for edge in found["edge"]}
    directed = bool(kinds & {"directed", "true"})
    found["graph"][0].set(default, "directed" if directed else "undirected")
    read = nx.read_graphml if kind == "graphml" else nx.read_gexf
    try:
        with warnings.catch_warnings(action="ignore"):  # It warns of ports and missing types.
            graph = read(io.BytesIO(ElementTree.tostring(root)))
    except Exception:  # The structure is sound, so it met a type, date or key that it lacks.
        graph = nx.MultiDiGraph() if directed else nx.MultiGraph()
        graph.add_nodes_from(_nodes_with_text(root, found["node"]))
        graph.add_edges_from(links)
    return named(simple_graph(graph))


def _nodes_with_text(root: Element, nodes: list[Element]) -> Iterator[tuple[Any, dict[str, Any]]]:
    """Yields each node's id, and its attributes as text: one of them may be its name."""
    keys = root.findall("{*}key") + root.findall(".//{*}attributes[@class='node']/*")
    titles = {key.get("id"): key.get("attr.name", key.get("title")) for key in keys}
    for node in nodes:
        values = {titles.get(data.get("key")): data.text for data in node.findall("{*}data")}
        values |= {titles.get(v.get("for")): v.get("value") for v in node.findall("{*}attvalues/*")}
        label = node.get("label") or node.findtext(".//{*}NodeLabel")  # GEXF's, or yEd's.
        values["label"] = label or values.get("label")
        yield node.get("id"), {title: text for title, text in values.items() if title and text}


def read_node_link(text: str, source: str) -> nx.Graph:
    """Reads {"nodes": [...], "links" or "edges": [...]}."""
    try:
        data = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{source} is not valid JSON: {error}") from None
    return from_node_link(data, source)


def from_node_link(data: Any, source: str) -> nx.Graph:
    """Returns the graph. Links refer to nodes by id; if there are no ids, by name or position."""
    keys = [key for key in ("links", "edges") if isinstance(data, dict) and key in data]
    if len(keys) != 1 or not all(isinstance(data.get(key), list) for key in ("nodes", *keys)):
        raise ValueError(
            f'{source} is not node-link JSON, which has a list "nodes" and one list "links" or '
            '"edges"'
        )
    check_limits(source, nodes=len(data["nodes"]), edges=len(data[keys[0]]))
    nodes = [node if isinstance(node, dict) else {"id": node} for node in data["nodes"]]
    links = [_link(link, number, source) for number, link in enumerate(data[keys[0]], 1)]
    key = "id" if any("id" in node for node in nodes) else "name"
    by_position = key == "name" and all(type(end) is int for link in links for end in link[:2])
    ids = [i if by_position else _hashable(node.get(key)) for i, node in enumerate(nodes)]
    check_ids(source, ids, key)

    graph = nx.MultiDiGraph() if data.get("directed") is True else nx.MultiGraph()
    if isinstance(data.get("graph"), dict):
        graph.graph.update(data["graph"])
    graph.add_nodes_from(zip(ids, (_without(node, "id") for node in nodes), strict=True))
    # A link may spell the id 7 as "7". D3 gives a position, even if the nodes have names for ids.
    positions = [] if any(is_integer(node_name(i)) for i in ids) else list(enumerate(ids))
    node_of: dict[Hashable, Hashable] = {node_name(i): i for i in ids}
    node_of.update([*positions, *zip(ids, ids, strict=True)])
    for number, (*ends, attributes) in enumerate(links, 1):
        u, v = (node_of.get(end, node_of.get(node_name(end))) for end in ends)
        if u is None or v is None:
            raise ValueError(
                f"{source}: link {number} refers to {ends[u is not None]!r}, which is no node's "
                "id. Correct it, or add the node."
            )
        graph.add_edges_from([(u, v, attributes)])
    return named(simple_graph(graph))


def _link(link: Any, number: int, source: str) -> tuple[Hashable, Hashable, dict[str, Any]]:
    if isinstance(link, list) and len(link) == 2:
        return _hashable(link[0]), _hashable(link[1]), {}
    for u, v in (("source", "target"), ("from", "to")):
        if isinstance(link, dict) and u in link and v in link:
            return _hashable(link[u]), _hashable(link[v]), _without(link, u, v, "key")
    raise ValueError(f'{source}: link {number} needs a "source" and a "target": {link!r:.80}')


def _hashable(value: Any) -> Hashable:
    """Returns an id. networkx writes a tuple as a list, and D3 puts a whole node in a link."""
    if isinstance(value, dict):
        return _hashable(value.get("id", value.get("index")))
    return tuple(map(_hashable, value)) if isinstance(value, list) else value


def _without(attributes: dict[str, Any], *keys: str) -> dict[str, Any]:
    return {key: value for key, value in attributes.items() if key not in keys}
