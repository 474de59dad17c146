"""Dist-Kernel-UCB (Dubey and Pentland, ICML 2020), for identical agents with fixed arms."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from baselines.cliques import independent_set
from baselines.kernel_ucb import KernelPolicy
from baselines.policy import Decisions, Inboxes, Uniforms
from coopenv import Briefing, IndexArray, UnsupportedTask


@dataclass(kw_only=True, eq=False)
class DistKernelUCB(KernelPolicy):
    """Kernel-UCB at an independent set of centres, whose arms the others repeat.

    A centre learns from all that it hears, and every other agent copies its nearest centre, or the
    one of lowest index among equals. The keywords are those of `KernelPolicy`.

    Departures: `independent_set` is greedy, and not of maximum weight; a follower plays at random
    until its centre's first arm has reached it; and beta is 1 unless told otherwise.
    """

    def senders(self, briefing: Briefing) -> dict[int, IndexArray]:
        return {v: briefing.network.neighbourhood(v) for v in self._learners(briefing)}

    def decide(self, inboxes: Inboxes) -> Decisions:
        is_centre = self._leader[inboxes.agents] == inboxes.agents
        arms = np.empty(len(is_centre), dtype=np.intp)
        if is_centre.any():
            arms[is_centre] = super().decide(inboxes.only(is_centre)).arms
        self._follow(inboxes)
        copied = self._copied[inboxes.agents[~is_centre]]
        at_random = self._followers_uniforms() * self.briefing.num_arms
        arms[~is_centre] = np.where(copied < 0, at_random, copied)
        return Decisions(arms)

    def _follow(self, inboxes: Inboxes) -> None:
        """Notes the newest arm that each agent has from its centre, or the closest on offer."""
        rows, listeners = inboxes.rows, inboxes.listeners
        from_leader = inboxes.has_sample & (rows["msg_sender"] == self._leader[listeners])
        news = inboxes.newest(from_leader & (rows["msg_round"] >= self._copied_round[listeners]))
        offered = inboxes.arms[inboxes.owners[news]]
        distances = np.abs(offered - rows["msg_x"][news, None]).sum(axis=2)
        self._copied[listeners[news]] = distances.argmin(axis=1)
        self._copied_round[listeners[news]] = rows["msg_round"][news]

    def _learners(self, briefing: Briefing) -> list[int]:
        return independent_set(briefing.network)

    def _prepare(self) -> None:
        briefing = self.briefing
        if not briefing.fixed_arms:
            raise UnsupportedTask("dist-kernel-ucb needs the same decision set in every round")
        if self.similarity is None and not _are_identical(briefing):
            raise UnsupportedTask(
                "dist-kernel-ucb needs agents known to be identical; similarity='ones' assumes it"
            )
        super()._prepare()
        everyone = np.arange(len(briefing.agents))
        is_centre = np.isin(everyone, self.posteriors.agents)
        # A neighbourhood is nearest first, so its first centre is the nearest.
        around = map(briefing.network.neighbourhood, everyone.tolist())
        self._leader = np.array([near[is_centre[near].argmax()] for near in around])
        self._copied = np.full(len(everyone), -1)
        self._copied_round = np.full(len(everyone), -1)

    def _start(self, agents: IndexArray, rngs: Sequence[np.random.Generator]) -> None:
        is_centre = self._leader[agents] == agents
        super()._start(agents[is_centre], list(itertools.compress(rngs, is_centre)))
        self._followers_uniforms = Uniforms(list(itertools.compress(rngs, ~is_centre)))


def _are_identical(briefing: Briefing) -> bool:
    """Returns whether K_z(0, v) = K_z(v, v) = K_z(0, 0) for all v, so that f_v = f_0."""
    K_z = briefing.similarity
    if K_z is None:
        return False
    pairs = (np.array([0, v]) for v in range(len(briefing.agents)))
    return all(np.ptp(K_z(pair, pair)) < 1e-9 for pair in pairs)
