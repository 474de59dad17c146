"""What happens on the way, to messages and packets alike: failing links, jitter, channels."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from coopenv.arrays import BoolArray, FloatArray, IndexArray
from coopenv.network.links import FailingLinks
from coopenv.network.neighbourhoods import Network

Channel: TypeAlias = Callable[["Deliveries", np.random.Generator], object]

# The arrays that a channel may change, and the kinds of dtype that each may have.
_CHANGEABLE = {
    "keep": ("booleans", "b"),
    "delay": ("whole numbers", "iu"),
    "x": ("numbers", "iuf"),
    "y": ("numbers", "iuf"),
    "payload": ("numbers", "iuf"),
}
_CONTENTS = "Messages have x, y and payload, and packets have data"


@dataclass(init=False, repr=False, eq=False)
class Deliveries:
    """What a channel sees: a round's messages or an exchange's packets, with a row for each copy.

    A channel changes `keep`, `delay` and the contents in place, and the rest is read-only. Messages
    have `x`, `y` and `payload`, and packets have `data`, so `hasattr` tells which these are.

    There is a row for every message that could be due, so that a channel's draws need not depend on
    who chose to send, and a row for every packet that was paid for.

    Attributes:
        now: the round in which the copies cross their last link.
        round: the round in which each was sent.
        sender: who sent it, by index. The server's is M, the number of agents.
        listener: whom it is for, likewise.
        hops: the distance between the two, which is 1 for a packet.
        pair: their row in `Network.pairs`. The server's 2 M routes follow those rows.
        keep: whether it is delivered. One that was not sent, or is lost, cannot be brought back.
        delay: by how many rounds it is late, as `jitter` drew it. A message's is at most `jitter`.
        x: the arm, (n, d); zero where the message has no sample.
        y: the reward, (n,); zero where the message has no sample.
        payload: the payload, (n, payload_size); zero where the message has none.
        data: a list of each packet's data.
    """

    now: int
    round: IndexArray
    sender: IndexArray
    listener: IndexArray
    hops: IndexArray
    pair: IndexArray
    keep: BoolArray
    delay: IndexArray
    x: FloatArray
    y: FloatArray
    payload: FloatArray
    data: list[Any]

    def __init__(self, contents: Mapping[str, Callable[[], Any]], **columns: Any) -> None:
        shapes = dict.fromkeys(["keep", "delay"], columns["pair"].shape)
        vars(self).update(columns, _contents=contents, _shapes=shapes)

    def __len__(self) -> int:
        return len(self.pair)

    def __getattr__(self, name: str) -> Any:
        # Contents are gathered only if a channel asks, so one that just drops copies costs little.
        if name not in vars(self).get("_contents", ()):
            raise AttributeError(f"These deliveries have no {name!r}. {_CONTENTS}.")
        vars(self)[name] = value = self._contents[name]()
        if name in _CHANGEABLE:
            self._shapes[name] = value.shape
        return value

    def __setattr__(self, name: str, value: Any) -> None:
        if name not in (*_CHANGEABLE, "data") or not hasattr(self, name):
            raise ValueError(
                f"A channel may change keep, delay and the contents; it set {name!r}. {_CONTENTS}."
            )
        vars(self)[name] = value


class Routes(NamedTuple):
    """The rows of `Network.pairs`, and then each agent's route to the server and from it."""

    listener: IndexArray
    sender: IndexArray
    hops: IndexArray

    @classmethod
    def of(cls, network: Network, *, server: bool) -> "Routes":
        """Returns a network's routes, in which the server has the index M."""
        listeners, senders, hops = network.pairs()
        served = np.arange(network.num_agents if server else 0)
        hub = np.full_like(served, network.num_agents)
        return cls(
            listener=np.concatenate([listeners, hub, served]),
            sender=np.concatenate([senders, served, hub]),
            hops=np.concatenate([hops, np.ones(2 * len(served), dtype=np.intp)]),
        )


class Fates(NamedTuple):
    """How many copies on each route met each fate in the last round. Only the renderer asks."""

    kept: IndexArray
    lost: IndexArray
    arrived: IndexArray
    in_flight: IndexArray


