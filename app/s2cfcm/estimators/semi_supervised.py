"""The joint objective at one site."""

import warnings
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.metrics import accuracy_score
from sklearn.utils.validation import check_is_fitted, validate_data

from s2cfcm.estimators.joint import class_values, decide, method_of, precision_of
from s2cfcm.simulation.memory import fit_alone
from s2cfcm_common.arrays import Floats
from s2cfcm_common.settings.method import Clusters, Init, Metric
from s2cfcm_site.tables import table_from_data


class SemiSupervisedFCM(ClusterMixin, BaseEstimator):  # type: ignore[misc]
    """Fuzzy clustering of one table, guided by whatever labels it has.

    Features are standardised, text columns become categories, and missing cells are kept. The
    parameters are the settings of the same names; `tol` is `tolerance`.

    Attributes
    ----------
    classes_ : (n_classes,)
    cluster_centers_ : (n_clusters, n_features), in the features' own units; one column a category
    cluster_classes_ : (n_clusters,), each cluster's place in `classes_`, or past it for an unlabelled group
    memberships_ : (n_samples, n_clusters)
    labels_ : (n_samples,), each object's class, or its cluster if there were no labels
    objective_, n_iter_, converged_, history_, summary_
    """

    def __init__(
        self,
        n_clusters: Clusters = "auto",
        *,
        init: Init = "mountain",
        prototypes: int | None = None,
        supervision: float | None = None,
        label_noise: float | None = None,
        fuzziness: float | None = None,
        metric: Metric | None = None,
        shrinkage: float | None = None,
        tol: float = 1e-4,
        max_rounds: int = 200,
        random_state: Any = 0,
    ) -> None:
        self.n_clusters, self.supervision, self.label_noise = n_clusters, supervision, label_noise
        self.init, self.prototypes = init, prototypes
        self.fuzziness, self.metric, self.shrinkage = fuzziness, metric, shrinkage
        self.tol, self.max_rounds, self.random_state = tol, max_rounds, random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """`y` is −1, None or NaN where an object is unlabelled."""
        table = table_from_data(X, y)
        validate_data(self, X, skip_check_array=True)
        method, classes = method_of(self, [table]), len(table.labels.levels) if table.labels else 0
        if method.clusters != "auto" and method.clusters < classes:  # scikit-learn's tools set it regardless of y
            warnings.warn(
                f"n_clusters={method.clusters} is too few for {classes} classes; each gets one.", stacklevel=2
            )
            method = method.model_copy(update={"clusters": classes})
        fitted = fit_alone(method, table)
        self.model_, self.memberships_ = fitted.sites[0].model, fitted.sites[0].memberships
        self.classes_, self.cluster_classes_ = (
            class_values(self.model_, [table], [y]),
            self.model_.clusters.classes,
        )
        self.cluster_centers_ = self.model_.centres_in_own_units().astype(self.memberships_.dtype)
        self.labels_ = decide(self.model_, self.classes_, self.memberships_)
        self.summary_, self.history_ = fitted.summary, fitted.summary["history"]
        self.objective_, self.n_iter_ = self.history_[-1]["objective"], len(self.history_)
        self.converged_ = fitted.summary["converged"]
        return self

    def fit_predict(self, X: Any, y: Any = None) -> NDArray[Any]:
        return self.fit(X, y).labels_

    def predict_proba(self, X: Any) -> Floats:
        """Memberships of each of `classes_`, then of each group that nobody labelled."""
        memberships = self._place(X)
        return self.model_.class_memberships(memberships)

    def predict(self, X: Any) -> NDArray[Any]:
        """Each object's class (−1 in a group that nobody labelled), or its cluster if there were no labels."""
        memberships = self._place(X)
        return decide(self.model_, self.classes_, memberships)

    def score(self, X: Any, y: Any) -> float:
        """Accuracy on the objects that `y` labels."""
        table = table_from_data(X, y)
        known = table.labels.codes >= 0 if table.labels else np.zeros(table.rows, bool)
        return float(accuracy_score(np.asarray(y)[known].astype(self.classes_.dtype), self.predict(X)[known]))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _place(self, X: Any) -> Floats:
        check_is_fitted(self)
        table = table_from_data(X)
        if not hasattr(X, "columns"):  # a frame's features are matched by name instead
            validate_data(self, X, reset=False, skip_check_array=True)
        return self.model_.place(table, precision_of([table]))
