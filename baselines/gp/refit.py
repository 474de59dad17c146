"""Runs the `refit` hooks that revise a prior in the light of samples."""

import copy
import math
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from baselines.gp.prior import Prior, check_prior
from baselines.gp.samples import Samples
from coopenv import Briefing, checks

Refit: TypeAlias = Callable[[Samples, Prior], Prior]

# A prior is fitted again whenever the rounds behind it have grown by this factor. Rebuilding the
# posterior each time then costs little more than doing so once.
_GROWTH = 1.7


def next_refit(rounds: int) -> int:
    """Returns the first of 1, 2, 4, 7, 12, 21, ... above `rounds`: a hook's default schedule."""
    due = 1
    while due <= rounds:
        due = math.ceil(due * _GROWTH)
    return due


class Refitter:
    """A prior, with its own copies of the hooks and the samples that they fit it to.

    A hook sees only the *settled* rounds, which are so old that their samples have had time to
    reach every listener. So agents that share a prior would each reach it by themselves.

    Attributes:
        prior: the prior now.
        fitted_rounds: how many rounds the hooks have seen.
    """

    def __init__(self, briefing: Briefing, prior: Prior, hooks: Sequence[Refit]) -> None:
        self.prior = prior
        self.fitted_rounds = 0
        self._briefing = briefing
        self._hooks = hooks
        self._samples = [Samples.empty(briefing.arm_dim)]
        for hook in hooks:
            if hasattr(hook, "start"):
                self._accept(hook.start(briefing, self.prior))
        self._due = [_next_due(hook, 0) for hook in hooks]

    def add(self, samples: Samples) -> None:
        """Keeps these samples for the hooks."""
        if self._hooks:
            self._samples.append(samples)

    def update(self, settled: int) -> None:
        """Calls the hooks as often as they are due, now that so many rounds have settled."""
        while self._hooks and min(self._due) <= settled:
            self._refit(int(min(self._due)))

    def copy(self) -> "Refitter":
        """Returns one that can go its own way."""
        twin = copy.copy(self)
        twin._hooks = copy.deepcopy(self._hooks, {id(self._briefing): self._briefing})
        twin._samples = list(self._samples)
        twin._due = list(self._due)
        return twin

    def _refit(self, rounds: int) -> None:
        known = Samples.join(self._samples)
        self._samples = [known]
        samples = known[known.round < rounds].in_order()
        before = self.prior
        for i, hook in enumerate(self._hooks):
            # A later hook has the last word on whatever an earlier one has just changed.
            if self._due[i] <= rounds or self.prior is not before:
                if len(samples):
                    self._accept(hook(samples, self.prior))
                self._due[i] = _next_due(hook, rounds)
        self.fitted_rounds = rounds

    def _accept(self, prior: Any) -> None:
        """Takes what a hook returned for the prior, or raises a ValueError that says why not."""
        if prior is self.prior:
            return
        if not isinstance(prior, Prior):
            raise ValueError(f"refit must return a Prior, as prior.replace(...) is; got {prior!r}")
        if not np.array_equal(prior.senders, self.prior.senders):
            raise ValueError("refit cannot change a prior's senders; `similarity` can ignore one")
        check_prior(prior, "refit")
        self.prior = prior


def _next_due(hook: Refit, rounds: int) -> float:
    due = getattr(hook, "next_refit", next_refit)(rounds)
    if due == math.inf:
        return math.inf
    return checks.whole_number(f"next_refit({rounds})", due, at_least=rounds + 1)
