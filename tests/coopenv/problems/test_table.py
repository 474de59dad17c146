import pickle
from collections import Counter

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import coopenv
from coopenv import TableProblem

FRAME = pd.DataFrame(
    [
        ("b", "oil", 10, 5.0),
        ("b", "water", 30, 7.0),
        ("a", "water", 30, 1.0),
        ("a", "water", 30, 2.0),
        ("a", "oil", 10, 4.0),
    ],
    columns=["lab", "solvent", "dose", "yield"],
)
LABS = pd.DataFrame({"lab": ["spare", "b", "a"], "height": [900.0, 300.0, 100.0]})


def problem(frame=FRAME, **options):
    return TableProblem(frame, **{"agent": "lab", "reward": "yield", **options})


def draw(problem, graph=None, seed=0):
    instance = problem.draw(graph or nx.path_graph(problem.agents), np.random.default_rng(seed))
    return instance.facts, *instance.decision_sets(np.random.default_rng(seed))


def uneven_frame():
    rng = np.random.default_rng(0)
    columns = {"lab": rng.integers(12, size=900), "x": rng.integers(40, size=900) / 7}
    return pd.DataFrame({**columns, "kind": rng.choice(["p", "q"], 900), "yield": rng.random(900)})


def test_text_is_one_hot_numbers_are_scaled_and_repeats_averaged():
    facts, arms, means = draw(table := problem())
    assert table.agents == ("a", "b")
    assert table.feature_names == ("dose", "solvent=oil", "solvent=water")
    assert_array_equal(facts.arm_pool, [[-1, 1, 0], [1, 0, 1]])
    assert facts.fixed_arms and (arms == facts.arm_pool).all()
    assert_array_equal(means, [[4, 1.5], [5, 7]])
    assert facts.contexts is None and facts.similarity is None


def test_the_defaults_come_from_the_data():
    facts, _, _ = draw(problem())
    spread = np.std([4, 1.5, 5, 7])
    assert_allclose([facts.prior_mean, facts.prior_scale], [4.375, spread])
    assert_allclose(facts.noise_scale, spread / 5)
    # Two arms at squared distance 6: a random pair is at 3 on average.
    assert_allclose(facts.action_kernel.lengthscale, np.sqrt(3))


def test_repeated_measurements_give_the_noise():
    frame = uneven_frame()
    cells = frame.groupby(["lab", "x", "kind"])["yield"]
    squares = ((frame["yield"] - cells.transform("mean")) ** 2).sum()
    assert_allclose(draw(problem(frame))[0].noise_scale, np.sqrt(squares / (900 - cells.ngroups)))


def test_each_agent_is_offered_its_own_arms_at_their_measured_means():
    frame = uneven_frame()
    facts, arms, means = draw(problem(frame, features=["x", "kind"], scale=False))
    truth = frame.astype({"x": "float32"}).groupby(["lab", "x", "kind"])["yield"].mean().to_dict()
    pool = {row.tobytes() for row in facts.arm_pool}
    assert arms.shape == (12, 8, 3) and arms.dtype == np.float32 and not facts.fixed_arms
    assert len(pool) == len(facts.arm_pool)
    for v in range(12):
        assert len({arm.tobytes() for arm in arms[v]} & pool) == 8
        assert_allclose(means[v], [truth[v, float(x), "p" if p else "q"] for x, p, _ in arms[v]])


def test_arms_are_offered_evenly():
    frame = {"lab": ["a"] * 5, "x": range(5), "yield": range(5)}
    instance = problem(frame, num_arms=2).draw(nx.empty_graph("a"), None)
    rng = np.random.default_rng(0)
    counts = Counter(mean for _ in range(1000) for mean in instance.decision_sets(rng)[1][0])
    assert len(counts) == 5 and all(340 < count < 460 for count in counts.values())


