"""Columns that label a row, such as an id or a time stamp, and so do not describe an arm.

Among the features, one of them makes every row a new arm, and leaves the agents none in common.
Only columns that the user did not name are judged.
"""

import re
import warnings
from collections.abc import Collection, Sequence
from dataclasses import replace
from enum import StrEnum
from typing import Any

import numpy as np

from coopenv.io.names import shown
from coopenv.io.tables import Records, looks_like_times
from coopenv.problems.table.cells import is_text, row_groups, values_of

# These match a header's words, in lower case with a space between each two.
_ID_HEADER = re.compile(
    r"\b(ids?|uuid|guid|code|nr|zip|sku)$|\w (no|number)$"
    r"|^(index|idx|row|row ?names?|item|movie|product|(user|item|movie|row)id)$"
)
_REPEAT_HEADER = re.compile(r"^(seed|run|trial|rep|repeat|replicate|repetition) ?(id|no|number)?$")
_STAMP_HEADER = re.compile(r"\b((time)?stamp|date(time)?|(creat|updat|record|logg|measur)ed at)$")
_TIME_HEADER = re.compile(r"\b(time|when|t|ts|epoch|unix|utc|elapsed|clock)\b")
# Unix times of the years 1990 to 2040, in seconds.
_UNIX_TIMES = (6.3e8, 2.2e9)
# Fewer rows may all differ, or count 1, 2, 3, by coincidence.
_LEAST_ROWS = 6
# Shares of the rows whose value another agent has too.
_HARDLY_ANY, _MOST = 0.1, 0.5
# A label is not needed if the other columns tell this share of the rows apart as it does.
_NEARLY_ALL = 0.9
# A rank correlation of so many standard errors is no coincidence.
_CLEAR_CORRELATION = 3.0


class Label(StrEnum):
    """What a column holds in place of a feature, in the words of the table's account."""

    OF_AGENT = "one value for each agent, as a context does"
    OF_ROW = "an id for each row"
    REPEAT = "the number of a repeat"
    ID = "ids"
    STAMP = "time stamps"
    NOTE = "a name or a note for each row"


def without_labels(records: Records, named: Collection[str], notes: list[str]) -> Records:
    """Returns the records with only the features that describe an arm, and notes what was done.

    A label is left out if the other columns tell the arms apart. If they do not, ids become
    categories, and a stamp or a note is refused, since it may be meant as part of the arm.
    """
    labels = {}
    for column in records.features:
        if column.name not in named and (label := _label_of(column, records.agent)):
            labels[column.name] = label
        elif not is_text(column) and _is_id(column) and column.nunique() > 1:
            warnings.warn(
                f"The column {column.name!r} is read as a quantity, so near numbers are alike. If "
                f"they are ids, pass `categorical=[{column.name!r}]`.",
                stacklevel=2,
            )
    kept = {column.name: column for column in records.features if column.name not in labels}
    # Ids come first: once those of the arms are kept, no other label is needed.
    suspects = [column for column in records.features if column.name in labels]
    for column in sorted(suspects, key=lambda c: (labels[c.name] != Label.ID, c.nunique())):
        name, label = column.name, labels[column.name]
        never_needed = label in (Label.OF_ROW, Label.REPEAT)
        if kept and (never_needed or not _is_needed(column, [*kept.values()], records)):
            notes.append(f"Left out {name!r}, which holds {label}")
        elif label == Label.ID:
            kept[name] = _as_categories(column)
            notes.append(f"Took {name!r} for ids, so near numbers are not alike")
        else:
            raise _unclear(name, f"holds {label}", kept, timed=label == Label.STAMP)
    features = [kept[column.name] for column in records.features if column.name in kept]
    records = replace(records, features=features)
    _refuse_unnamed_label(records, named)
    return records


def without_context_labels(contexts: Records, named: Collection[str], notes: list[str]) -> Records:
    """Does likewise for a row for each agent, where a label would make all agents unlike."""
    kept, labels = [], []
    for column in contexts.features:
        is_name = is_text(column) and len(column) >= _LEAST_ROWS
        is_label = (is_name or _is_id(column) or _is_stamp(column)) and column.is_unique
        if is_label and column.name not in named:
            labels.append(column.name)
        else:
            kept.append(column)
    if not kept:
        return contexts
    notes += [f"Left out {name!r}, which only labels each agent" for name in labels]
    return replace(contexts, features=kept)


