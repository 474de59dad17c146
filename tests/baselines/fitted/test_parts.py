"""Each keyword reaches its hyperparameter, through the hook that a `Posterior` runs."""

import networkx as nx
import numpy as np
import pytest

import baselines
import coopenv
from baselines.fitted.kernels import WithNugget
from tests.baselines.drawn import drawn, prior_of

ALIKE = prior_of(np.ones((8, 8)))
CASES = {
    "fit_lengthscales": (
        {"kernel": coopenv.RBF(0.3)},
        lambda p: np.max(p.kernel.lengthscale) < 0.5,
    ),
    "fit_noise": ({"noise_variance": 0.5}, lambda p: p.noise_variance.min() > 0.25),
    "fit_levels": ({"intercepts": 2 * np.eye(8)}, lambda p: p.intercepts is not None),
    "fit_scales": ({"similarity": np.full((8, 8), 25.0)}, lambda p: p.similarity.min() > 9),
    "fit_drift": ({"forget": 0.05}, lambda p: p.forget > 0.02),
    "fit_trust": ({"similarity": 0.8 + 0.2 * np.eye(8)}, lambda p: 0.5 < p.similarity.min() < 0.95),
}


def prior_after(samples, options, **world):
    env = coopenv.make(graph=nx.complete_graph(8), gamma=1, arm_dim=3, **world)
    env.reset(seed=0)
    posterior = baselines.Posterior(env.briefing, 0, similarity="ones", **options)
    posterior.add(zip(samples.round.tolist(), samples.sender, samples.x, samples.y, strict=True))
    return posterior.prior


@pytest.mark.parametrize("keyword", CASES)
def test_a_keyword_finds_its_departure_from_the_briefing(keyword):
    truth, found = CASES[keyword]
    samples = drawn(ALIKE.replace(**truth), rounds=21)
    assert found(prior_after(samples, {keyword: True}))
    assert not found(prior_after(samples, {}))


def test_what_a_pools_features_leave_unexplained_becomes_a_nugget():
    samples, rng = drawn(ALIKE, rounds=21), np.random.default_rng(0)
    pool, picks = samples.x[:60].copy(), rng.integers(60, size=len(samples))
    values = samples.y[:60] + 0.7 * rng.standard_normal(60)
    samples.x[:], samples.y[:] = pool[picks], values[picks] + 0.2 * rng.standard_normal(len(picks))
    kernel = prior_after(samples, {"fit_lengthscales": True}, arm_pool=pool).kernel
    assert isinstance(kernel, WithNugget) and 0.25 < kernel.nugget < 1


def test_the_posterior_is_given_the_outliers_weights():
    samples = drawn(ALIKE, rounds=21)
    samples.y[100] += 9
    noise = prior_after(samples, {"fit_noise": True}).noise(samples)
    assert np.flatnonzero(noise > 1).tolist() == [100]


def test_one_hot_items_keep_their_length_scale():
    samples, rng = drawn(ALIKE, rounds=21), np.random.default_rng(0)
    picks = rng.integers(3, size=len(samples))
    samples.x[:] = np.eye(3)[picks]
    samples.y[:] = np.array([4.0, -4.0, 0.0])[picks] + 0.2 * rng.standard_normal(len(picks))
    kernel = prior_after(samples, {"fit_lengthscales": True}, arm_pool=np.eye(3), num_arms=3).kernel
    assert kernel.kernel == coopenv.RBF(1.0) and kernel.nugget > 1


@pytest.mark.parametrize(("forget", "discounted"), [(0.0, True), (0.01, False)])
def test_a_jump_on_a_pool_is_believed_if_rewards_drift(forget, discounted):
    samples = drawn(ALIKE, rounds=21)
    pool = samples.x[:8].copy()
    samples.x[:], samples.y[:] = pool[samples.sender], samples.y[samples.sender]
    samples.y[100] += 9
    prior = prior_after(samples, {"fit_noise": True, "forget": forget}, arm_pool=pool)
    assert (prior.weights is not None) == discounted
