"""The `coopenv` command. Each subcommand calls one function of the API, and prints its result."""

import io
import re
import shlex
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

import coopenv
from leaderboard import api, files, notation
from leaderboard.cli.command import FAILED, app, command, print_json, stop, working
from leaderboard.experiments import results
from leaderboard.experiments.plan import DEFAULT_TASK, axis_of
from leaderboard.flags import config, declared
from leaderboard.flags.config import Given
from leaderboard.flags.keywords import keywords, naming, task_flags
from leaderboard.ranking.suite import STANDARD, find_suite
from leaderboard.reports import terminal
from leaderboard.reports.terminal import say
from leaderboard.running import DEFAULT_FOLDER

__all__ = ["app", "main"]

_WRITTEN = {"plot": "Plot", "graph_plot": "Graph", "csv": "Rows", "latex": "Table"}


@command("run", declared.RUN)
def run(given: Given) -> None:
    """Compare policies on one task, in a table and a plot.

    The policies are by default the paper's three: coop-kernel-ucb, naive-averaging-ucb and
    kernel-ucb. One whose exact posterior would be too large gets features=, and its name says so.
    With --table, fitted-kernel-ucb joins them, since it learns its own kernels.
    """
    _compare("run", given, declared.RUN)


@command("sweep", declared.SWEEP)
def sweep(given: Given) -> None:
    """Run a grid of task options and policy parameters, and plot regret against it.

    A policy that lacks a varied parameter, or has it fixed in its brackets, runs once and is
    drawn as a horizontal line.
    """
    with working():
        if not given.get("vary") and "against" not in given:
            raise ValueError("Say what to vary, as in --vary gamma=0,1,2")
    _compare("sweep", given, declared.SWEEP)


def _compare(name: str, given: Given, flags: declared.Flags) -> None:
    stem = _stem(given)
    named = [given[flag] for flag in ("plot", "graph-plot", "latex", "csv") if flag in given]
    with working(), naming(task_flags(given)):
        chosen = keywords(given, flags)
        chosen.setdefault("vary", {})
        chosen.setdefault("plot", files.free(_default_path(given, stem, ".png")))
        runs = api.sweep(**chosen)
        path = _default_path(given, Path(named[0]).stem if named else stem, ".toml")
        again = config.write(path, name, given, flags)
    failed = runs[runs.status == "failed"]
    if given.get("json"):
        print_json(
            {
                "seeds": runs.attrs["seeds"],
                "results": results.means(runs).drop(columns="point"),
                "failures": failed[["policy", "task", "seed", "reason"]],
                "table": runs.attrs["table"],
                "plot": None,
                **runs.attrs["written"],
                "config": str(again),
            }
        )
    else:
        terminal.show_sweep(runs)
        _show_written(runs.attrs)
        say(f"Again: coopenv {name} --config {shlex.quote(str(again))}")
    if not failed.empty:
        raise typer.Exit(FAILED)
    _offer_reuse(given, runs.attrs, "change labels, metrics or outputs")


@command("list", declared.LIST)
def list_all(given: Given) -> None:
    """List the tasks, with their tracks in each suite, and the baselines."""
    show = print_json if given.get("json") else terminal.show_catalogue
    show(api.catalogue())


@command("describe", declared.DESCRIBE)
def describe(given: Given) -> None:
    """Print a task's sizes, what its agents are told, and the quantities in the regret bound.

    One episode is played, for its information gain. For a task made from a table, it also says
    how the table was read.
    """
    with working(), naming(task_flags(given)):
        facts = api.describe(**keywords(given, declared.DESCRIBE))
    show = print_json if given.get("json") else terminal.show_facts
    show(facts)


@command("bench", declared.BENCH)
def bench(given: Given) -> None:
    """Run a policy on a suite, and rank it among the published entries.

    A baseline's bare id means the tuned setting of its published entry, and 'kernel-ucb()' means
    its defaults.
    """
    failure = None
    with working():
        chosen = _on_a_suite("bench", given, declared.BENCH)
        suite = chosen["suite"]
        try:
            standings = api.bench(**chosen)
        except api.BenchFailed as error:
            failure, standings = error, error.standings
        facts = standings.attrs
        path = _default_path(given, f"bench-{facts['name']}-{suite.name}", ".toml")
        again = config.write(path, "bench", given, declared.BENCH)
    if given.get("json"):
        boards = dict(iter(standings.groupby("board", sort=False)))
        rankings = {"ranking": boards.pop("overall", []), "boards": boards}
        report = {key: value for key, value in facts.items() if key not in ("written", "own_code")}
        print_json(report | rankings | facts["written"] | {"config": str(again)})
    else:
        terminal.show_bench(suite, standings)
        _show_written(facts)
        if facts["entry"]:
            say(f"Entry: {facts['entry']}")
    if failure:
        raise stop(f"{failure}\nNo entry, table or plot is written while runs fail.", FAILED)
    _offer_reuse(given, facts, "write an entry (--save), a table (--latex) or a plot (--plot)")
    if facts["entry"] and not facts["rankable"]:
        say(
            f"This entry cannot be ranked: it has {len(facts['seeds'])} of the {suite.seeds} seeds "
            "that the leaderboard needs. Run it again without --quick and --seeds.",
            stderr=bool(given.get("json")),
        )


