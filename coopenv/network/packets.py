"""Packets: addressed messages of any size, which agents and a server exchange within a round."""

import math
import re
from collections import defaultdict
from collections.abc import Mapping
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


# A route, the packet as its listener will get it, and its cost. A plain tuple is quickest to make.
Posted: TypeAlias = tuple[int, Packet, int]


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
        self._held: dict[int, list[Posted]] = defaultdict(list)
        # The routes of the latest round's packets that were "sent", were "kept", and "arrived".
        self._tally: dict[str, list[int]] = defaultdict(list)

    def check(self, sent: Mapping[str, Any]) -> list[Posted]:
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
        checked = []
        for sender, name in self._names.items():
            if sent.get(name) is not None:
                checked += self._from_one_sender(sender, sent[name])
        checks.fits_in_memory(
            f"The listeners' copies of {len(checked):,} packets",
            _BYTES_PER_NUMBER * sum(row[-1] for row in checked) + _BYTES_PER_PACKET * len(checked),
            remedy="Send fewer or smaller packets in one exchange.",
        )
        return [
            (route, Packet(to, _copy(data), sender, self._round), cost)
            for route, sender, to, data, cost in checked
        ]

    def exchange(self, posted: list[Posted]) -> dict[str, list[Packet]]:
        """Carries checked packets, and returns those that arrive, by listener."""
        if self.done == 0:
            self._tally.clear()
        self.done += 1
        if self._budget is not None:
            posted = _paid_for(posted, self._budget)
        self._note("sent", posted)
        if self._network.gamma == 0:  # The links are cut, and only the server's routes are left.
            posted = [row for row in posted if self._routes.hops[row[0]] > 0]
        if self._carrier is None:
            self._note("kept", posted)
        else:
            posted = self._carry(self._carrier, posted)
        self._note("arrived", posted)

        inboxes: dict[Address, list[Packet]] = defaultdict(list)
        for _, packet, _ in posted:
            inboxes[packet.to].append(packet)
        self._bill.messages += len(posted)
        self._bill.scalars += sum(cost for _, _, cost in posted)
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
        held = [route for late in self._held.values() for route, _, _ in late]
        return Fates(kept=kept, lost=sent - kept, arrived=arrived, in_flight=count(held))

    def _note(self, fate: str, posted: list[Posted]) -> None:
        self._tally[fate] += [route for route, _, _ in posted]

    def _carry(self, carrier: Carrier, posted: list[Posted]) -> list[Posted]:
        """Returns what arrives: the late packets that are due, and those that pass on time."""
        arriving = []
        if self.done == 1:
            carrier.begin_round()
            arriving = self._held.pop(self._round, [])
        deliveries = carrier.carry(
            np.array([route for route, _, _ in posted], dtype=np.intp),
            self._round,
            sent=np.ones(len(posted), dtype=bool),
            data=[packet.data for _, packet, _ in posted],
        )
        blame, contents = carrier.blame(), deliveries.data
        if not isinstance(contents, list | tuple | np.ndarray) or len(contents) != len(posted):
            raise ValueError(f"{blame} must leave deliveries.data as a list of {len(posted)}")
        # What the last of several exchanges carries is heard a round after what the first carries.
        base_round = self._round + (self.done > 1 and self.done == self._limit)
        delays = deliveries.delay.tolist()
        for i in np.flatnonzero(deliveries.keep).tolist():
            route, packet, cost = posted[i]
            if carrier.channels:
                data, cost = _read(blame, contents[i])
                packet = Packet(packet.to, _copy(data), packet.sender, packet.round)
            self._tally["kept"].append(route)
            queue = self._held[base_round + delays[i]] if delays[i] else arriving
            queue.append((route, packet, cost))
        return arriving

    def _from_one_sender(
        self, sender: Address, packets: Any
    ) -> list[tuple[int, Address, Address, Any, int]]:
        """Returns each packet's route, sender, listener, data and cost, or raises a ValueError."""
        name, route_to = self._names[sender], self._route_to[sender]
        if isinstance(packets, Packet) or not isinstance(packets, (list, tuple)):
            raise ValueError(f"{name} must send a list of packets; got {type(packets).__name__}")
        if packets and name not in self._talkers:
            raise ValueError(
                f"{name} got no packet in the last exchange, so it cannot send until the next round"
            )
        checked: list[tuple[int, Address, Address, Any, int]] = []
        previous = None
        for packet in packets:
            if not isinstance(packet, Packet):
                raise ValueError(
                    f"{name} must send coopenv.Packet(to, data); got {type(packet).__name__}"
                )
            to = int(packet.to) if isinstance(packet.to, np.integer) else packet.to
            if type(to) not in (int, str) or to not in route_to:
                raise ValueError(self._why_unreachable(sender, to))
            # The same data often goes to many listeners, and is read once.
            if not checked or packet.data is not previous:
                previous = packet.data
                data, cost = _read(name, previous)
            checked.append((route_to[to], sender, to, data, cost))
        return checked

    def _why_unreachable(self, sender: Address, to: Any) -> str:
        name = self._names[sender]
        if sender == SERVER:
            reach = f"an agent's index, from 0 to {self._network.num_agents - 1}"
        elif isinstance(to, str) and to == SERVER:
            return (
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
        return f"{name} sent a packet to {to!r}, but `to` must be {reach}"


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


def _paid_for(posted: list[Posted], budget: IndexArray) -> list[Posted]:
    """Charges each packet to its sender, and drops those that it cannot pay for."""
    paid = []
    for route, packet, cost in posted:
        if packet.sender != SERVER:
            if cost > budget[packet.sender]:
                continue
            budget[packet.sender] -= cost
        paid.append((route, packet, cost))
    return paid


def _read(name: str, data: Any) -> tuple[Any, int]:
    """Returns the data as an array or a dict of arrays, not yet copied, and the packet's cost."""
    if isinstance(data, np.ndarray) or not isinstance(data, Mapping):
        data = _numbers(name, data)
        arrays, size = [data], data.size
    elif all(isinstance(key, str) for key in data):
        data = {key: _numbers(name, value) for key, value in data.items()}
        arrays = list(data.values())
        size = sum(_key_cost(key) + max(1, array.size) for key, array in data.items())
    else:
        raise ValueError(f"The keys of a packet's data must be text; {name} gave {list(data)}")
    if size > _MAX_NUMBERS:
        raise ValueError(
            f"{name} sent a packet of {size:,} numbers, and the limit is {_MAX_NUMBERS:,}; split it"
        )
    for array in arrays:
        if np.count_nonzero(np.isfinite(array)) < array.size:
            raise ValueError(f"{name} sent a packet with NaN or infinity; it must be finite")
    return data, HEADER_SCALARS + size


def _key_cost(key: str) -> int:
    text = key.encode()
    return 0 if _FIELD_NAME.fullmatch(text) else math.ceil(len(text) / _BYTES_PER_NUMBER)


def _numbers(name: str, value: Any) -> NDArray[Any]:
    array = as_array(value)
    # A dtype's metadata may hold any object, which would travel unpaid.
    if array.dtype.kind not in "iufb" or array.dtype.metadata:
        raise ValueError(
            "A packet's data must be an array of real numbers, or a dict of such arrays and "
            f"numbers; {name} gave {value!r:.80}"
        )
    return array


def _copy(data: Any) -> Any:
    if isinstance(data, dict):
        return {key: _copy(array) for key, array in data.items()}
    return data.copy() if data.ndim else data.item()
