"""The rounds against the objective written out object by object, and each update against nudges to its result."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import rel_entr, softmax, xlogy

from federations import blobs, tapped
from s2cfcm_common.protocol.messages import ColumnsFinish
from s2cfcm_coordinator.collaboration import Collaboration
from s2cfcm_site.rounds.columns import keyed_hashes


@pytest.fixture(autouse=True, scope="module")
def one_turn_a_round():
    """So that each block's update can be set against the values that it saw."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Collaboration, "moved_from", lambda *_: False)
        yield


def cost(x, centres, precision):
    offsets = x[:, None] - centres
    return (np.einsum("ncf,fg,ncg->nc", offsets, precision, offsets) - np.linalg.slogdet(precision)[1]) / 2


def total(collaboration, beta, fit, regulariser):
    own, selectivity = collaboration.own, collaboration.selectivity
    mixing = np.diag(own) + (1 - own)[:, None] * beta
    entropy = (1 - own) * rel_entr(beta, collaboration.graph.dense(collaboration.prior)).sum(1) / selectivity
    return collaboration.size @ ((mixing * (fit - collaboration.baseline)).sum(1) + entropy + regulariser)


def collaborating(run):
    """The states before and after the second round of the collaborate stage."""
    places = [
        k for k, state in enumerate(run.states) if state.history and state.history[-1].step.stage == "collaborate"
    ]
    return run.states[places[0]], run.states[places[1]]


def nudged(rng, name, value, metric="mahalanobis"):
    noise = rng.normal(size=np.shape(value)) * 0.01
    if name == "centres":
        return value + noise
    if name == "precision":
        identity = np.eye(value.shape[-1])
        forms = {
            "mahalanobis": noise + noise.mT,
            "diagonal": noise * identity,
            "euclidean": noise[..., :1, :1] * identity,
        }
        return value + forms[metric]
    moved = value * np.exp(noise)  # rows that sum to 1
    return moved / moved.sum(-1, keepdims=True)


@given(st.integers(0, 99), st.sampled_from(["mahalanobis", "diagonal", "euclidean"]), st.sampled_from([0.6, 1.0]))
def test_rows(seed, metric, fuzziness):
    federation, rng = blobs(sizes=(50, 70, 40), features=3, apart=2.5, seed=seed), np.random.default_rng(seed)
    federation.tables[0] += 0.8  # sites that differ learn their own shares
    model = {"min_support": 0, "supervision": 2, "metric": metric, "fuzziness": fuzziness, "max_influence": 99}
    run = tapped(federation, model=model | {"label_noise": 0.05, "prototypes": 1}, tolerance=1e-12, max_rounds=4)
    before, after = collaborating(run)
    old, new, collaboration = before.phase.courses[0].fit, after.phase.courses[0].fit, after.phase.collaboration
    design, xs = new.design, [result.tiles.rows(np.arange(result.table.rows)) for result in run.results]
    weights = [(1 + 2 * (y >= 0)) / (1 + 2 * (y >= 0)).sum() for y in federation.labels]
    pulls = [
        2 / 3 * (y >= 0)[:, None] * np.log(np.where(y[:, None] == np.arange(3), 0.95, 0.025)) for y in federation.labels
    ]

    def objective(memberships, centres, precision, shares, beta):
        fit = np.zeros((3, 3))
        for i, j in np.ndindex(3, 3):
            u = memberships[j]
            each = u * cost(xs[j], centres[i], precision[i]) + fuzziness * (xlogy(u, u / shares[j]) - u * pulls[j])
            fit[i, j] = weights[j] @ each.sum(1) - fuzziness * np.log(shares[j]).sum() / len(u)
        shrinkage, moved = design.shrinkage + 3 / 160, centres - design.start
        regulariser = shrinkage / 2 * (design.anchor * np.trace(precision, 0, 1, 2) - np.linalg.slogdet(precision)[1])
        return total(
            collaboration,
            beta,
            fit,
            regulariser + design.tie / 160 / 2 * np.einsum("icf,ifg,icg->i", moved, precision, moved),
        )

    state = {
        "memberships": None,
        "centres": old.centres,
        "precision": old.precision,
        "shares": np.exp(old.log_shares),
        "beta": before.phase.collaboration.beta.reshape(3, 3),
    }
    updates = [
        {
            "memberships": [
                softmax(x @ a[:, :-1].T + a[:, -1] + pull, 1) for x, a, pull in zip(xs, new.asked, pulls, strict=True)
            ]
        },
        {"centres": new.centres, "precision": new.precision, "shares": np.exp(new.log_shares)},
        {"beta": collaboration.beta.reshape(3, 3)},
    ]
    for update in updates:
        state |= update
        best = objective(**state)
        for name, value in [*update.items()] * 3:
            other = [nudged(rng, name, u) for u in value] if name == "memberships" else nudged(rng, name, value, metric)
            assert objective(**state | {name: other}) > best - 1e-12, name
    assert after.history[-1].step.objective == pytest.approx(best, abs=1e-10)


@given(st.integers(0, 99))
def test_columns(seed):
    federation, rng = blobs("columns", [90] * 3, features=4, apart=2, seed=seed), np.random.default_rng(seed)
    federation.labels[0][:90:5] = federation.truths[0][:90:5]  # so that every class has labels
    model = {"supervision": 3, "label_noise": 0.05, "max_influence": 99, "shrinkage": 0.1, "selectivity": 1}
    run = tapped(federation, model=model, tolerance=1e-12, max_rounds=4)
    before, after = collaborating(run)
    old, new = before.phase.agreement, after.phase.agreement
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
    requests = before.phase.requests(None)
    for k, (site, request) in enumerate(zip(run.link.sites, requests, strict=True)):
        site.answer(99, ColumnsFinish(new.problem.clusters, request, old.shares[k]))
    models = [premises.result.model for premises in run.premises]
    state = {
        "u": old.partitions(np.eye(3)).astype(float),
        "shares": old.shares,
        "beta": old.collaboration.beta.reshape(3, 3),
    }
    state |= {"centres": np.array([m.centres for m in models]), "precision": np.array([m.precision for m in models])}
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
    assert after.history[-1].step.objective == pytest.approx(objective(**state), abs=0.005)
