"""Scores, their intervals and verdicts. Every comparison is paired by seed."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit  # `scipy.stats` has it too, but takes a second to import.

from coopenv import FloatArray

CONFIDENCE = 0.95
# The least that a task's ratio counts as. One regret of 0 would make any geometric mean 0.
RATIO_FLOOR = 1e-3
# Differences of score below this are the rounding of published numbers.
ROUNDING = 1e-6

ScoreFunction = Callable[[FloatArray, FloatArray], FloatArray]
Verdict = Literal["ahead", "behind", "tie", "unknown"]


@dataclass(frozen=True)
class Estimate:
    """A mean, and the half-width of its interval; one seed gives none."""

    mean: float
    margin: float | None


def margins(samples: ArrayLike) -> FloatArray:
    """Returns t s / sqrt(n), the half-width of Student's interval, along the first axis."""
    values = np.asarray(samples, dtype=np.float64)
    n = len(values)
    t = stdtrit(n - 1, (1 + CONFIDENCE) / 2)
    return np.asarray(t * values.std(axis=0, ddof=1) / np.sqrt(n))


def estimate(samples: ArrayLike) -> Estimate:
    """Returns the mean of one value a seed, with its interval."""
    values = np.asarray(samples, dtype=np.float64)
    margin = float(margins(values)) if len(values) > 1 else None
    return Estimate(float(values.mean()), margin)


@dataclass(frozen=True, eq=False)
class Aggregate:
    """A score, a share or a regret over several tasks, or the difference of two.

    Attributes:
        by_seed: its value on each seed, (seeds,).
        by_task: what each task adds to that value, up to a constant, (tasks, seeds).
    """

    by_seed: FloatArray
    by_task: FloatArray

    def __sub__(self, other: "Aggregate") -> "Aggregate":
        return Aggregate(self.by_seed - other.by_seed, self.by_task - other.by_task)

    @property
    def mean(self) -> float:
        """The mean over seeds."""
        return float(self.by_seed.mean())

    @cached_property
    def margin(self) -> float | None:
        """The half-width of its interval; one seed gives none.

        Over a few seeds, the tasks' luck may cancel by chance, and leave the seeds' values almost
        equal. So the margin is at least what the tasks' own margins give if they are independent.
        """
        if len(self.by_seed) < 2:
            return None
        of_whole, *of_tasks = margins(np.vstack([self.by_seed, self.by_task]).T)
        return max(float(of_whole), math.hypot(*of_tasks))

    @property
    def verdict(self) -> Verdict:
        """For a difference of scores, on which side of 0 its whole interval lies."""
        if self.margin is None:
            return "unknown"
        if abs(self.mean) <= max(self.margin, ROUNDING):
            return "tie"
        return "ahead" if self.mean > 0 else "behind"


def aggregate(score: ScoreFunction, regret: FloatArray, yardstick: FloatArray) -> Aggregate:
    """Returns a score of regrets (tasks, seeds), with each task's part in it.

    A task's part is twice the change in the score when its regrets move halfway to their means.
    That is exact for both scores below, which are linear in those deviations. The whole way would
    fail for a user's score that divides by a standard deviation.
    """
    by_seed = np.asarray(score(regret, yardstick), dtype=np.float64)
    by_task = [
        2 * (by_seed - score(_halve_spread(regret, task), _halve_spread(yardstick, task)))
        for task in range(len(regret))
    ]
    return Aggregate(by_seed, np.array(by_task))


def _halve_spread(regret: FloatArray, task: int) -> FloatArray:
    halved = regret.astype(np.float64)
    halved[task] = (regret[task] + regret[task].mean()) / 2
    return halved


def share(regret: FloatArray, alone: FloatArray) -> Aggregate | None:
    """Returns the geometric mean over tasks of regret / that of playing alone, if that has any."""
    if (alone.mean(axis=1) <= 0).any():
        return None
    score = aggregate(geometric_score, regret, alone)
    return Aggregate(1 - score.by_seed, -score.by_task)


def total(regret: FloatArray) -> Aggregate:
    """Returns the sum over tasks of regrets (tasks, seeds)."""
    return Aggregate(regret.sum(axis=0), regret)


def compare(a: FloatArray, b: FloatArray) -> int:
    """Returns 1 or -1 if a paired t-test finds a above or below b, and else 0.

    This is the rule of tuning, which stored entries name. Rankings use `Aggregate.verdict`.
    """
    as_one_task = total(np.array([a - b]))
    return {"ahead": 1, "behind": -1}.get(as_one_task.verdict, 0)


def paired_ratios(regret: ArrayLike, other: ArrayLike) -> FloatArray:
    """Returns q + (r - q b) / mean(b) for each seed, on the last axis, where q = mean(r) / mean(b).

    Their mean is q, and their spread gives the delta method's interval for it, in which what a
    seed does to both policies cancels.
    """
    r = np.asarray(regret, dtype=np.float64)
    b = np.asarray(other, dtype=np.float64)
    mean_b = b.mean(axis=-1, keepdims=True)
    q = r.mean(axis=-1, keepdims=True) / mean_b
    return np.asarray(q + (r - q * b) / mean_b)


def arithmetic_score(regret: FloatArray, yardstick: FloatArray) -> FloatArray:
    """A score is 1 - the mean over tasks of regret / the yardstick's regret.

    Both arrays are (tasks, seeds). The result has a value for each seed, and their mean is the
    score.
    """
    return np.asarray(1 - paired_ratios(regret, yardstick).mean(axis=0))


def geometric_score(regret: FloatArray, yardstick: FloatArray) -> FloatArray:
    """A score is 1 - the geometric mean over tasks of regret / the yardstick's regret.

    With p the `paired_ratios` (tasks, seeds), q their means and G = exp(mean(log q)), a seed's
    value is 1 - G mean(p / q), since dG = G mean(dq / q). A floored q is constant.
    """
    p = paired_ratios(regret, yardstick)
    p[p.mean(axis=1) < RATIO_FLOOR] = RATIO_FLOOR
    q = p.mean(axis=1, keepdims=True)
    G = np.exp(np.log(q).mean())
    return np.asarray(1 - G * (p / q).mean(axis=0))
