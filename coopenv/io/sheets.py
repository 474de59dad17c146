"""From text or a workbook to rows of cells.

The csv module splits the text, since pandas tells neither a row's line nor whether it was short.
"""

import csv
import io
import re
import warnings
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from typing import Any, TypeAlias

from coopenv import checks
from coopenv.io.files import check_limits
from coopenv.io.names import shown
from coopenv.io.readings import agreed

# A row's cells are text, or whatever a workbook stores.
Row: TypeAlias = Sequence[Any]
HeaderTest: TypeAlias = Callable[[Row], object]
# Given a delimiter and the rows that it makes, this says how well it fits; more is better.
Fit: TypeAlias = Callable[[str, list[Row]], tuple[int, ...]]

# The header and the delimiter are sought in this many rows.
HEAD_ROWS = 200
SPACES = " "
# A cell seldom holds one of the first, and often one of the last.
DELIMITERS = "\t;|," + SPACES
ZIP = b"PK\x03\x04"
_EXCEL_HINT = re.compile(r'\A"?sep=(.)"?[^\w\n]*$', re.MULTILINE | re.IGNORECASE)


@dataclass(frozen=True)
class Sheet:
    """The rows that hold anything, by line, of a text file or (with no delimiter) a worksheet."""

    source: str
    rows: dict[int, Row]
    delimiter: str | None

    @property
    def origin(self) -> str:
        """What comes before a row's number in a message."""
        return f"{self.source}, {'line' if self.delimiter else 'row'}"

    @property
    def head(self) -> dict[int, Row]:
        """The first rows."""
        return dict(islice(self.rows.items(), HEAD_ROWS))

    def error(self, line: int, complaint: str) -> ValueError:
        """Returns an error that names the line and shows its cells."""
        text = (self.delimiter or ", ").join(map(str, self.rows[line]))
        return ValueError(f"{self.origin} {line}: {text[:80]!r} {complaint}")

    def header_line(self, is_header: HeaderTest) -> int:
        """Returns the line of the header, which may lie below a title, or 0."""
        found = [line for line, row in self.head.items() if is_header(row)]
        # A title may happen to name some columns, but the header names the most.
        return max(found, key=lambda line: filled(self.rows[line]), default=0)

    def below(self, header: int) -> "Sheet":
        """Returns the rows below a line, less its repeats, as files joined end to end have."""
        names = self.rows.get(header)
        rows = {line: row for line, row in self.rows.items() if line > header and row != names}
        return Sheet(self.source, rows, self.delimiter)


def filled(row: Row) -> int:
    """Returns how many of the cells hold something."""
    return sum(1 for cell in row if str(cell).strip())


def split(line: str, delimiter: str) -> list[str]:
    """Returns the cells of one line. Double quotes protect a cell."""
    if delimiter == SPACES and '"' not in line:
        return line.split()
    return list(next(_reader([line[: csv.field_size_limit() - 1]], delimiter)))


def text_sheet(
    text: str,
    source: str,
    delimiter: str | None,
    fit: Fit,
    protect: Callable[[str, str], str] = lambda text, delimiter: text,
) -> Sheet:
    """Splits text into rows, at the given delimiter or at the one that fits.

    `protect(text, delimiter)` may put quotes around cells that the file leaves bare.
    """
    if delimiter is not None and not (isinstance(delimiter, str) and len(delimiter) == 1):
        raise ValueError(f"delimiter must be one character, such as ';'; got {delimiter!r}")
    if hint := _EXCEL_HINT.match(text):
        text = text[hint.end() :]
        delimiter = delimiter or hint[1]
    delimiter = delimiter or _delimiter(text.split("\n"), source, fit, protect)
    check_limits(source, cells=text.count("\n") + text.count(delimiter))
    lines = protect(text, delimiter).split("\n")
    return Sheet(source, dict(_text_rows(lines, source, delimiter)), delimiter)


