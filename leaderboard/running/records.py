"""The record of one run: one policy, on one task, with one seed."""

import platform
from pathlib import Path
from typing import Any, Literal

import numpy as np
import scipy

import coopenv
from leaderboard import json_files


class Record(json_files.Model):
    """What a run gave. docs/runs.md describes the fields."""

    format: Literal["coopenv-record"] = "coopenv-record"
    version: Literal[1] = 1
    key: str
    task: str | None
    options: dict[str, Any]
    policy: str
    parameters: dict[str, Any]
    seed: int
    status: Literal["ok", "skipped", "failed"]
    reason: str = ""
    agents: int = 0
    rounds: list[int] = []  # noqa: RUF012 (pydantic copies defaults)
    curve: list[float] = []  # noqa: RUF012
    regret_by_agent: list[float] = []  # noqa: RUF012
    worst_agent: list[float] = []  # noqa: RUF012
    simple_regret: list[float] = []  # noqa: RUF012
    diagnostics: dict[str, list[float | None]] = {}  # noqa: RUF012
    diagnostic_agents: dict[str, list[int]] = {}  # noqa: RUF012
    messages: int = 0
    scalars: int = 0
    messages_curve: list[int] = []  # noqa: RUF012
    scalars_curve: list[int] = []  # noqa: RUF012
    metrics: dict[str, list[float | None]] = {}  # noqa: RUF012
    cpu_seconds: float = 0.0
    versions: dict[str, str] = {}  # noqa: RUF012
    inputs: dict[str, str] = {}  # noqa: RUF012
    batch: str = ""

    @property
    def regret(self) -> float:
        """The group regret at the horizon; NaN unless the run finished."""
        return self.curve[-1] if self.curve else float("nan")


def checkpoints(horizon: int, count: int) -> list[int]:
    """Returns up to `count` evenly spaced numbers of rounds, of which the last is the horizon."""
    return sorted({-(-horizon * i // count) for i in range(1, count + 1)})


def versions() -> dict[str, str]:
    """Returns the versions of what can move a result."""
    return {
        "coopenv": coopenv.__version__,
        "python": platform.python_version(),
        "numpy": np.__version__,
        "scipy": scipy.__version__,
        "platform": f"{platform.system()} {platform.machine()}",
    }


def write_record(record: Record, path: Path) -> None:
    """Writes the record with a checksum of its fields."""
    fields = record.model_dump()
    json_files.write_atomically(
        path, json_files.layout(fields | {"checksum": json_files.checksum(fields)}) + "\n"
    )


def read_record(path: Path) -> Record:
    """Returns the record in a file, or raises a ValueError if it is damaged."""
    fields = json_files.read_json(path, "coopenv-record")
    if fields.pop("checksum", None) != json_files.checksum(fields):
        raise ValueError(f"{path} does not match its checksum")
    return json_files.validated(Record, fields, path)
