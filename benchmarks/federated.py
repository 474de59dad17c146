"""What it costs to run a protocol as agents, a server and packets."""

import math
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import networkx as nx
import numpy as np

import baselines
import coopenv
from benchmarks.measure import best_seconds, report

_TASK: dict[str, Any] = {
    "graph": "star:200",
    "gamma": 0,
    "max_cycles": 500,
    "groups": 1,
    "spread": 0.0,
}
_THRESHOLD = 1.0


class _CentralLoop:
    """Async-LinUCB as one loop over the clients, who write straight into the server's arrays."""

    def reset(self, briefing: coopenv.Briefing, seed: int | None = None) -> None:
        M, d = len(briefing.agents), briefing.arm_dim
        self.ridge, self.rngs = (
            briefing.noise_scale**2,
            [coopenv.agent_rng(seed, v) for v in range(M)],
        )
        # Each matrix is [A, b].
        self.total = self.ridge * np.eye(d, d + 1)
        self.known = np.tile(self.total, (M, 1, 1))
        self.unsent, self.unseen = np.zeros((2, M, d, d + 1))

    def act(self, observations: Mapping[str, coopenv.Observation]) -> dict[str, int]:
        uploaded = False
        for v, seen in enumerate(observations.values()):
            x = seen["msg_x"][0].astype(float)
            sample = np.outer(x, [*x, seen["msg_y"][0]])
            self.known[v] += sample
            self.unsent[v] += sample
            if _gain(self.known[v], self.unsent[v]) > _THRESHOLD:
                self.total += self.unsent[v]
                self.unseen[np.arange(len(self.unseen)) != v] += self.unsent[v]
                self.unsent[v], uploaded = 0, True
        if uploaded:
            due = _gain(self.total, self.unseen) > _THRESHOLD
            self.known[due] += self.unseen[due]
            self.unseen[due] = 0
        actions = {}
        for (name, seen), known, rng in zip(
            observations.items(), self.known, self.rngs, strict=True
        ):
            arms = seen["arms"].astype(float)
            solved = np.linalg.solve(known[:, :-1], arms.T)
            variance = self.ridge * (arms.T * solved).sum(axis=0)
            scores = baselines.ucb_scores(known[:, -1] @ solved, variance)
            actions[name] = int(baselines.best_arm(scores, rng.random()))
        return actions


def _gain(whole: coopenv.FloatArray, part: coopenv.FloatArray) -> coopenv.FloatArray:
    after, before = (np.linalg.slogdet(A[..., :-1])[1] for A in (whole, whole - part))
    return np.asarray(after - before)


def packets() -> bool:
    """async-lin-ucb with 200 clients for 500 rounds, beside its rule as one central loop."""
    policy = baselines.AsyncLinUCB(threshold=_THRESHOLD)
    env = coopenv.make_for(policy, "linear-v0", server=True, **_TASK)
    plain = coopenv.make("linear-v0", **_TASK)
    ours, central = best_seconds(
        partial(coopenv.play, env, policy, 0),
        partial(coopenv.play, plain, _CentralLoop(), 0),
        repeats=1,
    )
    if not np.array_equal(env.episode.arms, plain.episode.arms):
        raise AssertionError("async-lin-ucb does not play the central loop's arms")
    print(f"  {ours:.1f} s for {env.episode.messages:,} packets, the central loop {central:.1f} s")
    return report("times the central loop's time", ours / central, at_most=5)


def gossip(rounds: int = 100) -> bool:
    """Gossip among 100 agents, beside the same rule for all agents at once in plain NumPy."""
    graph, policy = nx.random_regular_graph(4, 100, seed=0), coopenv.PerAgent(_Gossiper)
    env = coopenv.make_for(policy, "armed-v0", graph=graph, gamma=1, max_cycles=rounds)
    env.reset(seed=0)
    loop = partial(_plain_gossip, graph, env.mean_rewards()[0], rounds)
    ours, plain = best_seconds(partial(coopenv.play, env, policy, 0), loop, repeats=21)
    # The two draw other rewards, so their regrets agree only roughly.
    if not 0.8 < env.episode.group_regret / loop() < 1.25:
        raise AssertionError("The agents and the plain loop do not follow one rule")
    print(f"  ours {ours / rounds * 1e3:.2f} ms a round, NumPy {plain / rounds * 1e3:.3f} ms")
    return report("times the time", ours / plain, at_most=38)


class _Gossiper:
    """Runs UCB on its counts and sums, which it averages with its neighbours' in every round."""

    def __init__(self, briefing: coopenv.Briefing, index: int, rng: np.random.Generator) -> None:
        self.neighbours = briefing.network.neighbours(index).tolist()
        self.tallies = np.full((2, briefing.num_arms), 1e-9)
        self.round = self.arm = 0

    def talk(
        self, observation: coopenv.Observation, packets: Sequence[coopenv.Packet]
    ) -> list[coopenv.Packet]:
        for packet in packets:
            self.tallies += packet.data
        self.tallies /= 1 + len(packets)
        if self.round:
            self.tallies[0, self.arm] += 1
            self.tallies[1, self.arm] += observation["msg_y"].item(0)
        return [coopenv.Packet(v, self.tallies) for v in self.neighbours]

    def act(self, observation: coopenv.Observation) -> int:
        self.round += 1
        self.arm = int(_ucb(self.tallies, self.round).argmax())
        return self.arm


def _ucb(tallies: coopenv.FloatArray, round: int) -> coopenv.FloatArray:
    counts, sums = tallies[0], tallies[1]
    return np.asarray(sums / counts + np.sqrt(math.log(1 + round) / counts))


def _plain_gossip(graph: nx.Graph, means: coopenv.FloatArray, rounds: int) -> float:
    """Returns the group regret of `_Gossiper`'s rule, for all agents at once and with no env."""
    M, K, rng = len(graph), len(means), np.random.default_rng(0)
    mixing = nx.to_numpy_array(graph) + np.eye(M)
    mixing /= mixing.sum(axis=1, keepdims=True)
    agents, regret = np.arange(M), 0.0
    tallies = np.full((2, M, K), 1e-9)
    for t in range(rounds):
        arms = _ucb(tallies, t + 1).argmax(axis=1)
        regret += float(np.sum(means.max() - means[arms]))
        tallies = mixing @ tallies
        tallies[0, agents, arms] += 1
        tallies[1, agents, arms] += rng.random(M) < means[arms]
    return regret


def arrivals(clients: int = 1000, rounds: int = 200) -> bool:
    """async-lin-ucb with 1,000 clients of whom one is awake in a round, beside 10 such clients."""
    policy, works = baselines.AsyncLinUCB(), []
    for count in (clients, 10):
        task = _TASK | {"graph": f"star:{count}", "max_cycles": rounds}
        schedule = partial(_one_at_random, count)
        env = coopenv.make_for(policy, "linear-v0", server=True, activity=schedule, **task)
        works.append(partial(coopenv.play, env, policy, 0))
    many, few = (seconds / rounds for seconds in best_seconds(*works, repeats=1))
    print(
        f"  {many * 1e3:.1f} ms an arrival among {clients:,} clients, {few * 1e3:.2f} ms among 10"
    )
    return report("times the time", many / few, at_most=clients / 10)


def _one_at_random(count: int, round: int, rng: np.random.Generator) -> coopenv.BoolArray:
    return np.asarray(np.arange(count) == rng.integers(count))
