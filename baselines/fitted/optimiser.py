"""Finds the most probable hyperparameters by Newton's method.

The parameters theta are 0 at the briefing's values, and have a normal hyperprior about that. They
come in blocks, such as the ARD length scales. A block stays at 0 unless the data favour freeing it:
its log Bayes factor must pass a threshold. By Laplace's approximation, that factor is what the
block gains in log posterior less its log Occam factor, which is half the log determinant of the
curvature.
"""

from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate, pairwise
from typing import NamedTuple, Protocol

import numpy as np
from scipy.linalg import lapack

from baselines.fitted.fit import Derivatives, Fit
from baselines.gp.prior import Prior
from baselines.gp.samples import Samples
from coopenv import BoolArray, FloatArray

# Newton steps in one fit. The next fit goes on from where this one ends.
_STEPS = 6
# A step must promise this much in log posterior.
_LEAST_GAIN = 1.0
# No parameter moves further than this in one step.
_LONGEST_STEP = 1.5
# Parameters stay within this many of their hyperprior's standard deviations.
_REACH = 8.0
# A noise variance is at least this share of the signal's, or rounding would outweigh it.
_LEAST_NOISE = 1e-7
# The curvature's diagonal is raised by this share, so that rounding leaves it positive definite.
_JITTER = 1e-9


class Block(NamedTuple):
    """Parameters that are freed together.

    Attributes:
        size: how many.
        sd: their hyperprior's standard deviation.
        lowest: the least that they may be.
        threshold: the log Bayes factor at which they are freed.
        quadratic: whether Newton's method predicts their gain well. If not, they are fitted on
            trial, and judged by the gain that they reach.
    """

    size: int
    sd: float
    lowest: float = -np.inf
    threshold: float = 3.0
    quadratic: bool = True


class Hyperparameter(Protocol):
    """Something about a prior that can be fitted."""

    @property
    def blocks(self) -> Sequence[Block]:
        """Its parameters, in order."""

    def apply(self, prior: Prior, theta: FloatArray) -> Prior:
        """Returns the prior with these parameters in force."""

    def derivatives(self, fit: Fit, theta: FloatArray) -> Derivatives:
        """Returns the derivatives in each parameter, where `fit.prior` has them in force."""


class Family:
    """The priors that some hyperparameters make of the prior `start`, one for each theta.

    Attributes:
        blocks: all the hyperparameters' blocks, end to end.
        block_of: the index of each parameter's block.
        sd: each parameter's.
    """

    def __init__(self, start: Prior, hyperparameters: Sequence[Hyperparameter]) -> None:
        self.start = start
        self._hyperparameters = hyperparameters
        sizes = [sum(block.size for block in one.blocks) for one in hyperparameters]
        self._ranges = list(pairwise(accumulate(sizes, initial=0)))
        self.blocks = [block for one in hyperparameters for block in one.blocks]
        self.block_of = np.array([i for i, one in enumerate(self.blocks) for _ in range(one.size)])
        self.sd = np.array([self.blocks[i].sd for i in self.block_of])
        self.highest = _REACH * self.sd
        self.lowest = np.maximum([self.blocks[i].lowest for i in self.block_of], -self.highest)

    def split(self, theta: FloatArray) -> list[tuple[Hyperparameter, FloatArray]]:
        """Returns each hyperparameter with its own parameters."""
        own = [theta[start:stop] for start, stop in self._ranges]
        return list(zip(self._hyperparameters, own, strict=True))

    def prior(self, theta: FloatArray) -> Prior:
        """Returns the prior with theta in force."""
        prior = self.start
        for hyperparameter, own in self.split(theta):
            if own.any():
                prior = hyperparameter.apply(prior, own)
        signal = prior.similarity.max() * (1 + getattr(prior.kernel, "nugget", 0.0))
        if prior.intercepts is not None:
            signal += prior.intercepts.max()
        return prior.replace(noise_variance=np.maximum(prior.noise_variance, _LEAST_NOISE * signal))


class _Step(NamedTuple):
    """A Newton step, the log posterior that it should gain, and the log Occam factor."""

    direction: FloatArray
    gain: float
    occam: float


