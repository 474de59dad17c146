"""The prior: how the rewards of any two agents, arms and rounds vary together."""

import dataclasses
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

import coopenv
from baselines.gp.samples import Samples
from coopenv import FloatArray, IndexArray, Kernel, checks


@dataclass(frozen=True, kw_only=True, eq=False)
class Prior:
    """A Gaussian-process prior over the reward functions of s agents. It is frozen.

    Agent u's F at arm x in round t and agent v's at x' in round t' have the covariance::

        similarity[u, v] * kernel(x, x') * (1 - forget) ** (|t - t'| / 2) + intercepts[u, v]

    Its unit is that of `Samples.y`, in which the briefing's `prior_scale` is 1. Rows and columns
    are in the order of `senders`, and `positions` finds those of samples.

    Attributes:
        kernel: K_x, between arms.
        senders: the agents' indices, sorted, (s,).
        similarity: K_z, between those agents, (s, s). Its diagonal has the squared output scales.
        noise_variance: that of each sender's rewards, (s,). One number stands for all.
        intercepts: the covariance of a constant that is added to each agent's F, (s, s), or None.
        forget: eps of TV-GP-UCB's time kernel: the share of F's variance that each round renews.
        change_points: the rounds in which F is drawn anew. Samples on different sides of one are
            independent, so a posterior uses only those since the last that has come.
        weights: None, or a function from n `Samples` to n positive numbers, by which their noise
            variances are divided. It is also asked about samples that arrive later, and a sample's
            weight must not depend on which others it comes with.
    """

    kernel: Kernel
    senders: IndexArray
    similarity: FloatArray
    noise_variance: FloatArray
    intercepts: FloatArray | None = None
    forget: float = 0.0
    change_points: tuple[int, ...] = ()
    weights: Callable[[Samples], FloatArray] | None = None

    def __post_init__(self) -> None:
        s = len(self.senders)
        if np.ndim(self.noise_variance) == 0:
            object.__setattr__(self, "noise_variance", np.full(s, self.noise_variance))
        self._freeze("senders", (s,), np.intp)
        self._freeze("similarity", (s, s), np.float64)
        self._freeze("noise_variance", (s,), np.float64)
        if self.intercepts is not None:
            self._freeze("intercepts", (s, s), np.float64)
        object.__setattr__(self, "kernel", noiseless_kernel(self.kernel, "A prior's kernel"))
        object.__setattr__(self, "change_points", tuple(sorted(self.change_points)))

    def _freeze(self, name: str, shape: tuple[int, ...], dtype: type) -> None:
        """Makes an attribute a read-only array, which priors can then share."""
        array: Any = np.asarray(getattr(self, name), dtype=dtype)
        if array.shape != shape:
            raise ValueError(
                f"{name} must have shape {shape}, for the prior's {shape[0]} senders; got "
                f"{array.shape}. Use `weights` for what differs from sample to sample."
            )
        if array.flags.writeable:
            array = array.copy()
            array.flags.writeable = False
        object.__setattr__(self, name, array)

    def __repr__(self) -> str:
        kernel = re.sub(r"\d+\.\d{4,}", lambda digits: f"{float(digits[0]):.3g}", repr(self.kernel))
        low, high = np.sqrt([self.noise_variance.min(), self.noise_variance.max()])
        noise = f"{low:.3g} to {high:.3g}" if high > low else f"{low:.3g}"
        parts = [kernel, f"{len(self.senders)} senders", f"noise sd {noise}"]
        if self.forget:
            parts.append(f"forget={self.forget:.3g}")
        if self.change_points:
            parts.append(f"change points {list(self.change_points)}")
        parts += [name for name in ("intercepts", "weights") if getattr(self, name) is not None]
        return f"Prior({', '.join(parts)})"

    def __deepcopy__(self, memo: Any) -> "Prior":
        return self

    def replace(self, **changes: Any) -> "Prior":
        """Returns a prior with these attributes changed."""
        return dataclasses.replace(self, **changes)

    def cross_covariance(self, a: Samples, b: Samples) -> FloatArray:
        """Returns the covariance of F, without noise, between two sets of samples, (n, m)."""
        if not (len(a) and len(b)):
            return np.zeros((len(a), len(b)))
        rows, columns = self.positions(a), self.positions(b)
        K = self.similarity.take(rows, axis=0).take(columns, axis=1)
        K *= self.kernel(a.x, b.x)
        if self.forget:
            K *= self._decay(a, b)
        if self.intercepts is not None:
            K += self.intercepts.take(rows, axis=0).take(columns, axis=1)
        if self.change_points:
            K *= self.epoch(a.round)[:, None] == self.epoch(b.round)
        return K

    def covariance(self, samples: Samples) -> FloatArray:
        """Returns the covariance of these samples' rewards, noise included, (n, n)."""
        G = self.cross_covariance(samples, samples)
        G.flat[:: len(G) + 1] += self.noise(samples)
        return G

    def variance(self, samples: Samples) -> FloatArray:
        """Returns the variance of F at each sample, without noise, (n,)."""
        rows = self.positions(samples)
        variance = self.similarity.diagonal()[rows] * self.kernel.diagonal(samples.x)
        return variance if self.intercepts is None else variance + self.intercepts[rows, rows]

    def correlation(self, samples: Samples) -> FloatArray:
        """Returns what multiplies K_z in `covariance`: K_x times the effect of time, (n, n)."""
        K = self.kernel(samples.x, samples.x)
        if self.forget:
            K = K * self._decay(samples, samples)
        return K * self.same_epoch(samples) if self.change_points else K

    def noise(self, samples: Samples) -> FloatArray:
        """Returns each sample's noise variance, with its weights taken into account, (n,)."""
        variance = self.noise_variance[self.positions(samples)] / samples.weight
        if self.weights is None or not len(samples):
            return variance
        own_copy = Samples.join([samples])  # The function may change what it is given.
        weights = checks.finite_array("The weights", self.weights(own_copy), ndim=1)
        if len(weights) != len(samples) or weights.min() <= 0:
            raise ValueError(f"weights must return a number above 0 for each of {samples!r}")
        return variance / weights

    def positions(self, samples: Samples) -> IndexArray:
        """Returns the row of each sample's sender in `senders` and `similarity`, (n,)."""
        rows = self.senders.searchsorted(samples.sender)
        is_stranger = self.senders.take(rows, mode="clip") != samples.sender
        if np.count_nonzero(is_stranger):
            raise ValueError(
                f"Agent {samples.sender[is_stranger][0]} is not one of this prior's senders"
            )
        return rows

    def between(self, samples: Samples, matrix: FloatArray) -> FloatArray:
        """Returns a matrix between senders, (s, s), as one between these samples, (n, n)."""
        rows = self.positions(samples)
        return matrix.take(rows, axis=1).take(rows, axis=0)

    def epoch(self, rounds: Any) -> Any:
        """Returns how many change points have come by a round, or by each of an array of rounds."""
        return np.searchsorted(self.change_points, rounds, side="right")

    def same_epoch(self, samples: Samples) -> Any:
        """Returns whether no change point parts two samples, (n, n); True if there is none."""
        if not self.change_points:
            return True
        epoch = self.epoch(samples.round)
        return epoch[:, None] == epoch

    def _decay(self, a: Samples, b: Samples) -> FloatArray:
        """Returns (1 - forget)^(|t - t'| / 2), with one power for each pair of rounds."""
        a_rounds, rows = np.unique(a.round, return_inverse=True)
        b_rounds, columns = np.unique(b.round, return_inverse=True)
        decay = (1 - self.forget) ** (np.abs(a_rounds[:, None] - b_rounds) / 2)
        return np.asarray(decay.take(rows, axis=0).take(columns, axis=1))


