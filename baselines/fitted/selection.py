"""Model selection: which hyperparameters, liars and change points explain a training set best."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from baselines.fitted import hyperparameters as hyper
from baselines.fitted import trust
from baselines.fitted.fit import ALARM, Fit
from baselines.fitted.optimiser import Family, Hyperparameter, Point, maximise
from baselines.gp.likelihood import MarginalLikelihood
from baselines.gp.prior import Prior
from baselines.gp.samples import Samples
from coopenv import RBF, Briefing, FloatArray, Matern

# The log Bayes factor at which a change point or another starting point is clearly better.
_CLEAR = 10.0
# A change point needs this many samples on each side of it.
_FEWEST_SAMPLES = 4
# Units count as wrong when they are out by more than this factor.
_WRONG = 10.0
# Steady drift rules out the weight-space solver. Where that exists, it is given up for at most
# this many samples in an episode; beyond that, drift is followed by change points alone.
_MOST_DRIFTING_SAMPLES = 4000
# The prior probability that a sender lies is the briefing's share of liars, within these bounds.
_LIARS = 1e-3, 0.4


@dataclass(frozen=True, eq=False)
class Hypothesis:
    """One explanation of the samples.

    Attributes:
        family: the priors about one starting point, which has the change points.
        theta: the member of that family.
        signs: each sender's expected sign; see `trust`.
        log_posterior: that of all these together, on the training set that they were fitted to.
    """

    family: Family
    theta: FloatArray
    signs: FloatArray
    log_posterior: float = -np.inf

    @property
    def prior(self) -> Prior:
        """The prior that believes each sender as far as it deserves."""
        prior = self.family.prior(self.theta)
        return prior.replace(similarity=prior.similarity * trust.agreement(self.signs))


@dataclass(frozen=True)
class Selector:
    """Makes, fits and compares hypotheses.

    Attributes:
        briefing: the task.
        parts: what to fit: the names of the `fit_` keywords, without that prefix.
        approximate: whether the posterior has `features=`, which rules out steady drift.
        binary: whether the rewards so far have just two values.
    """

    briefing: Briefing
    parts: Collection[str]
    approximate: bool
    binary: bool = False

    def first(self, start: Prior) -> Hypothesis:
        """Returns the hypothesis that this prior is right."""
        family = Family(start, self._hyperparameters(start))
        signs = trust.prior_signs(len(start.senders), self._liars(start))
        return Hypothesis(family, np.zeros(len(family.sd)), signs)

    def moved(self, old: Hypothesis, start: Prior) -> Hypothesis:
        """Returns the same theta and signs about another starting point."""
        return replace(old, family=Family(start, self._hyperparameters(start)))

    def select(self, samples: Samples, old: Hypothesis, *, restart: bool) -> Hypothesis:
        """Fits the old hypothesis again, and returns that unless a rival is clearly better.

        One rival has another change point. The other starts afresh, if the starting point is in
        the wrong units, or if `restart` asks for it since a fit may stop at a local maximum.
        """
        point = Point(old.family, samples, old.theta)
        best = self._fitted(point, old.signs)
        if "drift" in self.parts and point.fit.misfit > ALARM:
            round, gain = change_point(Fit(samples, old.prior))
            if gain > _CLEAR:
                start = old.family.start
                start = start.replace(change_points=(*start.change_points, round))
                best = self._better(samples, best, self.moved(old, start))
        start = in_units_of(samples, best.family.start, self.parts)
        if start is not best.family.start or (restart and old.theta.any()):
            best = self._better(samples, best, replace(self.first(start), signs=best.signs))
        return best

    def _better(self, samples: Samples, best: Hypothesis, rival: Hypothesis) -> Hypothesis:
        rival = self._fitted(Point(rival.family, samples, rival.theta), rival.signs)
        return rival if rival.log_posterior > best.log_posterior + _CLEAR else best

    def _fitted(self, point: Point, signs: FloatArray) -> Hypothesis:
        """Judges the senders, and then fits the hyperparameters to those that are believed."""
        liars = self._liars(point.family.start)
        log_probability = 0.0
        if liars and ((signs != 1).any() or point.fit.misfit > ALARM):
            verdict = trust.judge(point.fit, liars, signs, fits_noise="noise" in self.parts)
            signs, believed, log_probability = verdict
            if not np.array_equal(believed.y, point.fit.y):
                point = Point(point.family, believed, point.theta)
        point = maximise(point)
        return Hypothesis(point.family, point.theta, signs, point.log_posterior + log_probability)

    def _liars(self, prior: Prior) -> float:
        """Returns the prior probability that a sender lies, or 0 if all are believed."""
        if "trust" not in self.parts or len(prior.senders) == 1:
            return 0.0
        return float(np.clip(self.briefing.liars / len(self.briefing.agents), *_LIARS))

    def _hyperparameters(self, start: Prior) -> list[Hyperparameter]:
        briefing, kernel = self.briefing, start.kernel
        pool, s = briefing.arm_pool, len(start.senders)
        found: list[Hyperparameter] = []
        if "lengthscales" in self.parts and isinstance(kernel, RBF | Matern):
            # A pool with no more arms than coordinates, such as one-hot items, shows no smoothness.
            if pool is None or len(pool) > briefing.arm_dim:
                found.append(hyper.LengthScales(kernel, briefing.arm_dim))
            if pool is not None:
                found.append(hyper.Nugget())
        if "noise" in self.parts:
            found.append(hyper.Noise(start, binary=self.binary))
        if "levels" in self.parts:
            found.append(hyper.Intercepts(unit=0.1 * float(start.similarity.max())))
        has_weight_space = pool is not None or hasattr(kernel, "features")
        too_long = has_weight_space and s * briefing.horizon > _MOST_DRIFTING_SAMPLES
        if "drift" in self.parts and not (self.approximate or too_long):
            found.append(hyper.Drift())
        if "trust" in self.parts and s > 1:
            found.append(hyper.Sharing())
        if "scales" in self.parts:
            found.append(hyper.OutputScales(s))
        return found


def change_point(fit: Fit) -> tuple[int, float]:
    """Returns the likeliest round for F to have been drawn anew, and the log likelihood's gain.

    The samples before and after are then independent. Running sums of their log densities give the
    likelihood of every beginning; the same in reverse order gives that of every end.
    """
    rounds = np.floor(fit.samples.round)
    first = np.searchsorted(rounds, max(fit.prior.change_points, default=0))
    cuts = np.flatnonzero(np.diff(rounds)) + 1
    cuts = cuts[(cuts >= first + _FEWEST_SAMPLES) & (cuts <= len(rounds) - _FEWEST_SAMPLES)]
    if len(cuts) == 0:
        return 0, -np.inf
    backwards = MarginalLikelihood(fit.y[::-1], fit.covariance[::-1, ::-1])
    before = np.cumsum(fit.terms)[cuts - 1]
    after = np.cumsum(backwards.terms)[::-1][cuts]
    gains = before + after - fit.value
    return int(rounds[cuts[gains.argmax()]]), float(gains.max())


def in_units_of(samples: Samples, prior: Prior, parts: Collection[str]) -> Prior:
    """Returns the prior in the samples' own units, or the same prior where its units seem right.

    In the wrong units the likelihood is flat, or its maximum is too far for Newton's method.
    """
    kernel, x = prior.kernel, samples.x
    if "lengthscales" in parts and isinstance(kernel, RBF | Matern):
        suited = x.std(axis=0) * np.sqrt(x.shape[1])  # Two arms are then about 1.4 apart.
        ratios = np.where(np.ptp(x, axis=0) > 0, suited / kernel.lengthscale, 1.0)
        wrong = np.abs(np.log(ratios)) > np.log(_WRONG)
        if wrong.any():
            scales = np.where(wrong, suited, kernel.lengthscale)
            prior = prior.replace(kernel=replace(kernel, lengthscale=scales))

    centre = float(np.median(samples.y))
    variance = float(np.average((samples.y - centre) ** 2, weights=samples.weight))
    signal = float(kernel.diagonal(x).mean() * np.diagonal(prior.similarity).mean())
    ratio = variance / signal if min(signal, variance) > 0 else 1.0
    if "scales" in parts and abs(np.log(ratio)) > 2 * np.log(_WRONG):
        signal = variance
        prior = prior.replace(similarity=prior.similarity * ratio)
        if "noise" in parts:
            prior = prior.replace(noise_variance=prior.noise_variance * ratio)
    if "levels" in parts and prior.intercepts is None and centre**2 > _WRONG**2 * signal:
        prior = prior.replace(intercepts=np.full(prior.similarity.shape, centre**2))
    return prior
