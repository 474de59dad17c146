"""Baseline agents for coopenv."""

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
from baselines.bound import BoundQuantities, bound_quantities, information_gain
from baselines.cliques import clique_cover, independent_set
from baselines.gp import MarginalLikelihood, Prior, Samples, log_marginal_likelihood, next_refit
from baselines.gp.posterior import Posterior
from baselines.policy import KernelPolicy
from baselines.registry import make, policy_ids, policy_summary, tuning_grid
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
    "tuning_grid",
    "ucb_scores",
]
