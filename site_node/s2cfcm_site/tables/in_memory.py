"""From the arrays and data frames that estimators are given to a table.

Polars only holds and casts columns here. Its expressions run on threads that a forked child lacks, and so hang there.
"""

from collections.abc import Collection, Iterator
from numbers import Real
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from s2cfcm_common.arrays import Floats
from s2cfcm_common.errors import InputError
from s2cfcm_common.scratch import blocks
from s2cfcm_site.tables.categories import as_text, check_spellings, level_names, named, spelled
from s2cfcm_site.tables.numerals import MISSING
from s2cfcm_site.tables.roles import positions
from s2cfcm_site.tables.screening import DATES
from s2cfcm_site.tables.table import Coded, Table, check_width

_UNLABELLED = ("", "-1")
_FLOATS = float, np.floating
_MAX_COPIED_BYTES = 1 << 26
_ROWS_AT_ONCE = 512  # few enough to stay in the cache while they are transposed


def table_from_data(X: Any, y: Any = None, source: str = "X") -> Table:
    """Take an array of objects × features, or a pandas or Polars frame.

    The caller chose the columns, so their types decide their kinds and only dates are left out.
    `y` is -1, None, NaN or "" where an object is unlabelled.
    """
    data = X if hasattr(X, "columns") and hasattr(X, "shape") else _matrix(X, source)
    rows, width = data.shape
    if rows == 0 or width == 0:
        raise InputError(
            f"{source} has {rows} sample(s) and {width} feature(s) (shape={data.shape}) while a minimum of 1 is "
            "required. Give at least one object and one feature."
        )
    check_width(source, width)
    if isinstance(data, np.ndarray):
        names = [f"x{index}" for index in range(width)]
    else:
        names = [_name(name, index) for index, name in enumerate(data.columns)]
        positions(source, names)
    columns: dict[str, Floats | Coded] = {}
    notes: list[str] = []
    for name, column in zip(names, _columns(data), strict=True):
        where = f"{source}, column {name!r}"
        if isinstance(column, np.ndarray):
            columns[name] = column
        elif column.dtype.is_temporal():
            notes.append(f"Column {name!r} was left out: it holds {DATES}.")
        elif column.dtype.is_numeric() or column.null_count() == rows:
            columns[name] = (column if column.dtype == pl.Float32 else column.cast(pl.Float64)).to_numpy()
        else:
            columns[name], spelling_notes = _encode(where, as_text(where, column).alias(name), MISSING)
            notes += spelling_notes
    if not columns:
        raise InputError(f"{source} has no features. Give it columns of numbers or categories.")
    # One pass over a matrix is far cheaper than one for each strided column.
    if not isinstance(data, np.ndarray) or data.dtype.kind != "f" or np.isinf(data).any():
        _refuse_infinities(source, columns)
    if y is None:
        return Table(source, rows, columns, notes=tuple(notes))
    given = _given_labels(y, rows, source)
    labels, spelling_notes = _encode(f"y for {source}", given, _UNLABELLED)
    return Table(source, rows, columns, None, labels, given, (*notes, *spelling_notes))


def _encode(where: str, text: pl.Series, missing: Collection[str]) -> tuple[Coded, list[str]]:
    column = spelled(where, text)
    names = level_names(column.levels, (), {}, missing)
    return named(where, column, names), check_spellings(where, text.name, names, None)


def _name(name: object, index: int) -> str:
    """Return a column's name. A frame that was made from an array gets the names that the array would."""
    return f"x{name}" if isinstance(name, int) else str(name).strip() or f"x{index}"


def _matrix(X: Any, source: str) -> NDArray[Any]:
    if hasattr(X, "toarray"):
        raise InputError(f"{source} is sparse, which is not supported. Pass {source}.toarray().")
    try:
        matrix = np.asarray(X)
    except ValueError:
        raise InputError(f"{source} has rows of different lengths. Give NaN for a missing cell.") from None
    if matrix.ndim != 2:
        raise InputError(
            f"{source} has shape {matrix.shape}, not objects × features. Reshape your data with "
            "reshape(-1, 1) for one feature, or reshape(1, -1) for one object."
        )
    if matrix.dtype.kind in "biuf":
        if matrix.dtype not in (np.float32, np.float64):
            matrix = matrix.astype(np.float64)
        return np.where(X.mask, np.nan, matrix) if np.ma.is_masked(X) else matrix
    if matrix.dtype.kind == "c":
        raise InputError(f"{source}: Complex data not supported. Give real numbers or text.")
    if matrix.dtype.kind not in "OU":
        raise InputError(f"{source} holds {matrix.dtype}, which is not supported. Give real numbers or text.")
    # NumPy turns a list's numbers into text if any cell is text.
    return np.asarray(X, dtype=object)


