"""What the estimators of the joint objective share: their settings, and the caller's own class values."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state

from s2cfcm_common.arrays import Floats
from s2cfcm_common.names import fold
from s2cfcm_common.settings.loading import validate
from s2cfcm_common.settings.method import Method, Model
from s2cfcm_site.model import SiteModel
from s2cfcm_site.tables import Coded, Table

_RENAMED = {"n_clusters": "clusters", "tol": "tolerance"}


def method_of(estimator: BaseEstimator, tables: Sequence[Table]) -> Method:
    """An estimator's parameters as settings, in the precision of its input."""
    given = estimator.get_params()
    seed = given.pop("random_state")
    settings: dict[str, Any] = {"layout": "rows", "precision": precision_of(tables), "model": {}}
    settings["seed"] = seed if isinstance(seed, Integral) else check_random_state(seed).randint(2**31)
    for name, value in given.items():
        holder: Any = settings["model"] if name in Model.model_fields else settings
        holder[_RENAMED.get(name, name)] = value.tolist() if isinstance(value, np.ndarray | np.generic) else value
    return validate(settings, Method, type(estimator).__name__)


def precision_of(tables: Sequence[Table]) -> str:
    kinds = {column.dtype for table in tables for column in table.columns.values() if not isinstance(column, Coded)}
    return "float32" if kinds == {np.dtype(np.float32)} else "float64"


def class_values(model: SiteModel, tables: Sequence[Table], ys: Sequence[Any]) -> NDArray[Any]:
    """The model's classes as the caller wrote them in y."""
    values: dict[str, Any] = {}
    for table, y in zip(tables, ys, strict=True):
        if table.labels:
            given = np.asarray(y, dtype=object if isinstance(y, list | tuple) else None).ravel()
            codes, rows = np.unique(table.labels.codes, return_index=True)
            values |= {fold(table.labels.levels[c]): given[row] for c, row in zip(codes, rows, strict=True) if c >= 0}
    return np.array([values[fold(name)] for name in model.clusters.class_names])


def decide(model: SiteModel, classes: NDArray[Any], memberships: Floats) -> NDArray[Any]:
    """Each object's class, with −1 in a group that nobody labelled; or its cluster, if there were no labels."""
    best: NDArray[Any] = model.class_memberships(memberships).argmax(1)
    if not len(classes):
        return best
    if spare := len(model.class_names) - len(classes):
        classes = np.array([*classes.tolist(), *[-1] * spare], None if classes.dtype.kind in "iuf" else object)
    decided: NDArray[Any] = classes[best]
    return decided
