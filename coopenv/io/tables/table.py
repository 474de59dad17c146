"""A table's cells, from a file or a DataFrame. They keep their lines, for errors to point to."""

import difflib
import os
import warnings
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from coopenv.io.files import check_limits, decode, read_bytes
from coopenv.io.names import clean, fold, shown
from coopenv.io.sheets import SPACES, ZIP, Row, Sheet, filled, text_sheet, workbook_sheet


@dataclass(frozen=True, eq=False)
class Table:
    """Cells that are not yet read.

    Attributes:
        source: the file's name, or the argument's.
        origin: what a row is called.
        frame: the cells by line or row, under their clean headers; "" where a column has none.
        semicolons: whether semicolons part the cells, as they do where "1.234" means 1234.
        row_label: the name of a DataFrame's index, if that differs in every row.
    """

    source: str
    origin: str
    frame: Any
    semicolons: bool = False
    row_label: str | None = None

    @classmethod
    def of(cls, frame: Any, source: str) -> "Table":
        """Makes a table from a DataFrame or a dict of columns. Named index levels are columns."""
        import pandas as pd

        if isinstance(frame, Table):
            return frame
        if not isinstance(frame, pd.DataFrame | Mapping):
            hint = "; TableProblem.read takes files" if isinstance(frame, str | os.PathLike) else ""
            raise ValueError(f"{source} must be a DataFrame; got {type(frame).__name__}{hint}")
        frame = pd.DataFrame(frame)
        levels = [name for name in frame.index.names if name not in [None, *frame.columns]]
        label = clean(levels[0]) if frame.index.nlevels == len(levels) == 1 else None
        label = label if frame.index.is_unique else None
        if levels:
            frame = frame.reset_index(levels)
        frame = frame.dropna(how="all").set_axis(list(map(clean, frame.columns)), axis=1)
        return cls(source, f"{source}, row", frame, row_label=label)

    def find(self, name: Any) -> int:
        """Returns the position of the one column with this name, in any case or spacing."""
        return _position(name, list(self.frame.columns), self.source)

    def column(self, position: int, kinds: str, read: Callable[[Any], str] = clean) -> "Column":
        """Returns a column as text, unless its dtype is of these kinds, as NumPy spells them."""
        import pandas as pd

        cells = self.frame.iloc[:, position]
        if cells.dtype.kind in kinds:
            return Column(self, cells)
        try:
            codes, distinct = pd.factorize(cells)
        except TypeError:
            raise ValueError(
                f"The column {cells.name!r} holds lists or arrays; give each number its own column"
            ) from None
        distinct = list(distinct)
        # Missing cells have the code -1, and so get the last text.
        texts = [*map(read, distinct), ""]
        stored = frozenset(texts[i] for i, cell in enumerate(distinct) if not isinstance(cell, str))
        merged, categories = pd.factorize(pd.Index(texts, dtype=object))
        values = pd.Categorical.from_codes(merged[codes], categories)
        return Column(self, pd.Series(values, cells.index, name=cells.name), True, stored)


@dataclass(frozen=True, eq=False)
class Column:
    """One column of a table.

    Attributes:
        cells: a Series by line or row. Text is held as categories, and "" is a blank.
        is_text: whether the cells are text, and not a DataFrame's numbers or times.
        stored: the texts that were numbers at the source, and so have a decimal point.
    """

    table: Table
    cells: Any
    is_text: bool = False
    stored: frozenset[str] = frozenset()

    @property
    def name(self) -> str:
        """The header."""
        return str(self.cells.name)

    @cached_property
    def texts(self) -> list[str]:
        """The distinct texts, in order of appearance."""
        return list(self.cells.unique().astype(object)) if self.is_text else []

    def cell(self, value: Any, unlike: str | None = None) -> str:
        """Names the first cell with this value, and that of another value which it is unlike."""
        origin = self.table.origin
        line = (self.cells.isna() if value is None else self.cells.eq(value)).idxmax()
        holds = "is empty" if value in ("", None) else f"holds {str(value)[:60]!r}"
        if unlike is not None:
            holds += f", but {origin} {self.cells.eq(unlike).idxmax()} has {unlike!r}"
        return f"{origin} {line}: the column {self.name!r} {holds}"


