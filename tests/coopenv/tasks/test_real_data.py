import networkx as nx
import numpy as np
import pytest
import topohub
from numpy.testing import assert_allclose
from scipy.sparse.csgraph import floyd_warshall
from scipy.spatial.distance import cdist, pdist
from sklearn.neighbors import kneighbors_graph

import coopenv
from coopenv import TableProblem
from coopenv.tasks import real

# topohub leaves its files open.
pytestmark = pytest.mark.filterwarnings("ignore::ResourceWarning")


def zoo(name):
    return nx.node_link_graph(topohub.get(f"topozoo/{name}", use_names=True), edges="edges")


@pytest.mark.parametrize(
    ("graph", "table", "contexts", "pool"),
    [
        ("reactions", real.reactions_table, (15, 3 + 5), (4 * 3 * 22, 4 + 3 + 22)),
        ("geant", real.geant_table, (37, 2), (37, 2)),
        ("flights", real.flights_table, (30, 2), (1838, 3 + 15 + 7 + 12)),
    ],
)
def test_each_table_fits_its_graph(graph, table, contexts, pool):
    graph = real.graph(graph)
    facts = TableProblem(**table()).draw(graph, np.random.default_rng(0)).facts
    assert (facts.contexts.shape, facts.arm_pool.shape) == (contexts, pool)
    assert len(np.unique(facts.contexts, axis=0)) == len(graph)
    assert nx.is_connected(graph)


@pytest.mark.parametrize(
    ("stored", "name"),
    [
        ("reactions", "Claranet"),
        ("geant", "Geant2012"),
        ("backbone", "TataNld"),
    ],
)
def test_the_stored_networks_are_the_zoos(stored, name):
    assert list(real.graph(stored)) == list(zoo(name))
    assert nx.utils.edges_equal(real.graph(stored).edges, zoo(name).edges)


def test_the_yields_are_the_sources():
    table = real.reactions_table()
    yields = table["frame"]["yield"]
    assert len(yields) == 15 * 264 - 5
    assert (round(yields.mean()), round(yields.std())) == (33, 27)
    # The source's first row is 2-chloropyridine's, at 70.41045785 per cent.
    (lab,) = table["frame"]["lab"][yields == 70.41045785]
    assert table["contexts"].set_index("lab").loc[lab].tolist()[1:] == ["Cl", "2-pyridyl"]


def test_geant_rewards_are_minus_the_shortest_paths():
    graph = zoo("Geant2012")
    rewards = real.geant_table()["frame"].pivot(index="router", columns="site", values="reward")
    km = floyd_warshall(nx.to_scipy_sparse_array(graph, weight="dist"))
    assert_allclose(rewards.loc[list(graph), list(graph)], -km, atol=0.01)


def test_geant_positions_keep_the_links_lengths():
    positions = real.geant_table()["contexts"].set_index("router")
    for u, v, km in zoo("Geant2012").edges(data="dist"):
        assert np.linalg.norm(positions.loc[u] - positions.loc[v]) == pytest.approx(km, 0.03, 3)


def test_backbone_positions_keep_the_links_lengths():
    graph = zoo("TataNld")
    positions = dict(zip(graph, real.backbone_contexts()["contexts"], strict=True))
    for u, v, km in graph.edges(data="dist"):
        assert np.linalg.norm(positions[u] - positions[v]) == pytest.approx(km, 0.03, 3)


def test_tuning_has_the_sources_errors_and_the_defined_arms():
    table = real.tuning_table()
    frame, contexts = table["frame"], table["contexts"].set_index("data_set")
    assert len(frame) == 411 * 219 and frame.groupby("data_set")["accuracy"].std().min() > 0.01
    assert_allclose([contexts.mean(), contexts.std(ddof=0)], [[0, 0], [1, 1]], atol=1e-12)
    # The source's third model is AdaBoost with 50 of (50, 100) estimators and the learning rate
    # 2 of (1, 1.5, 2, 2.5, 3). On OpenML's data set 3 its error is 0.20394042.
    row = frame[frame["data_set"] == 3].iloc[2].drop("data_set")
    expected = {"accuracy": 1 - 0.2039, "algorithm=AB": 1.5, "learning_rate": 0.5}
    assert row[row != 0].to_dict() == pytest.approx(expected)
    assert set(frame["kernel=rbf"]) == {0, 0.7}


