"""The marginal likelihood of samples under a prior, and its gradient."""

from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from baselines.gp.prior import Prior, check_prior
from baselines.gp.samples import Samples
from coopenv import FloatArray


def log_marginal_likelihood(samples: Samples, prior: Prior) -> tuple[float, FloatArray]:
    """Returns the log density of `samples.y` under the prior, and a gradient. It costs O(n^3).

    That gradient, `slope`, is with respect to each entry of `prior.covariance(samples)`, (n, n).
    So for any parameter p of that matrix K, d value / d p is `(slope * dK_dp).sum()`.

    Raises:
        ValueError: if the prior is not a valid one, or the samples' arrays differ in length.
        numpy.linalg.LinAlgError: if rounding leaves the covariance not positive definite.
    """
    check_prior(prior, "The prior")
    for name in ("y", "sender", "round", "weight"):
        shape = np.shape(getattr(samples, name))
        if shape != (len(samples.x),):
            raise ValueError(f"samples.{name} must have shape {(len(samples.x),)}; got {shape}")
    fit = MarginalLikelihood(samples.y, prior.covariance(samples))
    return fit.value, (np.outer(fit.alpha, fit.alpha) - fit.precision) / 2


class MarginalLikelihood:
    """The density of n rewards y under N(0, K), with the terms that optimisers and checks need.

    Args:
        y: the rewards, (n,).
        covariance: K, (n, n), as `Prior.covariance` gives it.

    Attributes:
        innovations: each reward's error given the earlier ones, in standard deviations, (n,).
        terms: each reward's log density given the earlier ones, (n,).
        value: the log marginal likelihood, which is the sum of those.

    Raises:
        numpy.linalg.LinAlgError: if K is not positive definite.
    """

    def __init__(self, y: FloatArray, covariance: FloatArray) -> None:
        self.y, self.covariance = y, covariance
        self._factor, failed = lapack.dpotrf(covariance, lower=1)
        diagonal = np.diagonal(self._factor)
        if failed or not np.isfinite(diagonal).all():
            raise np.linalg.LinAlgError("The rewards' covariance is not positive definite")
        self.innovations: FloatArray = lapack.dtrtrs(self._factor, y, lower=1)[0] if len(y) else y
        self.terms: FloatArray = -(self.innovations**2 + np.log(2 * np.pi)) / 2 - np.log(diagonal)
        self.value = float(self.terms.sum())

    @cached_property
    def alpha(self) -> FloatArray:
        """K^-1 y, (n,)."""
        return lapack.dpotrs(self._factor, self.y, lower=1)[0] if len(self.y) else self.y

    @cached_property
    def precision(self) -> FloatArray:
        """K^-1, (n, n)."""
        half = lapack.dpotri(self._factor, lower=1)[0] if len(self.y) else self._factor
        whole: FloatArray = half + half.T
        whole.flat[:: len(whole) + 1] /= 2
        return whole
