"""Checking an entry by running its policy again. This runs the entry's code, with no sandbox."""

import itertools
import math
import secrets
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

import coopenv
from leaderboard.ranking.entries import Entry, TaskResults, read_entry
from leaderboard.ranking.entry_builder import suite_jobs, task_results
from leaderboard.ranking.suite import (
    FIRST_UNUSED_SEED,
    TUNING_BUDGET,
    TUNING_SEEDS,
    Suite,
    builtin_suite,
)
from leaderboard.ranking.tune import due
from leaderboard.running import Job, PolicySpec, Record, Runner, Scenario, audit_fault, run_jobs

DEFAULT_FRESH, DEFAULT_TOLERANCE = 5, 1e-4
# The chance that fresh seeds accuse an honest entry, over all the tasks together.
_FALSE_ALARM = 1e-3
_PASSED_AUDITS = {
    "locality": "all {} agents repeat their actions, each replayed without each other",
    "silence": "all {} agents repeat their actions with the others' messages taken out",
}

# The records of each kind of check, on each task.
_Done: TypeAlias = dict[tuple[str, str], list[Record]]


@dataclass(frozen=True)
class Check:
    """One finding.

    Attributes:
        kind: file, rerun, fresh seeds, locality, silence, skipped, version or coverage.
    """

    kind: str
    task: str
    passed: bool
    detail: str


def verify(
    path: Path,
    *,
    suite: Suite | None = None,
    policy: Any = None,
    tasks: Sequence[str] | None = None,
    reruns: int | None = None,
    fresh: int = DEFAULT_FRESH,
    tolerance: float = DEFAULT_TOLERANCE,
    seed: int | None = None,
    runner: Runner,
) -> list[Check]:
    """Returns the findings on an entry, and last how much of it was checked. No stored run is used.

    All of it is played again, unless `tasks` or `reruns`, a number of seeds, asks for a sample.
    `seed` picks that sample, the fresh seeds and the audited episodes.
    """
    if reruns is not None:
        coopenv.checks.whole_number("reruns", reruns, at_least=1)
    coopenv.checks.whole_number("fresh", fresh)
    coopenv.checks.number("tolerance", tolerance, at_least=0)
    seed = secrets.randbits(32) if seed is None else coopenv.checks.whole_number("seed", seed)
    try:
        entry = read_entry(path)
        suite = suite or builtin_suite(entry.suite)
        _validate(entry, suite)
    except ValueError as error:
        return [Check("file", "", False, str(error))]
    known = [*entry.tasks, *entry.skipped]
    chosen = [coopenv.checks.known("task of the entry", task, known) for task in tasks or known]
    spec = PolicySpec.of(entry.find_policy(path) if policy is None else policy, entry.parameters)
    level = _FALSE_ALARM / max(1, len(entry.tasks.keys() & chosen))
    if fresh:
        fresh = max(fresh, _enough_fresh(suite.seeds, level))

    rng = np.random.default_rng(seed)
    plan: dict[tuple[str, str], list[Job]] = {}
    for task in dict.fromkeys(chosen):
        scenario = Scenario.of(task)
        old = rng.permutation(entry.seeds)[:reruns].tolist()
        if task in entry.skipped:
            plan["skipped", task] = suite_jobs(suite, [spec], [scenario], sorted(old))
            continue
        plan["rerun", task] = suite_jobs(suite, [spec], [scenario], sorted(old))
        if fresh:
            new = (FIRST_UNUSED_SEED + rng.choice(10**9, fresh, replace=False)).tolist()
            plan["fresh seeds", task] = suite_jobs(suite, [spec], [scenario], new)
        # The audits take a scored seed, since that is where cheating would pay.
        if entry.local:
            plan["locality", task] = [Job(spec, scenario, old[0], "locality")]
        if not entry.reads_messages:
            plan["silence", task] = [Job(spec, scenario, old[0], "silence")]
    runs = run_jobs([job for jobs in plan.values() for job in jobs], replace(runner, out=None))
    records = {run.job: run.record for run in runs}
    done = {check: [records[job] for job in jobs] for check, jobs in plan.items()}

    checks = [Check("file", "", True, f"{_summary(entry, suite)}; checked with --seed {seed}")]
    for kind, task in plan:
        checks.append(Check(kind, task, *_judge(kind, entry, task, done, tolerance, level)))
    made_by = entry.versions.get("coopenv", "of an unknown version")
    if made_by != coopenv.__version__ and not all(check.passed for check in checks):
        what = "The baseline" if spec.is_baseline else "A baseline or part that the policy uses"
        detail = (
            f"The entry was made with coopenv {made_by}, and this is {coopenv.__version__}. "
            f"{what} may have changed since: verify it with the entry's version."
        )
        checks.append(Check("version", "", False, detail))
    return [*checks, Check("coverage", "", True, _coverage(entry, done))]


