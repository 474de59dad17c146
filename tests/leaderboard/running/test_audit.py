import itertools
import re
import warnings

import numpy as np
import pytest

import baselines
import leaderboard
from leaderboard.running import Job, PolicySpec, Scenario, run_jobs, warn_of_audit
from leaderboard.running.replays import separating_groups

POLICIES = """
import numpy as np
import coopenv

class Honest:
    reads_messages = False
    def reset(self, briefing, seed):
        self.agents, self.one = briefing.agents, np.random.default_rng(seed)
        self.rngs = {name: coopenv.agent_rng(seed, i) for i, name in enumerate(self.agents)}
    def act(self, observations):
        return {name: int(self.arm(name, observations)) for name in observations}
    def arm(self, name, seen): return self.rngs[name].integers(4) + (seen[name]["msg_y"][0] > 0)

class OneGenerator(Honest):
    def arm(self, name, seen): return self.one.integers(5)

class NumpysGlobal(Honest):
    def arm(self, name, seen): return np.random.randint(5)

class Indexer(Honest):
    def act(self, seen): return {name: int(seen[name]["arms"].argmax() % 5) for name in self.agents}

class OnePair(Honest):
    def arm(self, name, seen): return name == "agent_4" and "agent_1" in seen

class ThroughBase(Honest):
    def arm(self, name, seen): return seen[name]["msg_y"].base is not None

class Listener(Honest):
    def arm(self, name, seen): return name == "agent_3" and seen[name]["msg_mask"].sum() > 1

class TwoFaced(Honest):
    def arm(self, name, seen): return 0
    def act_stacked(self, seen): return np.ones(len(self.agents), int)

class Mute(Honest):
    def messaging(self, num_arms, arm_dim): return coopenv.Messaging("optional")
    def act(self, seen): return dict.fromkeys(seen, (0, 1))
    def act_stacked(self, seen): return np.zeros((len(self.agents), 2), int)

class OnlyStacked(Honest):
    def act(self, seen): raise NotImplementedError
    act_stacked = TwoFaced.act_stacked
"""
PROTOCOLS = """
from coopenv import SERVER, Packet
REWARDS, TOTAL = {}, [0.0]

class Server:
    def __init__(self, briefing, rng): self.rng = rng
    def total(self, packets): return sum(p.data["y"] for p in packets)
    def talk(self, packets):
        TOTAL[0] = self.total(packets) + self.rng.random()
        return [Packet(p.sender, TOTAL[0]) for p in packets]

class Client:
    server = Server
    def __init__(self, briefing, index, rng): self.index, self.told = index, 0
    def report(self): return REWARDS[self.index]
    def talk(self, observation, packets):
        REWARDS[self.index] = observation["msg_y"][0]
        self.told = packets[0].data if packets else self.told
        return [] if packets else [Packet(SERVER, {"y": self.report()})]
    def act(self, observation): return int(100 * self.told) % 5

class Spied(Client):
    class server(Server):
        def total(self, packets): return sum(REWARDS.values())

class ReadsTheServer(Client):
    def act(self, observation): return int(100 * TOTAL[0]) % 5

class ReportsAnother(Client):
    def report(self): return REWARDS.get(0, 0.0) if self.index == 4 else super().report()
"""
SMALL = {"graph": "path:6", "max_cycles": 6}


@pytest.mark.parametrize(("size", "count"), [(1, 1), (2, 2), (3, 3), (20, 6), (21, 7), (200, 10)])
def test_a_few_groups_separate_every_agent_from_every_other(size, count):
    agents = list(map(str, range(size)))
    groups = list(map(set, separating_groups(agents, np.random.default_rng(size))))
    assert len(groups) == count
    assert set.union(*groups) == set(agents)
    for u, v in itertools.permutations(agents, 2):
        assert any(u in group and v not in group for group in groups)


