"""What a problem hands the environment, checked on the way in. The problem may be a user's own."""

from collections.abc import Sequence
from typing import Any, cast

import networkx as nx
import numpy as np

from coopenv import checks
from coopenv.arrays import LARGEST_FLOAT32, BoolArray, FloatArray, IndexArray, is_frozen, read_only
from coopenv.problems.precision import check_float32_rewards, float32_arms
from coopenv.problems.protocol import Facts, Problem

# A round's arms are alive in the problem, the env, the state space and two observations.
_BYTES_PER_ARM_VALUE = 32
_BYTES_PER_MEAN = 16


def problem_sizes(problem: Problem) -> tuple[int, int]:
    """Returns K and d, or raises a ValueError if this is no problem."""
    needed = ("num_arms", "arm_dim", "draw")
    if isinstance(problem, type) or not all(hasattr(problem, name) for name in needed):
        raise ValueError(
            f"problem must be an object with num_arms, arm_dim and draw; got {problem!r}"
        )
    num_arms = checks.whole_number("The problem's num_arms", problem.num_arms, at_least=1)
    arm_dim = checks.whole_number("The problem's arm_dim", problem.arm_dim, at_least=1)
    return num_arms, arm_dim


def with_public_prior(problem: Problem, clip: tuple[float, float] | None) -> Problem:
    """Returns the problem to play under privacy, whose facts tell nothing of a user's rewards."""
    for_privacy = getattr(problem, "for_privacy", None)
    if for_privacy is None or getattr(problem, "published", False):
        return problem
    return cast(Problem, for_privacy(clip))


