"""The kernels that a fit can make of the briefing's."""

from dataclasses import dataclass, field

import numpy as np

from coopenv import RBF, FloatArray, Kernel, Matern


@dataclass(frozen=True, eq=False)
class Mahalanobis:
    """k(a, b) = kernel(a W, b W), with `transform` as W."""

    kernel: RBF | Matern
    transform: FloatArray = field(repr=False)

    def __call__(self, A: FloatArray, B: FloatArray) -> FloatArray:
        return self.kernel(A @ self.transform, B @ self.transform)

    def diagonal(self, A: FloatArray) -> FloatArray:
        """Returns k(a, a), which no transform changes."""
        return self.kernel.diagonal(A)


def arm_keys(arms: FloatArray) -> FloatArray:
    """Returns a number for each row, which is equal only for equal rows."""
    return np.asarray((arms * np.sin(np.arange(1.0, arms.shape[1] + 1))).sum(axis=1))


@dataclass(frozen=True)
class WithNugget:
    """k(a, b) = kernel(a, b), plus `nugget` where a equals b."""

    kernel: Kernel
    nugget: float

    def __call__(self, A: FloatArray, B: FloatArray) -> FloatArray:
        K = self.kernel(A, B)
        K[arm_keys(A)[:, None] == arm_keys(B)] += self.nugget
        return K

    def diagonal(self, A: FloatArray) -> FloatArray:
        """Returns k(a, a)."""
        return self.kernel.diagonal(A) + self.nugget
