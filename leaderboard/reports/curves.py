"""A sweep's plot: a metric against rounds, against what was varied, or against another metric."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

import baselines
from leaderboard.experiments import results
from leaderboard.experiments.plan import distinct
from leaderboard.experiments.results import REGRETS, TRAFFIC, title_of
from leaderboard.reports.figures import Look, legend, letters_across
from leaderboard.reports.styles import DASHES, MARKERS, LineStyle, line_styles

# These grow from 0 round by round. All but the last are sums over the agents too.
_SUMS = ("regret", *TRAFFIC, "worst_agent")
# Values that span more than this factor get a logarithmic axis.
_LOG_SPAN = 30
# Points of a line that are nearer than this share of the axes get one note between them.
_NOTE_ROOM = 0.04
_IN_FULL = "{x:z,.10g}"


@dataclass(frozen=True)
class _Line:
    """The rows of `means` on one line, and matplotlib's keywords for it."""

    means: pd.DataFrame
    style: dict[str, Any]

    def varies(self, axis: str | None) -> bool:
        return axis in self.means.point.iloc[0]


def plot(runs: pd.DataFrame, look: Look, kind: str) -> bytes | None:
    """Returns the picture's file, or None if no point has a value to show."""
    shown = runs.attrs
    metric, beside, by_round = shown["metric"], shown["beside"], shown["by_round"]
    axis = None if by_round else shown["axis"]
    points = results.points(runs)
    means = results.means(runs)
    per_agent = look.per_agent and metric in _SUMS[:-1]
    means["divisor"] = means.agents if per_agent else 1
    means["y"] = means.value / means.divisor
    means["y_margin"] = means.value_margin / means.divisor
    if by_round:
        means = means[means.y.notna() | (means.value_note != "")]
    else:
        means = means.dropna(subset=["y", "against"] if beside else ["y"])
    if means.empty:
        return None
    others = means.point.map(lambda point: str([i for i in point.items() if i[0] != axis]))
    groups = [group for _, group in means.groupby(["policy", others], sort=False)]
    styles = _styles([group.policy.iloc[0] for group in groups], shown["targets"])
    lines = list(map(_Line, groups, styles))

    def draw(figure: Figure) -> None:
        axes = figure.add_subplot()
        if look.log:
            axes.set_yscale("log", nonpositive="mask")
        if by_round:
            handles = _against_rounds(axes, lines, points, metric)
            xlabel = "round"
        elif beside is not None:
            handles = _against_metric(axes, lines, beside, axis, look)
            xlabel = title_of(beside)
            if beside in TRAFFIC and xlabel not in look.labels:
                xlabel += " in an episode"
        else:
            handles = _against_values(axes, lines, axis, shown["axes"][axis], look)
            xlabel = str(axis)
        axes.set_xlabel(look.text(xlabel, look.xlabel))
        axes.set_ylabel(look.text(y_title(metric, per_agent), look.ylabel))
        # A task's own `outcome` can make regret negative.
        is_negative = any((np.asarray(handle.get_ydata()) < 0).any() for handle in handles)
        _tick_y(axes, from_zero=metric in (*REGRETS, *TRAFFIC) and not is_negative)
        legend(figure, handles, [_label(line, axis, beside, look) for line in lines])

    seeds = len(shown["seeds"])
    note = "one seed" if seeds == 1 else f"mean and 95% interval over {seeds} seeds"
    return look.picture(draw, kind, f"{shown['title']}: {note}", (8, 4.6))


def y_title(metric: str, per_agent: bool) -> str:
    """Returns the y axis's own label."""
    if not per_agent or metric not in _SUMS[:-1]:
        return title_of(metric)
    return f"{title_of(metric).removeprefix('group ')} per agent"


def name(policy: str, point: dict[str, str], look: Look) -> str:
    """Returns a policy and its varied values, for matplotlib."""
    values = [f"{look.text(axis)}={look.text(label)}" for axis, label in point.items()]
    return ", ".join([look.text(policy), *values])


