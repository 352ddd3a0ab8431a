"""Validity indices, in the manner of scikit-learn's metrics."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.pipeline import Pipeline
from sklearn.utils import check_array

from s2cfcm.estimators.centred import weights_of
from s2cfcm.estimators.parameters import seed_of
from s2cfcm_site.toolbox.assessing import SILHOUETTE_OBJECTS, Validity, assess


def validity_indices(
    X: ArrayLike,
    memberships: ArrayLike,
    centers: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    sample_size: int = SILHOUETTE_OBJECTS,
    random_state: Any = 0,
) -> Validity:
    """Return every index of a fuzzy partition. The silhouette is sampled beyond `sample_size` objects."""
    precisions = (np.float64, np.float32)
    return assess(
        check_array(X, dtype=precisions, ensure_all_finite="allow-nan", input_name="X"),
        check_array(memberships, dtype=precisions, input_name="memberships"),
        check_array(centers, dtype=np.float64, input_name="centers"),
        weights_of(sample_weight),
        sample_size,
        seed_of(random_state),
    )


def xie_beni_scorer(estimator: Any, X: ArrayLike, y: object = None) -> float:
    """Minus the Xie–Beni index, as `scoring` for a grid search over an estimator or a pipeline that ends in one."""
    if isinstance(estimator, Pipeline):
        return xie_beni_scorer(estimator[-1], estimator[:-1].transform(X) if len(estimator) > 1 else X)
    return -validity_indices(X, estimator.transform(X), estimator.cluster_centers_).xie_beni
