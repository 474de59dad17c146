"""Whatever can move a result must move its key, and nothing else should."""

import sys
import types

import networkx as nx
import pytest

import coopenv
from leaderboard.running import Job, PolicySpec, Scenario

POLICY = """
{top}
class P:
    def __init__(self, briefing, index, rng, arm=0): ...
    def act(self, observation):
        {inside}
        return 0
"""
CELL = """
import functools
LIMIT = {limit}
KINDS = {{"a", "b", "c"}}
@functools.cache
def helper():
    return LIMIT + {step} + len(KINDS)
class Base:
    arm = {arm}
class P(Base):
    def __init__(self, briefing, index, rng):
        super().__init__()
    def act(self, observation):
        import lazy
        return [helper() for _ in "a"][0]
"""


def key(policy="random", task="opposites-v0", seed=0, **options):
    return Job(PolicySpec.of(policy), Scenario.of(task, options), seed).key


def test_each_part_of_a_job_moves_the_key():
    keys = [
        key(),
        key(seed=1),
        key(task="armed-v0"),
        key(gamma=0),
        key("ucb1"),
        key("ucb1(beta=2)"),
        key("ucb1(beta=3)"),
    ]
    assert len(set(keys)) == len(keys)


def test_the_order_of_keywords_does_not():
    one = key("kernel-ucb(beta=2,rule=thompson)", gamma=0, max_cycles=3)
    assert one == key("kernel-ucb(rule=thompson, beta=2)", max_cycles=3, gamma=0)


def test_the_librarys_own_code_moves_it(monkeypatch, folder):
    (folder / "copy").mkdir()
    monkeypatch.setattr(coopenv, "__path__", [str(folder / "copy")])
    (folder / "copy" / "table.csv").write_text("1")
    before = key()
    (folder / "copy" / "table.csv").write_text("2")
    assert key() != before


@pytest.mark.parametrize("target", ["mine:P", "mine.py:P"])
@pytest.mark.parametrize(
    ("top", "inside", "edited"),
    [
        ("import helper", "", "helper.py"),
        ("", "import helper", "helper.py"),
        ("import helper", "", "kit/deep.py"),
        ("from kit import tools", "", "kit/deep.py"),
    ],
)
def test_an_imported_module_moves_it(write, target, top, inside, edited):
    write("mine.py", POLICY.format(top=top, inside=inside))
    write("helper.py", "from kit.tools import *")
    write("kit/tools.py", "from . import deep")
    write("kit/deep.py", "X = 1")
    before = key(target)
    write("unrelated.py", "X = 2")
    assert key(target) == before
    write(edited, "X = 2")
    assert key(target) != before


def test_a_notebooks_class_is_keyed_by_its_code_and_what_that_uses(monkeypatch, write):
    def cell(**changes):
        monkeypatch.setitem(sys.modules, "__main__", main := types.ModuleType("__main__"))
        text = CELL.format(**{"limit": 1, "step": 1, "arm": 0} | changes)
        exec(compile(text, "<cell>", "exec"), vars(main))
        return key(main.P)

    monkeypatch.syspath_prepend(".")
    write("lazy.py", "X = 1")
    first = cell()
    assert cell() == first
    assert len({first, cell(limit=2), cell(step=2), cell(arm=1)}) == 4
    write("lazy.py", "X = 2")
    assert cell() != first


def test_a_policy_objects_state_moves_it():
    class Agent:
        def __init__(self, briefing, index, rng, arm): ...

    one, same, other = (key(coopenv.PerAgent(Agent, arm=arm)) for arm in (0, 0, 1))
    assert one == same != other


def test_a_graph_files_contents_move_it(write):
    write("g.edges", "a b\nb c\n")
    before = key(task="clusters-v0", graph="g.edges")
    assert key(task="clusters-v0", graph="g.edges") == before
    write("g.edges", "a b\nb c\nc a\n")
    assert key(task="clusters-v0", graph="g.edges") != before


def test_a_tables_contents_move_it(write):
    def table_key(last):
        write("t.csv", f"lab,dose,y\na,1,1\na,2,2\nb,1,3\nb,2,{last}\n")
        return key(task=None, problem=coopenv.TableProblem.read("t.csv", agent="lab", reward="y"))

    assert table_key(4) == table_key(4) != table_key(5)


def test_the_order_of_a_graphs_nodes_moves_it():
    one, other = nx.Graph([(0, 1), (1, 2)]), nx.Graph([(1, 0), (1, 2)])
    assert key(task="clusters-v0", graph=one) != key(task="clusters-v0", graph=other)


def test_a_file_that_a_parameter_names_moves_it(fixed, write):
    write("weights.txt", "1")
    before = key(f"{fixed}(arm=weights.txt)")
    write("weights.txt", "2")
    assert key(f"{fixed}(arm=weights.txt)") != before
