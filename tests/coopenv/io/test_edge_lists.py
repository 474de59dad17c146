import csv

import networkx as nx
import numpy as np
import openpyxl
import pytest

from coopenv import load_graph

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def load(tmp_path):
    def load(text, **options):
        (tmp_path / "links").write_text(text, "utf-8", newline="")
        return load_graph(tmp_path / "links", **options)

    return load


def edges(graph):
    return sorted(tuple(sorted(edge)) for edge in graph.edges)


@pytest.mark.parametrize(
    "text",
    [
        "1 2\n2 10\n",
        "10\t2\r\n2\t1",
        "\ufeff1,2\n2,10\n",
        "# Undirected graph\n# FromNodeId\tToNodeId\n1\t2\n2\t10\n",
        "% sym weighted\n1 2\t0.5\n2 10\t3\n",
        "node_1,node_2\n1,2\n2,10\n",
        "u v\n1 2\n2 10\n",
        "left;right;km\n1;2;0,5\n2;10;1,5\n",
        "1;2;0,5\n2;10;1,5\n",
        "1 2 0,5\n2 10 1,5\n",
        "1 2 0.5\n2 10\n",
        "Links between our labs\n\n1 2\n2 10\n",
        "Our links, as of May\n\n Weight ; TARGET ; source \n7;2;1\n;;\n8;10;2\n",
        ",left,right\n0,1,2\n1,2,10\n",
        "#,source,target\n1,1,2\n2,2,10\n",
        "sep=;\n1;2\n2;10\n",
        '"1","2"\n"2","10"\n',
        "1.0,2.0\n2.0,1e+01\n",
        "1 2 # the first\n2 10\n",
        "1 2 {'weight': 3, 'kind': 'fibre'}\n2 10 {'weight': 1, 'kind': 'air'}\n",
        "from,to\n1,2\nfrom,to\n2,10\n",
        "\uff11,2\n2,10\n",
        "1\t2\t\n2\t10\t\n",
        "1 2 fibre\n2 10 radio\n",
        "1 2 2024-01-31\n2 10 2024-02-01\n",
        '"V1" "V2"\n"1" 1 2\n"2" 2 10\n',
    ],
)
def test_ways_to_write_numbered_edges(load, text):
    graph = load(text)
    assert (list(graph), edges(graph)) == ([1, 2, 10], [(1, 2), (2, 10)])


@pytest.mark.parametrize(
    "text",
    [
        "New York,Oslo\nOslo,Zürich\n",
        "New York\tOslo\nOslo\tZu\u0308rich\n",
        '"New York" Oslo\nOslo Zürich\n',
        " New\u00a0York , Oslo\nOslo ,Zürich\n",
        "Source,Target,Type\nNew York,Oslo,Undirected\nOslo,Zürich,Undirected\n",
        "lab,partner,km\nNew York,Oslo,5900\nOslo,Zürich,1400\n",
        "Places,,Values\nlab,partner,km\nNew York,Oslo,5900\nOslo,Zürich,1400\n",
        "New York,Oslo,unknown\nOslo,Zürich,1400\n",
        "city_a|city_b\nNew York|Oslo\nOslo|Zürich\n",
        "New York\nOslo\nZürich\nNew York\tOslo\nOslo\tZürich\n",
    ],
)
def test_ways_to_write_named_edges(load, text):
    graph = load(text)
    assert list(graph) == ["New York", "Oslo", "Zürich"]
    assert edges(graph) == [("New York", "Oslo"), ("Oslo", "Zürich")]


