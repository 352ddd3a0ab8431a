"""Infers what the schema leaves open about columns: each one's kind, and which one names the objects."""

from contextlib import suppress
from dataclasses import replace

import polars as pl

from s2cfcm_common.errors import InputError
from s2cfcm_common.names import caseless
from s2cfcm_common.settings.schema import Schema
from s2cfcm_site.tables.cells import Cells, quoted
from s2cfcm_site.tables.columns import Column, are_distinct
from s2cfcm_site.tables.numerals import MISSING, is_number
from s2cfcm_site.tables.roles import Kinds, LeftOut, Roles, assign_roles
from s2cfcm_site.tables.screening import (
    IDENTIFIERS,
    is_id_name,
    is_index_name,
    screen_numbers,
    screen_text,
    screen_type,
)

_SAMPLE_ROWS = 1000
_AMOUNT = r"[-+−(]?[0-9][0-9.,]*\)?"
_WITH_SYMBOL = rf"^(-?[$€£¥] ?{_AMOUNT}|{_AMOUNT}\s?[%$€£¥]|[-+]?[0-9]+[.,][0-9]+\s?[\pL°][\pL/²³]*)$"
_WITH_WORD = rf"^{_AMOUNT}\s[\pL°][\pL/²³]*$"


def infer_roles(cells: Cells, schema: Schema, kinds: Kinds | None) -> Roles:
    """Return the role of every column, from the schema or the model where they give it, and else from the cells."""
    roles = infer_kinds(cells, assign_roles(cells, schema, kinds), schema)
    if roles.id is not None:
        return roles
    columns = {index: Column(cells, index, schema) for index in _identifier_columns(cells, roles, schema)}
    ignored = set(map(caseless, schema.ignore))
    usable = [index for index, column in columns.items() if caseless(column.name) not in ignored and _are_ids(column)]
    if len(usable) > 1:
        usable = [index for index in usable if is_id_name(cells.names[index]) and not is_index_name(cells.names[index])]
    chosen = usable[0] if len(usable) == 1 and schema.id is None else None
    return replace(roles, id=chosen, id_inferred=True, has_identifiers=bool(columns))


def infer_kinds(cells: Cells, roles: Roles, schema: Schema) -> Roles:
    """Settle the kind of each feature that is still open and has values here."""
    features = {}
    left_out = dict(roles.left_out)
    for index, categorical in roles.features.items():
        kind = _kind(Column(cells, index, schema)) if categorical is None else categorical
        if isinstance(kind, LeftOut):
            left_out[index] = kind
        else:
            features[index] = kind
    return replace(roles, features=features, left_out=left_out)


def inferred_schema(cells: Cells, roles: Roles, schema: Schema) -> Schema:
    """Return the schema with all that was inferred filled in. The file reads the same under it."""
    names = cells.names
    left_out = [names[index] for index in roles.left_out if index != roles.id and names[index]]
    categorical = [names[index] for index, kind in roles.features.items() if kind]
    if roles.label is not None and schema.is_categorical(names[roles.label]):
        categorical.append(names[roles.label])
    inferred = {
        "id": "" if roles.id is None else names[roles.id] or None,
        "label": "" if roles.label is None else names[roles.label],
        "ignore": [*schema.ignore, *left_out],
        "categorical": categorical,
        "numeric": [names[index] for index, kind in roles.features.items() if kind is False],
    }
    return schema.model_copy(update=cells.layout | inferred)


