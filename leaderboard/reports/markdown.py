"""A suite's leaderboard as a README."""

from collections.abc import Iterable, Mapping, Sequence

from leaderboard.ranking.boards import Board, Standing
from leaderboard.reports import summary as words
from leaderboard.reports.standings import share, traffic
from leaderboard.reports.summary import Summary
from leaderboard.reports.text import interval, markdown


def to_markdown(summary: Summary, folders: Mapping[str, str]) -> str:
    """Returns the headline table, each task's ranking, and how each entry was made.

    `folders` says where each suite's README is, from the page's folder.
    """
    suite = summary.suite
    top = "../" if folders[suite.name] else ""
    others = [f"[{n}]({top}{folders[n]}README.md)" for n in [*folders][::-1] if n != suite.name]
    headers = ["policy", "overall", "share of playing alone", "messages"]
    body = (
        [markdown(e.name), _score(whole), share(whole), traffic(whole), *map(_score, tracks)]
        for e, whole, tracks in summary.lines()
    )
    parts = [
        f"# Leaderboard: {suite.name}",
        f"`coopenv leaderboard` writes this file. [index.html]({top}index.html) has the same "
        "results with regret curves, compares any two entries, and works offline."
        + (f" Other suites: {', '.join(others)}." if others else ""),
        markdown(words.verdict(summary.overall)),
        table([*headers, *(markdown(board.title) for board in summary.tracks)], body),
        f"{markdown(suite.explanation)} {markdown(summary.about_intervals())} Places are "
        "in brackets; bold means that no entry is clearly better.",
        "\n".join(f"- **{term}** {meaning}" for term, meaning in words.TERMS.items()),
        "![Each entry's regret on each task, as a share of playing alone](scores.png)",
        "## Tasks",
        "Messages, the numbers in them and CPU time are per episode.",
        *(part for board in summary.tasks for part in _task(summary, board)),
        "## Entries",
        _entries(summary),
    ]
    return "\n\n".join(parts) + "\n"


def table(headers: Sequence[str], body: Iterable[Sequence[str]], align: str = "--:") -> str:
    """Returns a table of cells that are Markdown already."""
    rule = [":--", *[align] * (len(headers) - 1)]
    return "\n".join(f"| {' | '.join(row)} |" for row in [headers, rule, *body])


def _task(summary: Summary, board: Board) -> list[str]:
    task = board.title
    headers = ["policy", "place", "score", "group regret", "share of playing alone"]
    body = (
        [
            markdown(s.entry.name),
            s.place,
            interval(s.score, 3),
            interval(s.regret[task]),
            share(s),
            traffic(s),
            traffic(s, "scalars"),
            f"{s.cpu_seconds:,.2f}",
        ]
        for s in board.standings
    )
    absent = [e for e in summary.entries if task not in e.tasks]
    reasons = "\n".join(
        f"- Skipped by {markdown(e.name)}: {markdown(words.absence(e, task))}" for e in absent
    )
    return [
        f"### {markdown(task)}",
        markdown(summary.about_task(task)),
        table([*headers, "messages", "numbers", "CPU s"], body),
        *filter(None, [reasons]),
    ]


def _entries(summary: Summary) -> str:
    made = (
        [
            e.name,
            words.about_entry(e),
            words.setting(e),
            e.command,
            ", ".join(f"{tool} {version}" for tool, version in e.versions.items()),
        ]
        for e in summary.entries
    )
    headers = ["policy", "what it does", "setting", "command", "versions"]
    return table(headers, ([markdown(cell) for cell in row] for row in made), ":--")


def _score(standing: Standing | None) -> str:
    if standing is None:
        return ""
    cell = f"{interval(standing.score, 3)} ({standing.place})"
    return f"**{cell}**" if standing.best == 1 else cell
