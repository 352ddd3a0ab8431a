"""The columns layout against its objective written out object by object, and each update against nudges."""

from dataclasses import replace

import numpy as np
import pytest
from s2cfcm_coordinator.columns.partitions import Agreement
from scipy.special import logsumexp, rel_entr, softmax, xlogy
from scipy.stats import entropy

from federations import blobs, tapped
from s2cfcm_common.protocol.messages import ColumnsFinish, ColumnsRound
from s2cfcm_coordinator.collaboration import Collaboration
from s2cfcm_site.columns.answers import keyed_hashes


def cost(x, centres, precision):
    offsets = x[:, None] - centres
    return (np.einsum("ncf,fg,ncg->nc", offsets, precision, offsets) - np.linalg.slogdet(precision)[1]) / 2


def total(collaboration, beta, fit, regulariser):
    own, selectivity = collaboration.own, collaboration.selectivity
    mixing = np.diag(own) + (1 - own)[:, None] * beta
    entropy = (1 - own) * rel_entr(beta, collaboration.graph.dense(collaboration.prior)).sum(1) / selectivity
    return collaboration.size @ ((mixing * (fit - collaboration.baseline)).sum(1) + entropy + regulariser)


@pytest.fixture
def agreements(monkeypatch):
    """The coordinator's state after each round of the columns layout.

    Each round takes one turn, so that each block's update can be set against the values that it saw.
    """
    found, reach = [], Agreement.reach

    def kept(*arguments):
        agreement, terms = reach(*arguments)
        found.append(agreement)
        return agreement, terms

    monkeypatch.setattr(Collaboration, "moved_from", lambda *_: False)
    monkeypatch.setattr(Agreement, "reach", kept)
    return found


def nudged(rng, name, value):
    noise = rng.normal(size=np.shape(value)) * 0.01
    return value + (noise + noise.mT if name == "precision" else noise)


@pytest.mark.parametrize("seed", range(8))
def test_columns(agreements, seed):
    federation, rng = blobs("columns", [90] * 3, features=4, apart=2, seed=seed), np.random.default_rng(seed)
    federation.labels[0][:90:5] = federation.truths[0][:90:5]  # so that every class has labels
    model = {"supervision": 3, "label_noise": 0.05, "max_influence": 99, "shrinkage": 0.1, "selectivity": 1}
    run = tapped(federation, model=model, tolerance=1e-12, max_rounds=4)
    old, new = agreements[1:3]  # the first two of the collaborate stage
    order = np.argsort(keyed_hashes([f"id{n}" for n in range(90)], b"secret"))
    xs, y = [result.tiles.rows(order) for result in run.results], federation.labels[0][order]
    weights, fuzziness, shrinkage = (1 + 3 * (y >= 0)) / (1 + 3 * (y >= 0)).sum(), 3**-0.5, 0.1 + 4 / 90
    pull = 3 / 4 * (y >= 0)[:, None] * np.log(np.where(y[:, None] == np.arange(3), 0.95, 0.025))

    def objective(u, centres, precision, shares, beta):
        own = fuzziness * ((xlogy(u, u / shares[:, None]) - u * pull).sum(2) @ weights - np.log(shares).sum(1) / 90)
        fit = np.einsum("n,inc,jnc->ij", weights, u, list(map(cost, xs, centres, precision))) + own[:, None]
        regulariser = (
            shrinkage / 2 * (new.heard.anchor * np.trace(precision, 0, 1, 2) - np.linalg.slogdet(precision)[1])
        )
        return total(new.collaboration, beta, fit, regulariser)

    # Prototypes stay at the sites, so they are read from the model that each would keep.
    requests = [request for _, request, _ in run.link.heard if isinstance(request, ColumnsRound)][6:9]
    for k, (site, request) in enumerate(zip(run.link.sites, requests, strict=True)):
        site.answer(99, ColumnsFinish(new.problem.clusters, request, old.shares[k]))
    models = [premises.result.model for premises in run.premises]
    state = {
        "u": old.partitions(np.eye(3)).astype(float),
        "shares": old.shares,
        "beta": old.collaboration.beta.reshape(3, 3),
    }
    state |= {
        "centres": np.array([m.centres for m in models]),
        "precision": np.array([m.scorer.precision for m in models]),
    }
    best = objective(**state)
    for name in ("centres", "precision") * 3:
        assert objective(**state | {name: nudged(rng, name, state[name])}) > best - 1e-6, name

    # The coordinator minimises J with costs rounded to a byte and clipped, so its J is close to the true one.
    state |= {
        "u": new.partitions(np.eye(3)).astype(float),
        "shares": new.shares,
        "beta": new.collaboration.beta.reshape(3, 3),
    }
    assert objective(**state) < best + 0.002
    assert run.states[-1].history[2].step.objective == pytest.approx(objective(**state), abs=0.005)


def test_the_baseline_counts_a_lacking_object_as_the_sites_average_one(agreements):
    tapped(blobs("columns", [40] * 2, features=6))
    agreement = agreements[-1]
    held = np.arange(40) < [[40], [30]]
    problem = replace(agreement.problem, population=replace(agreement.problem.population, held=held))
    heard, weights = agreement.heard, problem.weights[:30]
    scores = -heard.step[1] * heard.codes[1, :30]
    free_energy = heard.nearest_cost[1] - weights @ logsumexp(scores, axis=1)
    average_entropy = np.average(entropy(softmax(scores, axis=1), axis=1), weights=weights)
    assert heard.baseline(problem)[1] == pytest.approx(free_energy - (1 - weights.sum()) * average_entropy)
