import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

from leaderboard import Runner
from leaderboard.cli import app
from leaderboard.ranking import entries
from leaderboard.ranking.suite import FRONTIER_V1, STANDARD

FIXED = """
class Fixed:
    '''Always plays one arm.'''

    def __init__(self, briefing, index, rng, arm=0):
        self.arm = arm

    def act(self, observation):
        return self.arm
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """Every test works in an empty folder, with nothing published."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [str(Path(__file__).parents[2]), *sys.path])
    monkeypatch.setenv("PYTHONPATH", sys.path[0])
    monkeypatch.setattr(entries, "PUBLISHED", tmp_path / "published")
    return tmp_path


@pytest.fixture
def write():
    def write(name, text):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(textwrap.dedent(text))

    return write


@pytest.fixture
def fixed(write):
    """On opposites-v0, one of its two agents loses 0.6 in each round, whatever the seed."""
    write("fixed.py", FIXED)
    return "fixed.py:Fixed"


@pytest.fixture
def runner():
    return Runner(workers=1, progress=False)


@pytest.fixture
def command():
    return lambda *words: CliRunner().invoke(app, list(words), catch_exceptions=False)


@pytest.fixture
def make_entry():
    def make_entry(name, regret, tasks=STANDARD.tasks, messages=100, **fields):
        """Returns an entry with this regret for each seed, on every one of the tasks."""
        regret = [float(value) for value in regret]
        results = entries.TaskResults(
            rounds=[5, 10],
            regret=regret,
            messages=[messages] * len(regret),
            scalars=[7 * messages] * len(regret),
            cpu_seconds=[0.5] * len(regret),
            curves=[[0.75 * value, value] for value in regret],
        )
        usual = {
            "suite": STANDARD.name,
            "policy": name,
            "parameters": {},
            "defaults": {},
            "local": True,
            "command": f"coopenv bench {name}",
            "versions": {"coopenv": "0.1.0"},
            "tuning": None,
            "seeds": list(range(len(regret))),
            "skipped": {},
        }
        return entries.Entry(name=name, tasks=dict.fromkeys(tasks, results), **usual | fields)

    return make_entry


@pytest.fixture
def frontier_entry(make_entry):
    def frontier_entry(name, regret, tasks=FRONTIER_V1.tasks, **fields):
        """Returns an entry of frontier-v1. The one named "alone" is its yardstick."""
        alone = {"policy": "kernel-ucb", "parameters": {"beta": 1.0}} if name == "alone" else {}
        entry = make_entry(name, regret, tasks, suite=FRONTIER_V1.name, **alone | fields)
        results = {
            task: found.model_copy(update={"episodes": FRONTIER_V1.episodes.get(task, 1)})
            for task, found in entry.tasks.items()
        }
        return entry.model_copy(update={"tasks": results})

    return frontier_entry


@pytest.fixture
def publish(make_entry):
    """Publishes random, whose regret averages 1,000, and whatever entries are given."""

    def publish(*others):
        yardstick = make_entry("random", np.tile([900, 1100], 10), reads_messages=False)
        for i, entry in enumerate([yardstick, *others]):
            entries.write_entry(entry, entries.PUBLISHED / entry.suite / f"{i}.json")

    return publish
