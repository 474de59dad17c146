"""A policy on a suite, ranked among the published entries."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import coopenv
from leaderboard import files, notation
from leaderboard.ranking import entries
from leaderboard.ranking import tune as tuner
from leaderboard.ranking.boards import Board, boards
from leaderboard.ranking.entries import Entry, Tuning
from leaderboard.ranking.entry_builder import make_entry, portable_target, suite_jobs
from leaderboard.ranking.suite import Suite
from leaderboard.running.jobs import Scenario
from leaderboard.running.audit import warn_of_audit
from leaderboard.running.policy_spec import PolicySpec
from leaderboard.running.runner import Run, Runner, failures, run_jobs


@dataclass(frozen=True, kw_only=True)
class Bench:
    """A policy's entry and where it stands.

    Attributes:
        origin: where its parameters came from, in words.
        tuned: whether settings were tried just now.
        boards: the rankings on the tasks that it finished.
    """

    suite: Suite
    entry: Entry
    origin: str
    tuned: bool
    boards: list[Board]
    runs: list[Run]

    @property
    def rankable(self) -> bool:
        """Whether the leaderboard takes the entry, which it does only with all the seeds."""
        return len(self.entry.seeds) == self.suite.seeds

    def nearest_rivals(self) -> list[Entry]:
        """Returns the two entries with a place that stand next to it overall, the better first."""
        standings = self.boards[0].standings if self.boards else []
        order = [s.entry for s in standings if s.entry.local or s.entry is self.entry]
        at = next((i for i, entry in enumerate(order) if entry is self.entry), 0)
        first = max(0, min(at - 1, len(order) - 3))
        return [entry for entry in order[first : first + 3] if entry is not self.entry]


def bench(
    policy: Any,
    *,
    suite: Suite,
    quick: bool = False,
    tasks: Sequence[str] | None = None,
    seeds: int | None = None,
    name: str | None = None,
    tune: bool = False,
    vary: Mapping[str, Sequence[Any]] | None = None,
    save: Path | None = None,
    runner: Runner,
) -> Bench:
    """Runs the suite, or a part of it, and writes the entry to `save` if no run failed."""
    tasks = suite.select(tasks, quick=quick)
    if seeds is None:
        seeds = min(suite.quick_seeds, suite.seeds) if quick else suite.seeds
    if coopenv.checks.whole_number("seeds", seeds, at_least=1) > suite.seeds:
        raise ValueError(f"The suite has {suite.seeds} seeds; got {seeds}")
    if name is not None and not (name.strip() and len(name) <= entries.MAX_NAME_LENGTH):
        raise ValueError(f"A name has 1 to {entries.MAX_NAME_LENGTH} characters; got {name!r}")
    if vary and not tune:
        raise ValueError("vary lists the settings to try, so it needs tune")
    scenarios = list(map(Scenario.of, tasks))
    found = entries.collect_files(suite)
    published = list(found.values())
    options = tuner.candidates(policy, vary) if tune else [PolicySpec.of(policy)]
    if save is not None:
        _check_publishable(policy, options)
        # A policy's own published entry may be made again, but no rival's is replaced.
        own_code = portable_target(options[0])
        files.check(save, "entry", [path for path, e in found.items() if e.policy != own_code])

    warn_of_audit(options[0], scenarios, runner)
    spec, tuning, origin = _setting(suite, policy, options, published, tasks, runner)
    if name is None:
        name = spec.target.rpartition(":")[2] if tuning else spec.name
        name = name[: entries.MAX_NAME_LENGTH]
    yardstick = PolicySpec.of(suite.yardstick)
    covered = (spec.target, spec.parameters) == (yardstick.target, yardstick.parameters) or any(
        e.is_of(suite.yardstick) and set(tasks) <= e.tasks.keys() for e in published
    )
    extra = [] if covered else [yardstick]
    runs = run_jobs(suite_jobs(suite, [spec, *extra], scenarios, range(seeds)), runner)

    entry = make_entry(suite, runs, spec, name, tuning)
    if save is not None and not failures(runs):
        entries.write_entry(entry, save)
    other_name = yardstick.name + " (yardstick)" * (name == yardstick.name)
    own = [entry, *(make_entry(suite, runs, e, other_name, None) for e in extra)]
    rivals = [rival for e in published if (rival := _as_rival(e, own))]
    ranked = boards(suite, [*own, *rivals], list(entry.tasks))
    return Bench(
        suite=suite, entry=entry, origin=origin, tuned=len(options) > 1, boards=ranked, runs=runs
    )


def _setting(
    suite: Suite,
    policy: Any,
    options: Sequence[PolicySpec],
    published: Sequence[Entry],
    tasks: Sequence[str],
    runner: Runner,
) -> tuple[PolicySpec, Tuning | None, str]:
    """Returns the policy at the setting to be scored, with the evidence for it and its origin."""
    if len(options) > 1:
        spec, tuning = tuner.tune(suite, options, tasks, runner)
        return spec, tuning, f"chosen from {len(options)} settings"
    spec = options[0]
    if spec.is_baseline and notation.parse_policy(policy)[1] is None and not spec.parameters:
        for entry in published:
            if entry.name == entry.policy == spec.target and entry.tuning:
                origin = "the tuned setting of its published entry"
                return PolicySpec.of(policy, entry.parameters), entry.tuning, origin
    return spec, None, "as given" if spec.parameters else "its defaults"


def _as_rival(entry: Entry, own: Sequence[Entry]) -> Entry | None:
    """Returns a published entry under a name of its own, or None if it was just run again."""
    for other in own:
        if entry.name == other.name:
            if (entry.policy, entry.parameters) == (other.policy, other.parameters):
                return None
            return entry.model_copy(update={"name": f"{entry.name} (published)"})
    return entry


def _check_publishable(policy: Any, options: Sequence[PolicySpec]) -> None:
    """Raises now if the entry could not be run again from its file."""
    if not options[0].is_importable:
        raise ValueError(
            "An entry must name code that others can run: put the class in a file, and give it "
            "as 'my_policy.py:MyPolicy(beta=2)'"
        )
    for spec in options:
        try:
            json.dumps(spec.parameters, allow_nan=False)
        except (TypeError, ValueError):
            raise ValueError(
                f"An entry's parameters must be numbers, text or lists of them; got {spec.name}"
            ) from None
