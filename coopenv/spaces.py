"""Observations: their spaces, how they are cut from whole-network arrays, and how to read them."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from coopenv.arrays import LARGE_BYTES, FloatArray
from coopenv.conditions import Conditions
from coopenv.network.delivery import Inboxes, InboxLayout

Observation: TypeAlias = Mapping[str, NDArray[Any]]
_MESSAGE_KEYS = "msg_round", "msg_sender", "msg_x", "msg_y"


class Message(NamedTuple):
    """The paper's message <t, v, x, y>: in `round`, `sender` played the arm `x` and got `y`."""

    round: int
    sender: int
    x: FloatArray
    y: float


def messages(observation: Observation) -> list[Message]:
    """Returns the samples that arrive in this observation, in the order of its rows."""
    if not isinstance(observation, Mapping):
        raise ValueError("messages needs a Dict observation; make the env without flatten=True")
    if (mask := np.asarray(observation["msg_mask"])).ndim != 1:
        raise ValueError("messages takes one agent's observation, not a stack of them")
    (rows,) = mask.nonzero()
    t, sender, x, y = [np.asarray(observation[key]).take(rows, 0) for key in _MESSAGE_KEYS]
    columns = map(int, t.tolist()), map(int, sender.tolist()), x, map(float, y.tolist())
    return list(map(Message, *columns))


def floats(*shape: int) -> spaces.Box:
    """Returns an unbounded float32 Box."""
    return spaces.Box(-np.inf, np.inf, shape, np.float32)


def observation_space(
    *,
    num_agents: int,
    num_arms: int,
    arm_dim: int,
    context_dim: int,
    width: int,
    payload_size: int,
    conditions: Conditions,
) -> spaces.Dict:
    """Returns the space of an agent with `width` inbox rows. A size of 0 leaves a key out."""
    parts: dict[str, spaces.Space[Any]] = {
        "arms": floats(num_arms, arm_dim),
        "msg_x": floats(width, arm_dim),
        "msg_y": floats(width),
        "msg_sender": spaces.Box(0, max(1, num_agents - 1), (width,), np.int32),
        # Not the horizon, since `max_cycles` may be changed later. float32 holds this bound.
        "msg_round": spaces.Box(0, 2**30, (width,), np.int32),
        "msg_mask": spaces.Box(0, 1, (width,), np.int8),
    }
    if context_dim:
        parts["context"] = floats(context_dim)
    if payload_size:
        parts["msg_payload"] = floats(width, payload_size)
        parts["msg_payload_mask"] = spaces.Box(0, 1, (width,), np.int8)
    if conditions.budget is not None:
        parts["budget"] = spaces.Box(0, max(1, conditions.budget), (1,), np.int64)
    if conditions.may_sleep:
        parts["awake"] = spaces.Box(0, 1, (1,), np.int8)
    return spaces.Dict(dict(sorted(parts.items())))


def flat_space(space: spaces.Dict) -> spaces.Box:
    """Returns the float32 Box of a flattened observation."""
    return floats(spaces.flatdim(space))


def flatten(observation: Observation) -> FloatArray:
    """Returns the values end to end, in the keys' alphabetical order, as Gymnasium does."""
    parts = [observation[key].ravel() for key in sorted(observation)]
    return np.concatenate(parts, dtype=np.float32)


def flatten_stacked(observations: Observation) -> FloatArray:
    """Returns `flatten` of each agent's observation, (M, n)."""
    parts = [observations[key].reshape(len(observations[key]), -1) for key in sorted(observations)]
    return np.concatenate(parts, axis=1, dtype=np.float32)


def stack(
    own: dict[str, NDArray[Any]], inboxes: Inboxes, layout: InboxLayout
) -> dict[str, NDArray[Any]]:
    """Returns all observations as one dict of arrays.

    Args:
        own: arrays with one row an agent.
        inboxes: arrays with all agents' rows end to end. They get an agent axis if the layout pads
            them, and else `msg_start`, which says where each agent's begin.
        layout: which of those rows are whose.
    """
    if not layout.pad:
        return {**own, **inboxes, "msg_start": layout.starts * layout.blocks}
    shape = len(layout.widths), -1
    return own | {key: rows.reshape(*shape, *rows.shape[1:]) for key, rows in inboxes.items()}


def split_by_agent(stacked: Observation) -> list[dict[str, NDArray[Any]]]:
    """Cuts stacked observations into one for each agent, which is the reader's own to change.

    Only what all agents share, and would be large to copy for each, stays read-only.
    """
    columns: dict[str, Any] = {
        key: array if array.flags.writeable or array.nbytes > LARGE_BYTES else array.copy()
        for key, array in stacked.items()
    }
    if "msg_start" in columns:
        starts = columns.pop("msg_start").tolist()
        for key, rows in columns.items():
            if key.startswith("msg_"):
                columns[key] = [rows[start:stop] for start, stop in pairwise(starts)]
    # A key at a time is quicker than a new dict from the pairs for each agent.
    observations: list[dict[str, NDArray[Any]]] = [{} for _ in range(len(stacked["arms"]))]
    for key in sorted(columns):
        for observation, row in zip(observations, columns[key], strict=False):
            observation[key] = row
    return observations
