"""A table as the rest of a site sees it, and the limits on its size."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from s2cfcm_common.arrays import Floats
from s2cfcm_common.errors import InputError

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


def check_width(source: str, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise InputError(
            f"{source} has {columns:,} columns, and the limit is {MAX_COLUMNS:,}. "
            "Check that each row is one object, or keep fewer columns."
        )
