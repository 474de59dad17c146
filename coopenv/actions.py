"""Actions: their spaces, and how a round's actions are stacked into arrays and checked."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from coopenv import checks
from coopenv.arrays import LARGEST_FLOAT32, BoolArray, FloatArray, IndexArray, as_array, read_only
from coopenv.network.messaging import Messaging
from coopenv.spaces import floats

_PAYLOAD_KEYS = {"arm", "send", "send_payload", "payload"}


class Actions(NamedTuple):
    """One round's checked actions. Each array has a row for each agent."""

    arms: IndexArray
    send: BoolArray
    send_payload: BoolArray
    payload: FloatArray


def action_space(num_arms: int, messaging: Messaging) -> spaces.Space[Any]:
    """Returns a new action space for one agent."""
    if messaging.mode == "optional":
        return spaces.MultiDiscrete([num_arms, 2])
    if messaging.mode == "payload":
        return spaces.Dict(
            arm=spaces.Discrete(num_arms),
            payload=floats(messaging.payload_size),
            send=spaces.Discrete(2),
            send_payload=spaces.Discrete(2),
        )
    return spaces.Discrete(num_arms)


def stack_actions(actions: Mapping[str, Any], agents: Sequence[str], messaging: Messaging) -> Any:
    """Returns actions that are keyed by agent in the form that `step_stacked` takes."""
    given = _in_order(actions, agents)
    if messaging.mode == "optional":
        return _stack("the pair (arm, send)", given, agents, (2,))
    if messaging.mode != "payload":
        return _stack("arm", given, agents, ())
    for agent, action in zip(agents, given, strict=True):
        if not isinstance(action, Mapping) or action.keys() != _PAYLOAD_KEYS:
            raise ValueError(
                f"With messaging='payload' an action is a dict of {sorted(_PAYLOAD_KEYS)}; {agent} "
                f"gave {action!r}. briefing.action(arm) builds one."
            )
    stacked = {}
    for key in sorted(_PAYLOAD_KEYS):
        shape = (messaging.payload_size,) if key == "payload" else ()
        stacked[key] = _stack(key, [action[key] for action in given], agents, shape)
    return stacked


def check_actions(
    stacked: Any, agents: Sequence[str], num_arms: int, messaging: Messaging
) -> Actions:
    """Returns the stacked actions, or raises a ValueError that names the agent and the cause."""
    count = len(agents)
    send, send_payload, payload = _unchosen(count, messaging.mode)
    if messaging.mode == "optional":
        arms, wishes = _numbers("actions", stacked, count, 2).T
        send = _indices("send", wishes, agents, 2) == 1
    elif messaging.mode == "payload":
        if not isinstance(stacked, Mapping) or stacked.keys() != _PAYLOAD_KEYS:
            raise ValueError(
                f"With messaging='payload' stacked actions are a dict of {sorted(_PAYLOAD_KEYS)}. "
                "briefing.actions(arms) builds one."
            )
        arms = _numbers("arm", stacked["arm"], count)
        send, send_payload = (
            _indices(key, _numbers(key, stacked[key], count), agents, 2) == 1
            for key in ("send", "send_payload")
        )
        payload = _numbers("payload", stacked["payload"], count, messaging.payload_size)
        if not (fits := np.abs(payload.astype(np.float64)) <= LARGEST_FLOAT32).all():
            agent = agents[int(fits.all(axis=1).argmin())]
            raise ValueError(f"The payload of {agent} must be finite, and fit in float32")
        payload = payload.astype(np.float32)
    else:
        arms = _numbers("actions", stacked, count)
    return Actions(_indices("arm", arms, agents, num_arms), send, send_payload, payload)


@lru_cache(maxsize=4)
def _unchosen(count: int, mode: str) -> tuple[BoolArray, BoolArray, FloatArray]:
    """Returns `send`, `send_payload` and `payload` for agents that have no say in them."""
    send, nobody = np.full(count, mode == "always"), np.zeros(count, dtype=bool)
    return read_only(send), read_only(nobody), np.zeros((count, 0), dtype=np.float32)


def _in_order(actions: Mapping[str, Any], agents: Sequence[str]) -> list[Any]:
    if not isinstance(actions, Mapping):
        raise ValueError(f"Actions must be a dict keyed by agent; got {type(actions).__name__}")
    if tuple(actions) == agents:
        return list(actions.values())
    for name in actions.keys() - set(agents):
        checks.known("agent in the actions", name, agents)
    if missing := [agent for agent in agents if agent not in actions]:
        more = f" and {len(missing) - 5} more" if len(missing) > 5 else ""
        raise ValueError(f"Missing action for {', '.join(missing[:5])}{more}")
    return [actions[agent] for agent in agents]


def _stack(
    name: str, values: list[Any], agents: Sequence[str], shape: tuple[int, ...]
) -> NDArray[Any]:
    """Returns one value from each agent as an array, or names the agent whose value is amiss."""
    stack = as_array(values)
    kinds = "iuf" if name == "arm" else "iufb"
    # NumPy would take one agent's True, among the others' numbers, for arm 1.
    has_bool = name == "arm" and not {bool, np.bool_}.isdisjoint(map(type, values))
    if stack.shape[1:] == shape and stack.dtype.kind in kinds and not has_bool:
        return stack
    rows = [_as_row(value, shape) for value in values]
    for agent, value, row in zip(agents, values, rows, strict=True):
        if row.shape != shape or row.dtype.kind not in kinds:
            form = f"numbers of shape {shape}" if shape else "one number"
            raise ValueError(
                f"Bad action from {agent}: {name} must be {form}; got {value!r:.80}. "
                "briefing.action(arm) builds an action for make's messaging option."
            )
    return np.array(rows)


def _as_row(value: Any, shape: tuple[int, ...]) -> NDArray[Any]:
    """Returns one agent's value as an array. RL libraries give a number as an array of size 1."""
    if shape and isinstance(value, tuple | list):
        return as_array([_as_row(part, ()) for part in value])
    row = as_array(value)
    return row.reshape(()) if not shape and row.size == 1 and hasattr(value, "shape") else row


def _numbers(name: str, value: Any, *shape: int) -> NDArray[Any]:
    array = as_array(value)
    if array.shape != shape or array.dtype.kind not in "iufb":
        got = "a dict" if isinstance(value, Mapping) else f"{array.dtype} of shape {array.shape}"
        raise ValueError(
            f"Stacked {name} must be numbers of shape {shape}, with a row for each agent; "
            f"got {got}. briefing.actions(arms) builds stacked actions."
        )
    return array


def _indices(name: str, values: NDArray[Any], agents: Sequence[str], bound: int) -> IndexArray:
    """Returns the values as whole numbers below `bound`."""
    valid = (values >= 0) & (values < bound)
    if values.dtype.kind == "f":
        valid &= values == np.floor(values)
    elif values.dtype.kind == "b" and name == "arm":
        raise ValueError(f"Arms must be whole numbers from 0 to {bound - 1}; got booleans")
    if np.count_nonzero(valid) < len(values):
        v = int(valid.argmin())
        value = values[v].item()
        problem = "is out of range" if value % 1 == 0 else "is not a whole number"
        raise ValueError(
            f"Bad action from {agents[v]}: {name} {value!r} {problem}; "
            f"it must be an integer from 0 to {bound - 1}"
        )
    return values.astype(np.intp)
