import networkx as nx
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_digits
from sklearn.gaussian_process.kernels import RBF

import baselines
import coopenv
from coopenv import ClassificationProblem
from coopenv.problems.classification import dirichlet_split

# An example's one feature is its row, and its label the row's remainder by 3.
ROWS = np.arange(12.0)[:, None]
NAMES = np.array(["b", "c", "a"] * 4)


def rows_seen(problem, rounds, seed=0, **options):
    """Returns the row that each agent is shown in each round, (agents, rounds)."""
    env = coopenv.make(problem=problem, **options)
    env.reset(seed=seed)
    seen = []
    for _ in range(rounds):
        seen.append(env.state()[:, 0, 0].astype(int))
        env.step(dict.fromkeys(env.agents, 0))
    return np.transpose(seen)


def test_an_arm_is_the_example_beside_a_label_and_regret_counts_mistakes():
    problem = ClassificationProblem(ROWS, NAMES, agents=4, scale=False)
    env = coopenv.make(problem=problem)
    env.reset(seed=0)
    assert problem.labels == ("a", "b", "c")
    for _ in range(5):
        arms = env.state()
        rows = arms[:, 0, 0].astype(int)
        assert_array_equal(arms, [np.c_[[row] * 3, np.eye(3)] for row in rows])
        _, rewards, _, _, infos = env.step(dict.fromkeys(env.agents, 1))
        assert list(rewards.values()) == list(NAMES[rows] == "b")
        assert [info["regret"] for info in infos.values()] == list(NAMES[rows] != "b")


def test_the_kernel_is_that_of_the_features_within_a_label_and_zero_across():
    X = np.random.default_rng(0).normal(size=(12, 2))
    problem = ClassificationProblem(X, NAMES, scale=False, feature_kernel=coopenv.RBF(0.7))
    kernel = problem.draw(nx.path_graph(2), np.random.default_rng(0)).facts.action_kernel
    arms = problem.offer(np.arange(12))[0].reshape(36, 5)
    assert_allclose(kernel(arms, arms), np.kron(RBF(0.7)(X), np.eye(3)), atol=1e-6)
    assert_allclose(kernel.diagonal(arms), 1)


def test_a_linear_kernel_has_linucbs_block_vectors_as_features():
    problem = ClassificationProblem(
        [[1, 2], [3, 4]], [0, 1], scale=False, feature_kernel=coopenv.Linear()
    )
    kernel = problem.draw(nx.path_graph(2), np.random.default_rng(0)).facts.action_kernel
    arms = problem.offer(np.array([1]))[0][0]
    assert kernel.features(arms).tolist() == [[3, 4, 0, 0], [0, 0, 3, 4]]


def test_the_examples_are_split_and_none_comes_again_before_all_have_come():
    problem = ClassificationProblem(ROWS, NAMES, concentration=None, scale=False)
    one, other = (rows_seen(problem, 8, seed, graph="path:3") for seed in (0, 1))
    assert sorted(one[:, :4].ravel()) == list(range(12))
    assert_array_equal(one[:, :4], one[:, 4:])
    assert set(one[0]) != set(other[0])


def test_given_owners_meet_the_nodes_by_name():
    owners = ["west"] * 2 + ["east"] * 4 + ["north"] * 6
    frame = pd.DataFrame({"row": ROWS[:, 0]}, index=range(50, 62))
    problem = ClassificationProblem(frame, pd.Series(NAMES), agents=owners, scale=False)
    seen = rows_seen(problem, 6, graph=nx.path_graph(["north", "west", "east"]))
    assert list(map(set, seen)) == [set(range(6, 12)), {0, 1}, set(range(2, 6))]


