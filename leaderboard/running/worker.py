"""What a worker process does with a job.

It plays none itself. It imports the libraries once, and starts a new process for each run.
"""

import multiprocessing
import os
import sys
import threading
import time
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

import psutil

import baselines
import coopenv
from leaderboard.running import playing, records, replays
from leaderboard.running.isolation import Failure, end_all, isolated
from leaderboard.running.jobs import Job
from leaderboard.running.user_code import Code, is_common


def attempt(
    job: Job, *, parent: int, scratch: Path, timeout: float | None, start_method: str | None
) -> dict[str, Any]:
    """Returns the fields of the job's record, whatever the policy does."""
    _start(parent, scratch)
    try:
        if job.scenario.library != _library_digest():
            raise Failure("The worker's copy of coopenv or baselines differs from the command's")
        # Windows cannot fork, and macOS's system libraries may crash in a fork.
        method = start_method or ("fork" if sys.platform == "linux" else "spawn")
        if method == "fork" and all(map(_imports_safely, job.libraries)):
            _warm_up(job.scenario.code)
        else:
            method = "spawn"
        call = partial(isolated, start_method=method, timeout=timeout, scratch=scratch)
        fields: dict[str, Any] = (
            replays.audit(job, call) if job.audit else call(partial(playing.play, job))
        )
    except Failure as failure:
        # A baseline's refusal says what to do, and its traceback would add nothing.
        reason = failure.shortage if job.spec.is_baseline and failure.shortage else failure.reason
        fields = {"status": "failed", "reason": reason}
        fields["lacked_memory"] = failure.shortage is not None
    return fields | {"versions": records.versions()}


@cache
def _start(parent: int, scratch: Path) -> None:
    def end_with_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        end_all(scratch)
        os._exit(1)

    threading.Thread(target=end_with_parent, daemon=True).start()
    os.dup2(2, 1)  # What a policy prints goes to stderr.
    os.environ.pop("PYTHONSAFEPATH", None)
    multiprocessing.set_start_method(None, force=True)  # A spawned process would not know "loky".


_library_digest = cache(records.library_digest)


@cache
def _imports_safely(library: str) -> bool:
    """Imports it for all forks, which would lack its threads and would share its open files."""
    process = psutil.Process()
    before = process.num_threads(), process.num_fds()
    playing.import_library(library)
    return is_common(library) or before == (process.num_threads(), process.num_fds())


def _warm_up(code: Code) -> None:
    """Does once, in our own code, what each fork would otherwise do again."""
    with suppress(Exception):  # The run will meet any fault again, and report it.
        _play_a_little()
        if playing.ready_env(code) is None:
            playing.import_library("pandas")  # The user's task may build on a table.


@cache
def _play_a_little() -> None:
    env = coopenv.make("opposites-v0", max_cycles=10)
    playing.outcome(env, baselines.make("coop-kernel-ucb"), seed=0)
