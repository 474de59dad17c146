import json
import subprocess
import sys
from pathlib import Path

import pytest
import typer

import baselines
import coopenv
import leaderboard
from leaderboard.cli import app

SMALL = ["--set", "max_cycles=5", "--seeds", "2", "--workers", "1"]


def test_run_prints_regret_its_share_and_messages_and_saves_a_plot(fixed, command):
    words = ["run", "opposites-v0", "--policy", fixed, "--policy", "kernel-ucb", *SMALL]
    report = json.loads(command(*words, "--first-seed", "7", "--json").stdout)
    mine, independent = report["results"]
    assert report["seeds"] == [7, 8]
    assert mine["regret"] == pytest.approx(3)
    assert mine["share"] == pytest.approx(3 / independent["regret"])
    assert Path(report["plot"]).read_bytes().startswith(b"\x89PNG")
    table = command(*words, "--first-seed", "7").stdout
    line = next(line for line in table.splitlines() if line.startswith("Fixed"))
    assert line.split()[1:5] == ["3.00", "±", "0.00", f"{mine['share']:.2f}"]
    assert line.split()[-2] == "10"


def test_run_takes_a_table_its_contexts_and_a_graph(write, command):
    write("t.csv", "lab,dose,note,yield\na,1,x,10\na,2,y,30\nb,1,z,50\nb,2,w,20\n")
    write("z.csv", "lab,height\na,1\nb,2\n")
    write("g.csv", "from,to\nb,a\n")
    write(
        "low.py",
        """
        class Low:
            def __init__(self, briefing, index, rng): ...
            def act(self, observation):
                return int(observation["arms"][:, 0].argmin())
        """,
    )
    table = ["--table", "t.csv", "--agent", "lab", "--reward", "yield", "--features", "dose"]
    more = ["--contexts", "z.csv", "--graph", "g.csv", "--table-set", "noise=0.5"]
    result = command("run", *table, *more, "--policy", "low:Low", *SMALL, "--json")
    assert json.loads(result.stdout)["results"][0]["regret"] == pytest.approx(5 * (30 - 10))
    facts = json.loads(command("describe", *table, "--json").stdout)
    assert (facts["agents"], facts["edges"], facts["num_arms"]) == (2, 1, 2)


def test_sweep_varies_graphs_and_reports_what_a_policy_skips(command):
    policies = ["--policy", "eager-kernel-ucb", "--policy", "ucb1"]
    vary = ["--vary", "graph=path:3,complete:3", "--set", "gamma=1"]
    result = command("sweep", "clusters-v0", *vary, *policies, *SMALL, "--plot", "to/p.svg")
    rows = [line.split() for line in result.stdout.splitlines() if line.startswith("eager")]
    assert [(row[1], row[-2]) for row in rows] == [("path:3", "20"), ("complete:3", "30")]
    assert "ucb1 was skipped" in result.stdout
    assert result.exit_code == 0
    assert "complete:3" in Path("to/p.svg").read_text()


@pytest.mark.full
def test_json_is_alone_on_stdout_whatever_the_policy_prints(write):
    write(
        "loud.py",
        """
        import os
        print("imported"), os.write(1, b"from compiled code")
        class Loud:
            def __init__(self, briefing, index, rng): ...
            def act(self, observation):
                print("thinking"), os.write(1, b"from compiled code")
                return 0
        """,
    )
    words = ["run", "opposites-v0", "--policy", "loud:Loud", *SMALL, "--json"]
    done = subprocess.run([sys.executable, "-m", "leaderboard", *words], capture_output=True)
    assert json.loads(done.stdout)["results"][0]["regret"] == pytest.approx(3)
    assert b"thinking" in done.stderr


def test_version_is_the_packages(command):
    assert command("--version").stdout == f"coopenv {coopenv.__version__}\n"


def test_every_command_and_flag_has_help_in_whole_sentences():
    commands = typer.main.get_command(app).commands
    helps = {(name, p.name): p.help for name, c in commands.items() for p in c.params}
    helps |= {name: c.help for name, c in commands.items()}
    assert len(helps) > 100
    assert [name for name, text in helps.items() if not (text or "").endswith(".")] == []


@pytest.mark.parametrize("name", ["run", "bench", "verify", "leaderboard"])
def test_the_help_shows_no_python_type(name, command):
    shown = command(name, "--help").stdout
    assert "--help" in shown and not set("<{") & set(shown)


