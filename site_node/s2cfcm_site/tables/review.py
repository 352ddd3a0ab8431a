"""Reviews whole columns once they are parsed: names their levels, and stops where a reading is not safe."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from s2cfcm_common.errors import InputError
from s2cfcm_common.names import caseless
from s2cfcm_common.scratch import blocks
from s2cfcm_common.settings.schema import Schema
from s2cfcm_site.tables.categories import check_spellings, level_names, named
from s2cfcm_site.tables.cells import Cells
from s2cfcm_site.tables.inference import inferred_schema
from s2cfcm_site.tables.modelling import require_logarithms, standardised_by_row, take_weights
from s2cfcm_site.tables.numerals import is_number
from s2cfcm_site.tables.placeholders import sentinel, without_placeholders
from s2cfcm_site.tables.roles import Roles
from s2cfcm_site.tables.screening import may_be_codes
from s2cfcm_site.tables.table import MAX_LEVELS, Coded, Table


def review(table: Table, cells: Cells, roles: Roles, schema: Schema, place: Callable[[int], str]) -> Table:
    """Finish a table whose levels are still spellings. `place` says where a user finds a row."""
    notes = [*table.notes, *_notes_on_roles(cells, roles)]
    if schema.weight and not roles.from_model:
        table = take_weights(table, schema, place)
    if not table.columns:
        advice = " ".join(notes[:5]) or "Give it columns besides ids, labels and those in schema.ignore."
        raise InputError(f"{table.source} has no features. {advice}")
    columns = dict(table.columns)
    declared = set(map(caseless, schema.numeric))
    for name, column in table.columns.items():
        where = f"{table.source}, column {name!r}"
        if isinstance(column, Coded):
            names = level_names(column.levels, schema.missing_in(name), schema.categories_of(name))
            if not roles.from_model:
                notes += check_spellings(where, name, names, f"schema.categories.{name}")
            columns[name] = named(where, column, names)
        elif not roles.from_model and caseless(name) not in declared:
            if (code := sentinel(column)) is not None:
                raise InputError(
                    f"{table.source}, {place(int((column == code).argmax()))}, column {name!r}: {code:.12g} lies far "
                    f"from the other values, and is a usual code for a missing one. If it is that, list {code:.12g} "
                    "under schema.missing; if it is a true value, list the column under schema.numeric."
                )
            if may_be_codes(column):
                notes.append(
                    f"Column {name!r} is used as numbers, but may hold dates or identifiers. "
                    "If so, list it under schema.ignore."
                )
    labels = table.labels
    if labels is not None and roles.label is not None:
        labels, label_notes = _classes(table.source, cells.names[roles.label], labels, roles, schema)
        notes += label_notes
    if not roles.from_model:
        require_logarithms(table, schema, place)
    table = replace(table, columns=columns)
    if schema.standardise_rows:
        table = standardised_by_row(table, schema)
    return replace(
        table,
        labels=labels,
        notes=tuple(notes),
        schema=inferred_schema(cells, roles, schema),
        has_unused_ids=roles.id is None and roles.has_identifiers,
    )


def _notes_on_roles(cells: Cells, roles: Roles) -> list[str]:
    notes = []
    for index, (holds, setting) in roles.left_out.items():
        name = cells.names[index]
        column = f"Column {name!r}" if name else f"Column {index + 1}"
        remedy = f" To use it as a feature, list it under schema.{setting}." if setting else ""
        if index == roles.id:
            notes.append(f"{column} holds identifiers, and is used as the id.{remedy}")
        elif holds:
            notes.append(f"{column} was left out: it holds {holds}.{remedy}")
    return notes


def _classes(source: str, name: str, labels: Coded, roles: Roles, schema: Schema) -> tuple[Coded, list[str]]:
    where = f"{source}, column {name!r}"
    given = level_names(labels.levels, schema.missing_in(name), schema.classes)
    if not roles.from_model and not schema.is_categorical(name):
        _refuse_measurements(where, labels, given)
    names = without_placeholders(where, given, list(schema.classes))
    notes = [] if roles.from_model else check_spellings(where, name, names, "schema.classes")
    if names != given:
        notes.append(
            f"In column {name!r}, a dash or a word for not known counts as no label. "
            "If it is a class, list it under schema.classes."
        )
    if "-1" in names:
        notes.append(f"Column {name!r} has a negative class. If that means unlabelled, list it under schema.missing.")
    return named(where, labels, names), notes


def _refuse_measurements(where: str, labels: Coded, names: list[str | None]) -> None:
    """Raise if the labels seldom recur, since they are then measurements or names and not classes."""
    distinct = set(filter(None, names))
    if len(distinct) <= 10:
        return
    rows = len(labels.codes)
    numbers = [name for name in distinct if is_number(name)]
    if 2 * sum("." in name for name in numbers) > len(distinct):
        is_label = np.array([name is not None for name in [*names, None]])
        labelled = sum(int(is_label[labels.codes[block]].sum()) for block in blocks(rows))
        max_classes = min(50, labelled // 4)
    else:
        max_classes = max(20, rows // 4 if 2 * len(numbers) > len(distinct) else rows // 2)
    if len(distinct) > max_classes:
        raise InputError(
            f"{where} has {len(distinct):,} different values in {rows:,} rows, so it holds measurements or names "
            'and not classes. Set schema.label to the column of classes, or to "" for none. '
            f"If these are classes (the limit is {MAX_LEVELS:,}), name the column under both schema.label and "
            "schema.categorical."
        )
