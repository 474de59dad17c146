"""Spreading jobs over worker processes, on this machine or beside the workers of a Dask cluster.

Threads do the scheduling, and each hands its job to a worker process. Each of those is an executor
of its own, since a process that dies takes its executor's other jobs with it.
"""

import multiprocessing
import os
import signal
import sys
import tempfile
import threading
import time
import uuid
import warnings
from collections import defaultdict
from collections.abc import Generator, Sequence
from concurrent.futures import BrokenExecutor, Future, ThreadPoolExecutor, as_completed
from contextlib import closing
from pathlib import Path
from typing import Any, TypeAlias

import coopenv
from leaderboard.running import worker
from leaderboard.running.isolation import end_all
from leaderboard.running.jobs import Job
from leaderboard.running.user_code import is_common

# Each job with the fields of its record, as the runs finish. Closing it ends those that are left.
Outcomes: TypeAlias = Generator[tuple[Job, dict[str, Any]], None, None]

_THREADS = ("OMP_NUM", "OPENBLAS_NUM", "MKL_NUM", "BLIS_NUM", "NUMEXPR_NUM", "VECLIB_MAXIMUM")
_VARIABLES = {
    **{f"{name}_THREADS": "1" for name in _THREADS},
    "PYTHONHASHSEED": "0",  # The order of a set of strings must not differ between runs.
    "PYTHONSAFEPATH": "1",  # A user's random.py must not stop a worker from starting.
}
_LEAST_BYTES_A_WORKER = 250_000_000
_IDLE_SECONDS = 300


class Pool:
    """Plays up to `size` runs at a time, which share the machine's memory, or `memory` bytes."""

    def __init__(self, size: int, memory: int | None = None, **settings: Any) -> None:
        self._size = size
        self.scratch = Path(tempfile.mkdtemp(prefix="coopenv-"))
        self._settings = settings | {"parent": os.getpid(), "scratch": self.scratch}
        share = {"COOPENV_WORKERS": size, "COOPENV_MEMORY": (memory or 0) // size}
        self._variables = _VARIABLES | {k: os.environ.get(k, str(v)) for k, v in share.items()}
        self._places = threading.Semaphore(size)
        self._lock = threading.Lock()
        self._is_closed = False
        self._latest: dict[Any, Future[Any]] = {}  # Each worker's latest job.
        self._idle: dict[frozenset[str], list[Any]] = defaultdict(list)

    def play(self, job: Job) -> dict[str, Any]:
        """Returns the fields of the job's record, and `try_alone` if its share was too small."""
        # A worker keeps the libraries that it imports, and one policy's must not reach another.
        libraries = frozenset(name for name in job.libraries if not is_common(name))
        with self._places:
            with self._lock:
                if self._is_closed:
                    return {"status": "failed", "reason": "The command was stopped"}
                idle = self._idle[libraries]
                executor = idle.pop() if idle else self._new_worker()
                future = executor.submit(worker.attempt, job.portable(), **self._settings)
                self._latest[executor] = future
            try:
                fields: dict[str, Any] = future.result()
            except BrokenExecutor as error:
                return {"status": "failed", "reason": f"The run's worker was lost. {error}"}
            idle.append(executor)
        lacked_memory = fields.pop("lacked_memory", False)
        return fields | {"try_alone": lacked_memory and self._size > 1}

    def close(self) -> None:
        """Ends every worker and every run."""
        with self._lock:
            self._is_closed = True
            for executor, future in self._latest.items():
                # Loky's thread raises if it is shut down before it has handed a job over.
                while not (future.running() or future.done()):
                    time.sleep(0.001)
                executor.shutdown(kill_workers=True)
            end_all(self.scratch)

    def _new_worker(self) -> Any:
        from joblib.externals import loky

        # A Dask worker is a daemon, and those may have no children. Ours end with their parent.
        multiprocessing.current_process().daemon = False
        return loky.ProcessPoolExecutor(
            max_workers=1,
            timeout=_IDLE_SECONDS,
            env=self._variables,
            initializer=signal.signal,  # The command decides what Ctrl-C stops.
            initargs=(signal.SIGINT, signal.SIG_IGN),
        )


def on_this_machine(jobs: Sequence[Job], most: int | None, **settings: Any) -> Outcomes:
    """Plays up to `most` runs at a time, or one for each core."""
    import joblib  # Its count of cores knows a container's quota.

    fitting = max(1, coopenv.checks.memory_limit() // _LEAST_BYTES_A_WORKER)
    size = min(most or joblib.cpu_count(), fitting, len(jobs))
    with ThreadPoolExecutor(size) as threads, closing(Pool(size, **settings)) as pool:
        futures = {threads.submit(pool.play, job): job for job in jobs}
        for future in as_completed(futures):
            yield futures[future], future.result()


def on_dask(jobs: Sequence[Job], most: int | None, scheduler: str, **settings: Any) -> Outcomes:
    """Plays `most` runs at a time on each Dask worker. A lost worker's jobs move to the others."""
    dask: Any
    try:
        import distributed as dask

        client = dask.Client(scheduler, timeout=10, set_as_default=False)
    except ImportError:
        raise ValueError("A scheduler needs Dask: pip install 'coopenv[dask]'") from None
    except OSError as error:
        raise ValueError(f"Cannot reach a Dask scheduler at {scheduler}: {error}") from None
    with closing(client):
        if not client.nthreads():
            warnings.warn(f"Waiting for a worker to join {scheduler}", stacklevel=2)
        command = f"run-{uuid.uuid4().hex}"
        shared = command, _python(), most or len(jobs), settings
        futures = {}
        for i, job in enumerate(jobs):
            options = {"key": f"{command}-{i}", "priority": -i}
            futures[client.submit(_play_on_dask, job.portable(), *shared, **options)] = job
        for future in dask.as_completed(futures, loop=client.loop):
            try:
                fields = future.result()
            except Exception as error:
                fields = {"status": "failed", "reason": f"Dask lost the run: {error!r}"}
            yield futures[future], fields


# In a Dask worker, the pool of each command. A command never inherits another's processes.
_POOLS: dict[str, Pool] = {}
_POOLS_LOCK = threading.Lock()


def _play_on_dask(
    job: Job, command: str, python: str, most: int, settings: dict[str, Any]
) -> dict[str, Any]:
    import distributed

    if python != _python():  # A notebook's code travels as bytecode, which would crash it.
        reason = f"A worker has Python {_python()}, and the command has {python}. They must match."
        return {"status": "failed", "reason": reason}
    host = distributed.get_worker()
    with _POOLS_LOCK:
        if command not in _POOLS:
            size = min(host.state.nthreads, most)
            _POOLS[command] = Pool(size, host.memory_manager.memory_limit, **settings)
            threading.Thread(target=_close_after, args=(command, host.state), daemon=True).start()
        pool = _POOLS[command]
    for code in job.spec.code, job.scenario.code:
        code.copy_if_missing(Path(tempfile.mkdtemp(dir=pool.scratch)))
    return pool.play(job)


def _close_after(command: str, state: Any) -> None:
    """Dask releases a client's tasks however it ends, but cannot stop those that have begun."""
    over = ("cancelled", "released")
    while any(command in str(t.key) and t.state not in over for t in list(state.tasks.values())):
        time.sleep(0.2)
    with _POOLS_LOCK:
        pool = _POOLS.pop(command)
    pool.close()


def _python() -> str:
    return f"{sys.version_info[0]}.{sys.version_info[1]}"
