"""The kernel learner's speed and memory."""

import os
import time
import tracemalloc
from functools import partial

import networkx as nx
import numpy as np

import baselines
import coopenv
from benchmarks.measure import best_seconds, peak_gigabytes, recorded, report, seconds

# Skipping hopeless arms reaches 4 floors, and the plain rule may take half as long again.
_FLOORS = 6


def floor() -> bool:
    """Exact coop-kernel-ucb on clusters-v0 for 300 rounds, beside one Cholesky a clique."""
    from benchmarks import peers

    env, policy = coopenv.make("clusters-v0", max_cycles=300), baselines.CoopKernelUCB()
    ours, least = best_seconds(
        lambda: coopenv.play(env, policy, seed=0), lambda: peers.floor(env.briefing, env.episode)
    )
    print(f"  the episode {ours:.2f} s, the floor {least:.2f} s")
    return report("times the floor", ours / least, at_most=_FLOORS)


def per_agent_peers() -> bool:
    """The same for 200 rounds, beside a Schur-complement inverse and scikit-learn's refits.

    A peer runs for one agent of each clique, and that time counts for each of its members, who
    have as many samples.
    """
    from benchmarks import peers

    env, policy = coopenv.make("clusters-v0", max_cycles=200), baselines.CoopKernelUCB()
    rounds, ours = min((recorded(env, policy) for _ in range(3)), key=lambda run: run[1])
    met = True
    for peer in (peers.SchurAgent, peers.RefittingAgent):
        theirs, different = 0.0, 0
        for clique in baselines.clique_cover(env.network):
            start, agent = time.perf_counter(), peer(env.briefing.noise_scale**2)
            different += peers.disagreements(agent, env.briefing, rounds, clique[0], clique)
            theirs += len(clique) * (time.perf_counter() - start)
        print(f"  ours {ours:.2f} s, {peer.__name__} {theirs:.0f} s")
        met &= report("times faster", theirs / ours, at_least=100)
        met &= report("different actions", different, at_most=0)
    return met


def linucb() -> bool:
    """Linear kernel-ucb for 200 agents, beside MABWiser's LinUCB: a decision and its update."""
    from mabwiser.mab import MAB, LearningPolicy

    env = coopenv.make("linear-v0", graph=nx.cycle_graph(200), gamma=0, max_cycles=500)
    rounds, spent = min(
        (recorded(env, baselines.KernelUCB()) for _ in range(3)), key=lambda r: r[1]
    )
    ours = spent / (200 * 500)

    # MABWiser has a model for each arm and one context a round: here, the first arm's vector.
    contexts = [seen["agent_0"]["arms"][:1].astype(np.float64) for seen, _ in rounds]
    rewards = env.episode.rewards[:, 0]

    def one_agent() -> None:
        bandit = MAB(list(range(8)), LearningPolicy.LinUCB(alpha=0.2, l2_lambda=0.04))
        bandit.fit([0], rewards[:1], contexts[0])
        for context, reward in zip(contexts, rewards, strict=True):
            bandit.partial_fit([bandit.predict(context)], [reward], context)

    theirs = best_seconds(one_agent)[0] / len(contexts)
    print(f"  ours {ours * 1e6:.1f} us, MABWiser {theirs * 1e6:.0f} us")
    return report("times faster", theirs / ours, at_least=100)


def long_runs() -> bool:
    """Ten times the rounds, on linear, K-armed and feature-based runs of coop-kernel-ucb."""
    met = True
    for task, features in (("linear-v0", None), ("armed-v0", None), ("clusters-v0", 50)):
        policy = baselines.CoopKernelUCB(features=features)
        envs = [coopenv.make(task, max_cycles=rounds) for rounds in (200, 2000)]
        short, long = best_seconds(*(partial(coopenv.play, env, policy, 0) for env in envs))
        small, large = (_peak_beside_the_log(env, policy) for env in envs)
        print(f"  {task}, features={features}: {short:.1f} s and {long:.1f} s;", end=" ")
        print(f"{small / 1e6:.2f} MB and {large / 1e6:.2f} MB")
        met &= report("times the time", long / short, at_most=12)
        met &= report("times the memory", large / small, at_most=1.1)
    return met