def test_the_flights_settings_follow_from_the_data():
    table, graph = real.flights_table(), real.graph("flights")
    rates, positions = table["frame"]["rate"], table["contexts"].set_index("destination")
    assert table["frame"]["flights"].min() == 20
    assert_allclose(
        [table["prior_mean"], table["prior_scale"]], [rates.mean(), rates.std()], atol=0.005
    )
    assert table["context_kernel"].lengthscale == pytest.approx(np.median(pdist(positions)), 0.1)

    nearest = positions.index.to_numpy()[np.argsort(cdist(positions, positions))]
    four, five = (nx.Graph((row[0], v) for row in nearest for v in row[1 : k + 1]) for k in (4, 5))
    assert not nx.is_connected(four) and nx.utils.edges_equal(five.edges, graph.edges)
    heard = [np.mean([len(nx.ego_graph(graph, v, gamma)) for v in graph]) for gamma in range(3)]
    assert heard[1] < 15 <= heard[2]


def test_the_states_have_their_borders_and_places():
    graph, states = real.graph("income"), real._frame("income-states").set_index("state")
    assert set(graph["Maine"]) == {"New Hampshire"}
    assert set(graph["Florida"]) == {"Alabama", "Georgia"}
    assert graph.degree["Missouri"] == graph.degree["Tennessee"] == 8
    # Colorado and Wyoming are rectangles, with centres at 39 N 105.55 W and 43 N 107.55 W.
    assert pdist(states.loc[["Colorado", "Wyoming"]])[0] == pytest.approx(475, abs=5)


def test_income_plays_fifty_years_of_growth_from_the_1950s():
    income = real._frame("income").set_index("year")
    assert income.loc[[1950, 2008], "Alabama"].tolist() == [909, 32819]  # As in the source.
    growth = 20 * np.log(income.to_numpy()[5:] / income.to_numpy()[:-5])
    growth -= growth.mean(axis=1, keepdims=True)
    places = real._frame("income-states")[["east", "north"]].to_numpy()
    env, starts = coopenv.make("income-v0"), set()

    def offered():
        return cdist(env.state().reshape(-1, 2), places).argmin(axis=1).reshape(48, 8)

    for seed in range(60):
        env.reset(seed=seed)
        (start,) = [
            t for t, year in enumerate(growth) if np.allclose(year[offered()], env.mean_rewards())
        ]
        starts.add(1950 + start)
    assert starts == set(range(1950, 1960))
    nearest = np.sort(np.argsort(cdist(places, places))[:, :8])
    for year in growth[start : start + 50]:
        assert (np.sort(offered()) == nearest).all()
        assert_allclose(env.mean_rewards(), year[offered()], atol=1e-9)
        env.step(dict.fromkeys(env.agents, 0))
    assert not env.agents


def test_a_loan_pays_its_own_outcome():
    loans = real.loans_table()["frame"]
    assert (len(loans), round(loans["good"].mean(), 3)) == (7135, 0.946)
    assert loans["state"].value_counts().iloc[[0, -1]].to_dict() == {"CA": 1324, "WA": 200}
    env = coopenv.make("loans-v0")
    env.reset(seed=0)
    worst = env.mean_rewards().argmin(axis=1)
    outcomes = env.mean_rewards().min(axis=1)
    _, rewards, *_ = env.step(dict(zip(env.agents, worst, strict=True)))
    assert list(rewards.values()) == outcomes.tolist() and set(outcomes) == {0, 1}


def test_the_houses_are_those_of_the_large_neighbourhoods():
    sales = real.houses_table()["frame"]["neighbourhood"].value_counts()
    assert sales.iloc[[0, -1]].to_dict() == {"North Ames": 443, "Crawford": 103}
    places, graph = real.houses_table()["contexts"].set_index("neighbourhood"), real.graph("houses")
    assert list(graph) == list(places.index) and len(sales) == 13
    nearest = kneighbors_graph(places, 3).toarray()
    assert (nx.to_numpy_array(graph) == np.maximum(nearest, nearest.T)).all()


@pytest.mark.parametrize("task", ["loans-v0", "houses-v0"])
def test_the_seed_disguises_the_table(task):
    env, pools = coopenv.make(task), []
    for seed in (0, 1):
        env.reset(seed=seed)
        pools.append(env.briefing.arm_pool)
    assert not {*map(bytes, pools[0])} & {*map(bytes, pools[1])}
    assert_allclose(*(np.sort(np.linalg.norm(pool, axis=1)) for pool in pools), rtol=1e-5)
