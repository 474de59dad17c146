"""A task's sizes, what was made of its table, and the quantities in the paper's regret bound."""

import warnings
from dataclasses import asdict
from typing import Any

import baselines
import coopenv
from leaderboard import notation
from leaderboard.experiments.plan import Plan

# What agents are told of the channel and of the rewards, and what the problem keeps to itself.
_TOLD = (
    *("jitter", "budget", "liars", "attack", "activity", "privacy", "clip", "server"),
    *("exchanges", "action_kernel", "noise_scale"),
)
_UNTOLD = ("drift", "relevant")


def facts(plan: Plan) -> dict[str, Any]:
    """Plays the plan's one episode, for its information gain, and returns the facts by name."""
    (job,) = plan.jobs
    scenario = job.scenario
    with job.opened() as (policy, env):
        try:
            episode = coopenv.play(env, policy, job.seed)
        except coopenv.UnsupportedTask as error:
            raise ValueError(f"{job.spec.name} cannot play this task: {error}") from None
        briefing, problem = env.unwrapped.briefing, env.unwrapped.problem
        network = briefing.network
        is_table = isinstance(problem, coopenv.TableProblem)
        return {
            "task": scenario.task,
            "title": plan.title,
            "summary": None if scenario.options else scenario.summary,
            "options": {name: v for name, v in scenario.options.items() if name != "problem"},
            "agents": network.num_agents,
            "edges": network.graph.number_of_edges(),
            "gamma": network.gamma,
            "link_failure": network.link_failure,
            "rounds": briefing.horizon,
            "num_arms": briefing.num_arms,
            "arm_dim": briefing.arm_dim,
            **{name: notation.plain(getattr(briefing, name)) for name in _TOLD},
            **{name: notation.plain(getattr(problem, name, None)) for name in _UNTOLD},
            **asdict(baselines.bound_quantities(briefing)),
            "information_gain": baselines.information_gain(briefing, episode),
            "policy": job.spec.name,
            "seed": job.seed,
            "table": problem.describe(network.graph) if is_table else None,
        }


def table_account(plan: Plan, problem: Any) -> str | None:
    """Returns how a user's table was read, with the graph unless the task is varied."""
    if not isinstance(problem, coopenv.TableProblem):
        return None
    with warnings.catch_warnings(action="ignore"), plan.points[0].scenario.made() as env:
        # The env's own problem has the noise that privacy adds.
        graph = None if plan.task_axes else env.unwrapped.network.graph
        return str(env.unwrapped.problem.describe(graph))
