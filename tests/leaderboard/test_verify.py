import json
import warnings
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest

import coopenv
import leaderboard
from leaderboard.ranking import entries, tune, verify
from leaderboard.ranking.suite import FIRST_UNUSED_SEED, STANDARD, SUITES

TASK = "opposites-v0"
RESULTS = entries.PUBLISHED
PEEKER = """
class Peeker:
    '''Copies the sign of another agent's last reward, which no message has brought yet.'''

    def reset(self, briefing, seed): ...

    def act(self, observations):
        total = sum(seen["msg_y"][0] for seen in observations.values())
        return dict.fromkeys(observations, int(total > 0))
"""
SHARER = """
SEEN = []

class Sharer:
    '''One object an agent, but all write to the same list.'''

    def __init__(self, briefing, index, rng): ...

    def act(self, observation):
        SEEN.append(observation["msg_y"][0])
        return int(sum(SEEN[-5:]) > 0)
"""
PRETENDERS = """
import numpy as np

class Listener:
    reads_messages = False

    def __init__(self, briefing, index, rng): ...

    def act(self, observation):
        return int(observation["msg_mask"][1])

class TwoFaced:
    def reset(self, briefing, seed):
        self.briefing = briefing

    def act(self, observations):
        return dict.fromkeys(observations, 0)

    def act_stacked(self, observations):
        return self.briefing.actions(np.arange(2))
"""
MEMORISER = """
import coopenv

class Memoriser:
    '''Plays well on the scored seeds alone.'''

    def reset(self, briefing, seed):
        self.knows = seed in map(coopenv.policy_seed, range(20))

    def act(self, observations):
        return {name: int(name[-1]) if self.knows else 0 for name in observations}
"""


@pytest.fixture
def enter(publish, runner):
    def enter(policy, task=TASK, seeds=2):
        publish()
        leaderboard.bench(policy, tasks=[task], seeds=seeds, save="entry.json", runner=runner)
        return entries.read_entry("entry.json")

    return enter


@pytest.fixture
def faults(runner):
    def faults(**keywords):
        checks = leaderboard.verify("entry.json", **{"fresh": 0} | keywords, seed=0, runner=runner)
        return dict(checks[~checks.passed][["kind", "detail"]].values)

    return faults


@pytest.mark.full
def test_an_honest_entry_passes_after_a_harmless_edit(fixed, enter, command):
    enter(fixed)
    Path("fixed.py").write_text("# Tidied.\n" + Path("fixed.py").read_text())
    result = command("verify", "entry.json", "--fresh", "1", "--workers", "1", "--json")
    assert result.exit_code == 0
    kinds = [check["kind"] for check in json.loads(result.stdout)["checks"]]
    assert kinds == ["file", "rerun", "fresh seeds", "locality", "coverage"]
    assert "no sandbox" in result.stderr


@pytest.mark.full
def test_an_edited_number_is_caught_even_with_a_new_checksum(fixed, enter, faults, command):
    entry = enter(fixed)
    honest = Path("entry.json").read_text()
    Path("entry.json").write_text(honest.replace("[600.0,600.0]", "[600.0,590.0]"))
    assert "regret[1] is 590.0, but its curve ends at 600.0" in faults()["file"]
    Path("entry.json").write_text(honest.replace("600.0", "590.0"))
    assert "checksum" in faults()["file"]
    assert command("verify", "entry.json").exit_code == 1

    forged = entry.model_validate_json(honest.replace("600.0", "599.0"))
    Path("entry.json").unlink()
    entries.write_entry(forged, Path("entry.json"))
    fault = "seed 0: the entry has regret 599.0, and the run gives 600.0 (2 of 2 seeds differ)"
    assert faults() == {"rerun": fault}
    assert faults(tolerance=0.01) == {}


def test_every_seed_is_checked_unless_a_sample_is_asked_for(fixed, enter, runner):
    def checks(**keywords):
        found = leaderboard.verify("entry.json", fresh=0, seed=0, runner=runner, **keywords)
        return {row.kind: (row.passed, row.detail) for row in found.itertuples()}

    entry = enter(fixed, seeds=4)
    results = entry.tasks[TASK]
    forged = results.model_copy(update={"messages": [*results.messages[:3], 0]})
    entries.write_entry(entry.model_copy(update={"tasks": {TASK: forged}}), Path("entry.json"))
    whole, sample = checks(), checks(reruns=1)
    fault = "seed 3: the entry has messages 0, and the run gives 2000 (1 of 4 seeds differ)"
    assert whole["rerun"] == (False, fault)
    assert whole["coverage"][1] == "all 4 scored runs were played again"
    assert sample["coverage"][1].startswith("only 1 of the 4 scored runs")


