"""Experiments on coopenv's tasks: comparisons, sweeps, and the leaderboard."""

import importlib
from typing import TYPE_CHECKING, Any

from leaderboard.ranking.scores import arithmetic_score, geometric_score
from leaderboard.ranking.suite import Suite
from leaderboard.running import Runner, RunsFailed

if TYPE_CHECKING:
    from leaderboard.api import (
        bench,
        describe,
        publish,
        read_config,
        run,
        standings,
        sweep,
        tune,
        verify,
    )

__all__ = [
    "Runner",
    "RunsFailed",
    "Suite",
    "arithmetic_score",
    "bench",
    "describe",
    "geometric_score",
    "publish",
    "read_config",
    "run",
    "standings",
    "sweep",
    "tune",
    "verify",
]


def __getattr__(name: str) -> Any:
    """Imports the commands on first use, since each run's process would else pay for pandas."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module("leaderboard.api"), name)


def __dir__() -> list[str]:
    return __all__
