"""Rules that need no kernel: random play, and UCB from counts of fixed arms."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from baselines.gp.samples import find_rows
from baselines.policy import ArrayPolicy, Decisions, Inboxes
from baselines.scoring import TIE, best_arm
from coopenv import (
    BoolArray,
    Briefing,
    FloatArray,
    IndexArray,
    Messaging,
    UnsupportedTask,
    checks,
)


@dataclass(kw_only=True, eq=False)
class Random(ArrayPolicy):
    """Any arm, with equal probability."""

    reads_messages: ClassVar[bool] = False

    def decide(self, inboxes: Inboxes) -> Decisions:
        return Decisions((self._uniforms() * self.briefing.num_arms).astype(np.intp))


@dataclass(kw_only=True, eq=False)
class UCB1(ArrayPolicy):
    """UCB from counts of the agent's own pulls, for K-armed tasks.

    This is the rule of Dubey and Pentland's opening slides. In trial t, counted from 1, an arm with
    n samples has the score Q = (their mean) + beta * sqrt(2 ln(t - 1) / n).

    Departures: an arm with no sample goes first, and the slides have no beta.

    Attributes:
        beta: scales the bonus. The slides' 1 suits rewards in [0, 1].
    """

    beta: float = 1.0
    reads_messages: ClassVar[bool] = False

    def __post_init__(self) -> None:
        checks.number("beta", self.beta, at_least=0)

    def decide(self, inboxes: Inboxes) -> Decisions:
        self._count(inboxes)
        counts, totals = self._on_offer(inboxes.arms)
        n = np.maximum(counts, 1)
        Q = totals / n + self.beta * np.sqrt(2 * np.log(max(self.round, 1)) / n)
        Q[counts == 0] = np.inf
        return Decisions(best_arm(Q.T, self._uniforms(), tie=TIE * self.briefing.prior_scale))

    def _counted(self, inboxes: Inboxes) -> BoolArray:
        """Returns the rows whose samples count."""
        return inboxes.has_sample & inboxes.own

    def _prepare(self) -> None:
        self._arms = _FixedArms(self.briefing, "A count-based rule")

    def _start(self, agents: IndexArray, rngs: Sequence[np.random.Generator]) -> None:
        super()._start(agents, rngs)
        # The pulls and the total reward, for each arm and agent. Equal arms share a tally.
        self._tallies: FloatArray = np.zeros((2, self.briefing.num_arms, len(agents)))

    def _count(self, inboxes: Inboxes) -> None:
        x, y, owners = inboxes.rows["msg_x"], inboxes.rows["msg_y"], inboxes.owners
        counted = self._counted(inboxes)
        if not counted.all():
            x, y, owners = (column.compress(counted, axis=0) for column in (x, y, owners))
        cells = self._numbers(x) * len(inboxes.agents) + owners
        counts, totals = self._tallies.reshape(2, -1)
        counts += np.bincount(cells, minlength=len(counts))
        totals += np.bincount(cells, y, minlength=len(totals))

    def _on_offer(self, arms: FloatArray) -> FloatArray:
        """Returns the tallies of each agent's decision set, (2, K, agents)."""
        n, K, d = arms.shape
        if arms.strides[0] == 0 or (arms == arms[0]).all():
            numbers = self._numbers(arms[0])
            return self._tallies[:, numbers]
        numbers = self._numbers(arms.reshape(n * K, d)).reshape(n, K)
        return self._tallies[:, numbers.T, np.arange(n)]

    def _numbers(self, arms: FloatArray) -> IndexArray:
        """Returns each arm's row of the tallies. One that a wrapper has changed gets a new row."""
        numbers = self._arms.find(arms)
        new = numbers < 0
        if new.any():
            self._arms.extend(np.unique(arms[new], axis=0))
            _, known, n = self._tallies.shape
            remedy = "A count-based rule needs messages about the task's own arms."
            checks.fits_in_memory("The counts", 48 * n * len(self._arms.table), remedy=remedy)
            added = len(self._arms.table) - known
            self._tallies = np.pad(self._tallies, [(0, 0), (0, added), (0, 0)])
            numbers[new] = self._arms.find(arms[new])
        return numbers


@dataclass(kw_only=True, eq=False)
class NaiveAveragingUCB1(UCB1):
    """UCB from counts of all the pulls that it hears of, for K-armed tasks.

    This is the slides' "UCB with Naive Averaging". Another agent's sample counts from its arrival.
    """

    def _counted(self, inboxes: Inboxes) -> BoolArray:
        return inboxes.has_sample


