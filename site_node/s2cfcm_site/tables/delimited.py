"""Splits CSV and its relatives into cells.

The first rows show the separator, the header and which columns hold plain numbers. Polars then parses the file with
that schema. It takes only regular CSV and names no line, so Python's `csv` reads the files that it cannot.
"""

import csv
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from itertools import islice
from pathlib import Path
from statistics import fmean

import polars as pl

from s2cfcm_common.errors import InputError
from s2cfcm_common.settings.schema import Schema
from s2cfcm_site.tables.cells import PIECE_BYTES, Cells, Pieces, counted, empty_rows
from s2cfcm_site.tables.header import HEAD_ROWS, Heading, Record, find_decimal, find_heading, usual_width
from s2cfcm_site.tables.numerals import MISSING_NUMBER, is_number
from s2cfcm_site.tables.roles import Kinds
from s2cfcm_site.tables.screening import is_id_name
from s2cfcm_site.tables.text_file import TextFile

_SEPARATORS = "\t;|, "  # the earlier wins a tie
_HEAD_CHARACTERS = 1 << 17
_BATCH_ROWS = 20_000


def read_delimited(path: Path, schema: Schema, kinds: Kinds) -> Pieces:
    file = TextFile(path, schema.encoding)
    skip = schema.skip or 0
    separator = schema.separator or _find_separator(_sample_lines(file, skip))
    head = _head(_records(file, separator, skip))
    heading = find_heading(str(path), head, schema, kinds)
    candidates = heading.numeric_candidates(schema, kinds)
    decimal = schema.decimal or find_decimal(str(path), heading.body, candidates, separator == ";")
    layout = heading.layout | {"separator": separator, "decimal": decimal}
    numeric = {} if decimal == "," else _plain_numeric_columns(heading, candidates)

    def cells(piece: TextFile) -> Cells:
        head_lines = 0 if piece.lines_above else heading.body[0].line - 1
        frame = _parse(piece, separator, heading, head_lines, numeric)

        def place(row: int) -> str:
            return f"line {next(islice(_records(piece, separator, head_lines), row, None)).line}"

        return Cells(str(path), heading.names, frame, place, decimal, layout, heading.has_header, heading.notes)

    def each() -> Iterator[Cells]:
        return map(cells, file.pieces(PIECE_BYTES, heading.body[-1].last_line))

    return Pieces(file.size, lambda: cells(file), each, file.max_lines)


def _split(lines: Iterable[str], separator: str, skip: int) -> Iterator[Record]:
    """Yield the rows that are not empty. `skip` lines of the file come before these."""
    quoted_lines: set[int] = set()

    def prepared() -> Iterator[str]:
        for number, text in enumerate(lines, skip + 1):
            if text.startswith('"') and number <= skip + 2 * HEAD_ROWS:
                quoted_lines.add(number)
            yield text.replace("\t", " ").strip() + "\n" if separator == " " else text

    reader = csv.reader(prepared(), delimiter=separator, skipinitialspace=True)
    line = skip + 1
    for row in reader:
        cells = [cell.strip() for cell in row]
        if any(cells):
            yield Record(line, skip + reader.line_num, cells, line in quoted_lines)
        line = skip + reader.line_num + 1


def _records(file: TextFile, separator: str, skip: int) -> Iterator[Record]:
    """Yield the rows after the first `skip` lines. Raise if a quote is never closed."""
    ended = False

    def lines() -> Iterator[str]:
        nonlocal ended
        yield from islice(file.lines(), skip, None)
        ended = True

    line = file.lines_above + skip + 1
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


def _sample_lines(file: TextFile, skip: int) -> list[str]:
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
    """Return the separator that gives the most rows of one width and the most numbers; else a comma."""
    scores: dict[str, float] = {}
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
        numeric_share = fmean(is_number(cell) for cells in even[-5:] for cell in cells)
        if separator == " ":  # spaces also occur inside cells, so they need better evidence
            is_last_resort = not scores and (numeric_share > 0 or '" "' in lines[-1])
            if numeric_share <= 0.5 and not is_last_resort:
                continue
        scores[separator] = len(even) / len(records) + numeric_share / 2
    return max(scores, key=scores.__getitem__, default=",")


def _plain_numeric_columns(heading: Heading, candidates: Collection[int]) -> dict[int, str]:
    """Return the columns whose head Polars can parse as numbers, each with its marker for a missing cell."""
    rows = [record.cells for record in heading.body if len(record.cells) == len(heading.names)]
    markers = {}
    for index in candidates:
        name = heading.names[index]
        if not name or is_id_name(name):  # as a number, an id would lose its leading zeros and its last digits
            continue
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


def _parse(file: TextFile, separator: str, heading: Heading, skip: int, numeric: dict[int, str]) -> pl.DataFrame:
    """Return the rows that are not empty, by the fastest reading that suits the file."""
    if _suits_polars(file, separator, skip):
        frame = _parse_with_polars(file, separator, heading, skip, numeric)
        if frame is None and numeric:  # a numeric column may hold text further down
            frame = _parse_with_polars(file, separator, heading, skip, {})
        if frame is not None:
            return frame
    return _parse_row_by_row(file, separator, heading, skip)


def _suits_polars(file: TextFile, separator: str, skip: int) -> bool:
    """Return False for what Polars may misread: runs of spaces, lone carriage returns, or an open quote at the end."""
    if next(file.lines(), "").startswith("x^"):  # it takes these two bytes for the start of compressed data
        return False
    if separator == " " or file.last_line().count(b'"') % 2:
        return False
    return not any(line.endswith("\r") for line in islice(file.lines(), skip + 1))


def _parse_with_polars(
    file: TextFile, separator: str, heading: Heading, skip: int, numeric: dict[int, str]
) -> pl.DataFrame | None:
    """Return None if the file is not regular CSV, or if a `numeric` column holds other text than its marker."""
    width = len(heading.names)
    markers = {str(index): marker for index, marker in numeric.items() if marker}
    try:
        frame = pl.read_csv(
            file.content,
            has_header=False,
            separator=separator,
            skip_lines=skip,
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
    # Polars silently pads a short row with nulls. The file then has too few separators.
    between = _separators_between_cells(file, separator, skip, text)
    if between == (width - 1) * filled.height and (width > 1 or not markers):
        return filled
    # Rows of bare separators are dropped. With markers, they cannot be told from objects whose cells are all missing.
    if between == (width - 1) * frame.height and not markers:
        return filled
    return None


def _separators_between_cells(file: TextFile, separator: str, skip: int, text: list[pl.Series]) -> int:
    skipped = sum(line.count(separator) for line in islice(file.lines(), skip))
    holding = [column for column in text if column.str.contains(separator, literal=True).any()]
    inside = sum(int(column.str.count_matches(separator, literal=True).sum()) for column in holding)
    return file.count(separator) - skipped - inside


def _parse_row_by_row(file: TextFile, separator: str, heading: Heading, skip: int) -> pl.DataFrame:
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

    rows = map(fitted, _records(file, separator, skip))
    text = {str(index): pl.String for index in range(width)}
    batches = [pl.DataFrame(schema=text)]
    while batch := list(islice(rows, _BATCH_ROWS)):
        batches.append(pl.DataFrame(batch, schema=text, orient="row"))
    return pl.concat(batches)