def test_owners_in_a_column_of_floats_meet_whole_numbered_nodes():
    problem = ClassificationProblem(ROWS, NAMES, agents=ROWS[:, 0] // 6, scale=False)
    seen = rows_seen(problem, 6, graph=nx.path_graph([1, 0]))
    assert list(map(set, seen)) == [set(range(6, 12)), set(range(6))]


@pytest.mark.parametrize("concentration", [0.1, 1.0, 10.0])
def test_the_shares_of_a_label_vary_as_a_dirichlet_distributions(concentration):
    label = np.repeat(np.arange(400), 200)
    owner = dirichlet_split(label, 4, concentration, np.random.default_rng(0))
    shares = np.bincount(4 * label + owner, minlength=1600) / 200
    # A share of 4 has the variance (3 / 16) / (4 c + 1), and drawing 200 examples adds a little.
    expected = 3 / 16 * (1 + 4 * concentration / 200) / (4 * concentration + 1)
    assert shares.var() == pytest.approx(expected, rel=0.12)


def test_no_agent_is_left_without_examples_however_strong_the_skew():
    owner = dirichlet_split(np.arange(40) % 2, 30, 1e-3, np.random.default_rng(0))
    assert set(owner) == set(range(30))


def test_privacy_gives_right_and_wrong_a_randomised_response():
    env = coopenv.make(problem=ClassificationProblem(ROWS, NAMES, agents=12), privacy=np.log(3))
    env.reset(seed=0)
    rewards = env.step(dict.fromkeys(env.agents, 0))[1]
    # A bit is kept with probability 3/4, so 1.5 and -0.5 are unbiased.
    assert set(np.round(list(rewards.values()), 5)) == {-0.5, 1.5}


def test_on_the_digits_sharing_beats_learning_alone_which_beats_guessing():
    problem = ClassificationProblem(*load_digits(return_X_y=True), agents=8)
    env = coopenv.make(problem=problem, max_cycles=50)
    eager, alone = (
        coopenv.play(env, baselines.make(policy), seed=0).group_regret / 400
        for policy in ("eager-kernel-ucb", "kernel-ucb")
    )
    assert problem.arm_dim == 74 and eager < alone < 0.85


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"X": np.where(ROWS == 3, np.nan, ROWS)}, r"X must be finite.* at \(3, 0\)"),
        ({"X": NAMES[:, None]}, "X must be an array of numbers"),
        ({"y": NAMES[:5]}, "y must have one value for each of the 12 rows"),
        ({"y": np.eye(12)}, "y must have one value for each"),
        ({"y": [None, *NAMES[1:]]}, "y lacks a value in row 0"),
        ({"y": np.zeros(12)}, "at least two labels"),
        ({"y": ROWS / 7}, "y holds fractions"),
        ({"agents": 0}, "agents must be a whole number"),
        ({"agents": 3}, "has 20 nodes, and the problem has 3 agents"),
        ({"agents": ["p", "q"] * 6}, "does not fit"),
        ({"concentration": 0}, "concentration must be above 0"),
        ({}, "12 examples cannot be split among 20 agents"),
    ],
)
def test_bad_input_is_named(changes, cause):
    with pytest.raises(ValueError, match=cause):
        coopenv.make("line-v0", problem=ClassificationProblem(**{"X": ROWS, "y": NAMES} | changes))


@pytest.mark.parametrize(
    ("labels", "doubt"),
    [
        (["low", "high", "low."], "both 'low' and 'low.'"),
        (["low", "high", " Low"], "both ' Low' and 'low'"),
        ([0, 1, "1"], "both 1 and '1'"),
        (["low", "high", "?"], r"holds '\?'"),
        (["low", "high", " "], "holds ' '"),
    ],
)
@pytest.mark.parametrize("argument", ["y", "agents"])
def test_names_that_look_like_slips_are_refused_unless_categorical(labels, doubt, argument):
    with pytest.raises(ValueError, match=f"{argument} (has )?{doubt}.*Categorical"):
        ClassificationProblem(ROWS, **{"y": NAMES, argument: labels * 4})
    problem = ClassificationProblem(ROWS, **{"y": NAMES, argument: pd.Categorical(labels * 4)})
    assert len(problem.labels if argument == "y" else problem.agents) == 3


@pytest.mark.parametrize(
    "tags",
    [
        [["a"], ["a", "b"]] * 6,
        pd.Series([{"a"}, {"b"}] * 6),
        pd.Series([frozenset("ab"), frozenset("bc")] * 6),
        pd.Series([(0, 1), (1,), (0, 2)] * 4),
        ["Film Noir", "Film Noir|Comedy", "Comedy"] * 4,
        ["['a']", "['a', 'b']", "['b']"] * 4,
    ],
)
def test_several_labels_for_an_example_are_refused(tags):
    with pytest.raises(ValueError, match="y must have a single name"):
        ClassificationProblem(ROWS, tags)


def test_a_comma_alone_makes_no_list_of_labels():
    assert ClassificationProblem(ROWS, ["Paris", "Paris, Texas", "Rome"] * 4).num_arms == 3
