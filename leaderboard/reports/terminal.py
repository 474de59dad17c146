"""What each command prints. No text is ever read as markup."""

import re
import textwrap
from typing import Any

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from leaderboard import notation
from leaderboard.experiments import results
from leaderboard.ranking.suite import Suite
from leaderboard.reports import rankings, sweep_tables
from leaderboard.reports.text import number, plus_minus, printable, seeds_phrase

# A log or a pipe has no width to keep within.
_PIPE_WIDTH = 200
_HIDDEN = "hidden by the task"
# For each fact of `describe`: its name, what None means, and a note. Where None means nothing, the
# fact is shown only if the task has it.
_FACTS = {
    "agents": ("agents", "none", ""),
    "edges": ("edges", "none", ""),
    "gamma": ("gamma", "no limit", ""),
    "link_failure": ("link failure", "none", ""),
    "rounds": ("rounds", "none", ""),
    "num_arms": ("arms a round", "none", ""),
    "arm_dim": ("arm dimensions", "none", ""),
    "jitter": ("jitter", "", "rounds that a message may be late"),
    "budget": ("budget", "", "numbers that an agent may send"),
    "liars": ("liars", "", "agents who report false rewards"),
    "attack": ("attack", "", "how they lie"),
    "activity": ("activity", "", "the chance of being awake in a round, or a schedule"),
    "privacy": ("privacy", "", "epsilon"),
    "clip": ("clip", "", "the range that rewards are cut to"),
    "server": ("server", "", "it can reach every agent, and pulls no arms"),
    "exchanges": ("exchanges", "", "the most times that packets may pass in a round"),
    "drift": ("drift", "", "agents are not told"),
    "relevant": ("relevant", "", "coordinates along which F varies; agents are not told"),
    "action_kernel": ("action kernel", "", "as agents are told it"),
    "noise_scale": ("noise scale", "", "as agents are told it"),
    "diameter": ("diameter", "none: disconnected", ""),
    "clique_cover_size": ("clique cover", "none", "an upper bound on the minimum"),
    "similarity_rank": ("rank of K_z", _HIDDEN, ""),
    "similarity_effective_rank": ("effective rank of K_z", _HIDDEN, ""),
    "information_gain": ("information gain", _HIDDEN, "one episode of {policy}"),
}
_ONLY_WITH = {"attack": "liars", "exchanges": "server"}


def say(text: str, *, stderr: bool = False) -> None:
    """Prints text as it is."""
    _console(stderr).print(Text(printable(text, keep="\n\t")), soft_wrap=True)


def show_table(title: str, cells: pd.DataFrame, text_columns: int, bold: Any = None) -> None:
    """Prints cells, of which the first columns are text and the rest numbers.

    `bold` is the index of a row to stress.
    """
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
    for index, heading in enumerate(cells.columns):
        justify: Any = "left" if index < text_columns else "right"
        table.add_column(Text(printable(heading)), justify=justify, overflow="fold")
    for index, *row in cells.fillna("").itertuples(name=None):
        table.add_row(*(Text(printable(c)) for c in row), style="bold" if index == bold else None)
    _console().print(Text(printable(title), style="bold"), table, "", sep="\n")


