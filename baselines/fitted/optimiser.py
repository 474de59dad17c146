"""Finds the most probable hyperparameters, and leaves the briefing only on clear evidence.

A hyperparameter has parameters theta that are 0 at the briefing, with a normal prior about that.
They come in blocks, such as "all the length scales at once". A block stays at 0 until its log Bayes
factor, by Laplace's approximation, passes its threshold. Newton's method then moves it.
"""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np
from scipy.linalg import lapack

from baselines.fitted.fit import Derivatives, Fit
from baselines.gp.prior import Prior
from coopenv import BoolArray, FloatArray

# No step is taken for less than this in log probability, and none moves a parameter further.
_WORTH_A_STEP, _LONGEST_STEP = 1.0, 1.5
# Parameters stay within this many of their prior's standard deviations.
_REACH = 8.0
# A step that promises this much is far from the maximum, and counts only as this share of one.
_FAR, _FAR_SHARE = 50.0, 0.25
# A fitted noise variance is at least this share of any agent's, or rounding would outweigh it.
_LEAST_NOISE = 1e-7


class Block(NamedTuple):
    """Some parameters that are freed together.

    Attributes:
        size: how many.
        sd: their prior's standard deviation.
        lowest: the least that they may be.
        threshold: the log Bayes factor at which they are freed.
        by_trial: whether the likelihood is too far from quadratic in them for a prediction of
            their Bayes factor. They are then tried last, and judged where that ends.
    """

    size: int
    sd: float
    lowest: float = -np.inf
    threshold: float = 3.0
    by_trial: bool = False


class Hyperparameter(Protocol):
    """Something about a prior that can be fitted."""

    @property
    def blocks(self) -> Sequence[Block]:
        """Its parameters, in order."""

    def apply(self, prior: Prior, theta: FloatArray) -> Prior:
        """Returns the prior with these parameters in force."""

    def derivatives(self, fit: Fit, theta: FloatArray) -> Derivatives:
        """Returns the derivatives along each parameter, where `fit.prior` has them in force."""


