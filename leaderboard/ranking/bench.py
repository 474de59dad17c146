"""A policy on a suite: its setting, its entry, and its rivals among the published entries."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

import coopenv
from leaderboard import notation
from leaderboard.ranking import tune
from leaderboard.ranking.entries import MAX_NAME_LENGTH, Entry, Tuning
from leaderboard.ranking.entry_builder import make_entry, portable_target, suite_jobs
from leaderboard.ranking.standings import Board, boards
from leaderboard.ranking.suite import Suite
from leaderboard.running import PolicySpec, Run, Runner, Scenario, run_jobs


class Setting(NamedTuple):
    """A policy as it is scored, with the evidence for its parameters and their origin in words."""

    spec: PolicySpec
    tuning: Tuning | None
    origin: str


def seed_count(suite: Suite, seeds: int | None, *, quick: bool) -> int:
    """Returns how many of the suite's seeds to play."""
    if seeds is None:
        return min(suite.quick_seeds, suite.seeds) if quick else suite.seeds
    if coopenv.checks.whole_number("seeds", seeds, at_least=1) > suite.seeds:
        raise ValueError(f"The suite has {suite.seeds} seeds; got {seeds}")
    return seeds


def check_name(name: str | None) -> None:
    """Raises a ValueError if an entry cannot have this name."""
    if name is not None and not (name.strip() and len(name) <= MAX_NAME_LENGTH):
        raise ValueError(f"A name has 1 to {MAX_NAME_LENGTH} characters; got {name!r}")


def check_publishable(spec: PolicySpec) -> None:
    """Raises a ValueError if the policy could not be run again from its entry."""
    if not spec.is_importable:
        raise ValueError(
            "An entry must name code that others can run: put the class in a file, and give it "
            "as 'my_policy.py:MyPolicy(beta=2)'"
        )
    try:
        json.dumps(spec.parameters, allow_nan=False)
    except (TypeError, ValueError):
        raise ValueError(
            f"An entry's parameters must be numbers, text or lists of them; got {spec.name}"
        ) from None


def inputs(
    suite: Suite, spec: PolicySpec, scenarios: Sequence[Scenario], published: Mapping[Path, Entry]
) -> list[Path]:
    """Returns the files that no output may replace. A policy's own entry may be made again."""
    rivals = [path for path, entry in published.items() if entry.policy != portable_target(spec)]
    of_tasks = [file for scenario in scenarios for file in scenario.files]
    return [Path(suite.source.rpartition(":")[0]), *spec.files, *of_tasks, *rivals]


def choose_setting(
    suite: Suite,
    policy: Any,
    candidates: Sequence[PolicySpec],
    published: Sequence[Entry],
    scenarios: Sequence[Scenario],
    runner: Runner,
) -> Setting:
    """Tunes among several candidates. A baseline's bare id means its published setting."""
    if len(candidates) > 1:
        spec, tuning = tune.tune(suite, candidates, scenarios, runner)
        return Setting(spec, tuning, f"chosen from {len(candidates)} settings")
    (spec,) = candidates
    if spec.is_baseline and not spec.parameters and notation.parse_policy(policy)[1] is None:
        for entry in published:
            if entry.name == entry.policy == spec.target and entry.tuning:
                tuned = PolicySpec.of(policy, entry.parameters)
                return Setting(tuned, entry.tuning, "the tuned setting of its published entry")
    return Setting(spec, None, "as given" if spec.parameters else "its defaults")


def play(
    suite: Suite,
    setting: Setting,
    name: str | None,
    published: Sequence[Entry],
    scenarios: Sequence[Scenario],
    seeds: int,
    runner: Runner,
) -> tuple[list[Entry], list[Run]]:
    """Returns the entries to rank, with the policy's first, and the runs.

    The yardstick plays too, unless it has a published entry on these tasks.
    """
    spec = setting.spec
    if name is None:
        name = spec.target.rpartition(":")[2] if setting.tuning else spec.name[:MAX_NAME_LENGTH]
    yardstick = PolicySpec.of(suite.yardstick)
    is_yardstick = (spec.target, spec.parameters) == (yardstick.target, yardstick.parameters)
    tasks = [scenario.name for scenario in scenarios]
    is_published = Board(suite, published, tasks).entry_of(suite.yardstick) is not None
    needs_yardstick = not (is_yardstick or is_published or suite.withdrawn)
    specs = [spec, yardstick] if needs_yardstick else [spec]
    runs = run_jobs(suite_jobs(suite, specs, scenarios, range(seeds)), runner)

    played = [make_entry(suite, runs, spec, name, setting.tuning)]
    if needs_yardstick:
        other_name = yardstick.name if yardstick.name != name else f"{name} (yardstick)"
        played.append(make_entry(suite, runs, yardstick, other_name, None))
    return [*played, *_rivals(published, played)], runs


def _rivals(published: Sequence[Entry], played: Sequence[Entry]) -> list[Entry]:
    """Returns the published entries under names of their own, less any that was just played."""
    by_name = {entry.name: entry for entry in played}
    rivals = []
    for entry in published:
        namesake = by_name.get(entry.name)
        if namesake is None:
            rivals.append(entry)
        elif (entry.policy, entry.parameters) != (namesake.policy, namesake.parameters):
            rivals.append(entry.model_copy(update={"name": f"{entry.name} (published)"}))
    return rivals


def verdicts(
    suite: Suite, entries: Sequence[Entry], standings: pd.DataFrame
) -> list[dict[str, Any]]:
    """Returns the first entry's lead in score, on each board, over the two next to it overall."""
    own = entries[0]
    overall = standings[standings.board == "overall"]
    order = overall.name[overall.local | (overall.name == own.name)].tolist()
    if not order:
        return []
    start = max(0, min(order.index(own.name) - 1, len(order) - 3))
    by_name = {entry.name: entry for entry in entries}
    rivals = [by_name[name] for name in order[start : start + 3] if name != own.name]
    rows = []
    for title, tasks in boards(suite, list(own.tasks)).items():
        board = Board(suite, entries, tasks)
        for rival in rivals:
            lead = board.score(own) - board.score(rival)
            rows.append(
                {
                    "board": title,
                    "rival": rival.name,
                    "difference": lead.mean,
                    "difference_margin": lead.margin,
                    "verdict": lead.verdict,
                }
            )
    return rows
