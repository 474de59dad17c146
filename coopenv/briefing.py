"""All that a policy may know before round 0."""

import textwrap
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from coopenv.arrays import FloatArray
from coopenv.conditions import Conditions
from coopenv.network.messaging import Messaging
from coopenv.network.neighbourhoods import Network
from coopenv.problems.protocol import Facts


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Briefing(Facts, Conditions):
    """The problem's `Facts` (kernels, contexts, units), and the sizes and rules of the episode.

    It also has the channels' settings: `jitter`, `budget`, `liars`, `attack`, `deceived`,
    `activity`, `may_sleep`, `privacy`, `clip`, `server` and `exchanges`. Under privacy,
    `noise_scale` includes the noise that it adds.

    Attributes:
        agents: the agents' names; an agent's index is its place here.
        num_arms: K, the arms on offer each round.
        arm_dim: d, the length of an arm's vector.
        horizon: T, the number of rounds.
        network: the graph, gamma, neighbourhoods and delays.
        messaging: what agents may choose about their messages.
        shared_seed: a seed that all agents and the server have, for draws that they make in common.
            It differs between episodes, and tells nothing of the env's draws.
    """

    agents: tuple[str, ...]
    num_arms: int
    arm_dim: int
    horizon: int
    network: Network
    messaging: Messaging
    shared_seed: int = 0

    def __repr__(self) -> str:
        sizes = f"{len(self.agents)} agents, {self.num_arms} arms of {self.arm_dim} numbers"
        told = [
            f"gamma={self.network.gamma}",
            f"K_x={_short(self.action_kernel)}",
            f"K_z {'hidden' if self.similarity is None else 'told'}",
            f"noise_scale={self.noise_scale:.3g}",
            *settings(self, self.network, self.messaging),
        ]
        return f"<Briefing: {sizes}, {self.horizon} rounds, {', '.join(told)}>"

    def action(self, arm: int, *, send: bool = True, payload: FloatArray | None = None) -> Any:
        """Returns the action, in this env's form, that plays `arm` and sends what is asked."""
        if payload is not None:
            self.messaging.require(Messaging("payload", np.size(payload)))
        if self.messaging.mode == "payload":
            silence = np.zeros(self.messaging.payload_size)
            return {
                "arm": arm,
                "send": int(send),
                "send_payload": int(payload is not None),
                "payload": np.array(silence if payload is None else payload, dtype=np.float32),
            }
        if self.messaging.mode == "optional":
            return np.array([arm, send])
        if not send and self.messaging.mode == "always":
            self.messaging.require(Messaging("optional"))
        return arm

    def actions(
        self,
        arms: ArrayLike,
        send: ArrayLike = True,
        payload: ArrayLike | None = None,
        send_payload: ArrayLike | None = None,
    ) -> Any:
        """Returns all agents' actions for `step_stacked`: those of `action`, with an agent axis.

        Args:
            arms: (M,), the arm that each agent plays.
            send: whether to send the sample, for all agents or for each.
            payload: (M, payload_size), or None.
            send_payload: whether to send it, for all or for each; by default, if there is one.
        """
        arms = np.asarray(arms)
        if payload is not None:
            self.messaging.require(Messaging("payload", np.atleast_1d(payload).shape[-1]))
        elif send_payload is not None and np.any(send_payload):
            raise ValueError("send_payload needs a payload")
        if self.messaging.mode in ("always", "packets"):
            if self.messaging.mode == "always" and not np.all(send):
                self.messaging.require(Messaging("optional"))
            return arms
        send = np.broadcast_to(send, arms.shape)
        if self.messaging.mode == "optional":
            return np.stack([arms, send], axis=-1)
        wish = payload is not None if send_payload is None else send_payload
        silence = np.zeros((*arms.shape, self.messaging.payload_size), dtype=np.float32)
        return {
            "arm": arms,
            "send": send.copy(),
            "send_payload": np.broadcast_to(wish, arms.shape).copy(),
            "payload": silence if payload is None else np.array(payload, dtype=np.float32),
        }


def settings(conditions: Conditions, network: Network, messaging: Messaging) -> list[str]:
    """Returns "name=value" for each option of messaging or a channel that is not the default."""
    chosen = {} if messaging == Messaging() else messaging.options()
    if network.link_failure:
        chosen["link_failure"] = network.link_failure
    for option in fields(Conditions):
        value, default = (getattr(of, option.name) for of in (conditions, Conditions))
        if option.name != "may_sleep" and not np.array_equal(value, default):
            chosen[option.name] = value
    return [f"{name}={_short(value)}" for name, value in chosen.items()]


def _short(value: Any) -> str:
    """Returns a function's name, or the start of anything else's repr."""
    return textwrap.shorten(getattr(value, "__name__", None) or repr(value), 40, placeholder=" ...")
