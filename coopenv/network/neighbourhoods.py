"""Who hears whom, and how late."""

from collections.abc import Hashable

import networkx as nx
import numpy as np
from scipy import sparse

from coopenv import checks
from coopenv.arrays import FloatArray, IndexArray, read_only
from coopenv.network.graphs import for_csgraph, simple_graph

# Agents searched from at once; and from how many a large graph's cost is foreseen.
_SEARCH_BLOCK, _SAMPLE = 256, 64
# What one (listener, sender) pair costs in all the tables that are built from these.
_BYTES_PER_PAIR = 80


class Network:
    """A fixed graph and a hop limit. Agents are indices, in the graph's node order.

    Attributes:
        graph: a frozen, simple and undirected copy of the graph, with its original labels.
        labels: agent v's node in that graph.
        gamma: how many hops a message travels; None for no limit.
        max_delay: the longest delay of any message that is delivered, at least 1.
        link_failure: the probability that a link is down in a round.
        guaranteed: whether every sample reaches the whole neighbourhood. It is false wherever a
            copy may be lost, late, withheld or changed.
        disturbed: whether jitter, liars or a user's channel act on what travels.
    """

    def __init__(
        self,
        graph: nx.Graph,
        gamma: int | None,
        *,
        link_failure: float = 0.0,
        silence: bool = False,
        disturbed: bool = False,
    ) -> None:
        if len(graph) == 0:
            raise ValueError("The graph has no nodes")
        self.graph = nx.freeze(simple_graph(graph))
        self.labels: tuple[Hashable, ...] = tuple(graph)
        self.gamma = None if gamma is None else checks.whole_number("gamma", gamma)
        self.link_failure = checks.number("link_failure", link_failure, at_least=0, at_most=1)
        self.guaranteed = self.link_failure == 0 and not (silence or disturbed)
        self.disturbed = disturbed

        self._adjacency = nx.to_scipy_sparse_array(self.graph, weight=None, dtype=bool)
        sizes, senders, hops = _search(self._adjacency, self.gamma)
        self._starts = np.concatenate([[0], np.cumsum(sizes)])
        self._senders, self._hops = read_only(senders), read_only(hops)
        self.max_delay = max(1, int(hops.max()))

    def __repr__(self) -> str:
        failure = f", link_failure={self.link_failure:g}" if self.link_failure else ""
        links = f"{(count := self._adjacency.nnz // 2):,} link{'s' * (count != 1)}"
        return f"<Network: {self.num_agents} agents, {links}, gamma={self.gamma}{failure}>"

    @property
    def num_agents(self) -> int:
        """M, the number of agents."""
        return len(self.labels)

    def neighbourhood(self, v: int) -> IndexArray:
        """Returns the agents within gamma hops of v, in the order of its inbox's rows.

        That is nearest first, so v itself leads, and by index among equals.
        """
        return self._senders[self._rows(v)]

    def neighbours(self, v: int) -> IndexArray:
        """Returns the agents that v has a link to, in order. It may send them packets."""
        self._rows(v)  # This checks the index.
        starts = self._adjacency.indptr
        return np.sort(self._adjacency.indices[starts[v] : starts[v + 1]]).astype(np.intp)

    def distances(self, v: int) -> IndexArray:
        """Returns the hops from v to each agent of `neighbourhood(v)`."""
        return self._hops[self._rows(v)]

    def delay(self, u: int, v: int) -> int | None:
        """Returns max(1, d(u, v)), the rounds until v can use u's sample; None if it never can."""
        self._rows(u)
        hops = self.distances(v)[self.neighbourhood(v) == u]
        return max(1, int(hops[0])) if hops.size else None

    def adjacency(self) -> sparse.csr_array:
        """Returns the graph's sparse boolean adjacency matrix, by agent index."""
        return self._adjacency.copy()

    def pairs(self) -> tuple[IndexArray, IndexArray, IndexArray]:
        """Returns all neighbourhoods end to end, as arrays of listener, sender and hops."""
        listeners = np.repeat(np.arange(self.num_agents), np.diff(self._starts))
        return listeners, self._senders, self._hops

    def positions(self) -> FloatArray:
        """Returns where to draw each agent, (M, 2): the nodes' `pos`, or else a layout."""
        from coopenv.network.layout import positions  # It loads scipy.linalg, which is slow.

        return positions(self.graph, self._adjacency)

    def _rows(self, v: int) -> slice:
        if not isinstance(v, int | np.integer) or not 0 <= v < self.num_agents:
            raise ValueError(f"An agent is an index from 0 to {self.num_agents - 1}; got {v!r}")
        return slice(self._starts[v], self._starts[v + 1])


