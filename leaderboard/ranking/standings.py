"""The standings of entries on a suite: a DataFrame with a row for each entry on each board.

A board is a ranking on some tasks, of the entries that ran them all. There is one for the whole
suite, one for each track and one for each task.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from coopenv import FloatArray
from leaderboard.ranking import scores
from leaderboard.ranking.entries import Entry
from leaderboard.ranking.scores import Aggregate
from leaderboard.ranking.suite import PLAYING_ALONE, Suite

_COLUMNS = {
    "board": str,
    "name": str,
    "rank": "Int64",
    "worst_rank": "Int64",
    "tied_with": object,
    "score": float,
    "score_margin": float,
    "regret": float,
    "regret_margin": float,
    "regret_by_task": object,
    "messages": float,
    "scalars": float,
    "cpu_seconds": float,
    "seeds": int,
    "share": float,
    "share_margin": float,
    "reads_messages": bool,
    "local": bool,
}


def standings(
    suite: Suite, entries: Sequence[Entry], tasks: Sequence[str] | None = None
) -> pd.DataFrame:
    """Ranks the entries on these tasks, by default all. `leaderboard.standings` has the columns."""
    rows = []
    for title, board_tasks in boards(suite, tasks).items():
        board = Board(suite, entries, board_tasks)
        rows += [{"board": title, **row} for row in board.rows()]
    return pd.DataFrame(rows, columns=list(_COLUMNS)).astype(_COLUMNS)


def standings_by_share(
    suite: Suite, entries: Sequence[Entry], tasks: Sequence[str] | None = None
) -> tuple[pd.DataFrame, str]:
    """Returns the standings with places by share, and the policy that the shares are of.

    That is playing alone, or the suite's yardstick if playing alone lacks a result on some task.
    """
    whole = Board(suite, entries, tasks or suite.tasks)
    alone = whole.entry_of(PLAYING_ALONE)
    has_regret = alone is not None and (whole.regret(alone).mean(axis=1) > 0).all()
    base = PLAYING_ALONE if has_regret else suite.yardstick
    frame = standings(replace(suite, yardstick=base, score=scores.geometric_score), entries, tasks)
    return frame.assign(share=1 - frame.score, share_margin=frame.score_margin), base


def boards(suite: Suite, tasks: Sequence[str] | None = None) -> dict[str, Sequence[str]]:
    """Returns the tasks of each board: all of these, each track that they cover, and each alone."""
    tasks = suite.tasks if tasks is None else tasks
    tracks = {name: track for name, track in suite.tracks.items() if set(track) <= set(tasks)}
    return {"overall": tasks, **tracks, **{task: [task] for task in tasks}} if tasks else {}


class Board:
    """The entries that ran all of some tasks, compared on the seeds that they all have."""

    def __init__(self, suite: Suite, entries: Sequence[Entry], tasks: Sequence[str]) -> None:
        self.suite = suite
        self.tasks = tasks
        self.entries = [entry for entry in entries if set(tasks) <= entry.tasks.keys()]
        self.seeds = min((len(entry.seeds) for entry in self.entries), default=0)

    def entry_of(self, policy: str) -> Entry | None:
        """Returns the entry of this policy, if it is here."""
        return next((entry for entry in self.entries if entry.is_of(policy)), None)

    def regret(self, entry: Entry) -> FloatArray:
        """Returns an entry's group regret, (tasks, seeds)."""
        return entry.table(self.tasks)[:, : self.seeds]

    def score(self, entry: Entry) -> Aggregate:
        """Returns an entry's score."""
        yardstick = self.entry_of(self.suite.yardstick)
        if yardstick is None:
            command = " ".join(["coopenv bench", repr(self.suite.yardstick), *self.suite.flags])
            raise ValueError(
                f"Scores need the yardstick's entry on {', '.join(self.tasks)}: "
                f"{command} --save FILE"
            )
        return self.suite.scored(self.tasks, self.regret(entry), self.regret(yardstick))

    def rows(self) -> list[dict[str, Any]]:
        """Returns a row for each entry, the best first. A withdrawn suite's have no judgement."""
        if self.suite.withdrawn:
            return [self._measured(entry) | {"tied_with": []} for entry in self.entries]
        score_of = {entry.name: self.score(entry) for entry in self.entries}
        ranked = sorted(self.entries, key=lambda entry: (-score_of[entry.name].mean, entry.name))
        placed = {entry.name: score_of[entry.name] for entry in ranked if entry.local}
        return [
            self._measured(entry)
            | self._intervals(entry, score_of[entry.name])
            | _place(entry, score_of[entry.name], placed)
            for entry in ranked
        ]

    def _measured(self, entry: Entry) -> dict[str, Any]:
        def mean(column: str) -> float:
            return float(entry.table(self.tasks, column)[:, : self.seeds].mean())

        by_task = self.regret(entry).mean(axis=1).tolist()
        return {
            "name": entry.name,
            "regret": sum(by_task),
            "regret_by_task": dict(zip(self.tasks, by_task, strict=True)),
            "messages": mean("messages") if entry.reads_messages else 0.0,
            "scalars": mean("scalars") if entry.reads_messages else 0.0,
            "cpu_seconds": mean("cpu_seconds"),
            "seeds": self.seeds,
            "reads_messages": entry.reads_messages,
            "local": entry.local,
        }

    def _intervals(self, entry: Entry, score: Aggregate) -> dict[str, Any]:
        regret = self.regret(entry)
        row = {
            "score": score.mean,
            "score_margin": score.margin,
            "regret_margin": scores.total(regret).margin,
        }
        alone = self.entry_of(PLAYING_ALONE)
        share = None if alone is None else scores.share(regret, self.regret(alone))
        if share is not None:
            row |= {"share": share.mean, "share_margin": share.margin}
        return row


def _place(entry: Entry, score: Aggregate, placed: dict[str, Aggregate]) -> dict[str, Any]:
    """Returns an entry's place if it wins every tie, and if it loses them. A reference has none."""
    better, tied = 0, []
    for name, other in placed.items():
        lead = other - score
        verdict = lead.verdict
        if verdict == "unknown":  # With one seed, places follow the means.
            if abs(lead.mean) <= scores.ROUNDING:
                verdict = "tie"
            elif lead.mean > 0:
                verdict = "ahead"
        if verdict == "ahead":
            better += 1
        elif verdict == "tie" and name != entry.name:
            tied.append(name)
    if not entry.local:
        return {"tied_with": tied}
    return {"rank": 1 + better, "worst_rank": 1 + better + len(tied), "tied_with": tied}
