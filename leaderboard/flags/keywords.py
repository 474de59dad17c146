"""From flags to a command's keywords, and from a keyword in a message back to its flag."""

import inspect
import re
import shlex
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import coopenv
from leaderboard import files, notation
from leaderboard.experiments.plan import DEFAULT_SEEDS
from leaderboard.flags.config import Given
from leaderboard.flags.declared import RUNNER, TABLE, Flag, Flags, Grid, Settings, Size
from leaderboard.running import Runner

_OUTPUTS = ("plot", "graph-plot", "csv", "latex", "save")
# A reader's message puts each keyword that it suggests in backticks, as in "Pass `header=True`".
_KEYWORD = re.compile(r"`(\w+)(?:=([^`]*))?`")


def keywords(given: Given, flags: Flags) -> dict[str, Any]:
    """Returns the keywords that the given flags stand for. It reads any table and graph."""
    values = {name: _parsed(flags[name], value) for name, value in given.items()}
    _check_outputs(values)
    values.pop("config", None)
    values.pop("json", None)
    if "workers" in flags:
        chosen = {name.replace("-", "_"): values.pop(name) for name in RUNNER if name in values}
        values["runner"] = Runner(**chosen)
    if "first-seed" in flags:
        count = coopenv.checks.whole_number("seeds", values.get("seeds", DEFAULT_SEEDS), at_least=1)
        first = values.pop("first-seed", 0)
        values["seeds"] = range(first, first + count)
    if "set" in flags:
        _gather_options(values)
    renamed = {flag.name: flag.keyword for flag in flags.values() if flag.keyword}
    return {renamed.get(name, name.replace("-", "_")): value for name, value in values.items()}


def _parsed(flag: Flag, value: Any) -> Any:
    if flag.type is Path:
        return Path(value).expanduser()
    if flag.type == Size:
        return _value(value.replace("x", ",")) if isinstance(value, str) else tuple(value)
    if flag.type == Settings:
        return {name: _value(item) for name, item in value.items()}
    if flag.type == Grid:
        return {name: [_value(item) for item in items] for name, items in value.items()}
    return value


def _value(value: Any) -> Any:
    # A delimiter may be a tab or a space.
    return notation.parse_value(value) if isinstance(value, str) and value.strip() else value


def _check_outputs(values: Given) -> None:
    """Refuses an output that is one of the files read here, which the command never sees."""
    inputs = [values.get(name) for name in ("config", "table", "contexts", "graph")]
    inputs += [*values.get("table-set", {}).values(), *values.get("set", {}).values()]
    inputs += [value for axis in values.get("vary", {}).values() for value in axis]
    for name in _OUTPUTS:
        if name in values:
            files.check_not_input(values[name], inputs)


def _gather_options(values: Given) -> None:
    """Replaces the flags of the graph and the table by their options for `coopenv.make`."""
    options = values.setdefault("set", {})
    if "task" in options:
        raise ValueError("The task is an argument, not an option: coopenv run clusters-v0")
    own = {"graph": values.pop("graph", None)}
    own["problem"] = _problem({name: values.pop(name) for name in TABLE if name in values})
    for name, value in own.items():
        if value is not None and options.setdefault(name, value) is not value:
            raise ValueError(f"{name} is given twice")

    settings = values.pop("graph-set", {})
    if not settings:
        return
    grid = values.get("vary", {})
    names = {"graph", "task.graph"}
    if not names & {*options, *grid}:
        raise ValueError("--graph-set needs --graph")
    for name in names & options.keys():
        options[name] = _graph(options[name], settings)
    for name in names & grid.keys():
        grid[name] = [_graph(source, settings) for source in grid[name]]


def _graph(source: str, settings: Mapping[str, Any]) -> Any:
    for name in settings:
        coopenv.checks.known("graph option", name, _keywords_of(coopenv.load_graph))
    with naming(graph_flags()):
        graph = coopenv.load_graph(source, **settings)
    # A piece is another graph, and its name in a title must say so.
    piece = {"piece": settings["piece"]} if "piece" in settings else {}
    graph.name = notation.spell_policy(Path(source).name, piece)
    return graph


def _problem(values: Given) -> coopenv.TableProblem | None:
    if not values:
        return None
    if "table" not in values:
        raise ValueError(f"--{next(iter(values))} needs --table")
    if "agent" not in values or "reward" not in values:
        raise ValueError("--table needs --agent and --reward, the names of two of its columns")
    settings = values.pop("table-set", {})
    for name in settings:
        coopenv.checks.known("table option", name, sorted(table_flags()))
    if "features" in values:
        names = [name for item in values["features"] for name in notation.split_commas(item)]
        values["features"] = [name.strip("\"'") for name in names]
    if "period" in values:
        values["period"] = _value(values["period"])
    path = values.pop("table")
    with naming(table_flags()):
        return coopenv.TableProblem.read(path, **settings | values)


def _keywords_of(function: Callable[..., Any]) -> list[str]:
    parameters = inspect.signature(function).parameters.values()
    return [p.name for p in parameters if p.kind == p.KEYWORD_ONLY]


# Messages that name a flag, for a user who gave flags.


def graph_flags() -> dict[str, str]:
    """Returns the flag that sets each keyword of the graph's reader."""
    return dict.fromkeys(_keywords_of(coopenv.load_graph), "--graph-set")


def table_flags() -> dict[str, str]:
    """Returns the flag that sets each keyword of the table's reader."""
    names = [*_keywords_of(coopenv.TableProblem), *_keywords_of(coopenv.TableProblem.read)]
    return {name: f"--{name}" if name in TABLE else "--table-set" for name in [*names, "features"]}


def task_flags(given: Given) -> dict[str, str]:
    """Returns the flag for each keyword that making and playing the given task may suggest."""
    flags = table_flags() if "table" in given else {}
    # By now the table has been read, so `features` is the policies' parameter.
    flags.pop("features", None)
    return (
        flags
        | graph_flags()
        | dict.fromkeys(["max_cycles", "clip", "exchanges", "server"], "--set")
    )


@contextmanager
def naming(flags: Mapping[str, str]) -> Iterator[None]:
    """Respells the keywords in the errors and warnings that are raised inside it."""
    show = warnings.showwarning

    def respell(message: Warning | str, category: type[Warning], *rest: Any, **more: Any) -> None:
        show(as_flags(str(message), flags), category, *rest, **more)

    warnings.showwarning = respell
    try:
        yield
    except (ValueError, MemoryError) as error:
        if _KEYWORD.search(str(error)):
            error.args = (as_flags(str(error), flags),)
        raise
    finally:
        warnings.showwarning = show


def as_flags(message: str, flags: Mapping[str, str]) -> str:
    """Returns the message with each keyword of `flags` spelled as it would be typed in a shell."""

    def spelled(match: re.Match[str]) -> str:
        name, value = match.groups()
        if name not in flags:
            return match[0]
        if flags[name] != f"--{name}":
            return f"{flags[name]} {name if value is None else _quoted(f'{name}={value}')}"
        parsed = notation.parse_value(value or "...")
        items = parsed if isinstance(parsed, list) else [parsed]
        typed = ",".join(str(item) for item in items if item is not ...)
        return f"--{name} {_quoted(typed)}" if typed else f"--{name}"

    return _KEYWORD.sub(spelled, message)


def _quoted(word: str) -> str:
    """Returns one word for a shell, in double quotes if those keep it as it is."""
    quoted = shlex.quote(word)
    return quoted if quoted == word or re.search(r'["$`!\\]', word) else f'"{word}"'
