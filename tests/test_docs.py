"""Runs the manual: every `python` and `bash` block, and each experiment in a short form."""

import re
import shutil
import subprocess
import sys
from code import compile_command

import networkx as nx
import numpy as np
import pytest
from matplotlib.image import imread
from scipy.spatial import KDTree

import coopenv
from scripts import manual
from scripts.manual import DOCS, ROOT, blocks_of, run

README = ROOT / "README.md"
TUTORIAL = DOCS / "tutorial.md"
PAGES = [page for page in [README, *sorted(DOCS.rglob("*.md"))] if blocks_of(page)]
PAGES.remove(TUTORIAL)  # It has a test of its own.


@pytest.mark.full
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_the_page_runs(page, tmp_path):
    result = run(page, blocks_of(page), tmp_path)
    assert result.returncode == 0, result.stdout


def experiments_of(page):
    """Returns the page's long experiments as bash blocks, cut to one seed and five rounds."""
    blocks = []
    for _, line, _, code in blocks_of(page, ["console"]):
        for command in code.replace("\\\n", " ").splitlines():
            if command.startswith(("coopenv run", "coopenv sweep")):
                short = re.sub(r"--set max_cycles=\d+", "", command)
                blocks.append(("bash", line, None, f"{short} --seeds 1 --set max_cycles=5"))
    return blocks


@pytest.mark.full
@pytest.mark.parametrize(
    "page",
    [page for page in sorted(DOCS.rglob("*.md")) if experiments_of(page)],
    ids=lambda page: page.name,
)
def test_the_pages_experiments_run(page, tmp_path):
    shutil.copytree(DOCS, tmp_path / "docs")
    nx.write_edgelist(
        nx.cycle_graph(300), tmp_path / "email-Eu-core.txt", data=False
    )  # A stand-in.
    result = run(page, experiments_of(page), tmp_path)
    assert result.returncode == 0, result.stdout


def test_the_readmes_python_runs(tmp_path):
    blocks = blocks_of(README, ["python"])
    assert blocks, "The README has no python example"
    result = run(README, blocks, tmp_path)
    assert result.returncode == 0, result.stdout


def unmatched_ink(first, second):
    """Returns the share of a picture's ink that has none of its colour nearby in the other.

    Another version of matplotlib moves things by a few pixels, which must not count.
    """

    def ink(picture):
        places = np.argwhere(picture[..., :3].min(axis=2) < 0.8)
        colours = picture[tuple(places.T)][:, :3]
        return np.hstack([places / picture.shape[:2] / 0.02, colours / 0.25])

    pairs = (ink(first), ink(second)), (ink(second), ink(first))
    return max(np.mean(KDTree(one).query(other)[0] > 1) for one, other in pairs)


def test_swapped_colours_make_a_picture_stale_and_a_small_shift_does_not():
    picture = imread(DOCS / "images" / "tutorial-comparison.png")
    assert unmatched_ink(picture, picture[..., [2, 1, 0, 3]]) > 0.01
    assert unmatched_ink(picture, np.roll(picture, 3, axis=1)) < 0.01


@pytest.mark.full
def test_the_tutorial_gives_the_pictures_and_figures_that_it_shows(tmp_path):
    result = run(TUTORIAL, blocks_of(TUTORIAL), tmp_path)
    assert result.returncode == 0, result.stdout
    text = TUTORIAL.read_text("utf-8")
    pictures, figures = (
        re.findall(r"\(images/(.+?)\)", text),
        re.findall(r"[\d.]+ ± [\d.]*\d", text),
    )
    assert len(pictures) == 3 and figures
    for name in pictures:
        stale = unmatched_ink(imread(tmp_path / name), imread(DOCS / "images" / name))
        assert stale < 0.01, f"{name} is stale; run python scripts/manual.py tutorial"
    assert [figure for figure in figures if figure not in result.stdout] == []


@pytest.mark.full
@pytest.mark.parametrize("block", blocks_of(TUTORIAL, ["python"]), ids=lambda block: block.name)
def test_each_block_of_the_tutorial_is_a_whole_program(block, tmp_path):
    (tmp_path / block.name).write_text(block.code, "utf-8")
    subprocess.run([sys.executable, block.name], cwd=tmp_path, check=True)


def test_the_tutorials_first_two_blocks_may_be_pasted_at_the_prompt():
    for block in blocks_of(TUTORIAL, ["python"])[:2]:
        typed = []
        for line in block.code.splitlines():
            typed.append(line)
            if compile_command("\n".join(typed)) is not None:  # Raises as the prompt would.
                typed = []
        assert typed == []


def test_one_command_redraws_every_picture():
    drawn = [name for _, _, names in manual.picture_sources() for name in names]
    assert sorted(drawn) == sorted(path.name for path in DOCS.glob("images/*.png"))


def test_the_table_of_tasks_is_current():
    page = manual.TASKS_PAGE.read_text("utf-8")
    assert "| `clusters-v0` | 20 | 8 | 150 | 3 | 40 links, diameter 5 |" in page
    assert page == manual.tasks_page(), "Run python scripts/manual.py tasks"


def test_the_citation_names_this_version():
    assert f"\nversion: {coopenv.__version__}\n" in (ROOT / "CITATION.cff").read_text("utf-8")


def run_text(text, tmp_path):
    (page := tmp_path / "page.md").write_text(text, encoding="utf-8")
    (folder := tmp_path / "empty").mkdir()
    return run(page, blocks_of(page), folder)


def test_blocks_run_in_order_and_share_variables_and_files(tmp_path):
    text = (
        "```python\n# half.py\nn = 6\n```\n"
        "```console\nfalse\n```\n"
        "1. In a list:\n\n   ```bash\n   python -c 'import half; print(half.n + 1)' > out\n   ```\n"
        "```python\nprint(n * int(open('out').read()))\n```\n"
    )
    result = run_text(text, tmp_path)
    assert (result.returncode, result.stdout.split()[-1]) == (0, "42")


@pytest.mark.parametrize(
    ("block", "where"),
    [("python\nx = 1\n1 / 0", 'page.md", line 5'), ("bash\nfalse | cat\ntrue", "page.md:3 failed")],
)
def test_a_failing_block_fails_its_page_and_is_located(block, where, tmp_path):
    result = run_text(f"# Title\n\n```{block}\n```\n", tmp_path)
    assert result.returncode != 0 and where in result.stdout
