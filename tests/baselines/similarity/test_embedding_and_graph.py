import itertools

import networkx as nx
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import baselines
import coopenv
from baselines.gp.similarity.embedding import embedding_similarity
from baselines.gp.similarity.graph import LaplacianSimilarity
from tests.baselines.drawn import prior_of, samples_of
from tests.baselines.reference import GRAPH, arms_played, assert_plays_best, received, record


def papers_estimate(kernel, played):
    """K_z from each sender's arms, with the distances written out pair by pair."""
    distance = np.zeros((len(played),) * 2)
    for (u, a), (v, b) in itertools.permutations(enumerate(played), 2):
        distance[u, v] = np.sqrt(
            kernel(a, a).mean() + kernel(b, b).mean() - 2 * kernel(a, b).mean()
        )
    sigma = np.median(distance[np.triu_indices(len(played), 1)])
    return np.exp(-(distance**2) / (2 * sigma**2))


def estimate(played, num_senders):
    x, slot = np.concatenate(played), np.repeat(range(len(played)), list(map(len, played)))
    return embedding_similarity(samples_of(x, 0.0 * slot, slot), prior_of(np.eye(num_senders)))


def test_the_estimate_is_the_papers_formula_and_the_unheard_are_unlike_all():
    rng = np.random.default_rng(0)
    played = [rng.normal(u % 2, size=(n, 3)) for u, n in enumerate([200, 30, 1, 330])]
    found = estimate(played, 5)
    assert_allclose(found[:4, :4], papers_estimate(coopenv.RBF(1.0), played), atol=1e-10)
    assert found[4].tolist() == [0, 0, 0, 0, 1]


def test_two_senders_are_always_equally_alike_unless_they_played_the_same():
    here, there = np.zeros((3, 2)), np.ones((3, 2))
    assert estimate([here, there], 2)[0, 1] == pytest.approx(np.exp(-0.5))
    assert estimate([here, 9 * there], 2)[0, 1] == pytest.approx(np.exp(-0.5))
    assert estimate([here, here], 2)[0, 1] == 1


@pytest.mark.parametrize(
    ("kernel", "solver"),
    [
        (coopenv.RBF(1.0), "cholesky"),
        (coopenv.Linear(), "weight-space"),
    ],
    indirect=["solver"],
)
def test_where_z_is_hidden_coop_plays_the_dense_rule_under_the_latest_estimate(kernel, solver):
    env = coopenv.make("shifted-v0", graph=GRAPH, gamma=4, max_cycles=18, action_kernel=kernel)
    rounds, briefing = record(env, baselines.CoopKernelUCB()), env.briefing

    def K_z_at(t):  # Estimates cover the first 1, 2, 4, 7, 12 rounds, once those are gamma old.
        covered = max([n for n in (1, 2, 4, 7, 12) if n - 1 <= t - 4], default=0)
        played = list(env.episode.x[:covered].swapaxes(0, 1))
        return papers_estimate(kernel, played) if covered else np.eye(7)

    assert_plays_best(rounds, briefing, K_z_at, lambda t, v: received(rounds, t, f"agent_{v}"))


def test_embeddings_that_differ_by_rounding_still_give_a_covariance():
    rng = np.random.default_rng(0)
    for _ in range(20):
        K_z = estimate(list(10 ** rng.uniform(-9, -5, size=(10, 3, 1))), 10)
        assert np.linalg.eigvalsh(K_z)[0] > -1e-11
        assert_allclose(K_z.diagonal(), 1)


def test_the_laplacian_similarity_is_the_inverse_written_out():
    expected = np.linalg.inv(nx.laplacian_matrix(GRAPH).toarray() + 0.3 * np.eye(7))
    us, vs = np.array([6, 0, 2]), np.array([2, 5])
    found = LaplacianSimilarity(coopenv.Network(GRAPH, 1), 0.3)(us, vs)
    assert_allclose(found, expected[np.ix_(us, vs)])


def test_with_the_linear_kernel_it_is_gob_lins_model(solver):
    # GOB.Lin is ridge regression on all agents' weights, end to end, with the features
    # ((I + L) (x) I)^-1/2 times x in the agent's own block.
    env = coopenv.make("linear-v0", graph=GRAPH, arm_dim=3, noise=1.0, max_cycles=20)
    rounds = record(env, baselines.CentralisedKernelUCB(similarity="laplacian"))
    values, vectors = np.linalg.eigh(np.kron(np.eye(7) + nx.laplacian_matrix(GRAPH), np.eye(3)))
    root = (vectors / np.sqrt(values)) @ vectors.T
    M, b = np.eye(21), np.zeros(21)
    for t, (seen, actions) in enumerate(rounds):
        inverse = np.linalg.inv(M)
        w = inverse @ b
        for v, agent in enumerate(env.possible_agents):
            phi = np.kron(np.eye(7)[v], seen[agent]["arms"]) @ root
            scores = phi @ w + np.sqrt(np.sum(phi @ inverse * phi, axis=1))
            assert scores[actions[agent]] > scores.max() - 1e-8
            M += np.outer(phi[actions[agent]], phi[actions[agent]])
            b += phi[actions[agent]] * np.float32(env.episode.rewards[t, v])


def test_a_matrix_and_a_function_give_the_briefings_own_play():
    env = coopenv.make(graph=GRAPH, max_cycles=15)
    usual, function = arms_played(env, baselines.EagerKernelUCB()), env.briefing.similarity
    for option in (function, function(np.arange(7), np.arange(7)).tolist()):
        assert_array_equal(arms_played(env, baselines.EagerKernelUCB(similarity=option)), usual)
