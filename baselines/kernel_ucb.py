"""Coop-Kernel-UCB (Dubey and Pentland, ICML 2020), and the variants that it is compared with.

Headings in quotes are those of the authors' slides. Agent v has the reward function F(x, z_v), and
after round t it sends the message <t, v, x, y>, which travels gamma hops.

"Kernel Assumption". One kernel relates every agent's rewards:

    K((x, z), (x', z')) = K_z(z, z') K_x(x, x')

"Non-identical rewards". The agent runs Kernel-UCB under that kernel. Its samples have the Gram
matrix G and the rewards y, and k is their kernel with (x, z_v). It plays the x with the highest

    mean(x) + beta std(x),  where  mean(x)  = k' (G + ridge I)^-1 y
                                   std(x)^2 = K((x, z_v), (x, z_v)) - k' (G + ridge I)^-1 k

"Heterogeneity". It accepts messages only from its clique: see `CoopKernelUCB`.

"Delays". It runs gamma such learners in turn: see `SubsampledCoopKernelUCB`.

`KernelPolicy.decide` is a round. In `gp/`, the kernel is `Prior.cross_covariance`, the mean and std
are `Cholesky.update`, and "Estimating K_z" is `embedding_similarity`.

Departures from the paper:
- `CoopKernelUCB` uses a message on arrival, and `EagerKernelUCB` also drops the cliques. The regret
  bound is about the subsampled form alone.
- beta is 1 unless told otherwise; the bound needs beta="theory".
- The clique cover is greedy, so it may have more cliques than the bound's chi-bar.
- The slides' naive averaging counts pulls of K fixed arms, as `NaiveAveragingUCB1` does.
  `NaiveAveragingUCB` is the same idea under a kernel, so that it runs on any task.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from baselines.cliques import clique_cover
from baselines.fitted.batches import scores as spread_scores
from baselines.gp import memory
from baselines.gp.model import Model, ModelOptions
from baselines.gp.posterior import Posterior
from baselines.gp.samples import Samples
from baselines.gp.sharing import Posteriors
from baselines.policy import ArrayPolicy, Decisions, Inboxes, Pairs, Uniforms
from baselines.scoring import TIE, best_arm, level_ties
from coopenv import Briefing, FloatArray, IndexArray, UnsupportedTask, checks


@dataclass(kw_only=True, eq=False)
class KernelPolicy(ArrayPolicy, ModelOptions):
    """Plays argmax mean + beta * std under the kernel K_z K_x. A subclass says whom agents hear.

    Attributes:
        beta: a number, a function of the round, or "theory" for Abbasi-Yadkori's bound.
        delta: the failure probability of that bound.
        rule: "ucb", or "thompson" for the best arm of a joint draw whose spread beta scales.
        action_kernel: K_x; by default the briefing's. It can be any positive semi-definite
            function of two arrays of arms.
        similarity: K_z. By default the briefing's, or "embedding" where that is hidden. Otherwise
            "ones", "identity", "laplacian", "embedding", "rewards", "peers", an (M, M) matrix, or
            a function of two arrays of agent indices.
        rho: the rho of the "laplacian" K_z, (L + rho I)^-1.
        unit_diagonal: whether that K_z is scaled so that K_z(v, v) = 1.
        noise_scale: the noise's scale, in the rewards' units; by default the briefing's.
        forget: eps of TV-GP-UCB's time kernel (1 - eps)^(|t - t'| / 2), which is the true prior
            of a task with `drift=eps`. It does not go with `features`.
        features: approximates the kernel by this many features for each group of alike agents, so
            that a round's cost stops growing. By default nothing is approximated.
        refit: a hook `(samples, prior) -> prior` that revises the `Prior` when 1, 2, 4, 7, 12, ...
            rounds have had time to reach every listener. It runs after any estimate of K_z and
            any `fit_` keyword. An object is copied for each group of agents that know the same,
            and may have `start(briefing, prior) -> prior` and `next_refit(rounds) -> rounds`.
        fit_lengthscales: whether to learn the shape of an RBF or Matérn K_x.
        fit_noise: whether to learn each sender's noise.
        fit_levels: whether to learn an intercept for each agent.
        fit_scales: whether to learn an output scale for each agent.
        fit_drift: whether to learn how F changes over time.
        fit_trust: whether to learn whom to believe. A hidden K_z is then "peers" by default.
        spread: whether alike agents try different arms, by GP-BUCB's hallucinated observations.
            It acts where arms are fixed and the rule is UCB.
    """

    beta: float | str | Callable[[int], float] = 1.0
    delta: float = 0.05
    rule: str = "ucb"
    spread: bool = False

    def decide(self, inboxes: Inboxes) -> Decisions:
        """Plays a round, with a row for each agent."""
        self.arms = inboxes.arms  # The decision sets D_{v,t}.
        self.posteriors.add(*self._messages(inboxes))  # The messages <t, v, x, y> of its senders.
        mean, std = self.posteriors.predict(self.arms)  # Under K_z(z, z') K_x(x, x').
        tie_breakers = self._uniforms()
        scores = self.scores(mean, std, self.round)
        return Decisions(best_arm(self._checked_scores(scores), tie_breakers))

    def scores(self, mean: FloatArray, std: FloatArray, round: int) -> FloatArray:
        """Returns mean + beta * std, or what `rule` and `spread` ask for. The highest is played.

        Override it for a rule of your own. Each row's scores must follow from that row alone.

        Args:
            mean: the posterior mean of each agent's arms, in the rewards' units, (agents, K).
            std: the posterior standard deviation, likewise.
            round: counted from 0.
        """
        beta = self.betas(round)
        if self.rule == "thompson":
            normals = [rng.standard_normal(self.briefing.num_arms) for rng in self._rngs]
            scores = mean + beta * self.posteriors.draw(np.array(normals))
        elif self.spread and self.briefing.fixed_arms:
            scores = self._spread_scores(mean, std, beta, round)
        else:
            scores = mean + beta * std
        return level_ties(scores, TIE * self.briefing.prior_scale)

    def betas(self, round: int) -> FloatArray:
        """Returns each agent's beta in this round, (agents, 1).

        With the norm bound B and the noise's scale R in prior units, "theory" stands for::

            B + R / sqrt(ridge) * sqrt(log det(I + G / ridge) + 2 log(1 / delta))
        """
        if self.beta == "theory":
            B = self.briefing.norm_bound
            R = self._model.noise_scale / self.briefing.prior_scale
            log_det = np.maximum(self.posteriors.log_det(), 0.0)[:, None]
            radius = np.sqrt(log_det + 2 * np.log(1 / self.delta))
            return np.asarray(B + R / np.sqrt(self._model.ridge) * radius)
        beta = self.beta(round) if callable(self.beta) else self.beta
        beta = checks.number(f"beta({round})", beta, at_least=0)
        return np.full((len(self.posteriors.agents), 1), beta)

    def senders(self, briefing: Briefing) -> Mapping[int, IndexArray]:
        """Returns whom each agent listens to, by index: itself, and any of its neighbourhood."""
        raise NotImplementedError(f"{type(self).__name__} must say whom agents hear, in senders")

    def period(self, briefing: Briefing) -> int:
        """Returns how many learners take turns: round t uses and feeds number t mod period."""
        return 1

    def posterior(self, index: int) -> Posterior:
        """Returns a copy of the posterior with which agent `index` made its last choice.

        Its prior leaves out senders whom K_z does not relate to the agent, unless `refit` is set.
        """
        self._check_reset()
        if checks.whole_number("index", index) not in self.posteriors.agents:
            raise ValueError(f"This policy has no posterior for agent {index}")
        return self.posteriors.posterior(index)

    # The rest of this class checks and sets up.

    def __post_init__(self) -> None:
        if isinstance(self.beta, str):
            checks.known("beta (give a number, a function or)", self.beta, ["theory"])
        elif not callable(self.beta):
            checks.number("beta", self.beta, at_least=0)
        checks.number("delta", self.delta, above=0, at_most=1)
        checks.known("rule", self.rule, ["ucb", "thompson"])
        checks.flag("spread", self.spread)
        super().__post_init__()

    def _prepare(self) -> None:
        self.__post_init__()  # Fields may have been assigned since.
        if self.beta == "theory" and self.briefing.norm_bound is None:
            raise UnsupportedTask("beta='theory' needs a task that states a norm_bound")
        if self.rule == "thompson":
            size = 32 * self.briefing.num_arms**2
            checks.fits_in_memory("Thompson sampling", size, remedy="Offer fewer arms.")
        plan = self._plan(self.briefing)
        memory.check_fits(plan)
        self._model, self._heard, self._period, _ = plan
        self._listen(list(self._heard))

    def _plan(self, briefing: Briefing) -> memory.Plan:
        model = Model(briefing, self)
        senders = self._checked_senders(briefing)
        if self.beta != "theory":  # That beta counts every sample, related or not.
            senders = {v: model.related(v, heard) for v, heard in senders.items()}
        period = checks.whole_number("period", self.period(briefing), at_least=1)
        period = min(period, briefing.horizon)  # Further learners would never get a turn.
        return memory.Plan(model, senders, period, briefing.network.guaranteed or not self.local)

    def _start(self, agents: IndexArray, rngs: Sequence[np.random.Generator]) -> None:
        if not np.array_equal(agents, self.posteriors.agents):
            self._listen(agents.tolist())
        self._rngs = rngs
        # Thompson sampling draws from the same generators, so nothing is drawn ahead for it.
        self._uniforms = Uniforms(rngs, ahead=1) if self.rule == "thompson" else Uniforms(rngs)

    def _listen(self, agents: list[int]) -> None:
        senders = {v: self._heard[v] for v in agents}
        self._senders = Pairs(senders, len(self.briefing.agents))
        self.posteriors = Posteriors(self._model, senders, self._period)

    def _messages(self, inboxes: Inboxes) -> tuple[IndexArray, Samples]:
        return inboxes.sent_by(self._senders)

    def _spread_scores(
        self, mean: FloatArray, std: FloatArray, beta: FloatArray, round: int
    ) -> FloatArray:
        centre, scale = self.briefing.prior_mean, self.briefing.prior_scale
        priors, arms = self.posteriors.priors(), self.arms[0].astype(np.float64)
        scores = spread_scores(
            priors, arms, (mean - centre) / scale, (std / scale) ** 2, beta, round
        )
        return centre + scale * scores

    def _checked_scores(self, given: Any) -> FloatArray:
        """Returns what `scores` gave, in prior scales."""
        shape = self.arms.shape[:2]
        if np.shape(given) != shape:
            raise ValueError(f"scores must return shape {shape}; got {np.shape(given)}")
        scores = np.asarray(given, dtype=np.float64)
        if np.isnan(scores).any():
            raise ValueError(f"scores returned NaN in round {self.round}")
        return scores / self.briefing.prior_scale

    def _learners(self, briefing: Briefing) -> Sequence[int]:
        """Returns the agents that keep a posterior."""
        return range(len(briefing.agents))

    def _checked_senders(self, briefing: Briefing) -> dict[int, IndexArray]:
        given, learners = self.senders(briefing), self._learners(briefing)
        if not isinstance(given, Mapping) or given.keys() != set(learners):
            raise ValueError(f"senders must return a dict with just the keys 0 to {learners[-1]}")
        senders = {}
        for v in learners:
            heard = set(np.ravel(given[v]).tolist())
            if v not in heard:
                raise ValueError(f"An agent's senders must include itself, and agent {v}'s do not")
            if self.local and not heard.issubset(briefing.network.neighbourhood(v).tolist()):
                raise ValueError(f"Agent {v} listens to senders beyond its neighbourhood")
            senders[v] = np.array(sorted(heard), dtype=np.intp)
        return senders


@dataclass(kw_only=True, eq=False)
class CoopKernelUCB(KernelPolicy):
    """Kernel-UCB on (x, z_v), fed by the agent's clique in the gamma-th graph power.

    G_gamma joins the agents that are within gamma hops. Its nodes are partitioned into cliques, and
    an agent accepts messages only from its own. Clique-mates all hear one another, so what they
    know differs by at most gamma rounds. The keywords are those of `KernelPolicy`.
    """

    def senders(self, briefing: Briefing) -> dict[int, IndexArray]:
        return {v: np.array(clique) for clique in clique_cover(briefing.network) for v in clique}


@dataclass(kw_only=True, eq=False)
class SubsampledCoopKernelUCB(CoopKernelUCB):
    """Coop-Kernel-UCB in which round t uses and feeds learner t mod gamma.

    So round t is decided by the samples of the rounds t - gamma, t - 2 gamma, ..., all of which
    have reached the whole clique, and no learner sees a delay. With `gamma=None`, the longest delay
    stands for gamma. The keywords are those of `KernelPolicy`.
    """

    def period(self, briefing: Briefing) -> int:
        network = briefing.network
        return network.max_delay if network.gamma is None else max(1, network.gamma)


@dataclass(kw_only=True, eq=False)
class EagerKernelUCB(KernelPolicy):
    """Kernel-UCB on (x, z_v), fed by every message that arrives.

    The keywords are those of `KernelPolicy`.
    """

    def senders(self, briefing: Briefing) -> dict[int, IndexArray]:
        return {v: briefing.network.neighbourhood(v) for v in range(len(briefing.agents))}


@dataclass(kw_only=True, eq=False)
class NaiveAveragingUCB(EagerKernelUCB):
    """Kernel-UCB that takes every sample that arrives for its own.

    That is K_z = 1. The keywords are those of `KernelPolicy`.
    """

    similarity: Any = "ones"


@dataclass(kw_only=True, eq=False)
class KernelUCB(KernelPolicy):
    """Kernel-UCB on the agent's own samples.

    It is the rule of Valko et al. (2013). The keywords are those of `KernelPolicy`.
    """

    reads_messages: ClassVar[bool] = False

    def senders(self, briefing: Briefing) -> dict[int, IndexArray]:
        return {v: np.array([v]) for v in range(len(briefing.agents))}
