"""An experiment in a TOML file: a command's flags, under their own names.

The file and the command line each give a dict of values by flag, and the typed ones go on top.
In both, a text means what it would on the command line; `keywords` reads it.
"""

import os
import re
import tomllib
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any

import tomli_w
from pydantic import ConfigDict, TypeAdapter, ValidationError

import coopenv
from leaderboard import files, notation
from leaderboard.flags.declared import RUNNER, TABLES, Flag, Flags, Grid, Labels, Settings, Texts

Given = dict[str, Any]

_MOST_BYTES = 1_000_000
# What TOML makes of a backslash and a letter in double quotes, as in "$\beta$" or "data\new.csv".
_ESCAPES = {"\b": r"\b", "\t": r"\t", "\n": r"\n", "\f": r"\f", "\r": r"\r", "\x1b": r"\e"}
_QUOTES = "Put text that has a backslash in single quotes."
_ADVICE = {
    "Unescaped|hex value": _QUOTES,
    "overwrite": 'Give each name once, and put one that has a dot in quotes, as in "0.5".',
    "Invalid value": 'Put text in plain quotes, as in "clusters-v0".',
}
# The flags, and the names in [set], [vary] and [table-set], whose values may name a file.
_CODE, _DATA = ("task", "policy", "suite"), ("graph", "task.graph", "contexts")
# These say how a result is computed or printed, and never what it is.
_NOT_SAVED = {*RUNNER, "config", "force", "json"} - {"out"}


def read(path: Path, flags: Flags) -> Given:
    """Returns the file's values by flag, with paths as the current folder sees them."""
    given: Given = {}
    try:
        for key, value in _load(path).items():
            name = key.replace("_", "-")
            if name == "vary" and name not in flags:
                raise ValueError("it has a [vary] table, so give it to coopenv sweep")
            coopenv.checks.known("key", name, [flag for flag in flags if flag != "config"])
            if name in given:
                raise ValueError(f"{name} is given twice")
            given[name] = checked(flags[name], value)
        if not given:
            raise ValueError("it sets nothing")
        return _moved(given, flags, path.parent, Path())
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def checked(flag: Flag, value: Any) -> Any:
    """Returns a flag's value in the flag's type, but a path as text."""
    if flag.type in TABLES:
        value = _table(flag, value)
    elif flag.type == Texts and not isinstance(value, list):
        value = [value]
    if value == [] or (isinstance(value, bool) and flag.type is not bool):
        raise ValueError(f"{flag.name} cannot be {str(value).lower()}; it takes {flag.metavar}")
    kind = str if flag.type is Path else flag.type
    try:
        return TypeAdapter(kind, config=ConfigDict(coerce_numbers_to_str=True)).validate_python(
            value
        )
    except ValidationError as error:
        fault = error.errors()[0]
        expected = fault["msg"].partition(",")[0].removeprefix("Input ")
        raise ValueError(f"{flag.name} {expected}; got {fault['input']!r}") from None


def overridden(stored: Given, typed: Given, flags: Flags) -> Given:
    """Returns the typed flags on top of a file's. A table loses only the names that are typed."""
    # The task, the graph and a task's option can each be given in several ways.
    of_task = {"task", "graph"} & typed.keys()
    for table in ("set", "vary"):
        of_task |= {name.removeprefix("task.") for name in typed.get(table, {})}
    displaced = of_task & {"task", "graph"}
    for one_of in ({"workers", "scheduler"}, {"reuse", "redo"}):
        if one_of & typed.keys():
            displaced |= one_of

    given = {name: value for name, value in stored.items() if name not in displaced} | typed
    for name, table in stored.items():
        if flags[name].type in TABLES:
            own = typed.get(name, {})
            taken = of_task if name in ("set", "vary") else own
            given[name] = own | {
                n: v for n, v in table.items() if n.removeprefix("task.") not in taken
            }
    return given


def write(path: Path, command: str, given: Given, flags: Flags) -> Path:
    """Writes the file that makes a result again, and returns its path.

    That is `path`, unless this would change a file of the user's or the one that is being run.
    """
    saved = {name: value for name, value in given.items() if name not in _NOT_SAVED}
    saved["out"] = str(path.parent)
    for name, value in saved.items():
        if flags[name].type in (Settings, Grid):
            saved[name] = {key: _native(item) for key, item in value.items()}
    saved = _moved(saved, flags, Path(), path.parent)
    source = Path(given.get("config", path))
    for existing in (path, source):
        with suppress(OSError, ValueError):
            is_beside = existing.parent.samefile(path.parent)
            if is_beside and tomllib.loads(existing.read_text("utf-8")) == saved:
                return existing
    path = files.free(path, [given.get("config")])
    header = f"# Written by coopenv {coopenv.__version__}. To make this result again:\n"
    files.write(path, f"{header}# coopenv {command} --config {path.name}\n\n{tomli_w.dumps(saved)}")
    return path


