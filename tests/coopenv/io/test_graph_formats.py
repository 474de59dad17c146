import gzip
import json

import networkx as nx
import pytest
import scipy.io

from coopenv import load_graph

pytestmark = pytest.mark.filterwarnings("ignore:The graph was simplified")

MTX = "%%MatrixMarket matrix coordinate real general\n"


@pytest.fixture
def load(tmp_path):
    def load(text, name="graph"):
        (tmp_path / name).write_text(text, "utf-8")
        return load_graph(tmp_path / name)

    return load


def edges(graph):
    return sorted(tuple(sorted(edge)) for edge in graph.edges)


def write_json(graph, path):
    path.write_text(json.dumps(nx.node_link_data(graph, edges="edges")))


def graphml(body):
    return f'<graphml><graph edgedefault="undirected">{body}</graph></graphml>'


@pytest.mark.parametrize("kind", [nx.Graph, nx.MultiDiGraph])
@pytest.mark.parametrize("pack", [bytes, gzip.compress, lambda data: b"\xef\xbb\xbf" + data])
@pytest.mark.parametrize(
    "write", [nx.write_gml, nx.write_graphml, nx.write_gexf, nx.write_pajek, write_json]
)
def test_what_networkx_writes_is_told_by_its_contents(tmp_path, write, pack, kind):
    graph = kind([("Zürich", "New York"), ("New York", "Oslo"), ("Oslo", "New York")])
    graph.add_node("Alone")
    path = tmp_path / "graph.txt"
    write(graph, path)
    path.write_bytes(pack(path.read_bytes().replace(b"\n", b"\r\n")))
    loaded = load_graph(path)
    assert type(loaded) is nx.Graph
    assert list(loaded) == ["Zürich", "New York", "Oslo", "Alone"]
    assert edges(loaded) == [("New York", "Oslo"), ("New York", "Zürich")]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("symmetry", ["symmetric", "general"])
@pytest.mark.parametrize("matrix", [nx.to_scipy_sparse_array, nx.to_numpy_array])
def test_what_scipy_writes(tmp_path, matrix, symmetry):
    graph = nx.karate_club_graph()
    graph.add_node(34)
    scipy.io.mmwrite(tmp_path / "club.mtx", matrix(graph), symmetry=symmetry)
    loaded = load_graph(tmp_path / "club.mtx")
    assert list(loaded) == list(range(1, 36))
    assert edges(loaded) == [(u + 1, v + 1) for u, v in edges(graph)]


@pytest.mark.parametrize(
    "text",
    [
        MTX + "4 4 3\n1 2 0.5\n1 3 -1\n1 4 0\n",
        "%MatrixMarket matrix coordinate pattern symmetric \n% note\n\n 4 4 2\n2 1\n3 1 ",
        MTX.replace("real", "integer") + "4 4 3\n1 2 0.5\n1 3 1e-3\n1 4 0\n",
        "*Vertices 4\n*Edgeslist\n1 2 3\n4\n",
        '% note\n*network x\n*vertices 4\n1 "a"\n2 "a"\n3 "b"\n4 "c"\n*arcs\n2 1 9\n*edges\n1 3\n',
        "*Vertices 4\n*Matrix\n0 1 2 0\n0 0 0 0\n0 0 0 0\n0 0 0 0\n",
        "*Vertices 4 1\n*Matrix\n1 1 0\n*Partition p\n*Vertices 4\n1\n2\n2\n2\n",
        'Creator "x"\ngraph\n[ node [ id 1 label "a" ] node [ id 2 label "a" ] node [ id 3 ]\n'
        "node [ id 4 ] edge [ source 1 target 2 ] edge [ source 1 target 2 ]\n"
        "edge [ source 3 target 1 ] ]",
        graphml(
            '<node id="1"/><node id="2"/><node id="3"/><node id="4"/>'
            '<edge source="1" target="2" directed="true"/><edge source="3" target="1"/>'
        ),
        '\n<?xml version="1.0"?><gexf xmlns="http://gexf.net/1.3" version="1.3"><graph><nodes>'
        '<node id="1"/><node id="2"/><node id="3"/><node id="4"/></nodes><edges>'
        '<edge source="1" target="2" type="mutual"/><edge source="3" target="1"/>'
        "</edges></graph></gexf>",
        '{"nodes": [1, 2, 3, 4], "links": [{"source": "1", "target": 2}, {"from": 3, "to": 1}]}',
    ],
)
def test_the_same_graph_in_many_dialects(load, text):
    graph = load(text)
    assert (list(graph), edges(graph)) == ([1, 2, 3, 4], [(1, 2), (1, 3)])


@pytest.mark.parametrize("key", ["name", "id"])
@pytest.mark.parametrize("ends", [(0, 2), ("a", "c")])
def test_json_links_refer_to_positions_or_names(load, key, ends):
    links = [{"source": ends[0], "target": ends[1]}]
    graph = load(json.dumps({"nodes": [{key: name} for name in "abc"], "links": links}))
    assert (list(graph), edges(graph)) == (["a", "b", "c"], [("a", "c")])


def gml(extra):
    nodes = f'node [ id 0 {extra}\nlabel "a" ] node [ id 1 label "b" ]'
    return f"graph [ {nodes}" + f" edge [ source 0 {extra}\ntarget 1 ]" * 2 + " ]"


