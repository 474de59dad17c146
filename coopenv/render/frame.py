"""What one frame shows, and its form as text."""

from dataclasses import dataclass

import numpy as np

from coopenv.arrays import BoolArray, FloatArray
from coopenv.network.neighbourhoods import Network
from coopenv.render.traffic import Traffic

# The text lists this many agents, and this many neighbours of each.
_MAX_ROWS, _MAX_NEIGHBOURS = 40, 8
_MAX_LABEL = 14


@dataclass(frozen=True, eq=False)
class Frame:
    """The state after `rounds` rounds: each agent's regret so far, and the last round's traffic.

    `lies` tells for each agent whether it is a liar, and `asleep` whether it slept in that round.
    """

    network: Network
    rounds: int
    horizon: int
    regret: FloatArray
    traffic: Traffic
    lies: BoolArray
    asleep: BoolArray

    def label(self, v: int) -> str:
        """Returns agent v's node label, cut to fit a column."""
        text = " ".join(str(self.network.labels[v]).split())
        return text if len(text) <= _MAX_LABEL else text[: _MAX_LABEL - 1] + "~"

    def headline(self) -> str:
        """Returns two lines: the progress, and the traffic."""
        traffic = self.traffic
        counts = {
            "arrived": traffic.arrived.sum(),
            "lost": traffic.lost.sum(),
            "in flight": traffic.in_flight.sum(),
        }
        marked = {"liars": self.lies.sum(), "asleep": self.asleep.sum()}
        marks = "".join(f"; {name}: {n:,}" for name, n in marked.items() if n)
        return (
            f"{self.rounds:,} of {self.horizon:,} rounds played; "
            f"group regret {self.regret.sum():,.2f}{marks}\n"
            f"last round's messages: {', '.join(f'{n:,} {fate}' for fate, n in counts.items())}; "
            f"silent agents: {traffic.silent.sum():,}; links down: {traffic.down.sum():,}"
        )

    def text(self) -> str:
        """Returns the headline and a row for each agent; of many, those with the most regret."""
        shown = np.sort(np.argsort(-self.regret, kind="stable")[:_MAX_ROWS])
        rows = [["agent", "node", "regret", "sent", "arrived", "lost", "in flight"]]
        links = ["linked agents (x: down)"]
        traffic = self.traffic
        for v in shown:
            counts = map(str, (traffic.arrived[v], traffic.lost[v], traffic.in_flight[v]))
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
        if self.traffic.silent[v]:
            return "asleep" if self.asleep[v] else "no"
        return "liar" if self.lies[v] else "yes"

    def _links(self, v: int) -> str:
        links, side = np.nonzero(self.traffic.ends == v)
        others, down = self.traffic.ends[links, 1 - side], self.traffic.down[links]
        words = [f"{u}{'x' * int(x)}" for u, x in zip(others, down, strict=True)]
        more = f" +{len(words) - _MAX_NEIGHBOURS:,}" if len(words) > _MAX_NEIGHBOURS else ""
        return " ".join(words[:_MAX_NEIGHBOURS]) + more
