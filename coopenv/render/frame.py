"""What one frame shows, and its form as text."""

from dataclasses import dataclass

import numpy as np

from coopenv.arrays import BoolArray, FloatArray, IndexArray
from coopenv.network.neighbourhoods import Network

# The text lists this many agents, and this many neighbours of each.
_MAX_ROWS, _MAX_NEIGHBOURS = 40, 8
_MAX_LABEL = 14


@dataclass(frozen=True, kw_only=True, eq=False)
class Frame:
    """The state after `rounds` rounds, and the last round's messages or packets to agents.

    Attributes:
        regret: each agent's regret so far.
        lies: for each agent, whether it is a liar.
        asleep: whether it slept in the last round.
        silent: whether it sent nothing.
        arrived: how many messages it got from others.
        lost: how many were due to it, but met a failed link or were dropped by a channel.
        in_flight: how many are still on their way to it. Some may be lost.
        ends: each link's two agents, (links, 2).
        down: for each link, whether it was down.
        load: the messages that crossed each link from either end, (links, 2); None if the network
            is too large to follow them.
    """

    network: Network
    rounds: int
    horizon: int
    regret: FloatArray
    lies: BoolArray
    asleep: BoolArray
    silent: BoolArray
    arrived: IndexArray
    lost: IndexArray
    in_flight: IndexArray
    ends: IndexArray
    down: BoolArray
    load: IndexArray | None

    def label(self, v: int) -> str:
        """Returns agent v's node label, cut to fit a column."""
        text = " ".join(str(self.network.labels[v]).split())
        return text if len(text) <= _MAX_LABEL else text[: _MAX_LABEL - 1] + "~"

    def headline(self) -> str:
        """Returns two lines: the progress, and the traffic."""
        marked = {"liars": self.lies.sum(), "asleep": self.asleep.sum()}
        marks = "".join(f"; {name}: {n:,}" for name, n in marked.items() if n)
        return (
            f"{self.rounds:,} of {self.horizon:,} rounds played; "
            f"group regret {self.regret.sum():,.2f}{marks}\n"
            f"last round's messages: {self.arrived.sum():,} arrived, {self.lost.sum():,} lost, "
            f"{self.in_flight.sum():,} in flight; "
            f"silent agents: {self.silent.sum():,}; links down: {self.down.sum():,}"
        )

    def text(self) -> str:
        """Returns the headline and a row for each agent; of many, those with the most regret."""
        shown = np.sort(np.argsort(-self.regret, kind="stable")[:_MAX_ROWS])
        rows = [["agent", "node", "regret", "sent", "arrived", "lost", "in flight"]]
        links = ["linked agents (x: down)"]
        for v in shown:
            counts = map(str, (self.arrived[v], self.lost[v], self.in_flight[v]))
            rows.append([str(v), self.label(v), f"{self.regret[v]:,.2f}", self._sent(v), *counts])
            links.append(self._links(v))
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = [
            "  ".join([*map(str.rjust, row, widths), tail]).rstrip()
            for row, tail in zip(rows, links, strict=True)
        ]
        if hidden := len(self.regret) - len(shown):
            lines.append(f"and {hidden:,} more agents, with no more regret than these")
        return "\n".join([self.headline(), *lines])

    def _sent(self, v: int) -> str:
        if self.rounds == 0:
            return "-"
        if self.silent[v]:
            return "asleep" if self.asleep[v] else "no"
        return "liar" if self.lies[v] else "yes"

    def _links(self, v: int) -> str:
        links, side = np.nonzero(self.ends == v)
        others, down = self.ends[links, 1 - side], self.down[links]
        words = [f"{u}{'x' * int(x)}" for u, x in zip(others, down, strict=True)]
        more = f" +{len(words) - _MAX_NEIGHBOURS:,}" if len(words) > _MAX_NEIGHBOURS else ""
        return " ".join(words[:_MAX_NEIGHBOURS]) + more
