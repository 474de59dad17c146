"""An entry: one policy's results on a suite, as they are published."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveInt,
    StrictBool,
    StringConstraints,
    computed_field,
    model_validator,
)

import baselines
from coopenv import FloatArray, checks
from leaderboard import files, json_files, notation
from leaderboard.ranking.suite import STANDARD, SUITES, Suite

# It has a folder for each suite.
PUBLISHED = Path(__file__).parents[1] / "results"
MAX_NAME_LENGTH = 200


class TaskResults(json_files.Model):
    """One task's results. Every list but `rounds` has an item for each of the entry's seeds.

    Each item is the mean of so many `episodes`. A task's own `outcome` may make regret negative.
    """

    episodes: PositiveInt = 1
    rounds: Annotated[list[PositiveInt], Field(min_length=1)]
    regret: list[float]
    messages: list[NonNegativeInt]
    scalars: list[NonNegativeInt]
    cpu_seconds: list[NonNegativeFloat]
    curves: list[list[float]]

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if len({len(column) for column in self.columns()}) > 1:
            raise ValueError("regret, messages, scalars, cpu_seconds and curves differ in length")
        if self.rounds != sorted(set(self.rounds)):
            raise ValueError("rounds must increase")
        for i, (regret, curve) in enumerate(zip(self.regret, self.curves, strict=True)):
            if len(curve) != len(self.rounds):
                raise ValueError(f"curves[{i}] must have a value for each round")
            if curve[-1] != regret:
                raise ValueError(f"regret[{i}] is {regret}, but its curve ends at {curve[-1]}")
        return self

    def columns(self) -> list[list[Any]]:
        """Returns the lists that have an item for each seed."""
        return [self.regret, self.messages, self.scalars, self.cpu_seconds, self.curves]


class Trial(json_files.Model):
    """A setting that was tried: its mean score, and its regret by task and tuning seed."""

    parameters: dict[str, Any]
    score: float
    regret: dict[str, list[float]]


class Tuning(json_files.Model):
    """The evidence for a choice of parameters.

    Under the `rule` "clearly better", the first trial stands unless another is clearly better.
    Under "best score", the best score wins.
    """

    format: Literal["coopenv-tuning"] = "coopenv-tuning"
    version: Literal[1] = 1
    suite: str
    policy: str
    seeds: list[NonNegativeInt]
    yardstick: str
    yardstick_regret: dict[str, list[float]]
    trials: Annotated[list[Trial], Field(min_length=1)]
    rule: Literal["best score", "clearly better"]
    chosen: dict[str, Any]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def random_regret(self) -> dict[str, list[float]]:
        """The yardstick's regret if that is `random`. Version 1 of the format needs this field."""
        return self.yardstick_regret if self.yardstick == "random" else {}


class Entry(json_files.Model):
    """A policy's results, and how to make them again. docs/leaderboard.md describes the fields."""

    format: Literal["coopenv-entry"] = "coopenv-entry"
    version: Literal[1] = 1
    suite: str
    name: Annotated[
        str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_NAME_LENGTH)
    ]
    summary: str = ""
    policy: str
    parameters: dict[str, Any]
    defaults: dict[str, Any]
    local: StrictBool
    reads_messages: StrictBool = True
    command: str
    versions: dict[str, str]
    tuning: Tuning | None
    seeds: Annotated[list[NonNegativeInt], Field(min_length=1)]
    skipped: dict[str, str]
    tasks: dict[str, TaskResults]

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.seeds != list(range(len(self.seeds))):
            raise ValueError("seeds must count up from 0, with none left out")
        for task, results in self.tasks.items():
            if len(results.regret) != len(self.seeds):
                raise ValueError(f"{task} must have a result for each of {len(self.seeds)} seeds")
            if task in self.skipped:
                raise ValueError(f"{task} is listed as both run and skipped")
        return self

    def is_of(self, policy: str) -> bool:
        """Returns whether it is this policy, with just these parameters."""
        target, parameters = notation.parse_policy(policy)
        return self.policy == target and self.parameters == (parameters or {})

    def table(self, tasks: Sequence[str], column: str = "regret") -> FloatArray:
        """Returns regret, messages, scalars or cpu_seconds as an array (tasks, seeds)."""
        return np.array([getattr(self.tasks[task], column) for task in tasks], dtype=np.float64)

    def check_episodes(self, suite: Suite) -> None:
        """Raises a ValueError unless each result is the mean of as many episodes as the suite's."""
        for task, results in self.tasks.items():
            needed = suite.episodes.get(task, 1)
            if results.episodes != needed:
                raise ValueError(
                    f"{self.name} has {results.episodes} episodes a seed on {task}, and "
                    f"{suite.name} has {needed}"
                )

    def find_policy(self, entry_file: Path) -> str:
        """Returns its policy as `--policy` takes it, from the current folder.

        A policy's file is sought beside the entry first, since the two are moved together.
        """
        file, _, name = self.policy.rpartition(":")
        if not file.endswith(".py"):
            return self.policy
        for path in (entry_file.parent / file, entry_file.parent / Path(file).name, Path(file)):
            if path.is_file():
                return f"{path}:{name}"
        raise ValueError(f"The entry's policy is in {file}, which is not here; give --policy")

    def checksum(self) -> str:
        """Returns a hash of the measured numbers. The name and the rest may be edited."""
        numbers = {task: [found.rounds, *found.columns()] for task, found in self.tasks.items()}
        return json_files.checksum(numbers)


