"""One agent's posterior over its own reward function, and the choice of its solver."""

import copy
import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from baselines.gp.features import ArmFeatures, Landmarks, OffPool, ProductFeatures
from baselines.gp.model import Model, ModelOptions, ridge_for
from baselines.gp.prior import Prior
from baselines.gp.refit import Refit, Refitter
from baselines.gp.samples import Samples
from baselines.gp.solvers import Cholesky, WeightSpace, one_blas_thread
from baselines.scoring import joint_draws
from coopenv import Briefing, FloatArray, Message, checks

# Weight space is the quicker solver for so few features, or with so many samples for each.
FEW_FEATURES, SAMPLES_A_FEATURE = 64, 3
# Samples given to a solver at once, which bounds the memory of their kernel rows.
_BULK = 256
_TOO_MANY = "Give it fewer samples, or ask for an approximation with features=."


class GaussianProcess:
    """Some samples, and a solver that has them. A new prior means a new solver on the same samples.

    Attributes:
        count: how many samples it has.
        solver: that of the last prediction.
    """

    solver: Cholesky | WeightSpace

    def __init__(self, model: Model) -> None:
        self.count = 0
        self._model = model
        self._parts = [Samples.empty(model.briefing.arm_dim)]
        self._landmarks = None
        if model.features is not None and model.briefing.arm_pool is None:
            self._landmarks = Landmarks(model.features, model.briefing.arm_dim)
        self._off_pool = False
        # The solver is for this prior and epoch. It has so many of the parts, and is chosen again
        # at so many samples.
        self._prior: Prior | None = None
        self._epoch = 0
        self._solved = 0
        self._capacity = math.inf

    @property
    def samples(self) -> Samples:
        """All of them, in order of arrival."""
        return Samples.join(self._parts)

    def add(self, samples: Samples) -> None:
        """Keeps these samples. The next prediction conditions on them."""
        if len(samples):
            self._parts.append(samples)
            self.count += len(samples)
            if self._landmarks is not None:
                self._landmarks.add(samples)

    def settle(self, rounds: float) -> None:
        """Lets the samples of so many rounds choose the landmarks of `features=N`."""
        if self._landmarks is not None and self._landmarks.update(rounds):
            self._capacity = 0

    def predict(self, prior: Prior, points: Samples, round: int) -> tuple[FloatArray, FloatArray]:
        """Returns the mean and the variance of this round's F at the points, in prior units."""
        epoch = prior.epoch(round) if prior.change_points else 0
        if prior is not self._prior or epoch != self._epoch or self.count >= self._capacity:
            self.solver, self._capacity = self._choose_solver(prior)
            self._epoch, self._solved = epoch, 0
        self._prior = None  # If the update fails, the next one starts again.
        try:
            moments = self._update(prior, points)
        except OffPool:
            self._off_pool = True
            return self.predict(prior, points, round)
        self._prior = prior
        return moments

    def copy(self) -> "GaussianProcess":
        """Returns one that can go its own way."""
        twin = copy.copy(self)
        twin._parts = list(self._parts)
        if self._landmarks is not None:
            twin._landmarks = self._landmarks.copy()
        if self._prior is not None:
            twin.solver = self.solver.copy()
        return twin

    def _update(self, prior: Prior, points: Samples) -> tuple[FloatArray, FloatArray]:
        waiting = self._parts[self._solved :] or self._parts[:1]  # The first part is empty.
        self._solved = len(self._parts)
        new = waiting[0] if len(waiting) == 1 else Samples.join(waiting)
        if prior.change_points:
            new = new[prior.epoch(new.round) == self._epoch]
        while len(new) > _BULK:
            self.solver.update(new[:_BULK], points[:0])
            new = new[_BULK:]
        return self.solver.update(new, points)

    def _choose_solver(self, prior: Prior) -> tuple[Cholesky | WeightSpace, float]:
        """Returns an empty solver, and the number of samples at which to choose again."""
        exact = Cholesky(prior, self._model.briefing.arm_dim)
        if prior.forget or self._off_pool:
            return exact, math.inf
        if self._model.features is None:
            size = self._model.num_features(prior) or math.inf
            if size > FEW_FEATURES and self.count < SAMPLES_A_FEATURE * size:
                return exact, SAMPLES_A_FEATURE * size
        of_arm = self._arm_features(prior)
        if of_arm is None:  # With `features=N`, it stays exact until there are landmarks.
            return exact, math.inf
        features = ProductFeatures(prior, of_arm, self._model.features)
        return WeightSpace(prior, features, features.size), math.inf

    def _arm_features(self, prior: Prior) -> ArmFeatures | None:
        known = self._model.arm_features(prior.kernel)
        if known is None and self._landmarks is not None:
            return self._landmarks.features(prior.kernel)
        return known


