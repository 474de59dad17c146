import functools
import importlib
import sys

import pytest

import coopenv
from leaderboard.running import Job, PolicySpec, Scenario, run_jobs

# On opposites-v0 agent v's best arm is v, and the other loses 0.6 a round.
TASK = """
import coopenv
from pettingzoo.utils import BaseParallelWrapper

class Steered(BaseParallelWrapper):
    def step(self, actions):
        return self.env.step({name: 1 - int(name[-1]) for name in actions})

def make_env(max_cycles=5, **options):
    '''Every agent is made to play its worse arm.'''
    return Steered(coopenv.make("opposites-v0", max_cycles=max_cycles, **options))
"""


@pytest.fixture
def mine(write, monkeypatch):
    write("mine.py", TASK + "coopenv.register_task('steered-v0', make_env)")
    monkeypatch.syspath_prepend(".")
    registry = sys.modules[coopenv.register_task.__module__]
    monkeypatch.setattr(registry, "_REGISTERED", {})
    monkeypatch.setattr(registry, "_register_with_pettingzoo", lambda task: None)
    yield importlib.import_module("mine")
    del sys.modules["mine"]


def test_a_users_wrapped_task_runs_on_a_worker_however_it_is_named(mine, runner):
    shorter = functools.partial(mine.make_env, max_cycles=2)
    tasks = ["mine.py:make_env", "mine:make_env", mine.make_env, "steered-v0", shorter]
    scenarios = list(map(Scenario.of, tasks))
    runs = run_jobs([Job(PolicySpec.of("random"), s, 0) for s in scenarios], runner)
    assert [run.record.regret for run in runs] == pytest.approx([6, 6, 6, 6, 2.4])
    names = [*tasks[:2], "make_env", "steered-v0", "make_env(max_cycles=2)"]
    assert [s.name for s in scenarios] == [run.record.task for run in runs] == names
    assert {s.summary for s in scenarios} == {"Every agent is made to play its worse arm."}


@pytest.mark.parametrize("task", ["mine.py:make_env", "steered-v0"])
def test_a_tasks_source_is_in_the_key(task, mine, write):
    def key():
        return Job(PolicySpec.of("random"), Scenario.of(task), 0).key

    before = key()
    assert key() == before
    write("mine.py", TASK.replace("1 - int", "int"))
    assert key() != before


@pytest.mark.parametrize(
    ("task", "cause"),
    [
        ("bad.py", "Name the function too"),
        ("absent.py:f", "There is no file absent.py"),
        ("bad.py:divides", "Did you mean 'divide'"),
        ("bad.py:divide", r"ZeroDivisionError.*bad.py, line 1"),
        ("bad.py:NUMBER", "no function that makes an env, but int"),
    ],
)
def test_a_bad_task_is_refused_with_its_cause(task, cause, write):
    write("bad.py", "def divide(): 1 / 0\nNUMBER = 3")
    with pytest.raises(ValueError, match=cause):
        Scenario.of(task)


def test_a_task_may_build_on_one_that_was_registered_here(mine, runner):
    coopenv.register_task("inner-v0", lambda **options: mine.make_env(3, **options))
    scenario = Scenario.of(lambda **options: coopenv.make("inner-v0", **options))
    (run,) = run_jobs([Job(PolicySpec.of("random"), scenario, 0)], runner)
    assert run.record.regret == pytest.approx(3.6)
