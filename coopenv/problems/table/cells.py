"""From a table's rows to arrays: the pool of arms, the mean rewards, and the contexts."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from coopenv import checks
from coopenv.arrays import LARGEST_FLOAT32, FloatArray, IndexArray
from coopenv.io.tables import Records
from coopenv.problems.precision import float32_arms

# Distinct rows times coordinates, after one-hot encoding: 400 MB in float32.
MAX_ENCODED_CELLS = 100_000_000
# A draw holds a count and a start for each time and agent, twice.
_BYTES_PER_TIME_AND_AGENT = 32
USUAL_NUM_ARMS = 8
_ROUND_THE_TIMES = (
    "Round the times to a period in which each agent has several rows, as with `period='1h'`."
)


@dataclass(frozen=True, eq=False)
class Cells:
    """F, as one cell for each measured (time, agent, arm), sorted in that order.

    Attributes:
        pool: the distinct arms, (n, d) float32.
        slots: each cell's (time, agent) pair, numbered time by time.
        arms: each cell's row of the pool.
        means: each cell's mean reward.
        counts: how many measurements each cell has.
        squares: their summed squared distances from the cell's mean.
        sizes: how many cells there are at each time for each agent, (times, agents). A table
            without times has one.
    """

    pool: FloatArray
    slots: IndexArray
    arms: IndexArray
    means: FloatArray
    counts: IndexArray
    squares: FloatArray
    sizes: IndexArray

    @classmethod
    def of(cls, records: Records, *, scale: bool) -> Self:
        """Averages the measurements of each (time, agent, arm)."""
        shape = (len(records.times), len(records.agents))
        checks.fits_in_memory(
            f"{shape[0]:,} times of {shape[1]:,} agents",
            _BYTES_PER_TIME_AND_AGENT * shape[0] * shape[1],
            remedy="Choose a longer `period`.",
        )
        pool, arm = encode(records.features, scale=scale)
        pool.flags.writeable = False  # So every draw and briefing shares it.
        keys = records.slots * len(pool) + arm
        rewards = records.rewards.to_numpy()
        # The rewards are sorted too, so that no sum's last bit depends on the order of the rows.
        order = np.lexsort((rewards, keys))
        rewards = rewards[order]
        keys, starts, counts = np.unique(keys[order], return_index=True, return_counts=True)
        # Summing offsets from a cell's least reward leaves equal measurements exactly as they are.
        offsets = rewards - np.repeat(rewards[starts], counts)
        means = rewards[starts] + np.add.reduceat(offsets, starts) / counts
        squares = np.add.reduceat(np.square(rewards - np.repeat(means, counts)), starts)
        slots, arms = np.divmod(keys, len(pool))
        sizes = np.bincount(slots, minlength=shape[0] * shape[1]).reshape(shape)
        return cls(pool, slots, arms, means, counts, squares, sizes)


def encode(features: Sequence[Any], *, scale: bool) -> tuple[FloatArray, IndexArray]:
    """Returns the distinct rows as float32 vectors, sorted, and which of them each row is.

    Categories become one-hot. With `scale`, numbers get mean 0 and standard deviation 1 over the
    distinct rows, so that repeating a measurement moves no arm.
    """
    rows, which = _distinct(features)
    for j, feature in enumerate(features):
        values = rows[:, j]
        if (largest := np.abs(values).max()) > LARGEST_FLOAT32:
            raise ValueError(f"The column {feature.name!r} holds {largest:g}, which is too large")
        if scale and not is_text(feature):
            # A constant's spread can be a rounding error, which must not be scaled up.
            rows[:, j] = (values - values.mean()) / values.std() if np.ptp(values) else 0
    # The few numbers that float32 cannot tell apart are one arm, since no policy could either.
    rows, merged = _distinct(list(float32_arms(rows, [feature.name for feature in features]).T))
    if len(rows) < len(merged):
        warnings.warn(
            f"{len(merged):,} distinct rows became {len(rows):,}, as they agree to float32's seven "
            "digits. If they are meant to differ, take a column's logarithm or rank.",
            stacklevel=2,
        )

    widths = [len(coordinate_names([feature])) for feature in features]
    if len(rows) * sum(widths) > MAX_ENCODED_CELLS:
        raise ValueError(
            f"{len(rows):,} distinct rows of {sum(widths):,} coordinates are past the limit of "
            f"{MAX_ENCODED_CELLS:,} numbers. The widest column is "
            f"{features[int(np.argmax(widths))].name!r}, with {max(widths):,}; leave it out."
        )
    vectors = np.zeros((len(rows), sum(widths)), dtype=np.float32)
    for feature, values, start in zip(features, rows.T, np.cumsum(widths) - widths, strict=True):
        if is_text(feature):
            vectors[np.arange(len(rows)), start + values.astype(np.intp)] = 1.0
        else:
            vectors[:, start] = values
    return vectors, merged[which]


def coordinate_names(features: Sequence[Any]) -> tuple[str, ...]:
    """Returns what each coordinate of `encode`'s vectors stands for."""
    names = []
    for feature in features:
        if is_text(feature):
            names += [f"{feature.name}={category}" for category in feature.cat.categories]
        else:
            names.append(feature.name)
    return tuple(names)


