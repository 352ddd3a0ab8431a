"""The objects that meet a job's conditions, and what keeps two subgroups from showing the few between them.

Auditing cannot do that: three subgroups that each differ widely can still isolate one object, and a refusal that
depends on the cells is itself an answer. So each subgroup leaves out a few objects at random, after Denning (1980),
"Secure statistical databases with random sample queries". That blurs every difference, exact counts included.
The draw is keyed by the conditions as they are written. Keyed by the members, it would tell whether two subgroups are
equal. Rewording gives a new draw to average over, so the ledger limits how many a table answers.
"""

import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from s2cfcm_common.arrays import Flags, Floats, Integers
from s2cfcm_common.errors import InputError
from s2cfcm_common.names import caseless, fold, listed
from s2cfcm_common.privacy.streams import Stream
from s2cfcm_common.protocol.forms import MalformedError
from s2cfcm_common.protocol.job import MAX_CONDITIONS, Condition
from s2cfcm_common.scratch import blocks, zeros
from s2cfcm_site.tables import Coded, Table
from s2cfcm_site.tables.numerals import plain_spelling, zeros_matter
from s2cfcm_site.tables.stored import StoredText

LEFT_OUT = 6.0  # objects on average, for each unit of noise
_MAX_SHARE_LEFT_OUT = 0.5
_ORDERS: dict[str, Callable[[Any, Any], Flags]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


def members(table: Table, conditions: Sequence[Condition], allowed: Sequence[str]) -> Flags:
    """Which objects meet all the conditions. No error depends on which values a column holds."""
    if len(conditions) > MAX_CONDITIONS or not all(condition.values for condition in conditions):
        raise MalformedError(f"a subgroup has over {MAX_CONDITIONS} conditions, or one with no value")
    names = {caseless(name): name for name in allowed}
    if barred := [condition.column for condition in conditions if caseless(condition.column) not in names]:
        raise InputError(
            f"This site does not offer {listed(barred)} for subgroups. It offers {listed(allowed) or 'no column'} "
            "(its policy.subgroups)."
        )
    columns = table.columns | table.described
    meets = np.ones(table.rows, np.bool_)
    for condition in conditions:
        column = columns[names[caseless(condition.column)]]
        meets &= _in_levels(column, condition) if isinstance(column, Coded) else _in_range(column, condition)
    return meets


def thinned(meets: Flags, order: Integers, noise: float, table_key: bytes, key: bytes) -> Flags:
    """Drop a secret few of the members. `order` is that of the objects' hashes, so row order does not matter.

    The mean number is the table's own secret. Were it known, the mean of many counts would give the true one.
    """
    ranked = order[meets[order]]
    mean = LEFT_OUT * noise * (2 + 2 * Stream(table_key).uniform(1)[0]) / 3
    chance = min(mean / max(len(ranked), 1), _MAX_SHARE_LEFT_OUT)
    kept = meets.copy()
    kept[ranked[Stream(key).uniform(len(ranked)) < chance]] = False
    return kept


def order_within(order: Integers, kept: Flags) -> Integers:
    """The kept objects' places among themselves, in this order of all objects."""
    places: Integers = np.cumsum(kept) - 1
    return places[order[kept[order]]]


def some_objects(table: Table, kept: Flags) -> Table:
    """The table of these objects alone. Objects with no ids keep their row numbers, as ids."""
    rows = int(kept.sum())

    def cells(column: NDArray[Any]) -> NDArray[Any]:
        return np.compress(kept, column, out=zeros((rows,), column.dtype, table.stored is not None))

    def coded(column: Coded) -> Coded:
        codes = cells(column.codes)
        present = np.bincount(codes + 1, minlength=len(column.levels) + 1)[1:] > 0
        codes[:] = np.append(np.cumsum(present) - 1, -1)[codes]
        return Coded(tuple(level for level, held in zip(column.levels, present, strict=True) if held), codes)

    def some(columns: dict[str, Floats | Coded]) -> dict[str, Floats | Coded]:
        return {name: coded(column) if isinstance(column, Coded) else cells(column) for name, column in columns.items()}

    smaller = replace(
        table,
        rows=rows,
        columns=some(table.columns),
        described=some(table.described),
        labels=table.labels and coded(table.labels),
        weights=None if table.weights is None else cells(table.weights),
    )
    if not table.stored:
        text = _text(table, slice(0, table.rows), kept)
        return replace(smaller, ids=text["id"], given_labels=text.get_column("label", default=None))
    stored = StoredText()
    for block in blocks(table.rows):
        stored.append(_text(table, block, kept))
    return replace(smaller, stored=stored)


def _text(table: Table, block: slice, kept: Flags) -> pl.DataFrame:
    places = np.flatnonzero(kept[block])
    ids = table.ids_of(block)
    given = table.given_labels_of(block)
    columns = {"id": pl.Series(places + block.start + 1).cast(pl.String) if ids is None else ids.gather(places)}
    return pl.DataFrame(columns if given is None else columns | {"label": given.gather(places)})


def _in_levels(column: Coded, condition: Condition) -> Flags:
    if condition.relation in _ORDERS:
        raise InputError(f"subgroup: {condition.column!r} holds categories at this site. Compare it by = or !=.")
    keep_zeros = zeros_matter(condition.values)
    named = {fold(spelling) for own in condition.values for spelling in (own, plain_spelling(own, keep_zeros))}
    chosen = [(fold(level) in named) == (condition.relation == "=") for level in column.levels]
    meets: Flags = np.array([*chosen, False])[column.codes]
    return meets


def _in_range(column: Floats, condition: Condition) -> Flags:
    values = np.array([number_or_nan(value) for value in condition.values], column.dtype)
    if np.isnan(values).any():
        raise InputError(f"subgroup: {condition.column!r} holds numbers at this site. Compare it with a number.")
    if condition.relation in _ORDERS:
        return _ORDERS[condition.relation](column, values[0])
    meets: Flags = np.isin(column, values, invert=condition.relation == "!=") & ~np.isnan(column)
    return meets


def number_or_nan(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan
