"""Which runs a sweep needs: each policy at each point of the grid, checked before any is played."""

import difflib
import itertools
import math
import os
import re
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import baselines
import coopenv
from coopenv import checks
from leaderboard import notation
from leaderboard.running import Job, PolicySpec, Scenario

DEFAULT_TASK = "reactions-v0"
DEFAULT_SEEDS = 10
ALONE = "kernel-ucb"
DEFAULT_POLICIES = ("coop-kernel-ucb", "naive-averaging-ucb", ALONE)
# Nobody knows the right kernels and noise for a table of their own, and this one learns them.
FOR_TABLES = "fitted-kernel-ucb"
# A grid beyond this is a slip of the keyboard, and would not fit in memory.
_MOST_RUNS = 1_000_000


class Value(NamedTuple):
    """A varied value, with its label and its JSON data. No other on its axis has either."""

    value: Any
    label: str
    data: Any


class Policy(NamedTuple):
    """A policy as it was given, and checked."""

    given: Any
    spec: PolicySpec


Grid = dict[str, list[Value]]


@dataclass(frozen=True, eq=False)
class Point:
    """One policy at one point of the grid. `labels` lacks a parameter that the policy lacks."""

    policy: str
    labels: dict[str, str]
    spec: PolicySpec
    scenario: Scenario


@dataclass(frozen=True, kw_only=True)
class Plan:
    """The runs of a sweep: every point on every seed.

    Attributes:
        axes: for each varied name, the JSON data of its values by their labels.
        task_axes: the varied names that change the task.
        alone: the policy that stands for playing alone, if there is one.
    """

    title: str
    axes: dict[str, dict[str, Any]]
    task_axes: list[str]
    alone: str | None
    points: list[Point]
    seeds: list[int]

    @property
    def jobs(self) -> list[Job]:
        """The runs, point by point."""
        return [Job(p.spec, p.scenario, seed) for p in self.points for seed in self.seeds]

    @property
    def inputs(self) -> set[Path]:
        """The user's files that the runs read."""
        return {file for p in self.points for file in [*p.spec.files, *p.scenario.files]}


def plan(
    task: Any,
    policies: Any,
    *,
    vary: Mapping[str, Iterable[Any]],
    options: Mapping[str, Any],
    seeds: int | Iterable[int],
    with_alone: bool = False,
) -> Plan:
    """Takes the keywords of `leaderboard.sweep`. `with_alone` adds Kernel-UCB if it is missing."""
    seeds = _seeds(seeds)
    grid = {name: _values(name, values) for name, values in vary.items()}
    shared = {name: values for name, values in grid.items() if not _owner(name)}
    names = [_bare(name) for name in [*options, *grid]]
    task = _first_task(task, grid, has_problem="problem" in names)
    named = _named(_default_policies(options, grid) if policies is None else policies)
    if with_alone and _alone(named) is None:
        named[distinct([*named, ALONE])[-1]] = Policy(ALONE, PolicySpec.of(ALONE))
    _check_size(seeds, shared, _own_grids(grid, named).values())

    parameters = _parameter_names(task, named, options, shared)
    task_options = {name: value for name, value in options.items() if name not in parameters}
    task_grid = {name: values for name, values in shared.items() if name not in parameters}
    scenarios = []
    for varied in _product(task_grid):
        keywords = _keywords(task_options, varied)
        scenarios.append((varied, Scenario.of(keywords.pop("task", task), keywords)))
    if policies is None and not {"features", "forget"} & set(names):
        named = _within_reach(named, [scenario for _, scenario in scenarios])

    axes: dict[str, dict[str, Any]] = {}
    for name, values in grid.items():
        axes.setdefault(axis_of(name), {}).update({value.label: value.data for value in values})
    points = []
    for name, own_grid in _own_grids(grid, named).items():
        for axis in own_grid:
            if axis in task_grid:
                raise ValueError(f"{axis} is varied for a policy too: say task.{axis}")
        given, spec = named[name]
        taken = [n for n in parameters if _bare(n) in spec.defaults and _bare(n) not in own_grid]
        fixed = {n: options[n] for n in taken if n in options}
        for of_policy in _product({n: shared[n] for n in taken if n in shared} | own_grid):
            keywords = _keywords(fixed, of_policy)
            setting = PolicySpec.of(given, keywords) if keywords else spec
            for of_task, scenario in scenarios:
                varied = of_policy | of_task
                labels = {axis: varied[axis].label for axis in axes if axis in varied}
                points.append(Point(name, labels, setting, scenario))

    return Plan(
        title=_title(scenarios[0][1], options, parameters, grid),
        axes=axes,
        task_axes=list(task_grid),
        alone=_alone(named),
        points=points,
        seeds=seeds,
    )


