"""The baselines by name."""

import inspect
from typing import Any

from baselines.algorithms.dist import DistKernelUCB
from baselines.algorithms.federated.async_lin import AsyncLinUCB
from baselines.algorithms.federated.kernel import NystromKernelUCB, SyncKernelUCB
from baselines.algorithms.fitted import FittedKernelUCB
from baselines.algorithms.k_armed import UCB1, GossipUCB, NaiveAveragingUCB1, Random
from baselines.algorithms.linear import CLUB, DisLinUCB
from baselines.algorithms.variants import (
    AdaptiveKernelUCB,
    CentralisedKernelUCB,
    CoopKernelTS,
    Greedy,
    TriggeredKernelUCB,
)
from baselines.gp import memory
from baselines.kernel_ucb import (
    CoopKernelUCB,
    EagerKernelUCB,
    KernelPolicy,
    KernelUCB,
    NaiveAveragingUCB,
    SubsampledCoopKernelUCB,
)
from coopenv import Briefing, Policy, checks

# The three values of beta that tuning tries. beta weighs a standard deviation in the kernel rule,
# but a bonus that is wider by sqrt(log t) and more in the count-based ones; and a random draw
# explores more than a bound of the same width. So those get a lower range.
_BOUND, _WIDE = (0.5, 1.0, 2.0), (0.25, 0.5, 1.0)

_BASELINES: dict[str, tuple[type[Policy], tuple[float, ...]]] = {
    "random": (Random, ()),
    "greedy": (Greedy, ()),
    "ucb1": (UCB1, _WIDE),
    "naive-averaging-ucb1": (NaiveAveragingUCB1, _WIDE),
    "kernel-ucb": (KernelUCB, _BOUND),
    "naive-averaging-ucb": (NaiveAveragingUCB, _BOUND),
    "coop-kernel-ucb": (CoopKernelUCB, _BOUND),
    "coop-kernel-ucb-subsampled": (SubsampledCoopKernelUCB, _BOUND),
    "coop-kernel-ts": (CoopKernelTS, _WIDE),
    "eager-kernel-ucb": (EagerKernelUCB, _BOUND),
    "dist-kernel-ucb": (DistKernelUCB, _BOUND),
    "centralised-kernel-ucb": (CentralisedKernelUCB, _BOUND),
    "adaptive-kernel-ucb": (AdaptiveKernelUCB, _BOUND),
    "fitted-kernel-ucb": (FittedKernelUCB, _BOUND),
    "triggered-kernel-ucb": (TriggeredKernelUCB, _BOUND),
    "dis-lin-ucb": (DisLinUCB, _BOUND),
    "gossip-ucb": (GossipUCB, _WIDE),
    "club": (CLUB, _BOUND),
    "async-lin-ucb": (AsyncLinUCB, _BOUND),
    "sync-kernel-ucb": (SyncKernelUCB, _BOUND),
    "nystrom-kernel-ucb": (NystromKernelUCB, _BOUND),
}


def policy_ids() -> list[str]:
    """Returns the ids that `make` takes."""
    return list(_BASELINES)


def make(policy: str, /, **parameters: Any) -> Policy:
    """Returns the baseline with this id and these parameters."""
    cls, _ = _lookup(policy)
    for name in parameters:
        checks.known(f"parameter of {policy}", name, inspect.signature(cls).parameters)
    return cls(**parameters)


def policy_summary(policy: str) -> str:
    """Returns a line that says what the baseline does."""
    return (inspect.getdoc(_lookup(policy)[0]) or "").partition("\n")[0]


def tuning_grid(policy: str) -> list[dict[str, Any]]:
    """Returns the settings that tuning tries: three, or one if there is nothing to tune."""
    return [{"beta": beta} for beta in _lookup(policy)[1]] or [{}]


def suggested_features(policy: object, briefing: Briefing) -> int | None:
    """Returns an N for `features=N` if a kernel baseline's exact posteriors are out of reach.

    That is so when they would need over 1 GB by the end of an episode, which then takes minutes.
    The answer is the same on every machine. It is None for a policy that needs or takes no
    approximation.
    """
    if not isinstance(policy, KernelPolicy) or policy.features is not None or policy.forget:
        return None
    if memory.within_reach(policy._plan(briefing)):
        return None
    return memory.features_for(briefing.horizon)


def _lookup(policy: str) -> tuple[type[Policy], tuple[float, ...]]:
    return _BASELINES[checks.known("policy", policy, _BASELINES)]
