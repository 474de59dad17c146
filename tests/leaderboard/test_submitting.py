"""A new entry, added to a copy of the repository by the steps that the page prints."""

import html
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
# One task stands for the suite.
SHORTER = {
    "coopenv bench": " --task opposites-v0 --workers 1",
    "coopenv verify": " --reruns 1 --fresh 0 --workers 1",
}


@pytest.mark.full
def test_the_pages_steps_add_an_entry_that_passes_the_repositorys_checks(folder):
    for name in ["coopenv", "baselines", "leaderboard", "scripts", "docs", "tests"]:
        shutil.copytree(ROOT / name, name)
    for name in ["README.md", "pyproject.toml", ".gitignore"]:
        shutil.copy(ROOT / name, name)
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    installed_here = os.environ | {"PATH": path, "PYTHONPATH": str(folder)}

    def run(line):
        return subprocess.run(line, shell=True, env=installed_here, capture_output=True, text=True)

    def follow(line):
        result = run(line + SHORTER.get(" ".join(line.split()[:2]), ""))
        assert result.returncode == 0, line + result.stdout + result.stderr

    page = Path("leaderboard/index.html").read_text("utf-8")
    agent = re.search(r'(?s)<pre id="agent">(.*?)</pre>', page)[1]
    Path("my_agent.py").write_text(html.unescape(agent))
    part = re.search(r'(?s)<div data-suite="standard-v0">\s*<p>Try it.*?</div>', page)
    steps = html.unescape("\n".join(re.findall(r"(?s)<pre.*?>(.*?)</pre>", part[0]))).splitlines()
    for line in [*steps, "ruff check leaderboard", "ruff format --check leaderboard"]:
        if "publish_board" in line:
            assert "out of date" in run(f"{steps[-1]} -k true_to").stdout
        follow(line)
    page = Path("leaderboard/index.html").read_text("utf-8")
    printed = re.search(r'(?s)<details id="standard-v0-MyAgent">.*?<pre>(.*?)</pre>', page)[1]
    repeat, verify = html.unescape(printed).splitlines()
    follow(repeat)
    # The next entrant's file has the same name, and must not be taken for this one.
    Path("my_agent.py").write_text("raise ImportError")
    follow(verify)
    assert "Plays the arm nearest" in Path("leaderboard/README.md").read_text("utf-8")
