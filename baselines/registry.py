"""The baselines by name."""

import inspect
from typing import Any

from baselines.algorithms.adaptive import AdaptiveKernelUCB
from baselines.algorithms.centralised import CentralisedKernelUCB
from baselines.algorithms.club import CLUB
from baselines.algorithms.coop import CoopKernelUCB
from baselines.algorithms.dis_lin import DisLinUCB
from baselines.algorithms.dist import DistKernelUCB
from baselines.algorithms.eager import EagerKernelUCB
from baselines.algorithms.federated.async_lin import AsyncLinUCB
from baselines.algorithms.federated.nystrom import NystromKernelUCB
from baselines.algorithms.federated.sync_kernel import SyncKernelUCB
from baselines.algorithms.fitted import FittedKernelUCB
from baselines.algorithms.gossip import GossipUCB
from baselines.algorithms.greedy import Greedy
from baselines.algorithms.independent import KernelUCB
from baselines.algorithms.naive import NaiveAveragingUCB
from baselines.algorithms.subsampled import SubsampledCoopKernelUCB
from baselines.algorithms.thompson import CoopKernelTS
from baselines.algorithms.triggered import TriggeredKernelUCB
from baselines.algorithms.ucb1 import UCB1, NaiveAveragingUCB1
from baselines.algorithms.uniform import Random
from coopenv import Policy, checks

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


def _lookup(policy: str) -> tuple[type[Policy], tuple[float, ...]]:
    return _BASELINES[checks.known("policy", policy, _BASELINES)]