def _label(line: _Line, axis: str | None, beside: str | None, look: Look) -> str:
    """Returns a line's name, and says if its means leave out any values."""
    first = line.means.iloc[0]
    label = name(first.policy, {n: v for n, v in first.point.items() if n != axis}, look)
    if beside is not None and line.varies(axis):
        label += f", by {look.text(str(axis))}"
    notes = {*line.means.value_note, *line.means.get("against_note", [])} - {""}
    if len(notes) == len(line.means) == 1 and pd.notna(first.y):
        return f"{label} ({notes.pop()})"
    return f"{label} (with gaps)" if notes else label


def _styles(policies: Sequence[str], targets: dict[str, str]) -> list[dict[str, Any]]:
    """Returns the keywords of each line, given its policy.

    Where several policies have a few lines each, a policy keeps its colour, and the rest changes.
    """
    # A baseline keeps its look under another name or setting.
    names = list(dict.fromkeys(policies))
    known = [targets[n] if targets[n] in baselines.policy_ids() else f"{n} " for n in names]
    key_of = dict(zip(names, distinct(known), strict=True))
    keys = [key_of[policy] for policy in policies]
    counts = Counter(keys)
    several = [count for count in counts.values() if count > 1]
    if len(several) < 2 or max(several) > len(DASHES):
        keys = distinct(keys)
        counts = Counter(keys)
    own = line_styles(keys)
    styles = []
    for index, key in enumerate(keys):
        style = own[key]
        if counts[key] > 1:
            turn = keys[:index].count(key)
            style = LineStyle(style.colour, DASHES[turn], (style.marker + turn) % len(MARKERS))
        styles.append(_keywords(style, index))
    return styles


def _keywords(style: LineStyle, index: int) -> dict[str, Any]:
    """Returns how to draw the index-th line. The cycle of the user's own style comes first."""
    cycle = mpl.rcParams["axes.prop_cycle"]
    is_theirs = cycle != mpl.rcParamsDefault["axes.prop_cycle"]
    # A short cycle repeats, so its lines take the dashes in turn.
    dashes = DASHES[index % len(DASHES)] if is_theirs else style.dashes
    keywords = {
        "color": style.colour,
        "linestyle": (0, dashes) if dashes else "-",
        "marker": MARKERS[style.marker],
    }
    return keywords | list(cycle)[index % len(cycle)] if is_theirs else keywords


# The three kinds of x axis. Each draws the lines, and returns their handles for the legend.


