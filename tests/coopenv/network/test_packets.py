"""Packets, against a simulation that carries them one by one."""

import copy
import itertools
from collections import defaultdict
from functools import partial

import networkx as nx
import numpy as np
import pettingzoo
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_equal
from pettingzoo.utils import BaseParallelWrapper

import coopenv
from coopenv import SERVER, Packet, PerAgent
from coopenv.seeding import env_seeds
from tests.coopenv.network.by_hand import ROUNDS, graphs, links_down

pytestmark = pytest.mark.filterwarnings("ignore:The graph is disconnected")

PROBLEM = coopenv.ArmedProblem([0.1, 0.5, 0.9], noise=1.0)


def chatter(who, call, listeners):
    """Returns the (listener, numbers) that `who` sends at its call-th turn to talk."""
    rng = np.random.default_rng([call, 99 if who == SERVER else who])
    # Under one packet a turn on average, so that every synchronisation ends.
    count = rng.choice([0, 0, 0, 1, 1, 2, 2]) if listeners else 0
    return [
        (listeners[rng.integers(len(listeners))], rng.random(rng.integers(5))) for _ in range(count)
    ]


class Talker:
    def __init__(self, who, listeners):
        self.who, self.listeners, self.heard = who, listeners, []

    def reply(self, packets):
        assert {packet.to for packet in packets} <= {self.who}
        self.heard.append([(p.sender, p.round, p.data.tolist()) for p in packets])
        return [Packet(*pair) for pair in chatter(self.who, len(self.heard), self.listeners)]


class Hub(Talker):
    def __init__(self, briefing, rng):
        super().__init__(SERVER, list(range(len(briefing.agents))))

    talk = Talker.reply


class Peer(Talker):
    def __init__(self, briefing, index, rng):
        near = briefing.network.neighbours(index).tolist()
        super().__init__(index, near + [SERVER] * briefing.server)
        self.observations = []

    def talk(self, observation, packets):
        return self.reply(packets)

    def act(self, observation):
        self.observations.append(observation)
        return 0


class Spoke(Peer):
    server = Hub


def meddler(d, rng):
    d.keep &= (d.sender + 2 * d.listener + d.now) % 5 != 0
    d.delay += d.listener == 1
    d.data = [np.append(numbers, u) for numbers, u in zip(d.data, d.sender, strict=True)]


def doubler(d, rng):
    for numbers in d.data:
        numbers *= 2


def in_turn(round, rng, num_agents):
    return np.arange(num_agents) == round % num_agents


class ByHand:
    """The rules of the manual, with a loop over packets.

    Attributes:
        heard: what each agent, and the server, hears at each of its turns.
        bills: for each round, the cost of each packet that arrives.
        senders, purses: for each round, who sent, and what each agent had left at its start.
    """

    def __init__(self, graph, seed, options):
        graph, self.options = nx.convert_node_labels_to_integers(graph), options
        self.index = {**{v: v for v in graph}, SERVER: len(graph)}
        self.reach = {v: sorted(graph[v]) + [SERVER] * options["server"] for v in graph}
        hops = dict(nx.all_pairs_shortest_path_length(graph, options["gamma"]))
        near = sorted((v, h, u) for v in graph for u, h in hops[v].items() if h > 0)
        routes = [(u, v) for v, _, u in near]
        if options["server"]:
            self.reach[SERVER] = list(graph)
            routes += [(v, SERVER) for v in graph] + [(SERVER, v) for v in graph]
        jitter = np.random.default_rng(env_seeds(seed).spawn(4)[3].spawn(1)[0])
        draws = (jitter.integers(options["jitter"] + 1, size=len(routes)) for _ in range(ROUNDS))
        self.late = [dict(zip(routes, drawn, strict=True)) for drawn in draws]
        self.down = links_down(graph, options["link_failure"], seed)
        self.left = dict.fromkeys(graph, np.inf if options["budget"] is None else options["budget"])
        self.limit = options["exchanges"] or (np.inf if options["server"] else 1)

        self.heard, self.held, self.waiting = defaultdict(list), defaultdict(list), []
        self.bills, self.senders, self.purses = [], [], []
        for t in range(ROUNDS):
            self.bills.append([])
            self.senders.append(set())
            self.purses.append(list(self.left.values()))
            for exchange in itertools.count(1):
                self.exchange(t, exchange)
                if exchange == self.limit or not self.waiting:
                    break

    def exchange(self, t, exchange):
        arrived, self.waiting = self.waiting, self.held.pop(t, [])
        for who, listeners in self.reach.items():
            own = [packet for to, packet in arrived if to == who]
            if own or exchange == 1:
                self.heard[who].append(own)
                for to, numbers in chatter(who, len(self.heard[who]), listeners):
                    self.send(t, exchange, who, to, numbers.tolist())
        self.bills[t] += [2 + len(numbers) for _, (_, _, numbers) in self.waiting]

    def send(self, t, exchange, who, to, numbers):
        if who != SERVER:
            if len(numbers) + 2 > self.left[who]:
                return
            self.left[who] -= len(numbers) + 2
            self.senders[t].add(who)
        if (who, to) not in self.late[t] or frozenset((who, to)) in self.down[t]:
            return
        late = self.late[t][who, to]
        if self.options["channel"]:
            u, v = self.index[who], self.index[to]
            if (u + 2 * v + t) % 5 == 0:
                return
            late, numbers = late + (v == 1), [2 * number for number in [*numbers, u]]
        # It is heard `late` rounds after it would have been. With one exchange in a round, what
        # that carries is heard in the next round.
        heard_in = t + (exchange == self.limit) + late
        queue = self.held[heard_in - (self.limit == 1)] if late else self.waiting
        queue.append((to, (who, t, numbers)))