def test_list_names_every_task_and_baseline(command):
    words = set(command("list").stdout.split())
    assert {*coopenv.task_ids(), *baselines.policy_ids()} <= words
    assert [
        t["id"] for t in json.loads(command("list", "--json").stdout)["tasks"]
    ] == coopenv.task_ids()


def test_describe_gives_the_bounds_quantities(command):
    words = ["describe", "unrelated-v0", "--graph", "path:4", "--set", "gamma=1", *SMALL[:2]]
    facts = json.loads(command(*words, "--json").stdout)
    assert (facts["diameter"], facts["clique_cover_size"], facts["similarity_rank"]) == (3, 2, 4)
    assert facts["information_gain"] > 0
    text = command("describe", "hidden-v0", *SMALL[:2], "--seed", "3").stdout
    for phrase in ("an upper bound on the minimum", "hidden by the task", "kernel-ucb", "seed 3"):
        assert phrase in text


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("run clusters", "Did you mean 'clusters-v0'"),
        ("run --policy kernel-ubc", "Did you mean 'kernel-ucb'"),
        ("run --policy ucb1(betta=1)", "Did you mean 'beta'"),
        ("run --policy fixed.py:Fixd", "Did you mean 'Fixed'"),
        ("run --policy fixed.py:Fixed(arn=1)", "Did you mean 'arm'"),
        ("run --policy fixed.py", "Name the class too"),
        ("run --policy gone.py:P", "no file gone.py"),
        ("run --policy gone:P", "No module named 'gone'"),
        ("run --policy broken.py:P", "broken.py, line 2"),
        ("run --policy syntax:P", "SyntaxError"),
        ("run --policy collections:Counter", "needs reset"),
        ("run --set gamma", "NAME=VALUE"),
        ("run --set gamma=-1", "gamma must be"),
        ("run --set max_cycles=100000000000", "GB of memory"),
        ("run --policy triggered-kernel-ucb --set messaging=always", "needs an env made with"),
        ("run --graph gone.csv", "gone.csv"),
        ("run --table gone.csv --agent a --reward r", "gone.csv"),
        ("run --table gone.csv", "needs --agent and --reward"),
        ("run --table t.csv --agent a --reward r --table-set nose=1", "Did you mean 'noise'"),
        ("run --agent a", "--agent needs --table"),
        ("run --seeds 0", "seeds must be"),
        ("run --first-seed -1", "seed must be"),
        ("run --workers 0", "workers must be"),
        ("run --start-method spwan", "Did you mean 'spawn'"),
        ("run --timeout 0", "timeout must be"),
        ("run --plot a.doc", "picture format"),
        ("run --out fixed.py", "fixed.py"),
        ("run opposites-v0 --policy fixed:Fixed --metric regrte", "Did you mean 'regret'"),
        ("run clusters-v0 --metric simple_regret", "needs fixed arms"),
        ("run opposites-v0 --size 3", "a width and a height"),
        ("run opposites-v0 --size 300x200", "in inches"),
        ("run opposites-v0 --csv a --latex a", "the same path"),
        ("run opposites-v0 --policy kernel-ucb --graph-plot g.png", "here there are 0"),
        ("run --config gone.toml", "gone.toml"),
        ("sweep --policy ucb1 --vary ubc1.beta=1,2", "Did you mean 'ucb1'"),
        ("sweep --policy ucb1 --vary ucb1.bta=1,2", "Did you mean 'beta'"),
        ("sweep", "Say what to vary"),
        ("sweep --policy random --vary gamma=1,2 --against mesages", "Did you mean 'messages'"),
        ("bench", "Name a policy"),
        ("verify", "Name an entry"),
        ("bench random --plot a.doc", "picture format"),
        ("bench random --suite frontier-v0 --save e.json", "withdrawn"),
        ("bench fixed.py:Fixed --csv fixed.py --force", "an input too"),
        ("run --graph fixed.py --csv fixed.py --force", "an input too"),
        ("run --graph-set piece=3", "needs --graph"),
        ("bench random --task large-v0", "Unknown task of the suite"),
        ("bench random --seeds 21", "has 20 seeds"),
        ("bench random --save .", "is a folder"),
        ("bench random --save fixed.py", "left alone"),
        ("bench fixed:Fixed --vary arm=0,1", "needs tune"),
        ("tune fixed:Fixed", "Say which settings"),
        ("tune fixed:Fixed --vary arm=0,1,2,3", "1 to 3 settings"),
        ("verify gone.json", "no file gone.json"),
        ("describe clusters-v0 --policy ucb1", "cannot play this task"),
        ("leaderboard", "no entries"),
    ],
)
def test_bad_input_is_one_message_before_any_run(words, cause, fixed, write, command):
    write("broken.py", "x = 1\nraise KeyError('oops')")
    write("syntax.py", "def")
    result = command(*words.split())
    assert (result.exit_code, result.stdout) == (2, "")
    assert cause in result.stderr
    assert "Traceback" not in result.stderr
    assert "to do" not in result.stderr


