"""What the estimators that learn from labels share: X and y as a table, and parameters as settings."""

from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d, validate_data

from s2cfcm_common.errors import InputError
from s2cfcm_common.settings.loading import Loaded, validate
from s2cfcm_site.tables import Coded, Table, table_from_data
from s2cfcm_site.tables.table import MAX_LEVELS


def settings_of(estimator: BaseEstimator, kind: type[Loaded], **fixed: Any) -> Loaded:
    given = estimator.get_params(deep=False)
    seed = given.get("random_state", 0)
    settings = {name: value for name, value in given.items() if name in kind.model_fields and value is not None}
    settings["seed"] = seed if isinstance(seed, Integral) else check_random_state(seed).randint(2**31)
    plain = {name: value.item() if isinstance(value, np.generic) else value for name, value in settings.items()}
    return validate(plain | fixed, kind, type(estimator).__name__)


def training_table(estimator: BaseEstimator, X: Any) -> Table:
    """Also records the features, in `columns_` and as scikit-learn does."""
    table = _table(X)
    validate_data(estimator, X, skip_check_array=True)
    estimator.columns_ = list(table.columns)
    return table


def new_objects(estimator: BaseEstimator, X: Any) -> Table:
    """A frame's features are matched by name if a frame was fitted, and otherwise by position."""
    check_is_fitted(estimator)
    table = _table(X)
    if not hasattr(estimator, "columns_") or (hasattr(X, "columns") and hasattr(estimator, "feature_names_in_")):
        return table
    validate_data(estimator, X, reset=False, skip_check_array=True)
    if len(table.columns) != len(estimator.columns_):
        raise InputError("X and the fitted table differ in their columns of dates. Leave those out of both.")
    return replace(table, columns=dict(zip(estimator.columns_, table.columns.values(), strict=True)))


def with_labels(table: Table, y: Any) -> tuple[Table, NDArray[Any]]:
    """The labelled table, and its classes as y has them."""
    values, known = known_labels(y)
    if len(values) != table.rows:
        raise InputError(f"y has {len(values):,} labels, but X has {table.rows:,} rows. Give one for each row.")
    classes, codes = np.array([]), np.full(table.rows, -1, np.int32)
    if known.any():
        given = np.array(values[known].tolist()) if values.dtype == object else values[known]
        check_classification_targets(given)
        classes, codes[known] = np.unique(given, return_inverse=True)
    if len(classes) > MAX_LEVELS:
        raise InputError(f"y has {len(classes):,} classes, and the limit is {MAX_LEVELS:,}. Group them.")
    return replace(table, labels=Coded(tuple(map(str, classes)), codes)), classes


def known_labels(y: Any) -> tuple[NDArray[Any], NDArray[np.bool_]]:
    """y, and where it is not −1, None, NaN or "". Labels of just −1 and 1 are two classes."""
    if y is None:
        raise InputError("This estimator requires y to be passed, but the target y is None. Give labels.")
    if hasattr(y, "isna") and np.asarray(y.isna()).any():
        y = y.astype(object).to_numpy(na_value=None)
    # As objects, or NumPy would turn a NaN among words into the word "nan".
    values = column_or_1d(np.asarray(y, object if isinstance(y, list | tuple) else None), warn=True)
    known = ~((values != values) | (values == None) | (values == ""))  # noqa: E711
    negative, positive = (values == -1) | (values == "-1"), values == 1
    return values, known if positive.any() and (negative | positive)[known].all() else known & ~negative


def _table(X: Any) -> Table:
    if not hasattr(X, "columns") and not isinstance(X, list | tuple):  # those may mix numbers with text
        check_array(X, dtype=None, ensure_all_finite=False)
    return table_from_data(X)
