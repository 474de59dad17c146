"""Liars: agents whose rewards are false in every copy to another agent, or in their own too."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from coopenv.arrays import LARGEST_FLOAT32, FloatArray, IndexArray
from coopenv.network.channels import Deliveries

# attack(x, y, round, rng) returns the rewards to report. Each array has a row for each report.
Attack: TypeAlias = Callable[[FloatArray, FloatArray, IndexArray, np.random.Generator], FloatArray]


@dataclass(frozen=True)
class NamedAttack:
    """The attacks "flip", "sleeper" and "lure"."""

    name: str
    prior_mean: float
    prior_scale: float
    horizon: int

    def __call__(
        self, x: FloatArray, y: FloatArray, round: IndexArray, rng: np.random.Generator
    ) -> FloatArray:
        if self.name == "lure":
            return y + 3 * self.prior_scale * x[:, 0].astype(np.float64)
        start = self.horizon / 5 if self.name == "sleeper" else 0
        return np.where(round >= start, 2 * self.prior_mean - y, y)


@dataclass(frozen=True, eq=False)
class Liars:
    """The channel that changes the rewards which liars report. They forward others' truly.

    Attributes:
        attacks: each attack, after the agents who use it.
    """

    attacks: Sequence[tuple[IndexArray, Attack]]

    def __call__(self, deliveries: Deliveries, rng: np.random.Generator) -> None:
        deliveries.y = self.falsify(
            deliveries.sender, deliveries.x, deliveries.y, deliveries.round, rng
        )

    def falsify(
        self,
        sender: IndexArray,
        x: FloatArray,
        y: FloatArray,
        round: IndexArray,
        rng: np.random.Generator,
    ) -> FloatArray:
        """Returns the rewards y, with false ones in the rows whose sender is a liar."""
        y = y.copy()
        for liars, attack in self.attacks:
            rows = np.flatnonzero(np.isin(sender, liars))
            false = np.asarray(attack(x[rows], y[rows], round[rows], rng))
            well_formed = false.shape == rows.shape and false.dtype.kind in "iuf"
            if not (well_formed and np.abs(false).max(initial=0) <= LARGEST_FLOAT32):
                raise ValueError(
                    f"attack must return one number for each of the {len(rows)} rewards that it "
                    f"is given, with no NaN, and they must fit in float32; got {false!r}"
                )
            y[rows] = false
        return y