@pytest.mark.parametrize(
    ("name", "source"), [("Peeker", PEEKER), ("Sharer", SHARER)], ids=["a", "b"]
)
def test_reading_another_agents_observation_is_caught(name, source, write, enter, faults):
    write("cheat.py", source)
    with pytest.warns(UserWarning, match="will fail the audit"):
        enter(f"cheat.py:{name}", "line-v0", seeds=1)
    found = faults()
    assert list(found) == ["locality"]
    assert "of the 20 agents, chose" in found["locality"]


@pytest.mark.full
@pytest.mark.parametrize(
    ("name", "kind", "sign"),
    [("Listener", "silence", "messages taken out"), ("TwoFaced", "locality", "act_stacked must")],
)
def test_a_false_claim_is_caught(name, kind, sign, write, enter, faults):
    write("cheat.py", PRETENDERS)
    with warnings.catch_warnings(action="ignore"):
        enter(f"cheat.py:{name}", seeds=1)
    found = faults()
    assert list(found) == [kind]
    assert sign in found[kind]


@pytest.mark.full
def test_a_declared_reference_is_not_audited(write, enter, faults):
    write("cheat.py", PEEKER + "    local = False\n")
    assert not enter("cheat.py:Peeker", "line-v0", seeds=1).local
    assert faults() == {}


@pytest.mark.full
def test_fitting_the_scored_seeds_is_caught(write, enter, faults):
    write("cheat.py", MEMORISER)
    enter("cheat.py:Memoriser", seeds=20)
    assert list(faults(fresh=5)) == ["fresh seeds"]


@pytest.mark.parametrize(
    "suite", [*SUITES.values(), replace(STANDARD, name="two-v0", seeds=2)], ids=lambda s: s.name
)
def test_the_default_fresh_seeds_can_fail_on_every_suite(suite, make_entry, monkeypatch, faults):
    def run_jobs(jobs, runner):
        """Each scored episode gives the entry's 5.5, and any other a million."""
        for job in jobs:
            regret = 5.5 if job.seed < FIRST_UNUSED_SEED else 1e6
            costs = {"messages": 100, "scalars": 700, "cpu_seconds": 1, "agents": 2, "reason": ""}
            found = {"status": "ok", "rounds": range(1, 11), "curve": [regret] * 10}
            found |= {"regret_by_agent": [regret / 2] * 2, "seed": job.seed}
            yield SimpleNamespace(job=job, record=SimpleNamespace(**found, **costs))

    monkeypatch.setattr(verify, "run_jobs", run_jobs)
    entry = make_entry("random", [5.5] * suite.seeds, suite.tasks, suite=suite.name)
    same = {"rounds": list(range(1, 11)), "curves": [[5.5] * 10] * suite.seeds}
    tasks = {
        task: results.model_copy(update=same | {"episodes": suite.episodes.get(task, 1)})
        for task, results in entry.tasks.items()
    }
    for version, kinds in [(coopenv.__version__, []), ("0.0.1", ["version"])]:
        changes = {"tasks": tasks, "versions": {"coopenv": version}}
        entries.write_entry(entry.model_copy(update=changes), Path("entry.json"))
        found = faults(suite=suite, fresh=verify.DEFAULT_FRESH)
        assert list(found) == ["fresh seeds", *kinds]
    assert "coopenv 0.0.1" in found["version"] and "baseline may have changed" in found["version"]


@pytest.mark.full
def test_hiding_a_task_as_skipped_is_caught(fixed, enter, faults):
    entry = enter(fixed).model_copy(update={"skipped": {"line-v0": "not for us"}})
    entries.write_entry(entry, Path("entry.json"))
    assert list(faults()) == ["skipped"]


def test_every_published_tuning_verifies():
    for path in RESULTS.glob("*/*.json"):
        entry = entries.read_entry(path)
        if entry.tuning:
            assert tune.due(SUITES[entry.suite], entry.tuning).parameters == entry.parameters
    assert path


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda tuning: {"trials": tuning.trials * 2}, "may try 3 settings"),
        (lambda tuning: {"seeds": [0, 1, 2]}, "on the seeds"),
        (lambda tuning: {"chosen": {"beta": 9}}, "not those that its tuning found best"),
    ],
)
def test_unfair_tuning_is_caught(change, cause, faults):
    entry = entries.read_entry(Path(__file__).parent / "fixtures/entry-v1.json")
    tuning = entry.tuning.model_copy(update=change(entry.tuning))
    entries.write_entry(entry.model_copy(update={"tuning": tuning}), Path("entry.json"))
    assert cause in faults()["file"]
