"""Random streams. The env's and the agents' never coincide, even under one seed."""

import hashlib

import numpy as np

from coopenv import checks

# Far above any key that `default_rng(seed).spawn(n)` gives a user's own policy.
_ENV_KEY, _AGENT_KEY = 0xC0_0E_00_01, 0xC0_0E_00_02
# An episode takes the next four children of the env's root, and later sources are children of the
# fourth. Published results rest on these places, so a new source goes at the end of `_LATER`.
_FIRST = ("problem", "arms", "noise", "links")
_LATER = ("jitter", "liars", "attack", "activity", "privacy", "channel")


def env_seeds(seed: int | None, name: str = "seed") -> np.random.SeedSequence:
    """Returns the root of the env's streams; None takes fresh entropy."""
    entropy = None if seed is None else checks.whole_number(name, seed)
    return np.random.SeedSequence(entropy, spawn_key=(_ENV_KEY,))


class Streams:
    """One episode's sources of randomness, each with a stream of its own."""

    def __init__(self, root: np.random.SeedSequence) -> None:
        self._first = dict(zip(_FIRST, root.spawn(len(_FIRST)), strict=True))

    def seeds(self, source: str, *place: int) -> np.random.SeedSequence:
        """Returns a source's seeds; `place` tells several sources of one kind apart."""
        if source in self._first:
            return self._first[source]
        parent = self._first[_FIRST[-1]]
        key = (*parent.spawn_key, _LATER.index(source), *place)
        return np.random.SeedSequence(parent.entropy, spawn_key=key)

    def rng(self, source: str, *place: int) -> np.random.Generator:
        """Returns a source's generator."""
        return np.random.default_rng(self.seeds(source, *place))

    def shared_seed(self) -> int:
        """Returns the seed that all agents are told. It is a hash, and so seeds none of these."""
        seeds = self._first["problem"]
        return _hash(f"coopenv shared {seeds.entropy} {seeds.spawn_key}")


def agent_rng(seed: int | None, index: int) -> np.random.Generator:
    """Returns agent `index`'s own generator, given the seed that its policy was reset with."""
    entropy = None if seed is None else checks.whole_number("seed", seed)
    return np.random.default_rng(np.random.SeedSequence(entropy, spawn_key=(_AGENT_KEY, index)))


def policy_seed(seed: int) -> int:
    """Returns the seed that `play` gives a policy when it gives the env `seed`.

    It is a hash, so a policy that seeds an env of its own with it meets another F.
    """
    return _hash(f"coopenv policy {checks.whole_number('seed', seed)}")


def _hash(text: str) -> int:
    """Returns a hash of 32 bits, which every library accepts as a seed."""
    return int.from_bytes(hashlib.sha256(text.encode()).digest()[:4], "little")
