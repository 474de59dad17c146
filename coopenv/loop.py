"""The loop that plays a policy on an env."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from pettingzoo import AECEnv

from coopenv.briefing import Briefing
from coopenv.env import CoopEnv
from coopenv.episode import Episode
from coopenv.network.packets import SERVER, Packet
from coopenv.policy import Policy, check_policy, report_of, require_messaging
from coopenv.seeding import policy_seed
from coopenv.spaces import Observation


def play(
    env: CoopEnv,
    policy: Policy,
    seed: int | None = None,
    *,
    after_round: Callable[[int], object] | None = None,
) -> Episode:
    """Plays an episode. The policy sees only the briefing, observations and `policy_seed(seed)`.

    Args:
        env: what `make` returns, or a PettingZoo wrapper of it. A wrapper ends the episode early
            by emptying `agents`, or by marking every agent as terminated or truncated.
        policy: it is reset, and then acts for all agents.
        seed: the env's seed.
        after_round: called after each step with the number of rounds played.
    """
    check_policy(policy)
    if isinstance(env, AECEnv) or not hasattr(env, "possible_agents"):
        raise ValueError(f"play needs a parallel env, as coopenv.make returns; got {env!r}")
    stacked = (
        _offers(env, {"reset": "reset_stacked", "step": "step_stacked"})
        and _offers(policy, {"act": "act_stacked"})
        and not hasattr(policy, "talk")
        and env.stackable
    )
    observations, _ = (env.reset_stacked if stacked else env.reset)(seed=seed)
    briefing: Briefing = _outermost(env, "briefing")
    require_messaging(policy, briefing)
    fresh = int(np.random.default_rng().integers(2**32))
    policy.reset(briefing, fresh if seed is None else policy_seed(seed))

    act, step = ("act_stacked", "step_stacked") if stacked else ("act", "step")
    rounds, over = 0, False
    on_their_way: dict[str, list[Packet]] = {}
    while env.agents and not over:
        if briefing.messaging.mode == "packets":
            _exchanges(env, policy, briefing, observations, on_their_way)
        observations, _, *ends, _ = getattr(env, step)(getattr(policy, act)(observations))
        rounds, over = rounds + 1, _all_done(*ends)
        if after_round is not None:
            after_round(rounds)
    episode: Episode = _outermost(env, "episode")
    return episode


def metrics(env: CoopEnv, policy: Policy) -> dict[str, float | None]:
    """Returns the problem's own metrics for the rounds so far, by name; empty if it has none.

    The problem's instance computes them as `metrics(episode, reports)`. `reports` is what the
    policy's method `reports()` returns, as `PerAgent`'s does. A policy without that method reports
    its own `diagnostics()` for every agent.
    """
    if not env.unwrapped.has_metrics:
        return {}
    ask = getattr(policy, "reports", None)
    reports = ask() if callable(ask) else dict.fromkeys(env.possible_agents, report_of(policy))
    found: dict[str, float | None] = env.unwrapped.metrics(reports)
    return found


def _exchanges(
    env: CoopEnv,
    policy: Any,
    briefing: Briefing,
    observations: Mapping[str, Observation],
    on_their_way: dict[str, list[Packet]],
) -> None:
    """Plays a round's exchanges. What the last one carries stays in `on_their_way`."""
    exchange = _outermost(env, "exchange")
    talkers = (*briefing.agents, SERVER) if briefing.server else briefing.agents
    for _ in range(briefing.exchanges):
        sent = policy.talk(observations, {name: on_their_way.pop(name, []) for name in talkers})
        on_their_way.update(exchange(sent))
        talkers = tuple(on_their_way)
        if not talkers:
            break


def _all_done(terminations: Any, truncations: Any) -> bool:
    """Returns whether a step marked every agent as terminated or truncated."""
    if isinstance(terminations, Mapping):
        done = (over or truncations.get(name) for name, over in terminations.items())
        return bool(terminations) and all(done)
    return bool(terminations[0] or truncations[0]) and bool(np.all(terminations | truncations))


def _offers(thing: object, twins: Mapping[str, str], outer: tuple[int, ...] = ()) -> bool:
    """Returns whether each method has a stacked twin that may be called in its place.

    It may if the twin was defined with the method or after it. One that is older knows nothing of
    the override, and one that a wrapper's `__getattr__` hands on knows nothing of the wrapper. The
    same must hold for every env or stacked policy that `thing` wraps, since its twins call theirs.
    """
    own = getattr(thing, "__dict__", {})
    places = [own, *map(vars, type(thing).__mro__)]
    for method, twin in twins.items():
        nearest: Mapping[str, Any] = next((p for p in places if method in p or twin in p), {})
        if twin not in nearest or getattr(thing, twin) is None:
            return False
    outer = (*outer, id(thing))
    return all(
        _offers(inner, twins, outer)
        for inner in own.values()
        if id(inner) not in outer
        and hasattr(inner, "possible_agents" if "step" in twins else "act_stacked")
    )


def _outermost(env: Any, name: str) -> Any:
    """Returns the attribute of the outermost wrapper that has it, or else the env's own."""
    layer = env
    while layer is not None:
        if (value := getattr(layer, name, None)) is not None:
            return value
        layer = getattr(layer, "env", None)
    return getattr(env.unwrapped, name)
