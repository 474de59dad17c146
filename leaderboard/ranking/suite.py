"""Suites: which tasks and seeds are run, and how regrets become a score."""

import re
import runpy
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from coopenv import FloatArray, checks
from leaderboard.ranking import scores

PLAYING_ALONE = "kernel-ucb(beta=1.0)"
TUNING_SEEDS = (1000, 1001, 1002)
TUNING_BUDGET = 3
# A seed's further episodes are this far apart, so scored seeds end in 0000 to 0999 and never meet
# the seeds 1000 to 1999, which are kept for tuning and development.
_EPISODE_STRIDE = 10_000
_MAX_EPISODES = 100
# No scored or tuning episode has a seed as large as this.
FIRST_UNUSED_SEED = _MAX_EPISODES * _EPISODE_STRIDE


@dataclass(frozen=True, kw_only=True)
class Suite:
    """Tasks, seeds and a score. Any change to a published suite needs a new version in its name.

    Attributes:
        name: what its entries carry.
        tracks: the ids of each track's tasks, which may be your own registered ones.
        seeds: how many seeds are scored, counting from 0.
        episodes: for a noisy task, how many episodes each seed stands for: 1 to 100, and by
            default 1. Seed i's result is the mean of the episodes i, i + 10000, i + 20000, ...
        yardstick: the policy that scores 0, as `--policy` would name it.
        score: `geometric_score`, `arithmetic_score` or your own function. It takes an entry's
            regret and the yardstick's, both (tasks, seeds), and returns a value for each seed.
            Their mean is the score, and their spread gives its interval.
        meaning: a sentence that says what the score is; by default the first line of its docstring.
        about: a line on each track or task, and on the suite itself under its name.
        quick_tasks: what `--quick` runs; by default the first task of each track.
        quick_seeds: how many seeds `--quick` runs.
        source: the `file.py:NAME` that it was loaded from, if any.
    """

    name: str
    tracks: Mapping[str, Sequence[str]]
    seeds: int = 10
    episodes: Mapping[str, int] = field(default_factory=dict)
    yardstick: str = PLAYING_ALONE
    score: scores.ScoreFunction = scores.geometric_score
    meaning: str = ""
    about: Mapping[str, str] = field(default_factory=dict)
    quick_tasks: Sequence[str] = ()
    quick_seeds: int = 3
    source: str = field(default="", compare=False)

    def __post_init__(self) -> None:
        if not re.fullmatch(r"\w[\w.-]*", self.name):
            raise ValueError(f"A suite's name has letters, digits and hyphens; got {self.name!r}")
        checks.whole_number("seeds", self.seeds, at_least=2)
        checks.whole_number("quick_seeds", self.quick_seeds, at_least=1)
        if self.seeds > min(TUNING_SEEDS):
            raise ValueError(f"Seeds from {min(TUNING_SEEDS)} are for tuning; got {self.seeds}")
        self._check_tracks()
        self._check_episodes()
        self.select(self.quick_tasks)

    def _check_tracks(self) -> None:
        lists = self.tracks.values() if isinstance(self.tracks, Mapping) else []
        if not lists or any(isinstance(tasks, str) or not tasks for tasks in lists):
            raise ValueError("tracks must give a list of tasks each, as in {'easy': ['armed-v0']}")
        for task in self.tasks:
            if not isinstance(task, str):
                raise ValueError(f"A suite holds tasks' ids; coopenv.register_task names {task!r}")
        titles = ["overall", *self.tracks, *self.tasks]
        for title in titles:
            if titles.count(title) > 1:
                raise ValueError(f"Each track and task has its own ranking; {title!r} has two")

    def _check_episodes(self) -> None:
        if not isinstance(self.episodes, Mapping):
            raise ValueError("episodes must give a count for each task, as in {'armed-v0': 5}")
        self.select(list(self.episodes))
        for task, count in self.episodes.items():
            checks.whole_number(f"The episodes of {task}", count, at_least=1)
            if count > _MAX_EPISODES:
                raise ValueError(f"A seed has at most {_MAX_EPISODES} episodes; {task} has {count}")

    @property
    def tasks(self) -> tuple[str, ...]:
        """Every task, track by track."""
        return tuple(task for tasks in self.tracks.values() for task in tasks)

    @property
    def explanation(self) -> str:
        """What a score is, in a sentence."""
        formula = (self.score.__doc__ or "The suite has its own score.").partition("\n")[0]
        return self.meaning or f"{formula} The yardstick is {self.yardstick}."

    @property
    def flags(self) -> list[str]:
        """The words that choose this suite on the command line."""
        return [] if self == STANDARD else ["--suite", self.source or self.name]

    @property
    def withdrawn(self) -> bool:
        """Whether it takes no new entries, and gives its old ones no score or interval."""
        return self == FRONTIER_V0

    def check_open(self) -> None:
        """Raises a ValueError if the suite is withdrawn."""
        if self.withdrawn:
            raise ValueError(self.explanation)

    def scored(
        self, tasks: Sequence[str], regret: FloatArray, yardstick: FloatArray
    ) -> scores.Aggregate:
        """Returns the score on these tasks, given an entry's regret and the yardstick's by seed."""
        for task, row in zip(tasks, yardstick, strict=True):
            if row.mean() <= 0:
                raise ValueError(f"{self.yardstick} has no regret on {task}, so it is no yardstick")
        score = scores.aggregate(self.score, regret, yardstick)
        if score.by_seed.shape != regret.shape[1:] or not np.isfinite(score.by_task).all():
            raise ValueError(f"The score of {self.name} must be a finite number for each seed")
        return score

    def episode_seeds(self, task: str, seed: int) -> list[int]:
        """Returns the seeds of the episodes whose mean is this seed's result on a task."""
        return [seed + i * _EPISODE_STRIDE for i in range(self.episodes.get(task, 1))]

    def select(self, tasks: Sequence[str] | None, *, quick: bool = False) -> list[str]:
        """Returns these tasks, checked and each once; by default the quick ones, or all."""
        if isinstance(tasks, str):
            tasks = [tasks]
        if not tasks and quick:
            tasks = self.quick_tasks or [track[0] for track in self.tracks.values()]
        kind = f"task of the suite {self.name}"
        return [checks.known(kind, task, self.tasks) for task in dict.fromkeys(tasks or self.tasks)]


