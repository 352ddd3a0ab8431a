"""Reads the cells of one sheet of an Excel or OpenDocument workbook."""

import io
import re
import zipfile
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from s2cfcm_common.errors import InputError
from s2cfcm_common.names import caseless
from s2cfcm_common.settings.schema import Schema
from s2cfcm_site.tables.cells import Cells, empty_rows
from s2cfcm_site.tables.header import HEAD_ROWS, Record, find_decimal, find_heading
from s2cfcm_site.tables.roles import Kinds

if TYPE_CHECKING:
    from fastexcel import DType, ExcelReader

_READINGS: "tuple[DType, ...]" = ("string", "float", "boolean")
_NOT_COMPUTED = "#NOT COMPUTED"
_ERROR = re.compile(rb"<v>#[A-Z_]+!</v>")
_FORMULA = re.compile(rb"<c ([^>]*)><f\b[^>]*?(?:/>|>[^<]*</f>)(?:<v ?/>|<v>([^<]*)</v>)?</c>")


def read_workbook(path: Path, schema: Schema, kinds: Kinds) -> Cells:
    """Return every cell as text, so that a sheet and a CSV file are interpreted alike."""
    import fastexcel  # only a workbook waits for it

    try:
        book = fastexcel.read_excel(_with_marked_errors(path) if path.suffix.lower() in {".xlsx", ".xlsm"} else path)
        sheet = _choose_sheet(path, book, schema.sheet)
        typed, numbers = _text_and_numbers(book, sheet)
    except (fastexcel.FastExcelError, zipfile.BadZipFile) as error:
        reason = str(error).splitlines()[0]
        raise InputError(
            f"{path} cannot be read as a workbook ({reason}). Save it again as .xlsx, with no password."
        ) from None
    frame = pl.DataFrame(text.fill_null(number) for text, number in zip(typed, numbers, strict=True))
    rows = (~empty_rows(frame)).arg_true() if frame.width else pl.Series(dtype=pl.UInt32)
    rows = rows.filter(rows >= (schema.skip or 0))
    head = _records(frame, rows.head(HEAD_ROWS))
    heading = find_heading(str(path), head, schema, kinds)
    rows = rows.slice(len(head) - len(heading.body))
    candidates = heading.numeric_candidates(schema, kinds)
    # Only cells that hold text show a decimal mark. Those that hold numbers are then written with the same one.
    decimal = schema.decimal or find_decimal(str(path), _records(typed, rows.head(HEAD_ROWS)), candidates, False)
    columns = []
    notes = list(heading.notes)
    for index, (text, number) in enumerate(zip(typed[rows], numbers[rows], strict=True)):
        if decimal == "," and index in candidates:
            number = number.str.replace(".", ",", literal=True)
        if (text == _NOT_COMPUTED).any():
            text = text.replace(_NOT_COMPUTED, None)
            notes.append(
                f"Column {heading.names[index]!r} has formulas with no stored value, which count as missing. "
                "To store them, open the workbook in a spreadsheet program, recalculate it and save it."
            )
        columns.append(text.fill_null(number))
    return Cells(
        str(path),
        heading.names,
        pl.DataFrame(columns),
        place=lambda row: f"row {rows[row] + 1}",
        decimal=decimal,
        layout=heading.layout | {"decimal": decimal, "sheet": sheet},
        has_header=heading.has_header,
        notes=tuple(notes),
    )


def _records(frame: pl.DataFrame, rows: pl.Series) -> list[Record]:
    return [Record(row + 1, row + 1, [(cell or "").strip() for cell in frame.row(row)]) for row in rows]


def _with_marked_errors(path: Path) -> bytes:
    """Return the workbook with errors such as #SPILL!, which fastexcel refuses, and uncomputed formulas marked."""
    rewritten = io.BytesIO()
    with zipfile.ZipFile(path) as archive, zipfile.ZipFile(rewritten, "w") as copy:
        for name in archive.namelist():
            content = archive.read(name)
            if name.startswith("xl/worksheets/"):
                content = _with_marked_formulas(_ERROR.sub(b"<v>#N/A</v>", content), archive.read("xl/workbook.xml"))
            copy.writestr(name, content)
    return rewritten.getvalue()


def _with_marked_formulas(sheet: bytes, workbook: bytes) -> bytes:
    if b"<f" not in sheet:
        return sheet
    # Programs that cannot compute a formula store no value, or else 0 and a request to compute it on opening.
    has_dummy_zeros = b'fullCalcOnLoad="1"' in workbook and all(cell[2] == b"0" for cell in _FORMULA.finditer(sheet))

    def marked(cell: re.Match[bytes]) -> bytes:
        attributes, value = cell.groups()
        if (value or b't="str"' in attributes) and not has_dummy_zeros:
            return cell[0]
        return b'<c %s t="str"><v>%s</v></c>' % (re.sub(rb'\bt="\w+"', b"", attributes), _NOT_COMPUTED.encode())

    return _FORMULA.sub(marked, sheet)


def _choose_sheet(path: Path, book: "ExcelReader", wanted: str | None) -> str:
    names = book.sheet_names
    if wanted is not None:
        for name in names:
            if caseless(name) == caseless(wanted):
                return name
        raise InputError(f"{path} has no sheet {wanted!r}. Set schema.sheet to one of {names}.")
    if len(names) == 1:
        return names[0]
    sheets = (book.load_sheet(name, dtypes="string") for name in names)
    tables = [sheet.name for sheet in sheets if sheet.visible == "visible" and sheet.width and sheet.height]
    if len(tables) > 1:
        raise InputError(f"{path} has several sheets with data. Set schema.sheet to one of {tables}.")
    return (tables or names)[0]


def _text_and_numbers(book: "ExcelReader", name: str) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return a frame of the cells that hold text, and one of those that hold numbers, as text. The rest are null."""
    as_text, as_numbers, as_booleans = (
        book.load_sheet(name, header_row=None, skip_rows=0, dtypes=kind).to_polars() for kind in _READINGS
    )
    typed = []
    numbers = []
    for text, number, flag in zip(as_text, as_numbers, as_booleans, strict=True):
        # fastexcel gives a boolean for a number but not for text. It rounds a number that it gives as text.
        is_number = flag.is_not_null() & text.cast(pl.Float64, strict=False).is_not_null()
        typed.append(text.set(is_number, None))
        numbers.append(number.cast(pl.String).str.strip_suffix(".0").set(~is_number, None))
    return pl.DataFrame(typed), pl.DataFrame(numbers)
