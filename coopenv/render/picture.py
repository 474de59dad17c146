"""A frame as a matplotlib picture: the network and its messages, beside each agent's regret."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import LineCollection
from matplotlib.colors import LinearSegmentedColormap, to_rgba
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from numpy.typing import NDArray

from coopenv.arrays import FloatArray, IndexArray
from coopenv.render.frame import Frame

# 960 x 544 pixels: video codecs want multiples of 16.
INCHES, DPI = (12.0, 6.8), 80

_IDLE, _DOWN, _LIAR = "#c8c8c8", "#d62728", "#a020c0"
_LOAD = LinearSegmentedColormap.from_list("load", ["#8fc1e3", "#08306b"])
_REGRET = LinearSegmentedColormap.from_list("regret", ["#fff7e0", "#f59e42"])
# Beyond these, labels, arrows and further links would only hide one another.
_MAX_LABELS, _MAX_ARROWS, _MAX_LINKS = 40, 120, 20_000
# The same for the length of all links together, in widths of the network.
_MAX_INK = 500


def pixels(frame: Frame, points: FloatArray) -> NDArray[np.uint8]:
    """Returns the picture as (height, width, 3). It needs no display and leaves pyplot alone."""
    figure = Figure(figsize=INCHES, dpi=DPI)
    canvas = FigureCanvasAgg(figure)
    draw(figure, frame, points)
    canvas.draw()  # type: ignore[no-untyped-call]
    return np.array(canvas.buffer_rgba())[..., :3].copy()  # type: ignore[no-untyped-call]


def draw(figure: Figure, frame: Frame, points: FloatArray) -> None:
    """Replaces the figure's contents with the frame, with the agents at these points."""
    figure.clear()
    figure.text(0.02, 0.975, frame.headline(), va="top", fontsize=12, linespacing=1.5)
    network = figure.add_axes((0.02, 0.07, 0.63, 0.79))
    network.set_axis_off()
    network.set_aspect("equal", adjustable="datalim")
    caption = _draw_links(network, frame, points)
    _draw_agents(network, frame, points)
    _draw_regret(figure.add_axes((0.76, 0.09, 0.22, 0.77)), frame)

    key = {
        caption: Line2D([], [], color=_LOAD(0.6), linewidth=2),
        "link down": Line2D([], [], color=_DOWN, linestyle="--"),
        "silent agent": Line2D([], [], color="k", marker="s", fillstyle="none", linestyle=""),
    }
    if frame.asleep.any():
        key["asleep"] = Line2D([], [], marker="s", mfc=_IDLE, mec="k", linestyle="")
    if frame.lies.any():
        key["liar"] = Line2D([], [], color=_LIAR, marker="o", fillstyle="none", mew=2, ls="")
    figure.legend(key.values(), key, loc="lower left", ncols=len(key), frameon=False)


def _draw_links(axes: Axes, frame: Frame, points: FloatArray) -> str:
    """Draws the links and what crossed them, and returns the words that explain it."""
    drawn = _links_to_draw(points, frame.ends)
    segments, down = points[frame.ends[drawn]], frame.down[drawn]
    width = float(np.clip(20 / np.sqrt(len(segments) + 1), 0.1, 1.5))
    axes.add_collection(LineCollection(list(segments[~down]), colors=_IDLE, linewidths=width))
    failed = LineCollection(list(segments[down]), colors=_DOWN, lw=width, ls="--", zorder=2.5)
    axes.add_collection(failed)
    total = len(frame.ends)
    sampled = f"; {len(drawn):,} of {total:,} links drawn" if len(drawn) < total else ""
    if frame.load is None:
        return f"too many messages to trace{sampled}"

    load = frame.load[drawn]
    if len(points) <= _MAX_LABELS and total <= _MAX_ARROWS:
        _draw_arrows(axes, np.concatenate([segments, segments[:, ::-1]]), load.T.ravel())
    else:
        load = load.sum(axis=1)
        colours = _LOAD(load[load > 0] / load.max(initial=1))
        axes.add_collection(LineCollection(list(segments[load > 0]), colors=colours, lw=width))
    return f"messages that crossed (darkest: {load.max(initial=0):,}){sampled}"


def _links_to_draw(points: FloatArray, ends: IndexArray) -> IndexArray:
    """Returns all links, or as large a random sample as stays legible; the same in each frame."""
    order = np.random.default_rng(0).permutation(len(ends))[:_MAX_LINKS]
    lengths = np.linalg.norm(points[ends[order, 0]] - points[ends[order, 1]], axis=1)
    return order[: np.sum(np.cumsum(lengths) <= _MAX_INK * np.ptp(points, axis=0).max())]


def _draw_arrows(axes: Axes, segments: FloatArray, load: IndexArray) -> None:
    """Draws an arrow on the sender's half of each segment that carried something."""
    if load.any():
        start, end = segments[load > 0].transpose(1, 2, 0)
        colours = _LOAD(load[load > 0] / load.max())
        reach = 0.48 * (end - start)
        in_data_units: dict[str, Any] = {"angles": "xy", "scale_units": "xy", "scale": 1}
        axes.quiver(*start, *reach, color=colours, width=0.004, zorder=2, **in_data_units)


def _draw_agents(axes: Axes, frame: Frame, points: FloatArray) -> None:
    """Draws each agent in the colour of its regret, round if it spoke and square if not."""
    labelled = len(points) <= _MAX_LABELS
    size = 280 if labelled else max(3, 6000 / len(points))
    colours = _regret_colours(frame.regret)
    colours[frame.asleep] = to_rgba(_IDLE)
    x, y = points[frame.lies].T
    axes.scatter(x, y, 2.2 * size, _LIAR, zorder=2.8)
    for marker, which in (("o", ~frame.silent), ("s", frame.silent)):
        x, y = points[which].T
        edge = min(1.0, size / 100) * (2 if marker == "s" else 0.8)
        axes.scatter(x, y, size, colours[which], marker=marker, edgecolors="k", lw=edge, zorder=3)
    if labelled:
        for v, (x, y) in enumerate(points):
            axes.text(x, y, str(v), ha="center", va="center_baseline", fontsize=9, zorder=4)


def _draw_regret(axes: Axes, frame: Frame) -> None:
    """Draws a bar for each agent; for many, one outline of the bars in order of regret."""
    regret, count = frame.regret, len(frame.regret)
    if count <= _MAX_LABELS:
        axes.barh(range(count), regret, color=_regret_colours(regret), edgecolor="k", lw=0.4)
        names = (frame.label(v) for v in range(count))
        ticks = [name if name == str(v) else f"{name}  {v}" for v, name in enumerate(names)]
        axes.set_yticks(range(count), ticks, fontsize=9, parse_math=False)
    else:
        edges = np.arange(count + 1) - 0.5
        ranked = np.sort(regret)[::-1]
        axes.stairs(ranked, edges, orientation="horizontal", fill=True, color=_REGRET(1.0))
        axes.set_ylabel("agents, most regret first")
    axes.set(xlabel="regret so far", xlim=(0, 1.05 * regret.max() or 1), ylim=(count - 0.5, -0.5))
    axes.locator_params(axis="x", nbins=4)
    axes.spines[["top", "right"]].set_visible(False)


def _regret_colours(regret: FloatArray) -> FloatArray:
    return np.asarray(_REGRET(regret / (regret.max() or 1)))
