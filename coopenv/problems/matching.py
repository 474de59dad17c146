"""Matching a problem's agents to a graph's nodes, by their number or by name."""

from collections.abc import Iterator

import networkx as nx
import numpy as np

from coopenv.arrays import IndexArray
from coopenv.io.names import node_name, shown
from coopenv.network.graphs import NAME_ATTRIBUTES, UNNAMED


def check_size(graph: nx.Graph, num_agents: int) -> None:
    """Raises a ValueError unless the graph has a node for each of the problem's agents."""
    if len(graph) != num_agents:
        raise ValueError(
            f"The graph does not fit the problem: it has {len(graph)} nodes, "
            f"and the problem has {num_agents} agents"
        )


def agents_at_nodes(agents: list[str], graph: nx.Graph) -> IndexArray:
    """Returns the index of each node's agent. The node 7 and the agent "7" are one."""
    index = {name: i for i, name in enumerate(agents)}
    nodes = list(map(node_name, graph))
    for names in _namings(graph):
        if len(names) == len(agents) and set(names) == index.keys():
            return np.array([index[name] for name in names])
    if graph.graph.get(UNNAMED) and len(nodes) == len(agents):
        return np.arange(len(agents))

    lines = [f"The graph does not fit the table: {len(nodes)} nodes, {len(agents)} agents."]
    if lone_agents := sorted(set(agents) - set(nodes)):
        lines.append(f"Agents with no node of that name: {shown(lone_agents)}.")
    if lone_nodes := sorted(set(nodes) - set(agents)):
        lines.append(f"Nodes with no row in the table: {shown(lone_nodes)}.")
    if len(set(nodes)) < len(nodes):
        lines.append("Two nodes have names that read alike, such as 7 and '7'.")
    lines.append("Spell the names alike, or use networkx's relabel_nodes or remove_nodes_from.")
    raise ValueError(" ".join(lines))


def without_agents(graph: nx.Graph, agents: list[str], left_out: frozenset[str]) -> nx.Graph:
    """Returns a copy without the nodes of the agents that were left out."""
    if graph.graph.get(UNNAMED) and len(graph) == len(agents):
        return graph
    names = max(_namings(graph), key=lambda names: len(set(agents).intersection(names)))
    gone = [node for node, name in zip(graph, names, strict=True) if name in left_out]
    graph = graph.copy()
    graph.remove_nodes_from(gone)
    return graph


def _namings(graph: nx.Graph) -> Iterator[list[str]]:
    """Graph files often give a node both an id and a label, and a table may use either."""
    yield list(map(node_name, graph))
    for key in NAME_ATTRIBUTES:
        yield [node_name(name) for _, name in graph.nodes(data=key)]
