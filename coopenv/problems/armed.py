"""K-armed problems: a table of means, with arms encoded one-hot."""

import copy
from dataclasses import dataclass, replace
from typing import Any, Self

import networkx as nx
import numpy as np

from coopenv import checks
from coopenv.arrays import FloatArray, read_only
from coopenv.kernels import Delta, KernelFunction, Linear
from coopenv.problems.matching import check_size
from coopenv.problems.noise import Noise, NoiseOption, NoisyInstance
from coopenv.problems.parts import one_line
from coopenv.problems.prior import Prior, context_rows
from coopenv.problems.protocol import Facts, Instance

# The pool in float32, and a mask of it while it is checked.
_BYTES_PER_ONE_HOT_VALUE = 5


class ArmedProblem:
    """Every agent is offered the same K arms in every round.

    The arms are one-hot. All agents and rounds share one copy of them, which takes 4 K^2 bytes.

    Args:
        means: (agents, arms); or (arms,), for identical agents on any graph.
        noise: the standard deviation of Gaussian noise, one for each agent, a `SensorNoise`,
            "bernoulli", or a function `noise(rng, n)`.
        shuffle: whether the seed permutes the arms, in the same way for all agents.
        contexts: every agent's z. By default, a number shared by the agents with equal means.
        context_kernel: K_z between contexts. By default, 1 between equal contexts, else 0.
        hide_contexts: whether to keep z and K_z from the agents.
        action_kernel: K_x between one-hot arms. By default, arms are independent.
        prior_mean: by default 0.5 for Bernoulli rewards, else the mean of `means`.
        prior_scale: by default 0.5 for Bernoulli rewards, else the standard deviation of `means`.
        noise_scale: what agents are told of the noise; by default, the truth.
        norm_bound: by default the exact norm, if the kernels and contexts are the default ones.
        told_kernel: a K_x to tell agents in place of `action_kernel`; no norm bound is then told.
    """

    published = False

    def __init__(
        self,
        means: Any,
        noise: NoiseOption = "bernoulli",
        *,
        shuffle: bool = False,
        contexts: Any = None,
        context_kernel: KernelFunction | None = None,
        hide_contexts: bool = False,
        action_kernel: KernelFunction | None = None,
        prior_mean: float | None = None,
        prior_scale: float | None = None,
        noise_scale: float | None = None,
        norm_bound: float | None = None,
        told_kernel: KernelFunction | None = None,
    ) -> None:
        try:
            any_graph = np.ndim(means) == 1
        except ValueError:
            raise ValueError("means must have the same number of arms for every agent") from None
        self._means = checks.finite_array("means", [means] if any_graph else means, ndim=2)
        self.agents = None if any_graph else range(len(self._means))
        self.num_arms = self.arm_dim = self._means.shape[1]
        self._noise = Noise.parse(noise)
        self._noise.check(self._means)
        self._shuffle = checks.flag("shuffle", shuffle)
        self._contexts = None if contexts is None else context_rows(contexts)
        if not (any_graph or self._contexts is None or len(self._contexts) == len(self._means)):
            raise ValueError(
                f"There are {len(self._contexts)} contexts for the {len(self._means)} agents "
                "that have means"
            )
        checks.fits_in_memory(
            f"{self.num_arms:,} one-hot arms",
            _BYTES_PER_ONE_HOT_VALUE * self.num_arms**2,
            remedy="Offer fewer arms, or give each a short vector in a FunctionProblem.",
        )
        self._pool = np.eye(self.num_arms, dtype=np.float32)
        self._pool.flags.writeable = False  # So every draw, briefing and observation shares it.

        self._given_prior = Prior(
            action_kernel=action_kernel or Linear(),
            context_kernel=context_kernel or Delta(),
            told_kernel=told_kernel,
            hide_contexts=hide_contexts,
            prior_mean=prior_mean,
            prior_scale=prior_scale,
            noise_scale=noise_scale,
            norm_bound=norm_bound,
        )
        self._given_prior.check(self._pool)
        self._prior = self._given_prior
        if not self._noise.bernoulli:
            mean, scale = float(self._means.mean()), float(self._means.std())
            self._prior = self._prior.with_defaults(prior_mean=mean, prior_scale=scale or 1.0)
        if contexts is None and context_kernel is None and action_kernel is None:
            # Each arm of each kind of agent is then one orthonormal direction of the RKHS.
            units = self._prior.facts(self._noise, contexts=None)
            norm = np.linalg.norm(np.unique(self._means, axis=0) - units.prior_mean)
            self._prior = self._prior.with_defaults(norm_bound=float(norm / units.prior_scale))

    def __repr__(self) -> str:
        return one_line(self, f"means from {self._means.min():.3g} to {self._means.max():.3g}")

    def for_privacy(self, clip: tuple[float, float] | None) -> Self:
        """Returns the problem that tells nothing computed from `means`, not even who is alike."""
        problem = copy.copy(self)
        problem._prior = self._given_prior.public(self._noise, clip)
        if self._contexts is None and len(self._means) > 1:
            problem._prior = replace(problem._prior, hide_contexts=True)
        return problem

    def draw(self, graph: nx.Graph, rng: np.random.Generator) -> Instance:
        """Returns the instance, with its arms shuffled if asked."""
        if self.agents is not None:
            check_size(graph, len(self.agents))
        contexts = self._contexts
        if contexts is None:
            contexts = np.broadcast_to(_kinds(self._means), (len(graph), 1))
        check_size(graph, len(contexts))
        facts = self._prior.facts(self._noise, contexts, self._pool, fixed_arms=True)
        order = rng.permutation(self.num_arms) if self._shuffle else np.arange(self.num_arms)
        means = np.broadcast_to(read_only(self._means[:, order]), (len(graph), self.num_arms))
        arms = np.broadcast_to(np.asarray(facts.arm_pool), (*means.shape, self.num_arms))
        return _ArmedInstance(facts, self._noise.draw(np.arange(len(graph)), rng), arms, means)


@dataclass(eq=False)
class _ArmedInstance(NoisyInstance):
    facts: Facts
    noise: Noise
    arms: FloatArray
    means: FloatArray

    def decision_sets(self, rng: np.random.Generator) -> tuple[FloatArray, FloatArray]:
        return self.arms, self.means


def _kinds(means: FloatArray) -> FloatArray:
    """Numbers the distinct rows by first appearance; a sorted order would give away the means."""
    _, first, kind = np.unique(means, axis=0, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[kind].astype(np.float64)[:, None]
