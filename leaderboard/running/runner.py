"""The one runner behind every command: it plays the jobs whose records it may not reuse."""

import multiprocessing
import os
import sys
import warnings
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import coopenv
from leaderboard.running import pools
from leaderboard.running.jobs import Job
from leaderboard.running.progress import Progress
from leaderboard.running.records import Record, Store, versions
from leaderboard.running.user_code import refuse_namesakes

DEFAULT_FOLDER = Path("coopenv-runs")
_LONGEST_TIMEOUT = 1e8  # Seconds; the operating system's timers overflow not far above.
_AT_START = (
    "Your own code is played again, though {} of its runs are stored. If nothing that it reads has "
    "changed, --reuse (reuse=True) takes them."
)
_AFTER_STOP = "\nThe finished runs are stored. To carry on from them, give --reuse (reuse=True)."
_AND_EARLIER = " That would also take {} runs from an earlier command."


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
        reuse: whether to take stored runs of your own code too, which is otherwise played again.
            An edit to your files is noticed. A change to a library, to an environment variable or
            to data that your code reads is not.
        redo: whether to play every run again, the baselines' too.
        start_method: how a run's process starts, "fork" or "spawn". The default is the environment
            variable `COOPENV_START_METHOD`, or else "fork" on Linux and "spawn" elsewhere.
    """

    out: str | Path | None = DEFAULT_FOLDER
    workers: int | None = None
    scheduler: str | None = None
    timeout: float | None = None
    progress: bool = True
    reuse: bool = False
    redo: bool = False
    start_method: str | None = None

    def __post_init__(self) -> None:
        if self.workers is not None:
            coopenv.checks.whole_number("workers", self.workers, at_least=1)
            if self.scheduler is not None:
                raise ValueError("Give workers or a scheduler: the cluster has its own workers")
        if self.timeout is not None:
            coopenv.checks.number("timeout", self.timeout, above=0, at_most=_LONGEST_TIMEOUT)
        if self.reuse and self.redo:
            raise ValueError("Give reuse or redo: one takes every stored run, and the other none")
        if self.start_method is not None:
            _start_method(self)


def run_jobs(jobs: Sequence[Job], runner: Runner) -> list[Run]:
    """Returns the jobs' outcomes in order, and stores each as soon as it is finished."""
    store = None if runner.out is None else Store(runner.out)
    unique = {job.key: job for job in jobs}
    stored = {key: store.get(key) for key in unique} if store else {}
    reusable = [] if runner.redo else [k for k in unique if runner.reuse or unique[k].is_ours]
    done = {key: record for key in reusable if (record := stored.get(key))}
    todo = [job for key, job in unique.items() if key not in done]
    for job in {(job.spec, job.scenario): job for job in todo}.values():
        _refuse_bad_input(job)
    # These are the stored runs of the user's code that only `reuse` would have taken.
    earlier = set() if runner.redo else {job.key for job in todo if stored.get(job.key)}

    _say(runner, f"{len(unique)} runs: {len(done)} stored, {len(todo)} to do")
    if earlier:
        _say(runner, _AT_START.format(len(earlier)))
    progress = Progress(todo)
    try:
        with closing(_played(todo, runner)) as runs:
            for run in runs:
                if store and _may_store(run.record):
                    store.put(run.record)
                done[run.job.key] = run.record
                if runner.progress:
                    progress.add(run.job, run.record.status)
    except (KeyboardInterrupt, OSError):
        if store and any(not unique[key].is_ours for key in done):
            left = len(earlier - done.keys())
            _say(runner, _AFTER_STOP + (_AND_EARLIER.format(left) if left else ""))
        raise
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


def _played(jobs: Sequence[Job], runner: Runner) -> Generator[Run, None, None]:
    """Yields the runs as they finish. Those that lack memory are tried once more, alone."""
    spread: Callable[..., pools.Outcomes] = pools.on_this_machine
    if runner.scheduler is not None:
        spread = partial(pools.on_dask, scheduler=runner.scheduler)
    # With the long runs first, no core waits at the end for another's last one.
    todo = sorted(jobs, key=lambda job: -job.scenario.size)
    most = runner.workers
    while todo:
        outcomes = spread(todo, most, timeout=runner.timeout, start_method=_start_method(runner))
        todo, most = [], 1
        with closing(outcomes):
            for job, fields in outcomes:
                if fields.pop("try_alone", False):
                    todo.append(job)
                else:
                    yield Run(job, job.record(fields))


def _refuse_bad_input(job: Job) -> None:
    """Raises now if the user's modules clash, or if a baseline refuses the task's options."""
    refuse_namesakes(job.spec.code, job.scenario.code)
    if not job.spec.is_baseline:
        return  # A user's policy may hang or crash, so only a run resets it.
    left_to_the_run = suppress(coopenv.UnsupportedTask, MemoryError)
    with left_to_the_run, warnings.catch_warnings(action="ignore"), job.opened() as (policy, env):
        env.reset(seed=job.seed)
        policy.reset(env.unwrapped.briefing, 0)


def _may_store(record: Record) -> bool:
    """Returns whether a run finished with the libraries that its key names, and warns if not."""
    ours = versions()
    others = [name for name in ("numpy", "scipy") if record.versions[name] != ours[name]]
    for name in others:
        warnings.warn(
            f"A worker has {name} {record.versions[name]} (here: {ours[name]}), so its runs are "
            "reported but not stored. Install the same versions on the cluster as here.",
            stacklevel=2,
        )
    return record.status != "failed" and not others


def _start_method(runner: Runner) -> str | None:
    """Returns the user's choice. None leaves it to each worker, whose platform may be another."""
    method = runner.start_method or os.environ.get("COOPENV_START_METHOD")
    possible = sorted({"fork", "spawn"} & set(multiprocessing.get_all_start_methods()))
    return coopenv.checks.known("start method", method, possible) if method else None


def _say(runner: Runner, news: str) -> None:
    if runner.progress:
        print(news, file=sys.stderr, flush=True)