@dataclass(kw_only=True, eq=False)
class GossipUCB(ArrayPolicy):
    """UCB on counts and sums averaged with direct neighbours, for K-armed tasks.

    This is the running consensus of Landgren, Srivastava and Leonard (2016). Each agent keeps n and
    s, its estimates of every arm's pulls and reward sum per agent, and plays the highest::

        s / n + beta * noise_scale * sqrt(2 ln t / (M n) * (n + sqrt(ln t)) / n)

    M n stands for the whole network's pulls. The last factor widens the bonus while n is small,
    when the consensus is least to be trusted.

    Departures, none covered by their analysis: the weights are Metropolis weights, and where a link
    is down both its ends keep that weight; a pull is averaged a round late; and an arm that the
    agent has heard nothing of goes first.

    Attributes:
        beta: stands for the constants of their bound.
    """

    beta: float = 1.0

    def __post_init__(self) -> None:
        checks.number("beta", self.beta, at_least=0)

    def messaging(self, num_arms: int, arm_dim: int) -> Messaging:
        return Messaging("payload", payload_size=2 * num_arms, payload_hops=1)

    def decide(self, inboxes: Inboxes) -> Decisions:
        self._average(inboxes)
        self._add_own_pulls(inboxes)
        counts, sums = self._state[:, 0], self._state[:, 1]
        n = np.where(counts > 0, counts, 1.0)
        log_t = np.log(self.round + 1)
        bonus = np.sqrt(2 * log_t / (self._reach * n) * (n + np.sqrt(log_t)) / n)
        scores = sums / n + self.beta * self.briefing.noise_scale * bonus
        scores[counts <= 0] = np.inf
        self._played = best_arm(scores / self.briefing.prior_scale, self._uniforms(), tie=TIE)
        payload = self._state.reshape(len(scores), -1)
        return Decisions(self._played, send=False, payload=payload, send_payload=True)

    def _prepare(self) -> None:
        self._arms = _FixedArms(self.briefing, "gossip-ucb")

    def _start(self, agents: IndexArray, rngs: Sequence[np.random.Generator]) -> None:
        super()._start(agents, rngs)
        network = self.briefing.network
        links = network.adjacency() * (network.gamma != 0)
        links.eliminate_zeros()
        self._links = links[agents]
        self._degrees = np.diff(links.indptr)
        _, component = connected_components(links, directed=False)
        self._reach = np.bincount(component)[component[agents], None]  # M, for each agent.
        # Each agent's n, and its s less n prior means.
        self._state: FloatArray = np.zeros((len(agents), 2, self.briefing.num_arms))
        self._played = np.zeros(len(agents), dtype=np.intp)

    def _average(self, inboxes: Inboxes) -> None:
        """Mixes in the newest payload that each direct neighbour has in the inbox."""
        rows = inboxes.newest(inboxes.rows["msg_payload_mask"] != 0)
        if len(rows) == 0:
            return
        owners, senders = inboxes.owners[rows], inboxes.rows["msg_sender"][rows]
        larger = np.maximum(self._degrees[inboxes.agents[owners]], self._degrees[senders])
        weights = np.ravel(self._links[owners, senders]) / (1 + larger)
        n = len(inboxes.agents)
        mixing = sparse.csr_array((weights, (owners, np.arange(len(rows)))), (n, len(rows)))
        received = mixing @ inboxes.rows["msg_payload"][rows]
        kept = 1 - np.bincount(owners, weights, n)
        self._state = kept[:, None, None] * self._state + received.reshape(n, 2, -1)

    def _add_own_pulls(self, inboxes: Inboxes) -> None:
        rows = np.flatnonzero(inboxes.own & inboxes.has_sample)
        owners, x = inboxes.owners[rows], inboxes.rows["msg_x"][rows]
        last = self._played[owners]  # Of equal arms, it is the one just played.
        arms = np.where((self._arms.table[last] == x).all(axis=1), last, self._arms.find(x))
        y = inboxes.rows["msg_y"][rows].astype(np.float64) - self.briefing.prior_mean
        known = arms >= 0
        np.add.at(self._state[:, 0], (owners[known], arms[known]), 1.0)
        np.add.at(self._state[:, 1], (owners[known], arms[known]), y[known])


class _FixedArms:
    """Finds a task's fixed arms by their vectors, among the many rows of all inboxes.

    An arm's projection on one direction nearly always tells which it is. That guess is checked.
    """

    def __init__(self, briefing: Briefing, rule: str) -> None:
        if not briefing.fixed_arms or briefing.arm_pool is None:
            raise UnsupportedTask(f"{rule} needs the same arms in every round")
        self.table = briefing.arm_pool
        self._direction = np.random.default_rng(0).standard_normal(briefing.arm_dim, np.float32)
        projections = self.table @ self._direction
        order = np.argsort(projections)
        self._guesses = find_rows(self.table, self.table[order])
        self._midpoints = projections[order[:-1]] / 2 + projections[order[1:]] / 2

    def find(self, arms: FloatArray) -> IndexArray:
        """Returns the first row of `table` that equals each arm, or -1."""
        arms = arms.astype(np.float32, copy=False)
        found = self._guesses.take(self._midpoints.searchsorted(arms @ self._direction))
        equal = self.table.take(found, axis=0) == arms
        if not equal.all():
            wrong = ~equal.all(axis=1)
            found[wrong] = find_rows(self.table, arms[wrong])
        return found

    def extend(self, arms: FloatArray) -> None:
        """Adds rows to the table."""
        self.table = np.concatenate([self.table, arms], dtype=np.float32)
