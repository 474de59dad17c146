"""`fitted-kernel-ucb` on rewards and arms that are nothing like its briefing."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import baselines
import coopenv
from baselines.fitted.outliers import OutlierWeights
from tests.baselines.drawn import TOLD, drawn, prior_of

pytestmark = pytest.mark.filterwarnings("error", "ignore:Agents see arms as float32")

SHAPES = {
    "smooth": lambda x: np.sin(6 * x[:, 0]) * np.cos(4 * x[:, 1]),
    "constant": lambda x: np.ones(len(x)),
    "zero": lambda x: np.zeros(len(x)),
    "sparse hits": lambda x: 20.0 * (np.sin(1e3 * x[:, 0]) > 0.98),
    "two values": lambda x: np.sign(x[:, 0] - 0.3),
}
NOISES = {
    "none": lambda rng, n: np.zeros(n),
    "normal": lambda rng, n: 0.1 * rng.standard_normal(n),
    "cauchy": lambda rng, n: 0.1 * rng.standard_cauchy(n),
    "glitches": lambda rng, n: 0.1 * rng.standard_normal(n) - 100 * (rng.random(n) < 0.03),
    "spikes": lambda rng, n: 0.1 * rng.standard_normal(n) + 3 * (rng.random(n) < 0.05),
}


def world(shape="smooth", noise="normal", *, size=1, offset=0, units=1, agents=5, pool=0, **rest):
    units, rounds = np.array([units, 1.0]), rest.pop("rounds", 30)
    arms = np.random.default_rng(0).random((pool, 2)) * units
    problem = coopenv.FunctionProblem(
        lambda x, z: size * (offset + SHAPES[shape](x / units)),
        contexts=np.zeros((agents, 1)),
        arms=arms if pool else lambda rng: rng.random((12, 2)) * units,
        vectorised=True,
        noise=lambda rng, n: size * NOISES[noise](rng, n),
        **{"noise_scale": 0.1, "action_kernel": coopenv.RBF(0.3)} | rest,
    )
    return coopenv.make(problem=problem, graph=nx.complete_graph(agents), max_cycles=rounds)


def regret(env, name="fitted-kernel-ucb", seeds=(1000, 1001)):
    return sum(coopenv.play(env, baselines.make(name), seed=seed).group_regret for seed in seeds)


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(
    shape=st.sampled_from(list(SHAPES)),
    noise=st.sampled_from(list(NOISES)),
    size=st.sampled_from([1, 1, 1e-20, 1e-4, 1e4, 1e20]),
    offset=st.sampled_from([0, 0, 1e4]),
    units=st.sampled_from([1, 1e-8, 1e8]),
    agents=st.sampled_from([1, 2, 5]),
    pool=st.sampled_from([0, 1, 15]),
    hide_contexts=st.booleans(),
    noise_scale=st.sampled_from([0.0, 0.1, 50.0]),
    action_kernel=st.sampled_from([coopenv.RBF(0.3), coopenv.Matern(1.0, 0.5), coopenv.Delta()]),
)
def test_it_never_fails_or_warns_on_finite_rewards(**options):
    policy = baselines.FittedKernelUCB()
    episode = coopenv.play(world(rounds=16, **options), policy, seed=1000)
    assert np.isfinite([episode.group_regret, *policy.diagnostics().values()]).all()
    assert np.isfinite(policy.posterior(0).predict(episode.x[:, 0])).all()


@pytest.mark.parametrize("noise", ["cauchy", "glitches", "spikes"])
def test_outliers_cost_it_less_than_they_cost_eager(noise):
    assert regret(world(noise=noise)) < 0.75 * regret(world(noise=noise), "eager-kernel-ucb")


@pytest.mark.parametrize(
    "wrong", [{"units": 1e4}, {"units": 1e-4}, {"size": 1e4}, {"size": 1e-4}, {"offset": 1e3}]
)
def test_wrong_units_cost_little(wrong):
    lost = regret(world(**wrong)) / wrong.get("size", 1)
    assert lost < 3.5 * regret(world())  # That is with a briefing that is right from the start.


def test_only_outliers_lose_weight_also_among_samples_to_come():
    samples = drawn(TOLD, rounds=30)
    samples.y[[50, 200]] += 3.0, -8.0
    weights = OutlierWeights(samples[:160], TOLD, pool=False)(samples)
    assert np.flatnonzero(weights < 1).tolist() == [50, 200] and weights.min() < 1e-3


def test_a_rare_hit_is_believed_until_its_repeats_contradict_it():
    prior = prior_of(np.ones((1, 1)))
    samples = drawn(prior, rounds=60)
    samples.y[30] += 8.0
    assert OutlierWeights(samples, prior, pool=True)(samples).min() == 1
    repeated = samples[np.sort([*range(60), 30, 30])]
    assert OutlierWeights(repeated, prior, pool=True)(repeated).min() == 1
    repeated.y[31:33] -= 8.0
    assert np.flatnonzero(OutlierWeights(repeated, prior, pool=True)(repeated) < 1).tolist() == [30]


def table(values):
    rows = [(lab, a / 2, b / 4) for lab in "ABCD" for a in range(6) for b in range(5)]
    frame = pd.DataFrame(rows, columns=["lab", "a", "b"]).assign(y=values)
    return coopenv.make(problem=coopenv.TableProblem(frame, "lab", "y"), max_cycles=60)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_the_hits_of_a_sparse_screen_are_played():
    env = table(100.0 * np.tile(np.arange(30) % 17 == 9, 4))
    assert regret(env) < regret(env, "kernel-ucb") / 2


def test_binary_rewards_get_the_noise_of_their_mean():
    env, policy = coopenv.make("loans-v0", max_cycles=8), baselines.FittedKernelUCB()
    coopenv.play(env, policy, seed=1000)
    p = env.briefing.prior_mean
    assert policy.diagnostics()["noise"] == pytest.approx(np.sqrt(p * (1 - p)), rel=1e-3)


def test_a_fit_that_fails_keeps_the_last_prior(monkeypatch):
    env, policy = world(size=1e4, rounds=8), baselines.FittedKernelUCB()
    coopenv.play(env, policy, seed=1000)
    posterior = policy.posterior(0)
    last = posterior.prior
    monkeypatch.setattr("baselines.fitted.optimiser.Point.newton_step", lambda *_: np.log(-1.0))
    posterior.add([coopenv.Message(t, 0, np.ones(2) / t, 1e9) for t in range(8, 14)])
    assert posterior.prior is last and last.similarity.max() > 1e6
