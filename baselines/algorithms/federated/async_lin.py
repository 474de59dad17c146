"""Async-LinUCB (Li and Wang, AISTATS 2022), in which nobody waits for anybody."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from baselines.algorithms.federated.base import (
    Client,
    FederatedPolicy,
    LinearModel,
    log_det_of,
    pack,
    unpack,
)
from baselines.gp.model import ridge_for
from coopenv import (
    SERVER,
    Briefing,
    FloatArray,
    Linear,
    Observation,
    Packet,
    UnsupportedTask,
    checks,
)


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
                uploads[client] += unpack(packet.data, len(self.total))
        new = uploads.sum(axis=0)
        self.total += new
        self.unseen += new - uploads

        gains = log_det_of(self.total, self.ridge) - log_det_of(
            self.total - self.unseen, self.ridge
        )
        due = np.flatnonzero(self.has_arrived & (gains > self.threshold))
        downloads = [Packet(v, pack(self.unseen[v])) for v in due.tolist()]
        self.unseen[due] = 0
        return downloads


class _AsyncClient(Client):
    server = _AsyncServer

    def __init__(self, briefing: Briefing, *args: Any, **parameters: Any) -> None:
        super().__init__(briefing, *args, **parameters)
        d = briefing.arm_dim
        # Its statistics are the sum of these two.
        self.shared = np.zeros((d, d + 1))
        self.unsent = np.zeros((d, d + 1))
        self.shared_log_det = 0.0
        self.model = LinearModel(self.shared, self.ridge)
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
        upload = pack(self.unsent)
        self.shared += self.unsent
        self.unsent[:] = 0
        self.shared_log_det = log_det
        return [Packet(SERVER, upload)]

    def receive(self, data: FloatArray) -> list[Packet]:
        self.shared += unpack(data, len(self.shared))
        self.shared_log_det = float(log_det_of(self.shared, self.ridge))
        self.model = LinearModel(self.shared + self.unsent, self.ridge)
        return []

    def predict(self, arms: FloatArray) -> tuple[FloatArray, FloatArray]:
        return self.model.predict(arms)


@dataclass(kw_only=True, eq=False)
class AsyncLinUCB(FederatedPolicy):
    """LinUCB with event-triggered uploads to a server and downloads from it, for linear tasks.

    It follows Li and Wang (AISTATS 2022) and their code, cyrilli/Async-LinUCB. A client keeps
    A = ridge I + sum x x' and b = sum x y, and uploads the part (dA, db) that is unsent once::

        log(det A / det(A - dA)) > threshold

    The server keeps for each client the part of its sums that the client has not seen, and sends
    that by the same test, once the client has arrived.

    Departures: in the source one client acts at a time, and keeps its old model until its own next
    sample. Here all act in each round, uploads that arrive together are added before downloads are
    tested, and a download is used at once. Where clients may sleep, each announces its arrival with
    an empty packet when it first wakes. A packet that is lost is not sent again.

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
