"""The federated baselines, against their rules written as one loop with dense solves."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import baselines
import coopenv

IDS = ["async-lin-ucb", "sync-kernel-ucb", "nystrom-kernel-ucb"]
M, ROUNDS, RIDGE = 4, 25, 0.2**2
SMALL = {"graph": f"complete:{M}", "max_cycles": ROUNDS, "groups": 1, "spread": 0.0, "arm_dim": 3}
WORLDS = pytest.mark.parametrize(
    "world",
    [{}, {"activity": 0.6, "prior_mean": -4.0, "prior_scale": 8.0, "noise": 1.6}],
    ids=["plain", "sleepers and other units"],
)


def played(policy_id, task, parameters, **world):
    policy = baselines.make(policy_id, **parameters)
    env = coopenv.make_for(policy, task, server=True, **SMALL | world)
    return coopenv.play(env, policy, seed=1000)


class Central:
    """One object that sees every client. `bill` lists the size of each packet's data."""

    def __init__(self, threshold):
        self.threshold = threshold

    def reset(self, briefing, seed):
        self.briefing, self.k, self.t, self.bill = briefing, briefing.action_kernel, 0, []
        self.rngs = [coopenv.agent_rng(seed, v) for v in range(M)]
        self.x, self.y = np.zeros((0, briefing.arm_dim)), np.zeros(0)
        # These are sets of rows of x and y.
        self.own, self.known = ([set() for _ in range(M)] for _ in range(2))
        self.pooled, self.last = set(), 0

    def act(self, observations):
        new = {}
        for v, seen in enumerate(observations.values()):
            for m in coopenv.messages(seen):
                new[v] = row = len(self.y)
                y = (m.y - self.briefing.prior_mean) / self.briefing.prior_scale
                self.x, self.y = np.vstack([self.x, m.x]), np.append(self.y, y)
                self.own[v].add(row)
                self.known[v].add(row)
        self.awake = {v for v, seen in enumerate(observations.values()) if seen.get("awake", 1)}
        self.communicate(new)
        self.t += 1
        actions = {}
        for v, (name, seen) in enumerate(observations.items()):
            mean, variance = self.predict(seen["arms"].astype(float), self.known[v])
            actions[name] = baselines.best_arm(mean + 0.7 * variance**0.5, self.rngs[v].random())
        return actions

    def gram(self, a, b):
        return self.k(a, b) if len(a) and len(b) else np.zeros((len(a), len(b)))

    def predict(self, arms, rows):
        x, y = self.x[sorted(rows)], self.y[sorted(rows)]
        k = self.gram(x, arms)
        solved = np.linalg.solve(self.gram(x, x) + RIDGE * np.eye(len(y)), k)
        return y @ solved, self.k.diagonal(arms) - (k * solved).sum(axis=0)

    def log_det(self, rows):
        x = self.x[sorted(rows)]
        return np.linalg.slogdet(np.eye(len(x)) + self.gram(x, x) / RIDGE)[1]


class CentralAsync(Central):
    arrived = frozenset()

    def communicate(self, new):
        if self.briefing.activity is not None:
            self.bill += [0] * len(self.awake - self.arrived)
        self.arrived |= self.awake
        for v in new:
            shared = self.known[v] & self.pooled
            if self.log_det(self.known[v]) - self.log_det(shared) > self.threshold:
                self.pooled |= self.own[v]
                self.bill.append(6 + 3)
        for v in range(M):
            seen = self.known[v] & self.pooled
            if (
                v in self.arrived
                and self.log_det(self.pooled) - self.log_det(seen) > self.threshold
            ):
                self.known[v] |= self.pooled
                self.bill.append(6 + 3)


class CentralSync(Central):
    def communicate(self, new):
        rises = [self.log_det(self.known[v]) - self.log_det(self.pooled) for v in new]
        if calls := sum((self.t - self.last) * rise > self.threshold for rise in rises):
            everything = set(range(len(self.y)))
            moved = [own - self.pooled for own in self.own] + [everything - k for k in self.known]
            self.bill += [0] * (calls + M) + [4 * len(rows) for rows in moved if rows]
            self.pooled, self.last = everything, self.t
            self.known = [set(everything) for _ in range(M)]


