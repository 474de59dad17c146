"""What all pictures share: the user's choices, the style, text, the legend and the file."""

import io
import re
import textwrap
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import matplotlib as mpl
from matplotlib.figure import Figure
from matplotlib.mathtext import MathTextParser

import coopenv
from leaderboard.reports import latex
from leaderboard.reports.labels import split_formulas
from leaderboard.reports.text import printable

# With no date and no version, the same runs give the same file.
FORMATS: dict[str, dict[str, Any]] = {
    "png": {"Software": "coopenv"},
    "svg": {"Date": None},
    "pdf": {"CreationDate": None},
}
# Publishers refuse Type 3 fonts, which are matplotlib's default; 42 is TrueType.
_ALWAYS = {"pdf.fonttype": 42, "svg.hashsalt": "coopenv", "text.parse_math": True}
# These hold only if the user has no style at all, since one that wants no grid cannot be told from
# one that does not mention it.
_OUR_STYLE = {
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e6e6e6",
    "figure.titlesize": 11,
    "legend.fontsize": 9,
    "legend.frameon": False,
    "legend.handlelength": 3.5,
    "lines.linewidth": 1.7,
    "lines.markersize": 5,
}
_STYLE_KEYS = ("axes.", "font.", "grid.", "legend.", "lines.", "xtick.", "ytick.")
# A figure of fewer inches across than this is for one column of a paper.
_NARROW = 5
_SMALL_PRINT = {
    "font.size": 8,
    "figure.titlesize": 8,
    "legend.fontsize": 7,
    "legend.columnspacing": 1,
    "legend.labelspacing": 0.3,
    "lines.linewidth": 1.3,
    "lines.markersize": 4,
}
# Matplotlib knows each of these LaTeX commands only by its other name.
_SYNONYMS = {"le": "leq", "ge": "geq", "gets": "leftarrow", "land": "wedge", "lor": "vee"}


@dataclass(frozen=True, kw_only=True)
class Look:
    """What a user chooses about a picture. `leaderboard.sweep` describes the keywords."""

    size: Sequence[float] | None = None
    title: str | None = None
    xlabel: str | None = None
    ylabel: str | None = None
    labels: Mapping[str, str] = field(default_factory=dict)
    per_agent: bool = False
    log: bool = False

    def __post_init__(self) -> None:
        if self.size is None:
            return
        if not isinstance(self.size, list | tuple) or len(self.size) != 2:
            raise ValueError(f"size is a width and a height, such as 3.3,2.5; got {self.size!r}")
        for side in self.size:
            coopenv.checks.number("size, in inches,", side, at_least=1, at_most=50)

    def text(self, name: str, label: str | None = None) -> str:
        """Returns for matplotlib this label, or else the name's label, or else the name."""
        if label is None:
            label = self.labels.get(name)
        return plain_text(name) if label is None else _with_formulas(str(label))

    def picture(
        self, draw: Callable[[Figure], None], kind: str, title: str, size: tuple[float, float]
    ) -> bytes:
        """Returns the file of what `draw` draws. The user's title and size replace those given."""
        with mpl.rc_context(self._style(size)):
            figure = Figure(layout="constrained")
            heading = self.text(title, self.title)
            if heading:
                figure.suptitle(wrap(heading, letters_across(figure)))
            draw(figure)
            buffer = io.BytesIO()
            figure.savefig(buffer, format=kind, metadata=FORMATS[kind])
        return buffer.getvalue()

    def _style(self, size: tuple[float, float]) -> Any:
        """Returns the settings of matplotlib that the user's own style leaves to us."""
        default = mpl.rcParamsDefault
        changed = {key for key in default if key != "backend" and mpl.rcParams[key] != default[key]}
        style: dict[str, Any] = {"savefig.dpi": 130, "figure.figsize": size}
        if not any(key.startswith(_STYLE_KEYS) for key in changed):
            style |= _OUR_STYLE
            if self.size is not None and (self.size[0] < _NARROW or self.size[1] < 3):
                style |= _SMALL_PRINT
        style = {key: value for key, value in style.items() if key not in changed}
        if self.size is not None:  # A tight box would give the file another size.
            style |= {"figure.figsize": self.size, "savefig.bbox": "standard"}
        return style | _ALWAYS


def legend(figure: Figure, lines: Sequence[Any], labels: Sequence[str]) -> None:
    """Adds a legend to the right of the axes, or below them if it would crowd them."""
    labels = [wrap(label, 34) for label in labels]
    longest = max(len(line) for label in labels for line in label.split("\n"))
    letters = letters_across(figure)
    if figure.get_figwidth() < _NARROW or longest > 0.45 * letters:
        columns = min(4, letters // (longest + 3))
        figure.legend(lines, labels, loc="outside lower center", ncols=max(1, columns))
    else:
        figure.legend(lines, labels, loc="outside right center")


def letters_across(figure: Any) -> int:
    """Returns about how many letters fit across the figure."""
    return int(figure.get_figwidth() * 112 / mpl.rcParams["font.size"])


def wrap(text: str, width: int) -> str:
    """Breaks text into lines, unless that could cut a formula or a LaTeX command."""
    if "$" in text or mpl.rcParams["text.usetex"]:
        return text
    return textwrap.fill(text, width)


def plain_text(words: str) -> str:
    """Returns text that matplotlib draws as it is."""
    if mpl.rcParams["text.usetex"]:
        return latex.text(words)
    return printable(words).replace("$", r"\$")


def _with_formulas(label: str) -> str:
    if mpl.rcParams["text.usetex"]:
        return latex.label(label)
    parts = split_formulas(label)
    return "".join(_formula(part) if i % 2 else plain_text(part) for i, part in enumerate(parts))


def _formula(source: str) -> str:
    """Returns a formula for matplotlib, which knows only a part of LaTeX's mathematics."""
    spelled = re.sub(r"(?<=\\)[A-Za-z]+", lambda name: _SYNONYMS.get(name[0], name[0]), source)
    try:
        MathTextParser("path").parse(f"${spelled}$")
    except ValueError:
        warnings.warn(
            f"Matplotlib cannot draw the formula ${source}$, so the picture shows it as text. "
            "Spell it another way, or set text.usetex in your matplotlib style.",
            stacklevel=2,
        )
        return plain_text(f"${source}$")
    return f"${spelled}$"
