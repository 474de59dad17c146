"""The user's code is played again, unless they ask for its stored runs."""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

import coopenv
from leaderboard.running import Job, PolicySpec, Runner, Scenario, run_jobs
from leaderboard.running import runner as running

# With WRONG at 1, both agents of opposites-v0 lose 0.6 in each of five rounds.
POLICY = """
import os
import helper

class P:
    def reset(self, briefing, seed):
        with open("plays", "a") as log:
            log.write("x")
        self.wrong = helper.WRONG or int(os.environ.get("WRONG", 0))

    def act(self, observations):
        return {name: abs(int(name[-1]) - self.wrong) for name in observations}
"""
SCRIPT = """
import leaderboard
runner = leaderboard.Runner(workers=1, reuse=True)
runs = leaderboard.run("opposites-v0", [P], seeds=1, options={"max_cycles": 5}, runner=runner)
print(*runs.regret)
"""


def regrets(runner, seeds=2):
    spec, scenario = PolicySpec.of("p.py:P"), Scenario.of("opposites-v0", {"max_cycles": 5})
    runs = run_jobs([Job(spec, scenario, seed) for seed in range(seeds)], runner)
    return [round(run.record.regret, 9) for run in runs]


def plays():
    return len(Path("plays").read_text())


@pytest.fixture
def policy(write):
    write("p.py", POLICY)
    write("helper.py", "WRONG = 0")


def test_a_users_code_is_played_again_and_the_command_names_reuse(policy, monkeypatch, capsys):
    assert regrets(Runner(workers=1)) == [0, 0]
    assert "--reuse" not in capsys.readouterr().err
    monkeypatch.setenv("WRONG", "1")
    assert regrets(Runner(workers=1)) == [6, 6]
    assert "2 of its runs are stored" in (news := capsys.readouterr().err) and "--reuse" in news
    assert regrets(Runner(reuse=True)) == [6, 6]
    assert plays() == 4


def test_reuse_plays_only_what_is_missing_or_edited(policy, runner, write):
    runner = replace(runner, reuse=True)
    assert regrets(runner, seeds=1) == [0]
    assert (regrets(runner), plays()) == ([0, 0], 2)
    write("helper.py", "WRONG = 1")
    assert (regrets(runner), plays()) == ([6, 6], 4)


@pytest.mark.full
def test_a_scripts_class_is_reused_until_it_is_edited(write):
    def regret(source):
        write("study.py", source + SCRIPT)
        return round(float(subprocess.check_output([sys.executable, "study.py"])), 9)

    write("helper.py", "WRONG = 0")
    assert (regret(POLICY), regret(POLICY), plays()) == (0, 0, 1)
    assert (regret(POLICY.replace('"WRONG", 0', '"WRONG", 1')), plays()) == (6, 2)


def test_redo_plays_a_baseline_again(runner):
    job = Job(PolicySpec.of("random"), Scenario.of("opposites-v0", {"max_cycles": 2}), 0)
    inodes = []
    for redo in (False, False, True):
        run_jobs([job], replace(runner, redo=redo))
        inodes.append(Path(f"coopenv-runs/records/{job.key}.json").stat().st_ino)
    assert inodes[0] == inodes[1] != inodes[2]
    with pytest.raises(ValueError, match="reuse or redo"):
        Runner(reuse=True, redo=True)


def test_only_our_own_code_is_reused_unasked(fixed, write):
    def is_ours(policy="kernel-ucb", task="clusters-v0", **options):
        scenario = Scenario.of(task, {"graph": "path:4", **options})
        return Job(PolicySpec.of(policy), scenario, 0).is_ours

    write("task.py", "import coopenv\ndef make(**options): return coopenv.make(**options)")
    write("t.csv", "lab,dose,y\na,1,1\na,2,2\nb,1,3\nb,2,4\n")
    table = coopenv.TableProblem.read("t.csv", agent="lab", reward="y")
    assert is_ours()
    assert is_ours("kernel-ucb(beta=2)", action_kernel=coopenv.RBF(2))
    assert is_ours(task=None, problem=table, graph=None)
    assert not is_ours(fixed)
    assert not is_ours(type("P", (), {"__module__": "__main__", "reset": print, "act": print}))
    assert not is_ours(task="task.py:make")
    assert not is_ours(action_kernel=lambda a, b: a @ b.T)


def test_a_run_with_another_numpy_is_reported_and_not_stored(runner, monkeypatch):
    ours = running.versions() | {"numpy": "0.1"}
    monkeypatch.setattr(running, "versions", lambda: ours)
    job = Job(PolicySpec.of("random"), Scenario.of("opposites-v0", {"max_cycles": 2}), 0)
    with pytest.warns(UserWarning, match=r"A worker has numpy \S+ \(here: 0.1\)"):
        (run,) = run_jobs([job], runner)
    assert (run.record.status, list(Path("coopenv-runs/records").iterdir())) == ("ok", [])
