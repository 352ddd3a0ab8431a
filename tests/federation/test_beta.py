"""β: its constraints, its optimality, and the settings that shape it."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.special import rel_entr

from federations import blobs, graph_of
from s2cfcm import S2CFCM, InputError
from s2cfcm_coordinator.collaboration import capped_softmax


@given(st.integers(0, 10**6), st.integers(2, 7), st.floats(1, 4), st.sampled_from([0.1, 3, 1e4]))
def test_the_update_keeps_the_constraints_and_no_solver_does_better(seed, sites, cap, sharpness):
    rng = np.random.default_rng(seed)
    prior = rng.uniform(0.1, 1, (sites, sites)) * (1 - np.eye(sites))
    prior /= prior.sum(1, keepdims=True)
    cost = rng.normal(size=(sites, sites)) * sharpness
    graph = graph_of(sites)
    beta = graph.dense(capped_softmax(graph, -cost.ravel(), prior.ravel(), cap))

    np.testing.assert_allclose(beta.sum(1), 1)
    assert not np.diag(beta).any()
    assert ((beta >= 0) & (beta <= cap * prior + 1e-15)).all()

    def objective(row):
        return (row @ cost[0, 1:] + rel_entr(row, prior[0, 1:]).sum()) / max(1, sharpness)

    bounds, whole = [(1e-12, cap * p) for p in prior[0, 1:]], {"type": "eq", "fun": lambda row: row.sum() - 1}
    rival = minimize(objective, prior[0, 1:], bounds=bounds, constraints=whole, tol=1e-12)
    assert objective(beta[0, 1:]) <= rival.fun + 1e-6


def fit(federation, **parameters):
    return S2CFCM(federation.layout, **parameters).fit(federation.tables, federation.labels)


@pytest.mark.parametrize("sites", [4, 6])
def test_a_scrambled_site_loses_its_influence(sites):
    federation = blobs(sizes=[120] * sites, features=8)
    federation.tables = [table * np.arange(1, 9) + 3 * np.arange(8) for table in federation.tables]
    federation.tables[0] = np.roll(federation.tables[0], 3, axis=1)
    fitted = fit(federation)
    assert fitted.beta_[1:, 0].max() < 0.03
    assert [standing["suspect"] for standing in fitted.summary_["standings"]] == [True] + [False] * (sites - 1)
    assert federation.accuracy(fitted.labels_, range(1, sites)) > 0.93


def test_a_site_with_wrong_labels_loses_its_influence():
    federation = blobs(sizes=[100] * 5)
    federation.labels[0] = np.where(federation.labels[0] >= 0, (federation.labels[0] + 1) % 3, -1)
    fitted = fit(federation)
    assert fitted.beta_[1:, 0].max() < 0.03
    assert federation.accuracy(fitted.labels_, range(1, 5)) > 0.93


def test_a_misjoined_site_loses_its_influence():
    federation = blobs("columns", [400] * 4, apart=6)
    federation.tables[3] = np.random.default_rng(0).permutation(federation.tables[3])
    fitted = fit(federation)
    assert fitted.beta_[:3, 3].max() < 0.1
    assert federation.accuracy(fitted.labels_, [0]) > 0.97


def test_no_selectivity_keeps_beta_at_its_prior():
    fitted = fit(blobs(sizes=(100, 100, 200), labelled=0), n_clusters=3, selectivity=0)
    np.testing.assert_allclose(fitted.beta_, [[0, 1 / 3, 2 / 3], [1 / 3, 0, 2 / 3], [0.5, 0.5, 0]])
    assert all(entry["terms"]["beta_entropy"] == 0 for entry in fitted.history_)


@pytest.mark.parametrize("layout", ["rows", "columns"])
@pytest.mark.parametrize(
    "peers",
    [
        {"site0": ["site1"], "site1": {"site0": 2, "site2": 0}},
        [[0, 1, 0], [5, 0, 0], [1, 1, 0]],
    ],
)
def test_peers_cut_links(layout, peers):
    beta = fit(blobs(layout), peers=peers).beta_
    np.testing.assert_allclose(beta[:2], [[0, 1, 0], [1, 0, 0]])
    assert beta[2, :2].min() > 0


def test_an_unknown_peer_is_named():
    with pytest.raises(InputError, match="no site is named 'nowhere'"):
        fit(blobs(), peers={"site0": ["nowhere"]})


@pytest.mark.parametrize("layout", ["rows", "columns"])
def test_one_site_and_two(layout):
    one, two = fit(blobs(layout, [150], apart=4)), fit(blobs(layout, [150, 150], apart=4))
    assert one.beta_.tolist() == [[0]]
    assert "collaborate" not in {entry["stage"] for entry in one.history_}
    assert two.beta_.tolist() == [[0, 1], [1, 0]]
    assert any("judges nothing" in note for note in two.summary_["notes"])


def test_a_site_that_would_take_clusters_for_itself_is_named():
    def named():
        notes = fit(federation, n_clusters=3).summary_["notes"]
        return [note.split(":")[0] for note in notes if "of their own" in note or "set it aside" in note]

    federation = blobs(sizes=[120] * 4, features=8, labelled=0)
    assert named() == []
    federation.tables[1] += 40
    assert named() == ["site1"]


def test_a_site_that_writes_zero_for_not_measured_is_named():
    federation = blobs(sizes=[60] * 3)
    federation.tables = [table + 20 for table in federation.tables]
    federation.tables[2][:, 1:3] = 0
    notes = [note for note in fit(federation).summary_["notes"] if "Always 0," in note]
    assert [note.split(":")[0] for note in notes] == ["site2"]


def test_zero_is_a_true_value_if_the_other_sites_hold_zeros_too():
    federation, rng = blobs(sizes=[200] * 3), np.random.default_rng(0)
    doses = rng.normal(50, 5, (3, 200)) * (rng.random((3, 200)) < [[0.6], [0.6], [0]])
    federation.tables = [np.column_stack(own) for own in zip(doses, federation.tables, strict=True)]
    summary = fit(federation, noise=0).summary_
    assert not any("Always 0," in note for note in summary["notes"])
    overall = summary["table1"][0]
    assert (overall["missing"], overall["mean"]) == (0, pytest.approx(doses.mean(), rel=1e-3))


def test_abstaining_is_not_disagreeing():
    federation = blobs("columns", [600] * 4, apart=7)
    ids = [np.arange(600)] * 3 + [np.arange(400)]
    tables = [table[own] for table, own in zip(federation.tables, ids, strict=True)]
    whole = fit(federation).beta_[:3, 3].mean()
    part = S2CFCM("columns").fit(tables, [federation.labels[0], None, None, None], ids=ids).beta_[:3, 3].mean()
    assert part == pytest.approx(whole, abs=0.1)