def axis_of(name: str) -> str:
    """Returns the axis that a varied name is on, which for `POLICY.NAME` is NAME."""
    return name.rpartition(".")[2] if _owner(name) else name


def distinct(labels: Sequence[str]) -> list[str]:
    """Returns the labels, with a number after each that is met again."""
    found: dict[str, None] = {}
    for label in labels:
        free, count = label, 1
        while free in found or (count > 1 and free in labels):
            count += 1
            free = f"{label} #{count}"
        found[free] = None
    return list(found)


def _seeds(seeds: int | Iterable[int]) -> list[int]:
    if not isinstance(seeds, Iterable):
        seeds = range(checks.whole_number("seeds", seeds, at_least=1))
    listed = [checks.whole_number("seed", seed) for seed in itertools.islice(seeds, _MOST_RUNS + 1)]
    if not listed or len(set(listed)) < len(listed):
        raise ValueError("seeds must hold at least one seed, and none twice")
    return listed


def _check_size(seeds: list[int], shared: Grid, own_grids: Iterable[Grid]) -> None:
    points = sum(math.prod(map(len, (shared | own).values())) for own in own_grids)
    if points * len(seeds) > _MOST_RUNS:
        raise ValueError(f"That is over {_MOST_RUNS:,} runs, which is the limit")


def _first_task(task: Any, grid: Grid, *, has_problem: bool) -> Any:
    if "task" not in grid:
        return DEFAULT_TASK if task is None and not has_problem else task
    tasks = [value.value for value in grid["task"]]
    if task is not None and task not in tasks:
        warnings.warn(
            f"{_short_label(task)} is not run, since the task is varied. To run it too, add it "
            "to the varied tasks.",
            stacklevel=4,
        )
    return tasks[0]


def _title(
    scenario: Scenario, options: Mapping[str, Any], parameters: list[str], grid: Grid
) -> str:
    words = []
    for name, value in options.items():
        if name != "problem":
            spelled = f"policy.{_bare(name)}" if name in parameters else name
            words.append(f"{spelled}={_short_label(value)}")
    if "task" not in grid:
        table = getattr(options.get("problem"), "name", None)
        words.insert(0, str(table or _without_folder(scenario.name)))
    return ", ".join(words) or "Each task"


# The policies.


def _default_policies(options: Mapping[str, Any], grid: Grid) -> Sequence[str]:
    compares_on_table = not grid and isinstance(options.get("problem"), coopenv.TableProblem)
    return [*DEFAULT_POLICIES, FOR_TABLES] if compares_on_table else DEFAULT_POLICIES


def _named(policies: Any) -> dict[str, Policy]:
    """Returns each policy under a name that no other has."""
    if isinstance(policies, Mapping):
        listed = list(policies.values())
    else:
        listed = list(policies) if isinstance(policies, list | tuple) else [policies]
    if not listed:
        raise ValueError("Give at least one policy")
    checked = [Policy(policy, PolicySpec.of(policy)) for policy in listed]
    names = policies if isinstance(policies, Mapping) else [p.spec.name for p in checked]
    return dict(zip(distinct([str(name) for name in names]), checked, strict=True))


def _within_reach(named: dict[str, Policy], scenarios: Sequence[Scenario]) -> dict[str, Policy]:
    """Gives `features=` to each baseline whose exact posteriors are too large on some task."""
    features = dict.fromkeys(named, 0)
    for scenario in scenarios:
        with warnings.catch_warnings(action="ignore"), scenario.made() as env:
            env.reset(seed=0)
            for name in named:
                needed = baselines.suggested_features(baselines.make(name), env.unwrapped.briefing)
                features[name] = max(features[name], needed or 0)
    return _named([f"{name}(features={n})" if n else name for name, n in features.items()])


def _alone(named: dict[str, Policy]) -> str | None:
    """Returns the name of the independent Kernel-UCB that is nearest to its defaults."""
    kind = baselines.KernelUCB
    targets = (ALONE, f"baselines:{kind.__name__}", f"{kind.__module__}:{kind.__name__}")
    usual = kind()

    def distance(name: str) -> tuple[int, bool]:
        spec = named[name].spec
        changes = sum(
            notation.plain(value) != notation.plain(getattr(usual, parameter, None))
            for parameter, value in (spec.defaults | spec.parameters).items()
        )
        return changes, name != ALONE

    candidates = [name for name in named if named[name].spec.target in targets]
    return min(candidates, key=distance, default=None)


# Whose name is it: the task's, every policy's or one policy's?


def _bare(name: str) -> str:
    return name.removeprefix("task.").removeprefix("policy.")


def _owner(name: str) -> str:
    """Returns the POLICY of a varied name of the form `POLICY.NAME`, and else ""."""
    owner = name.rpartition(".")[0]
    return "" if owner in ("task", "policy") else owner


