import json
import shlex
from pathlib import Path

import pandas as pd
import pytest

import leaderboard
from leaderboard.ranking import entries

OPPOSITES = ["--task", "opposites-v0", "--workers", "1"]
LATE = """
import coopenv

class Late:
    def __init__(self, briefing, index, rng, wait=0):
        if len(briefing.agents) > 2:
            raise coopenv.UnsupportedTask("needs two agents")
        self.index, self.left = index, wait

    def act(self, observation):
        self.left -= 1
        return self.index if self.left < 0 else 1 - self.index
"""


def test_a_policy_is_ranked_among_the_published_without_running_them(
    fixed, command, publish, make_entry
):
    publish(make_entry("good", [90, 110] * 10), make_entry("Fixed", [810, 990] * 10))
    result = command("bench", fixed, *OPPOSITES, "--seeds", "2", "--json")
    ranking = json.loads(result.stdout)["ranking"]
    assert [row["name"] for row in ranking] == ["good", "Fixed", "Fixed (published)", "random"]
    assert [row["regret"] for row in ranking] == pytest.approx([100, 600, 900, 1000])
    assert [row["score"] for row in ranking] == pytest.approx([0.9, 0.4, 0.1, 0])
    assert "2 runs" in result.stderr
    again = command("bench", fixed, *OPPOSITES, "--seeds", "2", "--reuse")
    assert "Fixed <-" in again.stdout
    assert "0 to do" in again.stderr and "Auditing" not in again.stderr


@pytest.mark.full
def test_the_nearest_rivals_get_a_verdict_and_a_short_entry_a_warning(
    fixed, command, publish, make_entry
):
    regrets = {"far": [9, 11], "steady": [589, 589], "erratic": [500, 800]}
    publish(*(make_entry(name, regret * 10) for name, regret in regrets.items()))
    words = ["bench", fixed, *OPPOSITES, "--seeds", "2", "--save", "e.json"]
    said = json.loads(command(*words, "--json").stdout)
    steady, erratic = (row for row in said["verdicts"] if row["board"] == "overall")
    assert (steady["rival"], erratic["rival"]) == ("steady", "erratic")
    assert (steady["verdict"], erratic["verdict"], said["rankable"]) == ("tie", "tie", False)
    # Fixed loses 600 and random 900 or 1,100, so the seeds' differences are -0.011 (1 ± 0.1).
    assert steady["difference_margin"] == pytest.approx(12.706 * 0.0011, rel=1e-4)
    text = " ".join(command(*words).stdout.split())
    assert "overall tie -0.011 ± 0.014 tie 0.050 ± " in text
    assert "cannot be ranked: it has 2 of the 20 seeds" in text


@pytest.mark.parametrize("verb", ["bench", "tune"])
def test_no_rivals_entry_and_no_file_of_the_users_is_replaced(verb, fixed, command, publish, write):
    publish()
    write("notes.json", "{}")
    for path in map(Path, ["fixed.py", "notes.json", "published/standard-v0/0.json"]):
        before = path.read_bytes()
        vary = ["--vary", "arm=0,1"] * (verb == "tune")
        result = command(verb, fixed, *OPPOSITES, *vary, "--save", str(path))
        assert "left alone" in " ".join(result.stderr.split()) and path.read_bytes() == before


@pytest.mark.full
def test_tuning_picks_the_best_setting_and_the_entry_keeps_the_evidence(write, command, folder):
    write("code/late.py", LATE)
    policy, vary = f"{folder}/code/late.py:Late", ["--vary", "wait=20,10,30"]
    words = [*OPPOSITES, "--task", "line-v0", *vary]
    result = command("bench", policy, *words, "--seeds", "2", "--tune", "--save", "e.json")
    assert result.exit_code == 0
    entry = entries.read_entry("e.json")
    assert entry.parameters == entry.tuning.chosen == {"wait": 10}
    assert [t.regret["opposites-v0"] for t in entry.tuning.trials] == [[24] * 3, [12] * 3, [36] * 3]
    assert entry.tasks["opposites-v0"].regret == [12, 12]
    assert entry.skipped == {"line-v0": "needs two agents"}
    assert str(folder) not in Path("e.json").read_text()

    assert "0 to do" in command("tune", policy, *words, "--reuse").stderr
    assert json.loads(Path("coopenv-runs/tuning/Late.json").read_text())["chosen"] == {"wait": 10}
    again = command(*shlex.split(entry.command)[1:], "--save", "again.json", "--reuse")
    assert "0 to do" in again.stderr
    assert entries.read_entry("again.json").tasks == entry.tasks


