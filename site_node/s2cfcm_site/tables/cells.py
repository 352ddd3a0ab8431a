"""A file's cells, split into named columns but not yet interpreted."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Self

import polars as pl

from s2cfcm_common.errors import InputError

PIECE_BYTES = 16 << 20


def row_number(row: int, above: int = 0) -> str:
    return f"row {above + row + 1}"


@dataclass(frozen=True)
class Cells:
    """The rows of a file, or of a piece of one."""

    source: str
    names: list[str]
    """One for each column of `frame`; "" where the header leaves a column unnamed."""
    frame: pl.DataFrame
    place: Callable[[int], str] = row_number
    """Where a user finds a row of `frame`, such as "line 12". It may read the file again."""
    decimal: str | None = None
    """The decimal mark that the top of the file shows, if it shows just one."""
    layout: dict[str, object] = field(default_factory=dict)
    """The keys of the schema that were judged from the top of the file, such as `separator`."""
    has_header: bool = True
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Pieces:
    """What every format's reader returns: a file that can be read whole, or a piece at a time."""

    size: int
    """In bytes: of its text, or of its cells as numbers."""
    whole: Callable[[], Cells]
    each: Callable[[], Iterator[Cells]]
    max_rows: Callable[[], int]

    @classmethod
    def of(cls, cells: Cells) -> Self:
        """Return a file that its library can only read whole, as one piece."""
        return cls(0, lambda: cells, lambda: iter([cells]), lambda: cells.frame.height)


def empty_rows(frame: pl.DataFrame) -> pl.Series:
    """Return a flag for each row, true if no cell holds anything."""
    if any(column.null_count() == 0 for column in frame if column.dtype != pl.String):
        return pl.repeat(False, frame.height, eager=True)
    text = pl.col(pl.String).str.strip_chars().fill_null("") == ""
    return frame.select(pl.all_horizontal(text, pl.exclude(pl.String).is_null())).to_series()


def empty_file(source: object, detail: str = "") -> InputError:
    return InputError(f"{source} is empty{detail}. Give a table with one row for each object.")


def quoted(cell: object) -> str:
    """Return a cell as a message shows it."""
    text = str(cell)
    return repr(text if len(text) <= 40 else text[:40] + "…")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
