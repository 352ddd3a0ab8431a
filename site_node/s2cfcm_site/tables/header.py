"""Finds a table's header, and any title above it, in the first rows of a text file or sheet."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from s2cfcm_common.errors import InputError
from s2cfcm_common.names import fold
from s2cfcm_common.settings.schema import Schema
from s2cfcm_site.tables.cells import counted
from s2cfcm_site.tables.numerals import MISSING, is_number, is_text
from s2cfcm_site.tables.table import check_width

HEAD_ROWS = 100


class Record(NamedTuple):
    """A row that is not empty. Lines count from 1, and a quoted cell may span several."""

    line: int
    last_line: int
    cells: list[str]


@dataclass(frozen=True)
class Heading:
    """How a table starts."""

    names: list[str]
    has_header: bool
    body: Sequence[Record]
    """The rows of data in the head; never empty."""
    notes: tuple[str, ...]


def usual_width(records: Sequence[Record]) -> int:
    """The commonest number of cells in a row. The later row wins a tie, since titles come first."""
    return Counter(len(record.cells) for record in reversed(records)).most_common(1)[0][0]


def default_names(source: str, width: int, schema: Schema) -> list[str]:
    """The names of a file's columns when it gives none."""
    if not schema.columns:
        return [f"x{index}" for index in range(width)]
    if len(schema.columns) != width:
        raise InputError(
            f"{source} has {counted(width, 'column')}, but schema.columns names {len(schema.columns)}. "
            "Give one name for each column."
        )
    return list(schema.columns)


def find_heading(source: str, head: Sequence[Record], schema: Schema, features: Collection[str]) -> Heading:
    """Splits the head into title, header and data. `features` are folded names that a header may hold."""
    if not head:
        below = " below the lines that schema.skip passes over" if schema.skip else ""
        raise InputError(f"{source} is empty{below}. Give a table with one row for each object.")
    width = usual_width(head)
    check_width(source, width)
    start = 0 if schema.skip is not None else _title_rows(head, width)
    has_header = schema.header
    if has_header is None:
        expected = [schema.id or "id", schema.label or "label", *schema.columns, *features]
        has_header = _is_header(source, head[start], head[start + 1 :], {fold(name) for name in expected})
    if start and not has_header:
        start = _start_without_header(source, head, start, schema)
    body = head[start + has_header :]
    if not body:
        raise InputError(
            f"{source} has column names but no rows. Add rows, or set schema.header to false "
            f"if line {head[start].line} is data."
        )
    notes = [f"Skipped {counted(start, 'line')} above the table."] if start else []
    if has_header and len(body) > 1 and all(not cell.strip("-–—") for cell in body[0].cells):
        raise InputError(
            f"{source}, line {body[0].line}: this row holds only dashes, so it is a rule or a row of units "
            "and not an object. Delete it."
        )
    if has_header:
        return Heading(head[start].cells, True, body, tuple(notes))
    if schema.header is None and not schema.columns:
        notes.append("The table has no header, so its columns are named x0, x1 and so on.")
    named = len(schema.columns)
    if 0 < named < width and not any(any(record.cells[named:]) for record in body):
        # Separators close each line.
        return Heading([*schema.columns, *[""] * (width - named)], False, body, tuple(notes))
    return Heading(default_names(source, width, schema), False, body, tuple(notes))


def _title_rows(head: Sequence[Record], width: int) -> int:
    """Counts the rows above the first one that fills most of the table's width."""
    rows = [record.cells for record in head if len(record.cells) == width]
    used = sum(any(column) for column in zip(*rows, strict=True))
    for index, (_, _, cells) in enumerate(head):
        # An index column is often unnamed.
        filled = sum(map(bool, cells[1:])) + 1
        if 2 * filled > used and not (len(cells) != width and cells[0].startswith("#")):
            following = head[index + 1].cells if index + 1 < len(head) else []
            is_caption = len(cells) != width and len(following) == width and all(map(is_text, following))
            if not is_caption:
                return index
    return 0


def _start_without_header(source: str, head: Sequence[Record], start: int, schema: Schema) -> int:
    """With no header to mark the spot, a thin first row may be a title or an object with gaps."""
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
    cells = first.cells
    if any(is_text(cell) and fold(cell) in expected for cell in cells):
        return True
    columns = [
        [row.cells[index] for row in below if index < len(row.cells) and row.cells[index] not in MISSING]
        for index in range(len(cells))
    ]
    numbers = [cell for cell in cells if is_number(cell)]
    words = [(cell, column) for cell, column in zip(cells, columns, strict=True) if is_text(cell)]
    over_numbers = sum(2 * sum(map(is_number, column)) > len(column) for _, column in words)
    if over_numbers and len(words) >= len(numbers):
        return True
    if _is_numbering(numbers):
        if over_numbers or not cells[0]:
            return True
    elif not over_numbers:
        # A name does not come up again in its own column, and a category does.
        recurring = sum(cell in column for cell, column in words)
        return not numbers and 2 * recurring < len(words)
    raise InputError(
        f"{source}, line {first.line}: this could be column names or the first object. "
        "Set schema.header to true or false."
    )


def _is_numbering(numbers: list[str]) -> bool:
    """Whether these look like names: positions from 0, or evenly spaced years or wavelengths."""
    if len(numbers) < 2 or not all(number.isdecimal() and len(number) <= 4 for number in numbers):
        return False
    values = [int(number) for number in numbers]
    steps = {after - before for before, after in pairwise(values)}
    if len(values) == 2:
        return steps == {1} and 1900 <= values[0] <= 2100
    return steps == {1} if values[0] == 0 else len(steps) == 1 and min(steps) > 0 and values[0] >= 200
