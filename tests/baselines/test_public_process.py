"""What a user builds on: `Prior`, the marginal likelihood, `refit`, `scores` and `posterior`."""

import dataclasses

import networkx as nx
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import multivariate_normal
from sklearn import gaussian_process as gp

import baselines
import coopenv
from examples.fit_lengthscales import policy as rival
from tests.baselines.drawn import TOLD, covariance, drawn, prior_of
from tests.baselines.reference import (
    GRAPH,
    arms_played,
    assert_plays_best,
    dense_posterior,
    received,
    record,
    true_similarity,
)

POOL = {"arm_pool": np.random.default_rng(0).normal(size=(9, 2)), "arm_dim": 2, "num_arms": 5}
WORLDS = {"fresh": {"arm_dim": 2}, "pool": POOL, "linear": {"action_kernel": coopenv.Linear()}}


def world(name="fresh", **options):
    units = {"prior_mean": 30.0, "prior_scale": 4.0, "noise": 0.8}
    return coopenv.make(
        **{"graph": GRAPH, "gamma": 3, "max_cycles": 16} | units | WORLDS[name] | options
    )


def test_the_likelihood_and_its_gradient_are_scikit_learns():
    prior = prior_of(np.full((1, 1), 1.0), 0.1, coopenv.RBF([0.5, 1.0, 2.0]))
    samples = drawn(prior, rounds=30)
    value, slope = baselines.log_marginal_likelihood(samples, prior)
    kernel = gp.kernels.RBF([0.5, 1.0, 2.0]) + gp.kernels.WhiteKernel(0.1)
    theirs = gp.GaussianProcessRegressor(kernel, alpha=0, optimizer=None).fit(samples.x, samples.y)
    expected = theirs.log_marginal_likelihood(kernel.theta, eval_gradient=True)
    assert_allclose(value, expected[0])
    assert_allclose(
        np.einsum("ij,ijk", slope, kernel(samples.x, eval_gradient=True)[1]), expected[1]
    )


def test_the_covariance_has_every_part_of_the_prior():
    prior = TOLD.replace(
        noise_variance=np.linspace(0.1, 1, 8), intercepts=np.eye(8), forget=0.1, change_points=[2]
    )
    samples = drawn(prior, rounds=4)
    weighted = prior.replace(weights=lambda some: 1 / (1 + some.y**2))
    expected = covariance(prior, dataclasses.replace(samples, weight=1 / (1 + samples.y**2)))
    assert_allclose(weighted.covariance(samples), expected)
    value = baselines.log_marginal_likelihood(samples, weighted)[0]
    assert_allclose(value, multivariate_normal(cov=expected).logpdf(samples.y))
    assert baselines.log_marginal_likelihood(samples[:0], prior)[0] == 0 and len(samples[3]) == 1
    with pytest.raises(ValueError, match="Agent 3 is not one"):
        prior_of(np.eye(3)).covariance(samples)


def test_a_prior_is_frozen():
    with pytest.raises(dataclasses.FrozenInstanceError):
        TOLD.forget = 0.5
    with pytest.raises(ValueError, match="read-only"):
        TOLD.similarity[0, 1] = 0


def test_the_hook_gets_the_settled_samples_once_for_each_group():
    calls = []

    def refit(samples, prior):
        calls.append((samples, prior))
        return prior.replace(forget=len(calls) / 100)

    env = world(graph=nx.path_graph(4))
    episode = coopenv.play(env, baselines.EagerKernelUCB(refit=refit), seed=0)
    assert [len(samples) for samples, _ in calls] == [4, 8, 16, 28, 48]
    assert [prior.forget for _, prior in calls] == [0, 0.01, 0.02, 0.03, 0.04]
    last = calls[-1][0]
    assert_array_equal([last.round, last.sender], np.divmod(np.arange(48), 4))
    assert_allclose(last.x, episode.x[:12].reshape(48, 2))
    assert_allclose(30 + 4 * last.y, episode.rewards[:12].ravel(), rtol=1e-6)


