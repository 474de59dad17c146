"""Rules built on LinUCB, for tasks with the linear kernel.

LinUCB keeps A = ridge I + sum x x' and b = sum x y. It plays the x with the highest

    x' A^-1 b + beta * sqrt(ridge x' A^-1 x)

The ridge is the noise's variance. The sources' analyses cover none of the departures.
"""

import copy
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from baselines.gp.model import ridge_for
from baselines.gp.solvers import Regression, squared_norms
from baselines.gp.stack import stack_rows
from baselines.policy import ArrayPolicy, Decisions, Inboxes, Pairs
from baselines.scoring import TIE, best_arm, ucb_scores
from coopenv import BoolArray, FloatArray, IndexArray, Linear, Messaging, UnsupportedTask, checks


@dataclass(kw_only=True, eq=False)
class _LinUCB(ArrayPolicy):
    beta: float = 1.0

    def __post_init__(self) -> None:
        checks.number("beta", self.beta, at_least=0)

    def _prepare(self) -> None:
        briefing = self.briefing
        if not isinstance(briefing.action_kernel, Linear):
            raise UnsupportedTask("It needs a task with the linear action kernel")
        self._noise_scale = np.sqrt(ridge_for(briefing.noise_scale, briefing.prior_scale))
        size = 32 * self._num_regressions() * briefing.arm_dim**2
        checks.fits_in_memory("The regressions", size, remedy="Use fewer agents or shorter arms.")

    def _num_regressions(self) -> int:
        return len(self.briefing.agents)

    def _best_arms(self, regression: Regression, arms: FloatArray) -> IndexArray:
        mean, V = regression.predict(arms)
        scores = ucb_scores(mean, squared_norms(V), beta=self.beta)
        return best_arm(scores, self._uniforms(), tie=TIE)


