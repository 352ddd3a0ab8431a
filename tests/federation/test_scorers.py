"""scikit-learn's scorers on the estimators that give classes."""

import numpy as np
import pytest
from sklearn.base import is_classifier, is_clusterer
from sklearn.metrics import get_scorer
from sklearn.model_selection import GridSearchCV, cross_val_score, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from s2cfcm import S2CFCM, DiscriminantClassifier, SemiSupervisedFCM, ThresholdUnit


def groups(classes):
    places = np.arange(30 * len(classes)) % len(classes)
    return np.random.default_rng(0).normal(size=(len(places), 3)) + 8 * places[:, None], np.array(classes)[places]


@pytest.mark.parametrize("classes", [[0, 1], ["benign", "Malignant"], ["g2", "g10"]])
@pytest.mark.parametrize(
    "estimator",
    [
        SemiSupervisedFCM(),
        make_pipeline(StandardScaler(), SemiSupervisedFCM()),
        DiscriminantClassifier(),
        ThresholdUnit(),
    ],
)
def test_two_separate_classes_have_an_area_of_one(estimator, classes):
    assert cross_val_score(estimator, *groups(classes), scoring="roc_auc", cv=2).tolist() == [1, 1]


def test_a_search_within_a_cross_validation():
    search = GridSearchCV(SemiSupervisedFCM(), {"shrinkage": [1]}, cv=2, scoring="roc_auc")
    assert cross_val_score(search, *groups([0, 1]), scoring="roc_auc", cv=2).tolist() == [1, 1]


@pytest.mark.parametrize(
    ("classes", "best"),
    [
        ([1, 2], {"average_precision": 1, "f1": 1, "neg_brier_score": 0, "neg_log_loss": 0}),
        (["a", "B", "c"], {"roc_auc_ovr": 1, "roc_auc_ovo": 1, "f1_macro": 1, "neg_log_loss": 0}),
    ],
)
def test_other_scorers(classes, best):
    scores = cross_validate(SemiSupervisedFCM(), *groups(classes), scoring=list(best), cv=2, error_score="raise")
    assert {name: scores[f"test_{name}"].mean() for name in best} == pytest.approx(best, abs=0.05)


def test_a_federation_and_a_loaded_model_order_their_classes_alike(tmp_path):
    X, y = groups(["a", "B"])
    federation = S2CFCM().fit([X[:30], X[30:]], [y[:30], y[30:]])
    federation.at_site(0).save(tmp_path / "model.npz")
    assert federation.classes_.tolist() == ["B", "a"]
    np.testing.assert_array_equal(federation.classes_[federation.predict_proba(X).argmax(1)], y)
    clusters = federation.memberships_[0].argmax(1)
    np.testing.assert_array_equal(federation.classes_[federation.cluster_classes_[clusters]], y[:30])
    assert get_scorer("roc_auc")(SemiSupervisedFCM.load(tmp_path / "model.npz"), X, y) == 1


def test_missing_labels_still_cross_validate():
    X, y = groups([0.0, 1.0])
    y[::3] = np.nan
    assert cross_val_score(SemiSupervisedFCM(), X, y, cv=2).tolist() == [1, 1]
    assert is_classifier(SemiSupervisedFCM().fit(X, y))
    assert is_clusterer(SemiSupervisedFCM(2).fit(X))
