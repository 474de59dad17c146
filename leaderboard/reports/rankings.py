"""The standings as tables: printed cells, CSV and LaTeX."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from leaderboard.ranking.suite import PLAYING_ALONE, Suite
from leaderboard.reports import latex, text

_CSV_COLUMNS = [
    *("board", "name", "rank", "worst_rank", "score", "score_margin", "regret", "regret_margin"),
    *("messages", "scalars", "cpu_seconds", "seeds", "share", "share_margin", "reads_messages"),
]
# With lines of so many letters, seven columns of numbers fit across a two-column paper.
_HEADING_WIDTH, _NAME_WIDTH = 10, 28
# A table of shares on more tasks than this has a column for each track instead.
_MOST_TASKS = 6


def cells(standings: pd.DataFrame) -> pd.DataFrame:
    """Returns the standings as every table prints them, with "" for a missing number."""
    rows = [
        {
            "board": row.board,
            "name": row.name,
            "place": _place(row),
            "score": text.plus_minus(row.score, row.score_margin, 3),
            "share": text.plus_minus(row.share, row.share_margin, text.share_decimals(row.share)),
            "regret": text.plus_minus(row.regret, row.regret_margin),
            "messages": f"{row.messages:,.0f}" if row.reads_messages else "reads none",
            "scalars": f"{row.scalars:,.0f}" if row.reads_messages else "reads none",
            "cpu_seconds": f"{row.cpu_seconds:,.2f}",
        }
        for row in standings.itertuples()
    ]
    return pd.DataFrame(rows, index=standings.index)


def to_csv(standings: pd.DataFrame) -> str:
    """Returns a row for each entry on each board."""
    return text.csv(standings[_CSV_COLUMNS], float_format="%.7g")


def scores_latex(suite: Suite, standings: pd.DataFrame) -> str:
    """Returns the leaderboard's table: scores overall and by track, and the overall share."""
    boards = _present(["overall", *suite.tracks], standings) or _present(suite.tasks, standings)
    if suite.withdrawn:
        caption = f"Group regret. {suite.explanation}"
        return _latex(standings.assign(bold=False), "regret", boards, caption, {})
    caption = (
        "Scores with 95% intervals, and regret as a share of playing alone. "
        "Bold: no entry is clearly better."
    )
    is_first = standings["rank"].fillna(0) == 1
    return _latex(standings.assign(bold=is_first), "score", boards, caption, {})


def shares_latex(suite: Suite, by_share: pd.DataFrame, base: str, labels: Mapping[str, str]) -> str:
    """Returns a paper's table of `standings_by_share`."""
    tasks = _present(suite.tasks, by_share)
    parts = tasks if len(tasks) <= _MOST_TASKS else _present(suite.tracks, by_share)
    boards = tasks if len(tasks) == 1 else ["overall", *parts]
    caption = (
        f"Group regret on {len(tasks)} of the {len(suite.tasks)} tasks of {suite.name}, as a "
        f"share of {base_name(base)}: {text.seeds_phrase(by_share.seeds.min())}. Over several "
        "tasks it is the geometric mean. Bold: the least."
    )
    # A tie is not marked, since on a few seeds even the worst entry may tie with the best.
    least = by_share.share.where(by_share.local).groupby(by_share.board).transform("min")
    is_least = by_share.local & (by_share.share.map(_share_text) == least.map(_share_text))
    return _latex(by_share.assign(bold=is_least), "share", boards, caption, labels)


def base_name(base: str) -> str:
    """Returns what to call the regret that shares are of."""
    return "playing alone" if base == PLAYING_ALONE else f"{base}'s"


def by_board(standings: pd.DataFrame, values: Any, boards: Sequence[str]) -> pd.DataFrame:
    """Pivots a value of each row to a column for each board, and a row for each entry on any.

    The rows are in the order of the first board that has them, with references last there.
    """
    rows = standings.assign(value=values)
    rows = pd.concat(
        rows[rows.board == board].sort_values("local", ascending=False, kind="stable")
        for board in boards
    )
    table = rows.pivot(index="name", columns="board", values="value")
    return table.reindex(index=rows.name.unique(), columns=boards)


def _latex(
    standings: pd.DataFrame,
    column: str,
    boards: Sequence[str],
    caption: str,
    labels: Mapping[str, str],
) -> str:
    """Returns a table of one column of the standings by board, and the first board's messages.

    The standings have a further column, `bold`.
    """
    extra = ["share", "messages"] if column == "score" else ["messages"]
    compact = 1 + len(boards) + len(extra) > latex.MOST_ROOMY_COLUMNS

    def numbers(name: str) -> list[str]:
        return [
            _number(row, name, bold=name == column and row.bold, compact=compact)
            for row in standings.itertuples()
        ]

    table = by_board(standings, numbers(column), boards)
    values = {"share": numbers("share"), "messages": cells(standings).messages}
    table = pd.concat([table, *(by_board(standings, values[e], boards[:1]) for e in extra)], axis=1)
    references = set(standings.name[~standings.local])
    names = [
        latex.name(name, labels, _NAME_WIDTH) + (" (ref)" if name in references else "")
        for name in table.index
    ]
    table.insert(0, "", names, allow_duplicates=True)
    headings = [latex.name(title, labels, _HEADING_WIDTH, "r") for title in [*boards, *extra]]
    table.columns = [latex.name("policy", labels), *headings]
    if references:
        caption += " (ref): a reference, which sees more than the network delivers."
    return latex.tabular(table, caption, text_columns=1, compact=compact)


def _number(row: Any, column: str, *, bold: bool, compact: bool) -> str:
    mean, margin = getattr(row, column), getattr(row, f"{column}_margin")
    # A fourth digit of a score would say little, and would widen its column.
    decimals = {"score": 3 if abs(mean) < 1 else 2, "share": text.share_decimals(mean)}
    return latex.plus_minus(mean, margin, decimals.get(column), bold=bold, compact=compact)


def _share_text(share: float) -> str:
    return text.plus_minus(share, None, text.share_decimals(share))


def _present(boards: Any, standings: pd.DataFrame) -> list[str]:
    return [board for board in boards if (standings.board == board).any()]


def _place(row: Any) -> str:
    if pd.isna(row.rank):
        return "" if row.local else "ref"
    return str(row.rank) if row.rank == row.worst_rank else f"{row.rank}-{row.worst_rank}"
