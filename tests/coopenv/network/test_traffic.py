import networkx as nx
import numpy as np
import pytest

import coopenv
from coopenv.render.renderer import Renderer


def rounds_of(graph, wishes, **options):
    """Yields the observations and the traffic of each round; a wish is (sample, payload)."""
    problem = coopenv.ArmedProblem([0.5])
    env = coopenv.make(graph=graph, problem=problem, messaging="payload", payload_size=1, **options)
    env.reset(seed=0)
    renderer = Renderer(env.network, "ansi", env.network.max_delay)
    for row in wishes:
        actions = [env.briefing.action(0, send=s, payload=[1] if p else None) for s, p in row]
        observations, *_ = env.step(dict(zip(env.agents, actions, strict=True)))
        yield observations, renderer.frame(env._run)


def test_a_message_crosses_one_link_a_round_away_from_its_sender():
    wishes = np.zeros((4, 4, 2), dtype=bool)
    wishes[0, 1, 0] = True
    loads = [traffic.load.tolist() for _, traffic in rounds_of(nx.path_graph(4), wishes)]
    nothing = [[0, 0]] * 3
    assert loads == [[[0, 1], [1, 0], [0, 0]], [[0, 0], [0, 0], [1, 0]], nothing, nothing]


@pytest.mark.parametrize("link_failure", [0.0, 0.4])
def test_all_that_is_sent_has_arrived_or_is_lost_or_in_flight(link_failure):
    tree = nx.balanced_tree(2, 3)  # One path between any two, so an arrival is one crossing.
    hops = nx.floyd_warshall_numpy(tree)
    wishes = np.random.default_rng(0).random((10, 15, 2)) < 0.5
    owed = np.zeros(15, dtype=int)
    rounds = rounds_of(tree, wishes, gamma=4, payload_hops=2, link_failure=link_failure)
    for wish, (observations, traffic) in zip(wishes, rounds, strict=True):
        addressed = (hops > 0) & ((hops <= 4) & wish[:, 0] | (hops <= 2) & wish[:, 1])
        owed += addressed.sum(axis=1) - traffic.arrived - traffic.lost
        got = [(o["msg_mask"] | o["msg_payload_mask"])[1:].sum() for o in observations.values()]
        assert traffic.in_flight.tolist() == owed.tolist()
        assert traffic.arrived.tolist() == got
        assert np.bincount(traffic.ends[:, ::-1].ravel(), traffic.load.ravel()).tolist() == got
        assert traffic.silent.tolist() == (~wish.any(axis=1)).tolist()
        assert not traffic.load[traffic.down].any()
        assert traffic.lost.any() == bool(link_failure)
