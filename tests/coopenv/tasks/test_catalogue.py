"""The tasks, against their published definitions."""

import re
from collections import Counter

import networkx as nx
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import least_squares, linprog
from sklearn.gaussian_process.kernels import RBF, DotProduct

import coopenv
from coopenv.tasks.catalogue import FiveLies


def identity(A, B):
    return np.eye(len(A))


def ones(A, B):
    return np.ones((len(A), len(B)))


BASE = {
    "graph": (20, 40),
    "gamma": 3,
    "rounds": 150,
    "arms": (8, 5),
    "units": (0, 1, 0.2),
    "link_failure": 0,
    "budget": None,
    "liars": 0,
    "attack": None,
    "deceived": False,
    "privacy": None,
    "K_x": RBF(1.0),
    "K_z": RBF(1.0),
}
ARMED = BASE | {"rounds": 1000, "units": (0.5, 0.5, 0.5), "K_x": DotProduct(0.0)}
REAL = BASE | {"rounds": 100}
DEFINITIONS = {
    "clusters-v0": BASE,
    "identical-v0": BASE | {"graph": (20, 190), "gamma": 1, "K_z": ones},
    "unrelated-v0": BASE | {"K_z": identity},
    "line-v0": BASE | {"graph": (20, 19)},
    "linear-v0": BASE | {"arms": (8, 10), "K_x": DotProduct(0.0)},
    "peaks-v0": BASE | {"arms": (64, 2), "K_x": RBF(0.2), "rounds": 100},
    "shifted-v0": BASE | {"K_z": None, "gamma": "diameter"},
    "hidden-v0": BASE | {"K_z": None, "gamma": "diameter"},
    "lossy-v0": BASE | {"link_failure": 0.3},
    "large-v0": BASE | {"graph": (200, 13953), "gamma": 1, "arms": (8, 10), "rounds": 500},
    "opposites-v0": ARMED | {"graph": (2, 1), "gamma": 1, "arms": (2, 2), "K_z": identity},
    "armed-v0": ARMED | {"graph": (16, 24), "arms": (10, 10), "K_z": ones},
    "reactions-v0": REAL
    | {
        "graph": (15, 18),
        "arms": (8, 4 + 3 + 22),
        "units": (33, 27, 5),
        "K_x": RBF(2),
        "K_z": RBF(2),
    },
    "geant-v0": REAL
    | {"graph": (37, 58), "gamma": 2, "arms": (8, 2), "units": (-2000, 1000, 200)}
    | {"K_x": RBF(1000), "K_z": RBF(1000)},
    "flights-v0": REAL
    | {"graph": (30, 95), "gamma": 2, "arms": (8, 3 + 15 + 7 + 12), "units": (0.74, 0.16, 0.5)}
    | {"K_x": RBF(2), "K_z": RBF(1500)},
    "relevance-v0": BASE | {"gamma": 5, "rounds": 100, "arms": (8, 12)},
    "drift-v0": BASE | {"gamma": 5},
    "backbone-v0": BASE | {"graph": (143, 181), "rounds": 40, "K_z": None},
    "needles-v0": BASE
    | {"graph": (20, 190), "gamma": 1, "rounds": 40, "arms": (256, 2)}
    | {"K_x": RBF(0.08), "K_z": ones},
    "budget-v0": BASE | {"budget": 40},
    "liars-v0": BASE | {"rounds": 100, "liars": 4, "attack": "flip"},
    # Randomised response at epsilon 1 stretches a reward's range by (e + 1) / (e - 1).
    "private-v0": ARMED
    | {"graph": (16, 24), "arms": (10, 10), "K_z": ones, "privacy": 1}
    | {"units": (0.5, 0.5, 0.5 * (np.e + 1) / (np.e - 1))},
    # A table's defaults, worked out from the source: its mean and spread, and typical distances.
    "tuning-v0": BASE
    | {"gamma": 5, "rounds": 50, "arms": (8, 12 + 10 + 13), "units": (0.747462, 0.173213, 0.02)}
    | {"K_x": RBF(2.41673488), "K_z": RBF(2.0)},
}
DEFINITIONS["reactions-v1"] = DEFINITIONS["reactions-v0"]
DEFINITIONS |= {
    "subspace-v0": DEFINITIONS["relevance-v0"],
    "sensors-v0": BASE | {"gamma": 5, "rounds": 100},
    "liars-v1": BASE | {"rounds": 100, "liars": 5, "attack": FiveLies, "deceived": True},
    "income-v0": BASE
    | {"graph": (48, 107), "gamma": 2, "rounds": 50, "arms": (8, 2), "K_x": RBF(500), "K_z": ones}
    | {"units": (0.00289144, 0.973197, 0.973197 / 5)},
    # 6,750 of the 7,135 loans are good. Two points of d standardised columns are sqrt(2 d) apart.
    "loans-v0": BASE
    | {"graph": (16, 120), "gamma": 1, "rounds": 60, "arms": (8, 8), "K_x": RBF(4), "K_z": ones}
    | {"units": (6750 / 7135, np.sqrt(6750 * 385) / 7135, 0.5)},
    "houses-v0": BASE
    | {"graph": (13, 24), "gamma": "diameter", "rounds": 40, "arms": (8, 15)}
    | {"units": (12.011233, 0.371440, 0.08), "K_x": RBF(np.sqrt(30)), "K_z": RBF(2)},
}


