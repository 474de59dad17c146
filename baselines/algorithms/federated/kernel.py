"""DisKernelUCB and its approximation (Li, Wang, Wang and Wang, NeurIPS 2022), which synchronise."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

import coopenv
from baselines.algorithms.federated.base import (
    Client,
    FederatedPolicy,
    LinearModel,
    pack,
    unpack,
)
from baselines.gp import memory
from baselines.gp.features import Nystrom
from baselines.gp.model import Model, ModelOptions
from baselines.gp.posterior import Posterior
from baselines.gp.solvers import cholesky
from coopenv import (
    SERVER,
    Briefing,
    FloatArray,
    Message,
    Packet,
    checks,
)

# An arm is spanned by others if they leave this share of the prior variance. It keeps K_SS regular.
_SPANNED = 1e-9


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


class _SyncClient(Client):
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
class SyncKernelUCB(FederatedPolicy):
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


class _NystromClient(Client):
    server = _NystromServer

    def __init__(self, briefing: Briefing, *args: Any, oversampling: float, **rest: Any) -> None:
        super().__init__(briefing, *args, **rest)
        self.oversampling = oversampling
        self.x: list[FloatArray] = []
        self.y: list[float] = []
        self.features = self.next_features = self.features_of(np.zeros((0, briefing.arm_dim)))
        # `synced` stays as the last synchronisation left it, and `model` goes on learning.
        self.synced = LinearModel(np.zeros((0, 1)), self.ridge)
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
            statistics = unpack(data["statistics"], len(self.features.landmarks))
            self.synced = LinearModel(statistics, self.ridge)
            self.model = copy.deepcopy(self.synced)
            return []
        if "dictionary" in data:
            self.next_features = self.features_of(data["dictionary"])
        if not self.x:
            return []
        x = np.array(self.x)
        if "dictionary" in data:
            Z, _ = self.next_features(x)
            return [Packet(SERVER, {"statistics": pack(Z.T @ np.column_stack([Z, self.y]))})]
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
class NystromKernelUCB(FederatedPolicy):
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
