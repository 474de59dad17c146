"""The colour, dashes and marker of each line. A baseline has the same in every picture."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

# Each is the lengths of ink and gap in turn, in line widths.
DASHES: tuple[tuple[float, ...], ...] = ((), (4, 1.5), (1, 1.2), (5, 1.5, 1, 1.5), (10, 2))
_SOLID, _DASHED, _DOTTED, _DASH_DOT, _LONG = DASHES
# These are matplotlib's names.
MARKERS = "os^Dv<>PX"

_T = TypeVar("_T")


@dataclass(frozen=True)
class LineStyle:
    """How a line is drawn: its colour as `#rrggbb`, one of `DASHES` and an index into `MARKERS`."""

    colour: str
    dashes: tuple[float, ...]
    marker: int


# Those that are most often drawn together have Okabe and Ito's colours, which colour-blind readers
# can tell apart. Near colours differ in both dashes and marker.
_BASELINES = {
    "coop-kernel-ucb": ("#0072B2", _SOLID, "o"),
    "naive-averaging-ucb": ("#D55E00", _DASH_DOT, "s"),
    "kernel-ucb": ("#000000", _DOTTED, "^"),
    "eager-kernel-ucb": ("#009E73", _DASHED, "P"),
    "fitted-kernel-ucb": ("#CC79A7", _LONG, "v"),
    "adaptive-kernel-ucb": ("#E69F00", _DASHED, "<"),
    "triggered-kernel-ucb": ("#56B4E9", _DASH_DOT, ">"),
    "coop-kernel-ts": ("#7B3FBF", _DASHED, "X"),
    "coop-kernel-ucb-subsampled": ("#8C510A", _LONG, "X"),
    "centralised-kernel-ucb": ("#555555", _DASHED, "o"),
    "greedy": ("#999933", _DOTTED, "v"),
    "random": ("#A0A0A0", _DASH_DOT, "X"),
    "dist-kernel-ucb": ("#1B5E20", _DASH_DOT, "<"),
    "ucb1": ("#332288", _DASH_DOT, "v"),
    "naive-averaging-ucb1": ("#FF8A80", _DOTTED, ">"),
    "dis-lin-ucb": ("#882255", _DOTTED, "P"),
    "gossip-ucb": ("#00CFC1", _DOTTED, "s"),
    "club": ("#66C21F", _SOLID, "^"),
    "async-lin-ucb": ("#3D5AFE", _DOTTED, "<"),
    "sync-kernel-ucb": ("#005F66", _LONG, "s"),
    "nystrom-kernel-ucb": ("#C43BD9", _DASH_DOT, "o"),
}
# The first policy that is no baseline is a solid red line with diamonds. No baseline has either.
_FIRST_OTHER = LineStyle("#E6002E", _SOLID, MARKERS.index("D"))
_COLOURS = [colour for colour, _, _ in _BASELINES.values()]


def line_styles(names: Iterable[str]) -> dict[str, LineStyle]:
    """Returns a style for each name on a chart: a baseline's own, or the least like the others."""
    names = list(dict.fromkeys(names))
    styles = {
        name: LineStyle(colour, dashes, MARKERS.index(marker))
        for name, (colour, dashes, marker) in _BASELINES.items()
        if name in names
    }
    others = [name for name in names if name not in styles]
    for index, name in enumerate(others):
        styles[name] = _least_like(list(styles.values())) if index else _FIRST_OTHER
    return {name: styles[name] for name in names}


def _least_like(taken: Sequence[LineStyle]) -> LineStyle:
    """Returns the colour farthest from those taken, with dashes and a marker unlike near ones."""
    colour = max(_COLOURS, key=lambda c: sorted(_distance(c, style.colour) for style in taken))
    nearest_first = sorted(taken, key=lambda style: _distance(colour, style.colour))
    dashes = _last_used(DASHES, [style.dashes for style in nearest_first])
    marker = _last_used(range(len(MARKERS)), [style.marker for style in nearest_first])
    return LineStyle(colour, dashes, marker)


def _last_used(options: Sequence[_T], uses: list[_T]) -> _T:
    """Returns the first option that is unused, or else the one whose first use comes last."""
    return max(options, key=lambda option: uses.index(option) if option in uses else len(uses))


def _distance(one: str, other: str) -> float:
    """Returns the distance of two colours in red, green and blue."""
    return math.dist(bytes.fromhex(one[1:]), bytes.fromhex(other[1:]))
