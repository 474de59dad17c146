"""The noise on rewards, which all the built-in problems share."""

import copy
import inspect
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, TypeAlias

import numpy as np

from coopenv import checks
from coopenv.arrays import FloatArray, IndexArray

# Draws that give a noise function's standard deviation to about 1%, if its tails are light.
_NOISE_PROBE = 10_000


@dataclass(frozen=True)
class SensorNoise:
    """Gaussian noise that differs between agents, with rare spikes, for a problem's `noise`.

    Unless the problem is given a `noise_scale`, agents are told the standard deviation of the
    noisiest agent, spikes included.

    Attributes:
        scale: the standard deviation: one number, or one for each agent. They are in the order of
            the problem's `agents`, or of the graph's nodes if it has none.
        faulty: how many agents, drawn by the seed, have `faulty_scale` in place of theirs.
        faulty_scale: the standard deviation of a faulty agent's noise.
        spike_rate: the probability that a reward has a spike.
        spike_size: a spike adds this much or subtracts it, with equal probability.
    """

    scale: float | Sequence[float]
    _: KW_ONLY
    faulty: int = 0
    faulty_scale: float = 0.0
    spike_rate: float = 0.0
    spike_size: float = 0.0

    def __post_init__(self) -> None:
        if np.iterable(self.scale) and not isinstance(self.scale, str):
            scales = checks.finite_array("noise", self.scale, ndim=1).tolist()
            checks.number("Each agent's noise", min(scales), at_least=0)
            object.__setattr__(self, "scale", tuple(scales))
        else:
            checks.number("noise", self.scale, at_least=0)
        checks.whole_number("faulty", self.faulty)
        checks.number("faulty_scale", self.faulty_scale, at_least=0)
        checks.number("spike_rate", self.spike_rate, at_least=0, at_most=1)
        checks.number("spike_size", self.spike_size, at_least=0)
        for how_many, how_large in (("faulty", "faulty_scale"), ("spike_rate", "spike_size")):
            if getattr(self, how_many) and not getattr(self, how_large):
                raise ValueError(f"{how_many} needs a {how_large} above 0")


NoiseOption: TypeAlias = (
    float | str | Sequence[float] | SensorNoise | Callable[[np.random.Generator, int], Any]
)


class Noise:
    """A problem's `noise` option, checked.

    Attributes:
        scale: what agents are told by default.
        bernoulli: whether rewards are 0 or 1.
    """

    def __init__(self, noise: NoiseOption) -> None:
        self.bernoulli = isinstance(noise, str)
        self._function = None
        self._sensors = SensorNoise(0.0)
        if isinstance(noise, str):
            checks.known("noise (give a number for Gaussian noise)", noise, ["bernoulli"])
            self.scale = 0.5  # A reward in [0, 1] is 1/2-sub-Gaussian.
        elif callable(noise):
            if not can_take(noise, 2):
                raise ValueError(f"A noise function is called as noise(rng, n); got {noise!r}")
            self._function = noise
            self.scale = float(_drawn_by(noise, np.random.default_rng(0), _NOISE_PROBE).std())
        else:
            sensors = noise if isinstance(noise, SensorNoise) else SensorNoise(noise)
            largest = max(np.max(sensors.scale), sensors.faulty_scale if sensors.faulty else 0)
            spikes = np.sqrt(sensors.spike_rate) * sensors.spike_size
            self._sensors = sensors
            self.scale = float(np.hypot(largest, spikes))
        self._scales = np.asarray(self._sensors.scale, dtype=np.float64)

    def check(self, means: FloatArray) -> None:
        """Raises a ValueError if rewards of this kind cannot have these means."""
        if self.bernoulli:
            outside = means[(means < 0) | (means > 1)]
            if outside.size:
                raise ValueError(f"Bernoulli rewards need means in [0, 1]; got {outside[0]:g}")

    def draw(self, agents: IndexArray, rng: np.random.Generator) -> "Noise":
        """Returns one episode's noise, given the index of the agent at each node."""
        sensors, count = self._sensors, len(agents)
        if self._scales.shape not in ((), (count,)):
            raise ValueError(
                f"`noise` must be one number, or one for each of the {count} agents; "
                f"got {self._scales.size}"
            )
        if sensors.faulty > count:
            raise ValueError(f"faulty is {sensors.faulty}, but there are only {count} agents")
        noise = copy.copy(self)
        noise._scales = np.broadcast_to(self._scales, count)[agents]
        if (
            sensors.faulty
        ):  # They have a stream of their own, so that the other draws stay the same.
            (faulty_rng,) = rng.spawn(1)
            noise._scales[faulty_rng.permutation(count)[: sensors.faulty]] = sensors.faulty_scale
        return noise

    def rewards(self, means: FloatArray, rng: np.random.Generator) -> FloatArray:
        """Returns one reward for each agent's mean. The draws do not depend on what was played."""
        if self.bernoulli:
            return (rng.random(len(means)) < means).astype(np.float64)
        if self._function is not None:
            return means + _drawn_by(self._function, rng, len(means))
        rewards: FloatArray = means + self._scales * rng.standard_normal(len(means))
        rate, size = self._sensors.spike_rate, self._sensors.spike_size
        if rate:
            u = rng.random(len(means))
            rewards += np.select([u < rate / 2, u < rate], [size, -size])
        return rewards

    def __str__(self) -> str:
        if self.bernoulli:
            return "Bernoulli"
        if self._function is not None:
            return f"drawn by a function, with standard deviation {self.scale:.3g}"
        kind = "Gaussian and spikes" if self._sensors.spike_rate else "Gaussian"
        limit = "up to " if self._scales.ndim or self._sensors.faulty else ""
        return f"{kind}, with standard deviation {limit}{self.scale:.3g}"


def can_take(function: Callable[..., Any], count: int) -> bool:
    """Returns whether the function can be called with so many positional arguments."""
    try:
        inspect.signature(function).bind(*[None] * count)
    except TypeError:
        return False
    except ValueError:  # Some compiled functions tell no signature.
        pass
    return True


def _drawn_by(function: Callable[..., Any], rng: np.random.Generator, count: int) -> FloatArray:
    noise = checks.finite_array("What noise(rng, n) returns", function(rng, count), ndim=1)
    if len(noise) != count:
        raise ValueError(f"noise(rng, n) must return n numbers; got {len(noise)} for n={count}")
    return noise
