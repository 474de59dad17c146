"""Every flag, declared once. A flag's name is also its key in an experiment's file.

No flag has a default here. One that is not given is left to the function that the command calls.
"""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from leaderboard.experiments.plan import DEFAULT_SEEDS, DEFAULT_TASK
from leaderboard.ranking.suite import STANDARD, SUITES
from leaderboard.ranking.verify import DEFAULT_FRESH, DEFAULT_TOLERANCE
from leaderboard.running import DEFAULT_FOLDER

# The types of the flags that are repeated. The last three are typed as NAME=..., and are tables in
# a file.
Texts = list[str]
Settings = dict[str, Any]
Grid = dict[str, list[Any]]
Labels = dict[str, str]
TABLES = (Settings, Grid, Labels)
Size = str | list[float]


@dataclass(frozen=True)
class Flag:
    """A flag, or a command's argument.

    Attributes:
        type: what a file holds for it.
        metavar: what the help calls its value. A switch has none.
        keyword: the keyword that it sets in Python, if that is not its name.
        panel: the part of the help that it stands in.
    """

    name: str
    type: Any
    metavar: str
    help: str
    keyword: str = ""
    is_argument: bool = False
    panel: str | None = None


Flags = dict[str, Flag]


def _flags(*flags: Flag, panel: str | None = None) -> Flags:
    return {flag.name: replace(flag, panel=panel) for flag in flags}


_POLICY = (
    "A baseline's id, module:Class or file.py:Class, with any parameters in brackets, as in "
    "'coop-kernel-ucb(beta=2)'."
)
_SUITES = f"{', '.join(SUITES)}, or your own as file.py:NAME"
_SHOWN, _WRITTEN, _WHERE = "What is shown", "What is written", "Where runs happen"

# fmt: off
_JSON = _flags(Flag("json", bool, "", "Print one JSON document, and nothing else, on stdout."))
_CONFIG = _flags(
    Flag("config", Path, "FILE",
         "Read the flags from a TOML file, whose keys are their names. Paths in it are relative to "
         "the file, and a flag that is also typed overrides it."),
)
_FORCE = _flags(
    Flag("force", bool, "",
         "Replace an output even if you edited it, or coopenv did not write it. An input is never "
         "replaced."),
    panel=_WRITTEN,
)
_MACHINES = _flags(
    Flag("workers", int, "N",
         "The most runs to play at a time on this machine; by default one a core."),
    Flag("scheduler", str, "ADDRESS",
         "The address of a Dask scheduler, whose cluster then plays the runs."),
    Flag("timeout", float, "SECONDS",
         "Fail a run that takes longer than this; by default there is no limit."),
    Flag("start-method", str, "METHOD",
         "How a run's process starts: fork or spawn. By default it is the environment variable "
         "COOPENV_START_METHOD, or else fork on Linux and spawn elsewhere."),
    panel=_WHERE,
)
RUNNER = _MACHINES | _flags(
    Flag("out", Path, "FOLDER",
         "The folder for stored runs, and for the files that are given no path of their own; by "
         f"default {DEFAULT_FOLDER}."),
    Flag("reuse", bool, "",
         "Take stored runs of your own code, which is otherwise played again. Edits to your files "
         "are noticed; changes to data, libraries or environment variables are not."),
    Flag("redo", bool, "", "Play every run again, the baselines' too."),
    panel=_WHERE,
)

