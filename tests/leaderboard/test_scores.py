import numpy as np
import pytest
from scipy import stats

from leaderboard.ranking import scores
from leaderboard.ranking.standings import standings
from leaderboard.ranking.suite import FRONTIER_V1, STANDARD

TASK = ["clusters-v0"]


def ranked(entries, tasks=TASK, suite=STANDARD):
    return standings(suite, entries, tasks).query("board == 'overall'").set_index("name")


def test_an_interval_is_students():
    # s = 1 and n = 3, and the 97.5% point of t with 2 degrees of freedom is 4.303.
    estimate = scores.estimate([1, 2, 3])
    assert (estimate.mean, estimate.margin) == pytest.approx((2, 4.303 / 3**0.5), rel=1e-3)
    assert scores.estimate([5]) == scores.Estimate(5, None)


def test_a_score_is_a_ratio_of_means_and_a_shared_seed_effect_cancels(make_entry):
    entries = [
        make_entry("random", [100, 300]),
        make_entry("a", [25, 75]),
        make_entry("b", [70, 90]),
    ]
    board = ranked(entries)
    assert board.score.to_dict() == pytest.approx({"a": 0.75, "b": 1 - 80 / 200, "random": 0})
    assert list(board.score_margin[["a", "random"]]) == pytest.approx([0, 0])


def test_a_scores_interval_covers_the_truth_95_times_in_100():
    rng = np.random.default_rng(0)
    covered = []
    for _ in range(1000):
        random = rng.normal(100, 20, size=20)
        ratio = scores.estimate(scores.paired_ratios(0.2 * random + rng.normal(10, 4, 20), random))
        covered.append(abs(ratio.mean - 0.3) <= ratio.margin)
    assert np.mean(covered) == pytest.approx(0.95, abs=0.02)


def test_comparison_is_the_paired_t_test():
    rng = np.random.default_rng(1)
    pairs = [(a := rng.normal(0, 5, 8), a + rng.normal(0.8, 1, 8)) for _ in range(50)]
    verdicts = [scores.compare(b, a) for a, b in pairs]
    assert verdicts == [int(stats.ttest_rel(b, a).pvalue < 0.05) for a, b in pairs]
    assert set(verdicts) == {0, 1}


def test_close_entries_tie_and_a_steady_small_lead_does_not(make_entry):
    base, wobble = np.linspace(100, 500, 20), np.tile([5, -4], 10)
    entries = [
        make_entry("random", np.full(20, 1000)),
        make_entry("lead", base - 9),
        make_entry("a", base),
        make_entry("b", base + wobble),
        make_entry("oracle", base / 2, local=False),
    ]
    board = ranked(entries)
    assert board["rank"].dropna().to_dict() == {"lead": 1, "a": 2, "b": 2, "random": 4}
    assert board.worst_rank.dropna().to_dict() == {"lead": 1, "a": 3, "b": 3, "random": 4}
    assert board.tied_with["a"] == ["b"]


def test_a_ranking_uses_the_seeds_that_all_share(make_entry):
    entries = [make_entry("random", [100, 900]), make_entry("a", [50])]
    row = ranked(entries).loc["a"]
    assert row.score == 0.5 and np.isnan(row.score_margin)


def test_an_entry_is_ranked_only_where_it_ran_every_task(make_entry):
    some = ["opposites-v0", "armed-v0", "peaks-v0"]
    entries = [make_entry("random", [10, 20]), make_entry("counts", [1, 2], tasks=some)]
    assert list(standings(STANDARD, entries).query("name == 'counts'").board) == ["K-armed", *some]


def test_a_track_is_the_mean_of_its_tasks_scores(make_entry):
    first, second = STANDARD.tracks["K-armed"]

    def entry(name, one, two):
        tasks = make_entry(name, one, [first]).tasks | make_entry(name, two, [second]).tasks
        return make_entry(name, one).model_copy(update={"tasks": tasks})

    board = ranked([entry("random", [10], [1000]), entry("a", [5], [100])], [first, second])
    assert board.score["a"] == pytest.approx((0.5 + 0.9) / 2)


def test_the_frontier_score_is_one_less_the_geometric_mean_of_the_ratios():
    regret, alone = np.array([[1.0, 3], [10, 30]]), np.array([[16.0, 16], [5, 15]])
    assert FRONTIER_V1.score(regret, alone).mean() == pytest.approx(1 - (1 / 8 * 2) ** 0.5)
    assert FRONTIER_V1.score(3 * alone, alone) == pytest.approx([-2, -2])
    assert list(FRONTIER_V1.score(alone, alone)) == [0, 0]


def test_a_regret_of_zero_counts_as_a_thousandth_and_the_other_tasks_still_count():
    regret, alone = np.array([[0.0, 0], [30, 50]]), np.array([[1.0, 2], [4, 4]])
    values = FRONTIER_V1.score(regret, alone)
    assert values.mean() == pytest.approx(1 - (0.001 * 10) ** 0.5)
    assert values[0] > values[1]


