"""Baseline agents for coopenv."""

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
from baselines.bound import BoundQuantities, bound_quantities, information_gain
from baselines.cliques import clique_cover, independent_set
from baselines.gp.likelihood import MarginalLikelihood, log_marginal_likelihood
from baselines.gp.posterior import Posterior
from baselines.gp.prior import Prior
from baselines.gp.refit import next_refit
from baselines.gp.samples import Samples
from baselines.kernel_ucb import (
    CoopKernelUCB,
    EagerKernelUCB,
    KernelPolicy,
    KernelUCB,
    NaiveAveragingUCB,
    SubsampledCoopKernelUCB,
)
from baselines.registry import make, policy_ids, policy_summary, suggested_features, tuning_grid
from baselines.scoring import best_arm, ucb_scores

__all__ = [
    "CLUB",
    "UCB1",
    "AdaptiveKernelUCB",
    "AsyncLinUCB",
    "BoundQuantities",
    "CentralisedKernelUCB",
    "CoopKernelTS",
    "CoopKernelUCB",
    "DisLinUCB",
    "DistKernelUCB",
    "EagerKernelUCB",
    "FittedKernelUCB",
    "GossipUCB",
    "Greedy",
    "KernelPolicy",
    "KernelUCB",
    "MarginalLikelihood",
    "NaiveAveragingUCB",
    "NaiveAveragingUCB1",
    "NystromKernelUCB",
    "Posterior",
    "Prior",
    "Random",
    "Samples",
    "SubsampledCoopKernelUCB",
    "SyncKernelUCB",
    "TriggeredKernelUCB",
    "best_arm",
    "bound_quantities",
    "clique_cover",
    "independent_set",
    "information_gain",
    "log_marginal_likelihood",
    "make",
    "next_refit",
    "policy_ids",
    "policy_summary",
    "suggested_features",
    "tuning_grid",
    "ucb_scores",
]