def _label_of(column: Any, agent: Any) -> Label | None:
    distinct = column.nunique()
    several_agents = agent.nunique() > 1
    if distinct == 1:
        return None
    if several_agents and distinct <= agent.nunique() and _is_constant_by(agent, column):
        return Label.OF_AGENT
    if _is_stamp(column):
        return Label.STAMP
    if _says(_REPEAT_HEADER, column) and (is_text(column) or _is_whole(column)):
        return Label.REPEAT
    all_differ = several_agents and distinct == len(column) >= _LEAST_ROWS
    if _is_id(column):
        return Label.OF_ROW if all_differ else Label.ID
    if is_text(column):
        return Label.NOTE if _is_personal(column, agent) else None
    # A quantity with so few whole numbers to choose from would repeat one. A counter never does.
    if all_differ and _is_whole(column) and np.ptp(column) < max(distinct, distinct**2 / 10):
        return Label.OF_ROW
    if _may_be_unix_time(column) and (_says(_TIME_HEADER, column) or _is_personal(column, agent)):
        return Label.STAMP
    return None


def _refuse_unnamed_label(records: Records, named: Collection[str]) -> None:
    """Refuses numbers that act as a label, though neither header nor values say that they are.

    They differ from row to row, beside columns that make arms which the agents share. A measured
    quantity can too, so it passes if it goes with the reward, or if it alone tells arms apart.
    """
    suspects, others = [], []
    for column in records.features:
        if is_text(column) or column.name in named or not _is_personal(column, records.agent):
            others.append(column)
        else:
            suspects.append(column)
    if not (suspects and others) or _shared(others, records.agent) < _MOST:
        return
    for column in suspects:
        correlation = column.rank().corr(records.rewards.rank()) if records.rewards.std() else 0
        if abs(correlation) * np.sqrt(len(column)) > _CLEAR_CORRELATION:
            return
        like_a_label = _says(_TIME_HEADER, column) or (column.is_unique and _is_whole(column))
        if not like_a_label and _is_needed(column, others, records):
            return
    names = [column.name for column in others]
    raise _unclear(suspects[0].name, "differs from row to row, as an id does", names, timed=False)


def _unclear(name: str, what: str, others: Collection[str], *, timed: bool) -> ValueError:
    example = f", such as {shown(others)}," if others else ""
    as_time = f" To play the rows in its order, pass `time={name!r}`." if timed else ""
    return ValueError(
        f"The column {name!r} {what}, and may not describe an arm. Name the columns that "
        f"do{example} with `features=[...]`.{as_time}"
    )


def _is_needed(column: Any, others: Sequence[Any], records: Records) -> bool:
    """Returns whether, without the column, many of an agent's arms at a time would be one."""
    keys = [records.agent, *others] + ([] if records.time is None else [records.time])
    arms_without = row_groups(keys).max() + 1
    arms_with = row_groups([*keys, column]).max() + 1
    return bool(arms_without < _NEARLY_ALL * arms_with)


def _is_personal(column: Any, agent: Any) -> bool:
    """Returns whether a value is in only a row or two, and hardly ever in two agents' rows."""
    if len(column) < _LEAST_ROWS or agent.nunique() == 1 or 3 * column.nunique() < len(column):
        return False
    return _shared([column], agent) < _HARDLY_ANY


def _shared(columns: Sequence[Any], agent: Any) -> float:
    """Returns the share of the rows whose values another agent has too."""
    num_agents = agent.cat.codes.groupby(row_groups(columns)).transform("nunique")
    return float((num_agents > 1).mean())


def _is_constant_by(agent: Any, column: Any) -> bool:
    return bool((column.groupby(values_of(agent)).nunique() == 1).all())


def _is_id(column: Any) -> bool:
    return _says(_ID_HEADER, column) and (is_text(column) or _is_whole(column))


def _is_stamp(column: Any) -> bool:
    if _says(_STAMP_HEADER, column) and column.nunique() >= _LEAST_ROWS:
        return True
    if is_text(column):
        return looks_like_times(column)
    if not column.between(1900_01_01, 2099_12_31).all():
        return False
    month, day = column // 100 % 100, column % 100
    return bool((month.between(1, 12) & day.between(1, 31)).all())


def _may_be_unix_time(column: Any) -> bool:
    return any((column / unit).between(*_UNIX_TIMES).all() for unit in (1, 1e3, 1e6, 1e9))


def _is_whole(column: Any) -> bool:
    return not (column % 1).any()


def _says(pattern: re.Pattern[str], column: Any) -> bool:
    """Returns whether the header matches. "runID", "run_id" and "Run Id" all read "run id"."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", column.name)
    words = re.findall(r"[^\W_]+", spaced.lower())
    return pattern.search(" ".join(words)) is not None


def _as_categories(column: Any) -> Any:
    if is_text(column):
        return column
    return column.astype("category").cat.rename_categories(lambda number: f"{number:.0f}")
