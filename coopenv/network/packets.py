"""Packets: addressed messages of any size, which agents and a server exchange within a round."""

import math
import operator
import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import repeat
from typing import Any, Final, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from coopenv import checks
from coopenv.arrays import BoolArray, IndexArray, as_array
from coopenv.network.channels import Carrier, Fates, Routes
from coopenv.network.messaging import HEADER_SCALARS, Bill
from coopenv.network.neighbourhoods import Network

#: The server's address in a `Packet`, and its name beside the agents' in `CoopEnv.exchange`.
SERVER: Final = "server"
Address: TypeAlias = int | Literal["server"]

# A synchronisation that is longer than this is taken to be endless.
MAX_EXCHANGES = 10_000
_MAX_NUMBERS = 10_000_000
_BYTES_PER_NUMBER, _BYTES_PER_PACKET = 8, 400
# A key like this names a field of the protocol. Any other carries information, and is paid for.
_FIELD_NAME = re.compile(rb"\D{0,32}")
_NOTHING = object()


class Packet(NamedTuple):
    """A message to one listener, for `messaging="packets"`. It costs its numbers plus 2.

    Attributes:
        to: a direct neighbour's index, or `SERVER`. The server can reach every agent.
        data: an array, or a dict of arrays and numbers, with up to 10,000,000 finite numbers in
            all. The listener gets its own copy, of the same dtype. Each entry of a dict costs at
            least 1. A key with a digit, or of over 32 bytes, adds 1 for every 8 bytes.
        sender: the sender's index, or `SERVER`. The env fills it in.
        round: the round in which it was sent. The env fills it in.
    """

    to: Address
    data: Any
    sender: Address | None = None
    round: int | None = None


@dataclass
class Posted:
    """Packets as their listeners will get them, with each one's route and cost."""

    packets: list[Packet] = field(default_factory=list)
    routes: list[int] = field(default_factory=list)
    costs: list[int] = field(default_factory=list)

    def add(self, packet: Packet, route: int, cost: int) -> None:
        """Appends a packet."""
        self.packets.append(packet)
        self.routes.append(route)
        self.costs.append(cost)

    def only(self, passes: Callable[[Packet, int], bool]) -> "Posted":
        """Returns the packets for which `passes(packet, cost)` is true."""
        kept = Posted()
        for packet, route, cost in zip(self.packets, self.routes, self.costs, strict=True):
            if passes(packet, cost):
                kept.add(packet, route, cost)
        return kept


