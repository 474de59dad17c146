"""What the printed table says of gaps, of short episodes and of a protocol's traffic."""

import csv
import json
import re
from pathlib import Path

import numpy as np
import pytest

import coopenv
import leaderboard

TINY = ["--set", "max_cycles=4", "--seeds", "2", "--workers", "1"]
PROTOCOL = """
import numpy as np
import coopenv

class Server:
    def __init__(self, briefing, rng, threshold=1): ...
    def talk(self, packets):
        return []

class Client:
    '''Uploads three numbers in every threshold-th round.'''
    server = Server
    def __init__(self, briefing, index, rng, threshold=1):
        self.threshold, self.round = threshold, 0
    def talk(self, observation, packets):
        self.round += 1
        due = self.round % self.threshold == 0
        return [coopenv.Packet(to=coopenv.SERVER, data=np.ones(3))] * due
    def act(self, observation):
        return 0
"""


def line_of(name, printed):
    return re.sub(" +", " ", next(row for row in printed.splitlines() if row.startswith(name)))


def test_one_file_plots_regret_against_numbers_sent_as_a_threshold_varies(write, fixed, command):
    write("protocol.py", PROTOCOL)
    write(
        "e.toml",
        f"""
        task = "opposites-v0"
        policy = ["protocol.py:Client", "{fixed}", "kernel-ucb"]
        against = "scalars"
        plot = "p.svg"
        [set]
        server = true
        [vary]
        threshold = [1, 2, 9]
        """,
    )
    rows = json.loads(command("sweep", "--config", "e.toml", *TINY, "--json").stdout)["results"]
    # Two clients send 4, 2 or no packets, each billed as its 3 numbers and 2 more.
    assert [row["against"] for row in rows[:3]] == [40, 20, 0]
    assert [(row["policy"], row["varied"]) for row in rows[3:]] == [
        ("Fixed", {}),
        ("kernel-ucb", {}),
    ]
    for words in ("Client, by threshold", "Fixed", "numbers sent in an episode"):
        assert words in Path("p.svg").read_text()


def test_describe_shows_a_server_only_where_there_is_one(command):
    words = ["describe", "opposites-v0", *TINY[:2]]
    printed = command(*words, "--set", "server=true").stdout
    assert line_of("server", printed).startswith("server yes")
    assert line_of("exchanges", printed).startswith("exchanges 10,000")
    assert "exchanges" not in command(*words).stdout


def test_a_diagnostics_gaps_are_counted(write, fixed, command):
    write(
        "gaps.py",
        """
        from fixed import Fixed
        class Late(Fixed):
            rounds = 0
            def act(self, observation):
                self.rounds += 1
                return 0
            def diagnostics(self):
                return {"x": None if self.rounds == 1 else 5.0}
        class Early(Late):
            def diagnostics(self):
                return {"x": None if self.rounds == 4 else 5.0}
        """,
    )
    policies = [f"--policy={name}" for name in ("gaps.py:Late", "gaps.py:Early", fixed)]
    printed = command("run", "opposites-v0", *policies, "--metric", "x", *TINY).stdout
    assert line_of("Late", printed).startswith("Late 5.00 ± 0.00 ")
    assert line_of("Early", printed).startswith("Early none (0 of 2 seeds)")
    assert "No value of x was recorded for Fixed." in printed


def test_episodes_that_end_early_count_with_their_own_ends(write, fixed, command):
    write(
        "early.py",
        """
        import coopenv
        from pettingzoo.utils import BaseParallelWrapper
        class Stop(BaseParallelWrapper):
            def reset(self, seed=None, options=None):
                self.left, result = 1 + 2 * seed, self.env.reset(seed=seed)
                self.agents = list(self.env.agents)
                return result
            def step(self, actions):
                self.left -= 1
                self.agents = self.agents if self.left else []
                return self.env.step(actions)
        def make_env(**options):
            return Stop(coopenv.make("opposites-v0", **options))
        """,
    )
    printed = command("run", "early.py:make_env", "--policy", fixed, *TINY).stdout
    assert float(line_of("Fixed", printed).split()[1]) == pytest.approx(0.6 * (1 + 3) / 2)
    assert "Episodes ended after 1 to 3 rounds." in printed


