import csv
import json
import re
from pathlib import Path

import matplotlib as mpl
import networkx as nx
import numpy as np
import pytest
from matplotlib.figure import Figure

import coopenv
import leaderboard
from leaderboard.reports import heat_maps, labels, text


class Late:
    """Plays arm 0 for `wait` rounds, and then arm 1."""

    def __init__(self, briefing, index, rng, wait=0):
        self.left = wait

    def act(self, observation):
        self.left -= 1
        return int(self.left < 0)

    def diagnostics(self):
        return {"left": self.left, "seed": 7}


# Arm 0 costs the two agents 1 and 3 a round, and arm 1 nothing.
OPTIONS = {
    "problem": coopenv.ArmedProblem([[0.0, 1.0], [0.0, 3.0]], noise=0.1),
    "graph": "path:2",
    "max_cycles": 5,
}


class Stubborn:
    def __init__(self, briefing, index, rng): ...

    def act(self, observation):
        return 0


@pytest.fixture(scope="module")
def sweep(tmp_path_factory):
    """Sweeps Late's wait beside Stubborn. The runs are played once for all the tests here."""
    stored = leaderboard.Runner(out=tmp_path_factory.mktemp("runs"), reuse=True, progress=False)

    def sweep(policies=None, **keywords):
        policies = policies or {"_late $x$": Late, "=stubborn": Stubborn}
        usual = {"vary": {"wait": [4, 1]}, "options": OPTIONS, "seeds": 2, "runner": stored}
        return leaderboard.sweep(None, policies, **usual | keywords)

    return sweep


@pytest.fixture
def drawn(monkeypatch):
    """The figures that are saved, in order."""
    figures, save = [], Figure.savefig

    def spy(drawing, *args, **keywords):
        figures.append(drawing)
        save(drawing, *args, **keywords)

    monkeypatch.setattr(Figure, "savefig", spy)
    return figures


def lines(drawing):
    """Returns the points of each line, leaving out the caps of error bars."""
    listed = [line for line in drawing.axes[0].lines if line.get_marker() not in ("_", "|")]
    return [line.get_xydata().ravel().tolist() for line in listed]


@pytest.mark.parametrize(
    ("keywords", "expected"),
    [
        ({"per_agent": True}, [[1, 2, 4, 8], [0, 10, 1, 10]]),  # No `wait` makes a level.
        ({"metric": "worst-agent", "per_agent": True}, [[1, 3, 4, 12], [0, 15, 1, 15]]),
        ({"metric": "simple_regret"}, [[1, 0, 4, 0], [0, 2, 1, 2]]),
        ({"metric": "left"}, [[1, -4, 4, -1]]),
        ({"metric": "messages", "per_agent": True}, [[1, 5, 4, 5], [0, 5, 1, 5]]),
        ({"against": "messages", "log": True}, [[10, 16, 10, 4], [10, 20]]),
        ({"against": "worst_agent"}, [[3, 4, 12, 16], [15, 20]]),
        ({"against": "left"}, [[-4, 4, -1, 16]]),
    ],
)
def test_a_plot_puts_each_point_where_it_belongs(keywords, expected, sweep, drawn):
    sweep(plot="p.svg", **keywords)
    assert lines(drawn[0]) == [pytest.approx(line) for line in expected]
    assert "_late $x$" in Path("p.svg").read_text()


def test_only_a_sum_is_drawn_from_the_origin(sweep, drawn):
    sweep(plot="p.png", against="rounds")
    sweep(plot="p.png", against="rounds", metric="simple_regret")
    assert lines(drawn[0])[1][1::2] == pytest.approx([0, 4, 4, 4, 4, 4])
    assert lines(drawn[1])[0] == pytest.approx([1, 2, 2, 2, 3, 2, 4, 2, 5, 0])


def test_rows_hold_every_metric_and_keep_names_as_text(sweep):
    sweep(csv="r.csv")
    rows = list(csv.DictReader(Path("r.csv").read_text().splitlines()))
    assert [row["policy"] for row in rows] == ["_late $x$"] * 4 + ["'=stubborn"] * 2
    first = {name: json.loads(rows[0][name]) for name in ("regret", "worst_agent", "left", "seed")}
    assert first == {"regret": 16, "worst_agent": 12, "left": -1, "seed": 0}
    assert json.loads(rows[0]["regret_by_agent"]) == [4, 12]
    assert json.loads(rows[0]["left_curve"]) == [3, 2, 1, 0, -1]
    assert (rows[0]["diagnostics.seed"], rows[-1]["left"]) == ("7", "")


def table_of(sweep, **keywords):
    sweep(latex="t.tex", **keywords)
    lines = Path("t.tex").read_text().splitlines()
    return [line.removesuffix(r" \\").split(" & ") for line in lines if line.endswith(r" \\")]


