"""The built-in effects as options: what is told, what is refused, and what keeps working."""

import copy
import pickle
from dataclasses import replace

import networkx as nx
import numpy as np
import pytest
from numpy.testing import assert_equal

import coopenv
from tests.coopenv.effects import EFFECTS

ARMED = coopenv.ArmedProblem([0.2, 0.8])


def started(task=None, seed=0, **options):
    env = coopenv.make(task, **options)
    env.reset(seed=seed)
    return env


def advance(env, rounds, **how):
    actions = dict.fromkeys(env.agents, env.briefing.action(1, **how))
    return [env.step(actions) for _ in range(rounds)]


def test_the_briefing_tells_each_setting():
    def told(**options):
        briefing = started(**options).briefing
        names = ("jitter", "budget", "liars", "attack", "activity", "privacy", "clip")
        return [getattr(briefing, name) for name in names]

    assert told() == told(liars=0, attack="lure") == [0, None, 0, None, None, None, None]
    assert told(**EFFECTS["all"]) == [2, 40, 2, "flip", 0.7, 1, (-2, 2)]
    assert told(activity=[0, 1] * 10)[4].tolist() == [0, 1] * 10


def test_the_seed_draws_the_liars_and_the_briefing_does_not_name_them():
    one, other = (started("armed-v0", seed, liars=4) for seed in (0, 1))
    assert len(one.lying_agents()) == 4 and set(one.lying_agents()) != set(other.lying_agents())
    told = [pickle.dumps(replace(env.briefing, shared_seed=0)) for env in (one, other)]
    assert told[0] == told[1]


@pytest.mark.parametrize("effect", EFFECTS)
def test_only_privacy_leaves_delivery_guaranteed(effect):
    assert coopenv.make(**EFFECTS[effect]).network.guaranteed is (effect == "privacy")


@pytest.mark.parametrize("effect", EFFECTS)
def test_an_effect_moves_no_other_draw_in_a_whole_series(effect):
    env, plain = started("linear-v0", **EFFECTS[effect]), started("linear-v0")
    for _ in range(2):
        advance(env, 3), advance(plain, 3)
        assert_equal(env.mean_rewards(), plain.mean_rewards())
        if env.briefing.privacy is None:
            assert_equal(env.episode.rewards, plain.episode.rewards * env.episode.awake)
        env.reset(), plain.reset()


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
@pytest.mark.parametrize("effect", EFFECTS)
def test_a_copy_goes_on_mid_episode_as_the_original_does(effect, clone):
    def rest(env):
        return advance(env, 4), vars(env.last_episode), env.reset(), advance(env, 2)

    env = started("armed-v0", max_cycles=7, **EFFECTS[effect])
    advance(env, 3)
    assert_equal(rest(clone(env)), rest(env))


def test_writing_to_an_observation_changes_nothing_that_comes_later():
    env, twin = (started(**EFFECTS["all"]) for _ in range(2))
    for _ in range(6):
        (result,), (expected,) = advance(env, 1), advance(twin, 1)
        assert_equal(result, expected)
        for array in (array for seen in result[0].values() for array in seen.values()):
            array[...] = 99


def test_a_budget_of_forty_is_five_samples_of_the_base_task():
    env = started(budget=40)
    left = [step[0]["agent_3"]["budget"].item() for step in advance(env, 7)]
    assert left == [32, 24, 16, 8, 0, 0, 0]
    assert env.episode.sent[:, 3].tolist() == [True] * 5 + [False] * 2


def test_a_message_that_does_not_fit_leaves_the_budget_for_a_smaller_one():
    env = started(budget=10, messaging="payload", payload_size=3)
    advance(env, 1, payload=np.ones(3))  # 2 + 6 + 3 numbers.
    (last,) = advance(env, 1, payload=np.ones(3), send=False)
    assert env.episode.sent[:, 0].tolist() == [False, True]
    assert last[0]["agent_0"]["budget"] == 5


def test_lateness_is_uniform_and_agents_wake_as_often_as_asked():
    env = started(
        graph=nx.path_graph(2), problem=ARMED, jitter=2, activity=[0.3, 1], max_cycles=1500
    )
    masks = [step[0]["agent_0"]["msg_mask"] for step in advance(env, 1500)]
    assert np.mean(masks, axis=0) == pytest.approx([0.3, 1 / 3, 0, 1 / 3, 0, 1 / 3], abs=0.04)


def test_a_schedule_says_who_plays_and_is_asked_once_for_each_round():
    table, asked = np.eye(3, dtype=bool)[[2, 0, 0, 1]], []

    def schedule(round, rng):
        asked.append(round)
        return table[round]

    env = coopenv.make(graph="path:3", problem=ARMED, activity=schedule, max_cycles=4)
    seen = [env.reset(seed=0)[0], *(step[0] for step in advance(env, 4))]
    assert asked == [0, 1, 2, 3]
    assert_equal([[o["awake"].item() for o in each.values()] for each in seen[:4]], table)
    assert_equal(env.episode.arms, np.where(table, 1, -1))
    assert (
        env.episode.messages == 1 + 2 + 2 + 3
    )  # A path's end is heard two hops away a round later.
    assert env.briefing.may_sleep and not env.network.guaranteed


