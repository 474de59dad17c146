"""The two solvers against scikit-learn, SciPy, hand arithmetic and hard inputs."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import solve_triangular
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF

import coopenv
from baselines import Samples
from baselines.gp.features import Nystrom, OffPool, ProductFeatures
from baselines.gp.samples import find_rows, repeats
from baselines.gp.solvers import Cholesky, GrowingFactor, Regression, WeightSpace
from tests.baselines.drawn import prior_of

BOTH = pytest.mark.parametrize("kind", [Cholesky, WeightSpace])


@pytest.fixture(autouse=True)
def _always_look_up(monkeypatch):
    monkeypatch.setattr("baselines.gp.solvers._WORTH_LOOKING_UP", 0)


def solver_for(kind, prior, pool):
    if kind is Cholesky:
        return Cholesky(prior, pool.shape[1])
    features = ProductFeatures(prior, Nystrom.on_pool(prior.kernel, pool, None), None)
    return WeightSpace(prior, features, features.size)


def one_each(x, y, round=0):
    """A sample of each sender."""
    return Samples(x, y, np.arange(len(y)), np.full(len(y), round), np.ones(len(y)))


def asked(arms, agent, round=0):
    return Samples.at(arms[None], np.array([agent]), round)


@BOTH
def test_one_observation_shrinks_towards_the_prior(kind):
    # k(x, x) = 1 and ridge = 1/4, so mean = 5 / (5/4), variance = 1 - 4/5 and det = 1 + 4.
    x = np.zeros((1, 2))
    solver = solver_for(kind, prior_of(np.ones((1, 1)), 0.25), x)
    assert_allclose(solver.update(one_each(x, np.array([5.0])), asked(x, 0)), [[4.0], [0.2]])
    assert_allclose([solver.log_det(), solver.data_fit()], [np.log(5), 20])


@BOTH
def test_it_agrees_with_scikit_learn_as_arms_and_samples_come_again(kind):
    # A product of two RBF kernels is one RBF kernel on (x, z).
    rng = np.random.default_rng(0)
    pool, z = rng.normal(size=(30, 3)), rng.normal(size=(5, 2))
    solver = solver_for(kind, prior_of(RBF(2.0)(z)), pool)
    x, y = pool[rng.integers(30, size=(60, 5))], rng.normal(size=(60, 5))
    for t in range(60):
        arms = pool[rng.permutation(30)[:12]]
        mean, variance = solver.update(one_each(x[t], y[t], t), asked(arms, 2, t + 1))
        if t in (0, 1, 25, 26, 59):
            process = GaussianProcessRegressor(RBF([1, 1, 1, 2, 2]), alpha=0.04, optimizer=None)
            inputs = np.hstack([x[: t + 1].reshape(-1, 3), np.tile(z, (t + 1, 1))])
            process.fit(inputs, y[: t + 1].ravel())
            expected = process.predict(np.hstack([arms, np.tile(z[2], (12, 1))]), return_cov=True)
            assert_allclose(mean, expected[0], atol=1e-8, rtol=0)
            assert_allclose(variance, expected[1].diagonal(), atol=1e-8, rtol=0)
            assert_allclose(solver.covariance(slice(3), slice(None)), expected[1][:3], atol=1e-8)
            assert_allclose(solver.log_det(), np.log(np.diag(process.L_) ** 2 / 0.04).sum())


@pytest.mark.parametrize(("kind", "forget"), [(Cholesky, 0), (WeightSpace, 0), (Cholesky, 0.1)])
def test_levels_time_and_each_senders_noise_agree_with_the_formula(kind, forget):
    rng = np.random.default_rng(3)
    pool, K_z = rng.normal(size=(9, 2)), RBF(2.0)(rng.normal(size=(3, 1)))
    ridge, level = np.array([0.01, 0.1, 1]), np.eye(3) + 0.5
    solver = solver_for(kind, prior_of(K_z, ridge, intercepts=level, forget=forget), pool)
    x, y = pool[rng.integers(9, size=(50, 3))], rng.normal(size=(50, 3))
    for t in range(50):
        mean, variance = solver.update(one_each(x[t], y[t], t), asked(pool, 1, t + 1))

    t, u = np.divmod(np.arange(150), 3)
    points, ts, us = np.vstack([x[t, u], pool]), np.append(t, [50] * 9), np.append(u, [1] * 9)
    K = K_z[np.ix_(us, us)] * RBF(1.0)(points) * (1 - forget) ** (abs(ts[:, None] - ts) / 2)
    K += level[np.ix_(us, us)]
    weights = np.linalg.solve(K[:150, :150] + np.diag(ridge[u]), K[:150, 150:])
    assert_allclose(mean, y[t, u] @ weights, atol=1e-9)
    assert_allclose(variance, np.diag(K[150:, 150:] - K[150:, :150] @ weights), atol=1e-9)


def test_a_kernel_that_turns_out_not_to_be_psd_is_named():
    prior = prior_of(np.ones((2, 2)), 0.01, lambda A, B: 1 + np.abs(A - B.T))
    x = np.array([[0.0], [5.0]])
    with pytest.raises(ValueError, match="not positive semi-definite"):
        Cholesky(prior, 1).update(one_each(x, np.zeros(2)), asked(x, 0))


def test_features_on_a_smooth_pool_are_exact_there_and_refuse_an_arm_far_off():
    pool = np.linspace(0, 1, 200)[:, None]
    features = Nystrom.on_pool(coopenv.RBF(0.3), pool, None)
    psi, _ = features(pool)
    assert psi.shape[1] < 20
    assert_allclose(psi @ psi.T, RBF(0.3)(pool), atol=1e-12, rtol=0)
    with pytest.raises(OffPool):
        features(np.array([[1.2]]))


def test_the_factor_and_its_copy_grow_across_panels():
    rng = np.random.default_rng(1)
    L, rows = np.tril(rng.normal(size=(400, 400))) + 30 * np.eye(400), rng.normal(size=(9, 400))
    factor = GrowingFactor()
    for start, stop in (0, 50), (50, 128), (128, 390):
        factor.append(L[start:stop, :stop])
    twin = factor.copy()
    factor.append(L[390:])
    twin.append(2 * L[390:])
    expected = solve_triangular(L, rows.T, lower=True).T
    factor.solve_in_place(rows)
    assert_allclose(rows, expected, atol=1e-13)


@pytest.mark.parametrize("rows", [1, 3, 70, "sums"])
def test_a_regression_solves_the_normal_equations_though_rows_repeat_and_noise_is_small(rows):
    rng = np.random.default_rng(0)
    arms = rng.normal(size=(60, 40)) / np.sqrt(40)
    phi = 100 * arms[rng.integers(30, size=(2, 420))]
    y = phi @ rng.normal(size=40) + rng.normal(size=(2, 420))
    regression = Regression(2, 40)
    if rows == "sums":
        regression.add_sums(phi.mT @ phi, (y[:, None] @ phi)[:, 0])
    else:
        for start in range(0, 420, rows):
            regression.add(phi[:, start : start + rows], y[:, start : start + rows])

    A = np.eye(40) + phi[1].T @ phi[1]
    mean, V = regression.predict(np.array([arms, arms]))
    rounding = len(A) * np.linalg.cond(A) * np.finfo(float).eps  # The reference's too.
    assert_allclose(mean[1], arms @ np.linalg.solve(A, y[1] @ phi[1]), atol=rounding, rtol=0)
    assert_allclose(V[1] @ V[1].T, arms @ np.linalg.solve(A, arms.T), atol=rounding, rtol=0)
    assert_allclose(regression.log_det()[1], np.linalg.slogdet(A)[1])


def test_a_huge_row_leaves_the_direction_across_it_at_its_prior_variance():
    regression = Regression(1, 2)
    regression.add(np.array([[[1e9, 1e9]]]), np.zeros((1, 1)))
    _, V = regression.predict(np.array([[[0.5**0.5, -(0.5**0.5)]]]))
    assert (V**2).sum() == pytest.approx(1, abs=1e-6)


def test_rows_are_equal_only_if_every_number_is():
    rows = np.array([[1e9, 0.0], [1e9, 1e-30], [1e9, -0.0], [2.0, 1.0], [1e9, 1e-30]])
    assert [part.tolist() for part in repeats(rows)] == [[0, 1, 3], [0, 1, 0, 2, 1], [2, 2, 1]]
    assert find_rows(rows[1:3], rows).tolist() == [1, 0, 1, -1, 0]
