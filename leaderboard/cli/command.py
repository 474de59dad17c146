"""What every command shares: its flags become Typer's, and bad input becomes one message."""

import inspect
import json
import os
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Annotated, Any

import pandas as pd
import typer
from typer.core import TyperArgument, TyperCommand

from leaderboard import notation
from leaderboard.flags import config
from leaderboard.flags.config import Given
from leaderboard.flags.declared import TABLES, Flag, Flags, Size
from leaderboard.reports.terminal import say
from leaderboard.running import RunsFailed

FAILED, BAD_INPUT, INTERRUPTED = 1, 2, 130
# These have a --no- form, which undoes them in a file.
_NEGATABLE = ("per-agent", "log")

Command = Callable[[Given], None]

app = typer.Typer(
    help="The benchmark for cooperative contextual bandits on networks.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    # Rich's help would show each flag's Python type.
    rich_markup_mode=None,
    context_settings={"max_content_width": 100},
)


class _WithPanels(TyperCommand):
    """A command whose plain help has its flags under their panels' headings."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        panels: dict[str, list[Any]] = {}
        for parameter in self.get_params(ctx):
            if isinstance(parameter, TyperArgument):  # Typer's own line would give its type.
                panels["Argument"] = [(parameter.metavar, parameter.help)]
            else:
                panel = getattr(parameter, "rich_help_panel", None) or "Options"
                panels.setdefault(panel, []).append(parameter.get_help_record(ctx))
        for panel, records in panels.items():
            with formatter.section(panel):
                formatter.write_dl(records)


def command(name: str, flags: Flags) -> Callable[[Command], Command]:
    """Makes a function a command. It is handed the flags that were typed, or are in `--config`."""

    def register(function: Command) -> Command:
        def call(**values: Any) -> None:
            with working():
                given = _given(values, flags)
            function(given)

        parameters = [_parameter(flag) for flag in flags.values()]
        call.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        call.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        app.command(name, cls=_WithPanels, help=inspect.getdoc(function))(call)
        return function

    return register


def _parameter(flag: Flag) -> inspect.Parameter:
    """Returns the flag as Typer takes it: a parameter, whose default None means "not typed"."""
    shown: Any = {"help": flag.help, "metavar": flag.metavar or None, "show_default": False}
    if flag.is_argument:
        declared = typer.Argument(**shown)
    else:
        spelled = f"--{flag.name}/--no-{flag.name}" if flag.name in _NEGATABLE else f"--{flag.name}"
        declared = typer.Option(spelled, rich_help_panel=flag.panel, **shown)
    kind: Any = (
        list[str] if flag.type in TABLES else str if flag.type in (Path, Size) else flag.type
    )
    return inspect.Parameter(
        flag.name.replace("-", "_"),
        inspect.Parameter.KEYWORD_ONLY,
        default=None,
        annotation=Annotated[kind | None, declared],
    )


def _given(values: dict[str, Any], flags: Flags) -> Given:
    typed = {}
    for name, flag in flags.items():
        value = values[name.replace("-", "_")]
        if value not in (None, []):
            is_table = flag.type in TABLES
            typed[name] = config.checked(flag, notation.assignments(value)) if is_table else value
    if "config" not in typed:
        return typed
    return config.overridden(config.read(Path(typed["config"]).expanduser(), flags), typed, flags)


@contextmanager
def working() -> Iterator[None]:
    """Sends what users' code prints to stderr, and turns bad input into one message."""
    shown: set[str] = set()

    def show(message: Warning | str, *_: Any, **__: Any) -> None:
        if str(message) not in shown:
            shown.add(str(message))
            say(f"Warning: {message}", stderr=True)

    with warnings.catch_warnings(), _stdout_to_stderr():
        warnings.showwarning = show
        try:
            yield
        except RunsFailed as error:
            raise stop(str(error), FAILED) from None
        except OSError as error:
            cause = f"{error.filename}: {error.strerror}" if error.filename else error
            raise stop(f"Error: {cause}", BAD_INPUT) from None
        except (ValueError, MemoryError, ImportError) as error:
            raise stop(f"Error: {str(error) or 'out of memory'}", BAD_INPUT) from None
        except KeyboardInterrupt:
            raise stop("Stopped.", INTERRUPTED) from None


def stop(message: str, status: int) -> typer.Exit:
    """Prints the message on stderr, and returns the exception that ends with this status."""
    say(message, stderr=True)
    return typer.Exit(status)


def print_json(document: Any) -> None:
    """Prints one JSON document. A DataFrame in it is a list of rows, and NaN is null."""
    print(json.dumps(_as_json(document), indent=2, allow_nan=False))


def _as_json(value: Any) -> Any:
    if isinstance(value, pd.DataFrame):
        value = value.to_dict("records")
    if isinstance(value, dict):
        return {key: _as_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_as_json(item) for item in value]
    return None if pd.isna(value) else value


@contextmanager
def _stdout_to_stderr() -> Iterator[None]:
    """Covers compiled code and subprocesses too, which do not go through `sys.stdout`."""
    saved = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        os.dup2(saved, 1)
        os.close(saved)
