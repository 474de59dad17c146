"""One episode of an environment, as arrays with a row for each agent."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Dict, Space
from numpy.typing import NDArray

from coopenv.actions import Actions
from coopenv.arrays import BoolArray, FloatArray, IndexArray, as_array
from coopenv.briefing import Activity, Briefing, Conditions, facts_and_conditions
from coopenv.episode import EpisodeLog
from coopenv.network.channels import Carrier, Channel, Routes
from coopenv.network.delivery import Delivery, Inboxes, InboxLayout, Outbox
from coopenv.network.liars import Liars, NamedAttack
from coopenv.network.links import FailingLinks, LastHops
from coopenv.network.messaging import Messaging, message_scalars
from coopenv.network.neighbourhoods import Network
from coopenv.network.packets import SERVER, Address, Exchanges
from coopenv.network.privacy import randomiser
from coopenv.problems.checked import CheckedInstance
from coopenv.seeding import Streams
from coopenv.spaces import floats


@dataclass(frozen=True, kw_only=True, eq=False)
class Setting:
    """What all of an env's episodes have in common.

    Attributes:
        instant: whether exchanges of packets go on until nobody sends.
        last_hops: the hops that failing links may cut, if links fail.
    """

    agents: tuple[str, ...]
    num_arms: int
    arm_dim: int
    context_dim: int
    network: Network
    layout: InboxLayout
    messaging: Messaging
    conditions: Conditions
    channels: tuple[Channel, ...]
    instant: bool
    last_hops: LastHops | None

    def observation_space(self, width: int) -> Dict:
        """Returns the space of an agent whose inbox has `width` rows in each block."""
        rows = width * self.layout.blocks
        parts: dict[str, Space[Any]] = {
            "arms": floats(self.num_arms, self.arm_dim),
            "msg_x": floats(rows, self.arm_dim),
            "msg_y": floats(rows),
            "msg_sender": Box(0, max(1, len(self.agents) - 1), (rows,), np.int32),
            # Not the horizon, since `max_cycles` may be changed later. float32 holds this bound.
            "msg_round": Box(0, 2**30, (rows,), np.int32),
            "msg_mask": Box(0, 1, (rows,), np.int8),
        }
        if self.context_dim:
            parts["context"] = floats(self.context_dim)
        if self.messaging.payload_size:
            parts["msg_payload"] = floats(rows, self.messaging.payload_size)
            parts["msg_payload_mask"] = Box(0, 1, (rows,), np.int8)
        if self.conditions.budget is not None:
            parts["budget"] = Box(0, max(1, self.conditions.budget), (1,), np.int64)
        if self.conditions.may_sleep:
            parts["awake"] = Box(0, 1, (1,), np.int8)
        return Dict(sorted(parts.items()))


class Run:
    """An episode in progress.

    Attributes:
        arms: this round's decision sets, (M, K, d).
        means: their true means, (M, K).
        lies: for each agent, whether it is a liar.
        carrier: what acts on messages or packets as they travel, if anything does.
        exchanges: the packets, if the messaging has them.
    """

    def __init__(
        self, setting: Setting, instance: CheckedInstance, horizon: int, streams: Streams
    ) -> None:
        num_agents = len(setting.agents)
        self.instance = instance
        self.briefing = briefing = Briefing(
            **facts_and_conditions(instance, setting.conditions),
            agents=setting.agents,
            num_arms=setting.num_arms,
            arm_dim=setting.arm_dim,
            horizon=horizon,
            network=setting.network,
            messaging=setting.messaging,
            shared_seed=streams.shared_seed(),
        )
        self.log = EpisodeLog(horizon, num_agents, setting.arm_dim, instance)
        self._agents = np.arange(num_agents)
        self._contexts = None if briefing.contexts is None else briefing.contexts.astype(np.float32)
        self._budget = None if briefing.budget is None else np.full(num_agents, briefing.budget)
        self._rngs = {"arms": streams.rng("arms"), "noise": streams.rng("noise")}
        if briefing.activity is not None:
            self._rngs["activity"] = streams.rng("activity")
        if briefing.privacy is not None:
            self._rngs["privacy"] = streams.rng("privacy")
            self._randomise = randomiser(briefing.privacy, briefing.clip)
        self.lies = np.zeros(num_agents, dtype=bool)
        if briefing.liars:
            # Under one seed, more liars include the fewer.
            liars = np.argsort(streams.rng("liars").permutation(num_agents))[: briefing.liars]
            self.lies[liars] = True
            self._liars = _with_attacks(liars, briefing, streams)
            self._rngs["attack"] = streams.rng("attack")

        packets = setting.messaging.mode == "packets"
        self.carrier = None
        if setting.network.disturbed or setting.network.link_failure:
            self.carrier = self._carrier(setting, streams)
        self.exchanges = self._exchanges(setting) if packets else None
        # With packets, an inbox has only the agent's own sample, and nothing acts on that.
        carrier = None if packets else self.carrier
        self.delivery = Delivery(
            setting.layout, setting.messaging, setting.arm_dim, carrier, self.log.bill
        )
        self._active = np.ones(num_agents, dtype=bool)
        self._begin_round(0)

    def step(self, actions: Actions) -> tuple[Inboxes, FloatArray, FloatArray]:
        """Plays a round, and returns the inboxes, rewards and regrets."""
        arms, send, send_payload, payload = actions
        awake = self._awake
        x = self.arms[self._agents, arms]
        y, regret = self._outcome(arms, x)
        if self.briefing.may_sleep:
            arms = np.where(awake, arms, -1)
            x = np.where(awake[:, None], x, 0)
            y = np.where(awake, y, 0)
            send, send_payload = send & awake, send_payload & awake
        if self._budget is not None:
            # A message is charged once, however many hear it, and is sent whole or not at all.
            sizes = {"arm_dim": x.shape[1], "payload_size": payload.shape[1]}
            cost = message_scalars(send | send_payload, send, send_payload, **sizes)
            paid = cost <= self._budget
            self._budget -= cost * paid
            send, send_payload = send & paid, send_payload & paid

        inboxes = self.delivery.step(Outbox(x, y, awake, send, payload, send_payload))
        sent = send | send_payload if self.exchanges is None else self.exchanges.end_round()
        self._begin_round(self.log.rounds + 1)
        self.log.append(arms=arms, rewards=y, regret=regret, x=x, sent=sent, awake=awake)
        return inboxes, y, regret

    def own(self) -> dict[str, NDArray[Any]]:
        """Returns all that agents observe but the inbox. What is writable is a fresh copy."""
        own: dict[str, NDArray[Any]] = {
            "arms": self.arms.copy() if self.arms.flags.writeable else self.arms
        }
        if self._contexts is not None:
            own["context"] = self._contexts.copy()
        if self.briefing.may_sleep:
            own["awake"] = self._awake[:, None].astype(np.int8)
        if self._budget is not None:
            own["budget"] = self._budget[:, None].copy()
        return own

    def _begin_round(self, round: int) -> None:
        """Draws the decision sets, and who is awake."""
        self.arms, self.means = self.instance.decision_sets(self._rngs["arms"])
        # The observation that follows the last round is never played, so no schedule is asked.
        if self.briefing.activity is not None and round < self.briefing.horizon:
            rng = self._rngs["activity"]
            self._active = _active(self.briefing.activity, round, len(self._agents), rng)
        has_arms = self.instance.has_arms
        self._awake = self._active if has_arms is None else self._active & has_arms

    def _outcome(self, arms: IndexArray, x: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Returns the rewards as the agents get them, and the regrets."""
        instance, briefing = self.instance, self.briefing
        if instance.has_outcome:
            # These regrets are shares of the group's, so a sleeper's and a liar's count too.
            y, regret = instance.outcome(np.where(self._awake, arms, -1), self._rngs["noise"])
        else:
            mean = self.means[self._agents, arms]
            y = instance.rewards(mean, self._rngs["noise"])
            regret = instance.best(self.means) - mean
            if briefing.may_sleep:
                regret[~self._awake] = 0
            if briefing.deceived:
                regret[self.lies] = 0
        if briefing.deceived:
            rounds = np.full(len(y), self.log.rounds)
            y = self._liars.falsify(self._agents, x, y, rounds, self._rngs["attack"])
        if briefing.privacy is not None:
            y = self._randomise(y, self._rngs["privacy"])
        return y, regret

    def _carrier(self, setting: Setting, streams: Streams) -> Carrier:
        """Returns the failing links, the jitter and the channels, ready for round 0."""
        network, packets = setting.network, setting.messaging.mode == "packets"
        links = None
        if setting.last_hops is not None:
            links = FailingLinks(setting.last_hops, network.link_failure, streams.rng("links"))
        channels: list[tuple[Channel, np.random.Generator]] = []
        if self.briefing.liars and not self.briefing.deceived:
            channels.append((self._liars, self._rngs["attack"]))
        for place, channel in enumerate(setting.channels):
            rng = streams.rng("channel", place)
            if hasattr(channel, "reset"):
                channel.reset(network, rng)
            channels.append((channel, rng))
        routes = Routes.of(network, server=packets and self.briefing.server)
        return Carrier(routes, links, (self.briefing.jitter, streams.rng("jitter")), channels)

    def _exchanges(self, setting: Setting) -> Exchanges:
        names: dict[Address, str] = dict(enumerate(setting.agents))
        if self.briefing.server:
            names[SERVER] = SERVER
        return Exchanges(
            setting.network,
            names,
            limit=None if setting.instant else self.briefing.exchanges,
            budget=self._budget,
            carrier=self.carrier,
            bill=self.log.bill,
        )


def _active(activity: Activity, round: int, num_agents: int, rng: np.random.Generator) -> BoolArray:
    """Returns who is awake in a round, by chance or by a schedule."""
    if not callable(activity):
        return rng.random(num_agents) < activity
    awake = as_array(activity(round, rng))
    if awake.shape != (num_agents,) or awake.dtype != bool:
        raise ValueError(
            f"activity(round, rng) must return a boolean for each of the {num_agents} agents; "
            f"in round {round} it gave {awake.dtype} of shape {awake.shape}"
        )
    return awake.copy()


def _with_attacks(liars: IndexArray, briefing: Briefing, streams: Streams) -> Liars:
    """Returns the liars with their attacks. A class makes an attack for each of them."""
    attack: Any = briefing.attack
    if isinstance(attack, str):
        attack = NamedAttack(attack, briefing.prior_mean, briefing.prior_scale, briefing.horizon)
    if not isinstance(attack, type):
        return Liars([(liars, attack)])
    each = [attack(briefing, rank, streams.rng("attack", rank)) for rank in range(len(liars))]
    return Liars(list(zip(liars[:, None], each, strict=True)))
