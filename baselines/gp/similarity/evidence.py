"""How strongly the rewards suggest that two senders' functions are correlated.

Each f_u is summarised by its weights on a few leading features of K_x, which makes the cost of a
pair independent of the number of samples.
"""

import numpy as np

from baselines.gp.features import Nystrom
from baselines.gp.prior import Prior
from baselines.gp.samples import Samples, repeats
from baselines.gp.solvers import solve_rows, squared_norms
from coopenv import FloatArray

# Nyström landmarks, how many arms they are chosen among, and the principal components kept.
_LANDMARKS, _CANDIDATES, _COMPONENTS = 64, 256, 24
_PAIRS_AT_ONCE = 512


def sufficient_statistics(samples: Samples, prior: Prior) -> tuple[FloatArray, FloatArray]:
    """Returns each sender's A = Psi' N^-1 Psi, (s, p, p), and b = Psi' N^-1 y, (s, p).

    What the p features miss of K_x(x, x) counts as noise N, beside the rewards' own. Repeats of an
    arm by one sender share that error, so each counts for less.
    """
    x, y, kernel = samples.x, samples.y, prior.kernel
    sender = prior.positions(samples)
    psi, _ = Nystrom.among(kernel, x[:: len(x) // _CANDIDATES + 1], _LANDMARKS)(x)
    psi = psi @ np.linalg.eigh(psi.T @ psi)[1][:, -_COMPONENTS:]
    _, kind, count = repeats(np.column_stack([sender, x]))
    missed = np.maximum(kernel.diagonal(x) - squared_norms(psi), 0.0)
    weighted = psi / (prior.noise_variance[sender] + count[kind] * missed)[:, None]
    own = [sender == u for u in range(len(prior.senders))]
    return (
        np.array([weighted[rows].T @ psi[rows] for rows in own]),
        np.array([weighted[rows].T @ y[rows] for rows in own]),
    )


def log_bayes_factors(A: FloatArray, b: FloatArray, rho: float) -> FloatArray:
    """Returns each pair's log likelihood at correlation rho and -rho, less that at 0: (2, s, s).

    Write u's weights as sqrt(rho) g + sqrt(1 - rho) e_u, with g shared. Once e_u is integrated
    out, u's log likelihood of g is h_u'g - g' P_u g / 2, and a pair's is the sum of two such.
    """
    s, p = b.shape
    solved = np.linalg.solve(np.eye(p) + (1 - rho) * A, np.concatenate([A, b[..., None]], axis=2))
    P, h = rho * solved[..., :-1], np.sqrt(rho) * solved[:, None, :, -1]
    alone, signs = log_marginal(P, h), np.array([[1.0], [-1.0]])

    factors = np.zeros((2, s, s))
    pairs = np.array(np.triu_indices(s, k=1))
    for u, v in np.array_split(pairs, pairs.shape[1] // _PAIRS_AT_ONCE + 1, axis=1):
        together = log_marginal(P[u] + P[v], h[u] + signs * h[v])
        factors[:, u, v] = factors[:, v, u] = (together - alone[u] - alone[v]).T
    return factors


def log_marginal(P: FloatArray, h: FloatArray) -> FloatArray:
    """Returns log E exp(h'g - g' P g / 2) over g ~ N(0, I): (n, p, p), (n, k, p) -> (n, k)."""
    L = np.linalg.cholesky(P + np.eye(P.shape[1]))
    half_log_det = np.log(np.diagonal(L, axis1=1, axis2=2)).sum(axis=1, keepdims=True)
    return np.asarray(squared_norms(solve_rows(L, h)) / 2 - half_log_det)
