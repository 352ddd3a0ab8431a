"""What the estimators of the joint objective share: their tables, the fit, and the caller's own class values."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning

from s2cfcm.estimators.inputs import label_values, require_aligned
from s2cfcm.summary import Summary
from s2cfcm_common.errors import InputError
from s2cfcm_common.names import fold
from s2cfcm_site.tables import Coded, Table, table_from_data


def labelled_table(X: Any, y: Any, source: str = "X") -> Table:
    require_aligned(X, y, source)
    table = table_from_data(X, y, source)
    if table.labels:
        values = np.asarray(y)
        if values.dtype.kind == "f" and (values % 1 > 0).any():
            raise InputError(f"y for {source} is continuous. Give classes, as whole numbers or text.")
    return table


def training_table(X: Any, y: Any, source: str = "X") -> Table:
    """Warns where a frame's columns are not used as their owner may expect."""
    table = labelled_table(X, y, source)
    roles = [name for name in table.columns if fold(name) in ("id", "label")]
    notes = [f"Column {name!r} is used as a feature. Drop it if it is not one; labels go in y." for name in roles]
    for note in (*table.notes, *notes):
        warnings.warn(f"{source}: {note}", stacklevel=3)
    return table


def precision_of(tables: Sequence[Table]) -> str:
    kinds = {column.dtype for table in tables for column in table.columns.values() if not isinstance(column, Coded)}
    return "float32" if kinds == {np.dtype(np.float32)} else "float64"


def keep_summary(estimator: BaseEstimator, summary: Summary) -> None:
    estimator.summary_ = summary
    estimator.history_ = summary["history"]
    estimator.objective_ = summary["history"][-1]["objective"]
    estimator.n_iter_ = summary["rounds"]
    estimator.converged_ = summary["converged"]
    if not summary["converged"]:
        message = f"J was still falling after max_rounds={estimator.max_rounds}. Raise it, or tol."
        warnings.warn(message, ConvergenceWarning, stacklevel=3)


def class_values(names: Sequence[str], tables: Sequence[Table], ys: Sequence[Any]) -> NDArray[Any]:
    """A model's classes as the caller wrote them in y."""
    values: dict[str, Any] = {}
    for table, y in zip(tables, ys, strict=True):
        if table.labels:
            given = label_values(y).ravel()
            codes, rows = np.unique(table.labels.codes, return_index=True)
            values |= {fold(table.labels.levels[c]): given[row] for c, row in zip(codes, rows, strict=True) if c >= 0}
    return np.array([values[fold(name)] for name in names])
