"""Operations on whole graphs."""

import warnings
from collections import deque
from collections.abc import Hashable

import networkx as nx
import numpy as np
from scipy import sparse

from coopenv import checks

# The graph attribute that marks nodes as mere positions, which a table's agents may fill in order.
UNNAMED = "unnamed_nodes"
# The node attributes in which graph files keep a node's other names.
NAME_ATTRIBUTES = ("label", "name", "id")


def for_csgraph(adjacency: sparse.csr_array) -> sparse.csr_matrix:
    """Returns the matrix with 32-bit indices, which older SciPy's shortest paths need."""
    links = sparse.csr_matrix(adjacency, dtype=np.float64)
    links.indices, links.indptr = links.indices.astype(np.int32), links.indptr.astype(np.int32)
    return links


def simple_graph(graph: nx.Graph) -> nx.Graph:
    """Returns a simple undirected copy in the same node order, and warns of what it dropped."""
    simple = nx.Graph()
    simple.graph.update(graph.graph)
    simple.add_nodes_from(graph.nodes(data=True))
    simple.add_edges_from(edge for edge in graph.edges(data=True) if edge[0] != edge[1])
    loops = nx.number_of_selfloops(graph)
    parallel = 0
    if graph.is_multigraph():
        links = [(u, v) for u, v in graph.edges() if u != v]
        parallel = len(links) - len(set(links))
    warn_of_dropped(directed=graph.is_directed(), parallel=parallel, loops=loops)
    return simple


def warn_of_dropped(*, directed: bool, parallel: int, loops: int) -> None:
    """Gives one warning that says what a graph lost in becoming simple, if it lost anything."""
    counts = {"parallel edges": parallel, "loops": loops}
    dropped = ["direction"] * directed + [f"{name} ({n:,})" for name, n in counts.items() if n]
    if dropped:
        warnings.warn(f"The graph was simplified; dropped: {', '.join(dropped)}", stacklevel=3)


def connected_piece(graph: nx.Graph, num_nodes: int, seed: int = 0) -> nx.Graph:
    """Cuts a connected piece from a graph, by breadth-first search from a random node.

    The piece has every edge between its nodes, and keeps their names, attributes and order. It
    depends on the graph's node order and the seed, but not on the order of the edges.

    Args:
        graph: any networkx graph; a directed one or a multigraph is simplified first.
        num_nodes: the piece's size, at most that of the largest connected component.
        seed: chooses the first node, and the order in which a node's neighbours are taken.
    """
    if not isinstance(graph, nx.Graph):
        raise ValueError(f"graph must be a networkx graph, as load_graph returns; got {graph!r}")
    num_nodes = checks.whole_number("num_nodes", num_nodes, at_least=1)
    rng = np.random.default_rng(checks.whole_number("seed", seed))
    if graph.is_directed() or graph.is_multigraph() or nx.number_of_selfloops(graph):
        graph = simple_graph(graph)
    components = list(nx.connected_components(graph))
    roomy = set().union(*(nodes for nodes in components if len(nodes) >= num_nodes))
    if not roomy:
        raise ValueError(
            f"A piece of {num_nodes:,} nodes is too large: the graph's largest connected component "
            f"has only {max(map(len, components), default=0):,} nodes"
        )

    position = {node: i for i, node in enumerate(graph)}
    priority = dict(zip(graph, rng.permutation(len(graph)).tolist(), strict=True))
    queue: deque[Hashable] = deque([min(roomy, key=priority.__getitem__)])
    taken = set(queue)
    while len(taken) < num_nodes:
        fresh = sorted(graph[queue.popleft()].keys() - taken, key=priority.__getitem__)
        queue.extend(fresh := fresh[: num_nodes - len(taken)])
        taken.update(fresh)

    # networkx's own subgraph lists a small piece's nodes in a set's order, which varies by run.
    nodes = sorted(taken, key=position.__getitem__)
    piece = nx.Graph()
    piece.graph.update(graph.graph)
    piece.add_nodes_from((node, graph.nodes[node]) for node in nodes)
    piece.add_edges_from(edge for edge in graph.edges(nodes, data=True) if edge[1] in taken)
    return piece
