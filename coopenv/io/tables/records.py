"""From a table's cells to agents, numbers and categories, with an error for whatever is unclear."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from coopenv.arrays import BoolArray, IndexArray
from coopenv.io.names import (
    clean,
    fold,
    is_gap,
    is_gap_among_names,
    lookalikes,
    natural_order,
    node_name,
)
from coopenv.io.tables.doubts import warn_of_unshared_arms
from coopenv.io.tables.features import default_features, warn_of_ids
from coopenv.io.tables.numerals import decimal_evidence, quantities, readings
from coopenv.io.tables.table import Column, Table
from coopenv.io.tables.times import numeric_times, written_times


@dataclass(frozen=True, kw_only=True)
class Rules:
    """The user's answers to what a table leaves open; see `TableProblem`."""

    categorical: Sequence[Any] = ()
    log: Sequence[Any] = ()
    decimal: str | None = None
    skip_missing: bool = False
    period: float | str | None = None
    time_format: str | None = None


@dataclass(frozen=True, eq=False)
class Records:
    """A table's rows as Series, of floats or of sorted categories. Contexts have no rewards."""

    origin: str
    agent: Any
    features: list[Any]
    rewards: Any
    time: Any = None
    unused: Sequence[str] = ()

    @property
    def agents(self) -> list[str]:
        """The agents' names, sorted."""
        return list(self.agent.cat.categories)

    @property
    def times(self) -> list[str]:
        """The distinct times, in order. A table without times has one, which is blank."""
        return [""] if self.time is None else list(self.time.cat.categories)

    @property
    def slots(self) -> IndexArray:
        """Each row's (time, agent) pair, numbered time by time."""
        time = 0 if self.time is None else self.time.cat.codes.to_numpy(np.intp)
        return np.asarray(time * len(self.agents) + self.agent.cat.codes.to_numpy(np.intp))

    def where(self, agent: str) -> str:
        """Returns the place of an agent's first row, such as "yields.csv, line 7"."""
        return f"{self.origin} {self.agent.eq(agent).idxmax()}"

    def rows(self, kept: BoolArray) -> "Records":
        """Returns the measurements as if the table had only these rows."""
        agent, rewards, *features = (
            cells[kept].cat.remove_unused_categories() if hasattr(cells, "cat") else cells[kept]
            for cells in (self.agent, self.rewards, *self.features)
        )
        time = None if self.time is None else self.time[kept].cat.remove_unused_categories()
        return replace(self, agent=agent, features=features, rewards=rewards, time=time)


def read_records(
    table: Table,
    agent: Any,
    reward: Any,
    features: Sequence[Any] | None,
    rules: Rules,
    time: Any = None,
) -> Records:
    """Reads the named columns. Without `features`, they are all the others, sorted by name."""
    roles = [table.find(agent), *(table.find(name) for name in (reward, time) if name is not None)]
    at_time = None if time is None else len(roles) - 1
    if table.frame.empty:
        raise ValueError(f"{table.source} has no rows of data")
    chosen = default_features(table, roles) if features is None else map(table.find, features)
    if len(positions := [*roles, *chosen]) == len(roles):
        raise ValueError(f"{table.source} needs at least one column of features")
    columns: list[Column] = []
    numeric, gaps, as_written = {}, [], []
    for i, position in enumerate(positions):
        name = table.frame.columns[position]
        if positions.count(position) > 1:
            raise ValueError(f"{table.source}: the column {name!r} is named twice")
        declared = fold(name) in map(fold, rules.categorical)
        as_written.append(declared or table.frame.dtypes.iloc[position] == "category")
        is_reward = i == 1 and reward is not None
        may_be_numeric = 0 < i < len(roles) or (i > 0 and not as_written[i])
        floats = table.floats(position) if may_be_numeric else None
        columns.append(floats or table.column(position, clean if i else node_name))
        if may_be_numeric and not floats and (len(numbers := readings(columns[i])) or is_reward):
            numeric[i] = numbers
        if i in numeric or (i == at_time and not floats):
            gaps.append(list(filter(is_gap, columns[i].cells.cat.categories.tolist())))
        else:  # Among categories "none" is a value, and so is a blank in a declared feature.
            gaps.append([] if floats or (i and declared) else [""])
    marks_of_gaps = {mark for marks in gaps for mark in marks}
    for i, column in enumerate(columns):
        if hasattr(column.cells, "cat") and not (i in numeric or i == at_time or as_written[i]):
            gaps[i] += _gaps_among_names(column, marks_of_gaps, skip=rules.skip_missing)
    columns = _without_gaps(columns, gaps, len(roles), skip=rules.skip_missing)
    if at_time in numeric and not columns[at_time].cells.isin(numeric[at_time].index).all():
        del numeric[at_time]  # "2024" may stand among dates.
    for i, found in numeric.items():
        numeric[i] = _all_numbers(columns[i], found, is_reward=i < len(roles))
    marks = {mark for found in numeric.values() for mark in decimal_evidence(found)}
    usual = marks.pop() if len(marks) == 1 else None
    agents, *read = (
        quantities(column, numeric[i], rules.decimal, usual, table.semicolons)
        if i in numeric
        else written_times(column, rules.period)
        if i == at_time and hasattr(column.cells, "cat")
        else _sorted(column, as_written=as_written[i])
        for i, column in enumerate(columns)
    )
    logged = set(map(fold, rules.log))
    read = [_logarithm(c, table.origin) if fold(c.name) in logged else c for c in read]
    rewards = None if reward is None else read.pop(0)
    times = None if time is None else read.pop(0)
    if times is not None and not hasattr(times, "cat"):
        times = numeric_times(times, rules.period)
    of_arms = features is None and reward is not None and agents.nunique() > 1
    warn_of_ids(table.source, read, default_arms=of_arms)
    if of_arms:
        warn_of_unshared_arms(table.source, agents, read)
    unused = {name for i, name in enumerate(table.frame.columns) if name and i not in positions}
    return Records(table.origin, agents, read, rewards, times, sorted(unused, key=natural_order))


