"""The leaderboard as one HTML page that needs no network.

Its tables are plain HTML. Its script draws the charts and the comparison from the data built here,
and computes no statistics of its own.
"""

import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from typing import Any
from urllib.parse import quote

import jinja2
import numpy as np

from leaderboard.ranking import scores
from leaderboard.ranking.entries import Entry
from leaderboard.ranking.standings import Board, boards
from leaderboard.ranking.suite import FRONTIER_V1, PLAYING_ALONE
from leaderboard.reports.styles import LineStyle, line_styles
from leaderboard.reports.summary import TERMS, Summary, about_entry, setting, versions
from leaderboard.reports.text import printable

# A chart opens with so many of the best on its task, of the best overall and of the user's own.
_DRAWN_AT_FIRST = 3


def to_html(
    summaries: Sequence[Summary], folders: Mapping[str, str], repository: str | None
) -> str:
    """Returns the page. It opens on a suite with an entry of the user's, or else on frontier-v1."""
    if repository is not None and not re.fullmatch(r"https?://[^\s/]\S*", repository):
        raise ValueError(f"The repository's address begins with https://; got {repository!r}")
    summaries = sorted(summaries, key=lambda one: (not one.own, one.suite != FRONTIER_V1))
    styles = line_styles(entry.name for summary in summaries for entry in summary.entries)
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("leaderboard.reports"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    environment.filters["shell"] = shlex.join
    environment.filters["anchor"] = lambda name: quote(printable(name), safe="")
    environment.globals.update(about_entry=about_entry, setting=setting, versions=versions)
    return environment.get_template("page.html").render(
        summaries=summaries,
        folders=folders,
        terms=TERMS,
        repository=repository,
        data=[_suite_data(summary, styles) for summary in summaries],
    )


def _suite_data(summary: Summary, styles: Mapping[str, LineStyle]) -> dict[str, Any]:
    titles = ["overall"]
    for track, tasks in summary.suite.tracks.items():
        titles += [track, *tasks]
    scored = [title for title in titles if summary.board(title).score.notna().any()]
    return {
        "name": summary.suite.name,
        "opening": _opening_task(summary),
        "entries": [
            {
                "name": printable(entry.name),
                "own": entry.name in summary.own,
                "reference": not entry.local,
                "silent": not entry.reads_messages,
                **asdict(styles[entry.name]),
            }
            for entry in summary.entries
        ],
        "boards": [_board_data(summary, title) for title in scored],
        "tasks": [_task_data(summary, task) for task in summary.tasks],
    }


def _opening_task(summary: Summary) -> str:
    """Returns the first task of the largest track, or else one that the user's entry ran."""
    own = [entry for entry in summary.entries if entry.name in summary.own and entry.tasks]
    ran = own[0].tasks if own else summary.tasks
    largest_track = max(summary.suite.tracks.values(), key=len)
    return next((task for task in [*largest_track, *summary.tasks] if task in ran), "")


def _board_data(summary: Summary, title: str) -> dict[str, Any]:
    """Returns a board's lines, best first, each with its lead over every line below it."""
    ranked = summary.ranked(title)
    board = Board(summary.suite, ranked, boards(summary.suite)[title])
    scored = [board.score(entry) for entry in ranked]
    shares = summary.texts(title).share
    lines = [
        {
            "name": printable(entry.name),
            "share": shares[entry.name],
            "leads": [_lead(scored[i] - worse) for worse in scored[i + 1 :]],
        }
        for i, entry in enumerate(ranked)
    ]
    return {"name": title, "lines": lines}


def _lead(difference: scores.Aggregate) -> list[float]:
    """Returns the lead, its margin, and 1 if it is clear or else 0."""
    is_clear = int(difference.verdict == "ahead")
    return [round(difference.mean, 6), round(difference.margin or 0, 6), is_clear]


def _task_data(summary: Summary, task: str) -> dict[str, Any]:
    placed = summary.placed(task)
    best_overall = [entry.name for entry in summary.entries]
    drawn = []
    for names in (summary.own, placed, best_overall):
        drawn += names[:_DRAWN_AT_FIRST]
    drawn += [entry.name for entry in summary.entries if entry.is_of(PLAYING_ALONE)]
    return {
        "name": task,
        "leader": printable(placed[0]) if placed else None,
        "usual": [printable(name) for name in dict.fromkeys(drawn)],
        "series": [_series(summary, entry, task) for entry in summary.ranked(task)],
    }


def _series(summary: Summary, entry: Entry, task: str) -> dict[str, Any]:
    results = entry.tasks[task]
    return {
        "name": printable(entry.name),
        "rounds": results.rounds,
        "mean": _short(np.mean(results.curves, axis=0)),
        "margin": None if summary.suite.withdrawn else _short(scores.margins(results.curves)),
        "messages": np.mean(results.messages) if entry.reads_messages else 0,
        "scalars": np.mean(results.scalars) if entry.reads_messages else 0,
    }


def _short(values: Iterable[float]) -> list[float]:
    """Rounds to six digits, which keeps the page small and the same on every machine."""
    return [float(f"{value:.6g}") for value in values]
