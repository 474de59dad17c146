"""A task of the user's own: a function that takes `make`'s keywords and returns an env."""

import inspect
import re
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias, cast

from pettingzoo import ParallelEnv

from coopenv.env import CoopEnv
from coopenv.network.messaging import Messaging
from coopenv.policy import Policy
from coopenv.problems.checked import problem_sizes
from coopenv.tasks.catalogue import TASKS

TaskFunction: TypeAlias = Callable[..., Any]

_MESSAGING_OPTIONS = ("messaging", "payload_size", "payload_hops")


def asked_messaging(options: Mapping[str, Any], needed: Messaging | None) -> Messaging:
    """Returns the mode that the options ask for. What they leave open is as the policy needs."""
    default = needed or Messaging()
    if options.get("messaging", default.mode) == default.mode:
        options = {**default.options(), **options}
    messaging = Messaging(
        options["messaging"], options.get("payload_size", 0), options.get("payload_hops")
    )
    if needed is not None:
        messaging.require(needed)
    return messaging


def check_own_task(task_id: str, function: TaskFunction) -> None:
    """Raises a ValueError unless this function can be registered under this id."""
    if not (isinstance(task_id, str) and re.fullmatch(r"\w[\w.-]*", task_id)):
        raise ValueError(
            f"A task's id is made of letters, digits, '-', '_' and '.', as in 'my-task-v0'; "
            f"got {task_id!r}"
        )
    same = re.sub(r"_v(\d+)$", r"-v\1", task_id)  # PettingZoo reads "a_v0" as "a-v0".
    if same in TASKS:
        raise ValueError(f"{same!r} is a built-in task, so give yours another id than {task_id!r}")
    if not callable(function):
        raise ValueError(
            f"register_task takes the function that makes the env, not its result; got {function!r}"
        )


def summary_of(function: TaskFunction) -> str:
    """Returns the first line of the function's docstring, or else its name."""
    docstring = inspect.getdoc(getattr(function, "func", function))  # A partial's is Python's.
    return docstring.splitlines()[0] if docstring else f"the task of {_name(function)}"


def make_own(function: TaskFunction, options: Mapping[str, Any], policy: Policy | None) -> CoopEnv:
    """Calls the function, and again with messaging keywords if the policy needs others.

    What a policy needs may depend on the arms' sizes, which only a made env can tell.
    """
    if policy is None:
        return _call(function, options)
    others = {name: value for name, value in options.items() if name not in _MESSAGING_OPTIONS}
    env = _call(function, others)
    needed = Messaging.needed_by(policy, *problem_sizes(env.unwrapped.problem))
    if len(others) == len(options):
        if needed == Messaging():
            return env
        if _allows(env, needed):
            return _call(function, options)
    return _call(function, others | asked_messaging(options, needed).options())


def _allows(env: CoopEnv, needed: Messaging) -> bool:
    """Returns whether the function chose such a messaging itself. It uses the env up."""
    env.unwrapped.render_mode = None
    env.unwrapped.reset(seed=0)
    try:
        env.unwrapped.briefing.messaging.require(needed)
    except ValueError:
        return False
    return True


def _call(function: TaskFunction, options: Mapping[str, Any]) -> CoopEnv:
    try:
        inspect.signature(function).bind(**options)
    except TypeError as error:
        raise ValueError(
            f"The task {_name(function)} cannot be called with {sorted(options) or 'no options'}: "
            f"{error}. Let it take **options, and pass them on to coopenv.make."
        ) from None
    env = function(**options)
    if not (isinstance(env, ParallelEnv) and isinstance(env.unwrapped, CoopEnv)):
        raise ValueError(
            f"The task {_name(function)} must return a parallel env from coopenv.make, wrapped or "
            f"not; it returned {'None' if env is None else f'a {type(env).__name__}'}"
        )
    return cast(CoopEnv, env)


def _name(function: TaskFunction) -> str:
    function = getattr(function, "func", function)
    return str(getattr(function, "__name__", type(function).__name__))
