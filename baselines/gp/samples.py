"""The samples that agents learn from, and the matching of equal rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from coopenv import FloatArray, IndexArray

# Repeats are merged within spans of time. The latest has this many rounds, and each before it
# is twice as long.
_LATEST_SPAN = 6


@dataclass(frozen=True, eq=False)
class Samples:
    """n rewards, with the arm, the agent and the round of each.

    `samples[rows]` selects by a slice, a mask or indices, and `len(samples)` is n. A `refit` hook
    gets its samples in order of round, and then of sender.

    Attributes:
        x: the arms, (n, d).
        y: the rewards in the prior's units, (reward - prior_mean) / prior_scale, (n,).
        sender: the index of the agent that got each, (n,).
        round: when each was played, (n,).
        weight: (n,), and as a rule ones. A sample of weight w has 1 / w of its sender's noise
            variance, as the mean of w repeats has.
    """

    x: FloatArray
    y: FloatArray
    sender: IndexArray
    round: IndexArray
    weight: FloatArray

    @staticmethod
    def at(arms: FloatArray, agents: IndexArray, round: int) -> "Samples":
        """Returns the points at which m agents ask for F, given their arms (m, K, d); y is 0."""
        m, K, d = arms.shape
        x = arms.reshape(m * K, d).astype(np.float64)
        return Samples(x, np.zeros(m * K), agents.repeat(K), np.full(m * K, round), np.ones(m * K))

    @staticmethod
    def empty(arm_dim: int) -> "Samples":
        """Returns no samples."""
        numbers, indices = np.empty(0), np.empty(0, dtype=np.intp)
        return Samples(np.empty((0, arm_dim)), numbers, indices, indices, numbers)

    @staticmethod
    def join(parts: Sequence["Samples"]) -> "Samples":
        """Returns the samples of one or more parts, end to end and in new arrays."""
        return Samples(
            np.concatenate([part.x for part in parts]),
            np.concatenate([part.y for part in parts]),
            np.concatenate([part.sender for part in parts]),
            np.concatenate([part.round for part in parts]),
            np.concatenate([part.weight for part in parts]),
        )

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: Any) -> "Samples":
        if isinstance(rows, int | np.integer):
            rows = [rows]
        return Samples(
            self.x[rows], self.y[rows], self.sender[rows], self.round[rows], self.weight[rows]
        )

    def __repr__(self) -> str:
        if not len(self):
            return "Samples(none)"
        senders = len(np.unique(self.sender))
        rounds = f"{self.round.min()}-{self.round.max()}"
        return f"Samples({len(self)} from {senders} senders, rounds {rounds})"

    def in_order(self) -> "Samples":
        """Returns a copy by round and then by sender, whatever order they arrived in."""
        return self[np.lexsort((self.y, self.sender, self.round))]

    def merged(self, change_points: Sequence[int] = ()) -> "Samples":
        """Returns one sample for each sender's repeats of an arm, which makes a fit cheaper.

        It has their mean reward, their mean round and their total weight. Only repeats that are
        close in time are merged, so that drift still shows, and none across a change point.
        """
        age = self.round.max(initial=0) + 0.5 - self.round
        span = np.log2(1 + age / _LATEST_SPAN) // 1
        epoch = np.searchsorted(change_points, self.round, side="right")
        first, kind, count = repeats(np.column_stack([self.sender, span, epoch, self.x]))
        if len(first) == len(self):
            return self
        weight = np.bincount(kind, self.weight)
        y = np.bincount(kind, self.weight * self.y) / weight
        round = np.bincount(kind, self.round) / count
        merged = Samples(self.x[first], y, self.sender[first], round, weight)  # type: ignore[arg-type]
        return merged[np.lexsort((first, round))]

    def thinned(self, size: int = 320) -> "Samples":
        """Returns at most `size` of them, since a fit's cost grows with the cube of their number.

        Most are from the start, where poor arms were tried, and from the end, where changes show.
        """
        if len(self) <= size:
            return self
        skipped = (len(self) - size) * np.sin(np.linspace(0, np.pi / 2, size)) ** 2
        return self[np.arange(size) + np.rint(skipped).astype(np.intp)]


def repeats(rows: ArrayLike) -> tuple[IndexArray, IndexArray, IndexArray]:
    """Sorts a matrix's rows into kinds of equal rows, numbered in order of first appearance.

    Returns:
        The first row of each kind, each row's kind, and how many rows each kind has.
    """
    table = np.add(rows, 0.0, dtype=np.float64, order="C")  # The sum turns -0.0 into 0.0.
    keys = table.view(f"V{8 * table.shape[1]}").ravel().tolist()
    seen: dict[bytes, int] = {}
    first_equal = np.array([seen.setdefault(key, i) for i, key in enumerate(keys)], dtype=np.intp)
    first = np.fromiter(seen.values(), dtype=np.intp)
    kind = first.searchsorted(first_equal)
    return first, kind, np.bincount(kind)


def find_rows(table: FloatArray, rows: FloatArray) -> IndexArray:
    """Returns for each of `rows` the first equal row of `table`, or -1 if there is none."""
    first, kind, _ = repeats(np.concatenate([table, rows]))
    found = first[kind[len(table) :]]
    return np.where(found < len(table), found, -1)
