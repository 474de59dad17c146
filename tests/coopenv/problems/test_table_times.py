"""Tables with a time column. A reward is 100 * time + 10 * agent + arm."""

from copy import copy

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import coopenv

TIMES = np.arange(12)
LOG = pd.DataFrame(
    [(t, "abc"[v], k, 100 * t + 10 * v + k) for t in TIMES for v in range(3) for k in range(4)],
    columns=["when", "sensor", "channel", "level"],
)
RNG = np.random.default_rng(0)


def problem(log=LOG, **options):
    return coopenv.TableProblem.read(log, "sensor", "level", time="when", scale=False, **options)


def offered(problem, seed=0, **options):
    """Returns the time at which each offered reward was measured, (rounds, agents, arms)."""
    env, times = coopenv.make(problem=problem, **options), []
    env.reset(seed=seed)
    while env.agents:
        time, rest = np.divmod(env.mean_rewards(), 100)
        assert_array_equal(rest, 10 * np.arange(len(rest))[:, None] + env.state()[..., 0])
        times.append(time)
        env.step(dict.fromkeys(env.agents, 0))
    return np.array(times)


@pytest.mark.parametrize("options", [{}, {"num_arms": 2}])
def test_a_round_offers_the_rows_of_its_time(options):
    times = offered(problem(**options))
    assert times.shape == (12, 3, options.get("num_arms", 4))
    assert (times == TIMES[:, None, None]).all()


def test_the_seed_draws_any_start_that_leaves_room():
    table = problem()
    runs = {tuple(offered(table, seed, max_cycles=10)[:, 0, 0]) for seed in range(15)}
    assert runs == {tuple(range(start, start + 10)) for start in range(3)}


def test_more_rounds_than_times_are_refused():
    with pytest.raises(ValueError, match=r"only 12 times.* 13 rounds"):
        coopenv.make(problem=problem(), max_cycles=13)
    env = coopenv.make(problem=problem())
    env.max_cycles = 13
    env.reset(seed=0)
    with pytest.raises(ValueError, match="times end after 12 rounds"):
        while env.agents:
            env.step(dict.fromkeys(env.agents, 0))


def test_drawn_agents_and_a_disguise_keep_the_times():
    env = coopenv.make(problem=problem(disguise=True, num_agents=2))
    env.reset(seed=0)
    for t in TIMES:
        assert_array_equal(env.mean_rewards() // 100, np.full((2, 4), t))
        assert_array_equal(env.mean_rewards() % 10, np.abs(env.state()[..., 0]))
        env.step(dict.fromkeys(env.agents, 0))


def measured(log, v, t):
    return set(log.query(f"sensor == '{'abc'[v]}' and when == {t}")["level"])


@pytest.mark.parametrize(
    "kept",
    [
        "channel < 3 or when < 4",
        "sensor != 'b' or when not in (4, 5)",
        "sensor != 'c' or when > 9",
        "sensor != 'c' or when < 2",
        "level % 7 > 1",
        "when // 4 == level % 100 // 10",
    ],
)
def test_an_agent_is_offered_what_was_measured_at_that_time_and_else_sleeps(kept):
    log = LOG.query(kept)
    env = coopenv.make(problem=problem(log, noise=0))
    env.reset(seed=0)
    offers = []
    while env.agents:
        offers.append(env.mean_rewards())
        env.step(dict.fromkeys(env.agents, 3))
    episode = env.episode
    assert len(offers) == 12
    for t, v in np.ndindex(12, 3):
        levels = measured(log, v, t)
        assert episode.awake[t, v] == bool(levels)
        if levels:
            assert set(offers[t][v]) == levels
            assert episode.regret[t, v] == max(levels) - episode.rewards[t, v]
        else:
            assert episode.regret[t, v] == episode.rewards[t, v] == 0


def test_a_log_whose_only_gaps_are_sleep_keeps_its_fixed_arms():
    table = problem(LOG.query("sensor != 'b' or when > 4"))
    env = coopenv.make(problem=table)
    env.reset(seed=0)
    assert env.briefing.fixed_arms and (env.state()[..., 0] == range(4)).all()
    assert "which is 5 times in all, and 5 for 'b'" in table.describe()


def test_the_repeats_that_fill_a_short_set_favour_no_arm():
    instance = problem(LOG.query("channel < 3 or when > 0")).draw(nx.path_graph("abc"), RNG)
    firsts = [copy(instance).decision_sets(RNG)[1][0][0] for _ in range(300)]
    assert all(70 < firsts.count(level) < 130 for level in (0, 1, 2))


@pytest.mark.parametrize(
    "shift", [LOG.index / 1000, LOG["level"] % 100 // 10 / 10, LOG["channel"] / 10]
)
def test_a_stamp_for_each_row_agent_or_arm_is_refused(shift):
    with pytest.raises(ValueError, match=r"'when'.* Round the times"):
        problem(LOG.assign(when=LOG["when"] + shift))


def test_a_period_gathers_stamps_into_rounds():
    log = LOG.assign(when=LOG["when"] + LOG.index % 12 / 20)
    assert_array_equal(offered(problem(log, period=1))[:, 0, 0], TIMES)


def test_drift_is_not_taken_for_noise():
    repeated = pd.concat([LOG.assign(level=LOG["level"] + error) for error in (-1, 0, 1)])
    env = coopenv.make(problem=problem(repeated))
    env.reset(seed=0)
    assert env.briefing.noise_scale == pytest.approx(1)


def test_a_second_clock_is_left_out():
    table = problem(LOG.assign(step=5 + LOG["when"] ** 2))
    assert table.feature_names == ("channel",) and "Left out 'step'" in table.describe()
