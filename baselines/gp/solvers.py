"""The two ways to compute a posterior. Everything here is in the prior's units.

With G the prior covariance of the samples, N their noise variances, and k their covariance with a
point (Rasmussen and Williams, section 2.2):

    mean     = k' (G + N)^-1 y
    variance = the prior's - k' (G + N)^-1 k

`Cholesky` computes just that, for any kernel. Where the kernel is an inner product of p features,
`WeightSpace` gets the same from a linear regression, whose cost does not grow with the samples.
"""

import copy
from collections.abc import Callable
from contextlib import nullcontext
from functools import cache
from typing import Any, TypeAlias

import numpy as np
from scipy.linalg import blas, lapack
from threadpoolctl import ThreadpoolController

from baselines.gp.prior import Prior
from baselines.gp.samples import Samples, find_rows
from coopenv import FloatArray, IndexArray

# Gives n points' features, (n, p), and the prior variance that those leave out, (n,).
FeatureMap: TypeAlias = Callable[[Samples], tuple[FloatArray, FloatArray]]
Rows: TypeAlias = slice | IndexArray

# The rows in one panel of a Cholesky factor.
PANEL = 128
# With fewer entries than this in all their v, points are quicker solved than looked up.
_WORTH_LOOKING_UP = 4096
# Updating a factor of size p by n rows takes 2 n p^2 operations, and factoring anew p^3 / 3. But
# LAPACK does the latter so much faster that updating pays only while n is below p over this.
_UPDATE_RATIO = 30
# Once a sum I + Phi' Phi has entries this large, it loses the identity's digits. An update by QR
# does not, since it works on square roots.
_ILL_CONDITIONED = 1e10

_NOT_PSD = (
    "The samples' Gram matrix is not positive semi-definite (PSD). Either a kernel is not PSD, or "
    "its values are so large that rounding outweighs the noise: scale the arms' features down."
)


class Cholesky:
    """The posterior for any kernel. With n samples, each further sample or point costs O(n^2).

    With L L' = G + N, b = L^-1 y and v = L^-1 k, the mean is v'b and the variance is the prior's
    less v'v. A new sample's v is its row of L.
    """

    def __init__(self, prior: Prior, arm_dim: int) -> None:
        self._prior = prior
        self._samples = Samples.empty(arm_dim)
        self._L = GrowingFactor()
        self._b: FloatArray = np.empty(0)
        self._log_det = 0.0
        # The points of the last update, and each one's v.
        self._points = self._samples
        self._V: FloatArray = np.empty((0, 0))

    def update(self, new: Samples, points: Samples) -> tuple[FloatArray, FloatArray]:
        """Conditions on the new samples, and returns the mean and the variance at the points.

        One call does both, since a pass over L costs much the same for a few rows as for one.
        """
        old, k = len(self._samples), len(new)
        self._samples = Samples.join([self._samples, new])
        V = self._solve(Samples.join([new, points]), new)
        if k:
            # A step of block Cholesky continues every v through the new rows of L.
            noise = self._prior.noise(new)
            schur = V[:, old:] - V[:, :old] @ V[:k, :old].T
            schur.flat[: k * k : k + 1] += noise  # The diagonal of the new samples' own block.
            V[:k, old:] = corner = cholesky(schur[:k])
            V[k:, old:] = solve_rows(corner, schur[k:])
            residual = new.y - V[:k, :old] @ self._b
            self._b = np.concatenate([self._b, solve_rows(corner, residual[None])[0]])
            self._L.append(V[:k])
            self._log_det += np.log(corner.diagonal() ** 2 / noise).sum()
        self._points, self._V = points, V[k:]
        return self._V @ self._b, self._prior.variance(points) - squared_norms(self._V)

    def covariance(self, a: Rows, b: Rows) -> FloatArray:
        """Returns the posterior covariance between two selections of the last update's points."""
        prior = self._prior.cross_covariance(self._points[a], self._points[b])
        return prior - self._V[a] @ self._V[b].T

    def log_det(self) -> float:
        """Returns log det(I + N^-1 G)."""
        return float(self._log_det)

    def data_fit(self) -> float:
        """Returns y' (G + N)^-1 y."""
        return float(self._b @ self._b)

    def copy(self) -> "Cholesky":
        """Returns one that can go its own way."""
        twin = copy.copy(self)
        twin._L = self._L.copy()
        return twin

    def _solve(self, points: Samples, new: Samples) -> FloatArray:
        """Returns each point's v, followed by its prior covariance with the new samples.

        A point of the last update is not solved again. Most samples were such points, as arms on
        offer, and so are all arms where they are fixed.
        """
        old = self._L.size
        if old * len(points) < _WORTH_LOOKING_UP:
            V = self._prior.cross_covariance(points, self._samples)
            self._L.solve_in_place(V)
            return V
        last = find_rows(self._inputs(self._points), self._inputs(points))
        known = last >= 0
        others = self._prior.cross_covariance(points[~known], self._samples)
        self._L.solve_in_place(others)
        V = np.empty((len(points), len(self._samples)))
        V[~known] = others
        V[known, :old] = self._V[last[known]]
        V[known, old:] = self._prior.cross_covariance(points[known], new)
        return V

    def _inputs(self, points: Samples) -> FloatArray:
        """Returns, as rows, all that the prior's covariance depends on."""
        rounds = [points.round] if self._prior.forget else []
        return np.column_stack([points.x, points.sender, *rounds])


