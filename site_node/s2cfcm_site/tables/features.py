"""Reads one column as a feature: numbers, categories, or something to leave out."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from s2cfcm_common.arrays import Floats
from s2cfcm_common.errors import InputError
from s2cfcm_common.names import fold
from s2cfcm_common.settings.schema import EVERY_COLUMN, Schema
from s2cfcm_site.tables.categories import as_text, encode
from s2cfcm_site.tables.cells import Cells, counted, quoted
from s2cfcm_site.tables.numerals import MISSING, MISSING_NUMBER, decimal_shown, is_number, parse_numbers
from s2cfcm_site.tables.screening import DATES, screen_numbers, screen_text
from s2cfcm_site.tables.table import Coded

_AMOUNT = r"[-+−(]?[0-9][0-9.,]*\)?"
_WITH_SYMBOL = rf"^(-?[$€£¥] ?{_AMOUNT}|{_AMOUNT}\s?[%$€£¥]|[-+]?[0-9]+[.,][0-9]+\s?[\pL°][\pL/²³]*)$"
_WITH_WORD = rf"^{_AMOUNT}\s[\pL°][\pL/²³]*$"


@dataclass(frozen=True)
class LeftOut:
    """A column that is no feature."""

    holds: str
    kept_by: str | None = None
    """The setting that would make it one."""


def missing_markers(schema: Schema, name: str) -> list[str]:
    """The schema's own markers for a missing cell in this column."""
    applying = {EVERY_COLUMN, fold(name)}
    return [marker.strip() for key, values in schema.missing.items() if fold(key) in applying for marker in values]