class Point:
    """One theta, and how well it fits a training set.

    Attributes:
        log_posterior: the log marginal likelihood plus the log hyperprior, but for a constant.
    """

    def __init__(self, family: Family, samples: Samples, theta: FloatArray) -> None:
        self.family = family
        self.theta = theta
        self.fit = Fit(samples, family.prior(theta))
        self.log_posterior = self.fit.value - float(np.sum((theta / family.sd) ** 2)) / 2

    @property
    def free(self) -> BoolArray:
        """For each parameter, whether its block has left 0."""
        return np.isin(self.family.block_of, self.family.block_of[self.theta != 0])

    @cached_property
    def gradient_and_curvature(self) -> tuple[FloatArray, FloatArray]:
        """Those of the log posterior, with each parameter in units of its `sd`."""
        sd = self.family.sd
        parts = [one.derivatives(self.fit, own) for one, own in self.family.split(self.theta)]
        gradient, curvature = self.fit.gradient_and_curvature(parts)
        curvature = curvature * np.outer(sd, sd)
        curvature += np.diag(1 + _JITTER * np.diagonal(curvature))
        return gradient * sd - self.theta / sd, curvature

    def newton_step(self, free: BoolArray) -> _Step:
        """Returns the step in these parameters, but for any that presses against its bound."""
        family = self.family
        g, H = self.gradient_and_curvature
        free = free & np.where(g < 0, self.theta > family.lowest, self.theta < family.highest)
        step = np.zeros(len(g))
        if not free.any():
            return _Step(step, 0.0, 0.0)
        L, step[free], failed = lapack.dposv(H[free][:, free], g[free])
        if failed:
            raise np.linalg.LinAlgError("Rounding has left the curvature indefinite")
        return _Step(step * family.sd, float(step @ g) / 2, float(np.log(np.diagonal(L)).sum()))

    def block_effect(self, block: int, free: BoolArray) -> tuple[float, float]:
        """Returns what freeing a block, beside `free`, should gain, and its log Occam factor."""
        own = self.family.block_of == block
        freed, fixed = self.newton_step(free | own), self.newton_step(free & ~own)
        return freed.gain - fixed.gain, freed.occam - fixed.occam


def maximise(point: Point) -> Point:
    """Returns the most probable point that a few Newton steps reach from this one."""
    family = point.family
    if not family.blocks:
        return point
    best = _ascend(point, point.free)
    for i, block in enumerate(family.blocks):
        own = family.block_of == i
        if block.quadratic or best.free[own].any():
            continue
        gain, occam = best.block_effect(i, best.free)
        # A trial is costly, so the predicted gain must cover half of the Occam factor.
        if gain > occam / 2 + block.threshold:
            trial = _ascend(best, best.free | own)
            _, occam = trial.block_effect(i, trial.free)
            if trial.log_posterior - best.log_posterior > occam + block.threshold:
                best = trial
    return best


def _ascend(point: Point, free: BoolArray) -> Point:
    """Takes Newton steps, and returns the last point that repaid the blocks freed to reach it."""
    best, owed = point, 0.0
    for _ in range(_STEPS):
        step, cost = _step_with_new_blocks(point, free)
        if step.gain - cost < _LEAST_GAIN:
            break
        higher = _line_search(point, step.direction)
        if higher is None:
            break
        point = higher
        free = free | point.free
        owed += cost
        if point.log_posterior - best.log_posterior > owed + _LEAST_GAIN:
            best, owed = point, 0.0
    return best


def _step_with_new_blocks(point: Point, free: BoolArray) -> tuple[_Step, float]:
    """Frees more blocks by forward selection. Returns the step, and the log odds that they cost."""
    family, total = point.family, 0.0
    while True:
        now = point.newton_step(free)
        candidates = []
        for i, block in enumerate(family.blocks):
            own = family.block_of == i
            if block.quadratic and not free[own].any():
                step = point.newton_step(free | own)
                cost = step.occam - now.occam + block.threshold
                margin = step.gain - now.gain - cost
                stays_at_bound = block.lowest == 0 and step.direction[own].min() <= 0
                if margin > 0 and not stays_at_bound:
                    candidates.append((margin, cost, i))
        if not candidates:
            return now, total
        _, cost, i = max(candidates)
        free = free | (family.block_of == i)
        total += cost


def _line_search(point: Point, step: FloatArray) -> Point | None:
    """Returns the end of the step, or of a third of it, if that is more probable than its start."""
    family = point.family
    step = step / max(1.0, np.abs(step).max() / _LONGEST_STEP)
    for length in (1, 1 / 3):
        theta = np.clip(point.theta + length * step, family.lowest, family.highest)
        end = Point(family, point.fit.samples, theta)
        if end.log_posterior > point.log_posterior:
            return end
    return None