def _kind(column: Column) -> bool | LeftOut | None:
    """Return whether a column is categorical, or why it is not a feature. None if it has no values."""
    series = column.series
    if holds := screen_type(series.dtype):
        return LeftOut(holds)
    if not column.name:
        # Separators at the ends of lines make a column that nobody meant.
        return LeftOut("values under no name" if (column.ids() != "").any() else None)
    if series.null_count() == len(series):
        return None
    if series.dtype == pl.Enum:
        return True
    # A sample settles most columns. Only whole numbers, which may be ids or dates, need every cell.
    sample = series.gather_every(len(series) // _SAMPLE_ROWS + 1)
    if series.dtype.is_numeric():
        return False if _has_fractions(sample.cast(pl.Float64)) else _kind_of_numbers(column)
    text = column.text()
    values, non_numbers = column.parse(column.trimmed(sample.cast(pl.String)))
    if non_numbers.is_empty() and _has_fractions(values):
        return False
    distinct = column.trimmed(text.unique(maintain_order=True)).drop_nulls()
    values, non_numbers = column.parse(distinct)
    if non_numbers.is_empty():
        return _kind_of_numbers(column) if values.count() else None
    if values.count() or is_number(distinct[non_numbers[0]]):
        trimmed = column.trimmed(text)
        values, non_numbers = column.parse(trimmed)
        if _are_typos(values, trimmed.gather(non_numbers)):
            return False  # so that parsing names the cell at fault
    return _kind_of_text(column, text, distinct.unique(maintain_order=True))


def _has_fractions(values: pl.Series) -> bool:
    return bool((values != values.floor()).any())


def _kind_of_numbers(column: Column) -> bool | LeftOut:
    holds = screen_numbers(column.name, column.numbers(may_be_categorical=True))
    return LeftOut(holds, "numeric") if holds else False


def _kind_of_text(column: Column, text: pl.Series, distinct: pl.Series) -> bool | LeftOut:
    pattern = _WITH_SYMBOL if len(distinct) <= 10 else f"{_WITH_SYMBOL}|{_WITH_WORD}"
    amounts = distinct.filter(distinct.str.contains(pattern))
    if len(amounts) >= 0.8 * len(distinct):
        row = (text.str.strip_chars() == amounts[0]).arg_true()[0]
        raise InputError(
            f"{column.at(row)}: {quoted(amounts[0])} is a number with a unit. Keep "
            "only the numbers, or list the column under schema.categorical or schema.ignore."
        )
    filled = text.count() - int(text.is_in(list(MISSING)).sum())
    holds = screen_text(column.name, distinct, filled)
    return LeftOut(holds, "categorical") if holds else True


def _are_typos(values: pl.Series, non_numbers: pl.Series) -> bool:
    """Return whether text among numbers is a mistake. In a scale of 1, 2 and "more", or in codes like A7, it is not."""
    numbers = values.count()
    if len(non_numbers) < 0.15 * numbers or len(non_numbers) <= min(2, numbers):
        return True
    if any(map(is_number, non_numbers.head(100))):
        return True
    return values.drop_nulls().n_unique() > 10 and (_has_fractions(values) or non_numbers.n_unique() <= 20)


def _identifier_columns(cells: Cells, roles: Roles, schema: Schema) -> list[int]:
    """Return the columns that hold identifiers, other than a data frame's plain count of its rows."""
    found = []
    for index, name in enumerate(cells.names):
        if index in roles.features or index == roles.label or screen_type(cells.frame.to_series(index).dtype):
            continue
        column = Column(cells, index, schema)
        if (not name and index == 0) or is_index_name(name):
            identifies = _are_row_names(column.ids())
        elif is_id_name(name):
            identifies = True
        else:
            kind: bool | LeftOut | None = roles.left_out.get(index)
            if roles.from_model and name:
                with suppress(InputError):  # the model does not use this column, so its faults do not matter
                    kind = _kind(column)
            identifies = isinstance(kind, LeftOut) and kind.holds == IDENTIFIERS
        if identifies:
            found.append(index)
    return found


def _are_row_names(ids: pl.Series) -> bool:
    numbers = ids.cast(pl.Float64, strict=False)
    counts_rows = numbers[0] in (0, 1) and bool((numbers.diff().slice(1).fill_null(0) == 1).all())
    return not counts_rows and not _has_fractions(numbers) and (ids != "").all() and are_distinct(ids)


def _are_ids(column: Column) -> bool:
    ids = column.ids()
    return not column.trimmed(ids).has_nulls() and are_distinct(ids)
