"""The delivery of messages, as array work over all inboxes at once.

Nothing is forwarded hop by hop. The last few rounds of what each agent sent are kept, and an inbox
row reads its sender's entry from max(1, hops) rounds ago. The channels then see those rows.
"""

from collections import deque
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from coopenv import checks
from coopenv.arrays import LARGEST_FLOAT32, BoolArray, FloatArray, IndexArray
from coopenv.network.channels import Carrier, Fates
from coopenv.network.messaging import Bill, Messaging, message_scalars
from coopenv.network.neighbourhoods import Network

# The `msg_*` arrays of all agents, end to end.
Inboxes: TypeAlias = dict[str, NDArray[Any]]

# The mask that marks the filled rows of each array that a channel may change.
_MASKS = {"x": "msg_mask", "y": "msg_mask", "payload": "msg_payload_mask"}


class Outbox(NamedTuple):
    """What all agents send in one round. Each array has a row for each agent.

    An agent that is `awake` gets its own sample (x, y), whether or not it sends it.
    """

    x: FloatArray
    y: FloatArray
    awake: BoolArray
    send: BoolArray
    payload: FloatArray
    send_payload: BoolArray


class InboxLayout:
    """All inboxes' rows end to end: agent v has rows `starts[v]` to `starts[v + 1]`.

    Those are the rows of messages that are on time. An observation has `blocks` times as many.

    Attributes:
        network: says whose samples each agent gets. With packets, its gamma is 0.
    """

    def __init__(self, network: Network, *, pad: bool, floats_per_row: int, blocks: int) -> None:
        listeners, senders, hops = network.pairs()
        sizes = np.bincount(listeners)
        self.network = network
        self.pad = pad
        self.blocks = blocks
        self.widths = np.full_like(sizes, sizes.max()) if pad else sizes
        self.starts = np.concatenate([[0], np.cumsum(self.widths)])
        self.size = int(self.starts[-1])
        self._check_memory(len(senders), floats_per_row)

        rank = np.arange(len(senders)) - (np.cumsum(sizes) - sizes)[listeners]
        self.row_of_pair = self.starts[listeners] + rank
        self.senders = np.zeros(self.size, dtype=np.int32)
        self.senders[self.row_of_pair] = senders
        self.hops = np.full(self.size, -1, dtype=np.int32)  # -1 marks padding.
        self.hops[self.row_of_pair] = hops

    def _check_memory(self, num_pairs: int, floats_per_row: int) -> None:
        # Two rounds' observations are alive at once, beside the index tables and what is late.
        bytes_per_row = (3 * self.blocks - 1) * 4 * (floats_per_row + 4) + 56
        remedy = "Lower gamma, or the length of an arm or payload_size."
        if self.size > num_pairs:
            remedy = f"pad_inbox=False would need {num_pairs * bytes_per_row / 1e9:,.2f} GB."
        if self.blocks > 1:
            remedy += " An inbox also grows with jitter."
        checks.fits_in_memory(
            f"Inboxes of up to {int(self.widths.max()) * self.blocks:,} rows for "
            f"{len(self.widths):,} agents",
            self.size * bytes_per_row,
            remedy=remedy,
        )


