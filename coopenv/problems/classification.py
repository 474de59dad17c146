"""A labelled data set as a bandit: an arm is a label for this round's example."""

import re
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Self

import networkx as nx
import numpy as np

from coopenv import checks
from coopenv.arrays import FloatArray, IndexArray
from coopenv.io.names import clean, is_gap_among_names, lookalikes
from coopenv.kernels import RBF, Delta, Kernel, KernelFunction, Linear, as_kernel
from coopenv.problems.base import BuiltInProblem, typical_distance
from coopenv.problems.matching import agents_at_nodes, check_size
from coopenv.problems.noise import Noise, NoiseOption
from coopenv.problems.precision import float32_arms

# One tag of a list that is written as text, such as "red|green" or "['red', 'green']".
_TAG = re.compile(r"\w[^|;,'\"()\[\]{}]*")


@dataclass(eq=False, repr=False)
class ClassificationProblem(BuiltInProblem):
    """Each round an agent sees one of its examples, names a label, and earns 1 if it is right.

    Arm k is the example's features followed by the k-th label, one-hot, and K_x is
    `feature_kernel` between arms with one label and 0 between others. Regret counts mistakes.
    An agent goes through its examples in a random order, and then through them again.
    All agents have the same F, and the prior's mean and scale are those of a random guess's reward.

    Args:
        X: the features, (examples, p): an array or a DataFrame of numbers.
        y: each example's one label, a number or a name. Names that look like slips, gaps or lists
            of labels are refused, unless they come as a pandas `Categorical`.
        agents: how many agents the seed splits the examples among; by default, the graph's
            nodes. Or each example's agent, by a name that the graph's nodes have too.
        concentration: each label's examples are split in shares drawn from a symmetric Dirichlet
            distribution with this parameter, so a small one gives each agent few labels. None
            splits them evenly. Every agent gets at least one example. It has no effect where
            `agents` names the owners.
        scale: whether each feature gets mean 0 and standard deviation 1.
        feature_kernel: by default RBF, with the typical distance between examples as length scale.
        noise: the standard deviation of Gaussian noise on the reward, one for each agent, a
            `SensorNoise`, or a function `noise(rng, n)`.
        noise_scale: what agents are told of the noise. No smooth F fits labels exactly, so by
            default it is the true noise and half the rewards' spread, added in squares.
        told_kernel: a K_x between whole arms, to tell agents in place of the product.
        hide_contexts: whether to keep from the agents that they all have one F.

    Attributes:
        labels: the distinct labels, sorted; arm k names `labels[k]`.
        agents: the agents' names or numbers, or None if any graph will do.
    """

    X: Any
    y: Any
    _: KW_ONLY
    agents: Any = None
    concentration: float | None = 1.0
    scale: bool = True
    feature_kernel: KernelFunction | None = None
    noise: NoiseOption = 0.0

    # An instance lists the examples agent by agent in `_order`, and agent v has `_sizes[v]`.
    _order: IndexArray = field(init=False)
    _sizes: IndexArray = field(init=False)

    def __post_init__(self) -> None:
        features = checks.finite_array("X", self.X, ndim=2)
        self.labels, self._label = _numbered("y", self.y, len(features))
        if len(self.labels) < 2:
            raise ValueError(f"y needs at least two labels; it has only {self.labels[0]!r}")
        if any(isinstance(label, float) and label % 1 for label in self.labels):
            raise ValueError("y holds fractions, so it is a quantity; it must hold labels")
        if checks.flag("scale", self.scale):
            varies = np.ptp(features, axis=0) > 0
            features = varies * (features - features.mean(axis=0))
            features /= np.where(varies, features.std(axis=0), 1)
        self._features = float32_arms(features)
        self.num_arms = len(self.labels)
        self.arm_dim = features.shape[1] + len(self.labels)
        del self.X, self.y  # Workers and instances need no second copy of the data.

        self._owner = None
        if np.ndim(self.agents) > 0:
            self.agents, self._owner = _numbered("agents", self.agents, len(features))
        elif self.agents is not None:
            self.agents = tuple(range(checks.whole_number("agents", self.agents, at_least=1)))
        if self.concentration is not None:
            checks.number("concentration", self.concentration, above=0)

        kernel = self.feature_kernel or RBF(typical_distance(features))
        kernel = as_kernel(kernel, probe=features, name="feature_kernel")
        product = _LinearByLabel if isinstance(kernel, Linear) else _ByLabel
        noise = Noise(self.noise)
        chance = 1 / self.num_arms
        spread = float(np.sqrt(chance * (1 - chance)))
        self._set_defaults(
            noise,
            np.concatenate(self.offer(np.arange(2))[0]),
            action_kernel=product(kernel, features.shape[1]),
            prior_mean=chance,
            prior_scale=spread,
            noise_scale=float(np.hypot(noise.scale, spread / 2)),
        )

    def draw(self, graph: nx.Graph, rng: np.random.Generator) -> Self:
        """Shares the examples out, unless their owners are given, and shuffles each agent's."""
        if self._owner is not None:
            agents = agents_at_nodes(list(map(clean, self.agents)), graph)
            owner: IndexArray = np.argsort(agents)[self._owner]
        else:
            check_size(graph, len(self.agents or graph))
            agents = np.arange(len(graph))
            owner = dirichlet_split(self._label, len(graph), self.concentration, rng)
        instance = self._instance(agents, np.zeros((len(graph), 1)), Delta(), rng)
        if np.isscalar(self.noise) and self.noise == 0:
            instance.bernoulli = True
        instance._order = np.lexsort((rng.random(len(owner)), owner))
        instance._sizes = np.bincount(owner)
        return instance

    def decision_sets(self, rng: np.random.Generator) -> tuple[FloatArray, FloatArray]:
        """Returns the arms and means of each agent's next example in an instance."""
        sizes = self._sizes
        if self._round == 0:  # So episodes differ even where `problem_seed` holds the split.
            self._first = rng.integers(sizes)
        positions = (self._first + self._round) % sizes
        self._round += 1
        return self.offer(self._order[np.cumsum(sizes) - sizes + positions])

    def offer(self, examples: IndexArray) -> tuple[FloatArray, FloatArray]:
        """Returns the arms, (n, K, d), and their means, (n, K), for these rows of X."""
        arms = np.empty((len(examples), self.num_arms, self.arm_dim), dtype=np.float32)
        arms[:, :, : -self.num_arms] = self._features[examples, None]
        arms[:, :, -self.num_arms :] = np.eye(self.num_arms)
        right = self._label[examples, None] == np.arange(self.num_arms)
        return arms, right.astype(np.float64)


