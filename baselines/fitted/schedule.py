"""The `refit` hook: when to fit, and in what order the pieces of a fit are tried."""

import math
from collections.abc import Callable, Collection
from dataclasses import replace

import numpy as np

from baselines.fitted import trust
from baselines.fitted.explanations import ALARM, CLEAR, Explainer, Explanation
from baselines.fitted.fit import Fit
from baselines.fitted.outliers import Outliers
from baselines.fitted.units import rescaled
from baselines.gp.prior import Prior
from baselines.gp.refit import next_refit
from baselines.gp.samples import Samples
from coopenv import Briefing, FloatArray

# While fewer rounds than this have settled, a fit that gains so much in log likelihood is followed
# by another as soon as the rounds have grown by this factor.
_EARLY, _STRIDE, _HURRIED_GROWTH = 15, 8.0, 1.25
# Between fits, the residuals of this many samples are checked: so many times in an episode, but
# with at least so many rounds between two checks.
_CHECKED_SAMPLES, _CHECKS, _CHECK_GAP = 96, 20, 5
# Beliefs that move K_z by less than this are not worth a new posterior.
_SLIGHT = 0.2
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
        self,
        parts: Collection[str],
        *,
        similarity: Callable[[Samples, Prior], Prior] | None = None,
        approximate: bool = False,
    ) -> None:
        self._parts, self._similarity, self._approximate = parts, similarity, approximate

    def start(self, briefing: Briefing, prior: Prior) -> Prior:
        """Takes the briefing's prior, and returns it with the chance of liars allowed for."""
        s, self._briefing, self._first = len(prior.senders), briefing, prior
        self._explainer = Explainer(
            briefing, self._parts, approximate=self._approximate, alone=s == 1
        )
        self._best = self._explainer.starting_at(
            prior, trust.first_beliefs(s, self._explainer.liars)
        )
        self._outliers: Outliers | None = None
        self._next_fit, self._alarm, self._behind_similarity = 1, ALARM, 0
        return self._best.believing

    def next_refit(self, rounds: int) -> float:
        """Returns how many settled rounds the next fit or residual check waits for."""
        gap = max(_CHECK_GAP, self._briefing.horizon // _CHECKS)
        due = min(max(self._next_fit, rounds + 1), rounds + gap)
        return due if due <= _TOO_LATE * self._briefing.horizon else math.inf

    def __call__(self, samples: Samples, prior: Prior) -> Prior:
        best, outliers = self._best, self._outliers
        try:
            with np.errstate(all="raise", under="ignore"):
                return self._refit(samples, prior)
        except (np.linalg.LinAlgError, ArithmeticError):  # A fit that fails keeps the last prior.
            self._best, self._outliers = best, outliers
            return prior

    def _refit(self, samples: Samples, last: Prior) -> Prior:
        old, settled = self._best, int(samples.round[-1]) + 1
        planned = settled >= self._next_fit
        if not planned and not self._fails_check(samples, last):
            return last
        self._next_fit, had_outliers = next_refit(settled), self._outliers is not None

        new = self._with_binary_noise(samples, old)
        self._outliers = self._find_outliers(samples, new)
        weighted = samples
        if self._outliers is not None:
            weighted = replace(samples, weight=samples.weight * self._outliers(samples))
        subset = weighted.merged(old.told.change_points).thinned()
        fit = Fit(subset, new.prior)
        if planned and (K_z := self._estimate_similarity(weighted, fit, new.told)) is not None:
            new = new._replace(told=new.told.replace(similarity=K_z))
            fit = fit.under(new.prior)
        new = self._explainer.best(fit, new)
        told = rescaled(subset, new.told, self._parts) if planned else new.told
        # Early fits can settle on a poor maximum, so a fit from the starting point competes.
        if told is not new.told or (planned and settled < _EARLY and old.theta.any()):
            other = self._explainer.starting_at(told, new.beliefs)
            other = self._explainer.explain(Fit(subset, other.prior), other)
            new = other if other.score > new.score + CLEAR else new

        moved = np.abs(trust.agreement(new.beliefs) - trust.agreement(old.beliefs))
        news = new.told is not old.told or (self._outliers is not None) != had_outliers
        news |= bool(
            (moved * np.abs(old.told.similarity)).max() > _SLIGHT * old.told.similarity.max()
        )
        if not (planned or news):
            self._alarm *= 2  # What no part explains would raise the same alarm at every check.
        if not (news or self._outliers) and new.theta is old.theta:
            return last
        self._best, prior = new, new.believing
        if settled < _EARLY and fit.under(prior).value - fit.under(old.believing).value > _STRIDE:
            self._next_fit = min(self._next_fit, math.ceil(settled * _HURRIED_GROWTH))
        if self._outliers is not None:
            self._outliers = self._find_outliers(samples, new)
        return prior.replace(weights=self._outliers)

    def _fails_check(self, samples: Samples, prior: Prior) -> bool:
        believed = self._best.beliefs[prior.positions(samples)] != 0
        subset = samples[believed].thinned(_CHECKED_SAMPLES)
        if not len(subset):
            return False
        fit = Fit(subset, prior)
        if self._outliers is not None:  # A run of outliers is something else, such as a change.
            fit.innovations[self._outliers(subset) < 0.5] = np.sqrt(ALARM / 2)
        return fit.residual_statistic > self._alarm

    def _with_binary_noise(self, samples: Samples, now: Explanation) -> Explanation:
        """Starts again whenever the rewards turn out to have just two values, or more than two.

        Rewards of two values whose mean is the prior's have the variance -low * high.
        """
        low, high = samples.y.min(), samples.y.max()
        repeated = len(samples) > 3 and bool(((samples.y == low) | (samples.y == high)).all())
        if (
            "noise" not in self._parts
            or (two := repeated and low < 0 < high) == self._explainer.two_valued
        ):
            return now
        self._explainer.two_valued = two
        noise = (
            self._first.noise_variance * now.told.similarity.max() / self._first.similarity.max()
        )
        noise = np.minimum(noise, -low * high if two else np.inf)
        return self._explainer.starting_at(now.told.replace(noise_variance=noise), now.beliefs)

    def _find_outliers(self, samples: Samples, now: Explanation) -> Outliers | None:
        if "noise" not in self._parts or self._explainer.two_valued:
            return None
        found = Outliers(samples.thinned(), now.believing, pool=self._briefing.arm_pool is not None)
        return found if found.found or self._outliers else None

    def _estimate_similarity(self, samples: Samples, fit: Fit, told: Prior) -> FloatArray | None:
        """Returns a new K_z, if any, from the rewards less their intercepts and output scales."""
        prior, since = fit.prior, max(told.change_points, default=0)
        samples = samples[(samples.round >= since) & (samples.weight > 0.5)]
        # Soon after a change point, the last estimate rests on more samples than a new one would.
        if self._similarity is None or len(samples) <= self._behind_similarity:
            return None
        self._behind_similarity, y, rows = len(samples), samples.y, prior.positions(samples)
        if prior.intercepts is not None:
            latest = fit.samples.round >= since
            y = y - (prior.intercepts @ (fit.alpha[latest] @ fit.senders[latest]))[rows]
        squares, unit = np.diagonal(prior.similarity), np.diagonal(told.similarity).mean()
        plain = prior.replace(
            similarity=told.similarity / unit,
            noise_variance=prior.noise_variance / squares.mean(),
            intercepts=None,
        )
        new = self._similarity(replace(samples, y=y / np.sqrt(squares)[rows]), plain)
        return None if new is plain else unit * new.similarity