@pytest.mark.parametrize("server", [False, True], ids=["peers", "server"])
@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(
    graph=graphs(),
    options=st.fixed_dictionaries(
        {
            "exchanges": st.sampled_from([None, 2, None, 1, 3]),
            "budget": st.sampled_from([40, None, None, 6, 90, 0]),
            "link_failure": st.sampled_from([0.3, 0.0, 0.0, 0.7, 1.0]),
            "jitter": st.sampled_from([2, 0, 1]),
            "channel": st.sampled_from([[meddler, doubler], None]),
            "gamma": st.sampled_from([2, 1, None, 0]),
        }
    ),
    activity=st.sampled_from([in_turn, 0.5, None, 0.0]),
    seed=st.integers(0, 1000),
)
def test_deliveries_and_bills_are_those_of_packets_carried_by_hand(
    server, graph, options, activity, seed
):
    policy, options = PerAgent(Spoke if server else Peer), options | {"server": server}
    schedule = partial(in_turn, num_agents=len(graph)) if activity is in_turn else activity
    world = {"problem": PROBLEM, "graph": graph, "activity": schedule, "max_cycles": ROUNDS}
    episode = coopenv.play(coopenv.make_for(policy, None, **world, **options), policy, seed)
    truth = ByHand(graph, seed, options)

    talkers = [*policy.agents.values(), *[policy.server] * server]
    assert {talker.who: talker.heard for talker in talkers} == truth.heard
    assert episode.messages_by_round.tolist() == [len(bill) for bill in truth.bills]
    assert episode.scalars_by_round.tolist() == [sum(bill) for bill in truth.bills]
    assert episode.messages == episode.messages_by_round.sum()
    assert episode.scalars == episode.scalars_by_round.sum()
    assert [set(np.flatnonzero(row)) for row in episode.sent] == truth.senders
    if activity is in_turn:
        assert np.argwhere(episode.awake).tolist() == [[t, t % len(graph)] for t in range(ROUNDS)]
    for v, agent in enumerate(policy.agents.values()):
        samples = [m[:2] for seen in agent.observations for m in coopenv.messages(seen)]
        assert samples == [(t, v) for t in np.flatnonzero(episode.awake[:-1, v])]
        if options["budget"] is not None:
            shown = [seen["budget"][0] for seen in agent.observations]
            assert shown == [purse[v] for purse in truth.purses]


def test_a_packet_meets_the_network_that_a_neighbours_sample_meets():
    def one_way(d, rng):
        d.keep &= (d.listener - d.sender + d.now) % 3 != 0

    options = {"graph": "cycle:6", "jitter": 2, "link_failure": 0.3, "channel": one_way, "gamma": 2}
    by_packets = started(**options, server=False, max_cycles=12)
    by_samples = started(**options, messaging="always", max_cycles=12)
    near = {name: by_packets.network.neighbours(v) for v, name in enumerate(by_packets.agents)}
    while by_packets.agents:
        got = by_packets.exchange({name: [Packet(v, []) for v in near[name]] for name in near})
        step(by_packets)
        for name, seen in step(by_samples)[0].items():
            samples = [
                (m.round, m.sender) for m in coopenv.messages(seen) if m.sender in near[name]
            ]
            assert [(p.round, p.sender) for p in got.get(name, [])] == sorted(samples)
    assert 20 < by_packets.episode.messages < 12 * 12 * 2 / 3  # The channel drops a third.


