"""Sharing is invisible: whatever is done to the inboxes, each agent acts as it would alone."""

import copy
from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pettingzoo.utils import BaseParallelWrapper

import baselines
import coopenv
from tests.baselines.reference import GRAPH, assert_plays_best, record, true_similarity
from tests.baselines.test_dense_solve import POLICIES, POOL, samples_for
from tests.baselines.test_locality import LOCAL

KINDS = ["lie", "drop", "delay", "repeat", "shuffle", "move", "sender", "round", "arms"]
TASKS = {
    "fresh": {"arm_dim": 2, "num_arms": 4},
    "pool": {"arm_pool": POOL, "arm_dim": 2, "num_arms": 5},
    "fixed": {"arm_pool": POOL[:4], "arm_dim": 2, "num_arms": 4, "groups": 1, "spread": 0.0},
    "armed": {"task": "armed-v0"},
}


@dataclass(frozen=True)
class Tampering:
    kind: str
    listeners: frozenset
    start: int
    rate: float


tamperings = st.builds(
    Tampering,
    st.sampled_from(KINDS),
    st.frozensets(st.integers(0, 6), min_size=1),
    st.integers(1, 7),
    st.sampled_from([0.3, 1.0]),
)


class Tampered(BaseParallelWrapper):
    def __init__(self, env, tamperings):
        super().__init__(env)
        self.tamperings, self.rng, self.round = tamperings, np.random.default_rng(0), 0
        self.late = {}

    def step(self, actions):
        observations, *rest = self.env.step(actions)
        observations, self.round = copy.deepcopy(observations), self.round + 1
        for v, seen in enumerate(observations.values()):
            for i, how in enumerate(self.tamperings):
                if v in how.listeners and self.round >= how.start:
                    self.tamper(seen, how, (v, i))
        return observations, *rest

    def tamper(self, seen, how, key):
        hit = self.rng.random(len(seen["msg_y"])) < how.rate
        rows = [name for name in seen if name.startswith("msg_")]
        if how.kind in ("delay", "repeat"):
            late, self.late[key] = self.late.get(key), {name: seen[name][hit] for name in rows}
        if how.kind in ("drop", "delay"):
            for name in [name for name in rows if name.endswith("mask")]:
                seen[name][hit] = 0
        if how.kind in ("delay", "repeat") and late:
            seen |= {name: np.concatenate([seen[name], late[name]]) for name in rows}
        elif how.kind == "lie":
            seen["msg_y"][hit] *= -3
        elif how.kind == "move":
            seen["msg_x"][hit] += 0.25
        elif how.kind == "sender":
            seen["msg_sender"][hit] = self.rng.integers(7, size=hit.sum())
        elif how.kind == "round":
            seen["msg_round"][hit] //= 2
        elif how.kind == "arms":
            seen["arms"] = seen["arms"][::-1] + np.float32(0.5)
        elif how.kind == "shuffle":
            order = self.rng.permutation(len(hit))
            seen |= {name: seen[name][order] for name in rows}


def tampered_episode(policy, task, tamperings):
    env = coopenv.make_for(policy, **{"graph": GRAPH, "gamma": 3, "max_cycles": 10, **TASKS[task]})
    return record(Tampered(env, tamperings), policy), env.briefing


def assert_as_if_alone(policy, rounds, briefing):
    for agent in briefing.agents[::2]:
        policy.reset(briefing, 0)
        for t, (seen, actions) in enumerate(rounds):
            np.testing.assert_equal(policy.act({agent: seen[agent]})[agent], actions[agent], f"{t}")


def quick(examples):
    checks = [HealthCheck.function_scoped_fixture, HealthCheck.too_slow]
    return settings(
        max_examples=examples, derandomize=True, deadline=None, suppress_health_check=checks
    )


several = st.lists(tamperings, min_size=1, max_size=2)


