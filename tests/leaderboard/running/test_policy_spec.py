from functools import partial

import pytest

import coopenv
from leaderboard.running import PolicySpec


class Agent:
    reads_messages = False

    def __init__(self, briefing, index, rng, arm=0, spare=1):
        self.arm = arm

    def act(self, observation):
        return self.arm


def played(spec):
    with spec.built() as policy:
        return set(coopenv.play(coopenv.make("armed-v0", max_cycles=1), policy, 0).arms.flat)


def test_a_partials_keywords_are_the_policys_parameters():
    spec = PolicySpec.of(partial(Agent, arm=3))
    assert (spec.name, spec.defaults, played(spec)) == ("Agent(arm=3)", {"spare": 1}, {3})
    with pytest.raises(ValueError, match="Did you mean 'arm'"):
        PolicySpec.of(partial(Agent, arms=3))


def test_a_partial_in_a_file_is_a_policy(fixed, write):
    write("tuned.py", "import functools, fixed\nTuned = functools.partial(fixed.Fixed, arm=2)")
    assert played(PolicySpec.of("tuned.py:Tuned")) == {2}
    assert played(PolicySpec.of("tuned.py:Tuned(arm=4)")) == {4}


def test_an_agents_class_can_say_that_it_reads_no_messages():
    assert not PolicySpec.of(Agent).reads_messages
    assert not PolicySpec.of(coopenv.PerAgent(partial(Agent, arm=1))).reads_messages
    assert PolicySpec.of("eager-kernel-ucb").reads_messages