class Optimiser:
    """Works on the parameters of several hyperparameters, end to end."""

    def __init__(self, hyperparameters: Sequence[Hyperparameter]) -> None:
        blocks = [block for one in hyperparameters for block in one.blocks]
        self._block = np.arange(len(blocks)).repeat([block.size for block in blocks] or 0)
        self._sd = np.array([block.sd for block in blocks])[self._block]
        self._thresholds = np.array([block.threshold for block in blocks])
        self._by_trial = np.array([block.by_trial for block in blocks], dtype=bool)
        lowest = np.array([block.lowest for block in blocks])[self._block]
        self._bounds = np.maximum(lowest, -_REACH * self._sd), _REACH * self._sd
        ends = np.cumsum([0] + [sum(block.size for block in one.blocks) for one in hyperparameters])
        self._parts = [(one, slice(*ends[i : i + 2])) for i, one in enumerate(hyperparameters)]
        self.size = len(self._block)

    def prior(self, told: Prior, theta: FloatArray) -> Prior:
        """Returns the told prior with theta in force."""
        for hyperparameter, place in self._parts:
            if theta[place].any():
                told = hyperparameter.apply(told, theta[place])
        signal = told.similarity.max() * (1 + getattr(told.kernel, "nugget", 0.0))
        signal += 0 if told.intercepts is None else told.intercepts.max()
        return told.replace(noise_variance=np.maximum(told.noise_variance, _LEAST_NOISE * signal))

    def newton_terms(self, fit: Fit, theta: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Returns the log likelihood's gradient and curvature at theta."""
        return fit.newton_terms([one.derivatives(fit, theta[place]) for one, place in self._parts])

    def log_posterior(self, fit: Fit, theta: FloatArray) -> float:
        """Returns the log likelihood plus theta's log prior, but for a constant."""
        return fit.value - float(np.sum((theta / self._sd) ** 2)) / 2

    def maximise(
        self, told: Prior, fit: Fit, theta: FloatArray, *, steps: float
    ) -> tuple[Fit, FloatArray]:
        """Returns the best point within about `steps` Newton steps of theta, at which `fit` is."""
        best = self._newton_steps(told, fit, theta, steps)
        for block in np.flatnonzero(self._by_trial & ~self._freed(best.theta)).tolist():
            gain, occam = self._evidence(best, block)
            if gain > occam / 2 + self._thresholds[block]:
                start = np.where(self._block == block, 1e-9, best.theta)
                tried = self._newton_steps(told, best.fit, start, steps)
                cost = self._evidence(tried, block)[1] + self._thresholds[block]
                if tried.height - cost > self.log_posterior(best.fit, best.theta):
                    best = tried
        return best.fit, best.theta

    def _newton_steps(self, told: Prior, fit: Fit, theta: FloatArray, steps: float) -> "_Point":
        """Returns the best point on the way, less the cost of the blocks freed to reach it."""
        best, penalty = _Point(fit, theta, self.log_posterior(fit, theta)), 0.0
        while steps > 0 and self.size:
            step, gain, cost = self._step(*self._scaled_terms(fit, theta), theta)
            if gain - cost < _WORTH_A_STEP or not (
                end := self._line_search(told, fit, theta, step)
            ):
                break
            (fit, theta), penalty = end, penalty + cost
            steps -= _FAR_SHARE if gain > _FAR else 1
            if (height := self.log_posterior(fit, theta) - penalty) > best.height + _WORTH_A_STEP:
                best = _Point(fit, theta, height)
        return best

    def _evidence(self, point: "_Point", block: int) -> tuple[float, float]:
        """Returns what this block adds to the predicted gain and to the log Occam factor."""
        g, H = self._scaled_terms(point.fit, point.theta)
        free, its = self._freed(point.theta)[self._block], self._block == block
        both, without = _newton(g, H, free | its), _newton(g, H, free & ~its)
        return both.gain - without.gain, both.occam - without.occam

    def _scaled_terms(self, fit: Fit, theta: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Returns the log posterior's gradient and curvature, with each sd as its unit."""
        if fit.newton_cache is None:
            fit.newton_cache = self.newton_terms(fit, theta)
        gradient, curvature = fit.newton_cache
        H = curvature * np.outer(self._sd, self._sd)
        H.flat[:: self.size + 1] += 1 + 1e-9 * np.diagonal(H)  # The last term outweighs rounding.
        return gradient * self._sd - theta / self._sd, H

    def _freed(self, theta: FloatArray) -> BoolArray:
        return np.asarray(np.bincount(self._block, theta != 0) > 0)

    def _line_search(
        self, told: Prior, fit: Fit, theta: FloatArray, step: FloatArray
    ) -> tuple[Fit, FloatArray] | None:
        """Returns the end of the step, or of a part of it, if that is higher than its start."""
        step = step / max(1.0, np.abs(step).max() / _LONGEST_STEP)
        for length in (1, 1 / 3):
            moved = np.clip(theta + length * step, *self._bounds)
            end = fit.under(self.prior(told, moved)), moved
            if self.log_posterior(*end) > self.log_posterior(fit, theta):
                return end
        return None

    def _step(
        self, g: FloatArray, H: FloatArray, theta: FloatArray
    ) -> tuple[FloatArray, float, float]:
        """Returns Newton's step, the gain that it predicts, and the cost of the blocks it frees."""
        free = self._freed(theta)
        loose = np.where(g < 0, theta > self._bounds[0], theta < self._bounds[1])
        step, gain, occam = _newton(g, H, free[self._block] & loose)
        total = 0.0
        # The block that gains most is freed, for as long as one gains more than it costs.
        while others := set(self._block[loose & ~(free | self._by_trial)[self._block]].tolist()):
            offers = []
            for block in others:
                its = self._block == block
                offer = _newton(g, H, (free[self._block] | its) & loose)
                cost = offer.occam - occam + self._thresholds[block]
                allowed = self._bounds[0][its].any() or (offer.step[its] > 0).all()
                offers.append((offer.gain - gain - cost if allowed else 0.0, block, cost, offer))
            profit, block, cost, offer = max(offers)
            if profit <= 0:
                break
            (step, gain, occam), free[block], total = offer, True, total + cost
        return step * self._sd, gain, total


class _Point(NamedTuple):
    fit: Fit
    theta: FloatArray
    height: float


class _Newton(NamedTuple):
    step: FloatArray
    gain: float
    occam: float


def _newton(g: FloatArray, H: FloatArray, free: BoolArray) -> _Newton:
    """Returns the step H^-1 g in the free parameters, its gain, and log det(H) / 2 over them."""
    step = np.zeros(len(g))
    if not free.any():
        return _Newton(step, 0.0, 0.0)
    L, step[free], failed = lapack.dposv(H[free][:, free], g[free])
    if failed:
        raise np.linalg.LinAlgError("Rounding has left the curvature indefinite")
    return _Newton(step, float(step @ g) / 2, float(np.log(np.diagonal(L)).sum()))
