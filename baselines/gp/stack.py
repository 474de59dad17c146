"""Many small posteriors, computed at once in weight space."""

from collections.abc import Mapping

import numpy as np

from baselines.gp.features import ArmFeatures, all_products
from baselines.gp.model import Model
from baselines.gp.prior import Prior
from baselines.gp.samples import Samples
from baselines.gp.solvers import Regression, squared_norms
from baselines.scoring import joint_draws
from coopenv import FloatArray, IndexArray


class Stack:
    """Agents with a small regression each, of one size and under priors that never change.

    It has the methods of `sharing.Group`, and keeps the arrivals so that a member can become one.

    Args:
        model: what they assume.
        of_arm: K_x's exact features.
        priors: each agent's, by its index.
        factors: each agent's Z, with Z Z' its prior's K_z.
    """

    def __init__(
        self,
        model: Model,
        of_arm: ArmFeatures,
        priors: Mapping[int, Prior],
        factors: Mapping[int, FloatArray],
    ) -> None:
        agents = sorted(factors)
        self.members: IndexArray = np.array(agents)
        self._model = model
        self._of_arm = of_arm
        self._priors = priors
        # Z has a row for each pair of a member and one of its senders.
        self._Z = np.concatenate([factors[v] for v in agents])
        self._pairs = np.concatenate([self._pair(v, priors[v].senders) for v in agents])
        self._own_Z = self._Z[self._pairs.searchsorted(self._pair(self.members, self.members))]
        psi, _ = of_arm(of_arm.typical[:1])
        self._regression = Regression(len(agents), self._Z.shape[1] * psi.shape[1])
        self._arrivals: list[tuple[IndexArray, Samples]] = []
        self._solved = 0

    def add(self, listeners: IndexArray, samples: Samples, round: int) -> list["Stack"]:
        self._arrivals.append((listeners, samples))
        return [self]

    def predict(self, arms: FloatArray, same_arms: bool) -> tuple[FloatArray, FloatArray]:
        for listeners, samples in self._arrivals[self._solved :]:
            if len(samples):
                self._learn(listeners, samples)
            self._solved += 1
        x = (arms[:1] if same_arms else arms).astype(np.float64)
        psi, _ = self._of_arm(x.reshape(-1, x.shape[2]))
        phi = all_products(self._own_Z[:, None], psi.reshape(*x.shape[:2], -1))
        mean, self._V = self._regression.predict(phi)
        return mean, squared_norms(self._V)

    def draw(self, normals: FloatArray) -> FloatArray:
        return np.array([joint_draws(V @ V.T, z) for V, z in zip(self._V, normals, strict=True)])

    def log_det(self) -> FloatArray:
        return self._regression.log_det()

    def prior_of(self, agent: int) -> Prior:
        return self._priors[agent]

    def inboxes(self, agent: int) -> list[Samples]:
        """Returns the samples that reached a member in each round."""
        return [samples[listeners == agent] for listeners, samples in self._arrivals]

    def _learn(self, listeners: IndexArray, samples: Samples) -> None:
        psi, _ = self._of_arm(samples.x)
        Z = self._Z[self._pairs.searchsorted(self._pair(listeners, samples.sender))]
        rows = np.column_stack([all_products(Z, psi), samples.y]) / np.sqrt(self._model.ridge)
        stacked = stack_rows(self.members.searchsorted(listeners), rows, len(self.members))
        self._regression.add(stacked[:, :, :-1], stacked[:, :, -1])

    def _pair(self, listeners: IndexArray | int, senders: IndexArray) -> IndexArray:
        return listeners * len(self._model.briefing.agents) + senders


def stack_rows(owners: IndexArray, rows: FloatArray, count: int) -> FloatArray:
    """Deals rows (n, p) out to `count` owners, and fills up with zeros: (count, the most, p)."""
    order = np.argsort(owners, kind="stable")
    owners = owners[order]
    position = np.arange(len(owners)) - owners.searchsorted(owners)
    stacked = np.zeros((count, position.max(initial=0) + 1, rows.shape[1]))
    stacked[owners, position] = rows[order]
    return stacked