def read_table(
    path: Path,
    wanted: Sequence[str],
    sheet: str | None,
    *,
    unwanted: str | None = None,
    delimiter: str | None = None,
    encoding: str | None = None,
) -> Table:
    """Reads the table whose header names the `wanted` columns.

    A table of contexts is not sought on a worksheet with the `unwanted` column, the rewards.
    """

    def lacking(row: Row) -> int:
        """Counts the wanted columns that a row does not name. One cell alone is no header."""
        return len(set(map(fold, wanted)) - set(map(fold, row))) + (filled(row) < 2)

    def marks_sheet(row: Row) -> bool:
        return not lacking(row) and (unwanted is None or fold(unwanted) not in map(fold, row))

    def fit(delimiter: str, rows: list[Row]) -> tuple[int, ...]:
        widths = Counter(len(row) for row in rows if len(row) > 1)
        fewest = min(map(lacking, rows), default=0)
        return -fewest, delimiter != SPACES, max(widths.values(), default=0)

    data = read_bytes(path)
    keyword = "sheet" if unwanted is None else "context_sheet"
    if data.startswith(ZIP):
        found = workbook_sheet(data, str(path), sheet, marks_sheet, keyword)
    elif sheet is not None:
        raise ValueError(f"`{keyword}` is for .xlsx workbooks, and {path} is none")
    else:
        found = text_sheet(decode(data, str(path), encoding), str(path), delimiter, fit)
    if not found.rows:
        raise ValueError(f"{path} is empty")
    head = found.head
    line = min(head, key=lambda line: (lacking(head[line]), -filled(head[line])))
    place = f"{found.origin} {line}: the likeliest header"
    for name in wanted:
        _position(name, list(map(clean, head[line])), place)
    if filled(head[line]) < 2:
        raise ValueError(f"{place} has only one column")
    return _table(found.below(line), head[line], line)


def _table(body: Sheet, header: Row, header_line: int) -> Table:
    import pandas as pd

    _drop_notes(body)
    if body.delimiter:
        _check_widths(body, header, header_line)
    rows = [header, *body.rows.values()]
    width = max(map(len, rows))
    check_limits(body.source, cells=len(rows) * width)
    names, *cells = (
        row if len(row) == width else [*row, *[""] * (width - len(row))] for row in rows
    )
    frame = pd.DataFrame(cells, list(body.rows), list(map(clean, names)), dtype=object)
    return Table(body.source, body.origin, frame, semicolons=body.delimiter == ";")


def _drop_notes(body: Sheet) -> None:
    """Deletes comments, and lone cells at the end below an empty row."""
    rows = body.rows
    for line in [line for line, row in rows.items() if str(row[0])[:1] == "#" and filled(row) == 1]:
        del rows[line]
    last = next((line for line in reversed(rows) if filled(rows[line]) > 1), None)
    footer = [line for line in rows if last is not None and line > last]
    if footer and footer[0] - 1 != last:
        notice = body.error(footer[0], "is taken for a note below the table")
        warnings.warn(str(notice), stacklevel=2)
        for line in footer:
            del rows[line]


def _check_widths(body: Sheet, header: Row, header_line: int) -> None:
    """Refuses a row whose cells may have slipped into their neighbours' columns."""
    width = len(header)
    # A comma is so common inside a cell that even a column with no header must stay empty.
    while body.delimiter == "," and not header[width - 1].strip():
        width -= 1
    # A row may stop short of columns that others leave empty too, such as one for remarks.
    whole = filled([row[width - 1] for row in body.rows.values() if len(row) >= width])
    may_be_short = body.delimiter != SPACES and 2 * whole <= len(body.rows)
    for line, row in body.rows.items():
        if (len(row) > width and filled(row[width:])) or (len(row) < width and not may_be_short):
            raise body.error(
                line,
                f"has {len(row)} cells, but the header in line {header_line} has {width}. Fill in "
                f"what is missing, and put quotes around any cell that holds {body.delimiter!r}.",
            )


def _position(name: Any, headers: list[str], source: str) -> int:
    folded = fold(name)
    alike = [i for i, header in enumerate(headers) if fold(header) == folded]
    found = [i for i in alike if headers[i] == clean(name)] or alike
    if len(found) > 1:
        raise ValueError(
            f"{source}: columns {found[0] + 1} and {found[1] + 1} are both called {name!r}. "
            "Rename one."
        )
    if not found:
        nearest = difflib.get_close_matches(clean(name), headers, n=1, cutoff=0.5)
        hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
        raise ValueError(f"{source} has no column {name!r}.{hint} It has {shown(headers, 30)}.")
    return found[0]