def test_gossip_on_a_directed_ring_goes_one_way_and_late_packets_arrive_late():
    along_arrows = nx.floyd_warshall_numpy(nx.cycle_graph(5, nx.DiGraph))

    def directed(d, rng):
        d.keep &= along_arrows[d.sender, d.listener] == d.hops
        d.delay += d.sender == 1

    class Rumour:
        def __init__(self, briefing, index, rng):
            self.near, self.round = briefing.network.neighbours(index), 0
            self.learnt = 0 if index == 0 else None

        def talk(self, observation, packets):
            if packets and self.learnt is None:
                self.learnt = self.round
            return [] if self.learnt is None else [Packet(v, []) for v in self.near]

        def act(self, observation):
            self.round += 1
            return 0

    env = started(graph="cycle:5", server=False, channel=directed, max_cycles=7)
    coopenv.play(env, policy := PerAgent(Rumour), seed=0)
    assert [agent.learnt for agent in policy.agents.values()] == [0, 1, 3, 4, 5]


class Relay:
    """Passes a count to the server and back until it reaches `length`, in round 0."""

    class server:
        def __init__(self, briefing, rng, length):
            pass

        def talk(self, packets):
            return [Packet(p.sender, p.data + 1) for p in packets]

    def __init__(self, briefing, index, rng, length):
        self.length, self.count, self.known = length, 0, []

    def talk(self, observation, packets):
        self.count = packets[0].data if packets else self.count
        starts = not packets and not self.known
        return [Packet(SERVER, self.count + 1)] * (
            starts or 0 < len(packets) * self.count < self.length
        )

    def act(self, observation):
        self.known.append(self.count)
        return 0


def test_a_synchronisation_is_instant_unless_exchanges_limits_it():
    def known(**options):
        coopenv.play(started(max_cycles=3, **options), policy := PerAgent(Relay, length=42), 0)
        return policy.agents["agent_0"].known

    assert known() == [42, 42, 42]
    assert known(exchanges=8) == [6, 14, 22]


def test_an_endless_synchronisation_is_an_error():
    env = started(graph=nx.empty_graph(1))
    with pytest.raises(RuntimeError, match=r"round 0 has not ended after 10,000 .* exchanges=n"):
        coopenv.play(env, PerAgent(Relay, length=10**6), seed=0)
    assert env.agents == []


def started(**options):
    settings = {"graph": "path:3", "messaging": "packets", "server": True, "max_cycles": 2}
    env = coopenv.make("armed-v0", **settings | options)
    env.reset(seed=0)
    return env


def step(env):
    return env.step(dict.fromkeys(env.agents, 0))


def test_each_listener_gets_its_own_copy_and_a_dict_costs_its_numbers():
    env, data = started(), {"A": np.eye(2, dtype=np.float32), "n": 3, "rows": [[1, 2, 3]]}
    got = env.exchange({SERVER: [Packet(0, data), Packet(np.int64(2), data, sender=1, round=9)]})
    data["A"] += 1
    got["agent_0"][0].data["A"] += 2
    assert list(got) == ["agent_0", "agent_2"]
    expected = Packet(2, {"A": np.eye(2), "n": 3, "rows": [[1, 2, 3]]}, SERVER, 0)
    assert_equal(got["agent_2"], [expected])
    assert got["agent_2"][0].data["A"].dtype == np.float32
    assert (env.episode.messages, env.episode.scalars) == (2, 2 * (4 + 1 + 3 + 2))


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (
            {"agent_2": [Packet(0, [])]},
            "agent_2 sent a packet to 0.*neighbour, 1, or coopenv.SERVER",
        ),
        *[
            ({"agent_2": [Packet(to, [])]}, "`to` must be")
            for to in (2, -1, 7, 1.0, True, "agent_1")
        ],
        ({SERVER: [Packet(SERVER, [])]}, "an agent's index, from 0 to 2"),
        ({"agent_2": [Packet(1, [0, np.nan])]}, "agent_2 sent a packet with NaN"),
        ({SERVER: [Packet(1, {"b": np.inf})]}, "server sent a packet with NaN or infinity"),
        ({"agent_2": [Packet(1, np.broadcast_to(0.0, (10**6, 10**6)))]}, "limit is 10,000,000"),
        ({"agent_2": [Packet(1, dict.fromkeys("ab", np.broadcast_to(0, 6 * 10**6)))]}, "limit is"),
        *[
            ({"agent_2": [Packet(1, data)]}, "must be an array of real numbers")
            for data in ("text", None, [[1], [2, 3]], [1j], {"a": {"b": 1}})
        ],
        ({"agent_2": [Packet(1, np.zeros(1, np.dtype(float, metadata={"a": 1})))]}, "real numbers"),
        ({"agent_2": [Packet(1, {3: 1})]}, "keys of a packet's data must be text"),
        ({"agent_2": Packet(1, [])}, "must send a list of packets"),
        ({"agent_2": [(1, [])]}, r"must send coopenv\.Packet"),
        ({"agent_3": []}, "Unknown sender"),
    ],
)
def test_a_bad_packet_is_named_and_leaves_the_env_as_it_was(bad, cause):
    good = {"agent_0": [Packet(SERVER, [1.0]), Packet(1, [2.0])]}
    env, twin = (started(budget=8, link_failure=0.5, exchanges=1) for _ in range(2))
    with pytest.raises(ValueError, match=cause):
        env.exchange(good | bad)
    for _ in range(2):
        assert_equal(env.exchange(good), twin.exchange(good))
        assert_equal(step(env), step(twin))
    assert_equal(vars(env.episode), vars(twin.episode))
    assert env.episode.messages > 0


