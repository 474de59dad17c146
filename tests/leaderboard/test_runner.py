import errno
import json
import os
import signal
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import psutil
import pytest

import baselines
import coopenv
import leaderboard
from leaderboard.running import Job, PolicySpec, Scenario, run_jobs
from tests.leaderboard.running.test_isolation import lives

SHORT = {"max_cycles": 10}
FAULTY = """
import ctypes, os, sys
import coopenv

class Faulty:
    def __init__(self, how):
        self.how = how

    def reset(self, briefing, seed):
        self.doomed, self.round = seed == coopenv.policy_seed(0), 0

    def act(self, observations):
        self.round += 1
        if self.doomed and self.round == 2:
            getattr(self, self.how)()
        return dict.fromkeys(observations, 0)

    def divide(self): 1 / 0
    def leave(self): sys.exit(0)
    def give_up(self): raise coopenv.UnsupportedTask("too hard")
    def vanish(self): os._exit(7)
    def crash(self): ctypes.string_at(0)
    def hang(self): sum(range(10**15))  # One call into C, which holds the GIL.
"""
# Seeds 0 and 1 finish, and seed 2 waits for as long as the file `hold` exists.
HELD = """
import os, time
import coopenv

class Held:
    def reset(self, briefing, seed):
        with open("started", "a") as log:
            log.write(f"{os.getpid()}\\n")
        while seed == coopenv.policy_seed(2) and os.path.exists("hold"):
            with open("next-holder", "w") as file:
                file.write(str(os.getpid()))
            os.replace("next-holder", "holder")
            time.sleep(0.05)

    def act(self, observations):
        return dict.fromkeys(observations, 0)
"""


def stored():
    return {path: path.stat().st_mtime_ns for path in Path("coopenv-runs/records").glob("*.json")}


def wait_for(condition):
    for _ in range(2400):
        if condition():
            return
        time.sleep(0.05)
    pytest.fail("The condition never came true")


def starts():
    return Path("started").read_text().split() if Path("started").exists() else []


def start(*words):
    program = [sys.executable, "-m", "leaderboard", "run", "opposites-v0", "--json", *words]
    return subprocess.Popen(
        [*program, "--set", "max_cycles=10"],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        # A shell's background jobs inherit an ignored SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


def test_a_run_is_the_episode_that_play_gives(runner):
    policies = ["kernel-ucb", "triggered-kernel-ucb"]
    frame = leaderboard.run("clusters-v0", policies, seeds=[5], options=SHORT, runner=runner)
    for name, row in zip(policies, frame.itertuples(), strict=True):
        policy = baselines.make(name)
        episode = coopenv.play(coopenv.make_for(policy, "clusters-v0", **SHORT), policy, 5)
        assert row.curve == pytest.approx(episode.regret.sum(axis=1).cumsum())
        assert (row.messages, row.scalars) == (episode.messages, episode.scalars)
    assert frame.reads_messages.tolist() == [False, True]


def test_a_protocol_with_a_server_runs_where_there_is_one(write, runner):
    write(
        "federated.py",
        """
        import coopenv
        class Server:
            def __init__(self, briefing, rng): ...
            def talk(self, packets):
                return [coopenv.Packet(to=p.sender, data={"arm": 1 - p.sender}) for p in packets]
        class Client:
            server = Server
            def __init__(self, briefing, index, rng): ...
            def talk(self, observation, packets):
                if packets:
                    self.arm = int(packets[0].data["arm"])
                return [] if packets else [coopenv.Packet(to=coopenv.SERVER, data={"ask": 1})]
            def act(self, observation): return self.arm
        """,
    )
    spec = PolicySpec.of("federated.py:Client")
    tasks = [Scenario.of("opposites-v0", SHORT | {"server": server}) for server in (True, False)]
    served, alone = (run.record for run in run_jobs([Job(spec, task, 0) for task in tasks], runner))
    # In each of 10 rounds, 2 agents ask, are answered, and play their worse arm.
    assert (served.messages, served.scalars, served.regret) == (40, 120, pytest.approx(12))
    assert alone.status == "skipped"


def test_only_missing_and_damaged_runs_are_done(runner):
    def run(seeds):
        return leaderboard.run("armed-v0", ["random"], seeds=seeds, options=SHORT, runner=runner)

    first, before = run(4), stored()
    cut, edited, *whole = before
    cut.write_text(cut.read_text()[:200])
    edited.write_text(edited.read_text().replace('"agents": 16', '"agents": 17'))
    with pytest.warns(UserWarning, match="damaged") as caught:
        second = run(5)
    assert [any(p.name in str(w.message) for w in caught) for p in (cut, edited)] == [True, True]
    assert list(second.regret[:4]) == list(first.regret)
    assert set(second.agents) == {16}
    assert [stored()[path] for path in whole] == [before[path] for path in whole]


def test_policies_in_two_folders_may_have_files_of_the_same_names(write, runner):
    text = "from helper import ARM\nclass P:\n def __init__(s, b, i, r): s.i = i\n"
    jobs = []
    for place, arm in [("one", "lambda i: i"), ("two", "lambda i: 1 - i")]:
        write(f"{place}/policy.py", text + " def act(s, o): return ARM(s.i)")
        write(f"{place}/helper.py", f"ARM = {arm}")
        spec = PolicySpec.of(f"{place}/policy.py:P")
        jobs.append(Job(spec, Scenario.of("opposites-v0", SHORT), 0))
    assert [run.record.regret for run in run_jobs(jobs, runner)] == pytest.approx([0, 12])


def test_a_baseline_that_cannot_fit_fails_with_its_message_and_the_others_run(runner):
    large = Scenario.of("clusters-v0", {"max_cycles": 30_000})
    jobs = [Job(PolicySpec.of("eager-kernel-ucb"), large, 0)]
    jobs += [Job(PolicySpec.of("random"), Scenario.of("opposites-v0", SHORT), 0)]
    refused, other = (run.record for run in run_jobs(jobs, replace(runner, timeout=60)))
    assert (refused.status, other.status) == ("failed", "ok")
    assert "GB of memory" in refused.reason and "Traceback" not in refused.reason


@pytest.mark.full
def test_results_do_not_depend_on_order_or_place(write, runner):
    write(
        "leaky.py",
        """
        import itertools, random
        import numpy as np
        CALLS = itertools.count()
        class Leaky:
            def __init__(self, briefing, index, rng): ...
            def act(self, observation):
                drawn = random.randrange(3) + np.random.randint(3)
                return (next(CALLS) // 7 + drawn + hash("a")) % 10
        """,
    )

    def regrets(seeds, workers):
        where = replace(runner, out=None, workers=workers)
        frame = leaderboard.run(
            "armed-v0", ["leaky:Leaky"], seeds=seeds, options=SHORT, runner=where
        )
        return dict(zip(frame.seed, frame.regret, strict=True))

    forwards = regrets([0, 1, 2], workers=1)
    assert len(set(forwards.values())) == 3
    assert regrets([2, 1, 0], workers=2) == forwards


def test_a_fault_fails_its_own_run_alone(write, runner):
    write("faulty.py", FAULTY)
    signs = {
        "divide": ["ZeroDivisionError", "in divide"],
        "leave": ["SystemExit", "in leave"],
        "give_up": ["too hard", "in give_up"],
        "vanish": ["exit status 7"],
        "crash": ["signal 11", "in crash"],
    }
    policies = {how: f"faulty:Faulty(how={how})" for how in signs}
    with pytest.warns(UserWarning, match="5 of 10 runs failed"):
        frame = leaderboard.run("opposites-v0", policies, seeds=2, options=SHORT, runner=runner)
    for row in frame[frame.seed == 0].itertuples():
        assert row.status == "failed"
        assert [sign for sign in signs[row.policy] if sign not in row.reason] == []
    assert list(frame[frame.seed == 1].regret) == pytest.approx([6] * 5)
    assert len(stored()) == 5


@pytest.mark.full
def test_a_hang_fails_at_the_timeout_with_its_traceback(write, command):
    write("faulty.py", FAULTY)
    words = ["--policy", "faulty:Faulty(how=hang)", "--seeds", "2", "--workers", "1"]
    result = command("run", "opposites-v0", *words, "--set", "max_cycles=5", "--timeout", "3")
    assert result.exit_code == 1
    assert "in hang" in result.stderr
    assert "timeout of 3 s" in result.stderr
    assert "1 of 2 runs failed" in result.stderr


@pytest.mark.full
def test_a_full_disk_leaves_only_whole_records(monkeypatch, command):
    words = ["run", "armed-v0", "--policy", "random", "--set", "max_cycles=5", "--workers", "1"]

    def fsync(descriptor):
        if len(stored()) == 2:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fsync)
        result = command(*words)
    assert result.exit_code == 2
    assert "No space left on device" in result.stderr
    assert len(list(Path("coopenv-runs/records").iterdir())) == 2
    assert "10 runs: 2 stored, 8 to do" in command(*words).stderr


