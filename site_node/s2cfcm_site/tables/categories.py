"""Turns a column of any type into categories or classes."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

import numpy as np
import polars as pl

from s2cfcm_common.errors import InputError
from s2cfcm_common.names import caseless, fold, normalise
from s2cfcm_common.scratch import blocks
from s2cfcm_site.tables.numerals import MISSING, plain_spelling, zeros_matter
from s2cfcm_site.tables.table import MAX_LEVELS, Coded

MAX_SPELLINGS = 10 * MAX_LEVELS

_INITIALS = ({"f", "m"}, {"n", "y"}, {"f", "t"})
_WORD = re.compile(r"[^\W\d_]{3}|^no$")


def is_opaque(dtype: pl.DataType) -> bool:
    """Return whether a type's values are neither numbers nor text."""
    return dtype.is_nested() or dtype in {pl.Binary, pl.Object, pl.Duration} or isinstance(dtype, pl.BaseExtension)


def as_text(where: str, column: pl.Series) -> pl.Series:
    """Return a column as text, with whole numbers written without a fraction."""
    if is_opaque(column.dtype):
        raise InputError(f"{where} holds {column.dtype}. Store it as text or numbers, or leave it out.")
    if column.dtype.is_float():
        return column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    if column.dtype.is_decimal():
        return column.cast(pl.String).str.replace(r"\.0*$|(\.[0-9]*[1-9])0+$", "${1}")
    return column.cast(pl.String)


def encode(
    where: str,
    text: pl.Series,
    merged: Mapping[str, Sequence[str]] | None = None,
    usual_missing: Collection[str] = MISSING,
) -> Coded:
    """Return text as categories. `merged` gives new names, each with the values that it replaces."""
    column = spelled(where, text)
    return named(where, column, level_names(column.levels, (), merged or {}, usual_missing))


def spelled(where: str, text: pl.Series) -> Coded:
    """Return text as categories, with a level for each spelling."""
    spellings = text.drop_nulls().unique()
    if len(spellings) > MAX_SPELLINGS:
        raise too_many(where, len(spellings))
    # Polars' own `fill_null` needs its threads, which a forked process lacks.
    codes = text.cast(pl.Enum(spellings)).to_physical().to_numpy()
    return Coded(tuple(spellings), np.nan_to_num(codes, nan=-1).astype(np.int32))


def level_names(
    spellings: Sequence[str],
    missing: Collection[str],
    merged: Mapping[str, Sequence[str]],
    usual_missing: Collection[str] = MISSING,
) -> list[str | None]:
    """Return the name that each spelling stands for, or None if it marks a missing cell.

    `missing` match as names do, and override `merged`. `usual_missing` match exactly, and give way to it.
    """
    keep_zeros = zeros_matter(spelling.strip() for spelling in spellings)

    def key(value: str) -> str:
        return fold(plain_spelling(value.strip(), keep_zeros))

    absent = set(map(key, missing))
    exactly = {old.strip(): new.strip() for new, olds in merged.items() for old in olds}
    loosely = {key(old): new for old, new in exactly.items()}

    def name(spelling: str) -> str | None:
        if key(spelling) in absent:
            return None
        if new := exactly.get(spelling) or loosely.get(key(spelling)):
            return new
        return None if spelling in usual_missing else plain_spelling(spelling, keep_zeros)

    return [name(spelling.strip()) for spelling in spellings]


def named(where: str, column: Coded, names: Sequence[str | None]) -> Coded:
    """Return a column with one level for all spellings whose names match. The codes are changed in place."""
    levels: dict[str, str] = {}
    # The spelling that sorts first names a level, so that row order does not matter.
    for name in sorted(name for name in names if name is not None):
        levels.setdefault(fold(name), name)
    if len(levels) > MAX_LEVELS:
        raise too_many(where, len(levels))
    order = {key: code for code, key in enumerate(sorted(levels))}
    code_of = np.array([-1 if name is None else order[fold(name)] for name in [*names, None]], dtype=np.int32)
    for block in blocks(len(column.codes)):
        column.codes[block] = code_of[column.codes[block]]
    return Coded(tuple(levels[key] for key in order), column.codes)


def check_spellings(where: str, column: str, names: Sequence[str | None], setting: str | None) -> list[str]:
    """Return notes on names that differ only in case or closing zeros. Raise if they may be different values."""
    groups = defaultdict[str, set[str]](set)
    for name in filter(None, names):
        groups[caseless(plain_spelling(name))].add(normalise(name))
    are_initials = any(groups.keys() <= initials for initials in _INITIALS)
    notes = []
    for group in (sorted(group) for group in groups.values() if len(group) > 1):
        if len(set(map(fold, group))) == len(group):
            notes.append(f"Column {column!r} has codes that differ only in case or closing zeros; they are kept apart.")
        elif are_initials or _is_one_word(group):
            notes.append(f"Column {column!r} has words that differ only in case; they count as one.")
        else:
            first, second = group[:2]
            remedy = "Spell them alike, or give them names that differ in more."
            if setting:
                remedy = (
                    f"Under {setting}, join them with {{{first}: [{first}, {second}]}}, "
                    f"or name them apart with {{one: [{first}], other: [{second}]}}."
                )
            raise InputError(
                f"{where}: {first!r} and {second!r} differ only in case, and could be one or two. {remedy}"
            )
    return sorted(set(notes))


def _is_one_word(spellings: Sequence[str]) -> bool:
    """Return whether the spellings are one word in several styles. In a code such as mM, case has meaning."""
    key = caseless(spellings[0])
    styled = all(word in (word.lower(), word.upper(), word.title(), word.capitalize()) for word in spellings)
    return bool(_WORD.search(key)) and (styled or len(key) > 4)


def too_many(where: str, count: int) -> InputError:
    return InputError(
        f"{where} has {count:,} different values, and the limit for categories or classes is "
        f"{MAX_LEVELS:,}. Group the values, or leave the column out."
    )
