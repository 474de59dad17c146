"""The user's code gets the modules that Python would give it, wherever it is defined."""

import importlib
import os
import pickle
import sys
import types
from pathlib import Path

import pytest

import coopenv
from leaderboard.running import Job, PolicySpec, Scenario, run_jobs
from leaderboard.running.records import library_digest

# Each gives the module a function `value()`, which reads the config beside the module.
IMPORTS = {
    "top": "import config\ndef value(): return config.VALUE",
    "late": "def value():\n    import config\n    return config.VALUE",
    "through another": "def value():\n    from middle import config\n    return config.VALUE",
    "by name": "import importlib\ndef value(): return importlib.import_module('config').VALUE",
}
TASK = """
import coopenv
def make_env(**options): return coopenv.make("armed-v0", max_cycles=value(), **options)
"""
AGENT = """
class A:
    def __init__(self, briefing, index, rng): pass
    def act(self, observation): return value()
"""
NOTEBOOK = """
import abc, dataclasses, enum, functools, threading, typing
class Side(enum.Enum):
    RIGHT = 1
class Pair(typing.NamedTuple):
    side: Side
@functools.singledispatch
def arm(value): return 0
@arm.register
def _(value: Pair): return value.side.value
class logged:
    def __init__(self, function): functools.update_wrapper(self, function)
class Base(abc.ABC):
    @logged
    def note(self, text: str) -> None: ...
    limit: int = 3
    lock = threading.Lock()
    @functools.cached_property
    def favourite(self) -> int: return arm(Pair(Side.RIGHT))
    @functools.singledispatchmethod
    def choose(self, observation: dict) -> int: return self.favourite
@dataclasses.dataclass
class Agent(Base):
    briefing: object
    index: int
    rng: object
    def act(self, observation: dict) -> int:
        with self.lock:
            return self.choose(observation)
"""


@pytest.fixture
def job(write):
    def job(task, agent):
        write("task/task.py", IMPORTS[task] + TASK)
        write("mine/agent.py", IMPORTS[agent] + AGENT)
        for folder, value in [("task", 2), ("mine", 7)]:
            write(f"{folder}/middle.py", "import config")
            write(f"{folder}/config.py", f"VALUE = {value}")
        return Job(PolicySpec.of("mine/agent.py:A"), Scenario.of("task/task.py:make_env"), 0)

    yield job
    sys.modules.pop("config", None)


def arms(job):
    with job.opened() as (policy, env):
        return coopenv.play(env, policy, 0).arms[:, 0].tolist()


def first_arm(policy):
    return arms(Job(PolicySpec.of(policy), Scenario.of("armed-v0", {"max_cycles": 1}), 0))[0]


@pytest.mark.parametrize("how", IMPORTS)
def test_a_policy_gets_the_helper_beside_its_file(how, write):
    write("mine/agent.py", IMPORTS[how] + AGENT)
    write("mine/middle.py", "import config")
    write("mine/config.py", "VALUE = 7")
    write("config.py", "VALUE = 2")
    assert first_arm("mine/agent.py:A") == 7
    assert not {"agent", "middle"} & sys.modules.keys()
    assert bool(sys.modules.pop("config", None)) == (how == "by name")


@pytest.mark.parametrize(
    "hows", [(how, "top") for how in IMPORTS] + [("top", how) for how in list(IMPORTS)[1:]]
)
def test_two_modules_of_one_name_are_refused(job, hows, runner):
    with pytest.raises(ValueError, match=r"(\w+)\.py and .*\1\.py are both the module"):
        run_jobs([job(*hows)], runner)


def test_a_task_and_a_policy_may_share_a_helper(write):
    write("config.py", "VALUE = 2")
    write("task/task.py", IMPORTS["top"] + TASK)
    write("agent.py", IMPORTS["late"] + AGENT)
    assert arms(Job(PolicySpec.of("agent:A"), Scenario.of("task/task.py:make_env"), 0)) == [2, 2]


@pytest.mark.parametrize("name", ["random", "test", "numpy", "baselines", "my agent", "agent.v2"])
def test_a_file_may_have_any_name(name, write):
    write(f"{name}.py", "import random, numpy\ndef value(): return random.randint(1, 1)" + AGENT)
    assert first_arm(f"{name}.py:A") == 1


def test_a_file_runs_as_it_is_now_whatever_the_session_imported(write, monkeypatch):
    write("agent.py", "def value(): return 1" + AGENT)
    monkeypatch.syspath_prepend(".")
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    old = importlib.import_module("agent")
    date = Path("agent.py").stat().st_mtime // 1 + 0.5
    write("agent.py", "def value(): return 2" + AGENT)
    for file in old.__cached__, "agent.py":  # It all happened within one second.
        os.utime(file, (date, date))
    assert (first_arm("agent.py:A"), first_arm(old.A)) == (2, 2)
    assert sys.modules.pop("agent") is old


def test_a_task_stays_importable_beside_a_policy(write, fixed):
    write("task.py", "def value(): return 2" + TASK)
    with Job(PolicySpec.of(fixed), Scenario.of("task.py:make_env"), 0).opened():
        assert sys.modules["task"].value() == 2


def test_a_notebooks_class_may_use_annotations_caches_and_locks(monkeypatch):
    def spec():
        monkeypatch.setitem(sys.modules, "__main__", main := types.ModuleType("__main__"))
        exec(NOTEBOOK, vars(main))
        return PolicySpec.of(main.Agent)

    first, second = spec(), spec()
    assert first.code.digest == second.code.digest
    job = Job(first, Scenario.of("armed-v0", {"max_cycles": 2}), 0)
    assert arms(pickle.loads(pickle.dumps(job.portable()))) == [1, 1]


@pytest.mark.skipif(sys.version_info < (3, 14), reason="Annotations are lazy from 3.14 on")
def test_an_annotation_may_name_what_is_not_defined():
    class Agent:
        last: Undefined  # noqa: F821

        def __init__(self, briefing, index, rng): ...

        def act(self, observation: Undefined) -> int:  # noqa: F821
            return 1

    assert arms(Job(PolicySpec.of(Agent), Scenario.of("armed-v0", {"max_cycles": 2}), 0)) == [1, 1]


def test_a_library_on_the_path_is_not_the_users_code(write, folder, monkeypatch):
    write("target/lib/__init__.py", "")
    write("target/lib-1.dist-info/RECORD", "lib/__init__.py,,\n")
    write("elsewhere/loose.py", "")
    monkeypatch.syspath_prepend(folder / "elsewhere")
    write("agent.py", "import lib, loose\ndef value(): return 0" + AGENT)
    monkeypatch.syspath_prepend(folder / "target")
    modules = PolicySpec.of("agent.py:A").code
    del sys.modules["lib"]
    assert sorted(modules.paths) == ["agent", "loose"] and "lib" in modules.libraries


def test_line_ends_do_not_make_another_copy_of_the_library(folder, monkeypatch):
    monkeypatch.setattr(coopenv, "__path__", [str(folder)])
    digests = []
    for text in (b"a\nb\n", b"a\r\nb\r\n", b"a\nc\n"):
        (folder / "table.csv").write_bytes(text)
        digests.append(library_digest())
    assert digests[0] == digests[1] != digests[2]
