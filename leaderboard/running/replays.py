"""Audits: a new policy, shown less than the first one was, must repeat its actions and packets.

Only those are recorded. A replay plays them on a new env, which gives every observation and
delivery again, since the env's draws depend only on the seed and on what was played.
"""

import itertools
import math
import pickle
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NoReturn, TypeAlias

import cloudpickle
import numpy as np

import coopenv
from leaderboard.running import playing
from leaderboard.running.jobs import Claim, Job

# Payloads are float32, and the order of a sum may differ between a group and a lone agent.
_TOLERANCE = 1e-4
_RULES: dict[Claim | None, str] = {
    "locality": (
        "An agent or a server may use only the briefing, the seed, and its own observations and "
        "packets, and act must accept any subset of the agents. The usual cause is a generator "
        "that agents share: give each its own, from coopenv.agent_rng(seed, index). The manual's "
        "page Verification lists the others."
    ),
    "silence": "A policy that uses its inbox must not say reads_messages = False.",
}

_Observations: TypeAlias = Mapping[str, coopenv.Observation]
_Packets: TypeAlias = Mapping[str, Sequence[coopenv.Packet]]


def audit(job: Job, isolated: Callable[[Callable[[], Any]], Any]) -> Any:
    """Returns the fields of an audited run. `isolated` calls a function in a new process."""
    fields, parties, moves = isolated(partial(_record, job))
    if fields["status"] != "ok":
        return fields
    silent = job.audit == "silence"
    groups = [parties] if silent else separating_groups(parties, np.random.default_rng(job.seed))
    among = "agents and server" if coopenv.SERVER in parties else "agents"
    for group in groups:
        if strayed := isolated(partial(_replay, job, moves, group)):
            who, what = strayed
            some = f"{len(group)} of the {len(parties)} {among}"
            how = "the others' messages taken out" if silent else some
            return fields | {"reason": f"{who}, replayed with {how}, {what}. {_RULES[job.audit]}"}
    return fields