def test_a_sweeps_table_has_a_column_for_each_value_and_the_least_in_bold(sweep):
    given = {"wait": r"$\tau$ & co", "worst_agent": "Worst"}
    assert table_of(sweep, metric="worst_agent", labels=given) == [
        ["", r"\multicolumn{2}{c}{Worst, by $\tau$ \& co}"],
        ["policy", "4", "1"],
        [r"\_late \$x\$", r"$\mathbf{12.0} \pm 0.0$", r"$\mathbf{3.00} \pm 0.00$"],
        ["=stubborn", r"$15.0 \pm 0.0$", r"$15.0 \pm 0.0$"],
    ]
    assert table_of(sweep, metric="left", against="regret")[2:4] == [
        [r"\_late \$x\$", "left", r"$-1.00 \pm 0.00$", r"$-4.00 \pm 0.00$"],
        ["", "group regret", r"$16.0 \pm 0.0$", r"$4.00 \pm 0.00$"],
    ]


def test_the_least_is_found_among_the_policies_on_one_task(sweep):
    vary = {"wait": [2, 9], "max_cycles": [1, 3]}
    options = {name: OPTIONS[name] for name in ("problem", "graph")}
    table = table_of(sweep, policies=[Late, Stubborn], vary=vary, options=options, seeds=1)
    assert table[2:] == [
        ["Late", "1", r"$\mathbf{4.00}$", r"$\mathbf{4.00}$"],
        ["Late", "3", r"$\mathbf{8.00}$", r"$\mathbf{12.0}$"],
        ["Stubborn", "1", r"$\mathbf{4.00}$", r"$\mathbf{4.00}$"],
        ["Stubborn", "3", "$12.0$", r"$\mathbf{12.0}$"],
    ]


def test_policies_with_values_of_their_own_share_an_axis(sweep, drawn):
    policies = {"a": Late, "b": Late, "c": Late}
    vary = {"a.wait": [1, 2], "b.wait": [2, 4]}
    table = table_of(sweep, policies=policies, vary=vary, seeds=1, plot="p.svg")
    assert [row[:3] for row in table] == [
        ["policy", "wait", "group regret"],
        ["a", "1", "$4.00$"],
        ["a", "2", "$8.00$"],
        ["b", "2", "$8.00$"],
        ["b", "4", "$16.0$"],
        ["c", "", r"$\mathbf{0}$"],
    ]
    assert lines(drawn[0]) == [[1, 4, 2, 8], [2, 8, 4, 16], [0, 0, 1, 0]]


def test_a_formula_that_matplotlib_lacks_goes_to_latex_and_the_plot_says_so(sweep):
    with pytest.warns(UserWarning, match="Matplotlib cannot draw"):
        rows = table_of(sweep, plot="p.svg", labels={"=stubborn": r"$\textstyle\sum$"})
    assert rows[-1][0] == r"$\textstyle\sum$"


def test_a_plot_draws_a_command_that_matplotlib_knows_by_another_name(sweep, drawn):
    sweep(plot="p.svg", title=r"$\gamma \le \left| x \right|$")
    assert drawn[0].get_suptitle() == r"$\gamma \leq \left| x \right|$"


@pytest.mark.full
def test_a_baseline_has_one_look_in_every_picture(runner, drawn):
    for policies in (
        ["ucb1", "random"],
        {"Mine": Stubborn, "Chance": "random", "U": "ucb1(beta=2)"},
    ):
        leaderboard.run(None, policies, options=OPTIONS, seeds=1, plot="p.svg", runner=runner)
    first, second = ([(x.get_color(), x.get_marker()) for x in d.axes[0].lines] for d in drawn)
    assert first == second[:0:-1]
    assert len({colour for colour, _ in second}) == 3


def test_a_metric_that_no_policy_reported_gets_the_nearest_name(sweep):
    with pytest.raises(ValueError, match="Did you mean 'left'"):
        sweep(plot="p.png", metric="lefts")


def test_a_label_for_nothing_gets_the_nearest_name(sweep):
    with pytest.warns(UserWarning, match="Did you mean 'wait'"):
        sweep(labels={"wiat": "Delay"})


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({"Gate": "Ours"}, {"Gate(cut=2,k=a)": "Ours"}),
        ({"code/gate.py:Gate(k=a, cut=2.0)": "Ours"}, {"Gate(cut=2,k=a)": "Ours"}),
        ({"ucb1": "UCB"}, {"ucb1": "UCB", "ucb1(beta=2)": "UCB (beta=2)"}),
        ({"ucb1(beta=2)": "Bold", "ucb1": "UCB"}, {"ucb1": "UCB", "ucb1(beta=2)": "Bold"}),
        ({1.0: "one", "true": "yes", "path:2": "P"}, {"1": "one", "True": "yes", "path:2": "P"}),
    ],
)
def test_a_label_matches_its_policy_whatever_the_parameters(given, expected):
    policies = ["Gate(cut=2,k=a)", "ucb1", "ucb1(beta=2)", "naive-averaging-ucb1", "odd (name"]
    assert labels.match(given, policies, ["1", "True", "path:2", "cycle:2"]) == expected


def test_traffic_is_drawn_over_the_rounds_and_a_silent_policy_needs_none(sweep, drawn):
    sweep([Stubborn, "random"], vary={}, metric="messages", against="rounds", plot="p.svg")
    assert [line[1::2] for line in lines(drawn[0])] == [[0, 2, 4, 6, 8, 10], [0] * 6]
    assert drawn[0].axes[0].get_ylabel() == "messages"


