"""From a path to bytes and to text, within the limits on size."""

import gzip
import io
import re
import warnings
import zlib
from pathlib import Path

# Files are read whole, and networkx takes a few hundred bytes for an edge.
LIMITS = {
    "MiB": 256.0,
    "lines": 10_000_000,
    "cells": 50_000_000,
    "nodes": 2_000_000,
    "edges": 10_000_000,
}
_OLD_EXCEL = b"\xd0\xcf\x11\xe0"
_SAVE_AS_TEXT = (
    "Unpack it, save it as UTF-8 text, or pass `encoding='cp1250'`, 'utf-16-le' or such."
)


def check_limits(source: str, **counts: float) -> None:
    """Raises a ValueError if any count, named as in `LIMITS`, is past its limit."""
    for unit, count in counts.items():
        if count > LIMITS[unit]:
            raise ValueError(
                f"{source} is past the limit of {LIMITS[unit]:,.9g} {unit}. Use a part of it, or "
                "load it with pandas or networkx and pass the result."
            )


def read_bytes(path: Path) -> bytes:
    """Returns the file's contents, unpacked if they are gzipped, whatever its name says."""
    if path.is_dir():
        raise ValueError(f"{path} is a folder, not a file")
    too_many = int(LIMITS["MiB"] * 2**20) + 1
    with path.open("rb") as file:
        data = file.read(too_many)
    check_limits(str(path), MiB=len(data) / 2**20)
    if data.startswith(b"\x1f\x8b"):
        try:
            data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(too_many)
        except (OSError, EOFError, zlib.error) as error:
            raise ValueError(f"{path} is a damaged gzip file: {error}") from None
        check_limits(f"{path}, unpacked,", MiB=len(data) / 2**20)
    if not data:
        raise ValueError(f"{path} is empty")
    if data.startswith(_OLD_EXCEL):
        raise ValueError(f"{path} is an old or password-protected Excel file. Save it as .xlsx.")
    return data


def decode(data: bytes, source: str, encoding: str | None = None) -> str:
    """Returns the text, with "\\n" for every kind of line end and no byte-order mark."""
    try:
        text = data.decode(encoding) if encoding else _unicode(data, source)
    except LookupError as error:
        raise ValueError(f"{source}: {error}. {_SAVE_AS_TEXT}") from None
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise ValueError(f"{source}, line {line}: {error}. {_SAVE_AS_TEXT}") from None
    # Python's csv module can write "\r\r\n" on Windows. Files joined end to end have a mark at
    # each joint, and DOS ends a file with Ctrl-Z.
    text = re.sub(r"\r\r\n|\r\n?", "\n", text).replace("\ufeff", "").rstrip("\x1a\0")
    if "\0" in text:
        line = line_at(text, text.index("\0"))
        raise ValueError(f"{source}, line {line}: a NUL is no text. {_SAVE_AS_TEXT}")
    if not text.strip():
        raise ValueError(f"{source} is empty")
    check_limits(source, lines=text.count("\n"))
    return text


def line_at(text: str, position: int) -> int:
    """Returns the number of the line that holds this position, from 1."""
    return text.count("\n", 0, position) + 1


def _unicode(data: bytes, source: str) -> str:
    from bs4.dammit import EncodingDetector, UnicodeDammit

    legacy = EncodingDetector.find_declared_encoding(data) or "cp1252"  # XML may declare one.
    decoded = UnicodeDammit(data, user_encodings=["utf-8", legacy])
    text, used = str(decoded.unicode_markup), str(decoded.original_encoding)
    if decoded.contains_replacement_characters or not used.startswith(("utf", legacy)):
        return data.decode("utf-8")  # This raises the error that names the first bad byte.
    if used == "cp1252" and (word := re.search(r"\w{,20}[^\0-~]\w{,20}", text)):
        if not data.decode("utf-8", "ignore").isascii():  # It is partly UTF-8, so would be garbled.
            return data.decode("utf-8")
        warnings.warn(
            f"{source}, line {line_at(text, word.start())}: not UTF-8, so the file was read as "
            f"Windows-1252. If {word[0]!r} looks wrong, pass `encoding`.",
            stacklevel=2,
        )
    return text
