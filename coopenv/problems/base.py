"""What the built-in problems share. All their `Facts` are built here."""

import copy
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np

from coopenv import checks
from coopenv.arrays import FloatArray, IndexArray, read_only
from coopenv.kernels import Kernel, KernelFunction, as_kernel
from coopenv.problems.noise import Noise
from coopenv.problems.protocol import Facts

# These keywords replace a problem's default for the fact of the same name.
_STATED_FACTS = ("action_kernel", "prior_mean", "prior_scale", "noise_scale", "norm_bound")
_BERNOULLI_PRIOR: dict[str, Any] = {"prior_mean": 0.5, "prior_scale": 0.5}


@dataclass(kw_only=True, eq=False, repr=False)
class BuiltInProblem:
    """A problem whose instance is a copy of itself, with the draws of one episode added."""

    hide_contexts: bool = False
    told_kernel: KernelFunction | None = None
    noise_scale: float | None = None

    def __repr__(self: Any) -> str:
        return f"<{type(self).__name__}: {self.num_arms:,} arms of {self.arm_dim:,} numbers>"

    def rewards(self, means: FloatArray, rng: np.random.Generator) -> FloatArray:
        """Returns an instance's noisy rewards with these means."""
        return self._noise.rewards(means, rng)

    def _set_defaults(self, noise: Noise, arms: FloatArray, **facts: Any) -> None:
        """Sets the facts that hold where no keyword is given, and tries the kernels on the arms."""
        self._noise = noise
        self._defaults = _BERNOULLI_PRIOR | facts if noise.bernoulli else facts
        checks.flag("hide_contexts", self.hide_contexts)
        for name in ("action_kernel", "told_kernel"):
            if (kernel := getattr(self, name, None)) is not None:
                as_kernel(kernel, probe=arms, name=name)
        self._facts()

    def _facts(self, **drawn: Any) -> Facts:
        facts = {"noise_scale": self._noise.scale, **self._defaults, **drawn}
        for name in _STATED_FACTS:
            if (value := getattr(self, name, None)) is not None:
                facts[name] = value
        if self.told_kernel is not None and self.told_kernel != facts["action_kernel"]:
            facts["action_kernel"] = self.told_kernel
            facts["norm_bound"] = None  # A bound holds for the true K_x alone.
        return Facts(**facts)

    def _instance(
        self,
        agents: IndexArray,
        contexts: FloatArray | None,
        context_kernel: KernelFunction,
        rng: np.random.Generator,
        **facts: Any,
    ) -> Self:
        """Returns a copy at round 0, given the index and the context of the agent at each node."""
        if contexts is not None and not self.hide_contexts:
            kernel = as_kernel(context_kernel, probe=contexts, name="context_kernel")
            facts["contexts"] = contexts
            facts["similarity"] = partial(_similarity, kernel, read_only(contexts))
        instance = copy.copy(self)
        instance._start(self._facts(**facts), self._noise.draw(agents, rng))
        return instance

    def _start(self, facts: Facts, noise: Noise) -> None:
        self.facts = facts
        self.bernoulli = noise.bernoulli
        self._noise = noise
        self._round = 0


@dataclass(kw_only=True, eq=False, repr=False)
class ProblemWithPrior(BuiltInProblem):
    """A problem with the user's own F, so that the user may also state the prior."""

    action_kernel: KernelFunction | None = None
    context_kernel: KernelFunction | None = None
    prior_mean: float | None = None
    prior_scale: float | None = None
    norm_bound: float | None = None

    def _with_public_prior(self, clip: tuple[float, float] | None) -> Self:
        """Returns a copy whose default prior owes nothing to private rewards."""
        public: dict[str, float | None] = {"norm_bound": None}
        if self._noise.bernoulli:
            public |= _BERNOULLI_PRIOR
        elif clip is not None:  # The default clip is the mean ± 2 scales; this is its inverse.
            low, high = clip
            public |= {"prior_mean": (low + high) / 2, "prior_scale": (high - low) / 4}
        elif self.prior_mean is None or self.prior_scale is None:
            raise ValueError(
                "Private rewards need a public prior, since their exact mean and spread would "
                "give them away. State their range with `clip=(low, high)`, or give the problem "
                "`prior_mean` and `prior_scale`. Take neither from the data."
            )
        problem = copy.copy(self)
        problem._defaults = self._defaults | public
        return problem


def _similarity(kernel: Kernel, z: FloatArray, us: IndexArray, vs: IndexArray) -> FloatArray:
    """Returns K_z between these agents. Computing it on demand saves an M x M array."""
    return kernel(z[np.atleast_1d(us)], z[np.atleast_1d(vs)])


def context_rows(contexts: Any) -> FloatArray:
    """Returns the user's contexts as (agents, p); one number an agent will do."""
    if np.ndim(contexts) == 1:
        return checks.finite_array("contexts", contexts, ndim=1)[:, None]
    return checks.finite_array("contexts", contexts, ndim=2)


def typical_distance(points: FloatArray) -> float:
    """Returns the root-mean-square distance between two rows drawn at random, or 1 if it is 0."""
    return float(np.sqrt(2 * points.var(axis=0, dtype=np.float64).sum())) or 1.0


def distinct_draws(sizes: IndexArray, count: int, rng: np.random.Generator) -> IndexArray:
    """Returns (len(sizes), count) indices: row v is a uniform ordered draw from range(sizes[v]).

    This is Floyd's sampling without replacement for all rows at once, then a shuffle.
    """
    chosen = np.empty((len(sizes), count), dtype=np.intp)
    for i in range(count):
        top = sizes - count + i
        draw = rng.integers(top + 1)
        chosen[:, i] = np.where((chosen[:, :i] == draw[:, None]).any(axis=1), top, draw)
    return rng.permuted(chosen, axis=1)
