"""The files that `sweep` and `bench` write: checked before the runs, and made from the frames."""

import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import coopenv
from leaderboard import files
from leaderboard.experiments import results
from leaderboard.experiments.plan import ALONE, Plan, Point
from leaderboard.ranking.entries import Entry
from leaderboard.ranking.standings import standings_by_share
from leaderboard.ranking.suite import Suite
from leaderboard.reports import curves, heat_maps, labels, rankings, sweep_tables, text
from leaderboard.reports.figures import FORMATS, Look

_MOST_PANELS = 24


def checked_paths(inputs: Iterable[Path], force: bool, **given: Any) -> dict[str, Path]:
    """Returns the paths that are given, or raises a ValueError if one may not be written."""
    paths = {kind: Path(path).expanduser() for kind, path in given.items() if path is not None}
    if len(set(map(os.path.realpath, paths.values()))) < len(paths):
        raise ValueError("Two outputs have the same path, and one would replace the other")
    for kind, path in paths.items():
        if kind.endswith("plot"):
            coopenv.checks.known("picture format", _format(path), FORMATS)
        files.check(path, inputs, force=force)
    return paths


def sweep_labels(
    given: Mapping[str, str], plan: Plan, metrics: Sequence[str], per_agent: bool
) -> dict[str, str]:
    """Returns the label of each name in a sweep's outputs. A metric's stands for its title too."""
    titles = {results.title_of(metric): metric for metric in ["messages", *metrics]}
    titles[curves.y_title(metrics[0], per_agent)] = metrics[0]
    values = [label for axis in plan.axes.values() for label in axis]
    others = ["policy", "round", *plan.axes, *values, *titles, *titles.values()]
    found = labels.match(given, [point.policy for point in plan.points], others)
    return {title: found[metric] for title, metric in titles.items() if metric in found} | found


def bench_labels(
    given: Mapping[str, str], suite: Suite, entries: Sequence[Entry]
) -> dict[str, str]:
    """Returns the label of each name in the outputs of `bench`."""
    others = ["policy", "overall", "messages", *suite.tracks, *suite.tasks]
    return labels.match(given, [entry.name for entry in entries], others)


def check_panels(plan: Plan) -> None:
    """Raises a ValueError if the graph's picture would have no panel, or too many to read."""
    count = len(_compared(plan))
    if not 0 < count <= _MOST_PANELS:
        raise ValueError(
            f"The graph's picture has a panel for each row that is compared with {ALONE}. "
            f"It takes 1 to {_MOST_PANELS} of them, and here there are {count}"
        )


def write_sweep(
    plan: Plan, runs: pd.DataFrame, look: Look, paths: Mapping[str, Path], force: bool
) -> dict[str, str]:
    """Writes a sweep's files, and returns their paths. A picture of nothing is left out."""
    makers = {
        "plot": lambda path: curves.plot(runs, look, _format(path)),
        "graph_plot": lambda path: _graph_plot(plan, runs, look, _format(path)),
        "csv": lambda _: text.csv(runs.drop(columns="point")),
        "latex": lambda _: sweep_tables.to_latex(results.means(runs), look.labels),
    }
    return _write(makers, paths, force)


def write_bench(
    suite: Suite,
    entries: Sequence[Entry],
    standings: pd.DataFrame,
    look: Look,
    paths: Mapping[str, Path],
    force: bool,
) -> dict[str, str]:
    """Writes the files of a paper, for the entries that ran all the tasks of the first."""

    @cache
    def shares() -> tuple[pd.DataFrame, str]:
        frame, base = standings_by_share(suite, entries, list(entries[0].tasks))
        return frame[frame.name.isin(frame.name[frame.board == "overall"])], base

    makers = {
        "plot": lambda path: heat_maps.entry_shares(suite, *shares(), look, _format(path)),
        "csv": lambda _: rankings.to_csv(standings),
        "latex": lambda _: rankings.shares_latex(suite, *shares(), look.labels),
    }
    return _write(makers, paths, force)


def _write(makers: Mapping[str, Any], paths: Mapping[str, Path], force: bool) -> dict[str, str]:
    written = {}
    for kind, path in paths.items():
        content = makers[kind](path)
        if content is None:
            warnings.warn(f"{path} is not written, since it has nothing to show", stacklevel=4)
        else:
            files.write(path, content, force=force)
            written[kind] = str(path)
    return written


def _graph_plot(plan: Plan, runs: pd.DataFrame, look: Look, kind: str) -> bytes | None:
    """Draws each agent's mean regret over its mean regret alone, where 0 over 0 is 1."""
    by_agent = {
        point: np.mean(rows.regret_by_agent.tolist(), axis=0)
        for point, rows in zip(plan.points, results.points(runs), strict=True)
        if (rows.status == "ok").all()
    }
    panels = []
    for point, alone in _compared(plan):
        if point in by_agent and alone in by_agent:
            own, base = by_agent[point], by_agent[alone]
            with np.errstate(divide="ignore", invalid="ignore"):
                shares = np.where(own == base, 1.0, own / base)
            with warnings.catch_warnings(action="ignore"), point.scenario.made() as env:
                network = env.unwrapped.network
            panels.append((curves.name(point.policy, point.labels, look), network, shares))
    if not panels:
        return None
    return heat_maps.agent_shares(panels, plan.title, str(plan.alone), look, kind)


def _compared(plan: Plan) -> list[tuple[Point, Point]]:
    """Pairs each point of another policy with playing alone there."""
    alone = [point for point in plan.points if point.policy == plan.alone]
    return [
        (point, base)
        for point in plan.points
        for base in alone
        if point.policy != plan.alone and base.labels.items() <= point.labels.items()
    ]


def _format(path: Path) -> str:
    return path.suffix[1:].lower()
