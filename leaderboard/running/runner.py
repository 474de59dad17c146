"""The one runner behind every command: it does the jobs that the store lacks."""

import multiprocessing
import os
import sys
import uuid
import warnings
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import coopenv
from leaderboard.running.freshness import SpotChecks
from leaderboard.running.jobs import Job
from leaderboard.running.progress import with_progress
from leaderboard.running.records import Record, versions
from leaderboard.running.store import Store
from leaderboard.running.workers.backends import on_dask, on_local_cores

DEFAULT_FOLDER = Path("coopenv-runs")
_LONGEST_TIMEOUT = 1e8  # Seconds; the operating system's timers overflow not far above.


@dataclass(frozen=True)
class Run:
    """A job and what came of it."""

    job: Job
    record: Record


class RunsFailed(RuntimeError):
    """Raised where a result needs every run, and some failed. The others are stored."""

    def __init__(self, runs: Sequence[Run]) -> None:
        super().__init__(describe_failures(runs))


@dataclass(frozen=True, kw_only=True)
class Runner:
    """Where runs happen and where they are kept.

    Attributes:
        out: the folder of stored runs; None keeps nothing and reuses nothing.
        workers: the most runs to play at a time on this machine; by default one for each core.
            Fewer are played where memory is short.
        scheduler: the address of a Dask scheduler, to use in place of local processes.
        timeout: the seconds after which a run fails; by default there is no limit.
        progress: whether to show progress on stderr.
        redo: whether to play every run again, in place of what is stored.
        start_method: how a run's process starts, "fork" or "spawn". The default is the environment
            variable `COOPENV_START_METHOD`, or else "fork" on Linux and "spawn" elsewhere.
    """

    out: str | Path | None = DEFAULT_FOLDER
    workers: int | None = None
    scheduler: str | None = None
    timeout: float | None = None
    progress: bool = True
    redo: bool = False
    start_method: str | None = None
    reuse: bool = False

    def __post_init__(self) -> None:
        if self.workers is not None:
            coopenv.checks.whole_number("workers", self.workers, at_least=1)
            if self.scheduler is not None:
                raise ValueError("Give workers or a scheduler: the cluster has its own workers")
        if self.timeout is not None:
            coopenv.checks.number("timeout", self.timeout, above=0, at_most=_LONGEST_TIMEOUT)
        if self.start_method is not None:
            _start_method(self)


def run_jobs(jobs: Sequence[Job], runner: Runner) -> list[Run]:
    """Returns the jobs' outcomes in order, and stores each as soon as it is finished."""
    store = None if runner.out is None else Store(Path(runner.out))
    get = (lambda key: None) if store is None or runner.redo else store.get
    unique = {job.key: job for job in jobs}
    stored = {key: record for key in unique if (record := get(key))}
    missing = [job for key, job in unique.items() if key not in stored]
    _refuse_hopeless(missing)
    checks, batch = SpotChecks(unique, stored), uuid.uuid4().hex[:16]
    new: dict[str, Record] = {}

    def do(todo: Sequence[Job], news: str) -> None:
        if runner.progress:
            print(news, file=sys.stderr, flush=True)
        if not todo:
            return
        with closing(_played(todo, runner, get)) as records:
            for record in records:
                if checks.confirms(record):
                    new[record.key] = stored[record.key]
                    continue
                new[record.key] = record = record.model_copy(update={"batch": batch})
                if _ran_with_our_libraries(record) and store is not None:
                    store.put(record)

    news = f"{len(unique)} runs: {len(stored)} stored, {len(missing)} to do"
    if checks.jobs:
        news += f"; checking {len(checks.jobs)} of the stored by playing again"
    do([*checks.jobs, *missing], news)
    if stale := checks.stale(new):
        names = ", ".join(dict.fromkeys(job.spec.name for job in stale))
        do(stale, f"The stored runs of {names} no longer hold: {len(stale)} more to do")
    done = stored | new
    return [Run(job, done[job.key]) for job in jobs]


def failures(runs: Iterable[Run]) -> list[Run]:
    """Returns the runs that failed."""
    return [run for run in runs if run.record.status == "failed"]


def describe_failures(runs: Sequence[Run]) -> str:
    """Returns each distinct traceback once, under the runs that it ended."""
    by_cause: dict[tuple[str, str], dict[str, list[int]]] = {}
    for run in failures(runs):
        tasks = by_cause.setdefault((run.job.spec.name, run.record.reason), {})
        tasks.setdefault(run.job.scenario.name, []).append(run.job.seed)
    parts = []
    for (name, reason), tasks in by_cause.items():
        where = "; ".join(f"{t}, seed {', '.join(map(str, seeds))}" for t, seeds in tasks.items())
        parts.append(f"{name} failed on {where}:\n{reason}")
    return "\n\n".join([*parts, f"{len(failures(runs))} of {len(runs)} runs failed."])


def _played(
    jobs: Sequence[Job], runner: Runner, get: Callable[[str], Record | None]
) -> Generator[Record]:
    """Yields the records as the runs finish. Closing it ends the runs that are left."""

    def made_meanwhile(job: Job) -> Record | None:
        return get(job.key) if job.is_self_contained else None

    # With the long runs first, no core waits at the end for another's last one.
    jobs = sorted(jobs, key=lambda job: -job.scenario.size)
    how: dict[str, Any] = {"timeout": runner.timeout, "start_method": _start_method(runner)}
    if runner.scheduler is None:
        records = on_local_cores(jobs, runner.workers, made_meanwhile, **how)
    else:
        records = on_dask(jobs, runner.scheduler, **how)
    costs = {job.key: job.scenario.size for job in jobs}
    with closing(records):
        yield from with_progress(records, costs) if runner.progress else records


def _start_method(runner: Runner) -> str | None:
    """Returns the user's choice. None leaves it to each worker, whose platform may be another."""
    if (method := runner.start_method or os.environ.get("COOPENV_START_METHOD") or None) is None:
        return None
    possible = multiprocessing.get_all_start_methods()
    return coopenv.checks.known("start method", method, sorted({"fork", "spawn"} & {*possible}))


def _ran_with_our_libraries(record: Record) -> bool:
    """Returns whether a run may be stored under its key, and warns if it may not."""
    ours, theirs = versions(), record.versions
    others = [
        f"{name} {theirs[name]} (here: {ours[name]})"
        for name in ("numpy", "scipy")
        if theirs[name] != ours[name]
    ]
    if others:
        warnings.warn(
            f"A worker has {' and '.join(others)}, so its runs are reported but not stored. "
            "Install the same versions on the cluster as here.",
            stacklevel=2,
        )
    return not others


def _refuse_hopeless(jobs: Sequence[Job]) -> None:
    """Raises now if a baseline would refuse every run of a task, or a user's modules clash."""
    for job in {(job.spec, job.scenario): job for job in jobs}.values():
        job.import_order()
        if not job.spec.is_baseline:
            continue  # A user's policy may hang or crash, so it stays in workers.
        with warnings.catch_warnings(action="ignore"), job.opened() as (policy, env):
            env.reset(seed=job.seed)
            with suppress(coopenv.UnsupportedTask):
                policy.reset(env.unwrapped.briefing, 0)
