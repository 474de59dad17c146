"""Protocols between clients and a server. All assume one reward function for all agents.

Each client plays the highest mean + beta * std. In all three, a constant beta replaces the source's
confidence radius, the ridge is the noise's variance, and a packet that is lost is not sent again.

The *statistics* of features Z (n, d) and rewards y are the (d, d + 1) matrix [Z'Z, Z'y]. A packet
holds their d (d + 3) / 2 distinct numbers.
"""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from functools import lru_cache
from typing import Any, ClassVar, cast

import numpy as np

import coopenv
from baselines.gp import memory
from baselines.gp.features import Nystrom
from baselines.gp.model import Model, ModelOptions, ridge_for
from baselines.gp.posterior import Posterior
from baselines.gp.solvers import Regression, cholesky, squared_norms
from baselines.policy import Baseline, check_observation
from baselines.scoring import TIE, best_arm, ucb_scores
from coopenv import (
    SERVER,
    Briefing,
    FloatArray,
    IndexArray,
    Linear,
    Message,
    Messaging,
    Observation,
    Packet,
    UnsupportedTask,
    checks,
)

# An arm is spanned by others if they leave this share of the prior variance. It keeps K_SS regular.
_SPANNED = 1e-9


class _Client:
    """A client that plays UCB. Its rewards and predictions are in prior units."""

    server: ClassVar[type]

    def __init__(
        self,
        briefing: Briefing,
        index: int,
        rng: np.random.Generator,
        *,
        beta: float,
        threshold: float,
    ) -> None:
        self.briefing = briefing
        self.index = index
        self.rng = rng
        self.beta = beta
        self.threshold = threshold
        self.ridge = ridge_for(briefing.noise_scale, briefing.prior_scale)
        self.round = 0
        self._observed = 0

    def observe(self, x: FloatArray, y: float) -> list[Packet]:
        """Learns from the client's own sample, and returns the packets that it triggers."""
        raise NotImplementedError

    def receive(self, data: Any) -> list[Packet]:
        """Takes the data of a packet from the server, and returns the reply."""
        raise NotImplementedError

    def predict(self, arms: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Returns the mean and the variance of each arm."""
        raise NotImplementedError

    def talk(self, observation: Observation, packets: Sequence[Packet]) -> list[Packet]:
        """Answers the server, and in a round's first exchange takes in the last round's sample."""
        check_observation(observation)
        sent = [reply for packet in packets for reply in self.receive(packet.data)]
        if self._observed < self.round:
            self._observed = self.round
            for _, _, x, reward in coopenv.messages(observation):
                y = (reward - self.briefing.prior_mean) / self.briefing.prior_scale
                sent += self.observe(x.astype(np.float64), y)
        return sent

    def act(self, observation: Observation) -> int:
        """Returns the arm of highest upper confidence bound."""
        self.round += 1
        mean, variance = self.predict(observation["arms"].astype(np.float64))
        return int(best_arm(ucb_scores(mean, variance, beta=self.beta), self.rng.random(), tie=TIE))


@dataclass(kw_only=True, eq=False)
class _FederatedPolicy(Baseline):
    """A `PerAgent` policy of clients, whose keywords are the fields."""

    _client: ClassVar[type[_Client]]
    # The exchanges that one synchronisation takes.
    exchanges: ClassVar[int] = 1
    act_stacked: ClassVar[None] = None

    beta: float = 1.0
    threshold: float = 1.0

    def __post_init__(self) -> None:
        checks.number("beta", self.beta, at_least=0)
        checks.number("threshold", self.threshold, at_least=0)
        keywords = {field.name: getattr(self, field.name) for field in fields(self)}
        self._clients = coopenv.PerAgent(self._client, **keywords)

    def messaging(self, num_arms: int, arm_dim: int) -> Messaging:
        return Messaging("packets")

    def reset(self, briefing: Briefing, seed: int | None = None) -> None:
        """Forgets everything, and prepares for an episode."""
        self.__post_init__()  # Fields may have been assigned since.
        if briefing.server:  # `PerAgent` refuses a task without one.
            self._check(briefing)
        self._clients.reset(briefing, seed)

    def act(self, observations: Mapping[str, Observation]) -> dict[str, Any]:
        """Returns this round's action for each agent whose observation is given."""
        return self._clients.act(observations)

    def talk(
        self, observations: Mapping[str, Observation], packets: Mapping[str, Sequence[Packet]]
    ) -> dict[str, Sequence[Packet]]:
        """Plays one exchange, as `PerAgent.talk` does."""
        return self._clients.talk(observations, packets)

    def diagnostics(self) -> dict[str, float | None]:
        """Returns the server's counts."""
        return self._clients.diagnostics()

    def _check(self, briefing: Briefing) -> None:
        """Raises unless the protocol can run on this task."""
        if briefing.network.disturbed:
            raise UnsupportedTask(
                "It needs a synchronisation in which no packet is late, lost or changed"
            )
        if briefing.exchanges < self.exchanges:
            raise UnsupportedTask(
                f"Its synchronisation takes {self.exchanges} exchanges, and this task has "
                f"exchanges={briefing.exchanges}"
            )


# Async-LinUCB.


class _AsyncServer:
    def __init__(
        self, briefing: Briefing, rng: np.random.Generator, *, threshold: float, **_: Any
    ) -> None:
        M, d = len(briefing.agents), briefing.arm_dim
        self.threshold = threshold
        self.ridge = ridge_for(briefing.noise_scale, briefing.prior_scale)
        self.total = np.zeros((d, d + 1))
        self.unseen = np.zeros((M, d, d + 1))  # The part of the total that each client lacks.
        self.has_arrived = np.full(M, not briefing.may_sleep)

    def talk(self, packets: Sequence[Packet]) -> list[Packet]:
        if not packets:
            return []
        uploads = np.zeros_like(self.unseen)
        for packet in packets:
            client = cast(int, packet.sender)
            self.has_arrived[client] = True
            if len(packet.data):
                uploads[client] += _unpack(packet.data, len(self.total))
        new = uploads.sum(axis=0)
        self.total += new
        self.unseen += new - uploads

        gains = _log_det(self.total, self.ridge) - _log_det(self.total - self.unseen, self.ridge)
        due = np.flatnonzero(self.has_arrived & (gains > self.threshold))
        downloads = [Packet(v, _pack(self.unseen[v])) for v in due.tolist()]
        self.unseen[due] = 0
        return downloads


class _AsyncClient(_Client):
    server = _AsyncServer

    def __init__(self, briefing: Briefing, *args: Any, **parameters: Any) -> None:
        super().__init__(briefing, *args, **parameters)
        d = briefing.arm_dim
        # Its statistics are the sum of these two.
        self.shared = np.zeros((d, d + 1))
        self.unsent = np.zeros((d, d + 1))
        self.shared_log_det = 0.0
        self.model = _LinearModel(self.shared, self.ridge)
        self.has_arrived = not briefing.may_sleep

    def talk(self, observation: Observation, packets: Sequence[Packet]) -> list[Packet]:
        sent = super().talk(observation, packets)
        if not self.has_arrived and observation["awake"]:
            self.has_arrived = True
            sent.append(Packet(SERVER, {}))
        return sent

    def observe(self, x: FloatArray, y: float) -> list[Packet]:
        self.model.add(x, y)
        self.unsent += np.outer(x, np.append(x, y))
        log_det = self.model.log_det()
        if log_det - self.shared_log_det <= self.threshold:
            return []
        upload = _pack(self.unsent)
        self.shared += self.unsent
        self.unsent[:] = 0
        self.shared_log_det = log_det
        return [Packet(SERVER, upload)]

    def receive(self, data: FloatArray) -> list[Packet]:
        self.shared += _unpack(data, len(self.shared))
        self.shared_log_det = float(_log_det(self.shared, self.ridge))
        self.model = _LinearModel(self.shared + self.unsent, self.ridge)
        return []

    def predict(self, arms: FloatArray) -> tuple[FloatArray, FloatArray]:
        return self.model.predict(arms)


@dataclass(kw_only=True, eq=False)
class AsyncLinUCB(_FederatedPolicy):
    """LinUCB with event-triggered uploads to a server and downloads from it, for linear tasks.

    It follows Li and Wang (AISTATS 2022) and their code, cyrilli/Async-LinUCB. A client keeps
    A = ridge I + sum x x' and b = sum x y, and uploads the part (dA, db) that is unsent once::

        log(det A / det(A - dA)) > threshold

    The server keeps for each client the part of its sums that the client has not seen, and sends
    that by the same test, once the client has arrived.

    Departures: in the source one client acts at a time, and keeps its old model until its own next
    sample. Here all act in each round, uploads that arrive together are added before downloads are
    tested, and a download is used at once. Where clients may sleep, each announces its arrival with
    an empty packet when it first wakes.

    Attributes:
        beta: the weight of the standard deviation.
        threshold: the logarithm of both of the source's ratios, gamma_U and gamma_D.
    """

    _client = _AsyncClient

    def _check(self, briefing: Briefing) -> None:
        if not isinstance(briefing.action_kernel, Linear):
            raise UnsupportedTask("async-lin-ucb needs a task with the linear action kernel")
        size = 56 * len(briefing.agents) * briefing.arm_dim**2
        checks.fits_in_memory("The regressions", size, remedy="Use fewer agents or shorter arms.")


# DisKernelUCB.


class _SyncServer:
    def __init__(self, briefing: Briefing, rng: np.random.Generator, **_: Any) -> None:
        self.clients = range(len(briefing.agents))
        self.synchronisations = 0

    def talk(self, packets: Sequence[Packet]) -> list[Packet]:
        if not packets:
            return []
        if not packets[0].data:  # These are calls, so ask everyone for their samples.
            self.synchronisations += 1
            return [Packet(v, {}) for v in self.clients]
        downloads = []
        for v in self.clients:
            others = [packet.data["samples"] for packet in packets if packet.sender != v]
            if others:
                downloads.append(Packet(v, {"samples": np.vstack(others)}))
        return downloads

    def diagnostics(self) -> dict[str, float]:
        return {"synchronisations": self.synchronisations}


class _SyncClient(_Client):
    server = _SyncServer

    def __init__(self, briefing: Briefing, index: int, *args: Any, **parameters: Any) -> None:
        super().__init__(briefing, index, *args, **parameters)
        self.posterior = Posterior(briefing, index, similarity="ones")
        self.unsent: list[FloatArray] = []  # A sample is a row [x, y].
        self.synced_round = 0
        self.synced_log_det = 0.0

    def observe(self, x: FloatArray, y: float) -> list[Packet]:
        self.unsent.append(np.append(x, y))
        self.learn(self.unsent[-1:])
        rise = self.posterior.log_det() - self.synced_log_det
        calls = (self.round - self.synced_round) * rise > self.threshold
        return [Packet(SERVER, {})] if calls else []

    def receive(self, data: dict[str, FloatArray]) -> list[Packet]:
        self.learn(data.get("samples", []))
        self.synced_round = self.round
        self.synced_log_det = self.posterior.log_det()
        samples, self.unsent = self.unsent, []
        return [Packet(SERVER, {"samples": samples})] if samples else []

    def learn(self, samples: Any) -> None:
        # With one F for all, a sample's sender and round do not matter, and so are never sent.
        mean, scale = self.briefing.prior_mean, self.briefing.prior_scale
        self.posterior.add([Message(0, self.index, s[:-1], mean + scale * s[-1]) for s in samples])

    def predict(self, arms: FloatArray) -> tuple[FloatArray, FloatArray]:
        mean, std = self.posterior.predict(arms)
        scale = self.briefing.prior_scale
        return (mean - self.briefing.prior_mean) / scale, (std / scale) ** 2


@dataclass(kw_only=True, eq=False)
class SyncKernelUCB(_FederatedPolicy):
    """Kernel-UCB whose clients all swap samples through a server when one has learnt enough.

    It is DisKernelUCB (Li, Wang, Wang and Wang, NeurIPS 2022), after the code in
    sudeepsalgia/distributed_kernel_bandits. With G its samples' Gram matrix, a client calls a
    synchronisation once::

        (rounds since the last) * (rise of log det(I + G / ridge)) > threshold

    Departures: calls and requests are empty packets, and downloads are billed as uploads are. A
    client tests the rule only when it has a new sample.

    Attributes:
        beta: the weight of the standard deviation.
        threshold: that of the rule above.
    """

    _client = _SyncClient
    exchanges = 5

    def _check(self, briefing: Briefing) -> None:
        super()._check(briefing)
        M = len(briefing.agents)
        model = Model(briefing, ModelOptions(similarity="ones"))
        size = M * memory.posterior_bytes(model, np.arange(1), M * briefing.horizon)
        remedy = "Lower max_cycles, or use nystrom-kernel-ucb."
        checks.fits_in_memory("The clients' posteriors", size, remedy=remedy)


# Approx-DisKernelUCB.


class _NystromServer:
    def __init__(self, briefing: Briefing, rng: np.random.Generator, **_: Any) -> None:
        self.kernel = briefing.action_kernel
        self.clients = range(len(briefing.agents))
        self.synchronisations = 0
        self.size = 0

    def talk(self, packets: Sequence[Packet]) -> list[Packet]:
        if not packets:
            return []
        reply = {}
        if "arms" in packets[0].data:
            arms = np.vstack([packet.data["arms"] for packet in packets])
            _, kept = coopenv.pivoted_cholesky(self.kernel, arms, tolerance=_SPANNED)
            reply["dictionary"] = arms[kept]
            self.size = len(kept)
        elif "statistics" in packets[0].data:
            reply["statistics"] = np.sum([packet.data["statistics"] for packet in packets], axis=0)
        else:  # These are calls, so ask everyone for their arms.
            self.synchronisations += 1
        return [Packet(v, reply) for v in self.clients]

    def diagnostics(self) -> dict[str, float]:
        return {"synchronisations": self.synchronisations, "dictionary": self.size}


class _NystromClient(_Client):
    server = _NystromServer

    def __init__(self, briefing: Briefing, *args: Any, oversampling: float, **rest: Any) -> None:
        super().__init__(briefing, *args, **rest)
        self.oversampling = oversampling
        self.x: list[FloatArray] = []
        self.y: list[float] = []
        self.features = self.next_features = self.features_of(np.zeros((0, briefing.arm_dim)))
        # `synced` stays as the last synchronisation left it, and `model` goes on learning.
        self.synced = _LinearModel(np.zeros((0, 1)), self.ridge)
        self.model = copy.deepcopy(self.synced)
        self.leverage = 0.0

    def observe(self, x: FloatArray, y: float) -> list[Packet]:
        self.x.append(x)
        self.y.append(y)
        (z,), _ = self.features(x[None])
        self.model.add(z, y)
        self.leverage += self.leverage_scores(x[None])[0]
        return [Packet(SERVER, {})] if self.leverage > self.threshold else []

    def receive(self, data: dict[str, FloatArray]) -> list[Packet]:
        if "statistics" in data:
            self.features = self.next_features
            statistics = _unpack(data["statistics"], len(self.features.landmarks))
            self.synced = _LinearModel(statistics, self.ridge)
            self.model = copy.deepcopy(self.synced)
            return []
        if "dictionary" in data:
            self.next_features = self.features_of(data["dictionary"])
        if not self.x:
            return []
        x = np.array(self.x)
        if "dictionary" in data:
            Z, _ = self.next_features(x)
            return [Packet(SERVER, {"statistics": _pack(Z.T @ np.column_stack([Z, self.y]))})]
        self.leverage = 0.0
        chosen = self.rng.random(len(x)) < self.oversampling * self.leverage_scores(x)
        return [Packet(SERVER, {"arms": x[chosen]})] if chosen.any() else []

    def predict(self, arms: FloatArray) -> tuple[FloatArray, FloatArray]:
        Z, left_out = self.features(arms)
        mean, variance = self.model.predict(Z)
        return mean, variance + left_out

    def leverage_scores(self, arms: FloatArray) -> FloatArray:
        Z, left_out = self.features(arms)
        _, variance = self.synced.predict(Z)
        return (variance + left_out) / self.ridge

    def features_of(self, dictionary: FloatArray) -> Nystrom:
        kernel = self.briefing.action_kernel
        return Nystrom(kernel, dictionary, cholesky(kernel(dictionary, dictionary)), dictionary)


@dataclass(kw_only=True, eq=False)
class NystromKernelUCB(_FederatedPolicy):
    """Kernel-UCB whose clients send a server statistics on shared Nyström features, not samples.

    It is Approx-DisKernelUCB, from the same paper and code as `SyncKernelUCB`. Clients share a
    dictionary S of arms, and so the features z(x). With A = Z'Z + ridge I and b = Z'y::

        mean(x) = z' A^-1 b,    variance(x) = k(x, x) - z'z + ridge z' A^-1 z

    An arm's ridge leverage score is its variance at the last synchronisation, over the ridge. In a
    synchronisation, clients send a random part of the arms that they have played, the server sends
    back their union as the new S, and it then sums their statistics. S starts empty.

    Departures: that code triggers on the current variance, samples by a variance that it never
    updates, and forces a synchronisation in round 10; here the one score serves both rules. The
    server drops arms that the rest of S spans. Packets are billed as for `SyncKernelUCB`.

    Attributes:
        beta: the weight of the standard deviation.
        threshold: a client calls a synchronisation when its new samples' scores sum to more.
        oversampling: an arm joins the dictionary with this times its score as the probability.
    """

    _client = _NystromClient
    exchanges = 7

    threshold: float = 10.0
    oversampling: float = 4.0

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.number("oversampling", self.oversampling, above=0)


class _LinearModel:
    """One `Regression` with the noise variance `ridge`, which starts from these statistics."""

    def __init__(self, statistics: FloatArray, ridge: float) -> None:
        self._noise_scale = np.sqrt(ridge)
        self._regression = Regression(1, len(statistics))
        sums = statistics[None] / ridge
        self._regression.add_sums(sums[:, :, :-1], sums[:, :, -1])

    def add(self, z: FloatArray, y: float) -> None:
        self._regression.add(z[None, None] / self._noise_scale, np.array([[y]]) / self._noise_scale)

    def predict(self, Z: FloatArray) -> tuple[FloatArray, FloatArray]:
        (mean,), (V,) = self._regression.predict(Z[None])
        return mean, squared_norms(V)

    def log_det(self) -> float:
        return float(self._regression.log_det()[0])


def _log_det(statistics: FloatArray, ridge: float) -> FloatArray:
    """Returns log det(I + Z'Z / ridge), for one matrix of statistics or a stack of them."""
    # Rounding can push an eigenvalue of a singular Z'Z below zero.
    eigenvalues = np.maximum(np.linalg.eigvalsh(statistics[..., :-1]), 0.0)
    return np.asarray(np.log1p(eigenvalues / ridge).sum(axis=-1))


def _pack(statistics: FloatArray) -> FloatArray:
    return statistics[_upper(len(statistics))]


def _unpack(numbers: FloatArray, d: int) -> FloatArray:
    rows, columns = _upper(d)
    full = np.empty((d + 1, d + 1))
    full[rows, columns] = full[columns, rows] = numbers
    return full[:d]


@lru_cache(maxsize=4)
def _upper(d: int) -> tuple[IndexArray, IndexArray]:
    return np.triu_indices(d, m=d + 1)
