"""Matches the names in a schema, or in a saved model, to a file's columns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from itertools import chain
from typing import NamedTuple, TypeAlias

from s2cfcm_common.errors import InputError
from s2cfcm_common.names import caseless
from s2cfcm_common.settings.schema import EVERY_COLUMN, Schema
from s2cfcm_site.tables.cells import Cells

Kinds: TypeAlias = Mapping[str, bool]
"""A saved model's features by folded name, each with whether it is categorical."""


class LeftOut(NamedTuple):
    """Why a column is not a feature."""

    holds: str | None
    """What it holds instead, such as "free text". None if it has neither a name nor values."""
    setting: str | None = None
    """The setting that would make it a feature."""


@dataclass(frozen=True)
class Roles:
    """What each column is for, by its position."""

    id: int | None
    label: int | None
    features: dict[int, bool | None]
    """Whether each is categorical, or None where its cells must decide."""
    from_model: bool = False
    """Whether a saved model gave the features, so that they are not judged again."""
    left_out: dict[int, LeftOut] = field(default_factory=dict)
    id_inferred: bool = False
    has_identifiers: bool = False
    """Whether inference found a column of identifiers, even one that cannot be the id."""


def id_name(schema: Schema) -> str:
    return "id" if schema.id is None else schema.id


def label_name(schema: Schema) -> str:
    return "label" if schema.label is None else schema.label


def text_columns(schema: Schema, kinds: Kinds) -> set[str]:
    """Return the caseless names of the columns that must not be parsed as numbers."""
    names = [id_name(schema), label_name(schema), *schema.ignore, *schema.categorical, *schema.categories]
    names += [name for name, categorical in kinds.items() if categorical]
    return {caseless(name) for name in names if name}


def positions(source: str, names: Sequence[str]) -> dict[str, int]:
    """Return the position of each named column, by caseless name."""
    found: dict[str, int] = {}
    for index, name in enumerate(names):
        if name and (first := found.setdefault(caseless(name), index)) != index:
            raise InputError(
                f"{source}: columns {first + 1} and {index + 1} are both named {name!r} "
                "(case and spacing do not count). Rename or remove one."
            )
    return found


def assign_roles(cells: Cells, schema: Schema, kinds: Kinds | None) -> Roles:
    """Return the roles that the schema or the model gives. Other columns become features of an open kind."""
    found = positions(cells.source, cells.names)
    if kinds is None:
        _check_names(cells, schema, found)
        declared = {caseless(name): True for name in [*schema.categorical, *schema.categories]}
        declared |= {caseless(name): False for name in chain(schema.numeric, *schema.modelled_numbers.values())}
    else:
        declared = {caseless(name): categorical for name, categorical in kinds.items()}
        for name in declared:
            if name not in found:
                raise _absent(cells, name, "the model needs", "Add it, empty if it was not measured.")
    ignored = {caseless(name) for name in schema.ignore}

    def position(setting: str | None, default: str) -> int | None:
        if setting is None:
            return None if default in ignored or default in declared else found.get(default)
        return found.get(caseless(setting))

    id_column = position(schema.id, "id")
    label_column = position(schema.label, "label")
    if id_column == label_column:
        # One of the two is only a default, and gives way.
        if schema.id:
            label_column = None
        else:
            id_column = None
    if kinds is not None:
        features: dict[int, bool | None] = {found[name]: kind for name, kind in declared.items()}
        return Roles(id_column, label_column, features, from_model=True)
    features = {
        index: declared.get(caseless(name))
        for index, name in enumerate(cells.names)
        if index not in {id_column, label_column} and caseless(name) not in ignored
    }
    return Roles(id_column, label_column, features)


def _check_names(cells: Cells, schema: Schema, found: dict[str, int]) -> None:
    named = {
        "id": [schema.id] if schema.id else [],
        "label": [schema.label] if schema.label else [],
        "ignore": schema.ignore,
        "categorical": schema.categorical,
        "categories": list(schema.categories),
        "numeric": schema.numeric,
        **schema.modelled_numbers,
        "feature_weights": list(schema.feature_weights),
        "missing": [name for name in schema.missing if name != EVERY_COLUMN],
    }
    for setting, names in named.items():
        for name in names:
            if caseless(name) not in found:
                remedy = "Correct the setting; in a federation, each site can have its own schema."
                if setting == "label":
                    remedy = 'Correct the setting, or set it to "" for a table with no labels.'
                elif "," in name and setting != "id":
                    remedy = f"To name several columns, write [{name}]."
                raise _absent(cells, name, f"schema.{setting} names", remedy)


def _absent(cells: Cells, name: str, wanted_by: str, remedy: str) -> InputError:
    spellings = {caseless(column): column for column in cells.names if column}
    if nearest := get_close_matches(caseless(name), spellings, n=1):
        hint = f"Did you mean {spellings[nearest[0]]!r}?"
    else:
        shown = ", ".join(list(spellings.values())[:20])
        hint = f"Its columns are {shown}{' and more' if len(spellings) > 20 else ''}."
    if not cells.has_header:
        remedy = "The file has no header: name its columns with schema.columns."
    return InputError(f"{cells.source} has no column {name!r}, which {wanted_by}. {hint} {remedy}")
