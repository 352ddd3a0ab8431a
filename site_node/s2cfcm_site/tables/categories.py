"""Turns a column of any type into categories or classes."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np
import polars as pl

from s2cfcm_common.errors import InputError
from s2cfcm_common.names import fold
from s2cfcm_site.tables.numerals import MISSING, plain_spelling
from s2cfcm_site.tables.table import MAX_LEVELS, Coded


def as_text(where: str, column: pl.Series) -> pl.Series:
    """A column as text, with whole numbers written without a fraction."""
    if column.dtype.is_float():
        return column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    if column.dtype.is_nested() or column.dtype in {pl.Binary, pl.Object, pl.Duration}:
        raise InputError(f"{where} holds {column.dtype}. Store it as text or numbers, or leave it out.")
    return column.cast(pl.String)


def encode(
    where: str,
    text: pl.Series,
    missing: Collection[str] = (),
    merged: Mapping[str, Sequence[str]] | None = None,
    usual_missing: Collection[str] = MISSING,
) -> Coded:
    """Codes text. `merged` gives new names, each with the values that it replaces."""
    spellings = text.drop_nulls().unique()
    if len(spellings) > 10 * MAX_LEVELS:
        raise too_many(where, len(spellings))
    absent = {_key(marker) for marker in missing}
    renamed = {_key(old): new.strip() for new, olds in (merged or {}).items() for old in olds}
    keys: list[str | None] = []
    levels: dict[str, str] = {}
    for spelling in spellings:
        name = plain_spelling(spelling.strip())
        if name in usual_missing or fold(name) in absent:
            keys.append(None)
            continue
        name = renamed.get(fold(name), name)
        key = fold(name)
        keys.append(key)
        # The least spelling, rather than the first, so that row order does not matter.
        levels[key] = min(name, levels.get(key, name))
    if len(levels) > MAX_LEVELS:
        raise too_many(where, len(levels))
    order = {key: code for code, key in enumerate(sorted(levels))}
    code_of = np.array([-1 if key is None else order[key] for key in [*keys, None]], dtype=np.int32)
    # Estimators come here too, and Polars expressions such as fill_null hang in a forked child.
    places = np.nan_to_num(text.cast(pl.Enum(spellings)).to_physical().to_numpy(), nan=len(keys)).astype(np.int32)
    return Coded(tuple(levels[key] for key in order), code_of[places])


def _key(value: str) -> str:
    return fold(plain_spelling(value.strip()))


def too_many(where: str, count: int) -> InputError:
    return InputError(
        f"{where} has {count:,} different values, and the limit for categories or classes is "
        f"{MAX_LEVELS:,}. Group the values, or leave the column out."
    )
