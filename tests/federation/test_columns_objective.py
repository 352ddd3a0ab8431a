"""J in the columns layout, against a twin that follows docs/explanation/objective.md object by object."""

import math

import numpy as np
import pytest
from scipy.special import logsumexp, xlogy
from scipy.stats import multivariate_normal

from federations import blobs
from s2cfcm import S2CFCM
from s2cfcm_site.columns import fitting, keys

OBJECTS, CLASSES, SITES = 60, 3, 3
ALPHA, LAMBDA, EPSILON, NU, DELTA, KAPPA, DECOYS = 2.0, 0.7, 0.05, 0.1, 1.5, 0.4, 3 * np.array([0.1, 0.5, 0.9])


@pytest.fixture
def rounds(monkeypatch):
    """For each round and site: its rows and labels, and the memberships before and after."""
    seen, e_step = [], fitting.SiteMixture.e_step

    def watched(mixture, log_odds):
        before = mixture.memberships[0]
        costs = e_step(mixture, log_odds)
        seen.append((mixture.rows, mixture.labels, before, mixture.memberships[0]))
        return costs

    monkeypatch.setattr(fitting.SiteMixture, "e_step", watched)
    monkeypatch.setattr(keys.Keys, "decoys", lambda _, __, count: DECOYS[:count] / 3)
    return seen


def naive_centres(rows, weights, memberships):
    return [np.average(rows, 0, weights * own) for own in memberships.T]


def naive_site(rows, weights, memberships, influence, metric, sphere):
    """Each object's cost d in each cluster, and R."""
    features = rows.shape[1]
    centres, strength = naive_centres(rows, weights, memberships), NU + features / OBJECTS
    scatter = strength * sphere * np.eye(features)
    for row, weight, own in zip(rows, weights, memberships, strict=True):
        for centre, membership in zip(centres, own, strict=True):
            scatter += influence * weight * membership * np.outer(row - centre, row - centre)
    covariance = scatter / (strength + influence * weights @ memberships.sum(1))
    if metric != "mahalanobis":
        covariance = np.eye(features) * (
            covariance.diagonal() if metric == "diagonal" else covariance.trace() / features
        )
    costs = np.array([[-multivariate_normal.logpdf(row, centre, covariance) for centre in centres] for row in rows])
    ratios = sphere / np.linalg.eigvalsh(covariance)
    return costs - features * math.log(2 * math.pi) / 2, strength * (ratios - 1 - np.log(ratios)).sum() / 2


@pytest.mark.parametrize("metric", ["mahalanobis", "diagonal", "euclidean"])
def test_each_round_has_the_objective_and_memberships_of_the_twin(rounds, metric):
    federation = blobs("columns", [OBJECTS] * SITES, features=2, labelled=0.3)
    model = {"supervision": ALPHA, "fuzziness": LAMBDA, "label_noise": EPSILON, "shrinkage": NU, "metric": metric}
    model |= {"selectivity": DELTA, "self_trust": KAPPA, "max_influence": 9, "prototypes": 1}
    history = S2CFCM("columns", **model).fit(federation.tables, federation.labels).history_
    assert len(history) > 2

    labels = rounds[0][1]
    labelled = labels >= 0
    total = OBJECTS + ALPHA * labelled.sum()
    weights = (1 + ALPHA * labelled) / total
    desired = np.where(labels[:, None] == np.arange(CLASSES), 1 - EPSILON, EPSILON / (CLASSES - 1))
    pulls = ALPHA / (1 + ALPHA) * labelled[:, None] * np.log(desired)
    smoothing = (1 + (1 + ALPHA) * DECOYS) / total
    spheres = []
    for rows, _, first, _ in rounds[:SITES]:
        squares = [[((row - centre) ** 2).mean() for centre in naive_centres(rows, weights, first)] for row in rows]
        spheres.append(np.min(squares, 1).mean() + 1e-4)

    mixing, others = np.full((SITES, SITES), 1 / SITES), 1 - np.eye(SITES)
    for number, entry in enumerate(history[:4]):
        sites = rounds[number * SITES :][:SITES]
        _, _, before, after = sites[0]
        influences = mixing.sum(0)
        costs, penalties = zip(
            *(naive_site(sites[k][0], weights, before, influences[k], metric, spheres[k]) for k in range(SITES)),
            strict=True,
        )
        shares = weights @ before + smoothing
        shares /= shares.sum()
        logs = np.log(shares) + pulls - np.tensordot(influences / SITES, costs, 1) / LAMBDA
        np.testing.assert_allclose(after, np.exp(logs - logsumexp(logs, 1, keepdims=True)), atol=5e-3)

        partition = weights @ (xlogy(after, after / shares) - after * pulls).sum(1) - smoothing @ np.log(shares)
        fits = np.array([weights @ (after * own).sum(1) for own in costs]) + LAMBDA * partition
        divergence = 0
        if number < 2:  # the first round of each stage
            baselines = np.array([-weights @ logsumexp(-own, 1) for own in costs])
        if number:
            beta = others * np.exp(DELTA * (baselines - fits))
            beta /= beta.sum(1, keepdims=True)
            mixing = KAPPA * np.eye(SITES) + (1 - KAPPA) * beta
            divergence = (1 - KAPPA) / DELTA * xlogy(beta, beta * (SITES - 1)).sum(1)
        objective = np.mean(mixing @ (fits - baselines) + divergence + penalties)
        assert entry["objective"] == pytest.approx(objective, abs=1e-8)
