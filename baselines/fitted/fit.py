"""The marginal likelihood of a training set, and its derivatives in the hyperparameters.

With K the rewards' covariance, noise included, alpha = K^-1 y and dK_i = dK / d theta_i:

    gradient_i   = (alpha' dK_i alpha - trace(K^-1 dK_i)) / 2
    curvature_ij = (dK_i alpha)' K^-1 (dK_j alpha) / 2

The curvature is the "average information". It stands in for minus the Hessian, is never negative,
and needs no product of two (n, n) matrices.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from baselines.gp.likelihood import MarginalLikelihood
from baselines.gp.prior import Prior
from baselines.gp.samples import Samples
from coopenv import FloatArray

# Squared innovations average 1 under the right prior. Only what exceeds this counts as misfit.
_ALLOWANCE = 1.5
# Under the right prior, `Fit.misfit` passes this about once in a hundred times.
ALARM = 15.0


class Derivatives(NamedTuple):
    """What is needed of k matrices dK_i: trace(K^-1 dK_i), (k,), and dK_i alpha, (n, k)."""

    traces: FloatArray
    products: FloatArray

    def through(self, jacobian: FloatArray) -> "Derivatives":
        """Applies the chain rule. `jacobian` is that of these k parameters in m others, (k, m)."""
        return Derivatives(self.traces @ jacobian, self.products @ jacobian)


class Fit(MarginalLikelihood):
    """The marginal likelihood of n samples under a prior, with the covariance kept in its parts.

    Attributes:
        correlation: K_x between the samples, with the effect of time, (n, n).
        signal: that times K_z.
        noise: each sample's noise variance, (n,).
    """

    def __init__(self, samples: Samples, prior: Prior) -> None:
        self.samples = samples
        self.prior = prior
        self.correlation = prior.correlation(samples)
        self.signal = self.correlation * prior.between(samples, prior.similarity)
        self.noise = prior.noise(samples)
        covariance = self.signal + np.diag(self.noise)
        if prior.intercepts is not None:
            covariance += prior.between(samples, prior.intercepts) * prior.same_epoch(samples)
        super().__init__(samples.y, covariance)

    @property
    def misfit(self) -> float:
        """A CUSUM statistic, which is large if the latest rewards are badly predicted."""
        return float(np.cumsum(self.innovations[::-1] ** 2 - _ALLOWANCE).max())

    @cached_property
    def senders(self) -> FloatArray:
        """Each sample's sender, one-hot, (n, s)."""
        return np.eye(len(self.prior.senders))[self.prior.positions(self.samples)]

    def along(self, *changes: FloatArray) -> Derivatives:
        """Returns the derivatives for these dK, each (n, n)."""
        traces = [np.vdot(self.precision, dK) for dK in changes]
        products = [dK @ self.alpha for dK in changes]
        return Derivatives(np.array(traces), np.column_stack(products))

    def gradient_and_curvature(self, parts: list[Derivatives]) -> tuple[FloatArray, FloatArray]:
        """Returns them for all these parameters together: (k,) and (k, k)."""
        traces = np.hstack([part.traces for part in parts])
        products = np.hstack([part.products for part in parts])
        return (self.alpha @ products - traces) / 2, products.T @ self.precision @ products / 2
