"""Policies: what one is, and how one is made of an object for each agent."""

import reprlib
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from statistics import fmean
from typing import Any, ClassVar, Protocol

from coopenv import checks
from coopenv.briefing import Briefing
from coopenv.network.messaging import Messaging
from coopenv.network.packets import SERVER, Packet
from coopenv.seeding import agent_rng
from coopenv.spaces import Observation


class UnsupportedTask(Exception):
    """Raised in `reset` by a policy that does not apply to the task. Runs record it as skipped."""


class Policy(Protocol):
    """Chooses for a group of agents.

    An agent's action may depend only on the briefing, the seed and its own observations. So `act`
    accepts any subset of the agents, the same in each round. A policy that breaks this rule on
    purpose says so with the attribute `local = False`.

    A policy that needs more than the default messaging has a static or ordinary method
    `messaging(num_arms, arm_dim)` that returns a `Messaging`.

    A policy that sends packets has a method `talk`, like that of `PerAgent`.

    A policy may also have `act_stacked(observations)`, which does what `act` does for all agents
    at once, on the arrays of `CoopEnv.step_stacked`. `play` then calls that where it can.
    """

    def reset(self, briefing: Briefing, seed: int | None = None) -> None:
        """Forgets everything, and prepares for an episode."""

    def act(self, observations: Mapping[str, Observation]) -> dict[str, Any]:
        """Returns this round's action for each agent whose observation is given."""


