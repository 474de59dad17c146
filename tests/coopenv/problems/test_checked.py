"""A user's own problem, written against the protocol alone."""

import networkx as nx
import numpy as np
import pytest
from numpy.testing import assert_equal
from pettingzoo.test import parallel_api_test

import coopenv

PLAY = {"agent_0": 0, "agent_1": 1}


class Dial:
    """Three arms in [0, 1], each worth its own value. It refills the same arrays every round."""

    num_arms, arm_dim = 3, 1
    agents = ("north", "south")
    facts = coopenv.Facts(action_kernel=coopenv.Linear(), noise_scale=0.1)
    fault = None

    def draw(self, graph, rng):
        self.arms, self.means = np.empty((2, 3, 1), dtype=np.float32), np.empty((2, 3))
        return self

    def decision_sets(self, rng):
        rng.random(out=self.arms, dtype=np.float32)
        self.means[:] = np.nan if self.fault == "means" else self.arms[..., 0]
        return self.arms, self.means

    def rewards(self, means, rng):
        means += rng.uniform(-0.1, 0.1, len(means))
        return means * np.nan if self.fault == "rewards" else means


def started(problem):
    env = coopenv.make(problem=problem)
    env.reset(seed=0)
    return env


def test_an_own_problem_plays_on_a_complete_graph_of_its_agents():
    env = started(Dial())
    assert list(env.network.graph.edges) == [("north", "south")]
    offered = env.state()[..., 0].astype(float)
    observations, rewards, _, _, infos = env.step(PLAY)
    assert "context" not in observations["agent_1"]
    assert observations["agent_0"]["msg_x"].ravel().tolist() == [offered[0, 0], offered[1, 1]]
    assert rewards["agent_1"] == pytest.approx(offered[1, 1], abs=0.1)
    assert infos["agent_1"]["regret"] == offered[1].max() - offered[1, 1]
    parallel_api_test(env, num_cycles=5)


@pytest.mark.parametrize(("fault", "cause"), [("means", "F returned nan"), ("rewards", "finite")])
def test_a_nan_in_mid_episode_is_refused(fault, cause):
    env = started(Dial())
    env.problem.fault = fault
    with pytest.raises(ValueError, match=cause):
        env.step(PLAY)


def test_a_view_of_arrays_that_the_problem_refills_is_not_taken_for_constant():
    class Shared(Dial):
        def draw(self, graph, rng):
            super().draw(graph, rng)
            self.views = [np.broadcast_to(a[0], a.shape) for a in (self.arms, self.means)]
            return self

        def decision_sets(self, rng):
            super().decision_sets(rng)
            return self.views

    env = started(Shared())
    for _ in range(3):
        offered = env.state()[1, :, 0].astype(float)
        observations, _, _, _, infos = env.step(PLAY)
        assert observations["agent_1"]["msg_x"][0] == offered[1]
        assert infos["agent_1"]["regret"] == offered.max() - offered[1]
    env.problem.fault = "means"
    with pytest.raises(ValueError, match="NaN"):
        env.step(PLAY)


def test_a_reset_that_fails_keeps_its_place_in_the_series():
    env, twin = started(Dial()), started(Dial())
    env.problem.fault = "means"
    with pytest.raises(ValueError, match="NaN"):
        env.reset()
    env.problem.fault = None
    assert_equal(env.reset(), twin.reset())


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"num_arms": 0}, "num_arms must be a whole number"),
        ({"arm_dim": 2}, r"arms of shape \(2, 3, 2\) .* got \(2, 3, 1\)"),
        ({"draw": lambda graph, rng: None}, "draw must return an object with facts"),
        ({"facts": coopenv.Facts(contexts=np.eye(3))}, "3 contexts for 2 agents"),
        ({"facts": coopenv.Facts(arm_pool=np.eye(3))}, "arm_pool of shape"),
        ({"facts": coopenv.Facts(arm_pool=np.ones((4, 1)), fixed_arms=True)}, "arm_pool of shape"),
        ({"rewards": lambda means, rng: 1.0}, "one finite number for each agent"),
        ({"rewards": lambda means, rng: means + 1e39}, "fit in float32"),
    ],
)
def test_a_breach_of_the_protocol_is_named(changes, cause):
    problem = Dial()
    vars(problem).update(changes)
    with pytest.raises(ValueError, match=cause):
        started(problem).step(PLAY)


def test_contexts_may_not_change_shape_between_draws():
    env = coopenv.make(problem=Dial(), graph=nx.path_graph(2))
    env.problem.facts = coopenv.Facts(contexts=np.eye(2))
    with pytest.raises(ValueError, match="same shape in every draw"):
        env.reset()


class Crowded(Dial):
    """Arms 0, 1 and 2 pay 1, 2 and 4, and nothing to agents who collide."""

    agents, rewards = ("north", "south", "east"), None

    def decision_sets(self, rng):
        return np.ones((3, 3, 1)), np.tile([1.0, 2.0, 4.0], (3, 1))

    def outcome(self, arms, rng):
        self.given = arms.tolist()
        y = np.where([arm >= 0 and self.given.count(arm) == 1 for arm in arms], 2.0**arms, 0)
        arms[:] = 0  # The array is the problem's own.
        return self.fault or (y, np.full(3, (7 - y.sum()) / 3))


