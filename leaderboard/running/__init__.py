"""Playing runs, each in a new process, and storing their records."""

from leaderboard.running.audit import audit_fault, warn_of_audit
from leaderboard.running.jobs import Job, Scenario
from leaderboard.running.policy_spec import PolicySpec
from leaderboard.running.records import Record, checkpoints
from leaderboard.running.runner import (
    DEFAULT_FOLDER,
    Run,
    Runner,
    RunsFailed,
    describe_failures,
    failures,
    run_jobs,
)

__all__ = [
    "DEFAULT_FOLDER",
    "Job",
    "PolicySpec",
    "Record",
    "Run",
    "Runner",
    "RunsFailed",
    "Scenario",
    "audit_fault",
    "checkpoints",
    "describe_failures",
    "failures",
    "run_jobs",
    "warn_of_audit",
]
