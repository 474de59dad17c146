"""A policy as the user names it, and how a worker builds it."""

import dataclasses
import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any, Self, cast

import baselines
import coopenv
from leaderboard import notation
from leaderboard.running.packing import targets
from leaderboard.running.packing.packed import Packed
from leaderboard.running.packing.sources import Sources


@dataclass(frozen=True, kw_only=True, eq=False)
class PolicySpec:
    """A policy with its parameters, checked and packed.

    Attributes:
        target: a baseline's id, `module:Class` or `file.py:Class`.
        name: what tables call it.
        parameters: the keywords that it is built with.
        defaults: its other keywords; a required one has no place here.
        local: false for a policy that declares that it breaks locality.
        reads_messages: false for one that declares that it needs no other agent's messages.
        is_baseline: whether it is this distribution's own code.
    """

    target: str
    name: str
    parameters: dict[str, Any]
    defaults: dict[str, Any]
    local: bool
    reads_messages: bool
    is_baseline: bool
    packed: Packed

    @classmethod
    def of(cls, policy: Any, parameters: Mapping[str, Any] | None = None) -> Self:
        """Checks and packs a policy's text, class or object; raises a ValueError if it is bad."""
        target, given, found, sources = _locate(policy)
        given = dict(sorted((given | dict(parameters or {})).items()))
        is_baseline = isinstance(policy, str) and ":" not in target
        build = partial(baselines.make if is_baseline else _build, found, **given)
        packed = Packed.of(build, f"The policy {target}", sources)
        errors = nullcontext() if is_baseline else targets.user_errors(f"the policy {target}")
        with errors, packed.opened() as make:
            built = make()
            defaults = _defaults(built)
            local, reads_messages = _declares(built, "local"), _declares(built, "reads_messages")
        return cls(
            target=target,
            name=notation.spell_policy(target.rpartition(":")[2], given),
            parameters=given,
            defaults={name: value for name, value in defaults.items() if name not in given},
            local=local,
            reads_messages=reads_messages,
            is_baseline=is_baseline,
            packed=packed,
        )

    @property
    def files(self) -> list[Any]:
        """The user's files that it reads."""
        return [s.path for s in self.packed.sources.modules.values()] + list(self.parameters.values())

    @property
    def is_importable(self) -> bool:
        """Whether others can run it from its target."""
        return not self.target.startswith("__main__:")

    @property
    def summary(self) -> str:
        """The first line of its docstring."""
        with self.built() as policy:
            described = policy.agent_class if isinstance(policy, coopenv.PerAgent) else type(policy)
            return (described.__doc__ or "").strip().partition("\n")[0]

    @contextmanager
    def built(self) -> Iterator[coopenv.Policy]:
        """Gives a new policy that shares no state with any other."""
        with self.packed.opened() as make:
            yield make()


def _locate(policy: Any) -> tuple[str, dict[str, Any], Any, Sources]:
    """Returns the target, its parameters, what to pack for it, and its modules."""
    if isinstance(policy, str):
        target, parameters = notation.parse_policy(policy)
        if targets.is_target(target):
            return target, parameters or {}, *targets.locate(target, "class")
        return target, parameters or {}, target, Sources()
    policy, keywords = _opened(policy)
    named = targets.unwrapped(_maker(policy))
    named = named if hasattr(named, "__name__") else type(named)
    return f"{named.__module__}:{named.__name__}", keywords, policy, Sources()


def _opened(policy: Any) -> tuple[Any, dict[str, Any]]:
    """Splits a `functools.partial` that binds only keywords into its class and those."""
    if isinstance(policy, partial) and not policy.args:
        return policy.func, policy.keywords
    return policy, {}


def _maker(policy: Any) -> Any:
    return policy.agent_class if isinstance(policy, coopenv.PerAgent) else policy


def _declares(policy: Any, name: str) -> bool:
    """Returns a flag that is true unless the policy, or its agents' class, says otherwise."""
    return all(getattr(p, name, True) for p in (policy, targets.unwrapped(_maker(policy))))


def _build(found: Any, /, **parameters: Any) -> coopenv.Policy:
    found, bound = _opened(found)
    parameters = bound | parameters
    if not isinstance(found, type) and hasattr(found, "act"):
        if parameters:
            raise ValueError("it is an object already; give its class to set parameters")
        policy = found
    elif not callable(found):
        raise ValueError(f"it is neither a class nor a policy, but {type(found).__name__}")
    elif _is_agent_class(found):
        _check_keywords(found, parameters, positional=3)
        policy = coopenv.PerAgent(found, **parameters)
    else:
        _check_keywords(found, parameters, positional=0)
        policy = found(**parameters)
    if not (hasattr(policy, "reset") and hasattr(policy, "act")):
        raise ValueError(
            "a policy needs reset(briefing, seed) and act(observations); an agent's class needs "
            "__init__(briefing, index, rng) and act(observation)"
        )
    return cast(coopenv.Policy, policy)


def _is_agent_class(found: Callable[..., Any]) -> bool:
    names = list(inspect.signature(found).parameters)
    kind = targets.unwrapped(found)
    lacks_reset = hasattr(kind, "act") and not hasattr(kind, "reset")
    return len(names) >= 3 and (lacks_reset or names[0] == "briefing")


def _check_keywords(make: Callable[..., Any], given: dict[str, Any], *, positional: int) -> None:
    signature = inspect.signature(make)
    keywords = list(signature.parameters.values())[positional:]
    if all(keyword.kind != keyword.VAR_KEYWORD for keyword in keywords):
        for name in given:
            coopenv.checks.known("parameter", name, [keyword.name for keyword in keywords])
    signature.bind(*[None] * positional, **given)


def _defaults(policy: Any) -> dict[str, Any]:
    if dataclasses.is_dataclass(policy):
        fields = [field.name for field in dataclasses.fields(policy) if field.init]
        return {name: notation.plain(getattr(policy, name)) for name in fields}
    make = policy.agent_class if isinstance(policy, coopenv.PerAgent) else type(policy)
    keywords = inspect.signature(make).parameters.values()
    return {k.name: notation.plain(k.default) for k in keywords if k.default is not k.empty}
