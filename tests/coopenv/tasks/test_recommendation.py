"""The recommendation example, on made-up ratings: even users like even items, and odd ones odd."""

import runpy
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import baselines
import coopenv

EXAMPLE = Path(__file__).parents[3] / "examples" / "recommendation.py"
make_env = runpy.run_path(str(EXAMPLE))["make_env"]

RATINGS = pd.DataFrame(
    [(user, item, 1 + 4 * (user % 2 == item % 2)) for user in range(60) for item in range(80)],
    columns=["userId", "movieId", "rating"],
).sample(frac=0.5, random_state=0)


@pytest.fixture
def make(tmp_path):
    nx.write_edgelist(nx.circulant_graph(60, [1, 2]), tmp_path / "friends.txt", data=False)

    def make(ratings=RATINGS, header=True, delimiter=","):
        text = ratings.to_csv(index=False, header=header).replace(",", delimiter)
        (tmp_path / "ratings.csv").write_text(text)
        env = make_env(tmp_path / "ratings.csv", tmp_path / "friends.txt", 6, 2, max_cycles=60)
        env.reset(seed=0)
        return env

    return make


def test_one_of_25_items_is_liked_and_the_features_help_to_find_it(make):
    env = make()
    assert env.state().shape == (6, 25, 2) and nx.is_connected(env.network.graph)
    assert_array_equal(np.sort(env.mean_rewards()), [[0] * 24 + [1]] * 6)
    learner, guesser = (
        coopenv.play(env, baselines.make(policy), seed=0).rewards.mean()
        for policy in ("kernel-ucb", "random")
    )
    assert guesser < 0.07 < learner


def test_a_players_own_ratings_do_not_move_the_features(make):
    env = make()
    plays = RATINGS["userId"].astype(str).isin(env.network.graph)
    flipped = make(RATINGS.assign(rating=RATINGS["rating"].mask(plays, 6 - RATINGS["rating"])))
    assert_array_equal(flipped.problem.features, env.problem.features)
    assert not np.array_equal(flipped.problem.likes, env.problem.likes)


@pytest.mark.parametrize(("header", "delimiter"), [(False, "\t"), (False, "::"), (True, "; ")])
def test_other_delimiters_and_no_header_give_the_same_task(make, header, delimiter):
    assert_array_equal(make(RATINGS, header, delimiter).state(), make().state())


def test_a_user_who_likes_nothing_sleeps(make):
    user = int(make().network.labels[0])
    env = make(RATINGS.assign(rating=RATINGS["rating"].mask(RATINGS["userId"] == user, 1)))
    episode = coopenv.play(env, baselines.make("random"), seed=0)
    assert episode.awake.mean(axis=0).tolist() == [0, 1, 1, 1, 1, 1]
