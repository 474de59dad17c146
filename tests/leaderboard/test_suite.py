import json
import shlex
from pathlib import Path

import numpy as np
import pytest

import coopenv
import leaderboard
from leaderboard import Suite
from leaderboard.ranking import entries
from leaderboard.ranking.suite import SUITES, TUNING_SEEDS

OWN = """
import coopenv, leaderboard

def short(**options):
    '''Ten rounds of two opposite agents.'''
    return coopenv.make("opposites-v0", **{"max_cycles": 10} | options)

coopenv.register_task("short-v0", short)
MINE = leaderboard.Suite(
    name="mine-v0", tracks={"all": ["short-v0"]}, seeds=2, yardstick="late.py:Late(wait=5)"
)
"""
LATE = """
class Late:
    '''Each of two agents loses 0.6 a round while it waits.'''

    def __init__(self, briefing, index, rng, wait=0):
        self.index, self.left = index, wait

    def act(self, observation):
        self.left -= 1
        return self.index if self.left < 0 else 1 - self.index
"""


@pytest.mark.parametrize("suite", SUITES.values(), ids=SUITES)
def test_a_published_suite_has_real_tasks_and_a_quick_one_from_each_track(suite):
    assert set(suite.tasks) <= set(coopenv.task_ids())
    assert min(TUNING_SEEDS) >= suite.seeds
    quick = suite.select(None, quick=True)
    assert {len({*track} & {*quick}) for track in suite.tracks.values()} == {1}
    assert suite.about.keys() == {suite.name, *suite.tracks}


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"name": "../x"}, "letters, digits"),
        ({"tracks": {}}, "a list of tasks each"),
        ({"tracks": ["armed-v0"]}, "a list of tasks each"),
        ({"tracks": {"a": "armed-v0"}}, "a list of tasks each"),
        ({"tracks": {"a": [print]}}, "register_task"),
        ({"tracks": {"a": ["armed-v0"], "b": ["armed-v0"]}}, "'armed-v0' has two"),
        ({"tracks": {"overall": ["armed-v0"]}}, "'overall' has two"),
        ({"seeds": 1}, "seeds"),
        ({"seeds": 1001}, "are for tuning"),
        ({"quick_tasks": ["line-v0"]}, "Unknown task of the suite"),
    ],
)
def test_a_bad_suite_is_refused(fields, message):
    with pytest.raises(ValueError, match=message):
        Suite(**{"name": "x", "tracks": {"a": ["armed-v0"]}} | fields)


@pytest.mark.parametrize(
    ("suite", "message"),
    [
        ("frontier", "frontier-v1"),
        ("none.py:A", "There is no file none.py"),
        ("bad.py:A", "Cannot load bad.py:A: ZeroDivisionError"),
        ("empty.py:A", "Unknown suite in empty.py"),
    ],
)
def test_a_suite_that_cannot_be_found_is_one_message(suite, message, write, command):
    write("bad.py", "1 / 0")
    write("empty.py", "A = 1")
    result = command("bench", "random", "--suite", suite)
    assert result.exit_code == 2 and message in result.stderr


@pytest.mark.full
def test_tuning_and_ranking_use_the_suites_own_score(write, runner):
    write("late.py", LATE)
    suite = Suite(
        name="perverse",
        tracks={"all": ["opposites-v0"]},
        seeds=2,
        yardstick="late.py:Late(wait=5)",
        score=lambda regret, yardstick: np.sum(regret - yardstick, axis=0),
    )
    table = leaderboard.bench(
        "late.py:Late", suite=suite, tune=True, vary={"wait": [1, 10]}, save="e.json", runner=runner
    )
    assert list(table.query("board == 'overall'").score) == pytest.approx([12 - 6, 0])
    tuning = entries.read_entry("e.json").tuning
    assert [trial.score for trial in tuning.trials] == pytest.approx([1.2 - 6, 12 - 6])
    assert (tuning.suite, tuning.yardstick_regret) == ("perverse", {"opposites-v0": [6, 6, 6]})


@pytest.mark.full
def test_a_suite_in_a_file_goes_the_whole_road(write, command):
    write("late.py", LATE)
    write("own.py", OWN)
    words = ["--suite", "own.py:MINE", "--workers", "1"]
    for wait in (5, 1):
        save = f"entries/{wait}.json"
        result = command("bench", f"late.py:Late(wait={wait})", *words, "--save", save, "--json")
    assert [row["score"] for row in json.loads(result.stdout)["ranking"]] == pytest.approx([0.8, 0])
    entry = entries.read_entry(save)
    assert entry.summary == "Each of two agents loses 0.6 a round while it waits."
    assert command(*shlex.split(entry.command)[1:], "--workers", "1").exit_code == 0
    assert command("verify", save, *words, "--fresh", "0").exit_code == 0
    assert command("leaderboard", "entries", *words[:2], "--to", "board").exit_code == 0
    page = Path("board/index.html").read_text("utf-8")
    assert "Late(wait=1) leads with a score of 0.800" in page
    assert "Ten rounds of two opposite agents" in page


@pytest.mark.full
def test_a_suites_file_imports_its_tasks_from_a_module_beside_it(write, runner):
    tasks, _, suite = OWN.replace("short-v0", "beside-v0").partition("MINE")
    write("late.py", LATE)
    write("study/beside_tasks.py", tasks)
    write("study/own.py", f"import beside_tasks, leaderboard\nMINE{suite}")
    table = leaderboard.bench("late.py:Late(wait=1)", suite="study/own.py:MINE", runner=runner)
    assert list(table.query("board == 'overall'").score) == pytest.approx([0.8, 0])
