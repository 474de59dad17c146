import numpy as np
import pytest
from numpy.testing import assert_equal

import coopenv

MODES = {
    "always": {},
    "optional": {"messaging": "optional"},
    "payload": {"messaging": "payload", "payload_size": 2},
}


def started(mode):
    env = coopenv.make("opposites-v0", noise=1.0, link_failure=0.5, **MODES[mode])
    env.reset(seed=0)
    return env, dict.fromkeys(env.agents, env.briefing.action(1))


def assert_refused_and_unchanged(mode, spoil, cause):
    (env, good), (twin, _) = started(mode), started(mode)
    with pytest.raises(ValueError, match=cause):
        env.step(spoil(good))
    assert_equal([env.step(good) for _ in range(6)], [twin.step(good) for _ in range(6)])
    assert_equal(vars(env.episode), vars(twin.episode))


@pytest.mark.parametrize(
    ("actions", "cause"),
    [
        ({"agent_0": 0}, "Missing action for agent_1"),
        ({}, "Missing action for agent_0, agent_1"),
        ({"agent_0": 0, "agnet_1": 0}, "Unknown agent .*'agnet_1'. Did you mean 'agent_1'"),
        ({"agent_0": 0, "agent_1": 0, "agent_2": 0}, "Unknown agent .*'agent_2'"),
        ({0: 0, 1: 0}, "Unknown agent"),
        ([0, 0], "dict keyed by agent; got list"),
    ],
)
def test_every_agent_and_no_other_must_act(actions, cause):
    assert_refused_and_unchanged("always", lambda _: actions, cause)


def with_payload(**changes):
    return {"arm": 0, "send": 1, "send_payload": 1, "payload": [1.0, 2.0]} | changes


@pytest.mark.parametrize(
    ("mode", "action", "cause"),
    [
        ("always", 2, "agent_1: arm 2 is out of range; .* from 0 to 1"),
        ("always", -1, "out of range"),
        ("always", np.int8(-1), "out of range"),
        *(("always", arm, "agent_1: .* is not a whole number") for arm in (0.5, np.nan, np.inf)),
        *(
            ("always", arm, "agent_1: arm must be one number")
            for arm in (None, "1", True, np.True_, 1j, [0, 1], [0, [1]], np.array([0, 1]), 10**30)
        ),
        ("always", with_payload(), "messaging option"),
        *(
            ("optional", action, r"agent_1: the pair \(arm, send\) must be numbers of shape \(2,\)")
            for action in (1, "01", [0, 1, 1], [0, [1, 1]])
        ),
        ("optional", [0, 2], "send 2 is out of range"),
        ("optional", np.array([0.5, 1]), "not a whole number"),
        ("payload", 1, "a dict of .*; agent_1 gave 1"),
        ("payload", {"arm": 0}, "a dict of"),
        ("payload", with_payload(arm=2), "out of range"),
        ("payload", with_payload(send_payload=0.5), "send_payload 0.5"),
        *(
            ("payload", with_payload(payload=payload), r"agent_1: payload must be .* \(2,\)")
            for payload in ([1.0], 1.0, [[1.0, 2.0]], [1.0, [2.0]], ["a", "b"], None)
        ),
        *(
            ("payload", with_payload(payload=[0, value]), "agent_1 must be finite")
            for value in (np.nan, -np.inf, 1e39)
        ),
    ],
)
def test_a_bad_action_is_named_and_changes_nothing(mode, action, cause):
    assert_refused_and_unchanged(mode, lambda good: good | {"agent_1": action}, cause)


@pytest.mark.parametrize("arm", [1, 1.0, np.int32(1), np.uint8(1), np.array(1), np.array([1])])
def test_a_whole_number_of_any_type_is_an_arm(arm):
    env, _ = started("always")
    env.step({"agent_1": arm, "agent_0": 0})
    assert env.episode.arms.tolist() == [[0, 1]]


def test_so_is_one_in_a_pair():
    env, _ = started("optional")
    env.step({"agent_0": (np.array([1]), True), "agent_1": [0.0, np.array([0])]})
    assert (env.episode.arms.tolist(), env.episode.sent.tolist()) == ([[1, 0]], [[True, False]])


@pytest.mark.parametrize("mode", MODES)
def test_the_briefing_builds_actions_that_lie_in_the_space(mode):
    env, actions = started(mode)
    assert env.action_space("agent_0").contains(actions["agent_0"])


def test_the_briefing_refuses_an_action_that_the_mode_cannot_carry():
    with pytest.raises(ValueError, match="messaging='optional'"):
        started("always")[0].briefing.action(0, send=False)
    for mode in ("optional", "payload"):
        with pytest.raises(ValueError, match="payload_size=3"):
            started(mode)[0].briefing.action(0, payload=np.ones(3))


def test_a_payload_is_sent_as_it_was_at_the_step():
    env = coopenv.make("line-v0", messaging="payload", payload_size=2)
    env.reset(seed=0)
    payload = np.array([1, 2], dtype=np.float32)
    actions = dict.fromkeys(env.agents, with_payload(payload=payload))
    env.step(actions)
    payload[:] = 3
    inbox = env.step(actions)[0]["agent_0"]["msg_payload"]
    assert inbox[:4].tolist() == [[3, 3], [3, 3], [1, 2], [0, 0]]
