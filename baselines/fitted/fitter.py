"""The `refit` hook: when to fit, and the steps of a fit."""

import math
from collections.abc import Collection
from dataclasses import replace

import numpy as np

from baselines.fitted.fit import ALARM, Fit
from baselines.fitted.outliers import OutlierWeights
from baselines.fitted.selection import Hypothesis, Selector
from baselines.gp.prior import Prior
from baselines.gp.refit import Refit, next_refit
from baselines.gp.samples import Samples
from coopenv import Briefing

# Fits on fewer rounds than this often stop at a local maximum, so a fresh start competes.
_EARLY_ROUNDS = 15
# Between fits, the residuals of a few samples are checked at even intervals.
_CHECKS_IN_AN_EPISODE = 20
_FEWEST_ROUNDS_BETWEEN_CHECKS = 5
_CHECKED_SAMPLES = 96
# After this share of an episode, a new prior comes too late to repay its cost.
_TOO_LATE = 0.85


class Fitter:
    """Fits when 1, 2, 4, 7, 12, ... rounds have settled, and whenever a residual check fails.

    Args:
        parts: what to fit: the names of the `fit_` keywords, without that prefix.
        similarity: a hook that estimates K_z before the hyperparameters act on it, if any.
        approximate: whether the posterior has `features=`, which rules out steady drift.
    """

    def __init__(
        self, parts: Collection[str], *, similarity: Refit | None = None, approximate: bool = False
    ) -> None:
        self._parts = parts
        self._similarity = similarity
        self._approximate = approximate

    def start(self, briefing: Briefing, prior: Prior) -> Prior:
        """Takes the briefing's prior, and returns it with the chance of liars allowed for."""
        self._briefing = briefing
        self._given = prior
        self._selector = Selector(briefing, self._parts, self._approximate)
        self._best = self._selector.first(prior)
        self._has_outliers = False
        self._next_fit = 1
        self._alarm = ALARM
        self._similarity_samples = 0
        return self._best.prior

    def next_refit(self, rounds: int) -> float:
        """Returns how many settled rounds the next fit or residual check waits for."""
        horizon = self._briefing.horizon
        next_check = rounds + max(_FEWEST_ROUNDS_BETWEEN_CHECKS, horizon // _CHECKS_IN_AN_EPISODE)
        due = min(max(self._next_fit, rounds + 1), next_check)
        return due if due <= _TOO_LATE * horizon else math.inf

    def __call__(self, samples: Samples, prior: Prior) -> Prior:
        try:
            with np.errstate(all="raise", under="ignore"):
                return self._refit(samples, prior)
        except (np.linalg.LinAlgError, ArithmeticError):
            return prior  # Rounding has defeated the fit, so the last prior stays.

    def _refit(self, samples: Samples, last: Prior) -> Prior:
        rounds = int(samples.round[-1]) + 1
        scheduled = rounds >= self._next_fit
        if not (scheduled or self._fails_check(samples, last)):
            return last
        self._next_fit = next_refit(rounds)

        old = self._best
        selector, new = self._with_binary_noise(samples)
        weights = None if selector.binary else self._outlier_weights(samples, new.prior)
        if weights is not None:
            samples = replace(samples, weight=samples.weight * weights(samples))
        if scheduled:
            new = self._with_estimated_similarity(samples, new)
        training = samples.merged(new.family.start.change_points).thinned()
        new = selector.select(training, new, restart=rounds < _EARLY_ROUNDS)
        self._selector, self._best = selector, new

        same_model = new.family is old.family and np.array_equal(new.signs, old.signs)
        if same_model and not scheduled:
            self._alarm *= 2  # What nothing explains would raise the same alarm at every check.
        had_outliers, self._has_outliers = self._has_outliers, weights is not None
        if same_model and new.theta is old.theta and not (had_outliers or self._has_outliers):
            return last  # The posterior need not be built again.
        return new.prior.replace(weights=weights)

    def _fails_check(self, samples: Samples, prior: Prior) -> bool:
        believed = samples[self._best.signs[prior.positions(samples)] != 0]
        if not len(believed):
            return False
        return Fit(believed.thinned(_CHECKED_SAMPLES), prior).misfit > self._alarm

    def _with_binary_noise(self, samples: Samples) -> tuple[Selector, Hypothesis]:
        """Starts again whenever the rewards turn out to have just two values, or more than two.

        Rewards of two values whose mean is the prior's, which is 0, have the variance -low * high.
        """
        low, high = samples.y.min(), samples.y.max()
        two_values = len(samples) > 3 and bool(np.isin(samples.y, [low, high]).all())
        binary = bool("noise" in self._parts and two_values and low < 0 < high)
        if binary == self._selector.binary:
            return self._selector, self._best
        start = self._best.family.start
        noise = self._given.noise_variance * start.similarity.max() / self._given.similarity.max()
        if binary:
            noise = np.minimum(noise, -low * high)
        selector = replace(self._selector, binary=binary)
        return selector, selector.first(start.replace(noise_variance=noise))

    def _outlier_weights(self, samples: Samples, prior: Prior) -> OutlierWeights | None:
        pool = self._briefing.arm_pool is not None
        # On a pool only an arm's repeats can refute a reward, and under drift they differ anyway.
        if "noise" not in self._parts or (pool and prior.forget):
            return None
        weights = OutlierWeights(samples.thinned(), prior, pool=pool)
        return weights if weights.found or self._has_outliers else None

    def _with_estimated_similarity(self, samples: Samples, now: Hypothesis) -> Hypothesis:
        """Estimates K_z from the rewards since the last change point, less their output scales."""
        start, prior = now.family.start, now.prior
        since = max(start.change_points, default=0)
        samples = samples[(samples.round >= since) & (samples.weight > 0.5)]
        # Soon after a change point, the last estimate rests on more samples than a new one would.
        if self._similarity is None or len(samples) <= self._similarity_samples:
            return now
        self._similarity_samples = len(samples)
        variances = np.diagonal(prior.similarity)
        samples = replace(samples, y=samples.y / np.sqrt(variances[prior.positions(samples)]))
        unit = np.diagonal(start.similarity).mean()
        unscaled = prior.replace(
            similarity=start.similarity / unit,
            noise_variance=prior.noise_variance / variances.mean(),
            intercepts=None,
        )
        estimate = self._similarity(samples, unscaled)
        if estimate is unscaled:
            return now
        return self._selector.moved(now, start.replace(similarity=unit * estimate.similarity))
