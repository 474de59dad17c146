"""Suites in which a seed stands for several episodes, and the rule of tuning."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import leaderboard
from leaderboard import Suite
from leaderboard.ranking import entries, tune
from leaderboard.ranking.suite import FIRST_UNUSED_SEED, TUNING_SEEDS

TASK = "opposites-v0"
# The rounds that a policy waits on each episode of the scored seeds 0 and 1 and the tuning seeds.
LATE = """
import coopenv

SCORED = {0: 1, 10000: 2, 20000: 3, 30000: 10, 1: 5, 10001: 5, 20001: 5, 30001: 5}
LUCKY = {seed + step: 0 for seed in (1000, 1001) for step in (0, 10000)}

class Late:
    '''Its two agents lose 1.2 between them in each round that they wait.'''

    def __init__(self, wait=20, lucky=False):
        self.usual, self.known = wait, SCORED | (LUCKY if lucky else {})

    def reset(self, briefing, seed):
        waits = {coopenv.policy_seed(s): wait for s, wait in self.known.items()}
        self.left = waits.get(seed, self.usual)

    def act(self, observations):
        self.left -= 1
        return {name: int(name[-1]) ^ (self.left >= 0) for name in observations}
"""
SUITE = Suite(
    name="several-v0", tracks={"all": [TASK]}, seeds=2, episodes={TASK: 4}, yardstick="late.py:Late"
)


@pytest.fixture
def faults(write, runner):
    write("late.py", LATE)

    def faults(entry, suite=SUITE):
        entries.write_entry(entry, Path("e.json"))
        checks = leaderboard.verify("e.json", suite=suite, fresh=0, reruns=1, seed=0, runner=runner)
        return list(checks[~checks.passed].detail)

    return faults


@pytest.mark.full
def test_a_seeds_result_is_the_mean_of_its_episodes_and_verifies(faults, runner):
    leaderboard.bench("late.py:Late", suite=SUITE, save="e.json", runner=runner)
    entry = entries.read_entry("e.json")
    results = entry.tasks[TASK]
    assert (entry.seeds, results.episodes, results.messages) == ([0, 1], 4, [2000, 2000])
    assert results.regret == pytest.approx([1.2 * (1 + 2 + 3 + 10) / 4, 1.2 * 5])
    assert faults(entry) == []
    fewer = replace(SUITE, episodes={TASK: 3})
    assert faults(entry, fewer) == [f"Late has 4 episodes a seed on {TASK}, and several-v0 has 3"]
    with pytest.raises(ValueError, match="4 episodes a seed"):
        leaderboard.standings("e.json", suite=fewer)


def test_scored_tuning_development_and_fresh_seeds_never_meet():
    largest = replace(SUITE, seeds=1000, episodes={TASK: 100})
    scored = {s for seed in range(1000) for s in largest.episode_seeds(TASK, seed)}
    tuning = {s for seed in TUNING_SEEDS for s in largest.episode_seeds(TASK, seed)}
    assert len(scored) == 100_000 and not scored & {*tuning, *range(1000, 2000)}
    assert max(scored | tuning) < FIRST_UNUSED_SEED


@pytest.mark.parametrize(
    ("episodes", "message"),
    [
        (4, "a count for each task"),
        ({"line-v0": 2}, "Unknown task of the suite"),
        ({TASK: 0}, "episodes of opposites-v0"),
        ({TASK: 2.5}, "episodes of opposites-v0"),
        ({TASK: 101}, "at most 100"),
    ],
)
def test_bad_episodes_are_refused(episodes, message):
    with pytest.raises(ValueError, match=message):
        replace(SUITE, episodes=episodes)


@pytest.mark.full
def test_the_first_setting_stands_against_one_that_is_only_lucky(faults, runner):
    vary = {"lucky": [False, True]}
    keywords = {"suite": SUITE, "tune": True, "vary": vary, "save": "e.json", "runner": runner}
    leaderboard.bench("late.py:Late", **keywords)
    entry = entries.read_entry("e.json")
    first, lucky = entry.tuning.trials
    assert (first.regret[TASK], lucky.regret[TASK]) == ([24, 24, 24], [0, 0, 24])
    assert lucky.score > first.score and entry.parameters == {"lucky": False}
    assert faults(entry) == []

    def forged(**changes):
        tuning = entry.tuning.model_copy(update={"chosen": lucky.parameters} | changes)
        return entry.model_copy(update={"tuning": tuning, "parameters": lucky.parameters})

    assert "not those that its tuning found best" in faults(forged())[0]
    assert "first setting stands" in faults(forged(rule="best score"))[0]
    assert "a regret for each" in faults(forged(yardstick_regret={}))[0]


@pytest.mark.parametrize(
    ("gains", "chosen"),
    [
        # With 2 degrees of freedom, a gain is clear if it is 4.30 standard errors.
        ([[1, 2, 3], [0, 0, 9]], 0),
        ([[2, 3, 4], [0, 0, 90]], 1),
        ([[2, 3, 4], [5, 6, 7]], 2),
        ([[-5, -6, -7], [0, 0, 0]], 0),
    ],
)
def test_the_best_of_the_clearly_better_settings_is_chosen(gains, chosen):
    suite = replace(SUITE, score=lambda regret, yardstick: -regret[0])
    first = np.array([100.0, 300.0, 200.0])
    trials = [
        entries.Trial(parameters={"i": i}, score=0, regret={TASK: list(first - gain)})
        for i, gain in enumerate([0, *gains])
    ]
    tuning = entries.Tuning(
        policy="p",
        seeds=TUNING_SEEDS,
        suite=suite.name,
        yardstick=suite.yardstick,
        yardstick_regret={TASK: [1, 1, 1]},
        trials=trials,
        rule="clearly better",
        chosen={},
    )
    assert tune.due(suite, tuning).parameters == {"i": chosen}


def test_a_baselines_default_is_tried_first_and_a_users_order_is_kept():
    def betas(policy, vary=None):
        return [spec.parameters["beta"] for spec in tune.candidates(policy, vary)]

    assert betas("kernel-ucb") == [1, 0.5, 2]
    assert betas("ucb1") == [1, 0.25, 0.5]
    assert betas("kernel-ucb", {"beta": [2, 1]}) == [2, 1]
