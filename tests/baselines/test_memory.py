"""What is refused for want of memory, and what `features=N` does about it."""

import gc
import weakref

import networkx as nx
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import baselines
import coopenv
from tests.baselines.reference import GRAPH, arms_played


def briefing_for(policy, task, **options):
    env = coopenv.make_for(policy, task, **options)
    env.reset(seed=0)
    return env.briefing


def reset(policy, task, **options):
    policy.reset(briefing_for(policy, task, **options), 0)
    return policy


@pytest.fixture
def four_gigabytes(monkeypatch):
    monkeypatch.setattr(coopenv.checks, "memory_limit", lambda: 4 * 10**9)


def test_a_posterior_that_cannot_fit_is_refused_at_reset_with_a_remedy_that_works(four_gigabytes):
    # One clique of 20 agents has 100,000 samples, whose triangular factor is 40 GB.
    with pytest.raises(MemoryError, match=r"about 40\.\d GB.*features=300"):
        reset(baselines.CoopKernelUCB(), "identical-v0", max_cycles=5000)
    assert reset(baselines.CoopKernelUCB(features=300), "identical-v0", max_cycles=5000)


def test_a_clique_whose_messages_may_be_lost_is_priced_member_by_member(four_gigabytes):
    assert reset(baselines.CoopKernelUCB(), "identical-v0", max_cycles=500)
    with pytest.raises(MemoryError, match=r"about 8\.\d GB"):  # 20 factors of 0.4 GB.
        reset(baselines.CoopKernelUCB(), "identical-v0", max_cycles=500, link_failure=0.1)


def test_a_hopeless_run_among_hubs_is_refused_before_any_large_k_z_is_made(four_gigabytes):
    sizes = []

    def similarity(us, vs):
        sizes.append(len(us) * len(vs))
        return np.ones((len(us), len(vs)))

    policy, graph = baselines.EagerKernelUCB(similarity=similarity), nx.star_graph(500)
    with pytest.raises(MemoryError, match="features=100"):
        reset(policy, "clusters-v0", graph=graph, gamma=1, pad_inbox=False)
    assert max(sizes) == 501


def test_a_short_episode_of_a_large_clique_is_priced_by_its_samples(four_gigabytes):
    graph = nx.barabasi_albert_graph(300, 12, seed=0)
    assert reset(baselines.CoopKernelUCB(), "clusters-v0", graph=graph, max_cycles=3)


def test_thompsons_covariance_counts_towards_memory(monkeypatch):
    monkeypatch.setattr(coopenv.checks, "memory_limit", lambda: 3 * 10**8)
    options = {"num_arms": 4000, "max_cycles": 3, "graph": "path:2"}
    assert reset(baselines.CoopKernelUCB(), "identical-v0", **options)
    with pytest.raises(MemoryError, match="Thompson"):
        reset(baselines.CoopKernelTS(), "identical-v0", **options)


@pytest.mark.parametrize(
    ("policy_id", "task", "options"),
    [
        ("sync-kernel-ucb", "identical-v0", {"server": True, "max_cycles": 500}),
        ("async-lin-ucb", "linear-v0", {"server": True, "arm_dim": 2000, "centres": 1}),
        ("club", "linear-v0", {"arm_dim": 1000}),
    ],
)
def test_the_other_learners_are_refused_likewise(policy_id, task, options, four_gigabytes):
    with pytest.raises(MemoryError, match="would need about"):
        reset(baselines.make(policy_id), task, **options)


@pytest.mark.parametrize(
    ("policy", "task", "rounds", "expected"),
    [
        (baselines.KernelUCB(), "large-v0", 500, None),
        (baselines.CoopKernelUCB(), "large-v0", 500, 100),
        (baselines.NaiveAveragingUCB(), "large-v0", 500, 100),
        (baselines.NaiveAveragingUCB(features=20), "large-v0", 500, None),
        (baselines.NaiveAveragingUCB(), "clusters-v0", 150, None),
        (baselines.CoopKernelUCB(), "clusters-v0", 3000, 200),
        (baselines.CoopKernelUCB(), "linear-v0", 3000, None),
        (baselines.Random(), "clusters-v0", 3000, None),
    ],
)
def test_features_are_suggested_where_exact_posteriors_pass_a_gigabyte(
    policy, task, rounds, expected
):
    briefing = briefing_for(policy, task, max_cycles=rounds)
    assert baselines.suggested_features(policy, briefing) == expected


@pytest.mark.parametrize("name", ["coop-kernel-ucb", "adaptive-kernel-ucb", "dist-kernel-ucb"])
def test_dropping_a_policy_frees_its_posteriors_at_once(name):
    policy = baselines.make(name)
    coopenv.play(coopenv.make("armed-v0", max_cycles=10), policy, seed=0)
    posteriors = weakref.ref(policy.posteriors)
    gc.disable()
    try:
        del policy
        assert posteriors() is None
    finally:
        gc.enable()


def test_as_many_features_as_the_kernel_has_are_exact():
    env = coopenv.make("linear-v0", graph=GRAPH, spread=0.0, max_cycles=25)
    exact = arms_played(env, baselines.EagerKernelUCB())
    assert_array_equal(arms_played(env, baselines.EagerKernelUCB(features=10)), exact)
    assert (arms_played(env, baselines.EagerKernelUCB(features=4)) != exact).any()


class Moving:
    """Arms on a line, about a centre that moves. The rewards are `f` of the arm."""

    num_arms, arm_dim = 8, 1
    facts = coopenv.Facts(action_kernel=coopenv.RBF(1.0), noise_scale=0.1)

    def __init__(self, centre, f):
        self.centre, self.f, self.round = centre, f, 0

    def draw(self, graph, rng):
        return Moving(self.centre, self.f)

    def decision_sets(self, rng):
        self.round += 1
        x = (self.centre(self.round) + rng.uniform(-2, 2, (4, 8, 1))).astype(np.float32)
        return x, self.f(x[..., 0])

    def rewards(self, means, rng):
        return means + 0.1 * rng.standard_normal(len(means))


MOVES = {
    "steadily": Moving(lambda t: t / 10, lambda x: np.sin(1.5 * x)),
    "past what the landmarks can cover": Moving(lambda t: t / 2, lambda x: np.sin(1.5 * x)),
    "at a jump": Moving(lambda t: 30 * (t > 50), lambda x: np.sin(1.5 * x)),
    "in part, to better ones": Moving(
        lambda t: 30 * (t > 50) * (np.arange(8) < 4)[:, None],
        lambda x: np.sin(1.5 * x) / 2 + (x > 10),
    ),
}


@pytest.mark.parametrize("move", MOVES)
def test_landmarks_follow_arms_that_move(move):
    env = coopenv.make(problem=MOVES[move], graph="complete:4", max_cycles=120)
    exact, rough = (
        coopenv.play(env, baselines.NaiveAveragingUCB(features=n), seed=1000).group_regret
        for n in (None, 40)
    )
    assert rough < 2 * exact
