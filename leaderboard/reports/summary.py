"""A suite's standings as the tables and sentences that the page and the README both show."""

import math
import shlex
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

import baselines
import coopenv
from leaderboard import notation
from leaderboard.ranking import entries
from leaderboard.ranking.entries import Entry
from leaderboard.ranking.standings import boards, standings
from leaderboard.ranking.suite import Suite
from leaderboard.reports import rankings

TERMS = {
    "Group regret": "is the reward that the agents lose against always playing their best arm, "
    "summed over agents and rounds. Lower is better.",
    "Share of playing alone": "is an entry's group regret divided by that of kernel-ucb at beta 1, "
    "whose agents ignore one another; over several tasks it is the geometric mean. At 0.5 "
    "cooperating halves the regret, and above 1 it does harm.",
    "Intervals": "are Student's, at 95%, on one value for each seed. Over several tasks, an "
    "interval is never narrower than the tasks' own intervals would give if they were independent.",
    "Places": "come from the interval of two entries' difference, seed by seed: 2-4 means that one "
    "entry is clearly better and two tie with it. Two entries whose places or intervals overlap "
    "can still differ, since the luck of a seed cancels in their difference. Bold means that no "
    "entry is clearly better. An entry is ranked only where it ran every task.",
    "A reference": "(ref) sees more than the network delivers, so it takes no place.",
    "Messages": "are the deliveries to other agents in an episode, as a mean over tasks. "
    '"Reads none" marks a policy that plays the same without them.',
    "Numbers sent": "counts the numbers in those deliveries: 2 for the round and the sender, one "
    "for each of the arm's features, one for the reward, and any that the policy adds.",
}
# The fields of the standings that a task's table shows, with their titles.
_TITLES = {
    "place": "place",
    "score": "score",
    "share": "share of playing alone",
    "regret": "group regret",
    "messages": "messages",
    "scalars": "numbers sent",
    "cpu_seconds": "CPU s",
}


@dataclass(frozen=True)
class Column:
    """A table's column: one field of the standings on one board."""

    board: str
    field: str
    title: str


@dataclass(frozen=True)
class Cell:
    """A cell's text, the number that it sorts by (NaN sorts last), and a track's place."""

    text: str = ""
    value: float = math.nan
    is_best: bool = False
    place: str = ""


