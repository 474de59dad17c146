import csv
import json
import re
from pathlib import Path

import numpy as np
import pytest
from markdown_it import MarkdownIt

import leaderboard
from leaderboard.ranking import entries
from leaderboard.ranking.suite import FRONTIER_V0
from leaderboard.reports.publish import summarise, texts

FIXTURES = Path(__file__).parent / "fixtures"
HOSTILE = "=</script><img src=x onerror=alert(1)> | [a](b) *c* `d` $e^$ \\input{f} 5% &amp;"


@pytest.fixture
def site(publish, make_entry, command):
    """Four entries: their scores are 0.9, 0.7, 0.4 on the K-armed track alone, and 0."""
    wobble = np.tile([0.9, 1.1], 10)
    publish(
        make_entry("best", 100 * wobble, messages=400),
        make_entry("counts", 600 * wobble, tasks=["opposites-v0", "armed-v0"]),
    )
    mine = make_entry(HOSTILE, 300 * wobble, parameters={"p": HOSTILE}, versions={"v": HOSTILE})
    entries.write_entry(mine, Path("mine.json"))
    assert command("leaderboard", "mine.json", "--to", "site").exit_code == 0
    return Path("site").absolute()


def test_every_format_holds_the_scores_and_keeps_names_as_text(site):
    rows = list(csv.DictReader((site / "scores.csv").read_text().splitlines()))
    overall = {row["name"]: float(row["score"]) for row in rows if row["board"] == "overall"}
    assert overall == pytest.approx({"best": 0.9, f"'{HOSTILE}": 0.7, "random": 0})
    assert len(rows) == len(leaderboard.standings("mine.json"))

    tokens = MarkdownIt().enable("table").parse((site / "README.md").read_text("utf-8"))
    cells = [[(c.type, c.content) for c in t.children] for t in tokens if t.type == "inline"]
    assert cells.count([("text", HOSTILE)]) == 1 + 14 + 1  # The headline, each task, the entries.
    assert not any(kind == "html_inline" for cell in cells for kind, _ in cell)

    latex = (site / "scores.tex").read_text()
    assert r"\input" not in latex and r"{\textbackslash}input\{f\}" in latex

    assert "<img" not in (site / "index.html").read_text("utf-8")
    assert (site / "scores.png").read_bytes().startswith(b"\x89PNG")


def test_a_name_cannot_drive_the_terminal(fixed, publish, command):
    publish()
    words = ["--task", "opposites-v0", "--seeds", "1", "--workers", "1"]
    shown = command("bench", fixed, *words, "--name", "[red]a[/b]\x1b[2J:smile:").stdout
    assert r"[red]a[/b]\x1b[2J:smile:" in shown
    assert "\x1b" not in shown


@pytest.mark.parametrize("name", ["README.md", "index.html", "scores.csv", "scores.png"])
def test_someone_elses_file_is_not_overwritten(name, publish, write, command):
    publish()
    write(name, "Mine")
    assert command("leaderboard", "--to", ".").exit_code == 2
    assert Path(name).read_text() == "Mine"
    assert not Path("scores.tex").exists()


def test_a_board_is_written_again_unless_it_was_edited(site, command):
    again = ["leaderboard", "--to", "site", "--repository"]
    assert "git clone" not in (site / "index.html").read_text("utf-8")
    assert "begins with https" in command(*again, "javascript:alert(1)").stderr
    assert command(*again, "https://example.org/a").exit_code == 0
    assert "git clone https://example.org/a coopenv" in (site / "index.html").read_text("utf-8")
    for path in (site / name for name in ["scores.tex", "README.md", "index.html"]):
        path.write_bytes(edited := path.read_bytes() + b"Mine")
        assert f"{path.name} was edited" in " ".join(command(*again[:3]).stderr.split())
        assert path.read_bytes() == edited


def test_each_suite_gets_its_tables_and_a_given_entry_says_which_leads(
    publish, make_entry, frontier_entry, command
):
    publish(frontier_entry("alone", [10, 30] * 5), make_entry("a", [100] * 20))
    entries.write_entry(frontier_entry("mine", [5, 15] * 5), Path("mine.json"))

    def overall(path):
        rows = csv.DictReader(Path(path).read_text().splitlines())
        return {row["name"]: float(row["score"]) for row in rows if row["board"] == "overall"}

    command("leaderboard", "--to", "both")
    assert overall("both/scores.csv") == {"a": 0.9, "random": 0}
    assert overall("both/frontier-v1/scores.csv") == {"alone": 0}
    command("leaderboard", "mine.json", "--to", "mine")
    assert overall("mine/scores.csv") == {"mine": 0.5, "alone": 0}
    assert set(leaderboard.standings().name) == {"a", "random"}
    assert set(leaderboard.standings("mine.json").name) == {"mine", "alone"}
    assert set(leaderboard.standings(suite="frontier-v1").name) == {"alone"}
    wrong = command("leaderboard", "mine.json", "--suite", "standard-v0")
    assert "is of the suite frontier-v1, not of standard-v0" in wrong.stderr