def _load(path: Path) -> dict[str, Any]:
    from bs4 import UnicodeDammit  # It is slow to import, and most commands read no file.

    if path.stat().st_size > _MOST_BYTES:
        raise ValueError("it is over 1 MB, so it is not an experiment's file")
    source = (
        UnicodeDammit(path.read_bytes(), user_encodings=["utf-8", "cp1252"]).unicode_markup or ""
    )
    try:
        return dict(_as_written(tomllib.loads(source), source))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        message = f"it is not valid TOML: {error}"
        place = re.search(r"line (\d+)", message)
        advice = [advice for sign, advice in _ADVICE.items() if re.search(sign, message)]
        if place:
            line = source.split("\n")[int(place[1]) - 1]
            message += f": {line.rstrip()[:80]!r}"
        raise ValueError(". ".join([message, *advice])) from None


def _as_written(value: Any, source: str) -> Any:
    """Gives back to each word the backslash that TOML took for the start of an escape."""
    if isinstance(value, dict):
        return {name: _as_written(item, source) for name, item in value.items()}
    if isinstance(value, list):
        return [_as_written(item, source) for item in value]
    if not isinstance(value, str | int | float):
        return str(value)  # A date.
    if not isinstance(value, str):
        return value

    def restored(match: re.Match[str]) -> str:
        spelled = _ESCAPES[match[1]] + match[2]
        return spelled if spelled in source else match[0]

    text = re.sub(f"([{''.join(_ESCAPES)}])(\\S)", restored, value)
    if text != value:
        warnings.warn(f'"{text}" is read as it is written, with no escape. {_QUOTES}', stacklevel=2)
    return text


def _table(flag: Flag, table: Any) -> dict[str, Any]:
    """Joins again what TOML makes of a name with a dot, and makes each axis a list."""
    if not isinstance(table, dict):
        raise ValueError(
            f"{flag.name} must be a table: [{flag.name}], then NAME = VALUE on each line"
        )
    flat: dict[str, Any] = {}
    for name, value in table.items():
        # A setting's value may itself be a table.
        if isinstance(value, dict) and (flag.type != Settings or name in ("task", "policy")):
            flat |= {f"{name}.{inner}": item for inner, item in _table(flag, value).items()}
        elif value in ("", []):
            raise ValueError(f"{name} in [{flag.name}] is empty")
        elif flag.type == Labels and isinstance(value, bool | list):
            raise ValueError(f"{name} in [{flag.name}] must be a text in quotes; got {value!r}")
        elif flag.type == Grid and not isinstance(value, list):
            flat[name] = notation.split_commas(value) if isinstance(value, str) else [value]
        else:
            flat[name] = value
    return flat


def _native(value: Any) -> Any:
    """Returns the number or truth value that a text spells, since TOML has those too."""
    if isinstance(value, list):
        return [_native(item) if isinstance(item, str) else item for item in value]
    parsed = notation.parse_value(value) if isinstance(value, str) else value
    return parsed if isinstance(parsed, int | float) else value


def _moved(given: Given, flags: Flags, old: Path, new: Path) -> Given:
    """Returns the values with their paths, which were relative to `old`, made relative to `new`."""

    def move(name: str, value: Any) -> Any:
        if isinstance(value, list):
            return [move(name, item) for item in value]
        if isinstance(value, str) and name in _DATA:
            return _moved_data(name, value, old, new)
        if isinstance(value, str) and name in _CODE:
            return _moved_code(value, old, new)
        return value

    moved: Given = {}
    for name, value in given.items():
        if flags[name].type is Path:
            moved[name] = _relative(value, old, new)
        elif flags[name].type in (Settings, Grid):
            moved[name] = {key: move(key, item) for key, item in value.items()}
        else:
            moved[name] = move(name, value)
    return moved


def _moved_data(name: str, text: str, old: Path, new: Path) -> str:
    path = notation.parse_value(text)  # It may be in quotes.
    if not isinstance(path, str):
        return text
    here, there = os.path.isfile(old / path), os.path.isfile(new / path)  # noqa: PTH113 (it never raises)
    if name == "contexts" and there and not here:  # Release 0.1 stored this path as it was typed.
        return text
    # A graph's name, such as gnp:20:0.5 or topozoo/Abilene, is no file anywhere.
    is_file = here or there or Path(path).suffix[1:].isalpha()
    return _relative(path, old, new) if is_file else text


def _moved_code(text: str, old: Path, new: Path) -> str:
    file, found, rest = text.partition(".py:")
    if not found:  # A module is a file too, if it lies in the folder.
        file, found, rest = text.partition(":")
        if not (found and (old / f"{file}.py").is_file()) or old.resolve() == new.resolve():
            return text
    return f"{_relative(f'{file}.py', old, new)}:{rest}"


def _relative(text: str, old: Path, new: Path) -> str:
    path = Path(text).expanduser()
    if not path.is_absolute():
        path = (old / path).parent.resolve() / (old / path).name
        with suppress(ValueError):  # Windows has no way from one drive to another.
            path = Path(os.path.relpath(path, new.resolve()))
    return path.as_posix()
