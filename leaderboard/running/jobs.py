"""What is to be run: a policy, a task with its options, and a seed."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, Self, TypeAlias

import coopenv
from leaderboard import json_files, notation
from leaderboard.running import records
from leaderboard.running.policy_spec import PolicySpec, build
from leaderboard.running.scenario import Scenario
from leaderboard.running.user_code import importing, refuse_namesakes

__all__ = ["Claim", "Job", "Scenario"]

Claim: TypeAlias = Literal["locality", "silence"]


@dataclass(frozen=True, eq=False)
class Job:
    """One run.

    Attributes:
        audit: a claim to check afterwards, by replays: that each agent acts on its own
            observations, or that none reads the others' messages. If it is false, the record's
            status is still "ok", and its `reason` says what was found.
        most_rounds: cuts a longer episode to this many rounds.
    """

    spec: PolicySpec
    scenario: Scenario
    seed: int
    audit: Claim | None = None
    most_rounds: int | None = None

    @cached_property
    def key(self) -> str:
        """The name under which its record is stored."""
        code = [self.spec.code.digest, self.scenario.code.digest, self.scenario.library]
        settings = [self.scenario.task, self.seed, self.audit, self.most_rounds]
        return json_files.checksum([code, settings, records.versions()])

    @property
    def is_ours(self) -> bool:
        """Whether it runs no code of the user's, so that the key covers all that can move it."""
        return self.spec.code.is_ours and self.scenario.code.is_ours

    @property
    def libraries(self) -> list[str]:
        """The installed modules that its policy and its task import."""
        return sorted(self.spec.code.modules.libraries | self.scenario.code.modules.libraries)

    @contextmanager
    def opened(self) -> Iterator[tuple[coopenv.Policy, coopenv.CoopEnv]]:
        """Gives a new policy and its env, in this process."""
        refuse_namesakes(self.spec.code, self.scenario.code)
        with importing(self.spec.code, self.scenario.code):
            yield self.load()

    def load(self, ready: coopenv.CoopEnv | None = None) -> tuple[coopenv.Policy, coopenv.CoopEnv]:
        """Returns a new policy and its env. A `ready` env of the task is used if it suits."""
        task, options = self.scenario.code.load()
        policy = build(*self.spec.code.load())
        env = ready
        if env is None or not _needs_default_messaging(policy, env):
            with warnings.catch_warnings(action="ignore"):  # `Scenario.of` has shown them.
                env = coopenv.make_for(policy, task, **options)
        if self.most_rounds is not None:
            env.unwrapped.max_cycles = min(env.unwrapped.max_cycles, self.most_rounds)
        return policy, env

    def portable(self) -> Self:
        """Returns the job for a worker, which must never unpickle the user's objects itself."""
        return replace(self, spec=replace(self.spec, parameters={}))

    def record(self, fields: dict[str, Any]) -> records.Record:
        """Returns this job's record, with the fields that its run gave."""
        played = {
            "key": self.key,
            "task": self.scenario.task,
            "options": self.scenario.options,
            "policy": self.spec.target,
            "parameters": {k: notation.plain(value) for k, value in self.spec.parameters.items()},
            "seed": self.seed,
            "versions": records.versions(),
        }
        return records.Record.model_validate(played | fields)


def _needs_default_messaging(policy: coopenv.Policy, env: coopenv.CoopEnv) -> bool:
    needed = coopenv.Messaging.needed_by(policy, env.problem.num_arms, env.problem.arm_dim)
    return needed == coopenv.Messaging()
