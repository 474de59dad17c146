"""A sweep's means as tables: a row for each point, or for a paper a column for each value."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import pandas as pd

from leaderboard.experiments.results import REGRETS, TRAFFIC, title_of
from leaderboard.reports import latex, text

# It takes a mean, a margin and the decimals, and for LaTeX also `bold`.
_Figures = Callable[..., str]


def by_point(
    means: pd.DataFrame, name: Callable[[str], str] = str, figures: _Figures = text.plus_minus
) -> pd.DataFrame:
    """Returns the cells of a row for each point. `name` spells the names, and `figures` numbers."""
    metric, beside, axes = (means.attrs[key] for key in ("metric", "beside", "axes"))
    rows = list(means.itertuples())
    columns = [(name("policy"), [name(row.policy) for row in rows])]
    for axis in axes:
        columns.append((name(axis), [name(row.point.get(axis, "")) for row in rows]))
    values = [_cell(row, "value", metric, figures) for row in rows]
    columns.append((name(title_of(metric)), values))
    if means.value_share.notna().any():
        shares = [
            figures(row.value_share, row.value_share_margin, text.share_decimals(row.value_share))
            for row in rows
        ]
        columns.append((f"/ {name(means.attrs['alone'])}", shares))
    if beside not in (None, metric):
        values = [_cell(row, "against", beside, figures) for row in rows]
        columns.append((name(title_of(beside)), values))
    if "messages" not in (metric, beside):
        columns.append((name("messages"), [figures(row.messages, None, 0) for row in rows]))
    headings, cells = zip(*columns, strict=True)
    return pd.DataFrame(cells, index=headings).T


def to_latex(means: pd.DataFrame, labels: Mapping[str, str]) -> str:
    """Returns a table with a column for each value of the axis.

    With no axis, or where policies have values of their own, it has a row for each point.
    """
    shown = means.attrs
    name = partial(latex.name, labels=labels)
    caption = f"{shown['title']}: {text.seeds_phrase(len(shown['seeds']))}."
    if shown["metric"] in REGRETS:
        caption += " Bold: the least."
    if shown["axis"] is not None:
        compact = len(shown["axes"][shown["axis"]]) + len(shown["axes"]) > latex.MOST_ROOMY_COLUMNS
        cells = _by_value(means, name, partial(latex.plus_minus, compact=compact))
        if cells.notna().all(axis=None):
            text_columns = len(shown["axes"]) + (shown["beside"] is not None)
            return latex.tabular(cells, caption, text_columns=text_columns, compact=compact)
    compact = by_point(means).shape[1] > latex.MOST_ROOMY_COLUMNS
    marked = means.assign(bold=_is_least(means, shown, []))
    cells = by_point(marked, name, partial(latex.plus_minus, compact=compact))
    return latex.tabular(cells, caption, text_columns=1 + len(shown["axes"]), compact=compact)


def _by_value(means: pd.DataFrame, name: Callable[[str], str], figures: _Figures) -> pd.DataFrame:
    """Pivots the means on the axis. A policy without that parameter repeats its one result."""
    shown = means.attrs
    axis = shown["axis"]
    values = list(shown["axes"][axis])
    others = [other for other in shown["axes"] if other != axis]
    rows = means.assign(
        line=[
            (r.policy, *(r.point.get(other, "") for other in others)) for r in means.itertuples()
        ],
        column=[[point[axis]] if axis in point else values for point in means.point],
    ).explode("column", ignore_index=True)
    rows["bold"] = _is_least(rows, shown, [rows.column])

    metrics = {"value": shown["metric"]}
    if shown["beside"] is not None:
        metrics["against"] = shown["beside"]
    body = []
    for line, points in rows.groupby("line", sort=False):
        names = [name(word) for word in line]
        for field, metric in metrics.items():
            cells = {row.column: _cell(row, field, metric, figures) for row in points.itertuples()}
            title = [name(title_of(metric))] if len(metrics) > 1 else []
            body.append([*names, *title, *map(cells.get, values)])
            names = [""] * len(names)

    over = name(axis) if len(metrics) > 1 else f"{name(title_of(shown['metric']))}, by {name(axis)}"
    words = [*map(name, ["policy", *others]), *[""] * (len(metrics) - 1)]
    headings = [("", word) for word in words] + [(over, name(value)) for value in values]
    return pd.DataFrame(body, columns=pd.MultiIndex.from_tuples(headings))


def _is_least(rows: pd.DataFrame, shown: dict[str, Any], groups: list[pd.Series]) -> Any:
    """Returns which rows have, as it is printed, the least regret on their task and in their group.

    No other metric has a best, since nothing says whether more of it is better.
    """
    if shown["metric"] not in REGRETS:
        return False
    task = rows.point.map(lambda point: str([point[axis] for axis in shown["task_axes"]]))
    rivals = rows.value.groupby([task, *groups])
    is_least = rows.value.map(text.number) == rivals.transform("min").map(text.number)
    return is_least & (rivals.transform("count") > 1)


def _cell(row: Any, field: str, metric: str, figures: _Figures) -> str:
    """Returns a mean with its interval, and in brackets what a mean with gaps rests on."""
    if row.status != "ok":
        return str(row.status) if field == "value" else ""
    mean, margin, note = (getattr(row, field + end) for end in ("", "_margin", "_note"))
    if metric in TRAFFIC:
        return figures(mean, margin or None, 0)
    is_bold = field == "value" and getattr(row, "bold", False)
    cell = figures(mean, margin, bold=True) if is_bold else figures(mean, margin)
    return f"{cell or 'none'} ({note})" if note else cell
