"""What a table's columns are taken for: names, categories, quantities or labels of rows."""

import pandas as pd
import pytest

import coopenv
from coopenv import TableProblem

pytestmark = pytest.mark.filterwarnings("error")


def table(**arms):
    """Returns every arm's row for each of two labs."""
    frame = pd.concat([pd.DataFrame(arms).assign(lab=lab) for lab in "pq"], ignore_index=True)
    return frame.assign(y=frame.index**2 / 7)


@pytest.mark.parametrize("name", ["1e+05", "1.000000e+05", "100000.0", "100000.00"])
@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("g.csv", "from,to\n7,{}\n"),
        ("g.adjlist", "7 {}\n"),
        ("g.net", '*Vertices 2\n1 "7"\n2 "{}"\n*Edges\n1 2\n'),
    ],
)
def test_a_table_and_a_graph_read_a_name_alike(tmp_path, name, file, text):
    (tmp_path / file).write_text(text.format(name))
    problem = TableProblem(table(x=[1, 2]).replace({"p": "7", "q": name}), "lab", "y")
    env = coopenv.make(problem=problem, graph=tmp_path / file)
    assert problem.agents == tuple(env.network.graph) == (7, 100_000)


def test_an_index_is_a_feature_unless_it_only_labels_the_rows():
    frame = table(x=[1, 2], kind=["u", "v"])
    runs = frame.set_axis(pd.Index([5, 9, 20, 31], name="run"))
    assert TableProblem(runs, "lab", "y").feature_names == ("kind=u", "kind=v", "x")
    assert TableProblem(runs, "lab", "y", ["run"]).feature_names == ("run",)
    means = frame.groupby(["lab", "x"])[["y"]].mean()
    assert TableProblem(means, "lab", "y").feature_names == ("x",)


@pytest.mark.parametrize("blank", ["", " ", None])
def test_a_blank_is_a_category_where_the_column_is_declared(blank):
    frame = table(additive=[blank, "u", "v"])
    with pytest.raises(ValueError, match=r"row 0.*is empty.*categorical="):
        TableProblem(frame, "lab", "y")
    with pytest.warns(UserWarning, match="Skipped 2 of 6 rows"):
        assert TableProblem(frame, "lab", "y", skip_missing=True).num_arms == 2
    problem = TableProblem(frame, "lab", "y", categorical=["additive"], skip_missing=True)
    assert problem.feature_names == ("additive=", "additive=u", "additive=v")
    with pytest.raises(ValueError, match="'lab' is empty"):
        TableProblem(frame.replace({"p": blank}), "lab", "y", categorical=["lab", "additive"])
