"""Who hears whom, and J's terms, against hand calculations."""

import numpy as np
import pytest

from federations import blobs
from s2cfcm import S2CFCM
from s2cfcm_common.settings.method import Method
from s2cfcm_coordinator.collaboration import Collaboration
from s2cfcm_coordinator.plan import Plan

SIZES = np.array([0.5, 0.3, 0.2])


def pooled(**model):
    return Collaboration.pooled(Plan(Method(layout="rows", model=model), ("a", "b", "c")), SIZES, 1.0)


def learning(**model):
    return pooled(**model).begin_learning(np.zeros(3))


def beside_a_scrambled_site(seed=0, **model):
    """It is the first of four, and has no labels by which to be set aside."""
    federation = blobs(sizes=[120] * 4, features=8, seed=seed)
    federation.tables = [table * np.arange(1, 9) + 3 * np.arange(8) for table in federation.tables]
    federation.tables[0] = np.roll(federation.tables[0], 3, axis=1)
    return S2CFCM(n_clusters=3, **model).fit(federation.tables, [None, *federation.labels[1:]])


def test_a_cut_link_has_no_weight_in_a_view():
    collaboration = pooled(peers={"a": ["b"]})
    np.testing.assert_allclose(collaboration.graph.dense(collaboration.mixing), [[5 / 8, 3 / 8, 0], SIZES, SIZES])


def test_a_site_that_trusts_only_itself_hears_nobody():
    collaboration = learning(self_trust=1)
    np.testing.assert_allclose(collaboration.graph.dense(collaboration.mixing), np.eye(3))


def test_named_peers_count_by_their_sizes_and_given_weights_as_they_stand():
    np.testing.assert_allclose(pooled(peers={"a": ["b", "c"]}).prior[:3], [0, 0.6, 0.4])
    np.testing.assert_allclose(pooled(peers={"a": {"b": 1, "c": 3}}).prior[:3], [0, 0.25, 0.75])


def test_a_sites_update_weighs_the_views_by_their_size_and_how_much_they_hear_it():
    collaboration = learning(self_trust=0.4)
    mixing = [[0.5, 0.3, 0.2], [0.6 * 5 / 7, 0.4, 0.6 * 2 / 7], [0.6 * 5 / 8, 0.6 * 3 / 8, 0.4]]
    np.testing.assert_allclose(collaboration.graph.dense(collaboration.mixing), mixing)
    for site, found in enumerate(collaboration.for_sites(np.eye(3))):
        heard = np.array([SIZES[view] * mixing[view][site] for view in range(3)])
        np.testing.assert_allclose(found, heard / heard.sum())


def test_the_terms_split_a_sites_own_fit_from_its_fit_to_others():
    fit = np.where(np.eye(3), 7.0, 10.0).ravel()
    terms = learning(self_trust=0.6).terms(fit, label_cost=np.full(3, 2.0), shrinkage=np.array([2.0, 0, 0]))
    expected = {"unsupervised": 3, "semi_supervised": 1.2, "collaborative": 4, "beta_entropy": 0, "shrinkage": 1}
    assert terms == pytest.approx(expected)


def test_no_peer_weighs_more_than_max_influence_times_its_prior():
    federation = blobs(sizes=[200] * 4, apart=6)
    federation.tables[0] += 0.5 * (federation.truths[0] - 1)[:, None]  # its classes lie a little elsewhere
    free, capped = (
        S2CFCM(selectivity=50, max_influence=cap).fit(federation.tables, federation.labels).beta_ for cap in (9, 1.1)
    )
    assert free[1, 0] < 0.8 / 3
    np.testing.assert_allclose(capped[1], [0.8 / 3, 0, 1.1 / 3, 1.1 / 3])


@pytest.mark.parametrize("seed", range(10))
def test_a_scrambled_site_without_labels_is_suspect(seed):
    fitted = beside_a_scrambled_site(seed)
    assert [standing["suspect"] for standing in fitted.summary_["standings"]] == [True, False, False, False]
