import sys

import networkx as nx
import pytest

from coopenv import connected_piece, load_graph


@pytest.mark.parametrize(
    ("name", "size", "edges"),
    [
        ("complete:3", 3, "01 02 12"),
        ("path:3", 3, "01 12"),
        ("cycle:4", 4, "01 03 12 23"),
        ("cycle:1", 1, ""),
        ("star:4", 4, "01 02 03"),
        ("grid:2x3", 6, "01 03 12 14 25 34 45"),
        ("ring:6:2", 6, "01 02 04 05 12 13 15 23 24 34 35 45"),
        ("ring:3:9", 3, "01 02 12"),
    ],
)
def test_generated_shapes(name, size, edges):
    graph = load_graph(name)
    assert list(graph) == list(range(size))
    assert sorted(f"{min(edge)}{max(edge)}" for edge in graph.edges) == edges.split()


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("cylce:4", "Did you mean 'cycle'"),
        ("grid:4", "grid:RxC"),
        ("gnp:10", "gnp:N:P"),
        ("gnp:10:1.5", "at most 1"),
        ("gnp:200:0.005", r"hardly ever connected. Raise P to about ln\(N\) / N = 0.026"),
        ("regular:5:3", "N or K be even"),
        ("regular:4:4", "from 2 to N - 1"),
        ("path:0", "from 1 up"),
        ("complete:1000000", "past the limit of 10,000,000 edges"),
        ("path:1000000000", "past the limit of 2,000,000 nodes"),
    ],
)
def test_bad_shapes(name, message):
    with pytest.raises(ValueError, match=message):
        load_graph(name)


@pytest.mark.parametrize(("n", "p"), [(1, 0.5), (2, 0.1), (20, 0.1), (200, 0.7), (30, 1)])
def test_gnp_is_connected_and_as_dense_as_asked(n, p):
    graph = load_graph(f"gnp:{n}:{p}")
    assert list(graph) == list(range(n)) and nx.is_connected(graph)
    pairs = n * (n - 1) / 2
    assert abs(graph.number_of_edges() - p * pairs) <= 4 * (pairs * p * (1 - p)) ** 0.5


@pytest.mark.parametrize(("n", "k"), [(2, 1), (3, 2), (4, 3), (50, 2), (50, 3), (51, 4), (9, 8)])
def test_regular_is_connected_with_equal_degrees(n, k):
    graph = load_graph(f"regular:{n}:{k}")
    assert list(graph) == list(range(n)) and nx.is_connected(graph)
    assert {degree for _, degree in graph.degree} == {k}


def test_regular_mixes_as_a_random_graph_does():
    # Friedman's theorem puts the second eigenvalue near 2 sqrt(k - 1) = 3.46; a ring's is near 4.
    eigenvalues = sorted(nx.adjacency_spectrum(load_graph("regular:200:4")).real)
    assert eigenvalues[-2] < 3.55


@pytest.mark.parametrize(
    ("name", "edges"),
    [("gnp:6:0.4", "02 04 05 13 24 35"), ("regular:6:3", "01 02 03 14 15 23 25 34 45")],
)
def test_a_random_graph_never_changes(name, edges):
    assert " ".join(f"{u}{v}" for u, v in load_graph(name).edges) == edges


def test_a_piece_is_the_one_of_seed_0():
    piece = load_graph("grid:9x9", piece=12)
    assert nx.utils.graphs_equal(piece, connected_piece(load_graph("grid:9x9"), 12, seed=0))
    assert len(piece) == 12


@pytest.mark.skipif(sys.platform == "win32", reason="a file's name cannot hold a colon")
def test_a_file_wins_over_a_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "path:9").write_text("a b\n")
    assert list(load_graph("path:9")) == ["a", "b"]


def test_a_topohub_network_has_named_nodes():
    graph = load_graph("topozoo/Abilene")
    assert (len(graph), graph.number_of_edges()) == (11, 14)
    assert graph.has_edge("New York", "Chicago") and nx.is_connected(graph)


def test_what_is_neither_a_file_nor_a_name():
    with pytest.raises(FileNotFoundError, match="Did you mean 'topozoo/Geant2012'"):
        load_graph("topozoo/geant2O12")
    with pytest.raises(FileNotFoundError, match=r"no file 'links\.csv'"):
        load_graph("links.csv")


def test_a_topohub_name_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "topohub", None)
    with pytest.raises(ImportError, match="pip install topohub"):
        load_graph("topozoo/Abilene")
