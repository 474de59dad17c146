"""A task as the user names it, with its options, and how a run makes its env."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Self, TypeAlias

import coopenv
from leaderboard import notation
from leaderboard.running import records
from leaderboard.running.user_code import Code, importing, is_target, unwrapped, user_errors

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
        library: the digest of the code and data of `coopenv` and `baselines`.
    """

    task: str | None
    options: dict[str, Any]
    summary: str | None
    agents: int
    size: int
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
        with user_errors(code, what) if is_own else nullcontext(), importing(code):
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
            library=records.library_digest(),
            code=code,
        )

    @property
    def name(self) -> str:
        """What tables call it."""
        return "your problem" if self.task is None else self.task

    @property
    def files(self) -> list[Path]:
        """The user's sources, and the files that its options name."""
        graph = self.options.get("graph")
        return list(map(Path, self.code.files + ([graph] if isinstance(graph, str) else [])))

    @contextmanager
    def made(self, policy: coopenv.Policy | None = None) -> Iterator[coopenv.CoopEnv]:
        """Gives a new env, perhaps wrapped, with the messaging that the policy needs."""
        with importing(self.code):
            task, options = self.code.load()
            make = coopenv.make if policy is None else partial(coopenv.make_for, policy)
            yield make(task, **options)


def _name(task: Task) -> str | None:
    if not callable(task):
        return task
    inner = unwrapped(task)
    name = getattr(inner, "__name__", type(inner).__name__)
    return notation.spell_policy(name, task.keywords if isinstance(task, partial) else {})
