"""Applies what a schema says about modelling: rows on their own scale, objects' weights, and the kinds of number."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from s2cfcm_common.arrays import Floats
from s2cfcm_common.errors import InputError
from s2cfcm_common.names import caseless
from s2cfcm_common.scratch import blocks, zeros
from s2cfcm_common.settings.schema import Schema
from s2cfcm_site.tables.table import Coded, Table

MAX_TOTAL_WEIGHT = 1e9
_MIN_IN_ROW = 3  # two standardised values are always −1 and 1
_CELLS_AT_ONCE = 1 << 22


def with_weights(table: Table, weights: Floats, where: Callable[[int], str], limit: float | None = None) -> Table:
    """Return the table with these weights, once checked. `where` says where a user finds a row's weight."""
    for block in blocks(table.rows):
        if (faulty := ~(weights[block] >= 0)).any():
            row = block.start + int(faulty.argmax())
            fault = "is missing" if np.isnan(weights[row]) else f"{weights[row]:g} is negative"
            raise InputError(f"{where(row)}: the weight {fault}. Give each object a weight of 0 or more.")
    if not weights.any():
        raise InputError(f"{table.source}: every weight is zero. Give some objects a weight above zero.")
    if weights.sum() > MAX_TOTAL_WEIGHT:
        raise InputError(f"{table.source}: the weights add up to over {MAX_TOTAL_WEIGHT:,.0f}. Scale them down.")
    return replace(table, weights=weights, max_weight=limit)


def require_logarithms(table: Table, schema: Schema, place: Callable[[int], str]) -> None:
    for name, column in table.columns.items():
        if schema.kind_of(name) == "logarithmic" and not isinstance(column, Coded) and (column < 0).any():
            row = int((column < 0).argmax())
            raise InputError(
                f"{table.source}, {place(row)}, column {name!r}: {column[row]:g} is negative, so it has no logarithm. "
                "Correct it, list it under schema.missing, or take the column out of schema.logarithmic."
            )


def standardised_by_row(table: Table, schema: Schema) -> Table:
    """Return the table with each row's chosen numbers at mean 0 and deviation 1, or at 0 if they are equal."""
    numbers = {
        name: column
        for name, column in table.columns.items()
        if not isinstance(column, Coded) and schema.is_by_row(name)
    }
    if len(numbers) < _MIN_IN_ROW:
        raise InputError(
            f"{table.source}: schema.standardise_rows needs at least {_MIN_IN_ROW} numeric features, but covers "
            f"{len(numbers)}. Name more, or remove the setting."
        )
    scaled = zeros((len(numbers), table.rows), np.float64, table.stored is not None)
    for block in blocks(table.rows, max(_CELLS_AT_ONCE // len(numbers), 1)):
        cells = np.ma.masked_invalid([column[block] for column in numbers.values()])
        cells = cells - cells.min(0)  # so that equal cells become exactly 0
        deviations = cells.std(0).filled(0)
        scaled[:, block] = ((cells - cells.mean(0)) / np.where(deviations > 0, deviations, 1)).filled(np.nan)
    return replace(table, columns=table.columns | dict(zip(numbers, scaled, strict=True)))


def take_weights(table: Table, schema: Schema, place: Callable[[int], str]) -> Table:
    """Return the table with the schema's column of weights moved from its features to its weights."""
    columns = dict(table.columns)
    name = next(name for name in columns if caseless(name) == caseless(schema.weight or ""))
    weights = columns.pop(name)
    assert not isinstance(weights, Coded)
    table = replace(table, columns=columns)
    return with_weights(table, weights, lambda row: f"{table.source}, {place(row)}, column {name!r}", schema.max_weight)