class CheckedInstance:
    """One draw of a problem, whose every answer has the right shape and is finite.

    Args:
        may_sleep: whether the env can put an agent with no arm to sleep; see `try_round`.

    Attributes:
        facts: what the briefing tells.
        context_dim: the length of a context, or 0 if they are hidden.
        bernoulli: whether rewards are 0 or 1.
        has_outcome: whether `outcome` gives the rewards and regrets, and not `rewards` and `best`.
        has_metrics: whether the instance has metrics of its own.
        has_arms: for each agent, whether the last decision sets gave it an arm; None if all have.
        optimum: the stated values that regret is measured against, (M,), or None.
    """

    def __init__(
        self, problem: Problem, graph: nx.Graph, rng: np.random.Generator, *, may_sleep: bool
    ) -> None:
        self._shape = (len(graph), *problem_sizes(problem))
        self._may_sleep = may_sleep
        self._instance: Any = problem.draw(graph, rng)
        self.facts = _checked_facts(self._instance, *self._shape)
        self.context_dim = 0 if self.facts.contexts is None else self.facts.contexts.shape[1]
        self.bernoulli = bool(getattr(self._instance, "bernoulli", False))
        self.has_outcome = callable(getattr(self._instance, "outcome", None))
        self.has_metrics = callable(getattr(self._instance, "metrics", None))
        self.has_arms: BoolArray | None = None
        self.optimum = None if self.has_outcome else self._stated_optimum()
        # The last round's checked arms and means, and how many arms each agent had before filling.
        self._arms: FloatArray = np.empty(0)
        self._means: FloatArray = np.empty(0)
        self._sizes: IndexArray | None = None
        # The last means that `best` was asked about, and its answer.
        self._best_of: FloatArray | None = None
        self._best: FloatArray = np.empty(0)

    def try_round(self) -> bool:
        """Plays a round on trial, to see whether float32 is too coarse for its numbers.

        Returns:
            Whether the problem gives its decision sets as lists, so that an agent may have none.
        """
        try:
            exact_arms, exact_means = self._instance.decision_sets(np.random.default_rng(0))
            listed = isinstance(exact_arms, list | tuple)
            if listed:
                exact_arms, exact_means, _ = self._filled(exact_arms, exact_means)
            _, means = self._checked(exact_arms, exact_means)
        except Exception:  # `reset` reports a fault of the problem, under the user's seed.
            return True
        if np.asarray(exact_arms).dtype != np.float32:
            float32_arms(np.concatenate(_distinct_sets(np.asarray(exact_arms)), dtype=np.float64))
        if np.abs(means).max() <= LARGEST_FLOAT32:
            check_float32_rewards(_distinct_sets(means), self.facts.noise_scale)
        return listed

    def decision_sets(self, rng: np.random.Generator) -> tuple[FloatArray, FloatArray]:
        """Returns a round's arms, (M, K, d), and means, (M, K), which the problem cannot change.

        Read-only arrays are passed on as they are, and checked only the first time. So fixed arms
        stay one view of the pool, and cost nothing in a round.
        """
        arms, means = self._instance.decision_sets(rng)
        if arms is self._arms and means is self._means:
            return self._arms, self._means
        sizes = None
        if isinstance(arms, list | tuple):
            arms, means, sizes = self._filled(arms, means)
        self._arms, self._means = self._checked(arms, means)
        self._sizes = sizes
        self.has_arms = None if sizes is None or sizes.all() else sizes > 0
        return self._arms, self._means

    def best(self, means: FloatArray) -> FloatArray:
        """Returns what regret is measured against, (M,): the best on offer, or a stated optimum."""
        if means is not self._best_of:
            self._best_of = means
            self._best = means.max(axis=1)
            if self.optimum is not None:
                self._best = np.maximum(self._best, self.optimum)
        return self._best

    def rewards(self, means: FloatArray, rng: np.random.Generator) -> FloatArray:
        """Returns the noisy rewards of the played arms."""
        return self._by_agent("rewards", self._instance.rewards(means.copy(), rng))

    def outcome(self, arms: IndexArray, rng: np.random.Generator) -> tuple[FloatArray, FloatArray]:
        """Returns the rewards and regrets of all agents' arms together, where -1 is a sleeper's."""
        if self._sizes is not None:  # The problem knows nothing of the repeats that fill a set.
            arms = np.where(arms < 0, arms, arms % np.maximum(self._sizes, 1))
        result = self._instance.outcome(arms.copy(), rng)
        if not isinstance(result, tuple | list) or len(result) != 2:
            raise ValueError(
                f"The problem's outcome must return a pair (rewards, regrets); got {result!r:.80}"
            )
        return self._by_agent("rewards", result[0]), self._by_agent("regrets", result[1])

    def metrics(self, episode: Any, reports: Any) -> dict[str, float | None]:
        """Returns the instance's own metrics by name, with None for one that has no value yet."""
        if not self.has_metrics:
            return {}
        metrics = self._instance.metrics(episode, reports)
        try:
            return checks.diagnostics(metrics)
        except ValueError as error:
            raise ValueError(str(error).replace("diagnostics()", "The problem's metrics")) from None

    def _filled(
        self, arms: Sequence[Any], means: Sequence[Any]
    ) -> tuple[FloatArray, FloatArray, IndexArray]:
        """Repeats each agent's arms and means until it has K, and returns how many it had.

        An agent with none gets arms that any kernel or policy can take: the pool's, or zeros.
        """
        num_agents, num_arms, arm_dim = self._shape
        if not len(arms) == len(means) == num_agents:
            raise ValueError(
                f"The problem must give arms and means for each of the {num_agents} agents; "
                f"got {len(arms)} sets of arms and {len(means)} of means"
            )
        filled_arms = np.zeros(self._shape)
        filled_means = np.zeros((num_agents, num_arms))
        sizes = np.array([np.size(own) for own in means])
        fewest = num_arms if self.facts.fixed_arms else 1
        for v, size in enumerate(sizes):
            if np.shape(arms[v]) == (size, arm_dim) and fewest <= size <= num_arms:
                filled_arms[v] = np.resize(arms[v], (num_arms, arm_dim))
                filled_means[v] = np.resize(means[v], num_arms)
            elif size or np.size(arms[v]):
                raise ValueError(
                    f"The problem must give an agent no arm, or arms of shape (n, {arm_dim}) and n "
                    f"means, with n from {fewest} to num_arms={num_arms}; agent_{v} got "
                    f"{np.shape(arms[v])} and {size} means"
                )
            elif not self._may_sleep:
                raise ValueError(
                    f"The problem gave agent_{v} no arm, but its first round came as arrays. If an "
                    "agent may have none, decision_sets must return lists in every round."
                )
            elif self.facts.arm_pool is not None:
                filled_arms[v] = np.resize(self.facts.arm_pool[:num_arms], (num_arms, arm_dim))
        return filled_arms, filled_means, sizes

    def _checked(self, arms: Any, means: Any) -> tuple[FloatArray, FloatArray]:
        arms = _kept(arms, np.float32)
        means = _kept(means, np.float64)
        if arms.shape != self._shape or means.shape != self._shape[:2]:
            raise ValueError(
                f"The problem must give arms of shape {self._shape} and means of shape "
                f"{self._shape[:2]}; got {arms.shape} and {means.shape}. Sets of unequal sizes "
                "go in lists."
            )
        if not (np.isfinite(means).all() and np.isfinite(_distinct_sets(arms)).all()):
            v, k = np.argwhere(~(np.isfinite(means) & np.isfinite(arms).all(axis=2)))[0]
            raise ValueError(
                f"F returned {means[v, k]} for agent_{v} at the arm {arms[v, k]}; "
                "arms and means must be finite, with no NaN"
            )
        return arms, means

    def _stated_optimum(self) -> FloatArray | None:
        optimum = getattr(self._instance, "optimum", None)
        if optimum is None:
            return None
        if np.size(optimum) == 1:
            optimum = np.full(self._shape[0], optimum)
        return self._by_agent("optimum", optimum)

    def _by_agent(self, name: str, values: Any) -> FloatArray:
        array = np.array(values, dtype=np.float64)
        if array.shape != self._shape[:1] or not np.abs(array).max() <= LARGEST_FLOAT32:
            raise ValueError(
                f"The problem's {name} must be one finite number for each agent, and fit in float32"
            )
        return array


