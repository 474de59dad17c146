"""A run leaves nothing behind: no state for the next run, and no process."""

import os
import signal
import subprocess
import sys
import sysconfig
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

import psutil
import pytest

import coopenv
import leaderboard
from leaderboard.running import Job, PolicySpec, Scenario, pools, run_jobs

SHORT = {"max_cycles": 2}
COUNTING = """
import itertools, os
{more}
class Agent:
    serial = itertools.count()
    def __init__(self, briefing, index, rng): self.serial = next(self.serial)
    def act(self, observation): return 0
    def diagnostics(self):
        return dict(serial=self.serial, forked=IMPORTER != os.getpid(),
                    sharing=float(os.environ["COOPENV_WORKERS"]))
IMPORTER = os.getpid()
"""
PARENT = """
import ctypes, faulthandler, os, subprocess, sys, time
from concurrent.futures import ProcessPoolExecutor

class Parent:
    def __init__(self, then): self.then = then

    def reset(self, briefing, seed):
        self.pool = ProcessPoolExecutor(1)
        orphan = int(subprocess.check_output("sleep 200 > /dev/null & echo $!", shell=True))
        with open("pids.tmp", "w") as file:
            print(os.getpid(), orphan, self.pool.submit(os.getpid).result(), file=file)
        os.replace("pids.tmp", "pids-" + self.then)

    def act(self, observations):
        getattr(self, self.then)()
        return dict.fromkeys(observations, 0)

    def finish(self): pass
    def crash(self): ctypes.string_at(0)
    def hang(self): time.sleep(200)
    def resist(self): faulthandler.cancel_dump_traceback_later(); time.sleep(200)
"""