def _against_rounds(
    axes: Axes, lines: Sequence[_Line], points: Sequence[pd.DataFrame], metric: str
) -> list[Any]:
    axes.margins(x=0.01)
    axes.locator_params(axis="x", integer=True)
    handles = []
    for index, line in enumerate(lines):
        curves = results.curves(points[line.means.index[0]], metric) / line.means.divisor.iloc[0]
        if metric in _SUMS:
            curves.loc[0] = 0.0
            curves = curves.sort_index()
        mean, margin = np.transpose([results.mean_and_margin(row) for row in curves.to_numpy()])
        band: Any = {"color": line.style["color"], "alpha": 0.15, "linewidth": 0}
        axes.fill_between(curves.index, mean - margin, mean + margin, **band)
        # Each line has its markers at other rounds, so that equal lines do not hide one another.
        step = max(1, len(curves) // 5)
        marked: Any = slice(step - 1 - index * step // len(lines), None, step)
        if np.isnan(mean).any():  # A value between two gaps has no line to be seen by.
            marked = None
        handles += axes.plot(curves.index, mean, markevery=marked, **line.style)
    return handles


def _against_values(
    axes: Axes, lines: Sequence[_Line], axis: Any, values: dict[str, Any], look: Look
) -> list[Any]:
    numeric = all(type(value) in (int, float) for value in values.values())
    x_of = values if numeric else {label: index for index, label in enumerate(values)}
    if numeric:
        _scale_x(axes, list(values.values()))
    if not numeric or len(values) <= 10:
        labels = [look.text(label) for label in values]
        crowded = len("".join(labels)) > 0.55 * letters_across(axes.figure)
        tilt: Any = {"rotation": 30, "ha": "right"} if crowded else {}
        axes.set_xticks(list(x_of.values()), labels, **tilt)
    handles = []
    for line in lines:
        if line.varies(axis):
            handles.append(_draw(axes, line, [x_of[point[axis]] for point in line.means.point]))
        else:  # A policy without this parameter is a level to compare with.
            _shade_level(axes, line)
            style: Any = line.style | {"marker": ""}
            handles.append(axes.axhline(line.means.y.iloc[0], **style))
    return handles


def _against_metric(
    axes: Axes, lines: Sequence[_Line], beside: str, axis: str | None, look: Look
) -> list[Any]:
    axes.margins(0.08)
    _scale_x(axes, [x for line in lines for x in line.means.against])
    if axes.get_xscale() == "linear":
        axes.locator_params(axis="x", nbins=6)
    axes.xaxis.set_major_formatter(ticker.EngFormatter(sep="") if beside in TRAFFIC else _IN_FULL)
    handles = []
    for line in lines:
        if axis is not None and not line.varies(axis):
            _shade_level(axes, line)
        margins = None if beside in TRAFFIC else line.means.against_margin
        handles.append(_draw(axes, line, line.means.against, margins))
    axes.autoscale_view()
    for line in lines:
        if line.varies(axis):
            _note_values(axes, line, [look.text(point[axis]) for point in line.means.point])
    return handles


def _draw(axes: Axes, line: _Line, x: Any, x_margins: Any = None) -> Any:
    """Draws a line's means with their error bars, from left to right."""
    if line.means.y_margin.notna().any():
        bars: Any = {"fmt": "none", "elinewidth": 1, "capsize": 2, "ecolor": line.style["color"]}
        axes.errorbar(x, line.means.y, line.means.y_margin, x_margins, **bars)
    in_order = line.means.assign(x=x).sort_values("x", kind="stable")
    (handle,) = axes.plot(in_order.x, in_order.y, **line.style)
    if len(in_order) == 1:
        handle.set_linestyle("")
    return handle


def _shade_level(axes: Axes, line: _Line) -> None:
    """Shades the interval of a line of one point across the axes."""
    mean, margin = line.means.y.iloc[0], line.means.y_margin.iloc[0]
    if pd.notna(margin):
        axes.axhspan(mean - margin, mean + margin, color=line.style["color"], alpha=0.12)


def _note_values(axes: Axes, line: _Line, labels: Sequence[str]) -> None:
    """Writes each point's varied value beside it."""
    to_share = (axes.transScale + axes.transLimits).transform
    notes: dict[tuple[float, float], list[str]] = {}
    for x, y, label in zip(line.means.against, line.means.y, labels, strict=True):
        near = (spot for spot in notes if math.dist(to_share(spot), to_share((x, y))) < _NOTE_ROOM)
        notes.setdefault(next(near, (x, y)), []).append(label)
    style: Any = {"textcoords": "offset points", "size": "small", "color": line.style["color"]}
    for spot, texts in notes.items():
        axes.annotate(", ".join(texts), spot, (4, 5), **style)


def _scale_x(axes: Axes, values: Sequence[float]) -> None:
    """Makes the x axis logarithmic if the values call for it, with a place for any zero."""
    least = min((value for value in values if value), default=0)
    most = max(values)
    if not 0 < _LOG_SPAN * least < most:
        return
    if 0 in values:
        linear = 10.0 ** math.floor(math.log10(least))
        axes.set_xscale("symlog", linthresh=linear, linscale=0.7)
        # Matplotlib would put a tick so near to 0 that their labels overlap.
        decades = linear * 10 ** np.arange(math.log10(most / linear) + 1)
        axes.xaxis.set_major_locator(ticker.FixedLocator([0, *decades], nbins=8))
        axes.set_xlim(-0.35 * linear, most * (most / linear) ** 0.08)
    else:
        axes.set_xscale("log")
    axes.xaxis.set_minor_locator(ticker.NullLocator())


def _tick_y(axes: Axes, *, from_zero: bool) -> None:
    bottom, top = axes.get_ylim()
    if axes.get_yscale() == "log":
        axes.yaxis.set_minor_formatter(ticker.NullFormatter())
        if top < 5 * bottom:  # There are too few powers of ten to read it by.
            axes.yaxis.set_major_locator(ticker.AutoLocator())
        elif top < 300 * bottom:
            axes.yaxis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5)))
    elif from_zero:
        axes.set_ylim(bottom=0)
    axes.yaxis.set_major_formatter(_IN_FULL)
