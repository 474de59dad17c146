"""A training subset under a prior: its marginal likelihood, and the terms of Newton's method.

With K the rewards' covariance, noise included, P = K^-1 and a = P y:

    the log likelihood's gradient along dK_i = (a' dK_i a - trace(P dK_i)) / 2
    its curvature, about                     = (dK_i a)' P (dK_j a) / 2

The last is the "average information": it is never negative, and needs no product of two matrices.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from baselines.gp.likelihood import MarginalLikelihood
from baselines.gp.prior import Prior
from baselines.gp.samples import Samples
from coopenv import FloatArray

# Squared innovations average 1 under the right prior. Up to this, they raise no alarm.
_ORDINARY = 1.5


class Derivatives(NamedTuple):
    """All that is needed of k matrices dK_i: trace(P dK_i), (k,), and dK_i a, (n, k)."""

    traces: FloatArray
    products: FloatArray

    def with_sum(self) -> "Derivatives":
        """Returns these after one more, along which all k parameters move together."""
        return Derivatives(*(np.concatenate([a.sum(-1, keepdims=True), a], -1) for a in self))


class Fit(MarginalLikelihood):
    """The marginal likelihood of samples under a prior, with the covariance kept in its parts.

    Attributes:
        correlation: K_x between the samples, with time's effect, (n, n).
        signal: that times K_z.
        noise: each sample's noise variance, (n,).
        newton_cache: where the optimiser keeps the gradient and curvature here.
    """

    newton_cache: tuple[FloatArray, FloatArray] | None = None

    def __init__(
        self, samples: Samples, prior: Prior, correlation: FloatArray | None = None
    ) -> None:
        self.samples, self.prior, self.noise = samples, prior, prior.noise(samples)
        self.correlation = prior.correlation(samples) if correlation is None else correlation
        self.signal = self.correlation * prior.between(samples, prior.similarity)
        covariance = self.signal + np.diag(self.noise)
        if prior.intercepts is not None:
            covariance += prior.between(samples, prior.intercepts) * prior.same_epoch(samples)
        super().__init__(samples.y, covariance)

    def under(self, prior: Prior) -> "Fit":
        """Returns the same samples under another prior."""
        same = all(
            getattr(prior, name) == getattr(self.prior, name)
            for name in ("kernel", "forget", "change_points")
        )
        return Fit(self.samples, prior, self.correlation if same else None)

    @property
    def residual_statistic(self) -> float:
        """A CUSUM: by how much the last squared innovations exceed 1.5 each, over the worst run."""
        return float(np.cumsum(self.innovations[::-1] ** 2 - _ORDINARY).max())

    @cached_property
    def senders(self) -> FloatArray:
        """One where a sample is a sender's, (n, s)."""
        return np.eye(len(self.prior.senders))[self.prior.positions(self.samples)]

    def along(self, *changes: FloatArray) -> Derivatives:
        """Returns the derivatives along these dK, each (n, n)."""
        traces = [np.vdot(self.precision, change) for change in changes]
        return Derivatives(np.array(traces), np.column_stack([dK @ self.alpha for dK in changes]))

    def newton_terms(self, derivatives: list[Derivatives]) -> tuple[FloatArray, FloatArray]:
        """Returns the gradient, (k,), and the curvature, (k, k), over all these derivatives."""
        traces, products = (np.hstack(parts) for parts in zip(*derivatives, strict=True))
        return (self.alpha @ products - traces) / 2, products.T @ self.precision @ products / 2