class Carrier:
    """Draws each round's state of the routes, and shows the channels what travels along them.

    The draws are for all routes, used or not, so every policy meets the same network.

    Args:
        jitter: the most rounds by which a copy is late, and the generator that draws them.
        channels: each with its generator, in the order in which they see a copy.

    Attributes:
        works: for each route, whether this round's copies get through the failing links.
        delay: for each route, by how many rounds they are late.
    """

    def __init__(
        self,
        routes: Routes,
        links: FailingLinks | None,
        jitter: tuple[int, np.random.Generator],
        channels: Sequence[tuple[Channel, np.random.Generator]],
    ) -> None:
        self.routes = routes
        self.links = links
        self.channels = channels
        self.jitter, self._jitter_rng = jitter
        self.works = np.ones(len(routes.hops), dtype=bool)
        self.delay = np.zeros(len(routes.hops), dtype=np.intp)
        self._to_others = np.flatnonzero(routes.hops)

    def begin_round(self) -> None:
        """Draws `works` and `delay`."""
        if self.links is not None:
            reached = self.links.step()
            self.works[: len(reached)] = reached  # The server's routes never fail.
        if self.jitter:
            delays = self._jitter_rng.integers(self.jitter + 1, size=len(self._to_others))
            self.delay[self._to_others] = delays

    def carry(
        self, pairs: IndexArray, now: int, sent: BoolArray, **contents: Callable[[], Any]
    ) -> Deliveries:
        """Returns the copies on the routes `pairs` as the last channel leaves them.

        Each of `contents` is a function that gathers it. Those that a channel asked for are then in
        the result's `vars`.
        """
        hops = self.routes.hops[pairs]
        header = {
            "round": now + 1 - hops,
            "sender": self.routes.sender[pairs],
            "listener": self.routes.listener[pairs],
            "hops": hops,
            "pair": pairs,
        }
        for column in header.values():
            column.setflags(write=False)
        deliveries = Deliveries(
            contents,
            now=now,
            **header,
            keep=sent & self.works[pairs],
            delay=self.delay[pairs],
        )
        for channel, rng in self.channels:
            _apply(channel, deliveries, rng)
        return deliveries

    def blame(self) -> str:
        """Returns the subject of an error about the contents that the channels left."""
        return "The channel " + " or ".join(_name(channel) for channel, _ in self.channels)


def checked_channels(option: Any) -> tuple[Channel, ...]:
    """Reads `make`'s option: None, a channel, or a list of them."""
    if option is None:
        return ()
    channels = tuple(option) if isinstance(option, list | tuple) else (option,)
    for channel in channels:
        if isinstance(channel, type) or not callable(channel):
            raise ValueError(
                "channel must be a function f(deliveries, rng), an object that can be called so, "
                f"or a list of them; got {channel!r}"
            )
    return channels


def _apply(channel: Channel, deliveries: Deliveries, rng: np.random.Generator) -> None:
    """Calls the channel, and checks the form of what it leaves."""
    columns = vars(deliveries)
    kept_before = deliveries.keep.copy()
    returned = channel(deliveries, rng)

    if not any(returned is own for own in (None, deliveries, *columns.values())):
        raise ValueError(
            f"The channel {_name(channel)} returned {type(returned).__name__}; a channel changes "
            "the deliveries in place, and returns nothing"
        )
    for name, shape in columns["_shapes"].items():
        what, kinds = _CHANGEABLE[name]
        columns[name] = array = np.asarray(columns[name])
        if array.shape != shape or array.dtype.kind not in kinds:
            raise ValueError(
                f"The channel {_name(channel)} must leave deliveries.{name} as {what} of shape "
                f"{shape}; got {array.dtype} of shape {array.shape}"
            )
    if np.count_nonzero(deliveries.delay < 0):
        raise ValueError(f"The channel {_name(channel)} made deliveries.delay negative")
    columns["keep"] = deliveries.keep & kept_before


def _name(channel: Channel) -> str:
    return getattr(channel, "__name__", type(channel).__name__)
