"""The stacked road gives the dicts' episode, and `play` takes it only where nothing is bypassed."""

import dataclasses
import pickle
import tracemalloc

import networkx as nx
import numpy as np
import pytest
from numpy.testing import assert_array_equal, assert_equal
from pettingzoo.utils import BaseParallelWrapper

import coopenv
from tests.coopenv.effects import EFFECTS

MODES = {
    "always": {},
    "optional": {"messaging": "optional"},
    "payload": {"messaging": "payload", "payload_size": 2},
}


def share_of(stacked, v):
    if not isinstance(stacked, dict):
        return stacked[v]
    starts = stacked.get("msg_start")
    rows = v if starts is None else slice(starts[v], starts[v + 1])
    keys = stacked.keys() - {"msg_start"}
    return {key: stacked[key][rows if key.startswith("msg_") else v] for key in keys}


@pytest.mark.parametrize("effects", [{}, EFFECTS["all"]], ids=["ideal", "effects"])
@pytest.mark.parametrize("layout", [{}, {"pad_inbox": False}, {"flatten": True}], ids=str)
@pytest.mark.parametrize("mode", MODES)
def test_both_roads_give_one_episode(mode, layout, effects):
    options = {
        "graph": nx.lollipop_graph(3, 3),
        "max_cycles": 5,
        **MODES[mode],
        **layout,
        **effects,
    }
    env, twin = coopenv.make("linear-v0", **options), coopenv.make("linear-v0", **options)
    stacked, by_agent = env.reset_stacked(seed=1), twin.reset(seed=1)
    rng = np.random.default_rng(0)
    while True:
        for v, agent in enumerate(env.possible_agents):
            assert_equal([share_of(part, v) for part in stacked], [p[agent] for p in by_agent])
        if not twin.agents:
            break
        arms, send = rng.integers(8, size=6), (rng.random(6) < 0.5) | (mode == "always")
        payload, tell = rng.random((6, 2)), (rng.random(6) < 0.5) & (mode == "payload")
        given = (payload, tell) if mode == "payload" else ()
        stacked = env.step_stacked(env.briefing.actions(arms, send, *given))
        by_agent = twin.step(
            {
                a: twin.briefing.action(
                    arms[v], send=send[v], payload=payload[v] if tell[v] else None
                )
                for v, a in enumerate(twin.agents)
            }
        )
    assert env.agents == []
    assert_equal(vars(env.last_episode), vars(twin.last_episode))


@pytest.mark.parametrize("task", ["clusters-v0", "armed-v0"])
def test_a_stacked_array_is_the_readers_own_or_read_only(task):
    env, twin = (coopenv.make(task, pad_inbox=False, **EFFECTS["all"]) for _ in range(2))
    env.reset_stacked(seed=0), twin.reset_stacked(seed=0)
    for _ in range(5):
        arms = np.ones(len(env.agents), dtype=int)
        expected, result = twin.step_stacked(arms), env.step_stacked(arms)
        assert_equal(result, expected)
        for array in (arms, *result[0].values(), *result[1:4], result[4]["regret"]):
            if array.flags.writeable:
                array[...] = 99
    assert_equal(vars(env.episode), vars(twin.episode))


PAYLOAD = {"arm": [0, 1], "send": [1, 1], "send_payload": [0, 1], "payload": np.ones((2, 2))}