def noiseless_kernel(function: Any, name: str, probe: FloatArray | None = None) -> Kernel:
    """Returns `coopenv.as_kernel(function)`, but refuses one with scikit-learn's WhiteKernel.

    That term is zero whenever the kernel is given two arrays, so it would count for nothing.
    """
    parameters = function.get_params() if hasattr(function, "get_params") else {}
    if any(parameter.endswith("noise_level") for parameter in parameters):
        raise ValueError(
            f"{name} has a WhiteKernel, which is noise and not a part of F. Leave it out, and give "
            "its level as the prior's noise_variance, or its root as a policy's noise_scale."
        )
    return coopenv.as_kernel(function, probe=probe, name=name)


def check_prior(prior: Prior, name: str) -> None:
    """Raises a ValueError unless the prior's values make a Gaussian process."""
    if (np.diff(prior.senders) <= 0).any():
        raise ValueError(f"{name}: senders must be sorted, each once; got {prior.senders}")
    coopenv.check_psd(f"{name}: similarity", prior.similarity)
    if prior.intercepts is not None:
        coopenv.check_psd(f"{name}: intercepts", prior.intercepts)
    noise = checks.finite_array(f"{name}: noise_variance", prior.noise_variance, ndim=1)
    if noise.min() <= 0:
        raise ValueError(f"{name}: noise_variance must be above 0; got {noise}")
    checks.number(f"{name}: forget", prior.forget, at_least=0, at_most=1)
    for round in prior.change_points:
        checks.whole_number(f"{name}: a change point", round)
    if not (prior.weights is None or callable(prior.weights)):
        raise ValueError(f"{name}: weights must be a function of samples, since more will arrive")
