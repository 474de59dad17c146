"""All that a policy may know before round 0, and the checks of the options that it is told."""

import math
import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from coopenv import checks
from coopenv.arrays import FloatArray, read_only
from coopenv.network.liars import Attack
from coopenv.network.messaging import Messaging
from coopenv.network.neighbourhoods import Network
from coopenv.network.privacy import randomiser
from coopenv.problems.checked import CheckedInstance
from coopenv.problems.protocol import Facts

# schedule(round, rng) returns who is awake in that round, as a boolean for each agent.
Schedule: TypeAlias = Callable[[int, np.random.Generator], ArrayLike]
Activity: TypeAlias = float | Sequence[float] | FloatArray | Schedule
# A name, one function for all liars, or a class that makes one for each.
AttackOption: TypeAlias = str | Attack | type[Any]

_LARGEST_COUNT = 2**62  # Budgets and delays are counted in int64.


@dataclass(frozen=True, kw_only=True, eq=False)
class Conditions:
    """What agents are told of the channels; never who lies, nor what a user's own channel does.

    Attributes:
        jitter: the most rounds by which a copy may be late.
        budget: the numbers that an agent may send in an episode, or None.
        liars: how many agents report false rewards.
        attack: how they lie, as a name, a function or a class; None if nobody does.
        deceived: whether the liars' own rewards are false too.
        activity: the probability of being awake, one for each agent, or a schedule; or None.
        may_sleep: whether an agent may sleep, by `activity` or because it is offered no arm.
        privacy: epsilon, if every reward is randomised; else None.
        clip: the range to which privacy clips rewards, or None if it does not.
        server: whether there is a server, to which agents may send packets.
        exchanges: the most exchanges of packets in a round.
    """

    jitter: int = 0
    budget: int | None = None
    liars: int = 0
    attack: AttackOption | None = None
    deceived: bool = False
    activity: Activity | None = None
    may_sleep: bool = False
    privacy: float | None = None
    clip: tuple[float, float] | None = None
    server: bool = False
    exchanges: int = 1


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


def checked_conditions(given: Conditions, num_agents: int) -> Conditions:
    """Returns the conditions in their plain form, or raises a ValueError."""
    liars = checks.whole_number("liars", given.liars)
    if liars > num_agents:
        raise ValueError(f"liars must be at most {num_agents}, the number of agents; got {liars}")
    attack = "flip" if given.attack is None else given.attack
    if not callable(attack):
        kind = "attack (or give a function attack(x, y, round, rng))"
        checks.known(kind, attack, ["flip", "sleeper", "lure"])
    plain: dict[str, Any] = {
        "jitter": checks.whole_number("jitter", given.jitter),
        "liars": liars,
        "attack": attack if liars else None,
        "deceived": checks.flag("deceived", given.deceived) and liars > 0,
        "server": checks.flag("server", given.server),
        "exchanges": checks.whole_number("exchanges", given.exchanges, at_least=1),
    }
    if given.budget is not None:
        plain["budget"] = checks.whole_number("budget", given.budget)
    for name in ("budget", "jitter"):
        if plain.get(name, 0) > _LARGEST_COUNT:
            raise ValueError(f"{name} must be at most {_LARGEST_COUNT:,}")
    if given.activity is not None and not callable(given.activity):
        plain["activity"] = _probabilities(given.activity, num_agents)
    if given.privacy is not None:
        plain["privacy"] = checks.number("privacy", given.privacy, above=0)
    if given.clip is not None:
        if given.privacy is None:
            raise ValueError("clip is the range of a private reward, so it needs privacy=epsilon")
        plain["clip"] = _range(given.clip)
    return replace(given, **plain)


def facts_and_conditions(instance: CheckedInstance, conditions: Conditions) -> dict[str, Any]:
    """Returns those fields of the briefing, with privacy's range and noise worked in."""
    facts = instance.facts
    told = {fact.name: getattr(facts, fact.name) for fact in fields(Facts)} | vars(conditions)
    if conditions.privacy is not None:
        usual = facts.prior_mean - 2 * facts.prior_scale, facts.prior_mean + 2 * facts.prior_scale
        told["clip"] = None if instance.bernoulli else conditions.clip or usual
        added = randomiser(conditions.privacy, told["clip"]).noise_scale
        told["noise_scale"] = math.hypot(facts.noise_scale, added)
    return told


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


def _probabilities(activity: Any, num_agents: int) -> float | FloatArray:
    if not isinstance(activity, list | tuple) and np.ndim(activity) == 0:
        return checks.number("activity", activity, at_least=0, at_most=1)
    if len(activity) != num_agents:
        raise ValueError(
            "activity must be a function (round, rng), a probability, or one for each of the "
            f"{num_agents} agents; got {len(activity)}"
        )
    each = [checks.number("activity", p, at_least=0, at_most=1) for p in activity]
    return read_only(np.array(each))


def _range(clip: Any) -> tuple[float, float]:
    if not isinstance(clip, list | tuple | np.ndarray) or np.shape(clip) != (2,):
        raise ValueError(f"clip must be a pair (low, high); got {clip!r}")
    low = checks.number("clip's low end", clip[0])
    return low, checks.number("clip's high end", clip[1], above=low)
