"""Stopwatches that the benchmarks share. Each benchmark runs in a fresh process."""

import resource
import sys
import time
from collections.abc import Callable, Mapping
from typing import Any

import coopenv

# One round of an episode: every agent's observation, and every agent's action.
Round = tuple[Mapping[str, coopenv.Observation], dict[str, Any]]


def seconds(work: Callable[[], object]) -> float:
    """Returns the wall time of one call."""
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def best_seconds(*works: Callable[[], object], repeats: int = 3) -> list[float]:
    """Returns each work's best time. They take turns, so that a slow spell touches all alike."""
    times = [[seconds(work) for work in works] for _ in range(repeats)]
    return [min(column) for column in zip(*times, strict=True)]


def recorded(env: coopenv.CoopEnv, policy: coopenv.Policy) -> tuple[list[Round], float]:
    """Plays seed 0, and returns its rounds and the time spent in the policy."""
    observations, _ = env.reset(seed=0)
    spent = seconds(lambda: policy.reset(env.briefing, 0))
    rounds: list[Round] = []
    while env.agents:
        start = time.perf_counter()
        actions = policy.act(observations)
        spent += time.perf_counter() - start
        rounds.append((observations, actions))
        observations, *_ = env.step(actions)
    return rounds, spent


def peak_gigabytes() -> float:
    """Returns the most memory that this process has had resident."""
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9


def report(
    what: str, value: float, *, at_most: float | None = None, at_least: float | None = None
) -> bool:
    """Prints a figure beside its target, and returns whether it meets it."""
    met = (at_most is None or value <= at_most) and (at_least is None or value >= at_least)
    target = f"at most {at_most:g}" if at_least is None else f"at least {at_least:g}"
    print(f"  {what}: {value:,.2f} (target: {target}; {'met' if met else 'MISSED'})", flush=True)
    return met
