"""Writes memberships.csv."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl

from s2cfcm_common.arrays import Floats
from s2cfcm_common.scratch import blocks
from s2cfcm_site.tables.table import Coded, Table

_CELLS_AT_ONCE = 1 << 21
# The apostrophe is here too, so that removing one leading apostrophe always undoes the escape.
_NEEDS_ESCAPE = r"^(['\t\r\n]|\s*[-=+@\uff1d\uff0b\uff0d\uff20])"
_SIGNED_NUMBER = r"^\s*[-+]([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?\s*$"


def write_memberships(
    path: Path,
    table: Table,
    memberships: Floats,
    cluster_names: Sequence[str],
    predicted: Coded | None,
    untypicality: Floats | None = None,
) -> None:
    """Write one row for each of the table's, from `memberships` of objects × clusters."""
    if memberships.shape != (table.rows, len(cluster_names)):
        raise ValueError(
            f"memberships of shape {memberships.shape} do not fit {table.rows} objects "
            f"and {len(cluster_names)} clusters"
        )
    names = inert(pl.Series(cluster_names, dtype=pl.String)).to_list()
    with path.open("wb") as file:
        for rows in blocks(table.rows, math.ceil(_CELLS_AT_ONCE / (len(names) + 8))):
            frame = _frame(table, rows, memberships[rows], names, predicted, untypicality)
            frame.write_csv(file, include_header=not rows.start)


def _frame(
    table: Table,
    rows: slice,
    memberships: Floats,
    names: list[str],
    predicted: Coded | None,
    untypicality: Floats | None,
) -> pl.DataFrame:
    from s2cfcm_common.kernels.partitions import winners  # it imports numba, which reading a table does not need

    ids = table.ids_of(rows)
    id_header = "row" if table.has_unused_ids else "id"
    columns = {
        id_header: pl.Series(np.arange(rows.start, rows.stop) + 1) if ids is None else inert(ids),
        "cluster": pl.Series(winners(memberships)),
    }
    if predicted is not None:
        given = table.given_labels_of(rows)
        columns["label"] = pl.repeat(None, len(memberships), eager=True) if given is None else inert(given)
        classes = inert(pl.Series([None, *predicted.levels], dtype=pl.String))
        columns["predicted"] = classes.gather(predicted.codes[rows] + 1)
    if untypicality is not None:
        columns["untypicality"] = pl.Series(untypicality[rows].astype(np.float32, copy=False))
    # Single precision prints about seven digits, and far faster than rounding does.
    shares = pl.from_numpy(memberships.astype(np.float32, copy=False), orient="row")
    for name, column in zip(names, shares, strict=True):
        while name in columns:
            name += "_"
        columns[name] = column
    return pl.DataFrame(columns)


def inert(text: pl.Series) -> pl.Series:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    cell = pl.first()
    runs = cell.str.contains(_NEEDS_ESCAPE) & ~cell.str.contains(_SIGNED_NUMBER)
    return text.to_frame().select(pl.when(runs).then("'" + cell).when(cell != "").then(cell)).to_series()