def test_graph_set_settles_a_first_row_that_may_be_a_header(write, command):
    write("g.csv", "x,y\na,b\nb,c\n")
    words = ["describe", "clusters-v0", "--graph", "g.csv", "--set", "max_cycles=1", "--json"]
    refused = command(*words)
    assert refused.exit_code == 2 and "--graph-set header=True" in refused.stderr
    for header, agents in (("true", 3), ("false", 5)):
        facts = json.loads(command(*words, "--graph-set", f"header={header}").stdout)
        assert facts["agents"] == agents
    assert "Did you mean 'header'" in command(*words, "--graph-set", "heder=true").stderr
    assert "--graph-set header=True" in command("describe", "--set", "graph=g.csv").stderr


def test_a_piece_is_cut_from_each_varied_graph_and_its_label_says_so(write):
    write("p/g.edges", "".join(f"{i} {i + 1}\n" for i in range(9)))
    write("p/e.toml", '[graph-set]\npiece = 4\n[vary]\ngraph = ["g.edges", "gnp:12:0.5"]')
    graphs = leaderboard.read_config("p/e.toml")["vary"]["graph"]
    assert [graph.name for graph in graphs] == ["g.edges(piece=4)", "gnp:12:0.5(piece=4)"]
    assert [len(graph) for graph in graphs] == [4, 4]


def test_describe_shows_the_channel_and_what_agents_are_told(command):
    settings = (
        "jitter=2 budget=40 liars=3 attack=lure activity=0.5 privacy=2 clip=(-1,3) drift=0.01"
    )
    settings += " relevant=2 told_kernel=RBF(7) task.noise_scale=0.3 max_cycles=2"
    words = ["describe", "clusters-v0", *(f"--set={item}" for item in settings.split())]
    facts = json.loads(command(*words, "--json").stdout)
    expected = {"jitter": 2, "budget": 40, "liars": 3, "attack": "lure", "activity": 0.5}
    assert facts.items() >= (expected | {"privacy": 2, "drift": 0.01, "relevant": 2}).items()
    assert facts["action_kernel"] == repr(coopenv.RBF(7))
    # Laplace noise of scale 4 / 2 has a variance of 8.
    assert facts["noise_scale"] == pytest.approx((0.3**2 + 8) ** 0.5)
    firsts = {line.split()[0] for line in command(*words).stdout.splitlines() if line.strip()}
    assert firsts >= {*expected, "privacy", "drift", "relevant"}


def test_a_policy_that_reads_no_messages_is_shown_as_needing_none(write, command):
    write("deaf.py", "import fixed\nclass Deaf(fixed.Fixed):\n    reads_messages = False")
    write(
        "fixed.py",
        "class Fixed:\n def __init__(self, briefing, index, rng): ...\n def act(self, o): return 0",
    )
    words = ["run", "opposites-v0", "--policy", "deaf:Deaf", "--policy", "fixed:Fixed", *SMALL]
    rows = json.loads(command(*words, "--json").stdout)["results"]
    assert [(row["messages"], row["reads_messages"]) for row in rows] == [(0, False), (10, True)]
    assert "No messages are needed by Deaf." in command(*words).stdout
    stored = [json.loads(path.read_text()) for path in Path().glob("coopenv-runs/records/*.json")]
    assert [record["messages"] for record in stored] == [10] * 4


def test_a_table_with_no_policy_named_gets_the_one_that_fits_itself(write, command):
    write("t.csv", "lab,dose,yield\na,1,10\na,2,30\nb,1,50\nb,2,20\n")
    words = ["run", "--table", "t.csv", "--agent", "lab", "--reward", "yield", "--json", *SMALL]
    rows = json.loads(command(*words, "--metric", "noise").stdout)["results"]
    assert [(row["policy"], row["status"]) for row in rows[3:]] == [("fitted-kernel-ucb", "ok")]
    assert [row["value"] is not None for row in rows] == [False, False, False, True]
