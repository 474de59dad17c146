"""A random F whose RKHS norm is known exactly.

F(x, z_v) = sum_r Z[v, r] g_r(x), where Z Z' is K_z and each g_r is a Gaussian-process draw
interpolated at some centres C: g_r(x) = K_x(x, C) L^-T w_r, with L L' = K_x(C, C) and w_r standard
normal. The terms are orthogonal in the RKHS of K_z K_x, so |F|^2 = sum_r |w_r|^2.

Only pivoted Cholesky is used: an eigendecomposition's signs differ between LAPACK builds.
"""

import numpy as np
from scipy.linalg import solve_triangular

from coopenv.arrays import FloatArray, IndexArray
from coopenv.kernels import Delta, Kernel, pivoted_cholesky

# Stop adding centres, or factors of K_z, when this share of the prior variance is left. Going on
# would add next to nothing to F and make its weights ill-conditioned.
_TOLERANCE = 1e-6
# K_z's factor has at most this many columns, so that it never is an M x M array.
_MAX_CONTEXT_RANK = 256
# If that factor misses more than this share of an agent's variance, sections are added for it.
_MISSED_VARIANCE = 0.05
# So many kernel values are computed at once, since they fit in the processor's cache.
_BLOCK_VALUES = 2**16


class GaussianProcess:
    """The Gaussian process that F is drawn from, with centres chosen among the candidate arms."""

    def __init__(
        self,
        action_kernel: Kernel,
        candidates: FloatArray,
        context_kernel: Kernel,
        contexts: FloatArray,
        *,
        max_centres: int,
    ) -> None:
        factor, pivots = pivoted_cholesky(
            action_kernel, candidates, tolerance=_TOLERANCE, max_rank=max_centres
        )
        if len(pivots) == 0:
            raise ValueError("action_kernel is zero on every arm, so F would be too")
        self._action_kernel = action_kernel
        self._context_kernel = context_kernel
        self._L = factor[pivots]
        self._centres = np.asarray(candidates[pivots], dtype=np.float64)
        self._distinct, self._agent_to_distinct = np.unique(contexts, axis=0, return_inverse=True)
        self._Z: FloatArray | None = None  # Delta's factor is the identity, at any size.
        if not isinstance(context_kernel, Delta):
            self._Z, _ = pivoted_cholesky(
                context_kernel, self._distinct, tolerance=_TOLERANCE, max_rank=_MAX_CONTEXT_RANK
            )

    def __call__(self, weights: FloatArray, arms: FloatArray) -> FloatArray:
        """Returns K_x(x, centres) . weights[v] at each agent's own arms: (M, K, d) -> (M, K)."""
        values = np.empty(arms.shape[:2])
        step = max(1, _BLOCK_VALUES // (arms.shape[1] * len(self._centres)))
        for start in range(0, len(arms), step):
            block = slice(start, start + step)
            sections = self._action_kernel(arms[block].reshape(-1, arms.shape[2]), self._centres)
            sections = sections.reshape(-1, arms.shape[1], len(self._centres))
            values[block] = (sections @ weights[block, :, None])[..., 0]
        return values

    def draw(self, rng: np.random.Generator) -> tuple[FloatArray, float]:
        """Draws F, and returns its weights, (M, centres), and its norm."""
        kernel, distinct, Z = self._context_kernel, self._distinct, self._Z
        w = rng.standard_normal((len(distinct) if Z is None else Z.shape[1], len(self._centres)))
        values, squared_norm = w, float(np.sum(w**2))
        if Z is not None:
            values = Z @ w
            prior = kernel.diagonal(distinct)
            missed = np.flatnonzero(prior - np.sum(Z**2, axis=1) > _MISSED_VARIANCE * prior)
            if missed.size:
                extra, extra_norm = _draw_residual(kernel, distinct, Z, missed, w.shape[1], rng)
                values += extra
                squared_norm += extra_norm
        by_agent = values[self._agent_to_distinct]
        weights = solve_triangular(self._L, by_agent.T, lower=True, trans="T").T.copy()
        return weights, float(np.sqrt(squared_norm))


def _draw_residual(
    kernel: Kernel,
    contexts: FloatArray,
    Z: FloatArray,
    agents: IndexArray,
    count: int,
    rng: np.random.Generator,
) -> tuple[FloatArray, float]:
    """Draws sum_u R(., u) c_u over the given agents, where R = K_z - Z Z' is what Z misses.

    The variance of c_u is R(u, u) / sum_w R(u, w)^2, which gives agent v about R(v, v).
    These sections are orthogonal to Z's, and their squared norm is c' R c.
    """
    c = rng.standard_normal((len(agents), count))
    values = np.zeros((len(contexts), count))
    for block in np.array_split(np.arange(len(agents)), len(agents) // 256 + 1):
        us = agents[block]
        R = kernel(contexts[us], contexts) - Z[us] @ Z.T
        c[block] *= np.sqrt(R[np.arange(len(us)), us] / np.sum(R[:, agents] ** 2, axis=1))[:, None]
        values += R.T @ c[block]
    return values, float(np.sum(c * values[agents]))
