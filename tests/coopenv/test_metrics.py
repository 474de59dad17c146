"""What the env does with a problem's own metrics, outcome and empty decision sets."""

import numpy as np
import pytest
from numpy.testing import assert_equal
from pettingzoo.utils import BaseParallelWrapper

import coopenv

MEANS = np.array([0.2, 0.5, 0.9])


class Three:
    num_arms = arm_dim = 3
    facts = coopenv.Facts(arm_pool=np.eye(3), fixed_arms=True)

    def draw(self, graph, rng):
        self.rounds = 0
        return self

    def decision_sets(self, rng):
        return np.tile(np.eye(3), (2, 1, 1)), np.tile(MEANS, (2, 1))

    def rewards(self, means, rng):
        return means


class Judged(Three):
    def metrics(self, episode, reports):
        self.reports = reports
        named = [MEANS[report["best"]] for report in reports.values() if "best" in report]
        return {"rounds": len(episode.arms), "value": np.mean(named) if named else None}


class Stubborn:
    def __init__(self, briefing, index, rng):
        self.index = index

    def act(self, observation):
        return self.index

    def diagnostics(self):
        return {"best": self.index}


def make(problem, **options):
    return coopenv.make(problem=problem, graph="path:2", max_cycles=4, **options)


def test_metrics_get_the_episode_so_far_and_each_agents_diagnostics():
    env, policy, found = BaseParallelWrapper(make(Judged())), coopenv.PerAgent(Stubborn), []
    coopenv.play(env, policy, 0, after_round=lambda _: found.append(coopenv.metrics(env, policy)))
    assert found == [{"rounds": n, "value": pytest.approx(0.35)} for n in (1, 2, 3, 4)]
    assert env.unwrapped.problem.reports == {"agent_0": {"best": 0}, "agent_1": {"best": 1}}


def test_a_server_reports_beside_the_agents_if_it_has_diagnostics():
    env, policy = make(Judged()), coopenv.PerAgent(Stubborn)
    coopenv.play(env, policy, seed=0)
    policy.server = Stubborn(env.briefing, 2, None)
    coopenv.metrics(env, policy)
    assert env.problem.reports[coopenv.SERVER] == {"best": 2}


def test_a_policy_for_all_agents_reports_for_each():
    class Group:
        def reset(self, briefing, seed=None):
            pass

        def act(self, observations):
            return dict.fromkeys(observations, 0)

    coopenv.play(env := make(Judged()), policy := Group(), seed=0)
    assert coopenv.metrics(env, policy)["value"] is None
    policy.diagnostics = lambda: {"best": 2}
    assert coopenv.metrics(env, policy)["value"] == 0.9


def test_a_problem_without_metrics_asks_the_policy_nothing():
    coopenv.play(env := make(Three()), policy := coopenv.PerAgent(Stubborn), seed=0)
    policy.reports = lambda: 1 / 0
    assert coopenv.metrics(env, policy) == {}


class Shared(Three):
    def outcome(self, arms, rng):
        return np.ones(2), np.array([0.25, 0.5])


@pytest.mark.parametrize("options", [{"activity": [0, 1]}, {"liars": 2, "deceived": True}], ids=str)
def test_every_share_of_an_outcomes_regret_counts(options):
    episode = coopenv.play(make(Shared(), **options), coopenv.PerAgent(Stubborn), seed=0)
    assert episode.has_outcome and episode.regret.sum(axis=0).tolist() == [1, 2]
    assert not episode.rewards[~episode.awake].any()


class Gaps(Three):
    """Agent 1 has arms in every other round."""

    def decision_sets(self, rng):
        self.rounds += 1
        count = 3 * (self.rounds % 2)
        return [np.eye(3), np.eye(3)[:count]], [MEANS, MEANS[:count]]


@pytest.mark.parametrize("flatten", [False, True])
def test_an_agent_with_no_arm_sleeps_as_under_a_schedule(flatten):
    by_gaps = make(Gaps(), flatten=flatten)
    by_schedule = make(Three(), flatten=flatten, activity=lambda t, rng: [True, t % 2 == 0])
    assert_equal(by_gaps.reset(seed=0), by_schedule.reset(seed=0))
    assert by_gaps.briefing.may_sleep and not by_gaps.network.guaranteed
    for _ in range(3):
        actions = dict.fromkeys(by_gaps.agents, 1)
        assert_equal(result := by_gaps.step(actions), by_schedule.step(actions))
        assert by_gaps.observation_space("agent_1").contains(result[0]["agent_1"])
    assert_equal(vars(by_gaps.episode), vars(by_schedule.episode))
    assert by_gaps.episode.awake[:, 1].tolist() == [True, False, True]


def test_an_agent_plays_only_if_it_is_active_and_has_an_arm():
    env = make(Gaps(), activity=lambda t, rng: [t != 3, t < 2])
    episode = coopenv.play(env, coopenv.PerAgent(Stubborn), seed=0)
    assert episode.arms.T.tolist() == [[0, 0, 0, -1], [1, -1, -1, -1]]
