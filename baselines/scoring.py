"""The decision rules, as pure functions. Arms are on the last axis."""

import numpy as np
from numpy.typing import ArrayLike

from coopenv import FloatArray, IndexArray

# The baselines' scores are tied if they are this close, in prior scales. It is well above the
# rounding of the algebra, so that the choice of solver never decides between equal arms.
TIE = 1e-9
# Added to a covariance's diagonal, since equal arms make it singular.
_JITTER = 1e-9


def ucb_scores(
    mean: FloatArray,
    variance: FloatArray | None = None,
    *,
    std: FloatArray | None = None,
    beta: FloatArray | float = 1.0,
) -> FloatArray:
    """Returns mean + beta * std. Give either the variance, or `std=` as `Posterior` predicts it."""
    if std is None and variance is not None:
        # Rounding can push the variance of a much-pulled arm just below zero.
        return mean + beta * np.sqrt(np.maximum(variance, 0.0))
    if std is None or variance is not None:
        raise ValueError("ucb_scores needs the variance or std=, and not both")
    return mean + beta * std


def best_arm(
    scores: FloatArray, uniform: FloatArray | float, *, tie: float | None = None
) -> IndexArray:
    """Returns the arm of highest score.

    Args:
        scores: (..., K).
        uniform: a draw from [0, 1) for each row, which picks evenly among tied arms.
        tie: scores within this of the best are tied. By default it allows for rounding: it is
            1e-9 times the best score's size, and at most 1e-9.
    """
    best = scores.max(axis=-1, keepdims=True)
    tolerance = TIE * np.minimum(np.abs(best), 1.0) if tie is None else tie
    tied_so_far = np.cumsum(scores >= best - tolerance, axis=-1)
    chosen = uniform * tied_so_far[..., -1]
    return np.asarray((tied_so_far > chosen[..., None]).argmax(axis=-1))


def checked_scores(given: ArrayLike, shape: tuple[int, ...]) -> FloatArray:
    """Returns what a policy's `scores` gave as an array, or raises a ValueError."""
    scores = np.asarray(given, dtype=np.float64)
    if scores.shape != shape:
        raise ValueError(f"scores must return shape {shape}; got {scores.shape}")
    if np.isnan(scores).any():
        raise ValueError("scores returned NaN")
    return scores


def level_ties(scores: FloatArray, tie: float) -> FloatArray:
    """Returns the scores, with those within `tie` of the best raised to it."""
    best = scores.max(axis=-1, keepdims=True)
    return np.where(scores >= best - tie, best, scores)


def joint_draws(covariance: FloatArray, normals: FloatArray) -> FloatArray:
    """Turns standard normal numbers (..., K) into draws from N(0, covariance), in prior units."""
    jitter = _JITTER * max(covariance.max(), 1.0)
    try:
        root = np.linalg.cholesky(covariance + jitter * np.eye(len(covariance)))
    except np.linalg.LinAlgError:
        # It is a small difference of large numbers, and rounding has left it indefinite.
        values, vectors = np.linalg.eigh(covariance)
        root = vectors * np.sqrt(np.maximum(values, 0.0))
    return np.asarray(normals @ root.T)
