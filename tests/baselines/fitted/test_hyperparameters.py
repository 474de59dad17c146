from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import multivariate_normal
from sklearn import gaussian_process as gp

import coopenv
from baselines import Samples
from baselines.fitted import hyperparameters, optimiser
from baselines.fitted.fit import Fit
from baselines.fitted.hyperparameters import (
    Drift,
    Intercepts,
    LengthScales,
    Noise,
    Nugget,
    OutputScales,
    Sharing,
)
from baselines.fitted.kernels import Mahalanobis
from baselines.fitted.optimiser import Family, Point, maximise
from baselines.fitted.selection import change_point
from tests.baselines.drawn import TOLD, TWO_GROUPS, covariance, drawn, prior_of


@pytest.fixture(autouse=True)
def fits_converge(monkeypatch):
    monkeypatch.setattr(optimiser, "_STEPS", 100)


def every_part(kernel=TOLD.kernel, *more):
    rest = [Noise(TOLD, binary=False), Intercepts(0.1), Drift(), Sharing(), OutputScales(8)]
    return [LengthScales(kernel, 3), *more, *rest]


def dense(prior, rows):
    return multivariate_normal(cov=covariance(prior, rows)).logpdf(rows.y)


def fitted(rows, parts=None, told=TOLD):
    family = Family(told, parts or every_part())
    point = maximise(Point(family, rows, np.zeros(len(family.sd))))
    return point.fit.prior, point.theta


@pytest.mark.parametrize(
    "kernel", [coopenv.RBF(0.8), *(coopenv.Matern(1.3, nu) for nu in (0.5, 1.5, 2.5))], ids=str
)
def test_the_value_is_scipys_and_the_gradient_is_that_of_finite_differences(kernel):
    rng, parts = np.random.default_rng(0), every_part(kernel, Nugget())
    told = replace(TOLD, kernel=kernel, forget=0.03, similarity=TWO_GROUPS + np.diag(rng.random(8)))
    told = told.replace(change_points=[3])
    rows = replace(drawn(TOLD, rounds=5), weight=rng.integers(1, 4, 40))
    rows.x[20:30] = rows.x[:10]  # Repeats show the nugget.
    family = Family(told, parts)
    theta = rng.uniform(0.05, 0.5, len(family.sd))
    point = Point(family, rows, theta)

    def at(theta):
        return dense(family.prior(theta), rows) - np.sum((theta / family.sd) ** 2) / 2

    assert_allclose(point.log_posterior, at(theta))
    differences = [(at(theta + h) - at(theta - h)) / 2e-5 for h in 1e-5 * np.eye(len(theta))]
    gradient, _ = point.gradient_and_curvature
    assert_allclose(gradient / family.sd, differences, rtol=1e-5, atol=1e-6)


def test_under_a_flat_prior_the_fitted_values_are_scikit_learns(monkeypatch):
    told = prior_of(np.ones((1, 1)))
    kernel = coopenv.RBF(np.array([0.5, 1.0, 2.0]))
    rows = drawn(
        replace(told, kernel=kernel, similarity=np.full((1, 1), 2), noise_variance=0.1), rounds=80
    )
    monkeypatch.setattr(optimiser, "_LEAST_GAIN", 1e-10)
    monkeypatch.setattr(hyperparameters, "_METRIC_DIM", 0)
    parts = [LengthScales(told.kernel, 3), Noise(told, binary=False), OutputScales(1)]
    for part in parts:
        part.blocks = [block._replace(sd=1e3) for block in part.blocks]
    family = Family(told, parts)
    start = np.full(len(family.sd), 1e-9)  # Every block is free already.
    ours = maximise(Point(family, rows, start)).fit.prior

    theirs = 1.0 * gp.kernels.RBF([1.0] * 3) + gp.kernels.WhiteKernel(0.04)
    theirs = gp.GaussianProcessRegressor(theirs, alpha=0).fit(rows.x, rows.y).kernel_
    found = [ours.similarity[0, 0], *ours.kernel.lengthscale, ours.noise_variance[0]]
    assert_allclose(found, np.exp(theirs.theta), rtol=2e-3)


