"""Which of a table's rows and columns are played, and on what scale: the user's word, then ours."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from coopenv import checks
from coopenv.io.names import fold, shown
from coopenv.io.tables import Records, Rules, Table, read_records
from coopenv.problems.table import labels, scales
from coopenv.problems.table.cells import is_text, row_groups, values_of


@dataclass(kw_only=True, eq=False, repr=False)
class ReadingOptions:
    """The keywords of `TableProblem` that say how its two tables are read.

    A feature that the user has named in any of them is played as it is.
    """

    time: str | None = None
    period: float | str | None = None
    time_format: str | None = None
    context_features: Iterable[str] | None = None
    min_arms: int | None = None
    scale: bool = True
    categorical: Iterable[str] = ()
    log: Iterable[str] = ()
    decimal: str | None = None
    skip_missing: bool = False
    outliers: str | None = None

    def _check_options(self, table: Table, contexts: Table | None) -> None:
        if self.time is None and (self.period is not None or self.time_format is not None):
            raise ValueError("`period` and `time_format` need `time`, the column of the times")
        if contexts is None and self.context_features is not None:
            raise ValueError("`context_features` needs `contexts`, a table of the agents")
        checks.flag("scale", self.scale)
        checks.flag("skip_missing", self.skip_missing)
        if self.decimal is not None:
            checks.known("decimal mark", self.decimal, ".,")
        if self.outliers is not None:
            checks.known("choice for outliers", self.outliers, ["skip", "keep"])
        self.categorical = _as_list(self.categorical)
        self.log = _as_list(self.log)
        for name in [*self.categorical, *self.log]:
            if contexts is None or fold(name) not in map(fold, contexts.frame.columns):
                table.find(name)

    def _read_measurements(
        self, table: Table, agent: str, reward: str, features: Any, *, rescale: bool
    ) -> tuple[Records, list[str]]:
        """Returns the rows to play, and notes on what was done to them."""
        notes: list[str] = []
        records, named = self._read(table, agent, reward, features, self.time)
        self._all_agents = records.agents
        records = labels.without_labels(records, named, notes)
        if self.outliers != "keep":
            records = _without_wild_values(records, named, notes, skip=self.outliers == "skip")
        if self.min_arms is not None:
            min_arms = checks.whole_number("min_arms", self.min_arms, at_least=1)
            records = _with_enough_arms(records, min_arms)
        if self.scale and rescale:
            records = _rescaled(records, named, notes)
        return records, notes

    def _read_contexts(
        self, table: Table, agent: str, agents: list[str], *, rescale: bool
    ) -> tuple[Records, list[str]]:
        """Returns a row for each of these agents, and notes on what was done to them."""
        notes: list[str] = []
        records, named = self._read(table, agent, None, self.context_features, None)
        records = _one_row_each(records, agents, table.source)
        records = labels.without_context_labels(records, named, notes)
        if self.outliers != "keep":  # An agent cannot do without its context, so none is skipped.
            records = _without_wild_values(records, named, notes, skip=False)
        if self.scale and rescale:
            records = _rescaled(records, named, notes)
        return records, notes

    def _read(
        self, table: Table, agent: str, reward: str | None, features: Any, time: str | None
    ) -> tuple[Records, set[str]]:
        """Returns the records with their logarithms taken, and the features that were named."""
        rules = Rules(
            categorical=list(self.categorical),
            decimal=self.decimal,
            skip_missing=self.skip_missing,
            period=self.period,
            time_format=self.time_format,
        )
        features = None if features is None else _as_list(features)
        records = read_records(table, agent, reward, features, rules, time)

        def logged(column: Any) -> Any:
            if column is None or fold(column.name) not in map(fold, self.log):
                return column
            if is_text(column):
                raise ValueError(f"`log` takes columns of numbers, and {column.name!r} is not one")
            if column.min() <= 0:
                raise ValueError(f"{_cell(records, column, column <= 0)}, which has no logarithm")
            return np.log(column).rename(f"log({column.name})")

        asked = set(map(fold, [*(features or []), *self.categorical, *self.log]))
        named = {logged(column).name for column in records.features if fold(column.name) in asked}
        columns = list(map(logged, records.features))
        return replace(records, features=columns, rewards=logged(records.rewards)), named


def _as_list(names: Any) -> list[str]:
    """Returns a keyword that names columns as a list; one name alone will do."""
    if isinstance(names, Iterable) and not isinstance(names, str):
        return list(names)
    return [] if names is None else [names]


def _cell(records: Records, column: Any, rows: Any) -> str:
    line, value = next(iter(column[rows].items()))
    return f"{records.origin} {line}: the column {column.name!r} holds {value:g}"


def _rescaled(records: Records, named: set[str], notes: list[str]) -> Records:
    features = [c if c.name in named else scales.on_even_scale(c, notes) for c in records.features]
    return replace(records, features=features)


def _without_wild_values(
    records: Records, named: set[str], notes: list[str], *, skip: bool
) -> Records:
    """Skips the rows with a wild value, or refuses one that is not in a named feature."""
    skipped = np.zeros(len(records.agent), dtype=bool)
    for column in (records.rewards, *records.features):
        if column is None or is_text(column) or (column.name in named and not skip):
            continue
        wild = scales.wild_values(column.to_numpy(), values_of(records.agent))
        if not wild.any():
            continue
        first = _cell(records, column, wild)
        if not skip:
            may_skip = (
                "" if records.rewards is None else ", or skip such rows with `outliers='skip'`"
            )
            raise ValueError(
                f"{first}, but its other values lie between {column[~wild].min():g} and "
                f"{column[~wild].max():g}. Correct it{may_skip}. If it is meant so, pass "
                "`outliers='keep'`."
            )
        notes.append(f"Skipped {wild.sum():,} of the rows for an outlier. {first}")
        skipped |= wild
    return records.rows(~skipped) if skipped.any() else records


def _with_enough_arms(records: Records, min_arms: int) -> Records:
    """Returns the rows of the agents that have so many distinct arms, and tells of the others."""
    agent = values_of(records.agent)
    _, firsts = np.unique(row_groups([records.agent, *records.features]), return_index=True)
    sizes = np.bincount(agent[firsts])
    if sizes.max() < min_arms:
        raise ValueError(f"`min_arms` is {min_arms}, but no agent has more than {sizes.max()} arms")
    few = [name for name, size in zip(records.agents, sizes, strict=True) if size < min_arms]
    if few:
        warnings.warn(
            f"Left out {len(few):,} of {len(sizes):,} agents, with fewer than {min_arms} arms: "
            f"{shown(few)}",
            stacklevel=5,
        )
    return records.rows(sizes[agent] >= min_arms)


def _one_row_each(contexts: Records, agents: list[str], source: str) -> Records:
    """Returns the contexts of these agents, in their order. Other rows are passed over."""
    row_of: dict[str, int] = {}
    groups = row_groups(contexts.features)
    for row, (line, agent) in enumerate(contexts.agent.items()):
        if groups[row_of.setdefault(agent, row)] != groups[row]:
            raise ValueError(
                f"{contexts.origin} {line}: the agent {agent!r} has another context at "
                f"{contexts.where(agent)}. Keep one row for each agent."
            )
    if absent := [name for name in agents if name not in row_of]:
        raise ValueError(
            f"{source} has no row for the agents {shown(absent)}. It has {shown(contexts.agents)}."
        )
    rows = [row_of[name] for name in agents]
    features = [feature.iloc[rows] for feature in contexts.features]
    return replace(contexts, agent=contexts.agent.iloc[rows], features=features)