def _peak_beside_the_log(env: coopenv.CoopEnv, policy: coopenv.Policy) -> int:
    """Returns an episode's peak allocation after `reset`, which sets aside the whole log."""
    observations, _ = env.reset(seed=0)
    tracemalloc.start()
    policy.reset(env.briefing, 0)
    for _ in range(env.max_cycles - 1):  # The last step copies the log.
        observations, *_ = env.step(policy.act(observations))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def large_exact() -> bool:
    """Exact coop-kernel-ucb on large-v0, beside its floor."""
    env = coopenv.make("large-v0")
    ours = seconds(lambda: coopenv.play(env, baselines.CoopKernelUCB(), seed=0))
    resident = peak_gigabytes()

    from benchmarks import peers

    least = seconds(lambda: peers.floor(env.briefing, env.episode))
    print(f"  the episode {ours:.0f} s, the floor {least:.0f} s")
    met = report("times the floor", ours / least, at_most=_FLOORS)
    return met & report("GB", resident, at_most=4)


def large_features() -> bool:
    """eager-kernel-ucb with features=100 on large-v0."""
    env, policy = coopenv.make("large-v0"), baselines.EagerKernelUCB(features=100)
    spent = seconds(lambda: coopenv.play(env, policy, seed=0))
    print(f"  {peak_gigabytes():.2f} GB, regret {env.episode.group_regret:,.0f}")
    return report("minutes", spent / 60, at_most=10)


def fitted() -> bool:
    """fitted-kernel-ucb beside eager-kernel-ucb, over one seed of frontier-v1."""
    from leaderboard.ranking.suite import FRONTIER_V1

    policies, total = [baselines.FittedKernelUCB(), baselines.EagerKernelUCB()], np.zeros(2)
    for task in FRONTIER_V1.tasks:
        plays = [partial(coopenv.play, coopenv.make(task), policy, 1000) for policy in policies]
        ours, eager = times = np.array(best_seconds(*plays, repeats=2))
        print(f"  {task}: {ours:.2f} s, eager {eager:.2f} s")
        total += FRONTIER_V1.episodes.get(task, 1) * times
    return report("times eager's time", total[0] / total[1], at_most=2)


def learning() -> bool:
    """adaptive-kernel-ucb and fitted-kernel-ucb beside eager-kernel-ucb, on clusters-v0."""
    env, met = coopenv.make("clusters-v0"), True
    eager = seconds(partial(coopenv.play, env, baselines.EagerKernelUCB(), 0))
    for name in "adaptive-kernel-ucb", "fitted-kernel-ucb":
        ours = seconds(partial(coopenv.play, env, baselines.make(name), 0))
        print(f"  {name} {ours:.1f} s, eager {eager:.1f} s")
        met &= report("times eager's time", ours / eager, at_most=5)
    return met


def thompson() -> bool:
    """coop-kernel-ts beside coop-kernel-ucb, on needles-v0."""
    env, policies = coopenv.make("needles-v0"), (baselines.CoopKernelTS, baselines.CoopKernelUCB)
    ours, bound = best_seconds(*(partial(coopenv.play, env, policy(), 0) for policy in policies))
    print(f"  Thompson {ours:.2f} s, UCB {bound:.2f} s")
    return report("times UCB's time", ours / bound, at_most=2)


def refit() -> bool:
    """The example's SciPy hook beside fitted-kernel-ucb, on relevance-v0."""
    from examples.fit_lengthscales import policy

    env, policies = coopenv.make("relevance-v0"), (policy, baselines.FittedKernelUCB())
    rival, fitted = best_seconds(*(partial(coopenv.play, env, one, 0) for one in policies))
    print(f"  the example {rival:.2f} s, fitted {fitted:.2f} s")
    return report("times fitted's time", rival / fitted, at_most=2)


def hubs() -> bool:
    """coop-kernel-ucb with features=50 for 100 rounds, on thousands of agents with hubs."""
    graph = _given_graph("HUBS_GRAPH") or nx.powerlaw_cluster_graph(7624, 4, 0.4, seed=0)
    start, env = time.perf_counter(), coopenv.make(graph=graph, gamma=1, max_cycles=100)
    coopenv.play(env, baselines.CoopKernelUCB(features=50), seed=0)
    minutes = (time.perf_counter() - start) / 60
    return report("minutes", minutes, at_most=2) & report("GB", peak_gigabytes(), at_most=2)


def large_clique() -> bool:
    """Three rounds of exact coop-kernel-ucb at gamma 3, on a dense graph of a thousand agents."""
    graph = _given_graph("DENSE_GRAPH") or nx.barabasi_albert_graph(1005, 16, seed=0)
    env = coopenv.make(graph=graph, gamma=3, max_cycles=3)
    print(f"  {seconds(lambda: coopenv.play(env, baselines.CoopKernelUCB(), seed=0)):.1f} s")
    return report("GB", peak_gigabytes(), at_most=2)


def _given_graph(variable: str) -> nx.Graph | None:
    """Returns the graph whose file this environment variable names, if it is set."""
    return coopenv.load_graph(os.environ[variable]) if variable in os.environ else None