def _own_grids(grid: Grid, named: dict[str, Policy]) -> dict[str, Grid]:
    """Returns the values that each policy has to itself."""
    grids: dict[str, Grid] = {name: {} for name in named}
    for varied in filter(_owner, grid):
        # A name with no brackets stands for that policy with any parameters.
        owners = [name for name in named if _owner(varied) in (name, name.partition("(")[0])]
        for name in owners or [checks.known("policy to vary", _owner(varied), named)]:
            free = named[name].spec.defaults
            axis = checks.known(f"free parameter of {name}", axis_of(varied), free)
            grids[name][axis] = grid[varied]
    return grids


def _parameter_names(
    task: Any, named: dict[str, Policy], options: Mapping[str, Any], grid: Grid
) -> list[str]:
    """Returns the set and varied names that belong to the policies.

    A name with no prefix is the task's if the task takes it.
    """
    free = {name for policy in named.values() for name in policy.spec.defaults}
    fixed = {name for policy in named.values() for name in policy.spec.parameters}
    values = {**options, **{name: varied[0].value for name, varied in grid.items()}}
    values.pop("task", None)
    parameters = [name for name in values if name.startswith("policy.")]
    doubtful = [
        name
        for name in values
        if name == _bare(name) and difflib.get_close_matches(name, free | fixed, cutoff=0.8)
    ]
    certain = {_bare(n): value for n, value in values.items() if n not in [*parameters, *doubtful]}
    for name in doubtful:
        refusal = _refusal_of_name(task, name, certain | {name: values[name]})
        if refusal is None:
            if name in free and name in grid:
                raise ValueError(
                    f"The task and a policy both take {name}: say task.{name} or policy.{name}"
                )
        elif name in free | fixed:
            parameters.append(name)
        else:
            (near,) = difflib.get_close_matches(name, free | fixed, n=1)
            raise ValueError(
                f"No policy here takes {name}. Did you mean {near!r}? The task says: {refusal}"
            )
    for name in map(_bare, parameters):
        if name in fixed - free:
            raise ValueError(
                f"{name} is varied or set, but every policy that takes it has it fixed"
            )
        checks.known("parameter", name, sorted(free))
    return parameters


def _refusal_of_name(task: Any, name: str, options: Mapping[str, Any]) -> str | None:
    """Returns what the task says if it has no such option. Any other fault is met again later."""
    try:
        with warnings.catch_warnings(action="ignore"):
            Scenario.of(task, options)
    except ValueError as error:
        if re.search(
            f"(Unknown option|unexpected keyword argument) '{re.escape(name)}'", str(error)
        ):
            return str(error)
    return None


def _keywords(fixed: Mapping[str, Any], varied: Mapping[str, Value]) -> dict[str, Any]:
    """Returns the keywords for the task or for a policy, each of which may be given once."""
    keywords: dict[str, Any] = {}
    for name, value in [*fixed.items(), *((name, v.value) for name, v in varied.items())]:
        if _bare(name) in keywords:
            both = name in varied and _bare(name) in map(_bare, fixed)
            raise ValueError(f"{name} is {'both fixed and varied' if both else 'given twice'}")
        keywords[_bare(name)] = value
    return keywords


# The values of an axis.


def _values(name: str, values: Iterable[Any]) -> list[Value]:
    """Checks and labels the values of a varied name. A mapping gives the labels itself."""
    listed = list(values) if isinstance(values, Iterable) and not isinstance(values, str) else []
    if not listed:
        raise ValueError(f"{name} must be varied over a list of values; got {values!r}")
    if isinstance(values, Mapping):
        labels = distinct([str(key) for key in values])
        return list(map(Value, values.values(), labels, labels))
    seen = set()
    for value in listed:
        if isinstance(value, str | int | float | None):
            if value in seen:
                raise ValueError(f"{name} has the value {value!r} twice")
            seen.add(value)
    full = [notation.label(value) for value in listed]
    short = [_short_label(value) for value in listed]
    labels = distinct(short if len(set(short)) == len(set(full)) else full)
    data = [notation.plain(value) for value in listed]
    if len(set(map(str, data))) < len(data):
        data = labels
    return list(map(Value, listed, labels, data))


def _product(grid: Grid) -> list[dict[str, Value]]:
    return [dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values())]


def _short_label(value: Any) -> str:
    data = notation.plain(value)
    if isinstance(data, float) and abs(data) >= 1e6 and float(f"{data:g}") == data:
        return f"{data:g}"
    if isinstance(data, str) and _without_folder(data) != data:
        return _without_folder(data)
    return notation.label(value)


def _without_folder(text: str) -> str:
    """Shortens a file's path to its name, since the rest depends on where the command ran."""
    is_file = ".py:" in text or os.path.isfile(text)  # noqa: PTH113 (it never raises)
    return Path(text).name if is_file else text