_TASK = _flags(
    Flag("task", str, "TASK",
         "A task's id (see coopenv list), or a function of yours that makes an env, as "
         f"file.py:function or module:function. Without it or --table, it is {DEFAULT_TASK}.",
         is_argument=True),
) | _flags(
    Flag("set", Settings, "NAME=VALUE",
         "Set a keyword of coopenv.make, such as gamma=2 or 'told_kernel=RBF(1)', or a parameter "
         "of every policy that has it. Where both take a name, write policy.NAME for the "
         "policies'. Repeatable.",
         keyword="options"),
    Flag("graph", str, "GRAPH",
         "The agents' graph: a file, a TopoHub name, or a shape such as path:20, gnp:200:0.05 or "
         "regular:200:4."),
    Flag("graph-set", Settings, "NAME=VALUE",
         "Set a keyword of coopenv.load_graph, such as header=true or piece=200. Repeatable."),
    panel="The task",
)
TABLE = _flags(
    Flag("table", Path, "FILE",
         "A CSV, TSV or xlsx file with a row for each measurement. It needs --agent and --reward. "
         "With no task and no graph, all agents are neighbours."),
    Flag("agent", str, "COLUMN", "The column that names each row's agent."),
    Flag("reward", str, "COLUMN", "The column of rewards; more is better."),
    Flag("features", Texts, "A,B", "The columns that describe an arm; by default all the others."),
    Flag("time", str, "COLUMN",
         "A column of dates or numbers. Each round then offers the rows of the next time."),
    Flag("period", str, "LENGTH",
         "The length of a round, to which times are rounded down: a number, or for dates such as "
         "15min, 1h, 1D, W, M, Q or Y. By default each distinct time is a round."),
    Flag("contexts", Path, "FILE",
         "A second table with a row for each agent, which says how alike the agents are."),
    Flag("table-set", Settings, "NAME=VALUE",
         "Set another keyword of coopenv.TableProblem.read, such as num_arms=8 or "
         "time_format=%d/%m/%Y. Repeatable."),
    panel="Your own table",
)
_PICTURES = _flags(
    Flag("size", Size, "W,H",
         "A picture's width and height in inches. A small one gets 8-point text."),
    Flag("title", str, "TEXT", "A picture's title; '' leaves it out."),
    Flag("label", Labels, "NAME=TEXT",
         "What pictures and LaTeX call a policy, whatever its parameters, or a task, a metric, a "
         "varied name or a value. It may hold formulas between dollar signs. Repeatable.",
         keyword="labels"),
    panel=_SHOWN,
)

LIST = _JSON
DESCRIBE = _TASK | TABLE | _flags(
    Flag("policy", str, "POLICY", f"Who plays the episode; by default kernel-ucb. {_POLICY}"),
    Flag("seed", int, "N", "The seed of the episode; by default 0."),
) | _JSON

RUN = _TASK | TABLE | _flags(
    Flag("policy", Texts, "POLICY", f"{_POLICY} Repeatable.", keyword="policies"),
    Flag("seeds", int, "N", f"How many seeds each policy plays; by default {DEFAULT_SEEDS}."),
    Flag("first-seed", int, "N", "The seed to count up from; by default 0."),
) | _flags(
    Flag("metric", str, "NAME",
         "What the table and the plot show: regret (the default), worst_agent, simple_regret, "
         "messages, scalars (the numbers in the messages), one of the task's own metrics, or a key "
         "of a policy's diagnostics()."),
    Flag("against", str, "NAME",
         "The plot's x axis: a varied name, rounds or any metric. By default it is the first "
         "varied name, or else rounds."),
    Flag("per-agent", bool, "", "Plot regret or traffic divided by the number of agents."),
    Flag("log", bool, "", "Give the plot a logarithmic y axis."),
    Flag("xlabel", str, "TEXT", "The x axis's label; '' leaves it out."),
    Flag("ylabel", str, "TEXT", "The y axis's label; '' leaves it out."),
    panel=_SHOWN,
) | _PICTURES | _flags(
    Flag("plot", Path, "FILE",
         "The plot, as .png, .svg or .pdf; by default a PNG file in the output folder."),
    Flag("graph-plot", Path, "FILE",
         "The graph, with each agent's mean regret as a share of its regret under kernel-ucb, "
         "which is added if it is missing. Each other row of the table gets a panel, up to 24, and "
         "the colours stop at 1/16 and 16."),
    Flag("csv", Path, "FILE",
         "A row for each run, with the columns that leaderboard.sweep returns. A list is written "
         "as JSON."),
    Flag("latex", Path, "FILE",
         "The means as a LaTeX tabular for booktabs, with the least regret in bold. A sweep's "
         "table has a column for each value. Rare symbols and letters in a label also need amssymb "
         "or T1 fontenc."),
    panel=_WRITTEN,
) | _FORCE | RUNNER | _CONFIG | _JSON
SWEEP = RUN | _flags(
    Flag("vary", Grid, "NAME=A,B,C",
         "An axis of the grid. NAME is a task's option, a policy's parameter, or task itself. "
         "Write task.NAME or policy.NAME where both take it, and POLICY.NAME to give one policy "
         "values of its own. Repeatable."),
)

