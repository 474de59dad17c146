"""The model that a briefing and a kernel baseline's keywords make: priors, hooks and features."""

import copy
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse.csgraph import connected_components

from baselines.fitted import Fitter
from baselines.gp.features import (
    ArmFeatures,
    Nystrom,
    OwnFeatures,
    count_products,
    similarity_factor,
)
from baselines.gp.prior import Prior, noiseless_kernel
from baselines.gp.refit import Refit, Refitter
from baselines.gp.similarity.sources import check_similarity, choose_similarity
from coopenv import Briefing, FloatArray, IndexArray, Kernel, checks

# Without noise, repeated arms would make the rewards' covariance singular.
_LEAST_NOISE = 1e-6


def ridge_for(noise_scale: float, prior_scale: float) -> float:
    """Returns the noise's variance in prior units, (noise_scale / prior_scale)^2, at least 1e-6."""
    return max((noise_scale / prior_scale) ** 2, _LEAST_NOISE)


@dataclass(kw_only=True, eq=False, repr=False)
class ModelOptions:
    """The keywords that `KernelPolicy` and `Posterior` share. `KernelPolicy` documents them."""

    action_kernel: Any = None
    similarity: Any = None
    rho: float = 1.0
    unit_diagonal: bool = False
    noise_scale: float | None = None
    forget: float = 0.0
    features: int | None = None
    refit: Refit | None = None
    fit_lengthscales: bool = False
    fit_noise: bool = False
    fit_levels: bool = False
    fit_scales: bool = False
    fit_drift: bool = False
    fit_trust: bool = False

    def __post_init__(self) -> None:
        checks.number("rho", self.rho, above=0)
        checks.number("forget", self.forget, at_least=0, at_most=1)
        check_similarity(self.similarity)
        if checks.flag("unit_diagonal", self.unit_diagonal) and str(self.similarity) != "laplacian":
            raise ValueError("unit_diagonal scales similarity='laplacian', and goes with no other")
        if self.action_kernel is not None:
            noiseless_kernel(self.action_kernel, "action_kernel")
        if self.noise_scale is not None:
            checks.number("noise_scale", self.noise_scale, at_least=0)
        if self.features is not None:
            checks.whole_number("features", self.features, at_least=1)
            if self.forget:
                raise ValueError("forget needs each sample's round, which features= does not keep")
        if self.refit is not None and (isinstance(self.refit, type) or not callable(self.refit)):
            raise ValueError(
                f"refit must be a function (samples, prior) -> prior, or an object that can be "
                f"called so; got {self.refit!r}"
            )
        _fitted_parts(self)


