"""Infers a table's title, header and decimal mark from the first rows of a text file or sheet."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from s2cfcm_common.errors import InputError
from s2cfcm_common.names import caseless
from s2cfcm_common.settings.schema import Schema
from s2cfcm_site.tables.cells import counted, empty_file
from s2cfcm_site.tables.numerals import MISSING, decimal_shown, is_number, is_text
from s2cfcm_site.tables.roles import Kinds, text_columns
from s2cfcm_site.tables.screening import is_id_name
from s2cfcm_site.tables.table import check_width

HEAD_ROWS = 100
_MIN_ROWS_TO_COMPARE = 8
_MAX_HEADER_ROWS = 4


class Record(NamedTuple):
    """A row that is not empty. Lines count from 1, and a quoted cell may span several."""

    line: int
    last_line: int
    cells: list[str]
    opens_with_quote: bool = False


@dataclass(frozen=True)
class Heading:
    """How a table starts."""

    names: list[str]
    has_header: bool
    body: Sequence[Record]
    """The first rows of data; never empty."""
    layout: dict[str, object]
    """The schema's `header` and `skip` under which the file reads the same."""
    notes: tuple[str, ...]

    def numeric_candidates(self, schema: Schema, kinds: Kinds) -> list[int]:
        """Return the columns that may hold numbers."""
        as_text = text_columns(schema, kinds)
        return [index for index, name in enumerate(self.names) if caseless(name) not in as_text]


def usual_width(records: Sequence[Record]) -> int:
    """Return the commonest number of cells in a row. The later row wins a tie, since titles come first."""
    return Counter(len(record.cells) for record in reversed(records)).most_common(1)[0][0]


def default_names(source: str, width: int, schema: Schema) -> list[str]:
    """Return the names of a file's columns when it gives none."""
    if not schema.columns:
        return [f"x{index}" for index in range(width)]
    if len(schema.columns) != width:
        raise InputError(
            f"{source} has {counted(width, 'column')}, but schema.columns names {len(schema.columns)}. "
            "Give one name for each column."
        )
    return list(schema.columns)


def find_heading(source: str, head: Sequence[Record], schema: Schema, features: Collection[str]) -> Heading:
    """Split the first rows into title, header and data. `features` are folded names that a header may hold."""
    if not head:
        raise empty_file(source, " below the lines that schema.skip passes over" if schema.skip else "")
    width = usual_width(head)
    check_width(source, width)
    expected = {caseless(name) for name in [schema.id or "id", schema.label or "label", *schema.columns, *features]}
    has_header = schema.header
    short = None if has_header is False else _header_over_row_names(head, width, expected)
    if short is not None:
        head = [*head[:short], head[short]._replace(cells=["", *head[short].cells]), *head[short + 1 :]]
        has_header = True
    start = 0 if schema.skip is not None else _title_rows(head, width)
    if has_header is None:
        has_header = _is_header(source, head[start], head[start + 1 :], expected)
    if start and not has_header:
        start = _start_without_header(source, head, start, schema)
    header_rows = (schema.header_rows or 1) if has_header else 0
    body = head[start + header_rows :]
    if not body:
        raise InputError(
            f"{source} has column names but no rows. Add rows, or set schema.header to false "
            f"if line {head[start].line} is data."
        )
    layout: dict[str, object] = {"header": has_header, "skip": head[start].line - 1 if start else schema.skip}
    notes = ["Skipped the lines above the table."] if start else []
    if has_header:
        if schema.header_rows is None:
            _refuse_further_header_rows(source, body)
        elif features:
            _refuse_objects_in_header(source, head[start + 1 : start + header_rows], body)
        return Heading(head[start].cells, True, body, layout, tuple(notes))
    if schema.header is None and not schema.columns:
        notes.append("The table has no header, so its columns are named x0, x1 and so on.")
    named = len(schema.columns)
    if 0 < named < width and not any(any(record.cells[named:]) for record in body):
        names = [*schema.columns, *[""] * (width - named)]  # each line ends in separators
    else:
        names = default_names(source, width, schema)
    return Heading(names, False, body, layout, tuple(notes))


def find_decimal(source: str, rows: Sequence[Record], columns: Sequence[int], semicolons: bool) -> str | None:
    """Return the decimal mark that these columns show, if just one."""
    # Each column's cells, with the first line that holds each.
    heads = [{row.cells[k]: row.line for row in reversed(rows) if k < len(row.cells)} for k in columns]
    cells = [cell for head in heads for cell in head]
    if decimal := decimal_shown(cells):
        return decimal
    # Semicolons, or another column's decimal commas, hint at a country that writes a thousand as 1.000.
    if semicolons or any(decimal_shown([cell]) == "," for cell in cells):
        for head in heads:
            dotted = [cell for cell in head if "." in cell and is_number(cell)]
            if dotted and not any(decimal_shown([cell]) for cell in head):
                cell = min(dotted, key=head.__getitem__)
                raise InputError(
                    f"{source}, line {head[cell]}: the point in {cell!r} could mark decimals or thousands. "
                    'Set schema.decimal to "." or ",", and use that mark in every column.'
                )
    return None


