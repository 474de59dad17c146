"""Features whose inner products are the kernel K_z K_x, exactly or nearly.

A feature of the product kernel is a feature of the sender times one of the arm. The sender's come
from K_z's eigenvectors. The arm's, psi, are K_x's own if it has any, and otherwise Nyström's.
"""

import copy
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
from scipy.linalg import solve_triangular

from baselines.gp.prior import Prior
from baselines.gp.samples import Samples
from baselines.gp.solvers import solve_rows, squared_norms
from coopenv import FloatArray, Kernel, pivoted_cholesky

# A share of the prior variance that is only rounding: features that leave it out are still exact.
_ROUNDING = 1e-13
# Where they only approximate, the landmarks' pivots stay well above rounding.
_LEAST_PIVOT = 1e-8
# `features=N` keeps N features for each leading eigenvector of K_z: as many of those as it takes
# to miss at most this share of any sender's variance. Among groups, that is one for each group.
_MISSED_SIMILARITY = 0.2
# Landmarks are chosen again if new arms lie outside them by this share of the prior variance. That
# is tested on so many arms, after a wait that grows to so many rounds while all is well.
_STALE, _TESTED_ARMS, _LONGEST_WAIT = 0.01, 16, 3


class OffPool(Exception):
    """An arm lies outside the pool on which the features are exact."""


