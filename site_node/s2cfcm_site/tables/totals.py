"""Notices a row of totals under a table, which would otherwise be one wild object."""

import math
from collections.abc import Iterable

import polars as pl

from s2cfcm_common.errors import InputError
from s2cfcm_site.tables.cells import Cells, quoted
from s2cfcm_site.tables.numerals import parse_numbers

_CAPTIONS = {"total", "totals", "grand total", "sum", "average", "mean"}


def refuse_totals(cells: Cells, whole_columns: Iterable[pl.Series] | None = None) -> None:
    """Raises if the last row opens with a caption, and a number in it sums up its column.

    `whole_columns` are needed if `cells` is only the last piece of a file.
    """
    frame = cells.frame
    opening = next((str(cell).strip() for cell in frame.row(-1) if cell not in (None, "")), "")
    if (whole_columns or frame.height > 2) and opening.lower().rstrip(":") in _CAPTIONS:
        for column in whole_columns or frame:
            if column.dtype == pl.String:
                column = parse_numbers(column.str.strip_chars(), cells.decimal or ".")
            if column.dtype.is_numeric() and _ends_in_summary(column.cast(pl.Float64).fill_nan(None)):
                raise InputError(
                    f"{cells.source}, {cells.place(frame.height - 1)}: this row, {quoted(opening)}, "
                    "sums up the others and is not an object. Delete it."
                )


def _ends_in_summary(numbers: pl.Series) -> bool:
    last = numbers[-1]
    above = numbers.head(-1).drop_nulls()
    if last is None or above.n_unique() < 2:
        return False
    total = float(above.sum())
    return any(math.isclose(last, summary, rel_tol=1e-3) for summary in (total, total / len(above)))
