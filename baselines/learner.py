"""A round of a `KernelPolicy`: observations -> samples -> refit -> posterior -> scores -> arms."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from baselines import scoring
from baselines._engine.costs import Workload
from baselines._engine.members import Pruning
from baselines._engine.posteriors import AgentPosteriors, Beliefs
from baselines.gp.model import Model
from baselines.gp.solvers.blas import one_blas_thread
from baselines.inboxes import Inboxes
from baselines.streams import Uniforms
from coopenv import FloatArray, IndexArray


class Rule(NamedTuple):
    """How arms are scored; `KernelPolicy` has the meanings. A `beta` of None is the theory's."""

    beta: Callable[[int], float] | None
    delta: float
    thompson: bool
    spread: bool
    scores: Callable[[FloatArray, FloatArray, int], FloatArray] | None
    reads_variance: bool


class Learner:
    """Picks arms for the agents in `senders`. Any other agent gets an arm at random.

    Attributes:
        briefing: the episode's.
        senders: whom each learning agent listens to.
        posteriors: those agents'.
        betas: their beta in the last round, (agents, 1).
    """

    def __init__(
        self,
        senders: Mapping[int, IndexArray],
        model: Model,
        rule: Rule,
        *,
        period: int,
        local: bool,
    ) -> None:
        self.briefing, self._model, self._rule, self._round = model.briefing, model, rule, 0
        self._workload = Workload(model, period=period, joint=rule.thompson, centralised=not local)
        self._listen(senders)  # A run that cannot fit is refused now.

    def start(self, agents: IndexArray, rngs: Sequence[np.random.Generator]) -> None:
        """Sets up for the agents that every round will bring."""
        present = {v: self.senders[v] for v in agents.tolist() if v in self.senders}
        if len(present) < len(self.senders):
            if self._workload.centralised:
                raise ValueError("A centralised policy needs every agent's observation")
            self._listen(present)
        self._rngs, self._uniforms = rngs, Uniforms(rngs, self.briefing.horizon)
        self._learning = np.flatnonzero(np.isin(agents, list(present)))

    def decide(self, inboxes: Inboxes) -> IndexArray:
        """Plays a round, and returns the arm of each of these agents."""
        uniform, normals = self._draw()
        mean, variance, fresh, scores = np.zeros((4, *inboxes.arms.shape[:2]))
        beta, rows = np.zeros((len(mean), 1)), self._learning
        settled = self._model.settled(self._round)
        with one_blas_thread():
            self.posteriors.read(inboxes)
            for refitter, samples in self.posteriors.due(settled):
                refitter.update(samples, settled)
            for beliefs in self.posteriors.beliefs(inboxes):
                at = beliefs.places
                beta[at, 0] = own = self._beta(beliefs)
                mean[at], variance[at] = self._moments(beliefs, own, normals)
                if self._rule.reads_variance:
                    fresh[at] = beliefs.prior.variance(beliefs.query.points)[
                        :, beliefs.query.set_of
                    ]
            if len(rows):
                self.betas = beta[rows]
                scores[rows] = self._scores(mean[rows], variance[rows], inboxes)
        self._round += 1
        self._last = scoring.best_arm(scores, uniform), variance, fresh
        return self._last[0]

    def chosen_shares(self) -> FloatArray:
        """Returns each agent's variance at the arm just chosen, as a share of the prior's.

        The policy must say that it `reads_variance`.
        """
        arms, variances, fresh = self._last
        at = np.arange(len(arms)), arms
        return np.asarray(variances[at] / np.where(fresh[at] > 0, fresh[at], np.inf))

    def _moments(
        self, beliefs: Beliefs, beta: FloatArray, normals: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        """Returns means and variances, (B, m, K). Thompson sampling's draw stands for the mean."""
        rule, skip = self._rule, None
        if rule.thompson:
            return _thompson_draws(beliefs, beta, normals[beliefs.places])
        if rule.scores is None and rule.spread:
            skip = Pruning(0 * beta, beta * _batches().boldest(beliefs.prior.first), exact=True)
        elif rule.scores is None:
            skip = Pruning(beta, beta, exact=rule.reads_variance)
        return beliefs.posterior.marginals(beliefs.query, skip)

    def _scores(self, mean: FloatArray, variance: FloatArray, inboxes: Inboxes) -> FloatArray:
        """Returns the learning agents' scores in prior scales, (n, K)."""
        if self._rule.thompson:
            return mean
        if self._rule.scores is not None:
            return self._own_scores(mean, variance)
        if not self._rule.spread:
            return scoring.ucb_scores(mean, variance, beta=self.betas)
        known, arms = self.posteriors.priors(), inboxes.arms[0].astype(np.float64)
        priors = {v: known[v] for v in inboxes.agents[self._learning].tolist()}
        return np.asarray(_batches().scores(priors, arms, mean, variance, self.betas, self._round))

    def _own_scores(self, mean: FloatArray, variance: FloatArray) -> FloatArray:
        """Asks the policy's `scores` in the rewards' units, and returns them in prior scales."""
        assert self._rule.scores is not None
        scale, std = self.briefing.prior_scale, np.sqrt(np.maximum(variance, 0.0))
        given = self._rule.scores(self.briefing.prior_mean + scale * mean, scale * std, self._round)
        if np.shape(given) != mean.shape:
            raise ValueError(f"scores must return shape {mean.shape}; got {np.shape(given)}")
        if np.isnan(scores := np.asarray(given, dtype=np.float64)).any():
            raise ValueError(f"scores returned NaN in round {self._round}")
        return scores / scale

    def _beta(self, beliefs: Beliefs) -> FloatArray:
        if self._rule.beta is not None:
            return np.full(beliefs.places.shape, self._rule.beta(self._round), dtype=np.float64)
        return scoring.theory_beta(
            beliefs.posterior.log_det(),
            norm_bound=self.briefing.norm_bound or 0.0,
            noise=self._model.noise_scale / self.briefing.prior_scale,
            ridge=self._model.ridge,
            delta=self._rule.delta,
        )

    def _draw(self) -> tuple[FloatArray, FloatArray]:
        """Returns each agent's tie-breaker, and its normal numbers for Thompson sampling."""
        if not self._rule.thompson:
            return self._uniforms(), np.empty(0)
        uniform = np.array([rng.random() for rng in self._rngs])
        normals = np.zeros((len(uniform), self.briefing.num_arms))
        for place in self._learning.tolist():
            self._rngs[place].standard_normal(out=normals[place])
        return uniform, normals

    def _listen(self, senders: Mapping[int, IndexArray]) -> None:
        # The theory's beta counts every sample, related or not.
        drop = not self._model.may_relate and self._rule.beta is not None
        self.senders = senders
        self.posteriors = AgentPosteriors(senders, self._workload, drop_unrelated=drop)


def _batches() -> Any:
    """Imports the rule that `spread` stands for, which is built on the public names above this."""
    from baselines.fitted import batches

    return batches


def _thompson_draws(
    beliefs: Beliefs, beta: FloatArray, draws: FloatArray
) -> tuple[FloatArray, FloatArray]:
    mean, covariance, set_of = beliefs.posterior.joint(beliefs.query)
    root = scoring.covariance_root(covariance)
    if root.shape[1] == len(set_of):
        draws = (root @ draws[..., None])[..., 0]
    else:  # Members that share a posterior and a decision set share its root too.
        for i in range(root.shape[1]):
            draws[:, set_of == i] = draws[:, set_of == i] @ root[:, i].mT
    variance = np.diagonal(covariance, axis1=2, axis2=3)
    return mean[:, set_of] + beta[..., None] * draws, variance[:, set_of]
