"""A problem whose F is a table of measurements."""

import copy
import inspect
import os
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any, Self

import networkx as nx
import numpy as np

from coopenv import checks
from coopenv.arrays import FloatArray, IndexArray
from coopenv.io.names import typed
from coopenv.io.tables import Records, Rules, Table, read_table
from coopenv.kernels import RBF, KernelFunction, as_kernel
from coopenv.problems.matching import agents_at_nodes, check_size, without_agents
from coopenv.problems.noise import Noise, NoiseOption
from coopenv.problems.parts import one_line
from coopenv.problems.prior import Prior, typical_distance
from coopenv.problems.protocol import Instance
from coopenv.problems.table import account, scales
from coopenv.problems.table.cells import (
    Cells,
    check_common_times,
    coordinate_names,
    num_arms_to_offer,
)
from coopenv.problems.table.columns import Columns, column_names
from coopenv.problems.table.instance import TableInstance, check_disguise, disguised

# The noise of the synthetic tasks, as a share of F's spread.
_USUAL_NOISE = 0.2
# Fewer repeats than this say too little about the noise.
_LEAST_REPEATS = 5


class TableProblem:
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
        outliers: "skip" leaves out the rows with a number far from the rest of its column, and
            "keep" plays them. By default one is refused if it is in a feature that was not named,
            or is a reward that stands all alone or reads like -9999.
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

    name: str | None = None
    published = False

    def __init__(
        self,
        frame: Any,
        agent: str,
        reward: str,
        features: Iterable[str] | None = None,
        *,
        time: str | None = None,
        period: float | str | None = None,
        time_format: str | None = None,
        contexts: Any = None,
        context_features: Iterable[str] | None = None,
        num_arms: int | None = None,
        min_arms: int | None = None,
        noise: NoiseOption | None = None,
        scale: bool = True,
        categorical: Iterable[str] = (),
        log: Iterable[str] = (),
        decimal: str | None = None,
        skip_missing: bool = False,
        outliers: str | None = None,
        action_kernel: KernelFunction | None = None,
        told_kernel: KernelFunction | None = None,
        context_kernel: KernelFunction | None = None,
        hide_contexts: bool = False,
        prior_mean: float | None = None,
        prior_scale: float | None = None,
        noise_scale: float | None = None,
        norm_bound: float | None = None,
        disguise: bool = False,
        num_agents: int | None = None,
    ) -> None:
        if time is None and (period is not None or time_format is not None):
            raise ValueError("`period` and `time_format` need `time`, the column of the times")
        if contexts is None and context_features is not None:
            raise ValueError("`context_features` needs `contexts`, a table of the agents")
        rules = Rules(
            categorical=column_names(categorical) or [],
            decimal=None if decimal is None else checks.known("decimal mark", decimal, ".,"),
            skip_missing=checks.flag("skip_missing", skip_missing),
            period=period,
            time_format=time_format,
        )
        columns = Columns(
            agent=agent,
            rules=rules,
            log=column_names(log) or [],
            scale=checks.flag("scale", scale),
            outliers=outliers,
        )
        table = Table.of(frame, "frame")
        context_table = None if contexts is None else Table.of(contexts, "contexts")
        columns.check(table, context_table)

        own_kernel = action_kernel is not None or told_kernel is not None
        records = columns.measurements(
            table, reward, column_names(features), time, min_arms=min_arms, own_kernel=own_kernel
        )
        if time is not None and period is None:
            check_common_times(records)
        self._names = records.agents
        self._left_out = columns.left_out
        self._cells = cells = Cells.of(records, scale=scale)
        self._num_starts = 1
        self._sampled = num_agents is not None
        self.agents = _agents(records, num_agents)
        self.num_arms = num_arms_to_offer(num_arms, cells, records)
        self.arm_dim = cells.pool.shape[1]
        self.feature_names = coordinate_names(records.features)
        self.max_rounds = None if time is None else len(records.times)
        self._account = account.of_measurements(records, cells, self.num_arms, scale=scale)
        self._account += columns.notes

        self._contexts: FloatArray | None = None
        if context_table is not None:
            self._contexts, self._account_of_contexts = columns.contexts(
                context_table,
                column_names(context_features),
                records.agents,
                own_kernel=context_kernel is not None,
            )
            context_kernel = context_kernel or RBF(typical_distance(self._contexts))
            as_kernel(context_kernel, probe=self._contexts, name="context_kernel")
        if context_table is None or hide_contexts:
            self._account_of_contexts = [
                "Contexts: none, so agents are not told how alike they are"
            ]

        self._given_prior = Prior(
            action_kernel=action_kernel or RBF(typical_distance(cells.pool)),
            context_kernel=context_kernel or RBF(),
            told_kernel=told_kernel,
            hide_contexts=hide_contexts,
            prior_mean=prior_mean,
            prior_scale=prior_scale,
            noise_scale=noise_scale,
            norm_bound=norm_bound,
        )
        self._given_prior.check(cells.pool)
        self._set_prior_and_noise(noise)
        self._disguise = checks.flag("disguise", disguise)
        if disguise:
            check_disguise(told_kernel or self._prior.action_kernel, cells.pool, "action_kernel")
            if self._contexts is not None:
                check_disguise(self._prior.context_kernel, self._contexts, "context_kernel")

    def _set_prior_and_noise(self, noise: NoiseOption | None) -> None:
        """Takes what the user did not give from the table. Nothing else told comes from rewards."""
        cells = self._cells
        usual = scales.usual_cells(cells)
        means = cells.means[usual]
        if not usual.all():
            self._account.append(
                f"Outliers: {np.sum(~usual):,} of the mean rewards lie far outside {means.min():g} "
                f"to {means.max():g}. They are played, but set neither the prior nor the noise."
            )
        spread = float(means.std()) if np.ptp(means) else 1.0
        mean = float(means.mean())
        self._prior = self._given_prior.with_defaults(prior_mean=mean, prior_scale=spread)

        repeats = np.sum(cells.counts[usual] - 1)
        squares = np.sum(cells.squares[usual])
        self._noise_source = None
        if noise is None and repeats >= _LEAST_REPEATS and squares > 0:
            noise = float(np.sqrt(squares / repeats))
            self._noise_source = "as in repeated measurements"
        elif noise is None:
            noise = _USUAL_NOISE * spread
            self._noise_source = "a fifth of the rewards' own"
        self._noise = Noise.parse(noise)
        self._noise.check(cells.means)

    def __repr__(self) -> str:
        times = None if self.max_rounds is None else f"{self.max_rounds:,} times"
        return one_line(self, f"a pool of {len(self._cells.pool):,} arms", times)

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
        noise = f"Noise: {self._noise}"
        if self._noise_source is not None:
            noise += f", {self._noise_source}"
        lines = [*self._account, noise, *self._account_of_contexts]
        if graph is not None:
            lines.append(account.of_graph(graph))
        return "\n".join(lines)

    def playing_graph(self, graph: nx.Graph) -> nx.Graph:
        """Returns the graph without the nodes of the agents that `min_arms` left out."""
        if self._sampled or not self._left_out:
            return graph
        return without_agents(graph, self._names, self._left_out)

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
        problem = copy.copy(self)
        problem._prior = self._given_prior.public(self._noise, clip)
        if self._noise_source is not None:
            scale = problem._prior.facts(self._noise, contexts=None).prior_scale
            problem._noise = Noise(_USUAL_NOISE * scale)
            problem._noise_source = "a fifth of the public prior's"
        return problem

    def draw(self, graph: nx.Graph, rng: np.random.Generator) -> Instance:
        """Returns the instance for the graph's node order. F is the table's, whatever the seed."""
        if self._sampled or self._disguise:
            agents_rng, arms_rng, z_rng = map(np.random.default_rng, rng.integers(2**63, size=3))
        agents: IndexArray
        if self._sampled:
            check_size(graph, len(self.agents))
            agents = agents_rng.choice(len(self._names), len(graph), replace=False)
        else:
            agents = agents_at_nodes(self._names, graph)
        cells = self._cells
        contexts = None if self._contexts is None else self._contexts[agents]
        if self._disguise:
            # An arm's row in the pool would name it as well as its coordinates do.
            cells = cells.shuffled(disguised(cells.pool, arms_rng), arms_rng)
            contexts = None if contexts is None else disguised(contexts, z_rng)
        noise = self._noise.draw(np.arange(len(graph)) if self._sampled else agents, rng)
        timed = self.max_rounds is not None
        first = int(rng.integers(self._num_starts)) if timed else 0

        sizes = cells.sizes
        starts = np.cumsum(sizes).reshape(sizes.shape) - sizes
        fixed_arms = bool(self.num_arms == len(cells.pool) == sizes[sizes > 0].min())
        return TableInstance(
            facts=self._prior.facts(self._noise, contexts, cells.pool, fixed_arms=fixed_arms),
            noise=noise,
            cells=cells,
            starts=starts[first:, agents],
            sizes=sizes[first:, agents],
            num_arms=self.num_arms,
            timed=timed,
            unequal=bool(sizes.min() < self.num_arms),
        )


def _agents(records: Records, num_agents: int | None) -> tuple[Any, ...]:
    if num_agents is None:
        return tuple(typed(records.agents))
    if checks.whole_number("num_agents", num_agents, at_least=1) > len(records.agents):
        raise ValueError(
            f"num_agents is {num_agents}, but the table has only {len(records.agents)} agents"
        )
    return tuple(range(num_agents))
