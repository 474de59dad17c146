"""What a record keeps of an episode."""

import numpy as np
import pytest
from pettingzoo.utils import BaseParallelWrapper

import coopenv
from leaderboard.running.playing import outcome

MEANS = np.array([5.0, 4.0, 3.0, 1.0, 0.0])


class Arms:
    """Two agents, for whom the arms' gaps are 0, 1, 2, 4 and 5."""

    num_arms = arm_dim = 5
    facts = coopenv.Facts(arm_pool=np.eye(5), fixed_arms=True)

    def draw(self, graph, rng):
        return self

    def decision_sets(self, rng):
        return np.stack([np.eye(5)] * 2), np.stack([MEANS] * 2)

    def rewards(self, means, rng):
        return means


class First:
    def __init__(self, briefing, index, rng):
        self.index, self.rounds = index, 0

    def act(self, observation):
        self.rounds += 1
        return 0

    def diagnostics(self):
        return {"late": 10.0 * self.index if self.rounds > self.index + 1 else None}


class Scripted(First):
    def act(self, observation):
        self.rounds += 1
        return [[3, 0, 1], [1, 2, 4]][self.index][(self.rounds - 1) % 3]


def played(problem, agent=Scripted, **options):
    env = coopenv.make(problem=problem, graph="path:2", **{"max_cycles": 3} | options)
    return outcome(env, coopenv.PerAgent(agent), 0)


def test_each_curve_matches_hand_arithmetic():
    found = played(Arms())
    assert found["curve"] == [5, 7, 13]
    assert found["regret_by_agent"] == [5, 8]
    assert found["worst_agent"] == [4, 4, 8]
    assert found["simple_regret"] == [2.5, 0.5, 0.5]
    # Each agent sends one sample a round: a round, a sender, five features and a reward.
    assert (found["messages_curve"], found["scalars_curve"]) == ([2, 4, 6], [16, 32, 48])


def test_sleeping_is_not_finding_the_best_arm():
    awake = np.array([[True, False], [False, True], [True, False]])
    found = played(Arms(), activity=lambda round, rng: awake[round % 3])
    # Agent 0 plays gaps of 4 and 1, and agent 1 a gap of 2.
    assert found["simple_regret"] == [3, 3, 1.5]


def test_the_shares_of_an_outcome_are_not_taken_for_gaps():
    class Colliding(Arms):
        def outcome(self, arms, rng):
            return MEANS[arms], np.full(2, (9 - MEANS[arms].sum()) / 2)

    found = played(Colliding())
    assert (found["curve"], found["simple_regret"]) == ([4, 5, 10], [])


def test_a_stated_optimum_gives_a_simple_regret_on_arms_that_change():
    def problem(**optimum):
        arms = {"arms": lambda rng: rng.random((3, 1)), "contexts": [[0.0]]}
        return coopenv.FunctionProblem(lambda x, z: -(x[0] ** 2), **arms, **optimum)

    env = coopenv.make(problem=problem(optimum=0), graph="path:1", max_cycles=20)
    fields = outcome(env, coopenv.PerAgent(First), 0)
    nearest = np.minimum.accumulate(env.episode.x[:, 0, 0] ** 2)
    assert fields["simple_regret"] == pytest.approx(nearest, abs=1e-6)
    env = coopenv.make(problem=problem(), graph="path:1", max_cycles=20)
    assert outcome(env, coopenv.PerAgent(First), 0)["simple_regret"] == []


def test_a_deceived_liar_is_left_out_of_the_simple_regret():
    problem = coopenv.ArmedProblem([0.25, 1.0])
    env = coopenv.make(problem=problem, graph="path:3", max_cycles=2, liars=1, deceived=True)
    assert outcome(env, coopenv.PerAgent(First), 0)["simple_regret"] == [0.75, 0.75]


def test_a_record_says_how_many_agents_had_a_value():
    fields = played(Arms(), First)
    assert fields["diagnostics"] == {"late": [None, 0, 5]}
    assert fields["diagnostic_agents"] == {"late": [0, 1, 2]}


class Judged(Arms):
    def __init__(self, name="best"):
        self.name = name

    def metrics(self, episode, reports):
        return {self.name: (episode.arms == 0).sum(), "told": reports["agent_1"]["late"]}


def test_a_tasks_metrics_are_recorded_at_each_checkpoint():
    assert played(Judged())["metrics"] == {"best": [0, 1, 1], "told": [None, None, 10]}


@pytest.mark.parametrize("name", ["regret", "scalars", "late"])
def test_a_metric_may_not_hide_another_number(name):
    with pytest.raises(ValueError, match=f"metric '{name}' has the name of"):
        played(Judged(name))


def test_an_episode_that_a_wrapper_ends_early_has_its_last_numbers():
    class Stop(BaseParallelWrapper):
        def step(self, actions):
            result = self.env.step(actions)
            self.agents = self.env.agents if len(self.env.episode.arms) < 7 else []
            return result

    env = Stop(coopenv.make(problem=Judged(), graph="path:2", max_cycles=1000))
    found = outcome(env, coopenv.PerAgent(First), 0)
    assert found["rounds"][-1] == 7
    assert (found["metrics"]["best"][-1], found["diagnostics"]["late"][-1]) == (14, 5)


class Stacked:
    def reset(self, briefing, seed):
        self.briefing, self.rounds = briefing, 0

    def act(self, observations):
        raise AssertionError("The stacked road was left")

    def act_stacked(self, observations):
        self.rounds += 1
        return self.briefing.actions(np.zeros(2, dtype=int))

    def diagnostics(self):
        return {"rounds": self.rounds}


def test_a_policy_is_asked_at_each_checkpoint_and_keeps_the_stacked_road():
    fields = outcome(coopenv.make("opposites-v0", max_cycles=200), Stacked(), 0)
    assert fields["diagnostics"]["rounds"] == fields["rounds"] == list(range(2, 201, 2))
    assert fields["messages_curve"] == list(range(4, 401, 4))
    assert fields["regret_by_agent"] == pytest.approx([0, 120])
    assert fields["simple_regret"] == pytest.approx([0.3] * 100)


def recorded(diagnostics, rounds=1):
    policy = Stacked()
    policy.diagnostics = diagnostics
    return outcome(coopenv.make("opposites-v0", max_cycles=rounds), policy, 0)["diagnostics"]


def test_an_attribute_that_happens_to_be_called_diagnostics_is_left_alone():
    assert recorded([]) == {}


def test_a_diagnostic_that_is_absent_or_not_finite_is_a_gap():
    answers = {"a": np.nan}, {"a": np.float32(2), "b": True}, {"a": np.inf, "b": np.array(3)}
    assert recorded(iter(answers).__next__, 3) == {"a": [None, 2, None], "b": [None, 1, 3]}


@pytest.mark.parametrize("answer", [None, [1], {"a": "1"}, {"a": np.ones(2)}, {"a": 1j}, {1: 1}])
def test_bad_diagnostics_are_named(answer):
    with pytest.raises(ValueError, match=r"diagnostics\(\) must"):
        recorded(lambda: answer)