@pytest.mark.parametrize(
    ("mode", "actions", "cause"),
    [
        ("always", [0], r"shape \(2,\).* got int64 of shape \(1,\)"),
        ("always", [[0], [1]], r"shape \(2,\)"),
        ("always", [0, [1, 1]], r"shape \(2,\)"),
        ("always", {"agent_0": 0, "agent_1": 0}, "got a dict"),
        ("always", [0, -1], "agent_1: arm -1 is out of range"),
        ("always", [0.5, 1], "agent_0: arm 0.5 is not a whole number"),
        ("always", [0, np.nan], "agent_1: arm nan is not a whole number"),
        ("always", [True, False], "must be whole numbers from 0 to 1; got booleans"),
        ("optional", [0, 1], r"shape \(2, 2\)"),
        ("optional", [[0, 1], [0, 2]], "agent_1: send 2 is out of range"),
        ("payload", [0, 1], "a dict of"),
        ("payload", PAYLOAD | {"payload": np.ones(2)}, r"payload must be .* shape \(2, 2\)"),
        ("payload", PAYLOAD | {"payload": [[0, 0], [0, 1e39]]}, "agent_1 must be finite"),
    ],
)
def test_bad_stacked_actions_are_refused_and_change_nothing(mode, actions, cause):
    env, twin = (coopenv.make("opposites-v0", noise=1.0, **MODES[mode]) for _ in range(2))
    env.reset_stacked(seed=0), twin.reset_stacked(seed=0)
    with pytest.raises(ValueError, match=cause):
        env.step_stacked(actions)
    good = env.briefing.actions([0, 1])
    assert_equal(env.step_stacked(good), twin.step_stacked(good))


@pytest.mark.parametrize(
    ("asked", "cause"),
    [
        ({"send": [True, False]}, "messaging='optional'"),
        ({"payload": np.ones((2, 3))}, "payload_size=3"),
        ({"send_payload": True}, "needs a payload"),
    ],
)
def test_actions_that_the_mode_cannot_carry_are_refused(asked, cause):
    env = coopenv.make("opposites-v0")
    env.reset()
    with pytest.raises(ValueError, match=cause):
        env.briefing.actions([0, 1], **asked)


class Both:
    """Plays arm 0 by dicts and arm 1 by arrays, so that an episode shows which road was taken."""

    def reset(self, briefing, seed=None):
        self.briefing = briefing

    def act(self, observations):
        return dict.fromkeys(observations, 0)

    def act_stacked(self, observations):
        return np.ones(len(self.briefing.agents), dtype=int)


def small(**options):
    return coopenv.make("armed-v0", graph=nx.path_graph(3), max_cycles=3, **options)


def arms_played(env, policy):
    return set(coopenv.play(env, policy, seed=0).arms.ravel())


def recast(thing, **methods):
    thing.__class__ = type("Subclass", (type(thing),), methods)
    return thing


def patched(thing, **methods):
    vars(thing).update({name: method.__get__(thing) for name, method in methods.items()})
    return thing


def test_play_takes_the_stacked_road_where_both_have_it():
    assert arms_played(small(), Both()) == arms_played(recast(small()), recast(Both())) == {1}
    assert arms_played(small(), recast(Both(), act_stacked=None)) == {0}
    unstackable = small(flatten=True, pad_inbox=False)
    assert arms_played(unstackable, Both()) == {0}
    with pytest.raises(ValueError, match="cannot be stacked"):
        unstackable.reset_stacked()


@pytest.mark.parametrize("override", [recast, patched])
def test_an_override_of_act_step_or_reset_is_never_bypassed(override):
    def act(self, observations):
        return dict.fromkeys(observations, 2)

    def step(self, actions):
        return coopenv.CoopEnv.step(self, dict.fromkeys(actions, 3))

    def reset(self, seed=None, options=None):
        self.max_cycles = 1
        return coopenv.CoopEnv.reset(self, seed)

    assert arms_played(small(), override(Both(), act=act)) == {2}
    assert arms_played(override(small(), step=step), Both()) == {3}
    assert len(coopenv.play(override(small(), reset=reset), Both()).arms) == 1
    # One that overrides both has said what each road does.
    both = override(Both(), act=act, act_stacked=lambda self, observations: [4, 4, 4])
    assert arms_played(small(), both) == {4}


class Forwarding:
    def __init__(self, inner):
        self.inner = inner

    def __getattr__(self, name):
        return getattr(self.inner, name)


@pytest.mark.parametrize("wrapper", [BaseParallelWrapper, Forwarding])
def test_a_wrapper_of_the_env_is_never_bypassed(wrapper):
    env = small()
    wrapped = recast(wrapper(env), step=lambda self, actions: env.step(dict.fromkeys(actions, 3)))
    assert arms_played(wrapped, Both()) == arms_played(wrapper(wrapped), Both()) == {3}