class Everything:
    """Changes every part of the prior, by the samples and by a state and schedule of its own."""

    calls = 0

    def start(self, briefing, prior):
        return prior.replace(noise_variance=0.3)

    def next_refit(self, rounds):
        return rounds + 3

    def __call__(self, samples, prior):
        self.calls += 1
        s = len(prior.senders)
        return prior.replace(
            kernel=coopenv.RBF([1 + samples.y.std(), self.calls]),
            similarity=0.5 + np.eye(s),
            noise_variance=0.05 * (1 + prior.senders),
            intercepts=0.2 * np.eye(s),
            forget=0.1 * (self.calls == 2),
            change_points=[4] * (self.calls > 2),
            weights=lambda some: 1 / (1 + some.y**2),
        )


class OnAPosterior:
    def __init__(self, briefing, index, rng, **options):
        self.posterior, self.rng = baselines.Posterior(briefing, index, **options), rng

    def act(self, observation):
        self.posterior.add(coopenv.messages(observation))
        mean, std = self.posterior.predict(observation["arms"])
        return baselines.best_arm((mean + std) / 4, self.rng.random())  # In prior scales.


@pytest.mark.parametrize("name", ["fresh", "pool"])
@pytest.mark.parametrize("link_failure", [0.0, 0.3])
def test_a_hooks_prior_is_the_one_played_with_shared_or_alone(name, link_failure):
    env, hook = world(name, link_failure=link_failure), Everything()
    policy = baselines.EagerKernelUCB(refit=hook)
    rounds = record(env, policy)
    assert hook.calls == 0  # Each group had a copy.
    for v in 0, 6:
        posterior, arms = policy.posterior(v), rounds[-1][0][f"agent_{v}"]["arms"]
        prior, samples = posterior.prior, posterior.samples
        assert len(samples) == len(received(rounds, 15, f"agent_{v}")) and prior.change_points
        K, n = len(arms), len(samples)
        asked = arms, np.zeros(K), np.full(K, v), np.full(K, 15), np.ones(K)
        both = baselines.Samples(
            *map(np.concatenate, zip(vars(samples).values(), asked, strict=True))
        )
        G = prior.covariance(both)
        mean = G[n:, :n] @ np.linalg.solve(G[:n, :n], samples.y)
        assert_allclose(posterior.predict(arms)[0], 30 + 4 * mean, atol=1e-8)
    shared = arms_played(env, policy)
    assert_array_equal(arms_played(env, coopenv.PerAgent(OnAPosterior, refit=hook)), shared)


class Foretold:
    """Knows from the start that F is drawn anew in round 9."""

    def start(self, briefing, prior):
        return prior.replace(change_points=[9])

    def __call__(self, samples, prior):
        return prior


@pytest.mark.parametrize("name", WORLDS)
def test_a_change_point_drops_the_earlier_samples_when_it_comes_and_not_before(name):
    env = world(name)
    rounds, briefing = record(env, baselines.EagerKernelUCB(refit=Foretold())), env.briefing

    def samples_of(t, v):
        return [m for m in received(rounds, t, f"agent_{v}") if (m.round >= 9) == (t >= 9)]

    assert_plays_best(rounds, briefing, true_similarity(briefing), samples_of)


def test_a_hook_and_its_weights_cannot_change_the_samples_that_agents_learn_from():
    def weights(samples):
        samples.y[:], samples.x[:] = 0, 0
        return np.ones(len(samples))

    def refit(samples, prior):
        weights(samples)
        return prior.replace(weights=weights)

    spoilt = arms_played(world(), baselines.EagerKernelUCB(refit=refit))
    assert_array_equal(spoilt, arms_played(world(), baselines.EagerKernelUCB()))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"noise_variance": np.ones(32)}, "noise_variance must have shape"),
        ({"intercepts": np.ones((32, 32))}, "intercepts must have shape"),
        ({"noise_variance": -1e-9}, "above 0"),
        ({"senders": np.arange(8)[::-1]}, "sorted"),
        ({"kernel": 2 * (gp.kernels.RBF() + gp.kernels.WhiteKernel())}, "WhiteKernel"),
    ],
)
def test_the_likelihood_refuses_a_prior_that_it_would_misread(changes, message):
    with pytest.raises(ValueError, match=message):
        baselines.log_marginal_likelihood(drawn(TOLD, rounds=4), TOLD.replace(**changes))


