"""Choosing one setting for the whole suite, on seeds that are never scored."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

import baselines
from coopenv import FloatArray
from leaderboard import notation
from leaderboard.ranking.entries import Trial, Tuning
from leaderboard.ranking.entry_builder import portable_target, results_by_task, rounded, suite_jobs
from leaderboard.ranking.scores import compare
from leaderboard.ranking.suite import TUNING_BUDGET, TUNING_SEEDS, Suite
from leaderboard.running import PolicySpec, Runner, RunsFailed, Scenario, failures, run_jobs

# The most episodes that a tuning seed stands for, which keeps tuning cheaper than scoring.
_MAX_EPISODES = 2


def candidates(policy: Any, vary: Mapping[str, Sequence[Any]] | None) -> list[PolicySpec]:
    """Returns the policy at each setting: those of `vary`, or a baseline's, its default first."""
    if vary:
        grid = [dict(zip(vary, row, strict=True)) for row in itertools.product(*vary.values())]
    else:
        spec = PolicySpec.of(policy)
        if not spec.is_baseline:
            raise ValueError("Say which settings to try, as in --vary beta=0.5,1,2")
        grid = [dict(setting) for setting in baselines.tuning_grid(spec.target)]
        default = spec.defaults | spec.parameters
        grid.sort(key=lambda setting: any(default.get(k) != v for k, v in setting.items()))
    if not 1 <= len(grid) <= TUNING_BUDGET:
        raise ValueError(
            f"Every entry may try 1 to {TUNING_BUDGET} settings; got {len(grid)}. "
            "coopenv sweep explores larger grids."
        )
    return [PolicySpec.of(policy, setting) for setting in grid]


def tune(
    suite: Suite, specs: Sequence[PolicySpec], scenarios: Sequence[Scenario], runner: Runner
) -> tuple[PolicySpec, Tuning]:
    """Returns the first candidate, unless another is clearly better, and the evidence."""
    yardstick = PolicySpec.of(suite.yardstick)
    short = replace(suite, episodes={t: min(n, _MAX_EPISODES) for t, n in suite.episodes.items()})
    runs = run_jobs(suite_jobs(short, [*specs, yardstick], scenarios, TUNING_SEEDS), runner)
    if failures(runs):
        raise RunsFailed(runs)
    found = [results_by_task(short, runs, spec) for spec in [*specs, yardstick]]
    shared = [task for task in found[-1] if all(task in results for results in found)]
    if not shared:
        raise ValueError(f"{specs[0].target} supports none of these tasks at every setting")
    *tried, base = [{task: results[task].regret for task in shared} for results in found]
    scores = [_scores(suite, regret, base) for regret in tried]
    trials = [
        Trial(
            parameters={name: notation.plain(v) for name, v in spec.parameters.items()},
            score=rounded(score.mean()),
            regret=regret,
        )
        for spec, score, regret in zip(specs, scores, tried, strict=True)
    ]
    chosen = _choose(scores)
    return specs[chosen], Tuning(
        suite=suite.name,
        policy=portable_target(specs[chosen]),
        seeds=list(TUNING_SEEDS),
        yardstick=suite.yardstick,
        yardstick_regret=base,
        trials=trials,
        rule="clearly better",
        chosen=trials[chosen].parameters,
    )


def due(suite: Suite, tuning: Tuning) -> Trial:
    """Returns the trial that a stored tuning's own rule chooses from its evidence."""
    if tuning.rule == "best score":
        return max(tuning.trials, key=lambda trial: trial.score)
    base = tuning.yardstick_regret
    for regret in [base, *(trial.regret for trial in tuning.trials)]:
        if regret.keys() != base.keys() or {*map(len, regret.values())} != {len(tuning.seeds)}:
            raise ValueError("The tuning must hold a regret for each of its tasks and seeds")
    return tuning.trials[_choose([_scores(suite, trial.regret, base) for trial in tuning.trials])]


def _choose(scores: Sequence[FloatArray]) -> int:
    """Returns the index of the best setting that is clearly better than the first, or else 0."""
    better = [i for i, score in enumerate(scores) if compare(score, scores[0]) > 0]
    return max(better, key=lambda i: scores[i].mean(), default=0)


def _scores(
    suite: Suite, regret: Mapping[str, list[float]], yardstick: Mapping[str, list[float]]
) -> FloatArray:
    own = np.array([regret[task] for task in yardstick])
    return suite.scored(list(yardstick), own, np.array(list(yardstick.values()))).by_seed
