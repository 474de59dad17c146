import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace

import psutil
import pytest

from leaderboard import Runner
from leaderboard.running import Job, PolicySpec, Scenario, pools, run_jobs
from tests.leaderboard.conftest import FIXED
from tests.leaderboard.running.test_isolation import PARENT, eventually, lives, survivors
from tests.leaderboard.running.test_scenario import TASK

pytestmark = pytest.mark.full

HELD = """
import os, time

class Held:
    def __init__(self, briefing, index, rng):
        while os.path.exists("hold"):
            with open("next-holder", "w") as file:
                file.write(str(os.getpid()))
            os.replace("next-holder", "holder")
            time.sleep(0.05)

    def act(self, observation): return 0

    def diagnostics(self):
        return {name: float(os.environ["COOPENV_" + name]) for name in ("WORKERS", "MEMORY")}
"""


def has_a_worker(process):
    with suppress(psutil.Error):
        return any("popen_loky" in " ".join(child.cmdline()) for child in process.children())
    return True


def a_killed_command_leaves_nothing(cluster, folder):
    (folder / "pids-hang").unlink()
    words = ["run", "opposites-v0", "--policy", "gone/parent.py:Parent(then=hang)", "--seeds", "5"]
    words += ["--scheduler", cluster.scheduler_address]
    with subprocess.Popen([sys.executable, "-m", "leaderboard", *words]) as command:
        try:
            assert eventually((folder / "pids-hang").exists)
        finally:
            command.kill()
    workers = [psutil.Process(nanny.pid) for nanny in cluster.workers.values()]
    assert eventually(lambda: not survivors("hang") and not any(map(has_a_worker, workers)))


def test_a_cluster_runs_the_users_code_and_survives_faults(write, runner, folder, monkeypatch):
    import distributed

    for name, text in {"held": HELD, "parent": PARENT, "task": TASK}.items():
        write(f"mine/{name}.py", text)
    write("mine/nested.v2.py", "from kit.agents import Fixed")
    write("mine/kit/__init__.py", "")
    write("mine/kit/agents.py", "from .fixed import Fixed")
    write("mine/kit/fixed.py", FIXED)
    own, built_in = Scenario.of("mine/task.py:make_env"), Scenario.of("armed-v0", {"max_cycles": 9})
    jobs = [Job(PolicySpec.of("mine/held.py:Held"), own, 0)]
    jobs += [Job(PolicySpec.of("ucb1"), built_in, seed) for seed in range(2)]
    hanging = Job(PolicySpec.of("mine/parent.py:Parent(then=hang)"), own, 0)
    jobs += [Job(PolicySpec.of("mine/nested.v2.py:Fixed"), own, 0, "locality")]
    (folder / "mine").rename(folder / "gone")  # The cluster cannot see the user's files.
    write("hold", "")

    where = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": str(folder)}
    sizes = {"n_workers": 2, "threads_per_worker": 1, "memory_limit": 2 * 10**9}
    with distributed.LocalCluster(**where, **sizes) as cluster, ThreadPoolExecutor() as threads:
        remote = Runner(scheduler=cluster.scheduler_address, progress=False)
        running = threads.submit(run_jobs, jobs, remote)
        try:
            assert eventually((folder / "holder").exists)
            holder = psutil.Process(int((folder / "holder").read_text()))
            lost = holder.parent().parent()
            assert lost.pid in [nanny.pid for nanny in cluster.workers.values()]
            lost.kill()
            assert eventually(lambda: not lives(holder.pid))
        finally:
            (folder / "hold").unlink()
        held, *others = (run.record for run in running.result(timeout=150))
        (late,) = run_jobs([hanging], replace(remote, timeout=3))
        assert "timeout of 3 s" in late.record.reason
        assert survivors("hang") == []
        a_killed_command_leaves_nothing(cluster, folder)
        with monkeypatch.context() as patch:
            patch.setattr(pools, "_python", lambda: "3.0")
            (refused,) = run_jobs(jobs[:1], remote)
        assert refused.record.status == "failed" and "the command has 3.0" in refused.record.reason
    assert held.regret == pytest.approx(6)
    assert {k: v[-1] for k, v in held.diagnostics.items()} == {"WORKERS": 1, "MEMORY": 2 * 10**9}
    assert (others[-1].status, others[-1].reason) == ("ok", "")
    local = run_jobs(jobs[1:3], replace(runner, out=None))
    assert [record.curve for record in others[:2]] == [run.record.curve for run in local]
