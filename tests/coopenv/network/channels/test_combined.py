"""Each effect, and random combinations, against a simulation of one message at a time."""

import math
from collections import Counter

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import coopenv
from coopenv.render.renderer import Renderer
from coopenv.seeding import env_seeds
from tests.coopenv.network.by_hand import ROUNDS, flood, graphs, links_down

pytestmark = pytest.mark.filterwarnings("ignore:The graph is disconnected")

MEANS, PRIOR_MEAN, PRIOR_SCALE = np.array([0.1, 0.5, 0.9]), 0.4, 0.25
COST = {"header": 2, "sample": 3 + 1, "payload": 2}


def meddler(d, rng):
    d.keep &= (d.sender + 2 * d.listener + d.round) % 5 != 0
    d.y = 2 * d.y + d.listener
    d.x[:, 1] += d.hops
    d.payload += d.now


def late_liar(x, y, round, rng):
    return y - round * x[:, 2]


EFFECTS = {
    "link_failure": st.sampled_from([0.3, 0.6]),
    "jitter": st.integers(1, 3),
    "budget": st.sampled_from([12, 24, 18, 17, 5, 0]),  # Some are used up exactly.
    "attack": st.sampled_from(["flip", "sleeper", "lure", late_liar]),
    "activity": st.sampled_from([0.6, 0.0, 1.0, "each"]),
    "privacy": st.sampled_from([0.5, 2.0]),
    "channel": st.just(meddler),
}


class ByHand:
    """The rules of the manual, with a loop over agents and one over copies."""

    def __init__(self, graph, options, seed, arms, wishes, payloads):
        self.graph, self.options = nx.convert_node_labels_to_integers(graph), options
        self.hops = dict(nx.all_pairs_shortest_path_length(self.graph))
        self.arms, self.payloads = arms, payloads
        self.gamma = math.inf if options["gamma"] is None else options["gamma"]
        _, _, noise, links = env_seeds(seed).spawn(4)
        self.noise = np.random.default_rng(noise)
        self.jitter, liars, _, activity, self.privacy = map(np.random.default_rng, links.spawn(5))
        self.liars = np.flatnonzero(liars.permutation(len(graph)) < options.get("liars", 0))
        self.awake = activity.random((ROUNDS + 1, len(graph))) < options.get("activity", 1)
        self.down = links_down(graph, options.get("link_failure", 0), seed)

        self.rewards, self.sent = np.zeros(arms.shape), [[] for _ in range(ROUNDS)]
        self.left = np.full((ROUNDS + 1, len(graph)), options.get("budget", math.inf))
        for t, u in np.ndindex(arms.shape):
            self.rewards[t, u] = self.reward(arms[t, u]) * self.awake[t, u]
            kinds = [kind for kind in wishes if wishes[kind][t, u] and self.awake[t, u]]
            cost = COST["header"] + sum(COST[kind] for kind in kinds)
            if kinds and cost <= self.left[t, u]:
                self.left[t + 1 :, u] -= cost
                self.sent[t] += [(kind, u) for kind in kinds]

    def reward(self, arm):
        y = MEANS[arm] + self.noise.standard_normal()
        if "privacy" not in self.options:
            return y
        y = min(max(y, PRIOR_MEAN - 2 * PRIOR_SCALE), PRIOR_MEAN + 2 * PRIOR_SCALE)
        return y + self.privacy.laplace(scale=4 * PRIOR_SCALE / self.options["privacy"])

    def inboxes(self):
        """Returns for each round {(kind, round, sender, listener): (lateness, contents)}."""
        payload_hops = self.options.get("payload_hops")
        reach = {"sample": self.gamma, "payload": min(self.gamma, payload_hops or self.gamma)}
        near = [(v, h, u) for v in self.graph for u, h in self.hops[v].items() if h <= self.gamma]
        pairs = [(u, v) for v, h, u in sorted(near) if h > 0]
        blocks = self.options.get("jitter", 0) + 1
        inboxes = [{} for _ in range(ROUNDS + blocks)]
        for now, due in enumerate(flood(self.graph, self.sent, reach, self.down)):
            late = dict(zip(pairs, self.jitter.integers(blocks, size=len(pairs)), strict=True))
            for kind, t, u, v in due:
                if (contents := self.contents(kind, t, u, v, now)) is not None:
                    j = late.get((u, v), 0)
                    inboxes[now + j][kind, t, u, v] = j, contents
        return inboxes[:ROUNDS]

    def contents(self, kind, t, u, v, now):
        x, y, payload = np.eye(3)[self.arms[t, u]], self.rewards[t, u], self.payloads[t, u]
        if not self.awake[t, u]:
            return None
        if u != v and u in self.liars:
            attack = self.options["attack"]
            if attack == "flip" or (attack == "sleeper" and t >= 2):  # A fifth of 9 rounds is 1.8.
                y = PRIOR_MEAN - (y - PRIOR_MEAN)
            elif attack == "lure":
                y += 3 * PRIOR_SCALE * x[0]
            elif attack is late_liar:
                y -= t * x[2]
        if u != v and "channel" in self.options:
            if (u + 2 * v + t) % 5 == 0:
                return None
            x, y, payload = np.add(x, [0, self.hops[u][v], 0]), 2 * y + v, payload + now
        return [*x, y] if kind == "sample" else payload