def num_arms_to_offer(asked: int | None, cells: Cells, records: Records) -> int:
    """Returns K, as asked or by default, or raises a ValueError if agents have no choice."""
    sizes = cells.sizes[cells.sizes > 0]
    if asked is not None:
        if checks.whole_number("num_arms", asked, at_least=1) > sizes.max():
            raise ValueError(
                f"`num_arms` is {asked}, but no agent has more than {sizes.max()} arms"
            )
        return int(asked)
    if records.time is not None:
        if np.median(sizes) == 1:
            raise ValueError(
                f"Agents mostly have only one arm at a time of the column {records.time.name!r}, "
                f"so they would have no choice. {_ROUND_THE_TIMES}"
            )
        return min(USUAL_NUM_ARMS, int(sizes.max()))
    if sizes.min() == 1:
        name = records.agents[sizes.argmin()]
        raise ValueError(
            f"The agent {name!r} ({records.where(name)}) has only one arm, so it has no choice. "
            "Check its name and the features. Leave out such agents with `min_arms=2`, or keep "
            "them by stating `num_arms`."
        )
    return min(USUAL_NUM_ARMS, int(sizes.min()))


def check_common_times(records: Records) -> None:
    """Refuses a log in which each agent has stamps of its own, so that they would take turns."""
    num_agents = len(records.agents)
    time = np.unique(records.slots) // num_agents  # Once for each agent that has a row then.
    # Agents that came and went at different times are seldom together too, but have few gaps.
    by_agent = records.time.cat.codes.astype(np.intp).groupby(values_of(records.agent))
    spans = (by_agent.max() - by_agent.min() + 1).sum()
    others_present = np.bincount(time)[time].mean() - 1
    if len(time) < 0.6 * spans and others_present < 0.1 * (num_agents - 1):
        raise ValueError(
            f"The column {records.time.name!r} has {len(records.times):,} different times, and on "
            f"average only {len(time) / len(records.times):.2g} of the {num_agents:,} agents have "
            f"a row at one of them. {_ROUND_THE_TIMES}"
        )


def is_text(column: Any) -> bool:
    """Returns whether a column holds categories, and not numbers."""
    return hasattr(column, "cat")


def values_of(column: Any) -> Any:
    """Returns a column's numbers, or the positions of its categories."""
    return column.cat.codes.to_numpy(np.intp) if is_text(column) else np.asarray(column)


def row_groups(columns: Sequence[Any]) -> IndexArray:
    """Returns a number for each row, from 0 on, which equal rows share."""
    return _distinct(columns)[1]


def _distinct(columns: Sequence[Any]) -> tuple[FloatArray, IndexArray]:
    """Does as `np.unique` on the rows, with its inverse, by a sort that is many times faster."""
    rows = np.column_stack([values_of(column) for column in columns])
    order = np.lexsort(rows.T[::-1])
    rows = rows[order].astype(np.float64) + 0.0  # Adding 0 turns -0.0 into 0.0.
    is_new = np.concatenate([[True], (rows[1:] != rows[:-1]).any(axis=1)])
    which = np.empty(len(rows), dtype=np.intp)
    which[order] = np.cumsum(is_new) - 1
    return rows[is_new], which
