"""A second starting point for a fit, where the samples are in other units than the briefing's.

There the likelihood is flat about the briefing, or its maximum is too far for Newton's method.
"""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from baselines.gp.prior import Prior
from baselines.gp.samples import Samples
from coopenv import RBF, Matern

# Units count as wrong when they are out by more than this factor.
_WRONG = 10.0


def rescaled(samples: Samples, told: Prior, parts: Collection[str]) -> Prior:
    """Returns the told prior in the samples' own units, or itself where those seem right."""
    kernel, mean = told.kernel, float(np.median(samples.y))
    if "lengthscales" in parts and isinstance(kernel, RBF | Matern):
        # Under these length scales, two arms are about 1.4 apart.
        suited = samples.x.std(axis=0) * np.sqrt(samples.x.shape[1])
        varies = np.ptp(samples.x, axis=0) > 0
        ratios = np.where(varies, suited / kernel.lengthscale, 1.0)
        if (wrong := np.abs(np.log(ratios)) > np.log(_WRONG)).any():
            scales = np.where(wrong, suited, kernel.lengthscale)
            told = told.replace(kernel=replace(kernel, lengthscale=scales))
    signal = float(kernel.diagonal(samples.x).mean() * np.diagonal(told.similarity).mean())
    variance = float(np.average((samples.y - mean) ** 2, weights=samples.weight))
    ratio = variance / signal if min(signal, variance) > 0 else 1.0
    if "scales" in parts and abs(np.log(ratio)) > 2 * np.log(_WRONG):
        noise, signal = told.noise_variance * (ratio if "noise" in parts else 1), variance
        told = told.replace(similarity=told.similarity * ratio, noise_variance=noise)
    if "levels" in parts and told.intercepts is None and mean**2 > _WRONG**2 * signal:
        told = told.replace(intercepts=np.full(told.similarity.shape, mean**2))
    return told
