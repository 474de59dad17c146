"""Whether an audit has found a fault, and an early warning that `verify` will find one."""

import sys
import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from leaderboard.running.jobs import Claim, Job, Scenario
from leaderboard.running.policy_spec import PolicySpec
from leaderboard.running.records import Record
from leaderboard.running.runner import Runner, run_jobs

_ROUNDS = 30
_COMPARED = {
    "curve": "regret",
    "regret_by_agent": "an agent the regret",
    "messages": "messages",
    "scalars": "numbers sent",
}


def warn_of_audit(spec: PolicySpec, scenarios: Sequence[Scenario], runner: Runner) -> None:
    """Audits one short episode of a suite's task, and warns if the policy's claims are false.

    A run that fails outright is left for the suite to report.
    """
    declared: dict[Claim, bool] = {"locality": spec.local, "silence": not spec.reads_messages}
    claims = [claim for claim in declared if declared[claim]]
    if spec.is_baseline or not claims:
        return
    # These short runs are stored apart, so that nobody takes them for results.
    out = None if runner.out is None else Path(runner.out, "audit")
    quiet = replace(runner, out=out, progress=False)
    for scenario in sorted(scenarios, key=lambda s: (s.agents <= 2, s.size)):
        jobs = [Job(spec, scenario, 0, claim, _ROUNDS) for claim in (None, *claims)]
        if runner.progress and not runner.reuse:
            news = f"Auditing {_ROUNDS} rounds of {spec.name} on {scenario.name} first"
            print(news, file=sys.stderr, flush=True)
        scored, *audited = (run.record for run in run_jobs(jobs, quiet))
        faults = [fault for record in audited if (fault := audit_fault(record, scored))]
        if faults and scored.status == "ok":
            message = f"{spec.name} will fail the audit of coopenv verify. On {scenario.name}, "
            warnings.warn(message + faults[0], stacklevel=2)
        if scored.status != "skipped":
            return


def audit_fault(audited: Record, scored: Record, tolerance: float = 1e-6) -> str:
    """Returns what an audit found, or how its episode differs from the scored one; else "".

    An audit calls `act`, where a scored run may call `act_stacked` and `diagnostics`.
    """
    if audited.status != "ok":
        return f"seed {audited.seed} cannot be played through act: {audited.reason}"
    if audited.reason or scored.status != "ok":
        return audited.reason
    for field, name in _COMPARED.items():
        found, expected = (np.atleast_1d(getattr(record, field)) for record in (audited, scored))
        for a, b in zip(found[::-1], expected[::-1], strict=False):
            if abs(a - b) > tolerance * abs(b):
                return (
                    f"seed {audited.seed} gives {name} {a:,.6g} through act, and {b:,.6g} in a "
                    "scored run. act_stacked must choose as act does, and diagnostics must change "
                    "nothing"
                )
    return ""
