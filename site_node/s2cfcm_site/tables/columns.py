"""Reads one column's cells as numbers, as text or as ids. What the column holds is decided elsewhere."""

import numpy as np
import polars as pl

from s2cfcm_common.arrays import Floats
from s2cfcm_common.errors import InputError
from s2cfcm_common.settings.schema import Schema
from s2cfcm_site.tables.categories import as_text, is_opaque
from s2cfcm_site.tables.cells import Cells, counted, quoted
from s2cfcm_site.tables.numerals import MISSING, MISSING_NUMBER, decimal_shown, is_number, parse_numbers

ID_REMEDY = "Give each row its own id, or list the column under schema.ignore and leave schema.id unset."


class Column:
    """One column of a file, with what it takes to name a cell in a message."""

    def __init__(self, cells: Cells, index: int, schema: Schema) -> None:
        self.name = cells.names[index]
        self.series = cells.frame.to_series(index)
        self.where = f"{cells.source}, column {self.name!r}"
        self._cells = cells
        self._markers = schema.missing_in(self.name)
        self._decimal = schema.decimal

    def at(self, row: int) -> str:
        """Return the opening of a message about one cell."""
        return f"{self._cells.source}, {self._cells.place(row)}, column {self.name!r}"

    def text(self) -> pl.Series:
        return as_text(self.where, self.series)

    def trimmed(self, text: pl.Series) -> pl.Series:
        """Return the cells trimmed, and null where one is missing."""
        text = text.str.strip_chars()
        markers = [*MISSING, *(marker for marker in self._markers if not is_number(marker))]
        return text.set(text.is_in(markers).fill_null(False), None)

    def parse(self, text: pl.Series) -> tuple[pl.Series, pl.Series]:
        """Return the numbers in trimmed text, and the rows that hold something else."""
        decimal = self._decimal or self._cells.decimal or "."
        values = parse_numbers(text, decimal)
        non_numbers = self._non_numbers(text, values)
        if self._decimal is None and text.gather(non_numbers).str.contains("[0-9][.,][0-9]").any():
            # This column may differ from the rest of the file, if it does so throughout.
            other = parse_numbers(text, "," if decimal == "." else ".")
            other_non_numbers = self._non_numbers(text, other)
            if len(other_non_numbers) < len(non_numbers):
                return other, other_non_numbers
        return values, non_numbers

    def numbers(self, *, may_be_categorical: bool) -> Floats:
        """Return the cells as finite numbers, and NaN where one is missing."""
        series = self.series
        if series.null_count() == len(series) and not is_opaque(series.dtype):
            return np.full(len(series), np.nan)
        if not series.dtype.is_numeric():
            series = self._text_as_numbers(may_be_categorical)
        values: Floats = series.cast(pl.Float64).to_numpy()
        if self._markers:
            text = pl.Series(self._markers).str.replace(",", ".", literal=True)
            # Markers are cast to the column's own type, since -9.9 differs between float32 and float64.
            markers = text.cast(series.dtype if series.dtype.is_float() else pl.Float64, strict=False)
            values = np.where(np.isin(values, markers.drop_nulls().to_numpy()), np.nan, values)
        if (infinite := np.isinf(values)).any():
            row = int(infinite.argmax())
            raise InputError(
                f"{self.at(row)}: {quoted(self.series[row])} is infinite. "
                "Correct it, or list inf and -inf under schema.missing."
            )
        return values

    def ids(self) -> pl.Series:
        return self.text().str.strip_chars().fill_null("").alias("id")

    def id_fault(self, ids: pl.Series) -> str | None:
        """Return why these ids cannot name the objects, or None if they can."""
        empty = (ids == "").arg_true()
        if len(empty):
            return f"{self.at(empty[0])}: the id is empty. {ID_REMEDY}"
        if are_distinct(ids):
            return None
        repeated = ids.filter(ids.is_duplicated()).unique(maintain_order=True)
        places = " and ".join(self._cells.place(row) for row in (ids == repeated[0]).arg_true().head(2))
        shown = ", ".join([f"{quoted(repeated[0])} ({places})", *map(quoted, repeated.slice(1, 9))])
        more = " and more" if len(repeated) > 10 else ""
        return f"{self.where} has {counted(len(repeated), 'repeated id')}: {shown}{more}. {ID_REMEDY}"

    def _non_numbers(self, text: pl.Series, values: pl.Series) -> pl.Series:
        rows = (values.is_null() & text.is_not_null()).arg_true()
        markers = [*MISSING_NUMBER, *(marker.lower() for marker in self._markers)]
        return rows.filter(~text.gather(rows).str.to_lowercase().is_in(markers))

    def _text_as_numbers(self, may_be_categorical: bool) -> pl.Series:
        text = self.trimmed(self.text())
        values, non_numbers = self.parse(text)
        if len(non_numbers):
            raise self._not_a_number(text, non_numbers, may_be_categorical)
        if not (self._decimal or self._cells.decimal):
            rows = text.str.contains(",", literal=True).arg_true()
            if len(rows) and decimal_shown(text.drop_nulls().unique()) is None:
                raise InputError(
                    f"{self.at(rows[0])}: the comma in {quoted(text[rows[0]])} could mark "
                    'decimals or thousands. Set schema.decimal to "," or ".".'
                )
        return values

    def _not_a_number(self, text: pl.Series, non_numbers: pl.Series, may_be_categorical: bool) -> InputError:
        row = non_numbers[0]
        others = f" (nor {counted(len(non_numbers) - 1, 'other cell')} here)" if len(non_numbers) > 1 else ""
        if is_number(text[row]):
            remedy = "Use one decimal mark throughout, and check schema.decimal"
        else:
            remedy = "Correct it, or list it under schema.missing"
        if may_be_categorical:
            remedy += "; if the column is not numeric, list it under schema.categorical or schema.ignore"
        return InputError(f"{self.at(row)}: {quoted(text[row])} is not a number{others}. {remedy}.")


def are_distinct(ids: pl.Series) -> bool:
    # Sorting hashes is much cheaper than counting distinct strings.
    hashes = np.sort(ids.hash().to_numpy())
    return not (hashes[1:] == hashes[:-1]).any() or ids.n_unique() == len(ids)