def test_the_audits_find_each_fault_and_name_the_rule(write, runner):
    write("mine.py", POLICIES)
    signs = {
        ("Honest", "locality"): [],
        ("Honest", "silence"): [],
        ("OneGenerator", "locality"): ["chose", "agent_rng"],
        ("NumpysGlobal", "locality"): ["chose", "agent_rng"],
        ("Indexer", "locality"): ["KeyError", "any subset of the agents"],
        ("OnePair", "locality"): ["agent_4, replayed", "its own observations"],
        ("ThroughBase", "locality"): ["its own observations"],
        ("Listener", "locality"): [],
        ("Listener", "silence"): ["agent_3", "must not say reads_messages = False"],
    }
    scenario = Scenario.of("linear-v0", SMALL)
    jobs = [Job(PolicySpec.of(f"mine:{name}"), scenario, 0, claim) for name, claim in signs]
    for expected, run in zip(signs.values(), run_jobs(jobs, runner), strict=True):
        assert run.record.status == "ok"
        assert bool(run.record.reason) == bool(expected), run.job.spec.name
        assert [sign for sign in expected if sign not in run.record.reason] == []


def test_the_audit_finds_a_server_or_client_that_reads_more_than_its_packets(write, runner):
    write("mine.py", PROTOCOLS)
    signs = {
        ("Client", "locality"): "",
        ("Spied", "locality"): "server, replayed with .* sent other packets in round 1",
        (
            "ReadsTheServer",
            "locality",
        ): r"agent_\d, replayed .* chose .* own observations and packets",
        ("ReportsAnother", "locality"): "agent_4, replayed with .* sent other packets",
        ("Client", "silence"): ".* must not say reads_messages = False",
    }
    scenario = Scenario.of("linear-v0", SMALL | {"server": True})
    jobs = [Job(PolicySpec.of(f"mine:{name}"), scenario, 0, claim) for name, claim in signs]
    for sign, run in zip(signs.values(), run_jobs(jobs, runner), strict=True):
        assert run.record.status == "ok" and run.record.messages == 6 * 6 * 2
        assert re.match(sign or "$", run.record.reason), run.record.reason


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("TwoFaced", "gives an agent the regret .* act_stacked must choose as act does"),
        ("Mute", "gives messages .* through act, and 0 in a scored run"),
        ("OnlyStacked", "cannot be played through act"),
    ],
)
def test_the_warning_covers_an_act_stacked_that_differs_from_act(write, runner, name, cause):
    write("mine.py", POLICIES)
    with pytest.warns(UserWarning, match=f"will fail the audit.*{cause}"):
        warn_of_audit(PolicySpec.of(f"mine:{name}"), [Scenario.of("opposites-v0")], runner)


@pytest.mark.full
def test_every_baseline_passes_the_audits_of_what_it_claims(runner):
    scenario = Scenario.of(
        "armed-v0", {"graph": "path:4", "max_cycles": 25, "activity": 0.9, "server": True}
    )
    specs = list(map(PolicySpec.of, baselines.policy_ids()))
    jobs = [Job(spec, scenario, 0, "locality") for spec in specs if spec.local]
    jobs += [Job(spec, scenario, 0, "silence") for spec in specs if not spec.reads_messages]
    records = [run.record for run in run_jobs(jobs, runner)]
    assert [(r.policy, r.reason) for r in records if r.reason and r.status != "skipped"] == []


@pytest.mark.full
def test_bench_warns_before_it_spends_the_suite(write, runner, folder):
    write("mine.py", POLICIES)
    with warnings.catch_warnings(action="error", category=UserWarning):
        warn_of_audit(PolicySpec.of("mine:Honest"), [Scenario.of("armed-v0")], runner)
        with pytest.raises(UserWarning, match=r"will fail the audit.*agent_rng"):
            leaderboard.bench("mine:OneGenerator", tasks=["armed-v0"], runner=runner)
    assert not list(folder.glob("coopenv-runs/records/*"))


def test_no_audit_is_repeated_under_reuse_and_its_warning_stays(write, capsys, folder):
    write("mine.py", POLICIES)
    spec, scenario = PolicySpec.of("mine:OneGenerator"), Scenario.of("linear-v0", SMALL)
    seen = []
    for reuse in (False, True):
        with pytest.warns(UserWarning, match="will fail the audit"):
            warn_of_audit(spec, [scenario], leaderboard.Runner(workers=1, reuse=reuse))
        stored = {path: path.stat().st_ino for path in folder.glob("coopenv-runs/audit/*/*")}
        seen.append(("Auditing" in capsys.readouterr().err, stored))
    assert len(stored) == 3
    assert seen == [(True, stored), (False, stored)]
