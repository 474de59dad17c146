"""Synthetic problems: a random F in the RKHS of K_z K_x, on any graph."""

from collections import deque
from dataclasses import dataclass
from typing import Any

import networkx as nx
import numpy as np

from coopenv import checks
from coopenv.arrays import FloatArray, IndexArray, read_only
from coopenv.kernels import Kernel, KernelFunction, as_kernel
from coopenv.problems.matching import check_size
from coopenv.problems.noise import Noise, NoiseOption, NoisyInstance
from coopenv.problems.parts import distinct_draws, one_line
from coopenv.problems.prior import Prior, context_rows
from coopenv.problems.protocol import DEFAULT_KERNEL, Facts, Instance
from coopenv.problems.random_function import GaussianProcess, RandomFunction

# Pivoting picks the centres among at least this many random arms, which spreads them evenly.
_CANDIDATES = 512
# Arms on the sphere are drawn so many at a time, which is quicker than round by round.
_ARMS_AHEAD = 1600
# Pivoting holds its factor twice, in float64.
_BYTES_PER_FACTOR_VALUE = 16


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class KernelProblem:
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
    hide_contexts: bool = False
    arm_shift: float = 0.0
    arm_pool: Any = None
    noise: NoiseOption = 0.2
    prior_mean: float = 0.0
    prior_scale: float = 1.0
    drift: float = 0.0
    relevant: int | None = None
    rotate: bool = False
    irrelevant_weight: float = 0.0
    told_kernel: KernelFunction | None = None
    noise_scale: float | None = None
    centres: int = 200

    def __post_init__(self) -> None:
        for name in ("num_arms", "arm_dim", "groups", "centres"):
            checks.whole_number(name, getattr(self, name), at_least=1)
        for name in ("spread", "arm_shift"):
            checks.number(name, getattr(self, name), at_least=0)
        for name in ("drift", "irrelevant_weight"):
            checks.number(name, getattr(self, name), at_least=0, at_most=1)
        if isinstance(self.noise, str):  # F is unbounded, so its rewards cannot be Bernoulli.
            checks.number("noise", self.noise, at_least=0)
        Noise.parse(self.noise)
        if self.relevant is not None:
            checks.whole_number("relevant", self.relevant, at_least=1)
            checks.number("relevant", self.relevant, at_most=self.arm_dim)
        if checks.flag("rotate", self.rotate) and self.relevant is None:
            raise ValueError("`rotate` needs `relevant`, the number of directions that matter")
        if self.contexts is not None:
            object.__setattr__(self, "contexts", context_rows(self.contexts))
        if self.arm_shift and (self.groups > self.arm_dim or self.arm_pool is not None):
            raise ValueError("arm_shift needs arm_dim to be at least groups, and no arm_pool")
        if self.arm_pool is not None:
            pool = checks.finite_array("arm_pool", self.arm_pool, ndim=2)
            if len(pool) < self.num_arms or pool.shape[1] != self.arm_dim:
                raise ValueError(
                    f"arm_pool needs at least num_arms={self.num_arms} rows of "
                    f"arm_dim={self.arm_dim} numbers; got shape {pool.shape}"
                )
            object.__setattr__(self, "exact_arms", pool)
            object.__setattr__(self, "arm_pool", read_only(pool.astype(np.float32)))
        count = self._num_candidates()
        checks.fits_in_memory(
            f"Choosing {self.centres:,} centres among {count:,} arms",
            _BYTES_PER_FACTOR_VALUE * min(self.centres, count) * count,
            remedy="Lower centres.",
        )
        self._prior().check(self._candidates(np.random.default_rng(0)))

    def __repr__(self) -> str:
        return one_line(
            self,
            f"{self.groups} groups" if self.contexts is None else None,
            getattr(self.action_kernel, "__name__", self.action_kernel),
            f"drift={self.drift}" if self.drift else None,
            f"relevant={self.relevant}" if self.relevant else None,
        )

    def draw(self, graph: nx.Graph, rng: np.random.Generator) -> Instance:
        """Draws the groups, the contexts and F."""
        context_rng, function_rng, relevance_rng, drift_rng = rng.spawn(4)
        group = context_rng.permutation(np.arange(len(graph)) % self.groups)
        contexts = self.contexts
        if contexts is None:
            contexts = self._draw_contexts(group, context_rng)
        check_size(graph, len(contexts))
        process = GaussianProcess(
            self._true_kernel(relevance_rng),
            self._candidates(function_rng),
            as_kernel(self.context_kernel, probe=contexts, name="context_kernel"),
            contexts,
            max_centres=self.centres,
        )
        function = process.draw(function_rng)
        noise = Noise.parse(self.noise).draw(np.arange(len(graph)), rng)

        prior = self._prior()
        if not self.drift and self.relevant in (None, self.arm_dim):
            prior = prior.with_defaults(norm_bound=function.norm)
        fixed_arms = self.arm_pool is not None and len(self.arm_pool) == self.num_arms
        facts = prior.facts(noise, contexts, self.arm_pool, fixed_arms=fixed_arms)
        drift_seed = int(drift_rng.integers(2**63))
        return _KernelInstance(self, facts, noise, group, function, process, drift_seed)

    def _prior(self) -> Prior:
        return Prior(
            action_kernel=self.action_kernel,
            context_kernel=self.context_kernel,
            told_kernel=self.told_kernel,
            hide_contexts=self.hide_contexts,
            prior_mean=self.prior_mean,
            prior_scale=self.prior_scale,
            noise_scale=self.noise_scale,
        )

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

    def _draw_contexts(self, group: IndexArray, rng: np.random.Generator) -> FloatArray:
        contexts = rng.normal(0, self.spread / np.sqrt(self.groups), (len(group), self.groups))
        contexts[np.arange(len(group)), group] += 2
        return contexts

    def _candidates(self, rng: np.random.Generator) -> FloatArray:
        if self.arm_pool is not None:
            return np.asarray(self.arm_pool)
        return _on_sphere(rng.standard_normal((self._num_candidates(), self.arm_dim)))

    def _num_candidates(self) -> int:
        return max(_CANDIDATES, 2 * self.centres) if self.arm_pool is None else len(self.arm_pool)