def test_the_order_of_a_round_is_enforced():
    env = started(exchanges=2)
    for _ in range(2):
        with pytest.raises(RuntimeError, match=r"call env\.exchange before each step"):
            step(env)
        env.exchange({"agent_0": [Packet(1, [])]})
        with pytest.raises(ValueError, match="agent_0 got no packet in the last exchange"):
            env.exchange({"agent_0": [Packet(1, [])]})
        env.exchange({"agent_1": [Packet(0, [])]})
        with pytest.raises(RuntimeError, match="has had its 2 exchanges"):
            env.exchange({})
        step(env)
    with pytest.raises(RuntimeError, match="episode is over"):
        env.exchange({})


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"liars": 1}, "would get round the liars' false rewards"),
        ({"exchanges": 0}, "exchanges must be"),
        ({"server": "yes"}, "server must be"),
        ({"server": False}, "this task has none; make it with server=True"),
        ({"messaging": "always"}, "exchange needs an env made with messaging='packets'"),
    ],
)
def test_options_that_cannot_carry_a_packet_are_refused(options, cause):
    with pytest.raises(ValueError, match=cause):
        started(**options).exchange({"agent_0": [Packet(SERVER, [])]})


@pytest.mark.parametrize(
    ("fault", "error", "cause"),
    [
        (lambda d: d.y.fill(0), AttributeError, "no 'y'. Messages have .* packets have data"),
        (lambda d: setattr(d, "y", 0), ValueError, "it set 'y'"),
        (lambda d: d.data[0].fill(np.nan), ValueError, "channel spoil sent a packet with NaN"),
        (lambda d: setattr(d, "data", ["text"]), ValueError, "array of real numbers"),
        (lambda d: d.data.clear(), ValueError, "must leave deliveries.data as a list of 1"),
        (lambda d: d.delay.fill(-1), ValueError, "negative"),
    ],
)
def test_a_channel_that_does_not_fit_packets_is_named_and_ends_the_episode(fault, error, cause):
    def spoil(deliveries, rng):
        fault(deliveries)

    env = started(channel=spoil)
    with pytest.raises(error, match=cause):
        env.exchange({"agent_0": [Packet(1, [1.0])]})
    assert env.agents == []


def test_a_channel_changes_one_listeners_copy_and_sees_the_server_as_index_m():
    def spoil(d, rng):
        assert (d.sender.tolist(), d.listener.tolist()) == ([1, 1, 3], [0, 3, 2])
        assert d.hops.tolist() == [1, 1, 1] and not hasattr(d, "y")
        d.data[1] += 5

    data = np.zeros(1)
    sent = {"agent_1": [Packet(0, data), Packet(SERVER, data)], SERVER: [Packet(2, data)]}
    got = started(channel=spoil).exchange(sent)
    assert {name: packets[0].data.item() for name, packets in got.items()} == {
        "agent_0": 0,
        "agent_2": 0,
        SERVER: 5,
    }
    assert data == 0


@pytest.mark.parametrize(
    ("data", "cost"),
    [
        ({}, 2),
        ({"reward sums": [1, 2], "θ": 3}, 2 + 3),
        ({"a": [], "b": np.empty((0, 7))}, 2 + 2),
        ({"arm_17": 5}, 2 + 1 + 1),
        ({"0.14285714285714285": []}, 2 + 1 + 3),
        ({"a" * 8000: 1}, 2 + 1 + 1000),
    ],
)
def test_what_keys_carry_is_paid_for(data, cost):
    exact, short = started(budget=cost), started(budget=cost - 1)
    assert list(exact.exchange({"agent_0": [Packet(1, data)]})) == ["agent_1"]
    assert exact.episode.scalars == cost
    assert short.exchange({"agent_0": [Packet(1, data)]}) == {}


