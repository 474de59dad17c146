import dataclasses
import pickle

import networkx as nx
import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics.pairwise import rbf_kernel

import coopenv


def briefing_of(env, seed=0):
    env.reset(seed=seed)
    return env.briefing


def all_it_holds(briefing, *apart_from):
    """Pickling follows every reference, private ones and bound methods included."""
    return pickle.dumps(dataclasses.replace(briefing, shared_seed=0, **dict.fromkeys(apart_from)))


def test_the_briefing_tells_the_sizes_and_k_z():
    briefing = briefing_of(coopenv.make(max_cycles=7))
    assert briefing.agents == tuple(f"agent_{v}" for v in range(20))
    assert (briefing.num_arms, briefing.arm_dim, briefing.horizon) == (8, 5, 7)
    us, vs, z = np.array([4, 0, 4]), np.arange(20), briefing.contexts
    assert_allclose(briefing.similarity(us, vs), rbf_kernel(z[us], z, gamma=0.5))


@pytest.mark.parametrize("task", ["hidden-v0", "shifted-v0"])
def test_where_z_is_hidden_only_the_norm_bound_depends_on_the_draw(task):
    env = coopenv.make(task)
    one, other = briefing_of(env, 0), briefing_of(env, 1)
    assert one.contexts is None and one.similarity is None
    assert "context" not in env.reset(seed=0)[0]["agent_0"]
    assert all_it_holds(one, "norm_bound") == all_it_holds(other, "norm_bound")


def test_with_z_given_only_the_norm_bound_depends_on_f():
    env = coopenv.make(contexts=np.arange(20.0))
    one, other = briefing_of(env, 0), briefing_of(env, 1)
    assert one.norm_bound != other.norm_bound
    assert all_it_holds(one, "norm_bound") == all_it_holds(other, "norm_bound")


def test_an_armed_briefing_does_not_tell_which_arm_is_best():
    means = np.array([[0.8, 0.2], [0.2, 0.8], [0.8, 0.2]])
    one, other = (
        briefing_of(coopenv.make(problem=coopenv.ArmedProblem(m))) for m in (means, means[:, ::-1])
    )
    assert all_it_holds(one) == all_it_holds(other)


def test_a_function_briefing_holds_neither_f_nor_hidden_contexts():
    def briefing(F, z):
        problem = coopenv.FunctionProblem(F, contexts=z, arms=np.eye(2), hide_contexts=True)
        return briefing_of(coopenv.make(problem=problem, graph=nx.path_graph(2)))

    one, other = briefing(lambda x, z: x @ z, np.eye(2)), briefing(lambda x, z: 0, np.ones((2, 2)))
    assert all_it_holds(one) == all_it_holds(other)


@pytest.mark.parametrize("task", ["reactions-v0", "geant-v0", "flights-v0"])
def test_a_table_briefing_holds_none_of_the_means(task):
    env = coopenv.make(task)
    held = all_it_holds(briefing_of(env))
    # Round numbers and short fractions are common bytes, so look for the others.
    means = [mean for mean in env.mean_rewards().ravel() if mean != np.float32(mean)]
    assert len(means) > 50 and means[0].tobytes() in pickle.dumps(env)
    assert not any(mean.tobytes() in held for mean in means)


def test_the_shared_seed_follows_the_episode_and_seeds_no_other_stream():
    env = coopenv.make("armed-v0", problem_seed=0)
    series = [briefing_of(env, seed).shared_seed for seed in (0, None, None, 1)]
    assert len({0, 1, coopenv.policy_seed(0), *series}) == 7
    other = coopenv.make("linear-v0", server=True, messaging="packets")
    assert [briefing_of(other, seed).shared_seed for seed in (0, None, None, 1)] == series

    other.reset(seed=0)
    true_means = other.mean_rewards()
    other.reset(seed=series[0])
    assert not np.isin(other.mean_rewards(), true_means).any()


def test_a_policy_cannot_change_the_briefing():
    briefing = briefing_of(coopenv.make("peaks-v0"))
    with pytest.raises(dataclasses.FrozenInstanceError):
        briefing.horizon = 1
    for array in (briefing.contexts, briefing.arm_pool):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 0