def test_no_order_of_rows_or_columns_and_no_pickling_changes_a_bit():
    frame = uneven_frame()
    facts, arms, means = draw(problem(frame))
    shuffled = problem(frame.sample(frac=1, random_state=1).iloc[:, ::-1])
    other_facts, other_arms, other_means = draw(pickle.loads(pickle.dumps(shuffled)))
    assert (arms.tobytes(), means.tobytes()) == (other_arms.tobytes(), other_means.tobytes())
    for name in ("prior_mean", "prior_scale", "noise_scale", "action_kernel"):
        assert getattr(facts, name) == getattr(other_facts, name)


def test_arms_that_float32_cannot_tell_apart_are_one():
    frame = {"lab": ["a"] * 3, "x": [1.0, 1.0 + 1e-12, 2.0], "yield": [1, 3, 9]}
    with pytest.warns(UserWarning, match="3 distinct rows became 2"):
        table = problem(frame, scale=False, action_kernel=coopenv.RBF())
    assert_array_equal(draw(table)[2], [[2, 9]])


@pytest.mark.parametrize("contexts", [LABS, LABS.set_index("lab")])
def test_means_and_contexts_follow_the_graphs_node_order(contexts):
    table = problem(contexts=contexts, scale=False, context_kernel=coopenv.RBF(200.0))
    facts, _, means = draw(table, nx.path_graph(["b", "a"]))
    assert_array_equal(means, [[5, 7], [4, 1.5]])
    assert_array_equal(facts.contexts, [[300], [100]])
    assert_allclose(facts.similarity(np.array([0]), np.array([0, 1])), [[1, np.exp(-0.5)]])


def test_contexts_are_scaled_over_the_agents_and_can_be_hidden():
    assert_array_equal(draw(problem(contexts=LABS))[0].contexts, [[-1], [1]])
    assert draw(problem(contexts=LABS, hide_contexts=True))[0].similarity is None


def test_agents_match_by_text_by_label_or_in_a_generated_shape():
    numbered = problem(FRAME.assign(lab=[10.0, 10.0, 9.0, 9.0, 9.0]))
    assert numbered.agents == (9, 10)
    assert_array_equal(draw(numbered, nx.path_graph(["10", "9"]))[2], [[5, 7], [4, 1.5]])
    labelled = nx.path_graph(2)
    nx.set_node_attributes(labelled, {0: "b", 1: "a"}, "label")
    assert_array_equal(draw(problem(), labelled)[2], [[5, 7], [4, 1.5]])
    assert_array_equal(draw(problem(), coopenv.load_graph("path:2"))[2], [[4, 1.5], [5, 7]])


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        (["a", "B"], "no node of that name: 'b'.*no row in the table: 'B'"),
        (["a", "b", "c"], "no row in the table: 'c'.*remove_nodes_from"),
        ([0, 1], "relabel_nodes"),
    ],
)
def test_a_name_without_a_match_is_shown(nodes, message):
    with pytest.raises(ValueError, match=message):
        draw(problem(), nx.path_graph(nodes))


def test_agents_can_be_told_another_kernel_and_noise_than_the_truth():
    options = {"told_kernel": coopenv.Linear(), "noise_scale": 0.1, "norm_bound": 3.0}
    table = problem(noise=lambda rng, n: np.arange(n), **options)
    instance = table.draw(nx.path_graph("ab"), None)
    facts = instance.facts
    assert (facts.action_kernel, facts.noise_scale, facts.norm_bound) == (
        coopenv.Linear(),
        0.1,
        None,
    )
    assert_array_equal(instance.rewards(np.array([4.0, 5.0]), np.random.default_rng(0)), [4, 6])


SPARSE = pd.concat([FRAME, pd.DataFrame([("c", "gin", 99, 0.0)] * 3, columns=FRAME.columns)])