class GrowingFactor:
    """A lower-triangular matrix that grows by rows.

    It is kept in panels of rows, which take half the memory of a square array and never move. A
    panel has a dense part to the left of the diagonal, and a triangular block on it.
    """

    def __init__(self) -> None:
        self.size = 0
        self._panels: list[tuple[FloatArray, FloatArray]] = []

    def append(self, rows: FloatArray) -> None:
        """Adds k rows, given as (k, size + k)."""
        while len(rows):
            used = self.size % PANEL
            start = self.size - used
            if used == 0:
                self._panels.append((np.empty((PANEL, start)), np.zeros((PANEL, PANEL))))
            left, block = self._panels[-1]
            count = min(len(rows), PANEL - used)
            stop = used + count
            left[used:stop] = rows[:count, :start]
            block[used:stop, :stop] = rows[:count, start : start + stop]
            rows = rows[count:]
            self.size += count

    def solve_in_place(self, rows: FloatArray) -> None:
        """Replaces the first `size` entries r of each row by L^-1 r."""
        for left, block in self._panels if len(rows) else []:
            start = left.shape[1]
            count = min(self.size - start, PANEL)
            part = rows[:, start : start + count]
            if start:
                part -= rows[:, :start] @ left[:count].T
            part[:] = lapack.dtrtrs(block[:count].T, part.T, trans=1)[0].T

    def copy(self) -> "GrowingFactor":
        """Returns one that can grow by itself. Full panels never change, and so are shared."""
        twin = copy.copy(self)
        twin._panels = self._panels[:-1] + copy.deepcopy(self._panels[-1:])
        return twin


class WeightSpace:
    """The posterior for a kernel of p features. Each sample or point costs O(p^2)."""

    def __init__(self, prior: Prior, features: FeatureMap, size: int) -> None:
        self._prior = prior
        self._features = features
        self._regression = Regression(1, size)
        self._y_squared = 0.0
        self._V: FloatArray = np.empty((0, size))

    def update(self, new: Samples, points: Samples) -> tuple[FloatArray, FloatArray]:
        """Conditions on the new samples, and returns the mean and the variance at the points."""
        k = len(new)
        phi, left_out = self._features(Samples.join([new, points]))
        if k:
            noise_scale = np.sqrt(self._prior.noise(new))
            y = new.y / noise_scale
            self._regression.add(phi[None, :k] / noise_scale[:, None], y[None])
            self._y_squared += float(y @ y)
        (mean,), (self._V,) = self._regression.predict(phi[None, k:])
        return mean, squared_norms(self._V) + left_out[k:]

    def covariance(self, a: Rows, b: Rows) -> FloatArray:
        """Returns the posterior covariance between two selections of the last update's points."""
        return self._V[a] @ self._V[b].T

    def log_det(self) -> float:
        """Returns log det(I + N^-1 G)."""
        return float(self._regression.log_det()[0])

    def data_fit(self) -> float:
        """Returns y' (G + N)^-1 y, which is y' N^-1 y - b' A^-1 b."""
        b = self._regression.b
        explained, _ = self._regression.predict(b[:, None])
        return float(self._y_squared - explained[0, 0])

    def copy(self) -> "WeightSpace":
        """Returns one that can go its own way."""
        twin = copy.copy(self)
        twin._regression = copy.deepcopy(self._regression)
        return twin


