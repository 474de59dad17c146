"""The commands, each as one function. The command line only gathers their keywords and prints."""

import os
import sys
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import pandas as pd

import baselines
import coopenv
from leaderboard import files
from leaderboard.experiments import describe as describing
from leaderboard.experiments import results
from leaderboard.experiments.plan import ALONE, DEFAULT_SEEDS, plan
from leaderboard.flags import config, declared
from leaderboard.flags.keywords import keywords
from leaderboard.ranking import bench as benching
from leaderboard.ranking import entries
from leaderboard.ranking import standings as ranking
from leaderboard.ranking import tune as tuning
from leaderboard.ranking import verify as verifying
from leaderboard.ranking.suite import STANDARD, SUITES, Suite, builtin_suite, find_suite
from leaderboard.running import (
    PolicySpec,
    Run,
    Runner,
    RunsFailed,
    Scenario,
    describe_failures,
    failures,
    run_jobs,
    warn_of_audit,
)

_Path = str | os.PathLike[str]
_Task = str | Callable[..., Any] | None
_Policies = Sequence[Any] | Mapping[str, Any] | None
_RUNNER = Runner()


class BenchFailed(RunsFailed):
    """Some of `bench`'s runs failed. `standings` ranks the policy on the other tasks."""

    def __init__(self, runs: Sequence[Run], standings: pd.DataFrame) -> None:
        super().__init__(runs)
        self.standings = standings


def run(
    task: _Task = None,
    policies: _Policies = None,
    *,
    seeds: int | Iterable[int] = DEFAULT_SEEDS,
    options: Mapping[str, Any] | None = None,
    plot: _Path | None = None,
    per_agent: bool = False,
    log: bool = False,
    runner: Runner = _RUNNER,
    **more: Any,
) -> pd.DataFrame:
    """Compares policies on one task. It is `sweep` with nothing varied, and takes its keywords."""
    more |= {"plot": plot, "per_agent": per_agent, "log": log}
    return sweep(task, policies, vary={}, seeds=seeds, options=options, runner=runner, **more)


def sweep(
    task: _Task = None,
    policies: _Policies = None,
    *,
    vary: Mapping[str, Iterable[Any]],
    seeds: int | Iterable[int] = DEFAULT_SEEDS,
    options: Mapping[str, Any] | None = None,
    metric: str = "regret",
    against: str | None = None,
    plot: _Path | None = None,
    graph_plot: _Path | None = None,
    csv: _Path | None = None,
    latex: _Path | None = None,
    force: bool = False,
    per_agent: bool = False,
    log: bool = False,
    size: Sequence[float] | None = None,
    title: str | None = None,
    xlabel: str | None = None,
    ylabel: str | None = None,
    labels: Mapping[str, str] | None = None,
    runner: Runner = _RUNNER,
) -> pd.DataFrame:
    """Runs policies over a grid of task options and policy parameters.

    The keywords from `metric` to `labels` are the flags of `coopenv sweep`. If a run fails, there
    is a warning, and the run keeps its row.

    Args:
        task: a task's id, a function that makes an env, or its `file.py:function`. By default
            reactions-v0, or none if `options` has a `problem`.
        policies: each is the text that `--policy` takes, a policy, its class or an agent's class,
            from a notebook too. A mapping names them. By default they are the command's.
        vary: the values to try of each name that `--vary` takes. A mapping in place of a list
            names the values.
        seeds: the seeds, or how many from 0.
        options: what `--set` takes: keywords for `coopenv.make`, and the policies' parameters.
        runner: where runs happen and are stored.

    Returns:
        A row for each run. Its columns are `policy`, `task`, each varied name, `seed`, `status`,
        `regret`, `agents`, `cpu_seconds`, `rounds`, `curve`, `regret_by_agent`, `reason`,
        `reads_messages` and `point`, a dict of the varied values' labels. For `messages`,
        `scalars`, `worst_agent`, `simple_regret`, each of the task's metrics and each diagnostic,
        `NAME` is the value in the last round, and `NAME_curve` has it at each of `rounds`. If some
        agents lack a diagnostic, `NAME_agents` counts those that have it. A name that is taken
        gets the prefix `varied.`, `metrics.` or `diagnostics.`.
    """
    from leaderboard.reports import figures, outputs  # Matplotlib is slow to import.

    options = options or {}
    with_alone = graph_plot is not None
    planned = plan(task, policies, vary=vary, options=options, seeds=seeds, with_alone=with_alone)
    results.check_metrics(planned, metric, against)
    if with_alone:
        outputs.check_panels(planned)
    labels = outputs.sweep_labels(labels or {}, planned, [metric, against or metric], per_agent)
    texts: Any = {"title": title, "xlabel": xlabel, "ylabel": ylabel, "labels": labels}
    look = figures.Look(size=size, per_agent=per_agent, log=log, **texts)
    paths = outputs.checked_paths(
        planned.inputs, force, plot=plot, graph_plot=graph_plot, csv=csv, latex=latex
    )
    account = describing.table_account(planned, options.get("problem"))
    if account and runner.progress:  # A misread table should be seen before its runs are awaited.
        print(f"{account}\n", file=sys.stderr)

    played = run_jobs(planned.jobs, runner)
    if failures(played):
        warnings.warn(describe_failures(played), stacklevel=2)
    runs = results.runs_frame(planned, played)
    runs.attrs |= results.choose(runs, metric, against)
    runs.attrs |= {"table": account, "own_code": _has_own_code(played)}
    runs.attrs["written"] = outputs.write_sweep(planned, runs, look, paths, force)
    return runs