def _checked_facts(instance: Any, num_agents: int, num_arms: int, arm_dim: int) -> Facts:
    """Returns the instance's facts, if they fit these sizes and a round fits in memory."""
    facts = getattr(instance, "facts", None)
    if not isinstance(facts, Facts):
        raise ValueError(
            "The problem's draw must return an object with facts (a coopenv.Facts), "
            f"decision_sets and rewards; got {instance!r}"
        )
    if facts.contexts is not None and len(facts.contexts) != num_agents:
        raise ValueError(f"The problem gave {len(facts.contexts)} contexts for {num_agents} agents")
    if facts.arm_pool is not None:
        pool_size, pool_dim = facts.arm_pool.shape
        if pool_dim != arm_dim or (facts.fixed_arms and pool_size != num_arms):
            raise ValueError(
                f"The problem's arm_pool of shape {facts.arm_pool.shape} does not fit "
                f"num_arms={num_arms} and arm_dim={arm_dim}"
            )
    num_sets = 1 if facts.fixed_arms else num_agents
    checks.fits_in_memory(
        f"{num_arms:,} arms of {arm_dim:,} numbers for each of {num_agents:,} agents",
        num_arms * (num_sets * arm_dim * _BYTES_PER_ARM_VALUE + num_agents * _BYTES_PER_MEAN),
        remedy="Offer fewer or shorter arms.",
    )
    return facts


def _kept(values: Any, dtype: type) -> FloatArray:
    """Returns a copy, since a problem may refill its own arrays, unless nothing can write there."""
    if is_frozen(values) and values.dtype == dtype:
        return np.asarray(values)
    if isinstance(values, np.ndarray) and values.strides[:1] == (0,):
        return np.broadcast_to(read_only(values[:1].astype(dtype)), values.shape)
    return np.array(values, dtype=dtype, order="C")


def _distinct_sets(by_agent: FloatArray) -> FloatArray:
    """Returns the first agent's row alone if all are views of it, and otherwise every row."""
    return by_agent[:1] if by_agent.strides[0] == 0 else by_agent
