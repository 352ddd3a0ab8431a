"""Notices rows of totals or other statistics under a table, which would otherwise be read as extreme objects."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import islice
from typing import TypeAlias

import numpy as np
import polars as pl

from s2cfcm_common.arrays import Floats
from s2cfcm_common.errors import InputError
from s2cfcm_site.tables.cells import Cells, quoted
from s2cfcm_site.tables.numerals import parse_numbers

Statistic: TypeAlias = Callable[[Floats], float | np.floating]

_MAX_SUMMARY_ROWS = 10
_MAX_ROWS_WITHOUT_CAPTION = 100_000  # a spreadsheet's worth; the test costs many passes
_MIN_ROWS_WITHOUT_CAPTION = 6

_TOTAL = re.compile(r"(grand |overall )?(totals?|sum|average|avg|mean)\b")
_OTHER_CAPTION = re.compile(r"(s\.?d|std|stdev|standard|sem?|var|variance|median|min|max|m..imum|n|count)\b")
_PLAIN_CAPTION = re.compile(r"(mean|median|(grand )?totals?):?")
_MOMENTS: tuple[Statistic, ...] = (np.sum, np.mean, np.std, lambda values: np.std(values, ddof=1))
_OTHER_STATISTICS: tuple[Statistic, ...] = (
    np.median,
    np.min,
    np.max,
    len,
    lambda values: np.var(values, ddof=1),
    lambda values: np.std(values, ddof=1) / np.sqrt(len(values)),
)


def refuse_totals(cells: Cells, whole_columns: Sequence[Floats] | None = None) -> None:
    """Raise if one of the last rows sums up those above it.

    `whole_columns` are needed if `cells` is only the last piece of a file.
    """
    height = cells.frame.height
    rows = len(whole_columns[0]) if whole_columns else height
    texts = [column for column in cells.frame if column.dtype == pl.String]

    @cache
    def numbers(index: int) -> Floats | None:
        return _numbers(cells.frame.to_series(index), cells.decimal or ".")

    def columns() -> Iterator[Floats]:
        """Yield the numeric columns one by one, since the first column usually shows that a row is an object."""
        found = whole_columns or map(numbers, range(cells.frame.width))
        return (column for column in found if column is not None)

    for back in range(min(_MAX_SUMMARY_ROWS, height, rows - 2), 0, -1):  # rows from the end
        caption = _caption(texts, height - back, rows)
        if _is_summary(caption.lower(), columns, rows - back):
            named = f", {quoted(caption)}," if caption else ""
            remedy = "Delete it" if back == 1 else "Delete it, and any such rows below it"
            raise InputError(
                f"{cells.source}, {cells.place(height - back)}: this row{named} sums up the others "
                f"and is not an object. {remedy}."
            )


def _numbers(column: pl.Series, decimal: str) -> Floats | None:
    """Return a column as numbers, if it ends in any."""
    if column.dtype == pl.String and parse_numbers(column.tail(_MAX_SUMMARY_ROWS).str.strip_chars(), decimal).count():
        column = parse_numbers(column.str.strip_chars(), decimal)
    return column.cast(pl.Float64).to_numpy() if column.dtype.is_numeric() else None


def _caption(texts: Sequence[pl.Series], row: int, rows: int) -> str:
    """Return a row's first text cell if it may be a caption such as "Total". Categories and ids with digits are not."""
    for column in texts:
        words: str = (column[row] or "").strip()
        if words[:1].isalpha():
            is_known = _TOTAL.match(words.lower()) or _OTHER_CAPTION.match(words.lower())
            may_be_caption = is_known or (rows <= _MAX_ROWS_WITHOUT_CAPTION and not re.search("[0-9]", words))
            return words if may_be_caption and (column == column[row]).sum() == 1 else ""
    return ""


def _is_summary(caption: str, columns: Callable[[], Iterator[Floats]], row: int) -> bool:
    if _PLAIN_CAPTION.fullmatch(caption):  # even if its numbers are out of date
        return True
    if _TOTAL.match(caption) and any(_matches(columns(), row, _MOMENTS)):
        return True
    if _OTHER_CAPTION.match(caption):
        candidates = _MOMENTS + _OTHER_STATISTICS
    elif _MIN_ROWS_WITHOUT_CAPTION <= row <= _MAX_ROWS_WITHOUT_CAPTION:
        # With no caption at all, a row of means may be an object whose gaps were filled.
        candidates = _MOMENTS if caption else (np.sum,)
    else:
        return False
    # Max and SD also name people and places, so every column must agree on the statistic.
    for statistic in candidates:
        matches = _matches(columns(), row, [statistic])
        if list(islice(matches, 2)) == [True, True] and all(matches):  # at least two columns, and all of them
            return True
    return False


def _matches(columns: Iterator[Floats], row: int, statistics: Sequence[Statistic]) -> Iterator[bool]:
    """Yield, for each varying column with a number in a row, whether that number is one of these statistics."""
    for column in columns:
        shown = float(column[row])
        above = column[:row][np.isfinite(column[:row])]
        if not np.isfinite(shown) or len(above) < 2 or above.min() == above.max():
            continue
        rounding = 0.5 * 10.0 ** -len(np.format_float_positional(shown, trim="-").partition(".")[2])
        with np.errstate(over="ignore", invalid="ignore"):
            # Coarse numbers, such as a scale from 1 to 5, would often equal a rounded mean by chance.
            tolerance = max(min(rounding, float(above.std()) / 8), 1e-9 * abs(shown))
            found = any(abs(shown - float(statistic(above))) <= 1.001 * tolerance for statistic in statistics)
        yield found
