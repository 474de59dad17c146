"""From a table's cells to agents, numbers, categories and times."""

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
from coopenv.io.tables.dates import is_time
from coopenv.io.tables.numbers import DecimalMark, number_readings, shown_marks, to_floats
from coopenv.io.tables.table import Column, Table
from coopenv.io.tables.times import read_times

_CHOOSE = "Choose the columns with `features=[...]`."


@dataclass(frozen=True, kw_only=True)
class Rules:
    """The user's answers to what a table leaves open; see `TableProblem`."""

    categorical: Sequence[Any] = ()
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

        def part(cells: Any) -> Any:
            cells = cells[kept]
            return cells.cat.remove_unused_categories() if hasattr(cells, "cat") else cells

        return replace(
            self,
            agent=part(self.agent),
            features=[part(feature) for feature in self.features],
            rewards=part(self.rewards),
            time=None if self.time is None else part(self.time),
        )


@dataclass(eq=False)
class _Field:
    """A column, and what it is read as.

    Attributes:
        role: "agent", "reward", "time" or "feature".
        declared: whether the user named it in `categorical`.
        as_written: whether it is declared, or has pandas' category dtype.
        numbers: the readings of its texts that are numbers, if it is a column of numbers.
    """

    column: Column
    role: str
    declared: bool
    as_written: bool
    numbers: Any = None


def read_records(
    table: Table,
    agent: Any,
    reward: Any,
    features: Sequence[Any] | None,
    rules: Rules,
    time: Any = None,
) -> Records:
    """Reads the named columns. Without `features`, they are all the others, sorted by name."""
    named = {"agent": agent, "reward": reward, "time": time}
    roles = {role: table.find(name) for role, name in named.items() if name is not None}
    if table.frame.empty:
        raise ValueError(f"{table.source} has no rows of data")
    chosen = _default_features(table, roles) if features is None else [*map(table.find, features)]
    if not chosen:
        raise ValueError(f"{table.source} needs at least one column of features")
    headers = list(table.frame.columns)
    positions = [*roles.values(), *chosen]
    for position in positions:
        if positions.count(position) > 1:
            raise ValueError(f"{table.source}: the column {headers[position]!r} is named twice")

    fields = {position: _field(table, position, role, rules) for role, position in roles.items()}
    fields |= {position: _field(table, position, "feature", rules) for position in chosen}
    _drop_missing(list(fields.values()), skip=rules.skip_missing)
    numeric = [field for field in fields.values() if field.numbers is not None]
    marks = {mark for field in numeric for mark in shown_marks(field.numbers)}
    mark = DecimalMark(rules.decimal, marks.pop() if len(marks) == 1 else None, table.semicolons)
    read = {position: _read(field, rules, mark) for position, field in fields.items()}
    unused = {name for position, name in enumerate(headers) if name and position not in fields}
    return Records(
        origin=table.origin,
        agent=read[roles["agent"]],
        features=[read[position] for position in chosen],
        rewards=None if reward is None else read[roles["reward"]],
        time=None if time is None else read[roles["time"]],
        unused=sorted(unused, key=natural_order),
    )


def _default_features(table: Table, roles: dict[str, int]) -> list[int]:
    """Returns the other columns that hold something, in an order that is not the file's."""
    frame = table.frame
    others = [i for i in range(frame.shape[1]) if i not in roles.values()]
    chosen = [i for i in others if any(map(clean, frame.iloc[:, i].dropna()))]
    for i in chosen.copy():
        name = frame.columns[i]
        if not name or name.startswith("Unnamed: "):  # pandas names a blank header so.
            column = table.column(i)
            cell = column.cell(next(filter(None, column.texts)))
            raise ValueError(f"{cell}, but has no header. {_CHOOSE}")
        table.find(name)  # This refuses a repeated header.
        if i < table.index_levels:
            # The levels that groupby leaves describe an arm. One that never repeats labels a row.
            agents = frame.iloc[:, roles["agent"]]
            apart = "reward" in roles and roles["agent"] >= table.index_levels
            if apart and agents.nunique() > 1 and frame.iloc[:, i].is_unique and len(chosen) > 1:
                chosen.remove(i)
            fate = "taken for a feature" if i in chosen else "left out of the features"
            warnings.warn(f"{table.source}: the index {name!r} is {fate}. {_CHOOSE}", stacklevel=2)
    return sorted(chosen, key=lambda i: natural_order(fold(frame.columns[i])))


