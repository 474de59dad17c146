"""The mechanisms against hand arithmetic, and that no raw reward gets out."""

import math
from types import SimpleNamespace

import networkx as nx
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_equal
from scipy import stats

import coopenv
from coopenv.network.privacy import RandomisedResponse


def rewards(problem, rounds=500, **options):
    """Returns the briefing, and the rewards of 20 agents that always play arm 0."""
    env = coopenv.make(problem=problem, gamma=0, max_cycles=rounds, **options)
    env.reset_stacked(seed=0)
    y = [env.step_stacked(np.zeros(20, dtype=int))[1] for _ in range(rounds)]
    return env.briefing, np.ravel(y)


@pytest.mark.parametrize("odds", [1.5, 3, 9])
def test_randomised_response_has_exactly_the_odds_and_is_unbiased(odds):
    # Evenly spaced uniforms in place of random ones turn a frequency into the exact probability.
    grid = SimpleNamespace(random=lambda n: (np.arange(n) + 0.5) / n)
    respond = RandomisedResponse(math.log(odds))
    of_zero, of_one = respond(np.zeros(1000), grid), respond(np.ones(1000), grid)
    assert set(of_zero) == set(of_one)
    assert sorted(set(of_one)) == pytest.approx([-1 / (odds - 1), odds / (odds - 1)])
    assert np.sum(of_one > 0) == odds * np.sum(of_zero > 0)
    assert np.sum(of_zero < 0) == odds * np.sum(of_one < 0)
    assert (of_zero.mean(), of_one.mean()) == pytest.approx((0, 1))
    assert of_zero.std() == pytest.approx(respond.noise_scale) == of_one.std()


@pytest.mark.parametrize(
    "problem",
    [
        coopenv.ArmedProblem([0.3]),
        coopenv.FunctionProblem(
            lambda x, z: 0.3, arms=[[0.0]], contexts=np.zeros(20), noise="bernoulli"
        ),
    ],
)
def test_bernoulli_rewards_get_randomised_response(problem):
    # At odds of 3 the reports are -1/2 and 3/2, so their sub-Gaussian scale is 1.
    briefing, y = rewards(problem, privacy=math.log(3))
    assert_allclose(np.unique(y), [-0.5, 1.5])
    assert y.mean() == pytest.approx(0.3, abs=0.04)
    assert (briefing.noise_scale, briefing.clip) == (pytest.approx(1), None)


@pytest.mark.parametrize(
    ("mean", "clip", "centre", "scale"),
    [(1.5, None, 1.5, 4), (9.0, None, 5, 4), (-9.0, None, -3, 4), (1.5, (0, 1), 1, 0.5)],
)
def test_other_rewards_are_clipped_and_get_laplace_noise(mean, clip, centre, scale):
    # By default the range is 1 +- 2 * 2, which is 8 wide; epsilon is 2.
    problem = coopenv.ArmedProblem([mean], 0.0, prior_mean=1, prior_scale=2, noise_scale=0.3)
    briefing, y = rewards(problem, privacy=2, clip=clip)
    assert stats.kstest(y, stats.laplace(centre, scale).cdf).statistic < 0.02
    assert briefing.noise_scale == pytest.approx(math.sqrt(0.3**2 + 2 * scale**2))
    assert briefing.clip == (clip or (-3, 5))


def all_that_is_shown(means, **options):
    problem = coopenv.ArmedProblem(means, 0.0, prior_mean=0, prior_scale=1, norm_bound=99)
    env = coopenv.make(problem=problem, graph=nx.path_graph(4), max_cycles=6, **options)
    shown = [env.reset(seed=0)[0]]
    for t in range(6):
        shown += [*env.step(dict.fromkeys(env.agents, t % 2))[:4], env.state()]
    return [*shown, env.episode.rewards]


def test_what_is_shown_depends_on_a_raw_reward_only_through_the_mechanism():
    # Clipping makes these rewards equal, so any other way out would tell the two problems apart.
    def spy(deliveries, rng):
        assert not np.isin(deliveries.y, [5, 7, -5, -7]).any()

    options = {"privacy": 1, "channel": spy, "jitter": 1, "liars": 1, "activity": 0.8}
    assert_equal(all_that_is_shown([5, -5], **options), all_that_is_shown([7, -7], **options))
    with pytest.raises(AssertionError):
        assert_equal(all_that_is_shown([5, -5]), all_that_is_shown([7, -7]))


def test_a_reward_is_randomised_once_so_that_copies_cannot_be_averaged():
    env = coopenv.make("identical-v0", privacy=1)
    raw = coopenv.make("identical-v0")
    env.reset(seed=0), raw.reset(seed=0)
    observations, told, *_ = env.step(actions := dict.fromkeys(env.agents, 0))
    true = np.float32(list(raw.step(actions)[1].values()))
    for seen in observations.values():
        assert_equal(seen["msg_y"], np.float32(list(told.values()))[seen["msg_sender"]])
        assert not any(np.isin(true, array).any() for array in seen.values())
    assert_equal(env.episode.regret, raw.episode.regret)


def test_a_huge_epsilon_leaves_bits_as_they_are():
    problem = coopenv.ArmedProblem([0.5])
    assert_equal(rewards(problem, 5, privacy=1e6)[1], rewards(problem, 5)[1])