def _gaps_among_names(column: Column, among_numbers: set[str], *, skip: bool) -> list[str]:
    """Gives notice of names such as "NA". With `skip`, they count as missing and are returned."""
    names = filter(None, column.cells.unique())
    found = [name for name in names if name in among_numbers or is_gap_among_names(name)]
    if found:
        fate = "missing" if skip else "a name. If it is a missing value, pass `skip_missing=True`"
        fix = f"If it is a name, pass `categorical=[{column.name!r}]`."
        notice = column.error(found[0], f", which is read as {fate}. {fix}")
        warnings.warn(str(notice), stacklevel=2)
    return found if skip else []


def _logarithm(cells: Any, origin: str) -> Any:
    if hasattr(cells, "cat"):
        raise ValueError(f"`log` takes columns of numbers, and {cells.name!r} is not read as one")
    for place, value in cells[cells <= 0].items():
        raise ValueError(
            f"{origin} {place}: the column {cells.name!r} holds {value:g}, which has no logarithm"
        )
    return np.log(cells).rename(f"log({cells.name})")


def _without_gaps(
    columns: list[Column], gaps: list[list[str]], first_feature: int, *, skip: bool
) -> list[Column]:
    """Refuses the rows that hold one of a column's gaps, or drops them with a notice."""
    lacking = np.array([c.cells.isin(own) for c, own in zip(columns, gaps, strict=True)])
    if not (rows := lacking.any(axis=0)).any():
        return columns
    i = lacking[:, rows.argmax()].argmax()
    first = columns[i].error(value := columns[i].cells.iloc[rows.argmax()], "")
    hint = f" If a blank is a category, pass `categorical=[{columns[i].name!r}]`."
    hint = hint if i >= first_feature and not value else ""
    if not skip or rows.all():
        fix = "No row has every value." if skip else "Fill it in, or pass `skip_missing=True`."
        raise ValueError(f"{first}. {fix}{hint}")
    warnings.warn(
        f"Skipped {rows.sum():,} of {rows.size:,} rows for lack of a value, first {first}.{hint}",
        stacklevel=2,
    )
    return [replace(column, cells=column.cells[~rows]) for column in columns]


def _all_numbers(column: Column, numbers: Any, *, is_reward: bool) -> Any:
    """Returns the readings of the column's cells, or refuses its first word."""
    for word in column.cells[~column.cells.isin(numbers.index)]:
        if is_reward:
            raise column.error(word, ", which is not a number. Correct it or delete the row.")
        fix = f"Correct the cell, or pass `categorical=[{column.name!r}]` if these are all names."
        raise column.error(word, f", among numbers such as {numbers.index[0]!r}. {fix}")
    return numbers[numbers.index.isin(column.cells.unique())]


def _sorted(column: Column, *, as_written: bool) -> Any:
    """Returns the cells with their categories, if they have any, in natural order."""
    if not hasattr(column.cells, "cat"):
        return column.cells
    names = list(column.cells.unique())
    if not as_written and (pair := lookalikes(names)):
        fix = f"Spell them alike, or pass `categorical=[{column.name!r}]` if they are different."
        raise column.error(pair[1], f". {fix}", unlike=pair[0])
    return column.cells.cat.set_categories(sorted(names, key=natural_order))