class Exchanges:
    """The packets of one episode. Those that arrive go on the bill.

    Args:
        names: each address's name, in the order of the indices.
        limit: the most exchanges in a round; None to go on until nobody sends.
        budget: how many more numbers each agent may send, or None. Packets are paid from it.

    Attributes:
        done: how many exchanges this round has had.
    """

    def __init__(
        self,
        network: Network,
        names: Mapping[Address, str],
        *,
        limit: int | None,
        budget: IndexArray | None,
        carrier: Carrier | None,
        bill: Bill,
    ) -> None:
        self.done = 0
        self._round = 0
        self._network = network
        self._routes = Routes.of(network, server=SERVER in names)
        self._names = names
        self._limit = limit
        self._budget = budget
        self._carrier = carrier
        self._bill = bill
        self._route_to = _route_tables(network, self._routes, list(names))
        self._everyone = self._talkers = set(names.values())
        # Late packets, by the round whose first exchange brings them.
        self._held: dict[int, Posted] = defaultdict(Posted)
        # The routes of the latest round's packets that were "sent", were "kept", and "arrived".
        self._tally: dict[str, list[int]] = defaultdict(list)

    def check(self, sent: Mapping[str, Any]) -> Posted:
        """Returns the listeners' copies, in the senders' order. It changes nothing."""
        if self.done == (self._limit or MAX_EXCHANGES):
            raise RuntimeError(
                f"This round has had its {self.done} exchanges, so call step; or make the env "
                "with more exchanges"
            )
        if not isinstance(sent, Mapping):
            raise ValueError(
                f"exchange takes a dict of lists of packets, by sender; got {type(sent).__name__}"
            )
        for name in sent.keys() - self._everyone:
            checks.known("sender of packets", name, self._names.values())

        # Nothing is copied until all is checked, and is known to fit in memory.
        reader = _DataReader()
        routes, costs, listeners, senders, copies = [], [], [], [], []
        for sender, name in self._names.items():
            route_to = self._route_to[sender]
            data = _NOTHING
            for packet in self._packets_of(name, sent.get(name)):
                if not isinstance(packet, Packet):
                    raise ValueError(
                        f"{name} must send coopenv.Packet(to, data); got {packet!r:.80}"
                    )
                to = packet.to
                if type(to) is not int or to not in route_to:
                    to = self._listener(sender, to)
                if packet.data is not data:  # The same data often goes to many listeners.
                    data = packet.data
                    copy, cost = reader.read(name, data)
                routes.append(route_to[to])
                costs.append(cost)
                listeners.append(to)
                senders.append(sender)
                copies.append(copy)
        checks.fits_in_memory(
            f"The listeners' copies of {len(costs):,} packets",
            _BYTES_PER_NUMBER * sum(costs) + _BYTES_PER_PACKET * len(costs),
            remedy="Send fewer or smaller packets in one exchange.",
        )
        reader.check_finite()
        rows = zip(listeners, map(operator.call, copies), senders, repeat(self._round))
        # This is Packet(*row) without its Python-level constructor, which takes twice as long.
        packets = [tuple.__new__(Packet, row) for row in rows]
        return Posted(packets, routes, costs)

    def exchange(self, posted: Posted) -> dict[str, list[Packet]]:
        """Carries checked packets, and returns those that arrive, by listener."""
        if self.done == 0:
            self._tally.clear()
        self.done += 1
        if self._budget is not None:
            posted = posted.only(partial(_pay, self._budget))
        self._tally["sent"] += posted.routes
        if self._network.gamma == 0:  # The links are cut, and only the server's routes are left.
            posted = posted.only(lambda packet, _: SERVER in (packet.sender, packet.to))
        if self._carrier is None:
            self._tally["kept"] += posted.routes
        else:
            posted = self._carry(self._carrier, posted)
        self._tally["arrived"] += posted.routes
        self._bill.messages += len(posted.packets)
        self._bill.scalars += sum(posted.costs)

        inboxes: dict[Address, list[Packet]] = defaultdict(list)
        for packet in posted.packets:
            inboxes[packet.to].append(packet)
        arrived = {name: inboxes[to] for to, name in self._names.items() if to in inboxes}
        self._talkers = set(arrived)
        if arrived and self._limit is None and self.done == MAX_EXCHANGES:
            raise RuntimeError(
                f"The synchronisation in round {self._round} has not ended after {self.done:,} "
                f"exchanges: {next(iter(arrived))} still gets packets. With a server, "
                "talk is called until nobody sends. make's option exchanges=n sets a limit."
            )
        return arrived

    def end_round(self) -> BoolArray:
        """Returns for each agent whether it sent a packet in this round, and begins the next."""
        self.done = 0
        self._round += 1
        self._talkers = self._everyone
        sent = np.zeros(len(self._names), dtype=bool)
        sent[self._routes.sender[self._tally["sent"]]] = True
        return sent[: self._network.num_agents]

    def fates(self) -> Fates:
        """Returns what became of the packets on each route in the latest round."""

        def count(routes: list[int]) -> IndexArray:
            return np.bincount(np.array(routes, dtype=np.intp), minlength=len(self._routes.hops))

        sent, kept, arrived = (count(self._tally[fate]) for fate in ("sent", "kept", "arrived"))
        held = [route for late in self._held.values() for route in late.routes]
        return Fates(kept=kept, lost=sent - kept, arrived=arrived, in_flight=count(held))

    def _carry(self, carrier: Carrier, posted: Posted) -> Posted:
        """Returns what arrives: the late packets that are due, and those that pass on time."""
        if self.done == 1:
            carrier.begin_round()
        arriving = self._held.pop(self._round, Posted())
        count = len(posted.packets)
        deliveries = carrier.carry(
            np.array(posted.routes, dtype=np.intp),
            self._round,
            sent=np.ones(count, dtype=bool),
            data=lambda: [packet.data for packet in posted.packets],
        )
        blame, contents = carrier.blame(), vars(deliveries).get("data", _NOTHING)
        is_list = isinstance(contents, list | tuple | np.ndarray) and len(contents) == count
        if contents is not _NOTHING and not is_list:
            raise ValueError(f"{blame} must leave deliveries.data as a list of {count}")
        # What the last of several exchanges carries is heard a round after what the first carries.
        on_time = self._round + (self.done > 1 and self.done == self._limit)
        reader = _DataReader()
        delays = deliveries.delay.tolist()
        for i in np.flatnonzero(deliveries.keep).tolist():
            packet, route, cost = posted.packets[i], posted.routes[i], posted.costs[i]
            if is_list:  # A channel has seen the data, and may have changed it.
                copy, cost = reader.read(blame, contents[i])
                packet = Packet(packet.to, copy(), packet.sender, packet.round)
            self._tally["kept"].append(route)
            queue = self._held[on_time + delays[i]] if delays[i] else arriving
            queue.add(packet, route, cost)
        reader.check_finite()
        return arriving

    def _packets_of(self, name: str, given: Any) -> Sequence[Any]:
        """Returns what a sender gave, if that is a list and it may send now."""
        if given is None:
            return ()
        if not isinstance(given, (list, tuple)) or isinstance(given, Packet):
            raise ValueError(f"{name} must send a list of packets; got {type(given).__name__}")
        if given and name not in self._talkers:
            raise ValueError(
                f"{name} got no packet in the last exchange, so it cannot send until the next round"
            )
        return given

    def _listener(self, sender: Address, to: Any) -> Address:
        """Returns the address in its plain form, or raises unless the sender can reach it."""
        name = self._names[sender]
        if isinstance(to, (str, np.integer)) and to in self._route_to[sender]:
            return SERVER if isinstance(to, str) else int(to)
        if sender == SERVER:
            reach = f"an agent's index, from 0 to {self._network.num_agents - 1}"
        elif isinstance(to, str) and to == SERVER:
            raise ValueError(
                f"{name} sent a packet to the server, and this task has none; make it with "
                "server=True"
            )
        else:
            near = self._network.neighbours(sender)
            listed = [str(v) for v in near[:20]] + ["..."] * (len(near) > 20)
            reach = (
                f"the index of a direct neighbour, {', '.join(listed) or 'of which it has none'}"
            )
            if SERVER in self._names:
                reach += ", or coopenv.SERVER"
        raise ValueError(f"{name} sent a packet to {to!r}, but `to` must be {reach}")


