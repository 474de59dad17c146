"""What is fitted by the marginal likelihood. Every parameter theta is 0 at the briefing."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.distance import cdist

from baselines.fitted.fit import Derivatives, Fit
from baselines.fitted.kernels import Mahalanobis, WithNugget, arm_keys
from baselines.fitted.optimiser import Block
from baselines.gp.prior import Prior
from coopenv import RBF, FloatArray, Matern

# A metric has d (d - 1) / 2 parameters, so it is fitted only up to so many coordinates.
_METRIC_DIM = 20


class LengthScales:
    """The arms, in units of the told length scales, are multiplied by the matrix exp(-A).

    A is symmetric, and has three blocks: a multiple of the identity, which moves all length scales
    at once; the diagonal, which gives ARD length scales; and the rest, which turns them from the
    axes. A direction with a large eigenvalue drops out, so the metric tends to a low rank.
    """

    def __init__(self, kernel: RBF | Matern, d: int) -> None:
        self._kernel, self._d = kernel, d
        self._pairs = np.triu_indices(d if d <= _METRIC_DIM else 0, k=1)
        turns = len(self._pairs[0])
        self.blocks = [Block(1, sd=1.0), Block(d, sd=1.0)] + [
            Block(turns, sd=0.4, by_trial=True)
        ] * (turns > 0)

    def apply(self, prior: Prior, theta: FloatArray) -> Prior:
        kernel, d = self._kernel, self._d
        if not theta[1 + d :].any():
            scales = kernel.lengthscale * np.exp(theta[0] + theta[1 : 1 + d])
            return prior.replace(kernel=replace(kernel, lengthscale=scales))
        logs, U = self._eigen(theta)
        W = U * np.exp(-logs) / np.reshape(kernel.lengthscale, (-1, 1))
        return prior.replace(kernel=Mahalanobis(replace(kernel, lengthscale=1.0), W))

    def derivatives(self, fit: Fit, theta: FloatArray) -> Derivatives:
        """Works in A's eigenvectors. There, along entry (i, j), dK is W (x_i - x_i')(x_j - x_j').

        Multiplying that out leaves only products with W.
        """
        kernel, (logs, U) = self._kernel, self._eigen(theta)
        x = (fit.samples.x / kernel.lengthscale) @ (U * np.exp(-logs))
        x -= x.mean(axis=0)
        W = fit.signal if isinstance(kernel, RBF) else fit.signal * _decay(x, kernel.nu)
        i, j = (np.concatenate([np.arange(self._d), side]) for side in self._pairs)
        a, PW, both = fit.alpha[:, None], fit.precision * W, x[:, i] * x[:, j]
        traces = 2 * (PW.sum(axis=0) @ both - (x.T @ PW @ x)[i, j])
        Wxa = W @ (x * a)
        products = both * (W @ a) - x[:, i] * Wxa[:, j] - x[:, j] * Wxa[:, i] + W @ (both * a)
        # The Jacobian of those entries in A's own, by the Daleckii-Krein formula.
        gap = np.abs(logs[i] - logs[j]) + 1e-9
        twice = np.where(i == j, 1.0, 2.0)
        turned = U[i][:, i] * U[j][:, j] + U[j][:, i] * U[i][:, j]
        J = (turned * twice[:, None] / 2 * twice * np.sinh(gap) / gap).T
        traces, products, d = traces @ J, products @ J, self._d
        whole = np.column_stack([products[:, :d].sum(axis=1), products])
        return Derivatives(np.append(traces[:d].sum(), traces), whole)

    def _eigen(self, theta: FloatArray) -> tuple[FloatArray, FloatArray]:
        diagonal, turns = theta[0] + theta[1 : 1 + self._d], theta[1 + self._d :]
        if not turns.any():
            return diagonal, np.eye(self._d)
        A = np.diag(diagonal)
        A[self._pairs] = turns
        return np.linalg.eigh(A, UPLO="U")


def _decay(x: FloatArray, nu: float) -> FloatArray:
    """Returns -2 d log k / d |x - x'|^2 for Matérn's k of length scale 1. RBF's is 1."""
    r = np.sqrt(2 * nu) * cdist(x, x)
    if nu == 0.5:
        return np.asarray(1 / np.where(r > 0, r, np.inf))
    return np.asarray(3 / (1 + r) if nu == 1.5 else 5 * (1 + r) / (3 + 3 * r + r**2))


class Nugget:
    """Each arm of a pool has a part of its own, with the variance `unit` (exp(theta) - 1).

    A table's features seldom explain all of its rewards. Without a nugget, repeats that agree with
    each other and not with their neighbours would shrink the length scales to nothing.
    """

    unit = 0.1
    blocks = (Block(1, sd=2.0, lowest=0.0, threshold=0.5),)

    def apply(self, prior: Prior, theta: FloatArray) -> Prior:
        return prior.replace(kernel=WithNugget(prior.kernel, float(self.unit * np.expm1(theta[0]))))

    def derivatives(self, fit: Fit, theta: FloatArray) -> Derivatives:
        keys = arm_keys(fit.samples.x)
        same = fit.signal * (keys[:, None] == keys) / (1 + self.unit * np.expm1(theta[0]))
        return fit.along(self.unit * np.exp(theta[0]) * same)


class Noise:
    """Sender u's noise variance, plus a floor, is the told one's times exp(theta_0 + theta_u).

    With the floor, a variance that is told to be near 0 can rise in a few steps. None falls below
    the lesser of the floor and the told one.

    Args:
        told: the prior.
        two_valued: whether rewards are. They then vary least at the best arms, which are played
            most, so the noise is one number that is never lowered.
    """

    def __init__(self, told: Prior, *, two_valued: bool) -> None:
        self._floor, s = 0.003 * float(told.similarity.max()), len(told.senders)
        self._least = np.minimum(told.noise_variance, self._floor)
        self.blocks = [Block(1, sd=1.5, lowest=0.0 if two_valued else -np.inf)]
        # A sender whose F merely varies more must not pass for a noisy one, hence the threshold.
        self.blocks += [Block(s, sd=1.5, threshold=10.0)] * (s > 1 and not two_valued)

    def apply(self, prior: Prior, theta: FloatArray) -> Prior:
        factor = np.exp(theta[0] + (theta[1:] if len(theta) > 1 else 0))
        variance = (prior.noise_variance + self._floor) * factor - self._floor
        return prior.replace(noise_variance=np.maximum(variance, self._least))

    def derivatives(self, fit: Fit, theta: FloatArray) -> Derivatives:
        change = (fit.noise + self._floor / fit.samples.weight)[:, None] * fit.senders
        traces, products = np.diagonal(fit.precision) @ change, change * fit.alpha[:, None]
        # At its least, a variance cannot follow a gradient that points down.
        stuck = (fit.prior.noise_variance <= self._least) & (fit.alpha @ products < traces)
        each = Derivatives(traces * ~stuck, products * ~stuck).with_sum()
        return Derivatives(*(part[..., : len(theta)] for part in each))


@dataclass(frozen=True)
class Intercepts:
    """Each agent's F has a constant of its own, with the variance `unit` (exp(theta) - 1)."""

    unit: float
    blocks = (Block(1, sd=2.0, lowest=0.0, threshold=0.5),)

    def apply(self, prior: Prior, theta: FloatArray) -> Prior:
        own = self.unit * np.expm1(theta[0]) * np.eye(len(prior.senders))
        return prior.replace(intercepts=own if prior.intercepts is None else own + prior.intercepts)

    def derivatives(self, fit: Fit, theta: FloatArray) -> Derivatives:
        same = fit.senders @ fit.senders.T * fit.prior.same_epoch(fit.samples)
        return fit.along(self.unit * np.exp(theta[0]) * same)


class Drift:
    """TV-GP-UCB's eps: -log(1 - forget) is the told rate plus `unit` (exp(theta) - 1)."""

    unit = 0.01
    blocks = (Block(1, sd=1.5, lowest=0.0),)

    def apply(self, prior: Prior, theta: FloatArray) -> Prior:
        kept = (1 - prior.forget) * np.exp(-self.unit * np.expm1(theta[0]))
        return prior.replace(forget=float(1 - kept))

    def derivatives(self, fit: Fit, theta: FloatArray) -> Derivatives:
        ages = np.abs(fit.samples.round[:, None] - fit.samples.round)
        return fit.along(fit.signal * ages * (-self.unit * np.exp(theta[0]) / 2))


class Sharing:
    """Averages K_z, ones and the identity, with the weights 1 and `unit` (exp(theta_i) - 1).

    The last two are scaled to K_z's diagonal, so no agent's variance changes.
    """

    unit = 0.2
    blocks = (Block(1, sd=2.0, lowest=0.0),) * 2

    def apply(self, prior: Prior, theta: FloatArray) -> Prior:
        (a, b), (common, own) = self.unit * np.expm1(theta), _extremes(prior.similarity)
        return prior.replace(similarity=(prior.similarity + a * common + b * own) / (1 + a + b))

    def derivatives(self, fit: Fit, theta: FloatArray) -> Derivatives:
        K_z, rates = fit.prior.similarity, np.exp(theta) / (1 / self.unit + np.expm1(theta).sum())
        changes = (rate * (end - K_z) for rate, end in zip(rates, _extremes(K_z), strict=True))
        return fit.along(*(fit.correlation * fit.prior.between(fit.samples, dK) for dK in changes))


def _extremes(K_z: FloatArray) -> tuple[FloatArray, FloatArray]:
    scale = np.sqrt(np.diagonal(K_z))
    return np.outer(scale, scale), np.diag(scale**2)


@dataclass(frozen=True)
class OutputScales:
    """Sender u's function is multiplied by exp(theta_0 + theta_u)."""

    num_senders: int

    @property
    def blocks(self) -> list[Block]:
        return [Block(1, sd=0.7), Block(self.num_senders, sd=0.5)]

    def apply(self, prior: Prior, theta: FloatArray) -> Prior:
        scale = np.exp(theta[0] + theta[1:])
        return prior.replace(similarity=prior.similarity * np.outer(scale, scale))

    def derivatives(self, fit: Fit, theta: FloatArray) -> Derivatives:
        """Along theta_u, dK is the signal's rows that are u's plus its columns that are."""
        by_sender = fit.signal @ (fit.senders * fit.alpha[:, None])
        traces = 2 * np.vecdot(fit.precision, fit.signal) @ fit.senders
        products = by_sender + fit.senders * by_sender.sum(axis=1)[:, None]
        return Derivatives(traces, products).with_sum()
