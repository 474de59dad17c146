"""A problem whose F is a table of measurements."""

import copy
import inspect
import os
from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Self

import networkx as nx
import numpy as np

from coopenv import checks
from coopenv.arrays import FloatArray, IndexArray, read_only
from coopenv.io.names import typed
from coopenv.io.tables import Table, read_table
from coopenv.kernels import RBF, KernelFunction, as_kernel
from coopenv.problems.base import ProblemWithPrior, distinct_draws, typical_distance
from coopenv.problems.matching import agents_at_nodes, check_size, without_agents
from coopenv.problems.noise import Noise, NoiseOption
from coopenv.problems.protocol import DecisionSets
from coopenv.problems.table import account
from coopenv.problems.table.cells import (
    Cells,
    check_common_times,
    coordinate_names,
    encode,
    num_arms_to_offer,
)
from coopenv.problems.table.columns import ReadingOptions
from coopenv.problems.table.scales import usual_cells

# The noise of the synthetic tasks, as a share of F's spread.
_USUAL_NOISE = 0.2
# Fewer repeats than this say too little about the noise.
_LEAST_REPEATS = 5
# A kernel is compared on this many points, under this many disguises.
_PROBE_SIZE, _TRIALS = 32, 4


@dataclass(eq=False, repr=False)
class TableProblem(ProblemWithPrior, ReadingOptions):
    """Rewards from a table with one row for each measurement of an (agent, arm).

    F is the mean of a pair's measurements, in the table's own units. Each round, an agent is
    offered `num_arms` of the arms that were measured for it. Agents are matched to the graph's
    nodes by name. The order of the rows changes nothing.

    Args:
        frame: a pandas DataFrame, or a dict of columns.
        agent: the column that names the agent.
        reward: the column of rewards; more is better.
        features: the columns that describe an arm, taken as they are. Text is one-hot. By default
            they are all the others, sorted by name; then ids and time stamps are left out, and a
            column that spans many magnitudes is put on a logarithmic scale. `describe` says so.
        time: a column of numbers or dates, with which F changes over time. Round t offers the
            rows of the t-th distinct time, from a start that the seed draws among those that leave
            room for the episode. An agent with no row at that time sleeps.
        period: the length of a round, to which times are rounded down: a number for numbers, and
            otherwise such as "15min", "1h", "1D", "W", "M", "Q" or "Y". Days start at local
            midnight.
        time_format: how the times are written, where the cells leave a doubt: a `strptime` format
            such as "%d/%m/%Y", or "number".
        contexts: a table with the `agent` column and a row for each agent. Without it, z and K_z
            are hidden.
        context_features: the columns of `contexts` that make z; by default all the others.
        num_arms: the most arms that an agent is offered in a round. By default it is 8, or fewer
            if some agent has fewer arms; with `time`, if every agent always has fewer.
        min_arms: leaves out the agents with fewer distinct arms, and `make` their nodes.
        noise: the standard deviation of Gaussian noise, one for each agent, a `SensorNoise`,
            "bernoulli", or a function `noise(rng, n)`. By default it is the standard deviation of
            the repeated measurements, or with under five repeats, a fifth of F's.
        scale: whether numeric features and contexts get mean 0 and standard deviation 1, over
            the distinct arms or contexts.
        categorical: columns, of either table, whose cells are names to be taken as written. A
            blank in such a feature is a category too.
        log: columns of positive numbers, of either table, to replace by their natural logarithms.
        decimal: "." or ",", for numbers written as text; by default the cells must show it.
        skip_missing: whether to leave out rows that lack a value, and not refuse them.
        outliers: "skip" leaves out the rows with a code such as -9999, one number far above all
            others of its column, or a few agents' numbers far below; "keep" plays them. By default
            they are refused, except in a feature that was named.
        action_kernel: K_x; by default RBF, with the root-mean-square distance between arms as
            length scale.
        told_kernel: what agents are told in place of `action_kernel`, with no `norm_bound`.
        context_kernel: K_z; by default RBF, with its length scale likewise from the contexts.
        hide_contexts: whether to keep z and K_z from the agents.
        prior_mean: by default the mean of F, outliers aside. Under `privacy`, see `for_privacy`.
        prior_scale: by default the standard deviation of F, likewise.
        noise_scale: what agents are told of the noise; by default, the truth.
        norm_bound: a bound on F's RKHS norm in prior units, if one is known.
        disguise: whether each seed permutes the arms' coordinates, flips their signs and shuffles
            the pool, and likewise the contexts' coordinates. Distances stay. A kernel that tells
            the axes apart is refused, and `feature_names` describes the arms before the disguise.
        num_agents: draws this many of the table's agents for each seed, and seats them at random
            on any graph of that size. The arm pool and the default prior are the whole table's.

    Attributes:
        name: the name of the file that `read` was given, or None.
        agents: the agents' names, sorted; ints if they are all whole numbers. With
            `num_agents`, the seats 0 ... n-1.
        feature_names: what each coordinate of an arm is, such as "dose" or "solvent=water".
        max_rounds: how many times the table has to play, or None without `time`.
    """

    frame: Any
    agent: str
    reward: str
    features: Iterable[str] | None = None
    _: KW_ONLY
    contexts: Any = None
    num_arms: Any = None
    noise: NoiseOption | None = None
    disguise: bool = False
    num_agents: int | None = None

    # In an instance, node v's cells at time t are the `_sizes[t, v]` from `_starts[t, v]` on.
    _starts: IndexArray = field(init=False)
    _sizes: IndexArray = field(init=False)
    _arms: IndexArray = field(init=False)
    _means: FloatArray = field(init=False)
    _unchanging: DecisionSets | None = field(init=False, default=None)

    def __post_init__(self) -> None:
        table = Table.of(self.frame, "frame")
        contexts = None if self.contexts is None else Table.of(self.contexts, "contexts")
        del self.frame, self.contexts  # Workers and instances need only what is made of them.
        self._check_options(table, contexts)
        # A kernel of the user's own is meant for the columns on their own scales.
        own_kernel = self.action_kernel is not None or self.told_kernel is not None
        records, notes = self._read_measurements(
            table, self.agent, self.reward, self.features, rescale=not own_kernel
        )
        if self.time is not None and self.period is None:
            check_common_times(records)
        self._cells = cells = Cells.of(records, scale=self.scale)
        self._names = records.agents
        self._num_starts = 1
        self.name: str | None = None
        self.published = False
        self.agents = _agents(records.agents, self.num_agents)
        self.num_arms = num_arms_to_offer(self.num_arms, cells, records)
        self._unequal = bool(cells.sizes.min() < self.num_arms)
        self.arm_dim = cells.pool.shape[1]
        self.feature_names = coordinate_names(records.features)
        self.max_rounds = None if self.time is None else len(records.times)
        self._account = account.of_measurements(records, cells, self.num_arms, scale=self.scale)
        self._account += notes
        self._set_prior_and_noise()
        self._set_contexts(contexts)
        if checks.flag("disguise", self.disguise):
            _check_disguise(self._facts().action_kernel, cells.pool, "action_kernel")
            if self._contexts is not None:
                _check_disguise(self._context_kernel, self._contexts, "context_kernel")

    def _set_prior_and_noise(self) -> None:
        """Takes the defaults from the table. Nothing else that is told comes from the rewards."""
        cells = self._cells
        usual = usual_cells(cells)
        means = cells.means[usual]
        if not usual.all():
            self._account.append(
                f"Outliers: {np.sum(~usual):,} of the mean rewards lie far outside {means.min():g} "
                f"to {means.max():g}. They are played, but set neither the prior nor the noise."
            )
        spread = float(means.std()) if np.ptp(means) else 1.0
        repeats = np.sum(cells.counts[usual] - 1)
        squares = np.sum(cells.squares[usual])
        if self.noise is not None:
            noise, self._noise_source = Noise(self.noise), ""
        elif repeats >= _LEAST_REPEATS and squares > 0:
            noise = Noise(float(np.sqrt(squares / repeats)))
            self._noise_source = ", as in repeated measurements"
        else:
            noise = Noise(_USUAL_NOISE * spread)
            self._noise_source = ", a fifth of the rewards' own"
        noise.check(cells.means)
        self._set_defaults(
            noise,
            cells.pool,
            action_kernel=RBF(typical_distance(cells.pool)),
            prior_mean=float(means.mean()),
            prior_scale=spread,
            arm_pool=cells.pool,
            fixed_arms=bool(self.num_arms == len(cells.pool) == cells.sizes[cells.sizes > 0].min()),
        )

    def _set_contexts(self, table: Table | None) -> None:
        self._contexts: FloatArray | None = None
        self._context_kernel = self.context_kernel or RBF()
        self._account_of_contexts = ["Contexts: none, so agents are not told how alike they are"]
        if table is None:
            return
        rescale = self.context_kernel is None
        records, notes = self._read_contexts(table, self.agent, self._names, rescale=rescale)
        vectors, which = encode(records.features, scale=self.scale)
        self._contexts = vectors[which].astype(np.float64)
        self._context_kernel = self.context_kernel or RBF(typical_distance(self._contexts))
        if not self.hide_contexts:
            lines = account.of_columns(records, scale=self.scale)
            self._account_of_contexts = ["Contexts: told to the agents", *lines, *notes]

    @classmethod
    def read(
        cls,
        path: Any,
        agent: str,
        reward: str,
        features: Iterable[str] | None = None,
        *,
        contexts: Any = None,
        sheet: str | None = None,
        context_sheet: str | None = None,
        delimiter: str | None = None,
        encoding: str | None = None,
        **options: Any,
    ) -> Self:
        """Makes the problem from a CSV, TSV or .xlsx file, gzipped or not.

        Args:
            path: the file of measurements, or a DataFrame.
            agent: the column that names the agent.
            reward: the column of rewards.
            features: the columns that describe an arm; by default all the others.
            contexts: the file of the agents' contexts, or a DataFrame.
            sheet: the measurements' worksheet, if several have these columns.
            context_sheet: the same for the contexts.
            delimiter: what parts the cells of text files; by default it is detected.
            encoding: that of text files; by default it is detected.
            options: any other keyword of `TableProblem`.
        """
        for option in options:
            checks.known("option", option, inspect.signature(cls).parameters)
        read = partial(read_table, delimiter=delimiter, encoding=encoding)
        frame, name = path, None
        if isinstance(path, str | os.PathLike):
            frame = read(Path(path), [agent, reward], sheet)
            name = Path(path).name
        if isinstance(contexts, str | os.PathLike):
            contexts = read(Path(contexts), [agent], context_sheet, unwanted=reward)
        problem = cls(frame, agent, reward, features, contexts=contexts, **options)
        problem.name = name
        return problem

    def describe(self, graph: nx.Graph | None = None) -> str:
        """Returns what was made of the table: the agents, the arms, each column and the noise.

        Args:
            graph: the agents' graph, to describe in a last line.
        """
        noise = f"Noise: {self._noise}{self._noise_source}"
        lines = [*self._account, noise, *self._account_of_contexts]
        if graph is not None:
            lines.append(account.of_graph(graph))
        return "\n".join(lines)

    def playing_graph(self, graph: nx.Graph) -> nx.Graph:
        """Returns the graph without the nodes of the agents that `min_arms` left out."""
        left_out = frozenset(self._all_agents).difference(self._names)
        if self.num_agents is not None or not left_out:
            return graph
        return without_agents(graph, self._names, left_out)

    def for_horizon(self, horizon: int) -> Self:
        """Returns the problem whose episodes start at any time that leaves so many rounds."""
        if self.max_rounds is None:
            return self
        if horizon > self.max_rounds:
            raise ValueError(
                f"The table has only {self.max_rounds:,} times, which is too few for {horizon:,} "
                f"rounds. Pass `max_cycles={self.max_rounds}` or fewer."
            )
        problem = copy.copy(self)
        problem._num_starts = self.max_rounds - horizon + 1
        return problem

    def for_privacy(self, clip: tuple[float, float] | None) -> Self:
        """Returns the problem whose prior and noise are not computed from the table's rewards.

        The prior must be given, or follow from `clip` or from Bernoulli rewards. The default noise
        is then a fifth of its scale.
        """
        problem = self._with_public_prior(clip)
        if self.noise is None:
            problem._noise = Noise(_USUAL_NOISE * problem._facts().prior_scale)
            problem._noise_source = ", a fifth of the public prior's"
        return problem

    def draw(self, graph: nx.Graph, rng: np.random.Generator) -> Self:
        """Returns the instance for the graph's node order. F is the table's, whatever the seed."""
        if self.num_agents is not None or self.disguise:
            agents_rng, arms_rng, z_rng = map(np.random.default_rng, rng.integers(2**63, size=3))
        if self.num_agents is None:
            agents = seats = agents_at_nodes(self._names, graph)
        else:
            check_size(graph, self.num_agents)
            seats = np.arange(len(graph))
            agents = agents_rng.choice(len(self._names), len(graph), replace=False)
        cells = self._cells
        pool, arms, means = cells.pool, cells.arms, cells.means
        contexts = None if self._contexts is None else self._contexts[agents]
        if self.disguise:
            contexts = None if contexts is None else _disguised(contexts, z_rng)
            pool = _disguised(pool, arms_rng)
            # An arm's row in the pool would name it as well as its coordinates do.
            rows = arms_rng.permutation(len(pool))
            arms = np.argsort(rows)[arms]
            order = np.lexsort((arms, cells.slots))
            pool, arms, means = pool[rows], arms[order], means[order]

        instance = self._instance(seats, contexts, self._context_kernel, rng, arm_pool=pool)
        first = 0 if self.time is None else rng.integers(self._num_starts)
        starts = np.cumsum(cells.sizes).reshape(cells.sizes.shape) - cells.sizes
        instance._starts = starts[first:, agents]
        instance._sizes = cells.sizes[first:, agents]
        instance._arms = arms
        instance._means = means
        return instance

    def decision_sets(self, rng: np.random.Generator) -> DecisionSets:
        """Returns an instance's next arms and means, as lists if some agent ever has too few."""
        if self._unchanging is not None:  # The env need not copy or check the same arrays again.
            return self._unchanging
        if self.time is not None and self._round > len(self._sizes):
            raise ValueError(f"The table's times end after {len(self._sizes):,} rounds")
        # The last time comes twice, since an episode's last observation has arms that nobody plays.
        t = min(self._round, len(self._sizes) - 1)
        self._round += 1
        pool, starts, sizes = np.asarray(self.facts.arm_pool), self._starts[t], self._sizes[t]
        picks: IndexArray
        if self.facts.fixed_arms:
            picks = np.tile(np.arange(self.num_arms), (len(sizes), 1))
        else:
            picks = distinct_draws(np.maximum(sizes, self.num_arms), self.num_arms, rng)
        if self._unequal:
            # A short set comes in a random order, so the repeats that fill it favour no arm.
            sets = [starts[v] + own[own < sizes[v]] for v, own in enumerate(picks)]
            return [pool[self._arms[own]] for own in sets], [self._means[own] for own in sets]
        cells = starts[:, None] + picks
        if not self.facts.fixed_arms:
            return pool[self._arms[cells]], self._means[cells]
        offer = np.broadcast_to(pool, (len(sizes), *pool.shape)), read_only(self._means[cells])
        if self.time is None:
            self._unchanging = offer
        return offer