@pytest.mark.full
def test_a_baseline_means_its_published_setting_unless_it_has_brackets(
    command, publish, make_entry
):
    tuning = entries.read_entry(Path(__file__).parent / "fixtures/entry-v1.json").tuning
    publish(make_entry("ucb1", [5] * 20, parameters={"beta": 0.125}, tuning=tuning))
    tuned = command("bench", "ucb1", *OPPOSITES, "--seeds", "1").stdout
    assert "Setting: ucb1(beta=0.125), the tuned setting" in tuned
    assert "±" not in tuned
    assert "ucb1, its defaults" in command("bench", "ucb1()", *OPPOSITES, "--seeds", "1").stdout


def test_no_entry_is_written_while_a_run_fails(fixed, publish, runner):
    publish()
    with pytest.raises(leaderboard.RunsFailed, match="1 of 1 runs failed"):
        leaderboard.bench(
            f"{fixed}(arm=5)", tasks=["opposites-v0"], seeds=1, save="e.json", runner=runner
        )
    assert not Path("e.json").exists()


def test_an_entry_needs_code_that_others_can_run(runner):
    class Mine:
        def __init__(self, briefing, index, rng): ...
        def act(self, observation): ...

    with pytest.raises(ValueError, match="put the class in a file"):
        leaderboard.bench(Mine, save="e.json", runner=runner)


@pytest.mark.full
def test_a_config_file_gives_the_options_and_one_is_left_that_repeats_the_result(
    write, command, publish
):
    publish()
    write("paper/late.py", LATE)
    config = 'policy = "late.py:Late(wait=10)"\ntask = "opposites-v0"\nseeds = 1\nname = "A/b"'
    write("paper/bench.toml", config)
    words = ["--workers", "1", "--json"]
    first = json.loads(
        command("bench", "--config", "paper/bench.toml", "--seeds", "2", *words).stdout
    )
    assert (first["name"], first["seeds"], first["ranking"][0]["regret"]) == ("A/b", [0, 1], 12)
    again = command("bench", "--config", first["config"], "--reuse", *words)
    assert json.loads(again.stdout)["ranking"] == first["ranking"]


def test_a_policy_that_will_fail_the_audit_is_told_before_the_suite_runs(write, command, publish):
    publish()
    write(
        "shared.py",
        """
        import numpy as np

        class Shared:
            rng = np.random.default_rng(0)

            def __init__(self, briefing, index, rng): ...

            def act(self, observation):
                return int(self.rng.integers(2))
        """,
    )
    said = command("bench", "shared.py:Shared", *OPPOSITES, "--seeds", "1").stderr
    assert said.index("will fail the audit") < said.index("1 to do")


def test_the_papers_table_has_shares_of_playing_alone_beside_the_rivals(
    fixed, publish, make_entry, runner
):
    alone = make_entry("kernel-ucb", [300] * 20, parameters={"beta": 1.0}, reads_messages=False)
    elsewhere = make_entry("elsewhere", [1] * 20, tasks=["armed-v0"])
    publish(alone, make_entry("oracle", [60] * 20, local=False), elsewhere)
    paths = {"latex": "t.tex", "plot": "p.svg", "csv": "r.csv"}
    part = {"tasks": ["opposites-v0"], "seeds": 2, "runner": runner}
    frame = leaderboard.bench(f"{fixed}(arm=1)", labels={"Fixed": "Ours"}, **part, **paths)
    # Fixed loses 600. Random loses 900 and 1,100, so its margin is 12.706 * 100 / 300.
    assert Path("t.tex").read_text().splitlines()[3:9] == [
        r"policy & opposites-v0 & messages \\",
        r"\midrule",
        r"kernel-ucb & $\mathbf{1.00} \pm 0.00$ & reads none \\",
        r"Ours & $2.00 \pm 0.00$ & 2,000 \\",
        r"random & $3.33 \pm 4.24$ & reads none \\",
        r"oracle (ref) & $0.20 \pm 0.00$ & 100 \\",
    ]
    assert all(word in Path("p.svg").read_text() for word in ("Ours", "2.00", "±4.24"))
    assert list(pd.read_csv("r.csv").share) == pytest.approx(list(frame.share))


def test_tune_quick_plays_the_suites_quick_tasks_and_keeps_its_evidence_apart(write, command):
    write(
        "s.py",
        """
        import coopenv, leaderboard
        for name in "ab":
            coopenv.register_task(f"{name}-v0", lambda **_: coopenv.make("armed-v0", max_cycles=3))
        S = leaderboard.Suite(name="s-v0", tracks={"all": ["a-v0", "b-v0"]}, yardstick="random")
        """,
    )
    command("tune", "ucb1", "--vary", "beta=1", "--suite", "s.py:S", "--quick", "--workers", "1")
    evidence = json.loads(Path("coopenv-runs/tuning/ucb1.s-v0.quick.json").read_text())
    assert list(evidence["trials"][0]["regret"]) == ["a-v0"]