def test_reports_show_the_share_of_playing_alone_and_who_reads_no_messages(publish, make_entry):
    alone = {"policy": "kernel-ucb", "parameters": {"beta": 1.0}}
    publish(
        make_entry("alone", [200] * 20, reads_messages=False, **alone),
        make_entry("deaf", [400] * 20, reads_messages=False),
        make_entry("keen", [50] * 20),
    )
    (summary,) = summarise()
    rows = leaderboard.standings().query("board == 'overall'")
    assert list(rows.name) == ["keen", "alone", "deaf", "random"]
    assert list(rows.share) == pytest.approx([0.25, 1, 2, 5])
    assert list(rows.messages) == [100, 0, 0, 0]
    assert {r.messages[0] for entry in summary.entries for r in entry.tasks.values()} == {100}
    found = texts([summary])
    assert (
        "| deaf | 3 | 0.600 ± 0.019 | 2.00 ± 0.00 | 2.00 ± 0.00 | reads none |"
        in found["README.md"]
    )
    assert r"& ${2.00}_{\pm.00}$ & reads none \\" in found["scores.tex"]


def test_tiny_regrets_keep_their_digits(publish, make_entry):
    publish(make_entry("tiny", [1.25e-9] * 20))
    for name, content in texts(summarise()).items():
        assert name == "scores.tex" or "1.25e-09" in content


def test_each_readme_links_its_own_suites_view_and_files_that_exist(site, frontier_entry, command):
    entries.write_entry(frontier_entry("alone", [10, 30] * 5), Path("alone.json"))
    command("leaderboard", "mine.json", "alone.json", "--to", "site")
    for folder, suite in [(site, "standard-v0"), (site / "frontier-v1", "frontier-v1")]:
        links = re.findall(r"\]\((.*?)\)", (folder / "README.md").read_text("utf-8"))
        paths, _, anchors = zip(*(link.partition("#") for link in links), strict=True)
        assert [(folder / path).is_file() for path in paths] == [True] * 3
        assert set(anchors) == {"", f"suite={suite}"}


def test_an_entrys_commands_name_its_files_where_they_lie_now(publish, make_entry, write):
    how = {"policy": "code/a.py:A", "command": "coopenv bench 'code/a.py:A(beta=2)' --name A"}
    entry = make_entry("A", [5] * 20, **how)
    publish()

    def commands(*given):
        (summary,) = summarise(given)
        return summary.repeat_command(entry), summary.verify_command(entry)

    entries.write_entry(entry, path := Path("my entries/a.json").absolute())
    assert commands(path) == (entry.command, "coopenv verify './my entries/a.json'")
    write("code/a.py", "")
    write("my entries/a.py", "")
    assert commands(path)[0] == "coopenv bench 'my entries/a.py:A(beta=2)' --name A"
    publish(entry)
    write("published/standard-v0/a.py", "")
    assert commands() == (
        "coopenv bench 'leaderboard/results/standard-v0/a.py:A(beta=2)' --name A",
        "coopenv verify standard-v0/1",
    )


def test_a_folders_entries_are_found_whatever_the_case_of_their_suffix(make_entry, write):
    for name in ["a.json", "B.JSON"]:
        entries.write_entry(make_entry(name, [1]), Path("mine", name))
    write("mine/._a.json", "What macOS leaves on a memory stick.")
    assert [entry.name for _, entry in entries.read_all([Path("mine")])] == ["B.JSON", "a.json"]


def test_what_an_older_entry_leaves_out_is_supplied():
    stored = json.loads((FIXTURES / "entry-v1.json").read_text())
    assert "reads_messages" not in stored and "yardstick_regret" not in stored["tuning"]
    entry = entries.read_entry(FIXTURES / "entry-v1.json")
    assert (entry.policy, entry.reads_messages) == ("ucb1", False)
    tuning = entry.tuning
    assert (tuning.suite, tuning.yardstick, tuning.rule) == ("standard-v0", "random", "best score")
    assert tuning.yardstick_regret == stored["tuning"]["random_regret"]
    entries.write_entry(entry, Path("again.json"))
    assert entries.read_entry("again.json") == entry


def test_a_withdrawn_suite_shows_an_entry_with_no_interval_and_takes_no_more(make_entry, command):
    old = make_entry("old", [90, 110] * 5, FRONTIER_V0.tasks, suite=FRONTIER_V0.name)
    entries.write_entry(old, Path("old.json"))
    rows = leaderboard.standings("old.json")
    assert rows.set_index("board").regret["needles-v0"] == 100
    assert rows.filter(regex="rank|score|share|margin").isna().all(axis=None)
    assert command("leaderboard", "old.json", "--to", "old").exit_code == 0
    for name in ["README.md", "scores.tex"]:
        text = Path("old", name).read_text("utf-8")
        assert "is withdrawn" in text and not re.search(r"±|\\pm|leads", text)
    for words in (["leaderboard"], ["bench", "random", "--save", "new.json"], ["tune", "ucb1"]):
        refused = command(*words, "--suite", "frontier-v0")
        assert refused.exit_code == 2 and "is withdrawn" in refused.stderr
