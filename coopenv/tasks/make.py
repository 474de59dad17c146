"""Making environments, by name and through PettingZoo's and Gymnasium's registries."""

import inspect
import os
import re
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, TypeAlias, cast

import gymnasium
import networkx as nx
import pettingzoo

from coopenv import checks
from coopenv.env import CoopEnv
from coopenv.io.graphs import load_graph
from coopenv.network.messaging import Messaging
from coopenv.policy import Policy, check_policy
from coopenv.problems.checked import problem_sizes
from coopenv.problems.protocol import Problem
from coopenv.tasks.catalogue import TASKS, Task
from coopenv.wrappers.aec import TurnByTurn
from coopenv.wrappers.single_agent import SingleAgent

TaskFunction: TypeAlias = Callable[..., Any]

_DEFAULT_TASK = "clusters-v0"
_MESSAGING_OPTIONS = ("messaging", "payload_size", "payload_hops")
# The user's tasks, each with its summary.
_REGISTERED: dict[str, tuple[TaskFunction, str]] = {}


def task_ids() -> list[str]:
    """Returns the ids that `make` takes: the built-in ones, then those of `register_task`."""
    return [*TASKS, *_REGISTERED]


def task_summary(task: str | TaskFunction) -> str:
    """Returns a line that says what the task is."""
    if callable(task):
        return _summary_of(task)
    checks.known("task", task, task_ids())
    return TASKS[task].summary if task in TASKS else _REGISTERED[task][1]


def task_function(task: str) -> TaskFunction | None:
    """Returns the function that `register_task` was given for this id; None for a built-in task."""
    return None if checks.known("task", task, task_ids()) in TASKS else _REGISTERED[task][0]


def register_task(id: str, function: TaskFunction, *, summary: str | None = None) -> None:
    """Gives a task of your own an id, which then works wherever a built-in one does.

    Args:
        id: such as "my-task-v0". Registering it again replaces the function, and a built-in id
            is refused.
        function: takes `make`'s keywords and returns a parallel env, wrapped or not.
        summary: a line for lists of tasks; by default the first of the function's docstring.
    """
    if not (isinstance(id, str) and re.fullmatch(r"\w[\w.-]*", id)):
        raise ValueError(
            f"A task's id is made of letters, digits, '-', '_' and '.', as in 'my-task-v0'; "
            f"got {id!r}"
        )
    same = re.sub(r"_v(\d+)$", r"-v\1", id)  # PettingZoo reads "a_v0" as "a-v0".
    if same in TASKS:
        raise ValueError(f"{same!r} is a built-in task, so give yours another id than {id!r}")
    if not callable(function):
        raise ValueError(
            f"register_task takes the function that makes the env, not its result; got {function!r}"
        )
    if id not in _REGISTERED:
        _register_with_pettingzoo(id)
    _REGISTERED[id] = function, summary or _summary_of(function)


def make(task: str | TaskFunction | None = None, **options: Any) -> CoopEnv:
    """Makes a task's environment. An option that is not given is as the task sets it.

    The defaults in the signature are those of "clusters-v0". Any keyword of the task's own problem
    is an option too, such as `noise` or `groups`.

    Args:
        task: one of `task_ids()`, by default "clusters-v0"; or a function that takes these
            options and returns an env, wrapped or not.
        graph: a networkx graph, or what `load_graph` takes. A problem that has its own agents
            gets a complete graph if neither a task nor a graph is named.
        problem: a `Problem` in place of the task's.
        gamma: how many hops a message travels; 0 for none, None for no limit.
        max_cycles: the number of rounds.
        messaging: "always" (the default), "optional", "payload" or "packets"; see `Messaging`.
        payload_size: the floats in a payload.
        payload_hops: how far a payload goes; by default gamma.
        server: True adds a server, which can exchange packets with every agent. It has no arms and
            no regret, and policies that send no packets run as they do without it.
        exchanges: the most exchanges of packets in a round; by default 1, and with a server they
            go on until nobody sends.
        link_failure: the probability that a link is down in a round.
        channel: a function `f(deliveries, rng)` that changes, delays or drops messages and packets,
            or a list of them.
        jitter: each packet, and each copy of a message, is from 0 to this many rounds late.
        budget: how many numbers an agent may send in an episode.
        liars: how many agents report false rewards.
        attack: how they lie: "flip" (the default), "sleeper", "lure", or a function
            `(x, y, round, rng)` that returns the rewards to report. A class gives each liar a lie
            of its own: in each episode, `attack(briefing, rank, rng)` makes such a function for
            each rank below `liars`.
        deceived: True makes a liar's own reward false too, as with a broken sensor. Whatever it
            sends is then false, in any messaging mode, and its regret is not counted.
        activity: who is awake in a round: a probability, one for each agent, or a function
            `(round, rng)` that returns a boolean for each agent.
        privacy: epsilon, with which every reward is made locally differentially private.
        clip: (low, high), the range to which privacy clips rewards that are not Bernoulli. A
            table's private rewards need it, or else a stated prior.
        problem_seed: holds F and z at this seed's draw across resets.
        pad_inbox: by default all inboxes are of one size. False sizes each to its own
            neighbourhood, for graphs with hubs.
        flatten: True gives each observation as one float32 Box.
        render_mode: "human", "rgb_array" or "ansi".
    """
    return _make(task, options)


def _declared_options() -> dict[str, inspect.Parameter]:
    """Returns `make`'s options: the env's keywords, after those that `make` reads itself."""

    def read_by_make(
        *,
        graph: nx.Graph | str | os.PathLike[str] | None = None,
        problem: Problem | None = None,
        gamma: int | None = TASKS[_DEFAULT_TASK].gamma,
        max_cycles: int = TASKS[_DEFAULT_TASK].max_cycles,
        messaging: str = "always",
        payload_size: int = 0,
        payload_hops: int | None = None,
    ) -> None: ...

    options = dict(inspect.signature(read_by_make).parameters)
    for name, option in inspect.signature(CoopEnv).parameters.items():
        options.setdefault(name, option)
    return options


