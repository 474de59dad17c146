"""K-armed problems: a table of means, with arms encoded one-hot."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import networkx as nx
import numpy as np

from coopenv import checks
from coopenv.arrays import FloatArray, read_only
from coopenv.kernels import Delta, Linear
from coopenv.problems.base import ProblemWithPrior, context_rows
from coopenv.problems.matching import check_size
from coopenv.problems.noise import Noise, NoiseOption

# The pool in float32, and a mask of it while it is checked.
_BYTES_PER_ONE_HOT_VALUE = 5


@dataclass(eq=False, repr=False)
class ArmedProblem(ProblemWithPrior):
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

    means: Any
    noise: NoiseOption = "bernoulli"
    _: KW_ONLY
    shuffle: bool = False
    contexts: Any = None

    def __post_init__(self) -> None:
        try:
            any_graph = np.ndim(self.means) == 1
        except ValueError:
            raise ValueError("means must have the same number of arms for every agent") from None
        means = checks.finite_array("means", np.atleast_2d(self.means), ndim=2)
        self._means = means
        self.agents = None if any_graph else range(len(means))
        self.num_arms = self.arm_dim = means.shape[1]
        self.published = False
        checks.flag("shuffle", self.shuffle)
        if self.contexts is not None:
            self.contexts = context_rows(self.contexts)
            if not any_graph and len(self.contexts) != len(means):
                raise ValueError(f"Got {len(self.contexts)} contexts for the {len(means)} agents")
        checks.fits_in_memory(
            f"{self.num_arms:,} one-hot arms",
            _BYTES_PER_ONE_HOT_VALUE * self.num_arms**2,
            remedy="Offer fewer arms, or give each a short vector in a FunctionProblem.",
        )
        pool = np.eye(self.num_arms, dtype=np.float32)
        pool.flags.writeable = False  # So every draw, briefing and observation shares it.
        self._arms: FloatArray = pool

        noise = Noise(self.noise)
        noise.check(means)
        self._set_defaults(noise, pool, action_kernel=Linear(), arm_pool=pool, fixed_arms=True)
        if not noise.bernoulli:
            self._defaults["prior_mean"] = float(means.mean())
            self._defaults["prior_scale"] = float(means.std()) or 1.0
        if self.contexts is None and self.context_kernel is None and self.action_kernel is None:
            # Each arm of each kind of agent is then one orthonormal direction of the RKHS.
            facts = self._facts()
            norm = np.linalg.norm(np.unique(means, axis=0) - facts.prior_mean)
            self._defaults["norm_bound"] = float(norm / facts.prior_scale)

    def for_privacy(self, clip: tuple[float, float] | None) -> Self:
        """Returns the problem that tells nothing computed from `means`, not even who is alike."""
        problem = self._with_public_prior(clip)
        if self.contexts is None and len(self._means) > 1:
            problem.hide_contexts = True
        return problem

    def draw(self, graph: nx.Graph, rng: np.random.Generator) -> Self:
        """Returns the instance, with its arms shuffled if asked."""
        check_size(graph, len(self.agents or graph))
        contexts = self.contexts
        if contexts is None:
            contexts = np.broadcast_to(_kinds(self._means), (len(graph), 1))
        check_size(graph, len(contexts))
        order = rng.permutation(self.num_arms) if self.shuffle else np.arange(self.num_arms)
        agents = np.arange(len(graph))
        instance = self._instance(agents, contexts, self.context_kernel or Delta(), rng)
        shape = (len(graph), self.num_arms, self.arm_dim)
        instance._arms = np.broadcast_to(np.asarray(instance.facts.arm_pool), shape)
        instance._means = np.broadcast_to(read_only(self._means[:, order]), shape[:2])
        return instance

    def decision_sets(self, rng: np.random.Generator) -> tuple[FloatArray, FloatArray]:
        """Returns an instance's arms and means, which are the same in every round."""
        return self._arms, self._means


def _kinds(means: FloatArray) -> FloatArray:
    """Numbers the distinct rows by first appearance; a sorted order would give away the means."""
    _, first, kind = np.unique(means, axis=0, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[kind].astype(np.float64)[:, None]
