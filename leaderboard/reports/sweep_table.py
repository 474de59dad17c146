"""A sweep as a paper's table: a row for each policy, and a column for each value."""

from collections.abc import Callable, Sequence
from typing import Any

from leaderboard.experiments.grid import Choice
from leaderboard.experiments.metrics import REGRETS, Metric
from leaderboard.experiments.sweep import Point, Sweep, grouped
from leaderboard.reports import old_latex as latex
from leaderboard.reports import rows
from leaderboard.reports.text import interval, seeds_phrase

# More columns of numbers than this fit across a page only in small type.
_ROOMY = 4
_Spell = Callable[[str], str]


def to_latex(
    sweep: Sweep, metric: Metric, beside: Metric | None, axis: str | None, spell: _Spell
) -> str:
    """Returns the table, with a column for each value of `axis`.

    With no axis, or where policies have values of their own, it has a row for each point, as the
    printed table does. `beside` is a second measure, and `spell` gives a name in LaTeX.
    """
    caption = f"{sweep.title}: {seeds_phrase(len(sweep.seeds))}.".removeprefix(": ")
    caption += " Bold: the least." if metric.name in REGRETS else ""
    if axis is None or not _is_shared(sweep, axis):
        layout = _by_point(sweep, metric, beside, spell)
    else:
        layout = _by_value(sweep, [metric, *filter(None, [beside])], axis, spell)
    return latex.table(caption, **layout)


def _by_point(sweep: Sweep, metric: Metric, beside: Metric | None, spell: _Spell) -> dict[str, Any]:
    """Lays out the printed table, less the CPU time, which no rerun repeats."""
    (headers, body), words = rows.table_rows(sweep, metric, beside, spell), 1 + len(sweep.grid)
    best, compact = _best(sweep.points, metric), len(headers) - 1 > _ROOMY + 1
    cells = [
        [
            *row[:words],
            _cell(row[words], bold=point in best, compact=compact),
            *(_cell(text, compact=compact) for text in row[words + 1 : -1]),
        ]
        for point, row in zip(sweep.points, body, strict=True)
    ]
    return {"headers": headers[:-1], "body": cells, "words": words, "compact": compact}


def _by_value(sweep: Sweep, measures: Sequence[Metric], axis: str, spell: _Spell) -> dict[str, Any]:
    """Lays out a column for each value. A policy without that parameter repeats its one result."""
    choices, others = sweep.grid[axis], [name for name in sweep.grid if name != axis]
    groups = [{c: _at(group, axis, c) for c in choices} for group in grouped(sweep.points, axis)]
    best = {choice: _best([group[choice] for group in groups], measures[0]) for choice in choices}
    compact, body = len(choices) + len(others) + len(measures) - 1 > _ROOMY, []
    for group in groups:
        first = group[choices[0]]
        names = [first.name, *(first.values[n].label if n in first.values else "" for n in others)]
        for i, measure in enumerate(measures):
            cells = [
                _cell(
                    rows.mean_text(point, measure), bold=not i and point in best[c], compact=compact
                )
                for c, point in group.items()
            ]
            title = [spell(measure.title)] if len(measures) > 1 else []
            body.append([*("" if i else spell(name) for name in names), *title, *cells])
    words = [*map(spell, ["policy", *others]), *[""] * (len(measures) - 1)]
    over = spell(axis) if len(measures) > 1 else f"{spell(measures[0].title)}, by {spell(axis)}"
    headers = [*words, *(spell(choice.label) for choice in choices)]
    return {"headers": headers, "body": body, "words": len(words), "over": over, "compact": compact}


def _is_shared(sweep: Sweep, axis: str) -> bool:
    """Returns whether every policy that is varied along the axis has all of its values."""
    varied = (group for group in grouped(sweep.points, axis) if axis in group[0].values)
    return all(len(group) == len(sweep.grid[axis]) for group in varied)


def _at(group: Sequence[Point], axis: str, choice: Choice) -> Point:
    return next(point for point in group if point.values.get(axis, choice) is choice)


def _best(points: Sequence[Point], metric: Metric) -> set[Point]:
    """Returns the points whose regret, as it is printed, is the least on their task.

    A diagnostic has no best, since nothing says whether more of it is better.
    """
    means = {p: e for p in points if metric.name in REGRETS and (e := metric.estimate(p))}
    best = set()
    for point, own in means.items():
        rivals = [e for other, e in means.items() if other.scenario is point.scenario]
        least = min(rivals, key=lambda estimate: estimate.mean)
        if len(rivals) > 1 and interval(own).split()[0] == interval(least).split()[0]:
            best.add(point)
    return best


def _cell(text: str, *, bold: bool = False, compact: bool = False) -> str:
    """Sets a printed cell, which is a word, or a number with perhaps a remark in brackets."""
    if not text or text[0].isalpha():
        return latex.text(text) or "--"
    figures, bracket, remark = text.partition(" (")
    return latex.number(figures, bold=bold, compact=compact) + latex.text(bracket + remark)
