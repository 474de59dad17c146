"""From a table's cells to agents, numbers, categories and times."""

import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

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
from coopenv.io.tables.numbers import number_readings, shown_marks, to_floats
from coopenv.io.tables.table import Column, Table
from coopenv.io.tables.times import read_times

# A column is the "agent", the "reward" or the "time", or else the feature with this index.
Role: TypeAlias = str | int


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
    positions: dict[Role, int] = {r: table.find(n) for r, n in named.items() if n is not None}
    if table.frame.empty:
        raise ValueError(f"{table.source} has no rows of data")
    taken = list(positions.values())
    chosen = _default_features(table, taken) if features is None else [*map(table.find, features)]
    if not chosen:
        raise ValueError(f"{table.source} needs at least one column of features")
    headers = list(table.frame.columns)
    for position, count in Counter(taken + chosen).items():
        if count > 1:
            raise ValueError(f"{table.source}: the column {headers[position]!r} is named twice")
    positions |= enumerate(chosen)

    columns = {role: _column(table, position, role, rules) for role, position in positions.items()}
    numbers = {role: _numbers(column, role, rules) for role, column in columns.items()}
    figures = [role for role in columns if role == "time" or numbers[role] is not None]
    gaps = {role: list(filter(is_gap, columns[role].texts)) for role in figures}
    in_use = set().union(*gaps.values())
    for role in columns:
        if role not in gaps:
            gaps[role] = _gaps_among_names(columns[role], role, in_use, rules)
    columns = _without_gaps(columns, gaps, rules)
    numbers = {
        role: found[found.index.isin(columns[role].texts)]
        for role, found in numbers.items()
        if found is not None
    }
    marks = {mark for found in numbers.values() for mark in shown_marks(found)}
    usual = marks.pop() if len(marks) == 1 else None
    read = {role: _read(columns[role], role, numbers.get(role), usual, rules) for role in columns}
    unused = {name for i, name in enumerate(headers) if name and i not in positions.values()}
    return Records(
        origin=table.origin,
        agent=read["agent"],
        features=[read[i] for i in range(len(chosen))],
        rewards=read.get("reward"),
        time=read.get("time"),
        unused=sorted(unused, key=natural_order),
    )


def _default_features(table: Table, taken: list[int]) -> list[int]:
    """Returns the other columns that hold something, in an order that is not the file's."""
    names = table.frame.columns
    others = [i for i in range(len(names)) if i not in taken]
    chosen = [i for i in others if any(map(clean, table.frame.iloc[:, i].dropna()))]
    if len(chosen) > 1 and table.frame.iloc[:, taken[0]].nunique() > 1:  # Of several agents.
        chosen = [i for i in chosen if names[i] != table.row_label]
    for i in chosen:
        if not names[i] or names[i].startswith("Unnamed: "):  # pandas names a blank header so.
            fix = "Choose the columns with `features=[...]`."
            raise ValueError(f"{table.source}: column {i + 1} has no header. {fix}")
        table.find(names[i])  # This refuses a repeated header.
    return sorted(chosen, key=lambda i: natural_order(fold(names[i])))


def _is_declared(name: str, rules: Rules) -> bool:
    return fold(name) in map(fold, rules.categorical)


def _as_written(table: Table, name: str, rules: Rules) -> bool:
    """Returns whether the cells are names whatever they look like, as the user or pandas says."""
    return _is_declared(name, rules) or table.frame.dtypes.iloc[table.find(name)] == "category"


def _column(table: Table, position: int, role: Role, rules: Rules) -> Column:
    cells = table.frame.iloc[:, position]
    if role == "agent":
        return table.column(position, "", node_name)
    if role != "time":
        is_name = role != "reward" and _as_written(table, cells.name, rules)
        return table.column(position, "" if is_name else "biuf")
    if hasattr(cells.dtype, "freq"):  # These are pandas' periods.
        return Column(table, cells.dt.start_time)
    if getattr(cells.dtype, "ordered", False) and rules.period is None:
        return Column(table, cells)
    return table.column(position, "iufmM")