class Column:
    """One column of a file, with what it takes to name a cell in a message."""

    def __init__(self, cells: Cells, index: int, schema: Schema) -> None:
        self._cells = cells
        self._name = cells.names[index]
        self._series = cells.frame.to_series(index)
        self._where = f"{cells.source}, column {self._name!r}"
        self._markers = missing_markers(schema, self._name)
        self._decimal = schema.decimal

    def read(self, categorical: bool | None) -> Floats | Coded | LeftOut:
        """The column as the given kind, or with None as the kind that its cells show."""
        series = self._series
        if categorical:
            return encode(self._where, as_text(self._where, series), self._markers)
        if series.null_count() == len(series):
            return np.full(len(series), np.nan)
        if series.dtype.is_numeric():
            return self._numbers(series, screen=categorical is None)
        if categorical is None and series.dtype.is_temporal():
            return LeftOut(DATES)
        if categorical is None and (series.dtype.is_nested() or series.dtype in {pl.Binary, pl.Object}):
            return LeftOut("lists, records or bytes")
        text = as_text(self._where, series)
        if categorical is None and not any(is_number(cell.strip()) for cell in text.drop_nulls().head(20)):
            # Most likely categories, which are judged far sooner by their few distinct values.
            distinct = self._tidy(text.unique(maintain_order=True)).drop_nulls()
            values, strays = self._parse(distinct)
            if len(strays) and values.count() == 0 and not is_number(distinct[strays[0]]):
                return self._categories(text, distinct)
        text = self._tidy(text)
        values, strays = self._parse(text)
        if strays.is_empty():
            return self._numbers(values, screen=categorical is None)
        if categorical is False or _are_slips(values, text.gather(strays)):
            raise self._not_a_number(text, strays, may_be_categorical=categorical is None)
        return self._categories(text, text.drop_nulls())

    def _tidy(self, text: pl.Series) -> pl.Series:
        text = text.str.strip_chars()
        markers = [*MISSING, *(marker for marker in self._markers if not is_number(marker))]
        return text.set(text.is_in(markers).fill_null(False), None)

    def _parse(self, text: pl.Series) -> tuple[pl.Series, pl.Series]:
        """The numbers in the text, and the rows that hold something else."""
        decimal = self._decimal or self._cells.decimal or "."
        values = parse_numbers(text, decimal)
        strays = self._strays(text, values)
        if self._decimal is not None:
            return values, strays
        if len(strays) and text.gather(strays).str.contains("[0-9][.,][0-9]").any():
            # This column may differ from the rest of the file, if it does so throughout.
            other = parse_numbers(text, "," if decimal == "." else ".")
            other_strays = self._strays(text, other)
            if len(other_strays) < len(strays):
                return other, other_strays
        if self._cells.decimal is None and strays.is_empty():
            self._refuse_ambiguous_commas(text)
        return values, strays

    def _strays(self, text: pl.Series, values: pl.Series) -> pl.Series:
        rows = (values.is_null() & text.is_not_null()).arg_true()
        markers = [*MISSING_NUMBER, *(marker.lower() for marker in self._markers)]
        return rows.filter(~text.gather(rows).str.to_lowercase().is_in(markers))

    def _refuse_ambiguous_commas(self, text: pl.Series) -> None:
        rows = text.str.contains(",", literal=True).arg_true()
        if len(rows) and decimal_shown(text.drop_nulls().unique()) is None:
            raise InputError(
                f"{self._cells.at(rows[0], self._name)}: the comma in {quoted(text[rows[0]])} could mark "
                'decimals or thousands. Set schema.decimal to "," or ".".'
            )

    def _numbers(self, series: pl.Series, *, screen: bool) -> Floats | LeftOut:
        values: Floats = series.cast(pl.Float64).to_numpy()
        if self._markers:
            text = pl.Series(self._markers).str.replace(",", ".", literal=True)
            # Through the column's own type, or -9.9 would not match its float32.
            markers = text.cast(series.dtype if series.dtype.is_float() else pl.Float64, strict=False)
            values = np.where(np.isin(values, markers.drop_nulls().to_numpy()), np.nan, values)
        if (infinite := np.isinf(values)).any():
            row = int(infinite.argmax())
            raise InputError(
                f"{self._cells.at(row, self._name)}: {quoted(self._series[row])} is infinite. "
                "Correct it, or list inf and -inf under schema.missing."
            )
        holds = screen_numbers(self._name, values) if screen else None
        return LeftOut(holds, "numeric") if holds else values

    def _categories(self, text: pl.Series, present: pl.Series) -> Coded | LeftOut:
        """`present` holds each value that is not missing at least once, trimmed."""
        distinct = present.unique(maintain_order=True)
        pattern = _WITH_SYMBOL if len(distinct) <= 10 else f"{_WITH_SYMBOL}|{_WITH_WORD}"
        amounts = distinct.filter(distinct.str.contains(pattern))
        if len(amounts) >= 0.8 * len(distinct):
            row = (text.str.strip_chars() == amounts[0]).arg_true()[0]
            raise InputError(
                f"{self._cells.at(row, self._name)}: {quoted(amounts[0])} is a number with a unit. Keep "
                "only the numbers, or list the column under schema.categorical or schema.ignore."
            )
        filled = text.count() - int(text.is_in(list(MISSING)).sum())
        if holds := screen_text(self._name, distinct, filled):
            return LeftOut(holds, "categorical")
        return encode(self._where, text, self._markers)

    def _not_a_number(self, text: pl.Series, strays: pl.Series, *, may_be_categorical: bool) -> InputError:
        row = strays[0]
        others = f" (nor {counted(len(strays) - 1, 'other cell')} here)" if len(strays) > 1 else ""
        if is_number(text[row]):
            remedy = "Use one decimal mark throughout, and check schema.decimal"
        else:
            remedy = "Correct it, or list it under schema.missing"
        if may_be_categorical:
            remedy += "; if the column is not numeric, list it under schema.categorical or schema.ignore"
        return InputError(f"{self._cells.at(row, self._name)}: {quoted(text[row])} is not a number{others}. {remedy}.")


def _are_slips(values: pl.Series, strays: pl.Series) -> bool:
    """Whether text among numbers is a fault, unlike a scale of 1, 2 and "more", or codes like 12 and A7."""
    numbers = values.count()
    if numbers == 0:
        return is_number(strays[0])
    if len(strays) < 0.15 * numbers or len(strays) <= min(2, numbers):
        return True
    if any(map(is_number, strays.head(100))):
        return True
    measured = bool((values != values.floor()).any())
    return values.drop_nulls().n_unique() > 10 and (measured or strays.n_unique() <= 20)
