"""What scikit-learn's scorers need of a clusterer that has been fitted with labels."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import ClassifierTags
from sklearn.utils.metaestimators import available_if

from s2cfcm_common.arrays import Floats
from s2cfcm_site.model import SiteModel


def _may_have_classes(estimator: Any) -> bool:
    return not hasattr(estimator, "classes_") or len(estimator.classes_) >= 2


class ClassScoresMixin:
    """For an estimator with `classes_` and `predict_proba`.

    It is a classifier only once fitted: scikit-learn stratifies a classifier's folds, which fails on None and NaN in y.
    """

    classes_: NDArray[Any]
    predict_proba: Any

    @available_if(_may_have_classes)  # type: ignore[untyped-decorator]
    def decision_function(self, X: Any) -> Floats:
        """The logarithm of each class's membership; with two classes, the log odds of the second."""
        memberships = self.predict_proba(X)[:, : len(self.classes_)]
        scores: Floats = np.log(np.maximum(memberships, np.finfo(memberships.dtype).tiny))
        return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()  # type: ignore[misc]
        if len(getattr(self, "classes_", ())):
            tags.estimator_type = "classifier"
            tags.classifier_tags = ClassifierTags()
        return tags


def with_sorted_classes(model: SiteModel, classes: NDArray[Any]) -> tuple[SiteModel, NDArray[Any]]:
    """Return the model and its classes in NumPy's order, with "B" before "a", which scorers assume."""
    order = np.argsort(classes, kind="stable")
    places = np.arange(len(model.class_names))  # groups that nobody labelled stay last
    places[order] = np.arange(len(order))
    names = tuple(model.clusters.class_names[place] for place in order)
    owners = places[model.clusters.classes].astype(model.clusters.classes.dtype)
    return replace(model, clusters=replace(model.clusters, class_names=names, classes=owners)), classes[order]