def _numbers(column: Column, role: Role, rules: Rules) -> Any:
    """Returns the readings of the texts that are numbers, or None if the column is not of such."""
    if role in ("agent", "time") or not column.is_text:
        return None
    if role != "reward" and _as_written(column.table, column.name, rules):
        return None
    found = number_readings(column)
    return found if role == "reward" or len(found) else None


def _gaps_among_names(column: Column, role: Role, in_use: set[str], rules: Rules) -> list[str]:
    """Returns the texts that mean "missing". "NA", or the numbers' mark, does if rows may go."""
    blank = [] if role != "agent" and _is_declared(column.name, rules) else [""]
    marks = [text for text in column.texts if text and (text in in_use or is_gap_among_names(text))]
    if not marks or _as_written(column.table, column.name, rules):
        return blank
    fate = "missing" if rules.skip_missing else "a name. If it is missing, pass `skip_missing=True`"
    fix = f"If it is a name, pass `categorical=[{column.name!r}]`."
    warnings.warn(f"{column.cell(marks[0])}, which is read as {fate}. {fix}", stacklevel=2)
    return blank + marks if rules.skip_missing else blank


def _without_gaps(
    columns: dict[Role, Column], gaps: dict[Role, list[str]], rules: Rules
) -> dict[Role, Column]:
    """Refuses the first row that lacks a value, or drops all such rows with a notice."""
    missing = np.array([c.cells.isna() | c.cells.isin(gaps[role]) for role, c in columns.items()])
    dropped = missing.any(axis=0)
    if not dropped.any():
        return columns
    role, column = list(columns.items())[missing[:, dropped.argmax()].argmax()]
    value = column.cells.iloc[dropped.argmax()] if column.is_text else None
    first = f"{column.cell(value)}."
    if isinstance(role, int) and not value:
        first += f" If a blank is a category, pass `categorical=[{column.name!r}]`."
    if dropped.all() or not rules.skip_missing:
        fix = "No row is whole." if dropped.all() else "Fill it in, or pass `skip_missing=True`."
        raise ValueError(f"{first} {fix}")
    count = f"{dropped.sum():,} of {dropped.size:,} rows"
    warnings.warn(f"Skipped {count} for lack of a value, first {first}", stacklevel=2)
    return {role: replace(column, cells=column.cells[~dropped]) for role, column in columns.items()}


def _read(column: Column, role: Role, numbers: Any, usual_mark: str | None, rules: Rules) -> Any:
    """Returns a column as floats, or as categories in order."""
    cells = column.cells
    if role == "time" and hasattr(cells, "cat") and not column.is_text:  # They come ordered.
        return cells.cat.remove_unused_categories().cat.rename_categories(str)
    if role == "time":
        return read_times(column, rules.period, rules.time_format, rules.decimal)
    if not column.is_text:
        if (infinite := np.isinf(cells.astype(float))).any():
            raise ValueError(f"{column.cell(cells[infinite].iloc[0])}, which is not finite.")
        return cells.astype(float)
    declare = f"pass `categorical=[{column.name!r}]`"
    if numbers is None or (numbers.empty and role != "reward"):
        pair = lookalikes(column.texts)
        if pair and not _as_written(column.table, column.name, rules):
            cell = column.cell(pair[1], unlike=pair[0])
            raise ValueError(f"{cell}. Spell them alike, or {declare} if they differ.")
        return cells.cat.set_categories(sorted(column.texts, key=natural_order))
    if len(numbers) < len(column.texts):
        word = next(text for text in column.texts if text not in numbers.index)
        fix = "delete the row" if role == "reward" else f"{declare} if the column holds names"
        raise ValueError(f"{column.cell(word)}, which is not a number. Correct it, or {fix}.")
    return cells.map(to_floats(column, numbers, rules.decimal, usual_mark)).astype(float)
