"""A labelled data set as a bandit: an arm is a label for this round's example."""

import re
from dataclasses import dataclass
from typing import Any

import networkx as nx
import numpy as np

from coopenv import checks
from coopenv.arrays import FloatArray, IndexArray
from coopenv.io.names import clean, is_gap_among_names, lookalikes
from coopenv.kernels import RBF, Delta, Kernel, KernelFunction, Linear, as_kernel
from coopenv.problems.matching import agents_at_nodes, check_size
from coopenv.problems.noise import Noise, NoiseOption, NoisyInstance
from coopenv.problems.parts import one_line
from coopenv.problems.prior import Prior, typical_distance
from coopenv.problems.protocol import Facts, Instance

# One tag of a list that is written as text, such as "red|green" or "['red', 'green']".
_TAG = re.compile(r"\w[^|;,'\"()\[\]{}]*")


class ClassificationProblem:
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

    def __init__(
        self,
        X: Any,
        y: Any,
        *,
        agents: Any = None,
        concentration: float | None = 1.0,
        scale: bool = True,
        feature_kernel: KernelFunction | None = None,
        noise: NoiseOption = 0.0,
        noise_scale: float | None = None,
        told_kernel: KernelFunction | None = None,
        hide_contexts: bool = False,
    ) -> None:
        features = checks.finite_array("X", X, ndim=2)
        self.labels, self._label = _numbered("y", y, len(features))
        _check_labels(self.labels, as_written=_is_categorical(y))
        if checks.flag("scale", scale):
            varies = np.ptp(features, axis=0) > 0
            features = varies * (features - features.mean(axis=0))
            features /= np.where(varies, features.std(axis=0), 1)
        self.exact_arms = features
        self.num_arms = len(self.labels)
        self.arm_dim = features.shape[1] + len(self.labels)

        self.agents: tuple[Any, ...] | None = None
        self._owner: IndexArray | None = None
        if np.ndim(agents) > 0:
            self.agents, self._owner = _numbered("agents", agents, len(features))
        elif agents is not None:
            self.agents = tuple(range(checks.whole_number("agents", agents, at_least=1)))
        if concentration is not None:
            checks.number("concentration", concentration, above=0)
        self._concentration = concentration
        self._noise = Noise.parse(noise)

        if feature_kernel is None:
            feature_kernel = RBF(typical_distance(features))
        kernel = as_kernel(feature_kernel, probe=features, name="feature_kernel")
        product = _LinearByLabel if isinstance(kernel, Linear) else _ByLabel
        chance = 1 / self.num_arms
        spread = float(np.sqrt(chance * (1 - chance)))
        if noise_scale is None:
            noise_scale = float(np.hypot(self._noise.scale, spread / 2))
        self._prior = Prior(
            action_kernel=product(kernel, features.shape[1]),
            context_kernel=Delta(),
            told_kernel=told_kernel,
            hide_contexts=hide_contexts,
            prior_mean=chance,
            prior_scale=spread,
            noise_scale=noise_scale,
        )
        self._prior.check(_arms(features[:4], self.num_arms).reshape(-1, self.arm_dim))

    def __repr__(self) -> str:
        return one_line(self, f"{len(self._label):,} examples")

    def draw(self, graph: nx.Graph, rng: np.random.Generator) -> Instance:
        """Shares the examples out, unless their owners are given, and shuffles each agent's."""
        if self.agents is not None and self._owner is not None:
            agents = agents_at_nodes(list(map(clean, self.agents)), graph)
            owner: IndexArray = np.argsort(agents)[self._owner]
        else:
            check_size(graph, len(self.agents or graph))
            agents = np.arange(len(graph))
            owner = dirichlet_split(self._label, len(graph), self._concentration, rng)
        order = np.lexsort((rng.random(len(owner)), owner))
        facts = self._prior.facts(self._noise, contexts=np.zeros((len(graph), 1)))
        noise = self._noise.draw(agents, rng)
        return _ClassificationInstance(self, facts, noise, order, np.bincount(owner))

    def offer(self, examples: IndexArray) -> tuple[FloatArray, FloatArray]:
        """Returns the arms, (n, K, d), and their means, (n, K), for these rows of X."""
        right = self._label[examples, None] == np.arange(self.num_arms)
        return _arms(self.exact_arms[examples], self.num_arms), right.astype(np.float64)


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


@dataclass(eq=False)
class _ClassificationInstance(NoisyInstance):
    """`order` lists the examples agent by agent; agent v has `sizes[v]` of them."""

    problem: ClassificationProblem
    facts: Facts
    noise: Noise
    order: IndexArray
    sizes: IndexArray
    positions: IndexArray | None = None

    @property
    def bernoulli(self) -> bool:
        """Whether rewards are 0 or 1, as they are without noise."""
        return self.noise.bernoulli or self.noise == Noise(0.0)

    def decision_sets(self, rng: np.random.Generator) -> tuple[FloatArray, FloatArray]:
        if self.positions is None:
            # A random start makes episodes differ even where `problem_seed` holds the split.
            self.positions = rng.integers(self.sizes)
        else:
            self.positions = (self.positions + 1) % self.sizes
        starts = np.cumsum(self.sizes) - self.sizes
        return self.problem.offer(self.order[starts + self.positions])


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


def _arms(features: FloatArray, num_labels: int) -> FloatArray:
    n, p = features.shape
    arms = np.empty((n, num_labels, p + num_labels), dtype=np.float32)
    arms[:, :, :p] = features[:, None]
    arms[:, :, p:] = np.eye(num_labels)
    return arms


def _numbered(name: str, values: Any, count: int) -> tuple[tuple[Any, ...], IndexArray]:
    """Returns the distinct values, sorted, and which of them each value is."""
    import pandas as pd

    as_written = _is_categorical(values)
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
    if not as_written:
        consent = f"or pass `pandas.Categorical({name})` to take the names as written"
        if pair := lookalikes(distinct):
            raise ValueError(
                f"{name} has both {pair[0]!r} and {pair[1]!r}. Spell them alike, {consent}."
            )
        for value in distinct:
            if is_gap_among_names(clean(value)):
                raise ValueError(
                    f"{name} holds {value!r}. Leave out rows with no value, {consent}."
                )
    return tuple(distinct.tolist()), codes


def _check_labels(labels: tuple[Any, ...], *, as_written: bool) -> None:
    """Raises a ValueError unless these are two or more classes, and no quantity or sets of tags."""
    if len(labels) < 2:
        raise ValueError(f"y needs at least two labels; it has only {labels[0]!r}")
    if any(isinstance(label, float) and label % 1 for label in labels):
        raise ValueError("y holds fractions, so it is a quantity; it must hold labels")
    if as_written:
        return
    tags = {label: [tag.strip() for tag in _TAG.findall(str(label))] for label in labels}
    seen_alone = {own[0] for own in tags.values() if len(own) == 1}
    for label, own in tags.items():
        if isinstance(label, tuple | frozenset) or (len(own) > 1 and seen_alone.issuperset(own)):
            raise ValueError(
                f"y must have a single name or number for each row of X, but {label!r} lists "
                "several. If each combination is a class, pass `pandas.Categorical(y)`."
            )


def _is_categorical(values: Any) -> bool:
    return str(getattr(values, "dtype", None)) == "category"