class CentralNystrom(Central):
    """It has no features, but the kernel k(a, S) K_SS^+ k(S, b), and it drops nothing from S."""

    S = np.zeros((0, 3))

    def gram(self, a, b):
        exact = super().gram
        return exact(a, self.S) @ np.linalg.pinv(exact(self.S, self.S), 1e-11) @ exact(self.S, b)

    def scores(self, rows):
        return self.predict(self.x[sorted(rows)], self.pooled)[1] / RIDGE

    def communicate(self, new):
        if calls := sum(self.scores(self.own[v] - self.pooled).sum() > self.threshold for v in new):
            picks = [
                self.x[sorted(own)][rng.random(len(own)) < 0.5 * self.scores(own)]
                for own, rng in zip(self.own, self.rngs, strict=True)
                if own
            ]
            self.S, self.pooled = np.vstack(picks), set(range(len(self.y)))
            self.known = [set(self.pooled) for _ in range(M)]
            m = np.linalg.matrix_rank(self.k(self.S, self.S), 1e-9)
            self.bill += [0] * (calls + M) + [arms.size for arms in picks if arms.size]
            self.bill += [3 * m] * M + [m * (m + 3) // 2] * (len(picks) + M)


@WORLDS
@pytest.mark.parametrize(
    ("policy_id", "central", "task", "threshold"),
    [
        ("async-lin-ucb", CentralAsync, "linear-v0", 0.3),
        ("async-lin-ucb", CentralAsync, "linear-v0", 2.0),
        ("sync-kernel-ucb", CentralSync, "identical-v0", 6.0),
        ("sync-kernel-ucb", CentralSync, "linear-v0", 2.0),
        ("nystrom-kernel-ucb", CentralNystrom, "identical-v0", 5.0),
        ("nystrom-kernel-ucb", CentralNystrom, "linear-v0", 1.0),
    ],
)
def test_each_plays_and_pays_as_its_central_loop(policy_id, central, task, threshold, world):
    parameters = {"beta": 0.7, "threshold": threshold}
    if central is CentralNystrom:
        parameters["oversampling"] = 0.5
    episode, loop = played(policy_id, task, parameters, **world), central(threshold)
    expected = coopenv.play(coopenv.make(task, gamma=0, **SMALL | world), loop, seed=1000)
    assert_array_equal(episode.arms, expected.arms)
    assert episode.messages == len(loop.bill)
    assert episode.scalars == sum(loop.bill) + 2 * len(loop.bill)
    assert 2 < episode.sent.any(axis=1).sum() < ROUNDS - 2


@WORLDS
@pytest.mark.parametrize(
    ("policy_id", "task"),
    [("async-lin-ucb", "linear-v0"), ("async-lin-ucb", None), ("sync-kernel-ucb", "identical-v0")],
)
def test_the_limiting_thresholds_give_eager_and_playing_alone(policy_id, task, world):
    if task is None:  # Equal arms tie, and ties must break in the same way.
        task, world = "linear-v0", world | {"arm_pool": np.eye(3), "num_arms": 3}
    eager, alone = (played(name, task, {}, **world) for name in ("eager-kernel-ucb", "kernel-ucb"))
    always, never = (played(policy_id, task, {"threshold": t}, **world) for t in (0, 1e12))
    assert_array_equal(always.arms, eager.arms)
    assert_array_equal(never.arms, alone.arms)
    announcements = M if policy_id == "async-lin-ucb" and "activity" in world else 0
    assert never.messages == announcements and never.scalars == 2 * announcements
    assert (eager.arms != alone.arms).any()


def test_with_every_arm_in_the_dictionary_nystrom_is_eager():
    world = {"arm_pool": np.eye(3), "num_arms": 3, "graph": "complete:12"}
    parameters = {"threshold": 0, "oversampling": 1e9}
    nystrom = played("nystrom-kernel-ucb", "identical-v0", parameters, **world)
    eager = played("eager-kernel-ucb", "identical-v0", {}, **world)
    assert len(set(nystrom.arms[0])) == 3  # So the dictionary is whole after the first round.
    assert_array_equal(nystrom.arms, eager.arms)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("policy_id", IDS)
@pytest.mark.parametrize(
    "world",
    [
        {"noise": 0.0},
        {"noise": 0.0, "arm_pool": 1e5 * np.array([[1, 2, 3], [1, 2, 3.0001]]), "num_arms": 2},
        {"arm_pool": np.diag([1.0, 0, 0]), "num_arms": 3},
        {"liars": 1, "deceived": True, "privacy": 1.0},
        {"budget": 60, "activity": 0.5},
        {"budget": 3},
    ],
    ids=["noiseless", "huge and alike", "zero", "noisy", "budget", "calls only"],
)
def test_each_copes_with_a_hard_world(policy_id, world):
    episode = played(policy_id, "linear-v0", {"threshold": 0.1}, **world)
    assert episode.arms.shape == (ROUNDS, M) and np.isfinite(episode.regret).all()


def test_async_needs_no_instant_replies():
    slow, alone = (played(IDS[0], "linear-v0", {"threshold": t}, exchanges=1) for t in (0, 1e12))
    assert slow.group_regret < alone.group_regret


@pytest.mark.parametrize(("policy_id", "needed"), [(IDS[1], 5), (IDS[2], 7)])
def test_a_synchronisation_needs_just_the_exchanges_that_it_states(policy_id, needed):
    tight, ample = (played(policy_id, "identical-v0", {}, exchanges=n) for n in (needed, 20))
    assert_array_equal(tight.arms, ample.arms)
    with pytest.raises(coopenv.UnsupportedTask, match=f"takes {needed} exchanges"):
        played(policy_id, "identical-v0", {}, exchanges=needed - 1)


@pytest.mark.parametrize("policy_id", IDS)
def test_each_skips_a_task_without_a_server_and_names_a_bad_threshold(policy_id):
    policy = baselines.make(policy_id)
    with pytest.raises(coopenv.UnsupportedTask, match="server=True"):
        coopenv.play(coopenv.make_for(policy, "linear-v0"), policy)
    with pytest.raises(ValueError, match="threshold must be at least 0"):
        baselines.make(policy_id, threshold=-1)


@pytest.mark.parametrize("policy_id", IDS)
def test_each_names_flat_observations(policy_id):
    with pytest.raises(ValueError, match="without flatten"):
        played(policy_id, "linear-v0", {}, flatten=True)


def test_async_sends_nothing_to_a_client_that_has_not_played():
    few = played(IDS[0], "linear-v0", {"threshold": 0}, activity=[1.0, 1.0, 0.0, 0.0])
    assert few.messages == 2 * (1 + 2 * (ROUNDS - 1))  # An arrival, then uploads and downloads.


def test_only_async_takes_late_packets():
    assert played(IDS[0], "linear-v0", {}, jitter=2).messages
    for policy_id in IDS[1:]:
        with pytest.raises(coopenv.UnsupportedTask, match="no packet is late"):
            played(policy_id, "linear-v0", {}, jitter=2)


def test_async_skips_a_task_that_is_not_linear():
    with pytest.raises(coopenv.UnsupportedTask, match="linear action kernel"):
        played("async-lin-ucb", "identical-v0", {})


def test_the_server_counts_synchronisations_and_the_policy_can_be_pickled():
    policy = baselines.NystromKernelUCB()
    episode = coopenv.play(coopenv.make_for(policy, "linear-v0", server=True, **SMALL), policy, 0)
    expected = {"synchronisations": episode.sent.any(axis=1).sum(), "dictionary": 3}
    assert pickle.loads(pickle.dumps(policy)).diagnostics() == expected
