"""The model that a briefing and a kernel baseline's keywords make: the prior, and its hooks."""

import copy
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

import coopenv
from baselines.gp.prior import Prior
from baselines.gp.refit import Refit, Refitter
from baselines.gp.similarity.sources import check_similarity, choose_similarity
from baselines.gp.solvers.features import FeatureSpace
from coopenv import Briefing, FloatArray, IndexArray, checks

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
            coopenv.as_kernel(self.action_kernel, name="action_kernel")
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
        similarity: K_z between two arrays of agent indices, before any estimate.
        noise_scale: in the rewards' units.
        ridge: the noise's variance, in prior units.
        space: K_x's features on this task.
        features: the N of `features=N`; None for an exact posterior.
        may_relate: whether a hook may relate agents that `similarity` does not.
        fits: whether there is a hook besides an estimate of K_z.
    """

    def __init__(self, briefing: Briefing, options: ModelOptions) -> None:
        self.briefing, self.features, self.forget = briefing, options.features, options.forget
        self._refit, self._parts = options.refit, _fitted_parts(options)
        kernel, arms, source = briefing.action_kernel, _typical_arms(briefing), options.similarity
        if options.action_kernel is not None:
            kernel = coopenv.as_kernel(options.action_kernel, probe=arms, name="action_kernel")
        if options.fit_trust and source is None and briefing.similarity is None:
            source = "peers"
        self.similarity, self._estimator = choose_similarity(
            source, briefing, rho=options.rho, unit_diagonal=options.unit_diagonal
        )
        noise = options.noise_scale
        self.noise_scale = briefing.noise_scale if noise is None else noise
        self.ridge = ridge_for(self.noise_scale, briefing.prior_scale)
        self.space = FeatureSpace(
            kernel=kernel, pool=briefing.arm_pool, typical_arms=arms, limit=self.features
        )
        self.may_relate = self._estimator is not None or self._refit is not None
        self.fits = self._refit is not None or bool(self._parts)

    def refitter(self, senders: IndexArray, similarity: FloatArray | None = None) -> Refitter:
        """Returns the prior of these senders with its hooks. Give their K_z if it is at hand."""
        prior = Prior(
            kernel=self.space.kernel,
            senders=senders,
            similarity=self.similarity(senders, senders) if similarity is None else similarity,
            noise_variance=np.full(len(senders), self.ridge),
            forget=self.forget,
        )
        own = self._estimator if len(senders) > 1 else None
        if self._parts:
            # The `fit_` keywords stand for a hook that is built on the public names, above this.
            from baselines.fitted.schedule import Fitter

            own = Fitter(self._parts, similarity=own, approximate=self.features is not None)
        users = copy.deepcopy(self._refit, {id(self.briefing): self.briefing})
        return Refitter(self.briefing, prior, [hook for hook in (own, users) if hook is not None])

    def settled(self, round: int) -> int:
        """Returns how many rounds are so old that their samples have reached every listener."""
        return round - self.briefing.network.max_delay + 1


def _fitted_parts(options: ModelOptions) -> set[str]:
    names = [field.name for field in fields(ModelOptions) if field.name.startswith("fit_")]
    return {name[4:] for name in names if checks.flag(name, getattr(options, name))}


def _typical_arms(briefing: Briefing) -> FloatArray:
    """Returns arms that stand for all before any is seen: the pool, or points on the sphere."""
    if briefing.arm_pool is not None:
        return briefing.arm_pool.astype(np.float64)
    points = np.random.default_rng(0).standard_normal((256, briefing.arm_dim))
    return np.asarray(points / np.linalg.norm(points, axis=1, keepdims=True))