def test_a_schedule_draws_from_the_stream_that_probabilities_use():
    by_chance = started(activity=0.4)
    by_schedule = started(activity=lambda round, rng: (rng.random(20) < 0.4).tolist())
    assert_equal(advance(by_schedule, 5), advance(by_chance, 5))


@pytest.mark.parametrize("answer", [[0, 1], [True], True, None, [0.5, 0.5], [[True, True]]])
def test_a_schedule_must_return_a_boolean_for_each_agent(answer):
    with pytest.raises(ValueError, match="a boolean for each of the 2 agents; in round 0"):
        started("opposites-v0", activity=lambda round, rng: answer)


def test_a_policy_that_needs_payloads_skips_a_task_with_liars():
    class Teller:
        def messaging(self, num_arms, arm_dim):
            return coopenv.Messaging("payload", 2)

        def reset(self, briefing, seed=None):
            raise AssertionError

        act = reset

    with pytest.raises(coopenv.UnsupportedTask, match="payloads"):
        coopenv.play(coopenv.make_for(Teller(), liars=1), Teller())
    with pytest.raises(AssertionError):  # With deceived liars, play goes on to reset the policy.
        coopenv.play(coopenv.make_for(Teller(), liars=1, deceived=True), Teller())


def test_a_deceived_liar_gets_the_false_reward_that_it_sends_and_no_regret():
    options = {"graph": nx.complete_graph(4), "problem": coopenv.ArmedProblem([0.8, 0.2], 1.0)}
    honest, env = started(**options), started(**options, liars=2, deceived=True)
    advance(honest, 3)
    observations, rewards, *_ = advance(env, 3)[-1]
    lies, true = np.isin(range(4), env.lying_agents()), honest.episode.rewards
    false = np.where(lies, 2 * env.briefing.prior_mean - true, true)
    assert lies.sum() == 2 and env.briefing.deceived and env.network.guaranteed
    assert_equal(env.episode.rewards, false)
    assert list(rewards.values()) == false[-1].tolist()
    for seen in observations.values():
        assert_equal(seen["msg_y"], false[-1, seen["msg_sender"]].astype(np.float32))
    assert env.episode.regret.sum(axis=0) == pytest.approx(np.where(lies, 0, 3 * 0.6))


class OwnLie:
    def __init__(self, briefing, rank, rng):
        self.lie = 100 * (rank + 1) + rng.random()

    def __call__(self, x, y, round, rng):
        return self.lie + 1000 * round


@pytest.mark.parametrize("deceived", [False, True])
def test_a_class_gives_each_liar_an_attack_of_its_own_that_the_seed_draws(deceived):
    def lies(seed, liars):
        options = {"liars": liars, "attack": OwnLie, "deceived": deceived}
        env = started(seed=seed, graph=nx.complete_graph(6), problem=ARMED, **options)
        listener = np.setdiff1d(range(6), env.lying_agents())[0]
        heard = coopenv.messages(advance(env, 2)[-1][0][f"agent_{listener}"])
        told = {m.sender: m.y - 1000 for m in heard if m.y > 50}
        assert sorted(told) == env.lying_agents().tolist()
        return told

    assert sorted(int(y) for y in lies(0, 3).values()) == [100, 200, 300]
    assert lies(0, 2).items() < lies(0, 3).items()
    assert set(lies(0, 3).values()).isdisjoint(lies(1, 3).values())


@pytest.mark.parametrize("lie", [0.0, np.nan, None])
def test_an_attack_must_return_a_number_for_each_reward(lie):
    env = started(liars=2, attack=lambda x, y, round, rng: y * lie if lie is np.nan else lie)
    with pytest.raises(ValueError, match="attack must return one number"):
        advance(env, 1)
    assert len(env.episode.arms) == 0


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"jitter": -1}, "jitter must be a whole number"),
        ({"jitter": 1.5}, "jitter must be a whole number"),
        ({"jitter": 10**30, "messaging": "packets"}, "jitter must be at most"),
        ({"budget": -1}, "budget must be a whole number"),
        ({"budget": 10**400}, "budget must be at most"),
        ({"liars": 21}, "liars must be at most 20"),
        ({"liars": 0.2}, "liars must be a whole number"),
        ({"liars": 1, "attack": "flop"}, "Did you mean 'flip'"),
        ({"liars": 1, "deceived": "yes"}, "deceived must be True or False"),
        ({"activity": 1.5}, "activity must be at least 0 and at most 1"),
        ({"activity": [0.5] * 3}, "one for each of the 20 agents; got 3"),
        ({"activity": [np.nan] * 20}, "activity must be a finite number"),
        ({"activity": "often"}, "activity must be a finite number"),
        ({"privacy": 0}, "privacy must be above 0"),
        ({"privacy": True}, "privacy must be a finite number"),
        ({"privacy": 1e-300}, "would not fit in float32"),
        ({"clip": (0, 1)}, "needs privacy"),
        ({"privacy": 1, "clip": 1}, "clip must be a pair"),
        ({"privacy": 1, "clip": (1, 1)}, "high end must be above 1"),
    ],
)
def test_a_bad_value_is_refused_by_make(options, cause):
    with pytest.raises(ValueError, match=cause):
        coopenv.make(**options)


def test_a_hopeless_jitter_is_refused_for_its_memory():
    with pytest.raises(MemoryError, match="jitter"):
        coopenv.make(jitter=10**12)
