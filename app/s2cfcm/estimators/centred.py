"""What the estimators that end in fuzzy centres share: their input, prediction and scoring."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from s2cfcm.estimators.limits import require_memberships_fit
from s2cfcm_common.arrays import Floats, Integers
from s2cfcm_common.clustering.fcm import FCMModel
from s2cfcm_common.clustering.objects import checked
from s2cfcm_common.errors import InputError
from s2cfcm_common.names import listed
from s2cfcm_site.tables import Coded, table_from_data

_PRECISIONS = (np.float64, np.float32)


def weights_of(sample_weight: ArrayLike | None) -> Floats | None:
    return None if sample_weight is None else np.asarray(sample_weight, np.float64)


class Centred(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, BaseEstimator):  # type: ignore[misc]
    """Fitting sets `_model`, whose centres give new objects their memberships."""

    _model: FCMModel

    def predict_proba(self, X: ArrayLike) -> Floats:
        """(n_samples, n_clusters) memberships. An object on several centres shares itself equally."""
        rows = self._new_rows(X)
        require_memberships_fit(len(rows), self.n_clusters_)
        return self._model.memberships(rows)

    def transform(self, X: ArrayLike) -> Floats:
        """The memberships, as features for a pipeline's next step."""
        return self.predict_proba(X)

    def predict(self, X: ArrayLike) -> Integers:
        """The cluster in which each object has the most membership."""
        rows = self._new_rows(X)
        return self._model.labels(rows)

    def score(self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None) -> float:
        """Minus the objective. It grows with n_clusters and m, so choose those by a validity index."""
        rows, weights = checked(self._new_rows(X), weights_of(sample_weight))
        return -self._model.objective(rows, weights)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _fitting_rows(self, X: ArrayLike) -> Floats:
        """Return the validated rows. Infinities are left for the tools to find, which costs them no pass."""
        if type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype in _PRECISIONS:
            # Nothing to convert, and on a small table the general check costs as much as the fit.
            self.n_features_in_ = X.shape[1]
            self.__dict__.pop("feature_names_in_", None)
            return X
        return self._numbers(X, ensure_all_finite=False)

    def _new_rows(self, X: ArrayLike) -> Floats:
        check_is_fitted(self, "cluster_centers_")
        return self._numbers(X, reset=False, ensure_all_finite="allow-nan")

    def _numbers(self, X: ArrayLike, **options: Any) -> Floats:
        try:
            rows: Floats = validate_data(self, X, dtype=_PRECISIONS, **options)
        except (TypeError, ValueError):
            if hasattr(X, "columns"):  # NumPy's own complaint names no column
                _require_numeric(X, type(self).__name__)
            raise
        return rows

    def _keep(self, model: FCMModel, centres: Floats) -> None:
        self._model = model
        self.cluster_centers_ = centres
        self.n_clusters_ = self._n_features_out = len(centres)


def _require_numeric(frame: Any, owner: str) -> None:
    table = table_from_data(frame)
    numeric = {name for name, column in table.columns.items() if not isinstance(column, Coded)}
    named = (name.strip() for name in frame.columns if isinstance(name, str))
    if others := [name for name in named if name not in numeric]:
        raise InputError(
            f"{owner} takes only numbers, but X has other values in {listed(others)}. "
            "Drop or encode them, or use SemiSupervisedFCM, which takes categories and needs no labels."
        ) from None