def _columns(data: Any) -> Iterator[Floats | pl.Series]:
    if isinstance(data, pl.DataFrame):
        yield from data
    elif isinstance(data, np.ndarray):
        yield from _by_columns(data) if data.dtype.kind == "f" else map(_from_objects, data.T)
    else:
        for _, column in data.items():
            yield _from_pandas(column)


def _by_columns(matrix: Floats) -> Floats:
    """Return the transpose, with contiguous columns unless the copy would be large. A run reads each several times."""
    if matrix.flags.f_contiguous or matrix.nbytes > _MAX_COPIED_BYTES:
        return matrix.T
    columns = np.empty(matrix.shape[::-1], matrix.dtype)
    for block in blocks(len(matrix), _ROWS_AT_ONCE):
        columns[:, block] = matrix[block].T
    return columns


def _from_pandas(column: Any) -> pl.Series:
    kind = column.dtype.kind
    if kind in "mM":
        return pl.Series(dtype=pl.Datetime)
    if kind == "c":
        raise InputError(f"Column {column.name!r} holds complex numbers. Give real numbers or text.")
    if kind in "iuf":
        precision = np.float32 if kind == "f" and column.dtype.itemsize == 4 else np.float64
        return pl.Series(column.to_numpy(dtype=precision, na_value=np.nan))
    series = _from_objects(column.astype(object).to_numpy(na_value=None))
    return _as_text(str(column.name), series) if column.dtype.name == "category" else series


def _from_objects(values: NDArray[Any]) -> pl.Series:
    """Return Python objects as numbers if all of them are, and otherwise as text."""
    cells = values.tolist()
    types = set(map(type, cells)) - {type(None)}
    if types != {str}:
        cells = [None if _is_absent(cell) else cell for cell in cells]
        types = set(map(type, cells)) - {type(None)}
    if types == {str}:
        return pl.Series(cells, dtype=pl.String)
    if types and all(hasattr(kind, "isoformat") for kind in types):
        return pl.Series(dtype=pl.Datetime)
    if types and types <= {bool, np.bool_}:
        return pl.Series([None if cell is None else bool(cell) for cell in cells])
    if all(issubclass(kind, Real) or kind.__name__ == "Decimal" for kind in types):
        return pl.Series([None if cell is None else float(cell) for cell in cells], dtype=pl.Float64)
    return pl.Series([None if cell is None else str(cell) for cell in cells], dtype=pl.String)


def _as_text(where: str, column: pl.Series) -> pl.Series:
    """Return what `as_text` does, without a Polars expression."""
    if not column.dtype.is_float():
        return as_text(where, column)
    distinct, places = np.unique(column.to_numpy(), return_inverse=True)
    spellings = pl.Series(distinct).cast(pl.String).to_list()
    texts = [None if spelling == "NaN" else spelling.removesuffix(".0") for spelling in spellings]
    return pl.Series(column.name, texts, pl.String).gather(places)


def _is_absent(cell: object) -> bool:
    # pandas' NA is known by name, since pandas may not be installed.
    return cell != cell if isinstance(cell, _FLOATS) else type(cell).__name__ == "NAType"


def _refuse_infinities(source: str, columns: dict[str, Floats | Coded]) -> None:
    for name, column in columns.items():
        if not isinstance(column, Coded) and (infinite := np.isinf(column)).any():
            raise InputError(
                f"{source}, row {infinite.argmax()}, column {name!r} is infinite. "
                "Correct it, or give NaN for a missing cell."
            )


def _given_labels(y: Any, rows: int, source: str) -> pl.Series:
    # As objects, or NumPy would turn a NaN among words into the word "nan".
    values = np.asarray(y, dtype=object if isinstance(y, list | tuple) else None)
    if values.shape not in {(rows,), (rows, 1)}:
        raise InputError(
            f"y has shape {values.shape}, but {source} has {rows:,} rows. "
            "Give one label for each row, and -1 where there is none."
        )
    values = values.reshape(rows)
    series = pl.Series(values) if values.dtype.kind in "biufU" else _from_objects(values)
    if len(series) != rows:
        raise InputError(f"y for {source} holds dates. Give classes as text or numbers.")
    return _as_text(f"y for {source}", series).alias("label")
