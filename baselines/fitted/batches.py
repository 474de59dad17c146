"""Lets agents that know the same things spread over different arms, without a message.

Such agents would all try one arm. Instead they take turns, in the order of their indices. Each
works out which arms those before it will pick, and counts these as tried: they are the hallucinated
observations of GP-BUCB. A pick a, whose prior correlation with arm x is rho, moves no mean, and
leaves the variance

    var(x) (1 - rho^2 var(a) / (var(a) + noise))

A better arm is worth more the more agents would use it, so later turns are bolder about arms that
the group has neglected. Turn j scores

    mean + beta * std * (1 + 0.4 log(1 + j) neglect)

An arm's even share of the alike agents' plays is n. So many samples would tell gain(var) =
log(1 + n var / noise) of it, and `neglect` is gain(its variance) / gain(the prior's). That is 1 for
an untried arm, and grows with n for an arm that is left alone. So a few unlucky rewards seldom keep
the whole group from the best arm for good.
"""

import math
from collections.abc import Mapping
from weakref import WeakKeyDictionary

import numpy as np

from baselines.gp.prior import Prior
from baselines.scoring import ucb_scores
from coopenv import FloatArray, Kernel

# Two agents count as knowing the same things if their functions are at least so correlated.
_ALIKE = 0.8
_BOLDNESS = 0.4
_TIE = 1e-9
_TINY = np.finfo(np.float64).tiny
_KNOWN: WeakKeyDictionary[Prior, dict[int, FloatArray]] = WeakKeyDictionary()


def boldest(prior: Prior) -> float:
    """Returns the most by which any turn multiplies beta."""
    return 1 + _BOLDNESS * math.log(len(prior.senders))


def scores(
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
    facts = np.array([_facts(prior)[v] for v, prior in priors.items()])
    turns, last, alike, noise, scale, intercept = facts.T[..., None]
    kernels = [prior.kernel for prior in priors.values()]
    own = {key: kernel.diagonal(arms) for key, kernel in {id(k): k for k in kernels}.items()}
    fresh = np.maximum(scale * np.array([own[id(k)] for k in kernels]) + intercept, _TINY)
    left, precision = np.maximum(variance, 0.0), (round + 1) * alike / len(arms) / noise

    # As a rule one arm would win even if everybody tried it, and turns need not be played out.
    found = _scores(mean, left, fresh, beta, last, precision)
    least = ucb_scores(mean, left / (1 + left * (last / noise)), beta=beta)
    close = (found >= least.max(axis=1, keepdims=True) - _TIE).sum(axis=1) > 1
    for key in own if close.any() else ():
        if rows := [i for i in np.flatnonzero(close).tolist() if id(kernels[i]) == key]:
            parts = (part[rows] for part in (mean, left, fresh, beta, turns, noise, precision))
            found[rows] = _play_out(kernels[rows[0]], arms, *parts)
    return found


def _facts(prior: Prior) -> dict[int, FloatArray]:
    """Returns each sender's turn, the last turn, how many are alike, and three variances."""
    if prior not in _KNOWN:
        K_z, s = prior.similarity, len(prior.senders)
        scale = np.sqrt(np.diagonal(K_z))
        alike = K_z > _ALIKE * np.outer(scale, scale)
        intercept = 0.0 if prior.intercepts is None else np.diagonal(prior.intercepts)
        counts = np.tril(alike, k=-1).sum(axis=1), s - 1, np.maximum(alike.sum(axis=1), 1)
        columns = np.broadcast_arrays(*counts, np.median(prior.noise_variance), scale**2, intercept)
        _KNOWN[prior] = dict(zip(prior.senders.tolist(), np.transpose(columns), strict=True))
    return _KNOWN[prior]


def _play_out(kernel: Kernel, arms: FloatArray, *agents: FloatArray) -> FloatArray:
    """Returns n agents' scores in their own turns, (n, K). What is not for each arm is (n, 1)."""
    mean, left, fresh, beta, turns, noise, precision = agents
    each, own = np.arange(len(mean)), np.maximum(kernel.diagonal(arms), _TINY)
    for turn in range(int(turns.max())):
        found = _scores(mean, left, fresh, beta, turn, precision)
        # Of tied arms the first is taken, so that all agents foresee the same pick.
        picks = (found >= found.max(axis=1, keepdims=True) - _TIE).argmax(axis=1)
        tried = left[each, picks, None] * (turn < turns)
        rho_squared = kernel(arms[picks], arms) ** 2 / own[picks, None] / own
        left = left * np.maximum(1 - rho_squared * (tried / (tried + noise)), 0.0)
    return _scores(mean, left, fresh, beta, turns, precision)


def _scores(
    mean: FloatArray,
    left: FloatArray,
    fresh: FloatArray,
    beta: FloatArray,
    turn: FloatArray | int,
    precision: FloatArray,
) -> FloatArray:
    """`precision` is n / noise."""
    neglect = np.log1p(precision * left) / np.log1p(precision * fresh)
    return np.asarray(mean + beta * np.sqrt(left) * (1 + _BOLDNESS * np.log1p(turn) * neglect))
