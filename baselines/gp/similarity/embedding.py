"""The paper's estimate of K_z, from the kernel mean embeddings of the arms that senders played."""

import numpy as np

from baselines.gp.prior import Prior
from baselines.gp.samples import Samples
from coopenv import FloatArray, Kernel

# Rows of the Gram matrix held at once.
_BLOCK = 256
# Squared distances below this share of K_x's scale are rounding: the embeddings are equal.
_EQUAL = 1e-12


def embedding_similarity(samples: Samples, prior: Prior) -> FloatArray:
    """Returns K_z(u, v) = exp(-|Psi_u - Psi_v|^2 / (2 sigma^2)), (s, s).

    Psi_u is the mean of K_x(., x) over the arms x that u played, and sigma is the median distance
    between two senders' embeddings. A sender with no sample is like nobody else.
    """
    similarity = np.eye(len(prior.senders))
    rows = prior.positions(samples)
    heard, index, counts = np.unique(rows, return_inverse=True, return_counts=True)
    if len(heard) < 2:
        return similarity
    weights = (index[:, None] == np.arange(len(heard))) / counts
    inner = _inner_products(prior.kernel, samples.x, weights)
    lengths = np.diagonal(inner)
    squared = lengths[:, None] + lengths - 2 * inner
    squared[squared <= _EQUAL * lengths.max()] = 0.0

    sigma = np.median(np.sqrt(squared[np.triu_indices(len(heard), k=1)]))
    # As sigma goes to 0, only equal embeddings stay alike.
    alike = np.exp(-squared / (2 * sigma**2)) if sigma > 0 else 1.0 * (squared == 0)
    similarity[np.ix_(heard, heard)] = _without_negative_eigenvalues(alike)
    return similarity


def _without_negative_eigenvalues(K_z: FloatArray) -> FloatArray:
    """Mends a K_z whose embeddings are so close that their distances are mostly rounding."""
    values, vectors = np.linalg.eigh(K_z)
    if values[0] >= -_EQUAL:
        return K_z
    root = vectors * np.sqrt(np.maximum(values, 0.0))
    root /= np.linalg.norm(root, axis=1, keepdims=True)  # K_z(v, v) stays 1.
    return np.asarray(root @ root.T)


def _inner_products(kernel: Kernel, x: FloatArray, weights: FloatArray) -> FloatArray:
    """Returns weights' K_x(x, x) weights, from the blocks on and above the diagonal."""
    half = np.zeros((weights.shape[1],) * 2)
    for start in range(0, len(x), _BLOCK):
        block = kernel(x[start : start + _BLOCK], x[start:])
        block[:, :_BLOCK] /= 2
        half += weights[start : start + _BLOCK].T @ block @ weights[start:]
    return half + half.T
