"""A site's step of the induced method against its formula, object by object."""

from types import SimpleNamespace

import numpy as np
from scipy.optimize import minimize
from scipy.special import rel_entr, softmax, xlogy

from s2cfcm_common.kernels.tiles import Tiles
from s2cfcm_common.queries.fitting import InducedStep
from s2cfcm_site.answers import induced


def test_memberships_minimise_the_objective_and_the_reply_adds_it_up():
    rng = np.random.default_rng(0)
    x, labels, beta = rng.uniform(-1, 1, (12, 2)), np.array([0, 2, *[-1] * 10]), np.array([0.3, 0.7])
    own, *peers = rng.uniform(-1, 1, (3, 3, 2))  # so near that nothing is clipped
    request = InducedStep(own, np.array(peers), beta, 2.0, 0.1, 1.5)

    def terms(n, u):
        target = np.where(np.arange(3) == labels[n], 0.9, 0.05)
        closeness = 1 / ((x[n] - np.array(peers)) ** 2).sum(2)
        disagreement = rel_entr(target if labels[n] >= 0 else u, closeness / closeness.sum(1, keepdims=True)).sum(1)
        fit = u @ ((x[n] - own) ** 2).sum(1) + 1.5 * xlogy(u, u).sum()
        return np.array([fit, 2 * (labels[n] >= 0) * rel_entr(u, target).sum(), *disagreement])

    def best(n):
        return softmax(minimize(lambda logits: terms(n, softmax(logits)) @ [1, 1, *beta], np.zeros(3), tol=1e-10).x)

    u = np.array([best(n) for n in range(12)])
    workspace = SimpleNamespace(points=lambda _: SimpleNamespace(all=Tiles.of(x).labelled(labels)))
    reply = induced.step(workspace, request, ("a", "b", "c"))
    expected = np.sum([terms(n, own) for n, own in enumerate(u)], axis=0)
    np.testing.assert_allclose(
        [reply["cost"], 2 * reply["label_cost"], *reply["site_disagreement"]], expected, atol=1e-4
    )
    np.testing.assert_allclose(reply["site_weight"], u.sum(0), atol=1e-4)
    np.testing.assert_allclose(reply["site_first"], u.T @ x - u.sum(0)[:, None] * own, atol=1e-4)
