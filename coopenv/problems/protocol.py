"""What the environment asks of a problem. Any object of this shape will do."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol, TypeAlias, cast

import networkx as nx
import numpy as np

from coopenv import checks
from coopenv.arrays import FloatArray, IndexArray, is_frozen, read_only
from coopenv.kernels import RBF, Kernel, as_kernel
from coopenv.problems.precision import float32_arms

# K_z between two arrays of agent indices.
AgentKernel: TypeAlias = Callable[[IndexArray, IndexArray], FloatArray]
# A round's arms and their true means, as arrays or as lists with an entry for each agent.
DecisionSets: TypeAlias = tuple[FloatArray | list[FloatArray], FloatArray | list[FloatArray]]

DEFAULT_KERNEL = RBF(1.0)


@dataclass(frozen=True, kw_only=True, eq=False)
class Facts:
    """What a problem tells the agents before round 0. It holds nothing of F but a norm bound.

    Attributes:
        action_kernel: K_x between two arrays of arms.
        contexts: every z_v, (agents, p); None where hidden.
        similarity: K_z between two arrays of agent indices; None where hidden.
        arm_pool: the finite set that arms come from, (n, d) float32, or None.
        fixed_arms: whether every round offers the whole pool, in order.
        prior_mean: the centre of the rewards, in their own units.
        prior_scale: the spread of F about that centre.
        noise_scale: the noise's sub-Gaussian scale.
        norm_bound: a bound on the RKHS norm of (F - prior_mean) / prior_scale, or None.
    """

    action_kernel: Kernel = DEFAULT_KERNEL
    contexts: FloatArray | None = None
    similarity: AgentKernel | None = None
    arm_pool: FloatArray | None = None
    fixed_arms: bool = False
    prior_mean: float = 0.0
    prior_scale: float = 1.0
    noise_scale: float = 1.0
    norm_bound: float | None = None

    def __post_init__(self) -> None:
        checks.number("prior_mean", self.prior_mean)
        checks.number("prior_scale", self.prior_scale, above=0)
        checks.number("noise_scale", self.noise_scale, at_least=0)
        if self.norm_bound is not None:
            checks.number("norm_bound", self.norm_bound, at_least=0)
        if self.fixed_arms and self.arm_pool is None:
            raise ValueError("fixed_arms needs an arm_pool")
        kernel = as_kernel(self.action_kernel, name="action_kernel")
        object.__setattr__(self, "action_kernel", kernel)
        if self.contexts is not None:
            contexts = checks.finite_array("contexts", self.contexts, ndim=2)
            object.__setattr__(self, "contexts", read_only(contexts))
        if self.arm_pool is not None:
            object.__setattr__(self, "arm_pool", _shared_pool(self.arm_pool))


def _shared_pool(pool: Any) -> FloatArray:
    """Returns the pool as read-only float32, with no copy if it is so already."""
    ready = is_frozen(pool) and pool.dtype == np.float32 and pool.ndim == 2 and pool.size
    if ready and np.isfinite(pool).all():
        return cast(FloatArray, pool)
    return read_only(float32_arms(checks.finite_array("arm_pool", pool, ndim=2)))


class Instance(Protocol):
    """One draw of a problem, for agents in the graph's node order.

    These members are optional:

    - `optimum`, (agents,), has the values to measure regret against.
    - `bernoulli` is True if the rewards are 0 or 1.
    - `outcome(arms, rng)` replaces `rewards` where agents affect one another, as with collisions
      or a global objective. It takes every agent's arm index, with -1 for a sleeper, and returns
      their rewards and their regrets, both (agents,). A sleeper gets no reward, but its regret
      counts, so the group's regret may be shared out in any way.
    - `metrics(episode, reports)` returns numbers by name, which are recorded beside the regret.
      It takes the `Episode` so far, and each agent's `diagnostics()` by its name.

    What its methods take from `rng` must not depend on any action, so that every policy meets
    the same draws.
    """

    @property
    def facts(self) -> Facts:
        """What the briefing tells."""

    def decision_sets(self, rng: np.random.Generator) -> DecisionSets:
        """Returns one round's arms, (agents, K, d) float32, and their true means, (agents, K).

        For unequal sets, it returns two lists in every round, with an agent's n arms, (n, d), and
        their means, (n,), for any n up to K. The env fills a short set by repeating it, so that
        its arm k is the list's arm k % n. An agent with no arm sleeps in that round.
        """

    def rewards(self, means: FloatArray, rng: np.random.Generator) -> FloatArray:
        """Returns the noisy rewards, (agents,), of played arms with these true means."""


class Problem(Protocol):
    """A family of reward functions.

    These members are optional:

    - `agents` lists the labels of the problem's own agents. `make` joins them in a complete graph
      if it is given neither a task nor a graph.
    - `max_rounds` is the length of a finite record. `for_horizon(rounds)` then returns the problem
      for episodes of that length.
    - `for_privacy(clip)` returns the problem to play under `privacy`, whose facts are not computed
      from its rewards. It is not called if `published` is True, as for the built-in tasks' data.
    """

    @property
    def num_arms(self) -> int:
        """K, the number of arms on offer to each agent in each round."""

    @property
    def arm_dim(self) -> int:
        """d, the length of an arm's vector."""

    def draw(self, graph: nx.Graph, rng: np.random.Generator) -> Instance:
        """Returns an instance, or raises a ValueError if the graph does not fit."""
