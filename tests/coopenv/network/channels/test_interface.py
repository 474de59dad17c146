"""A user's own channel: what it sees, what it may do, and what happens when it fails."""

import networkx as nx
import numpy as np
import pytest
from numpy.testing import assert_equal

import coopenv

ARMED = coopenv.ArmedProblem([0.2, 0.8], noise=1.0, prior_mean=0.5, prior_scale=0.3)
PAYLOADS = {"messaging": "payload", "payload_size": 2}
EFFECTS = {
    "link_failure": 0.2,
    "jitter": 2,
    "budget": 30,
    "liars": 2,
    "activity": 0.8,
    "privacy": 1,
}


def on_a_path(channel, **options):
    env = coopenv.make(graph=nx.path_graph(3), problem=ARMED, channel=channel, **options)
    env.reset(seed=0)
    return env


def step(env, **how):
    return env.step(dict.fromkeys(env.agents, env.briefing.action(1, **how)))


def test_a_channel_sees_the_copies_due_to_others_and_none_of_ones_own():
    seen = []

    def spy(d, rng):
        seen.append(sorted(zip(d.sender, d.listener, d.round, d.hops, strict=True)))
        assert d.now == len(seen) - 1 and d.keep.all() and d.payload.shape == (len(d), 0)

    env = on_a_path(spy)
    step(env), step(env)
    assert seen[0] == [(0, 1, 0, 1), (1, 0, 0, 1), (1, 2, 0, 1), (2, 1, 0, 1)]
    assert seen[1][:2] == [(0, 1, 1, 1), (0, 2, 0, 2)] and len(seen[1]) == 6


def test_channels_act_in_order_and_cannot_bring_a_copy_back():
    def first(d, rng):
        d.y[:], d.keep[d.sender == 0] = 1, False

    def second(d, rng):
        d.y, d.keep = 10 * d.y, np.ones(len(d), dtype=bool)

    env = on_a_path([first, second])
    observations, rewards, *_ = step(env)
    own = np.float32(rewards["agent_1"])
    assert [(m.sender, m.y) for m in coopenv.messages(observations["agent_1"])] == [
        (1, own),
        (2, 10),
    ]
    assert env.episode.messages == 3


def test_a_channels_draws_are_its_own_and_depend_on_no_action():
    def draws(send, **options):
        made = [], []
        channels = [lambda d, rng, to=to: to.append(rng.random(len(d)).tolist()) for to in made]
        env = on_a_path(channels, messaging="optional", **options)
        for _ in range(3):
            step(env, send=send)
        return made

    first, second = draws(True)
    assert first != second
    assert draws(False) == draws(True, **EFFECTS) == (first, second)


class Counting:
    """Adds the number of rounds that it has seen to each reward, with noise. `fault` runs once."""

    def __init__(self, faults=()):
        self.faults = list(faults)

    def reset(self, network, rng):
        self.rounds, self.num_agents = 0, network.num_agents

    def __call__(self, d, rng):
        self.rounds += 1
        d.y += self.rounds + rng.random(len(d))
        return self.faults.pop()(d) if self.faults and self.rounds == 3 else None


def test_a_channel_with_state_is_reset_for_each_episode():
    env = on_a_path(channel := Counting())
    first = step(env)
    step(env), env.reset(seed=0)
    assert_equal(step(env), first)
    assert (channel.rounds, channel.num_agents) == (1, 3)


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (lambda d: d.y.fill(np.nan), r"Counting made deliveries\.y NaN"),
        (lambda d: d.y.fill(1e39), "too large for float32"),
        (lambda d: d.x.fill(np.inf), r"deliveries\.x NaN, infinite"),
        (lambda d: d.payload.fill(np.nan), r"deliveries\.payload NaN"),
        (lambda d: setattr(d, "y", d.y[:, None]), r"y as numbers of shape \(\d+,\)"),
        (lambda d: setattr(d, "x", d.x[:, :1]), r"x as numbers of shape \(\d+, 5\)"),
        (lambda d: setattr(d, "y", None), "y as numbers"),
        (lambda d: setattr(d, "keep", d.keep[1:]), "keep as booleans"),
        (lambda d: setattr(d, "keep", d.y), "keep as booleans"),
        (lambda d: setattr(d, "kept", d.keep), "may change keep, delay and the contents; it set"),
        (lambda d: setattr(d, "data", []), "it set 'data'. Messages have x, y and payload"),
        (lambda d: setattr(d, "delay", d.delay / 2), "delay as whole numbers"),
        (lambda d: d.delay.fill(-1), "delay negative"),
        (lambda d: d.delay.fill(3), "a delay of 3.* up to jitter=2"),
        (lambda d: d.sender.fill(0), "read-only"),
        (lambda d: d.round.fill(0), "read-only"),
        (lambda d: d.y > 0, "returned ndarray.* in place"),
        (lambda d: np.nan, "returned float"),
    ],
)
def test_a_faulty_channel_is_named_and_ends_the_episode(fault, cause):
    options = {**EFFECTS, **PAYLOADS, "graph": nx.cycle_graph(6)}
    env = coopenv.make("drift-v0", channel=Counting([fault]), **options)
    env.reset(seed=0)
    before = [step(env, payload=np.ones(2)) for _ in range(2)]
    with pytest.raises(ValueError, match=cause):
        step(env, payload=np.ones(2))
    assert env.agents == [] and len(env.episode.arms) == 2 and env.last_episode is None
    with pytest.raises(RuntimeError, match="episode is over"):
        step(env)
    env.reset(seed=0)
    assert_equal([step(env, payload=np.ones(2)) for _ in range(2)], before)


def test_a_channel_sets_a_messages_delay_within_the_jitter():
    def slow_to_the_right(d, rng):
        d.delay[:] = 2 * (d.listener > d.sender)

    env = on_a_path(slow_to_the_right, jitter=2, gamma=1)
    heard = [coopenv.messages(step(env)[0]["agent_1"]) for _ in range(3)]
    assert [[(m.sender, m.round) for m in each] for each in heard] == [
        [(1, 0), (2, 0)],
        [(1, 1), (2, 1)],
        [(1, 2), (2, 2), (0, 0)],
    ]


def test_a_payload_of_another_shape_is_refused_where_there_are_no_payloads():
    env = on_a_path(lambda d, rng: setattr(d, "payload", np.ones((len(d), 2))))
    with pytest.raises(ValueError, match=r"payload as numbers of shape \(4, 0\)"):
        step(env)


def test_a_channel_that_fails_to_reset_leaves_the_episode_going():
    env = on_a_path(channel := Counting())
    step(env)
    channel.reset = lambda network, rng: 1 / 0
    with pytest.raises(ZeroDivisionError):
        env.reset(seed=1)
    step(env)
    assert len(env.episode.arms) == 2


@pytest.mark.parametrize("channel", ["drop", 0.3, Counting, [print, None]])
def test_what_is_no_channel_is_refused(channel):
    with pytest.raises(ValueError, match="channel must be a function"):
        on_a_path(channel)
