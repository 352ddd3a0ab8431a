"""Reads the cells of one sheet of an Excel or OpenDocument workbook."""

from pathlib import Path

import fastexcel
import polars as pl

from s2cfcm_common.errors import InputError
from s2cfcm_common.names import fold
from s2cfcm_common.settings.schema import Schema
from s2cfcm_site.tables.cells import Cells, empty_rows
from s2cfcm_site.tables.header import HEAD_ROWS, Record, find_heading
from s2cfcm_site.tables.roles import text_columns


def read_workbook(path: Path, schema: Schema, kinds: dict[str, bool]) -> Cells:
    try:
        book = fastexcel.read_excel(path)
        frame = _sheet_as_text(book, _choose_sheet(path, book, schema.sheet))
    except fastexcel.FastExcelError as error:
        reason = str(error).splitlines()[0]
        raise InputError(
            f"{path} cannot be read as a workbook ({reason}). Save it again as .xlsx, with no password."
        ) from None
    frame = frame.slice(schema.skip or 0)
    filled = ~empty_rows(frame) if frame.width else pl.Series(dtype=pl.Boolean)
    lines = filled.arg_true() + 1 + (schema.skip or 0)
    frame = frame.filter(filled)
    head = [
        Record(line, line, [(cell or "").strip() for cell in row])
        for line, row in zip(lines.head(HEAD_ROWS), frame.head(HEAD_ROWS).iter_rows(), strict=True)
    ]
    heading = find_heading(str(path), head, schema, kinds)
    start = len(head) - len(heading.body)
    if schema.decimal == ",":
        # The setting is about typed text. Cells that hold true numbers came out with points.
        as_text = text_columns(schema, kinds)
        measured = [index for index, name in enumerate(heading.names) if fold(name) not in as_text]
        frame = frame.with_columns(pl.nth(measured).str.replace(r"^(-?[0-9]+)\.([0-9e+-]+)$", "${1},${2}"))
    return Cells(
        str(path),
        heading.names,
        frame.slice(start),
        place=lambda row: f"row {lines[start + row]}",
        has_header=heading.has_header,
        notes=heading.notes,
    )


def _choose_sheet(path: Path, book: fastexcel.ExcelReader, wanted: str | None) -> str:
    names = book.sheet_names
    if wanted is not None:
        for name in names:
            if fold(name) == fold(wanted):
                return name
        raise InputError(f"{path} has no sheet {wanted!r}. Set schema.sheet to one of {names}.")
    if len(names) == 1:
        return names[0]
    sheets = (book.load_sheet(name, dtypes="string") for name in names)
    tables = [sheet.name for sheet in sheets if sheet.visible == "visible" and sheet.height]
    if len(tables) > 1:
        raise InputError(f"{path} has several sheets with data. Set schema.sheet to one of {tables}.")
    return (tables or names)[0]


def _sheet_as_text(book: fastexcel.ExcelReader, name: str) -> pl.DataFrame:
    """Every cell as text, so that a sheet and a CSV file are interpreted alike."""
    text = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string").to_polars()
    numbers = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="float").to_polars()
    # The library rounds a number when it writes it as text.
    return pl.DataFrame(
        exact.cast(pl.String).zip_with((shown.cast(pl.Float64, strict=False) != exact).fill_null(False), shown)
        for shown, exact in zip(text, numbers, strict=True)
    )