def _route_tables(
    network: Network, routes: Routes, addresses: list[Address]
) -> dict[Address, dict[Address, int]]:
    """Returns for each sender the route to each listener that it may address."""
    tables: dict[Address, dict[Address, int]] = {address: {} for address in addresses}
    for route in np.flatnonzero(routes.hops == 1).tolist():
        tables[addresses[routes.sender[route]]][addresses[routes.listener[route]]] = route
    if network.gamma == 0:  # A packet to a neighbour takes the sender's own route, and is lost.
        for v in range(network.num_agents):
            tables[v] |= dict.fromkeys(network.neighbours(v).tolist(), v)
    return tables


def _pay(budget: IndexArray, packet: Packet, cost: int) -> bool:
    """Charges a packet to its sender if that can pay, and returns whether it could."""
    if packet.sender == SERVER:
        return True
    if cost > budget[packet.sender]:
        return False
    budget[packet.sender] -= cost
    return True


class _DataReader:
    """Checks the data of many packets, and prices it."""

    def __init__(self) -> None:
        self._arrays: list[NDArray[Any]] = []
        self._senders: list[str] = []

    def read(self, name: str, data: Any) -> tuple[Callable[[], Any], int]:
        """Returns a function that makes a copy of the data, and the cost of a packet of it."""
        if type(data) is np.ndarray or not isinstance(data, Mapping):
            return self._read_array(name, data, HEADER_SCALARS)
        copies, cost = {}, HEADER_SCALARS
        for key, value in data.items():
            if not isinstance(key, str):
                raise ValueError(f"The keys of a packet's data must be text; {name} gave {key!r}")
            if not _FIELD_NAME.fullmatch(key.encode()):
                cost += math.ceil(len(key.encode()) / _BYTES_PER_NUMBER)
            copies[key], with_value = self._read_array(name, value, cost)
            cost = max(cost + 1, with_value)
        return lambda: {key: copy() for key, copy in copies.items()}, cost

    def check_finite(self) -> None:
        """Raises unless all that was read is finite, in one test since that is quickest."""
        if self._arrays and not np.isfinite(np.concatenate(self._arrays, axis=None)).all():
            finite = [np.isfinite(array).all() for array in self._arrays]
            name = self._senders[finite.index(False)]
            raise ValueError(f"{name} sent a packet with NaN or infinity; it must be finite")

    def _read_array(self, name: str, value: Any, cost: int) -> tuple[Callable[[], Any], int]:
        """Does as `read` for one array, which adds to a packet's cost so far."""
        array = value if type(value) is np.ndarray else as_array(value)
        # A dtype's metadata may hold any object, which would travel unpaid.
        if array.dtype.kind not in "iufb" or array.dtype.metadata:
            raise ValueError(
                "A packet's data must be an array of real numbers, or a dict of such arrays and "
                f"numbers; {name} gave {value!r:.80}"
            )
        cost += array.size
        if cost > HEADER_SCALARS + _MAX_NUMBERS:
            raise ValueError(f"{name} sent too many numbers; a packet's limit is {_MAX_NUMBERS:,}")
        self._arrays.append(array)
        self._senders.append(name)
        return array.copy if array.ndim else array.item, cost