class Model:
    """What any agent of a task assumes.

    Attributes:
        briefing: the task.
        kernel: K_x.
        similarity: K_z between two arrays of agent indices, before any estimate.
        noise_scale: in the rewards' units.
        ridge: the noise's variance, in prior units.
        features: the N of `features=N`; None for an exact posterior.
        forget: eps of the time kernel.
        fits: whether a hook besides an estimate of K_z revises the prior.
        may_relate: whether a hook may relate agents that `similarity` does not.
    """

    def __init__(self, briefing: Briefing, options: ModelOptions) -> None:
        self.briefing = briefing
        self.features = options.features
        self.forget = options.forget

        self.kernel = briefing.action_kernel
        if options.action_kernel is not None:
            self.kernel = noiseless_kernel(options.action_kernel, "action_kernel", self._typical)

        source = options.similarity
        if options.fit_trust and source is None and briefing.similarity is None:
            source = "peers"
        self.similarity, self._estimate = choose_similarity(
            source, briefing, rho=options.rho, unit_diagonal=options.unit_diagonal
        )

        given = options.noise_scale
        self.noise_scale = briefing.noise_scale if given is None else given
        self.ridge = ridge_for(self.noise_scale, briefing.prior_scale)

        self._parts = _fitted_parts(options)
        self._refit = options.refit
        self.fits = self._refit is not None or bool(self._parts)
        self.may_relate = self._refit is not None or self._estimate is not None

    def prior(self, senders: IndexArray) -> Prior:
        """Returns the prior over these senders' reward functions, before any hook."""
        return Prior(
            kernel=self.kernel,
            senders=senders,
            similarity=self.similarity(senders, senders),
            noise_variance=np.full(len(senders), self.ridge),
            forget=self.forget,
        )

    def hooks(self, num_senders: int) -> list[Refit]:
        """Returns new hooks for a prior: the estimate of K_z or the fit, and then the user's."""
        ours = self._estimate if num_senders > 1 else None
        if self._parts:
            ours = Fitter(self._parts, similarity=ours, approximate=self.features is not None)
        users = copy.deepcopy(self._refit, {id(self.briefing): self.briefing})
        return [hook for hook in (ours, users) if hook is not None]

    def refitter(self, prior: Prior) -> Refitter:
        """Returns the prior with its hooks."""
        return Refitter(self.briefing, prior, self.hooks(len(prior.senders)))

    def related(self, agent: int, senders: IndexArray) -> IndexArray:
        """Returns the senders that a chain of non-zero K_z joins to the agent, or may come to.

        The others' samples change neither its means nor its variances.
        """
        if len(senders) == 1 or self.may_relate:
            return senders
        if np.all(self.similarity(senders, np.array([agent]))):
            return senders
        _, part = connected_components(self.similarity(senders, senders) != 0, directed=False)
        return np.asarray(senders[part == part[senders == agent]])

    def settled(self, round: int) -> int:
        """Returns how many rounds are so old that their samples could reach every listener."""
        return round - self.briefing.network.max_delay + 1

    def width(self, kernel: Kernel) -> int | None:
        """Returns at most how many features a K_x has here; None for infinitely many."""
        pool = self.briefing.arm_pool
        widths = [self._own_width(kernel), None if pool is None else len(pool), self.features]
        return min((width for width in widths if width is not None), default=None)

    def num_features(self, prior: Prior) -> int | None:
        """Returns at most how many features a prior has here; None for infinitely many."""
        width = self.width(prior.kernel)
        if width is None or prior.forget:
            return None
        Z = similarity_factor(prior.similarity)
        intercepts = 0 if prior.intercepts is None else len(prior.senders)
        return count_products(Z, width, self.features) + intercepts

    def arm_features(self, kernel: Kernel) -> ArmFeatures | None:
        """Returns a K_x's own features or those on the pool, whichever are fewer, if it has any."""
        return self._usual_features if kernel is self.kernel else self._features_of(kernel)

    @cached_property
    def _usual_features(self) -> ArmFeatures | None:
        return self._features_of(self.kernel)

    def _features_of(self, kernel: Kernel) -> ArmFeatures | None:
        own = self._own_width(kernel)
        if own is not None and own == self.width(kernel):
            return OwnFeatures(kernel, self._typical)
        if self.briefing.arm_pool is not None:
            return Nystrom.on_pool(kernel, self._typical, self.features)
        return None

    def _own_width(self, kernel: Kernel) -> int | None:
        if not hasattr(kernel, "features"):
            return None
        return int(kernel.features(np.zeros((1, self.briefing.arm_dim))).shape[1])

    @cached_property
    def _typical(self) -> FloatArray:
        """Arms that stand for all before any is seen: the pool, or points on the sphere."""
        if self.briefing.arm_pool is not None:
            return self.briefing.arm_pool.astype(np.float64)
        points = np.random.default_rng(0).standard_normal((256, self.briefing.arm_dim))
        return np.asarray(points / np.linalg.norm(points, axis=1, keepdims=True))


def _fitted_parts(options: ModelOptions) -> set[str]:
    """Returns the `fit_` keywords that are on, without that prefix."""
    names = [field.name for field in fields(ModelOptions) if field.name.startswith("fit_")]
    chosen = [name for name in names if checks.flag(name, getattr(options, name))]
    return {name.removeprefix("fit_") for name in chosen}
