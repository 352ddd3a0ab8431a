"""Federations at the edge of what can be clustered end with sound memberships, or with a plain refusal."""

import json

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from federations import blobs
from s2cfcm import S2CFCM, InputError, SemiSupervisedFCM

each_noise = pytest.mark.parametrize("noise", [0, 1])
with_and_without_labels = pytest.mark.parametrize("labelled", [0, 0.3])
pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def fit(federation, **parameters):
    fitted = S2CFCM(**parameters).fit(federation.tables, federation.labels)
    json.dumps(fitted.summary_, allow_nan=False)
    for table, memberships in zip(federation.tables, fitted.memberships_, strict=True):
        assert memberships.shape == (len(table), fitted.summary_["clusters"])
        np.testing.assert_allclose(memberships.sum(1), 1)
        np.testing.assert_allclose(fitted.predict_proba(table).sum(1), 1)
    return fitted


@each_noise
@with_and_without_labels
@pytest.mark.parametrize("method", ["joint", "induced"])
def test_tiny_sites_learn_from_a_large_one(noise, labelled, method):
    federation = blobs(sizes=(150, 1, 2, 3, 5), labelled=labelled, apart=8)
    fitted = fit(federation, n_clusters=3, noise=noise, method=method)
    assert adjusted_rand_score(np.concatenate(federation.truths), np.concatenate(fitted.labels_)) > 0.95


@each_noise
@with_and_without_labels
def test_many_tiny_sites_add_up(noise, labelled):
    federation = blobs(sizes=[4] * 30, labelled=labelled, apart=8)
    fitted = fit(federation, noise=noise)
    assert adjusted_rand_score(np.concatenate(federation.truths), np.concatenate(fitted.labels_)) > 0.95


def test_sites_that_all_have_too_few_objects_are_refused():
    with pytest.raises(InputError, match=r"model\.min_support"):
        fit(blobs(sizes=[2] * 4))


@each_noise
@pytest.mark.parametrize("cell", [0.0, 7.5, 1e9, "same"])
def test_constant_tables_are_one_cluster(noise, cell):
    federation = blobs(labelled=0)
    federation.tables = [np.full(table.shape, cell) for table in federation.tables]
    assert fit(federation, noise=noise).summary_["clusters"] == 1


@each_noise
def test_constant_tables_with_labels_give_the_shares_of_the_classes(noise):
    federation = blobs(labelled=0.5)
    federation.tables = [np.ones_like(table) for table in federation.tables]
    np.testing.assert_allclose(fit(federation, noise=noise).predict_proba(np.ones((1, 5))), 1 / 3, atol=0.15)


@pytest.mark.parametrize("labels", [None, ["only"]])
def test_one_object_is_one_cluster(labels):
    fitted = SemiSupervisedFCM().fit([[1.0, 2.0]], labels)
    assert fitted.memberships_.tolist() == [[1]]
    np.testing.assert_allclose(fitted.cluster_centers_, [[1, 2]])


@each_noise
@with_and_without_labels
@pytest.mark.parametrize("sites", [[0], [1, 2], [0, 1, 2]])
def test_a_column_with_no_values_does_no_harm(noise, labelled, sites):
    federation = blobs(features=8, labelled=labelled, apart=9)
    for site in sites:
        federation.tables[site][:, 1] = np.nan
    fitted = fit(federation, noise=noise)
    assert adjusted_rand_score(np.concatenate(federation.truths), np.concatenate(fitted.labels_)) > 0.95
    assert "'x1'" in " ".join(fitted.summary_["notes"])


@with_and_without_labels
def test_a_site_with_no_values_at_all_harms_no_other(labelled):
    federation = blobs(labelled=labelled, apart=8)
    federation.tables[2][:] = np.nan
    fitted = fit(federation, n_clusters=3)
    assert adjusted_rand_score(np.concatenate(federation.truths[:2]), np.concatenate(fitted.labels_[:2])) > 0.95