def test_a_copy_of_the_env_has_the_late_packets_too():
    env = started(server=False, channel=lambda d, rng: d.delay.fill(1))
    assert env.exchange({"agent_0": [Packet(1, 7)]}) == {}
    step(env)
    for each in (copy.deepcopy(env), env):
        assert each.exchange({}) == {"agent_1": [Packet(1, 7, 0, 0)]}


def test_gamma_0_cuts_the_links_and_leaves_the_server():
    assert list(started(gamma=0).exchange({"agent_0": [Packet(1, []), Packet(SERVER, [])]})) == [
        SERVER
    ]


def test_a_policy_that_talks_never_plays_without_its_packets():
    with pytest.raises(ValueError, match="needs an env made with messaging='packets'"):
        coopenv.play(coopenv.make("armed-v0"), PerAgent(Peer))
    with pytest.raises(ValueError, match="Peer has talk, which the function that makes it hides"):
        coopenv.play(coopenv.make("armed-v0"), PerAgent(lambda *given: Peer(*given)))
    with pytest.raises(ValueError, match="its class names none"):
        coopenv.play(started(max_cycles=9), PerAgent(Peer))
    with pytest.raises(coopenv.UnsupportedTask, match="server=True"):
        coopenv.play(started(server=False), PerAgent(partial(Spoke)))


def test_packets_skip_liars_unless_they_are_deceived():
    with pytest.raises(coopenv.UnsupportedTask, match="liars"):
        coopenv.play(started(liars=1), PerAgent(Spoke))
    assert coopenv.play(started(liars=1, deceived=True), PerAgent(Spoke), seed=0).messages > 0


def test_a_server_changes_nothing_for_a_policy_that_uses_the_graph():
    class Follower:
        def __init__(self, briefing, index, rng):
            self.rng = rng

        def act(self, observation):
            return int(observation["msg_y"].sum() + self.rng.integers(3))

    make = partial(coopenv.make, "armed-v0", graph="path:4", max_cycles=9, link_failure=0.3)
    without, beside = (coopenv.play(make(server=s), PerAgent(Follower), 0) for s in (False, True))
    assert_equal(vars(without), vars(beside))


def test_a_wrapper_can_act_on_packets():
    class Unplugged(BaseParallelWrapper):
        def exchange(self, sent):
            return self.env.exchange({})

    def messages(wrap):
        return coopenv.play(BaseParallelWrapper(wrap(started())), PerAgent(Spoke), seed=0).messages

    assert messages(Unplugged) == 0 < messages(BaseParallelWrapper)


def test_the_turn_by_turn_form_exchanges_too():
    env = pettingzoo.make("aec", "coopenv/opposites-v0", messaging="packets")
    env.reset(seed=0)
    assert list(env.exchange({"agent_0": [Packet(1, [5])]})) == ["agent_1"]
    env.step(0)
    env.step(1)
    assert env.episode.sent.tolist() == [[True, False]]


def test_the_servers_diagnostics_stand_beside_the_agents():
    coopenv.play(started(), policy := PerAgent(Spoke), seed=0)
    policy.agents["agent_1"].diagnostics = lambda: {"uploads": 3}
    policy.server.diagnostics = lambda: {"syncs": 2}
    assert policy.diagnostics() == {"uploads": 3, "syncs": 2}
    policy.server.diagnostics = lambda: {"uploads": 2}
    with pytest.raises(ValueError, match="both report 'uploads'"):
        policy.diagnostics()


def test_the_renderer_counts_the_last_rounds_packets():
    def uneven(d, rng):
        d.keep &= d.listener != 0
        d.delay[d.listener == 2] = 1

    env = started(render_mode="ansi", channel=uneven)
    assert "0 arrived, 0 lost, 0 in flight; silent agents: 0" in env.render()
    env.exchange({"agent_0": [Packet(1, [])] * 2, SERVER: [Packet(0, []), Packet(2, [])]})
    step(env)
    rows = [line.split()[3:7] for line in env.render().splitlines()[3:]]
    assert rows == [["yes", "0", "1", "0"], ["no", "2", "0", "0"], ["no", "0", "0", "1"]]
    assert env._renderer.frame(env._run).load.tolist() == [[2, 0], [0, 0]]
