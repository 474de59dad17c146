"""Regret as a share of playing alone, in colour: by entry and task, and by agent on the graph."""

import math
from collections.abc import Sequence
from typing import Any

import matplotlib as mpl
import matplotlib.style
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

import coopenv
from leaderboard.ranking.entries import Entry
from leaderboard.ranking.standings import standings_by_share
from leaderboard.ranking.suite import Suite
from leaderboard.reports import rankings
from leaderboard.reports.figures import Look, letters_across, plain_text, wrap

# The colours end at these factors either way, so that one disaster does not bleach the rest.
_ENTRY_SPAN, _AGENT_SPAN = 6, 16
_CELL_WIDTH, _CELL_HEIGHT = 0.54, 0.36  # Inches.
_MOST_NAMED_AGENTS = 40


def published_shares(suite: Suite, entries: Sequence[Entry]) -> bytes:
    """Returns the leaderboard's picture as a PNG file, in our style whatever the user's."""
    by_share, base = standings_by_share(suite, entries)
    # An entry that completed no track would be a row of gaps.
    on_a_track = by_share.name[by_share.board.isin(suite.tracks)]
    if not on_a_track.empty:
        by_share = by_share[by_share.name.isin(on_a_track)]
    with matplotlib.style.context("default"):
        return entry_shares(suite, by_share, base, Look(), "png")


def entry_shares(suite: Suite, by_share: pd.DataFrame, base: str, look: Look, kind: str) -> bytes:
    """Draws `standings_by_share`: a row for each entry, and a column for each task, by track."""
    ranked = set(by_share.board)
    tracks = {
        track: [task for task in tasks if task in ranked] for track, tasks in suite.tracks.items()
    }
    panels = {"": ["overall"]} | {track: tasks for track, tasks in tracks.items() if tasks}
    boards = [board for panel in panels.values() for board in panel]
    shares = rankings.by_board(by_share, by_share.share, boards)
    margins = rankings.by_board(by_share, by_share.share_margin, boards)
    references = set(by_share.name[~by_share.local])

    def draw(figure: Figure) -> None:
        widths = [len(panel) for panel in panels.values()]
        every_axes = figure.subplots(1, len(panels), sharey=True, width_ratios=widths)
        for axes, (track, panel) in zip(every_axes, panels.items(), strict=True):
            _draw_cells(axes, shares[panel].to_numpy(), margins[panel].to_numpy())
            headings = [look.text(board) for board in panel]
            tilt: Any = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"}
            axes.set_xticks(np.arange(len(panel)) + 0.5, headings, size="small", **tilt)
            axes.set_title(wrap(look.text(track), max(12, 6 * len(panel) + 1)), size="small")
        names = [look.text(n) + (" (ref)" if n in references else "") for n in shares.index]
        every_axes[0].set_yticks(np.arange(len(names)) + 0.5, [wrap(name, 34) for name in names])
        every_axes[0].tick_params(axis="y", labelsize="small")
        every_axes[0].set_ylim(len(names), 0)

    seeds = by_share.seeds.min()
    title = f"Regret on {suite.name} as a share of {rankings.base_name(base)}, "
    title += "on one seed" if seeds == 1 else f"with 95% intervals over {seeds} seeds"
    size = (max(7.0, 2.6 + _CELL_WIDTH * len(boards)), 1.8 + _CELL_HEIGHT * len(shares))
    return look.picture(draw, kind, title, size)


def _draw_cells(axes: Axes, shares: coopenv.FloatArray, margins: coopenv.FloatArray) -> None:
    fills = _colours(_ENTRY_SPAN).to_rgba(shares.clip(1 / _ENTRY_SPAN))
    fills[np.isnan(shares)] = 0  # A gap is transparent.
    axes.pcolormesh(fills, edgecolor="white", linewidth=1)
    for (row, column), share in np.ndenumerate(shares):
        ink = "white" if share < 0.35 or share > 3 else "black"
        style: Any = {"color": ink, "ha": "center", "va": "center"}
        figures = "-" if np.isnan(share) else f"{share:z.{1 if share >= 10 else 2}f}"
        margin = margins[row, column]
        if np.isnan(margin):
            axes.text(column + 0.5, row + 0.5, figures, size="small", **style)
        else:
            axes.text(column + 0.5, row + 0.38, figures, size="small", **style)
            axes.text(column + 0.5, row + 0.76, f"±{margin:.2f}", size="xx-small", **style)
    axes.grid(visible=False)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)


def agent_shares(
    panels: Sequence[tuple[str, coopenv.Network, coopenv.FloatArray]],
    title: str,
    alone: str,
    look: Look,
    kind: str,
) -> bytes:
    """Draws each panel's network under its heading, with the agents coloured by their shares."""
    every_share = np.concatenate([shares for _, _, shares in panels])
    widest = np.abs(np.log2(every_share.clip(1 / _AGENT_SPAN, _AGENT_SPAN))).max()
    octaves = max(1, math.ceil(widest))
    colours = _colours(2.0**octaves)
    columns = len(panels) if len(panels) <= 3 else math.ceil(math.sqrt(len(panels)))
    rows = math.ceil(len(panels) / columns)

    def draw(figure: Figure) -> None:
        every_axes = list(figure.subplots(rows, columns, squeeze=False).flat)
        width, height = figure.get_size_inches()
        side = 72 * min((width - 1) / columns, height / rows)  # In points.
        letters = max(16, letters_across(figure) // (columns + 1))
        for axes in every_axes:
            axes.set_axis_off()
        for axes, (heading, network, shares) in zip(every_axes, panels, strict=False):
            axes.set_title(wrap(heading, letters), size="medium")
            _draw_network(axes, network, colours.to_rgba(shares.clip(1 / _AGENT_SPAN)), side)
        ticks = [2.0**octave for octave in range(-octaves, octaves + 1)]
        bar = figure.colorbar(colours, ax=every_axes, shrink=0.75, aspect=25)
        bar.set_ticks(ticks, labels=[f"{tick:g}" for tick in ticks])
        bar.minorticks_off()
        bar.set_label(f"regret / {look.text(alone)}")

    title = f"{title}: each agent's mean regret as a share of playing alone"
    return look.picture(draw, kind, title, (4 * columns + 1.5, 4 * rows + 0.6))


def _draw_network(axes: Axes, network: coopenv.Network, fills: Any, side: float) -> None:
    xy = network.positions()
    ends = np.column_stack(network.adjacency().nonzero())
    edges = xy[ends[ends[:, 0] < ends[:, 1]]]
    axes.add_collection(LineCollection(list(edges), colors="0.75", linewidths=0.6, zorder=1))
    diameter = min(22, 0.3 * side / math.sqrt(len(xy)))
    x, y = xy.T
    axes.scatter(x, y, s=diameter**2, c=fills, edgecolors="0.25", linewidths=0.5, clip_on=False)
    axes.margins(0.08)
    axes.set_aspect("equal", adjustable="datalim")
    if len(xy) <= _MOST_NAMED_AGENTS and diameter > mpl.rcParams["font.size"]:
        below: Any = {"xytext": (0, -diameter / 2 - 1), "textcoords": "offset points", "va": "top"}
        for node, spot in zip(network.graph, xy, strict=True):
            axes.annotate(plain_text(str(node)), spot, ha="center", size="x-small", **below)


def _colours(span: float) -> ScalarMappable:
    """Returns the scale from blue at 1 / span, through white at 1, to red at span."""
    return ScalarMappable(LogNorm(1 / span, span, clip=True), "RdBu_r")