class Posterior:
    """The Gaussian-process posterior of agent `index`, under the kernel K_z K_x.

    It knows just the messages that it is given, and is exact unless `features` is set. It takes
    the present to be the round after its newest message's, which sets what `forget` discounts and
    when it refits. With `refit` or a `fit_` keyword, the prior's senders are the agent's
    neighbourhood, and a message from beyond that starts the fitting again.

    The keywords are those of `KernelPolicy`.

    Args:
        briefing: the task.
        index: the agent's.
    """

    def __init__(
        self,
        briefing: Briefing,
        index: int,
        *,
        action_kernel: Any = None,
        similarity: Any = None,
        rho: float = 1.0,
        unit_diagonal: bool = False,
        noise_scale: float | None = None,
        forget: float = 0.0,
        features: int | None = None,
        refit: Refit | None = None,
        fit_lengthscales: bool = False,
        fit_noise: bool = False,
        fit_levels: bool = False,
        fit_scales: bool = False,
        fit_drift: bool = False,
        fit_trust: bool = False,
    ) -> None:
        options = ModelOptions(
            action_kernel=action_kernel,
            similarity=similarity,
            rho=rho,
            unit_diagonal=unit_diagonal,
            noise_scale=noise_scale,
            forget=forget,
            features=features,
            refit=refit,
            fit_lengthscales=fit_lengthscales,
            fit_noise=fit_noise,
            fit_levels=fit_levels,
            fit_scales=fit_scales,
            fit_drift=fit_drift,
            fit_trust=fit_trust,
        )
        self._briefing = briefing
        self._model = Model(briefing, options)
        self._index = self._agent("index", index)
        self._process = GaussianProcess(self._model)
        self._round = 0
        self._start_fitting(briefing.network.neighbourhood(index) if self._model.fits else [index])

    @classmethod
    def _of(
        cls, model: Model, index: int, refitter: Refitter, process: GaussianProcess, round: int
    ) -> "Posterior":
        """Returns one that takes over what an agent of a policy knows."""
        self = cls.__new__(cls)
        self._briefing = model.briefing
        self._model = model
        self._index = index
        self._process = process
        self._round = round
        self._refitter = refitter
        return self

    def __len__(self) -> int:
        """Returns how many samples it has."""
        return self._process.count

    def __repr__(self) -> str:
        return f"Posterior(agent {self._index}, {len(self)} samples, {self.prior!r})"

    @property
    def prior(self) -> Prior:
        """The prior now, after any refit that is due."""
        self._refitter.update(self._model.settled(self._round))
        return self._refitter.prior

    @property
    def samples(self) -> Samples:
        """Its samples, by round and then by sender."""
        return self._process.samples.in_order()

    def add(self, messages: Iterable[Message], noise_scale: ArrayLike | None = None) -> None:
        """Conditions on any messages, in any order. A bad one is a ValueError, and none is added.

        Args:
            messages: each is (round, sender, x, y), as `coopenv.messages` gives them.
            noise_scale: their own, in the rewards' units: one number, or one for each.
        """
        if isinstance(messages, Message | dict):
            raise ValueError("add takes a list of messages, such as coopenv.messages(observation)")
        given = list(messages)
        if not given:
            return
        new = self._read(given, noise_scale)
        if self._model.forget or self._model.width(self._model.kernel) is None:
            count = len(self) + len(new)
            growth = 4 * (count**2 - len(self) ** 2)  # A Cholesky factor takes 4 n^2 bytes.
            checks.fits_in_memory(f"{count:,} samples", growth, remedy=_TOO_MANY)

        senders = self._refitter.prior.senders.tolist()
        strangers = set(new.sender.tolist()).difference(senders)
        rounds = new.round.tolist()
        # An estimate of K_z follows from the samples alone, however late they come.
        late = min(rounds) < self._refitter.fitted_rounds and not self._model.fits
        if strangers or late:
            self._start_fitting([*senders, *strangers])
        self._refitter.add(new)
        self._process.add(new)
        self._process.settle(math.inf)  # It shares with nobody, so no sample needs to wait.
        self._round = max(self._round, max(rounds) + 1)

    def predict(self, arms: ArrayLike) -> tuple[FloatArray, FloatArray]:
        """Returns the mean and standard deviation of F at arms (K, d), in the rewards' units."""
        mean, variance = self._moments(self._arms("arms", arms))
        std = np.sqrt(np.maximum(variance, 0.0))
        return self._in_rewards(mean), self._briefing.prior_scale * std

    def sample(self, arms: ArrayLike, rng: np.random.Generator) -> FloatArray:
        """Returns one joint draw of F at arms (K, d), in the rewards' units."""
        mean, variance = self._moments(self._arms("arms", arms))
        covariance = self._process.solver.covariance(slice(None), slice(None))
        np.fill_diagonal(covariance, variance)
        return self._in_rewards(mean + joint_draws(covariance, rng.standard_normal(len(mean))))

    def log_det(self) -> float:
        """Returns log det(I + G / ridge) over its samples, which is twice the information gain."""
        return self._solver().log_det()

    def log_likelihood(self) -> float:
        """Returns the log density of the samples' rewards under the prior, in their own units.

        It is `log_marginal_likelihood`'s value less n log(prior_scale), read from the solver. It
        leaves out samples from before a change point.
        """
        solver, prior, samples = self._solver(), self.prior, self._process.samples
        noise = prior.noise(samples[prior.epoch(samples.round) == prior.epoch(self._round)])
        constant = np.log(2 * np.pi * noise * self._briefing.prior_scale**2).sum()
        return -float(solver.data_fit() + solver.log_det() + constant) / 2

    def copy(self) -> "Posterior":
        """Returns one that can be given samples without changing this one."""
        twin = copy.copy(self)
        twin._refitter = self._refitter.copy()
        twin._process = self._process.copy()
        return twin

    def _start_fitting(self, senders: ArrayLike) -> None:
        self._refitter = self._model.refitter(self._model.prior(np.unique(senders)))
        self._refitter.add(self._process.samples)

    def _moments(self, arms: FloatArray) -> tuple[FloatArray, FloatArray]:
        points = Samples.at(arms[None], np.array([self._index]), self._round)
        with one_blas_thread():
            return self._process.predict(self.prior, points, self._round)

    def _solver(self) -> Cholesky | WeightSpace:
        """Returns the solver, with all the samples in it."""
        self._moments(np.empty((0, self._briefing.arm_dim)))
        return self._process.solver

    def _in_rewards(self, values: FloatArray) -> FloatArray:
        return self._briefing.prior_mean + self._briefing.prior_scale * values

    def _read(self, messages: list[Message], noise_scale: ArrayLike | None) -> Samples:
        rounds, senders, x, rewards = zip(*messages, strict=True)
        y = checks.finite_array("A message's y", rewards, ndim=1)
        plain = set(map(type, rounds + senders)) == {int} and min(rounds + senders) >= 0
        if not plain or max(senders) >= len(self._briefing.agents):  # Naming a fault is slow.
            rounds = tuple(checks.whole_number("A message's round", t) for t in rounds)
            senders = tuple(self._agent("A message's sender", u) for u in senders)
        return Samples(
            x=self._arms("A message's x", x),
            y=(y - self._briefing.prior_mean) / self._briefing.prior_scale,
            sender=np.array(senders),
            round=np.array(rounds),
            weight=np.ones(len(y)) if noise_scale is None else self._weights(noise_scale, len(y)),
        )

    def _weights(self, noise_scale: ArrayLike, count: int) -> FloatArray:
        scales = checks.finite_array("noise_scale", np.atleast_1d(noise_scale), ndim=1)
        if len(scales) not in (1, count) or (scales < 0).any():
            raise ValueError(
                f"noise_scale must be one number, or one for each of the {count} messages, and "
                f"none negative; got {noise_scale!r}"
            )
        ridges = [ridge_for(scale, self._briefing.prior_scale) for scale in scales]
        return np.broadcast_to(self._model.ridge / np.array(ridges), count)

    def _arms(self, name: str, arms: Any) -> FloatArray:
        x = checks.finite_array(name, arms, ndim=2)
        d = self._briefing.arm_dim
        if x.shape[1] != d:
            raise ValueError(f"{name}: an arm has {d} numbers on this task; got {x.shape[1]}")
        return x

    def _agent(self, name: str, value: Any) -> int:
        v = checks.whole_number(name, value)
        last = len(self._briefing.agents) - 1
        if v > last:
            raise ValueError(f"{name} must be an agent's index, 0 to {last}; got {value!r}")
        return v
