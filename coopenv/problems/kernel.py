"""Synthetic problems: a random F in the RKHS of K_z K_x, on any graph."""

from collections import deque
from dataclasses import dataclass, field
from typing import Any, Self

import networkx as nx
import numpy as np

from coopenv import checks
from coopenv.arrays import FloatArray, IndexArray, read_only
from coopenv.kernels import Kernel, KernelFunction, as_kernel
from coopenv.problems.base import BuiltInProblem, context_rows, distinct_draws
from coopenv.problems.matching import check_size
from coopenv.problems.noise import Noise, NoiseOption
from coopenv.problems.precision import float32_arms
from coopenv.problems.protocol import DEFAULT_KERNEL
from coopenv.problems.random_function import GaussianProcess

# Pivoting picks the centres among at least this many random arms, which spreads them evenly.
_CANDIDATES = 512
# Arms on the sphere are drawn so many at a time, which is quicker than round by round.
_ARMS_AHEAD = 1600
# Pivoting holds its factor twice, in float64.
_BYTES_PER_FACTOR_VALUE = 16


@dataclass(kw_only=True, eq=False, repr=False)
class KernelProblem(BuiltInProblem):
    """Agents in groups, with a random F that is smooth in the arm x and the context z.

    Each seed draws F from a Gaussian process with the kernel K_z K_x, interpolated at `centres`
    arms. That is a finite sum of kernel sections, so the briefing's `norm_bound` is F's exact RKHS
    norm. It is None under `drift`, `relevant` or a false `told_kernel`, where it would not hold.

    Attributes:
        num_arms: K, the arms on offer each round.
        arm_dim: d. Arms are uniform on the unit sphere, unless shifted or pooled.
        groups: how many groups, of equal size and scattered over the graph.
        spread: z = 2 * one-hot(group) + N(0, spread^2 / groups) in each coordinate.
        contexts: every agent's z, (M, p), in place of random ones.
        action_kernel: K_x.
        context_kernel: K_z, between contexts.
        hide_contexts: whether to keep z and K_z from the agents.
        arm_shift: arms are normalise(arm_shift * e_group + N(0, I)).
        arm_pool: a finite set of arms, (n, arm_dim). K distinct ones are drawn for each agent in
            each round; if n is K, they are all offered in order.
        noise: the standard deviation of Gaussian noise, one for each agent, a `SensorNoise`, or a
            function `noise(rng, n)`.
        prior_mean: the mean of F.
        prior_scale: the standard deviation of F, where k(x, x) is 1.
        drift: eps in F_t = sqrt(1 - eps) F_(t-1) + sqrt(eps) G_t, where each G_t is a fresh draw
            from F's prior, as in TV-GP-UCB. F keeps its scale, and its correlation over t rounds is
            (1 - eps)^(t/2). Agents are not told of it.
        relevant: F varies along only so many of an arm's coordinates, which the seed picks.
            Agents are not told which.
        rotate: whether the relevant directions are random orthogonal ones, and not coordinates.
        irrelevant_weight: what the other coordinates are multiplied by before K_x sees them. A
            weight w makes their length scale 1/w times as long.
        told_kernel: the K_x that agents are told; by default `action_kernel`.
        noise_scale: what agents are told of the noise; by default, the truth.
        centres: F is interpolated at up to so many arms. If K_x's length scale is so short that
            they do not cover the arms, F is smaller between them, so raise this. F is exact on an
            arm pool with no more rows.
    """

    num_arms: int = 8
    arm_dim: int = 5
    groups: int = 3
    spread: float = 0.15
    contexts: Any = None
    action_kernel: KernelFunction = DEFAULT_KERNEL
    context_kernel: KernelFunction = DEFAULT_KERNEL
    arm_shift: float = 0.0
    arm_pool: Any = None
    noise: NoiseOption = 0.2
    prior_mean: float = 0.0
    prior_scale: float = 1.0
    drift: float = 0.0
    relevant: int | None = None
    rotate: bool = False
    irrelevant_weight: float = 0.0
    centres: int = 200

    # An instance has these too. `_ahead` holds the rounds that are drawn and not yet played.
    _group: IndexArray = field(init=False)
    _process: GaussianProcess = field(init=False)
    _weights: FloatArray = field(init=False)
    _drift_seed: int = field(init=False)
    _ahead: deque[tuple[FloatArray, FloatArray]] = field(init=False)

    def __post_init__(self) -> None:
        for name in ("num_arms", "arm_dim", "groups", "centres"):
            checks.whole_number(name, getattr(self, name), at_least=1)
        for name in ("spread", "arm_shift"):
            checks.number(name, getattr(self, name), at_least=0)
        for name in ("drift", "irrelevant_weight"):
            checks.number(name, getattr(self, name), at_least=0, at_most=1)
        if isinstance(self.noise, str):  # F is unbounded, so its rewards cannot be Bernoulli.
            checks.number("noise", self.noise, at_least=0)
        if self.relevant is not None:
            checks.whole_number("relevant", self.relevant, at_least=1)
            checks.number("relevant", self.relevant, at_most=self.arm_dim)
        if checks.flag("rotate", self.rotate) and self.relevant is None:
            raise ValueError("`rotate` needs `relevant`, the number of directions that matter")
        if self.contexts is not None:
            self.contexts = context_rows(self.contexts)
        if self.arm_shift and (self.groups > self.arm_dim or self.arm_pool is not None):
            raise ValueError("arm_shift needs arm_dim to be at least groups, and no arm_pool")
        if self.arm_pool is not None:
            pool = checks.finite_array("arm_pool", self.arm_pool, ndim=2)
            if len(pool) < self.num_arms or pool.shape[1] != self.arm_dim:
                raise ValueError(
                    f"arm_pool needs at least num_arms={self.num_arms} rows of "
                    f"arm_dim={self.arm_dim} numbers; got shape {pool.shape}"
                )
            self.arm_pool = read_only(float32_arms(pool))
        count = max(_CANDIDATES, 2 * self.centres) if self.arm_pool is None else len(self.arm_pool)
        self._num_candidates = count
        checks.fits_in_memory(
            f"Choosing {self.centres:,} centres among {count:,} arms",
            _BYTES_PER_FACTOR_VALUE * min(self.centres, count) * count,
            remedy="Lower centres.",
        )
        fixed = self.arm_pool is not None and len(self.arm_pool) == self.num_arms
        arms = self._candidates(np.random.default_rng(0))
        self._set_defaults(Noise(self.noise), arms, arm_pool=self.arm_pool, fixed_arms=fixed)

    def draw(self, graph: nx.Graph, rng: np.random.Generator) -> Self:
        """Draws the groups, the contexts and F."""
        context_rng, function_rng, relevance_rng, drift_rng = rng.spawn(4)
        agents = np.arange(len(graph))
        group = context_rng.permutation(agents % self.groups)
        contexts = self.contexts
        if contexts is None:
            scale = self.spread / np.sqrt(self.groups)
            contexts = context_rng.normal(0, scale, (len(graph), self.groups))
            contexts[agents, group] += 2
        check_size(graph, len(contexts))
        process = GaussianProcess(
            self._true_kernel(relevance_rng),
            self._candidates(function_rng),
            as_kernel(self.context_kernel, probe=contexts, name="context_kernel"),
            contexts,
            max_centres=self.centres,
        )
        weights, norm = process.draw(function_rng)
        norm_holds = not self.drift and self.relevant in (None, self.arm_dim)
        norm_bound = norm if norm_holds else None
        instance = self._instance(agents, contexts, self.context_kernel, rng, norm_bound=norm_bound)
        instance._group = group
        instance._process = process
        instance._weights = weights
        instance._drift_seed = int(drift_rng.integers(2**63))
        instance._ahead = deque()
        return instance

    def decision_sets(self, rng: np.random.Generator) -> tuple[FloatArray, FloatArray]:
        """Returns an instance's next arms, and F's values at them."""
        if self.drift and self._round > 0:
            fresh, _ = self._process.draw(np.random.default_rng([self._drift_seed, self._round]))
            self._weights = np.sqrt(1 - self.drift) * self._weights + np.sqrt(self.drift) * fresh
            self._ahead.clear()
        self._round += 1
        if not self._ahead:
            arms = self._draw_rounds(rng)
            by_agent = arms.swapaxes(0, 1).reshape(len(self._group), -1, self.arm_dim)
            means = self.prior_mean + self.prior_scale * self._process(self._weights, by_agent)
            by_round = means.reshape(len(means), len(arms), self.num_arms).swapaxes(0, 1)
            self._ahead.extend(zip(arms, read_only(by_round), strict=True))
        # Fixed arms come as the same read-only arrays, which the env need not check again.
        return self._ahead[0] if self.facts.fixed_arms else self._ahead.popleft()

    def _draw_rounds(self, rng: np.random.Generator) -> FloatArray:
        """Returns the arms of one round or more, (rounds, M, K, d)."""
        num_agents, pool = len(self._group), self.facts.arm_pool
        if pool is not None and self.facts.fixed_arms:
            return np.broadcast_to(pool, (1, num_agents, *pool.shape))
        if pool is not None:
            return pool[distinct_draws(np.full(num_agents, len(pool)), self.num_arms, rng)][None]
        rounds = 1 if self.drift else max(1, _ARMS_AHEAD // (num_agents * self.num_arms))
        directions = rng.standard_normal((rounds, num_agents, self.num_arms, self.arm_dim))
        if self.arm_shift:
            directions[:, np.arange(num_agents), :, self._group] += self.arm_shift
        return _on_sphere(directions)

    def _true_kernel(self, rng: np.random.Generator) -> Kernel:
        kernel = as_kernel(self.action_kernel)
        if self.relevant in (None, self.arm_dim):
            return kernel
        weights = np.full(self.arm_dim, float(self.irrelevant_weight))
        weights[rng.permutation(self.arm_dim)[: self.relevant]] = 1
        if not self.rotate:
            return _Projected(kernel, np.diag(weights))
        # Fixing the signs makes the basis uniform, and the same with every LAPACK build.
        Q, R = np.linalg.qr(rng.standard_normal((self.arm_dim, self.arm_dim)))
        return _Projected(kernel, Q * np.sign(np.diagonal(R)) * weights)

    def _candidates(self, rng: np.random.Generator) -> FloatArray:
        if self.arm_pool is not None:
            return np.asarray(self.arm_pool)
        return _on_sphere(rng.standard_normal((self._num_candidates, self.arm_dim)))


@dataclass(frozen=True, eq=False)
class _Projected:
    """k(a, b) = kernel(a P, b P), for any kernel and a (d, d) matrix P that may be of low rank."""

    kernel: Kernel
    P: FloatArray

    def __call__(self, A: FloatArray, B: FloatArray) -> FloatArray:
        return self.kernel(A @ self.P, B @ self.P)

    def diagonal(self, A: FloatArray) -> FloatArray:
        return self.kernel.diagonal(A @ self.P)


def _on_sphere(vectors: FloatArray) -> FloatArray:
    """Scales each vector to length 1, then rounds it to the float32 that agents see."""
    lengths = np.sqrt(np.einsum("...i,...i", vectors, vectors))
    return np.asarray(vectors / lengths[..., None], dtype=np.float32)
