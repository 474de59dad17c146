"""What a kernel baseline checks and prepares before its first round. `kernel_ucb` has the rule."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from baselines.fitted import spread_scores
from baselines.gp import memory
from baselines.gp.model import Model, ModelOptions
from baselines.gp.sharing import Posteriors
from baselines.policy import ArrayPolicy, Pairs, Uniforms
from coopenv import Briefing, FloatArray, IndexArray, UnsupportedTask, checks


@dataclass(kw_only=True, eq=False)
class KernelSetup(ArrayPolicy, ModelOptions):
    """The base of `KernelPolicy`, which documents the keywords."""

    beta: float | str | Callable[[int], float] = 1.0
    delta: float = 0.05
    rule: str = "ucb"
    spread: bool = False

    def senders(self, briefing: Briefing) -> Mapping[int, IndexArray]:
        raise NotImplementedError

    def period(self, briefing: Briefing) -> int:
        raise NotImplementedError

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

    def _spread_scores(
        self, arms: FloatArray, mean: FloatArray, std: FloatArray, beta: FloatArray, round: int
    ) -> FloatArray:
        centre, scale = self.briefing.prior_mean, self.briefing.prior_scale
        priors, arms = self.posteriors.priors(), arms[0].astype(np.float64)
        scores = spread_scores(
            priors, arms, (mean - centre) / scale, (std / scale) ** 2, beta, round
        )
        return centre + scale * scores

    def _learners(self, briefing: Briefing) -> Sequence[int]:
        """Returns the agents that keep a posterior."""
        return range(len(briefing.agents))

    def _checked_senders(self, briefing: Briefing) -> dict[int, IndexArray]:
        given, learners = self.senders(briefing), self._learners(briefing)
        if not isinstance(given, Mapping) or given.keys() != set(learners):
            raise ValueError(f"senders must return a dict with just the keys 0 to {learners[-1]}")
        senders: dict[int, IndexArray] = {}
        for v in learners:
            heard = set(np.ravel(given[v]).tolist())
            if v not in heard:
                raise ValueError(f"An agent's senders must include itself, and agent {v}'s do not")
            if self.local and not heard.issubset(briefing.network.neighbourhood(v).tolist()):
                raise ValueError(f"Agent {v} listens to senders beyond its neighbourhood")
            senders[v] = np.array(sorted(heard), dtype=np.intp)
        return senders