def test_a_wrapper_of_the_policy_is_never_bypassed():
    wrapped = recast(Forwarding(Both()), act=lambda self, seen: dict.fromkeys(seen, 2))
    assert arms_played(small(), wrapped) == arms_played(small(), Forwarding(wrapped)) == {2}


class Transparent(BaseParallelWrapper):
    def reset_stacked(self, seed=None):
        return self.env.reset_stacked(seed=seed)

    def step_stacked(self, actions):
        return self.env.step_stacked(actions)


@pytest.mark.parametrize("wrapper", [BaseParallelWrapper, Forwarding])
def test_stacked_methods_of_an_outer_wrapper_bypass_no_inner_one(wrapper):
    env = small()
    inner = recast(wrapper(env), step=lambda self, actions: env.step(dict.fromkeys(actions, 3)))
    assert arms_played(Transparent(inner), Both()) == {3}
    assert arms_played(Transparent(Transparent(inner)), Both()) == {3}
    assert arms_played(Transparent(Transparent(env)), Both()) == {1}


def test_nor_do_those_of_a_policys_outer_wrapper():
    def logged(policy):
        return recast(
            Forwarding(policy),
            act=lambda self, seen: self.inner.act(seen),
            act_stacked=lambda self, seen: self.inner.act_stacked(seen),
        )

    inner = recast(Both(), act=lambda self, seen: dict.fromkeys(seen, 2))
    assert arms_played(small(), logged(logged(inner))) == {2}
    assert arms_played(small(), logged(logged(Both()))) == {1}


@pytest.mark.parametrize("place", [2, 3], ids=["terminated", "truncated"])
@pytest.mark.parametrize("method", ["step", "step_stacked"])
def test_play_stops_once_a_wrapper_says_that_all_are_done(method, place):
    def stop(self, actions):
        result = list(getattr(self.env, method)(actions))
        done = [True, True, len(self.env.episode.arms) == 2]
        by_name = dict(zip(self.possible_agents, done, strict=True))
        result[place] = by_name if method == "step" else np.array(done)
        return result

    episode = coopenv.play(recast(Transparent(small()), **{method: stop}), Both())
    assert episode.arms.tolist() == [[int(method == "step_stacked")] * 3] * 2


def test_the_policy_gets_a_wrappers_own_briefing():
    class Noisier(BaseParallelWrapper):
        @property
        def briefing(self):
            return dataclasses.replace(self.env.briefing, noise_scale=7.0)

    coopenv.play(BaseParallelWrapper(Noisier(small())), policy := Both())
    assert policy.briefing.noise_scale == 7


@pytest.mark.parametrize("wrap", [lambda env: env, BaseParallelWrapper], ids=["stacked", "dicts"])
def test_the_hook_is_called_after_each_round(wrap):
    env, calls = small(), []
    coopenv.play(wrap(env), Both(), after_round=lambda n: calls.append((n, len(env.episode.arms))))
    assert calls == [(1, 1), (2, 2), (3, 3)]


def test_many_fixed_arms_are_held_once_for_all_agents_and_rounds():
    tracemalloc.start()
    try:
        env = coopenv.make(
            problem=coopenv.ArmedProblem(np.linspace(0, 1, 1000)), max_cycles=500, gamma=0
        )
        observations, _ = env.reset(seed=0)
        episode = coopenv.play(env, Both(), seed=0)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 40e6  # One copy for each agent would be 80 MB, and the log's x 40 MB.
    assert_array_equal(observations["agent_3"]["arms"], np.eye(1000))
    copy = pickle.loads(pickle.dumps(episode))
    episode.arms[:] = 5  # The reader's own, so x is still what was played.
    for x in (episode.x, copy.x):
        assert x.shape == (500, 20, 1000) and x[..., 1].all() and x.sum() == 500 * 20
