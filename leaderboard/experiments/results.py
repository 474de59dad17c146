"""A sweep's results as DataFrames: a row for each run, and the means at each point of the grid.

A metric is `regret`, or any column NAME of the runs that has a column `NAME_curve` beside it.
"""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

import coopenv
from leaderboard.experiments.plan import Plan, Point
from leaderboard.ranking import scores
from leaderboard.running import Record, Run

REGRETS = ("regret", "worst_agent", "simple_regret")
TRAFFIC = ("messages", "scalars")
_TITLES = {
    "regret": "group regret",
    "worst_agent": "worst agent's regret",
    "simple_regret": "simple regret",
    "scalars": "numbers sent",
}
# The fields of a record that are columns as they stand.
_MEASURED = (
    *("regret", "agents", "messages", "scalars", "cpu_seconds", "rounds", "curve"),
    *("regret_by_agent", "messages_curve", "scalars_curve"),
)


def title_of(metric: str) -> str:
    """Returns what a column or an axis calls a metric."""
    return _TITLES.get(metric, metric)


def runs_frame(plan: Plan, runs: Sequence[Run]) -> pd.DataFrame:
    """Returns a row for each run. `leaderboard.sweep` describes the columns."""
    records = [run.record for run in runs]
    points = [point for point in plan.points for _ in plan.seeds]
    frame = pd.DataFrame(
        [_row(plan, point, record) for point, record in zip(points, records, strict=True)]
    )
    for field in ("metrics", "diagnostics"):
        reported = [getattr(record, field) for record in records]
        for name in dict.fromkeys(name for curves in reported for name in curves):
            is_taken = name in frame or f"{name}_curve" in frame
            column = f"{field}.{name}" if is_taken else name
            curves = [by_name.get(name) for by_name in reported]
            frame[column] = pd.Series(
                [curve[-1] if curve else None for curve in curves], dtype=float
            )
            counts = [r.diagnostic_agents.get(name, [np.nan])[-1] for r in records]
            if field == "diagnostics" and (counts < frame.agents.astype(float)).any():
                frame[f"{column}_agents"] = counts
            frame[f"{column}_curve"] = pd.Series(curves, dtype=object)
    frame.attrs = {
        "title": plan.title,
        "seeds": plan.seeds,
        "axes": plan.axes,
        "task_axes": plan.task_axes,
        "alone": plan.alone,
        "targets": {point.policy: point.spec.target for point in plan.points},
    }
    return frame


def _row(plan: Plan, point: Point, record: Record) -> dict[str, Any]:
    measured = {field: getattr(record, field) for field in _MEASURED}
    for name in REGRETS[1:]:
        curve = getattr(record, name)
        measured[name] = curve[-1] if curve else None
        measured[f"{name}_curve"] = curve or None
    outcome = {
        "seed": record.seed,
        "status": record.status,
        **(measured if record.status == "ok" else dict.fromkeys(measured)),
        "reason": record.reason,
        "reads_messages": point.spec.reads_messages,
        "point": point.labels,
    }
    row: dict[str, Any] = {"policy": point.policy, "task": record.task}
    for name, data in plan.axes.items():
        column = f"varied.{name}" if name in ("policy", *outcome) else name
        row[column] = data[point.labels[name]] if name in point.labels else None
    return row | outcome


# What is shown.


def check_metrics(plan: Plan, metric: str, against: str | None) -> None:
    """Raises a ValueError if it is plain before any run that none will have these metrics."""
    offered = [*REGRETS, *TRAFFIC]
    axes = [*plan.axes, "rounds"]
    names = [_spelled(name) for name in (metric, against or "rounds")]
    if "simple_regret" in names and not any(map(_has_fixed_best, _tasks(plan))):
        raise ValueError(
            "simple_regret needs fixed arms or a stated optimum, and no `outcome`; this task has "
            "no best value to measure it against"
        )
    if names[0] in offered and names[1] in [*offered, *axes]:
        return
    if not (any(map(_has_diagnostics, plan.points)) or any(map(_has_metrics, _tasks(plan)))):
        coopenv.checks.known("metric", names[0], offered)
        coopenv.checks.known("axis", names[1], [*axes, *offered])


def choose(runs: pd.DataFrame, metric: str, against: str | None) -> dict[str, Any]:
    """Returns what tables and plots show, for the runs' `attrs`.

    That is the `metric`, the varied name that lines and columns run along (`axis`), and a second
    metric for the x axis (`beside`). The last two may be None. `by_round` overrides both in a plot.
    """
    axes = list(runs.attrs["axes"])
    is_axis = against is None or against in [*axes, "rounds"]
    beside = None if is_axis else _column(runs, str(against), "axis", [*axes, "rounds"])
    return {
        "metric": _column(runs, metric, "metric", []),
        "axis": against if against in axes else next(iter(axes), None),
        "beside": beside,
        "by_round": is_axis and against not in axes and (against == "rounds" or not axes),
    }


def _column(runs: pd.DataFrame, name: str, role: str, others: list[str]) -> str:
    """Returns a metric's column, which has a prefix if another column took its name."""
    metrics = ["regret", *(column for column in runs if f"{column}_curve" in runs)]
    for column in (_spelled(name), f"metrics.{name}", f"diagnostics.{name}"):
        if column in metrics:
            return column
    if not (runs.status == "ok").any():  # Nothing is known, and the failures matter more.
        return "regret"
    return coopenv.checks.known(role, name, [*others, *metrics])


def _spelled(name: str) -> str:
    return name.replace("-", "_") if name.replace("-", "_") in REGRETS else name


def _tasks(plan: Plan) -> list[Any]:
    return list(dict.fromkeys(point.scenario for point in plan.points))


