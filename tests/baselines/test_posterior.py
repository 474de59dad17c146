"""The public parts, against dense solves, SciPy and hand arithmetic."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import multivariate_normal

import baselines
import coopenv
from baselines.gp.solvers import WeightSpace
from coopenv import Message
from examples.coop_kernel_ucb import CoopKernelUCB
from tests.baselines.reference import GRAPH, arms_played, dense_posterior, true_similarity

POOL = np.random.default_rng(0).normal(size=(4, 2)).astype(np.float32)
TASKS = {
    "fresh": {},
    "linear": {"action_kernel": coopenv.Linear()},
    "pool": {"arm_pool": POOL, "num_arms": 3},
}


def told(**options):
    units = {"arm_dim": 2, "prior_mean": 30.0, "prior_scale": 4.0, "noise": 2.0}
    env = coopenv.make(graph=GRAPH, gamma=1, **units | options)
    env.reset(seed=0)
    return env.briefing


def some_messages(count, seed=0):
    """From any agent, near or far, in no order."""
    rng = np.random.default_rng(seed)
    return [
        Message(
            int(rng.integers(9)), int(rng.integers(7)), POOL[rng.integers(4)], rng.normal(30, 4)
        )
        for _ in range(count)
    ]


def test_one_sample_by_hand():
    # The ridge is 1/4, so y = 40 moves the mean by 10 / (5/4), and keeps 1/5 of the variance.
    posterior = baselines.Posterior(told(), 3)
    assert_allclose(posterior.predict(POOL[:1]), [[30], [4]])
    assert (posterior.log_det(), posterior.log_likelihood()) == (0, 0)
    posterior.add([Message(0, 3, POOL[0], 40.0)])
    assert_allclose(posterior.predict(POOL[:1]), [[38], [4 / np.sqrt(5)]])
    assert posterior.log_det() == pytest.approx(np.log(5))
    assert posterior.log_likelihood() == pytest.approx(-100 / 40 - np.log(2 * np.pi * 20) / 2)


@pytest.mark.parametrize("task", TASKS)
def test_it_is_the_dense_solve_as_it_grows_and_changes_solver(task):
    briefing, K_z, messages = told(**TASKS[task]), np.eye(7) + 2, some_messages(60)
    posterior, solvers = baselines.Posterior(briefing, 3, similarity=K_z), set()
    messages[55] = messages[55]._replace(x=POOL[0] + 0.5)
    for stop in range(5, 61, 5):
        posterior.add(messages[stop - 5 : stop])
        arms = POOL + (stop == 50)  # Off the pool, as is one later message.
        mean, covariance, log_det = dense_posterior(briefing, K_z, 3, messages[:stop], arms)
        expected = [30 + 4 * mean, 4 * np.sqrt(np.diag(covariance))]
        assert_allclose(posterior.predict(arms), expected, atol=1e-9)
        assert posterior.log_det() == pytest.approx(log_det)
        solvers.add(type(posterior._process.solver))
    assert (WeightSpace in solvers) == (task != "fresh")


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("forget", [0.0, 0.2])
def test_the_likelihood_is_scipys_with_a_noise_for_each_message(task, forget):
    briefing, messages, noise = told(**TASKS[task]), some_messages(40), np.linspace(0.5, 5, 40)
    posterior = baselines.Posterior(briefing, 0, forget=forget, noise_scale=3.0)
    posterior.add(messages[:30], noise_scale=noise[:30])
    posterior.add(messages[30:])
    noise[30:] = 3.0
    t, u, x, y = map(np.array, zip(*messages, strict=True))
    G = true_similarity(briefing)[np.ix_(u, u)] * briefing.action_kernel(x, x)
    G *= 16 * (1 - forget) ** (abs(t[:, None] - t) / 2)
    expected = multivariate_normal(np.full(40, 30), G + np.diag(noise**2)).logpdf(y)
    assert posterior.log_likelihood() == pytest.approx(expected)


def test_forgetting_answers_for_the_round_after_the_newest_message():
    posterior = baselines.Posterior(told(), 3, forget=0.19)
    posterior.add([Message(4, 3, POOL[0], 40.0)])
    assert_allclose(posterior.predict(POOL[:1])[0], 30 + 0.9 * 8)


@pytest.mark.parametrize("similarity", [None, "embedding", "rewards"])
def test_the_order_of_messages_means_nothing(similarity):
    messages = list({m[:2]: m for m in some_messages(40)}.values())
    forward, backward = (baselines.Posterior(told(), 2, similarity=similarity) for _ in range(2))
    forward.add(messages)
    for i, message in enumerate(reversed(messages)):
        backward.add([message])
        if i % 9 == 0:
            backward.predict(POOL)
    assert_allclose(backward.predict(POOL), forward.predict(POOL), atol=1e-9)


def test_a_draw_is_joint():
    briefing, messages = told(), some_messages(6)
    posterior = baselines.Posterior(briefing, 1)
    posterior.add(messages)
    mean, covariance, _ = dense_posterior(briefing, true_similarity(briefing), 1, messages, POOL)
    expected = mean + np.linalg.cholesky(covariance) @ np.random.default_rng(5).normal(size=4)
    assert_allclose(posterior.sample(POOL, np.random.default_rng(5)), 30 + 4 * expected, atol=1e-6)


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize(
    "twin_of", [baselines.Posterior.copy, lambda p: pickle.loads(pickle.dumps(p))]
)
def test_a_copy_goes_its_own_way(task, twin_of):
    posterior, fresh = (baselines.Posterior(told(**TASKS[task]), 1) for _ in range(2))
    posterior.add(some_messages(40))
    before, twin = posterior.predict(POOL), twin_of(posterior)
    twin.add(some_messages(5, seed=1))
    fresh.add(some_messages(40) + some_messages(5, seed=1))
    assert_allclose(twin.predict(POOL), fresh.predict(POOL), atol=1e-9)
    assert_array_equal(posterior.predict(POOL), before)
    assert (len(posterior), len(twin)) == (40, 45)


def test_features_approximate_and_enough_of_them_come_close():
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, size=(200, 2))
    messages = [Message(t, 0, x[t], 30 + 4 * np.sin(2 * x[t, 0])) for t in range(200)]
    means = []
    for features in None, 30, 2:
        posterior = baselines.Posterior(told(), 0, features=features)
        posterior.add(messages)
        means.append(posterior.predict(x)[0])
    assert 0 < abs(means[1] - means[0]).max() < 0.05 < abs(means[2] - means[0]).max()


@pytest.mark.parametrize(
    ("change", "noise", "cause"),
    [
        ({"y": np.nan}, None, "y must be finite"),
        ({"x": np.zeros(3)}, None, "message's x"),
        ({"sender": 7}, None, "0 to 6"),
        ({"round": -1}, None, "round"),
        ({}, [1, 2, 3], "each of the 2 messages"),
        ({}, -1, "negative"),
    ],
)
def test_a_bad_message_is_named_and_nothing_is_added(change, noise, cause):
    posterior, (good, bad) = baselines.Posterior(told(), 0), some_messages(2)
    with pytest.raises(ValueError, match=cause):
        posterior.add([good, bad._replace(**change)], noise_scale=noise)
    assert_allclose(posterior.predict(POOL[:1]), [[30], [4]])


@pytest.mark.parametrize(
    ("task", "options"),
    [
        ("clusters-v0", {}),
        ("armed-v0", {"link_failure": 0.3}),
        ("hidden-v0", {"gamma": 2}),
        ("peaks-v0", {"noise": 0.0, "max_cycles": 6}),
        ("linear-v0", {"jitter": 2, "liars": 2, "prior_scale": 50.0, "arm_dim": 2}),
    ],
)
def test_the_example_plays_the_baselines_arms(task, options):
    env = coopenv.make(task, **{"graph": GRAPH, "max_cycles": 14, **options})
    ours = arms_played(env, coopenv.PerAgent(CoopKernelUCB))
    assert_array_equal(ours, arms_played(env, baselines.CoopKernelUCB()))


def test_a_kernel_policy_needs_only_its_senders():
    class Neighbours(baselines.KernelPolicy):
        def senders(self, briefing):
            return {v: [v, *GRAPH[v]] for v in range(7)}

    far, near = (coopenv.make(graph=GRAPH, gamma=g, max_cycles=10) for g in (3, 1))
    assert_array_equal(
        arms_played(far, Neighbours()), arms_played(near, baselines.EagerKernelUCB())
    )


@pytest.mark.parametrize(
    ("senders", "cause"),
    [
        ({0: [0]}, "keys 0 to 6"),
        ([[v] for v in range(7)], "must return a dict"),
        ({v: [0] for v in range(7)}, "include itself"),
        ({v: range(7) for v in range(7)}, "beyond its neighbourhood"),
    ],
)
def test_bad_senders_are_named(senders, cause):
    policy = baselines.KernelPolicy()
    policy.senders = lambda briefing: senders
    with pytest.raises(ValueError, match=cause):
        policy.reset(told())
