"""Explains samples by hyperparameters, liars and change points, and compares explanations."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from baselines.fitted import hyperparameters as hyper
from baselines.fitted import trust
from baselines.fitted.fit import Fit
from baselines.fitted.optimiser import Hyperparameter, Optimiser
from baselines.gp.likelihood import MarginalLikelihood
from baselines.gp.prior import Prior
from coopenv import RBF, Briefing, FloatArray, Matern

# Newton steps in one fit. The next fit goes on from where it ends.
_STEPS = 6
# The right prior gives this `Fit.residual_statistic` about once in a hundred times.
ALARM = 15.0
# The log Bayes factor at which a change point or another starting point is clearly better.
CLEAR = 10.0
# A change point needs this many samples on each side of it.
_FEWEST_SAMPLES = 4
# The prior probability that a sender lies is the share of liars in the briefing, within these.
_FEWEST_LIARS, _MOST_LIARS = 1e-3, 0.4
# Steady drift rules out the weight-space solver. Where that exists, it is given up for at most
# this many samples in an episode; beyond that, drift is followed by change points alone.
_MOST_DRIFTING_SAMPLES = 4000


class Explanation(NamedTuple):
    """A starting point, the parameters fitted from it, and the log probability of the whole."""

    told: Prior
    optimiser: Optimiser
    theta: FloatArray
    beliefs: FloatArray
    score: float = 0.0

    @property
    def prior(self) -> Prior:
        """The prior that believes every sender."""
        return self.optimiser.prior(self.told, self.theta)

    @property
    def believing(self) -> Prior:
        """The prior that believes each sender as far as it deserves."""
        prior = self.prior
        return prior.replace(similarity=prior.similarity * trust.agreement(self.beliefs))


class Explainer:
    """Finds the most probable explanation of one group's samples.

    Attributes:
        liars: the prior probability that a sender lies; 0 if all are believed.
        two_valued: whether the rewards so far have just two values.
    """

    def __init__(
        self, briefing: Briefing, parts: Collection[str], *, approximate: bool, alone: bool
    ) -> None:
        self._briefing, self._parts, self._approximate = briefing, parts, approximate
        share = min(max(briefing.liars / len(briefing.agents), _FEWEST_LIARS), _MOST_LIARS)
        self.liars, self.two_valued = share if "trust" in parts and not alone else 0.0, False

    def starting_at(self, told: Prior, beliefs: FloatArray) -> Explanation:
        """Returns the explanation that stays at this starting point."""
        briefing, s, kernel, wanted = self._briefing, len(told.senders), told.kernel, self._parts
        finite = briefing.arm_pool is not None or hasattr(kernel, "features")
        many = s * briefing.horizon > _MOST_DRIFTING_SAMPLES
        found: list[Hyperparameter] = []
        if "lengthscales" in wanted and isinstance(kernel, RBF | Matern):
            found.append(hyper.LengthScales(kernel, briefing.arm_dim))
            found += [hyper.Nugget()] * (briefing.arm_pool is not None)
        if "noise" in wanted:
            found.append(hyper.Noise(told, two_valued=self.two_valued))
        if "levels" in wanted:
            found.append(hyper.Intercepts(0.1 * float(told.similarity.max())))
        if "drift" in wanted and not (self._approximate or (finite and many)):
            found.append(hyper.Drift())
        if "trust" in wanted and s > 1:
            found.append(hyper.Sharing())
        if "scales" in wanted:
            found.append(hyper.OutputScales(s))
        optimiser = Optimiser(found)
        return Explanation(told, optimiser, np.zeros(optimiser.size), beliefs)

    def best(self, fit: Fit, old: Explanation) -> Explanation:
        """Explains the samples with the change points so far, or with one more if that is clear."""
        best = self.explain(fit, old)
        if ((best.beliefs == 0) & (old.beliefs != 0)).any():  # Perhaps they only vary more widely.
            best = max(best, self.explain(fit, old, lenient=True), key=lambda one: one.score)
        if "drift" not in self._parts or fit.residual_statistic < ALARM:
            return best
        round, gain = change_point(fit.under(old.believing))
        if gain < CLEAR:
            return best
        split = old._replace(told=old.told.replace(change_points=(*old.told.change_points, round)))
        split = self.explain(fit.under(split.prior), split)
        return split if split.score > best.score + CLEAR else best

    def explain(self, fit: Fit, old: Explanation, *, lenient: bool = False) -> Explanation:
        """Judges the senders, and then fits the hyperparameters to those that are believed."""
        told, optimiser, theta, beliefs, _ = old
        rest = 0.0
        if self.liars and ((beliefs != 1).any() or fit.residual_statistic > ALARM):
            beliefs, believed, rest = trust.judge(
                fit, self.liars, beliefs, lenient=lenient, fits_noise="noise" in self._parts
            )
            if rest:
                fit = Fit(believed, fit.prior)
        fit, theta = optimiser.maximise(told, fit, theta, steps=_STEPS)
        return Explanation(
            told, optimiser, theta, beliefs, optimiser.log_posterior(fit, theta) + rest
        )


def change_point(fit: Fit) -> tuple[int, float]:
    """Returns the likeliest round for F to have been drawn anew, and the log likelihood's gain.

    The samples before and after are then independent. Running sums of their log densities give the
    likelihood of every beginning; the same in reverse order gives that of every end.
    """
    backwards = MarginalLikelihood(fit.y[::-1], fit.covariance[::-1, ::-1]).terms
    gains = np.cumsum(fit.terms)[:-1] + np.cumsum(backwards)[-2::-1] - fit.value
    rounds = np.floor(fit.samples.round)
    first = np.searchsorted(rounds, max(fit.prior.change_points, default=0))
    after = np.flatnonzero(np.diff(rounds)) + 1
    after = after[(after >= first + _FEWEST_SAMPLES) & (after <= len(rounds) - _FEWEST_SAMPLES)]
    if len(after) == 0:
        return 0, -np.inf
    best = after[gains[after - 1].argmax()]
    return int(rounds[best]), float(gains[best - 1])
