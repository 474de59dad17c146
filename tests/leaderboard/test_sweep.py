import json
import subprocess
import sys
from pathlib import Path

import networkx as nx
import pytest

import baselines
import coopenv
import leaderboard
from leaderboard.experiments import plan as planning


class Late:
    """Plays its worse arm of opposites-v0 for `wait` rounds, which costs the group 1.2 each."""

    def __init__(self, briefing, index, rng, wait=0, gamma=0.9):
        self.index, self.left = index, wait

    def act(self, observation):
        self.left -= 1
        return self.index if self.left < 0 else 1 - self.index


def test_a_grid_crosses_task_options_with_the_parameters_a_policy_has(fixed, runner):
    vary = {"wait": [1, 4], "max_cycles": [3, 5]}
    frame = leaderboard.sweep("opposites-v0", [Late, fixed], vary=vary, seeds=1, runner=runner)
    assert list(frame.policy) == ["Late"] * 4 + ["Fixed"] * 2
    assert list(frame["max_cycles"]) == [3, 5] * 3
    assert list(frame["wait"].fillna(0)) == [1, 1, 4, 4, 0, 0]
    assert list(frame.regret) == pytest.approx([1.2, 1.2, 3.6, 4.8, 1.8, 3.0])


def test_classes_and_problems_made_on_the_spot_work(runner):
    arm = 1

    class Mine:
        def reset(self, briefing, seed): ...

        def act(self, observations):
            return dict.fromkeys(observations, arm)

    problem = coopenv.ArmedProblem([[0.9, 0.4], [0.5, 0.3]])
    options = {"problem": problem, "graph": "path:2", "max_cycles": 10}
    frame = leaderboard.run(policies=[Mine, Mine()], seeds=1, options=options, runner=runner)
    assert list(frame.policy) == ["Mine", "Mine #2"]
    assert list(frame.regret) == pytest.approx([7, 7])


@pytest.mark.parametrize(
    ("policy", "vary", "cause"),
    [
        (Late, {"gamma": [1, 2]}, "say task.gamma or policy.gamma"),
        (Late, {"policy.wiat": [1]}, "Did you mean 'wait'"),
        ("ucb1", {"betta": [1]}, "Did you mean 'beta'"),
        ("ucb1", {"gama": [1]}, "Did you mean 'gamma'"),
        ("ucb1(beta=2)", {"beta": [1]}, "has it fixed"),
        ("ucb1", {"gamma": [1, -1]}, "gamma must be"),
        ("ucb1", {"gamma": [1], "task.gamma": [2]}, "given twice"),
        ("ucb1", {"task.beta": [1]}, "Unknown option 'beta'"),
        ("ucb1", {"gamma": 3}, "list of values"),
        ("ucb1", {"gamma": [1, 1]}, "twice"),
    ],
)
def test_a_bad_grid_is_refused_before_any_run(policy, vary, cause, runner):
    with pytest.raises(ValueError, match=cause):
        leaderboard.sweep("opposites-v0", [policy], vary=vary, runner=runner)
    assert not Path("coopenv-runs").exists()


def plan(task, policies, vary=None, **options):
    return planning.plan(task, policies, vary=vary or {}, options=options, seeds=1)


@pytest.mark.parametrize(
    ("policies", "alone"),
    [
        (["kernel-ucb(beta=20)", "kernel-ucb"], "kernel-ucb"),
        (["kernel-ucb(beta=20)", "kernel-ucb(beta=1)"], "kernel-ucb(beta=1)"),
        (["greedy", "kernel-ucb(beta=20)"], "kernel-ucb(beta=20)"),
        ({"kernel-ucb": "greedy", "solo": "kernel-ucb"}, "solo"),
        ({"bold": baselines.KernelUCB(beta=20), "usual": baselines.KernelUCB}, "usual"),
        (["greedy", "coop-kernel-ucb"], None),
    ],
)
def test_playing_alone_is_the_kernel_ucb_nearest_its_defaults(policies, alone):
    assert plan("opposites-v0", policies).alone == alone


@pytest.mark.full
def test_a_share_is_of_the_same_point_and_its_heading_names_the_policy(command):
    words = [
        "sweep",
        "armed-v0",
        "--vary",
        "max_cycles=4,9",
        "--vary",
        "beta=0.1,9",
        "--seeds",
        "1",
    ]
    words += ["--policy", "kernel-ucb(beta=20)", "--policy", "kernel-ucb", "--policy", "ucb1"]
    rows = json.loads(command(*words, "--workers", "1", "--json").stdout)["results"]
    bold, usual, other = rows[:2], rows[2:6], rows[6:]
    assert [row["share"] for row in bold + usual] == [None, None, 1, 1, 1, 1]
    expected = [a["regret"] / b["regret"] for a, b in zip(other, usual, strict=True)]
    assert [row["share"] for row in other] == pytest.approx(expected)
    words = ["run", "opposites-v0", "--set", "max_cycles=4", "--seeds", "1", "--workers", "1"]
    assert "/ kernel-ucb(beta=20) " in command(*words, "--policy", "kernel-ucb(beta=20)").stdout