def _validate(entry: Entry, suite: Suite) -> None:
    """Checks what the format leaves open: that the entry is of this suite, and fairly tuned."""
    if entry.suite != suite.name:
        raise ValueError(f"The entry is of the suite {entry.suite}, not of {suite.name}")
    if not entry.tasks:
        raise ValueError("The entry holds no results")
    for task in [*entry.tasks, *entry.skipped]:
        coopenv.checks.known("task of the suite", task, suite.tasks)
    entry.check_episodes(suite)
    if (tuning := entry.tuning) is None:
        return
    if len(tuning.trials) > TUNING_BUDGET or tuning.seeds != list(TUNING_SEEDS):
        raise ValueError(f"Tuning may try {TUNING_BUDGET} settings, on the seeds {TUNING_SEEDS}")
    # No release has had both the older rule and suites with several episodes to a seed.
    if suite.episodes and tuning.rule != "clearly better":
        raise ValueError(f"On {suite.name} the first setting stands unless one is clearly better")
    if not due(suite, tuning).parameters == tuning.chosen == entry.parameters:
        raise ValueError("The entry's parameters are not those that its tuning found best")


def _summary(entry: Entry, suite: Suite) -> str:
    whole = len(entry.seeds) == suite.seeds and {*entry.tasks, *entry.skipped} == {*suite.tasks}
    notes = [f"{len(entry.tasks)} tasks, {len(entry.seeds)} seeds"]
    notes += [] if whole else ["only a part of the suite"]
    notes += [] if entry.local else ["a reference, so locality is not audited"]
    return "; ".join(notes)


def _coverage(entry: Entry, done: _Done) -> str:
    scored = sum(len(entry.seeds) * results.episodes for results in entry.tasks.values())
    played = sum(len(records) for (kind, _), records in done.items() if kind == "rerun")
    tasks, checked = len(entry.tasks) + len(entry.skipped), len({task for _, task in done})
    if played == scored and checked == tasks:
        return f"all {scored:,} scored runs were played again"
    share = f"{played:,} of the {scored:,} scored runs"
    return f"only {share} were played again, on {checked} of {tasks} tasks"


def _judge(
    kind: str, entry: Entry, task: str, done: _Done, tolerance: float, level: float
) -> tuple[bool, str]:
    records = done[kind, task]
    if kind in _PASSED_AUDITS:
        (audited,) = records
        scored = next(record for record in done["rerun", task] if record.seed == audited.seed)
        fault = audit_fault(audited, scored, tolerance)
        return not fault, fault or _PASSED_AUDITS[kind].format(audited.agents)
    for record in records:
        if record.status != ("skipped" if kind == "skipped" else "ok"):
            return False, f"seed {record.seed}: {record.reason or 'the policy runs on this task'}"
    if kind == "skipped":
        return True, "the policy declines this task, as the entry says"
    claimed = entry.tasks[task]
    found = task_results(records, claimed.episodes)
    if kind == "fresh seeds":
        return _same_distribution(claimed.regret, found.regret, level)
    seeds = [record.seed for record in records[:: claimed.episodes]]
    return _same_numbers(claimed, found, seeds, tolerance)


def _same_numbers(
    claimed: TaskResults, found: TaskResults, seeds: Sequence[int], tolerance: float
) -> tuple[bool, str]:
    if claimed.rounds != found.rounds:
        return False, f"the entry has the rounds {claimed.rounds}, and the task {found.rounds}"
    faults = []
    for i, seed in enumerate(seeds):
        for field in ("regret", "curves", "messages", "scalars"):
            old, new = getattr(claimed, field)[seed], getattr(found, field)[i]
            if not np.allclose(old, new, rtol=tolerance, atol=1e-9):
                faults.append(f"seed {seed}: the entry has {field} {old}, and the run gives {new}")
                break
    if faults:
        return False, f"{faults[0]} ({len(faults)} of {len(seeds)} seeds differ)"
    if len(seeds) == len(claimed.regret):
        return True, "every seed gives the entry's numbers"
    return True, f"seeds {', '.join(map(str, seeds))} give the entry's numbers"


def _same_distribution(claimed: list[float], fresh: list[float], level: float) -> tuple[bool, str]:
    """A rank test, since regret has heavy tails that would make a t-test cry wolf."""
    from scipy import stats

    p = float(stats.mannwhitneyu(claimed, fresh, method="exact").pvalue)
    detail = f"mean regret {np.mean(fresh):,.6g} against the entry's {np.mean(claimed):,.6g}"
    powerless = _smallest_p(len(claimed), len(fresh)) > level
    note = "; too few seeds to show a difference" if powerless else ""
    return p > level, f"{detail}; p = {p:.2g}{note}"


def _smallest_p(scored: int, fresh: int) -> float:
    """Returns the rank test's p-value when every fresh seed is worse than every scored one."""
    return 2 / math.comb(scored + fresh, fresh)


def _enough_fresh(scored: int, level: float) -> int:
    """Returns one more than the fewest fresh seeds that can fail, to allow for a little overlap."""
    return 1 + next(n for n in itertools.count(1) if _smallest_p(scored, n) <= level)
