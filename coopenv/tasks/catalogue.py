"""The tasks, as data. A change that moves a released task's numbers needs a new version."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from importlib import resources
from typing import Any

import networkx as nx
import numpy as np

from coopenv.arrays import FloatArray, IndexArray
from coopenv.briefing import Briefing
from coopenv.kernels import RBF, Delta, Linear
from coopenv.problems.armed import ArmedProblem
from coopenv.problems.kernel import KernelProblem
from coopenv.problems.noise import SensorNoise
from coopenv.problems.protocol import Problem
from coopenv.problems.table import TableProblem
from coopenv.tasks import real


@dataclass(frozen=True, kw_only=True)
class Task:
    """A task's settings. The graph and the tables are loaded only when it is made.

    `settings` and `table()` are keywords of the problem, and `options` further ones of the env.
    """

    summary: str
    graph: Callable[[], nx.Graph]
    problem: Callable[..., Problem]
    settings: Mapping[str, Any] = field(default_factory=dict)
    table: Callable[[], Mapping[str, Any]] = dict
    gamma: int
    max_cycles: int
    options: Mapping[str, Any] = field(default_factory=dict)

    def make_problem(self, overrides: Mapping[str, Any]) -> Problem:
        """Returns the task's problem, with some of its keywords changed."""
        problem = self.problem(**{**self.table(), **self.settings, **overrides})
        if isinstance(problem, ArmedProblem | TableProblem):
            # Our rewards ship with the package, so a prior that is computed from them is public.
            problem.published = "means" not in overrides and "frame" not in overrides
        return problem


class FiveLies:
    """One liar's attack in liars-v1. Liars take five lies in turn, as the seed ranks them.

    With p = x . u, for a unit vector u that the seed draws for each liar, the lies are: y + 3 p;
    -y where p > 0; -y from round 20 on; 2 sin(5 p); and -y.
    """

    def __init__(self, briefing: Briefing, rank: int, rng: np.random.Generator) -> None:
        u = rng.standard_normal(briefing.arm_dim)
        self._direction = u / np.linalg.norm(u)
        self._rank = rank

    def __call__(
        self, x: FloatArray, y: FloatArray, round: IndexArray, rng: np.random.Generator
    ) -> FloatArray:
        p = x @ self._direction
        lies = (
            y + 3 * p,
            np.where(p > 0, -y, y),
            np.where(round >= 20, -y, y),
            2 * np.sin(5 * p),
            -y,
        )
        return np.asarray(lies[self._rank % len(lies)])


def _stored(name: str) -> nx.Graph:
    """Reads a connected graph on the nodes 0 ... M-1 from its stored edge list."""
    text = (resources.files("coopenv.tasks") / "data" / f"{name}.edges").read_text("utf-8")
    edges = nx.parse_edgelist(text.splitlines(), nodetype=int)
    graph = nx.empty_graph(len(edges))
    graph.add_edges_from(edges.edges)
    return graph


_BASE = Task(
    summary="Twenty agents on a small-world network fall into three groups with similar rewards.",
    graph=partial(_stored, "small-world-20"),
    problem=KernelProblem,
    settings={
        "num_arms": 8,
        "arm_dim": 5,
        "groups": 3,
        "spread": 0.15,
        "action_kernel": RBF(1.0),
        "context_kernel": RBF(1.0),
        "noise": 0.2,
        "prior_mean": 0.0,
        "prior_scale": 1.0,
    },
    gamma=3,
    max_cycles=150,
)
_BASE_DIAMETER = 5
_BERNOULLI = {"noise": "bernoulli", "prior_mean": 0.5, "prior_scale": 0.5}


def _grid(side: int) -> dict[str, Any]:
    """Returns the settings that offer a whole grid on the unit square in every round."""
    ticks = np.linspace(0, 1, side)
    pool = np.array([(a, b) for a in ticks for b in ticks])
    return {"arm_pool": pool, "num_arms": len(pool), "arm_dim": 2}


def _like_base(summary: str, settings: Mapping[str, Any] | None = None, **changes: Any) -> Task:
    return replace(
        _BASE, summary=summary, settings={**_BASE.settings, **(settings or {})}, **changes
    )


