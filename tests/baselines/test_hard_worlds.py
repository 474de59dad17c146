"""The baselines under each channel, on both roads, with each option and at extreme scales."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pettingzoo.utils import BaseParallelWrapper

import baselines
import coopenv
from baselines.gp.similarity.graph import LaplacianSimilarity
from tests.baselines.reference import (
    GRAPH,
    arm_of,
    arms_played,
    assert_plays_best,
    received,
    record,
    true_similarity,
)
from tests.baselines.test_dense_solve import POLICIES, check
from tests.baselines.test_locality import LOCAL, PLAIN, assert_local

EFFECTS = [{"jitter": 2}, {"budget": 40}, {"liars": 2}, {"activity": 0.6}, {"privacy": 2.0}]
TOGETHER = {"jitter": 1, "budget": 200, "activity": 0.8, "privacy": 3.0, "link_failure": 0.2}
PAYLOADS = ["dis-lin-ucb", "gossip-ucb"]


@pytest.mark.parametrize("policy_id", ["coop-kernel-ucb", "coop-kernel-ucb-subsampled"])
@pytest.mark.parametrize("effect", EFFECTS, ids=str)
def test_each_effect_keeps_the_dense_solve(policy_id, effect):
    check(policy_id, max_cycles=8, **effect)


@pytest.mark.parametrize("policy_id", POLICIES)
def test_so_do_all_together(policy_id):
    check(policy_id, max_cycles=8, liars=2, **TOGETHER)


@pytest.mark.parametrize("policy_id", LOCAL)
def test_every_baseline_stays_local_under_all_together(policy_id):
    liars = 0 if policy_id in PAYLOADS else 2
    assert_local(policy_id, "armed-v0", max_cycles=8, liars=liars, **TOGETHER)


@pytest.mark.parametrize("policy_id", PAYLOADS)
def test_payloads_skip_a_task_with_liars(policy_id):
    policy = baselines.make(policy_id)
    with pytest.raises(coopenv.UnsupportedTask, match="liars"):
        record(coopenv.make_for(policy, "armed-v0", liars=1), policy)


@pytest.mark.parametrize("policy_id", PLAIN)
@pytest.mark.parametrize("options", [{}, {"pad_inbox": False, **TOGETHER}], ids=["plain", "hard"])
def test_both_roads_give_one_episode(policy_id, options):
    policy = baselines.make(policy_id)
    env = coopenv.make_for(policy, "armed-v0", graph=GRAPH, max_cycles=13, **options)
    stacked, dicts = (coopenv.play(e, policy, seed=1) for e in (env, BaseParallelWrapper(env)))
    np.testing.assert_equal(vars(stacked), vars(dicts))


@pytest.mark.parametrize("base", [baselines.CoopKernelUCB, baselines.UCB1, baselines.Random])
def test_a_subclasss_act_is_never_bypassed(base):
    class Stubborn(base):
        def act(self, observations):
            return dict.fromkeys(super().act(observations), 3)

    assert (arms_played(coopenv.make("armed-v0", max_cycles=3), Stubborn()) == 3).all()


def test_a_subclass_that_makes_its_own_agents_is_refused_and_not_passed_over():
    with pytest.raises(TypeError, match="PerAgent"):
        type("Mine", (baselines.UCB1,), {"agent": lambda self, briefing, index, rng: None})


def test_only_the_loners_claim_to_read_no_messages_and_a_subclass_does_not_inherit_it():
    ids = baselines.policy_ids()
    deaf = {name for name in ids if not getattr(baselines.make(name), "reads_messages", True)}
    assert deaf == {"random", "greedy", "ucb1", "kernel-ucb"}
    assert type("Mine", (baselines.KernelUCB,), {})().reads_messages


def test_noise_scale_replaces_the_briefings():
    env = coopenv.make(graph=GRAPH, max_cycles=10)
    rounds = record(env, baselines.EagerKernelUCB(noise_scale=1.5))
    told = coopenv.Briefing(**{**vars(env.briefing), "noise_scale": 1.5})
    assert_plays_best(
        rounds, told, true_similarity(told), lambda t, v: received(rounds, t, told.agents[v])
    )


def test_forget_is_the_time_kernel():
    env = coopenv.make(graph=GRAPH, max_cycles=12, drift=0.2, action_kernel=coopenv.RBF(2.0))
    rounds, briefing = record(env, baselines.EagerKernelUCB(forget=0.2)), env.briefing
    K_z, K_x = true_similarity(briefing), briefing.action_kernel
    for now, (seen, actions) in list(enumerate(rounds))[1:]:
        for v, agent in enumerate(briefing.agents):
            t, u, x, y = map(np.array, zip(*received(rounds, now, agent), strict=True))
            G = K_z[np.ix_(u, u)] * K_x(x, x) * 0.8 ** (abs(t[:, None] - t) / 2)
            k = K_z[v, u] * K_x(seen[agent]["arms"], x) * 0.8 ** ((now - t) / 2)
            w = np.linalg.solve(G + 0.04 * np.eye(len(y)), k.T).T
            assert arm_of(actions[agent]) == (w @ y + np.sqrt(1 - (w * k).sum(axis=1))).argmax()


def test_the_laplacian_scaled_to_a_unit_diagonal():
    # On a path of three, (L + I)^-1 = [[5, 2, 1], [2, 4, 2], [1, 2, 5]] / 8.
    K_z = LaplacianSimilarity(coopenv.make(graph="path:3").network, 1.0, unit_diagonal=True)
    assert_allclose(K_z(np.array([0]), np.arange(3)), [[1, 2 / np.sqrt(20), 1 / 5]])
    assert_allclose(np.diag(K_z(np.arange(3), np.arange(3))), 1)


@pytest.mark.parametrize(
    ("parameters", "cause"),
    [
        ({"forget": 1.5}, "forget"),
        ({"forget": 0.1, "features": 9}, "each sample's round"),
        ({"noise_scale": -1}, "noise_scale"),
        ({"unit_diagonal": True}, "laplacian"),
    ],
)
def test_a_bad_option_is_named(parameters, cause):
    with pytest.raises(ValueError, match=cause):
        baselines.make("eager-kernel-ucb", **parameters)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("rule", ["ucb", "thompson"])
@pytest.mark.parametrize("size", [0.0, 3e3, 1e7, 1e15])
@pytest.mark.parametrize("kernel", ["linear", "cubic", "cubic on a pool"])
def test_large_features_finish_or_are_refused_with_the_cause(rule, size, kernel):
    def arms(rng):
        return np.c_[rng.uniform(0.5, 1, 6) * size, rng.random(6) * (size > 0)]

    problem = coopenv.FunctionProblem(
        lambda x, z: x[0] / max(size, 1) + x[1],
        contexts=np.zeros((3, 1)),
        noise=0.01,
        action_kernel=coopenv.Linear() if kernel == "linear" else lambda A, B: (A @ B.T) ** 3,
        arms=arms(np.random.default_rng(0)) if "pool" in kernel else arms,
    )
    env = coopenv.make(problem=problem, graph="path:3", max_cycles=15)
    try:
        regret = coopenv.play(env, baselines.CoopKernelUCB(rule=rule), seed=0).regret
    except ValueError as error:
        assert "rounding outweighs the noise" in str(error)
        assert size > 3e3 or (size and kernel != "linear")
    else:
        assert np.isfinite(regret).all()
