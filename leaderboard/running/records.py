"""The record of one run, and the folder that stores such records."""

import hashlib
import platform
import warnings
from pathlib import Path
from typing import Any, Literal

import numpy as np
import scipy

import baselines
import coopenv
from leaderboard import files, json_files

# Pydantic copies a field's default, so a list is safe there.
# ruff: noqa: RUF012


class Record(json_files.Model):
    """What a run gave. docs/runs.md describes the fields. One that a file lacks is empty."""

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
    rounds: list[int] = []
    curve: list[float] = []
    regret_by_agent: list[float] = []
    worst_agent: list[float] = []
    simple_regret: list[float] = []
    messages_curve: list[int] = []
    scalars_curve: list[int] = []
    metrics: dict[str, list[float | None]] = {}
    diagnostics: dict[str, list[float | None]] = {}
    diagnostic_agents: dict[str, list[int]] = {}
    messages: int = 0
    scalars: int = 0
    cpu_seconds: float = 0.0
    versions: dict[str, str] = {}
    # Only release 0.2 filled these in: the checksums of the files read, and the command's id.
    inputs: dict[str, str] = {}
    batch: str = ""

    @property
    def regret(self) -> float:
        """The group regret at the horizon; NaN unless the run finished."""
        return self.curve[-1] if self.curve else float("nan")


class Store:
    """Finished runs, a file each. Writes are atomic, so any number of commands may share it."""

    def __init__(self, out: str | Path) -> None:
        self._folder = Path(out, "records")
        self._folder.mkdir(parents=True, exist_ok=True)

    def get(self, key: str) -> Record | None:
        """Returns the stored run, unless it is missing or damaged."""
        path = self._folder / f"{key}.json"
        try:
            record = read_record(path)
            if record.key != key:
                raise ValueError(f"{path} holds another run")
        except FileNotFoundError:
            return None
        except ValueError as error:
            warnings.warn(f"A stored run is damaged, and is redone. {error}", stacklevel=2)
            return None
        return record

    def put(self, record: Record) -> None:
        """Stores a run, with a checksum of its fields."""
        fields = record.model_dump(exclude={"inputs", "batch"})
        text = json_files.layout(fields | {"checksum": json_files.checksum(fields)})
        files.write_atomically(self._folder / f"{record.key}.json", f"{text}\n".encode())


def read_record(path: Path) -> Record:
    """Returns the record in a file, or raises a ValueError if it is damaged."""
    fields = json_files.read_json(path, "coopenv-record")
    if fields.pop("checksum", None) != json_files.checksum(fields):
        raise ValueError(f"{path} does not match its checksum")
    return json_files.validated(Record, fields, path)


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


def library_digest() -> str:
    """Returns a digest of `coopenv` and `baselines`, with their data, whatever the line ends."""
    digest = hashlib.sha256()
    for root in Path(coopenv.__path__[0]), Path(baselines.__path__[0]):
        for path in sorted(root.rglob("[!.]*.*"), key=Path.as_posix):
            if path.is_file() and "__pycache__" not in path.parts:
                digest.update(path.relative_to(root).as_posix().encode())
                digest.update(path.read_bytes().replace(b"\r\n", b"\n"))
    return digest.hexdigest()