def test_a_mean_over_some_agents_says_how_many(write, command):
    write(
        "one.py",
        """
        class One:
            def __init__(self, briefing, index, rng):
                self.index = index
            def act(self, observation):
                return 0
            def diagnostics(self):
                return {} if self.index else {"x": 1.0}
        """,
    )
    outputs = ["--metric", "x", "--csv", "r.csv", "--latex", "t.tex", "--plot", "p.svg"]
    printed = command("run", "armed-v0", "--policy", "one.py:One", *outputs, *TINY).stdout
    assert line_of("One", printed).startswith("One 1.00 ± 0.00 (1 of 16 agents)")
    assert all("(1 of 16 agents)" in Path(name).read_text() for name in ("t.tex", "p.svg"))
    assert [row["x_agents"] for row in csv.DictReader(Path("r.csv").read_text().splitlines())] == [
        "1",
        "1",
    ]


def test_simple_regret_needs_no_fixed_arms_where_the_optimum_is_stated(runner):
    problem = coopenv.FunctionProblem(
        lambda x, z: x[0], contexts=np.eye(2), arms=lambda rng: np.full((2, 1), 0.25), optimum=1
    )
    options = {"problem": problem, "max_cycles": 3}
    runs = leaderboard.run(
        None, "random", options=options, seeds=1, metric="simple_regret", runner=runner
    )
    assert list(runs.simple_regret) == [0.75]


def test_a_policy_that_does_not_fit_is_told_the_flag_and_the_others_run(write, fixed, command):
    write(
        "big.py",
        """
        from fixed import Fixed
        class Big(Fixed):
            def act(self, observation):
                raise MemoryError("This needs 4,000 GB of memory. Ask for features=70.")
        """,
    )
    result = command("run", "opposites-v0", "--policy", "big.py:Big", "--policy", fixed, *TINY)
    assert result.exit_code == 1 and line_of("Fixed", result.stdout).startswith("Fixed 2.40 ")
    assert "--policy 'big.py:Big(features=70)'" in result.stdout


def test_a_tasks_own_metric_is_shown_as_regret_is(write, fixed, command):
    write(
        "own.py",
        """
        import numpy as np
        import coopenv
        class Coins:
            num_arms = arm_dim = 2
            facts = coopenv.Facts(action_kernel=coopenv.Linear())
            def draw(self, graph, rng):
                return self
            def decision_sets(self, rng):
                return np.tile(np.eye(2), (2, 1, 1)), np.tile([0.2, 0.8], (2, 1))
            def rewards(self, means, rng):
                return means
            def metrics(self, episode, reports):
                return {"played": 3 * len(episode.regret), "seed": 9}
        def make_env(**options):
            return coopenv.make(problem=Coins(), graph="path:2", **options)
        """,
    )
    words = ["run", "own.py:make_env", "--policy", fixed, "--policy", "kernel-ucb", *TINY]
    report = command(*words, "--metric", "played", "--against", "seed", "--json").stdout
    row = json.loads(report)["results"][0]
    assert (row["value"], row["value_share"], row["against"]) == (12, 1, 9)


def test_if_every_run_fails_the_failure_is_shown_whatever_the_metric(write, command):
    write("bad.py", "class Bad:\n def __init__(s, b, i, r): 1 / 0\n act = diagnostics = None")
    result = command("run", "opposites-v0", "--policy", "bad.py:Bad", "--metric", "x", *TINY)
    assert result.exit_code == 1 and "ZeroDivisionError" in result.stderr
    assert line_of("Bad", result.stdout).startswith("Bad failed")
