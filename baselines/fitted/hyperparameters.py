"""What is fitted by the marginal likelihood. Every parameter theta is 0 at the briefing."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.distance import cdist

from baselines.fitted.fit import Derivatives, Fit
from baselines.fitted.kernels import Mahalanobis, WithNugget, equal_rows
from baselines.fitted.optimiser import Block
from baselines.gp.prior import Prior
from coopenv import RBF, FloatArray, Matern

# A full metric has d (d - 1) / 2 more parameters, so it is fitted only up to this d.
_METRIC_DIM = 20


class LengthScales:
    """The arms, in units of the briefing's length scales, are multiplied by the matrix exp(-A).

    A is symmetric, and is the sum of three blocks. A multiple of the identity moves all length
    scales at once. A diagonal gives each coordinate its own (ARD). The entries off the diagonal
    make a full metric, in which a direction with a large eigenvalue of A drops out.
    """

    def __init__(self, kernel: RBF | Matern, d: int) -> None:
        self._kernel = kernel
        self._d = d
        self._pairs = np.triu_indices(d if d <= _METRIC_DIM else 0, k=1)
        self.blocks = [Block(1, sd=1.0), Block(d, sd=1.0)]
        if num_pairs := len(self._pairs[0]):
            self.blocks.append(Block(num_pairs, sd=0.4, quadratic=False))

    def apply(self, prior: Prior, theta: FloatArray) -> Prior:
        kernel = self._kernel
        logs, U = self._eigen(theta)
        if not theta[1 + self._d :].any():
            scales = kernel.lengthscale * np.exp(logs)
            return prior.replace(kernel=replace(kernel, lengthscale=scales))
        W = U * np.exp(-logs) / np.reshape(kernel.lengthscale, (-1, 1))
        return prior.replace(kernel=Mahalanobis(replace(kernel, lengthscale=1.0), W))

    def derivatives(self, fit: Fit, theta: FloatArray) -> Derivatives:
        kernel, d = self._kernel, self._d
        logs, U = self._eigen(theta)
        x = (fit.samples.x / kernel.lengthscale) @ (U * np.exp(-logs))
        x -= x.mean(axis=0)
        i, j = (np.concatenate([np.arange(d), side]) for side in self._pairs)

        # In A's eigenvectors, entry (i, j) has dK = W (x_i - x_i') (x_j - x_j'). Multiplying out
        # the brackets leaves only products with W, so no dK is ever formed.
        W = fit.signal if isinstance(kernel, RBF) else fit.signal * _matern_decay(x, kernel.nu)
        alpha = fit.alpha[:, None]
        xx = x[:, i] * x[:, j]
        PW = fit.precision * W
        traces = 2 * (PW.sum(axis=0) @ xx - (x.T @ PW @ x)[i, j])
        Wxa = W @ (x * alpha)
        products = xx * (W @ alpha) - x[:, i] * Wxa[:, j] - x[:, j] * Wxa[:, i] + W @ (xx * alpha)

        # The Daleckii-Krein formula for the derivative of exp leads back to A's own entries.
        gap = np.abs(logs[i] - logs[j]) + 1e-9
        count = np.where(i == j, 1.0, 2.0)  # An entry off the diagonal stands in A twice.
        rotation = (U[i][:, i] * U[j][:, j] + U[j][:, i] * U[i][:, j]) / 2
        jacobian = (rotation * np.outer(count, count * np.sinh(gap) / gap)).T
        identity = jacobian[:, :d].sum(axis=1)
        return Derivatives(traces, products).through(np.column_stack([identity, jacobian]))

    def _eigen(self, theta: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Returns A's eigenvalues and eigenvectors. Those of a diagonal A keep the axes' order."""
        diagonal = theta[0] + theta[1 : 1 + self._d]
        off_diagonal = theta[1 + self._d :]
        if not off_diagonal.any():
            return diagonal, np.eye(self._d)
        A = np.diag(diagonal)
        A[self._pairs] = off_diagonal
        return np.linalg.eigh(A, UPLO="U")


def _matern_decay(x: FloatArray, nu: float) -> FloatArray:
    """Returns -2 d log k / d |x - x'|^2 for Matérn's k of length scale 1. RBF's is 1."""
    r = np.sqrt(2 * nu) * cdist(x, x)
    if nu == 0.5:
        return np.asarray(1 / np.where(r > 0, r, np.inf))
    if nu == 1.5:
        return np.asarray(3 / (1 + r))
    return np.asarray(5 * (1 + r) / (3 + 3 * r + r**2))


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
        same_arm = equal_rows(fit.samples.x, fit.samples.x)
        rate = self.unit * np.exp(theta[0]) / (1 + self.unit * np.expm1(theta[0]))
        return fit.along(rate * fit.signal * same_arm)