@dataclass(kw_only=True, eq=False)
class DisLinUCB(_LinUCB):
    """LinUCB on pooled sufficient statistics that are sent rarely, for linear tasks.

    It follows Wang, Hu, Chen and Wang (ICLR 2020), and assumes one reward function for all. An
    agent sends the part (dA, db) of its sums that it has not sent yet, of n samples, once::

        n log(det A / det(A - dA)) > threshold

    Departures: there is no server, so the agent sends alone, with the usual delays, and what a
    failed link loses stays lost. A payload is chosen before the round's reward is known. It holds a
    triangular R and a vector c with R'R = dA and R'c = db, which unlike dA stay positive
    semi-definite when rounded to float32. A constant beta replaces the confidence radius.

    Attributes:
        beta: the weight of the standard deviation.
        threshold: by default T log(M T) / (d M).
    """

    threshold: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.threshold is not None:
            checks.number("threshold", self.threshold, at_least=0)

    def messaging(self, num_arms: int, arm_dim: int) -> Messaging:
        return Messaging("payload", payload_size=arm_dim * (arm_dim + 3) // 2)

    def decide(self, inboxes: Inboxes) -> Decisions:
        self._read_payloads(inboxes)
        self._read_own_samples(inboxes)
        arms = self._best_arms(self._all, inboxes.arms)

        gain = self._all.log_det() - self._shared.log_det()
        triggered = np.array([len(rows) for rows in self._unsent]) * gain > self._threshold
        payload = np.zeros((len(arms), len(self._triangle[0])))
        for i in np.flatnonzero(triggered).tolist():
            payload[i] = self._take_unsent(i)
        return Decisions(arms, send=False, payload=payload, send_payload=triggered)

    def _start(self, agents: IndexArray, rngs: Sequence[np.random.Generator]) -> None:
        super()._start(agents, rngs)
        T, M, d = self.briefing.horizon, len(self.briefing.agents), self.briefing.arm_dim
        self._threshold = T * np.log(M * T) / (d * M) if self.threshold is None else self.threshold
        self._triangle = np.triu_indices(d, m=d + 1)
        self._all = Regression(len(agents), d)  # A and b.
        self._shared = copy.deepcopy(self._all)  # A - dA.
        self._unsent: list[list[FloatArray]] = [[] for _ in agents]  # Each agent's rows [x, y].

    def _read_payloads(self, inboxes: Inboxes) -> None:
        """A payload's [R, c] counts as d samples [x, y], whose sums are (dA, db)."""
        chosen = (inboxes.rows["msg_payload_mask"] != 0) & ~inboxes.own
        if chosen.any():
            d = self.briefing.arm_dim
            triangles = np.zeros((chosen.sum(), d, d + 1))
            triangles[:, *self._triangle] = inboxes.rows["msg_payload"][chosen]
            for regression in self._all, self._shared:
                self._learn(regression, inboxes.owners[chosen].repeat(d), triangles)

    def _read_own_samples(self, inboxes: Inboxes) -> None:
        chosen = inboxes.has_sample & inboxes.own
        samples, owners = inboxes.samples(chosen), inboxes.owners[chosen]
        rows = np.column_stack([samples.x, samples.y])
        self._learn(self._all, owners, rows)
        for i, row in zip(owners.tolist(), rows, strict=True):
            self._unsent[i].append(row)

    def _learn(self, regression: Regression, owners: IndexArray, rows: FloatArray) -> None:
        rows = rows.reshape(len(owners), self.briefing.arm_dim + 1) / self._noise_scale
        stacked = stack_rows(owners, rows, len(self._unsent))
        regression.add(stacked[:, :, :-1], stacked[:, :, -1])

    def _take_unsent(self, i: int) -> FloatArray:
        """Returns the payload of the agent in row i, whose sums are then all shared."""
        d = self.briefing.arm_dim
        rows = np.vstack([self._unsent[i], np.zeros((d, d + 1))])  # R needs at least d rows.
        self._unsent[i] = []
        self._shared.copy_row(i, self._all)
        return np.asarray(np.linalg.qr(rows, mode="r"))[self._triangle]


@dataclass(kw_only=True, eq=False)
class CLUB(_LinUCB):
    """LinUCB on the senders whose linear models agree with the agent's own, for linear tasks.

    It follows Gentile, Li and Zappella, "Online Clustering of Bandits" (ICML 2014). Agent v keeps a
    ridge regression w_u on the n_u samples of each sender u, and cuts u off for good once::

        |w_u - w_v| > width(n_u) + width(n_v)
        width(n) = alpha sqrt(d (1 + log(1 + n)) / (1 + n))

    Departures: there is no server, so an agent pools the senders that it has not cut itself, and
    not a connected component. The width has the factor sqrt(d), the size of w under the prior. A
    constant beta replaces the confidence radius.

    Attributes:
        beta: the weight of the standard deviation.
        alpha: scales the widths. The larger it is, the later a sender is cut.
    """

    alpha: float = 0.55

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.number("alpha", self.alpha, at_least=0)

    def decide(self, inboxes: Inboxes) -> Decisions:
        self._hear(inboxes)
        self._cut()
        d = self.briefing.arm_dim
        kept = self._sums * self._kept[:, None, None]
        pooled = np.add.reduceat(kept, self._first_pair)[self._rank]
        regression = Regression(len(pooled), d)
        regression.add_sums(pooled[:, :, :d], pooled[:, :, d])
        return Decisions(self._best_arms(regression, inboxes.arms))

    def _num_regressions(self) -> int:
        listeners, _, _ = self.briefing.network.pairs()
        return len(listeners)

    def _start(self, agents: IndexArray, rngs: Sequence[np.random.Generator]) -> None:
        super()._start(agents, rngs)
        network, d = self.briefing.network, self.briefing.arm_dim
        listeners = np.sort(agents)
        senders = {v: np.sort(network.neighbourhood(v)) for v in listeners.tolist()}
        sizes = [len(heard) for heard in senders.values()]
        self._pairs = Pairs(senders, network.num_agents)
        self._rank = listeners.searchsorted(agents)
        self._first_pair = np.cumsum(sizes) - sizes
        # For each pair of a listener and a sender: the listener's pair with itself, whether the
        # sender is kept, its count of samples, and their sum of x [x, y]' over the ridge.
        self._own_pair = self._pairs.find(listeners, listeners).repeat(sizes)
        self._kept: BoolArray = np.ones(sum(sizes), dtype=bool)
        self._counts = np.zeros(sum(sizes))
        self._sums = np.zeros((sum(sizes), d, d + 1))

    def _hear(self, inboxes: Inboxes) -> None:
        listeners, samples = inboxes.sent_by(self._pairs)
        pairs = self._pairs.find(listeners, samples.sender)
        rows = np.column_stack([samples.x, samples.y]) / self._noise_scale
        np.add.at(self._sums, pairs, rows[:, :-1, None] * rows[:, None])
        np.add.at(self._counts, pairs, 1)

    def _cut(self) -> None:
        d, n = self.briefing.arm_dim, self._counts
        kept = np.flatnonzero(self._kept)
        own = self._own_pair[kept]
        w = np.zeros((len(n), d))
        sums = self._sums[kept]
        w[kept] = np.linalg.solve(np.eye(d) + sums[:, :, :d], sums[:, :, d:])[:, :, 0]
        width = self.alpha * np.sqrt(d * (1 + np.log1p(n)) / (1 + n))
        self._kept[kept] = np.linalg.norm(w[kept] - w[own], axis=1) <= width[kept] + width[own]
