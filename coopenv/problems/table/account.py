"""What was made of a table, in words."""

import networkx as nx

from coopenv.io.names import shown
from coopenv.io.tables import Records
from coopenv.problems.table.cells import Cells, is_text

_EXAMPLES = 4
_MOST_COLUMNS = 30


def of_measurements(records: Records, cells: Cells, num_arms: int, *, scale: bool) -> list[str]:
    """Returns lines on the agents, the arms, each column and the times."""
    fewest, most = cells.sizes.min(), cells.sizes.max()
    has = f"{fewest:,} to {most:,}" if most > fewest else f"{most:,}"
    if records.time is not None:
        has += " at a time"
    offered = f"up to {num_arms}" if fewest < num_arms else num_arms
    lines = [
        f"Rows: {len(records.agent):,}",
        f"Agents: {len(records.agents):,}, from {records.agent.name!r}: "
        f"{shown(records.agents, _EXAMPLES)}",
        f"Arms: {len(cells.pool):,} in all, of dimension {cells.pool.shape[1]:,}. "
        f"An agent has {has}, and is offered {offered} in a round.",
        *of_columns(records, scale=scale),
    ]
    if records.unused:
        lines.append(f"Columns not used: {shown(records.unused)}")
    if records.time is not None:
        times = records.times
        lines.append(
            f"Times: {len(times):,}, from {records.time.name!r}: {times[0]} to {times[-1]}"
        )
    gaps = (cells.sizes == 0).sum(axis=0)
    if gaps.any():
        lines.append(
            f"Gaps: an agent sleeps when it has no row, which is {gaps.sum():,} times in all, "
            f"and {gaps.max():,} for {records.agents[gaps.argmax()]!r}"
        )
    rewards = records.rewards
    span = f"from {rewards.min():g} to {rewards.max():g}"
    return [*lines, f"Reward: {rewards.name!r}, {span}; more is better"]


def of_columns(records: Records, *, scale: bool) -> list[str]:
    """Returns a line on each feature."""
    lines = []
    for column in records.features[:_MOST_COLUMNS]:
        if is_text(column):
            names = column.cat.categories
            reading = f"{len(names):,} categories, one-hot: {shown(names, _EXAMPLES)}"
        else:
            reading = f"numbers, from {column.min():g} to {column.max():g}"
            reading += ", standardised" if scale else ""
        lines.append(f"  {column.name!r}: {reading}")
    if len(records.features) > _MOST_COLUMNS:
        lines.append(f"  and {len(records.features) - _MOST_COLUMNS:,} more columns")
    return lines


def of_graph(graph: nx.Graph) -> str:
    """Returns a line on the graph's size, and on whether all agents can reach each other."""
    nodes, edges = len(graph), graph.number_of_edges()
    components = nx.number_connected_components(graph)
    shape = "connected" if components == 1 else f"in {components:,} separate components"
    if 2 * edges == nodes * (nodes - 1):
        shape = "complete"
    return f"Graph: {nodes:,} nodes and {edges:,} edges, {shape}"
