"""Links that fail."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from coopenv import checks
from coopenv.arrays import BoolArray, IndexArray
from coopenv.network.neighbourhoods import Network

_BYTES_PER_CANDIDATE = 64


@dataclass(frozen=True, eq=False)
class LastHops:
    """Every last hop w-v of a shortest path from some u. A pair is a row of `Network.pairs`.

    Attributes:
        before: for each hop, the pair in which w hears u.
        after: for each hop, the pair in which v hears u.
        link: for each hop, the row of `ends` that it crosses.
        ends: each link's two agents.
        own: for each pair, whether it is an agent hearing itself.
    """

    before: IndexArray
    after: IndexArray
    link: IndexArray
    ends: IndexArray
    own: BoolArray


class FailingLinks:
    """Follows messages along shortest paths while links go down at random.

    A message about round t crosses its h-th hop in round t + h - 1. So the message that is due
    from u at v arrives if, a round ago, it reached some neighbour w of v one hop nearer to u, and
    the link w-v is up now. That is one recursion for all pairs of `Network.pairs` at once.

    Attributes:
        up: whether each link was up in the last round.
        crossed: whether a message, if one was sent, made each last hop in that round.
    """

    def __init__(self, hops: LastHops, failure: float, rng: np.random.Generator) -> None:
        self._hops = hops
        self._failure = failure
        self._rng = rng
        self._reached: BoolArray = hops.own.copy()
        self.up: BoolArray = np.ones(len(hops.ends), dtype=bool)
        self.crossed: BoolArray = np.zeros(len(hops.link), dtype=bool)

    def step(self) -> BoolArray:
        """Draws a round's links, and returns for each pair whether what is due gets through."""
        hops = self._hops
        self.up = self._rng.random(len(self.up)) >= self._failure
        self.crossed = self._reached[hops.before] & self.up[hops.link]
        self._reached = hops.own.copy()
        self._reached[hops.after[self.crossed]] = True
        return self._reached


def count_candidates(network: Network, reach: int) -> int:
    """Returns how many hops `last_hops` has to look at, which is what it costs."""
    listeners, _, hops = network.pairs()
    degrees = np.diff(network.adjacency().indptr)
    return int(degrees[listeners[hops < min(reach, hops.max())]].sum())


def last_hops(network: Network, reach: int) -> LastHops:
    """Finds the last hop of every shortest path of at most `reach` hops, and at most gamma."""
    checks.fits_in_memory(
        "Following every shortest path over failing links",
        count_candidates(network, reach) * _BYTES_PER_CANDIDATE,
        remedy="Lower gamma, or set link_failure=0.",
    )
    listeners, senders, hops = network.pairs()
    upper = sparse.triu(network.adjacency(), format="csr").astype(np.int64)
    upper.sort_indices()
    upper.data = np.arange(1, upper.nnz + 1)  # From 1, since a sparse sum drops zeros.
    links = (upper + upper.T).tocsr()

    forwarded = np.flatnonzero(hops < min(reach, hops.max()))
    onward = links[listeners[forwarded]].tocoo()
    before = forwarded[onward.row]

    keys = listeners * network.num_agents + senders
    wanted = onward.col.astype(np.int64) * network.num_agents + senders[before]
    order = np.argsort(keys)
    after = order[np.searchsorted(keys, wanted, sorter=order)]
    shortest = hops[after] == hops[before] + 1
    link = onward.data[shortest] - 1
    return LastHops(before[shortest], after[shortest], link, link_ends(network), hops == 0)


def link_ends(network: Network) -> IndexArray:
    """Returns each link's two agents, (links, 2), sorted: a file's order does not matter."""
    ends = np.column_stack(sparse.triu(network.adjacency()).nonzero())
    return ends[np.lexsort(ends.T[::-1])]