def test_a_posterior_takes_the_fit_keywords():
    env = world(graph=nx.complete_graph(4), noise_scale=12.0)
    shared = arms_played(env, baselines.EagerKernelUCB(fit_noise=True))
    assert_array_equal(arms_played(env, coopenv.PerAgent(OnAPosterior, fit_noise=True)), shared)
    assert (shared != arms_played(env, baselines.EagerKernelUCB())).any()


def test_a_hook_has_the_last_word_and_can_relate_agents_that_were_not():
    def refit(samples, prior):
        return prior.replace(similarity=np.ones_like(prior.similarity))

    policy = baselines.FittedKernelUCB(similarity="identity", refit=refit)
    coopenv.play(world(graph=nx.complete_graph(4), noise_scale=12.0), policy, seed=0)
    prior = policy.posterior(0).prior
    assert prior.similarity.tolist() == np.ones((4, 4)).tolist() and prior.noise_variance.max() < 1


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (None, "must return a Prior"),
        ({"noise_variance": 0.0}, "noise_variance must be above 0"),
        ({"noise_variance": np.nan}, "noise_variance"),
        ({"noise_variance": np.ones(9)}, "noise_variance must have shape"),
        ({"kernel": gp.kernels.RBF() + gp.kernels.WhiteKernel()}, "noise_variance"),
        ({"similarity": np.eye(9)}, "similarity must have shape"),
        ({"similarity": 1 - np.eye(4)}, "similarity is not positive"),
        ({"kernel": coopenv.RBF([1, 2, 3])}, "3 length scales"),
        ({"kernel": 1.0}, "must be a kernel"),
        ({"forget": 2}, "forget"),
        ({"senders": np.arange(1, 5)}, "cannot change a prior's senders"),
        ({"weights": np.ones(4)}, "weights must be a function"),
        ({"weights": lambda samples: 0 * samples.y}, "above 0 for each"),
    ],
)
def test_a_bad_prior_is_named(changes, message):
    policy = baselines.EagerKernelUCB(refit=lambda _, prior: changes and prior.replace(**changes))
    with pytest.raises(ValueError, match=message):
        coopenv.play(world(graph=nx.complete_graph(4)), policy, seed=0)


@pytest.mark.parametrize("policy_id", ["eager-kernel-ucb", "coop-kernel-ts", "fitted-kernel-ucb"])
def test_scores_get_every_arms_true_moments_in_the_rewards_units(policy_id):
    seen = {}

    class Pessimist(type(baselines.make(policy_id))):
        def scores(self, mean, std, round):
            seen[round] = mean, std
            return -mean

    env, policy = world(), Pessimist()
    rounds = record(env, policy)
    for v, agent in enumerate(env.briefing.agents):
        expected = policy.posterior(v).predict(rounds[15][0][agent]["arms"])
        assert_allclose(np.array(seen[15])[:, v], expected, atol=1e-8)
        assert rounds[15][1][agent] == expected[0].argmin()


@pytest.mark.parametrize("beta", [0.5, "theory", lambda t: t / 4])
def test_the_inherited_scores_are_the_usual_rule(beta):
    class Same(baselines.EagerKernelUCB):
        def scores(self, mean, std, round):
            return super().scores(mean, std, round)

    env = world("linear")
    usual = arms_played(env, baselines.EagerKernelUCB(beta=beta))
    assert_array_equal(arms_played(env, Same(beta=beta)), usual)


@pytest.mark.parametrize(("scores", "message"), [(np.sum, "shape"), (lambda m: m * np.nan, "NaN")])
def test_bad_scores_are_named(scores, message):
    policy = baselines.EagerKernelUCB()
    policy.scores = lambda mean, std, round: scores(mean)
    with pytest.raises(ValueError, match=message):
        coopenv.play(world(), policy, seed=0)


