"""Under privacy, nothing that agents are told may be computed from a user's rewards."""

import numpy as np
import pytest
from numpy.testing import assert_equal

import coopenv

MEANS = np.tile(np.random.default_rng(0).random(6), (3, 1))
ONE_CHANGED = np.where(np.arange(18).reshape(3, 6) == 7, 0.01, MEANS)


def table(means, **options):
    rows = {"site": np.repeat([0, 1, 2], 6), "x": np.tile(range(6), 3), "y": means.ravel()}
    return coopenv.TableProblem(rows, "site", "y", **options)


def table_with_repeats(means, **options):
    rows = {"site": np.repeat([0, 1, 2], 6), "x": np.tile(range(2), 9), "y": means.ravel()}
    return coopenv.TableProblem(rows, "site", "y", **options)


def armed(means, noise=0.1, **options):
    return coopenv.ArmedProblem(means, noise, **options)


def told(env):
    env.reset(seed=0)
    names = ["prior_mean", "prior_scale", "noise_scale", "norm_bound", "clip", "contexts"]
    return {name: getattr(env.briefing, name) for name in names}


@pytest.mark.parametrize("problem", [table, table_with_repeats, armed])
@pytest.mark.parametrize(
    ("options", "clip", "prior"),
    [
        ({}, (-1, 3), (1, 1)),
        ({"prior_mean": 0.4}, (-1, 3), (0.4, 1)),
        ({"prior_mean": 0.4, "prior_scale": 2}, None, (0.4, 2)),
        ({"noise": "bernoulli"}, None, (0.5, 0.5)),
    ],
)
def test_the_briefing_is_the_same_whatever_one_reward_is(problem, options, clip, prior):
    one, other = (
        told(coopenv.make(problem=problem(means, **options), privacy=1, clip=clip))
        for means in (MEANS, ONE_CHANGED)
    )
    assert_equal(one, other)
    assert (one["prior_mean"], one["prior_scale"]) == prior


@pytest.mark.parametrize("problem", [table, armed])
@pytest.mark.parametrize("options", [{}, {"prior_mean": 0.5}, {"prior_scale": 1, "noise": 1}])
def test_without_a_public_prior_privacy_is_refused(problem, options):
    with pytest.raises(ValueError, match=r"public prior.*`clip=\(low, high\)`"):
        coopenv.make(problem=problem(MEANS, **options), privacy=1)


def test_the_account_has_the_noise_that_is_played_and_the_problem_is_left_as_it_was():
    problem = table(MEANS)
    env = coopenv.make(problem=problem, privacy=1, clip=(0, 2))
    assert "deviation 0.1, a fifth of the public prior's" in env.problem.describe()
    assert told(coopenv.make(problem=problem))["prior_mean"] == pytest.approx(MEANS.mean())


def test_a_built_in_tasks_data_is_public_but_not_means_that_replace_it():
    assert told(coopenv.make("private-v0"))["norm_bound"] == pytest.approx(np.sqrt(3.3))
    assert told(coopenv.make("private-v0", means=MEANS[0]))["norm_bound"] is None