def gexf(kind="string", value="x", graph="", node="", inside=""):
    return f"""<gexf xmlns="http://gexf.net/1.3" version="1.3"><graph {graph}>
    <attributes class="node"><attribute id="0" title="t" type="{kind}"/></attributes><nodes>
    <node id="0" label="a" {node}><attvalues><attvalue for="0" value="{value}"/></attvalues>
    {inside}</node><node id="1" label="b"/></nodes>
    <edges><edge source="0" target="1" {node}/></edges></graph></gexf>"""


def keyed(key, value):
    return f"""<graphml><key id="n" for="node" attr.name="name" attr.type="string"/>{key}<graph>
    <node id="n0"><data key="n">a</data><data key="k">{value}</data></node>
    <node id="n1"><data key="n">b</data></node><edge source="n0" target="n1"/></graph></graphml>"""


ODD_PAIRS = ["x Inf", "x -Inf", "x NaN", "x NA", "x 1e5", "_x 1", "a.b 1", "größe 1", "key 1"]
ODD_PAIRS += [
    "self 1",
    'x "two\n\nlines"',
    r'x "a \"b\" c"',
    'x "C:\\"',
    '# 5" disk',
    "x [ y -NaN ]",
]


@pytest.mark.parametrize(
    "text",
    [
        *map(gml, ODD_PAIRS),
        *(gexf(kind, "1") for kind in ("short", "byte", "bigdecimal", "char", "date")),
        gexf("listinteger", "[1, 2]"),
        gexf("integer", "many"),
        gexf(graph='mode="dynamic" timeformat="dateTime"', node='start="2020-01-01T00:00:00"'),
        gexf(inside='<spells><spell start="2020-01-01"/></spells>', node='weight="heavy"'),
        keyed('<key id="k" for="node"/>', "x"),
        keyed('<key id="k" for="node" attr.name="w" attr.type="double"/>', "NA"),
        keyed('<key id="k" for="node" attr.name="w" attr.type="vector_float"/>', "1, 2"),
        keyed("", "of no key"),
    ],
)
def test_an_attribute_never_stops_a_graph_or_loses_its_names(load, text):
    assert list(load(text).edges) == [("a", "b")]


def test_gml_numbers_in_other_spellings_keep_their_values(load):
    node = load("graph [ node [ id 1 a -Inf b 1e-05 c 0.1 ] ]").nodes[1]
    assert node == {"a": -float("inf"), "b": 1e-5, "c": 0.1}


def test_labels_replace_serial_ids_and_attributes_stay(load):
    graph = load('graph [ node [ id 5 label "Köln" lat 50.9 ] ]')
    assert dict(graph.nodes(data=True)) == {"Köln": {"id": 5, "label": "Köln", "lat": 50.9}}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (MTX + "2 3 1\n1 2 1\n", "2 x 3"),
        (MTX + "2 2 1\n1 2 0,5\n", "line 3.*0,5"),
        (MTX + "2 2 2\n1 2 1\n", "not valid Matrix Market"),
        (MTX + "2 2 1\n1 3 1\n", "Line 3"),
        (MTX + "9000000000 9000000000 1\n1 2 1\n", "past the limit"),
        ("*Vertices 9000000000\n", "past the limit"),
        ("*Vertices 2\n*Edges\n1 3\n", "line 3.*'3'"),
        ("*Vertices 2\n*Egdes\n1 2\n", "line 2.*unknown section"),
        ("*Vertices 2\n*Vertices 2\n", "line 2.*second network"),
        ("graph [ node [ id 1 ] edge [ source 1 target 2 ] ]", "undefined target 2"),
        (graphml('<node id="a"/><edge source="a" target="b"/>'), "edge 1.*'b'"),
        (graphml('<node id="a"/><node id="a"/>'), "2 nodes have the id 'a'"),
        (graphml('<node id="a"><graph/></node>'), "2 graphs"),
        (graphml('<node id="a"/><hyperedge><endpoint node="a"/></hyperedge>'), "hyperedges"),
        (graphml('<node id="a">'), "not well-formed.*line 1"),
        ('<!DOCTYPE g [<!ENTITY a "b">]>' + graphml(""), "entities"),
        ("<html><body>Not found</body></html>", "root <html>"),
        ('{"nodes": [1], "links": [[1, 2]]}', "link 1 refers to 2"),
        ('{"nodes": [1, 1], "links": []}', "2 nodes have"),
        ('{"a": ["b"]}', "not node-link JSON"),
        ('{"nodes": [1],\n"links": [}', "line 2"),
    ],
)
def test_a_damaged_file_is_refused_with_the_cause(load, text, message):
    with pytest.raises(ValueError, match=message):
        load(text)


def test_a_matrix_without_its_banner_is_not_taken_for_edges(load):
    with pytest.raises(ValueError, match="starts with %%MatrixMarket"):
        load("3 3 1\n1 2 1\n", "graph.mtx")


@pytest.mark.parametrize("suffix", ["mtx", "net", "gml", "xml", "json"])
def test_a_misnamed_edge_list_is_refused_with_the_fix(tmp_path, suffix):
    (path := tmp_path / f"votes.{suffix}").write_text("4 1\n7 1\n3 2\n7 4\n")
    with pytest.raises(ValueError, match="`format='edgelist'`"):
        load_graph(path)
    assert load_graph(path, format="edgelist").number_of_edges() == 4
