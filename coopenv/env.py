"""The environment: reset and step."""

import copy
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar, TypeVar

import networkx as nx
import numpy as np
from gymnasium.spaces import Box, Space
from pettingzoo import ParallelEnv

from coopenv import checks, spaces
from coopenv.actions import action_space, check_actions, stack_actions
from coopenv.arrays import BoolArray, FloatArray, IndexArray
from coopenv.briefing import (
    Activity,
    AttackOption,
    Briefing,
    Conditions,
    checked_conditions,
    facts_and_conditions,
    settings,
)
from coopenv.episode import Episode, EpisodeLog
from coopenv.network.channels import Channel, checked_channels
from coopenv.network.delivery import InboxLayout
from coopenv.network.links import last_hops
from coopenv.network.messaging import Messaging
from coopenv.network.neighbourhoods import Network
from coopenv.network.packets import MAX_EXCHANGES, Packet
from coopenv.problems.checked import CheckedInstance, problem_sizes, with_public_prior
from coopenv.problems.protocol import Problem
from coopenv.render.renderer import FRAMES_PER_SECOND, Renderer
from coopenv.run import Run, Setting
from coopenv.seeding import Streams, env_seeds

_Infos = dict[str, dict[str, float]]
_Result = TypeVar("_Result")


class CoopEnv(ParallelEnv):  # type: ignore[misc]
    """Cooperative contextual bandits on a network. `coopenv.make` builds one and has the options.

    Agents are `agent_0` ... `agent_{M-1}`, in the graph's node order; rounds count from 0.

    Observation: a Dict of this round's `arms`, the agent's `context` unless it is hidden, and the
    messages that arrive now (`msg_x`, `msg_y`, `msg_sender`, `msg_round`, `msg_mask`). Agent u's
    message about round t is in the observation with which v decides round t + max(1, d(u, v)) if
    d(u, v) <= gamma, and in no other. Channels may drop, change or delay it.

    Action: the index of an arm; see `Messaging` for the modes that add to it.

    Reward: F(x, z_v) + noise. `infos[agent]["regret"]` is the round's pseudo-regret, from F.

    All agents are truncated after `max_cycles` rounds, as that stood at `reset`. An error in the
    problem, a channel or a schedule ends the episode at once.

    `reset_stacked` and `step_stacked` play the same episode with arrays in place of the dicts.

    With `messaging="packets"` an inbox has only the agent's own sample, and `exchange` must be
    called before each step.

    Attributes:
        network: the graph, with its original labels, and the delays.
    """

    metadata: ClassVar[dict[str, Any]] = {
        "name": "coopenv_v0",
        "render_modes": ["human", "rgb_array", "ansi"],
        "render_fps": FRAMES_PER_SECOND,
        "is_parallelizable": True,
    }

    def __init__(
        self,
        graph: nx.Graph,
        problem: Problem,
        *,
        gamma: int | None,
        max_cycles: int,
        messaging: Messaging,
        link_failure: float = 0.0,
        problem_seed: int | None = None,
        pad_inbox: bool = True,
        flatten: bool = False,
        render_mode: str | None = None,
        channel: Channel | Sequence[Channel] | None = None,
        jitter: int = 0,
        budget: int | None = None,
        liars: int = 0,
        attack: AttackOption | None = None,
        deceived: bool = False,
        activity: Activity | None = None,
        privacy: float | None = None,
        clip: tuple[float, float] | None = None,
        server: bool = False,
        exchanges: int | None = None,
    ) -> None:
        self.max_cycles = checks.whole_number("max_cycles", max_cycles, at_least=1)
        self.render_mode = render_mode
        if render_mode is not None:
            checks.known("render_mode", render_mode, self.metadata["render_modes"])
        self._problem_seed = problem_seed
        self._flatten = checks.flag("flatten", flatten)
        num_arms, arm_dim = problem_sizes(problem)
        packets = messaging.mode == "packets"
        instant = exchanges is None and checks.flag("server", server)
        if exchanges is None:
            exchanges = MAX_EXCHANGES if instant else 1
        asked = Conditions(
            jitter=jitter,
            budget=budget,
            liars=liars,
            attack=attack,
            deceived=deceived,
            activity=activity,
            privacy=privacy,
            clip=clip,
            server=server,
            exchanges=exchanges,
        )
        conditions = checked_conditions(asked, len(graph))
        channels = checked_channels(channel)
        self.problem = problem if privacy is None else with_public_prior(problem, conditions.clip)

        self.network = network = Network(
            graph,
            gamma,
            link_failure=link_failure,
            silence=messaging.mode != "always" or budget is not None,
            # Privacy and deceived liars change a reward before it is sent, so its copies are alike.
            disturbed=bool(channels or jitter or (liars and not deceived)),
        )
        parts = nx.number_connected_components(network.graph)
        if parts > 1 and not (packets and server):
            warnings.warn(
                f"The graph is disconnected: no message passes between its {parts} components",
                stacklevel=4,
            )
        layout = InboxLayout(
            Network(network.graph, 0) if packets else network,
            pad=checks.flag("pad_inbox", pad_inbox),
            floats_per_row=(arm_dim + messaging.payload_size) * (2 if flatten else 1),
            blocks=1 if packets else conditions.jitter + 1,
        )
        reach = 1 if packets else network.max_delay
        hops = last_hops(network, reach) if network.link_failure else None

        # A trial draw shows what the observations hold, and refuses now what an episode would.
        trial = self._draw_instance(env_seeds(0), may_sleep=True)
        may_sleep = trial.try_round() or activity is not None
        network.guaranteed &= not may_sleep
        facts_and_conditions(trial, conditions)
        EpisodeLog(self.max_cycles, len(graph), arm_dim, trial)

        self.possible_agents = [f"agent_{v}" for v in range(network.num_agents)]
        self.agents: list[str] = []
        self._index = {agent: v for v, agent in enumerate(self.possible_agents)}
        self._setting = Setting(
            agents=tuple(self.possible_agents),
            num_arms=num_arms,
            arm_dim=arm_dim,
            context_dim=trial.context_dim,
            network=network,
            layout=layout,
            messaging=messaging,
            conditions=replace(conditions, may_sleep=may_sleep),
            channels=channels,
            instant=instant,
            last_hops=hops,
        )
        self._observation_spaces: dict[int, Space[Any]] = {}
        self._action_spaces: dict[int, Space[Any]] = {}
        self._seeds: np.random.SeedSequence | None = None
        self._run: Run | None = None
        self._finished: EpisodeLog | None = None
        self._renderer = Renderer(network, render_mode, reach) if render_mode else None

    def __repr__(self) -> str:
        setting, run = self._setting, self._run
        rounds = f"{self.max_cycles} rounds"
        if run is not None:
            rounds = f"{run.log.rounds} of {run.briefing.horizon} rounds played"
        facts = [
            type(self.problem).__name__,
            f"{len(setting.agents)} agents",
            f"{setting.num_arms} arms of {setting.arm_dim} numbers",
            rounds,
            f"gamma={self.network.gamma}",
            *settings(setting.conditions, self.network, setting.messaging),
        ]
        return f"<{type(self).__name__}: {', '.join(facts)}>"

    __str__ = __repr__  # PettingZoo's own gives only the name in the metadata.

    def reset(
        self, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, Any], _Infos]:
        """Starts an episode. Without a seed it is the next of the last seed's series."""
        observations = self._by_agent(self._start(seed))
        return observations, {agent: {"regret": 0.0} for agent in self.agents}

    def step(
        self, actions: Mapping[str, Any]
    ) -> tuple[dict[str, Any], dict[str, float], dict[str, bool], dict[str, bool], _Infos]:
        """Plays one round. Bad actions raise a ValueError and change nothing."""
        self._running("step")
        stacked = stack_actions(actions, self._setting.agents, self._setting.messaging)
        observations, y, regret = self._advance(stacked)
        agents = self.possible_agents
        return (
            self._by_agent(observations),
            dict(zip(agents, y.tolist(), strict=True)),
            dict.fromkeys(agents, False),
            dict.fromkeys(agents, not self.agents),
            {agent: {"regret": r} for agent, r in zip(agents, regret.tolist(), strict=True)},
        )

    def exchange(self, sent: Mapping[str, Sequence[Packet] | None]) -> dict[str, list[Packet]]:
        """Plays one exchange of packets. A bad packet raises a ValueError and changes nothing.

        With `messaging="packets"`, call it from 1 to `briefing.exchanges` times before each step.
        Everyone may send in a round's first exchange, and in a later one only those who have just
        got a packet. A packet that its sender cannot pay for, or whose link is down, is dropped.

        Args:
            sent: a list of packets for each sender, who is an agent's name or `SERVER`.

        Returns:
            The packets for each listener who gets any: late ones first, and then by sender's index
            with the server's last. They belong to the next exchange, which may be the next round's
            first.
        """
        run = self._running("exchange")
        if run.exchanges is None:
            raise ValueError("exchange needs an env made with messaging='packets'")
        if run.briefing.liars and not run.briefing.deceived:
            raise ValueError("Packets would get round the liars' false rewards; set deceived=True")
        return self._or_end(run.exchanges.exchange, run.exchanges.check(sent))

    def reset_stacked(self, seed: int | None = None) -> tuple[Any, dict[str, FloatArray]]:
        """Does as `reset`, and returns the observations and infos with a leading agent axis.

        With `pad_inbox=False` the `msg_*` arrays have all inboxes end to end, and agent v's rows
        are those from `msg_start[v]` to `msg_start[v + 1]`. Fixed `arms` are read-only.
        """
        self._check_stackable()
        return self._together(self._start(seed)), {"regret": np.zeros(len(self._index))}

    def step_stacked(
        self, actions: Any
    ) -> tuple[Any, FloatArray, BoolArray, BoolArray, dict[str, FloatArray]]:
        """Does as `step`, with a leading agent axis. `briefing.actions` builds the actions."""
        self._check_stackable()
        observations, y, regret = self._advance(actions)
        never, over = np.zeros(len(y), dtype=bool), np.full(len(y), not self.agents)
        return self._together(observations), y.copy(), never, over, {"regret": regret}

    @property
    def stackable(self) -> bool:
        """Whether the observations can be stacked, as all can but flat ones without padding."""
        return self._setting.layout.pad or not self._flatten

    @property
    def briefing(self) -> Briefing:
        """All that a policy may know before round 0 of this episode."""
        return self._started("briefing").briefing

    @property
    def episode(self) -> Episode:
        """A copy of the rounds played since `reset`."""
        return self._started("episode").log.episode()

    @property
    def last_episode(self) -> Episode | None:
        """A copy of the last episode that ran to its end, or None. It survives `reset`."""
        return None if self._finished is None else self._finished.episode()

    @property
    def has_metrics(self) -> bool:
        """Whether this episode's problem has metrics of its own, which `coopenv.metrics` gives."""
        return self._started("has_metrics").instance.has_metrics

    def metrics(self, reports: Mapping[str, Mapping[str, Any]]) -> dict[str, float | None]:
        """Returns the problem's own metrics so far, given each agent's `diagnostics()` by name."""
        return self._started("metrics").instance.metrics(self.episode, reports)

    @cached_property
    def state_space(self) -> Box:
        """The space of `state()`. Its bounds are as large as the state, so it is made on demand."""
        return spaces.floats(len(self._index), self._setting.num_arms, self._setting.arm_dim)

    def state(self) -> FloatArray:
        """Returns every agent's arms, (M, K, d), and nothing of F."""
        return self._started("state").arms.copy()

    def mean_rewards(self) -> FloatArray:
        """Returns this round's true means, (M, K). It is for tests and analysis, not policies."""
        return self._started("mean_rewards").means.copy()

    def lying_agents(self) -> IndexArray:
        """Returns the indices of this episode's liars. It too is for analysis, not policies."""
        return np.flatnonzero(self._started("lying_agents").lies)

    def observation_space(self, agent: str) -> Space[Any]:
        """Returns the agent's observation space; agents with inboxes of one size share it."""
        v = self._index_of(agent)
        width = int(self._setting.layout.widths[v])
        if width not in self._observation_spaces:
            space = self._setting.observation_space(width)
            self._observation_spaces[width] = spaces.flat_space(space) if self._flatten else space
        return self._observation_spaces[width]

    def action_space(self, agent: str) -> Space[Any]:
        """Returns the agent's own action space, which can be seeded apart from the others'."""
        if (v := self._index_of(agent)) not in self._action_spaces:
            self._action_spaces[v] = action_space(self._setting.num_arms, self._setting.messaging)
        return self._action_spaces[v]

    def render(self) -> Any:
        """Returns or shows the network, each agent's regret and the messages in flight."""
        if self._renderer is None:
            warnings.warn("There is nothing to render: give make a render_mode", stacklevel=2)
            return None
        return self._renderer.render(self._started("render"))

    def close(self) -> None:
        """Closes the window, if there is one."""
        if self._renderer is not None:
            self._renderer.close()

    def _start(self, seed: int | None) -> spaces.Observation:
        horizon = checks.whole_number("max_cycles", self.max_cycles, at_least=1)
        # Spawning moves a series on, so it is done on a copy until nothing more can fail.
        seeds = copy.deepcopy(self._seeds) if seed is None and self._seeds else env_seeds(seed)
        streams = Streams(seeds)
        instance = self._draw_instance(streams.seeds("problem"), self._setting.conditions.may_sleep)
        if instance.context_dim != self._setting.context_dim:
            raise ValueError("The problem's contexts must have the same shape in every draw")
        run = Run(self._setting, instance, horizon, streams)

        self._run = run
        self._seeds = seeds
        self.agents = self.possible_agents[:]
        if self.render_mode == "human":
            self.render()
        return spaces.stack(run.own(), run.delivery.empty_inboxes(), self._setting.layout)

    def _advance(self, stacked: Any) -> tuple[spaces.Observation, FloatArray, FloatArray]:
        run, setting = self._running("step"), self._setting
        if run.exchanges is not None and not run.exchanges.done:
            raise RuntimeError(
                "With messaging='packets', call env.exchange before each step, or no agent would "
                "ever hear another. coopenv.play(env, policy) does so."
            )
        actions = check_actions(stacked, setting.agents, setting.num_arms, setting.messaging)
        inboxes, y, regret = self._or_end(run.step, actions)
        if run.log.rounds == run.briefing.horizon:
            self.agents = []
            self._finished = run.log
        if self.render_mode == "human":
            self.render()
        return spaces.stack(run.own(), inboxes, setting.layout), y, regret

    def _or_end(self, play: Callable[[Any], _Result], moves: Any) -> _Result:
        """Returns `play(moves)`. An error leaves a round half played, and so ends the episode."""
        try:
            return play(moves)
        except BaseException:
            self.agents = []
            raise

    def _started(self, what: str) -> Run:
        if self._run is None:
            raise RuntimeError(f"Call reset before {what}")
        return self._run

    def _running(self, what: str) -> Run:
        run = self._started(what)
        if not self.agents:
            raise RuntimeError(f"The episode is over: call reset before another {what}")
        return run

    def _index_of(self, agent: str) -> int:
        if agent not in self._index:
            checks.known("agent", agent, self._index)
        return self._index[agent]

    def _draw_instance(self, seeds: np.random.SeedSequence, may_sleep: bool) -> CheckedInstance:
        if self._problem_seed is not None:  # The F that `reset(seed=problem_seed)` would draw.
            seeds = env_seeds(self._problem_seed, "problem_seed").spawn(1)[0]
        rng = np.random.default_rng(seeds)
        return CheckedInstance(self.problem, self.network.graph, rng, may_sleep=may_sleep)

    def _by_agent(self, stacked: spaces.Observation) -> dict[str, Any]:
        observations: list[Any] = spaces.split_by_agent(stacked)
        if self._flatten:
            observations = [spaces.flatten(observation) for observation in observations]
        return dict(zip(self.possible_agents, observations, strict=True))

    def _together(self, stacked: spaces.Observation) -> Any:
        return spaces.flatten_stacked(stacked) if self._flatten else stacked

    def _check_stackable(self) -> None:
        if not self.stackable:
            raise ValueError(
                "Flat observations without padding differ in length, and cannot be stacked; "
                "leave out flatten=True or pad_inbox=False"
            )