def write_entry(entry: Entry, path: Path, *, force: bool = False) -> None:
    """Writes the entry with its checksum."""
    fields = entry.model_dump() | {"checksum": entry.checksum()}
    files.write(path, json_files.layout(fields) + "\n", force=force)


def write_tuning(tuning: Tuning, path: Path, *, force: bool = False) -> None:
    """Writes the evidence of a tuning."""
    files.write(path, json_files.layout(tuning.model_dump()) + "\n", force=force)


def read_entry(path: str | os.PathLike[str]) -> Entry:
    """Returns the entry in a file, or raises a ValueError that says what is wrong with it."""
    fields = json_files.read_json(Path(path), "coopenv-entry")
    entry = json_files.validated(Entry, _upgraded(fields), Path(path))
    if fields.get("checksum") != entry.checksum():
        raise ValueError(
            f"{path}: the results do not match the checksum, so a number was changed after "
            "the run. Write the entry again with coopenv bench."
        )
    return entry


def _upgraded(stored: dict[str, Any]) -> dict[str, Any]:
    """Returns an entry's fields, with those that earlier releases left out or named otherwise."""
    fields = dict(stored)
    if fields.get("reads_messages") is None:
        policy = fields.get("policy")
        baseline = baselines.make(policy) if policy in baselines.policy_ids() else None
        fields["reads_messages"] = getattr(baseline, "reads_messages", True)
    tuning = fields.get("tuning")
    if isinstance(tuning, dict):
        implied = {"suite": STANDARD.name, "yardstick": "random", "rule": "best score"}
        regret = tuning.get("random_regret") or tuning.get("yardstick_regret")
        fields["tuning"] = implied | tuning | {"yardstick_regret": regret}
    return fields


def read_all(paths: Iterable[Path]) -> list[tuple[Path, Entry]]:
    """Returns the entries in these files or folders, each with its file."""
    found = []
    for path in paths:
        found += sorted(path.glob("[!.]*.[jJ][sS][oO][nN]")) if path.is_dir() else [path]
    return [(file, read_entry(file)) for file in found]


def collect(suite: Suite, paths: Iterable[Path] = ()) -> list[Entry]:
    """Returns a suite's published entries and those in these files or folders, ready to rank."""
    return list(collect_files(suite, paths).values())


def collect_files(suite: Suite, paths: Iterable[Path] = ()) -> dict[Path, Entry]:
    """Returns the entries that `collect` does, by their files."""
    published = PUBLISHED / suite.name
    by_name: dict[str, tuple[Path, Entry]] = {}
    for path, entry in read_all([published, *paths] if published.is_dir() else paths):
        if entry.suite != suite.name:
            raise ValueError(f"{path} is of the suite {entry.suite}, not of {suite.name}")
        if len(entry.seeds) != suite.seeds:
            raise ValueError(
                f"{path} has {len(entry.seeds)} seeds of {entry.suite}, and the leaderboard "
                f"needs {suite.seeds}"
            )
        entry.check_episodes(suite)
        first_path, first = by_name.setdefault(entry.name, (path, entry))
        if first != entry:
            raise ValueError(f"{first_path} and {path} are both named {entry.name!r}")
    if not by_name:
        suite.check_open()
    return dict(by_name.values())


def locate(entry: str | os.PathLike[str], within: Suite | None = None) -> Path:
    """Returns an entry's file, given its path, `SUITE/NAME`, or its `NAME` within a suite."""
    path = Path(entry)
    if path.is_file():
        return path
    suite = (within or STANDARD).name if len(path.parts) == 1 else path.parent.as_posix()
    if path.suffix == ".json" or suite not in SUITES:
        raise ValueError(f"There is no file {path}")
    names = sorted(file.stem for file in (PUBLISHED / suite).glob("*.json"))
    checks.known("published entry", path.name, names)
    return PUBLISHED / suite / f"{path.name}.json"