@with_and_without_labels
@pytest.mark.parametrize("features", [100, 600])
def test_more_features_than_objects(labelled, features):
    federation = blobs(sizes=[30] * 3, features=features, labelled=labelled, apart=features**0.5)
    fitted = fit(federation, n_clusters=3)
    assert adjusted_rand_score(np.concatenate(federation.truths), np.concatenate(fitted.labels_)) > 0.9


@with_and_without_labels
def test_one_feature(labelled):
    federation = blobs(features=1, labelled=labelled)
    federation.tables = [
        table + 9 * truth[:, None] for table, truth in zip(federation.tables, federation.truths, strict=True)
    ]
    fitted = fit(federation)
    assert adjusted_rand_score(np.concatenate(federation.truths), np.concatenate(fitted.labels_)) > 0.95


@pytest.mark.parametrize("clusters", ["auto", 3])
@pytest.mark.parametrize("named", range(3))
def test_one_labelled_class_names_its_cluster(clusters, named):
    federation = blobs(labelled=0.3, apart=8)
    federation.labels = [np.where(labels == named, named, -1) for labels in federation.labels]
    fitted = fit(federation, n_clusters=clusters)
    assert fitted.summary_["cluster_classes"] == [str(named), None, None]
    truth = np.concatenate(federation.truths)
    np.testing.assert_array_equal(np.concatenate(fitted.labels_), np.where(truth == named, named, -1))


@pytest.mark.parametrize("clusters", ["auto", 5])
def test_each_group_beyond_the_classes_gets_its_own_cluster(clusters):
    federation = blobs(sizes=[400] * 3, classes=5, apart=12)
    federation.labels = [np.where(labels < 2, labels, -1) for labels in federation.labels]
    fitted = fit(federation, n_clusters=clusters)
    assert fitted.summary_["cluster_classes"] == ["0", "1", None, None, None]
    assert adjusted_rand_score(np.concatenate(federation.truths), np.vstack(fitted.memberships_).argmax(1)) > 0.99


def test_a_spare_cluster_with_no_group_to_hold_takes_no_labelled_object():
    federation = blobs(sizes=[150] * 3, labelled=0.2, apart=6)
    fitted = fit(federation, n_clusters=4)
    assert fitted.summary_["cluster_classes"] == ["0", "1", "2", None]
    for found, labels in zip(fitted.labels_, federation.labels, strict=True):
        np.testing.assert_array_equal(found[labels >= 0], labels[labels >= 0])


def test_fewer_clusters_than_classes_are_refused():
    with pytest.raises(InputError, match="labels name 3 classes"):
        fit(blobs(), n_clusters=2)


def test_a_class_too_rare_at_each_site_is_named_if_the_federation_holds_enough():
    federation = blobs(sizes=[60] * 4, labelled=0, apart=8)
    for labels, truth in zip(federation.labels, federation.truths, strict=True):
        labels[np.flatnonzero(truth == 0)[:6]] = 0
        labels[np.flatnonzero(truth == 1)[:6]] = 1
        labels[np.flatnonzero(truth == 2)[:2]] = 2
    fitted = fit(federation)
    assert fitted.classes_.tolist() == [0, 1, 2]
    assert federation.accuracy(fitted.labels_) > 0.98


@with_and_without_labels
def test_with_no_site_named_the_federations_model_favours_none(labelled):
    federation = blobs(sizes=[300] * 3, classes=2, labelled=labelled, apart=4)
    kept = (federation.truths[0] == 0) | (np.arange(300) % 10 == 0)
    federation.tables[0], federation.labels[0] = federation.tables[0][kept], federation.labels[0][kept]
    fitted, nothing = fit(federation, n_clusters=2), [[np.nan] * 5]
    assert fitted.predict_proba(nothing, site=0).max() > 0.8 > 0.7 > fitted.predict_proba(nothing).max()
    assert adjusted_rand_score(federation.truths[1], fitted.predict(federation.tables[1])) > 0.9
