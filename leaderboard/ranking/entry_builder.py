"""Turning runs on the suite into an entry."""

import shlex
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, SupportsFloat

import numpy as np

from leaderboard import notation
from leaderboard.ranking.entries import Entry, TaskResults, Tuning
from leaderboard.ranking.suite import Suite
from leaderboard.running import Job, PolicySpec, Record, Run, Scenario, checkpoints

_CURVE_POINTS = 10


def rounded(value: SupportsFloat, digits: int = 6) -> float:
    """Returns the value to so many significant digits, which keeps an entry small."""
    return float(f"{float(value):.{digits}g}")


def suite_jobs(
    suite: Suite, specs: Iterable[PolicySpec], scenarios: Sequence[Scenario], seeds: Sequence[int]
) -> list[Job]:
    """Returns the runs of these policies on these tasks, with a seed's episodes side by side."""
    return [
        Job(spec, scenario, episode)
        for spec in specs
        for scenario in scenarios
        for seed in seeds
        for episode in suite.episode_seeds(scenario.name, seed)
    ]


def results_by_task(suite: Suite, runs: Sequence[Run], spec: PolicySpec) -> dict[str, TaskResults]:
    """Returns a policy's results on the tasks where it finished all its `suite_jobs`."""
    found: dict[str, list[Record]] = {}
    for run in runs:
        if run.job.spec is spec:
            found.setdefault(run.job.scenario.name, []).append(run.record)
    return {
        task: task_results(played, suite.episodes.get(task, 1))
        for task, played in found.items()
        if all(record.status == "ok" for record in played)
    }


def task_results(played: Sequence[Record], episodes: int) -> TaskResults:
    """Returns one task's records as they are published: a mean for every so many `episodes`."""
    rounds = checkpoints(played[0].rounds[-1], _CURVE_POINTS)

    def means(values: Sequence[Any]) -> list[Any]:
        groups = np.split(np.array(values), len(values) // episodes)
        return [group.mean(axis=0) for group in groups]

    curves = means([[record.curve[record.rounds.index(t)] for t in rounds] for record in played])
    return TaskResults(
        episodes=episodes,
        rounds=rounds,
        regret=[rounded(curve[-1]) for curve in curves],
        messages=[round(mean) for mean in means([record.messages for record in played])],
        scalars=[round(mean) for mean in means([record.scalars for record in played])],
        cpu_seconds=[rounded(mean, 3) for mean in means([record.cpu_seconds for record in played])],
        curves=[list(map(rounded, curve)) for curve in curves],
    )


def portable_target(spec: PolicySpec) -> str:
    """Returns the target with no folder of this machine above the current one."""
    place, _, attribute = spec.target.rpartition(":")
    if not place.endswith(".py"):
        return spec.target
    path, here = Path(place).expanduser().resolve(), Path.cwd().resolve()
    short = path.relative_to(here).as_posix() if path.is_relative_to(here) else path.name
    return f"{short}:{attribute}"


def make_entry(
    suite: Suite, runs: Sequence[Run], spec: PolicySpec, name: str, tuning: Tuning | None
) -> Entry:
    """Returns the entry of a policy's runs. A task with a failed run is left out."""
    own = [run for run in runs if run.job.spec is spec]
    seeds = sorted({run.job.seed for run in own if run.job.seed < suite.seeds})
    tasks = list(dict.fromkeys(run.job.scenario.name for run in own))
    target = portable_target(spec)
    spelt = notation.spell_policy(target, spec.parameters)
    # Without brackets, a baseline's id would mean whichever setting is published at the time.
    explicit = f"{spelt}()" if spec.is_baseline and not spec.parameters else spelt
    command = ["coopenv", "bench", explicit, *suite.flags, "--name", name]
    if set(tasks) != set(suite.tasks):
        command += [word for task in tasks for word in ("--task", task)]
    if len(seeds) != suite.seeds:
        command += ["--seeds", str(len(seeds))]
    return Entry(
        suite=suite.name,
        name=name,
        summary="" if spec.is_baseline else spec.summary,
        policy=target,
        parameters={key: notation.plain(value) for key, value in spec.parameters.items()},
        defaults=spec.defaults,
        local=spec.local,
        reads_messages=spec.reads_messages,
        command=shlex.join(command),
        versions=own[0].record.versions,
        tuning=tuning,
        seeds=seeds,
        skipped={r.job.scenario.name: r.record.reason for r in own if r.record.status == "skipped"},
        tasks=results_by_task(suite, own, spec),
    )
