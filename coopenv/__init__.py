"""Cooperative contextual bandits on networks, as a PettingZoo environment."""

from coopenv import checks
from coopenv.arrays import BoolArray, FloatArray, IndexArray
from coopenv.briefing import Briefing
from coopenv.env import CoopEnv
from coopenv.episode import Episode
from coopenv.io.graphs import load_graph
from coopenv.kernels import (
    RBF,
    Delta,
    Kernel,
    Linear,
    Matern,
    as_kernel,
    check_psd,
    pivoted_cholesky,
)
from coopenv.loop import metrics, play
from coopenv.network.channels import Deliveries
from coopenv.network.graphs import connected_piece
from coopenv.network.messaging import Messaging
from coopenv.network.neighbourhoods import Network
from coopenv.network.packets import SERVER, Packet
from coopenv.policy import PerAgent, Policy, UnsupportedTask
from coopenv.problems.armed import ArmedProblem
from coopenv.problems.classification import ClassificationProblem
from coopenv.problems.function import FunctionProblem
from coopenv.problems.kernel import KernelProblem
from coopenv.problems.noise import SensorNoise
from coopenv.problems.protocol import Facts, Instance, Problem
from coopenv.problems.table import TableProblem
from coopenv.seeding import agent_rng, policy_seed
from coopenv.spaces import Message, Observation, messages
from coopenv.tasks.make import make, make_for, register_task, task_function, task_ids, task_summary
from coopenv.tasks.make import register_tasks as _register_tasks

__version__ = "0.3.0"

__all__ = [
    "RBF",
    "SERVER",
    "ArmedProblem",
    "BoolArray",
    "Briefing",
    "ClassificationProblem",
    "CoopEnv",
    "Deliveries",
    "Delta",
    "Episode",
    "Facts",
    "FloatArray",
    "FunctionProblem",
    "IndexArray",
    "Instance",
    "Kernel",
    "KernelProblem",
    "Linear",
    "Matern",
    "Message",
    "Messaging",
    "Network",
    "Observation",
    "Packet",
    "PerAgent",
    "Policy",
    "Problem",
    "SensorNoise",
    "TableProblem",
    "UnsupportedTask",
    "agent_rng",
    "as_kernel",
    "check_psd",
    "checks",
    "connected_piece",
    "load_graph",
    "make",
    "make_for",
    "messages",
    "metrics",
    "pivoted_cholesky",
    "play",
    "policy_seed",
    "register_task",
    "task_function",
    "task_ids",
    "task_summary",
]

_register_tasks()
