"""What float32 would hide is refused, for every kind of problem."""

import numpy as np
import pytest

import coopenv
from coopenv import ArmedProblem, ClassificationProblem, FunctionProblem, KernelProblem

pytestmark = pytest.mark.filterwarnings("error")

TIMES = 1.7e9 + 10 * np.arange(8.0)[:, None]  # float32 has steps of 128 here.
STEPS = np.linspace(0, 1, 8)
TABLE = {"lab": [0, 1] * 4, "x": TIMES[:, 0], "y": STEPS}


def function(arms, F=lambda x, z: 0.0, **options):
    return FunctionProblem(F, contexts=[0, 1], arms=arms, **options)


def pooled(pool, **options):
    return KernelProblem(arm_pool=pool, arm_dim=pool.shape[1], **options)


class Own:
    num_arms, arm_dim = 8, 1

    def __init__(self, arms, means=STEPS, pool=None):
        self.arms, self.means, self.pool = arms, means, pool

    def draw(self, graph, rng):
        self.facts = coopenv.Facts(arm_pool=self.pool, noise_scale=0.2)
        return self

    def decision_sets(self, rng):
        return [self.arms] * 2, [self.means] * 2


@pytest.mark.parametrize(
    ("problem", "place"),
    [
        (lambda: function(TIMES), "coordinate 0"),
        (lambda: function(np.c_[STEPS, TIMES]), "coordinate 1"),  # Only the times are lost.
        (lambda: function(np.vstack([[0], TIMES])), "coordinate 0"),  # The range is wide.
        (lambda: function(lambda rng: rng.uniform(1e7, 1e7 + 3, (4, 1))), "coordinate 0"),
        (lambda: function(1e-50 * STEPS[:, None]), "coordinate 0"),
        (lambda: pooled(TIMES), "coordinate 0"),
        (lambda: ClassificationProblem(TIMES, [0, 1] * 4, scale=False), "coordinate 0"),
        (lambda: Own(TIMES), "coordinate 0"),
        (lambda: Own(TIMES.astype(np.float32), pool=TIMES), "coordinate 0"),
        (lambda: coopenv.TableProblem(TABLE, "lab", "y", "x", scale=False), "the column 'x'"),
    ],
)
def test_arms_that_float32_would_blur_are_refused(problem, place):
    with pytest.raises(ValueError, match=f"arms as float32.* {place}. Subtract"):
        coopenv.make(problem=problem(), graph="path:2")


@pytest.mark.parametrize(
    "problem",
    [
        ArmedProblem(1e8 + STEPS, noise=0.2),
        ArmedProblem([[0, 1, 2], [0, 1e8, 1e8 + 1]], noise=0.2),
        ArmedProblem(1e-50 * STEPS, noise=1e-51),
        KernelProblem(prior_mean=-1e9),
        function(lambda rng: rng.random((4, 1)), lambda x, z: 1e8 + x[0]),
        Own(STEPS[:, None], 1e8 + STEPS),
    ],
)
def test_rewards_that_float32_would_swallow_are_refused(problem):
    with pytest.raises(ValueError, match=r"rewards as float32.* Subtract a typical value"):
        coopenv.make(problem=problem, graph="path:2")


def test_a_tables_rewards_are_refused_too():
    table = {"lab": ["a", "a", "b", "b"], "x": [0, 1, 0, 1], "y": 1e9 + np.arange(4.0)}
    with pytest.raises(ValueError, match="rewards as float32"):
        coopenv.make(problem=coopenv.TableProblem(table, "lab", "y"))


@pytest.mark.parametrize(
    "problem",
    [
        function(TIMES - 1.7e9),
        function(TIMES.astype(np.float32)),
        function(np.logspace(-30, 0, 50)[:, None]),
        function(1e9 * STEPS[:, None]),
        function(1e-20 * STEPS[:, None]),
        function(np.c_[STEPS, np.full(8, 1.7e9 + 1)]),
        function([[0.1 + 0.2], [0.3], [0.3]], lambda x, z: x[0], noise=0),
        function(lambda rng: rng.random((500, 1))),
        pooled(np.random.default_rng(0).random((5000, 1))),
        ClassificationProblem(TIMES, [0, 1] * 4),
        ArmedProblem(1e4 + STEPS, noise=0),
        ArmedProblem(1e-9 * STEPS, noise=1e-10),
        ArmedProblem([0.5, 0.5 + 1e-9]),  # The noise hides far more than rounding does.
        ArmedProblem([0.1 + 0.2, 0.3], noise=0),
        ArmedProblem([0.1, 0.5, 0.5 + 1e-9], noise=0),  # The second best is as good as the best.
    ],
)
def test_numbers_that_float32_holds_well_are_played(problem):
    env = coopenv.make(problem=problem, graph="path:2")
    assert env.reset(seed=0)


def test_an_arm_beyond_float32_is_refused():
    with pytest.raises(ValueError, match=r"1e\+40, which is too large for float32"):
        coopenv.Facts(arm_pool=[[1e40], [0]])
