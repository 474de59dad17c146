"""Writing all the forms of the leaderboard into a folder."""

from collections.abc import Sequence
from pathlib import Path

from leaderboard import files
from leaderboard.ranking import entries
from leaderboard.ranking.suite import STANDARD, SUITES, Suite, builtin_suite
from leaderboard.reports import heat_maps, rankings
from leaderboard.reports.markdown import to_markdown
from leaderboard.reports.page import to_html
from leaderboard.reports.summary import Summary


def publish(
    paths: Sequence[Path],
    suite: Suite | None,
    to: Path,
    repository: str | None = None,
    force: bool = False,
) -> list[Path]:
    """Ranks the published entries and those in `paths`, and writes every form or else none."""
    return write(summarise(paths, suite), to, repository, force)


def summarise(paths: Sequence[Path] = (), suite: Suite | None = None) -> list[Summary]:
    """Ranks one suite, or else every suite with entries, beginning with the first entry's."""
    if suite is not None:
        return [Summary(suite, paths)]
    given = entries.read_all(paths)
    names = [entry.suite for _, entry in given]
    names += [name for name in SUITES if any((entries.PUBLISHED / name).glob("*.json"))]
    return [
        Summary(builtin_suite(name), [path for path, entry in given if entry.suite == name])
        for name in dict.fromkeys(names or [STANDARD.name])
    ]


def folders(summaries: Sequence[Summary]) -> dict[str, str]:
    """Returns where each suite's tables go: the first's at the top, and the others' below."""
    first, *others = (summary.suite.name for summary in summaries)
    return {first: ""} | {name: f"{name}/" for name in others}


def texts(summaries: Sequence[Summary], repository: str | None = None) -> dict[str, str]:
    """Returns the page, and each suite's README, CSV and LaTeX table, by their relative paths."""
    where = folders(summaries)
    found = {"index.html": to_html(summaries, where, repository)}
    for summary in summaries:
        folder = where[summary.suite.name]
        found[f"{folder}README.md"] = to_markdown(summary, where)
        found[f"{folder}scores.csv"] = rankings.to_csv(summary.standings)
        found[f"{folder}scores.tex"] = rankings.scores_latex(summary.suite, summary.standings)
    return found


def write(
    summaries: Sequence[Summary], to: Path, repository: str | None = None, force: bool = False
) -> list[Path]:
    """Writes the `texts` and each suite's heat map, and returns their paths."""
    contents: dict[str, str | bytes] = {**texts(summaries, repository)}
    for summary, folder in zip(summaries, folders(summaries).values(), strict=True):
        if not summary.suite.withdrawn:
            picture = heat_maps.published_shares(summary.suite, summary.entries)
            contents[f"{folder}scores.png"] = picture
    for name in contents:
        files.check(to / name, force=force)
    for name, content in contents.items():
        files.write(to / name, content, force=force)
    return [to / name for name in contents]
