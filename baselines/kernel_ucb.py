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

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from baselines.cliques import clique_cover
from baselines.gp.posterior import Posterior
from baselines.kernel_setup import KernelSetup
from baselines.policy import Decisions, Inboxes
from baselines.scoring import TIE, best_arm, checked_scores, level_ties
from coopenv import Briefing, FloatArray, IndexArray, checks


@dataclass(kw_only=True, eq=False)
class KernelPolicy(KernelSetup):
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

    def decide(self, inboxes: Inboxes) -> Decisions:
        """Plays a round, with a row for each agent."""
        self.arms = inboxes.arms  # The decision sets D_{v,t}.
        self.posteriors.add(*inboxes.sent_by(self._senders))  # The messages <t, v, x, y>.
        mean, std = self.posteriors.predict(self.arms)  # Under K_z(z, z') K_x(x, x').
        tie_breakers = self._uniforms()
        scores = checked_scores(self.scores(mean, std, self.round), mean.shape)
        return Decisions(best_arm(scores / self.briefing.prior_scale, tie_breakers))

    def scores(self, mean: FloatArray, std: FloatArray, round: int) -> FloatArray:
        """Returns mean + beta * std, or what `rule` and `spread` ask for. The highest is played.

        Override it for a rule of your own. Each row's scores must follow from that row alone.

        Args:
            mean: the posterior mean of each agent's arms, in the rewards' units, (agents, K).
            std: the posterior standard deviation, likewise.
            round: counted from 0.
        """
        beta = self.betas(round)
        scores: FloatArray
        if self.rule == "thompson":
            normals = [rng.standard_normal(self.briefing.num_arms) for rng in self._rngs]
            scores = mean + beta * self.posteriors.draw(np.array(normals))
        elif self.spread and self.briefing.fixed_arms:
            scores = self._spread_scores(self.arms, mean, std, beta, round)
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
