"""A suite's leaderboard as a README."""

from collections.abc import Iterable, Mapping, Sequence

from leaderboard.ranking.entries import Entry
from leaderboard.reports.summary import TERMS, Cell, Column, Summary, about_entry, setting, versions
from leaderboard.reports.text import markdown


def to_markdown(summary: Summary, folders: Mapping[str, str]) -> str:
    """Returns the main table, each task's ranking, and how each entry was made.

    `folders` says where each suite's README is, from the page's folder.
    """
    name = summary.suite.name
    top = "../" if folders[name] else ""
    others = [f"[{other}]({top}{at}README.md)" for other, at in folders.items() if other != name]
    parts = [
        f"# Leaderboard: {name}",
        f"`coopenv leaderboard` writes this file. [The page]({top}index.html#suite={name}) has the "
        "same results with regret curves, compares any two entries, and works offline.",
        f"Other suites: {', '.join(others)}." if others else "",
        markdown(summary.about_suite()),
    ]
    if not summary.suite.withdrawn:
        parts += [
            markdown(summary.verdict("overall")),
            _ranking(summary, summary.entries, summary.ranking_columns()),
            "\n".join(f"- **{term}** {meaning}" for term, meaning in TERMS.items()),
            "![Each entry's regret on each task, as a share of playing alone](scores.png)",
        ]
    parts.append("## Tasks")
    for task in summary.tasks:
        parts += [
            f"### {markdown(task)}",
            markdown(summary.about_task(task)),
            _ranking(summary, summary.ranked(task), summary.task_columns(task)),
            "\n".join(f"- {markdown(absence)}" for absence in summary.absences(task)),
        ]
    parts += ["## Entries", _entries(summary)]
    return "\n\n".join(part for part in parts if part) + "\n"


def table(headers: Sequence[str], body: Iterable[Sequence[str]], align: str = "--:") -> str:
    """Returns a table of cells that are Markdown already."""
    rule = [":--", *[align] * (len(headers) - 1)]
    return "\n".join(f"| {' | '.join(row)} |" for row in [headers, rule, *body])


def _ranking(summary: Summary, entries: Sequence[Entry], columns: Sequence[Column]) -> str:
    headers = ["policy", *(markdown(column.title) for column in columns)]
    body = []
    for entry in entries:
        cells = [_cell(summary.cell(entry, column)) for column in columns]
        body.append([markdown(entry.name), *cells])
    return table(headers, body)


def _cell(cell: Cell) -> str:
    text = f"{cell.text} ({cell.place})" if cell.place else cell.text
    return f"**{text}**" if cell.is_best else text


def _entries(summary: Summary) -> str:
    body = []
    for entry in summary.entries:
        command = summary.repeat_command(entry)
        cells = [entry.name, about_entry(entry), setting(entry), command, versions(entry)]
        body.append([markdown(cell) for cell in cells])
    return table(["policy", "what it does", "setting", "command", "versions"], body, ":--")
