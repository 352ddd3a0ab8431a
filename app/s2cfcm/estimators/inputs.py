"""X and y as a table, for the estimators that take text columns and labels."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d, validate_data

from s2cfcm.experiments.federation import as_series
from s2cfcm_common.errors import InputError
from s2cfcm_common.names import fold
from s2cfcm_common.settings.schema import Schema
from s2cfcm_site.model import SiteModel
from s2cfcm_site.tables import Coded, Table, table_from_data
from s2cfcm_site.tables.cells import Cells
from s2cfcm_site.tables.reading import interpret
from s2cfcm_site.tables.roles import assign_roles
from s2cfcm_site.tables.table import MAX_LEVELS
from s2cfcm_site.toolbox.scales import on_scales


def recorded_table(estimator: BaseEstimator, X: Any) -> Table:
    table = _table(X)
    record_features(estimator, X, table)
    return table


def record_features(estimator: BaseEstimator, X: Any, table: Table) -> None:
    """In `columns_`, and as scikit-learn does."""
    validate_data(estimator, X, skip_check_array=True)
    estimator.columns_ = list(table.columns)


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


def as_in_a_file(table: Table, model: SiteModel, schema: Schema) -> Table:
    """New objects as the model's site read its own: with its kinds of column, its missing markers and its scales."""
    kinds = {fold(feature.name): feature.categorical for feature in model.features}
    frame = pl.DataFrame({name: as_series(column) for name, column in table.columns.items()})
    cells = Cells(table.source, frame.columns, frame)
    roles = replace(assign_roles(cells, schema, kinds), id=None, label=None)
    return on_scales(interpret(cells, roles, schema), schema.scales)


def require_aligned(X: Any, y: Any, source: str = "X", what: str = "y") -> None:
    """Labels go by position, as in scikit-learn. Where pandas' indexes say otherwise, either may be meant."""
    if not (hasattr(X, "iloc") and hasattr(y, "iloc")) or X.index.equals(y.index):
        return
    if y.index.isin(X.index).all():
        raise InputError(
            f"{what}'s index holds objects of {source}, but not row for row. "
            f"Pass {what}.reindex(X.index) to match them by index, or {what}.to_numpy() by position."
        )


def with_labels(table: Table, X: Any, y: Any) -> tuple[Table, NDArray[Any]]:
    """X's table with labels, and its classes as y has them."""
    require_aligned(X, y)
    values, known = known_labels(y)
    if len(values) != table.rows:
        raise InputError(f"y has {len(values):,} labels, but X has {table.rows:,} rows. Give one for each row.")
    classes = np.array([])
    codes = np.full(table.rows, -1, np.int32)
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
    values = column_or_1d(label_values(y), warn=True)
    known = ~((values != values) | (values == None) | (values == ""))  # noqa: E711
    negative = (values == -1) | (values == "-1")
    positive = values == 1
    are_two_signed_classes = positive.any() and (negative | positive)[known].all()
    return values, known if are_two_signed_classes else known & ~negative


def label_values(y: Any) -> NDArray[Any]:
    if hasattr(y, "isna") and np.asarray(y.isna()).any():  # or nullable integers would turn into floats
        y = y.astype(object).to_numpy(na_value=None)
    elif isinstance(y, pl.Series) and y.has_nulls():
        y = y.to_list()
    # As objects, or NumPy would turn a NaN among words into the word "nan".
    return np.asarray(y, object if isinstance(y, list | tuple) else None)


def _table(X: Any) -> Table:
    if not hasattr(X, "columns") and not isinstance(X, list | tuple):  # those may mix numbers with text
        check_array(X, dtype=None, ensure_all_finite=False)
    return table_from_data(X)
