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
from baselines.gp.samples import Samples
from coopenv import BoolArray, FloatArray, IndexArray

# A belief this near to 1, -1 or 0 is taken to be that.
_SURE = 0.1


class Verdict(NamedTuple):
    """What to make of the senders.

    Attributes:
        beliefs: each one's expected sign, given the others' likeliest signs, (s,).
        samples: the samples of those whose likeliest sign is not 0, times that sign.
        rest: the log probability of those signs, and of the other samples.
    """

    beliefs: FloatArray
    samples: Samples
    rest: float


def agreement(beliefs: FloatArray) -> FloatArray:
    """Returns what multiplies K_z: the expected product of two senders' signs, or 1 if u is v."""
    products = np.outer(beliefs, beliefs)
    np.fill_diagonal(products, 1.0)
    return products


def first_beliefs(num_senders: int, liars: float) -> FloatArray:
    """Returns the expected signs before any sample. Half of all liars are taken to mirror F."""
    return _rounded(np.full(num_senders, 1 - 1.5 * liars))


def judge(
    fit: Fit, liars: float, last: FloatArray, *, lenient: bool = False, fits_noise: bool = False
) -> Verdict:
    """Judges the senders, one change at a time.

    It mirrors the sender that gains most by that. If none gains, it sets aside the one that gains
    most by being unrelated.

    Args:
        fit: under a prior that believes everybody.
        liars: the prior probability that a sender lies.
        last: the beliefs so far. Mirrored senders start so; those set aside get a new hearing.
        lenient: whether only those that were set aside before may be again.
        fits_noise: whether each sender's noise will be fitted. One whose rewards look like noise
            is then left out of the judging, but still believed.
    """
    odds = np.log(liars / 2 / (1 - liars))
    heard, slot = np.unique(fit.prior.positions(fit.samples), return_inverse=True)
    senders, (own_function, as_noise) = _Senders(fit, slot), _alone(fit, slot)
    alone = np.maximum(own_function, as_noise)
    signs = np.where(last[heard] < 0, -1.0, 1.0)
    if lenient:
        alone[last[heard] != 0] = -np.inf
    for _ in range(2 * len(heard)):
        kept, mirrored = senders.given_the_others(signs)
        # Each sender's log probability with its sign as it is, reversed and 0.
        choices = np.array([kept + odds * (signs < 0), mirrored + odds * (signs > 0), alone + odds])
        gains = np.where(signs != 0, choices[1:] - choices[0], -np.inf)
        if gains[0].max() > 0:
            signs[gains[0].argmax()] *= -1
        elif gains[1].max() > 0 and np.count_nonzero(signs) > 1:
            signs[gains[1].argmax()] = 0.0
            senders.drop(slot == gains[1].argmax())
        else:
            break
    same, reverse, _ = softmax(choices, axis=0)
    noisy = (signs == 0) & (as_noise > own_function) & fits_noise
    signs[noisy], same[noisy], reverse[noisy] = 1.0, 1.0, 0.0
    expected = first_beliefs(len(fit.prior.similarity), liars)
    expected[heard] = _rounded(signs * (same - reverse))
    samples = replace(fit.samples, y=fit.samples.y * signs[slot])[signs[slot] != 0]
    rest = alone[signs == 0].sum() - (len(slot) - len(samples)) * np.log(2 * np.pi) / 2
    return Verdict(expected, samples, float(rest + odds * np.sum(signs != 1)))


class _Senders:
    """Predicts each sender's rows from all the others', out of the one precision matrix P.

    With I a sender's rows and a = P y, the errors are P_II^-1 a_I and their precision is P_II.
    """

    def __init__(self, fit: Fit, slot: IndexArray) -> None:
        self._P, self._y, self._slot = fit.precision, fit.samples.y, slot
        self._rows, self._real = _padded_rows(slot)

    def drop(self, rows: BoolArray) -> None:
        """Leaves these rows out of every prediction."""
        P = self._P
        self._P = P - P[:, rows] @ np.linalg.solve(P[rows][:, rows], P[rows])
        self._real = self._real & ~rows[self._rows]

    def given_the_others(self, signs: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Returns each sender's log likelihood under these signs, and with its own reversed."""
        y = self._y * signs[self._slot]
        a, y = (values[self._rows] * self._real for values in (self._P @ y, y))
        blocks = _blocks(self._P, self._rows, self._real)
        squares, half_log_det = _whitened(blocks, a)
        # Reversing y_I takes 2 P_II y_I from a_I.
        reversed_squares = squares + 4 * np.vecdot(y, (blocks @ y[..., None])[..., 0] - a)
        # A prior that fits everybody badly must not condemn anybody: errors are measured against
        # those of the typical sender.
        sizes = self._real.sum(axis=1)
        data_fit = max(1.0, float(np.median(squares[sizes > 0] / sizes[sizes > 0])))
        base = half_log_det - sizes * np.log(data_fit) / 2
        return base - squares / (2 * data_fit), base - reversed_squares / (2 * data_fit)


def _alone(fit: Fit, slot: IndexArray) -> tuple[FloatArray, FloatArray]:
    """Returns each sender's log likelihood under a function of its own, and as mere noise."""
    rows, real = _padded_rows(slot)
    y, sizes = fit.samples.y[rows] * real, real.sum(axis=1)
    squares, half_log_det = _whitened(_blocks(fit.covariance, rows, real), y)
    variance = np.maximum(np.vecdot(y, y) / sizes, np.diagonal(fit.covariance).mean())
    as_noise = -(np.vecdot(y, y) / variance + sizes * np.log(variance)) / 2
    return -squares / 2 - half_log_det, as_noise


def _padded_rows(slot: IndexArray) -> tuple[IndexArray, BoolArray]:
    """Returns each sender's rows, (s, m), padded to the most that any has; and which are real."""
    sizes = np.bincount(slot)
    real = np.arange(sizes.max()) < sizes[:, None]
    rows = np.zeros(real.shape, dtype=np.intp)
    rows[real] = np.argsort(slot, kind="stable")
    return rows, real


def _blocks(matrix: FloatArray, rows: IndexArray, real: BoolArray) -> FloatArray:
    """Returns each sender's block of a matrix between rows, padded with the identity."""
    blocks = matrix[rows[:, :, None], rows[:, None]]
    return np.where(real[:, :, None] & real[:, None], blocks, np.eye(rows.shape[1]))


def _whitened(blocks: FloatArray, vectors: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Returns v' B^-1 v and log det(B) / 2 for each block B and its vector v."""
    solved = np.linalg.solve(blocks, vectors[..., None])[..., 0]
    return np.vecdot(vectors, solved), np.linalg.slogdet(blocks)[1] / 2


def _rounded(expected: FloatArray) -> FloatArray:
    nearest = np.rint(expected)
    return np.where(np.abs(expected - nearest) < _SURE, nearest, expected)