class Delivery:
    """The messages in flight during one episode. Those that arrive go on the bill."""

    def __init__(
        self,
        layout: InboxLayout,
        messaging: Messaging,
        arm_dim: int,
        carrier: Carrier | None,
        bill: Bill,
    ) -> None:
        self._layout = layout
        self._carrier = carrier
        self._bill = bill
        self._sizes = {"arm_dim": arm_dim, "payload_size": messaging.payload_size}
        self._num_agents = layout.network.num_agents
        self._depth = layout.network.max_delay
        self._ages = np.maximum(layout.hops, 1)
        self._round = 0
        self._valid = np.zeros(layout.size, dtype=bool)
        self._late = _LateMessages(layout) if layout.blocks > 1 else None

        # A table has a block of one entry an agent for what they keep themselves, then a block for
        # what they sent in each of the last `depth` rounds, newest first, and last an entry that
        # stays zero. So a row always reads the same entry, and no mask is applied afterwards.
        empty = (self._depth + 1) * self._num_agents
        entries = layout.hops.astype(np.intp) * self._num_agents + layout.senders
        samples = np.where(layout.hops >= 0, entries, empty)
        self._sources = dict.fromkeys(["msg_x", "msg_y", "msg_mask"], samples)
        self._tables: Inboxes = {
            "msg_x": np.zeros((empty + 1, arm_dim), dtype=np.float32),
            "msg_y": np.zeros(empty + 1, dtype=np.float32),
            "msg_mask": np.zeros(empty + 1, dtype=np.int8),
        }
        if messaging.mode == "payload":
            reach = self._depth if messaging.payload_hops is None else messaging.payload_hops
            payloads = np.where(layout.hops <= reach, samples, empty)
            self._sources |= dict.fromkeys(["msg_payload", "msg_payload_mask"], payloads)
            self._tables["msg_payload"] = np.zeros((empty + 1, messaging.payload_size), np.float32)
            self._tables["msg_payload_mask"] = np.zeros(empty + 1, dtype=np.int8)

    def empty_inboxes(self) -> Inboxes:
        """Returns the `msg_*` arrays of round 0."""
        return _zeros(self._collect() | self._headers(), self._layout.blocks * self._layout.size)

    def step(self, outbox: Outbox) -> Inboxes:
        """Takes a round's messages, and returns the `msg_*` arrays with which the next begins."""
        self._post(outbox)
        inboxes = self._collect()
        if self._carrier is not None:
            delay = self._carry(self._carrier, inboxes)
        self._round += 1
        self._valid = _filled(inboxes)
        inboxes |= self._headers()
        if self._late is not None:
            inboxes = self._late.step(inboxes, self._valid, delay)
        self._count(inboxes, outbox)
        return inboxes

    def fates(self) -> Fates:
        """Returns what became of the messages on each of `Network.pairs` in the last round."""
        rows = self._layout.row_of_pair
        senders, from_others = self._layout.senders[rows], self._layout.hops[rows] > 0
        # Who sent in each of the last rounds: a sample, and a sample or a payload.
        both = np.stack([self._tables["msg_mask"] > 0, _filled(self._tables)])
        history = both[:, self._num_agents : -1].reshape(2, self._depth, self._num_agents)
        samples = self._sources["msg_mask"]
        payloads_reach = (self._sources.get("msg_payload", samples) == samples)[rows]
        entries = payloads_reach.astype(np.intp), self._ages[rows] - 1, senders

        kept = arrived = (self._valid[rows] & from_others).astype(np.intp)
        lost = history[entries] * from_others - kept
        in_flight: IndexArray = (np.cumsum(history, axis=1) - history)[entries]
        if self._late is not None:
            arrived, held = self._late.counts()[:, rows] * from_others
            in_flight += held
        return Fates(kept, lost, arrived, in_flight)

    def _post(self, outbox: Outbox) -> None:
        """Puts the round at the head of every table, and lets the oldest round go."""
        x, y = outbox.x, outbox.y.astype(np.float32)
        kept_and_sent: dict[str, tuple[NDArray[Any], NDArray[Any]]] = {
            "msg_x": (x, x),
            "msg_y": (y, y),
            "msg_mask": (outbox.awake, outbox.send),
        }
        if np.count_nonzero(outbox.send) < self._num_agents:
            kept_and_sent["msg_x"] = x, np.where(outbox.send[:, None], x, 0)
            kept_and_sent["msg_y"] = y, np.where(outbox.send, y, 0)
        if "msg_payload" in self._tables:
            payload = np.where(outbox.send_payload[:, None], outbox.payload, 0)
            kept_and_sent["msg_payload"] = payload, payload
            kept_and_sent["msg_payload_mask"] = outbox.send_payload, outbox.send_payload
        older = slice(self._num_agents, -self._num_agents - 1)
        self._tables = {
            key: np.concatenate([*kept_and_sent[key], table[older], table[-1:]])
            for key, table in self._tables.items()
        }

    def _collect(self) -> Inboxes:
        # No source is out of range, and "clip" is the quickest way of not asking.
        tables = self._tables.items()
        return {key: table.take(self._sources[key], 0, mode="clip") for key, table in tables}

    def _carry(self, carrier: Carrier, inboxes: Inboxes) -> IndexArray:
        """Applies failing links and channels to the inboxes, and returns each pair's delay."""
        carrier.begin_round()
        if carrier.links is not None:
            _erase(inboxes, self._layout.row_of_pair[~carrier.works])
        if not carrier.channels:
            return carrier.delay

        hops = carrier.routes.hops
        (pairs,) = ((hops > 0) & (hops <= self._round + 1)).nonzero()
        rows = self._layout.row_of_pair[pairs]
        no_payloads = np.zeros((self._layout.size, 0), dtype=np.float32)
        deliveries = carrier.carry(
            pairs,
            self._round,
            sent=_filled(inboxes)[rows],
            x=lambda: inboxes["msg_x"].take(rows, axis=0),
            y=lambda: inboxes["msg_y"][rows].astype(np.float64),
            payload=lambda: inboxes.get("msg_payload", no_payloads).take(rows, axis=0),
        )
        _erase(inboxes, rows[~deliveries.keep])
        for name, mask in _MASKS.items():
            if name in vars(deliveries) and mask in inboxes:
                (filled,) = inboxes[mask][rows].nonzero()
                values = getattr(deliveries, name).take(filled, axis=0)
                if not np.abs(values).max(initial=0) <= LARGEST_FLOAT32:
                    raise ValueError(
                        f"{carrier.blame()} made deliveries.{name} NaN, infinite or too large for "
                        "float32; to drop a copy, set its keep to False"
                    )
                inboxes[f"msg_{name}"][rows[filled]] = values
        if np.count_nonzero(too_late := deliveries.keep & (deliveries.delay > carrier.jitter)):
            raise ValueError(
                f"{carrier.blame()} gave a message a delay of {deliveries.delay[too_late][0]}, and "
                f"an inbox has rows for delays up to jitter={carrier.jitter}. Raise jitter, and "
                "set deliveries.delay[:] in place of its draws."
            )
        delay = np.zeros(len(hops), dtype=np.intp)
        delay[pairs] = deliveries.delay
        return delay

    def _headers(self) -> Inboxes:
        return {
            "msg_sender": self._layout.senders * self._valid,
            "msg_round": (self._round - self._ages) * self._valid,
        }

    def _count(self, inboxes: Inboxes, outbox: Outbox) -> None:
        """Bills what the inboxes hold, less each agent's own row, which nothing drops or delays."""
        own = np.count_nonzero(outbox.awake)
        messages = samples = np.count_nonzero(inboxes["msg_mask"]) - own
        payloads: Any = 0
        if "msg_payload" in inboxes:
            messages = np.count_nonzero(_filled(inboxes)) - own
            payloads = np.count_nonzero(inboxes["msg_payload_mask"]) - outbox.send_payload.sum()
        self._bill.messages += int(messages)
        self._bill.scalars += int(message_scalars(messages, samples, payloads, **self._sizes))


