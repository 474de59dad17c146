"""The last step of every reader: naming the nodes, and making the graph simple."""

import re
from collections import Counter
from collections.abc import Hashable, Sequence

import networkx as nx
import numpy as np

from coopenv.arrays import IndexArray
from coopenv.io.files import check_limits
from coopenv.io.names import node_name, typed
from coopenv.network.graphs import warn_of_dropped

# This matches an id that a program made up, such as 7 or "n7".
_SERIAL = re.compile(r"n?[0-9]+")


def from_pairs(
    source: str, nodes: Sequence[Hashable], pairs: IndexArray, *, directed: bool
) -> nx.Graph:
    """Returns the simple graph whose edges are these (n, 2) indices into `nodes`.

    It counts what it drops with array work: a networkx multigraph takes twice the memory.
    """
    check_limits(source, nodes=len(nodes), edges=len(pairs))
    links = pairs[pairs[:, 0] != pairs[:, 1]].astype(np.int64)
    edges = np.unique(links.min(axis=1) * len(nodes) + links.max(axis=1))
    num_arcs = len(np.unique(links[:, 0] * len(nodes) + links[:, 1]))
    # Only a list of arcs names a pair both ways round.
    directed = directed or num_arcs > len(edges)
    warn_of_dropped(
        directed=directed, parallel=len(links) - num_arcs, loops=len(pairs) - len(links)
    )
    graph = nx.Graph()
    graph.add_nodes_from(nodes)
    size = len(nodes)
    graph.add_edges_from((nodes[edge // size], nodes[edge % size]) for edge in map(int, edges))
    return graph


def check_ids(source: str, ids: Sequence[Hashable], key: str = "id") -> None:
    """Refuses a missing or repeated id, which networkx would silently make up or merge."""
    for name, count in Counter(ids).items():
        if name is None or count > 1:
            what = f"no {key}" if name is None else f"the {key} {name!r}"
            raise ValueError(f"{source}: {count} nodes have {what}. Give each node its own.")


def named(graph: nx.Graph) -> nx.Graph:
    """Names the nodes by their labels, if the ids are serial numbers and the labels distinct.

    The id then stays as the attribute "id". Names that all are whole numbers become ints.
    """
    names = [node_name(node) for node in graph]
    if all(map(_SERIAL.fullmatch, names)):
        for key in ("label", "name"):
            labels = [node_name(label) for _, label in graph.nodes(data=key, default="")]
            if all(labels) and len(set(labels)) == len(labels) and labels != names:
                nx.set_node_attributes(graph, dict(zip(graph, typed(names), strict=True)), "id")
                names = labels
                break
    # Ids that differ only in their spaces or types are still different nodes.
    if len(set(names)) < len(names) or typed(names) == list(graph):
        return graph
    return nx.relabel_nodes(graph, dict(zip(graph, typed(names), strict=True)))
