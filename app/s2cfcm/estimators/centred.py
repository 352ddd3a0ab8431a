"""What the estimators that end in fuzzy centres share: their input, prediction and scoring."""

from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.validation import check_is_fitted, validate_data

from s2cfcm_common.arrays import Floats, Integers
from s2cfcm_site.toolbox.fcm import Model
from s2cfcm_site.toolbox.objects import checked

AUTO = StrOptions({"auto"})
COUNT = Interval(Integral, 1, None, closed="left")
FUZZIFIER = Interval(Real, 1, None, closed="neither")
POSITIVE = Interval(Real, 0, None, closed="neither")
SHARE = Interval(Real, 0, 1, closed="both")
_PRECISIONS = (np.float64, np.float32)


def unless_auto(value: Any) -> Any:
    return None if isinstance(value, str) else value


def seed_of(random_state: Any) -> int:
    """A seed from scikit-learn's three kinds of random state, without the cost of making a RandomState."""
    if isinstance(random_state, Integral):
        return int(random_state)
    return int((random_state or np.random).randint(2**31))


def weights_of(sample_weight: ArrayLike | None) -> Floats | None:
    return None if sample_weight is None else np.asarray(sample_weight, np.float64)


class Centred(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, BaseEstimator):  # type: ignore[misc]
    """Fitting sets `_model`, whose centres give new objects their memberships."""

    _model: Model

    def predict_proba(self, X: ArrayLike) -> Floats:
        """(n_samples, n_clusters) memberships. An object on several centres shares itself equally."""
        rows = self._new_rows(X)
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
        """Infinities are left for the tools to find, which they do without a pass of their own."""
        self._validate_params()
        if type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype in _PRECISIONS:
            # Nothing to convert, and on a small table the general check costs as much as the fit.
            self.n_features_in_ = X.shape[1]
            self.__dict__.pop("feature_names_in_", None)
            return X
        rows: Floats = validate_data(self, X, dtype=_PRECISIONS, ensure_all_finite=False)
        return rows

    def _new_rows(self, X: ArrayLike) -> Floats:
        check_is_fitted(self, "cluster_centers_")
        rows: Floats = validate_data(self, X, reset=False, dtype=_PRECISIONS, ensure_all_finite="allow-nan")
        return rows

    def _keep(self, model: Model, centres: Floats) -> None:
        self._model, self.cluster_centers_ = model, centres
        self.n_clusters_ = self._n_features_out = len(centres)