def lives(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def survivors(then):
    """Returns the processes that the policy noted and that still live."""
    return list(filter(lives, map(int, Path(f"pids-{then}").read_text().split())))


def eventually(condition):
    return any(condition() or time.sleep(0.05) for _ in range(2400))


@pytest.fixture
def install(folder, write, monkeypatch):
    """Puts a module in a private user site, where it counts as an installed library."""
    scheme = sysconfig.get_preferred_scheme("user")
    site = Path(sysconfig.get_path("purelib", scheme, {"userbase": str(folder / "user")}))
    monkeypatch.setenv("PYTHONUSERBASE", str(folder / "user"))
    write(site / "mypkg.py", "")
    monkeypatch.syspath_prepend(site)
    yield partial(write, site / "mypkg.py")
    sys.modules.pop("mypkg", None)


def played(policy, runner):
    spec, scenario = PolicySpec.of(policy), Scenario.of("opposites-v0", SHORT)
    runs = run_jobs([Job(spec, scenario, seed) for seed in range(2)], runner)
    return [{name: curve[-1] for name, curve in run.record.diagnostics.items()} for run in runs]


@pytest.mark.skipif(sys.platform != "linux", reason="Only there is a fork the default")
def test_an_installed_policy_starts_afresh_in_a_fork_of_a_warm_worker(install, runner, monkeypatch):
    monkeypatch.delenv("COOPENV_START_METHOD", raising=False)
    install(COUNTING.format(more=""))
    assert played("mypkg:Agent", runner) == [{"serial": 0.5, "forked": 1, "sharing": 1}] * 2


@pytest.mark.full
@pytest.mark.parametrize("why", ["keyword", "variable"])
def test_a_run_is_spawned_on_request(why, install, runner, monkeypatch):
    monkeypatch.setenv("COOPENV_START_METHOD", "spawn" if why == "variable" else "")
    runner = replace(runner, start_method="spawn" if why == "keyword" else None)
    install(COUNTING.format(more=""))
    assert played("mypkg:Agent", runner) == [{"serial": 0.5, "forked": 0, "sharing": 1}] * 2


def test_an_unknown_start_method_is_refused():
    with pytest.raises(ValueError, match="Did you mean 'spawn'"):
        leaderboard.Runner(start_method="span")


@pytest.mark.full
def test_torch_is_seeded_alike_in_a_fork_and_a_spawn(write, runner):
    torch = pytest.importorskip("torch")
    write(
        "net.py",
        """
        class Net:
            def reset(self, briefing, seed):
                import torch
                self.weight = torch.rand(1).item()
            def act(self, observations): return dict.fromkeys(observations, 0)
            def diagnostics(self): return {"weight": self.weight}
        """,
    )
    generators = (torch.Generator().manual_seed(coopenv.policy_seed(seed)) for seed in range(2))
    expected = [{"weight": torch.rand(1, generator=g).item()} for g in generators]
    for method in ("fork", "spawn"):
        assert played("net:Net", replace(runner, out=None, start_method=method)) == expected


def test_torch_is_seeded_though_no_source_of_the_users_names_it(install, runner, write):
    write("torch.py", "def manual_seed(seed):\n    global SEED\n    SEED = seed")
    install(
        """
        import sys
        class Net:
            def reset(self, briefing, seed):
                sys.path.insert(0, ".")
                import torch
                self.seeded = torch.SEED == seed
            def act(self, observations): return dict.fromkeys(observations, 0)
            def diagnostics(self): return {"seeded": self.seeded}
        """
    )
    assert played("mypkg:Net", runner) == [{"seeded": 1}] * 2


@pytest.mark.full
def test_a_run_that_lacks_memory_is_tried_once_more_alone(write, runner):
    write(
        "hungry.py",
        """
        import os
        class Hungry:
            def __init__(self, most): self.most = most
            def reset(self, briefing, seed):
                self.sharing = int(os.environ["COOPENV_WORKERS"])
                with open("tries", "a") as log:
                    print(self.most, self.sharing, file=log)
                if self.sharing > self.most:
                    raise MemoryError("Too little")
            def act(self, observations): return dict.fromkeys(observations, 0)
        """,
    )
    scenario = Scenario.of("opposites-v0", SHORT)
    jobs = [Job(PolicySpec.of(f"hungry:Hungry(most={most})"), scenario, 0) for most in range(3)]
    records = [run.record for run in run_jobs(jobs, replace(runner, workers=2))]
    assert [record.status for record in records] == ["failed", "ok", "ok"]
    assert records[0].reason.endswith("MemoryError: Too little")
    tries = Path("tries").read_text().splitlines()
    assert (sorted(tries[:3]), sorted(tries[3:])) == (["0 2", "1 2", "2 2"], ["0 1", "1 1"])


@pytest.mark.parametrize(
    ("cores", "room", "size"), [(64, 10**9, 4), (64, 10**7, 1), (3, 10**11, 3)]
)
def test_workers_are_as_many_as_the_cores_and_the_memory_allow(cores, room, size, monkeypatch):
    monkeypatch.setattr("joblib.cpu_count", lambda: cores)
    monkeypatch.setattr("coopenv.memory.room", lambda: room)
    monkeypatch.setattr(pools.Pool, "play", lambda pool, job: pool._size)
    assert {size for _, size in pools.on_this_machine(range(100), None)} == {size}


def test_one_policys_library_does_not_reach_anothers_run(install, write, runner):
    install("import builtins\nbuiltins.MEDDLED = 1")
    agent = """
        import builtins
        class Agent:
            def __init__(self, briefing, index, rng): ...
            def act(self, observation): return 0
            def diagnostics(self): return {"meddled": hasattr(builtins, "MEDDLED")}
        """
    write("plain.py", agent)
    write("meddler.py", agent + "\n        def later(): import mypkg")
    scenario = Scenario.of("opposites-v0", SHORT)
    jobs = [Job(PolicySpec.of(f"{name}:Agent"), scenario, 0) for name in ("meddler", "plain")]
    assert [run.record.diagnostics["meddled"][-1] for run in run_jobs(jobs, runner)] == [1, 0]


@pytest.mark.full
def test_a_lost_worker_fails_only_its_run(write, runner):
    write(
        "parricide.py",
        """
        import coopenv, os
        class Parricide:
            def reset(self, briefing, seed):
                if seed == coopenv.policy_seed(0):
                    os.kill(os.getppid(), 9)
            def act(self, observations): return dict.fromkeys(observations, 0)
        """,
    )
    spec, scenario = PolicySpec.of("parricide:Parricide"), Scenario.of("opposites-v0", SHORT)
    runs = run_jobs([Job(spec, scenario, seed) for seed in range(2)], runner)
    assert [run.record.status for run in runs] == ["failed", "ok"]


@pytest.mark.full
def test_a_library_that_starts_a_thread_is_not_forked(install, runner, capfd):
    more = (
        "import threading, time; threading.Thread(target=time.sleep, args=[60], daemon=1).start()"
    )
    install(COUNTING.format(more=more))
    assert played("mypkg:Agent", runner) == [{"serial": 0.5, "forked": 0, "sharing": 1}] * 2
    assert capfd.readouterr().err == ""


@pytest.mark.full
def test_however_a_run_ends_its_processes_end_with_it(write):
    write("parent.py", PARENT)
    # The last run looks, from inside the same worker, for what the others left.
    write(
        "last.py",
        """
        import glob, psutil
        def lives(p): return psutil.pid_exists(p) and psutil.Process(p).status() != 'zombie'
        class Last:
            def reset(self, briefing, seed):
                pids = "".join(open(name).read() for name in glob.glob("pids-*")).split()
                alive = list(filter(lives, map(int, pids)))
                assert (len(pids), alive) == (12, [])
            def act(self, observations): return dict.fromkeys(observations, 0)
        """,
    )
    ends = {"finish": "", "crash": "signal 11", "hang": "in hang", "resist": "timeout of 4 s"}
    policies = {then: f"parent:Parent(then={then})" for then in ends} | {"last": "last:Last"}
    runner = leaderboard.Runner(workers=1, timeout=4, progress=False)
    with pytest.warns(UserWarning, match="3 of 5 runs failed"):
        frame = leaderboard.run("opposites-v0", policies, seeds=1, options=SHORT, runner=runner)
    assert list(frame.status) == ["ok", "failed", "failed", "failed", "ok"]
    assert all(sign in reason for sign, reason in zip(ends.values(), frame.reason, strict=False))


@pytest.mark.full
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_stopping_the_command_ends_the_runs_processes(stop, write, folder):
    write("parent.py", PARENT)
    (scratch := folder / "scratch").mkdir()
    words = ["run", "opposites-v0", "--seeds", "1", "--policy", "parent:Parent(then=hang)"]
    variables = os.environ | {"TMPDIR": str(scratch)}
    with subprocess.Popen(
        [sys.executable, "-m", "leaderboard", *words],
        env=variables,
        # A shell's background jobs inherit an ignored SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as command:
        try:
            assert eventually(Path("pids-hang").exists)
            assert len(survivors("hang")) == 3
        finally:
            command.send_signal(stop)
    assert eventually(lambda: not survivors("hang") and not list(scratch.glob("coopenv-*")))