@pytest.mark.parametrize("labels", [False, True])
def test_min_arms_gives_the_table_and_the_graph_without_the_poor_agents(labels):
    with pytest.warns(UserWarning, match="Left out 1 of 3 agents.*'c'"):
        table = problem(SPARSE, min_arms=2, contexts=LABS)
    assert (table.agents, table.feature_names) == (("a", "b"), problem().feature_names)
    assert_array_equal(draw(table)[1], draw(problem())[1])
    graph = nx.cycle_graph("cba")
    if labels:
        graph = nx.convert_node_labels_to_integers(graph, label_attribute="label")
    env = coopenv.make(problem=table, graph=graph)
    assert list(env.network.graph) == ([1, 2] if labels else ["b", "a"]) and len(graph) == 3
    with pytest.raises(ValueError, match="no row in the table: 'd'"):
        coopenv.make(problem=table, graph=nx.cycle_graph("abd"))


def test_a_stated_num_arms_offers_a_poor_agent_what_it_has():
    env = coopenv.make(problem=problem(SPARSE, num_arms=2))
    env.reset(seed=0)
    assert_array_equal(np.sort(env.mean_rewards()), [[1.5, 4], [5, 7], [0, 0]])


def test_regret_is_in_the_tables_units():
    env = coopenv.make(problem=problem(), max_cycles=3)
    env.reset(seed=0)
    while env.agents:
        env.step(dict.fromkeys(env.agents, 0))
    assert env.episode.group_regret == 3 * (7 - 5)


def test_categorical_takes_cells_as_names():
    assert problem(features="dose", categorical="dose").feature_names == ("dose=10", "dose=30")
    frame = FRAME.assign(solvent=["CO", "Co", "Co", "Co", "CO"])
    assert problem(frame, features="solvent", categorical=["solvent"]).arm_dim == 2


def test_rows_that_lack_a_value_can_be_skipped():
    frame = FRAME.assign(**{"yield": [5, 7, np.nan, 2, 4]})
    with pytest.warns(UserWarning, match="Skipped 1 of 5 rows.*row 2.*'yield'"):
        assert_array_equal(draw(problem(frame, skip_missing=True))[2], [[4, 2], [5, 7]])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"frame": "yields.csv"}, "TableProblem.read"),
        ({"frame": FRAME[:0]}, "no rows"),
        ({"reward": "yeild"}, "Did you mean 'yield'"),
        ({"features": ["yield"]}, "named twice"),
        ({"features": []}, "at least one column"),
        ({"categorical": ["does"]}, "Did you mean 'dose'"),
        ({"num_arms": 3}, "no agent has more than 2"),
        ({"frame": SPARSE}, "'c'.*min_arms=2"),
        ({"min_arms": 3}, "no agent has more than 2"),
        ({"num_arms": 0}, "num_arms"),
        ({"frame": FRAME[1:]}, "agent 'b'.*row 1.*only one arm"),
        ({"noise": "bernoulli"}, r"means in \[0, 1\]"),
        ({"frame": FRAME.assign(dose=[1, 2, None, 2, 1])}, "row 2.*'dose' is empty"),
        ({"frame": FRAME.assign(dose=[1, 2, np.inf, 2, 1])}, "row 2.*not finite"),
        ({"frame": FRAME.assign(dose=[1, 2, 1e200, 2, 1]), "features": "dose"}, "too large"),
        ({"frame": FRAME.assign(dose=[[1]] * 5)}, "lists"),
        ({"outliers": "drop"}, "choices are: skip, keep"),
        ({"time_format": "%Y"}, "need `time`"),
        ({"contexts": LABS[:2]}, "no row for the agents 'a'"),
        ({"contexts": LABS.assign(lab=["a", "b", "a"])}, "row 2.*another context.*row 0"),
        ({"context_features": ["height"]}, "needs `contexts`"),
        ({"action_kernel": lambda A, B: -A @ B.T}, "PSD"),
    ],
)
def test_bad_input_is_refused_with_the_cause(options, message):
    with pytest.raises(ValueError, match=message):
        problem(**options)


def test_a_huge_one_hot_encoding_is_refused():
    frame = {"lab": "a", "note": [f"run {i}" for i in range(10_001)], "yield": 1.0}
    with pytest.raises(ValueError, match="widest column is 'note'"):
        problem(frame)
