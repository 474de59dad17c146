import networkx as nx
import numpy as np
import pytest

import baselines
import coopenv
from tests.baselines.reference import GRAPH, arms_played, record

PARTS = ["fit_lengthscales", "fit_noise", "fit_levels", "fit_scales", "fit_drift", "fit_trust"]
EVERYTHING = dict.fromkeys([*PARTS, "spread"], True)
EIGHT = {"graph": nx.complete_graph(8), "gamma": 1, "groups": 2, "arm_dim": 3}


def regret(env, policy, start=0):
    return coopenv.play(env, policy, seed=0).regret[start:].sum()


def diagnostics(env, **parameters):
    coopenv.play(env, policy := baselines.FittedKernelUCB(**parameters), seed=0)
    return policy.diagnostics()


def turning(arms, **options):
    """Six alike agents, whose F turns upside down in round 20."""
    problem = coopenv.FunctionProblem(
        lambda x, z, t: np.sin(2 * x[0]) * (1 if t < 20 else -1),
        contexts=np.zeros((6, 1)),
        arms=arms,
        noise=0.1,
        **options,
    )
    return coopenv.make(problem=problem, graph=nx.complete_graph(6), max_cycles=45)


def test_it_plays_as_eager_where_the_briefing_is_right_or_every_part_is_off():
    # No arm comes back, so a quarter of the variance is usable, less the rounds that have gone.
    eager = baselines.EagerKernelUCB(beta=lambda t: np.sqrt((1 - t / 25) / 4) if t else 1.0)
    env = coopenv.make(max_cycles=25, **EIGHT)
    assert (arms_played(env, baselines.FittedKernelUCB()) == arms_played(env, eager)).all()
    env = coopenv.make(max_cycles=25, noise_scale=2.0, **EIGHT)
    off = baselines.FittedKernelUCB(**dict.fromkeys(EVERYTHING, False))
    assert (arms_played(env, off) == arms_played(env, eager)).all()
    assert (arms_played(env, baselines.FittedKernelUCB()) != arms_played(env, eager)).any()


@pytest.mark.parametrize(("kept", "usable"), [(4, 1.0), (2, 0.625), (0, 0.25)])
def test_the_bonus_follows_the_share_of_arms_that_come_back(kept, usable):
    def arms(rng):
        return rng.permutation(np.append(np.arange(kept), rng.random(4 - kept)))[:, None]

    problem = coopenv.FunctionProblem(lambda x, z: x[0], contexts=np.zeros((2, 1)), arms=arms)
    policy = baselines.FittedKernelUCB(beta=3.0)
    coopenv.play(coopenv.make(problem=problem, max_cycles=4), policy, seed=0)
    assert policy.betas(3).ravel() == pytest.approx([3 * np.sqrt(usable / 4)] * 2)


def test_the_theorys_beta_is_not_scaled():
    env, off = coopenv.make(max_cycles=6, **EIGHT), dict.fromkeys(EVERYTHING, False)
    fitted = arms_played(env, baselines.FittedKernelUCB(beta="theory", **off))
    assert (fitted == arms_played(env, baselines.EagerKernelUCB(beta="theory"))).all()


def test_it_reports_the_noise_in_the_rewards_units_and_the_drift():
    env = coopenv.make(max_cycles=30, prior_scale=10.0, noise=2.0, noise_scale=9.0, **EIGHT)
    assert diagnostics(env) == {"noise": pytest.approx(2.0, rel=0.25), "drift": 0}
    assert diagnostics(env, fit_noise=False)["noise"] == pytest.approx(9.0)
    env = coopenv.make(max_cycles=45, drift=0.03, **EIGHT)
    assert 0.015 < diagnostics(env)["drift"] < 0.06
    assert diagnostics(env, fit_drift=False)["drift"] == 0


def test_it_finds_the_relevant_coordinates():
    env = coopenv.make("relevance-v0", graph=nx.complete_graph(12), groups=1, max_cycles=25)
    ours, blind = (
        sum(coopenv.play(env, policy, seed).regret[10:].sum() for seed in range(3))
        for policy in (
            baselines.FittedKernelUCB(),
            baselines.FittedKernelUCB(fit_lengthscales=False),
        )
    )
    assert ours < blind / 3


@pytest.mark.parametrize(
    ("arms", "parameters"),
    [
        (lambda rng: rng.uniform(-1, 1, (8, 2)), {}),
        (lambda rng: rng.uniform(-1, 1, (8, 2)), {"features": 20}),
        (np.linspace(-1, 1, 7)[:, None], {"features": 7}),
    ],
)
def test_it_starts_again_after_a_sudden_change(arms, parameters):
    env, policy = turning(arms), baselines.FittedKernelUCB(**parameters)
    assert regret(env, policy, 28) < regret(env, baselines.EagerKernelUCB(), 28) / 4
    assert 20 <= policy.posterior(3).prior.change_points[-1] <= 22