class Summary:
    """The rankings of a suite's published entries, and of those in these files or folders.

    Attributes:
        standings: a row for each entry on each board.
        entries: by overall place, then the references, then those that skipped tasks.
        tasks: those that some entry ran.
        own: the names of the entries that the user gave.
    """

    def __init__(self, suite: Suite, paths: Iterable[Path] = ()) -> None:
        paths = list(paths)
        found = entries.collect_files(suite, paths)
        self.suite = suite
        self.standings = standings(suite, list(found.values()))
        if self.standings.empty:
            raise ValueError(f"{suite.name} has no entries; coopenv bench --save writes one")
        self._boards = _by_board(self.standings.astype({"rank": float}), suite)
        self._texts = _by_board(rankings.cells(self.standings), suite)
        self._files = {entry.name: path for path, entry in found.items()}
        self.entries = sorted(found.values(), key=self._order)
        self.tasks = [task for task in suite.tasks if not self.board(task).empty]
        self.own = [entry.name for _, entry in entries.read_all(paths)]

    def _order(self, entry: Entry) -> tuple[bool, bool, int, float]:
        rows = self.standings[self.standings.name == entry.name]
        overall = rows[rows.board == "overall"]
        scored = rows[rows.board.isin(self.suite.tasks)] if overall.empty else overall
        return overall.empty, not entry.local, -len(entry.tasks), -scored.score.sum()

    def board(self, title: str) -> pd.DataFrame:
        """Returns the standings overall, on a track or on a task, by name and best first."""
        return self._boards[title]

    def texts(self, title: str) -> pd.DataFrame:
        """Returns a `board` as it is printed."""
        return self._texts[title]

    def ranking_columns(self) -> list[Column]:
        """Returns the main table's columns: the whole suite, and then each track."""
        columns = [Column("overall", name, _TITLES[name]) for name in ("place", "score", "share")]
        if "real data" in self.suite.tracks:
            columns.append(Column("real data", "share", "share on real data"))
        columns.append(Column("overall", "messages", "messages"))
        columns += [Column(name, "score", f"{name}: score (place)") for name in self.suite.tracks]
        return self._not_empty(columns)

    def task_columns(self, task: str) -> list[Column]:
        """Returns the columns of a task's table."""
        return self._not_empty(Column(task, field, title) for field, title in _TITLES.items())

    def _not_empty(self, columns: Iterable[Column]) -> list[Column]:
        return [c for c in columns if any(self.cell(entry, c).text for entry in self.entries)]

    def cell(self, entry: Entry, column: Column) -> Cell:
        """Returns what a table shows for an entry."""
        numbers, texts = self.board(column.board), self.texts(column.board)
        if entry.name not in numbers.index:
            if column.field == "messages" and not entry.reads_messages:
                return Cell("reads none", 0)
            if column.field == "score" and column.board == "overall":
                return Cell(f"ran {len(entry.tasks)} of {len(self.suite.tasks)} tasks")
            return Cell()
        text = str(texts.at[entry.name, column.field])
        rank = numbers.at[entry.name, "rank"]
        value = rank if column.field == "place" else numbers.at[entry.name, column.field]
        if column.field != "score":
            return Cell(text, value)
        place = texts.at[entry.name, "place"] if column.board in self.suite.tracks else ""
        return Cell(text, value, is_best=rank == 1, place=place)

    def ranked(self, title: str) -> list[Entry]:
        """Returns the entries on a board, best first."""
        by_name = {entry.name: entry for entry in self.entries}
        return [by_name[name] for name in self.board(title).index]

    def placed(self, title: str) -> list[str]:
        """Returns the names of the entries that have a place on a board, best first."""
        return list(self.board(title)["rank"].dropna().index)

    def verdict(self, title: str) -> str:
        """Says who leads a board, and who ties."""
        placed = self.placed(title)
        if not placed:
            return "No entry has a place here."
        first = self.board(title).loc[placed[0]]
        lead = f"{placed[0]} leads with a score of {self.texts(title).score[placed[0]]}"
        if pd.notna(first.share):
            lead += f", and has {first.share:.0%} of the regret of playing alone"
        if first.tied_with:
            return f"{lead}. It ties with {', '.join(first.tied_with)}."
        if len(placed) > 1:
            return f"{lead}. It is clearly ahead of {placed[1]}."
        return f"{lead}."

    def about_suite(self) -> str:
        """Says what the suite is, what its score means and which seeds it has."""
        suite = self.suite
        sentences = [suite.about.get(suite.name, ""), suite.explanation]
        sentences.append(f"Results are means over {suite.seeds} seeds.")
        if suite.episodes:
            counts = [f"{count} episodes on {task}" for task, count in suite.episodes.items()]
            sentences.append(f"A seed's result is the mean of {' and '.join(counts)}.")
        return " ".join(sentences).strip()

    def about_task(self, task: str) -> str:
        """Returns a line on a task."""
        registered = coopenv.task_summary(task) if task in coopenv.task_ids() else ""
        return self.suite.about.get(task) or registered or "The suite's own task."

    def absences(self, task: str) -> list[str]:
        """Says of each entry that has no result on a task why it has none."""
        return [
            f"Skipped by {entry.name}: {entry.skipped.get(task, 'it was not run on this task')}"
            for entry in self.entries
            if task not in entry.tasks
        ]

    def repeat_command(self, entry: Entry) -> str:
        """Returns the entry's command, with its policy's file where that lies now."""
        try:
            file, _, name = entry.find_policy(self._files[entry.name]).rpartition(":")
            words = shlex.split(entry.command)
        except ValueError:  # The entry came without its code, or its command was edited.
            return entry.command
        if not file.endswith(".py"):
            return entry.command
        policy = f"{_short_path(Path(file))}:{name}"
        return shlex.join(
            policy + word.removeprefix(entry.policy) if word.startswith(entry.policy) else word
            for word in words
        )

    def verify_command(self, entry: Entry) -> str:
        """Returns the command that checks an entry."""
        path = self._files[entry.name]
        published = path.parent == entries.PUBLISHED / self.suite.name
        name = f"{self.suite.name}/{path.stem}" if published else f"./{_short_path(path)}"
        own_suite = self.suite.flags if self.suite.source else []
        return shlex.join(["coopenv", "verify", name, *own_suite])


def about_entry(entry: Entry) -> str:
    """Returns a line on what an entry's policy does."""
    if entry.policy in baselines.policy_ids():
        return baselines.policy_summary(entry.policy)
    return entry.summary or f"The entrant's own policy, {entry.policy}."


def setting(entry: Entry) -> str:
    """Says which parameters an entry used, and how they were chosen."""
    given = [f"{name}={notation.label(value)}" for name, value in entry.parameters.items()]
    how = f"chosen from {len(entry.tuning.trials)}" if entry.tuning else "untuned"
    return f"{', '.join(given) or 'defaults'} ({how})"


def versions(entry: Entry) -> str:
    """Lists the libraries that made an entry."""
    return ", ".join(f"{tool} {version}" for tool, version in entry.versions.items())


def _by_board(rows: pd.DataFrame, suite: Suite) -> dict[str, pd.DataFrame]:
    return {title: rows[rows.board == title].set_index("name") for title in boards(suite)}


def _short_path(path: Path) -> str:
    """Returns a path that shows no folder of this machine, since the page may be passed on."""
    if path.is_relative_to(entries.PUBLISHED):
        return f"leaderboard/results/{path.relative_to(entries.PUBLISHED).as_posix()}"
    path = path.resolve()
    here = Path.cwd().resolve()
    return path.relative_to(here).as_posix() if path.is_relative_to(here) else path.name