def show_sweep(runs: pd.DataFrame) -> None:
    """Prints each policy's mean at each point, and says why any cell is empty or 0."""
    means = results.means(runs)
    shown = means.attrs
    cells = sweep_tables.by_point(means)
    seconds = [plus_minus(mean, None, 2) for mean in means.cpu_seconds]
    cells.insert(cells.shape[1], "CPU s", seconds, allow_duplicates=True)
    title = f"{shown['title']}: {seeds_phrase(len(shown['seeds']))}"
    show_table(title, cells, 1 + len(shown["axes"]))

    done = means[means.status == "ok"]
    silent = done.policy[~done.reads_messages].unique()
    if len(silent):
        say(f"No messages are needed by {', '.join(silent)}.")
    has_value = (
        (done.value.notna() | (done.value_note != "")).groupby(done.policy, sort=False).any()
    )
    if not has_value.all():
        lacking = ", ".join(has_value.index[~has_value])
        say(f"No value of {results.title_of(shown['metric'])} was recorded for {lacking}.")
    _show_lengths(runs[runs.status == "ok"], shown["task_axes"])
    unfinished = runs[runs.status != "ok"].drop_duplicates(["policy", "reason"])
    for run in unfinished[unfinished.status == "skipped"].itertuples():
        say(f"{run.policy} was skipped: {run.reason}")
    for run in unfinished[unfinished.status == "failed"].drop_duplicates("policy").itertuples():
        advice = re.search(r"memory.*?(features=\d+)", run.reason, re.DOTALL | re.IGNORECASE)
        if advice:
            say(
                f"{run.policy} does not fit in memory. To approximate it, give "
                f"--policy '{shown['targets'][run.policy]}({advice[1]})', or for every policy "
                f"--set policy.{advice[1]}"
            )


def _show_lengths(runs: pd.DataFrame, task_axes: list[str]) -> None:
    """Says where the episodes of one task differ in length, since regret is a sum over rounds."""
    lengths = runs.rounds.map(lambda rounds: rounds[-1])
    task = runs.point.map(lambda point: str([point[axis] for axis in task_axes]))
    uneven = lengths[lengths.groupby(task).transform("nunique") > 1]
    if not uneven.empty:
        say(
            f"Episodes ended after {uneven.min():,} to {uneven.max():,} rounds. Each counts with "
            "its value at its own end."
        )


def show_bench(suite: Suite, standings: pd.DataFrame) -> None:
    """Prints where a policy stands: on each track and task, overall, and against its rivals."""
    bench = standings.attrs
    if bench["tuning"] is not None:
        show_tuning(bench["tuning"])
    if suite.withdrawn and not standings.empty:
        cells = rankings.cells(standings[standings.board.isin(suite.tasks)])
        show_table(suite.explanation, cells[["board", "regret", "messages"]], 1)
    elif not standings.empty:
        cells = rankings.cells(standings).rename(columns={"share": "share of playing alone"})
        _show_parts(standings, cells, bench)
        overall = cells[cells.board == "overall"].rename(columns={"cpu_seconds": "CPU s"})
        is_own = overall.name == bench["name"]
        overall["policy"] = overall.name.mask(is_own, overall.name + " <-")
        columns = ["place", "policy", "score", "share of playing alone", "messages", "CPU s"]
        title = f"Score on {len(bench['tasks'])} of the {len(suite.tasks)} tasks of {suite.name}"
        show_table(title, overall[columns], 2, bold=is_own.idxmax())
        _show_verdicts(bench)
        say(f"{suite.explanation} A range of places is a tie.")
    setting = notation.spell_policy(bench["policy"], bench["parameters"])
    say(f"Setting: {setting}, {bench['origin']}.")
    for reason in dict.fromkeys(bench["skipped"].values()):
        tasks = [task for task, why in bench["skipped"].items() if why == reason]
        say(f"Skipped {', '.join(tasks)}: {reason}")


def _show_parts(standings: pd.DataFrame, cells: pd.DataFrame, bench: dict[str, Any]) -> None:
    """Prints the policy's own row of each track and task, beside the best other entry there."""
    is_own = standings.name == bench["name"]
    own = cells[is_own & (cells.board != "overall")].set_index("board")
    placed = standings[standings.local].board.value_counts().reindex(own.index, fill_value=0)
    best = standings[standings.local & ~is_own].drop_duplicates("board").set_index("board")
    table = pd.DataFrame(
        {
            "track or task": own.index,
            "place": own.place.mask(own.place != "ref", own.place + " of " + placed.astype(str)),
            "best other": {row.Index: f"{row.name} {row.score:z.3f}" for row in best.itertuples()},
            "score": own.score,
            "share of playing alone": own["share of playing alone"],
            "group regret": own.regret[own.index.isin(bench["tasks"])],
        },
        index=own.index,
    )
    show_table(f"{bench['name']}: {seeds_phrase(len(bench['seeds']))}", table, 3)