def test_a_worker_with_other_library_code_refuses(runner):
    scenario = replace(Scenario.of("opposites-v0"), library="another release")
    (run,) = run_jobs([Job(PolicySpec.of("random"), scenario, 0)], runner)
    assert run.record.status == "failed"
    assert "differs" in run.record.reason


@pytest.mark.full
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_command_leaves_no_worker_and_resumes(write, stop):
    write("held.py", HELD)
    write("hold", "")
    words = ["--policy", "held:Held", "--seeds", "4", "--workers", "1"]
    with start(*words) as first:
        try:
            wait_for(lambda: len(stored()) == 2 and len(starts()) == 3)
            run = psutil.Process(int(starts()[-1]))
            pids = run.pid, run.ppid()
            first.send_signal(stop)
            _, errors = first.communicate(timeout=120)
        finally:
            first.kill()
    assert first.returncode == (130 if stop == signal.SIGINT else -9)
    assert "Traceback" not in errors
    assert ("--reuse" in errors) == (stop == signal.SIGINT)
    wait_for(lambda: not any(map(lives, pids)))

    Path("hold").unlink()
    output, errors = start(*words, "--reuse").communicate()
    assert len(starts()) == 3 + 2
    assert json.loads(output)["results"][0]["regret_by_seed"] == pytest.approx([6] * 4)


@pytest.mark.full
def test_two_commands_share_a_folder():
    both = [start("--policy", "random", "--seeds", "60", "--workers", "1") for _ in range(2)]
    (one, errors), (two, more) = (process.communicate() for process in both)
    assert [process.returncode for process in both] == [0, 0]
    assert "damaged" not in errors + more
    assert json.loads(one)["results"][0]["regret"] == json.loads(two)["results"][0]["regret"]
    assert len(list(Path("coopenv-runs/records").iterdir())) == 60


def test_a_file_that_a_policy_leaves_open_is_written_out(write, runner):
    write(
        "logger.py",
        """
        LOG = open("log.txt", "a")
        class Logger:
            def __init__(self, briefing, index, rng): ...
            def act(self, observation):
                LOG.write("x")
                return 0
        """,
    )
    run_jobs([Job(PolicySpec.of("logger:Logger"), Scenario.of("opposites-v0", SHORT), 0)], runner)
    assert Path("log.txt").read_text() == "x" * 2 * 10