@pytest.mark.parametrize(
    ("values", "labels"),
    [
        ([nx.path_graph(4), nx.star_graph(3)], ["4 nodes, 3 edges", "4 nodes, 3 edges #2"]),
        ([lambda: 0, lambda: 1], ["<lambda>", "<lambda> #2"]),
        ([object(), object(), "object #2"], ["object", "object #2", "'object #2'"]),
        ([(0, 1), [0, 1]], ["[0, 1]", "[0, 1] #2"]),
        (["a/t.py:f", "b/t.py:f"], ["a/t.py:f", "b/t.py:f"]),
        (["a/t.py:f", "a/t.py:g"], ["t.py:f", "t.py:g"]),
        ({"line": nx.path_graph(4), "star": nx.star_graph(3)}, ["line", "star"]),
    ],
)
def test_different_values_never_share_a_label(values, labels):
    axis = plan("opposites-v0", Late, {"wait": values}).axes["wait"]
    assert list(axis) == labels
    assert len(set(map(str, axis.values()))) == len(labels)


def test_a_task_that_the_varied_tasks_displace_is_named():
    with pytest.warns(UserWarning, match="line-v0 is not run"):
        points = plan("line-v0", "random", {"task": ["armed-v0"]}).points
    assert [point.scenario.task for point in points] == ["armed-v0"]


def test_a_policys_own_values_replace_the_common_ones():
    vary = {"beta": [1, 2], "ucb1.beta": [2, 3], "max_cycles": [4]}
    planned = plan("armed-v0", ["ucb1", "kernel-ucb"], vary)
    assert [point.spec.name for point in planned.points] == [
        "ucb1(beta=2)",
        "ucb1(beta=3)",
        "kernel-ucb(beta=1)",
        "kernel-ucb(beta=2)",
    ]
    assert list(planned.axes["beta"]) == ["1", "2", "3"]


def test_prefixes_say_whose_option_is_set_or_varied():
    vary = {"task.action_kernel": [coopenv.RBF(1), coopenv.RBF(2)], "policy.gamma": [0.5]}
    options = {"task.gamma": 2, "policy.wait": 3}
    points = plan("clusters-v0", [Late], vary, **options).points
    assert [p.spec.parameters for p in points] == [{"gamma": 0.5, "wait": 3}] * 2
    for point, kernel in zip(points, vary["task.action_kernel"], strict=True):
        with point.scenario.made() as env:
            env.reset(seed=0)
            assert (env.briefing.action_kernel, env.network.gamma) == (kernel, 2)


def test_a_set_name_is_the_tasks_if_it_takes_it_and_else_the_policies():
    planned = plan("clusters-v0", [Late], gamma=2, wait=3)
    (point,) = planned.points
    assert planned.title == "clusters-v0, gamma=2, policy.wait=3"
    assert (point.scenario.options, point.spec.parameters) == ({"gamma": 2}, {"wait": 3})
    with pytest.raises(ValueError, match="gamma must be"):
        plan("clusters-v0", [Late], gamma=-1)


def test_a_default_policy_out_of_reach_is_approximated_and_says_so():
    assert [point.policy for point in plan("large-v0", None).points] == [
        "coop-kernel-ucb(features=100)",
        "naive-averaging-ucb(features=100)",
        "kernel-ucb",
    ]
    assert not any(point.spec.parameters for point in plan("clusters-v0", None).points)


def test_a_users_task_runs_under_its_own_name(fixed, write, command, runner):
    write(
        "tasks/mine.py",
        """
        import coopenv
        def gaps(gap=0.5, **options):
            problem = coopenv.ArmedProblem([[0.0, gap], [0.0, gap]], noise=0.1)
            return coopenv.make(problem=problem, **{"graph": "path:2", "max_cycles": 4} | options)
        """,
    )
    words = ["--vary", "gap=1,1e-9", "--policy", fixed, "--seeds", "1", "--workers", "1"]
    shown = command("sweep", "tasks/mine.py:gaps", *words, "--plot", "p.svg").stdout
    assert [line.split()[2] for line in shown.splitlines()[3:5]] == ["8.00", "8.00e-09"]
    assert "mine.py:gaps: one seed" in Path("p.svg").read_text()
    facts = json.loads(command("describe", "tasks/mine.py:gaps", "--json").stdout)
    assert (facts["task"], facts["agents"], facts["rounds"]) == ("tasks/mine.py:gaps", 2, 4)

    def short(**options):
        return coopenv.make("opposites-v0", max_cycles=2, **options)

    frame = leaderboard.sweep(None, fixed, vary={"task": [short]}, seeds=1, runner=runner)
    assert (list(frame.task), list(frame.regret)) == (["short"], [pytest.approx(1.2)])


@pytest.mark.full
def test_a_scripts_own_classes_run_and_are_found_again_by_a_later_process(write):
    write(
        "script.py",
        """
        import dataclasses, functools
        import baselines, leaderboard

        @functools.cache
        def parity(n):
            return 1 - parity(n - 1) if n else 0

        class Agent:
            def __init__(self, briefing, index, rng): self.index = index
            def act(self, observation): return parity(self.index + 1)

        @dataclasses.dataclass(kw_only=True)
        class Variant(baselines.CoopKernelUCB):
            tags: frozenset = frozenset("abcdef")

        small = {"seeds": 1, "options": {"max_cycles": 5}, "runner": leaderboard.Runner(reuse=True)}
        runs = leaderboard.run("opposites-v0", [Agent, Variant], **small)
        print(*runs.status, round(runs.regret[0], 6))
        """,
    )
    for to_do in (2, 0):
        done = subprocess.run([sys.executable, "script.py"], capture_output=True, text=True)
        assert done.stdout == "ok ok 6.0\n"
        assert f"{to_do} to do" in done.stderr