_ON_A_SUITE = _flags(
    Flag("policy", str, "POLICY", _POLICY, is_argument=True),
    Flag("suite", str, "SUITE", f"{_SUITES}; by default {STANDARD.name}."),
    Flag("quick", bool, "",
         "Play one task of each track, on 3 seeds, which is too little for an entry."),
    Flag("task", Texts, "TASK", "Play only this task of the suite. Repeatable.", keyword="tasks"),
    Flag("vary", Grid, "NAME=A,B,C",
         "The values of a parameter to try in tuning, up to three settings in all; by default a "
         "baseline's own. Repeatable."),
)
BENCH = _ON_A_SUITE | _flags(
    Flag("tune", bool, "", "Choose the setting first, as coopenv tune does."),
    Flag("seeds", int, "N", "Play only the first so many seeds."),
    Flag("name", str, "NAME", "What the ranking calls the policy."),
) | _flags(
    Flag("save", Path, "FILE", "The entry, if no run failed."),
    Flag("latex", Path, "FILE",
         "A paper's table, for booktabs: each entry's regret as a share of playing alone, overall "
         "and on each task, or on each track if there are more than six tasks."),
    Flag("plot", Path, "FILE", "The shares on each task as a heat map, in .png, .svg or .pdf."),
    Flag("csv", Path, "FILE", "A row for each entry, overall and on each track and task."),
    panel=_WRITTEN,
) | _FORCE | _PICTURES | RUNNER | _CONFIG | _JSON
TUNE = _ON_A_SUITE | _flags(
    Flag("save", Path, "FILE", "The evidence; by default in tuning/ in the output folder."),
    panel=_WRITTEN,
) | _FORCE | RUNNER | _JSON

VERIFY = _flags(
    Flag("entry", str, "ENTRY", "An entry's file, or a published one's NAME or SUITE/NAME.",
         is_argument=True),
    Flag("suite", str, "SUITE", f"{_SUITES}; by default the entry's."),
    Flag("policy", str, "POLICY", "Where the policy is, if it has moved."),
    Flag("task", Texts, "TASK", "Check only this task. Repeatable.", keyword="tasks"),
    Flag("reruns", int, "N", "Play only so many of each task's seeds again; by default all."),
    Flag("fresh", int, "N",
         f"New seeds for each task: by default {DEFAULT_FRESH}, or more if the check needs them. "
         "0 skips that check."),
    Flag("tolerance", float, "X",
         f"The relative difference allowed in a rerun; by default {DEFAULT_TOLERANCE}."),
    Flag("seed", int, "N", "The seed that picks the sample; by default a new one."),
) | _MACHINES | _JSON

LEADERBOARD = _flags(
    Flag("paths", Texts, "ENTRY", "Files or folders of entries to rank as well.", is_argument=True),
    Flag("suite", str, "SUITE", f"Rank only this suite: {_SUITES}."),
    Flag("to", Path, "FOLDER", "The folder to write to; by default leaderboard."),
    Flag("repository", str, "URL", "Where the page tells entrants to get the code."),
) | _FORCE
# fmt: on