class Regression:
    """A stack of B Bayesian linear regressions y = phi' w + noise, with w and the noise N(0, I).

    With A = I + Phi' Phi and b = Phi' y, the weights have the mean A^-1 b and the covariance A^-1.
    For other noise, divide each row and its reward by the noise's scale.

    Attributes:
        A: (B, p, p), of which only the lower triangles are kept up.
        b: (B, p).
    """

    def __init__(self, count: int, size: int) -> None:
        self.A: FloatArray = np.tile(np.eye(size), (count, 1, 1))
        self.b: FloatArray = np.zeros((count, size))
        self._L: FloatArray = self.A.copy()  # Its lower triangles have L L' = A.

    def add(self, phi: FloatArray, y: FloatArray) -> None:
        """Takes n rows for each regression, (B, n, p), and their rewards. Zeros add nothing."""
        _, n, p = phi.shape
        if _is_many_and_tiny(self.A):
            self.A += phi.mT @ phi
        elif phi.size:
            for A, rows in zip(self.A, phi, strict=True):
                blas.dsyrk(1.0, rows.T, 1.0, A.T, overwrite_c=1)  # The same, in place.
        self.b += (y[:, None] @ phi)[:, 0]
        if n * _UPDATE_RATIO < p or self._is_ill_conditioned():
            self._update_factor(phi)
        else:
            self._factor_anew()

    def add_sums(self, gram: FloatArray, moment: FloatArray) -> None:
        """Takes rows that are known only by Phi' Phi, (B, p, p), and Phi' y, (B, p)."""
        self.A += gram
        self.b += moment
        if self._is_ill_conditioned():
            values, vectors = np.linalg.eigh(gram)
            self._update_factor(np.sqrt(np.maximum(values, 0.0))[:, :, None] * vectors.mT)
        else:
            self._factor_anew()

    def copy_row(self, i: int, other: "Regression") -> None:
        """Makes regression i equal to that of another stack."""
        self.A[i] = other.A[i]
        self.b[i] = other.b[i]
        self._L[i] = other._L[i]

    def predict(self, phi: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Returns each row's mean, (B, n), and its v = L^-1 phi, whose v'v is its variance."""
        solved = solve_rows(self._L, np.concatenate([phi, self.b[:, None]], axis=1))
        V, whitened_b = solved[:, :-1], solved[:, -1:]
        return (V @ whitened_b.mT)[:, :, 0], V

    def log_det(self) -> FloatArray:
        """Returns log det A, (B,)."""
        return np.asarray(np.log(self._L.diagonal(axis1=1, axis2=2) ** 2).sum(axis=1))

    def _is_ill_conditioned(self) -> bool:
        return bool(self.A.diagonal(axis1=1, axis2=2).max(initial=0) > _ILL_CONDITIONED)

    def _factor_anew(self) -> None:
        if _is_many_and_tiny(self.A):
            self._L[:] = np.linalg.cholesky(self.A)
        else:
            for A, L in zip(self.A, self._L, strict=True):
                L[:] = A
                _, failed = lapack.dpotrf(L.T, clean=0, overwrite_a=1)
                if failed:
                    raise ValueError(_NOT_PSD)

    def _update_factor(self, phi: FloatArray) -> None:
        """The new L' is the R of a QR factorisation of L' stacked on the new rows."""
        for L, rows in zip(self._L, phi, strict=True):
            lapack.dtpqrt(0, min(len(L), 16), L.T, rows, overwrite_a=1)


def cholesky(matrix: FloatArray) -> FloatArray:
    """Returns the lower factor of a covariance, or a ValueError that says why there is none."""
    # Transposed, NumPy's arrays are in Fortran's order, so LAPACK takes them as they are.
    upper, failed = lapack.dpotrf(matrix.T)
    if failed:
        raise ValueError(_NOT_PSD)
    return np.asarray(upper.T)


def solve_rows(L: FloatArray, rows: FloatArray) -> FloatArray:
    """Returns L^-1 r for each row r: (n, n) and (k, n), or a stack of each."""
    if not rows.size:
        return rows
    if L.ndim == 2:
        return np.asarray(blas.dtrsm(1.0, L.T, rows.T, trans_a=1).T)
    if not _is_many_and_tiny(L):
        return np.array([solve_rows(*pair) for pair in zip(L, rows, strict=True)])
    # Forward substitution, with the stack as the innermost axis, where NumPy is quickest.
    L, solved = L.transpose(1, 2, 0).copy(), rows.transpose(2, 1, 0).copy()
    for i in range(len(L)):
        solved[i] -= np.einsum("jb,jkb->kb", L[i, :i], solved[:i])
        solved[i] /= L[i, i]
    return solved.transpose(2, 1, 0).copy()


def _is_many_and_tiny(matrices: FloatArray) -> bool:
    """Returns whether one NumPy call on this stack beats a LAPACK call for each matrix."""
    count, size, _ = matrices.shape
    return bool(size <= 24 and count > size)


def squared_norms(rows: FloatArray) -> FloatArray:
    """Returns |r|^2 along the last axis."""
    return np.asarray(np.vecdot(rows, rows))


def one_blas_thread() -> Any:
    """NumPy and SciPy each bring a BLAS, and on many small calls their threads fight for cores."""
    libraries = _blas_libraries()
    if all(library.get_num_threads() == 1 for library in libraries.lib_controllers):
        return nullcontext()  # Asking is much quicker than setting.
    return libraries.limit(limits=1)


@cache
def _blas_libraries() -> Any:
    return ThreadpoolController().select(user_api="blas")