def _delimiter(lines: list[str], source: str, fit: Fit, protect: Callable[[str, str], str]) -> str:
    sample = [line for line in lines if line.strip()]
    del sample[HEAD_ROWS:-HEAD_ROWS]
    rows: dict[str, list[Row]] = {
        mark: [split(protect(line, mark), mark) for line in sample] for mark in DELIMITERS
    }
    fits = {mark: fit(mark, rows[mark]) for mark in DELIMITERS}
    best = [mark for mark in DELIMITERS if fits[mark] == max(fits.values())]
    readings = {mark: [repr([*map(str.strip, row)]) for row in rows[mark]] for mark in best}

    def cell(i: int) -> str:
        return f"{source}, line {lines.index(sample[i]) + 1} is {sample[i][:80]!r}"

    return agreed(readings, "delimiter", cell)


def _reader(lines: Iterable[str], delimiter: str) -> Any:
    if delimiter == SPACES:
        lines = (" ".join(line.split()) for line in lines)
    return csv.reader((line + "\n" for line in lines), delimiter=delimiter, skipinitialspace=True)


def _text_rows(lines: list[str], source: str, delimiter: str) -> Iterator[tuple[int, Row]]:
    reader = _reader(lines, delimiter)
    shared = lru_cache(maxsize=2**16)(str)  # Equal cells share one string, which saves memory.
    start = 0
    try:
        for cells in reader:
            # Lines that a quote has joined must be one row with a wrapped cell, not several rows.
            if reader.line_num > start + 1:
                joined = lines[start : reader.line_num]
                whole = all(line.count(delimiter) >= max(len(cells) - 1, 1) for line in joined)
                if whole or "".join(joined).count('"') % 2:
                    raise csv.Error("a quote opens here and is not closed")
            if "".join(cells).strip():
                yield start + 1, tuple(map(shared, cells))
            start = reader.line_num
    except csv.Error as error:
        raise ValueError(
            f'{source}, line {start + 1}: {error}, in {lines[start][:80]!r}. Look for a stray ".'
        ) from None


def workbook_sheet(
    data: bytes, source: str, name: str | None, is_header: HeaderTest, keyword: str = "sheet"
) -> Sheet:
    """Returns the worksheet that `keyword` named; or the only one with the header, or in use."""
    import openpyxl  # pandas would pad a stray far cell to a vast frame.

    with _damage_reported(source):
        parts = zipfile.ZipFile(io.BytesIO(data)).infolist()
    # zipfile never unpacks more than a part's stated size, so the stated sizes can be trusted.
    check_limits(f"{source}, unpacked,", MiB=sum(part.file_size for part in parts) / 2**20)
    if not any(part.filename.startswith("xl/") for part in parts):
        raise ValueError(f"{source} is a zip archive, not a workbook. Unpack it first.")
    with _damage_reported(source):
        book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)

    def rows(title: str, at_most: int | None = None) -> dict[int, Row]:
        with _damage_reported(source):
            return dict(islice(_workbook_rows(book[title]), at_most))

    with closing(book):
        if name is None:
            visible = [page.title for page in book.worksheets if page.sheet_state == "visible"]
            heads = {title: head for title in visible if (head := rows(title, HEAD_ROWS))}
            fitting = [title for title in heads if any(map(is_header, heads[title].values()))]
            name, *others = fitting or heads or [book.sheetnames[0]]
            if others:
                titles = shown([name, *others])
                raise ValueError(f"{source} has the sheets {titles}. Choose one with `{keyword}`.")
        name = checks.known(keyword, name, [page.title for page in book.worksheets])
        return Sheet(f"{source}, sheet {name!r}", rows(name), None)


def _workbook_rows(page: Any) -> Iterator[tuple[int, Row]]:
    page.reset_dimensions()  # Some programs state a wrong size, and rows would be lost.
    num_cells = 0
    for number, values in enumerate(page.iter_rows(values_only=True), 1):
        num_cells += len(values)
        check_limits("it", lines=number, cells=num_cells)
        row = tuple("" if value is None else value for value in values)
        if filled(row):
            yield number, row


@contextmanager
def _damage_reported(source: str) -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore"):  # openpyxl warns of unknown styles.
            yield
    except Exception as error:  # A damaged workbook fails in zipfile, zlib, XML or openpyxl.
        raise ValueError(f"{source} is not a readable .xlsx workbook: {error}") from error