@pytest.mark.parametrize("policy_id", LOCAL)
@quick(3)
@given(how=several, task=st.sampled_from(["armed", "fixed"]))
def test_every_baseline_acts_as_one_policy_an_agent_would(policy_id, how, task):
    policy = baselines.make(policy_id)
    task = "armed" if policy_id in ("dis-lin-ucb", "club") else task
    assert_as_if_alone(policy, *tampered_episode(policy, task, how))


@pytest.mark.parametrize("solver", ["cholesky", "weight-space"], indirect=True)
@quick(16)
@given(
    how=several,
    task=st.sampled_from(list(TASKS)),
    policy_id=st.sampled_from(
        ["coop-kernel-ucb", "coop-kernel-ucb-subsampled", "eager-kernel-ucb"]
    ),
    parameters=st.sampled_from(
        [
            {"features": 3},
            {"features": 12},
            {"features": 8, "similarity": "embedding"},
            {"similarity": "embedding"},
            {"rule": "thompson"},
            {"forget": 0.1},
        ]
    ),
)
def test_so_does_every_option_in_every_solver(solver, how, task, policy_id, parameters):
    policy = baselines.make(policy_id, **parameters)
    assert_as_if_alone(policy, *tampered_episode(policy, task, how))


@quick(15)
@given(
    # Agents that lose even their first samples would have nothing but ties to check.
    how=st.lists(tamperings.filter(lambda how: how.start > 1), min_size=1, max_size=2),
    task=st.sampled_from(["fresh", "pool"]),
    policy_id=st.sampled_from(POLICIES),
)
def test_the_arm_is_the_dense_solves_on_the_messages_as_they_read(solver, how, task, policy_id):
    rounds, briefing = tampered_episode(baselines.make(policy_id), task, how)
    K_z = np.ones((7, 7)) if policy_id.startswith("naive") else true_similarity(briefing)
    heard = samples_for(policy_id, rounds, briefing)

    def samples_of(t, v):
        near = range(7) if "centralised" in policy_id else briefing.network.neighbourhood(v)
        return [m for m in heard(t, v) if m.sender in near]

    assert_plays_best(rounds, briefing, K_z, samples_of, lambda t, _: policy_id != "greedy")


def sizes(policy):
    return sorted(len(group.members) for group in policy.posteriors._groups)


@pytest.mark.parametrize(("kind", "expected"), [("shuffle", [1, 6]), ("lie", [1, 1, 5])])
def test_members_share_until_their_settled_samples_differ(kind, expected):
    policy = baselines.CoopKernelUCB()
    tampered_episode(policy, "fresh", [Tampering(kind, frozenset([3]), 4, 1.0)])
    assert sizes(policy) == expected


def test_only_the_group_that_disagrees_splits():
    policy = baselines.CoopKernelUCB()
    env = coopenv.make(graph="path:8", gamma=1, max_cycles=6, **TASKS["fresh"])
    record(Tampered(env, [Tampering("lie", frozenset([3]), 4, 1.0)]), policy)
    pairs = [clique for clique in baselines.clique_cover(env.network) if 3 not in clique]
    assert sizes(policy) == sorted([1, 1, *map(len, pairs)])


@pytest.mark.parametrize("policy_id", [name for name in LOCAL if name != "random"])
def test_the_order_of_an_inboxs_rows_means_nothing(policy_id):
    shuffled = [Tampering("shuffle", frozenset(range(7)), 1, 1.0)]
    plain, mixed = (
        [actions for _, actions in tampered_episode(baselines.make(policy_id), "armed", how)[0]]
        for how in ([], shuffled)
    )
    np.testing.assert_equal(mixed, plain)


def test_a_message_that_is_not_a_number_is_named():
    env, policy = coopenv.make(max_cycles=3), baselines.EagerKernelUCB()
    observations, _ = env.reset(seed=0)
    policy.reset(env.briefing, 0)
    observations, *_ = env.step(policy.act(observations))
    observations["agent_4"]["msg_y"][1] = np.nan
    with pytest.raises(ValueError, match="agent_4 holds NaN"):
        policy.act(observations)
