"""What the built-in problems tell the agents. All their `Facts` are built here."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from coopenv import checks
from coopenv.arrays import FloatArray, IndexArray, read_only
from coopenv.kernels import KernelFunction, as_kernel
from coopenv.problems.noise import Noise
from coopenv.problems.protocol import Facts


@dataclass(frozen=True, kw_only=True, eq=False)
class Prior:
    """The keywords that the problems share. None stands for one that was not given."""

    action_kernel: KernelFunction
    context_kernel: KernelFunction
    told_kernel: KernelFunction | None = None
    hide_contexts: bool = False
    prior_mean: float | None = None
    prior_scale: float | None = None
    noise_scale: float | None = None
    norm_bound: float | None = None

    def check(self, arms: FloatArray) -> None:
        """Raises a ValueError for a bad keyword. The kernels are tried on these arms."""
        checks.flag("hide_contexts", self.hide_contexts)
        as_kernel(self.action_kernel, probe=arms, name="action_kernel")
        if self.told_kernel is not None:
            as_kernel(self.told_kernel, probe=arms, name="told_kernel")
        self.facts(Noise(0.0), contexts=None)

    def with_defaults(self, **defaults: Any) -> Self:
        """Returns the prior with these values for the keywords that were not given."""
        missing = {name: value for name, value in defaults.items() if getattr(self, name) is None}
        return replace(self, **missing)

    def public(self, noise: Noise, clip: tuple[float, float] | None) -> Self:
        """Returns the prior with a mean and a scale that owe nothing to private rewards."""
        if noise.bernoulli:
            return self.with_defaults(prior_mean=0.5, prior_scale=0.5)
        if clip is not None:  # The default clip is the mean ± 2 scales; this is its inverse.
            low, high = clip
            return self.with_defaults(prior_mean=(low + high) / 2, prior_scale=(high - low) / 4)
        if self.prior_mean is None or self.prior_scale is None:
            raise ValueError(
                "Private rewards need a public prior, since their exact mean and spread would "
                "give them away. State their range with `clip=(low, high)`, or give the problem "
                "`prior_mean` and `prior_scale`. Take neither from the data."
            )
        return self

    def facts(
        self,
        noise: Noise,
        contexts: FloatArray | None,
        arm_pool: FloatArray | None = None,
        *,
        fixed_arms: bool = False,
    ) -> Facts:
        """Returns what is told to agents with these contexts, in the graph's node order."""
        kernel, norm_bound = self.action_kernel, self.norm_bound
        if self.told_kernel is not None and self.told_kernel != kernel:
            kernel, norm_bound = self.told_kernel, None  # A bound holds for the true K_x alone.
        if self.hide_contexts:
            contexts = None
        similarity = None if contexts is None else ContextSimilarity(self.context_kernel, contexts)
        mean, scale = (0.5, 0.5) if noise.bernoulli else (0.0, 1.0)
        return Facts(
            action_kernel=as_kernel(kernel),
            contexts=contexts,
            similarity=similarity,
            arm_pool=arm_pool,
            fixed_arms=fixed_arms,
            prior_mean=mean if self.prior_mean is None else self.prior_mean,
            prior_scale=scale if self.prior_scale is None else self.prior_scale,
            noise_scale=noise.scale if self.noise_scale is None else self.noise_scale,
            norm_bound=norm_bound,
        )


class ContextSimilarity:
    """K_z as a kernel between the agents' contexts, computed on demand: no M x M array."""

    def __init__(self, kernel: KernelFunction, contexts: FloatArray) -> None:
        self._contexts = read_only(contexts)
        self._kernel = as_kernel(kernel, probe=contexts, name="context_kernel")

    def __call__(self, us: IndexArray, vs: IndexArray) -> FloatArray:
        z = self._contexts
        return self._kernel(z[np.atleast_1d(us)], z[np.atleast_1d(vs)])


def context_rows(contexts: Any) -> FloatArray:
    """Returns the user's contexts as (agents, p); one number an agent will do."""
    if np.ndim(contexts) == 1:
        return checks.finite_array("contexts", contexts, ndim=1)[:, None]
    return checks.finite_array("contexts", contexts, ndim=2)


def typical_distance(points: FloatArray) -> float:
    """Returns the root-mean-square distance between two rows drawn at random, or 1 if it is 0."""
    return float(np.sqrt(2 * points.var(axis=0, dtype=np.float64).sum())) or 1.0
