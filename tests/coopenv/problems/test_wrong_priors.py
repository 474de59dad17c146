"""Problems that are not as the agents are told: drift, idle coordinates, kernels and noise."""

import pickle

import networkx as nx
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal, assert_equal
from sklearn.gaussian_process import kernels as sk

import coopenv
from coopenv import RBF, ArmedProblem, Delta, FunctionProblem, KernelProblem, Linear


def draw(problem, num_agents, seed=0):
    return problem.draw(nx.empty_graph(num_agents), np.random.default_rng(seed))


def started(seed=0, **options):
    env = coopenv.make(**options)
    env.reset(seed=seed)
    return env


def step(env):
    return env.step(dict.fromkeys(env.agents, 0))


def unrelated_values(**settings):
    """Returns a problem whose F is 4 independent values for each agent."""
    return KernelProblem(
        num_arms=4, arm_dim=4, arm_pool=np.eye(4), action_kernel=Linear(), **settings
    )


def test_drift_has_the_stated_correlation_and_keeps_the_priors_scale():
    problem = unrelated_values(drift=0.1, context_kernel=Delta(), prior_mean=5.0, prior_scale=3.0)
    instance = draw(problem, 2500)
    f = np.array([(instance.decision_sets(None)[1].ravel() - 5) / 3 for _ in range(31)])
    lags = np.abs(np.subtract.outer(np.arange(31), np.arange(31)))
    # An entry's standard error is at most sqrt(2 / 10,000) = 0.014.
    assert_allclose(f @ f.T / 10_000, 0.9 ** (lags / 2), atol=0.05)


def test_what_drift_adds_has_the_product_kernel():
    pool, z = np.array([[0.0], [0.8]]), np.array([[0.0], [0.5], [2.0]])
    problem = KernelProblem(num_arms=2, arm_dim=1, arm_pool=pool, contexts=z, drift=0.36)
    instance = draw(problem, 3)
    f = np.array([instance.decision_sets(None)[1].ravel() for _ in range(1501)])
    fresh = (f[1:] - 0.8 * f[:-1]) / 0.6
    assert_allclose(fresh.T @ fresh / 1500, np.kron(sk.RBF()(z), sk.RBF()(pool)), atol=0.15)


def test_drift_starts_from_the_still_f_moves_no_other_draw_and_sets_the_regret():
    still, drifting = started(arm_shift=1.0), started(arm_shift=1.0, drift=0.5)
    assert_allclose(drifting.mean_rewards(), still.mean_rewards(), atol=1e-9)
    for _ in range(12):
        means, still_means = drifting.mean_rewards(), still.mean_rewards()
        step(still), step(drifting)
        assert_array_equal(drifting.state(), still.state())
    assert np.abs(means - still_means).mean() > 0.5
    assert_allclose(drifting.episode.regret[-1], means.max(axis=1) - means[:, 0])
    noise = drifting.episode.rewards[-1] - means[:, 0]
    assert_allclose(noise, still.episode.rewards[-1] - still_means[:, 0], atol=1e-6)


def test_a_drifting_env_can_be_pickled_in_mid_episode():
    env = started(task="drift-v0")
    step(env)
    twin = pickle.loads(pickle.dumps(env))
    assert_equal([step(env) for _ in range(2)], [step(twin) for _ in range(2)])


@pytest.mark.parametrize("vectorised", [False, True])
def test_f_may_take_the_round_which_starts_again_at_each_reset(vectorised):
    problem = FunctionProblem(
        lambda x, z, t: x[..., 0] * (t - 1), contexts=[0], arms=[[1], [2]], vectorised=vectorised
    )
    one, other = (coopenv.make(problem=problem) for _ in range(2))
    for env in (one, other, one):
        env.reset(seed=0)
        assert [step(env)[4]["agent_0"]["regret"] for _ in range(4)] == [0, 0, 1, 2]


def test_a_third_argument_with_a_default_is_not_the_round():
    problem = FunctionProblem(lambda x, z, c=7: c * x[0], contexts=[0], arms=[[1], [2]])
    assert started(problem=problem).mean_rewards().tolist() == [[7, 14]]


def test_f_varies_along_the_relevant_coordinates_alone_and_the_seed_picks_them():
    pool = np.vstack([np.zeros(6), np.eye(6)])
    problem = KernelProblem(num_arms=7, arm_dim=6, arm_pool=pool, relevant=2)
    picks = set()
    for seed in range(10):
        instance = draw(problem, 3, seed)
        means = instance.decision_sets(None)[1]
        moved = np.abs(means[:, 1:] - means[:, :1]) > 1e-12
        assert moved.sum(axis=1).tolist() == [2] * 3 and (moved == moved[0]).all()
        assert instance.facts.action_kernel == RBF(1.0)
        picks.add(tuple(moved[0]))
    assert len(picks) > 4