def separating_groups(agents: Sequence[str], rng: np.random.Generator) -> list[list[str]]:
    """Returns a few groups, such that for any two agents u and v, one holds u and not v.

    Each agent joins its own choice of n // 2 of the n groups, and no such choice contains another
    (Sperner). So 20 agents need 6 groups of about 10, and 200 agents need 10 of about 100.
    """
    n = next(n for n in itertools.count(2) if math.comb(n, n // 2) >= len(agents))
    choices = list(itertools.combinations(range(n), n // 2))
    joined = dict(zip(agents, rng.permutation(choices).tolist(), strict=False))
    groups = [[agent for agent in agents if index in joined[agent]] for index in range(n)]
    return [group for group in groups if group]


def _record(job: Job) -> tuple[dict[str, Any], list[str], list[bytes]]:
    """Returns the record's fields, the names of the agents and any server, and their moves."""
    policy, env = playing.prepare(job)
    recorder = _Recorder(policy, [])
    fields = playing.outcome(env, recorder, job.seed, with_metrics=False)
    briefing = env.unwrapped.briefing
    has_server = briefing.server and briefing.messaging.mode == "packets"
    parties = [*briefing.agents, coopenv.SERVER] if has_server else list(briefing.agents)
    return fields, parties, recorder.moves


def _replay(job: Job, moves: list[bytes], group: list[str]) -> tuple[str, ...]:
    """Returns who strays and how, if a new policy that sees only this group does."""
    policy, env = playing.prepare(job)
    try:
        coopenv.play(env, _Replayer(policy, moves[::-1], group, job.audit == "silence"), job.seed)
    except _Strayed as strayed:
        return strayed.args
    return ()


class _Strayed(Exception):
    """Ends a replay, and says who differed and how."""


@dataclass
class _Recorder:
    """Takes a policy's place in `play`, and keeps what each `talk` and `act` returns, pickled."""

    policy: Any
    moves: list[bytes]

    def messaging(self, num_arms: int, arm_dim: int) -> coopenv.Messaging:
        return coopenv.Messaging.needed_by(self.policy, num_arms, arm_dim)

    def reset(self, briefing: coopenv.Briefing, seed: int | None = None) -> None:
        self.policy.reset(briefing, seed)

    def talk(self, observations: _Observations, packets: _Packets) -> Any:
        return self._kept(self.policy.talk(observations, packets))

    def act(self, observations: _Observations) -> Any:
        return self._kept(self.policy.act(observations))

    def _kept(self, move: Any) -> Any:
        self.moves.append(cloudpickle.dumps(move))
        return move


@dataclass
class _Replayer(_Recorder):
    """Plays the recorded moves, and checks that a new policy repeats those of a group.

    The policy is shown only that group's observations and packets; if `silent`, only own samples.
    """

    group: list[str]
    silent: bool
    round: int = 0

    def talk(self, observations: _Observations, packets: _Packets) -> Any:
        recorded = pickle.loads(self.moves.pop())
        talkers = [name for name in packets if name in self.group]
        heard = {name: [] if self.silent else packets[name] for name in talkers}
        try:
            sent = self.policy.talk(self._shown(observations), heard) if heard else {}
            strays = [n for n in talkers if not _same_packets(sent.get(n), recorded.get(n))]
        except Exception as error:
            self._fail("the policy", f"raised {error!r}")
        if strays and not self.silent:
            self._fail(strays[0], "sent other packets")
        return recorded

    def act(self, observations: _Observations) -> Any:
        recorded = pickle.loads(self.moves.pop())
        shown = self._shown(observations)
        awake = [agent for agent, seen in shown.items() if np.all(seen.get("awake", 1))]
        try:
            actions = self.policy.act(shown) if shown else {}
            strays = [a for a in awake if not _same_action(actions[a], recorded[a])]
        except Exception as error:
            self._fail("the policy", f"raised {error!r}")
        if strays:
            self._fail(strays[0], f"chose {actions[strays[0]]} and not {recorded[strays[0]]}")
        self.round += 1
        return recorded

    def _shown(self, observations: _Observations) -> dict[str, Any]:
        agents = [name for name in self.group if name in observations]
        return {agent: _copy(observations[agent], silent=self.silent) for agent in agents}

    def _fail(self, who: str, what: str) -> NoReturn:
        raise _Strayed(who, f"{what} in round {self.round}")


def _copy(observation: coopenv.Observation, *, silent: bool) -> dict[str, Any]:
    """Returns arrays of their own, since a view's `base` holds the other agents' rows."""
    copy = {key: np.array(value) for key, value in observation.items()}
    for key, rows in copy.items():
        if silent and key.startswith("msg_"):
            rows[1:] = 0  # Row 0 is the agent's own sample, and an empty row is all zeros.
    return copy


def _same_action(a: Any, b: Any) -> bool:
    if not (isinstance(a, Mapping) and isinstance(b, Mapping)):
        return np.array_equal(a, b)
    return all(_close(a[k], b[k]) if k == "payload" else np.array_equal(a[k], b[k]) for k in b)


def _same_packets(a: Sequence[coopenv.Packet] | None, b: Sequence[coopenv.Packet] | None) -> bool:
    a, b = a or [], b or []
    pairs = zip(a, b, strict=True)
    return len(a) == len(b) and all(p.to == q.to and _close(p.data, q.data) for p, q in pairs)


def _close(a: Any, b: Any) -> bool:
    """Returns whether two arrays, or two dicts of arrays, differ by no more than rounding."""
    if isinstance(b, Mapping):
        return isinstance(a, Mapping) and {*a} == {*b} and all(_close(a[k], b[k]) for k in b)
    a, b = np.asarray(a), np.asarray(b)
    if a.shape != b.shape or b.dtype.kind != "f":
        return np.array_equal(a, b)
    largest = np.abs(b[np.isfinite(b)]).max(initial=1.0)
    return bool(np.allclose(a, b, rtol=0, atol=_TOLERANCE * largest, equal_nan=True))
