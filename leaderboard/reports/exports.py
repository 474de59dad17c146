"""The leaderboard as CSV and LaTeX."""

from collections.abc import Sequence

from leaderboard.ranking.boards import Board, Standing
from leaderboard.reports import old_latex as latex
from leaderboard.reports import spreadsheet
from leaderboard.reports.standings import share, standing_rows, traffic
from leaderboard.reports.summary import Summary
from leaderboard.reports.text import interval

_CSV_COLUMNS = (
    "board",
    "name",
    "rank",
    "worst_rank",
    "score",
    "score_margin",
    "regret",
    "regret_margin",
    "messages",
    "scalars",
    "cpu_seconds",
    "seeds",
    "share",
    "share_margin",
    "reads_messages",
)
# With these, six columns of scores fit the 488 points across a two-column paper.
_HEADING_LETTERS, _NAME_LETTERS = 10, 28


def to_csv(boards: Sequence[Board]) -> str:
    """Returns a row for each entry on each board."""
    rows = [row for board in boards for row in standing_rows(board)]
    return spreadsheet.to_csv(_CSV_COLUMNS, rows, digits=7)


def to_latex(summary: Summary) -> str:
    """Returns a table of scores by track, which needs the booktabs package."""
    titles = ["overall", *(board.title for board in summary.tracks), "share", "messages"]
    body, left_out = [], []
    for entry, whole, tracks in summary.lines():
        if not any(tracks):
            left_out.append(entry.name)
            continue
        name = latex.stacked(entry.name + ("" if entry.local else " (ref)"), _NAME_LETTERS, "l")
        regret = latex.number(share(whole), compact=True) if share(whole) else "--"
        body.append([name, *map(_score, [whole, *tracks]), regret, traffic(whole) or "--"])
    return latex.table(
        "Scores with 95% intervals, and regret as a share of playing alone. Bold: no entry is "
        "clearly better. (ref): a reference, which takes no place.",
        ["Policy", *(latex.stacked(title, _HEADING_LETTERS, "r") for title in titles)],
        body,
        notes=[f"Left out, with no whole track: {', '.join(left_out)}."] if left_out else [],
        compact=True,
    )


def _score(standing: Standing | None) -> str:
    if standing is None:
        return "--"
    # A fourth digit would say little, and would widen its column.
    decimals = 3 if max(abs(standing.score.mean), standing.score.margin or 0) < 1 else 2
    return latex.number(interval(standing.score, decimals), bold=standing.best == 1, compact=True)
