"""Reads the formats whose columns already have types: Parquet and NumPy's .npy."""

from pathlib import Path

import numpy as np
import polars as pl

from s2cfcm_common.errors import InputError
from s2cfcm_common.settings.schema import Schema
from s2cfcm_site.tables.cells import Cells
from s2cfcm_site.tables.header import default_names
from s2cfcm_site.tables.table import check_width


def read_parquet(path: Path) -> Cells:
    try:
        scan = pl.scan_parquet(path.absolute(), glob=False)
        check_width(str(path), scan.collect_schema().len())
        frame = scan.collect()
    except pl.exceptions.PolarsError as error:
        reason = str(error).splitlines()[0]
        raise InputError(f"{path} cannot be read as Parquet ({reason}). Copy or export it again.") from None
    return Cells(str(path), [name.strip() for name in frame.columns], frame)


def read_npy(path: Path, schema: Schema) -> Cells:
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
    frame = pl.DataFrame(
        pl.Series(str(index), np.array(column, dtype=_native(column.dtype))) for index, column in enumerate(columns)
    )
    return Cells(str(path), names, frame, has_header=array.dtype.names is not None)


def _native(dtype: np.dtype[np.generic]) -> np.dtype[np.generic]:
    """The nearest type that Polars holds."""
    if dtype.kind == "b" or (dtype.kind == "f" and dtype.itemsize != 4):
        return np.dtype(np.float64)
    return dtype.newbyteorder("=")