def started(task, seed=0):
    env = coopenv.make(task)
    env.reset(seed=seed)
    return env


def test_every_task_is_defined_and_summarised():
    assert coopenv.task_ids() == list(DEFINITIONS)
    assert len(set(map(coopenv.task_summary, DEFINITIONS))) == len(DEFINITIONS)
    for summary in map(coopenv.task_summary, DEFINITIONS):
        assert re.fullmatch(r"[A-Z].*\.", summary) and not re.search(r"\bF\b|beta|-v\d", summary)


@pytest.mark.parametrize("task", DEFINITIONS)
def test_the_task_has_its_defined_settings(task):
    env, defined = started(task), DEFINITIONS[task]
    told, network, graph = env.briefing, env.network, env.network.graph
    gamma = nx.diameter(graph) if defined["gamma"] == "diameter" else defined["gamma"]
    assert nx.is_connected(graph) and (len(graph), len(graph.edges)) == defined["graph"]
    assert (network.gamma, network.link_failure) == (gamma, defined["link_failure"])
    assert (told.horizon, told.num_arms, told.arm_dim) == (defined["rounds"], *defined["arms"])
    assert_allclose((told.prior_mean, told.prior_scale, told.noise_scale), defined["units"], 1e-5)
    for option in ("budget", "liars", "attack", "deceived", "privacy"):
        assert getattr(told, option) == defined[option]
    x, z, everyone = env.state()[0].astype(float), told.contexts, np.arange(len(graph))
    assert_allclose(told.action_kernel(x, x), defined["K_x"](x, x))
    if defined["K_z"] is None:
        assert z is None and told.similarity is None
    else:
        assert_allclose(told.similarity(everyone, everyone), defined["K_z"](z, z))


@pytest.mark.parametrize(
    ("task", "generate"),
    [
        ("clusters-v0", lambda: nx.connected_watts_strogatz_graph(20, 4, 0.2, seed=1)),
        ("line-v0", lambda: nx.path_graph(20)),
        ("armed-v0", lambda: nx.convert_node_labels_to_integers(nx.grid_2d_graph(4, 4))),
    ],
)
def test_the_stored_graph_is_the_defined_one(task, generate):
    assert_array_equal(
        coopenv.make(task).network.adjacency().toarray(), nx.to_numpy_array(generate())
    )


def test_the_base_has_three_groups_and_arms_uniform_on_the_sphere():
    env = started("clusters-v0")
    z = env.briefing.contexts
    assert sorted(np.bincount(z.argmax(axis=1))) == [6, 7, 7]
    assert np.std(z - 2 * np.eye(3)[z.argmax(axis=1)]) == pytest.approx(0.15 / 3**0.5, rel=0.3)
    x = np.concatenate(
        [(env.step(dict.fromkeys(env.agents, 0)), env.state())[1] for _ in range(50)]
    )
    x = x.reshape(-1, 5)
    assert_allclose(np.linalg.norm(x, axis=1), 1, rtol=1e-6)
    assert_allclose(x.T @ x / len(x), np.eye(5) / 5, atol=0.015)


def test_identical_agents_have_one_f():
    env = coopenv.make("identical-v0", arm_pool=np.eye(5), num_arms=5)
    env.reset(seed=0)
    assert_allclose(env.mean_rewards(), np.tile(env.mean_rewards()[0], (20, 1)))


def test_peaks_offers_the_whole_grid_every_round():
    env = started("peaks-v0")
    env.step(dict.fromkeys(env.agents, 0))
    assert env.briefing.fixed_arms
    assert_allclose(env.state(), [[divmod(k, 8) for k in range(64)]] * np.full((20, 1, 1), 1 / 7))