_OPTIONS = _declared_options()
# `make` must tell an option that was given from one left to the task, so it takes them as a dict.
# Its signature lists them all the same, for `help`, editors' consoles and the reference.
_TASK, _OTHERS = inspect.signature(make).parameters.values()
make.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
    [_TASK, *_OPTIONS.values(), _OTHERS], return_annotation=CoopEnv
)


def make_for(policy: Policy, task: str | TaskFunction | None = None, **options: Any) -> CoopEnv:
    """Makes the environment as `make` does, with the messaging that the policy states."""
    return _make(task, options, policy)


def _make(
    task: str | TaskFunction | None, options: dict[str, Any], policy: Policy | None = None
) -> CoopEnv:
    if callable(task):
        return _make_own(task, options, policy)
    name = _DEFAULT_TASK if task is None else task
    function = task_function(name)
    if function is not None:
        return _make_own(function, options, policy)
    spec = TASKS[name]
    problem = _problem(spec, options)
    sizes = problem_sizes(problem)
    needed = None if policy is None else Messaging.needed_by(policy, *sizes)

    settings: dict[str, Any] = {"gamma": spec.gamma, "max_cycles": spec.max_cycles, **spec.options}
    for option in inspect.signature(CoopEnv).parameters:
        if option in options:
            settings[option] = options[option]
    settings["messaging"] = _asked_messaging(options, needed)
    settings["graph"] = _graph(options.get("graph"), spec, problem, task_named=task is not None)
    max_rounds = getattr(problem, "max_rounds", None)
    if max_rounds is not None and "max_cycles" not in options:
        settings["max_cycles"] = min(max_rounds, spec.max_cycles)
    if hasattr(problem, "for_horizon"):
        horizon = checks.whole_number("max_cycles", settings["max_cycles"], at_least=1)
        problem = problem.for_horizon(horizon)
    settings["problem"] = problem
    return CoopEnv(**settings)


def _problem(spec: Task, options: dict[str, Any]) -> Problem:
    """Checks the options' names, and returns the given problem or the task's with overrides."""
    given: Problem | None = options.get("problem")
    keywords = inspect.signature(spec.problem).parameters
    for name in options:
        if given is not None and name in keywords:
            raise ValueError(
                f"The option {name!r} cannot go with problem=; give it to the problem itself"
            )
        checks.known("option", name, [*_OPTIONS, *keywords])
    if given is not None:
        return given
    return spec.make_problem({name: options[name] for name in keywords if name in options})


def _graph(given: Any, spec: Task, problem: Problem, *, task_named: bool) -> nx.Graph:
    """Returns the given graph, or the task's, or a complete one on the problem's own agents."""
    agents = getattr(problem, "agents", None)
    if given is None:
        graph = spec.graph() if task_named or agents is None else nx.complete_graph(agents)
    elif isinstance(given, str | os.PathLike):
        graph = load_graph(given)
    elif isinstance(given, nx.Graph):
        graph = given
    else:
        raise ValueError(f"graph must be a networkx graph or a file's path; got {given!r}")
    if hasattr(problem, "playing_graph"):  # It may have left some agents out.
        graph = problem.playing_graph(graph)
    return graph


def _asked_messaging(options: Mapping[str, Any], needed: Messaging | None) -> Messaging:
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


def _summary_of(function: TaskFunction) -> str:
    """Returns the first line of the function's docstring, or else its name."""
    docstring = inspect.getdoc(getattr(function, "func", function))  # A partial's is Python's.
    return docstring.splitlines()[0] if docstring else f"the task of {_name(function)}"


def _make_own(function: TaskFunction, options: Mapping[str, Any], policy: Policy | None) -> CoopEnv:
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
    return _call(function, others | _asked_messaging(options, needed).options())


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
    if not (isinstance(env, pettingzoo.ParallelEnv) and isinstance(env.unwrapped, CoopEnv)):
        raise ValueError(
            f"The task {_name(function)} must return a parallel env from coopenv.make, wrapped or "
            f"not; it returned {'None' if env is None else f'a {type(env).__name__}'}"
        )
    return cast(CoopEnv, env)


def _name(function: TaskFunction) -> str:
    function = getattr(function, "func", function)
    return str(getattr(function, "__name__", type(function).__name__))


def _make_aec(task: str, **options: Any) -> TurnByTurn:
    return TurnByTurn(make(task, **options))


def _make_single_agent(
    task: str | TaskFunction | None = None,
    *,
    others: Policy | None = None,
    agent: str | int = 0,
    flatten: bool = False,
    **options: Any,
) -> SingleAgent:
    env = _make(task, options, None if others is None else check_policy(others))
    return SingleAgent(env, others, agent, flatten=flatten)


# Gymnasium looks here before it offers a mode such as "ansi_list", which collects the frames.
_make_single_agent.metadata = CoopEnv.metadata  # type: ignore[attr-defined]


def _register_with_pettingzoo(task: str) -> None:
    pettingzoo.register("parallel", f"coopenv/{task}", partial(make, task))
    pettingzoo.register("aec", f"coopenv/{task}", partial(_make_aec, task))


def register_tasks() -> None:
    """Puts every task in PettingZoo's registry as `coopenv/<id>`, and one agent in Gymnasium's."""
    gymnasium.register("coopenv/SingleAgent-v0", f"{__name__}:{_make_single_agent.__name__}")
    for task in TASKS:
        _register_with_pettingzoo(task)
