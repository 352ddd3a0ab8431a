"""A site's step of the induced method against its formula, object by object."""

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import rel_entr, softmax, xlogy

from s2cfcm_common.kernels.tiles import Tiles
from s2cfcm_common.protocol.messages import Clusters, InducedRound
from s2cfcm_site.rounds import induced


def test_memberships_minimise_the_objective_and_the_reply_adds_it_up():
    rng = np.random.default_rng(0)
    x, labels, beta = rng.normal(size=(12, 2)), np.array([0, 2, *[-1] * 10]), np.array([0.3, 0.7])
    own, *peers = rng.normal(size=(3, 3, 2))
    request = InducedRound(Clusters(("a", "b", "c"), np.arange(3)), own, np.array(peers), beta, 2.0, 0.1, 1.5)

    def terms(n, u):
        target = np.where(np.arange(3) == labels[n], 0.9, 0.05)
        closeness = 1 / ((x[n] - np.array(peers)) ** 2).sum(2)
        disagreement = rel_entr(target if labels[n] >= 0 else u, closeness / closeness.sum(1, keepdims=True)).sum(1)
        fit = u @ ((x[n] - own) ** 2).sum(1) + 1.5 * xlogy(u, u).sum()
        return np.array([fit, 2 * (labels[n] >= 0) * rel_entr(u, target).sum(), *disagreement])

    found = induced.memberships(Tiles.of(x), labels, request)
    for n in range(12):
        best = minimize(lambda logits, n=n: terms(n, softmax(logits)) @ [1, 1, *beta], np.zeros(3), tol=1e-10)
        np.testing.assert_allclose(found[n], softmax(best.x), atol=1e-4)
    reply = induced.reply(Tiles.of(x), labels, request, 0)
    expected = np.mean([terms(n, u) for n, u in enumerate(found)], axis=0)
    assert [reply.unsupervised, reply.label_cost, *reply.disagreement] == pytest.approx(expected)
    np.testing.assert_allclose(reply.prototypes.centres, found.T @ x / found.sum(0)[:, None])
