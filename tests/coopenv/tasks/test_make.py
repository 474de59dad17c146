import dataclasses
import inspect
import re

import networkx as nx
import numpy as np
import pytest

import coopenv


def test_options_override_the_task_and_its_problem_for_that_env_alone():
    changed, plain = coopenv.make(gamma=None, noise=0.5, num_arms=3), coopenv.make()
    told = []
    for env in (changed, plain):
        env.reset(seed=0)
        told.append((env.network.gamma, env.briefing.noise_scale, env.briefing.num_arms))
    assert told == [(None, 0.5, 3), (3, 0.2, 8)]


@pytest.mark.parametrize("as_type", [str, lambda path: path])
def test_a_graph_may_be_a_files_path(tmp_path, as_type):
    (path := tmp_path / "three.edges").write_text("b a\na c\n")
    assert coopenv.make(graph=as_type(path)).network.labels == ("b", "a", "c")


def test_a_lone_agent_hears_only_itself():
    env = coopenv.make(graph=nx.empty_graph(1), link_failure=0.5)
    env.reset(seed=0)
    seen = env.step({"agent_0": 0})[0]["agent_0"]
    assert env.observation_space("agent_0").contains(seen)
    assert (seen["msg_mask"].tolist(), env.episode.messages) == ([1], 0)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"task": "cluster-v0"}, "Unknown task 'cluster-v0'. Did you mean 'clusters-v0'"),
        ({"task": "Peaks"}, "Did you mean 'peaks-v0'"),
        ({"gama": 2}, "Unknown option 'gama'. Did you mean 'gamma'"),
        ({"nosie": 1}, "Did you mean 'noise'"),
        ({"task": "armed-v0", "groups": 2}, "Unknown option 'groups'"),
        ({"problem": coopenv.KernelProblem(), "noise": 1}, "'noise' .* to the problem itself"),
        ({"messaging": "optinal"}, "Did you mean 'optional'"),
        ({"render_mode": "rgb"}, "Did you mean 'rgb_array'"),
        *(({"gamma": gamma}, "gamma must be a whole number") for gamma in (-1, 1.5, "2", np.inf)),
        ({"max_cycles": 0}, "max_cycles must be a whole number, at least 1; got 0"),
        ({"link_failure": 1.5}, "link_failure must be at least 0 and at most 1"),
        ({"link_failure": np.nan}, "link_failure must be a finite number"),
        ({"problem_seed": -1}, "problem_seed must be"),
        ({"flatten": "false"}, "flatten must be True or False"),
        ({"pad_inbox": 0}, "pad_inbox must be True or False"),
        ({"messaging": "payload"}, "payload_size must be a whole number, at least 1"),
        ({"payload_size": 2}, "need messaging='payload'"),
        ({"messaging": "payload", "payload_size": 1, "payload_hops": -1}, "payload_hops"),
        ({"graph": nx.Graph()}, "no nodes"),
        ({"graph": np.eye(3)}, "networkx graph or a file's path"),
        ({"task": "opposites-v0", "graph": nx.path_graph(3)}, "has 3 nodes, .* has 2 agents"),
        ({"task": "line-v0", "problem": coopenv.ArmedProblem(np.eye(3))}, "does not fit"),
        ({"problem": coopenv.KernelProblem}, "problem must be an object"),
        ({"problem": "linear-v0"}, "problem must be an object"),
    ],
)
def test_a_bad_option_is_named(options, cause):
    with pytest.raises(ValueError, match=cause):
        coopenv.make(**options)


def test_the_signature_shows_each_documented_option_with_its_type_and_default():
    _, *options, _ = inspect.signature(coopenv.make).parameters.values()
    documented = re.findall(r"^    (\w+):", inspect.getdoc(coopenv.make), re.MULTILINE)
    assert {"task", *(option.name for option in options)} == set(documented)
    assert all(option.empty not in (option.annotation, option.default) for option in options)
    assert repr(coopenv.make(**{o.name: o.default for o in options})) == repr(coopenv.make())


def test_no_public_signature_hides_a_default():
    public = [getattr(coopenv, name) for name in coopenv.__all__]
    shown = [str(inspect.signature(x)) for x in public if dataclasses.is_dataclass(x)]
    assert len(shown) > 5 and [text for text in shown if "<factory>" in text] == []


def test_a_misspelt_agent_gets_the_nearest_name():
    with pytest.raises(ValueError, match="Did you mean 'agent_1'"):
        coopenv.make("opposites-v0").observation_space("agent1")
