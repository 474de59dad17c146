"""The baselines' base class, which turns observations into arrays and choices into actions."""

import dataclasses
import reprlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

import coopenv
from baselines.gp.samples import Samples
from coopenv import (
    BoolArray,
    Briefing,
    FloatArray,
    IndexArray,
    Messaging,
    Observation,
    UnsupportedTask,
    checks,
)


class Pairs:
    """Whom some agents listen to, as pairs of a listener and a sender in sorted order.

    Args:
        senders: each listener's, sorted.
        num_agents: M.
    """

    def __init__(self, senders: Mapping[int, IndexArray], num_agents: int) -> None:
        self._num_agents = num_agents
        keys = [v * num_agents + senders[v] for v in sorted(senders)]
        self._keys = np.concatenate([*keys, [num_agents**2]])  # The last is above every pair's.

    def find(self, listeners: IndexArray, senders: IndexArray) -> IndexArray:
        """Returns the number of each of these pairs, or -1 for one that is not listed."""
        is_agent = (senders >= 0) & (senders < self._num_agents)
        keys = np.where(is_agent, listeners * self._num_agents + senders, -1)
        numbers = self._keys.searchsorted(keys)
        return np.where(self._keys[numbers] == keys, numbers, -1)


@dataclass(frozen=True)
class Inboxes:
    """What n agents see in a round. A message is what it says, wherever it lies in an inbox.

    Attributes:
        briefing: the task.
        agents: their indices, (n,).
        arms: their decision sets, (n, K, d).
        rows: the `msg_*` arrays, with all the inboxes end to end.
        owners: whose inbox each of those rows is in, from 0 to n - 1.
    """

    briefing: Briefing
    agents: IndexArray
    arms: FloatArray
    rows: Mapping[str, NDArray[Any]]
    owners: IndexArray

    @property
    def listeners(self) -> IndexArray:
        """The index of the agent that has each row."""
        return self.agents[self.owners]

    @property
    def has_sample(self) -> BoolArray:
        """Which rows hold a sample."""
        return np.asarray(self.rows["msg_mask"] != 0)

    @property
    def own(self) -> BoolArray:
        """Which rows name their listener as the sender."""
        return np.asarray(self.rows["msg_sender"] == self.listeners)

    def sent_by(self, senders: Pairs) -> tuple[IndexArray, Samples]:
        """Returns who has each sample that comes from one of its senders, and those samples."""
        listeners = self.listeners
        wanted = self.has_sample & (senders.find(listeners, self.rows["msg_sender"]) >= 0)
        return listeners[wanted], self.samples(wanted)

    def samples(self, chosen: BoolArray) -> Samples:
        """Returns the messages <t, v, x, y> in the chosen rows, with y in prior units."""
        rows = np.flatnonzero(chosen)
        x = self.rows["msg_x"].take(rows, axis=0).astype(np.float64)
        y = self.rows["msg_y"][rows].astype(np.float64)
        if not np.isfinite(x.sum() + y.sum()):
            broken = rows[~np.isfinite(x.sum(axis=1) + y)][0]
            raise ValueError(f"A message to agent_{self.listeners[broken]} holds NaN or infinity")
        return Samples(
            x=x,
            y=(y - self.briefing.prior_mean) / self.briefing.prior_scale,
            sender=self.rows["msg_sender"][rows].astype(np.intp),
            round=self.rows["msg_round"][rows].astype(np.intp),
            weight=np.ones(len(y)),
        )

    def newest(self, chosen: BoolArray) -> IndexArray:
        """Returns, of the chosen rows, each listener's newest from each agent, in that order."""
        senders, num_agents = self.rows["msg_sender"], len(self.briefing.agents)
        rows = np.flatnonzero(chosen & (senders >= 0) & (senders < num_agents))
        pairs = self.owners[rows] * num_agents + senders[rows]
        order = np.lexsort((self.rows["msg_round"][rows], pairs))
        is_last = np.diff(pairs[order], append=-1) != 0
        return np.asarray(rows[order[is_last]])

    def only(self, chosen: BoolArray) -> "Inboxes":
        """Returns what the chosen agents see."""
        kept = chosen[self.owners]
        return replace(
            self,
            agents=self.agents[chosen],
            arms=self.arms[chosen],
            rows={key: column[kept] for key, column in self.rows.items()},
            owners=np.cumsum(chosen)[self.owners[kept]] - 1,
        )


class Decisions(NamedTuple):
    """One round's choices, with a row for each agent that was asked.

    Attributes:
        arms: the arm that each plays.
        send: whether it sends its sample.
        payload: what else it may send.
        send_payload: whether it sends that.
    """

    arms: IndexArray
    send: BoolArray | bool = True
    payload: FloatArray | None = None
    send_payload: BoolArray | bool = False

    def action(self, row: int, briefing: Briefing) -> Any:
        """Returns one agent's action, in the env's form."""
        send = self.send if isinstance(self.send, bool) else self.send[row]
        wish = self.send_payload if isinstance(self.send_payload, bool) else self.send_payload[row]
        payload = self.payload[row] if wish and self.payload is not None else None
        return briefing.action(int(self.arms[row]), send=bool(send), payload=payload)


class Uniforms:
    """Gives the next uniform number of each generator. Drawing `ahead` at once is quicker."""

    def __init__(self, rngs: Sequence[np.random.Generator], ahead: int = 128) -> None:
        self._rngs = rngs
        self._block = np.empty((len(rngs), ahead))
        self._used = ahead

    def __call__(self) -> FloatArray:
        if self._used == self._block.shape[1]:
            for rng, row in zip(self._rngs, self._block, strict=True):
                rng.random(out=row)
            self._used = 0
        self._used += 1
        return self._block[:, self._used - 1].copy()