def _has_fixed_best(scenario: Any) -> bool:
    with warnings.catch_warnings(action="ignore"), scenario.made() as env:
        env.reset(seed=0)
        episode = env.unwrapped.episode
        is_fixed = env.unwrapped.briefing.fixed_arms or episode.optimum is not None
        return is_fixed and not episode.has_outcome


def _has_metrics(scenario: Any) -> bool:
    with warnings.catch_warnings(action="ignore"), scenario.made() as env:
        graph = env.unwrapped.network.graph
        return hasattr(env.unwrapped.problem.draw(graph, np.random.default_rng(0)), "metrics")


def _has_diagnostics(point: Point) -> bool:
    with point.spec.built() as policy:
        agent = getattr(policy, "agent_class", None)
        return hasattr(agent if isinstance(agent, type) else policy, "diagnostics")


# The means.


def points(runs: pd.DataFrame) -> list[pd.DataFrame]:
    """Returns the runs of each policy at each point of the grid, in the order of `means`."""
    return [point for _, point in runs.groupby(["policy", runs.point.map(str)], sort=False)]


def means(runs: pd.DataFrame) -> pd.DataFrame:
    """Returns a row for each policy at each point, whose columns are those of `--json`.

    A point has numbers only if all its seeds finished, since a mean of survivors would be biased.
    """
    groups = points(runs)
    alone = [point for point in groups if point.policy.iloc[0] == runs.attrs["alone"]]
    rows = []
    for point in groups:
        labels = point.point.iloc[0]
        base = next((p for p in alone if p.point.iloc[0].items() <= labels.items()), None)
        rows.append(_mean_row(point, base, runs.attrs))
    frame = pd.DataFrame(rows)
    frame.attrs = runs.attrs
    return frame


def _mean_row(point: pd.DataFrame, alone: Any, shown: dict[str, Any]) -> dict[str, Any]:
    first = point.iloc[0]
    status = next(s for s in ("failed", "skipped", "ok") if (point.status == s).any())
    metric, beside = shown["metric"], shown["beside"]
    row = {
        "policy": first.policy,
        "task": first.task,
        "varied": {name: shown["axes"][name][label] for name, label in first.point.items()},
        "point": first.point,
        "status": status,
        "reason": point.reason[point.status == status].iloc[0],
        **_estimate("regret", _final(point, "regret")),
        **_estimate("share", _ratios(point, alone, "regret")),
        "share_of": shown["alone"],
        "metric": metric,
        **_estimate("value", _final(point, metric)),
        **_estimate("value_share", _ratios(point, alone, metric)),
        "value_note": _note(point, metric),
    }
    if beside is not None:
        row |= _estimate("against", _final(point, beside))
        row["against_note"] = _note(point, beside)
    return row | {
        **{name: _final(point, name).mean() for name in ("agents", *TRAFFIC, "cpu_seconds")},
        "reads_messages": first.reads_messages,
        "regret_by_seed": point.regret.tolist(),
    }


def curves(point: pd.DataFrame, metric: str) -> pd.DataFrame:
    """Returns a metric by round and seed. An episode that ends sooner keeps its last value."""
    column = "curve" if metric == "regret" else f"{metric}_curve"
    rounds = max(point.rounds, key=lambda own: own[-1])
    by_seed = {
        seed: pd.Series(curve or np.nan, own, dtype=float).reindex(rounds, method="ffill")
        for seed, own, curve in zip(point.seed, point.rounds, point[column], strict=True)
    }
    return pd.DataFrame(by_seed) * _needed(point, metric)


def _final(point: pd.DataFrame, column: str) -> pd.Series:
    """Returns each seed's value in its last round, or no values unless all seeds finished."""
    if (point.status != "ok").any():
        return pd.Series([], dtype=float)
    return point[column].astype(float) * _needed(point, column)


def _needed(point: pd.DataFrame, column: str) -> int:
    """Returns 0 for the traffic of a policy that reads no messages, and else 1."""
    return int(column not in TRAFFIC or point.reads_messages.iloc[0])


def _ratios(point: pd.DataFrame, alone: pd.DataFrame | None, metric: str) -> Any:
    """Returns the values whose mean is a metric's share of playing alone, paired by seed."""
    if alone is None:
        return []
    own, base = _final(point, metric), _final(alone, metric)
    if own.empty or own.hasnans or base.hasnans or base.sum() <= 0:
        return []
    return scores.paired_ratios(own, base)


def _estimate(name: str, samples: Any) -> dict[str, float]:
    mean, margin = mean_and_margin(samples)
    return {name: mean, f"{name}_margin": margin}


def mean_and_margin(samples: Any) -> tuple[float, float]:
    """Returns the mean of the samples that are not NaN, and its margin. Too few give NaN."""
    values = np.asarray(samples, dtype=np.float64)
    values = values[~np.isnan(values)]
    if not len(values):
        return np.nan, np.nan
    estimate = scores.estimate(values)
    return estimate.mean, np.nan if estimate.margin is None else estimate.margin


def _note(point: pd.DataFrame, metric: str) -> str:
    """Says what a mean with gaps rests on, as in "1 of 16 agents"."""
    if (point.status != "ok").any() or curves(point, metric).isna().all(axis=None):
        return ""
    given = point[point[metric].notna()]
    notes = [f"{len(given)} of {len(point)} seeds"] if len(given) < len(point) else []
    counts = given.get(f"{metric}_agents", given.agents).fillna(given.agents)
    if (counts < given.agents).any():
        span = dict.fromkeys(f"{count:.0f}" for count in (counts.min(), counts.max()))
        notes.append(f"{' to '.join(span)} of {given.agents.max():.0f} agents")
    return ", ".join(notes)
