"""Columns that label a row, such as an id or a time stamp, and so do not describe an arm.

Among the features, one of them makes every row a new arm, and leaves the agents none in common.
Only columns that the user did not name are judged.
"""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from coopenv.io.names import shown
from coopenv.io.tables import Records, looks_like_times
from coopenv.problems.table.cells import USUAL_NUM_ARMS, is_text, row_groups, values_of

# The kinds of label, in the words of the table's account.
_IDS, _REPEATS, _STAMPS = "ids", "the numbers of repeats", "time stamps"
_OF_AGENT = "one value for each agent, as a context does"
# These match a header's words, in lower case with a space between each two.
_ID_HEADER = (
    r"\b(ids?|uuid|guid|code|nr|zip|sku)$|\w (no|number)$"
    r"|^(index|idx|row|row ?names?|item|movie|product|(user|item|movie|row)id)$"
)
_REPEAT_HEADER = r"^(seed|run|trial|rep|repeat|replicate|repetition) ?(id|no|number)?$"
_STAMP_HEADER = r"\b((time)?stamp|date(time)?|(creat|updat|record|logg|measur)ed at)$"
_TIME_HEADER = r"\b(time|when|t|ts|epoch|unix|utc|elapsed|clock)\b"
# Unix times, in seconds. Those before 2001 may as well be radio frequencies.
_YEAR_1990, _YEAR_2001, _YEAR_2040 = 6.3e8, 1e9, 2.2e9
# Fewer rows may all differ, or count 1, 2, 3, by coincidence.
_LEAST_ROWS = 6
# So many whole numbers that were measured seldom all differ.
_MANY_ROWS = 30
_HARDLY_ANY, _MOST, _NEARLY_ALL = 0.1, 0.5, 0.9
# A rank correlation of so many standard errors is no coincidence.
_CLEAR_CORRELATION = 3.0


def without_labels(records: Records, named: Collection[str], notes: list[str]) -> Records:
    """Returns the records with only the features that describe an arm, and notes what was done.

    A label is left out, unless it alone tells arms apart, and not just rows. Then ids become
    categories, and time stamps are refused, since the table may be a log.
    """
    unnamed = [column for column in records.features if column.name not in named]
    kinds = {column.name: _kind_of_label(column, records) for column in unnamed}
    kept = {column.name: column for column in records.features if not kinds.get(column.name)}
    labels = [column for column in unnamed if kinds[column.name]]
    # Ids come first: once those of the arms are kept, no other label is needed.
    for column in sorted(labels, key=lambda c: (kinds[c.name] != _IDS, c.nunique())):
        name, kind = column.name, kinds[column.name]
        is_nearly_unique = column.nunique() >= _NEARLY_ALL * len(column)
        of_rows = kind == _REPEATS or (is_nearly_unique and _is_unshared(column, records.agent))
        if of_rows or not _tells_rows_apart(column, [*kept.values()], records):
            notes.append(f"Left out {name!r}, which holds {kind}")
        elif kind == _IDS:
            kept[name] = column if is_text(column) else column.astype(int).astype("category")
            notes.append(f"Took {name!r} for ids, so no two of them are alike")
        else:
            hint = f"To play the rows in its order, pass `time={name!r}`."
            raise ValueError(f"{_unclear(name, f'holds {kind}', kept)} {hint}")
    if not kept:
        raise ValueError(_unclear(labels[0].name, f"holds {kinds[labels[0].name]}", kept))
    features = [kept[column.name] for column in records.features if column.name in kept]
    records = replace(records, features=features)
    _refuse_numbers_that_act_as_ids(records, named)
    return records


def without_context_labels(contexts: Records, named: Collection[str], notes: list[str]) -> Records:
    """Does likewise for a row for each agent, where a label would make all agents unlike."""
    labels = []
    for column in contexts.features:
        is_name = is_text(column) and len(column) >= _LEAST_ROWS
        is_label = is_name or _is_code(_ID_HEADER, column) or _is_stamp(column)
        if is_label and column.is_unique and column.name not in named:
            labels.append(column.name)
    kept = [column for column in contexts.features if column.name not in labels]
    if not kept:
        return contexts
    notes += [f"Left out {name!r}, which only labels each agent" for name in labels]
    return replace(contexts, features=kept)


def _kind_of_label(column: Any, records: Records) -> str | None:
    """Returns what the header or the values show the column to hold, or None for a feature."""
    agent = records.agent
    distinct, num_agents = column.nunique(), len(agent.cat.categories)
    if distinct == 1:
        return None
    if distinct <= num_agents and row_groups([agent, column]).max() < num_agents:
        return _OF_AGENT
    if _is_stamp(column) or _rises_with(records.time, column):
        return _STAMPS
    if _is_code(_REPEAT_HEADER, column):
        return _REPEATS
    if _is_code(_ID_HEADER, column):
        return _IDS
    if not _is_unshared(column, agent):
        return None
    if is_text(column):
        return _IDS
    # A quantity with so few whole numbers to choose from would repeat one. A counter never does.
    is_dense = np.ptp(column.to_numpy()) < max(distinct, distinct**2 / 10)
    if is_dense and column.is_unique and _is_whole(column):
        return _IDS
    return _STAMPS if _is_unix_time(column, since=_YEAR_1990) else None


def _tells_rows_apart(column: Any, others: Sequence[Any], records: Records) -> bool:
    keys = [records.agent, *others] + ([] if records.time is None else [records.time])
    without = row_groups(keys).max() + 1
    return bool(without < _NEARLY_ALL * (row_groups([*keys, column]).max() + 1))