@dataclass(kw_only=True, eq=False, repr=False)
class Baseline:
    """A policy whose fields are its parameters.

    Attributes:
        local: whether an agent's actions follow from its own observations alone.
        reads_messages: false if agents need no messages but their own.
    """

    local: ClassVar[bool] = True
    reads_messages: ClassVar[bool] = True

    def __init_subclass__(cls) -> None:
        # A subclass may well listen where its parent does not, so that claim is not inherited.
        cls.reads_messages = vars(cls).get("reads_messages", True)
        cls.__repr__ = cls.__repr__  # type: ignore[method-assign]  # `dataclass` then keeps it.
        if callable(vars(cls).get("agent")):
            raise TypeError("A baseline never calls `agent`; give your class to coopenv.PerAgent")

    def __repr__(self) -> str:
        changed = []
        for field in dataclasses.fields(self):
            if field.repr and repr(getattr(self, field.name)) != repr(field.default):
                value = reprlib.repr(getattr(self, field.name))
                changed.append(f"{field.name}={' '.join(value.split())}")
        return f"{type(self).__name__}({', '.join(changed)})"

    def messaging(self, num_arms: int, arm_dim: int) -> Messaging:
        """Returns the messaging that the agents need."""
        return Messaging()


@dataclass(kw_only=True, eq=False, repr=False)
class ArrayPolicy(Baseline):
    """A baseline whose rule, `decide`, plays for many agents at once.

    Attributes:
        briefing: this episode's, after `reset`.
        round: the one being decided, counted from 0.
    """

    def reset(self, briefing: Briefing, seed: int | None = None) -> None:
        """Forgets everything, and prepares for an episode."""
        self.briefing = briefing
        self.round = 0
        self._seed = seed
        self._players: dict[str, int] | None = None
        self._widths: IndexArray = np.empty(0, dtype=np.intp)  # Of the last round's inboxes.
        self._prepare()
        needed = self.messaging(briefing.num_arms, briefing.arm_dim)
        if needed.mode == "payload" and briefing.liars and not briefing.deceived:
            raise UnsupportedTask("Payloads would get round the liars, who falsify only samples")
        briefing.messaging.require(needed)

    def decide(self, inboxes: Inboxes) -> Decisions:
        """Plays a round."""
        raise NotImplementedError

    def act(self, observations: Mapping[str, Observation]) -> dict[str, Any]:
        """Returns this round's action for each agent whose observation is given."""
        names = list(self._enrol(observations))
        if not names:
            return {}
        seen = [observations[name] for name in names]
        check_observation(seen[0])
        keys = [key for key in seen[0] if key.startswith("msg_")]
        decisions = self._play(
            np.array([one["arms"] for one in seen]),
            {key: np.concatenate([one[key] for one in seen]) for key in keys},
            np.array([len(one["msg_mask"]) for one in seen]),
        )
        if self.briefing.messaging.mode == "always":
            return dict(zip(names, decisions.arms.tolist(), strict=True))
        return {name: decisions.action(row, self.briefing) for row, name in enumerate(names)}

    def act_stacked(self, observations: Observation) -> Any:
        """Returns all agents' actions as arrays, given their observations as arrays."""
        check_observation(observations)
        self._check_reset()
        everyone = self.briefing.agents
        if self._players is None:
            self._enrol(dict.fromkeys(everyone))
        if not np.array_equal(self._agents, np.arange(len(everyone))):
            raise ValueError("act_stacked cannot follow an act with other agents, or another order")
        rows = {key: value for key, value in observations.items() if key.startswith("msg_")}
        if "msg_start" in rows:
            widths = np.diff(rows.pop("msg_start"))
        else:
            widths = np.full(len(everyone), rows["msg_mask"].shape[1])
            rows = {key: value.reshape(-1, *value.shape[2:]) for key, value in rows.items()}
        return self.briefing.actions(*self._play(observations["arms"], rows, widths))

    def _prepare(self) -> None:
        """Checks that the rule applies to `self.briefing`, and makes what depends on that alone."""

    def _start(self, agents: IndexArray, rngs: Sequence[np.random.Generator]) -> None:
        """Sets up for the agents that every round of this episode will bring."""
        self._uniforms = Uniforms(rngs)

    def _enrol(self, names: Mapping[str, object]) -> dict[str, int]:
        """Returns the index of each agent that plays. The first round says which those are."""
        self._check_reset()
        if self._players is None:
            index = {name: v for v, name in enumerate(self.briefing.agents)}
            for name in names.keys() - index.keys():
                checks.known("agent", name, index)
            self._players = {name: index[name] for name in names}
            self._agents: IndexArray = np.array(list(self._players.values()), dtype=np.intp)
            rngs = [coopenv.agent_rng(self._seed, v) for v in self._players.values()]
            self._start(self._agents, rngs)
        elif names.keys() != self._players.keys():
            raise ValueError("act must get the same agents in every round of an episode")
        return self._players

    def _play(
        self, arms: FloatArray, rows: Mapping[str, NDArray[Any]], widths: IndexArray
    ) -> Decisions:
        if not np.array_equal(widths, self._widths):
            self._widths = widths
            self._owners = np.arange(len(widths)).repeat(widths)
        decisions = self.decide(Inboxes(self.briefing, self._agents, arms, rows, self._owners))
        self.round += 1
        return decisions

    def _check_reset(self) -> None:
        if not hasattr(self, "_players"):
            raise RuntimeError("Call reset before act")


def check_observation(observation: object) -> None:
    """Raises a ValueError unless this is a Dict observation."""
    if not isinstance(observation, Mapping):
        raise ValueError("The baselines need Dict observations; make the env without flatten=True")
