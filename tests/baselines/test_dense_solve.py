"""Each kernel baseline picks the arm that a dense solve from scratch picks, round by round."""

import numpy as np
import pytest

import baselines
import coopenv
from tests.baselines.reference import (
    GRAPH,
    arm_of,
    assert_plays_best,
    dense_posterior,
    received,
    record,
    true_similarity,
)

POLICIES = [
    "kernel-ucb",
    "greedy",
    "naive-averaging-ucb",
    "coop-kernel-ucb",
    "coop-kernel-ucb-subsampled",
    "eager-kernel-ucb",
    "centralised-kernel-ucb",
    "triggered-kernel-ucb",
]
POOL = np.random.default_rng(0).normal(size=(12, 2))
PROBLEMS = {
    "linear": {"action_kernel": coopenv.Linear(), "prior_mean": 30.0, "prior_scale": 0.5},
    "pool": {"arm_pool": POOL, "arm_dim": 2, "num_arms": 5, "context_kernel": coopenv.RBF(3.0)},
}


def with_each_solver(policy_ids):
    """Returns pairs of a policy and a solver. Learners that take turns are never stacked."""
    pairs = [(name, kind) for name in policy_ids for kind in ("cholesky", "weight-space", "stack")]
    return [pair for pair in pairs if pair != ("coop-kernel-ucb-subsampled", "stack")]


def samples_for(policy_id, rounds, briefing):
    """What the design's table says that each baseline listens to."""
    network = briefing.network
    clique = {v: c for c in baselines.clique_cover(network) for v in c}

    def samples_of(t, v):
        if policy_id == "centralised-kernel-ucb":
            everyone = enumerate(briefing.agents)
            return [m for u, a in everyone for m in received(rounds, t, a) if m.sender == u]
        heard = received(rounds, t, briefing.agents[v])
        if policy_id in ("kernel-ucb", "greedy"):
            return [m for m in heard if m.sender == v]
        if policy_id.startswith("coop"):
            heard = [m for m in heard if m.sender in clique[v]]
        if policy_id.endswith("subsampled"):
            heard = [m for m in heard if (t - m.round) % max(1, network.gamma) == 0]
        return heard

    return samples_of


def check(policy_id, *, silence=0.0, **options):
    policy = baselines.make(policy_id)
    env = coopenv.make_for(policy, **{"graph": GRAPH, "gamma": 3, "max_cycles": 12, **options})
    rounds = record(env, policy, silence=silence)
    K_z = true_similarity(env.briefing)
    if policy_id == "naive-averaging-ucb":
        K_z = np.ones_like(K_z)
    samples_of = samples_for(policy_id, rounds, env.briefing)
    assert_plays_best(rounds, env.briefing, K_z, samples_of, lambda t, _: policy_id != "greedy")


@pytest.mark.parametrize("policy_id", POLICIES)
@pytest.mark.parametrize("gamma", [0, 1, 2, 4])
def test_on_fresh_arms(policy_id, gamma):
    check(policy_id, gamma=gamma, pad_inbox=gamma != 2)


@pytest.mark.parametrize(("policy_id", "solver"), with_each_solver(POLICIES), indirect=["solver"])
@pytest.mark.parametrize("problem", PROBLEMS)
def test_in_every_exact_solver(policy_id, problem, solver):
    check(policy_id, **PROBLEMS[problem])


@pytest.mark.parametrize(("policy_id", "solver"), with_each_solver(POLICIES), indirect=["solver"])
def test_when_messages_are_lost_and_withheld(policy_id, solver):
    check(policy_id, link_failure=0.3, messaging="optional", silence=0.3, **PROBLEMS["linear"])


@pytest.mark.parametrize("policy_id", ["coop-kernel-ucb", "eager-kernel-ucb"])
@pytest.mark.parametrize("noise", [0.01, 0.2])
@pytest.mark.parametrize("solver", ["cholesky"], indirect=True)
def test_across_many_panels(policy_id, noise, solver, monkeypatch):
    monkeypatch.setattr("baselines.gp.solvers.PANEL", 8)
    monkeypatch.setattr("baselines.gp.solvers._WORTH_LOOKING_UP", 0)
    check(policy_id, max_cycles=30, noise=noise, arm_dim=3, action_kernel=coopenv.Matern(0.7))


def test_with_the_real_panel_size():
    check("coop-kernel-ucb", gamma=4, max_cycles=50)


