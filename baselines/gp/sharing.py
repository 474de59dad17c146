"""Every agent's posterior, with the work shared. Each agent gets just what it would get alone.

Agents that listen to the same senders form a `Group`. Its solver has the samples that all members
have, and each member conditions on its own few others. If their settled samples stop being equal,
the group splits and the solver is copied. Nothing here assumes how messages travel.

Agents whose kernel has very few features do not share, but are computed together in a `Stack`.
"""

import copy
import itertools
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from baselines.gp.features import OffPool, similarity_factor
from baselines.gp.model import Model
from baselines.gp.posterior import FEW_FEATURES, GaussianProcess, Posterior
from baselines.gp.prior import Prior
from baselines.gp.samples import Samples, repeats
from baselines.gp.solvers import cholesky, one_blas_thread, solve_rows, squared_norms
from baselines.gp.stack import Stack
from baselines.scoring import joint_draws
from coopenv import BoolArray, FloatArray, IndexArray

# The most agents in a stack, which keeps a round's arrays near the processor.
_STACK_SIZE = 256


class Posteriors:
    """The posteriors of some agents. Each round calls `add`, and then `predict`.

    Args:
        model: what they assume.
        senders: whom each agent listens to, sorted. Answers have a row for each key, in this order.
        period: round t uses and feeds learner number t mod period.

    Attributes:
        agents: the agent of each row.
        variance: that of the last prediction, in prior units, (agents, K).
    """

    variance: FloatArray

    def __init__(self, model: Model, senders: Mapping[int, IndexArray], period: int) -> None:
        self.agents: IndexArray = np.array(list(senders), dtype=np.intp)
        self._model = model
        self._round = -1
        self._row = np.zeros(len(model.briefing.agents), dtype=np.intp)
        self._row[self.agents] = np.arange(len(self.agents))
        self._set_groups(_form_groups(model, senders, period))

    def add(self, listeners: IndexArray, samples: Samples) -> None:
        """Begins a round with the samples that have just arrived, and the agent that has each."""
        self._round += 1
        group_of = self._group_of[listeners]
        order = np.argsort(group_of, kind="stable")
        ends = group_of[order].searchsorted(np.arange(len(self._groups) + 1)).tolist()
        if (np.diff(group_of) < 0).any():
            listeners, samples = listeners[order], samples[order]
        groups: list[Group | Stack] = []
        with one_blas_thread():
            for group, (start, stop) in zip(self._groups, itertools.pairwise(ends), strict=True):
                groups += group.add(listeners[start:stop], samples[start:stop], self._round)
        if len(groups) > len(self._groups):
            self._set_groups(groups)

    def predict(self, arms: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Returns F's mean and standard deviation at arms (agents, K, d), in the rewards' units."""
        briefing = self._model.briefing
        same_arms = briefing.fixed_arms and bool((arms == arms[:1]).all())
        mean, self.variance = np.empty((2, *arms.shape[:2]))
        try:
            with one_blas_thread():
                for group, rows in zip(self._groups, self._rows, strict=True):
                    mean[rows], self.variance[rows] = group.predict(arms[rows], same_arms)
        except OffPool:
            self._unstack()
            return self.predict(arms)
        # Rounding can push the variance of a much-pulled arm just below zero.
        std = np.sqrt(np.maximum(self.variance, 0.0))
        return briefing.prior_mean + briefing.prior_scale * mean, briefing.prior_scale * std

    def draw(self, normals: FloatArray) -> FloatArray:
        """Turns normal numbers (agents, K) into joint draws of F less its last predicted mean."""
        draws = np.empty(normals.shape)
        with one_blas_thread():
            for group, rows in zip(self._groups, self._rows, strict=True):
                draws[rows] = group.draw(normals[rows])
        return self._model.briefing.prior_scale * draws

    def log_det(self) -> FloatArray:
        """Returns each agent's log det(I + G / ridge), as of the last prediction."""
        values = np.empty(len(self.agents))
        for group, rows in zip(self._groups, self._rows, strict=True):
            values[rows] = group.log_det()
        return values

    def priors(self) -> dict[int, Prior]:
        """Returns each agent's prior now, in the order of the rows."""
        return {v: self._groups[self._group_of[v]].prior_of(v) for v in self.agents.tolist()}

    def posterior(self, agent: int) -> Posterior:
        """Returns a copy of the posterior of this agent's last prediction."""
        return self._alone(agent).posterior()

    def _alone(self, agent: int) -> "Group":
        """Returns a copy of what this agent knows, as a group of its own."""
        source = self._groups[int(self._group_of[agent])]
        if isinstance(source, Group):
            return source.part(source.members == agent)
        group = Group(self._model, np.array([agent]), source.prior_of(agent), period=1)
        for round, samples in enumerate(source.inboxes(agent)):
            group.add(np.full(len(samples), agent), samples, round)
        return group

    def _unstack(self) -> None:
        """Makes a group of each stacked agent, since a group's solver serves any arm."""
        groups = [group for group in self._groups if isinstance(group, Group)]
        stacks = [group for group in self._groups if isinstance(group, Stack)]
        self._set_groups(groups + [self._alone(v) for one in stacks for v in one.members.tolist()])

    def _set_groups(self, groups: Sequence["Group | Stack"]) -> None:
        self._groups = groups
        self._rows = [self._row[group.members] for group in groups]
        self._group_of = np.zeros(len(self._row), dtype=np.intp)
        for i, group in enumerate(groups):
            self._group_of[group.members] = i


class _Conditioning(NamedTuple):
    """What a member's recent samples add to its group's posterior.

    Attributes:
        W: the covariance of the member's arms falls by W W'.
        factors: det(I + N^-1 G) is multiplied by each of these.
    """

    W: FloatArray
    factors: FloatArray


class Group:
    """Agents that listen to the same senders, and whose settled samples are equal.

    A *recent* sample is one that some members have, and others do not have yet.

    Attributes:
        members: the agents' indices, sorted, (m,).
    """

    def __init__(self, model: Model, members: IndexArray, prior: Prior, period: int) -> None:
        self.members = members
        self._model = model
        self._refitter = model.refitter(prior)
        self._learners = [GaussianProcess(model) for _ in range(period)]
        self._round = 0
        self._set_of: IndexArray = np.arange(len(members))
        self._recent = Samples.empty(model.briefing.arm_dim)
        self._copies = np.zeros((len(members), 0), dtype=np.intp)  # Each member's, of each recent.

    def add(self, listeners: IndexArray, samples: Samples, round: int) -> list["Group"]:
        """Takes a round's arrivals. Returns the group, or the groups that it has split into."""
        self._round = round
        settled = self._model.settled(round)
        if len(self.members) == 1:
            self._learn(samples)
            groups = [self]
        else:
            self._count_copies(listeners, samples)
            self._learn_common()
            groups = self._split(settled)
        for group in groups:
            group._refitter.update(settled)
            group._learner.settle(settled)
        return groups

    def predict(self, arms: FloatArray, same_arms: bool) -> tuple[FloatArray, FloatArray]:
        """Returns each member's means and variances at its arms (m, K, d), in prior units."""
        prior, (m, K, _) = self._refitter.prior, arms.shape
        askers, self._set_of = self._alike_members() if same_arms else (slice(None), np.arange(m))
        asked = Samples.at(arms[askers], self.members[askers], self._round)
        recent, copies = self._usable_recent()
        points = Samples.join([asked, recent]) if len(recent) else asked

        mean, variance = self._learner.predict(prior, points, self._round)
        self._mean = mean[: len(asked)].reshape(-1, K).take(self._set_of, axis=0)
        self._variance = variance[: len(asked)].reshape(-1, K).take(self._set_of, axis=0)
        self._own: dict[int, _Conditioning] = {}
        if len(recent):
            self._condition(recent.y - mean[len(asked) :], prior.noise(recent), copies)
        return self._mean, self._variance

    def draw(self, normals: FloatArray) -> FloatArray:
        """Returns each member's joint draw about the last prediction's mean, (m, K)."""
        # Members with the same arms and no recent samples have one covariance.
        own = [i if i in self._own else -1 for i in range(len(self.members))]
        first, kind, _ = repeats(np.column_stack([self._set_of, own]))
        draws = np.empty(normals.shape)
        for number, i in enumerate(first.tolist()):
            covariance = self._learner.solver.covariance(self._arms_of(i), self._arms_of(i))
            if i in self._own:
                covariance -= self._own[i].W @ self._own[i].W.T
            np.fill_diagonal(covariance, self._variance[i])
            draws[kind == number] = joint_draws(covariance, normals[kind == number])
        return draws

    def log_det(self) -> FloatArray:
        """Returns each member's log det(I + N^-1 G), as of the last prediction, (m,)."""
        values = np.full(len(self.members), self._learner.solver.log_det())
        for i, conditioning in self._own.items():
            values[i] += np.log(conditioning.factors).sum()
        return values

    def prior_of(self, agent: int) -> Prior:
        """Returns a member's prior now."""
        return self._refitter.prior

    def part(self, chosen: BoolArray) -> "Group":
        """Returns a copy of the chosen members, as a group of their own."""
        twin = copy.copy(self)
        twin.members = self.members[chosen]
        twin._refitter = self._refitter.copy()
        twin._learners = [learner.copy() for learner in self._learners]
        twin._copies = self._copies[chosen]
        twin._learn_common()
        return twin

    def posterior(self) -> Posterior:
        """Hands a group of one over to a `Posterior`."""
        agent = int(self.members[0])
        return Posterior._of(self._model, agent, self._refitter, self._learner, self._round)

    @property
    def _learner(self) -> GaussianProcess:
        return self._learners[self._round % len(self._learners)]

    def _learn(self, samples: Samples) -> None:
        """Takes samples that every member has. Those of round t go to learner t mod period."""
        self._refitter.add(samples)
        period = len(self._learners)
        if period == 1:
            self._learners[0].add(samples)
            return
        for number in set((samples.round % period).tolist()):
            self._learners[number].add(samples[samples.round % period == number])

    def _count_copies(self, listeners: IndexArray, samples: Samples) -> None:
        """Makes the arrivals recent samples. Two messages are copies if all they say is equal."""
        old = len(self._recent)
        both = Samples.join([self._recent, samples])
        first, kind, _ = repeats(np.column_stack([both.round, both.sender, both.x, both.y]))
        copies = np.zeros((len(self.members), len(first)), dtype=np.intp)
        copies[:, :old] = self._copies
        np.add.at(copies, (self.members.searchsorted(listeners), kind[old:]), 1)
        self._recent, self._copies = both[first], copies

    def _learn_common(self) -> None:
        """Moves the recent samples that every member has into the solver."""
        common = self._copies.min(axis=0)
        self._learn(self._recent[np.arange(len(common)).repeat(common)])
        still_recent = self._copies.max(axis=0) > common
        self._recent = self._recent[still_recent]
        self._copies = (self._copies - common)[:, still_recent]

    def _split(self, settled: int) -> list["Group"]:
        """Returns a group for each set of members whose settled samples are equal."""
        overdue = self._recent.round < settled
        if not overdue.any():
            return [self]
        first, kind, _ = repeats(self._copies[:, overdue])
        return [self.part(kind == number) for number in range(len(first))]

    def _usable_recent(self) -> tuple[Samples, IndexArray]:
        """Returns those of this round's learner and epoch, with each member's copies of them."""
        if not len(self._recent):
            return self._recent, self._copies
        prior, rounds = self._refitter.prior, self._recent.round
        usable = (rounds - self._round) % len(self._learners) == 0
        usable &= prior.epoch(rounds) == prior.epoch(self._round)
        return self._recent[usable], self._copies[:, usable]

    def _alike_members(self) -> tuple[IndexArray, IndexArray]:
        """Returns one member of each kind that the prior can tell apart, and each member's kind."""
        prior = self._refitter.prior
        rows = prior.senders.searchsorted(self.members)
        matrices = [m[rows] for m in (prior.similarity, prior.intercepts) if m is not None]
        first, kind, _ = repeats(np.hstack(matrices))
        return first, kind

    def _arms_of(self, i: int) -> slice:
        """Returns where member i's arms are among the points of the last prediction."""
        K = self._mean.shape[1]
        return slice(K * self._set_of[i], K * (self._set_of[i] + 1))

    def _condition(self, residual: FloatArray, noise: FloatArray, copies: IndexArray) -> None:
        """Conditions each member's means and variances on its own recent samples.

        Those are the last points of the prediction. Under the group's posterior their rewards have
        the residuals r and the covariance L L', and the arms' covariance with them is W L'. So the
        means rise by W L^-1 r, and the covariance falls by W W'.
        """
        recent = slice(-len(residual), None)
        covariance = self._learner.solver.covariance(slice(None), recent)
        for i in np.flatnonzero(copies.any(axis=1)).tolist():
            (own,) = copies[i].nonzero()
            own_noise = noise[own] / copies[i, own]
            L = cholesky(covariance[recent].take(own, 0).take(own, 1) + np.diag(own_noise))
            cross = covariance[self._arms_of(i)].take(own, 1)
            solved = solve_rows(L, np.concatenate([cross, residual[None, own]]))
            W = solved[:-1]
            self._mean[i] += W @ solved[-1]
            self._variance[i] -= squared_norms(W)
            self._own[i] = _Conditioning(W, L.diagonal() ** 2 / own_noise)


def by_senders(senders: Mapping[int, IndexArray]) -> list[tuple[IndexArray, IndexArray]]:
    """Returns each set of senders, with the agents that listen to just those."""
    agents: dict[bytes, list[int]] = {}
    for v in sorted(senders):
        agents.setdefault(senders[v].tobytes(), []).append(v)
    return [(senders[members[0]], np.array(members)) for members in agents.values()]


def _form_groups(
    model: Model, senders: Mapping[int, IndexArray], period: int
) -> list[Group | Stack]:
    groups: list[Group | Stack] = []
    priors: dict[int, Prior] = {}
    by_shape: dict[tuple[int, int], list[tuple[int, FloatArray]]] = {}
    for heard, members in by_senders(senders):
        prior = model.prior(heard)
        if period > 1 or not _can_stack(model, prior):
            groups.append(Group(model, members, prior, period))
            continue
        Z = similarity_factor(prior.similarity)
        # A stack is as wide as its fullest inbox, so its agents have about as many senders.
        shape = Z.shape[1], len(heard).bit_length()
        for v in members.tolist():
            priors[v] = prior
            by_shape.setdefault(shape, []).append((v, Z))
    for factors in by_shape.values():
        of_arm = model.arm_features(model.kernel)
        assert of_arm is not None
        for start in range(0, len(factors), _STACK_SIZE):
            groups.append(Stack(model, of_arm, priors, dict(factors[start : start + _STACK_SIZE])))
    return groups


def _can_stack(model: Model, prior: Prior) -> bool:
    """Returns whether this prior has few features, which are exact and will never change."""
    if model.features is not None or model.hooks(len(prior.senders)):
        return False
    size = model.num_features(prior)
    return size is not None and size <= FEW_FEATURES