def _columns(rows: Sequence[Record], width: int) -> list[list[str]]:
    """Return the cells of each column that are not missing."""
    return [
        [row.cells[index] for row in rows if index < len(row.cells) and row.cells[index] not in MISSING]
        for index in range(width)
    ]


def _header_over_row_names(head: Sequence[Record], width: int, expected: set[str]) -> int | None:
    """Return the place of a header that is one cell short because, as R writes it, the row names have no name."""
    place = next(index for index, record in enumerate(head) if len(record.cells) == width) - 1
    header = head[place]
    rows = head[place + 1 :]
    if place < 0 or len(header.cells) != width - 1 or not all(header.cells) or header.cells[0].startswith("#"):
        return None
    row_names = [row.cells[0] for row in rows]
    if len(set(row_names)) < len(rows) or not any(row.cells[-1] for row in rows):
        return None
    is_quoted = header.opens_with_quote and all(row.opens_with_quote for row in rows)
    is_count = len(rows) >= _MIN_ROWS_TO_COMPARE and row_names == [str(n + 1) for n in range(len(rows))]
    # Under a first name such as id, it is rather the last name that is lacking.
    is_named = width > 2 and all(map(is_text, row_names)) and not is_id_name(header.cells[0])
    if not (is_quoted or is_count or is_named):
        return None
    try:
        is_title = _is_header("", rows[0], rows[1:], expected)
    except InputError:
        return None
    return None if is_title else place


def _refuse_further_header_rows(source: str, body: Sequence[Record]) -> None:
    """Raise if the first rows are not objects. Survey tools write questions there, and laboratories write units."""
    count = 0
    while count < min(_MAX_HEADER_ROWS, len(body) - 1):
        is_rule = all(not cell.strip("-–—") for cell in body[count].cells)
        fits = _cells_fit(body[count], body[_MAX_HEADER_ROWS:])
        may_be_object = fits.count(False) < 2 or fits.count(True) > len(fits) / 4
        if may_be_object and not is_rule:
            break
        count += 1
    if count:
        lines = f"line {body[0].line}" + (f" to line {body[count - 1].last_line}" if count > 1 else "")
        raise InputError(
            f"{source}, {lines}: this is unlike the rows below, so it holds questions, units or dashes and not "
            f"objects. Set schema.header_rows to {count + 1} to pass over it, or to 1 if it does hold objects."
        )


def _refuse_objects_in_header(source: str, further: Sequence[Record], body: Sequence[Record]) -> None:
    """Raise if schema.header_rows would skip objects. A saved model keeps that setting, but a new file may differ."""
    for record in further:
        fits = _cells_fit(record, body, min_rows=1)
        if 2 * fits.count(True) > len(fits):
            raise InputError(
                f"{source}, line {record.line}: this looks like an object, but schema.header_rows counts it "
                "as header. Set schema.header_rows for this file."
            )


def _cells_fit(record: Record, below: Sequence[Record], min_rows: int = 5) -> list[bool]:
    """Return whether each cell is like those below it. Only columns of numbers or recurring categories count."""
    fits = []
    for cell, column in zip(record.cells, _columns(below, len(record.cells)), strict=True):
        if len(column) < min_rows or not (is_text(cell) or is_number(cell)):
            continue
        if not any(map(is_text, column)):
            fits.append(is_number(cell))
        elif caseless(cell) in map(caseless, column):
            fits.append(True)
        else:
            # The share of values seen once is the chance that a true object brings a new one.
            novelty = list(Counter(column).values()).count(1) / len(column)
            if novelty <= (0.05 if _pattern(cell) in map(_pattern, column) else 0.5):
                fits.append(False)
    return fits


def _title_rows(head: Sequence[Record], width: int) -> int:
    """Return the number of rows above the first one that fills most of the table's width."""
    rows = [record.cells for record in head if len(record.cells) == width]
    used = sum(any(column) for column in zip(*rows, strict=True))
    for index, cells in enumerate(record.cells for record in head):
        # An index column is often unnamed.
        filled = sum(map(bool, cells[1:])) + 1
        if 2 * filled > used and not (len(cells) != width and cells[0].startswith("#")):
            following = head[index + 1].cells if index + 1 < len(head) else []
            is_caption = len(cells) != width and len(following) == width and all(map(is_text, following))
            if not is_caption:
                return index
    return 0


