"""One episode of a table: what each agent is offered in each round, and the disguise."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from coopenv.arrays import FloatArray, IndexArray, read_only
from coopenv.kernels import KernelFunction, as_kernel
from coopenv.problems.noise import Noise, NoisyInstance
from coopenv.problems.parts import distinct_draws
from coopenv.problems.protocol import DecisionSets, Facts
from coopenv.problems.table.cells import Cells

# A kernel is compared on this many points, under this many disguises.
_PROBE_SIZE, _TRIALS = 32, 4


@dataclass(eq=False)
class TableInstance(NoisyInstance):
    """At time t, node v's cells are the `sizes[t, v]` from `starts[t, v]` on.

    Attributes:
        timed: whether each round has the next time, and not the only one.
        unequal: whether the table has an agent with fewer than `num_arms` cells at some time.
    """

    facts: Facts
    noise: Noise
    cells: Cells
    starts: IndexArray
    sizes: IndexArray
    num_arms: int
    timed: bool
    unequal: bool
    rounds: int = 0

    def decision_sets(self, rng: np.random.Generator) -> DecisionSets:
        t = self._next_time() if self.timed else 0
        if self.facts.fixed_arms and not self.unequal:
            return self._whole_pool(t) if self.timed else self._unchanging_offer
        pool, arms, means = self.cells.pool, self.cells.arms, self.cells.means
        starts, sizes = self.starts[t], self.sizes[t]
        picks: IndexArray
        if self.facts.fixed_arms:
            picks = np.tile(np.arange(self.num_arms), (len(sizes), 1))
        else:
            picks = distinct_draws(np.maximum(sizes, self.num_arms), self.num_arms, rng)
        if not self.unequal:
            offered = starts[:, None] + picks
            return pool[arms[offered]], means[offered]
        # A short set comes in a random order, so the repeats that fill it favour no arm.
        sets = [starts[v] + own[own < sizes[v]] for v, own in enumerate(picks)]
        return [pool[arms[own]] for own in sets], [means[own] for own in sets]

    def _next_time(self) -> int:
        if self.rounds > len(self.starts):
            raise ValueError(f"The table's times end after {len(self.starts):,} rounds")
        self.rounds += 1
        # The last time comes twice, since an episode's last observation has arms that nobody plays.
        return min(self.rounds, len(self.starts)) - 1

    @cached_property
    def _unchanging_offer(self) -> DecisionSets:
        """The same read-only arrays in each round, which the env need not copy or check again."""
        return self._whole_pool(0)

    def _whole_pool(self, t: int) -> DecisionSets:
        pool = np.asarray(self.facts.arm_pool)
        means = self.cells.means[self.starts[t, :, None] + np.arange(self.num_arms)]
        return np.broadcast_to(pool, (len(means), *pool.shape)), read_only(means)


def disguised(points: FloatArray, rng: np.random.Generator) -> FloatArray:
    """Returns (n, d) points with their coordinates permuted and flipped in sign, all alike."""
    d = points.shape[1]
    signs = rng.choice(np.array([-1, 1], dtype=points.dtype), d)
    # Adding 0 turns -0.0, which would tell a flip, into 0.0.
    return np.asarray(points[:, rng.permutation(d)] * signs + 0)


def check_disguise(function: KernelFunction, points: FloatArray, name: str) -> None:
    """Refuses a kernel that a disguise would change, such as one with a scale for each axis."""
    kernel, rng = as_kernel(function), np.random.default_rng(0)
    probe = points[:: len(points) // _PROBE_SIZE + 1].astype(np.float64)
    plain = kernel(probe, probe)
    for _ in range(_TRIALS):
        hidden = disguised(probe, rng)
        if np.abs(kernel(hidden, hidden) - plain).max() > 1e-5 * np.abs(plain).max():
            raise ValueError(
                f"`disguise=True` reorders and flips the coordinates, which changes this {name}. "
                "Use a kernel of distances or inner products, and rescale the columns instead."
            )