@pytest.mark.parametrize(
    ("text", "message", "options", "expected"),
    [
        ("lab,partner\nann,bob\n", "line 1.*header=True", {"header": True}, [("ann", "bob")]),
        (
            "al,cy\nann,bob\n",
            "line 1.*header=False",
            {"header": False},
            [("al", "cy"), ("ann", "bob")],
        ),
        ("Figure 1\n1 2\n2 3\n", "line 1.*header=True", {"header": True}, [(1, 2), (2, 3)]),
        ("1 2 3\n2 4\n", "line 1.*adjlist", {"format": "adjlist"}, [(1, 2), (1, 3), (2, 4)]),
        ("a to b\nb to c\n", "line 1.*columns=", {"columns": (0, 2)}, [("a", "b"), ("b", "c")]),
        ("a,b\nb,A\n", "line 2.*'A'.*'a'", {"columns": (0, 1)}, [("A", "b"), ("a", "b")]),
        (
            "al,bo cy 1\ndi,ed flo 2\n",
            "line 1.*delimiter=' '",
            {"delimiter": " ", "header": False},
            [("al,bo", "cy"), ("di,ed", "flo")],
        ),
        ("7,8\n8,07\n", "line 2.*'07'", {"columns": (0, 1)}, [("07", "8"), ("7", "8")]),
        (
            "kind,lab,peer,km\nair,a,b,1\nair,b,c,2\n",
            "line 2.*columns=",
            {"columns": ("Lab", "peer")},
            [("a", "b"), ("b", "c")],
        ),
    ],
)
def test_an_option_settles_each_doubt(load, text, message, options, expected):
    with pytest.raises(ValueError, match=message):
        load(text)
    assert edges(load(text, **options)) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (" \n", "is empty"),
        ("node1,node2\nnode3,node4\n", "line 1.*header or an edge"),
        ("ann bob\ncy dee\n1 2\n", "line 1.*header or an edge"),
        ("source,target\n", "no nodes"),
        ("source,target,km\na,b,1\nTotal,,1\n", "line 3.*lacks"),
        ("source,target\n,-\n1,2\n", "line 2.*lacks"),
        ("1,2\n2,3\n3,4\n4,1O\n", "line 4.*'1O'"),
        ("1,2\n#REF!,3\n2,3\n", "line 2.*'#REF!'"),
        ("1,2\n2,NA\n3,NA\n", "line 2.*'NA'"),
        ("1;2\n2;1 003\n", "line 2.*'1 003'"),
        ("a,b\nb;c\nc,a\n", "line 2.*not an edge"),
        ("a,b\nb,c\n\nSource: our survey\n", "line 4.*not an edge"),
        ("Oslo Bern\nBern New York\n", "line 2.*quotes"),
        ('a,b\n"b,c\nc,d\n', "line 2.*quote"),
        ("0,1,1\n1,0,0\n1,0,0\n", "adjacency matrix"),
        (",a,b\na,0,1\nb,1,0\n", "adjacency matrix"),
        ("5 6\n0 1\n0 2\n0 3\n0 4\n1 2\n3 4\n", "line 1.*may count"),
        ("1 Ann\n2 Bob\n3 Cy\n#\n1 2\n2 3\n3 1\n", "line 3"),
        ("0 51 90\n1 77 12\n2 38 45\n0 1 1\n1 2 1\n", "line 1.*list of the nodes"),
        ("3 2\n0 51 90\n1 77 12\n2 38 45\n0 1 1\n1 2 1\n", "line 2.*3 cells"),
        ("".join(f"{500 + i} {i} {(i + 1) % 5}\n" for i in range(5)), "more than two names"),
        ("1,2\n2,3\nsource,target\n2,4\n", "line 3.*header or an edge"),
        ("4\n3\n0 1\n1 2\n2 3\n", "line 1.*may count"),
        ("3 2\na b\nb c\n", "line 1.*may count"),
        ("n1,n2,unknown\nn3,n4,1\nn3,n5,2\n", "line 1.*header or an edge"),
        ("v 1 7\nv 2 7\ne 1 2\n", "line 1.*more than two names"),
        ("[1, 2]\n[2, 3]\n", r"line 1.*'\[1'"),
        ("graph G {\na -- b\n}\n", "DOT"),
        ("c colouring\np edge 2 1\ne 1 2\n", "DIMACS"),
    ],
)
def test_what_is_no_edge_list_is_refused(load, text, message):
    with pytest.raises(ValueError, match=message):
        load(text)


@pytest.mark.parametrize("weight", ["", " 3", " 0.5", " 0,5"])
def test_names_between_spaces_may_hold_commas(load, weight):
    ring = nx.cycle_graph(f"{town},+CA{i}" for i, town in enumerate(["Napa", "Davis", "Chico"] * 2))
    assert edges(load("".join(f"{u} {v}{weight}\n" for u, v in ring.edges))) == edges(ring)


def test_what_is_dropped_is_counted_and_a_looped_node_stays(load):
    with pytest.warns(UserWarning, match=r"direction, parallel edges \(1\), loops \(1\)"):
        graph = load("1 2\n2 1\n1 2\n3 3\n")
    assert (list(graph), edges(graph)) == ([1, 2, 3], [(1, 2)])