def test_a_right_briefing_is_seldom_left():
    assert sum(fitted(drawn(TOLD, seed=seed))[1].any() for seed in range(12)) <= 1


@pytest.mark.parametrize(
    ("truth", "read", "low", "high"),
    [
        ({"noise_variance": 0.5}, lambda p: p.noise_variance[0], 0.35, 0.7),
        ({"noise_variance": 0.005}, lambda p: p.noise_variance[0], 0.003, 0.012),
        ({"forget": 0.05}, lambda p: p.forget, 0.02, 0.1),
        ({"intercepts": 2 * np.eye(8)}, lambda p: p.intercepts[0, 0], 0.7, 5),
        ({"similarity": 25 * TWO_GROUPS}, lambda p: p.similarity[0, 0], 12, 50),
        ({"similarity": np.eye(8)}, lambda p: p.similarity[0, 1] / p.similarity[0, 0], 0, 0.3),
        (
            {"kernel": coopenv.RBF(np.array([0.3, 30, 30]))},
            lambda p: min(p.kernel.lengthscale[1:]) / p.kernel.lengthscale[0],
            8,
            np.inf,
        ),
    ],
    ids=["noisy", "quiet", "drift", "levels", "scale", "unrelated", "relevance"],
)
def test_what_the_briefing_has_wrong_is_found(truth, read, low, high):
    assert low < read(fitted(drawn(replace(TOLD, **truth)))[0]) < high


def test_a_noisy_sender_is_found():
    noise = fitted(drawn(TOLD.replace(noise_variance=[0.04] * 7 + [4.0])))[0].noise_variance
    assert noise[7] > 1.5 and noise[:7].max() < 0.12


def test_a_direction_that_is_no_axis_is_found():
    direction = np.array([[1.0], [1.0], [-1.0]])
    kernel = fitted(drawn(TOLD.replace(kernel=Mahalanobis(TOLD.kernel, direction))))[0].kernel
    lengths, axes = np.linalg.eigh(kernel.transform @ kernel.transform.T)
    assert lengths[1] < lengths[2] / 30 and abs(axes[:, 2] @ direction) > 0.98 * np.sqrt(3)


def test_the_noise_of_two_valued_rewards_is_raised_but_never_lowered():
    rows = replace(drawn(TOLD), y=np.where(np.arange(160) % 23 == 0, -1.0, 1.0))
    for noise, expected in (1.0, lambda r: r == 1.0), (0.01, lambda r: r > 0.1):
        told = TOLD.replace(noise_variance=noise)
        found = fitted(rows, [Noise(told, binary=True)], told)[0]
        assert expected(found.noise_variance[0])


def test_a_change_point_is_dated_and_its_gain_is_the_dense_one():
    rows = drawn(split := TOLD.replace(change_points=[13]))
    round, gain = change_point(Fit(rows, TOLD))
    assert round == 13
    assert_allclose(gain, dense(split, rows) - dense(TOLD, rows))
    assert change_point(Fit(drawn(TOLD), TOLD))[1] < 0


def test_merged_repeats_give_the_same_posterior_and_keep_old_and_new_apart():
    rng, n = np.random.default_rng(0), 1600
    round, slot = np.divmod(np.arange(n), 8)
    x, y = np.eye(3)[rng.integers(3, size=n)], rng.standard_normal(n)
    rows = Samples(x, y, slot, round, np.ones(n))
    merged = rows.merged()
    assert len(merged) < 160 and (np.diff(merged.round) >= 0).all() and merged.round[-1] > 196
    for u, arm in np.ndindex(8, 3):
        mine, all_mine = (
            (merged.sender == u) & (merged.x[:, arm] > 0),
            (slot == u) & (x[:, arm] > 0),
        )
        assert merged.weight[mine].sum() == all_mine.sum()
        assert_allclose(merged.weight[mine] @ merged.y[mine], y[all_mine].sum())


def test_thinning_keeps_distinct_rows_and_both_ends():
    rows = drawn(TOLD, rounds=40)
    thin = rows.thinned(100)
    assert len(set(thin.y)) == 100
    assert (thin.y[:4] == rows.y[:4]).all() and (thin.y[-4:] == rows.y[-4:]).all()
