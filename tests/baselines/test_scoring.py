import numpy as np
import pytest
from numpy.testing import assert_allclose

from baselines import scoring
from baselines.gp.model import ridge_for


def test_the_ridge_is_the_noise_variance_in_prior_units_with_a_floor():
    assert ridge_for(5.0, 20.0) == 1 / 16
    assert ridge_for(0.0, 20.0) == 1e-6


def test_ucb_by_hand_with_a_variance_rounded_below_zero():
    scores = scoring.ucb_scores(np.array([1.0, 2.0]), np.array([0.25, -1e-17]), beta=3.0)
    assert scores.tolist() == [2.5, 2.0]


def test_ties_split_the_unit_interval_evenly():
    scores = np.array([1.0, 1.0 - 1e-8, 1.0 - 1e-10, -np.inf, 1.0])
    uniform = np.array([0.0, 0.33, 0.34, 0.66, 0.67, 1 - 1e-16])
    assert scoring.best_arm(np.tile(scores, (6, 1)), uniform).tolist() == [0, 0, 2, 2, 4, 4]


@pytest.mark.parametrize("unit", [1e-300, 1e-12, -1e-12, 1.0, 1e12])
def test_the_highest_score_wins_in_any_unit(unit):
    scores = np.array([unit, unit + abs(unit) / 1000, unit - abs(unit), -1e20])
    assert scoring.best_arm(np.tile(scores, (3, 1)), np.array([0, 0.5, 0.99])).tolist() == [1, 1, 1]


def test_a_given_tie_is_absolute():
    assert scoring.best_arm(np.array([1e-12, 2e-12]), 0.0, tie=1e-9) == 0


def test_thompson_draws_have_the_joint_covariance_even_when_it_is_singular():
    covariance = np.array([[1.0, 1.0, -0.5], [1.0, 1.0, -0.5], [-0.5, -0.5, 2.0]])
    # The unit vectors' outer products sum to I, as a standard normal's do in expectation.
    draws = scoring.joint_draws(covariance, np.eye(3))
    assert_allclose(draws.T @ draws, covariance, atol=1e-7)