@pytest.mark.parametrize("space", [" ", "\t"])
def test_a_first_edge_may_be_a_component_of_its_own(load, space):
    text = "alice bob\ncarol dave\ndave erin\n".replace(" ", space)
    with pytest.raises(ValueError, match=r"line 1.*header=True.*header=False"):
        load(text)
    assert len(edges(load(text, header=False))) == 3
    assert edges(load(text, header=True)) == [("carol", "dave"), ("dave", "erin")]


@pytest.mark.parametrize("delimiter", [" ", ",", "\t"])
@pytest.mark.parametrize("write", [nx.write_edgelist, nx.write_weighted_edgelist, nx.write_adjlist])
@pytest.mark.parametrize(
    "name", [tuple, lambda n: ("lab x", (n[0] - 1, n[1] / 2)), lambda n: tuple(np.array(n))]
)
def test_tuples_as_networkx_writes_them_stay_whole(tmp_path, name, write, delimiter):
    graph = nx.relabel_nodes(nx.grid_2d_graph(2, 3), name)
    nx.set_edge_attributes(graph, 2, "weight")
    path = tmp_path / ("grid.adjlist" if write is nx.write_adjlist else "grid")
    write(graph, path, delimiter=delimiter)
    assert edges(load_graph(path)) == edges(nx.relabel_nodes(graph, str))


def test_a_name_alone_is_an_isolated_node(load):
    with pytest.warns(UserWarning, match="line 3.*one name"):
        graph = load("source,target\na,b\nc,\n")
    assert (list(graph), edges(graph)) == (["a", "b", "c"], [("a", "b")])


def test_a_name_that_starts_a_comment_is_noticed(load):
    with pytest.warns(UserWarning, match="line 2: '#tag' starts a comment"):
        assert edges(load("a,b\n#tag,b\n")) == [("a", "b")]


def test_konect_counts_keep_isolated_nodes(load):
    assert list(load("% sym unweighted\n% 1 3 3\n1 3\n")) == [1, 2, 3]


def test_konect_numbers_each_side_of_a_bipartite_graph_from_one(load):
    graph = load("% bip unweighted\n% 3 2 2\n1 1\n1 2\n2 1\n")
    assert edges(graph) == [(1, 3), (1, 4), (2, 3)]


@pytest.mark.parametrize("graph", [nx.karate_club_graph(), nx.les_miserables_graph()], ids=str)
@pytest.mark.parametrize("write", [nx.write_edgelist, nx.write_weighted_edgelist, nx.write_adjlist])
def test_what_networkx_writes(tmp_path, graph, write):
    path = tmp_path / ("links.adjlist.gz" if write is nx.write_adjlist else "links.gz")
    write(graph, path)
    assert edges(load_graph(path)) == edges(graph)


@pytest.mark.parametrize("delimiter", [",", ";", "\t", " "])
@pytest.mark.parametrize("header", [[], ["source", "target", "weight"]])
@pytest.mark.parametrize("name", [int, "node{}".format, "lab {}".format, "a{}b".format])
def test_a_random_list_is_read_right_or_refused_until_told(tmp_path, delimiter, header, name):
    for seed in (0, 1, 2, 5, 8, 11):
        pairs = [(name(u), name(v)) for u, v in nx.gnm_random_graph(7, 1 + seed, seed).edges]
        rows = [header, *((*pair, seed) for pair in pairs)]
        with (tmp_path / "links").open("w", newline="") as file:
            csv.writer(file, delimiter=delimiter).writerows(row[: 2 + seed % 2] for row in rows)
        try:
            graph = load_graph(tmp_path / "links")
        except ValueError as error:
            assert "header=False" in str(error) and not header
            graph = load_graph(tmp_path / "links", header=False)
        assert edges(graph) == sorted(pairs)


def test_what_numpy_writes(tmp_path):
    np.savetxt(tmp_path / "links", [[0, 1], [1, 12]])
    assert edges(load_graph(tmp_path / "links")) == [(0, 1), (1, 12)]


def test_a_workbook(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet("links")
    for row in (["Our links"], [], [None, "From", "To"], [None, 1, 2.0], [None, "2", 10]):
        sheet.append(row)
    book.save(tmp_path / "links.xlsx")
    assert edges(load_graph(tmp_path / "links.xlsx")) == [(1, 2), (2, 10)]