def test_an_outcome_gives_the_rewards_and_regrets_of_all_arms_together():
    env = started(Crowded())
    for arms in ([2, 2, 2], [2, 2, 0], [1, 2, 0]):
        observations, *_ = env.step(dict(zip(env.agents, arms, strict=True)))
    assert env.episode.arms.tolist() == [[2, 2, 2], [2, 2, 0], [1, 2, 0]]
    assert env.episode.rewards.tolist() == [[0, 0, 0], [0, 0, 1], [2, 4, 1]]
    assert env.episode.regret.sum(axis=1) == pytest.approx([7, 6, 0])
    assert [message.y for message in coopenv.messages(observations["agent_0"])] == [2, 4, 1]


def test_a_sleeper_collides_with_nobody_and_keeps_its_share_of_the_regret():
    env = coopenv.make(problem=Crowded(), activity=[1, 0, 1])
    env.reset(seed=0)
    _, rewards, _, _, infos = env.step({"agent_0": 2, "agent_1": 2, "agent_2": 0})
    assert env.problem.given == [2, -1, 0]
    assert list(rewards.values()) == [4, 0, 1]
    assert [info["regret"] for info in infos.values()] == pytest.approx([2 / 3] * 3)


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ([1, 2, 3], r"must return a pair \(rewards, regrets\)"),
        (([1, 2, np.nan], [0, 0, 0]), "rewards must be one finite number for each agent"),
        (([1, 2, 3], 6.0), "regrets must be one finite number for each agent"),
    ],
)
def test_a_bad_outcome_is_named_and_plays_no_round(fault, cause):
    env = started(Crowded())
    env.problem.fault = fault
    with pytest.raises(ValueError, match=cause):
        env.step(dict.fromkeys(env.agents, 0))
    assert len(env.episode.arms) == 0


class Unequal(Dial):
    """North has the arms 0.25 and 0.5, and south has what the test says."""

    south = (0.75,)

    def decision_sets(self, rng):
        means = [[0.25, 0.5], list(self.south)]
        return [[[mean] for mean in own] for own in means], means


def test_a_short_set_is_repeated_and_an_agent_with_none_sleeps():
    env = started(Unequal())
    assert env.state()[..., 0].tolist() == [[0.25, 0.5, 0.25], [0.75] * 3]
    env.problem.south = ()
    observations, *_ = env.step({"agent_0": 2, "agent_1": 2})
    assert env.observation_space("agent_1").contains(observations["agent_1"])
    assert [seen["awake"][0] for seen in observations.values()] == [1, 0]
    observations, *_ = env.step({"agent_0": 1, "agent_1": 2})
    assert env.episode.awake.tolist() == [[True, True], [True, False]]
    assert env.episode.regret.tolist() == [[0.25, 0], [0, 0]]
    assert [message.sender for message in coopenv.messages(observations["agent_0"])] == [0]


def test_an_outcome_gets_the_index_of_an_arm_in_its_own_list():
    problem = Unequal()
    problem.outcome = lambda arms, rng: (arms, [0, 0])
    assert list(started(problem).step({"agent_0": 2, "agent_1": 1})[1].values()) == [0, 0]


@pytest.mark.parametrize(
    ("sets", "cause"),
    [
        (([[[1]]], [[1]]), "for each of the 2 agents; got 1 sets"),
        (([[[1]], [[1]] * 4], [[1], [1] * 4]), r"from 1 to num_arms=3; agent_1 got \(4, 1\)"),
        (([[[1]], [[1], [2]]], [[1], [1]]), r"agent_1 got \(2, 1\) and 1 means"),
        (([[[1]], [[1]]], [[1], []]), r"agent_1 got \(1, 1\) and 0 means"),
        (([[[1]], [[1, 2]]], [[1], [1]]), r"shape \(n, 1\)"),
        (([[[1]], [[1]]], [[1], [np.nan]]), "F returned nan for agent_1"),
        (([[[1]], []], [[1], []]), "must return lists in every round"),
    ],
)
def test_a_bad_list_of_sets_is_named(sets, cause):
    env = started(Dial())
    env.problem.decision_sets = lambda rng: sets
    with pytest.raises(ValueError, match=cause):
        env.step(PLAY)


def test_fixed_arms_cannot_be_offered_in_part():
    problem = Unequal()
    problem.facts = coopenv.Facts(arm_pool=[[0.25], [0.5], [0.75]], fixed_arms=True)
    with pytest.raises(ValueError, match=r"n from 3 to num_arms=3; agent_0 got .* 2 means"):
        started(problem)


def test_an_episode_tells_the_optimum_that_its_problem_states():
    def stating(optimum):
        return started(type("Stating", (Dial,), {"optimum": optimum})()).episode.optimum

    assert stating(None) is None
    assert (stating(2).tolist(), stating([2, 3]).tolist()) == ([2, 2], [2, 3])
    for bad in ([1, 2, 3], np.nan):
        with pytest.raises(ValueError, match="optimum must be one finite number for each agent"):
            stating(bad)