class PerAgent:
    """A policy made of one object an agent, which is local by construction.

    A class with a method `talk(observation, packets)`, which returns a list of `Packet`, gets
    `messaging="packets"`. `talk` may be called several times in a round, each time with the
    observation that `act` then gets. The class may name a server's class as its attribute `server`.
    That is called as `server(briefing, rng, **parameters)`, and has `talk(packets)`. The policy
    then skips a task that has no server.

    Args:
        agent_class: called as `agent_class(briefing, index, rng, **parameters)`; the result has
            `act(observation) -> action`. The class may have a static method `messaging`.
        parameters: further keywords for every agent, and for the server.

    Attributes:
        agents: this episode's agents by name; empty before `reset`.
        server: this episode's server, or None.
    """

    local: ClassVar[bool] = True

    def __init__(self, agent_class: Callable[..., Any], /, **parameters: Any) -> None:
        if not callable(agent_class):
            raise ValueError(f"PerAgent takes the agent's class itself; got {agent_class!r}")
        self.agent_class, self.parameters = agent_class, parameters
        self.agents: dict[str, Any] = {}
        self.server: Any = None
        self._counts: dict[str, int] = {}

    def __repr__(self) -> str:
        kind, parameters = self._unwrapped()
        arguments = [getattr(kind, "__name__", None) or reprlib.repr(kind)]
        arguments += [f"{name}={reprlib.repr(value)}" for name, value in parameters.items()]
        return f"{type(self).__name__}({', '.join(arguments)})"

    def messaging(self, num_arms: int, arm_dim: int) -> Messaging:
        """Returns the messaging that the agents need."""
        stated = hasattr(self.agent_class, "messaging")
        kind = self.agent_class if stated else self._unwrapped()[0]
        return Messaging.needed_by(kind, num_arms, arm_dim)

    def reset(self, briefing: Briefing, seed: int | None = None) -> None:
        """Makes new agents, and the server if they have one, each with its own generator."""
        kind, parameters = self._unwrapped()
        talks = self.messaging(briefing.num_arms, briefing.arm_dim).mode == "packets"
        server = getattr(kind, "server", None) if talks else None
        if server is not None and not briefing.server:
            raise UnsupportedTask("It needs a task with a server, which server=True gives")
        require_messaging(self, briefing)
        self.agents = {
            name: self.agent_class(briefing, index, agent_rng(seed, index), **self.parameters)
            for index, name in enumerate(briefing.agents)
        }
        made = self.agents[briefing.agents[0]]
        if not (talks or hasattr(kind, "messaging")) and callable(getattr(made, "talk", None)):
            raise ValueError(
                f"{type(made).__name__} has talk, which the function that makes it hides. Give "
                "PerAgent the class itself, and its parameters as keywords."
            )
        self.server, self._counts = None, {}
        if server is not None:
            self.server = server(briefing, agent_rng(seed, len(self.agents)), **parameters)

    def act(self, observations: Mapping[str, Observation]) -> dict[str, Any]:
        """Shows each agent its own observation, and returns their actions."""
        if not self.agents:
            raise RuntimeError("Call reset before act")
        return {name: self.agents[name].act(seen) for name, seen in observations.items()}

    def talk(
        self, observations: Mapping[str, Observation], packets: Mapping[str, Sequence[Packet]]
    ) -> dict[str, Sequence[Packet]]:
        """Plays one exchange, and returns what `CoopEnv.exchange` takes.

        Args:
            observations: this round's, as `act` will get them.
            packets: the packets that have arrived, for each agent or `SERVER` who talks now.
        """
        if not self.agents:
            raise RuntimeError("Call reset before talk")
        sent = {}
        for name, arrived in packets.items():
            if name != SERVER:
                sent[name] = self.agents[name].talk(observations[name], arrived)
            elif self.server is not None:
                sent[name] = self.server.talk(arrived)
            elif arrived:
                raise ValueError(
                    f"agent_{arrived[0].sender} sent a packet to the server, but its class names "
                    "none; give it the attribute server = YourServer"
                )
        return sent

    def reports(self) -> dict[str, Mapping[str, Any]]:
        """Returns each agent's own `diagnostics()` by name, and the server's if it has any."""
        reports = {name: report_of(agent) for name, agent in self.agents.items()}
        if of_server := report_of(self.server):
            reports[SERVER] = of_server
        return reports

    def diagnostics(self) -> dict[str, float | None]:
        """Returns the mean of each value in the agents' own `diagnostics()`, and the server's.

        An agent whose value is absent, None, NaN or infinite is left out of the mean. If all are,
        the mean is None.
        """
        values: dict[str, list[float]] = {}
        for agent in self.agents.values():
            for name, value in checks.diagnostics(report_of(agent)).items():
                values.setdefault(name, []).extend([] if value is None else [value])
        self._counts = {name: len(each) for name, each in values.items()}
        means = {name: fmean(each) if each else None for name, each in values.items()}
        of_server = checks.diagnostics(report_of(self.server))
        if both := means.keys() & of_server.keys():
            raise ValueError(f"The agents and the server both report {min(both)!r}; rename one")
        return means | of_server

    def diagnostic_counts(self) -> dict[str, int]:
        """Returns how many agents had a value, for each mean of the last `diagnostics()`."""
        return dict(self._counts)

    def _unwrapped(self) -> tuple[Any, dict[str, Any]]:
        """Returns the class behind any `functools.partial`, and all the keywords that it gets."""
        kind, parameters = self.agent_class, self.parameters
        while isinstance(kind, partial):
            parameters = kind.keywords | parameters
            kind = kind.func
        return kind, parameters


def report_of(owner: object) -> Mapping[str, Any]:
    """Returns the `diagnostics()` of an agent, a server or a policy; empty if it has none."""
    ask = getattr(owner, "diagnostics", None)
    return ask() if callable(ask) else {}


def require_messaging(policy: object, briefing: Briefing) -> None:
    """Raises unless the task gives the policy the messaging that it needs."""
    needed = Messaging.needed_by(policy, briefing.num_arms, briefing.arm_dim)
    briefing.messaging.require(needed)
    if needed.mode in ("payload", "packets") and briefing.liars and not briefing.deceived:
        what = "payloads" if needed.mode == "payload" else "packets"
        raise UnsupportedTask(f"It needs {what}, which would get round the liars' false rewards")


def check_policy(policy: Policy) -> Policy:
    """Returns the policy, or raises a ValueError that says how to make one."""
    if isinstance(policy, type) or not (hasattr(policy, "reset") and hasattr(policy, "act")):
        raise ValueError(
            f"A policy is an object with reset and act; got {policy!r}. Call a policy's class, "
            "give an id to baselines.make, or wrap an agent's class in coopenv.PerAgent."
        )
    return policy
