"""The environment's speed and memory."""

import time
from typing import Any

import networkx as nx
import numpy as np
from scipy import sparse

import baselines
import coopenv
from benchmarks.measure import best_seconds, peak_gigabytes, report


def step() -> bool:
    """A step of clusters-v0 beside one of mpe2's simple_spread, both with 20 agents."""
    from mpe2 import simple_spread_v4

    envs = [(coopenv.make("clusters-v0"), 150), (simple_spread_v4.parallel_env(N=20), 25)]
    turns = [[_seconds_per_agent_step(env, steps) for env, steps in envs] for _ in range(9)]
    ours, theirs = map(min, zip(*turns, strict=True))
    print(f"  ours {ours * 1e6:.1f} us an agent, simple_spread {theirs * 1e6:.0f} us")
    return report("times faster", theirs / ours, at_least=25)


def stacked_step() -> bool:
    """A step in play, of armed-v0 with 1,000 agents, beside simple_spread's with 20, per agent."""
    from mpe2 import simple_spread_v4

    env = coopenv.make("armed-v0", graph=_regular(1000), gamma=2, max_cycles=300)
    spread = simple_spread_v4.parallel_env(N=20)
    ours = best_seconds(lambda: coopenv.play(env, _FirstArm(), seed=0))[0] / (1000 * 300)
    theirs = min(_seconds_per_agent_step(spread, 25) for _ in range(5))
    print(f"  ours {ours * 1e6:.2f} us an agent, simple_spread {theirs * 1e6:.0f} us")
    return report("times faster", theirs / ours, at_least=200)


def many_agents(rounds: int = 1000) -> bool:
    """An episode of naive-averaging-ucb1 with 10,000 agents, beside a loop of sparse products."""
    graph = _regular(10_000)
    env = coopenv.make("armed-v0", graph=graph, gamma=2, max_cycles=rounds)
    env.reset(seed=0)
    means = env.mean_rewards()[0]
    regrets: dict[str, float] = {}
    policy = baselines.make("naive-averaging-ucb1")
    ours, plain = best_seconds(
        lambda: regrets.update(ours=coopenv.play(env, policy, seed=0).group_regret),
        lambda: regrets.update(plain=_plain_naive_averaging(graph, means, rounds)),
        repeats=2,
    )
    print(f"  ours {ours:.1f} s, regret {regrets['ours']:,.0f}")
    print(f"  the plain loop {plain:.1f} s, regret {regrets['plain']:,.0f}")
    return report("times the time", ours / plain, at_most=5)


def thousands() -> bool:
    """A step with 10,000 agents beside one with 100, on 4-regular graphs at gamma 2."""
    few, many = _regular(100), _regular(10_000)
    start = time.perf_counter()
    env = coopenv.make(graph=many, gamma=2)
    making = time.perf_counter() - start

    small = min(_seconds_per_agent_step(coopenv.make(graph=few, gamma=2), 150) for _ in range(3))
    large = _seconds_per_agent_step(env, 30)
    print(f"  {large * 1e6:.1f} us an agent among 10,000, and {small * 1e6:.1f} us among 100")
    return (
        report("times the time", large / small, at_most=2)
        & report("GB", peak_gigabytes(), at_most=1)
        & report("seconds to make", making, at_most=10)
    )


def all_options() -> bool:
    """An episode of 10,000 agents with a channel and every effect set."""
    env = coopenv.make(
        graph=_regular(10_000),
        gamma=2,
        messaging="payload",
        payload_size=4,
        link_failure=0.1,
        channel=_noisy,
        jitter=3,
        budget=1000,
        liars=1000,
        activity=0.8,
        privacy=1.0,
    )
    env.reset(seed=0)
    actions = dict.fromkeys(env.agents, env.briefing.action(1, payload=np.ones(4)))
    while env.agents:
        observations = env.step(actions)[0]  # Held through the next step, as a policy would.
    print(f"  inboxes of {len(observations['agent_0']['msg_y'])} rows")
    print(f"  {env.episode.messages:,} messages delivered")
    return report("GB", peak_gigabytes(), at_most=1)


def many_arms() -> bool:
    """The memory that an episode of 1,000 fixed arms adds to a process, with no policy."""
    before = peak_gigabytes()
    env = coopenv.make(problem=coopenv.ArmedProblem(np.linspace(0, 1, 1000)))
    _seconds_per_agent_step(env, env.max_cycles)
    for agent in env.possible_agents:
        env.observation_space(agent)
    print(f"  {env.episode.arms.size:,} plays; {peak_gigabytes() * 1e3:.0f} MB in all")
    return report("MB added", (peak_gigabytes() - before) * 1e3, at_most=100)


def _regular(num_agents: int) -> nx.Graph:
    return nx.random_regular_graph(4, num_agents, seed=0)


def _noisy(deliveries: Any, rng: np.random.Generator) -> None:
    deliveries.y += 0.1 * rng.standard_normal(len(deliveries))


class _FirstArm:
    def reset(self, briefing: coopenv.Briefing, seed: int | None = None) -> None:
        self._arms = np.zeros(len(briefing.agents), dtype=int)

    def act(self, observations: Any) -> dict[str, Any]:
        return dict.fromkeys(observations, 0)

    def act_stacked(self, observations: Any) -> Any:
        return self._arms


def _plain_naive_averaging(graph: nx.Graph, means: Any, rounds: int) -> float:
    """Returns the group regret of the same rule, with the same delays at gamma 2, and no env."""
    M, K, rng = len(graph), len(means), np.random.default_rng(0)
    near = nx.to_scipy_sparse_array(graph, dtype=float) + sparse.identity(M, format="csr")
    far = ((near @ near) > 0).astype(float) - near
    agents, regret = np.arange(M), 0.0
    tallies, before = np.zeros((2, M, 2 * K))  # Each arm's count, then each arm's total.
    for t in range(rounds):
        counts = np.maximum(tallies[:, :K], 1e-9)
        scores = tallies[:, K:] / counts + np.sqrt(2 * np.log(max(t, 2)) / counts)
        arms = np.argmax(scores + 1e-9 * rng.random((M, K)), axis=1)
        played = np.zeros((M, 2 * K))
        played[agents, arms], played[agents, K + arms] = 1, rng.random(M) < means[arms]
        tallies += near @ played + far @ before
        before, regret = played, regret + float(np.sum(means.max() - means[arms]))
    return regret


def _seconds_per_agent_step(env: Any, steps: int) -> float:
    env.reset(seed=0)
    actions = dict.fromkeys(env.agents, 1)
    start = time.perf_counter()
    for _ in range(steps):
        env.step(actions)
    return (time.perf_counter() - start) / (steps * len(actions))