def _refuse_numbers_that_act_as_ids(records: Records, named: Collection[str]) -> None:
    """Refuses numbers that differ from row to row, beside columns that make shared arms.

    A measured quantity does so too. So they pass if they go with the reward, or if the other
    columns alone would give the agents too few arms.
    """
    agent = records.agent
    free = [c for c in records.features if not is_text(c) and c.name not in named]
    suspects = {c.name: c for c in free if _is_unshared(c, agent)}
    suspects = suspects or {c.name: c for c in free if _is_run_order(c, agent)}
    others = [column for column in records.features if column.name not in suspects]
    for name, column in suspects.items():
        may_be_time = _says(f"{_TIME_HEADER}$", column) and column.is_unique
        if may_be_time and not _goes_with_reward(column, records):
            raise ValueError(_unclear(name, "may hold time stamps", []))
    if not (suspects and others):
        return
    if not _shared(records.features, agent) < _MOST <= _shared(others, agent):
        return
    few_arms = row_groups(others).max() + 1 < USUAL_NUM_ARMS
    for column in suspects.values():
        like_an_id = len(column) >= _MANY_ROWS and column.is_unique and _is_whole(column)
        makes_arms = few_arms and not like_an_id and _tells_rows_apart(column, others, records)
        if makes_arms or _goes_with_reward(column, records):
            return
    names = [column.name for column in others]
    raise ValueError(_unclear(min(suspects), "differs from row to row, as an id does", names))


def _goes_with_reward(column: Any, records: Records) -> bool:
    """Returns whether they correlate, and not just as a clock does with rows that are sorted."""
    turns = np.count_nonzero(np.diff(values_of(records.agent)[np.argsort(column.to_numpy())])) + 1
    if turns == len(records.agents) or _is_evenly_spaced(column) or not records.rewards.std():
        return False
    correlation = column.rank().corr(records.rewards.rank())
    return bool(abs(correlation) * np.sqrt(len(column)) > _CLEAR_CORRELATION)


def _unclear(name: str, what: str, others: Collection[str]) -> str:
    example = f", such as {shown(others)}," if others else ""
    return (
        f"The column {name!r} {what}, and may not describe an arm. Name the columns that "
        f"do{example} with `features=[...]`."
    )


def _is_unshared(column: Any, agent: Any) -> bool:
    """Returns whether a value is in only a few rows, and hardly ever in two agents' rows."""
    if len(column) < _LEAST_ROWS or len(agent.cat.categories) == 1:
        return False
    if (distinct := column.nunique()) == len(column):
        return True
    return 3 * distinct >= len(column) and _shared([column], agent) < _HARDLY_ANY


def _is_run_order(column: Any, agent: Any) -> bool:
    """Returns whether the column numbers each agent's rows, from 0 or 1 on."""
    if not _is_whole(column):
        return False
    offsets = column - column.groupby(values_of(agent)).rank()
    return bool((offsets == 0).all() or (offsets == -1).all())


def _shared(columns: Sequence[Any], agent: Any) -> float:
    """Returns the share of the rows whose values another agent has too."""
    groups, agents = row_groups(columns), values_of(agent)
    one_agent = np.empty_like(agents)
    one_agent[groups] = agents
    has_another = np.bincount(groups, weights=agents != one_agent[groups]) > 0
    return float(has_another[groups].mean())


def _is_evenly_spaced(column: Any) -> bool:
    """Returns whether no two values come close. Of n random ones, two are within range / n^2."""
    gaps = np.diff(np.sort(column))
    return bool(gaps.sum() < gaps.min() * max(len(column), len(column) ** 2 / 10))


def _is_stamp(column: Any) -> bool:
    varies = column.nunique() >= _LEAST_ROWS
    if is_text(column):
        return looks_like_times(column) or (varies and _says(_STAMP_HEADER, column))
    since = _YEAR_1990 if _says(_TIME_HEADER, column) else _YEAR_2001
    if varies and (_says(_STAMP_HEADER, column) or _is_unix_time(column, since=since)):
        return True
    values = column.to_numpy()
    for clock in (1, 1e4, 1e6):  # A date such as 20240131 may have a time of day after it.
        if values.min() / clock >= 1900_01_01 and values.max() / clock < 2100_00_00:
            month, day = np.divmod(values // clock % 10_000, 100)
            return bool(np.all((month >= 1) & (month <= 12) & (day >= 1) & (day <= 31)))
    return False


def _rises_with(time: Any, column: Any) -> bool:
    if time is None or is_text(column) or min(time.nunique(), column.nunique()) < _LEAST_ROWS:
        return False
    return bool(column.iloc[np.lexsort((column, values_of(time)))].is_monotonic_increasing)


def _is_unix_time(column: Any, *, since: float) -> bool:
    low, high = column.to_numpy().min(), column.to_numpy().max()
    return any(since < low / unit and high / unit < _YEAR_2040 for unit in (1, 1e3, 1e6, 1e9))


def _is_code(header: str, column: Any) -> bool:
    return _says(header, column) and (is_text(column) or _is_whole(column))


def _is_whole(column: Any) -> bool:
    return not (column.to_numpy() % 1).any()


def _says(header: str, column: Any) -> bool:
    """Returns whether the header matches. "runID", "run_id" and "Run Id" all read "run id"."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", column.name)
    return re.search(header, " ".join(re.findall(r"[^\W_]+", spaced.lower()))) is not None
