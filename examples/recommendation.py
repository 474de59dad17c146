"""Recommendation on a social graph: each round offers a user 25 items, of which they liked one."""

from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.linalg import svds

import coopenv


def make_env(
    ratings: str, edges: str, users: int = 20, rank: int = 10, like: float = 4, **options: Any
) -> coopenv.CoopEnv:
    """Users seek the items that they rated `like` or more. The columns are user, item, rating."""
    table = pd.read_csv(ratings, sep=None, engine="python", header=None, dtype=str)
    table = table.dropna(axis=1, how="all").iloc[:, :3].dropna().map(str.strip)  # As in "1::2::5".
    table.columns = ["user", "item", "rating"]
    if table["rating"].iloc[0][0].isalpha():  # The file has a header.
        table = table.iloc[1:]
    table = table.astype({"rating": float}).drop_duplicates(["user", "item"], keep="last")
    network = nx.relabel_nodes(coopenv.load_graph(edges), str)
    network.remove_nodes_from(set(network) - set(table["user"]))
    graph = coopenv.connected_piece(network, users, seed=0)

    # The features come from the users who do not play, so they hold nothing of a player's likes.
    others = table[~table["user"].isin(set(graph))]
    rows, _ = pd.factorize(others["user"], sort=True)
    columns, items = pd.factorize(others["item"], sort=True)
    matrix = coo_array((others["rating"], (rows, columns)))
    _, singular_values, right = svds(matrix, rank, v0=np.ones(min(matrix.shape)))
    features = right.T * singular_values
    features /= np.linalg.norm(features, axis=1).mean()
    liked = table[table["rating"] >= like]
    likes = [items.isin(liked.loc[liked["user"] == user, "item"]) for user in graph]
    return coopenv.make(problem=Recommendation(features, likes), graph=graph, **options)


class Recommendation:
    """The reward is 1 for the liked item, so regret counts the misses."""

    num_arms, bernoulli = 25, True
    facts = coopenv.Facts(
        action_kernel=coopenv.Linear(), prior_mean=1 / 25, prior_scale=0.2, noise_scale=0.2
    )

    def __init__(self, features: coopenv.FloatArray, likes: list[coopenv.BoolArray]) -> None:
        self.features, self.likes, self.arm_dim = features, likes, features.shape[1]

    def draw(self, graph: nx.Graph, rng: np.random.Generator) -> "Recommendation":
        return self

    def decision_sets(self, rng: np.random.Generator) -> tuple[list[Any], list[Any]]:
        arms, means = [], []
        for liked in self.likes:
            hit = rng.permutation(np.flatnonzero(liked))[:1]
            misses = rng.permutation(np.flatnonzero(~liked))[: self.num_arms - 1]
            items = rng.permutation([*hit, *misses]) if hit.size else hit  # With none, it sleeps.
            arms.append(self.features[items])
            means.append(liked[items])
        return arms, means

    def rewards(self, means: coopenv.FloatArray, rng: np.random.Generator) -> coopenv.FloatArray:
        return means
