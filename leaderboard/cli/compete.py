"""The commands of the leaderboard: bench, tune, verify and leaderboard."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from leaderboard import files, notation
from leaderboard.cli import options as o
from leaderboard.cli.command import file_stem
from leaderboard.ranking import bench as benching
from leaderboard.ranking import entries
from leaderboard.ranking import tune as tuning
from leaderboard.ranking import verify as verifying
from leaderboard.ranking.suite import STANDARD, SUITES, find_suite
from leaderboard.reports import rows, standings, terminal
from leaderboard.running.runner import failures


def _flag(name: str, metavar: str | None, text: str) -> Any:
    return o.flag(name, text, None, metavar)


_SUITE = _flag("--suite", "SUITE", f"{', '.join(SUITES)}, or your own as file.py:NAME.")


@o.command
def bench(
    policy: o.Policy,
    suite: Annotated[str, _SUITE] = STANDARD.name,
    quick: Annotated[
        bool, _flag("--quick", None, "One task of each track, on 3 seeds: too few for an entry.")
    ] = False,
    tasks: o.SuiteTasks = None,
    seeds: Annotated[int | None, _flag("--seeds", "N", "Only the first so many seeds.")] = None,
    name: Annotated[str | None, _flag("--name", "NAME", "What the ranking calls it.")] = None,
    tune: Annotated[bool, _flag("--tune", None, "Choose the setting first, as tune does.")] = False,
    vary: o.Vary = None,
    save: Annotated[
        Path | None, _flag("--save", "FILE", "Write the entry to this file, if no run failed.")
    ] = None,
    *,
    config: o.Config,
    where: o.Where,
    as_json: o.Json = False,
) -> None:
    """Run a policy on a suite, and rank it among the published entries.

    A baseline's bare id means the tuned setting of its published entry, and 'kernel-ucb()' means
    its defaults.
    """
    with o.working():
        result = benching.bench(
            policy,
            suite=find_suite(suite),
            quick=quick,
            tasks=tasks,
            seeds=seeds,
            name=name,
            tune=tune,
            vary=notation.parse_grid(vary or []),
            save=save,
            runner=where.runner(),
        )
        again = config.save(where.out, f"bench-{result.entry.name}-{result.suite.name}")
    entry, saved = result.entry, save is not None and not failures(result.runs)
    if as_json:
        ranking, *others = [standings.standing_rows(board) for board in result.boards] or [[]]
        o.print_json(
            {
                **entry.model_dump(include={"suite", "name", "policy", "parameters", "seeds"}),
                "tasks": list(entry.tasks),
                "skipped": entry.skipped,
                "ranking": ranking,
                "boards": {board[0]["board"]: board for board in others},
                "verdicts": standings.verdict_rows(result),
                "failures": rows.failure_rows(result.runs),
                "entry": str(save) if saved else None,
                "rankable": result.rankable,
                "config": str(again),
            }
        )
    else:
        standings.show_bench(result)
        if save is not None:
            terminal.say(f"Entry: {save}" if saved else "No entry is written while runs fail.")
    if saved and not result.rankable:
        terminal.say(
            f"This entry cannot be ranked: it has {len(entry.seeds)} of the {result.suite.seeds} "
            "seeds that the leaderboard needs. Run it again without --quick and --seeds.",
            stderr=as_json,
        )
    o.exit_if_failed(result.runs)


@o.command
def tune(
    policy: o.Policy,
    suite: Annotated[str, _SUITE] = STANDARD.name,
    vary: o.Vary = None,
    tasks: o.SuiteTasks = None,
    save: Annotated[
        Path | None,
        _flag("--save", "FILE", "Where the evidence goes; by default in tuning/ under --out."),
    ] = None,
    *,
    where: o.Where,
    as_json: o.Json = False,
) -> None:
    """Choose one of three settings for the whole suite, on three seeds that are not scored.

    The first setting, or a baseline's default, stands unless another is clearly better.
    """
    with o.working():
        runner = where.runner()
        options = tuning.candidates(policy, notation.parse_grid(vary or []))
        stem = file_stem(options[0].target.rpartition(":")[2])
        chosen = find_suite(suite)
        stem += "" if chosen == STANDARD else f".{chosen.name}"
        files.check(path := save or where.out / "tuning" / f"{stem}.json", "tuning")
        _, evidence = tuning.tune(chosen, options, chosen.select(tasks), runner)
        entries.write_tuning(evidence, path)
    if as_json:
        o.print_json(evidence.model_dump())
    else:
        standings.show_tuning(evidence)
        terminal.say(f"Evidence: {path}")


@o.command
def verify(
    entry: Annotated[
        str,
        typer.Argument(metavar="ENTRY", help="An entry's file, or a published one's [SUITE/]NAME."),
    ],
    suite: Annotated[str | None, _SUITE] = None,
    policy: Annotated[
        str | None, _flag("--policy", "POLICY", "Where the policy is, if it has moved.")
    ] = None,
    tasks: Annotated[
        list[str] | None,
        _flag(
            "--task",
            "TASK",
            f"Check this task; by default {verifying.DEFAULT_TASKS} at random, and every skipped "
            "one. Repeatable.",
        ),
    ] = None,
    reruns: Annotated[
        int, _flag("--reruns", "N", "The entry's seeds to run again, for each task.")
    ] = verifying.DEFAULT_RERUNS,
    fresh: Annotated[
        int,
        _flag(
            "--fresh", "N", "New seeds for each task, or more if the check needs them; 0 skips it."
        ),
    ] = verifying.DEFAULT_FRESH,
    tolerance: Annotated[
        float, _flag("--tolerance", "X", "The relative difference allowed in a rerun.")
    ] = verifying.DEFAULT_TOLERANCE,
    seed: Annotated[
        int | None, _flag("--seed", "N", "Picks the sample; by default a new one.")
    ] = None,
    *,
    where: o.Machines,
    as_json: o.Json = False,
) -> None:
    """Check an entry by running it again. This runs the entrant's code, and is no sandbox."""
    with o.working():
        chosen = None if suite is None else find_suite(suite)
        path = entries.locate(entry, chosen)
        terminal.say(
            "This runs the entrant's code with your rights; it is no sandbox.", stderr=True
        )
        checks = verifying.verify(
            path,
            suite=chosen,
            policy=policy,
            tasks=tasks,
            reruns=reruns,
            fresh=fresh,
            tolerance=tolerance,
            seed=seed,
            runner=where.runner(),
        )
    verified = all(check.passed for check in checks)
    if as_json:
        o.print_json({"verified": verified, "checks": list(map(asdict, checks))})
    else:
        terminal.show_checks(checks)
    if not verified:
        raise typer.Exit(o.FAILED)


def leaderboard(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[ENTRY]...", help="Files or folders of entries to rank as well."),
    ] = None,
    suite: Annotated[str | None, _SUITE] = None,
    to: Annotated[Path, _flag("--to", "FOLDER", "The folder to write to.")] = Path("leaderboard"),
    repository: Annotated[
        str | None, _flag("--repository", "URL", "Where the page tells entrants to get the code.")
    ] = None,
) -> None:
    """Write the ranking as index.html, README.md, scores.csv, scores.tex and scores.png.

    Without --suite, the page has every suite. The other files are of the first entry's suite, or
    else of standard-v0, and each further suite gets a folder.
    """
    from leaderboard.reports.publish import publish  # Matplotlib is slow to import.

    with o.working():
        written = publish(paths or [], find_suite(suite) if suite else None, to, repository)
    for path in written:
        terminal.say(str(path))
