"""Reads a kernel baseline's `similarity=` option."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import coopenv
from baselines.gp.prior import Prior
from baselines.gp.refit import Refit
from baselines.gp.samples import Samples
from baselines.gp.similarity.embedding import embedding_similarity
from baselines.gp.similarity.graph import LaplacianSimilarity
from baselines.gp.similarity.peers import GRAPH_RHO, Peers, first_guess
from baselines.gp.similarity.rewards import INITIAL, reward_similarity
from coopenv import Briefing, FloatArray, IndexArray, checks


def _refit(estimate: Callable[..., FloatArray], samples: Samples, prior: Prior) -> Prior:
    return prior.replace(similarity=estimate(samples, prior))


# For each name, K_z between two different agents at first, and the hook that takes over.
_NAMED: dict[str, tuple[float, Refit | None]] = {
    "ones": (1.0, None),
    "identity": (0.0, None),
    "embedding": (0.0, partial(_refit, embedding_similarity)),
    "rewards": (INITIAL, partial(_refit, reward_similarity)),
}


def check_similarity(option: Any) -> None:
    """Raises a ValueError unless the option is None, a name, a PSD matrix or a function."""
    if isinstance(option, str):
        checks.known("similarity", option, [*_NAMED, "laplacian", "peers"])
    elif option is not None and not callable(option):
        coopenv.check_psd("similarity", option)


def choose_similarity(
    option: Any, briefing: Briefing, *, rho: float, unit_diagonal: bool
) -> tuple[Callable[[IndexArray, IndexArray], FloatArray], Refit | None]:
    """Returns K_z between agent indices before round 0, and the hook that then takes over."""
    if option is None:
        if briefing.similarity is not None:
            return briefing.similarity, None
        option = "embedding"
    if isinstance(option, str):
        if option == "laplacian":
            return LaplacianSimilarity(briefing.network, rho, unit_diagonal=unit_diagonal), None
        if option == "peers":
            graph = LaplacianSimilarity(briefing.network, GRAPH_RHO, unit_diagonal=True)
            return partial(first_guess, graph), Peers(graph)
        between, estimator = _NAMED[option]
        return partial(_uniform, between), estimator
    if callable(option):
        return partial(_checked_call, option), None
    matrix, num_agents = np.asarray(option, dtype=np.float64), len(briefing.agents)
    if len(matrix) != num_agents:
        raise ValueError(f"similarity has shape {matrix.shape}, but there are {num_agents} agents")
    return partial(_block, matrix), None


def _uniform(between: float, us: IndexArray, vs: IndexArray) -> FloatArray:
    return np.where(us[:, None] == vs, 1.0, between)


def _block(matrix: FloatArray, us: IndexArray, vs: IndexArray) -> FloatArray:
    return np.asarray(matrix[np.ix_(us, vs)])


def _checked_call(function: Callable[..., Any], us: IndexArray, vs: IndexArray) -> FloatArray:
    values = function(us.copy(), vs.copy())
    if np.shape(values) != (len(us), len(vs)):
        raise ValueError(
            f"similarity(us, vs) must return shape {len(us), len(vs)}; got {np.shape(values)}"
        )
    return coopenv.check_psd("similarity", values) if np.array_equal(us, vs) else np.asarray(values)
