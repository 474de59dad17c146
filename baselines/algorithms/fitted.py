"""Kernel-UCB that takes the briefing as a first guess. It is not in the paper, and has no bound."""

from dataclasses import dataclass

import numpy as np

from baselines.kernel_ucb import EagerKernelUCB


@dataclass(kw_only=True, eq=False)
class FittedKernelUCB(EagerKernelUCB):
    """Eager Kernel-UCB that learns its kernel, noise, drift and whom to believe."""

    fit_lengthscales: bool = True
    fit_noise: bool = True
    fit_levels: bool = True
    fit_scales: bool = True
    fit_drift: bool = True
    fit_trust: bool = True
    spread: bool = True

    def diagnostics(self) -> dict[str, float]:
        """Returns the noise's scale, in the rewards' units, and the drift's eps: agents' means."""
        priors, scale = self.posteriors.priors(), self.briefing.prior_scale
        noise = [prior.noise_variance[prior.senders.searchsorted(v)] for v, prior in priors.items()]
        drift = [prior.forget for prior in priors.values()]
        return {"noise": float(scale * np.sqrt(noise).mean()), "drift": float(np.mean(drift))}
