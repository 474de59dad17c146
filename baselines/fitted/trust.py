"""Whom to believe: which senders' rewards contradict what K_z says of them.

A sender reports F as K_z has it, or its mirror image, or something unrelated: its sign is 1, -1
or 0. Only the senders' agreement with one another is judged. So a liar, who hears its own true
rewards, learns as much as anybody.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from baselines.fitted.fit import Fit
from baselines.gp.likelihood import MarginalLikelihood
from baselines.gp.samples import Samples
from coopenv import FloatArray, IndexArray

# An expected sign this near to 1, -1 or 0 is taken to be that.
_SURE = 0.1


class Verdict(NamedTuple):
    """What to make of the senders.

    Attributes:
        signs: each one's expected sign, given the others' likeliest signs, (s,).
        samples: the samples of those whose likeliest sign is not 0, times that sign.
        log_probability: that of the likeliest signs, and of the samples that were left out.
    """

    signs: FloatArray
    samples: Samples
    log_probability: float


def agreement(signs: FloatArray) -> FloatArray:
    """Returns what multiplies K_z: the product of two senders' expected signs, or 1 if u is v."""
    products = np.outer(signs, signs)
    np.fill_diagonal(products, 1.0)
    return products


def prior_signs(num_senders: int, liars: float) -> FloatArray:
    """Returns the expected signs before any sample. Half of all liars are taken to mirror F."""
    return _rounded(np.full(num_senders, 1 - 1.5 * liars))


def judge(fit: Fit, liars: float, last: FloatArray, *, fits_noise: bool = False) -> Verdict:
    """Finds the likeliest signs, one change at a time.

    It mirrors the sender that gains most by that. If none gains, it leaves out the one that gains
    most by being unrelated.

    Args:
        fit: under a prior that believes everybody.
        liars: the prior probability that a sender lies.
        last: the expected signs so far. Those below 0 start at -1, and all others at 1.
        fits_noise: whether each sender's noise will be fitted. One whose rewards look like mere
            noise is then believed.
    """
    log_odds = np.log(liars / 2 / (1 - liars))  # Of each kind of lie, against honesty.
    heard, sender = np.unique(fit.prior.positions(fit.samples), return_inverse=True)
    rows = [np.flatnonzero(sender == u) for u in range(len(heard))]
    own_function, mere_noise = np.transpose([_alone(fit, own) for own in rows])
    unrelated = np.maximum(own_function, mere_noise) + log_odds

    signs = np.where(last[heard] < 0, -1.0, 1.0)
    precision = fit.precision
    for _ in range(2 * len(heard)):
        kept, mirrored = _given_the_others(precision, fit.y, sender, signs)
        kept += log_odds * (signs < 0)
        mirrored += log_odds * (signs > 0)
        by_mirroring = np.where(signs != 0, mirrored - kept, 0.0)
        by_leaving_out = np.where(signs != 0, unrelated - kept, 0.0)
        if by_mirroring.max() > 0:
            signs[by_mirroring.argmax()] *= -1
        elif by_leaving_out.max() > 0 and np.count_nonzero(signs) > 1:
            signs[by_leaving_out.argmax()] = 0.0
            precision = _without(precision, rows[by_leaving_out.argmax()])
        else:
            break

    p_kept, p_mirrored, _ = softmax([kept, mirrored, unrelated], axis=0)
    noisy = (signs == 0) & (mere_noise > own_function) & fits_noise
    expected = prior_signs(len(last), liars)
    expected[heard] = np.where(noisy, 1.0, _rounded(signs * (p_kept - p_mirrored)))
    signs[noisy] = 1.0
    samples = replace(fit.samples, y=fit.y * signs[sender])[signs[sender] != 0]
    log_probability = unrelated[signs == 0].sum() + log_odds * np.sum(signs < 0)
    return Verdict(expected, samples, float(log_probability))


def _alone(fit: Fit, rows: IndexArray) -> tuple[float, float]:
    """Returns the log density of these rewards under a function of their own, and as mere noise."""
    y = fit.y[rows]
    variance = max(y @ y / len(y), np.diagonal(fit.covariance).mean())
    mere_noise = -(y @ y / variance + len(y) * np.log(2 * np.pi * variance)) / 2
    return MarginalLikelihood(y, fit.covariance[rows][:, rows]).value, mere_noise


def _given_the_others(
    precision: FloatArray, y: FloatArray, sender: IndexArray, signs: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Returns the log density of each sender's rewards given all others', and of their negative.

    This is leave-one-out cross-validation, by senders. With P = K^-1 and I a sender's rows, the
    errors are P_II^-1 (P y)_I, and their precision is P_II.
    """
    y = y * signs[sender]
    alpha = precision @ y
    squares, mirrored_squares, log_det = np.zeros((3, len(signs)))
    for u in np.flatnonzero(signs):
        rows = np.flatnonzero(sender == u)
        P = precision[rows][:, rows]
        squares[u] = alpha[rows] @ np.linalg.solve(P, alpha[rows])
        # Mirroring y_I takes 2 P_II y_I from (P y)_I.
        mirrored_squares[u] = squares[u] + 4 * y[rows] @ (P @ y[rows] - alpha[rows])
        log_det[u] = np.linalg.slogdet(P).logabsdet
    # A prior that fits everybody badly must condemn nobody, so errors are measured against those
    # of the median sender.
    sizes = np.bincount(sender)
    scale = max(1.0, float(np.median((squares / sizes)[signs != 0])))
    constant = log_det - sizes * np.log(2 * np.pi * scale)
    return (constant - squares / scale) / 2, (constant - mirrored_squares / scale) / 2


def _without(P: FloatArray, rows: IndexArray) -> FloatArray:
    """Returns the precision of the other rows alone, which is a Schur complement."""
    return np.asarray(P - P[:, rows] @ np.linalg.solve(P[rows][:, rows], P[rows]))


def _rounded(expected: FloatArray) -> FloatArray:
    nearest = np.rint(expected)
    return np.where(np.abs(expected - nearest) < _SURE, nearest, expected)