def test_shifted_arms_lean_towards_the_hidden_groups_axis():
    # The same seed draws the same groups, and the base tells them.
    group = started("clusters-v0").briefing.contexts.argmax(axis=1)
    env = started("shifted-v0")
    x = np.concatenate(
        [(env.step(dict.fromkeys(env.agents, 0)), env.state())[1] for _ in range(100)], axis=1
    )
    reference = 2 * np.eye(5)[0] + np.random.default_rng(0).normal(size=(20_000, 5))
    lean = np.mean(reference[:, 0] / np.linalg.norm(reference, axis=1))
    assert_allclose(x.mean(axis=1), lean * np.eye(5)[group], atol=0.06)


def test_the_k_armed_tasks_have_their_means():
    assert started("opposites-v0").mean_rewards().tolist() == [[0.8, 0.2], [0.2, 0.8]]
    one, other = (started("armed-v0", seed).mean_rewards() for seed in (0, 1))
    assert_allclose(np.sort(one), [np.linspace(0.05, 0.95, 10)] * 16)
    assert (one == one[0]).all() and (one != other).any()


def first_arms(env):
    """Plays arm 0 to the end, and returns its vectors, its true means and the rewards."""
    means = []
    while env.agents:
        means.append(env.mean_rewards()[:, 0])
        env.step(dict.fromkeys(env.agents, 0))
    return env.episode.x.astype(float), np.array(means), env.episode.rewards


def test_subspace_varies_along_three_directions_that_are_no_axes():
    def gradients(seed):
        # A linear F shows its gradient at the axes, and unrelated agents have different ones.
        linear = {"action_kernel": coopenv.Linear(), "context_kernel": coopenv.Delta()}
        env = coopenv.make("subspace-v0", arm_pool=np.eye(12), num_arms=12, **linear)
        env.reset(seed=seed)
        return env.mean_rewards()

    assert np.linalg.matrix_rank(gradients(0), tol=1e-6) == 3
    assert np.abs(gradients(0)).max(axis=0).min() > 0.01
    assert np.linalg.matrix_rank(np.vstack([gradients(0), gradients(1)]), tol=1e-6) == 6


def test_sensors_has_five_noisy_agents_and_spikes():
    noisy = []
    for seed in (0, 1):
        _, means, rewards = first_arms(started("sensors-v0", seed))
        noise = rewards - means
        noisy.append(np.median(np.abs(noise), axis=0) > 0.5)
        quiet = noise[:, ~noisy[-1]]
        spikes = np.abs(quiet) > 1
        assert noisy[-1].sum() == 5
        assert np.median(np.abs(noise[:, noisy[-1]])) / 0.6745 == pytest.approx(2, rel=0.2)
        assert quiet[~spikes].std() == pytest.approx(0.1, rel=0.1)
        assert spikes.mean() == pytest.approx(0.03, abs=0.012)
        assert set(quiet[spikes].round()) == {-10, 10}
    assert (noisy[0] != noisy[1]).any()


def test_the_five_liars_tell_the_five_lies():
    x, _, false = first_arms(started("liars-v1"))
    honest = coopenv.make("clusters-v0", max_cycles=100)
    honest.reset(seed=0)
    _, _, true = first_arms(honest)

    def lie(x, y, told):
        flipped, kept = np.isclose(told, -y), np.isclose(told, y)
        if kept.all() or flipped.all():
            return "none" if kept.all() else "flip"
        if kept[:20].all() and flipped[20:].all():
            return "sleeper"
        if (kept | flipped).all():  # A plane through the origin must part the two.
            sides = np.where(flipped, -1, 1)[:, None] * x
            return "half" if linprog(np.zeros(5), sides, -np.ones(100), bounds=free).success else ""
        u = np.linalg.lstsq(x, (told - y) / 3)[0]
        if np.allclose(told, y + 3 * x @ u) and np.isclose(u @ u, 1):
            return "lure"
        fits = (least_squares(lambda u: 2 * np.sin(5 * x @ u) - told, u, max_nfev=20) for u in x)
        return "wave" if any(f.cost < 1e-9 and np.isclose(f.x @ f.x, 1) for f in fits) else ""

    free = (None, None)
    lies = Counter(lie(x[:, v], true[:, v], false[:, v]) for v in range(20))
    assert lies == {"none": 15, "lure": 1, "half": 1, "sleeper": 1, "wave": 1, "flip": 1}