def simulated(rng, ratios):
    """Regrets (policies, tasks, 10 seeds), skewed, in any units, and alike within a seed."""
    policies, tasks = np.shape(ratios)
    luck = rng.lognormal(0, 0.3, (tasks, 10)) * rng.lognormal(0, 0.2, 10)
    units = np.logspace(0, 4, tasks)[:, None]
    return np.array(ratios)[..., None] * units * luck * rng.gamma(10, 0.1, (policies, tasks, 10))


@pytest.mark.parametrize("tasks", [1, 2, 10])
def test_frontier_intervals_cover_95_times_in_100_and_equals_tie_as_often(tasks):
    rng, ratios = np.random.default_rng(tasks), np.linspace(0.2, 1.7, tasks)
    truth, covered, tied = 1 - stats.gmean(ratios), [], []
    for _ in range(600):
        alone, *both = simulated(rng, [np.ones(tasks), ratios, ratios[::-1]])
        a, b = (scores.aggregate(scores.geometric_score, regret, alone) for regret in both)
        covered.append(abs(a.mean - truth) <= a.margin)
        tied.append((a - b).verdict == "tie")
    assert min(np.mean(covered), np.mean(tied)) >= 0.93
    # Over several tasks the margin is the larger of two estimates, so it errs on the safe side.
    assert max(np.mean(covered), np.mean(tied)) <= (0.97 if tasks == 1 else 0.985)


def test_the_yardstick_is_at_beta_1_whatever_kernel_ucb_is_tuned_to(frontier_entry):
    tuned = frontier_entry("kernel-ucb", [8, 16], parameters={"beta": 0.5})
    board = ranked([tuned, frontier_entry("alone", [10, 20])], None, FRONTIER_V1)
    assert list(board.score) == pytest.approx([0.2, 0])
    with pytest.raises(ValueError, match=r"bench 'kernel-ucb\(beta=1.0\)' --suite frontier-v1"):
        standings(FRONTIER_V1, [tuned])


@pytest.mark.parametrize("regret", [[0, 0], [3, -5]])
def test_a_yardstick_without_regret_is_refused(regret, frontier_entry):
    with pytest.raises(ValueError, match="has no regret on subspace-v0"):
        standings(FRONTIER_V1, [frontier_entry("alone", regret)])


# On three seeds, one task's good luck is the other's bad luck. Each has s = 10.
CANCELLING = np.array([[40.0, 50, 60], [60, 50, 40]])
STEADY = np.full((2, 3), 100.0)


@pytest.mark.parametrize("score", [scores.arithmetic_score, scores.geometric_score])
def test_luck_that_cancels_between_tasks_does_not_narrow_an_interval(score):
    # Each task's ratio has the margin 4.303 * 0.1 / sqrt(3), and counts by half.
    expected = np.hypot(0.5, 0.5) * 4.303 * 0.1 / 3**0.5
    lucky = scores.aggregate(score, CANCELLING, STEADY)
    assert lucky.by_seed == pytest.approx([0.5, 0.5, 0.5])
    assert lucky.margin == pytest.approx(expected, rel=1e-3)
    assert scores.share(CANCELLING, STEADY).margin == pytest.approx(expected, rel=1e-3)
    assert scores.total(CANCELLING).margin == pytest.approx(200 * expected, rel=1e-3)
    assert (lucky - scores.aggregate(score, 0.45 * STEADY, STEADY)).verdict == "tie"
    assert (lucky - scores.aggregate(score, 0.2 * STEADY, STEADY)).verdict == "behind"


def test_luck_that_tasks_share_widens_an_interval():
    alike = scores.aggregate(scores.arithmetic_score, CANCELLING[[0, 0]], STEADY)
    assert alike.margin == pytest.approx(4.303 * 0.1 / 3**0.5, rel=1e-3)


def test_luck_that_two_entries_share_still_cancels_in_their_difference():
    a, b = (scores.aggregate(scores.arithmetic_score, CANCELLING + x, STEADY) for x in (0, 1))
    assert ((a - b).margin, (a - b).verdict) == (pytest.approx(0), "ahead")


def test_an_overall_share_is_no_surer_than_its_tasks_shares():
    rng = np.random.default_rng(2)
    for _ in range(100):
        alone, regret = rng.gamma(10, 1, (2, 4, 3))
        tasks = [
            scores.estimate(scores.paired_ratios(*pair)) for pair in np.stack([regret, alone], 1)
        ]
        overall = scores.share(regret, alone)
        implied = np.linalg.norm([task.margin / task.mean for task in tasks]) / 4
        assert overall.margin / overall.mean >= implied * (1 - 1e-9)


def test_a_users_score_gets_the_same_floor_and_may_divide_by_a_spread():
    summed = scores.aggregate(lambda r, b: (b - r).sum(axis=0), CANCELLING, STEADY)
    assert summed.margin == pytest.approx(2**0.5 * 4.303 * 10 / 3**0.5, rel=1e-3)

    def effect_size(regret, yardstick):
        return ((yardstick - regret) / yardstick.std(axis=1, keepdims=True)).mean(axis=0)

    assert np.isfinite(scores.aggregate(effect_size, STEADY, CANCELLING).margin)