class Noise:
    """Sender u's noise variance, plus an offset, is multiplied by exp(theta_0 + theta_u).

    The offset lets a variance that starts near 0 rise in a few steps. No variance falls below both
    the offset and its start.

    Args:
        start: the prior at theta = 0.
        binary: whether rewards have just two values. They then vary least at the best arms, which
            are played most, so their noise is one number that is never lowered.
    """

    def __init__(self, start: Prior, *, binary: bool) -> None:
        s = len(start.senders)
        self._offset = 0.003 * float(start.similarity.max())
        self._least = np.minimum(start.noise_variance, self._offset)
        self.blocks = [Block(1, sd=1.5, lowest=0.0 if binary else -np.inf)]
        self._jacobian: FloatArray = np.ones((s, 1))
        if s > 1 and not binary:
            # The threshold is high, lest a sender whose F merely varies more pass for a noisy one.
            self.blocks.append(Block(s, sd=1.5, threshold=10.0))
            self._jacobian = _common_and_own(s)

    def apply(self, prior: Prior, theta: FloatArray) -> Prior:
        factor = np.exp(self._jacobian @ theta)
        variance = (prior.noise_variance + self._offset) * factor - self._offset
        return prior.replace(noise_variance=np.maximum(variance, self._least))

    def derivatives(self, fit: Fit, theta: FloatArray) -> Derivatives:
        diagonals = (fit.noise + self._offset / fit.samples.weight)[:, None] * fit.senders
        traces = np.diagonal(fit.precision) @ diagonals
        products = diagonals * fit.alpha[:, None]
        # At its least, a variance cannot follow a gradient that points down.
        moves = (fit.prior.noise_variance > self._least) | (fit.alpha @ products >= traces)
        return Derivatives(traces, products).through(moves[:, None] * self._jacobian)


class OutputScales:
    """Sender u's function is multiplied by exp(theta_0 + theta_u)."""

    def __init__(self, num_senders: int) -> None:
        self.blocks = [Block(1, sd=0.7), Block(num_senders, sd=0.5)]
        self._jacobian = _common_and_own(num_senders)

    def apply(self, prior: Prior, theta: FloatArray) -> Prior:
        scale = np.exp(self._jacobian @ theta)
        return prior.replace(similarity=prior.similarity * np.outer(scale, scale))

    def derivatives(self, fit: Fit, theta: FloatArray) -> Derivatives:
        # For sender u, dK is the signal's rows that are u's plus its columns that are.
        columns = fit.signal @ (fit.senders * fit.alpha[:, None])
        rows = fit.senders * columns.sum(axis=1, keepdims=True)
        traces = 2 * np.vecdot(fit.precision, fit.signal) @ fit.senders
        return Derivatives(traces, rows + columns).through(self._jacobian)


def _common_and_own(s: int) -> FloatArray:
    """Returns the matrix that takes theta to each sender's theta_0 + theta_u, (s, 1 + s)."""
    return np.column_stack([np.ones(s), np.eye(s)])


@dataclass(frozen=True)
class Intercepts:
    """Each agent's F has a constant of its own, with the variance `unit` (exp(theta) - 1)."""

    unit: float
    blocks = (Block(1, sd=2.0, lowest=0.0, threshold=0.5),)

    def apply(self, prior: Prior, theta: FloatArray) -> Prior:
        own = self.unit * np.expm1(theta[0]) * np.eye(len(prior.senders))
        return prior.replace(intercepts=own if prior.intercepts is None else own + prior.intercepts)

    def derivatives(self, fit: Fit, theta: FloatArray) -> Derivatives:
        same_sender = fit.senders @ fit.senders.T * fit.prior.same_epoch(fit.samples)
        return fit.along(self.unit * np.exp(theta[0]) * same_sender)


class Drift:
    """TV-GP-UCB's time kernel. Its rate, -log(1 - forget), grows by `unit` (exp(theta) - 1)."""

    unit = 0.01
    blocks = (Block(1, sd=1.5, lowest=0.0),)

    def apply(self, prior: Prior, theta: FloatArray) -> Prior:
        kept = (1 - prior.forget) * np.exp(-self.unit * np.expm1(theta[0]))
        return prior.replace(forget=float(1 - kept))

    def derivatives(self, fit: Fit, theta: FloatArray) -> Derivatives:
        lags = np.abs(fit.samples.round[:, None] - fit.samples.round)
        return fit.along(-self.unit * np.exp(theta[0]) / 2 * lags * fit.signal)


class Sharing:
    """K_z is averaged with all ones and the identity, whose weights are `unit` (exp(theta) - 1).

    Those two are scaled to K_z's diagonal, so no agent's variance changes.
    """

    unit = 0.2
    blocks = (Block(1, sd=2.0, lowest=0.0), Block(1, sd=2.0, lowest=0.0))

    def apply(self, prior: Prior, theta: FloatArray) -> Prior:
        a, b = self.unit * np.expm1(theta)
        ones, identity = _extremes(prior.similarity)
        return prior.replace(similarity=(prior.similarity + a * ones + b * identity) / (1 + a + b))

    def derivatives(self, fit: Fit, theta: FloatArray) -> Derivatives:
        K_z = fit.prior.similarity
        rates = np.exp(theta) / (1 / self.unit + np.expm1(theta).sum())
        changes = [rate * (end - K_z) for rate, end in zip(rates, _extremes(K_z), strict=True)]
        return fit.along(*(fit.correlation * fit.prior.between(fit.samples, dK) for dK in changes))


def _extremes(K_z: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Returns the K_z of identical agents and that of unrelated ones, with this one's diagonal."""
    scale = np.sqrt(np.diagonal(K_z))
    return np.outer(scale, scale), np.diag(scale**2)
