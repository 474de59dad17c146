"""Graphs that are generated from a name, such as grid:4x5 or gnp:200:0.05."""

import math
import re

import networkx as nx
import numpy as np

from coopenv import checks
from coopenv.io.files import check_limits
from coopenv.io.graphs.building import from_pairs
from coopenv.network.graphs import UNNAMED

_FORMS = dict.fromkeys(["complete", "path", "cycle", "star"], "N")
_FORMS |= {"grid": "RxC", "ring": "N:K", "regular": "N:K", "gnp": "N:P"}
# G(n, p) is drawn until it is connected, but no more often than this.
_MOST_DRAWS = 2000
# After so many swaps for each edge, about one edge in e^20 has never been chosen.
_SWAPS_PER_EDGE = 10


def generated_graph(name: str) -> nx.Graph:
    """Returns the shape that a name such as "grid:4x5" stands for, on the nodes 0 ... N-1."""
    shape, _, sizes = name.lower().partition(":")
    form = _FORMS[checks.known("graph shape", shape, _FORMS)]
    pattern = re.sub("[NKRC]", "([1-9][0-9]{0,17})", form)
    pattern = pattern.replace("P", r"((?:0?\.[0-9]+|[0-9]\.?[0-9]*)(?:e-[0-9]+)?)")
    match = re.fullmatch(pattern, sizes)
    if not match:
        chance = " and a probability P" if "P" in form else ""
        raise ValueError(
            f"Write the graph {name!r} as {shape}:{form}, with whole numbers from 1 up{chance}"
        )
    first, last = match.groups()[0], match.groups()[-1]
    if shape == "gnp":
        graph = _erdos_renyi(name, int(first), float(last))
    elif shape == "regular":
        graph = _random_regular(name, int(first), int(last))
    else:
        graph = _fixed_shape(name, shape, int(first), int(last))
    graph.graph[UNNAMED] = True
    return graph


def _fixed_shape(name: str, shape: str, n: int, k: int) -> nx.Graph:
    if shape == "complete":
        check_limits(name, nodes=n, edges=n * (n - 1) // 2)
        return nx.complete_graph(n)
    if shape == "grid":
        check_limits(name, nodes=n * k, edges=2 * n * k)
        return nx.convert_node_labels_to_integers(nx.grid_2d_graph(n, k), ordering="sorted")
    check_limits(name, nodes=n)
    if shape == "path":
        return nx.path_graph(n)
    if shape == "star":
        return nx.star_graph(n - 1)
    reach = min(k if shape == "ring" else 1, n // 2)
    check_limits(name, edges=n * reach)
    return nx.circulant_graph(n, range(1, reach + 1))


def _frozen_stream() -> np.random.RandomState:
    """NumPy never changes this stream. Its Generators, and networkx's algorithms, may change."""
    return np.random.RandomState(0)


def _erdos_renyi(name: str, n: int, p: float) -> nx.Graph:
    """Returns the first connected draw of G(n, p)."""
    checks.number(f"In {name!r}, P", p, above=0, at_most=1)
    num_pairs = n * (n - 1) // 2
    check_limits(name, nodes=n, edges=p * num_pairs)
    # The pairs u < v are numbered by v and then u, so those of v start at v (v - 1) / 2.
    starts = np.arange(n) * np.arange(-1, n - 1) // 2
    # The edges number p num_pairs, give or take its square root, so this many always suffice.
    enough = int(p * num_pairs + 10 * math.sqrt(p * num_pairs)) + 100
    # A draw is connected with a probability of about exp(-isolated).
    isolated = n * (1 - p) ** (n - 1)
    rng = _frozen_stream()
    for _ in range(_MOST_DRAWS if isolated < math.log(_MOST_DRAWS) else 0):
        pairs = np.cumsum(rng.geometric(p, enough), dtype=np.float64) - 1
        pairs = pairs[(pairs >= 0) & (pairs < num_pairs)].astype(np.int64)
        v = np.searchsorted(starts, pairs, side="right") - 1
        u = pairs - starts[v]
        if len(np.union1d(u, v)) == n or n == 1:
            graph = from_pairs(name, range(n), np.column_stack([u, v]), directed=False)
            if nx.is_connected(graph):
                return graph
    raise ValueError(
        f"{name!r} is hardly ever connected. Raise P to about ln(N) / N = {math.log(n) / n:.2g}, "
        "or use regular:N:K for a sparser graph."
    )


def _random_regular(name: str, n: int, k: int) -> nx.Graph:
    """Returns a random cycle through all nodes, which connects them, and other random edges."""
    if k >= n or n * k % 2 or (k == 1 and n > 2):
        raise ValueError(
            f"There is no connected graph {name!r}: K must lie from 2 to N - 1, and N or K be even"
        )
    check_limits(name, nodes=n, edges=n * k // 2)
    # Each node starts with its nearest on a circle, and if k is odd, with the opposite one.
    cycle = [(u, (u + 1) % n) for u in range(n if k > 1 else 0)]
    chords = [(u, (u + step) % n) for step in range(2, k // 2 + 1) for u in range(n)]
    chords += [(u, u + n // 2) for u in range(n // 2 if k % 2 else 0)]
    linked = {frozenset(edge) for edge in cycle + chords}
    rng = _frozen_stream()
    # Replacing a-b and c-d by a-d and c-b keeps every degree.
    for _ in range(_SWAPS_PER_EDGE if chords else 0):
        partners = rng.randint(len(chords), size=len(chords), dtype=np.int64).tolist()
        flips = (rng.random_sample(len(chords)) < 0.5).tolist()
        for i, (j, flip) in enumerate(zip(partners, flips, strict=True)):
            a, b = chords[i]
            c, d = reversed(chords[j]) if flip else chords[j]
            new = {frozenset((a, d)), frozenset((c, b))}
            if len({a, b, c, d}) == 4 and linked.isdisjoint(new):
                linked -= {frozenset((a, b)), frozenset((c, d))}
                linked |= new
                chords[i], chords[j] = (a, d), (c, b)
    pairs = np.sort(rng.permutation(n)[np.array(cycle + chords)], axis=1)
    return from_pairs(name, range(n), pairs, directed=False)