def _field(table: Table, position: int, role: str, rules: Rules) -> _Field:
    cells = table.frame.iloc[:, position]
    declared = fold(cells.name) in map(fold, rules.categorical)
    as_written = declared or cells.dtype == "category"
    if role == "agent":
        return _Field(table.column(position, read=node_name), role, declared, as_written)
    if role == "feature" and as_written:
        return _Field(table.column(position), role, declared, as_written)
    if role == "time":
        if hasattr(cells.dtype, "freq"):  # These are pandas' periods.
            column = Column(cells.name, cells.dt.start_time, table.origin)
        elif getattr(cells.dtype, "ordered", False) and rules.period is None:
            column = Column(cells.name, cells, table.origin)
        else:
            column = table.column(position, "iufmM")
        return _Field(column, role, declared, as_written)

    field = _Field(table.column(position, "biuf"), role, declared, as_written)
    if field.column.is_text:
        texts = field.column.texts
        numbers = number_readings(texts, field.column.stored, any_unit=role == "reward")
        # The feature "12 PM" or "2023 Q1" is no number with a unit.
        dated = numbers["unit"].str.contains("[A-Za-z]").any() and is_time(numbers.index)
        if role == "reward" or (len(numbers) and not dated):
            field.numbers = numbers
    return field


def _drop_missing(fields: list[_Field], *, skip: bool) -> None:
    """Refuses the first row that lacks a value, or with `skip` drops all such with a notice."""
    gaps: dict[_Field, list[str]] = {}
    texts = [field for field in fields if field.column.is_text]
    for field in texts:
        if field.numbers is not None or field.role == "time":
            gaps[field] = list(filter(is_gap, field.column.texts))
    among_numbers = set().union(*gaps.values())
    for field in texts:
        if field not in gaps:
            gaps[field] = _gaps_among_names(field, among_numbers, skip=skip)

    missing = np.array(
        [f.column.cells.isin(gaps[f]) if f in gaps else f.column.cells.isna() for f in fields]
    )
    dropped = missing.any(axis=0)
    if not dropped.any():
        return
    row = dropped.argmax()
    field = fields[missing[:, row].argmax()]
    column = field.column
    value = column.cells.iloc[row] if column.is_text else ""
    holds = f"holds {value!r}" if value else "is empty"
    first = f"{column.origin} {column.cells.index[row]}: the column {column.name!r} {holds}"
    hint = ""
    if field.role == "feature" and not value:
        hint = f" If a blank is a category, pass `categorical=[{column.name!r}]`."
    if not skip or dropped.all():
        fix = "No row has every value." if skip else "Fill it in, or pass `skip_missing=True`."
        raise ValueError(f"{first}. {fix}{hint}")
    count = f"{dropped.sum():,} of {dropped.size:,} rows"
    warnings.warn(f"Skipped {count} for lack of a value, first {first}.{hint}", stacklevel=2)
    for field in fields:
        field.column = replace(field.column, cells=field.column.cells[~dropped])
        if field.numbers is not None:
            field.numbers = field.numbers[field.numbers.index.isin(field.column.texts)]


def _gaps_among_names(field: _Field, among_numbers: set[str], *, skip: bool) -> list[str]:
    """Returns the texts that count as missing. Those such as "NA" do only with `skip`."""
    column = field.column
    blank = [] if field.declared and field.role == "feature" else [""]
    names = [] if field.as_written else filter(None, column.texts)
    marks = [name for name in names if name in among_numbers or is_gap_among_names(name)]
    if marks:
        fate = "missing" if skip else "a name. If it is a missing value, pass `skip_missing=True`"
        fix = f"If it is a name, pass `categorical=[{column.name!r}]`."
        warnings.warn(f"{column.cell(marks[0])}, which is read as {fate}. {fix}", stacklevel=2)
    return blank + marks if skip else blank


def _read(field: _Field, rules: Rules, mark: DecimalMark) -> Any:
    column = field.column
    if field.role == "time":
        if not column.is_text and hasattr(column.cells, "cat"):  # The user has ordered them.
            return column.cells.cat.remove_unused_categories().cat.rename_categories(str)
        return read_times(column, rules.period, rules.time_format, mark)
    if not column.is_text:
        values = column.cells.astype(float)
        if np.isinf(values).any():
            raise ValueError(
                f"{column.cell(values[np.isinf(values)].iloc[0])}, which is not finite."
            )
        return values
    texts = column.texts
    if field.numbers is None or (field.numbers.empty and field.role == "feature"):
        if not field.as_written and (pair := lookalikes(texts)):
            fix = f"Spell them alike, or pass `categorical=[{column.name!r}]` if they differ."
            raise ValueError(f"{column.cell(pair[1], unlike=pair[0])}. {fix}")
        return column.cells.cat.set_categories(sorted(texts, key=natural_order))
    if len(field.numbers) < len(texts):
        cell = column.cell(next(text for text in texts if text not in field.numbers.index))
        if field.role == "reward":
            raise ValueError(f"{cell}, which is not a number. Correct it or delete the row.")
        fix = f"Correct the cell, or pass `categorical=[{column.name!r}]` if these are all names."
        raise ValueError(f"{cell}, among numbers such as {field.numbers.index[0]!r}. {fix}")
    return column.cells.map(to_floats(column, field.numbers, mark)).astype(float)
