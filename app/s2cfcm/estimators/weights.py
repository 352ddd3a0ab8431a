"""`sample_weight`, for the estimators of the joint objective."""

from dataclasses import replace
from typing import Any

import numpy as np

from s2cfcm.experiments.federation import taken
from s2cfcm_common.arrays import Integers
from s2cfcm_common.errors import InputError
from s2cfcm_site.tables import Coded, Table
from s2cfcm_site.tables.modelling import with_weights

_MAX_REPEATED = 2000  # rows


def weighted_table(table: Table, sample_weight: Any) -> Table:
    if sample_weight is None:
        return table
    where = f"sample_weight for {table.source}"
    try:
        weights = np.array(np.asarray(sample_weight), np.float64)
    except (TypeError, ValueError):
        raise InputError(f"{where} does not hold numbers. Give one weight for each row.") from None
    if weights.shape != (table.rows,):
        raise InputError(f"{where} has shape {weights.shape}, but there are {table.rows:,} rows. Give one for each.")
    return with_weights(table, weights, lambda row: f"{where}, row {row}")


def repeated_rows(table: Table) -> tuple[Table, Integers] | None:
    """Return a table with few enough whole weights written out, and the row that each copy is of.

    scikit-learn asks that the two agree to the last digits, which only the same scale, starts and held-out labels give.
    """
    weights = table.weights
    if weights is None or weights.sum() > _MAX_REPEATED or (weights % 1).any():
        return None
    rows = np.repeat(np.arange(table.rows), weights.astype(np.int64))
    columns = {name: taken(column, rows) for name, column in table.columns.items()}
    labels = table.labels and Coded(table.labels.levels, table.labels.codes[rows])
    return replace(table, rows=len(rows), columns=columns, labels=labels, given_labels=None, weights=None), rows
