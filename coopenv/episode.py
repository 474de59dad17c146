"""What happened in an episode."""

from copy import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from coopenv import checks
from coopenv.arrays import LARGE_BYTES, BoolArray, FloatArray, IndexArray
from coopenv.network.messaging import Bill
from coopenv.problems.checked import CheckedInstance


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Episode:
    """The rounds played so far. Arrays are (rounds, agents), and are the reader's own.

    Attributes:
        arms: the index of the arm played.
        rewards: the reward y.
        regret: that round's pseudo-regret: the best mean on offer less the played arm's mean.
            It is 0 for a sleeper and a deceived liar, unless `has_outcome`.
        x: the vector of the arm played, (rounds, agents, d).
        sent: whether the agent sent anything, a sample, a payload or a packet.
        messages: the deliveries to other agents or the server, those of the last round included.
        scalars: the numbers in those: 2 for the round and the sender, d + 1 for a sample,
            `payload_size` for a payload, and the numbers of a packet's data.
        messages_by_round: the deliveries in each round, (rounds,).
        scalars_by_round: the numbers in those, (rounds,).
        awake: whether the agent played. Where it slept, `arms` is -1, and `rewards` and `x` are 0.
        optimum: the value that each agent's regret is measured against, (agents,), if the problem
            states one; else None.
        has_outcome: whether `regret` is as the problem's `outcome` returned it.
    """

    arms: IndexArray
    rewards: FloatArray
    regret: FloatArray
    x: FloatArray
    sent: BoolArray
    messages: int
    scalars: int
    messages_by_round: IndexArray
    scalars_by_round: IndexArray
    awake: BoolArray
    optimum: FloatArray | None = None
    has_outcome: bool = False

    def __repr__(self) -> str:
        rounds, agents = np.shape(self.regret)
        return (
            f"<Episode: {rounds} rounds, {agents} agents, group regret {self.group_regret:,.2f}, "
            f"{self.messages:,} messages of {self.scalars:,} numbers>"
        )

    @property
    def group_regret(self) -> float:
        """R_G(T), the regret summed over rounds and agents."""
        return float(self.regret.sum())


class _PoolEpisode(Episode):
    """An episode on fixed arms, whose `x` is large and so is looked up only if someone reads it."""

    @classmethod
    def of(cls, pool: FloatArray, **known: Any) -> Episode:
        episode = object.__new__(cls)
        vars(episode).update(known, _played=(pool, known["arms"].astype(np.int32)))
        return episode

    @cached_property
    def x(self) -> FloatArray:
        return _vectors(*vars(self)["_played"])


def _vectors(pool: FloatArray, arms: IndexArray) -> FloatArray:
    """Returns the pool's rows at these indices, and zeros at -1."""
    return np.concatenate([pool, np.zeros_like(pool[:1])]).take(arms, axis=0)


class EpisodeLog:
    """Collects an episode round by round. With fixed arms, their indices say all.

    Attributes:
        rounds: how many have been played.
        bill: the traffic so far, to which messages and packets add as they arrive.
    """

    def __init__(
        self, horizon: int, num_agents: int, arm_dim: int, instance: CheckedInstance
    ) -> None:
        self._pool = instance.facts.arm_pool if instance.facts.fixed_arms else None
        bytes_per_play = 26 + 4 * (arm_dim if self._pool is None else 1)
        checks.fits_in_memory(
            f"The log of {horizon:,} rounds of {num_agents:,} agents",
            2 * horizon * num_agents * bytes_per_play,  # The log, and a reader's copy.
            remedy="Lower max_cycles.",
        )
        self.rounds = 0
        self.bill = Bill()
        self._optimum = instance.optimum
        self._has_outcome = instance.has_outcome
        self._totals = np.zeros((horizon + 1, 2), dtype=np.int64)  # The bill before each round.
        shape = (horizon, num_agents)
        self._columns: dict[str, NDArray[Any]] = {
            "arms": np.zeros(shape, dtype=np.intp),
            "rewards": np.zeros(shape),
            "regret": np.zeros(shape),
            "sent": np.zeros(shape, dtype=bool),
            "awake": np.zeros(shape, dtype=bool),
        }
        if self._pool is None:
            self._columns["x"] = np.zeros((*shape, arm_dim), dtype=np.float32)

    def __getitem__(self, name: str) -> NDArray[Any]:
        """Returns a view of one of Episode's arrays."""
        return self._columns[name][: self.rounds]

    def append(self, **row: FloatArray | IndexArray | BoolArray) -> None:
        """Adds a round, with one value for each of Episode's arrays of agents."""
        for name, column in self._columns.items():
            column[self.rounds] = row[name]
        self.rounds += 1
        self._totals[self.rounds, 0] = self.bill.messages
        self._totals[self.rounds, 1] = self.bill.scalars

    def episode(self) -> Episode:
        """Returns a copy of the rounds so far."""
        known: dict[str, Any] = {name: self[name].copy() for name in self._columns}
        messages, scalars = np.diff(self._totals[: self.rounds + 1], axis=0).T
        known.update(
            messages=self.bill.messages,
            scalars=self.bill.scalars,
            messages_by_round=messages,
            scalars_by_round=scalars,
            optimum=copy(self._optimum),
            has_outcome=self._has_outcome,
        )
        if self._pool is not None:
            if known["arms"].size * self._pool[0].nbytes > LARGE_BYTES:
                return _PoolEpisode.of(self._pool, **known)
            known["x"] = _vectors(self._pool, known["arms"])
        return Episode(**known)
