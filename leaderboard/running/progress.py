"""How many runs are done, and how long the rest will take, on stderr."""

import sys
import time
from collections.abc import Sequence
from datetime import timedelta

from rich.console import Console

from leaderboard.running.jobs import Job

_SECONDS_BETWEEN_LOG_LINES = 20


class Progress:
    """Rewrites one line on a terminal or in a notebook, and elsewhere adds lines to the log."""

    def __init__(self, jobs: Sequence[Job]) -> None:
        console = Console(stderr=True)
        self._rewrites = console.is_terminal or console.is_jupyter
        self._costs = {job.key: job.scenario.size for job in jobs}
        self._runs = len(jobs)
        self._cost_done = 0
        self._failed = 0
        self._start = self._shown_at = time.monotonic()

    def add(self, job: Job, status: str) -> None:
        """Counts a finished run. One that fails or is skipped says nothing of the pace."""
        cost = self._costs.pop(job.key)
        self._cost_done += cost if status == "ok" else 0
        self._failed += status == "failed"
        now = time.monotonic()
        line = f"{self._runs - len(self._costs)}/{self._runs} runs"
        line += f" ({self._failed} failed)" if self._failed else ""
        line += f" in {_clock(now - self._start)}"
        if self._costs and self._cost_done:
            left = (now - self._start) * sum(self._costs.values()) / self._cost_done
            line += f", about {_clock(left)} left"
        if self._rewrites:
            print(f"\r{line:70}", end="" if self._costs else "\n", file=sys.stderr, flush=True)
        elif not self._costs or now > self._shown_at + _SECONDS_BETWEEN_LOG_LINES:
            print(line, file=sys.stderr, flush=True)
            self._shown_at = now


def _clock(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))
