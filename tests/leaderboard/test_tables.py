import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

import baselines
import coopenv
import leaderboard
from leaderboard.ranking import entries
from leaderboard.ranking.standings import standings_by_share
from leaderboard.ranking.suite import STANDARD, Suite, find_suite
from leaderboard.reports import latex, rankings, text

PUBLISHED = entries.PUBLISHED
# The width of the text in a two-column paper of ICML, in points.
TEXT_WIDTH = 488
LABELS = {
    r"UCB, $\gamma \le 2$": r"UCB, $\gamma \le 2$",
    r"$\mathrm{ours}_{50\%}$ & 50%": r"$\mathrm{ours}_{50\%}$ \& 50\%",
    "UCB ($β=1$)": r"UCB ($\beta =1$)",
    "$x^β ≤ é$": r"$x^\beta  \leq  {\mbox{é}}$",
    "$5 & up, or $6": r"\$5 \& up, or \$6",
    "$5-$6": r"\$5-\$6",
    "7$ or 8$": r"7\$ or 8\$",
    r"$5 for $\beta$": r"\$5 for $\beta$",
    r"\$x\$ and $2^k$": r"\$x\$ and $2^k$",
    "ε-greedy--Müller": r"\ensuremath{\varepsilon}-greedy-{}-Müller",
    "→½": r"{\textrightarrow}{\textonehalf}",
    r"[a]*|\_": r"{[}a{]}{*}\textbar{}{\textbackslash}\_",
}


@pytest.mark.parametrize(("label", "expected"), LABELS.items())
def test_a_formula_goes_to_latex_as_it_is_and_the_rest_stays_text(label, expected):
    assert latex.label(label) == expected


@pytest.mark.parametrize("label", ["$a & b$", "$p%$", "$x_{1$", r"$a \\ b$", r"$\input{f}$"])
def test_what_would_break_the_table_is_no_formula(label):
    with pytest.warns(UserWarning, match="shows it as text"):
        assert latex.label(label) == latex.text(label)


def test_a_script_that_pdflatex_lacks_is_kept_with_a_warning():
    with pytest.warns(UserWarning, match="XeLaTeX"):
        assert latex.text("Мой 方法") == "Мой 方法"


def test_numbers_keep_three_digits_and_are_set_as_mathematics():
    shown = [text.number(x) for x in (12345.6, 12.34, 0.01234, 0)]
    assert shown == ["12,346", "12.3", "0.0123", "0"]
    assert latex.plus_minus(1200, 30) == r"$1{,}200 \pm 30$"
    assert latex.plus_minus(5e-11, None) == r"$5.00\times10^{-11}$"


def scores_latex(suite):
    return rankings.scores_latex(suite, leaderboard.standings(suite=suite))


def test_the_leaderboards_table_has_the_scores_of_those_with_a_whole_track(publish, make_entry):
    wobble = np.tile([0.9, 1.1], 10)
    publish(
        make_entry("best & 5%", 100 * wobble, messages=400),
        make_entry("counts", 600 * wobble, tasks=["opposites-v0", "armed-v0"]),
        make_entry("half_done", 600 * wobble, tasks=["armed-v0"]),
    )
    lines = scores_latex(STANDARD).splitlines()
    rows = {cells[0]: cells[1:] for cells in (line.split(" & ") for line in lines)}
    assert rows[r"best \& 5\%"] == [r"${\mathbf{0.900}}_{\pm.000}$"] * 5 + ["--", r"400 \\"]
    assert rows["counts"][:3] == ["--", r"${0.400}_{\pm.000}$", "--"]
    assert r"half\_done" not in rows


def width(table):
    """Compiles the table in LaTeX's usual font, which is wider than Times, and measures it."""
    assert shutil.which("pdflatex"), "Install texlive-latex-base and texlive-latex-recommended"
    Path("table.tex").write_text(table, "utf-8")
    Path("paper.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs}\begin{document}"
        r"\sbox0{\input{table}\unskip}\typeout{WIDTH=\the\wd0}\usebox0\end{document}"
    )
    words = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "paper.tex"]
    done = subprocess.run(words, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0 and "invalid in math mode" not in done.stdout, done.stdout
    return float(re.search(r"WIDTH=([\d.]+)pt", done.stdout)[1])


@pytest.mark.full
def test_the_published_tables_fit_a_page(monkeypatch):
    monkeypatch.setattr(entries, "PUBLISHED", PUBLISHED)
    suites = [folder.name for folder in PUBLISHED.iterdir() if any(folder.glob("*.json"))]
    assert len(suites) >= 2
    for suite in map(find_suite, suites):
        assert 300 < width(scores_latex(suite)) <= TEXT_WIDTH, suite.name
        for tasks in (suite.tasks, suite.tasks[-6:]):
            by_share = standings_by_share(suite, entries.collect(suite), tasks)
            assert 300 < width(rankings.shares_latex(suite, *by_share, {})) <= TEXT_WIDTH


@pytest.mark.full
def test_a_table_of_13_tasks_and_21_entries_fits_a_page(make_entry):
    tasks = coopenv.task_ids()[:13]
    names = ["unknown model", "peers and trust", "coordination", "hidden similarity", "real data"]
    suite = Suite(
        name="wide-v0", tracks={name: tasks[i::5] for i, name in enumerate(names)}, seeds=10
    )
    rng = np.random.default_rng(0)
    policies = [
        *baselines.policy_ids(),
        *(f"a long name for an entrant's policy {i}" for i in range(3)),
    ]
    for i, name in enumerate(policies[:19] + policies[-2:]):
        fields = {"suite": suite.name, "messages": 123_456, "local": "central" not in name}
        fields |= {"parameters": {"beta": 1.0}} if name == "kernel-ucb" else {}
        entry = make_entry(name, rng.uniform(100, 200 * (1 + i), 10), tasks, **fields)
        entries.write_entry(entry, entries.PUBLISHED / suite.name / f"{i}.json")
    assert 400 < width(scores_latex(suite)) <= TEXT_WIDTH


@pytest.mark.full
def test_sweeps_with_any_labels_compile_and_fit_a_page(runner):
    policies = {f"p{i}": "ucb1" for i in range(len(LABELS))}
    wanted = {"labels": dict(zip(policies, LABELS, strict=True)), "latex": "t.tex", "seeds": 2}
    for vary in ({}, {"max_cycles": range(1, 9)}):
        options = {} if vary else {"max_cycles": 2}
        leaderboard.sweep(
            "opposites-v0", policies, vary=vary, options=options, runner=runner, **wanted
        )
        assert 100 < width(Path("t.tex").read_text("utf-8")) <= TEXT_WIDTH