class _LateMessages:
    """Holds copies back. Each inbox gets jitter + 1 blocks, and block j has what is j late."""

    def __init__(self, layout: InboxLayout) -> None:
        listeners = np.repeat(np.arange(len(layout.widths)), layout.widths)
        self._layout = layout
        self._first_block = np.arange(layout.size) + (layout.blocks - 1) * layout.starts[listeners]
        self._block_length = layout.widths[listeners]
        # For the last rounds, newest first: what was due, and each row's delay, or -1 if empty.
        self._held: deque[tuple[Inboxes, IndexArray]] = deque(maxlen=layout.blocks)

    def step(self, due: Inboxes, valid: BoolArray, delay_of_pair: IndexArray) -> Inboxes:
        """Takes the inboxes as they would be on time, and returns them as they are."""
        delay = np.zeros(self._layout.size, dtype=np.int32)
        delay[self._layout.row_of_pair] = delay_of_pair
        delay[~valid] = -1
        self._held.appendleft((due, delay))

        inboxes = _zeros(due, self._layout.blocks * self._layout.size)
        for j, (held, delays) in enumerate(self._held):
            source = np.flatnonzero(delays == j)
            target = self._first_block[source] + j * self._block_length[source]
            for key, array in inboxes.items():
                array[target] = held[key].take(source, axis=0)
        return inboxes

    def counts(self) -> IndexArray:
        """Returns for each on-time row the copies that came in the last round, and those held."""
        counts = np.zeros((2, self._layout.size), dtype=np.intp)
        for j, (_, delays) in enumerate(self._held):
            counts += [delays == j, delays > j]
        return counts


def _filled(rows: Inboxes) -> BoolArray:
    """Returns whether each row holds a sample or a payload."""
    if "msg_payload_mask" in rows:
        return (rows["msg_mask"] | rows["msg_payload_mask"]).view(bool)
    return rows["msg_mask"].astype(bool)


def _erase(inboxes: Inboxes, rows: IndexArray) -> None:
    if len(rows):
        for array in inboxes.values():
            array[rows] = 0


def _zeros(like: Inboxes, num_rows: int) -> Inboxes:
    return {key: np.zeros((num_rows, *rows.shape[1:]), rows.dtype) for key, rows in like.items()}