@pytest.mark.parametrize("task", ["relevance-v0", "drift-v0", "needles-v0"])
def test_a_tasks_f_has_the_defined_kernel_and_so_the_priors_scale(task):
    # Many unrelated agents are so many draws of one agent's F, all with the seed's coordinates.
    env = coopenv.make(task, context_kernel=Delta(), spread=1.0, graph="path:2")
    instance, rng = draw(env.problem, 4000), np.random.default_rng(1)
    x = draw(env.problem, 1).decision_sets(rng)[0][0, :8]
    f = instance._process(instance._weights, np.broadcast_to(x, (4000, *x.shape)))
    lengthscale = {"drift-v0": 1.0, "needles-v0": 0.08}.get(task)
    if task == "relevance-v0":
        steps = np.vstack([np.zeros(12), np.eye(12) / 2])
        along = instance._process(instance._weights, np.broadcast_to(steps, (4000, 13, 12)))
        relevant = np.std(along[:, 1:] - along[:, :1], axis=0) > 0.5
        assert relevant.sum() == 3
        lengthscale = np.where(relevant, 0.5, 20.0)
    assert_allclose(f.T @ f / 4000, sk.RBF(lengthscale)(x.astype(float)), atol=0.08)


def test_more_centres_restore_the_priors_scale_at_a_short_length_scale():
    settings = {"num_arms": 400, "arm_dim": 1, "arm_pool": np.arange(400.0)[:, None]}
    few, many = (
        draw(KernelProblem(**settings, action_kernel=RBF(0.1), centres=n), 20).decision_sets(None)
        for n in (200, 400)
    )
    assert (np.mean(few[1] ** 2), np.mean(many[1] ** 2)) == pytest.approx((0.5, 1), abs=0.1)


PROBLEMS = {
    "kernel": unrelated_values,
    "armed": lambda noise=0.2, **settings: ArmedProblem([1, 2, 3, 4], noise, **settings),
    "function": lambda **settings: FunctionProblem(
        lambda x, z: x[0], contexts=[0, 1], arms=np.eye(4), norm_bound=1.0, **settings
    ),
}


@pytest.mark.parametrize("problem", PROBLEMS.values(), ids=PROBLEMS)
def test_what_agents_are_told_changes_neither_f_nor_the_noise(problem):
    honest = started(problem=problem(), graph="path:2")
    lying = started(problem=problem(told_kernel=RBF(3.0), noise_scale=9.0), graph="path:2")
    told = lying.briefing
    assert (told.action_kernel, told.noise_scale, told.norm_bound) == (RBF(3.0), 9.0, None)
    assert honest.briefing.norm_bound > 0
    assert_equal(step(honest), step(lying))


@pytest.mark.parametrize(
    ("settings", "holds"),
    [
        ({"drift": 0.01}, False),
        ({"relevant": 4}, False),
        ({"told_kernel": RBF(2.0)}, False),
        ({"drift": 0, "relevant": 5, "told_kernel": RBF(1.0), "noise_scale": 3}, True),
    ],
)
def test_the_norm_bound_is_told_only_where_it_holds(settings, holds):
    true = draw(KernelProblem(), 3).facts.norm_bound
    assert draw(KernelProblem(**settings), 3).facts.norm_bound == (true if holds else None)


@pytest.mark.parametrize("problem", PROBLEMS.values(), ids=PROBLEMS)
def test_a_noise_function_is_added_to_f_and_its_spread_is_told(problem):
    env = started(problem=problem(noise=lambda rng, n: rng.choice([-3, 3], n)), graph="path:2")
    means = env.mean_rewards()[:, 0]
    noise = np.array([list(step(env)[1].values()) for _ in range(20)]) - means
    assert set(noise.round(5).ravel()) == {-3, 3}
    assert env.briefing.noise_scale == pytest.approx(3, rel=0.01)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"drift": 1.5}, "drift must be at least 0 and at most 1"),
        ({"drift": "0.1"}, "drift must be a finite number"),
        ({"relevant": 0}, "relevant must be a whole number"),
        ({"relevant": 6}, "relevant must be at most 5"),
        ({"told_kernel": lambda A, B: -A @ B.T}, "told_kernel is not positive"),
        ({"noise_scale": -1}, "noise_scale"),
        ({"noise": lambda rng: 0.0}, r"called as noise\(rng, n\)"),
        ({"noise": lambda rng, n: rng.normal()}, r"What noise\(rng, n\) returns"),
        ({"noise": lambda rng, n: rng.normal(size=3)}, "must return n numbers"),
        ({"centres": 0}, "centres"),
    ],
)
def test_a_bad_setting_is_named(settings, cause):
    with pytest.raises(ValueError, match=cause):
        coopenv.make(**settings)