def unpack(observations, network, blocks):
    """Returns the observations in the form of `ByHand.inboxes`, and checks their empty rows."""
    found = {}
    for v, seen in enumerate(observations.values()):
        parts = {"sample": (seen["msg_mask"], np.c_[seen["msg_x"], seen["msg_y"]])}
        if "msg_payload" in seen:
            parts["payload"] = seen["msg_payload_mask"], seen["msg_payload"]
        for kind, (mask, contents) in parts.items():
            assert not contents[mask == 0].any()
            for row in np.flatnonzero(mask):
                late, place = divmod(row, len(mask) // blocks)
                u = network.neighbourhood(v)[place]
                assert seen["msg_sender"][row] == u
                found[kind, seen["msg_round"][row], u, v] = late, contents[row]
        blank = sum(mask for mask, _ in parts.values()) == 0
        assert not seen["msg_round"][blank].any() and not seen["msg_sender"][blank].any()
    return found


def check(data, effects):
    graph, seed = data.draw(graphs().filter(lambda g: len(g) > 1)), data.draw(st.integers(0, 999))
    rng, shape = np.random.default_rng(seed), (ROUNDS, len(graph))
    mode = data.draw(st.sampled_from(["payload", "always", "optional"]))
    options = effects | {"gamma": data.draw(st.sampled_from([3, 2, None, 1, 0]))}
    if mode == "payload":
        options |= {"payload_size": 2, "payload_hops": data.draw(st.sampled_from([None, 1, 2]))}
    if "attack" in options:
        options["liars"] = data.draw(st.integers(1, len(graph)))
    if options.get("activity") == "each":
        options["activity"] = rng.random(len(graph))
    arms, payloads = rng.integers(3, size=shape), rng.random((*shape, 2), dtype=np.float32)
    wishes = {
        "sample": (rng.random(shape) < 0.7) | (mode == "always"),
        "payload": (rng.random(shape) < 0.5) & (mode == "payload"),
    }
    truth = ByHand(graph, options, seed, arms, wishes, payloads)

    env = coopenv.make(
        graph=graph,
        problem=coopenv.ArmedProblem(MEANS, 1.0, prior_mean=PRIOR_MEAN, prior_scale=PRIOR_SCALE),
        max_cycles=ROUNDS,
        messaging=mode,
        pad_inbox=data.draw(st.booleans()),
        **options,
    )
    observations, _ = env.reset(seed=seed)
    blocks, renderer = (
        options.get("jitter", 0) + 1,
        Renderer(env.network, "ansi", env.network.max_delay),
    )
    assert unpack(observations, env.network, blocks) == {}
    assert_array_equal(env.lying_agents(), truth.liars)
    parts, on_their_way = [], 0
    for t, expected in enumerate(truth.inboxes()):
        told = {"activity": ("awake", truth.awake), "budget": ("budget", truth.left)}
        for option, (key, values) in told.items():
            if option in options:
                assert [seen[key].item() for seen in observations.values()] == values[t].tolist()
        actions = {
            agent: env.briefing.action(
                arms[t, v],
                send=wishes["sample"][t, v],
                payload=payloads[t, v] if wishes["payload"][t, v] else None,
            )
            for v, agent in enumerate(env.agents)
        }
        observations, rewards, *_ = env.step(actions)
        assert_allclose(list(rewards.values()), truth.rewards[t], atol=1e-12)
        found = unpack(observations, env.network, blocks)
        assert found.keys() == expected.keys()
        for key, (late, contents) in expected.items():
            assert found[key][0] == late and np.abs(found[key][1] - contents).max() < 1e-4

        fresh = [(kind, (s, u, v)) for kind, s, u, v in expected if u != v]
        parts += fresh
        traffic = renderer.frame(env._run)
        heard = Counter(v for _, _, v in {envelope for _, envelope in fresh})
        assert traffic.arrived.tolist() == [heard[v] for v in truth.graph]
        reach = {"sample": truth.gamma, "payload": options.get("payload_hops") or truth.gamma}
        posted = {
            (u, v)
            for kind, u in truth.sent[t]
            for v, hops in truth.hops[u].items()
            if 0 < hops <= min(truth.gamma, reach[kind])
        }
        on_their_way += len(posted) - traffic.arrived.sum() - traffic.lost.sum()
        assert traffic.in_flight.sum() == on_their_way

    episode, awake = env.episode, truth.awake[:ROUNDS]
    messages = len({envelope for _, envelope in parts})
    assert episode.messages == messages == episode.messages_by_round.sum()
    assert episode.scalars == COST["header"] * messages + sum(COST[kind] for kind, _ in parts)
    assert [set(np.flatnonzero(row)) for row in episode.sent] == [
        {u for _, u in sent} for sent in truth.sent
    ]
    assert_array_equal(episode.awake, awake)
    assert_array_equal(episode.arms, np.where(awake, arms, -1))
    assert_array_equal(episode.x, np.eye(3)[arms] * awake[..., None])
    assert_allclose(episode.regret, (0.9 - MEANS[arms]) * awake)


@pytest.mark.parametrize("effect", EFFECTS)
@settings(max_examples=12, derandomize=True, deadline=None, database=None)
@given(data=st.data())
def test_deliveries_under_one_effect_equal_the_simulation(effect, data):
    check(data, {effect: data.draw(EFFECTS[effect])})


@settings(max_examples=70, derandomize=True, deadline=None, database=None)
@given(data=st.data())
def test_deliveries_under_any_combination_equal_the_simulation(data):
    left_out = data.draw(st.sets(st.sampled_from(list(EFFECTS)), max_size=5))
    check(data, {name: data.draw(EFFECTS[name]) for name in EFFECTS if name not in left_out})