@dataclass(frozen=True, eq=False)
class OwnFeatures:
    """Those of a kernel that has a method `features`, as `Linear` has.

    Attributes:
        kernel: K_x.
        typical: arms that stand for all.
    """

    kernel: Any
    typical: FloatArray

    def __call__(self, arms: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Returns psi, (n, w), and the variance that it leaves out, which is none."""
        return self.kernel.features(arms), np.zeros(len(arms))


@dataclass(frozen=True, eq=False)
class Nystrom:
    """psi(x) = L^-1 K_x(landmarks, x), where L L' is the landmarks' own matrix.

    It explains |psi(x)|^2 of an arm's variance K_x(x, x): all at a landmark, and none far off.

    Attributes:
        kernel: K_x.
        landmarks: (w, d).
        L: (w, w).
        typical: the arms that the landmarks were chosen among.
        allowance: the most that it is expected to leave unexplained.
        exact: whether an arm past that allowance raises `OffPool`.
    """

    kernel: Kernel
    landmarks: FloatArray
    L: FloatArray
    typical: FloatArray
    allowance: float = 0.0
    exact: bool = False

    @staticmethod
    def among(
        kernel: Kernel, arms: FloatArray, count: int | None, tolerance: float = _LEAST_PIVOT
    ) -> "Nystrom":
        """Chooses up to `count` landmarks, each the arm that those before it explain least."""
        factor, pivots = pivoted_cholesky(kernel, arms, tolerance=tolerance, max_rank=count)
        if not len(pivots):  # The kernel is zero on all these arms, and so is this one feature.
            return Nystrom(kernel, arms[:1], np.ones((1, 1)), arms)
        return Nystrom(kernel, arms[pivots], np.tril(factor[pivots]), arms)

    @staticmethod
    def on_pool(kernel: Kernel, pool: FloatArray, count: int | None) -> "Nystrom":
        """Returns features for the arms of a pool, which are exact unless `count` limits them."""
        features = Nystrom.among(kernel, pool, count, _ROUNDING)
        _, unexplained = features(pool)
        allowance = unexplained.max() + 100 * _ROUNDING * kernel.diagonal(pool).max()
        return replace(features, allowance=allowance, exact=count is None)

    def __call__(self, arms: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Returns psi, (n, w), and the variance that it leaves out beyond the allowance, (n,)."""
        psi = solve_rows(self.L, self.kernel(arms, self.landmarks))
        excess = np.maximum(self.kernel.diagonal(arms) - squared_norms(psi) - self.allowance, 0.0)
        if self.exact and excess.any():
            raise OffPool
        return psi, excess

    def leave_one_out(self) -> FloatArray:
        """Returns how much of each landmark's variance the others leave unexplained, (w,)."""
        inverse = solve_triangular(self.L, np.eye(len(self.L)), lower=True)
        return 1 / squared_norms(inverse.T)


ArmFeatures: TypeAlias = OwnFeatures | Nystrom


class Landmarks:
    """The landmarks of `features=N` where there is no pool: played arms, which follow new ones.

    Only settled samples count, so agents that share a posterior would each choose the same.
    """

    def __init__(self, count: int, arm_dim: int) -> None:
        self._count = count
        self._unread = [Samples.empty(arm_dim)]
        self._latest: FloatArray = np.empty((0, arm_dim))
        self._candidates: FloatArray | None = None
        self._old_landmarks: FloatArray = self._latest
        self._features: Nystrom | None = None
        self._wait = 1
        self._next_test = 0.0

    def add(self, samples: Samples) -> None:
        """Takes samples, which count once they have settled."""
        self._unread.append(samples)

    def update(self, settled: float) -> bool:
        """Chooses landmarks once N arms have settled, and when they are stale. Says if it did."""
        if settled < self._next_test:
            return False
        unread = Samples.join(self._unread)
        order = np.lexsort((unread.sender, unread.round))
        count = np.count_nonzero(unread.round < settled)
        arms = unread.x.take(order[:count], axis=0)
        self._unread = [unread[order[count:]]]
        if not len(arms):
            return False
        self._latest = np.concatenate([self._latest[-self._count :], arms])
        if len(self._latest) < self._count:
            return False
        if self._features is not None:
            if not self._are_stale(self._features, arms):
                self._wait = min(self._wait + 1, _LONGEST_WAIT)
                self._next_test = settled + self._wait
                return False
            self._old_landmarks = self._features.landmarks
        self._candidates, self._features, self._wait = self._latest, None, 1
        return True

    def features(self, kernel: Kernel) -> Nystrom | None:
        """Returns this kernel's features, or None while there are too few arms."""
        if self._candidates is None:
            return None
        if self._features is None or self._features.kernel is not kernel:
            self._features = self._choose(kernel, self._candidates)
        return self._features

    def copy(self) -> "Landmarks":
        """Returns ones that can go their own way."""
        twin = copy.copy(self)
        twin._unread = list(self._unread)
        return twin

    def _are_stale(self, features: Nystrom, arms: FloatArray) -> bool:
        tested = arms[:: len(arms) // _TESTED_ARMS + 1]
        _, excess = features(tested)
        return bool(excess.sum() > _STALE * features.kernel.diagonal(tested).sum())

    def _choose(self, kernel: Kernel, candidates: FloatArray) -> Nystrom:
        """The candidates get the landmarks that they need, and old landmarks any room left."""
        features = Nystrom.among(kernel, candidates, self._count)
        # Further arms like these will be explained about as well as each is by the others.
        allowance = 2 * float(np.median(features.leave_one_out()))
        if len(features.landmarks) < self._count and len(self._old_landmarks):
            both = np.concatenate([features.landmarks, self._old_landmarks])
            features = Nystrom.among(kernel, both[: self._count], self._count)
        return replace(features, allowance=allowance)


class ProductFeatures:
    """The features of a prior: a `FeatureMap`.

    Args:
        prior: it must not forget, since the time kernel has no features.
        of_arm: K_x's features.
        limit: the N of `features=N`; None to keep every product.

    Attributes:
        size: how many features there are.
    """

    def __init__(self, prior: Prior, of_arm: ArmFeatures, limit: int | None) -> None:
        self._prior = prior
        self._of_arm = of_arm
        self._Z = similarity_factor(prior.similarity)
        self._axes: FloatArray | None = None
        psi, _ = of_arm(of_arm.typical)
        self.size = count_products(self._Z, psi.shape[1], limit)
        if self.size < self._Z.shape[1] * psi.shape[1]:
            self._keep_leading_products(psi)
        self._intercepts = None if prior.intercepts is None else similarity_factor(prior.intercepts)
        if self._intercepts is not None:
            self.size += self._intercepts.shape[1]

    def __call__(self, points: Samples) -> tuple[FloatArray, FloatArray]:
        rows = self._prior.positions(points)
        psi, left_out = self._of_arm(points.x)
        Z = self._Z.take(rows, axis=0)
        if self._axes is None:
            phi = all_products(Z, psi)
        else:
            phi = Z * (psi @ self._axes).take(self._axis_of, axis=1)
        if self._intercepts is not None:
            phi = np.concatenate([phi, self._intercepts[rows]], axis=1)
        return phi, self._prior.similarity.diagonal()[rows] * left_out

    def _keep_leading_products(self, psi: FloatArray) -> None:
        """Keeps the products of most variance, given typical arms' psi.

        K_z's leading eigenvectors get nearly all of K_x's principal components, and its lesser
        ones only the first few. That loses far less than dropping the lesser ones whole.
        """
        arm_variances, self._axes = np.linalg.eigh(psi.T @ psi)
        variances = np.outer(squared_norms(self._Z.T), arm_variances)
        leading = np.argsort(-variances, axis=None, kind="stable")[: self.size]
        of_sender, self._axis_of = np.unravel_index(leading, variances.shape)
        self._Z = self._Z.take(of_sender, axis=1)


def all_products(Z: FloatArray, psi: FloatArray) -> FloatArray:
    """Returns the Kronecker product of each pair of rows: (..., r) and (..., w) give (..., r w)."""
    if Z.shape[-1] == 1:
        return Z * psi
    products = Z[..., :, None] * psi[..., None, :]
    return products.reshape(*products.shape[:-2], Z.shape[-1] * psi.shape[-1])


def count_products(Z: FloatArray, width: int, limit: int | None) -> int:
    """Returns how many products are kept, given K_z's factor and the width of psi."""
    every = Z.shape[1] * width
    if limit is None:
        return int(every)
    return int(min(every, _leading_columns(Z, _MISSED_SIMILARITY).shape[1] * limit))


def similarity_factor(similarity: FloatArray) -> FloatArray:
    """Returns Z, (s, rank), with Z Z' = K_z. Its columns are eigenvectors, the least first."""
    if len(similarity) == 1:
        return np.sqrt(similarity)
    values, vectors = np.linalg.eigh(similarity)
    return _leading_columns(vectors * np.sqrt(np.maximum(values, 0.0)), _ROUNDING)


def _leading_columns(Z: FloatArray, missed: float) -> FloatArray:
    """Drops the least columns while no sender loses more than this share of its variance."""
    lost = np.cumsum(Z**2, axis=1)
    needed = np.asarray((lost > missed * lost[:, -1:]).any(axis=0))
    needed[-1] = True
    return np.ascontiguousarray(Z[:, needed])
