"""A problem made of the user's own F(x, z) and decision sets."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import networkx as nx
import numpy as np

from coopenv import checks
from coopenv.arrays import FloatArray
from coopenv.kernels import RBF
from coopenv.problems.base import ProblemWithPrior, context_rows
from coopenv.problems.matching import check_size
from coopenv.problems.noise import Noise, NoiseOption, can_take
from coopenv.problems.precision import float32_arms

# An optimum quoted to four digits may fall short of the true one by this share.
_OPTIMUM_TOLERANCE = 5e-4


@dataclass(eq=False, repr=False)
class FunctionProblem(ProblemWithPrior):
    """Rewards from a given function.

    The standard `pickle` can copy the env only if `F` and `arms` are module-level functions.

    Args:
        F: the mean reward `F(x, z)` of one arm x (d,) for one context z (p,). If it needs a
            third argument, that is the round, from 0 up to and including the horizon.
        contexts: every agent's z, (agents, p), in the graph's node order.
        arms: a fixed (K, d) array; or a function that draws one agent's (K, d) decision set, as
            `arms(rng)` or `arms(rng, agent_index)`.
        vectorised: whether F takes rows of arms (n, d) and contexts (n, p), and returns (n,).
        noise: the standard deviation of Gaussian noise, one for each agent, a `SensorNoise`,
            "bernoulli", or a function `noise(rng, n)`.
        action_kernel: K_x; by default `RBF(1.0)`.
        context_kernel: K_z between contexts; by default `RBF(1.0)`.
        hide_contexts: whether to keep z and K_z from the agents.
        prior_mean: by default 0, or 0.5 for Bernoulli rewards.
        prior_scale: by default 1, or 0.5 for Bernoulli rewards.
        noise_scale: what agents are told of the noise; by default, the truth.
        norm_bound: a bound on F's RKHS norm in prior units, if one is known.
        told_kernel: a K_x to tell agents in place of `action_kernel`; no norm bound is then told.
        optimum: F's greatest value anywhere: one number, one for each agent, or `optimum(z)`.
            Regret is then measured against it, and not against the best arm on offer. It is the
            same in every round. An arm that beats it raises a ValueError, unless the excess is
            under 0.05% of the optimum or of `prior_scale`, as it may be for a rounded figure.
    """

    F: Callable[..., Any]
    _: KW_ONLY
    contexts: Any
    arms: Any
    vectorised: bool = False
    noise: NoiseOption = 0.2
    optimum: Any = None

    def __post_init__(self) -> None:
        if not (callable(self.F) and (can_take(self.F, 2) or can_take(self.F, 3))):
            raise ValueError(f"F must be a function F(x, z) or F(x, z, round); got {self.F!r}")
        self._takes_round = not can_take(self.F, 2)
        self._takes_agent = callable(self.arms) and not can_take(self.arms, 1)
        checks.flag("vectorised", self.vectorised)
        self.contexts = context_rows(self.contexts)
        self.agents = range(len(self.contexts))
        if self.optimum is not None:
            self.optimum = _optimum_by_agent(self.optimum, self.contexts)

        rng = np.random.default_rng(0)
        first = self._draw_arms(0, rng)
        self.num_arms, self.arm_dim = first.shape
        fixed = not callable(self.arms)
        sets = [first] if fixed else [self._draw_arms(0, rng) for _ in range(8)]
        arms = float32_arms(np.concatenate(sets))
        pool = arms if fixed else None
        noise = Noise(self.noise)
        self._set_defaults(noise, arms, action_kernel=RBF(), arm_pool=pool, fixed_arms=fixed)
        self._start(self._facts(), noise)

    def draw(self, graph: nx.Graph, rng: np.random.Generator) -> Self:
        """Returns the problem at round 0: F and z are given, so only faulty agents are drawn."""
        check_size(graph, len(self.agents))
        agents = np.arange(len(graph))
        return self._instance(agents, self.contexts, self.context_kernel or RBF(), rng)

    def decision_sets(self, rng: np.random.Generator) -> tuple[FloatArray, FloatArray]:
        """Returns one round's arms and F's values at them."""
        arms = self._offer(rng)
        x = arms.astype(np.float64, order="C").reshape(-1, self.arm_dim)
        z = np.repeat(self.contexts, self.num_arms, axis=0)
        t = [self._round] if self._takes_round else []
        if self.vectorised:
            values = self.F(x, z, *t)
        else:
            values = [self.F(arm, context, *t) for arm, context in zip(x, z, strict=True)]
        try:
            means = np.asarray(values, dtype=np.float64)
        except (TypeError, ValueError) as error:
            raise ValueError(f"F must return one number an arm: {error}") from None
        if means.size != len(x):
            raise ValueError(f"F must return one number an arm; got {means.size} for {len(x)} arms")
        means = means.reshape(-1, self.num_arms)
        self._noise.check(means)
        if self.optimum is not None:
            self._check_optimum(arms, means)
        self._round += 1
        return arms, means

    def _offer(self, rng: np.random.Generator) -> FloatArray:
        shape = (self.num_arms, self.arm_dim)
        if self.facts.arm_pool is not None:
            return np.broadcast_to(self.facts.arm_pool, (len(self.agents), *shape))
        sets = [self._draw_arms(v, rng) for v in self.agents]
        for arms in sets:
            if arms.shape != shape:
                raise ValueError(f"arms must always return shape {shape}; got {arms.shape}")
        return np.stack(sets).astype(np.float32)

    def _check_optimum(self, arms: FloatArray, means: FloatArray) -> None:
        slack = _OPTIMUM_TOLERANCE * np.maximum(np.abs(self.optimum), self.facts.prior_scale)
        better = means > (self.optimum + slack)[:, None]
        if better.any():
            v, k = np.argwhere(better)[0]
            raise ValueError(
                f"F is {means[v, k]:g} for agent_{v} at the arm {arms[v, k]}, which is above its "
                f"optimum, {self.optimum[v]:g}. F is maximised: negate a function to be minimised, "
                "and its optimum too."
            )

    def _draw_arms(self, v: int, rng: np.random.Generator) -> FloatArray:
        arms = self.arms
        if callable(arms):
            arms = arms(rng, v) if self._takes_agent else arms(rng)
        return checks.finite_array("arms", arms, ndim=2)


def _optimum_by_agent(optimum: Any, contexts: FloatArray) -> FloatArray:
    if callable(optimum):
        if not can_take(optimum, 1):
            raise ValueError(f"A function for optimum is called as optimum(z); got {optimum!r}")
        optimum = np.ravel([optimum(z.copy()) for z in contexts])
    elif np.ndim(optimum) == 0:
        optimum = np.full(len(contexts), checks.number("optimum", optimum))
    values = checks.finite_array("optimum", optimum, ndim=1)
    if len(values) != len(contexts):
        raise ValueError(
            f"optimum must be one number, or one for each of the {len(contexts)} agents; "
            f"got {len(values)}"
        )
    return values
