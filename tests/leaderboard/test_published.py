import io
import runpy

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import baselines
import coopenv
import leaderboard
from leaderboard.ranking import entries
from leaderboard.ranking.suite import STANDARD, SUITES
from leaderboard.reports.publish import summarise, texts

RESULTS = entries.PUBLISHED


@pytest.fixture(autouse=True)
def _really_published(folder, monkeypatch):
    monkeypatch.setattr(entries, "PUBLISHED", RESULTS)


def applies(name, task):
    policy = baselines.make(name)
    try:
        env = coopenv.make_for(policy, task)
        env.reset(seed=0)
        policy.reset(env.briefing, 0)
    except coopenv.UnsupportedTask:
        return False
    return True


@pytest.mark.parametrize("suite", SUITES.values(), ids=SUITES)
def test_every_baseline_that_applies_has_a_whole_entry_with_the_same_tuning_budget(suite):
    published = {entry.name: entry for entry in entries.collect(suite)}
    for name in baselines.policy_ids():
        if (entry := published.get(name)) is None:
            assert not any(applies(name, task) for task in suite.tasks), f"{name} has no entry"
            continue
        assert {*entry.tasks, *entry.skipped} == {*suite.tasks}
        grid = baselines.tuning_grid(name)
        if name == "fitted-kernel-ucb":  # It forgoes its budget, and must then be at its default.
            assert entry.tuning is None and entry.parameters == {"beta": baselines.make(name).beta}
        else:
            assert len(grid) == (len(entry.tuning.trials) if entry.tuning else 1)


def test_the_board_the_readme_and_the_manual_are_true_to_the_entries():
    root, summaries = RESULTS.parents[1], summarise()
    script = runpy.run_path(root / "scripts/publish_board.py")
    written = texts(summaries, script["REPOSITORY"])
    board = {root / "leaderboard" / name: text for name, text in written.items()}
    for path, text in (board | script["pages"](summaries)).items():
        committed = path.read_text("utf-8")
        if path.suffix == ".csv":  # Its last digits may differ from one machine to another.
            tables = (pd.read_csv(io.StringIO(content)) for content in (committed, text))
            pd.testing.assert_frame_equal(*tables)
        else:
            same = committed == text
            assert same, f"{path} is out of date: run python scripts/publish_board.py"


def test_the_shares_of_playing_alone_on_the_standard_suite():
    shares = leaderboard.standings().query("board == 'overall'").set_index("name").share
    regrets = {
        entry.name: np.array([np.mean(entry.tasks[task].regret) for task in STANDARD.tasks])
        for entry in entries.collect(STANDARD)
        if entry.name in shares
    }
    expected = {name: stats.gmean(r / regrets["kernel-ucb"]) for name, r in regrets.items()}
    assert shares.to_dict() == pytest.approx(expected)


@pytest.mark.full
@pytest.mark.parametrize(
    ("name", "task", "fresh"),
    [
        ("random", "flights-v0", 5),
        ("ucb1", "opposites-v0", 5),
        ("coop-kernel-ucb", "clusters-v0", 5),
        ("kernel-ucb", "reactions-v0", 0),
        ("naive-averaging-ucb", "linear-v0", 0),
        ("gossip-ucb", "armed-v0", 0),
    ],
)
def test_a_sample_of_the_published_results_verifies(name, task, fresh):
    checks = leaderboard.verify(name, tasks=[task], reruns=1, fresh=fresh, seed=0)
    assert {"rerun", "locality"} <= set(checks.kind)
    assert list(checks[~checks.passed].detail) == []


def test_a_name_to_verify_is_looked_up_in_the_suite_that_is_given():
    how = {"tasks": ["loans-v0"], "reruns": 1, "fresh": 0, "seed": 0}
    checks = leaderboard.verify("random", suite="frontier-v1", **how)
    assert "rerun" in set(checks.kind) and checks.passed.all()
    (detail,) = leaderboard.verify("standard-v0/random", suite="frontier-v1").detail
    assert detail == "The entry is of the suite standard-v0, not of frontier-v1"