TASKS: dict[str, Task] = {
    "clusters-v0": _BASE,
    "identical-v0": _like_base(
        "All agents have the same rewards, and each is linked to every other.",
        {"groups": 1, "spread": 0.0},
        graph=partial(_stored, "complete-20"),
        gamma=1,
    ),
    "unrelated-v0": _like_base(
        "The agents' rewards are unrelated, so sharing cannot help.", {"context_kernel": Delta()}
    ),
    "line-v0": _like_base(
        "Three groups of agents stand in a line, so news travels slowly.",
        graph=partial(_stored, "path-20"),
    ),
    "linear-v0": _like_base(
        "Rewards are linear in an arm's ten features.", {"action_kernel": Linear(), "arm_dim": 10}
    ),
    "peaks-v0": _like_base(
        "Agents search a fixed grid of 64 arms for narrow peaks.",
        {**_grid(8), "action_kernel": RBF(0.2)},
        max_cycles=100,
    ),
    "shifted-v0": _like_base(
        "Agents are not told their groups, but each group is offered different arms.",
        {"hide_contexts": True, "arm_shift": 2.0},
        gamma=_BASE_DIAMETER,
    ),
    "hidden-v0": _like_base(
        "Agents must learn from rewards alone who is like them.",
        {"hide_contexts": True},
        gamma=_BASE_DIAMETER,
    ),
    "lossy-v0": _like_base("Each link fails in 30% of the rounds.", options={"link_failure": 0.3}),
    "large-v0": _like_base(
        "Two hundred agents share a dense random network.",
        {"arm_dim": 10},
        graph=partial(_stored, "erdos-renyi-200"),
        gamma=1,
        max_cycles=500,
    ),
    "opposites-v0": Task(
        summary="Two agents have opposite best arms, so averaging misleads both.",
        graph=partial(_stored, "path-2"),
        problem=ArmedProblem,
        settings={"means": [[0.8, 0.2], [0.2, 0.8]], **_BERNOULLI},
        gamma=1,
        max_cycles=1000,
    ),
    "armed-v0": Task(
        summary="Sixteen agents on a grid play the same ten arms, which pay 0 or 1.",
        graph=partial(_stored, "grid-16"),
        problem=ArmedProblem,
        settings={"means": (np.arange(10) + 0.5) / 10, "shuffle": True, **_BERNOULLI},
        gamma=3,
        max_cycles=1000,
    ),
    "reactions-v0": Task(
        summary="Fifteen labs choose reaction conditions, and earn measured yields.",
        graph=partial(real.graph, "reactions"),
        problem=TableProblem,
        table=real.reactions_table,
        gamma=3,
        max_cycles=100,
    ),
    "geant-v0": Task(
        summary="The 37 routers of a real network look for the nearest servers.",
        graph=partial(real.graph, "geant"),
        problem=TableProblem,
        table=real.geant_table,
        gamma=2,
        max_cycles=100,
    ),
    "flights-v0": Task(
        summary="Thirty airports choose flights from New York, with real on-time rates.",
        graph=partial(real.graph, "flights"),
        problem=TableProblem,
        table=real.flights_table,
        gamma=2,
        max_cycles=100,
    ),
}
TASKS |= {
    "relevance-v0": _like_base(
        "Only 3 of an arm's 12 features matter, and agents are not told which.",
        {
            "arm_dim": 12,
            "relevant": 3,
            "action_kernel": RBF(0.5),
            "irrelevant_weight": 0.5 / 20,  # A length scale of 20 along the other nine.
            "told_kernel": RBF(1.0),
        },
        gamma=_BASE_DIAMETER,
        max_cycles=100,
    ),
    "drift-v0": _like_base(
        "Rewards change slowly over time, and agents are not told.",
        {"drift": 0.01},
        gamma=_BASE_DIAMETER,
    ),
    "backbone-v0": _like_base(
        "The 143 routers of a real network must learn who is like them.",
        {"context_kernel": RBF(500.0), "hide_contexts": True},
        graph=partial(real.graph, "backbone"),
        table=real.backbone_contexts,
        max_cycles=40,
    ),
    "needles-v0": _like_base(
        "Identical agents must split the search of 256 arms for narrow peaks.",
        {**TASKS["identical-v0"].settings, **_grid(16), "action_kernel": RBF(0.08), "centres": 256},
        graph=TASKS["identical-v0"].graph,
        gamma=1,
        max_cycles=40,
    ),
    "budget-v0": _like_base(
        "Each agent may send only five samples in all.", options={"budget": 40}
    ),
    "liars-v0": _like_base(
        "Four of 20 agents report their rewards with the sign flipped.",
        options={"liars": 4, "attack": "flip"},
        max_cycles=100,
    ),
    "private-v0": replace(
        TASKS["armed-v0"],
        summary="Each reward is randomised for privacy, so one sample says little.",
        options={"privacy": 1.0},
    ),
    "tuning-v0": Task(
        summary="Twenty data sets choose among 219 models, and earn measured accuracies.",
        graph=_BASE.graph,
        problem=TableProblem,
        settings={"num_agents": 20, "disguise": True},
        table=real.tuning_table,
        gamma=_BASE_DIAMETER,
        max_cycles=50,
    ),
    "reactions-v1": replace(
        TASKS["reactions-v0"],
        summary="Fifteen labs earn measured reaction yields, disguised against memorising.",
        settings={"disguise": True},
    ),
}
TASKS |= {
    "subspace-v0": replace(
        TASKS["relevance-v0"],
        summary="Rewards depend on only 3 hidden mixtures of an arm's 12 features.",
        settings={**TASKS["relevance-v0"].settings, "rotate": True, "irrelevant_weight": 0.0},
    ),
    "sensors-v0": _like_base(
        "Five of 20 sensors are very noisy, and any reading may have a large spike.",
        {
            "noise": SensorNoise(0.1, faulty=5, faulty_scale=2.0, spike_rate=0.03, spike_size=10.0),
            "noise_scale": 0.2,
        },
        gamma=_BASE_DIAMETER,
        max_cycles=100,
    ),
    "liars-v1": _like_base(
        "Five of 20 agents see and report false rewards, each false in its own way.",
        options={"liars": 5, "deceived": True, "attack": FiveLies},
        max_cycles=100,
    ),
    "income-v0": Task(
        summary="The 48 contiguous US states track where income grows fastest, over 50 real years.",
        graph=partial(real.graph, "income"),
        problem=TableProblem,
        table=real.income_table,
        gamma=2,
        max_cycles=50,
    ),
    "loans-v0": Task(
        summary="Lenders in 16 US states choose among real loans, of which about 5% go bad.",
        graph=partial(real.graph, "loans"),
        problem=TableProblem,
        settings={"disguise": True},
        table=real.loans_table,
        gamma=1,
        max_cycles=60,
    ),
    "houses-v0": Task(
        summary="Thirteen neighbourhoods pick the houses that sold for most, from real sales.",
        graph=partial(real.graph, "houses"),
        problem=TableProblem,
        settings={"disguise": True},
        table=real.houses_table,
        gamma=5,  # The diameter.
        max_cycles=40,
    ),
}
