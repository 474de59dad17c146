import itertools
import math

import pytest
from matplotlib.colors import to_rgb

import baselines
from leaderboard.reports.styles import line_styles


def differences(one, other):
    """Counts the ways in which two lines clearly differ: colour, dashes and marker."""
    colours_apart = math.dist(to_rgb(one.colour), to_rgb(other.colour)) > 0.35
    return colours_apart + (one.dashes != other.dashes) + (one.marker != other.marker)


@pytest.mark.parametrize(
    "names",
    [
        [*baselines.policy_ids(), "Mine"],
        [f"policy {i}" for i in range(12)],
        ["A", "B", "C", "D", "fitted-kernel-ucb", "coop-kernel-ucb", "naive-averaging-ucb"],
    ],
)
def test_any_two_lines_differ_in_at_least_two_ways(names):
    styles = line_styles(names)
    pairs = itertools.combinations(names, 2)
    assert [(a, b) for a, b in pairs if differences(styles[a], styles[b]) < 2] == []


def test_a_baseline_and_the_first_other_policy_keep_their_styles_whoever_else_is_drawn():
    together = line_styles(["Mine", *reversed(baselines.policy_ids())])
    assert together == {name: line_styles([name])[name] for name in together}
