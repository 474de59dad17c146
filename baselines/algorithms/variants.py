"""Kernel-UCB with one thing changed. The paper's regret bound covers none of these."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from baselines.gp.samples import Samples
from baselines.kernel_ucb import CoopKernelUCB, EagerKernelUCB, KernelPolicy, KernelUCB
from baselines.policy import Decisions, Inboxes
from coopenv import Briefing, IndexArray, Messaging, checks


@dataclass(kw_only=True, eq=False)
class Greedy(KernelUCB):
    """The arm of highest posterior mean, from the agent's own samples.

    It shows how much a task rewards exploration. The keywords are those of `KernelPolicy`.
    """

    beta: float | str | Callable[[int], float] = 0.0
    reads_messages: ClassVar[bool] = False


@dataclass(kw_only=True, eq=False)
class CoopKernelTS(CoopKernelUCB):
    """Coop-Kernel-UCB's posterior, played by a joint draw over the decision set.

    The slides only mention Thompson sampling. The keywords are those of `KernelPolicy`.
    """

    rule: str = "thompson"


@dataclass(kw_only=True, eq=False)
class AdaptiveKernelUCB(EagerKernelUCB):
    """Eager Kernel-UCB with K_z learnt from the rewards, without looking at z.

    The keywords are those of `KernelPolicy`.
    """

    similarity: Any = "rewards"


@dataclass(kw_only=True, eq=False)
class CentralisedKernelUCB(KernelPolicy):
    """Kernel-UCB on (x, z_v) with every agent's samples of all earlier rounds.

    It is a reference with no network in the way, so it breaks locality on purpose. The keywords
    are those of `KernelPolicy`.
    """

    local: ClassVar[bool] = False

    def senders(self, briefing: Briefing) -> dict[int, IndexArray]:
        everyone = np.arange(len(briefing.agents))
        return dict.fromkeys(everyone.tolist(), everyone)

    def decide(self, inboxes: Inboxes) -> Decisions:
        """Reads each agent's sample from its own inbox, and puts it into everyone's."""
        M = len(self.briefing.agents)
        if len(inboxes.agents) < M:
            raise ValueError("A centralised policy needs every agent's observation")
        own = np.flatnonzero(inboxes.has_sample & inboxes.own)
        rows = {key: column[np.tile(own, M)] for key, column in inboxes.rows.items()}
        return super().decide(replace(inboxes, rows=rows, owners=np.arange(M).repeat(len(own))))


@dataclass(kw_only=True, eq=False)
class TriggeredKernelUCB(EagerKernelUCB):
    """Eager Kernel-UCB that sends a sample only if it was unsure of that arm.

    The other keywords are those of `KernelPolicy`.

    Attributes:
        threshold: a sample is sent if the agent's posterior variance at the arm, when it chose it,
            was above this share of the prior's.
    """

    threshold: float = 0.02

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.number("threshold", self.threshold, at_least=0, at_most=1)

    def messaging(self, num_arms: int, arm_dim: int) -> Messaging:
        """Agents must be able to stay silent."""
        return Messaging("optional")

    def decide(self, inboxes: Inboxes) -> Decisions:
        arms = super().decide(inboxes).arms
        chosen = np.arange(len(arms)), arms
        played = Samples.at(inboxes.arms[chosen][:, None], inboxes.agents, self.round)
        priors = self.posteriors.priors().values()
        before = np.concatenate([prior.variance(played[i]) for i, prior in enumerate(priors)])
        return Decisions(arms, send=self.posteriors.variance[chosen] > self.threshold * before)
