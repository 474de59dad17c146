"""Writes all that is made from the published entries: the board, and two tables in the manual.

Run it after an entry is added: python scripts/publish_board.py

The page links the repository if pyproject.toml gives its address, as Repository in [project.urls].
"""

import tomllib
from collections.abc import Sequence
from pathlib import Path

from leaderboard import files
from leaderboard.ranking import entries
from leaderboard.ranking.suite import FRONTIER_V1, STANDARD
from leaderboard.reports import publish
from leaderboard.reports.markdown import table
from leaderboard.reports.summary import Summary
from leaderboard.reports.text import markdown

ROOT = Path(__file__).resolve().parents[1]
_PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
REPOSITORY = _PROJECT.get("urls", {}).get("Repository")
_START, _END = "<!-- scripts/publish_board.py writes from here -->", "<!-- to here -->"
_PLAIN_SHARING = "eager-kernel-ucb"


def results(frontier: Summary, standard: Summary) -> str:
    """Returns the README's table of shares, for the entries that ran a suite, and its picture."""
    listed: dict[str, entries.Entry] = {}
    for summary in (frontier, standard):
        whole = summary.board("overall").index
        listed |= {entry.name: entry for entry in summary.entries if entry.name in whole}
    body = [
        [
            markdown(name) + ("" if entry.local else " (reference)"),
            _share(frontier, "overall", name),
            _share(frontier, "real data", name),
            _share(standard, "overall", name),
            _worst_task(frontier, name),
            frontier.texts("overall").messages.get(name, ""),
        ]
        for name, entry in listed.items()
    ]
    suite = frontier.suite.name
    headers = ["policy", suite, "its real data", standard.suite.name]
    headers += [f"worst task of {suite}", "messages there"]
    caption = "Each entry's regret on each task, as a share of playing alone"
    return f"{table(headers, body)}\n\n![{caption}](leaderboard/{suite}/scores.png)"


def _share(summary: Summary, board: str, name: str) -> str:
    share = str(summary.texts(board).share.get(name, ""))
    return f"**{share}**" if summary.board(board)["rank"].get(name) == 1 else share


def _worst_task(summary: Summary, name: str) -> str:
    rows = summary.standings
    shares = rows[(rows.name == name) & rows.board.isin(summary.tasks)].set_index("board").share
    return f"{shares.idxmax()}: {shares.max():.2f}" if shares.nunique() > 1 else ""


def best_known(frontier: Summary) -> str:
    """Returns a row for each task: its best entry, beside plain sharing."""
    body = []
    for task in frontier.tasks:
        shares = frontier.texts(task).share
        best = frontier.placed(task)[0]
        body.append([f"`{task}`", f"{markdown(best)} {shares[best]}", shares[_PLAIN_SHARING]])
    return table(["task", "best known", _PLAIN_SHARING], body, ":--")


def pages(summaries: Sequence[Summary]) -> dict[Path, str]:
    """Returns each page that has a generated part, as it should read."""
    by_name = {summary.suite.name: summary for summary in summaries}
    frontier, standard = by_name[FRONTIER_V1.name], by_name[STANDARD.name]
    parts = {"README.md": results(frontier, standard), "docs/frontier.md": best_known(frontier)}
    return {ROOT / name: _filled(ROOT / name, part) for name, part in parts.items()}


def _filled(page: Path, part: str) -> str:
    before, _, rest = page.read_text("utf-8").partition(_START)
    _, end, after = rest.partition(_END)
    if not end:
        raise ValueError(f"{page} has lost the marks around its generated part")
    return f"{before}{_START}\n\n{part}\n\n{_END}{after}"


def main() -> None:
    """Writes the board and the pages, whatever they held."""
    board = ROOT / "leaderboard"
    if not entries.PUBLISHED.resolve().is_relative_to(board):
        raise SystemExit("Another copy of coopenv is installed. Run: pip install -e .")
    summaries = publish.summarise()
    filled = pages(summaries)
    # These lists are committed, and would otherwise grow with every version of the board.
    for folder in publish.folders(summaries).values():
        (board / folder / files.CHECKSUMS).unlink(missing_ok=True)
    publish.write(summaries, board, REPOSITORY, force=True)
    for path, text in filled.items():
        path.write_text(text, "utf-8")


if __name__ == "__main__":
    main()
