from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import multivariate_normal

from baselines.fitted import trust
from baselines.fitted.fit import Fit
from baselines.gp.similarity.peers import Peers
from tests.baselines.drawn import TOLD, TWO_GROUPS, covariance, drawn, prior_of


def judged(rows):
    return trust.judge(Fit(rows, TOLD), 1e-3, np.ones(8))


@pytest.mark.parametrize(
    ("lie", "belief"),
    [
        (lambda rows: rows.y, 1),
        (lambda rows: -rows.y, -1),
        (lambda rows: rows.y + 3 * rows.x[:, 0], 0),
        (lambda rows: np.where(rows.round < 10, rows.y, -rows.y), 0),
        (lambda rows: np.random.default_rng(0).standard_normal(len(rows)), 0),
    ],
    ids=["honest", "flip", "lure", "sleeper", "noise"],
)
def test_a_liar_in_each_group_is_found(lie, belief):
    rows = drawn(TOLD)
    verdict = judged(replace(rows, y=np.where(np.isin(rows.sender, [1, 6]), lie(rows), rows.y)))
    assert verdict.signs.tolist() == [1, belief, 1, 1, 1, 1, belief, 1]
    believed = verdict.signs[rows.sender] != 0
    assert_allclose(verdict.samples.y, rows.y[believed])


def test_an_agent_among_liars_alone_learns_how_they_relate_to_it():
    rows, signs = drawn(TOLD), np.array([1, -1, -1, -1, 1, 1, 1, 1])
    beliefs = judged(replace(rows, y=rows.y * signs[rows.sender])).signs
    assert_allclose(trust.agreement(beliefs) * TWO_GROUPS, np.outer(signs, signs) * TWO_GROUPS)


def test_a_prior_that_fits_everybody_badly_condemns_nobody():
    assert (judged(drawn(replace(TOLD, noise_variance=0.5))).signs == 1).all()


def test_a_doubtful_senders_belief_is_its_posterior_mean_sign():
    told, doubt = prior_of(TWO_GROUPS[:3, :3], 0.5), 0.3
    rows = replace(drawn(told, rounds=1), x=np.zeros((3, 3)), y=np.array([1.0, 1.1, 0.9]))
    G = covariance(told, rows)
    apart = G * trust.agreement(np.array([1, 1, 0]))
    honest, mirrored, unrelated = (
        weight * multivariate_normal(cov=C).pdf(rows.y * [1, 1, sign])
        for weight, C, sign in [(1 - doubt, G, 1), (doubt / 2, G, -1), (doubt / 2, apart, 1)]
    )
    belief = trust.judge(Fit(rows, told), doubt, np.ones(3)).signs[2]
    assert_allclose(belief, (honest - mirrored) / (honest + mirrored + unrelated))


def test_the_graph_is_believed_only_where_the_rewards_bear_it_out():
    def graph(us, vs):
        return 0.95 ** np.abs(us[:, None] - vs)

    first, senders = replace(TOLD, similarity=np.eye(8)), np.arange(8)
    for truth in graph(senders, senders), TWO_GROUPS:
        samples = drawn(replace(TOLD, similarity=truth))
        found = Peers(graph)(samples, first).similarity
        # Between groups, the estimate may be moved half way to 1.
        assert np.abs(found - truth)[truth > 0].mean() < 0.03 and (found[truth == 0] < 0.55).all()


def test_agents_are_taken_to_be_alike_until_the_rewards_say_otherwise():
    found = Peers(lambda us, vs: np.eye(8))(drawn(prior_of(np.ones((8, 8))), rounds=2), TOLD)
    assert found.similarity.min() > 0.55


def test_not_every_sender_is_set_aside_and_a_noisy_one_is_left_to_the_noise():
    rows = drawn(TOLD.replace(similarity=np.eye(8), noise_variance=1e-4))
    assert len(judged(rows).samples)
    rows = drawn(TOLD.replace(noise_variance=[0.04] * 7 + [4.0]))
    assert judged(rows).signs[7] == 0
    assert (trust.judge(Fit(rows, TOLD), 1e-3, np.ones(8), fits_noise=True).signs == 1).all()
