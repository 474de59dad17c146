"""The options that change how the network behaves, checked once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from coopenv import checks
from coopenv.arrays import FloatArray, read_only
from coopenv.network.channels import Channel
from coopenv.network.liars import Attack

# schedule(round, rng) returns who is awake in that round, as a boolean for each agent.
Schedule: TypeAlias = Callable[[int, np.random.Generator], ArrayLike]
Activity: TypeAlias = float | Sequence[float] | FloatArray | Schedule
# A name, one function for all liars, or a class that makes one for each.
AttackOption: TypeAlias = str | Attack | type[Any]

_LARGEST_BUDGET = 2**62  # It is counted in int64.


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
        if given.budget > _LARGEST_BUDGET:
            raise ValueError(f"budget must be at most {_LARGEST_BUDGET:,}; None sets no limit")
    if given.activity is not None and not callable(given.activity):
        plain["activity"] = _probabilities(given.activity, num_agents)
    if given.privacy is not None:
        plain["privacy"] = checks.number("privacy", given.privacy, above=0)
    if given.clip is not None:
        if given.privacy is None:
            raise ValueError("clip is the range of a private reward, so it needs privacy=epsilon")
        plain["clip"] = _range(given.clip)
    return replace(given, **plain)


def checked_channels(option: Any) -> tuple[Channel, ...]:
    """Reads `make`'s option: None, a channel, or a list of them."""
    if option is None:
        return ()
    channels = tuple(option) if isinstance(option, list | tuple) else (option,)
    for channel in channels:
        if isinstance(channel, type) or not callable(channel):
            raise ValueError(
                "channel must be a function f(deliveries, rng), an object that can be called so, "
                f"or a list of them; got {channel!r}"
            )
    return channels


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
