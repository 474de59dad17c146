"""A task as the user names it, with its options, and how a worker makes its environment."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any, Self, TypeAlias

import coopenv
from leaderboard import notation
from leaderboard.running.packing import targets
from leaderboard.running.packing.fingerprints import library_digest
from leaderboard.running.packing.packed import Packed, registered_tasks
from leaderboard.running.packing.sources import Sources

# An id, `file.py:function`, `module:function`, the function itself, or None beside `problem=`.
Task: TypeAlias = str | Callable[..., Any] | None


@dataclass(frozen=True, kw_only=True, eq=False)
class Scenario:
    """A task with overrides, checked and packed. A graph's file is read here, once.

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
    packed: Packed

    @classmethod
    def of(cls, task: Task, options: Mapping[str, Any] | None = None) -> Self:
        """Checks and packs a task; raises what `coopenv.make` would."""
        given = dict(sorted((options or {}).items()))
        loaded = dict(given)
        if isinstance(graph := given.get("graph"), str | os.PathLike):
            loaded["graph"] = coopenv.load_graph(graph)
        name, found, sources = _locate(task)
        is_own = sources is not None
        what = f"The task {name}" if is_own else "The task's options"
        pack = partial(Packed.of, (found, loaded), what, sources or Sources())
        packed = _with_its_tasks(pack) if is_own else pack()
        errors = targets.user_errors(f"the task {name}") if is_own else nullcontext()
        with errors, packed.opened() as (found, copy):
            if not callable(found) and is_own:
                raise ValueError(f"it is no function that makes an env, but {type(found).__name__}")
            env = coopenv.make(found, **copy).unwrapped
            summary = None if found is None else coopenv.task_summary(found)
        if isinstance(task, str) and task in coopenv.task_ids():
            summary = coopenv.task_summary(task)
        return cls(
            task=name,
            options={name: notation.plain(value) for name, value in given.items()},
            summary=summary,
            agents=len(env.possible_agents),
            size=env.max_cycles * len(env.network.pairs()[0]),
            library=library_digest(),
            packed=packed,
        )

    @property
    def name(self) -> str:
        """What tables call it."""
        return "your problem" if self.task is None else self.task

    @property
    def files(self) -> list[Any]:
        """The user's files that it reads."""
        return [s.path for s in self.packed.sources.modules.values()] + list(self.options.values())

    @contextmanager
    def made(self, policy: coopenv.Policy | None = None) -> Iterator[coopenv.CoopEnv]:
        """Gives a new env, perhaps wrapped, with the messaging that the policy needs."""
        with self.packed.opened() as (task, options):
            make = coopenv.make if policy is None else partial(coopenv.make_for, policy)
            yield make(task, **options)


def _with_its_tasks(pack: Callable[[list[str]], Packed]) -> Packed:
    """Packs a task with each registered task that it names, since a worker has none."""
    tasks: list[str] = []
    packed = pack(tasks)
    while named := [id for id in registered_tasks() if packed.mentions(id) and id not in tasks]:
        packed = pack(tasks := tasks + named)
    return packed


def _locate(task: Task) -> tuple[str | None, Any, Sources | None]:
    """Returns the task's name, what to pack for it, and its modules unless it is built in."""
    if callable(task):
        inner = targets.unwrapped(task)
        name = getattr(inner, "__name__", type(inner).__name__)
        keywords = task.keywords if isinstance(task, partial) else {}
        return notation.spell_policy(name, keywords), task, Sources()
    if isinstance(task, str) and targets.is_target(task):
        return task, *targets.locate(task, "function")
    if task is not None and (function := coopenv.task_function(task)) is not None:
        return task, function, Sources()
    return task, task, None
