"""A user's table, as the commands read it and tell of it."""

import json
import re
import shlex

import networkx as nx
import pytest

import coopenv
from leaderboard.flags.keywords import as_flags

TABLE = ["--table", "t.csv", "--agent", "lab", "--reward", "y"]
LOW = """
class Low:
    def __init__(self, briefing, index, rng): ...
    def act(self, observation):
        return int(observation["arms"][:, 0].argmin())
"""


@pytest.mark.parametrize(
    ("period", "regret"),
    # On day d the low dose loses d. January's mean is 2, and February has only day 10.
    [("", 1 + 3 + 10), ('period = "M"', 2 + 10)],
)
def test_a_time_column_makes_the_rounds_in_an_experiments_file(period, regret, write, command):
    days = {"2024-01-01": 1, "2024-01-03": 3, "2024-02-10": 10}
    rows = [f"A,{day},{dose},{dose * d}" for day, d in days.items() for dose in (0, 1)]
    write("t.csv", "\n".join(["lab,day,dose,y", *rows]))
    write("low.py", LOW)
    write("e.toml", f'time = "day"\n{period}')
    words = [*TABLE, "--policy", "low.py:Low", "--seeds", "1", "--config", "e.toml"]
    report = json.loads(command("run", *words, "--workers", "1", "--json").stdout)
    assert report["results"][0]["regret"] == pytest.approx(regret)
    again = json.loads(command("run", "--config", report["config"], "--reuse", "--json").stdout)
    assert again["results"] == report["results"]


def test_a_period_may_be_a_number(write, command):
    write("t.csv", "lab,t,dose,y\n" + "".join(f"A,{t // 2},{t % 2},{t}\n" for t in range(12)))
    facts = command("describe", *TABLE, "--time", "t", "--period", "2", "--json").stdout
    assert json.loads(facts)["rounds"] == 3


def test_run_and_describe_say_what_was_made_of_the_table(write, command):
    write("t.csv", "lab,dose,[b]salt,y\nA,1,x,1\nA,2,z,2\nB,1,x,3\nB,2,z,5\n")
    problem = coopenv.TableProblem.read("t.csv", "lab", "y")
    account = problem.describe(nx.complete_graph("AB"))
    assert "[b]salt" in account
    words = [*TABLE, "--set", "max_cycles=1", "--policy", "random"]
    runs = [*words, "--seeds", "1", "--workers", "1"]
    assert command("run", *runs).stderr.startswith(account)
    assert account in command("describe", *words).stdout
    assert json.loads(command("run", *runs, "--json").stdout)["table"] == account
    varied = command("sweep", *runs, "--vary", "graph=path:2,complete:2", "--json")
    assert json.loads(varied.stdout)["table"] == problem.describe()


@pytest.mark.parametrize(
    ("keyword", "typed"),
    [
        ("log=['dose rate']", """--table-set "log=['dose rate']\""""),
        ("log=['$']", """--table-set 'log=['"'"'$'"'"']'"""),
        ("features=['a b', 'c']", '--features "a b,c"'),
        ("features=[...]", "--features"),
        ("period='1h'", "--period 1h"),
        ("other=1", "`other=1`"),
    ],
)
def test_a_hint_is_spelled_as_a_shell_takes_it(keyword, typed):
    flags = {"log": "--table-set", "features": "--features", "period": "--period"}
    assert as_flags(f"Pass `{keyword}`.", flags) == f"Pass {typed}."


def test_the_flag_that_an_error_names_settles_the_matter(write, command):
    rows = (f"A,0{day}/0{month}/2024,{day},{month}" for month in (1, 2) for day in (3, 4))
    write("t.csv", "\n".join(["lab,when,dose,y", *rows]))
    words = ["describe", *TABLE, "--time", "when", "--period", "M"]
    hint = re.search(r'--table-set "time_format=.*?"', command(*words).stderr)[0]
    settled = command(*words, *shlex.split(hint), "--json")
    assert (settled.exit_code, json.loads(settled.stdout)["rounds"]) == (0, 2)