@command("tune", declared.TUNE)
def tune(given: Given) -> None:
    """Choose one of three settings for the whole suite, on three seeds that are not scored.

    The first setting, or a baseline's default, stands unless another is clearly better.
    """
    with working():
        chosen = _on_a_suite("tune", given, declared.TUNE)
        words = [notation.parse_policy(given["policy"])[0].rpartition(":")[2]]
        words += [chosen["suite"].name] if chosen["suite"] != STANDARD else []
        words += ["quick"] if given.get("quick") else []
        default = _default_path(given, ".".join(words), ".json", "tuning")
        chosen.setdefault("save", files.free(default))
        evidence = api.tune(**chosen).attrs
    if given.get("json"):
        print_json(evidence)
    else:
        terminal.show_tuning(evidence)
        say(f"Evidence: {chosen['save']}")


@command("verify", declared.VERIFY)
def verify(given: Given) -> None:
    """Check an entry by running it again. This runs the entrant's code, and is no sandbox."""
    with working():
        if "entry" not in given:
            raise ValueError("Name an entry, as in coopenv verify my-agent.json")
        say("This runs the entrant's code with your rights; it is no sandbox.", stderr=True)
        checks = api.verify(**keywords(given, declared.VERIFY))
    verified = bool(checks.passed.all())
    if given.get("json"):
        print_json({"verified": verified, "checks": checks})
    else:
        terminal.show_checks(checks)
    if not verified:
        raise typer.Exit(FAILED)


@command("leaderboard", declared.LEADERBOARD)
def leaderboard(given: Given) -> None:
    """Write the ranking as index.html, README.md, scores.csv, scores.tex and scores.png.

    Without --suite, the page has every suite. The other files are of the first entry's suite, or
    else of standard-v0, and each further suite gets a folder.
    """
    with working():
        chosen = keywords(given, declared.LEADERBOARD)
        written = api.publish(*chosen.pop("paths", []), **chosen)
    for path in written:
        say(str(path))


def _print_version(asked: bool) -> None:
    if asked:
        print(f"coopenv {coopenv.__version__}")
        raise typer.Exit


_VERSION = typer.Option(
    "--version", help="Print the version and exit.", is_eager=True, callback=_print_version
)


@app.callback()
def _before_a_command(version: Annotated[bool, _VERSION] = False) -> None:
    """Declares the flags that come before a command."""


def main() -> None:
    """Runs the command line."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # A console may lack a name's letters, or ±.
        sys.stdout.reconfigure(errors="backslashreplace")
    app(prog_name="coopenv")


def _on_a_suite(name: str, given: Given, flags: declared.Flags) -> dict[str, Any]:
    if "policy" not in given:
        raise ValueError(f"Name a policy, as in coopenv {name} my_agent.py:MyAgent")
    return keywords(given, flags) | {"suite": find_suite(given.get("suite", STANDARD))}


def _stem(given: Given) -> str:
    """Returns the name of the files that are given none: the task's, and then the axes'."""
    task = Path(given["table"]).stem if "table" in given else given.get("task", DEFAULT_TASK)
    grid = given.get("vary", {})
    words = [] if "task" in grid else [task.rpartition(":")[2]]
    words += [*map(axis_of, grid), given.get("against")]
    if given.get("metric") != "regret":
        words.append(given.get("metric"))
    return "-".join(dict.fromkeys(filter(None, words)))


def _default_path(given: Given, stem: str, suffix: str, folder: str = "") -> Path:
    """Returns a path in the output folder, with a stem that any file system takes."""
    name = re.sub(r"[^\w.-]+", "_", stem)[:100] + suffix
    return Path(given.get("out", DEFAULT_FOLDER)).expanduser() / folder / name


def _show_written(facts: dict[str, Any]) -> None:
    for kind, path in facts["written"].items():
        say(f"{_WRITTEN[kind]}: {path}")


def _offer_reuse(given: Given, facts: dict[str, Any], purpose: str) -> None:
    if facts["own_code"] and not (given.get("reuse") or given.get("json")):
        say(f"To {purpose} without playing your code again, add --reuse.")
