"""Reads the formats whose columns already have types: Parquet and NumPy's .npy."""

import math
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from s2cfcm_common.errors import InputError
from s2cfcm_common.scratch import blocks
from s2cfcm_common.settings.schema import Schema
from s2cfcm_site.tables.cells import PIECE_BYTES, Cells, Pieces, row_number
from s2cfcm_site.tables.header import default_names
from s2cfcm_site.tables.table import check_width

_PIECES_PER_READ = 4  # Parquet is decoded by whole row groups, so small reads would repeat that work

# Polars otherwise panics at an offset such as +05:30 or at an interval, though neither can be a feature.
# It may read these settings only once, so they cannot wait for a file.
os.environ.setdefault("POLARS_IGNORE_TIMEZONE_PARSE_ERROR", "1")
os.environ.setdefault("POLARS_IMPORT_INTERVAL_AS_STRUCT", "1")


def read_parquet(path: Path) -> Pieces:
    scan = pl.scan_parquet(path.absolute(), glob=False)
    types = scan.collect_schema()
    check_width(str(path), len(types))
    objects = scan.select(pl.len()).collect().item()
    # By position, since Polars takes some names for patterns. Lists and records are never decoded.
    scan = scan.select(
        (pl.repeat(None, pl.len(), dtype=dtype) if dtype.is_nested() else pl.nth(index)).alias(str(index))
        for index, dtype in enumerate(types.dtypes())
    )

    def read(rows: slice) -> pl.DataFrame:
        return scan.slice(rows.start, rows.stop - rows.start).collect()

    names = [name.strip() for name in types]
    return _pieces(path, names, objects, read, _PIECES_PER_READ * PIECE_BYTES, has_header=True)


def read_npy(path: Path, schema: Schema) -> Pieces:
    try:
        # Mapping never unpickles, and checks the header's shape against the file's size.
        array = np.lib.format.open_memmap(path, mode="r")
    except ValueError as error:
        raise InputError(
            f"{path} cannot be read as an array ({error}). Save an array of numbers with numpy.save."
        ) from None
    if array.dtype.names and array.ndim == 1:
        names = list(array.dtype.names)
        columns = [array[name] for name in names]
    elif array.ndim in {1, 2} and array.size:
        matrix = array.reshape(len(array), -1)
        check_width(str(path), matrix.shape[1])
        names = default_names(str(path), matrix.shape[1], schema)
        columns = list(matrix.T)
    else:
        raise InputError(f"{path} has shape {array.shape}. Save an array of objects × features.")
    for name, column in zip(names, columns, strict=True):
        if column.ndim != 1 or column.dtype.kind not in "biufU":
            raise InputError(f"{path}, column {name!r} holds {column.dtype}. Save real numbers or text.")

    def read(rows: slice) -> pl.DataFrame:
        return pl.DataFrame(
            pl.Series(str(index), np.array(column[rows], dtype=_native(column.dtype)))
            for index, column in enumerate(columns)
        )

    return _pieces(path, names, len(array), read, PIECE_BYTES, has_header=array.dtype.names is not None)


def _pieces(
    path: Path, names: list[str], objects: int, read: Callable[[slice], pl.DataFrame], size: int, has_header: bool
) -> Pieces:
    def cells(rows: slice) -> Cells:
        return Cells(str(path), names, read(rows), partial(row_number, above=rows.start), has_header=has_header)

    row_bytes = 8 * max(1, len(names))
    return Pieces(
        objects * row_bytes,
        lambda: cells(slice(0, objects)),
        lambda: map(cells, blocks(objects, math.ceil(size / row_bytes))),
        lambda: objects,
    )


def _native(dtype: np.dtype[np.generic]) -> np.dtype[np.generic]:
    """Return the nearest type that Polars holds."""
    if dtype.kind == "b" or (dtype.kind == "f" and dtype.itemsize != 4):
        return np.dtype(np.float64)
    return dtype.newbyteorder("=")
