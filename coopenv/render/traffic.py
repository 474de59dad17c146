"""What the network carried in the last round. Only the renderer asks, so steps pay nothing."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from coopenv.arrays import BoolArray, IndexArray
from coopenv.network.channels import Routes
from coopenv.network.links import LastHops, count_candidates, last_hops, link_ends
from coopenv.network.neighbourhoods import Network
from coopenv.run import Run

# Past this many hops, following each one costs more than a picture is worth.
_MAX_HOPS_FOLLOWED = 1_000_000


@dataclass(frozen=True, kw_only=True, eq=False)
class Traffic:
    """One round's messages or packets to agents; one's own sample does not count.

    Attributes:
        silent: for each agent, whether it sent nothing.
        arrived: for each agent, the messages that it got.
        lost: for each agent, the messages that were due but met a failed link, or were dropped
            by a channel.
        in_flight: for each agent, the messages sent to it and still on their way. Some may be lost.
        ends: each link's two agents, (links, 2).
        down: for each link, whether it was down.
        load: the messages that crossed each link from either end, (links, 2); None if the network
            is too large to follow them.
    """

    silent: BoolArray
    arrived: IndexArray
    lost: IndexArray
    in_flight: IndexArray
    ends: IndexArray
    down: BoolArray
    load: IndexArray | None


class TrafficMeter:
    """Reads the traffic off a run in which nothing travels more than `reach` hops."""

    def __init__(self, network: Network, reach: int) -> None:
        self._network = network
        self._reach = reach

    def read(self, run: Run) -> Traffic:
        """Returns the traffic of the last round played. The server's packets load no link."""
        num_agents, ends = self._network.num_agents, link_ends(self._network)
        listeners = Routes.of(self._network, server=True).listener
        fates = (run.exchanges or run.delivery).fates()
        links = None if run.carrier is None else run.carrier.links

        def by_listener(counts: IndexArray) -> IndexArray:
            return np.bincount(listeners[: len(counts)], counts)[:num_agents].astype(np.intp)

        load = None
        if (hops := self._hops) is not None:
            crossed = fates.kept[hops.after] * (1 if links is None else links.crossed)
            backwards = listeners[hops.before] > listeners[hops.after]
            load = np.zeros((len(ends), 2), dtype=np.intp)
            np.add.at(load, (hops.link, backwards.astype(np.intp)), crossed)
        return Traffic(
            silent=run.log.lacked("sent"),
            arrived=by_listener(fates.arrived),
            lost=by_listener(fates.lost),
            in_flight=by_listener(fates.in_flight),
            ends=ends,
            down=np.zeros(len(ends), dtype=bool) if links is None else ~links.up,
            load=load,
        )

    @cached_property
    def _hops(self) -> LastHops | None:
        too_many = count_candidates(self._network, self._reach) > _MAX_HOPS_FOLLOWED
        return None if too_many else last_hops(self._network, self._reach)
