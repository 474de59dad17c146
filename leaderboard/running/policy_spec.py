"""A policy as the user names it, and how a run builds it."""

import dataclasses
import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Self, cast

import baselines
import coopenv
from leaderboard import notation
from leaderboard.running.pickling import has_a_name
from leaderboard.running.user_code import (
    Code,
    files_among,
    importing,
    is_target,
    unwrapped,
    user_errors,
)


@dataclass(frozen=True, kw_only=True, eq=False)
class PolicySpec:
    """A policy with its parameters, checked and ready for any process.

    Attributes:
        target: a baseline's id, `module:Class` or `file.py:Class`.
        name: what tables call it.
        summary: the first line of the docstring of its class, or of its agents' class.
        parameters: the keywords that it is built with.
        defaults: its other keywords; a required one has no place here.
        local: false for a policy that declares that it breaks locality.
        reads_messages: false for one that declares that it needs no other agent's messages.
        is_baseline: whether it was named by a baseline's id.
        is_importable: whether others can run it from its target.
        files: the user's modules, and the files that the parameters name.
    """

    target: str
    name: str
    summary: str
    parameters: dict[str, Any]
    defaults: dict[str, Any]
    local: bool
    reads_messages: bool
    is_baseline: bool
    is_importable: bool
    files: list[Path]
    code: Code

    @classmethod
    def of(cls, policy: Any, parameters: Mapping[str, Any] | None = None) -> Self:
        """Checks a policy's text, class or object, and raises a ValueError if it is bad."""
        if isinstance(policy, str):
            target, bound = notation.parse_policy(policy)
            thing, is_importable = target, not target.startswith("__main__:")
        else:
            thing, bound = _split(policy)
            named = _described(thing)
            target = f"{named.__module__}:{named.__name__}"
            is_importable = isinstance(thing, type) and has_a_name(thing)
        given = dict(sorted({**(bound or {}), **(parameters or {})}.items()))
        code = Code.of(thing, given, kind="class", what=f"the policy {target}")
        is_baseline = isinstance(policy, str) and not is_target(target)
        errors = nullcontext() if is_baseline else user_errors(code, f"the policy {target}")
        with errors, importing(code):
            built = build(*code.load())
            return cls(
                target=target,
                name=notation.spell_policy(target.rpartition(":")[2], given),
                summary=(_described(built).__doc__ or "").strip().partition("\n")[0],
                parameters=given,
                defaults={k: value for k, value in _defaults(built).items() if k not in given},
                local=_declares(built, "local"),
                reads_messages=_declares(built, "reads_messages"),
                is_baseline=is_baseline,
                is_importable=is_importable,
                files=[*map(Path, code.paths.values()), *files_among(given)],
                code=code,
            )

    @contextmanager
    def built(self) -> Iterator[coopenv.Policy]:
        """Gives a new policy that shares no state with any other."""
        with importing(self.code):
            yield build(*self.code.load())


def build(thing: Any, parameters: dict[str, Any]) -> coopenv.Policy:
    """Returns the policy for a baseline's id, a policy, its class or an agent's class."""
    if isinstance(thing, str):
        return baselines.make(thing, **parameters)
    thing, bound = _split(thing)
    parameters = bound | parameters
    if not isinstance(thing, type) and hasattr(thing, "act"):
        if parameters:
            raise ValueError("it is an object already; give its class to set parameters")
        policy = thing
    elif not callable(thing):
        raise ValueError(f"it is neither a class nor a policy, but {type(thing).__name__}")
    elif _is_agent_class(thing):
        _check_keywords(thing, parameters, positional=3)
        policy = coopenv.PerAgent(thing, **parameters)
    else:
        _check_keywords(thing, parameters, positional=0)
        policy = thing(**parameters)
    if not (hasattr(policy, "reset") and hasattr(policy, "act")):
        raise ValueError(
            "a policy needs reset(briefing, seed) and act(observations); an agent's class needs "
            "__init__(briefing, index, rng) and act(observation)"
        )
    return cast(coopenv.Policy, policy)


def _split(policy: Any) -> tuple[Any, dict[str, Any]]:
    """Splits a `functools.partial` that binds only keywords into its class and those."""
    if isinstance(policy, partial) and not policy.args:
        return policy.func, policy.keywords
    return policy, {}


def _described(policy: Any) -> Any:
    """Returns the class or function that a policy is known by: its agents', if it has them."""
    inner = unwrapped(policy.agent_class if isinstance(policy, coopenv.PerAgent) else policy)
    return inner if hasattr(inner, "__name__") else type(inner)


def _declares(policy: Any, name: str) -> bool:
    """Returns a flag that is true unless the policy, or its agents' class, says otherwise."""
    owners = [policy, _described(policy)] if isinstance(policy, coopenv.PerAgent) else [policy]
    return all(getattr(owner, name, True) for owner in owners)


def _is_agent_class(found: Callable[..., Any]) -> bool:
    names = list(inspect.signature(found).parameters)
    kind = unwrapped(found)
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
