"""An agent replayed alone on its recorded observations repeats its actions."""

import pickle

import numpy as np
import pytest

import baselines
import coopenv
from tests.baselines.reference import GRAPH, record

# The federated baselines need more than reset and act, and test_audit.py replays them.
PLAIN = [name for name in baselines.policy_ids() if not hasattr(baselines.make(name), "talk")]
LOCAL = [name for name in PLAIN if name != "centralised-kernel-ucb"]
ARMED_ONLY = [
    "ucb1",
    "naive-averaging-ucb1",
    "dist-kernel-ucb",
    "dis-lin-ucb",
    "gossip-ucb",
    "club",
]


def assert_local(policy_id, task, parameters=None, silence=0.0, **options):
    policy = baselines.make(policy_id, **(parameters or {}))
    env = coopenv.make_for(policy, task, **{"graph": GRAPH, "max_cycles": 14, **options})
    rounds = record(env, policy, seed=3, silence=silence)
    for agents in (["agent_0"], ["agent_3"], ["agent_6"], ["agent_5", "agent_1"]):
        policy.reset(env.briefing, 3)
        for seen, actions in rounds:
            replayed = policy.act({agent: seen[agent] for agent in agents})
            np.testing.assert_equal(replayed, {agent: actions[agent] for agent in agents})


@pytest.mark.parametrize("policy_id", LOCAL)
@pytest.mark.parametrize("link_failure", [0.0, 0.3])
def test_on_a_k_armed_task(policy_id, link_failure):
    assert_local(policy_id, "armed-v0", link_failure=link_failure, max_cycles=20)


@pytest.mark.parametrize("policy_id", [name for name in LOCAL if name not in ARMED_ONLY])
@pytest.mark.parametrize("task", ["clusters-v0", "shifted-v0"])
def test_on_contextual_tasks(policy_id, task):
    assert_local(policy_id, task, gamma=3)


@pytest.mark.parametrize("policy_id", [n for n in LOCAL if n not in ("dis-lin-ucb", "gossip-ucb")])
def test_when_samples_are_withheld(policy_id):
    assert_local(policy_id, "armed-v0", messaging="optional", silence=0.4)


@pytest.mark.parametrize("policy_id", ["coop-kernel-ucb-subsampled", "eager-kernel-ucb"])
@pytest.mark.parametrize(
    "parameters",
    [
        {"features": 20},
        {"features": 20, "similarity": "embedding"},
        {"similarity": "rewards", "rule": "thompson"},
        {"similarity": "laplacian"},
        {"beta": "theory"},
    ],
    ids=str,
)
def test_with_each_option(policy_id, parameters):
    assert_local(policy_id, "clusters-v0", parameters)


@pytest.mark.parametrize("solver", ["cholesky", "weight-space"], indirect=True)
@pytest.mark.parametrize("similarity", [None, "embedding"])
def test_in_every_exact_solver(similarity, solver):
    assert_local("eager-kernel-ucb", "linear-v0", {"similarity": similarity}, arm_dim=4)


def test_the_centralised_reference_says_that_it_is_not_local():
    policy = baselines.make("centralised-kernel-ucb")
    assert not policy.local
    with pytest.raises(ValueError, match="every agent"):
        assert_local("centralised-kernel-ucb", "clusters-v0")
    assert all(baselines.make(name).local for name in LOCAL)


@pytest.mark.parametrize("policy_id", PLAIN)
def test_a_pickled_policy_goes_on_mid_episode(policy_id):
    policy = baselines.make(policy_id)
    env = coopenv.make_for(policy, "armed-v0", graph=GRAPH, max_cycles=12)
    rounds = record(env, policy)
    policy.reset(env.briefing, 0)
    for t, (seen, actions) in enumerate(rounds):
        if t == 6:
            policy = pickle.loads(pickle.dumps(policy))
        np.testing.assert_equal(policy.act(seen), actions)
