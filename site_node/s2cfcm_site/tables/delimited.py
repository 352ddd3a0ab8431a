"""Splits CSV and its relatives into cells: judged from the head, then parsed once by Polars."""

import csv
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from itertools import islice
from pathlib import Path

import polars as pl

from s2cfcm_common.errors import InputError
from s2cfcm_common.settings.schema import Schema
from s2cfcm_site.tables.cells import PIECE_BYTES, Cells, Pieces, counted, empty_rows
from s2cfcm_site.tables.header import HEAD_ROWS, Heading, Record, find_decimal, find_heading, usual_width
from s2cfcm_site.tables.numerals import MISSING_NUMBER, is_number
from s2cfcm_site.tables.screening import is_id_name
from s2cfcm_site.tables.text_file import TextFile

_SEPARATORS = "\t;|, "
_HEAD_CHARACTERS = 1 << 17
_BATCH_ROWS = 20_000


def read_delimited(path: Path, schema: Schema, kinds: dict[str, bool]) -> Pieces:
    file = TextFile(path, schema.encoding)
    skip = schema.skip or 0
    separator = schema.separator or _find_separator(_first_lines(file, skip))
    head = _head(_records(file, separator, skip))
    heading = find_heading(str(path), head, schema, kinds)
    measured = heading.measured(schema, kinds)
    decimal = schema.decimal or find_decimal(str(path), heading.body, measured, separator == ";")
    layout = heading.layout | {"separator": separator, "decimal": decimal}
    # As a number, an id would lose its leading zeros and its last digits.
    plain = [index for index in measured if heading.names[index] and not is_id_name(heading.names[index])]
    numeric = {} if decimal == "," else _plain_numeric_columns(heading, plain)

    def cells(piece: TextFile) -> Cells:
        above = 0 if piece.lines_above else heading.body[0].line - 1
        frame = None
        if _suits_polars(piece, separator, above):
            frame = _parse(piece, separator, heading, above, numeric)
            if frame is None and numeric:
                frame = _parse(piece, separator, heading, above, {})
        if frame is None:
            frame = _parse_row_by_row(piece, separator, heading, above)

        def place(row: int) -> str:
            return f"line {next(islice(_records(piece, separator, above), row, None)).line}"

        return Cells(str(path), heading.names, frame, place, decimal, layout, heading.has_header, heading.notes)

    def each() -> Iterator[Cells]:
        return map(cells, file.pieces(PIECE_BYTES, heading.body[-1].last_line))

    return Pieces(file.size, lambda: cells(file), each, file.max_lines)


def _split(lines: Iterable[str], separator: str, above: int) -> Iterator[Record]:
    quoted_lines: set[int] = set()

    def prepared() -> Iterator[str]:
        for number, text in enumerate(lines, above + 1):
            if text.startswith('"') and number <= above + 2 * HEAD_ROWS:
                quoted_lines.add(number)
            yield text.replace("\t", " ").strip() + "\n" if separator == " " else text

    reader = csv.reader(prepared(), delimiter=separator, skipinitialspace=True)
    line = above + 1
    for row in reader:
        cells = [cell.strip() for cell in row]
        if any(cells):
            yield Record(line, above + reader.line_num, cells, line in quoted_lines)
        line = above + reader.line_num + 1


def _records(file: TextFile, separator: str, above: int) -> Iterator[Record]:
    """Yield the rows below the first `above` lines."""
    ended = False

    def lines() -> Iterator[str]:
        nonlocal ended
        yield from islice(file.lines(), above, None)
        ended = True

    line = file.lines_above + above + 1
    try:
        for record in _split(lines(), separator, line - 1):
            # The reader looks past the last line only from inside an open quote.
            if ended:
                raise csv.Error
            yield record
            line = record.last_line + 1
    except csv.Error:
        raise InputError(
            f"{file.path}, line {line}: a quote is never closed, or a cell is longer than "
            f"{csv.field_size_limit():,} characters. Close the quote, or shorten the cell."
        ) from None


def _first_lines(file: TextFile, skip: int) -> list[str]:
    lines: list[str] = []
    size = 0
    for line in islice(file.lines(), skip, None):
        if line.strip():
            lines.append(line)
            size += len(line)
        if len(lines) == HEAD_ROWS or (size > _HEAD_CHARACTERS and len(lines) >= 10):
            break
    return lines


