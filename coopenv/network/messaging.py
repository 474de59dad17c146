"""What agents may choose about their messages, and how those are counted."""

from dataclasses import dataclass
from typing import Any

from coopenv import checks

# Every message names its round and its sender.
HEADER_SCALARS = 2


@dataclass(frozen=True)
class Messaging:
    """A mode of messaging.

    Attributes:
        mode: "always" (every sample is sent), "optional" (agents choose whether to send it),
            "payload" (they may also send numbers of their own) or "packets" (no sample is sent,
            and they send each `Packet` to a listener of their choice).
        payload_size: how many floats a payload holds.
        payload_hops: how far a payload goes; None for gamma. It never goes farther than gamma.
    """

    mode: str = "always"
    payload_size: int = 0
    payload_hops: int | None = None

    def __post_init__(self) -> None:
        checks.known("messaging", self.mode, ["always", "optional", "payload", "packets"])
        if self.mode == "payload":
            checks.whole_number("payload_size", self.payload_size, at_least=1)
            if self.payload_hops is not None:
                checks.whole_number("payload_hops", self.payload_hops)
        elif self.payload_size != 0 or self.payload_hops is not None:
            raise ValueError("payload_size and payload_hops need messaging='payload'")

    @staticmethod
    def needed_by(policy: object, num_arms: int, arm_dim: int) -> "Messaging":
        """Returns the messaging that a policy's method `messaging` states.

        One without that method needs packets if it has `talk`, and otherwise the default.
        """
        if not callable(state := getattr(policy, "messaging", None)):
            return Messaging("packets" if callable(getattr(policy, "talk", None)) else "always")
        if not isinstance(needed := state(num_arms, arm_dim), Messaging):
            raise ValueError(
                f"A policy's messaging must return a coopenv.Messaging; got {needed!r}"
            )
        return needed

    def options(self) -> dict[str, Any]:
        """Returns the keywords that ask `coopenv.make` for this mode."""
        options: dict[str, Any] = {"messaging": self.mode}
        if self.mode == "payload":
            options["payload_size"] = self.payload_size
        if self.payload_hops is not None:
            options["payload_hops"] = self.payload_hops
        return options

    def require(self, needed: "Messaging") -> None:
        """Raises a ValueError, with the remedy, unless this mode serves a policy's need."""
        if "packets" in (needed.mode, self.mode):
            serves = needed.mode == self.mode
        elif needed.mode == "payload":
            serves = self.payload_size == needed.payload_size and (
                needed.payload_hops in (None, self.payload_hops)
            )
        else:
            serves = needed.mode == "always" or self.mode != "always"
        if not serves:
            raise ValueError(
                f"This policy needs an env made with {needed._keywords()}, and this one has "
                f"{self._keywords()}. coopenv.make_for(policy, task) makes one to match."
            )

    def _keywords(self) -> str:
        return ", ".join(f"{name}={value!r}" for name, value in self.options().items())


@dataclass
class Bill:
    """The messages or packets that have been delivered in an episode, and the numbers in them."""

    messages: int = 0
    scalars: int = 0


def message_scalars(
    messages: Any, samples: Any, payloads: Any, *, arm_dim: int, payload_size: int
) -> Any:
    """Returns the numbers in so many messages, which hold so many samples and payloads."""
    return HEADER_SCALARS * messages + (arm_dim + 1) * samples + payload_size * payloads