def test_a_colour_stands_for_a_policy_only_if_several_have_several_lines(sweep, drawn):
    sweep(plot="p.svg", against="rounds")
    assert len({line.get_color() for line in drawn[0].axes[0].lines}) == 3
    sweep({"a": Late, "b": Late}, plot="p.svg", against="rounds")
    one, other, third, _ = drawn[1].axes[0].lines
    assert one.get_color() == other.get_color() != third.get_color()
    assert one.get_linestyle() != other.get_linestyle() and one.get_marker() != other.get_marker()


def test_an_edited_output_is_kept_unless_forced(sweep):
    sweep(csv="r.csv")
    ours = Path("r.csv").read_text()
    Path("r.csv").write_text(ours + "mine")
    with pytest.raises(ValueError, match="--force"):
        sweep(csv="r.csv")
    sweep(csv="r.csv", force=True)
    assert Path("r.csv").read_text() == ours


def test_a_pdf_has_the_size_and_labels_asked_for_and_no_type_3_font(sweep, drawn):
    given = {"_late $x$": "Ours", "wait": r"$\tau$"}
    wanted = {"plot": "p.pdf", "size": (3, 2.5), "title": "", "ylabel": "Loss", "labels": given}
    sweep(**wanted)
    pdf, (axes,) = Path("p.pdf").read_bytes(), drawn[0].axes
    assert re.search(rb"/MediaBox \[ 0 0 216 180 \]", pdf)
    assert b"/Type3" not in pdf and b"/FontFile2" in pdf
    assert (drawn[0].get_suptitle(), axes.get_xlabel(), axes.get_ylabel()) == (
        "",
        r"$\tau$",
        "Loss",
    )
    assert [t.get_text() for t in drawn[0].legends[0].get_texts()] == ["Ours", "=stubborn"]
    sweep(**wanted)
    assert Path("p.pdf").read_bytes() == pdf


def test_the_users_style_is_respected(sweep, drawn):
    cycle = mpl.rcsetup.cycler(color=["#123456", "#654321"])
    style = {
        "axes.prop_cycle": cycle,
        "font.size": 7,
        "lines.linewidth": 3,
        "figure.figsize": (5, 4),
    }
    with mpl.rc_context(style):
        sweep(plot="p.svg", against="rounds")
    (axes,) = drawn[0].axes
    assert [(line.get_color(), line.get_linewidth()) for line in axes.lines[:2]] == [
        ("#123456", 3),
        ("#654321", 3),
    ]
    assert (axes.xaxis.label.get_size(), *drawn[0].get_size_inches()) == (7, 5, 4)
    assert not any(line.get_visible() for line in axes.get_xgridlines())


@pytest.mark.full
def test_graphs_that_look_alike_get_a_line_each(runner, drawn):
    vary = {"graph": [nx.path_graph(4), nx.star_graph(3)]}
    wanted = {"options": {"max_cycles": 2}, "seeds": 1, "plot": "p.svg", "against": "rounds"}
    leaderboard.sweep("clusters-v0", Stubborn, vary=vary, runner=runner, **wanted)
    assert len({t.get_text() for t in drawn[0].legends[0].get_texts()}) == 2


def test_the_graph_shows_each_agents_share_of_playing_alone(runner, monkeypatch):
    shares, draw = [], heat_maps.agent_shares
    monkeypatch.setattr(heat_maps, "agent_shares", lambda *a: shares.append(a[0][0][2]) or draw(*a))
    frame = leaderboard.run(
        None, [Stubborn], options=OPTIONS, seeds=3, graph_plot="g.png", runner=runner
    )
    alone = np.mean(list(frame[frame.policy == "kernel-ucb"].regret_by_agent), axis=0)
    assert list(shares[0]) == pytest.approx([5 / alone[0], 15 / alone[1]])
    assert Path("g.png").read_bytes().startswith(b"\x89PNG")


def test_tiny_numbers_keep_their_digits():
    assert text.plus_minus(1.234e-9, 5e-11) == "1.23e-09 ± 5.00e-11"
    assert text.plus_minus(0, 2e-9) == "0.00e+00 ± 2.00e-09"
    assert [text.number(x) for x in (0.000123, -0.0000123)] == ["0.000123", "-1.23e-05"]


def test_a_logarithmic_axis_has_a_place_for_zero_and_a_huge_value_a_short_label(sweep, drawn):
    vary = {"wait": [0, 1, 1e9]}
    options = OPTIONS | {"max_cycles": 40}
    shown = {"plot": "p.svg", "against": "regret", "size": (5.5, 3)}
    sweep({"a long name for a policy": Late}, vary=vary, options=options, seeds=1, **shown)
    (axes,), (legend,) = drawn[0].axes, drawn[0].legends
    assert list(axes.get_xticks()[:4]) == [0, 1, 10, 100]
    assert [note.get_text() for note in axes.texts] == ["0", "1", "1e+09"]
    assert legend.get_window_extent().y1 < axes.get_window_extent().y0
