import json
import tomllib
from pathlib import Path

import pytest

import coopenv
import leaderboard

CLAIMS = sorted((Path(__file__).parents[2] / "docs/claims").glob("*.toml"))
EXPERIMENT = """
task = "opposites-v0"
policy = ["fixed:Fixed"]
seeds = 1
csv = "rows.csv"

[set]
max_cycles = 5
graph = "two, linked.edges"

[vary]
policy.arm = [0, 1]
"""


@pytest.fixture
def experiment(fixed, write):
    write("paper/a.toml", EXPERIMENT)
    write("paper/two, linked.edges", "0 1\n")
    Path("fixed.py").rename("paper/fixed.py")
    return "paper/a.toml"


@pytest.fixture
def sweep(command):
    return lambda *words: json.loads(command("sweep", *words, "--workers", "1", "--json").stdout)


def regrets(report):
    return [round(row["regret"], 6) for row in report["results"]]


@pytest.mark.full
def test_paths_are_relative_to_the_file_and_the_output_folder_makes_the_result_again(
    experiment, sweep, command, monkeypatch
):
    first = sweep("--config", experiment, "--set", "max_cycles=10", "--out", "deep/out")
    assert (regrets(first), first["csv"]) == ([6, 6], "paper/rows.csv")
    saved, picture = Path(first["config"]).absolute(), Path(first["plot"]).absolute()
    before = saved.read_text(), picture.read_bytes()
    assert tomllib.loads(before[0])["set"]["graph"] == "../../paper/two, linked.edges"
    picture.unlink()
    monkeypatch.chdir("deep")
    assert regrets(sweep("--config", "out/rows.toml")) == [6, 6]
    assert (saved.read_text(), picture.read_bytes()) == before
    assert sweep("--config", "out/rows.toml", "--seeds", "2")["config"] == "out/rows-again.toml"
    assert saved.read_text() == before[0]


@pytest.mark.full
def test_a_flag_overrides_what_the_file_says_in_other_words(experiment, sweep):
    words = ["--vary", "task.max_cycles=1,2", "--vary", "policy.arm=1", "--graph", "path:2"]
    assert regrets(sweep("--config", experiment, *words)) == [0.6, 1.2]


@pytest.mark.full
def test_a_file_of_the_users_is_never_replaced(experiment, sweep, write):
    write("out/rows.toml", "mine = true")
    assert sweep("--config", experiment, "--out", "out")["config"] == "out/rows-again.toml"
    assert Path("out/rows.toml").read_text() == "mine = true"


def test_values_read_as_they_do_on_a_command_line(write):
    text = """
    first_seed = 3
    seeds = 2
    policy = "ucb1(beta=2)"
    size = [3, 2.5]
    [set]
    gamma = "none"
    clip = [0, 1.5]
    hide_contexts = true
    [vary]
    task.told_kernel = ["RBF(1)", "Matern(2, nu=1.5)"]
    activity = [0.5, [0.1, 0.2]]
    attack = ["flip", "a,b"]
    [label]
    "ucb1(beta=2)" = "a = b, c"
    """
    Path("a.toml").write_text(text, encoding="utf-8-sig", newline="\r\n")
    found = leaderboard.read_config("a.toml")
    assert (found["policies"], list(found["seeds"])) == (["ucb1(beta=2)"], [3, 4])
    assert found["options"] == {"gamma": None, "clip": [0, 1.5], "hide_contexts": True}
    assert found["vary"] == {
        "task.told_kernel": [coopenv.RBF(1), coopenv.Matern(2, nu=1.5)],
        "activity": [0.5, [0.1, 0.2]],
        "attack": ["flip", "a,b"],
    }
    assert (found["size"], found["labels"]) == ((3, 2.5), {"ucb1(beta=2)": "a = b, c"})


def test_a_backslash_in_double_quotes_stays_a_backslash(write):
    write(
        "a.toml",
        r"""
    title = "$\nu$, $\rho$, $\frac12$"
    policy = """
        + '"""ucb1(\n    beta=2)"""'
        + r"""
    [label]
    beta = "$\beta \times \\tau$"
    """,
    )
    with pytest.warns(UserWarning, match="single quotes"):
        found = leaderboard.read_config("a.toml")
    assert found["title"] == r"$\nu$, $\rho$, $\frac12$"
    assert found["labels"] == {"beta": r"$\beta \times \tau$"}
    assert found["policies"] == ["ucb1(\nbeta=2)"]


