"""What is to be run: a policy, a task with its options, and a seed."""

import os
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Literal, Self, TypeAlias

import coopenv
from leaderboard import json_files, notation
from leaderboard.running import records, user_code
from leaderboard.running.policy_spec import PolicySpec, build
from leaderboard.running.user_code import Code, importing, is_target

Claim: TypeAlias = Literal["locality", "silence"]
# An id, `file.py:function`, `module:function`, the function itself, or None beside `problem=`.
Task: TypeAlias = str | Callable[..., Any] | None


@dataclass(frozen=True, kw_only=True, eq=False)
class Scenario:
    """A task with overrides, checked and ready for any process. A graph's file is read here, once.

    Attributes:
        task: the task's id, or the name of the user's function; None for a problem on its own.
        options: the overrides, as JSON data.
        summary: a line that says what the task is; None for a problem on its own.
        agents: how many agents it has.
        size: rounds times pairs of agents in reach, a rough guide to a run's cost.
        files: the user's modules, and the files that the options name.
        library: the digest of the code and data of `coopenv` and `baselines`.
    """

    task: str | None
    options: dict[str, Any]
    summary: str | None
    agents: int
    size: int
    files: list[Path]
    library: str
    code: Code

    @classmethod
    def of(cls, task: Task, options: Mapping[str, Any] | None = None) -> Self:
        """Checks a task, and raises what `coopenv.make` would."""
        given = dict(sorted((options or {}).items()))
        loaded = dict(given)
        if isinstance(given.get("graph"), str | os.PathLike):
            loaded["graph"] = coopenv.load_graph(given["graph"])
        name = _name(task)
        what = f"the task {name}" if name else "your problem"
        code = Code.of(task, loaded, kind="function", what=what)
        is_own = callable(task) or is_target(task) or (task and coopenv.task_function(task))
        errors = user_code.user_errors(code, what) if is_own else nullcontext()
        with errors, importing(code):
            found, keywords = code.load()
            if is_target(task) and not callable(found):
                raise ValueError(f"it is no function that makes an env, but {type(found).__name__}")
            env = coopenv.make(found, **keywords).unwrapped
            summary = None if found is None else coopenv.task_summary(found)
        if task in coopenv.task_ids():  # It may have been registered with a summary of its own.
            summary = coopenv.task_summary(task)
        return cls(
            task=name,
            options={key: notation.plain(value) for key, value in given.items()},
            summary=summary,
            agents=len(env.possible_agents),
            size=env.max_cycles * len(env.network.pairs()[0]),
            files=[*map(Path, code.paths.values()), *user_code.files_among(given)],
            library=records.library_digest(),
            code=code,
        )

    @property
    def name(self) -> str:
        """What tables call it."""
        return "your problem" if self.task is None else self.task

    @contextmanager
    def made(self) -> Iterator[coopenv.CoopEnv]:
        """Gives a new env, perhaps wrapped."""
        with importing(self.code):
            task, options = self.code.load()
            yield coopenv.make(task, **options)


@dataclass(frozen=True, eq=False)
class Job:
    """One run.

    Attributes:
        audit: a claim to check afterwards, by replays: that each agent acts on its own
            observations, or that none reads the others' messages. If it is false, the record's
            status is still "ok", and its `reason` says what was found.
        most_rounds: cuts a longer episode to this many rounds.
    """

    spec: PolicySpec
    scenario: Scenario
    seed: int
    audit: Claim | None = None
    most_rounds: int | None = None

    @cached_property
    def key(self) -> str:
        """The name under which its record is stored."""
        code = [self.spec.code.digest, self.scenario.code.digest, self.scenario.library]
        settings = [self.scenario.task, self.seed, self.audit, self.most_rounds]
        return json_files.checksum([code, settings, records.versions()])

    @property
    def is_ours(self) -> bool:
        """Whether it runs no code of the user's, so that the key covers all that can move it."""
        return self.spec.code.is_ours and self.scenario.code.is_ours

    @property
    def libraries(self) -> list[str]:
        """The installed modules that its policy and its task import."""
        return sorted(self.spec.code.libraries | self.scenario.code.libraries)

    @contextmanager
    def opened(self) -> Iterator[tuple[coopenv.Policy, coopenv.CoopEnv]]:
        """Gives a new policy and its env, in this process."""
        user_code.refuse_namesakes(self.spec.code, self.scenario.code)
        with importing(self.spec.code, self.scenario.code):
            yield self.load()

    def load(self, ready: coopenv.CoopEnv | None = None) -> tuple[coopenv.Policy, coopenv.CoopEnv]:
        """Returns a new policy and its env. A `ready` env of the task is used if it suits."""
        task, options = self.scenario.code.load()
        policy = build(*self.spec.code.load())
        env = ready
        if env is None or not _needs_default_messaging(policy, env):
            with warnings.catch_warnings(action="ignore"):  # `Scenario.of` has shown them.
                env = coopenv.make_for(policy, task, **options)
        if self.most_rounds is not None:
            env.unwrapped.max_cycles = min(env.unwrapped.max_cycles, self.most_rounds)
        return policy, env

    def portable(self) -> Self:
        """Returns the job for a worker, which must never unpickle the user's objects itself."""
        return replace(self, spec=replace(self.spec, parameters={}))

    def record(self, fields: dict[str, Any]) -> records.Record:
        """Returns this job's record, with the fields that its run gave."""
        played = {
            "key": self.key,
            "task": self.scenario.task,
            "options": self.scenario.options,
            "policy": self.spec.target,
            "parameters": {k: notation.plain(value) for k, value in self.spec.parameters.items()},
            "seed": self.seed,
            "versions": records.versions(),
        }
        return records.Record.model_validate(played | fields)


def _name(task: Task) -> str | None:
    if not callable(task):
        return task
    inner = user_code.unwrapped(task)
    name = getattr(inner, "__name__", type(inner).__name__)
    return notation.spell_policy(name, task.keywords if isinstance(task, partial) else {})


def _needs_default_messaging(policy: coopenv.Policy, env: coopenv.CoopEnv) -> bool:
    needed = coopenv.Messaging.needed_by(policy, env.problem.num_arms, env.problem.arm_dim)
    return needed == coopenv.Messaging()
