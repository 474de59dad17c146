"""Writing a command's outputs, so that no work of the user's is lost.

An existing file is replaced only if it is byte for byte what coopenv wrote under that name. A
hidden file in each folder lists the checksums, so a folder may be moved, or kept in git.
"""

import hashlib
import os
import stat
import uuid
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

CHECKSUMS = ".coopenv-outputs"


def check(path: Path, inputs: Iterable[object] = (), *, force: bool = False) -> None:
    """Makes the file's folder, and raises a ValueError if the file may not be written.

    Args:
        path: where the output is to go.
        inputs: what the command reads. Whatever is not the path of a file is ignored.
        force: whether any file but an input may be replaced.
    """
    if path.is_dir():
        raise ValueError(f"{path} is a folder, and a file's name is needed")
    check_not_input(path, inputs)
    if path.exists() and not path.is_file():
        raise ValueError(f"{path} is not an ordinary file, so it is left alone. Give another path.")
    if not (force or _is_replaceable(path)):
        raise ValueError(
            f"{path} was edited, or coopenv has no record of writing it, so it is left alone. "
            "Give another path, or --force to replace it."
        )
    folder = _target(path).parent
    folder.mkdir(parents=True, exist_ok=True)
    if not os.access(folder, os.W_OK):
        raise ValueError(f"The folder {path.parent} cannot be written to")


def check_not_input(path: Path, inputs: Iterable[object]) -> None:
    """Raises a ValueError if an output is one of the command's inputs, under any name."""
    if any(is_same(path, source) for source in inputs):
        raise ValueError(f"{path} is an input too, so it is left alone. Give another path.")


def write(path: Path, content: str | bytes, *, force: bool = False) -> None:
    """Writes an output and records its checksum, or raises as `check` does."""
    data = content.encode(errors="replace") if isinstance(content, str) else content
    unchanged = path.is_file() and path.stat().st_size == len(data) and path.read_bytes() == data
    check(path, force=force or unchanged)
    target = _target(path)
    # The checksum is added first and none is removed. So at no moment does another command find an
    # output without its checksum, and there is no need for a lock.
    line = _line(target, hashlib.sha256(data).hexdigest())
    if line not in _checksums(target.parent):
        # In a shared folder the list may be another user's. The output then counts as edited.
        with suppress(PermissionError), (target.parent / CHECKSUMS).open("ab") as checksums:
            checksums.write(line)
    write_atomically(target, data)


def free(path: Path, inputs: Iterable[object] = ()) -> Path:
    """Returns the path, or the next name that may be written. Use it where nobody chose one."""
    inputs = list(inputs)
    while not _is_replaceable(path) or any(is_same(path, source) for source in inputs):
        path = path.with_stem(f"{path.stem}-again")
    return path


def is_same(path: Path, other: object) -> bool:
    """Returns whether `other` is a path to the same existing file."""
    if not isinstance(other, str | Path):
        return False
    try:
        return path.samefile(Path(other).expanduser())
    except (OSError, ValueError, RuntimeError):  # The text is no path.
        return False


def write_atomically(path: Path, data: bytes) -> None:
    """Replaces a file in one step and keeps its mode. A reader sees the old content or the new."""
    partial = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with partial.open("wb") as file:
            if path.exists():
                partial.chmod(stat.S_IMODE(path.stat().st_mode))
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        partial.unlink(missing_ok=True)


def _is_replaceable(path: Path) -> bool:
    """Returns whether the file is absent, empty or as coopenv wrote it."""
    if not path.is_file():
        return not path.exists()
    if path.stat().st_size == 0:
        return True
    with path.open("rb") as file:
        checksum = hashlib.file_digest(file, "sha256").hexdigest()
    target = _target(path)
    return _line(target, checksum) in _checksums(target.parent)


def _line(path: Path, checksum: str) -> bytes:
    return os.fsencode(f"{checksum}  {path.name}\n")


def _checksums(folder: Path) -> bytes:
    path = folder / CHECKSUMS
    return path.read_bytes().replace(b"\r\n", b"\n") if os.access(path, os.R_OK) else b""


def _target(path: Path) -> Path:
    """Returns the file that a link points to, so that writing keeps the link."""
    return Path(os.path.realpath(path))
