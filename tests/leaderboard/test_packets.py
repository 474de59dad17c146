"""The commands, on policies that send packets."""

import json
import shutil
from pathlib import Path

import pytest

import leaderboard
from leaderboard.running import Job, PolicySpec, Scenario, run_jobs

pytestmark = pytest.mark.full

GREETER = """
import coopenv

class Greeter:
    def __init__(self, briefing, index, rng):
        self.near, self.heard = briefing.network.neighbours(index), 0

    def talk(self, observation, packets):
        self.heard += sum(packet.data for packet in packets)
        return [coopenv.Packet(v, observation["msg_y"][0]) for v in self.near]

    def act(self, observation):
        return int(self.heard > 0)
"""


def test_a_protocol_between_neighbours_is_benched_and_verified(write, command, publish):
    write("mine.py", GREETER)
    publish()
    task = ["--task", "opposites-v0", "--workers", "1"]
    benched = command("bench", "mine.py:Greeter", *task, "--seeds", "2", "--save", "mine.json")
    assert benched.exit_code == 0, benched.output
    # Two agents each send one number and a header in each of 1,000 rounds.
    results = json.loads(Path("mine.json").read_text())["tasks"]["opposites-v0"]
    assert results["scalars"] == [2 * 3 * 1000] * 2
    verified = command("verify", "mine.json", *task, "--reruns", "1", "--fresh", "0")
    assert verified.exit_code == 0 and "locality" in verified.output, verified.output


def test_the_federated_experiment_draws_its_figure(command):
    Path("algorithms").mkdir()
    shutil.copy(Path(__file__).parents[2] / "docs/algorithms/federated.toml", "algorithms")
    short = ["--seeds", "1", "--set", "max_cycles=5", "--workers", "1"]
    result = command("sweep", "--config", "algorithms/federated.toml", *short)
    assert result.exit_code == 0 and "kipped" not in result.output, result.output
    assert Path("images/federated.png").stat().st_size


HARD = """
import numpy as np
import coopenv, leaderboard

class Uneven:
    '''Agent v has v + 1 arms, and is judged by what its agents have heard.'''
    num_arms = arm_dim = 3
    facts = coopenv.Facts()

    def draw(self, graph, rng): return self
    def decision_sets(self, rng):
        return [np.eye(3)[: v + 1] for v in range(3)], [rng.random(v + 1) for v in range(3)]
    def rewards(self, means, rng): return means + rng.normal(size=len(means))
    def metrics(self, episode, reports):
        return {"all_heard": sum(told.get("heard", 0) for told in reports.values())}

def lossy(deliveries, rng):
    deliveries.keep &= rng.random(len(deliveries.keep)) < 0.8

def task(**options):
    turns = lambda round, rng: rng.random(3) < 0.7
    settings = dict(problem=Uneven(), graph="path:3", max_cycles=12, server=True, jitter=1)
    return coopenv.make(**settings | dict(channel=lossy, activity=turns) | options)

coopenv.register_task("hard-v0", task)
SUITE = leaderboard.Suite(name="hard-suite-v0", tracks={"all": ("hard-v0",)}, seeds=2)
"""
CLIENTS = """
import numpy as np
from coopenv import SERVER, Packet
REWARDS = {}

class Server:
    def __init__(self, briefing, rng): ...
    def talk(self, packets): return [Packet(p.sender, p.data) for p in packets]

class Client:
    '''Bounces its reward off the server, up to twelve times.'''
    server = Server

    def __init__(self, briefing, index, rng):
        self.common = np.random.default_rng(briefing.shared_seed)
        self.index, self.heard, self.total, self.due = index, 0, 0.0, True

    def talk(self, observation, packets):
        REWARDS[self.index] = reward = float(observation["msg_y"][0])
        self.heard += len(packets)
        self.total += sum(p.data["y"] for p in packets)
        sent = [{"y": p.data["y"], "left": p.data["left"] - 1} for p in packets if p.data["left"]]
        sent += [{"y": reward, "left": 11}] * self.due
        self.due = False
        return [Packet(SERVER, data) for data in sent]

    def act(self, observation):
        self.due = True
        return int(100 * self.total + self.common.integers(3)) % 3

    def diagnostics(self): return {"heard": self.heard}

class Peeker(Client):
    def act(self, observation):
        return int(super().act(observation) + 100 * sum(REWARDS.values())) % 3
"""


def test_verify_tells_an_honest_protocol_from_a_peeker_whatever_the_network_does(write, runner):
    write("hard.py", HARD)
    write("mine.py", CLIENTS)
    keywords = {"suite": "hard.py:SUITE", "runner": runner}
    job = Job(PolicySpec.of("mine.py:Client"), Scenario.of("hard.py:task"), 0)
    record = run_jobs([job], runner)[0].record
    assert 0 < record.metrics["all_heard"][-1] < record.messages_curve[-1] == record.messages
    leaderboard.bench("mine.py:Client", save="entry.json", **keywords)
    honest = leaderboard.verify("entry.json", fresh=0, **keywords)
    assert list(honest.kind[honest.passed]) == ["file", "rerun", "locality", "coverage"]
    with pytest.warns(UserWarning, match="will fail the audit"):
        leaderboard.bench("mine.py:Peeker", save="entry.json", **keywords)
    peeking = leaderboard.verify("entry.json", fresh=0, **keywords)
    assert list(peeking.kind[~peeking.passed]) == ["locality"]
