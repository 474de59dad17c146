"""The kernels that a fit can make of the briefing's."""

from dataclasses import dataclass, field

import numpy as np

from baselines.gp.samples import repeats
from coopenv import RBF, BoolArray, FloatArray, Kernel, Matern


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


@dataclass(frozen=True)
class WithNugget:
    """k(a, b) = kernel(a, b), plus `nugget` where a equals b."""

    kernel: Kernel
    nugget: float

    def __call__(self, A: FloatArray, B: FloatArray) -> FloatArray:
        K = self.kernel(A, B)
        K[equal_rows(A, B)] += self.nugget
        return K

    def diagonal(self, A: FloatArray) -> FloatArray:
        """Returns k(a, a)."""
        return self.kernel.diagonal(A) + self.nugget


def equal_rows(A: FloatArray, B: FloatArray) -> BoolArray:
    """Returns whether each row of A equals each row of B, (n, m)."""
    _, kind, _ = repeats(np.vstack([A, B]))
    return np.asarray(kind[: len(A), None] == kind[len(A) :])
