"""Coop-Kernel-UCB (Dubey and Pentland, ICML 2020) as one agent's class: a start for your own.

Its arms are those of the ranked baseline in baselines/kernel_ucb.py, whose agents share their work.
Try it:  coopenv run clusters-v0 --policy examples/coop_kernel_ucb.py:CoopKernelUCB
"""

from typing import Any

import numpy as np

import baselines
import coopenv


class CoopKernelUCB:
    """Agent v."""

    def __init__(
        self, briefing: coopenv.Briefing, v: int, rng: np.random.Generator, beta: float = 1.0
    ) -> None:
        self.briefing, self.rng, self.beta = briefing, rng, beta
        # "Heterogeneity": partition the gamma-th power of the graph into cliques.
        self.clique = next(c for c in baselines.clique_cover(briefing.network) if v in c)
        # "Non-identical rewards": one model of F(x, z), under the kernel K_z(z, z') K_x(x, x').
        # Where the task hides K_z, it is estimated from the kernel mean embeddings of played arms.
        self.posterior = baselines.Posterior(briefing, v)

    def act(self, observation: coopenv.Observation) -> Any:
        """Plays one trial."""
        # The messages <t, u, x, y> that arrive now, v's own among them. Only the clique's count.
        # "Delays": each is used on arrival; in the paper's bound, gamma learners take turns.
        arrived = coopenv.messages(observation)
        self.posterior.add([m for m in arrived if m.sender in self.clique])

        # Optimism in the face of uncertainty, over the decision set D_{v,t}.
        mean, std = self.posterior.predict(observation["arms"])
        arm = baselines.best_arm(mean + self.beta * std, self.rng.random())
        return self.briefing.action(int(arm))


if __name__ == "__main__":
    env = coopenv.make("clusters-v0", max_cycles=30)
    print(coopenv.play(env, coopenv.PerAgent(CoopKernelUCB), seed=0).group_regret)
