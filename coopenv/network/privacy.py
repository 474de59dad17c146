"""Local differential privacy: each reward is randomised before anyone sees it, its agent too."""

import math
from dataclasses import dataclass

import numpy as np

from coopenv.arrays import LARGEST_FLOAT32, FloatArray

# A Laplace draw made from 53 random bits is within 37 scales of its centre.
_LARGEST_NOISE = LARGEST_FLOAT32 / 64


@dataclass(frozen=True)
class RandomisedResponse:
    """Keeps a bit with probability p = e^eps / (1 + e^eps), and else flips it.

    The bit b that results has mean (1 - p) + (2 p - 1) y, so 1/2 + (b - 1/2) / (2 p - 1) is an
    unbiased report of y. Here 2 p - 1 = tanh(eps / 2).
    """

    epsilon: float

    @property
    def noise_scale(self) -> float:
        """The report's standard deviation given y, which is 1 / (2 sinh(eps / 2))."""
        return math.exp(-self.epsilon / 2) / -math.expm1(-self.epsilon)

    def __call__(self, y: FloatArray, rng: np.random.Generator) -> FloatArray:
        contrast = math.tanh(self.epsilon / 2)
        flipped = rng.random(len(y)) >= (1 + contrast) / 2
        return 0.5 + np.where((y > 0.5) != flipped, 0.5, -0.5) / contrast


@dataclass(frozen=True)
class ClippedLaplace:
    """Clips a reward to [low, high], and adds Laplace noise of scale b = (high - low) / eps."""

    epsilon: float
    low: float
    high: float

    @property
    def noise_scale(self) -> float:
        """The noise's standard deviation, sqrt(2) b."""
        return math.sqrt(2) * (self.high - self.low) / self.epsilon

    def __call__(self, y: FloatArray, rng: np.random.Generator) -> FloatArray:
        noise = rng.laplace(scale=(self.high - self.low) / self.epsilon, size=len(y))
        return np.clip(y, self.low, self.high) + noise


def randomiser(
    epsilon: float, clip: tuple[float, float] | None
) -> RandomisedResponse | ClippedLaplace:
    """Returns the mechanism for rewards clipped to this range; for bits if there is none."""
    mechanism = RandomisedResponse(epsilon) if clip is None else ClippedLaplace(epsilon, *clip)
    if not mechanism.noise_scale + max(map(abs, clip or [0])) < _LARGEST_NOISE:
        raise ValueError(
            f"With privacy={epsilon!r} the rewards would not fit in float32; raise it, or give a "
            "narrower clip"
        )
    return mechanism