def _show_verdicts(bench: dict[str, Any]) -> None:
    if not bench["verdicts"] or len(bench["seeds"]) == 1:
        return
    verdicts = pd.DataFrame(bench["verdicts"])
    verdicts["cell"] = [
        f"{row.verdict} {plus_minus(row.difference, row.difference_margin, 3):>14}"
        for row in verdicts.itertuples()
    ]
    table = verdicts.pivot(index="board", columns="rival", values="cell")
    table = table.reindex(index=verdicts.board.unique(), columns=verdicts.rival.unique())
    table.insert(0, "", table.index)
    title = f"{bench['name']} against its nearest rivals: its score less theirs, by seed"
    show_table(title, table, 1)


def show_tuning(tuning: dict[str, Any]) -> None:
    """Prints the settings that were tried, given the fields of the evidence."""
    trials = tuning["trials"]
    rows = [
        {
            "setting": notation.spell_policy(tuning["policy"], trial["parameters"]),
            "": "chosen" if trial["parameters"] == tuning["chosen"] else "",
            "score": f"{trial['score']:z.4f}",
        }
        for trial in trials
    ]
    seeds = ", ".join(map(str, tuning["seeds"]))
    title = f"Tuning on {len(trials[0]['regret'])} tasks, with the seeds {seeds}"
    show_table(title, pd.DataFrame(rows), 2)
    if max(trials, key=lambda trial: trial["score"])["parameters"] != tuning["chosen"]:
        say("The first setting stands unless another is clearly better, by a paired t-test.")


def show_checks(checks: pd.DataFrame) -> None:
    """Prints the findings of a verification, and the verdict with how much it covers."""
    is_coverage = checks.kind == "coverage"
    findings = checks[~is_coverage]
    for check in findings.itertuples():
        subject = f"{check.kind}, {check.task}" if check.task else check.kind
        say(f"{'ok    ' if check.passed else 'FAILED'} {subject}: {check.detail}")
    failed = (~findings.passed).sum()
    verdict = f"Not verified: {failed} of {len(findings)} checks failed" if failed else "Verified"
    say("; ".join([verdict, *checks.detail[is_coverage]]) + ".")


def show_facts(facts: dict[str, Any]) -> None:
    """Prints what `describe` found."""
    rows = [
        [name, absent if facts[key] is None else _fact(facts[key]), note.format_map(facts)]
        for key, (name, absent, note) in _FACTS.items()
        if absent or (facts[key] and facts[_ONLY_WITH.get(key, key)])
    ]
    title = ": ".join(filter(None, [facts["title"], facts["summary"]]))
    cells = pd.DataFrame(rows, columns=["quantity", "value", ""])
    show_table(f"{title} (seed {facts['seed']})", cells, 3)
    if facts["table"]:
        say(facts["table"])


def _fact(value: Any) -> str:
    if isinstance(value, bool):
        return "yes"
    if isinstance(value, int | float):
        return number(value) if isinstance(value, float) else f"{value:,}"
    rounded = re.sub(r"\d+\.\d{5,}", lambda match: f"{float(match[0]):.4g}", str(value))
    return textwrap.shorten(rounded, 60)


def show_catalogue(catalogue: dict[str, Any]) -> None:
    """Prints the tasks and the baselines."""
    tasks = pd.DataFrame(catalogue["tasks"])
    cells = pd.DataFrame(tasks.suites.tolist())
    cells.insert(0, "id", tasks.id)
    cells["what it is"] = tasks.summary
    show_table("Tasks, and their tracks in each suite", cells, cells.shape[1])
    policies = pd.DataFrame(catalogue["policies"]).rename(columns={"summary": "what it is"})
    show_table("Baselines", policies, 2)


def _console(stderr: bool = False) -> Console:
    console = Console(stderr=stderr, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = _PIPE_WIDTH
    return console
