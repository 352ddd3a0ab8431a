"""Whose labels and objects are trusted, and what held-out labels say of each site."""

import numpy as np
import pytest

from federations import blobs
from s2cfcm import S2CFCM
from s2cfcm_site.answers.finishing import keeps_own_model


def fit(federation, **parameters):
    return S2CFCM(federation.layout, **parameters).fit(federation.tables, federation.labels)


def standings(fitted, name):
    return [standing[name] for standing in fitted.summary_["standings"]]


def with_wrong_labels(sites, shifts, seed=0):
    federation = blobs(sizes=[100] * sites, classes=4, labelled=0.24, apart=6, seed=seed)
    for labels, shift in zip(federation.labels, shifts, strict=False):
        labels[labels >= 0] = (labels[labels >= 0] + shift) % 4
    return federation


@pytest.mark.parametrize("seed", range(4))
def test_a_site_with_wrong_labels_is_named_and_harms_no_other(seed):
    federation = with_wrong_labels(4, [1], seed)
    fitted = fit(federation)
    assert standings(fitted, "suspect") == [True, False, False, False]
    assert any(note.startswith("site0: Its labels contradict") for note in fitted.summary_["notes"])
    assert fitted.beta_[1:, 0].max() < 0.01
    assert federation.accuracy(fitted.labels_, [1, 2, 3]) > 0.98


def test_a_site_that_was_set_aside_keeps_its_own_model_if_that_is_better():
    federation = with_wrong_labels(4, [1])
    fitted = fit(federation)
    assert standings(fitted, "kept_own_model") == [True, False, False, False]
    assert "site0: Kept its own model" in " ".join(fitted.summary_["notes"])
    assert (fitted.at_site(0).predict(federation.tables[0]) == (federation.truths[0] + 1) % 4).mean() > 0.95


def test_table_1_counts_missing_cells_rightly_beside_a_site_that_kept_its_own_model():
    federation = blobs(sizes=[200] * 4, classes=4, labelled=0.24, apart=6)
    federation.tables[0] = 0.3 * federation.tables[0] + 30  # all in one of the federation's clusters
    federation.tables = [np.column_stack([np.arange(200) % 17.0, table]) for table in federation.tables]
    federation.tables[0][:, 0] = np.nan
    fitted = fit(federation)
    assert standings(fitted, "kept_own_model") == [True, False, False, False]
    assert fitted.summary_["table1"][0]["missing"] == pytest.approx(200, abs=20)
    own_sizes = np.bincount(fitted.labels_[0], minlength=4)
    assert fitted.summary_["sizes"][0] == pytest.approx(own_sizes, abs=8)
    in_first_cluster = fitted.summary_["table1"][1]
    assert in_first_cluster["missing"] == pytest.approx(own_sizes[0], abs=12)


@pytest.mark.parametrize(("sites", "aside"), [(2, [0]), (4, [0, 1]), (5, [2])])
def test_only_a_minority_is_set_aside(sites, aside):
    notes = fit(with_wrong_labels(sites, [1, 2])).summary_["notes"]
    assert sum("set it aside" in note for note in notes) in aside


@pytest.mark.parametrize("labelled", [0, 0.1])
def test_no_sound_site_is_set_aside(labelled):
    for seed in range(6):
        fitted = fit(blobs(sizes=(40, 80, 160, 320), labelled=labelled, seed=seed), n_clusters=3)
        assert not any(standings(fitted, "suspect")), seed


def test_with_no_selectivity_no_site_is_set_aside():
    assert not any(standings(fit(with_wrong_labels(4, [1]), selectivity=0), "suspect"))


@pytest.mark.parametrize("layout", ["rows", "columns"])
def test_held_out_labels_that_are_noise_are_right_by_chance_alone(layout):
    sizes = [60, 60] if layout == "rows" else [200, 200]
    fitted = fit(blobs(layout, sizes, features=60, classes=2, labelled=1, apart=0))
    assert np.mean(standings(fitted, "accuracy_together")) == pytest.approx(0.5, abs=0.15)


@pytest.mark.parametrize("apart", [0.8, 1.5])
def test_held_out_accuracy_is_not_flattered_where_classes_overlap(apart):
    estimates, truths = [], []
    for seed in range(12):
        federation = blobs(sizes=[100] * 3, features=20, classes=2, labelled=0.08, apart=apart, seed=seed)
        fitted = fit(federation)
        estimates += standings(fitted, "accuracy_together")
        truths.append(federation.accuracy(fitted.labels_))
    assert np.mean(estimates) == pytest.approx(np.mean(truths), abs=0.11)  # the labels also chose the design


def test_a_site_in_other_units_is_named_and_still_classifies_its_own_objects():
    federation = blobs(sizes=[200] * 4, features=6, apart=4)
    federation.tables[0] = federation.tables[0] * 40 + 500
    fitted = fit(federation)
    assert any(note.startswith("site0: ") for note in fitted.summary_["notes"])
    assert federation.accuracy(fitted.labels_, [1, 2, 3]) > 0.97
    assert federation.accuracy(fitted.labels_, [0]) > 0.97
    assert (fitted.at_site(0).predict(federation.tables[0]) == federation.truths[0]).mean() > 0.97


@pytest.mark.parametrize(
    ("wins", "losses", "labels", "suspect", "kept"),
    [
        (15, 1, 20, False, True),
        (4, 0, 20, False, False),
        (60, 40, 200, False, False),
        (2, 2, 20, True, True),
        (2, 3, 20, True, False),
        (1, 1, 4, True, False),
        (0, 0, 0, True, False),
    ],
)
def test_a_site_keeps_its_own_model_by_a_sign_test_or_if_suspect_on_a_draw(wins, losses, labels, suspect, kept):
    counts = wins, losses, labels - wins - losses
    alone, together = np.repeat([True, False, True], counts), np.repeat([False, True, True], counts)
    assert keeps_own_model(alone, together, suspect) == kept


def test_held_out_labels_do_not_favour_a_covariance_for_each_class_unless_the_classes_differ_in_spread():
    def own_covariances(stretch, features, seed):
        federation = blobs(sizes=[100] * 3, features=features, classes=2, labelled=0.1, apart=1, seed=seed)
        for table, truth in zip(federation.tables, federation.truths, strict=True):
            table[truth == 1] *= stretch
        return fit(federation).summary_["model"]["metric"].startswith("cluster_")

    assert sum(own_covariances(1, 20, seed) for seed in range(8)) <= 2
    assert sum(own_covariances(3, 6, seed) for seed in range(8)) > 4