@pytest.mark.parametrize("attack", ["flip", "lure", "sleeper"])
def test_liars_mislead_neither_the_others_nor_themselves(attack):
    env = coopenv.make(**EIGHT | {"groups": 1}, liars=2, attack=attack, max_cycles=25)
    late = coopenv.play(env, baselines.FittedKernelUCB(), seed=0).regret[15:].sum(axis=0)
    assert late.sum() < regret(env, baselines.KernelUCB(), 15) and late.max() < 1


@pytest.mark.parametrize(
    ("task", "options"),
    [
        ("hidden-v0", {"arm_dim": 2}),
        ("drift-v0", {"drift": 0.2, "arm_dim": 2, "link_failure": 0.2}),
        ("liars-v0", {"liars": 2, "arm_dim": 2}),
        ("peaks-v0", {"noise_scale": 2.0}),
    ],
)
def test_an_agent_replayed_alone_reaches_the_same_fit(task, options):
    env = coopenv.make(task, graph=GRAPH, gamma=4, groups=2, max_cycles=16, **options)
    rounds = record(env, policy := baselines.FittedKernelUCB())
    for v, agent in (0, "agent_0"), (6, "agent_6"):
        policy.reset(env.briefing, 0)
        first = policy.act({agent: rounds[0][0][agent]}), policy.posterior(v).prior
        assert first[0][agent] == rounds[0][1][agent]
        for seen, actions in rounds[1:]:
            assert policy.act({agent: seen[agent]})[agent] == actions[agent]
        last = policy.posterior(v).prior
        assert repr(last) != repr(first[1]) or (last.similarity != first[1].similarity).any()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("policy_id", "parameters"),
    [
        ("kernel-ucb", {}),
        ("coop-kernel-ts", {}),
        ("coop-kernel-ucb-subsampled", {}),
        ("adaptive-kernel-ucb", {}),
        ("triggered-kernel-ucb", {}),
        ("centralised-kernel-ucb", {}),
        ("eager-kernel-ucb", {"similarity": "embedding", "forget": 1.0}),
        ("eager-kernel-ucb", {"similarity": "laplacian", "features": 10}),
        ("eager-kernel-ucb", {"action_kernel": lambda A, B: (1 + A @ B.T) ** 2 / 4}),
    ],
)
def test_every_kernel_baseline_takes_the_parts(policy_id, parameters):
    policy = baselines.make(policy_id, **EVERYTHING, **parameters)
    env = coopenv.make_for(policy, "clusters-v0", max_cycles=16, noise_scale=30.0, **EIGHT)
    coopenv.play(env, policy, seed=0)
    assert max(policy.posterior(v).prior.noise_variance.max() for v in range(8)) < 9


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("size", [0.0, 0.02, 1e4])
@pytest.mark.parametrize("hidden", [False, True])
def test_noiseless_rewards_in_other_units_than_those_told_are_learnt(size, hidden):
    problem = coopenv.FunctionProblem(
        lambda x, z: size * (5 + np.sin(3 * x[0])),
        contexts=np.zeros((4, 1)),
        arms=np.linspace(0, 1, 9)[:, None],
        noise=0.0,
        hide_contexts=hidden,
    )
    env = coopenv.make(problem=problem, graph=nx.path_graph(4), gamma=2, max_cycles=20)
    assert regret(env, baselines.FittedKernelUCB(), 15) <= 2 * size


def test_a_fit_that_rounding_defeats_leaves_the_briefing_in_force():
    problem = coopenv.FunctionProblem(
        lambda x, z: x[0],
        contexts=np.zeros((4, 1)),
        arms=lambda rng: rng.uniform(-1e6, 1e6, (4, 1)),
        noise=0.0,
        action_kernel=coopenv.Linear(),
    )
    env = coopenv.make(problem=problem, graph=nx.complete_graph(4), max_cycles=10)
    policy = baselines.FittedKernelUCB()
    assert regret(env, policy, 2) == 0
    prior = policy.posterior(0).prior
    assert (prior.similarity == 1).all() and (prior.noise_variance == 1e-6).all()
    assert prior.intercepts is None and not (prior.forget or prior.change_points)


def test_a_part_is_switched_by_a_flag():
    with pytest.raises(ValueError, match="fit_noise"):
        baselines.make("fitted-kernel-ucb", fit_noise="no")