def _start_without_header(source: str, head: Sequence[Record], start: int, schema: Schema) -> int:
    """Return where the data starts if there is no header. A sparse first row may be a title or an object."""
    width = len(head[start].cells)
    above = [record.cells for record in head[:start]]
    if all(len(cells) == width and any(map(is_number, cells)) for cells in above):
        return 0
    if all(cells[0].startswith("#") for cells in above):
        return start
    is_title = all(is_text(cells[0]) and not any(cells[1:]) for cells in above)
    # One column with decimal commas looks like two columns under a title.
    if is_title and is_number(head[start].cells[0]) and (width > 2 or schema.header is False):
        return start
    raise InputError(
        f"{source}, line {head[0].line}: this has fewer cells than the {width} of line {head[start].line}, "
        f"and no header follows it. If it is a title, set schema.skip to {head[start].line - 1}; "
        "otherwise complete it, or set schema.separator."
    )


def _is_header(source: str, first: Record, below: Sequence[Record], expected: set[str]) -> bool:
    """Return whether the first row holds names. Raise if it could as well be an object."""
    cells = first.cells
    if any(is_text(cell) and caseless(cell) in expected for cell in cells):
        return True
    columns = _columns(below, len(cells))
    numbers = [cell for cell in cells if is_number(cell)]
    words = [(cell, column) for cell, column in zip(cells, columns, strict=True) if is_text(cell)]
    over_numbers = sum(2 * sum(map(is_number, column)) > len(column) for _, column in words)
    if over_numbers and len(words) >= len(numbers):
        return True
    evidence = _evidence_of_numeric_names(cells, columns) if len(below) >= _MIN_ROWS_TO_COMPARE else 0
    if _is_numbering(numbers) or evidence >= 2:
        if over_numbers or not cells[0] or (words and evidence >= 3):
            return True
    elif not over_numbers:
        # A name does not come up again in its own column, and a category does.
        recurring = sum(cell in column for cell, column in words)
        return not numbers and 2 * recurring < len(words)
    raise InputError(
        f"{source}, line {first.line}: this could be column names or the first object. "
        "Set schema.header to true or false."
    )


def _evidence_of_numeric_names(cells: list[str], columns: list[list[str]]) -> int:
    """Return how strongly a row's numbers look like times, doses or wavelengths: 2 raises a doubt, and 3 settles it."""
    pairs = [(cell, list(filter(is_number, column))) for cell, column in zip(cells, columns, strict=True)]
    pairs = [(cell, column) for cell, column in pairs if is_number(cell) and column]
    values = [_rough_value(cell) for cell, _ in pairs]
    if len(values) < 2 or len(set(values)) < len(values):
        return 0
    below = list(zip(*([_rough_value(cell) for cell in column] for _, column in pairs), strict=False))
    evidence = 0
    if _is_ordered(values) and 2 * sum(map(_is_ordered, below)) < len(below):
        evidence += 2 if len(values) >= 6 else 1
    if 4 * sum(_is_unlike(cell, column) for cell, column in pairs) >= 3 * len(pairs):
        evidence += 2
    words = [(cell, column) for cell, column in zip(cells, columns, strict=True) if is_text(cell)]
    if words and all(_pattern(cell) not in map(_pattern, column) for cell, column in words):
        are_uniform = all(len(set(map(_pattern, column))) == 1 for _, column in words)
        evidence += 2 if evidence or are_uniform else 1
    return evidence


def _rough_value(cell: str) -> float:
    """Return a cell as a number that is near enough to compare, whichever the decimal mark."""
    start = re.match(r"-?[0-9]*\.?[0-9]+", cell.replace(",", "."))
    return float(start[0]) if start else 0.0


def _is_ordered(values: Sequence[float]) -> bool:
    return len(values) > 2 and len({after > before for before, after in pairwise(values)}) == 1


def _is_unlike(cell: str, column: list[str]) -> bool:
    """Return whether a number is written as a whole one over fractions, or lies far outside its column."""
    if cell.isdecimal() and 5 * sum(other.lstrip("-").isdecimal() for other in column) < len(column):
        return True
    values = list(map(_rough_value, column))
    value = _rough_value(cell)
    return max(min(values) - value, value - max(values)) > max(values) - min(values)


def _pattern(cell: str) -> str:
    """Return a cell's pattern of letters and digits: the same for g7 and g12, and another for gene."""
    return re.sub("[0-9]+", "9", re.sub("[A-Z]+", "A", re.sub("[a-z]+", "a", cell)))


def _is_numbering(numbers: list[str]) -> bool:
    """Return whether these look like names: positions from 0, or evenly spaced years or wavelengths."""
    if len(numbers) < 2 or not all(number.isdecimal() and len(number) <= 4 for number in numbers):
        return False
    values = [int(number) for number in numbers]
    steps = {after - before for before, after in pairwise(values)}
    if len(values) == 2:
        return steps == {1} and 1900 <= values[0] <= 2100
    return steps == {1} if values[0] == 0 else len(steps) == 1 and min(steps) > 0 and values[0] >= 200
