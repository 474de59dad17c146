"""Kernel-UCB that takes the briefing as a first guess. It is not in the paper, and has no bound."""

from dataclasses import dataclass

import numpy as np

from baselines.gp.samples import find_rows
from baselines.kernel_ucb import EagerKernelUCB
from baselines.policy import Decisions, Inboxes
from coopenv import FloatArray

# What a sample is worth if its arm does not come back, as a share of its worth if the arm does.
_WORTH_ELSEWHERE = 0.25


@dataclass(kw_only=True, eq=False)
class FittedKernelUCB(EagerKernelUCB):
    """Eager Kernel-UCB that learns its kernel, noise, drift and whom to believe.

    The keywords are those of `KernelPolicy`.
    """

    fit_lengthscales: bool = True
    fit_noise: bool = True
    fit_levels: bool = True
    fit_scales: bool = True
    fit_drift: bool = True
    fit_trust: bool = True
    spread: bool = True

    def decide(self, inboxes: Inboxes) -> Decisions:
        if self.round == 0:
            self._offered_again = np.ones((len(inboxes.arms), 1))
        elif not self.briefing.fixed_arms:
            latest = _share_offered_again(self.arms, inboxes.arms)
            self._offered_again += (latest - self._offered_again) / self.round
        return super().decide(inboxes)

    def betas(self, round: int) -> FloatArray:
        """Returns beta * sqrt(usable), so that variance has a bonus as far as it can be used.

        With p as the mean share of an agent's arms that it was offered again in the next round::

            usable = (1 - round / horizon) * (p + 0.25 (1 - p))
        """
        if self.beta == "theory":
            return super().betas(round)
        rounds_left = max(1 - round / self.briefing.horizon, 0.0)
        p = self._offered_again
        usable = rounds_left * (p + _WORTH_ELSEWHERE * (1 - p))
        return np.asarray(super().betas(round) * np.sqrt(usable))

    def diagnostics(self) -> dict[str, float]:
        """Returns the noise's scale, in the rewards' units, and the drift's eps: agents' means."""
        priors = self.posteriors.priors()
        noise = [prior.noise_variance[prior.senders.searchsorted(v)] for v, prior in priors.items()]
        return {
            "noise": float(self.briefing.prior_scale * np.sqrt(noise).mean()),
            "drift": float(np.mean([prior.forget for prior in priors.values()])),
        }


def _share_offered_again(last: FloatArray, arms: FloatArray) -> FloatArray:
    """Returns the share of each agent's arms, (n, K, d), that it also had last round, (n, 1)."""
    shares = [np.mean(find_rows(old, new) >= 0) for old, new in zip(last, arms, strict=True)]
    return np.array(shares)[:, None]
