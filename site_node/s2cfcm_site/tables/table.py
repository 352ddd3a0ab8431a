"""A table as the rest of a site sees it, and the limits on its size."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl
from numpy.typing import NDArray

from s2cfcm_common.arrays import Floats
from s2cfcm_common.errors import InputError
from s2cfcm_common.settings.schema import Schema
from s2cfcm_site.tables.stored import StoredText

MAX_COLUMNS = 20_000
MAX_LEVELS = 1_000


@dataclass(frozen=True, eq=False)
class Coded:
    """A column of categories or classes."""

    levels: tuple[str, ...]
    """Distinct under `fold`, and sorted by it."""
    codes: NDArray[np.int32]
    """Each row's place in `levels`, or -1 where the cell is missing."""


@dataclass(frozen=True, eq=False)
class Table:
    """Objects in input order, with their features and any ids and labels."""

    source: str
    rows: int
    columns: dict[str, Floats | Coded]
    """Features by name, as the source spells it. Numbers are finite, or NaN where missing."""
    ids: pl.Series | None = None
    """Distinct, and always text."""
    labels: Coded | None = None
    given_labels: pl.Series | None = None
    """The labels as text, before classes were merged."""
    notes: tuple[str, ...] = ()
    """Sentences for the summary. They leave the site, so they never quote a cell."""
    stored: StoredText | None = None
    """Set if the table is in scratch files. It then holds the ids and given labels, in place of their own fields."""
    schema: Schema | None = None
    """What a file was read with: the given schema, and all that was inferred."""
    has_unused_ids: bool = False
    """Whether there are no ids although a column holds identifiers, for which row numbers could be mistaken."""
    weights: Floats | None = None
    """The objects' weights, as given: finite, none negative, and not all 0."""
    max_weight: float | None = None
    described: dict[str, Floats | Coded] = field(default_factory=dict)
    """Columns that a run summarises by cluster, but that are not features."""

    def ids_of(self, rows: slice) -> pl.Series | None:
        return self._text("id", self.ids, rows)

    def given_labels_of(self, rows: slice) -> pl.Series | None:
        return self._text("label", self.given_labels, rows)

    @property
    def has_ids(self) -> bool:
        return self.ids_of(slice(1)) is not None

    def _text(self, name: str, held: pl.Series | None, rows: slice) -> pl.Series | None:
        if held is not None:
            return held[rows]
        return self.stored.column(name, rows) if self.stored else None


def check_width(source: str, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise InputError(
            f"{source} has {columns:,} columns, and the limit is {MAX_COLUMNS:,}. "
            "Check that each row is one object, or keep fewer columns."
        )