def _head(records: Iterator[Record]) -> list[Record]:
    head = list(islice(records, 10))
    width = max((len(record.cells) for record in head), default=1)
    return head + list(islice(records, min(HEAD_ROWS, 20_000 // width)))


def _find_separator(lines: list[str]) -> str:
    """Return the separator that gives the evenest rows and then the most numbers; else a comma."""
    scores: dict[str, tuple[float, int]] = {}
    for separator in _SEPARATORS:
        if not any(separator in line for line in lines):
            continue
        try:
            records = list(_split(lines, separator, 0))
        except csv.Error:
            continue
        if not records or (width := usual_width(records)) == 1:
            continue
        even = [record.cells for record in records if len(record.cells) == width]
        numbers = sum(is_number(cell) for cells in even[-5:] for cell in cells) / (width * len(even[-5:]))
        # Spaces are also found inside cells, so they need better evidence.
        if separator != " " or numbers > 0.5 or (not scores and (numbers > 0 or '" "' in lines[-1])):
            scores[separator] = (len(even) / len(records) + numbers / 2, -_SEPARATORS.index(separator))
    return max(scores, key=scores.__getitem__, default=",")


def _suits_polars(file: TextFile, separator: str, above: int) -> bool:
    """Return whether Polars can parse the file: no runs of spaces, lone carriage returns or last open quote."""
    if next(file.lines(), "").startswith("x^"):  # it takes these two bytes for the start of compressed data
        return False
    if separator == " " or file.last_line().count(b'"') % 2:
        return False
    lines = islice(file.lines(), above + 1)
    return not any(line.endswith("\r") for line in lines)


def _plain_numeric_columns(heading: Heading, candidates: Collection[int]) -> dict[int, str]:
    """Return the columns whose head Polars can parse as numbers, each with its marker for a missing cell."""
    rows = [record.cells for record in heading.body if len(record.cells) == len(heading.names)]
    markers = {}
    for index in candidates:
        others = {row[index] for row in rows if row[index] and not _is_plain(row[index])}
        if len(others) <= 1 and all(cell.lower() in MISSING_NUMBER for cell in others):
            markers[index] = others.pop() if others else ""
    # A column with no gap in the head will most likely use its neighbours' marker.
    usual = Counter(filter(None, markers.values())).most_common(1)
    return {index: marker or (usual[0][0] if usual else "") for index, marker in markers.items()}


def _is_plain(cell: str) -> bool:
    if cell.isdecimal() and cell != "0" and (cell.startswith("0") or len(cell) > 15):
        return False  # it may turn out to be an id
    try:
        float(cell)
    except ValueError:
        return False
    return True


def _parse(
    file: TextFile, separator: str, heading: Heading, above: int, numeric: dict[int, str]
) -> pl.DataFrame | None:
    """Return the rows that are not empty, or None if the file is less regular than this reading assumes."""
    width = len(heading.names)
    markers = {str(index): marker for index, marker in numeric.items() if marker}
    try:
        frame = pl.read_csv(
            file.content,
            has_header=False,
            separator=separator,
            skip_lines=above,
            schema={str(index): pl.Float64 if index in numeric else pl.String for index in range(width)},
            null_values=markers or None,
            truncate_ragged_lines=False,
            glob=False,
        )
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException):  # It panics at a lone quote.
        return None
    # Polars keeps the quotes of a cell that starts with a space.
    text = [column for column in frame if column.dtype == pl.String]
    if any(column.str.starts_with(" ").any() and column.str.contains('^ +"').any() for column in text):
        return None
    empty = empty_rows(frame)
    filled = frame.filter(~empty) if empty.any() else frame
    if frame.to_series(width - 1).null_count() == 0:
        return filled
    # Polars pads a short row without a word, but the file then has too few separators.
    between = _separators_between_cells(file, separator, above, text)
    if between == (width - 1) * filled.height and (width > 1 or not markers):
        return filled
    # A row of markers is an object, and here it would pass for a row of bare separators.
    if between == (width - 1) * frame.height and not markers:
        return filled
    return None


def _separators_between_cells(file: TextFile, separator: str, above: int, text: list[pl.Series]) -> int:
    skipped = sum(line.count(separator) for line in islice(file.lines(), above))
    holding = [column for column in text if column.str.contains(separator, literal=True).any()]
    inside = sum(int(column.str.count_matches(separator, literal=True).sum()) for column in holding)
    return file.count(separator) - skipped - inside


def _parse_row_by_row(file: TextFile, separator: str, heading: Heading, above: int) -> pl.DataFrame:
    """Return the rows as text. This is slower than Polars, but takes stray quotes and can name a faulty line."""
    width = len(heading.names)
    needed = max((index + 1 for index, name in enumerate(heading.names) if name), default=width)

    def fitted(record: Record) -> list[str]:
        cells = record.cells
        if len(cells) < needed or any(cells[width:]):
            raise InputError(
                f"{file.path}, line {record.line}: {counted(len(cells), 'cell')}, where the table has "
                f"{counted(width, 'column')}. Give the line one cell for each column, with quotes around "
                f"any that holds {separator!r}; delete it if it is not an object; or set schema.separator."
            )
        return cells[:width] + [""] * (width - len(cells))

    rows = map(fitted, _records(file, separator, above))
    text = {str(index): pl.String for index in range(width)}
    batches = [pl.DataFrame(schema=text)]
    while batch := list(islice(rows, _BATCH_ROWS)):
        batches.append(pl.DataFrame(batch, schema=text, orient="row"))
    return pl.concat(batches)