def _agents(names: list[str], num_agents: int | None) -> tuple[Any, ...]:
    if num_agents is None:
        return tuple(typed(names))
    if checks.whole_number("num_agents", num_agents, at_least=1) > len(names):
        raise ValueError(f"num_agents is {num_agents}, but the table has only {len(names)} agents")
    return tuple(range(num_agents))


def _disguised(points: FloatArray, rng: np.random.Generator) -> FloatArray:
    """Returns (n, d) points with their coordinates permuted and flipped in sign, all alike."""
    d = points.shape[1]
    signs = rng.choice(np.array([-1, 1], dtype=points.dtype), d)
    # Adding 0 turns -0.0, which would tell a flip, into 0.0.
    return np.asarray(points[:, rng.permutation(d)] * signs + 0)


def _check_disguise(function: KernelFunction, points: FloatArray, name: str) -> None:
    """Refuses a kernel that a disguise would change, such as one with a scale for each axis."""
    kernel, rng = as_kernel(function), np.random.default_rng(0)
    probe = points[:: len(points) // _PROBE_SIZE + 1].astype(np.float64)
    plain = kernel(probe, probe)
    for _ in range(_TRIALS):
        hidden = _disguised(probe, rng)
        if np.abs(kernel(hidden, hidden) - plain).max() > 1e-5 * np.abs(plain).max():
            raise ValueError(
                f"`disguise=True` reorders and flips the coordinates, which changes this {name}. "
                "Use a kernel of distances or inner products, and rescale the columns instead."
            )