def read_config(path: _Path) -> dict[str, Any]:
    """Returns an experiment's TOML file as keywords for `run`, or for `sweep` if it has `vary`."""
    given = config.read(Path(path), declared.SWEEP)
    if "against" in given:
        given.setdefault("vary", {})
    return keywords(given | {"config": path}, declared.SWEEP)


def describe(
    task: _Task = None,
    *,
    options: Mapping[str, Any] | None = None,
    policy: Any = ALONE,
    seed: int = 0,
) -> dict[str, Any]:
    """Plays one episode, and returns a task's sizes and the quantities in the regret bound."""
    return describing.facts(plan(task, [policy], vary={}, options=options or {}, seeds=[seed]))


def catalogue() -> dict[str, Any]:
    """Returns the tasks, with their tracks in each suite, and the baselines."""
    tracks: dict[str, dict[str, str]] = {task: {} for task in coopenv.task_ids()}
    for suite in SUITES.values():
        for track, members in suite.tracks.items():
            for task in members:
                tracks[task][suite.name] = track
    return {
        "tasks": [
            {
                "id": task,
                "track": by_suite.get(STANDARD.name),
                "suites": by_suite,
                "summary": coopenv.task_summary(task),
            }
            for task, by_suite in tracks.items()
        ],
        "policies": [
            {"id": policy, "summary": baselines.policy_summary(policy)}
            for policy in baselines.policy_ids()
        ],
    }


def bench(
    policy: Any,
    *,
    suite: str | Suite = STANDARD.name,
    quick: bool = False,
    tasks: Sequence[str] | None = None,
    seeds: int | None = None,
    name: str | None = None,
    tune: bool = False,
    vary: Mapping[str, Sequence[Any]] | None = None,
    save: _Path | None = None,
    latex: _Path | None = None,
    plot: _Path | None = None,
    csv: _Path | None = None,
    force: bool = False,
    size: Sequence[float] | None = None,
    title: str | None = None,
    labels: Mapping[str, str] | None = None,
    runner: Runner = _RUNNER,
) -> pd.DataFrame:
    """Ranks a policy among the published entries. The keywords are `coopenv bench`'s flags.

    Returns:
        A row for each entry on each `board`, with the columns that `standings` describes.

    Raises:
        RunsFailed: if any run failed. No file is written then.
    """
    from leaderboard.reports import figures, outputs  # Matplotlib is slow to import.

    suite = find_suite(suite)
    if tune or save or latex or plot:  # Without these, a withdrawn suite still gives regrets.
        suite.check_open()
    scenarios = [Scenario.of(task) for task in suite.select(tasks, quick=quick)]
    seeds = benching.seed_count(suite, seeds, quick=quick)
    benching.check_name(name)
    if vary and not tune:
        raise ValueError("vary lists the settings to try, so it needs tune")
    candidates = tuning.candidates(policy, vary) if tune else [PolicySpec.of(policy)]
    if save is not None:
        for candidate in candidates:
            benching.check_publishable(candidate)
    by_file = {} if suite.withdrawn else entries.collect_files(suite)
    published = list(by_file.values())
    inputs = benching.inputs(suite, candidates[0], scenarios, by_file)
    paths = outputs.checked_paths(inputs, force, save=save, latex=latex, plot=plot, csv=csv)
    look = figures.Look(size=size, title=title)

    warn_of_audit(candidates[0], scenarios, runner)
    setting = benching.choose_setting(suite, policy, candidates, published, scenarios, runner)
    ranked, played = benching.play(suite, setting, name, published, scenarios, seeds, runner)
    entry = ranked[0]
    entry_path = paths.pop("save", None)
    is_saved = entry_path is not None and not failures(played)
    if entry_path is not None and is_saved:
        entries.write_entry(entry, entry_path, force=force)

    frame = ranking.standings(suite, ranked, list(entry.tasks))
    written = {}
    if frame.empty and not failures(played):
        warnings.warn(f"{entry.name} skipped every task, so it has no place", stacklevel=2)
    elif not failures(played):
        look = replace(look, labels=outputs.bench_labels(labels or {}, suite, ranked))
        written = outputs.write_bench(suite, ranked, frame, look, paths, force)
    frame.attrs = {
        **entry.model_dump(include={"suite", "name", "policy", "parameters", "seeds", "skipped"}),
        "tasks": list(entry.tasks),
        "verdicts": benching.verdicts(suite, ranked, frame),
        "failures": [_failure(run) for run in failures(played)],
        "entry": str(entry_path) if is_saved else None,
        "rankable": seeds == suite.seeds,
        "origin": setting.origin,
        "tuning": entry.tuning.model_dump() if entry.tuning and len(candidates) > 1 else None,
        "own_code": _has_own_code(played),
        "written": written,
    }
    if failures(played):
        raise BenchFailed(played, frame)
    return frame