def dirichlet_split(
    label: IndexArray, num_agents: int, concentration: float | None, rng: np.random.Generator
) -> IndexArray:
    """Returns each example's agent. Every agent first gets one example, so that none has none."""
    if num_agents > len(label):
        raise ValueError(f"{len(label):,} examples cannot be split among {num_agents:,} agents")
    position = rng.permutation(len(label))
    owner = position % num_agents
    if concentration is not None:
        for k in range(label.max() + 1):
            shares = rng.dirichlet(np.full(num_agents, concentration))
            examples = (label == k) & (position >= num_agents)
            owner[examples] = rng.choice(num_agents, examples.sum(), p=shares)
    return owner


@dataclass(frozen=True)
class _ByLabel:
    """k((a, l), (b, m)) = kernel(a, b) l . m, where a is the first p numbers and l is one-hot."""

    kernel: Kernel
    p: int

    def __call__(self, A: FloatArray, B: FloatArray) -> FloatArray:
        p = self.p
        return self.kernel(A[:, :p], B[:, :p]) * Linear()(A[:, p:], B[:, p:])

    def diagonal(self, A: FloatArray) -> FloatArray:
        return self.kernel.diagonal(A[:, : self.p]) * Linear().diagonal(A[:, self.p :])


class _LinearByLabel(_ByLabel):
    def features(self, A: FloatArray) -> FloatArray:
        """Returns LinUCB's block vectors: the features in their label's block, and 0 elsewhere."""
        A = np.asarray(A, dtype=np.float64)
        blocks = A[:, self.p :, None] * A[:, None, : self.p]
        return blocks.reshape(len(A), (A.shape[1] - self.p) * self.p)


def _numbered(name: str, values: Any, count: int) -> tuple[tuple[Any, ...], IndexArray]:
    """Returns the distinct values, sorted, and which of them each value is."""
    import pandas as pd

    as_written = str(getattr(values, "dtype", None)) == "category"
    values = np.asarray(values, dtype=object)
    if values.shape not in ((count,), (count, 1)):
        raise ValueError(
            f"{name} must have one value for each of the {count:,} rows of X; "
            f"got shape {values.shape}"
        )
    try:
        codes, distinct = pd.factorize(values.ravel(), sort=True)
    except TypeError:
        raise ValueError(
            f"{name} must have a single name or number for each row of X, and no lists or sets"
        ) from None
    if codes.min() < 0:
        raise ValueError(f"{name} lacks a value in row {codes.argmin()}")
    if not as_written and (doubt := _doubt(distinct.tolist(), may_be_tags=name == "y")):
        raise ValueError(
            f"{name} {doubt}. Correct it, or pass `pandas.Categorical({name})` to take the names "
            "as written."
        )
    return tuple(distinct.tolist()), codes


def _doubt(names: list[Any], *, may_be_tags: bool) -> str | None:
    """Returns what makes some name look like a slip, a gap or a list of other names."""
    if pair := lookalikes(names):
        return f"has both {pair[0]!r} and {pair[1]!r}"
    tags = [[tag.strip() for tag in _TAG.findall(str(name))] for name in names]
    seen_alone = {own[0] for own in tags if len(own) == 1}
    for name, own in zip(names, tags, strict=True):
        if is_gap_among_names(clean(name)):
            return f"holds {name!r}, which may be a missing value"
        is_list = isinstance(name, tuple | frozenset) or (len(own) > 1 and seen_alone >= set(own))
        if may_be_tags and is_list:
            return f"must have a single name or number for each row, but {name!r} lists several"
    return None
