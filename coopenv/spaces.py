"""Observations: how they are cut from whole-network arrays, flattened and read."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from coopenv.arrays import LARGE_BYTES, FloatArray
from coopenv.network.delivery import Inboxes, InboxLayout

Observation: TypeAlias = Mapping[str, NDArray[Any]]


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
    arms = np.asarray(observation["msg_x"]).take(rows, axis=0)
    t = np.asarray(observation["msg_round"]).tolist()
    sender = np.asarray(observation["msg_sender"]).tolist()
    y = np.asarray(observation["msg_y"]).tolist()
    return [
        Message(int(t[row]), int(sender[row]), arms[i], float(y[row]))
        for i, row in enumerate(rows.tolist())
    ]


def floats(*shape: int) -> spaces.Box:
    """Returns an unbounded float32 Box."""
    return spaces.Box(-np.inf, np.inf, shape, np.float32)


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