STANDARD = Suite(
    name="standard-v0",
    tracks={
        "K-armed": ("opposites-v0", "armed-v0"),
        "contextual": (
            "clusters-v0",
            "identical-v0",
            "unrelated-v0",
            "line-v0",
            "linear-v0",
            "peaks-v0",
            "lossy-v0",
        ),
        "hidden similarity": ("shifted-v0", "hidden-v0"),
        "real data": ("reactions-v0", "geant-v0", "flights-v0"),
    },
    seeds=20,
    yardstick="random",
    score=scores.arithmetic_score,
    meaning="A score is 1 - regret / random's regret, averaged over tasks: 0 is random play and "
    "1 is perfect.",
    about={
        "standard-v0": "The classic setting: nobody lies, and the prior is mostly the true one.",
        "K-armed": "The same few arms in every round, with rewards of 0 or 1.",
        "contextual": "New arms in every round, and agents are told how alike they are.",
        "hidden similarity": "Agents are not told who is like them.",
        "real data": "Measured reaction yields, a backbone network and flight delays.",
    },
    quick_tasks=("opposites-v0", "clusters-v0", "shifted-v0", "reactions-v0"),
)

FRONTIER_V1 = Suite(
    name="frontier-v1",
    tracks={
        "unknown model": ("subspace-v0", "sensors-v0", "drift-v0"),
        "peers and trust": ("hidden-v0", "liars-v1", "private-v0"),
        "coordination": ("needles-v0", "budget-v0"),
        "real data": ("tuning-v0", "reactions-v1", "income-v0", "loans-v0", "houses-v0"),
    },
    # On these tasks a few episodes leave all agents on a wrong arm, and those few decide the mean.
    episodes={"needles-v0": 8, "private-v0": 6},
    meaning="A score is 1 - the geometric mean over tasks of regret / kernel-ucb's regret at "
    "beta 1: 0 is playing alone, 1 is perfect, and below 0 cooperating did harm.",
    about={
        "frontier-v1": "The open problems: wrong priors, doubtful peers, few messages, real data.",
        "unknown model": "Agents are told the wrong kernel or noise, or the rewards drift.",
        "peers and trust": "Agents must work out whose samples apply to them, and how far.",
        "coordination": "Agents must split the search, or choose which few samples to send.",
        "real data": "Measured accuracies, yields, incomes, loans and house prices.",
    },
    quick_tasks=("subspace-v0", "hidden-v0", "budget-v0", "reactions-v1"),
)

# Users' stored entries name this suite, so it is kept to open and verify them.
FRONTIER_V0 = Suite(
    name="frontier-v0",
    tracks={
        "unknown model": ("relevance-v0", "drift-v0"),
        "unknown peers": ("hidden-v0", "backbone-v0"),
        "coordination": ("needles-v0", "budget-v0"),
        "trust": ("liars-v0", "private-v0"),
        "real data": ("tuning-v0", "reactions-v1"),
    },
    meaning="frontier-v0 is withdrawn: ten episodes a task were too few for its intervals to hold. "
    "Its entries still verify, but have no score, interval or verdict. Use --suite frontier-v1.",
)

SUITES = {suite.name: suite for suite in (STANDARD, FRONTIER_V1)}


def builtin_suite(name: str) -> Suite:
    """Returns one of coopenv's own suites. It runs no file, so the name may come from an entry."""
    if name == FRONTIER_V0.name:
        return FRONTIER_V0
    return SUITES[checks.known("suite", name, SUITES)]


def find_suite(suite: str | Suite) -> Suite:
    """Returns a suite, given itself, a built-in one's name or `file.py:NAME`."""
    if isinstance(suite, Suite):
        return suite
    file, _, name = str(suite).rpartition(":")
    if not file.endswith(".py"):
        return builtin_suite(suite)
    if not Path(file).is_file():
        raise ValueError(f"There is no file {file}")
    # As for a script, the modules beside it can be imported, also later by its tasks.
    folder = str(Path(file).resolve().parent)
    if folder not in sys.path:
        sys.path.insert(0, folder)
    try:
        variables = runpy.run_path(file)
    except Exception as error:
        raise ValueError(f"Cannot load {suite}: {type(error).__name__}: {error}") from error
    suites = {key: value for key, value in variables.items() if isinstance(value, Suite)}
    checks.known(f"suite in {file}", name, suites)
    return replace(suites[name], source=suite)
