"""The leaderboard as one HTML page that needs no network."""

import math
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from importlib import resources
from typing import Any
from urllib.parse import quote

import jinja2
import numpy as np

from leaderboard.ranking import scores
from leaderboard.ranking.boards import Board, Standing
from leaderboard.ranking.suite import FRONTIER_V1, PLAYING_ALONE
from leaderboard.reports import standings, text
from leaderboard.reports import summary as words
from leaderboard.reports.pens import Pen, pens
from leaderboard.reports.summary import Summary

# A chart opens with so many of the best on its task and of the best overall.
_SHOWN_AT_FIRST = 3


def to_html(
    summaries: Sequence[Summary], folders: Mapping[str, str], repository: str | None
) -> str:
    """Returns the page. Its tables are plain HTML, and its script draws the charts from data.

    It opens on the first suite with an entry of the user's, and else on frontier-v1.
    """
    if repository is not None and not re.fullmatch(r"https?://[^\s/]\S*", repository):
        raise ValueError(f"The repository's address begins with https://; got {repository!r}")
    summaries = sorted(
        summaries, key=lambda s: (all(map(s.is_published, s.entries)), s.suite != FRONTIER_V1)
    )
    looks = pens(entry.name for summary in summaries for entry in summary.entries)
    folder = resources.files("leaderboard.reports") / "templates"
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(lambda name: (folder / name).read_text("utf-8")),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: text.printable(value) if type(value) is str else value,
    )
    environment.filters |= {
        "interval": text.interval,
        "share": standings.share,
        "traffic": standings.traffic,
        "shell": shlex.join,
        "anchor": lambda name: quote(text.printable(name), safe=""),
    }
    return environment.get_template("page.html").render(
        summaries=summaries,
        folders=folders,
        words=words,
        repository=repository,
        data=[_suite_data(summary, looks) for summary in summaries],
        style=(folder / "page.css").read_text("utf-8"),
        script=(folder / "page.js").read_text("utf-8"),
    )


def _suite_data(summary: Summary, looks: Mapping[str, Pen]) -> dict[str, Any]:
    titles = [title for track, tasks in summary.suite.tracks.items() for title in (track, *tasks)]
    boards = sorted([*summary.tracks, *summary.tasks], key=lambda board: titles.index(board.title))
    return {
        "name": summary.suite.name,
        "opening": max(summary.suite.tracks.values(), key=len)[0],
        "critical": round(float(scores.stdtrit(summary.suite.seeds - 1, 0.975)), 8),
        "rounding": scores.ROUNDING,
        "entries": [
            {"name": text.printable(e.name), "silent": e.silent, **asdict(looks[e.name])}
            for e in summary.entries
        ],
        "boards": [_board_data(board) for board in [summary.overall, *boards]],
        "tasks": [_task_data(summary, board) for board in summary.tasks],
    }


def _board_data(board: Board) -> dict[str, Any]:
    """Returns each entry's score on each seed, from which the page compares any two."""
    lines = [
        {
            "name": text.printable(s.entry.name),
            "share": standings.share(s),
            "scores": [round(score, 8) for score in s.by_seed.tolist()],
        }
        for s in board.standings
    ]
    return {"name": board.title, "lines": lines}


def _task_data(summary: Summary, board: Board) -> dict[str, Any]:
    placed = [s.entry for s in board.standings if s.entry.local]
    alone = [entry for entry in summary.entries if entry.is_of(PLAYING_ALONE)]
    usual = [*placed[:_SHOWN_AT_FIRST], *summary.entries[:_SHOWN_AT_FIRST], *alone]
    return {
        "name": board.title,
        "leader": text.printable(placed[0].name) if placed else None,
        "usual": list(dict.fromkeys(text.printable(entry.name) for entry in usual)),
        "series": [_series(standing, board.title) for standing in board.standings],
    }


def _series(standing: Standing, task: str) -> dict[str, Any]:
    results = standing.entry.tasks[task]
    mean = np.mean(results.curves, axis=0)
    decimals = max(1, 4 - math.floor(math.log10(mean[-1] or 1)))
    return {
        "name": text.printable(standing.entry.name),
        "rounds": results.rounds,
        "mean": [round(value, decimals) for value in mean.tolist()],
        "margin": [round(value, decimals) for value in scores.margins(results.curves).tolist()],
        "messages": standing.messages,
        "scalars": standing.scalars,
    }
