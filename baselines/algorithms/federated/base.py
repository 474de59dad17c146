"""What the federated baselines share: a client's round, and a policy made of clients.

Each client plays the highest mean + beta * std. In all three, a constant beta replaces the source's
confidence radius, the ridge is the noise's variance, and a packet that is lost is not sent again.

The *statistics* of features Z (n, d) and rewards y are the (d, d + 1) matrix [Z'Z, Z'y]. A packet
holds their d (d + 3) / 2 distinct numbers.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from functools import lru_cache
from typing import Any, ClassVar

import numpy as np

import coopenv
from baselines.gp.model import ridge_for
from baselines.gp.solvers import Regression, squared_norms
from baselines.policy import Baseline, check_observation
from baselines.scoring import TIE, best_arm, ucb_scores
from coopenv import (
    Briefing,
    FloatArray,
    IndexArray,
    Messaging,
    Observation,
    Packet,
    UnsupportedTask,
    checks,
)


class Client:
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
        tie_breaker = self.rng.random()
        if not observation.get("awake", True):  # A sleeper's action is ignored.
            return 0
        mean, variance = self.predict(observation["arms"].astype(np.float64))
        return int(best_arm(ucb_scores(mean, variance, beta=self.beta), tie_breaker, tie=TIE))


@dataclass(kw_only=True, eq=False)
class FederatedPolicy(Baseline):
    """A `PerAgent` policy of clients, whose keywords are the fields."""

    _client: ClassVar[type[Client]]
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


class LinearModel:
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


def log_det_of(statistics: FloatArray, ridge: float) -> FloatArray:
    """Returns log det(I + Z'Z / ridge), for one matrix of statistics or a stack of them."""
    # Rounding can push an eigenvalue of a singular Z'Z below zero.
    eigenvalues = np.maximum(np.linalg.eigvalsh(statistics[..., :-1]), 0.0)
    return np.asarray(np.log1p(eigenvalues / ridge).sum(axis=-1))


def pack(statistics: FloatArray) -> FloatArray:
    """Returns the distinct numbers of the statistics, since Z'Z is symmetric."""
    return statistics[_upper(len(statistics))]


def unpack(numbers: FloatArray, d: int) -> FloatArray:
    """Undoes `pack`."""
    rows, columns = _upper(d)
    full = np.empty((d + 1, d + 1))
    full[rows, columns] = full[columns, rows] = numbers
    return full[:d]


@lru_cache(maxsize=4)
def _upper(d: int) -> tuple[IndexArray, IndexArray]:
    return np.triu_indices(d, m=d + 1)