def test_a_file_may_choose_the_start_method(write):
    write("e.toml", 'start-method = "spawn"')
    assert leaderboard.read_config("e.toml")["runner"].start_method == "spawn"


def test_a_name_may_have_dots(write):
    write("a.toml", '[vary]\nucb1.beta = [0.5]\n[label]\n0.5 = "half"\ng.v2.edges = "Ours"')
    found = leaderboard.read_config("a.toml")
    assert found["labels"] == {"0.5": "half", "g.v2.edges": "Ours"}
    assert found["vary"] == {"ucb1.beta": [0.5]}


def test_every_path_is_relative_to_the_file(write):
    write("p/t.csv", "lab\tdose\ty\na\t1\t1\na\t2\t3\nb\t1\t5\nb\t2\t2\n")
    write("p/z.csv", "lab\theight\na\t1\nb\t2\n")
    write("z.csv", "This is another file")
    text = r"""
    table = "t.csv"
    agent = "lab"
    reward = "y"
    csv = 2024
    [table-set]
    contexts = "z.csv"
    delimiter = "\t"
    [set]
    graph = "'a b.edges'"
    [vary]
    task = "m.py:f, m.py:g"
    """
    write("p/a.toml", text)
    found = leaderboard.read_config("p/a.toml")
    assert (found["csv"], found["options"]["graph"]) == (Path("p/2024"), "p/a b.edges")
    assert found["vary"] == {"task": ["p/m.py:f", "p/m.py:g"]}
    # Release 0.1 wrote the path of the contexts as it was typed.
    Path("p/z.csv").replace("z.csv")
    assert "problem" in leaderboard.read_config("p/a.toml")["options"]


@pytest.mark.full
def test_python_runs_the_same_file(experiment, runner):
    frame = leaderboard.sweep(**leaderboard.read_config(experiment) | {"runner": runner})
    assert list(frame.regret) == pytest.approx([3, 3])
    assert len(Path("paper/rows.csv").read_text().splitlines()) == 3


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("seedz = 3", "Did you mean 'seeds'"),
        ("[sets]\ngamma = 1", "Did you mean 'set'"),
        ("# Nothing yet.", "sets nothing"),
        ("[set]\ngamma = ''", "gamma in [set] is empty"),
        ("seeds = 2.5", "seeds should be a valid integer"),
        ("seeds = true", "seeds cannot be true"),
        ("seeds = [1, 2]", "seeds should be a valid integer"),
        ("log = 'maybe'", "log should be a valid boolean"),
        ("policy = []", "policy cannot be []"),
        ("set = 'gamma=1'", "set must be a table"),
        ("per-agent = true\nper_agent = false", "given twice"),
        ("csv = true", "csv cannot be true; it takes FILE"),
        ("title = false", "title cannot be false"),
        ("policy = [true]", "policy should be a valid string"),
        ("[label]\ngamma = false", "gamma in [label] must be a text"),
        (r'title = "$\gamma$"', "single quotes"),
        ("task = clusters-v0", "not valid TOML"),
        ("log = true\nseeds =\xa01", r"(at line 2, column 8): 'seeds =\xa01'"),
        ("[vary]\ngamma = [1, 2]", "give it to coopenv sweep"),
    ],
)
def test_a_bad_file_is_one_message_that_names_it(text, cause, write, command):
    write("bad.toml", text)
    result = command("run", "--config", "bad.toml")
    assert (result.exit_code, result.stdout) == (2, "")
    assert "bad.toml" in result.stderr and cause in result.stderr


def test_every_figure_of_the_claims_has_its_file():
    page = (CLAIMS[0].parent.with_suffix(".md")).read_text("utf-8")
    assert page.count("](images/") == len(CLAIMS)
    for path in CLAIMS:
        assert tomllib.loads(path.read_text())["plot"] == f"../images/{path.stem}.png"
        assert f"(images/{path.stem}.png)" in page and f"(claims/{path.name})" in page


@pytest.mark.full
@pytest.mark.parametrize("path", CLAIMS, ids=lambda path: path.stem)
def test_each_claims_experiment_runs_in_a_short_form(path, sweep):
    short = ["--seeds", "1", "--set", "max_cycles=3", "--plot", "short.png"]
    report = sweep("--config", str(path), *short)
    assert report["plot"] == "short.png"
    assert {row["status"] for row in report["results"]} <= {"ok", "skipped"}