def _search(
    adjacency: sparse.csr_array, gamma: int | None
) -> tuple[IndexArray, IndexArray, IndexArray]:
    """Returns the neighbourhoods' sizes, and their members and hops end to end."""
    num_agents = adjacency.shape[0]
    if num_agents > 4 * _SEARCH_BLOCK:
        _foresee(adjacency, gamma)
    blocks, num_pairs = [], 0
    for start in range(0, num_agents, _SEARCH_BLOCK):
        stop = min(start + _SEARCH_BLOCK, num_agents)
        blocks.append(_breadth_first(adjacency, np.arange(start, stop), gamma))
        num_pairs += len(blocks[-1][1])
        # Hubs often come first in a file, so the early blocks are only a hint of the total.
        _check_memory(num_pairs, num_agents, gamma)
    sizes, senders, hops = (np.concatenate(part) for part in zip(*blocks, strict=True))
    return sizes, senders, hops


def _foresee(adjacency: sparse.csr_array, gamma: int | None) -> None:
    """Refuses a graph whose neighbourhoods cannot fit, before the long search for them."""
    from scipy.sparse.csgraph import dijkstra  # It loads scipy.linalg; small graphs do without.

    num_agents = adjacency.shape[0]
    sample = np.random.default_rng(0).choice(num_agents, _SAMPLE, replace=False)
    reach = num_agents if gamma is None else min(gamma, num_agents)
    links = for_csgraph(adjacency)
    sizes = [
        np.isfinite(dijkstra(links, indices=v, unweighted=True, limit=reach)).sum() for v in sample
    ]
    # The largest are cut down, lest one hub in the sample be taken for many.
    typical = np.minimum(sizes, np.quantile(sizes, 0.9)).mean()
    _check_memory(typical * num_agents, num_agents, gamma)


def _check_memory(num_pairs: float, num_agents: int, gamma: int | None) -> None:
    checks.fits_in_memory(
        f"The neighbourhoods of {num_agents:,} agents at gamma={gamma}",
        num_pairs * _BYTES_PER_PAIR,
        remedy="Lower gamma, or cut the graph with coopenv.connected_piece.",
    )


def _breadth_first(
    adjacency: sparse.csr_array, sources: IndexArray, gamma: int | None
) -> tuple[IndexArray, IndexArray, IndexArray]:
    """Searches from all sources at once: a row of a sparse matrix holds one source's frontier."""
    count = len(sources)
    frontier = sparse.csr_array(
        (np.ones(count, dtype=bool), sources, np.arange(count + 1)),
        shape=(count, adjacency.shape[0]),
    )
    previous, levels = frontier, [frontier.nonzero()]
    while frontier.nnz and (gamma is None or len(levels) <= gamma):
        # In an undirected graph, a frontier touches only itself and the levels on either side.
        previous, frontier = frontier, (frontier @ adjacency) > (frontier + previous)
        levels.append(frontier.nonzero())
    rows, members = (np.concatenate(part) for part in zip(*levels, strict=True))
    hops = np.repeat(np.arange(len(levels)), [len(level[0]) for level in levels])
    order = np.lexsort((members, hops, rows))
    return np.bincount(rows, minlength=count), members[order].astype(np.intp), hops[order]
