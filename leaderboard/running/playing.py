"""One run, in the process that was started for it, and what its record keeps of the episode."""

import importlib
import random
import sys
import time
import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache
from importlib.machinery import PathFinder
from typing import Any

import numpy as np

import coopenv
from leaderboard.running.jobs import Job
from leaderboard.running.records import checkpoints
from leaderboard.running.user_code import Code, put_on_path

_CURVE_POINTS = 100
_OWN_METRICS = {"regret", "worst_agent", "simple_regret", "messages", "scalars"}
_READY: dict[str, coopenv.CoopEnv] = {}


def play(job: Job) -> dict[str, Any]:
    """Returns the fields of the job's record."""
    policy, env = prepare(job)
    return outcome(env, policy, job.seed)


def prepare(job: Job) -> tuple[coopenv.Policy, coopenv.CoopEnv]:
    """Seeds the global generators, and returns the job's policy and env."""
    for library in job.libraries:
        import_library(library)
    ready = ready_env(job.scenario.code)
    seed = coopenv.policy_seed(job.seed)
    _seed_global_generators(seed)
    sys.meta_path.insert(0, _SeedsTorchOnImport(seed))
    put_on_path(job.spec.code, job.scenario.code)
    return job.load(ready)


@cache
def import_library(name: str) -> None:
    """Imports it in the same state before a fork as after a spawn, since it may draw numbers."""
    _seed_global_generators(0)
    # What is no module is skipped. The run will meet any real fault itself, and report it.
    with suppress(Exception, SystemExit), warnings.catch_warnings(action="ignore"):
        importlib.import_module(name)


def ready_env(code: Code) -> coopenv.CoopEnv | None:
    """Returns the env of a task of ours. A worker makes it once, and each fork gets a copy."""
    if code.is_ours and code.digest not in _READY:
        _READY.clear()
        task, options = code.load()
        with warnings.catch_warnings(action="ignore"):  # `Scenario.of` has shown them.
            _READY[code.digest] = coopenv.make(task, **options)
    return _READY.get(code.digest)


def outcome(
    env: coopenv.CoopEnv, policy: coopenv.Policy, seed: int, *, with_metrics: bool = True
) -> dict[str, Any]:
    """Plays the episode, and returns what a record keeps of it."""
    core = env.unwrapped
    due = set(checkpoints(core.max_cycles, _CURVE_POINTS))
    # For each of these fields of the record, its numbers by name after each checkpoint.
    noted: dict[str, dict[int, Any]] = {"diagnostics": {}, "diagnostic_agents": {}, "metrics": {}}

    def note(rounds: int) -> None:
        ask: Any = getattr(policy, "diagnostics", None)
        if callable(ask):
            noted["diagnostics"][rounds] = coopenv.checks.diagnostics(ask())
            noted["diagnostic_agents"][rounds] = getattr(policy, "diagnostic_counts", dict)()
        if with_metrics:
            noted["metrics"][rounds] = coopenv.metrics(env, policy)

    def after_round(rounds: int) -> None:
        if rounds in due:
            note(rounds)

    start = time.process_time()
    try:
        episode = coopenv.play(env, policy, seed, after_round=after_round)
    except coopenv.UnsupportedTask as error:
        if len(core.episode.regret):  # Giving up part-way is no way to drop a bad run.
            raise
        return {"status": "skipped", "reason": str(error)}
    cpu_seconds = time.process_time() - start

    rounds = checkpoints(len(episode.regret), _CURVE_POINTS)
    if rounds[-1] not in due:  # A wrapper has ended the episode early.
        note(rounds[-1])
    diagnostics = _by_name(noted["diagnostics"], rounds, gap=None)
    metrics = _by_name(noted["metrics"], rounds, gap=None)
    if taken := metrics.keys() & {*_OWN_METRICS, *diagnostics}:
        raise ValueError(
            f"The task's metric {min(taken)!r} has the name of a built-in metric or of one of the "
            "policy's diagnostics. Rename it."
        )
    rows = np.array(rounds) - 1
    by_agent = episode.regret.cumsum(axis=0)[rows]
    return {
        "status": "ok",
        "agents": episode.regret.shape[1],
        "rounds": rounds,
        "curve": episode.regret.sum(axis=1).cumsum()[rows].tolist(),
        "regret_by_agent": by_agent[-1].tolist(),
        "worst_agent": by_agent.max(axis=1).tolist(),
        "simple_regret": _simple_regret(core, episode, rows),
        "messages_curve": episode.messages_by_round.cumsum()[rows].tolist(),
        "scalars_curve": episode.scalars_by_round.cumsum()[rows].tolist(),
        "metrics": metrics,
        "diagnostics": diagnostics,
        "diagnostic_agents": _by_name(noted["diagnostic_agents"], rounds, gap=0),
        "messages": int(episode.messages),
        "scalars": int(episode.scalars),
        "cpu_seconds": cpu_seconds,
    }


def _simple_regret(
    env: coopenv.CoopEnv, episode: coopenv.Episode, rows: coopenv.IndexArray
) -> list[float]:
    """Returns the mean over agents of the best mean less the best that the agent has played.

    It is empty without a fixed best mean, and under `outcome`, whose regrets are not such gaps.
    """
    if episode.has_outcome or not (env.briefing.fixed_arms or episode.optimum is not None):
        return []
    # The regret of 0 of a sleeper, or of a deceived liar, is no discovery.
    played = episode.awake.copy()
    if env.briefing.deceived:
        played[:, env.lying_agents()] = False
    least = np.minimum.accumulate(np.where(played, episode.regret, np.inf), axis=0)
    # Until its first play, an agent counts with the value of that play.
    first = least[played.argmax(axis=0), np.arange(least.shape[1])]
    known = np.minimum(least[rows], first)[:, played.any(axis=0)]
    return known.mean(axis=1).tolist() if known.size else []


def _by_name(noted: Mapping[int, Any], rounds: Sequence[int], gap: Any) -> dict[str, list[Any]]:
    names = dict.fromkeys(name for values in noted.values() for name in values)
    return {name: [noted.get(t, {}).get(name, gap) for t in rounds] for name in names}


def _seed_global_generators(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002
    if "torch" in sys.modules:
        sys.modules["torch"].manual_seed(seed)


class _SeedsTorchOnImport:
    """A finder for `sys.meta_path`, for a library that imports torch only when it is called."""

    def __init__(self, seed: int) -> None:
        self._seed = seed

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> Any:
        spec: Any = PathFinder.find_spec(name) if name == "torch" else None
        if spec is None or spec.origin is None:
            return None
        execute = spec.loader.exec_module

        def execute_and_seed(torch: Any) -> None:
            execute(torch)
            torch.manual_seed(self._seed)

        spec.loader.exec_module = execute_and_seed
        return spec
