"""What a user is told of a table."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from coopenv import TableProblem

pytestmark = pytest.mark.filterwarnings("error")

ROW = np.arange(60)
# Five users have rated the same twelve films.
RATINGS = pd.DataFrame(
    {"user": ROW // 12, "film": [f"film {k}" for k in ROW % 12], "stars": 1 + ROW % 7}
)


def test_the_account_says_how_each_column_was_read():
    frame = {
        "lab": ["Bern"] * 3 + ["Lyon"] * 2,
        "solvent": ["water", "ethanol", "water", "water", "ethanol"],
        "heat": [20, 20, 60, 20, 20],
        "remark": ["", "", "spilt", "", ""],
        "yield": [10, 20, 30, 40, 50],
    }
    labs = {"lab": ["Bern", "Lyon"], "height": [540, 170]}
    problem = TableProblem(frame, "lab", "yield", ["solvent", "heat"], contexts=labs)
    assert problem.describe(nx.empty_graph(2)).splitlines() == [
        "Rows: 5",
        "Agents: 2, from 'lab': 'Bern', 'Lyon'",
        "Arms: 3 in all, of dimension 3. An agent has 2 to 3, and is offered 2 in a round.",
        "  'solvent': 2 categories, one-hot: 'ethanol', 'water'",
        "  'heat': numbers, from 20 to 60, standardised",
        "Columns not used: 'remark'",
        "Reward: 'yield', from 10 to 50; more is better",
        "Noise: Gaussian, with standard deviation 2.83, a fifth of the rewards' own",
        "Contexts: told to the agents",
        "  'height': numbers, from 170 to 540, standardised",
        "Graph: 2 nodes and 0 edges, in 2 separate components",
    ]


def test_the_account_of_a_log_has_its_times():
    log = pd.concat([RATINGS.assign(year=year) for year in (2019, 2020, 2021)])
    account = TableProblem(log, "user", "stars", time="year", noise=0.5).describe()
    assert "Times: 3, from 'year': 2019 to 2021\n" in account
    assert "Noise: Gaussian, with standard deviation 0.5\nContexts: none" in account


@pytest.mark.parametrize(("mark", "reward"), [("NA", 5), ("?", 5), ("-", "-")])
def test_a_missing_name_is_skipped_or_warned_of(mark, reward):
    frame = {"site": list("aaaa"), "wind": ["N", "S", mark, "N"], "ppm": [1, 2, 3, reward]}
    with pytest.warns(UserWarning) as said:
        problem = TableProblem(frame, "site", "ppm", skip_missing=True)
    assert "row 2: the column 'wind'" in str(said[0].message)
    assert problem.feature_names == ("wind=N", "wind=S")

    frame["ppm"][3], frame["wind"][2] = 5, "NA"
    with pytest.warns(UserWarning, match="'wind' holds 'NA', which is read as a name"):
        assert TableProblem(frame, "site", "ppm").arm_dim == 3
    assert TableProblem(frame, "site", "ppm", categorical="wind", skip_missing=True).arm_dim == 3


def test_names_that_only_resemble_missing_values_stay():
    frame = {"state": ["ND"] * 4, "salt": ["Na", "none", "-", "K"], "ppm": [1, 2, 3, 4]}
    assert TableProblem(frame, "state", "ppm", skip_missing=True).arm_dim == 4