@pytest.mark.parametrize("scores", [[], lambda mean, std: mean, lambda mean, std, *, round: mean])
def test_scores_of_another_kind_are_refused_and_not_passed_over(scores):
    policy = baselines.EagerKernelUCB()
    policy.scores = scores
    with pytest.raises(TypeError):
        coopenv.play(world(), policy, seed=0)


@pytest.mark.parametrize("unit", [1e-200, 1e-12, 1e9])
def test_scores_play_the_same_in_any_unit(unit):
    policy = baselines.EagerKernelUCB()
    policy.scores = lambda mean, std, round: unit * (mean + std)
    assert_array_equal(
        arms_played(world(), policy), arms_played(world(), baselines.EagerKernelUCB())
    )


@pytest.mark.parametrize("name", ["pool", "linear"])
def test_an_agents_posterior_is_the_dense_one_on_its_own_inbox(name, solver):
    env, policy = world(name), baselines.EagerKernelUCB()
    rounds, briefing = record(env, policy), env.briefing
    for v, agent in enumerate(briefing.agents):
        heard, posterior = received(rounds, 15, agent), policy.posterior(v)
        arms = rounds[0][0][agent]["arms"] + (v == 0)  # These are off any pool.
        for more in [], [heard[0]._replace(round=15)]:
            posterior.add(more)
            mean, cov, _ = dense_posterior(
                briefing, true_similarity(briefing), v, heard + more, arms
            )
            expected = 30 + 4 * mean, 4 * np.sqrt(np.diag(cov))
            assert_allclose(posterior.predict(arms), expected, atol=1e-7)
        assert len(policy.posterior(v)) == len(heard) == len(posterior) - 1


def test_looking_at_posteriors_changes_no_action():
    class Watched(baselines.FittedKernelUCB):
        def act(self, observations):
            for v in range(7):
                self.posterior(v).add([coopenv.Message(40, v, np.ones(2), 1e3)])
                self.posterior(v).predict(np.ones((1, 2)))
            return super().act(observations)

    env = world(noise_scale=12.0)
    assert_array_equal(arms_played(env, Watched()), arms_played(env, baselines.FittedKernelUCB()))


def test_policies_and_posteriors_print_one_short_line():
    policy = baselines.FittedKernelUCB(beta=0.5, similarity=np.ones((7, 7)))
    coopenv.play(world(), policy, seed=0)
    assert repr(baselines.make("club", alpha=2)) == "CLUB(alpha=2)"
    for thing, start in [
        (policy, "FittedKernelUCB("),
        (
            posterior := policy.posterior(1),
            f"Posterior(agent 1, {len(posterior)} samples, Prior(RBF",
        ),
        (posterior.samples, f"Samples({len(posterior)} from "),
    ]:
        assert repr(thing).startswith(start) and len(repr(thing)) < 200 and "\n" not in repr(thing)


def test_groups_in_weight_space_whose_priors_change_play_as_if_alone():
    def refit(samples, prior):
        return prior.replace(noise_variance=0.01 * (1 + prior.senders) * len(samples))

    env = world("linear", graph=nx.cycle_graph(9), gamma=1)
    policy = baselines.EagerKernelUCB(refit=refit)
    shared = arms_played(env, policy)
    assert_array_equal(arms_played(env, coopenv.PerAgent(OnAPosterior, refit=refit)), shared)


def test_the_example_finds_the_relevant_coordinates():
    env = coopenv.make("relevance-v0", graph=nx.complete_graph(12), groups=1, max_cycles=22)
    regret = coopenv.play(env, rival, seed=1000).regret[12:].sum()
    assert regret < coopenv.play(env, baselines.EagerKernelUCB(), seed=1000).regret[12:].sum() / 2
    assert (np.array(rival.posterior(0).prior.kernel.lengthscale) < 1.2).sum() == 3
