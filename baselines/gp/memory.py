"""The memory that a run's posteriors will need, and what to do if that is too much."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from baselines.gp.model import Model
from baselines.gp.posterior import SAMPLES_A_FEATURE
from baselines.gp.sharing import by_senders
from coopenv import IndexArray, checks

# Exact posteriors that need more bytes than this also take minutes an episode.
_WITHIN_REACH = 1e9
# Estimates are slow on a large graph, so from so many agents on, a hopeless run is refused early.
_AGENTS_AT_FIRST_CHECK = 256


class Plan(NamedTuple):
    """The posteriors of a policy on a task.

    Attributes:
        model: what the agents assume.
        senders: whom each listens to.
        period: how many learners each has.
        shared: whether agents with the same senders will get the same samples.
    """

    model: Model
    senders: Mapping[int, IndexArray]
    period: int
    shared: bool


def check_fits(plan: Plan) -> None:
    """Raises a MemoryError, with the estimate and a remedy, if the posteriors would not fit."""
    everyone, advice = len(plan.senders), remedy(plan.model)
    next_check = _AGENTS_AT_FIRST_CHECK
    for agents, total in _running_totals(plan):
        if agents == everyone:
            checks.fits_in_memory("The posteriors", total, remedy=advice)
        elif agents >= next_check:
            what = f"The posteriors of just {agents:,} of the {everyone:,} agents"
            checks.fits_in_memory(what, total, remedy=advice)
            next_check = 2 * agents


def within_reach(plan: Plan) -> bool:
    """Returns whether the posteriors need at most 1 GB."""
    return all(total <= _WITHIN_REACH for _, total in _running_totals(plan))


def features_for(horizon: int) -> int:
    """Returns an N for `features=N`: about 4 sqrt(T), as what it misses is lost in every round."""
    return int(np.clip(50 * round(4 * horizon**0.5 / 50), 100, 500))


def remedy(model: Model) -> str:
    """Returns advice on posteriors that are too large."""
    if model.forget:
        return "forget= needs an exact posterior, so lower gamma or max_cycles."
    if model.features is not None:
        return "Ask for fewer features, or lower gamma or max_cycles."
    count = features_for(model.briefing.horizon)
    return f"Ask for an approximation such as features={count}, or lower gamma or max_cycles."


def posterior_bytes(model: Model, senders: IndexArray, n: float) -> float:
    """Returns the size of one posterior that has n samples from these senders."""
    samples = 8 * n * (model.briefing.arm_dim + 4)
    solver = 4 * n**2
    if model.width(model.kernel) is not None:
        prior = model.prior(senders)
        if model.may_relate:  # An estimate of K_z may come out at full rank.
            prior = prior.replace(similarity=np.eye(len(senders)))
        p = model.num_features(prior)
        if p is not None and model.features is not None:
            solver = 16 * p**2
        elif p is not None:
            solver = min(solver, 4 * (SAMPLES_A_FEATURE * p) ** 2)
    return samples + solver


def _running_totals(plan: Plan) -> Iterator[tuple[int, float]]:
    """Gives, group by group, the agents so far and the bytes that they need."""
    model, senders, period, shared = plan
    agents, total = 0, 0.0
    for heard, members in by_senders(senders):
        size = posterior_bytes(model, heard, len(heard) * model.briefing.horizon / period)
        total += period * size * (1 if shared else len(members))
        total += 8 * len(heard) ** 2  # K_z between them.
        # A solver of 4 n^2 bytes keeps n numbers for each arm on offer.
        total += 4 * size**0.5 * len(members) * model.briefing.num_arms
        agents += len(members)
        yield agents, total
