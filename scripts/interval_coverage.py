"""Measures how often the leaderboard's 95% intervals hold the truth, on the published results.

The truth is an entry's value over all its published seeds. Each trial draws a few of those seeds
with replacement, the same for every entry and task, and builds the interval from them alone. A
disaster that happens on no published seed cannot be drawn.

Run it as: python scripts/interval_coverage.py [TRIALS]
"""

import sys
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import pandas as pd

from coopenv import FloatArray, IndexArray
from leaderboard.ranking import entries, scores
from leaderboard.ranking.suite import PLAYING_ALONE, SUITES, Suite


def coverage(suite: Suite, tasks: Sequence[str], seeds: int, trials: int) -> dict[str, float]:
    """Returns the coverage of entries' shares, and of the difference between neighbours' scores."""
    published = [entry for entry in entries.collect(suite) if set(tasks) <= entry.tasks.keys()]
    yardstick = next(entry.table(tasks) for entry in published if entry.is_of(suite.yardstick))
    alone = next(entry.table(tasks) for entry in published if entry.is_of(PLAYING_ALONE))
    regrets = [entry.table(tasks) for entry in published]
    regrets.sort(key=lambda regret: suite.scored(tasks, regret, yardstick).mean)
    # The share of playing alone itself is exactly 1, so it would always be covered.
    cooperating = [regret for regret in regrets if not np.array_equal(regret, alone)]

    def shares(drawn: IndexArray) -> list[scores.Aggregate]:
        found = [scores.share(regret[:, drawn], alone[:, drawn]) for regret in cooperating]
        return [share for share in found if share is not None]

    def differences(drawn: IndexArray) -> list[scores.Aggregate]:
        found = [suite.scored(tasks, regret[:, drawn], yardstick[:, drawn]) for regret in regrets]
        return [better - worse for worse, better in pairwise(found)]

    draws = np.random.default_rng(0).integers(suite.seeds, size=(trials, seeds))
    result = {}
    for values in (shares, differences):
        truths = [value.mean for value in values(np.arange(suite.seeds))]
        held = np.mean([_holds(values(drawn), truths) for drawn in draws], axis=0)
        result[values.__name__] = held.mean()
        result[f"worst of the {values.__name__}"] = held.min()
    return result


def _holds(values: Sequence[scores.Aggregate], truths: Sequence[float]) -> FloatArray:
    errors = [abs(value.mean - truth) for value, truth in zip(values, truths, strict=True)]
    return np.less_equal(errors, [value.margin or 0.0 for value in values]).astype(float)


def main(trials: int) -> None:
    """Prints a row for --quick, for the whole suite and for each of its noisiest tasks."""
    rows = {}
    for suite in SUITES.values():
        rows[suite.name, "quick", 3] = coverage(suite, suite.select(None, quick=True), 3, trials)
        rows[suite.name, "all", 10] = coverage(suite, suite.tasks, 10, trials)
        for task in suite.episodes:
            rows[suite.name, task, 10] = coverage(suite, [task], 10, trials)
    table = pd.DataFrame(rows).T.rename_axis(["suite", "tasks", "seeds"])
    print(table.to_string(float_format="{:.1%}".format))


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1000)
