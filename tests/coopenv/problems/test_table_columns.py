"""Columns that would spoil a task: labels of rows, many magnitudes and outliers."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_equal

import coopenv
from coopenv import TableProblem

pytestmark = pytest.mark.filterwarnings("error")

ROW = np.arange(120)
RNG = np.random.default_rng(0)
# Four sites have measured the same 30 arms.
CLEAN = pd.DataFrame({"site": ROW // 30, "x": ROW % 30 / 29, "y": np.sin(ROW % 30 / 5)})
REPEATED = pd.concat([CLEAN, CLEAN], ignore_index=True)
UNIX = RNG.integers(1.6e9, 1.7e9, 240)
RANDOM_IDS = RNG.choice(10**6, 240, replace=False)


def problem(frame=CLEAN, features=None, **options):
    return TableProblem(frame, "site", "y", features, **options)


def facts(problem):
    return problem.draw(nx.path_graph(problem.agents), np.random.default_rng(0)).facts


def played(problem):
    """Returns what agents are told and offered."""
    instance = problem.draw(nx.path_graph(problem.agents), np.random.default_rng(0))
    told = instance.facts
    offered = instance.decision_sets(np.random.default_rng(0))
    return told.action_kernel, told.prior_mean, told.prior_scale, told.noise_scale, *offered


def with_cell(name, value, rows=(3,)):
    return CLEAN.assign(**{name: CLEAN[name].mask(CLEAN.index.isin(rows), value)})


@pytest.mark.parametrize(
    "columns",
    [
        {"stamp": RNG.random(120)},
        {"a": UNIX[:120]},
        {"a": 1000 * UNIX[:120] + 0.5},
        {"a": pd.to_datetime(UNIX[:120], unit="s")},
        {"a": pd.to_datetime(UNIX[:120] % 9, unit="D").strftime("%d %b %Y")},
        {"runID": RANDOM_IDS[:120]},
        {"seed": RANDOM_IDS[:120] % 50},
        {"day": 2024_01_01 + RANDOM_IDS[:120] % 28},
        {"a": 1.7e9 + 600 * (ROW % 30)},
        {"a": 2024_01_31_09_00_00 + RANDOM_IDS[:120] % 60},
        {"plate_no": ROW % 7},
        {"a": RNG.permutation(300)[:120]},
        {"a": [f"{k:x}z" for k in RANDOM_IDS[:120]]},
        {"latitude": 40.5 + ROW // 30},
        {"id": ROW, "created_at": UNIX[:120], "note": [f"n{k // 2}" for k in ROW]},
    ],
    ids=lambda columns: str(next(iter(columns.values()))[1]),
)
def test_a_label_is_left_out_unless_it_is_named(columns):
    table = problem(CLEAN.assign(**columns))
    assert_equal(played(table), played(problem()))
    for name in columns:
        assert f"Left out {name!r}" in table.describe()
    assert problem(CLEAN.assign(**columns), ["x", *columns]).arm_dim > 1


@pytest.mark.parametrize(
    "label",
    [
        {"a": range(240)},
        {"rep": [1] * 120 + [2] * 120},
        {"a": UNIX},
        {"a": [f"{k}z" for k in RANDOM_IDS]},
    ],
)
def test_rows_that_differ_only_in_their_label_are_repeats(label):
    assert_equal(played(problem(REPEATED.assign(**label))), played(problem(REPEATED)))


@pytest.mark.parametrize(
    ("frame", "cause"),
    [
        (
            REPEATED.assign(a=np.repeat(["2024-01-01", "2024-02-01"], 120)),
            "'a' holds time stamps.* such as 'x'.*`time='a'`",
        ),
        (REPEATED.assign(a=RNG.random(240)), "'a' differs from row to row"),
        (CLEAN.assign(a=0.5 + ROW, y=ROW), "'a' differs from row to row"),
        (REPEATED.assign(a=RANDOM_IDS), "'a' differs from row to row.*`features="),
        (REPEATED.assign(x=RNG.random(240), time=RNG.random(240)), "'time' may hold time stamps"),
        (CLEAN.assign(a=2_459_000 + RNG.random(120)), "'a' differs from row to row"),
        (CLEAN.assign(a=np.sort(RANDOM_IDS[:120]), y=ROW), "'a' differs from row to row"),
        (CLEAN.assign(a=np.argsort(RANDOM_IDS[:120].reshape(4, 30)).ravel()), "'a' differs from"),
        (CLEAN.assign(x=ROW % 30, a=RNG.random(120)), "'a' differs from row to row"),
        (CLEAN.assign(x=ROW), "'x' holds ids"),
    ],
)
def test_a_label_that_may_be_part_of_the_arm_is_refused(frame, cause):
    with pytest.raises(ValueError, match=cause):
        problem(frame)


def test_the_ids_of_arms_are_categories():
    ratings = CLEAN.drop(columns="x").assign(movieId=7 + (ROW % 30) ** 2, timestamp=UNIX[:120])
    table = problem(ratings)
    assert_equal(played(table), played(problem(ratings, "movieId", categorical="movieId")))
    assert table.feature_names[:3] == ("movieId=7", "movieId=8", "movieId=11")
    assert "Took 'movieId' for ids" in table.describe()
    assert problem(ratings, "movieId").arm_dim == 1


@pytest.mark.parametrize(
    "columns",
    [
        {"x": RNG.random(120), "area": RNG.integers(50, 500, 120)},
        {"x": RNG.random(120), "kind": RNG.choice(["p", "q"], 120)},
        {"price": CLEAN["y"] + RNG.normal(size=120)},
        {"x": ROW % 6, "time": 10 * (ROW % 5), "hertz": 868e6 + 2e5 * (ROW % 3)},
        {"acid": ROW % 4, "No. of trees": ROW % 7},
    ],
    ids=" ".join,
)
def test_ordinary_features_are_played_as_if_they_were_named(columns):
    frame = CLEAN.assign(**columns)
    names = sorted({"x", *columns}, key=str.lower)
    assert_equal(played(problem(frame)), played(problem(frame, names)))


@pytest.mark.parametrize(
    "grid",
    [np.logspace(-7, 0, 30), np.logspace(-3, 0, 30), 2.0 ** np.arange(15), np.logspace(-4, 0, 3)],
)
def test_a_geometric_grid_is_spread_evenly_unless_it_is_named(grid):
    frame = CLEAN.assign(x=np.resize(grid, 120))
    table = problem(frame)
    assert table.feature_names == ("log(x)",) and "logarithmic scale" in table.describe()
    steps = np.diff(facts(table).arm_pool[:, 0])
    assert_allclose(steps, steps[0], rtol=1e-4)
    for options in ({"features": "x"}, {"scale": False}, {"action_kernel": coopenv.Linear()}):
        assert problem(frame, **options).feature_names == ("x",)


def test_a_small_design_whose_settings_all_differ_is_played():
    frame = {"site": [0] * 4 + [1] * 4, "heat": range(20, 100, 10), "kind": list("pq") * 4}
    assert problem(frame | {"y": ROW[:8] % 3}).feature_names == ("heat", "kind=p", "kind=q")


def test_a_geometric_grid_may_begin_at_zero():
    table = problem(CLEAN.assign(x=np.resize([0, 1e-5, 1e-4, 1e-3, 1e-2, 1e-1], 120)))
    steps = np.diff(facts(table).arm_pool[:, 0])
    assert table.feature_names == ("asinh(x)",) and steps.min() > steps.max() / 3


def test_a_geometric_grid_may_approach_one():
    table = problem(CLEAN.assign(x=np.resize([0.9, 0.99, 0.999, 0.9999], 120)))
    steps = np.diff(facts(table).arm_pool[:, 0])
    assert table.feature_names == ("log(1 - x)",)
    assert_allclose(steps, steps[0], rtol=1e-4)


def test_far_values_of_any_size_leave_the_others_most_of_the_range():
    pool = facts(problem(with_cell("x", 1e30, [3, 9]))).arm_pool[:, 0]
    assert np.ptp(pool[:-1]) > 0.6 * np.ptp(pool)


def test_log_takes_natural_logarithms():
    table = problem(CLEAN.assign(x=10.0 ** (ROW % 30)), log="X", scale=False)
    assert table.feature_names == ("log(x)",)
    assert_allclose(facts(table).arm_pool[:, 0], np.arange(30) * np.log(10), atol=1e-5)


@pytest.mark.parametrize(
    ("name", "cause"),
    [("y", "row 0: .* holds 0, which has no log"), ("kind", "numbers"), ("knid", "no column")],
)
def test_log_needs_a_column_of_positive_numbers(name, cause):
    with pytest.raises(ValueError, match=cause):
        problem(CLEAN.assign(kind="p"), log=[name])


@pytest.mark.parametrize(
    ("name", "value", "rows"),
    [
        ("x", 9999, [3]),
        ("x", -50, [3]),
        ("x", -999, range(3, 120, 3)),
        ("y", -9999, [3, 40, 77]),
        ("y", 999.9, [3, 40, 77]),
        ("y", 4321, [3]),
        ("y", -60, [3]),
        ("y", -500, [3, 40]),
        ("y", -1e30, [3]),
    ],
)
def test_an_outlier_is_refused_until_it_is_skipped_or_kept(name, value, rows):
    frame = with_cell(name, value, rows)
    with pytest.raises(ValueError, match=f"row 3: the column '{name}' holds .*`outliers='skip'`"):
        problem(frame)
    skipped = problem(frame, outliers="skip")
    assert_equal(played(skipped), played(problem(CLEAN.drop(index=rows))))
    assert f"Skipped {len(rows)} of the rows" in skipped.describe()
    assert "Rows: 120" in problem(frame, outliers="keep").describe()


@pytest.mark.parametrize("value", [4, -7, 50])
def test_a_value_that_is_somewhat_far_does_not_squeeze_the_others(value):
    table = problem(with_cell("x", value))
    pool = facts(table).arm_pool[:, 0]
    steps = np.sort(np.diff(pool))
    assert_allclose(steps[:-1], steps[0], rtol=1e-4)
    assert 1 < steps[-1] / steps[0] < 29 and "scale outside 0 to 1" in table.describe()


def test_naming_a_feature_accepts_its_outlier():
    assert facts(problem(with_cell("x", 9999), "x", scale=False)).arm_pool.max() == 9999


@pytest.mark.parametrize(
    ("value", "rows"), [(-1e6, [29, 59, 89, 119]), (60, [3]), (5e3, [3, 4, 5])]
)
def test_outliers_that_are_played_set_neither_the_prior_nor_the_noise(value, rows):
    table, others = problem(with_cell("y", value, rows), num_arms=30), CLEAN["y"].drop(rows)
    _, mean, scale, noise, _, means = played(table)
    assert_allclose([mean, scale, noise], [others.mean(), np.std(others), np.std(others) / 5])
    assert (means == value).sum() == len(rows) and f"Outliers: {len(rows)}" in table.describe()


@pytest.mark.parametrize("hits", [[3], [3, 40, 77, 90]])
def test_rare_hits_among_zeros_are_ordinary_rewards(hits):
    rewards = np.where(np.isin(ROW, hits), 1000 + ROW, 0)
    assert facts(problem(CLEAN.assign(y=rewards))).prior_scale == pytest.approx(rewards.std())


def test_hits_of_most_agents_above_a_noisy_floor_are_ordinary_rewards():
    frame = with_cell("y", 5000, [3, 40, 77])
    assert facts(problem(frame)).prior_scale == pytest.approx(np.std(frame["y"]))


def test_heavy_tails_are_never_refused():
    for seed in range(12):
        rng = np.random.default_rng(seed)
        for rewards in (rng.standard_cauchy(120), -rng.pareto(0.7, 120), rng.lognormal(0, 3, 120)):
            assert "Rows: 120" in problem(CLEAN.assign(y=rewards)).describe()


def test_contexts_are_judged_like_features():
    frame = CLEAN.assign(site=ROW // 10)
    sites = pd.DataFrame({"site": range(12), "height": np.arange(12) % 5})
    labelled = sites.assign(station_id=RANDOM_IDS[:12], name=list("abcdefghijkl"))
    table = problem(frame, contexts=labelled)
    assert_equal(facts(table).contexts, facts(problem(frame, contexts=sites)).contexts)
    assert "Left out 'station_id'" in table.describe()
    assert "'log(size)'" in problem(frame, contexts=sites.assign(size=3.0 ** ROW[:12])).describe()
    sites.loc[4, "height"] = -9999
    with pytest.raises(ValueError, match="contexts, row 4: the column 'height' holds -9999"):
        problem(frame, contexts=sites)
    assert problem(frame, contexts=sites, context_features="height").num_arms == 8
