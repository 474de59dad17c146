"""Runs the manual's code, and renews what the manual shows of it.

    python scripts/manual.py              # Every picture, and the table of tasks.
    python scripts/manual.py tutorial     # Only the sources with this in their path.

A picture is drawn by the code of the page that shows it, or by an experiment file under docs/.

A page runs from top to bottom in an empty folder and a process of its own. Its python blocks share
their variables; each bash block gets a new shell, which stops at the first failing command. A
python block whose first line is a comment such as `# my_agent.py` is also saved under that name.
Commands that install something or take minutes belong in `console` blocks, which are not run here.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import networkx as nx
from markdown_it import MarkdownIt

import coopenv
from coopenv.tasks.catalogue import TASKS
from leaderboard import files

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
TASKS_PAGE = DOCS / "tasks.md"
_GENERATED = re.compile(
    r"(?s)(?<=<!-- scripts/manual.py writes from here -->\n).*?(?=<!-- to here)"
)
_HUNG_AFTER_SECONDS = 1200

_RUNNER = """
def _run_page():
    import importlib, json, pathlib, subprocess, sys

    page, blocks = json.load(sys.stdin)
    for language, line, name, code in blocks:
        print(f"--- {page}:{line}", flush=True)
        if name:
            pathlib.Path(name).write_text(code, encoding="utf-8")
            importlib.invalidate_caches()
        if language == "python":  # The blank lines make a traceback point into the page.
            exec(compile("\\n" * line + code, page, "exec"), globals())
        elif subprocess.run(["bash", "-eo", "pipefail", "-c", code]).returncode:
            sys.exit(f"The bash block at {page}:{line} failed")

_run_page()
"""


class Block(NamedTuple):
    """A block of code, with the line of its fence and the file that it is saved as, if any."""

    language: str
    line: int
    name: str | None
    code: str


def blocks_of(page: Path, languages: Sequence[str] = ("python", "bash")) -> list[Block]:
    """Returns a page's blocks in these languages."""
    blocks = []
    for token in MarkdownIt().parse(page.read_text("utf-8")):
        language = token.info.strip().split(" ")[0]
        if token.type == "fence" and token.map and language in languages:
            named = re.match(r"# ([\w-]+\.py)\s*\n", token.content)
            name = named[1] if named and language == "python" else None
            blocks.append(Block(language, token.map[0] + 1, name, token.content))
    return blocks


def run(page: Path, blocks: Sequence[Block], folder: Path) -> subprocess.CompletedProcess[str]:
    """Runs a page's blocks in a folder."""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", os.defpath)])
    return subprocess.run(
        [sys.executable, "-c", _RUNNER],
        input=json.dumps([str(page), blocks]),
        cwd=folder,
        env=os.environ | {"PATH": path, "MPLBACKEND": "Agg", "PYTHONUTF8": "1"},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
        timeout=_HUNG_AFTER_SECONDS,
    )


def picture_sources() -> Iterator[tuple[Path, list[Block], list[str]]]:
    """Yields each page or experiment file that draws pictures, with its code and their names."""
    for page in sorted(DOCS.rglob("*.md")):
        blocks = blocks_of(page)
        code = "".join(block.code for block in blocks)
        shown = re.findall(r"images/([\w-]+\.png)", page.read_text("utf-8"))
        if drawn := [name for name in shown if name in code]:
            yield page, blocks, drawn
    for file in sorted(DOCS.rglob("*.toml")):
        verb = "sweep" if re.search(r"(?m)^(\[vary|against)", file.read_text("utf-8")) else "run"
        command = f"coopenv {verb} --config {file.relative_to(ROOT).as_posix()}"
        drawn = re.findall(r"images/([\w-]+\.png)", file.read_text("utf-8"))
        yield file, [Block("bash", 0, None, command)], drawn


def redraw(source: Path, blocks: Sequence[Block], pictures: Sequence[str]) -> None:
    """Runs a source's code beside a copy of docs/, and keeps only its pictures."""
    with tempfile.TemporaryDirectory() as scratch:
        shutil.copytree(DOCS, Path(scratch, "docs"), ignore=shutil.ignore_patterns("*.png"))
        result = run(source, blocks, Path(scratch))
        print(result.stdout, flush=True)
        result.check_returncode()
        for name in pictures:
            # With its checksum on record, a reader's own command may replace it.
            picture = next(Path(scratch).rglob(name)).read_bytes()
            files.write(DOCS / "images" / name, picture, force=True)


def tasks_page() -> str:
    """Returns the tasks' page, with a table of each task's sizes as `make` gives them."""
    rows = ["| task | agents | arms | rounds | gamma | graph |"]
    rows += ["|---|--:|--:|--:|--:|---|"]
    for task in sorted(TASKS):
        env = coopenv.make(task)
        env.reset(seed=0)
        told = env.briefing
        arms = f"{told.num_arms} fixed" if told.fixed_arms else told.num_arms
        sizes = f"{len(told.agents)} | {arms} | {told.horizon:,}"
        rows += [f"| `{task}` | {sizes} | {told.network.gamma} | {_shape(told.network.graph)} |"]
    return _GENERATED.sub("\n" + "\n".join(rows) + "\n\n", TASKS_PAGE.read_text("utf-8"))


def _shape(graph: nx.Graph) -> str:
    diameter = nx.diameter(graph)
    return "complete" if diameter == 1 else f"{graph.size():,} links, diameter {diameter}"


if __name__ == "__main__":
    TASKS_PAGE.write_text(tasks_page(), "utf-8")
    for source, blocks, pictures in picture_sources():
        if all(word in source.as_posix() for word in sys.argv[1:]):
            redraw(source, blocks, pictures)