def test_when_agents_are_unrelated_in_blocks(solver):
    check("eager-kernel-ucb", **PROBLEMS["linear"], spread=0.0, context_kernel=coopenv.Delta())


def test_on_a_table(solver):
    policy = baselines.CoopKernelUCB()
    env = coopenv.make("geant-v0", max_cycles=5, gamma=1)
    rounds, briefing = record(env, policy), env.briefing
    samples_of = samples_for("coop-kernel-ucb", rounds, briefing)
    assert_plays_best(rounds, briefing, true_similarity(briefing), samples_of)


def test_many_tiny_posteriors_in_one_stack():
    check("kernel-ucb", graph="cycle:30", gamma=1, arm_dim=3, action_kernel=coopenv.Linear())


@pytest.mark.parametrize(
    ("policy_id", "solver"), with_each_solver(POLICIES[4:6]), indirect=["solver"]
)
def test_with_the_theorys_beta(policy_id, solver):
    env = coopenv.make(graph=GRAPH, max_cycles=12, noise=0.1, **PROBLEMS["linear"])
    rounds = record(env, baselines.make(policy_id, beta="theory", delta=0.1))
    briefing = env.briefing

    def beta(t, log_det):  # R / sqrt(ridge) is 1.
        return briefing.norm_bound + np.sqrt(log_det + 2 * np.log(10))

    samples_of = samples_for(policy_id, rounds, briefing)
    assert_plays_best(rounds, briefing, true_similarity(briefing), samples_of, beta)


def test_with_a_beta_of_the_round_and_the_users_kernels():
    env = coopenv.make(graph=GRAPH, max_cycles=10)
    K_z = np.outer([1, -1, 2, 1, -1, 1, 1], [1, -1, 2, 1, -1, 1, 1]) + np.eye(7)
    kernel = coopenv.as_kernel(lambda A, B: (1 + A @ B.T) ** 2)
    policy = baselines.EagerKernelUCB(beta=lambda t: t / 3, similarity=K_z, action_kernel=kernel)
    rounds = record(env, policy)
    told = coopenv.Briefing(**{**vars(env.briefing), "action_kernel": kernel})
    samples_of = samples_for("eager-kernel-ucb", rounds, told)
    assert_plays_best(rounds, told, K_z, samples_of, lambda t, _: t / 3)


@pytest.mark.parametrize(
    ("policy_id", "solver"), with_each_solver(POLICIES[2:7]), indirect=["solver"]
)
def test_thompson_plays_the_best_arm_of_a_joint_draw(policy_id, solver):
    env = coopenv.make(graph=GRAPH, max_cycles=10, **PROBLEMS["pool"])
    rounds, briefing = record(env, baselines.make(policy_id, rule="thompson")), env.briefing
    K_z = np.ones((7, 7)) if policy_id.startswith("naive") else true_similarity(briefing)
    samples_of = samples_for(policy_id, rounds, briefing)
    for v, agent in enumerate(briefing.agents):
        rng = coopenv.agent_rng(0, v)
        for t, (seen, actions) in enumerate(rounds):
            mean, covariance, _ = dense_posterior(
                briefing, K_z, v, samples_of(t, v), seen[agent]["arms"]
            )
            rng.random()  # The tie-break's draw.
            draw = mean + np.linalg.cholesky(covariance) @ rng.standard_normal(5)
            assert arm_of(actions[agent]) == draw.argmax()


@pytest.mark.parametrize("link_failure", [0.0, 0.3])
def test_triggered_sends_just_when_its_variance_is_above_the_threshold(link_failure, solver):
    policy = baselines.TriggeredKernelUCB(threshold=0.1, similarity=np.eye(7) + 2)
    env = coopenv.make_for(
        policy, graph=GRAPH, max_cycles=12, link_failure=link_failure, **PROBLEMS["pool"]
    )
    rounds, briefing, sent = record(env, policy), env.briefing, []
    for t, (seen, actions) in enumerate(rounds):
        for v, agent in enumerate(briefing.agents):
            arm, send = actions[agent]
            _, covariance, _ = dense_posterior(
                briefing, np.eye(7) + 2, v, received(rounds, t, agent), seen[agent]["arms"]
            )
            assert send == (covariance[arm, arm] > 0.1 * 3)
            sent.append(send)
    assert 0.1 < np.mean(sent) < 0.9
