"""Lets agents that know the same things spread over different arms, without a message.

Such agents would all try one arm. Instead they take turns, in the order of their indices, as the
members of a batch do in GP-BUCB. Each works out which arms those before it will pick, and counts
these as hallucinated observations. A pick a, whose prior correlation with arm x is rho, moves no
mean, and leaves the variance

    var(x) (1 - rho^2 var(a) / (var(a) + noise))

A better arm is worth more the more agents would use it, so later turns explore more. Turn j scores

    mean + beta * std * (1 + 0.4 log(1 + j) gain(var) / gain(prior variance))

Here gain(var) = log(1 + n var / noise) is the information gain of n samples, and n is an arm's even
share of the alike agents' plays so far. The ratio is 1 for an untried arm, and grows with n for one
that is left alone. So a few unlucky rewards seldom keep a whole group from the best arm for good.
"""

from collections.abc import Mapping

import numpy as np

from baselines.gp.prior import Prior
from baselines.scoring import TIE
from coopenv import FloatArray, Kernel

# Two agents count as knowing the same things if their functions are at least so correlated.
_ALIKE = 0.8
_BOLDNESS = 0.4
_TINY = np.finfo(np.float64).tiny


def spread_scores(
    priors: Mapping[int, Prior],
    arms: FloatArray,
    mean: FloatArray,
    variance: FloatArray,
    beta: FloatArray,
    round: int,
) -> FloatArray:
    """Returns the scores of n agents, each in its own turn, (n, K).

    Args:
        priors: each agent's, by its index and in the order of the rows.
        arms: the fixed arms, (K, d).
        mean: of each agent's posterior, in prior units, (n, K).
        variance: likewise.
        beta: (n, 1).
        round: counted from 0.
    """
    agents = list(priors.items())
    rows_by_kernel: dict[int, list[int]] = {}
    for row, (_, prior) in enumerate(agents):
        rows_by_kernel.setdefault(id(prior.kernel), []).append(row)
    scores = np.empty_like(mean)
    for rows in rows_by_kernel.values():
        turns = _Turns([agents[row] for row in rows], arms, round)
        scores[rows] = turns.play(mean[rows], np.maximum(variance[rows], 0.0), beta[rows])
    return scores


class _Turns:
    """The turns of n agents that have the same K_x. Arrays have a row for each agent."""

    def __init__(self, agents: list[tuple[int, Prior]], arms: FloatArray, round: int) -> None:
        self._arms = arms
        self._kernel: Kernel = agents[0][1].kernel
        self._diagonal = np.maximum(self._kernel.diagonal(arms), _TINY)
        self._turn, self._noise, group_size = np.zeros((3, len(agents), 1))
        prior_variance = np.zeros((len(agents), len(arms)))
        for row, (v, prior) in enumerate(agents):
            K_z, u = prior.similarity, prior.senders.searchsorted(v)
            alike = K_z[u] > _ALIKE * np.sqrt(K_z[u, u] * K_z.diagonal())
            self._turn[row] = np.count_nonzero(alike[:u])
            self._noise[row] = prior.noise_variance[u]
            group_size[row] = max(int(alike.sum()), 1)
            intercept = 0.0 if prior.intercepts is None else prior.intercepts[u, u]
            prior_variance[row] = K_z[u, u] * self._diagonal + intercept
        self._even_share = (round + 1) * group_size / len(arms)
        self._prior_gain = np.maximum(self._gain(prior_variance), _TINY)

    def play(self, mean: FloatArray, variance: FloatArray, beta: FloatArray) -> FloatArray:
        """Plays out the turns before each agent's own, and returns its scores in that one."""
        for turn in range(int(self._turn.max())):
            scores = mean + beta * self._bonus(variance, turn)
            # Of tied arms the first is taken, so that all agents foresee the same pick.
            picks = (scores >= scores.max(axis=1, keepdims=True) - TIE).argmax(axis=1)
            picked = variance[np.arange(len(picks)), picks, None]
            covariance = self._kernel(self._arms[picks], self._arms)
            rho_squared = covariance**2 / self._diagonal[picks, None] / self._diagonal
            explained = rho_squared * (picked / (picked + self._noise) * (turn < self._turn))
            variance = variance * np.maximum(1 - explained, 0.0)
        return np.asarray(mean + beta * self._bonus(variance, self._turn))

    def _bonus(self, variance: FloatArray, turn: FloatArray | int) -> FloatArray:
        boldness = _BOLDNESS * np.log1p(turn) * self._gain(variance) / self._prior_gain
        return np.asarray(np.sqrt(variance) * (1 + boldness))

    def _gain(self, variance: FloatArray) -> FloatArray:
        return np.asarray(np.log1p(self._even_share / self._noise * variance))
