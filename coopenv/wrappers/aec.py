"""The environment in PettingZoo's turn-by-turn (AEC) form."""

import copy
from typing import Any

from pettingzoo.utils.conversions import parallel_to_aec_wrapper
from pettingzoo.utils.wrappers import OrderEnforcingWrapper

from coopenv.actions import check_actions, stack_actions
from coopenv.env import CoopEnv

_FROM_THE_ENV = (
    "briefing",
    "episode",
    "exchange",
    "last_episode",
    "lying_agents",
    "mean_rewards",
    "metrics",
    "network",
    "problem",
)


class TurnByTurn(OrderEnforcingWrapper):  # type: ignore[misc]
    """PettingZoo's own conversion, which refuses a bad action in the turn that gives it.

    The plain conversion stores actions unseen until the last agent has moved, by which time a bad
    one can no longer be taken back. It also keeps `max_cycles` and the briefing out of reach.
    """

    def __init__(self, env: CoopEnv) -> None:
        super().__init__(parallel_to_aec_wrapper(env))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.unwrapped!r})"

    __str__ = __repr__

    def __getattr__(self, name: str) -> Any:
        if name in _FROM_THE_ENV:
            return getattr(self.unwrapped, name)
        return super().__getattr__(name)

    @property
    def max_cycles(self) -> int:
        """The number of rounds, from the next `reset` on."""
        rounds: int = self.unwrapped.max_cycles
        return rounds

    @max_cycles.setter
    def max_cycles(self, rounds: int) -> None:
        self.unwrapped.max_cycles = rounds

    def step(self, action: Any) -> None:
        """Takes the selected agent's action. After a ValueError it is still that agent's turn."""
        if self._has_reset and self.agents:
            self._has_updated = True  # So that `agent_iter` may offer the turn again.
            self._check(self.agent_selection, action)
        # The action waits for the end of the round, and its owner may reuse it until then.
        super().step(copy.deepcopy(action))

    def _check(self, agent: str, action: Any) -> None:
        if not self.truncations[agent]:
            messaging = self.briefing.messaging
            stacked = stack_actions({agent: action}, [agent], messaging)
            check_actions(stacked, [agent], self.briefing.num_arms, messaging)
        elif action is not None:
            raise ValueError(f"The episode is over, so {agent} must give None; got {action!r}")