def tune(
    policy: Any,
    *,
    suite: str | Suite = STANDARD.name,
    quick: bool = False,
    vary: Mapping[str, Sequence[Any]] | None = None,
    tasks: Sequence[str] | None = None,
    save: _Path | None = None,
    force: bool = False,
    runner: Runner = _RUNNER,
) -> pd.DataFrame:
    """Tries up to three settings. The keywords are `coopenv tune`'s flags.

    Returns:
        Each setting's `parameters`, its `score`, and whether it was `chosen`.

    Raises:
        RunsFailed: if any run failed.
    """
    suite = find_suite(suite)
    suite.check_open()
    scenarios = [Scenario.of(task) for task in suite.select(tasks, quick=quick)]
    candidates = tuning.candidates(policy, vary)
    if save is not None:
        inputs = [
            *benching.inputs(suite, candidates[0], scenarios, {}),
            *entries.collect_files(suite),
        ]
        files.check(Path(save), inputs, force=force)
    _, evidence = tuning.tune(suite, candidates, scenarios, runner)
    if save is not None:
        entries.write_tuning(evidence, Path(save), force=force)
    frame = pd.DataFrame([trial.model_dump(exclude={"regret"}) for trial in evidence.trials])
    frame["chosen"] = [trial.parameters == evidence.chosen for trial in evidence.trials]
    frame.attrs = evidence.model_dump()
    return frame


def verify(
    entry: _Path,
    *,
    suite: str | Suite | None = None,
    policy: Any = None,
    tasks: Sequence[str] | None = None,
    reruns: int | None = None,
    fresh: int = verifying.DEFAULT_FRESH,
    tolerance: float = verifying.DEFAULT_TOLERANCE,
    seed: int | None = None,
    runner: Runner = _RUNNER,
) -> pd.DataFrame:
    """Checks an entry by running it again. The keywords are `coopenv verify`'s flags.

    This runs the entrant's code, and is no sandbox.

    Returns:
        Each check's `kind`, `task`, `passed` and `detail`. The last says how much was checked.
    """
    suite = None if suite is None else find_suite(suite)
    checks = verifying.verify(
        entries.locate(entry, suite),
        suite=suite,
        policy=policy,
        tasks=tasks,
        reruns=reruns,
        fresh=fresh,
        tolerance=tolerance,
        seed=seed,
        runner=runner,
    )
    return pd.DataFrame([asdict(check) for check in checks])


def standings(*paths: _Path, suite: str | Suite | None = None) -> pd.DataFrame:
    """Returns the rankings of the published entries and of any in these files or folders.

    The suite is by default that of the first entry given, and else standard-v0.

    Returns:
        A row for each entry on each `board`: "overall", each track and each task. The other
        columns are `name`, `rank`, `worst_rank`, `tied_with`, `score`, `regret` (summed over the
        board's tasks), `regret_by_task`, `share` (of playing alone), `messages`, `scalars`,
        `cpu_seconds`, `seeds`, `reads_messages` and `local`, which is false for a reference.
        `score_margin`, `regret_margin` and `share_margin` are half the widths of 95% intervals.
    """
    places = [Path(path) for path in paths]
    if suite is None:
        given = entries.read_all(places)
        suite = builtin_suite(given[0][1].suite) if given else STANDARD
    suite = find_suite(suite)
    return ranking.standings(suite, entries.collect(suite, places))


def publish(
    *paths: _Path,
    suite: str | Suite | None = None,
    to: _Path = "leaderboard",
    repository: str | None = None,
    force: bool = False,
) -> list[Path]:
    """Writes the files of `coopenv leaderboard`, whose flags it takes, and returns their paths."""
    from leaderboard.reports import publish as publishing  # Matplotlib is slow to import.

    suite = None if suite is None else find_suite(suite)
    places = [Path(path) for path in paths]
    return publishing.publish(places, suite, Path(to), repository, force=force)


def _has_own_code(runs: Sequence[Run]) -> bool:
    return not all(run.job.is_ours for run in runs)


def _failure(run: Run) -> dict[str, Any]:
    fields = run.record.model_dump(include={"task", "seed", "reason"})
    return {"policy": run.job.spec.name, **fields}