@dataclass(frozen=True, eq=False)
class _Projected:
    """k(a, b) = kernel(a P, b P), for any kernel and a (d, d) matrix P that may be of low rank."""

    kernel: Kernel
    P: FloatArray

    def __call__(self, A: FloatArray, B: FloatArray) -> FloatArray:
        return self.kernel(A @ self.P, B @ self.P)

    def diagonal(self, A: FloatArray) -> FloatArray:
        return self.kernel.diagonal(A @ self.P)


@dataclass(eq=False)
class _KernelInstance(NoisyInstance):
    problem: KernelProblem
    facts: Facts
    noise: Noise
    group: IndexArray
    function: RandomFunction
    process: GaussianProcess
    drift_seed: int

    def __post_init__(self) -> None:
        self._shape = (len(self.group), self.problem.num_arms, self.problem.arm_dim)
        self._round = 0
        self._ahead: deque[tuple[FloatArray, FloatArray]] = deque()

    def decision_sets(self, rng: np.random.Generator) -> tuple[FloatArray, FloatArray]:
        if self.problem.drift:
            return self._drifted_round(rng)
        if not self._ahead:
            self._draw_ahead(rng)
        # Fixed arms come as the same read-only arrays, which the env need not check again.
        return self._ahead[0] if self.facts.fixed_arms else self._ahead.popleft()

    def _drifted_round(self, rng: np.random.Generator) -> tuple[FloatArray, FloatArray]:
        if self._round > 0:
            fresh = self.process.draw(np.random.default_rng([self.drift_seed, self._round]))
            self.function = self.function.drifted(fresh, self.problem.drift)
        self._round += 1
        arms = self._draw_arms(rng)
        return arms, self._means(arms)

    def _draw_ahead(self, rng: np.random.Generator) -> None:
        """Queues a round from a pool; on the sphere several, with the numbers of one by one."""
        if self.facts.arm_pool is not None:
            arms = self._draw_arms(rng)
            self._ahead.append((arms, read_only(self._means(arms))))
            return
        num_agents, num_arms, arm_dim = self._shape
        rounds = max(1, _ARMS_AHEAD // (num_agents * num_arms))
        arms = self._draw_on_sphere(rounds, rng)
        means = self._means(arms.swapaxes(0, 1).reshape(num_agents, -1, arm_dim))
        by_round = means.reshape(num_agents, rounds, num_arms).swapaxes(0, 1)
        self._ahead.extend(zip(arms, by_round, strict=True))

    def _draw_arms(self, rng: np.random.Generator) -> FloatArray:
        pool = self.facts.arm_pool
        if pool is None:
            return self._draw_on_sphere(1, rng).squeeze(0)
        if self.facts.fixed_arms:
            return np.broadcast_to(pool, self._shape)
        num_agents, num_arms, _ = self._shape
        return pool[distinct_draws(np.full(num_agents, len(pool)), num_arms, rng)]

    def _draw_on_sphere(self, rounds: int, rng: np.random.Generator) -> FloatArray:
        directions = rng.standard_normal((rounds, *self._shape))
        if self.problem.arm_shift:
            directions[:, np.arange(len(self.group)), :, self.group] += self.problem.arm_shift
        return _on_sphere(directions)

    def _means(self, arms: FloatArray) -> FloatArray:
        return self.facts.prior_mean + self.facts.prior_scale * self.function(arms)


def _on_sphere(vectors: FloatArray) -> FloatArray:
    """Scales each vector to length 1, then rounds it to the float32 that agents see."""
    lengths = np.sqrt(np.einsum("...i,...i", vectors, vectors))
    return np.asarray(vectors / lengths[..., None], dtype=np.float32)
