"""From a file to a table."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import polars as pl

from s2cfcm_common.arrays import Floats
from s2cfcm_common.errors import InputError
from s2cfcm_common.settings.schema import Schema
from s2cfcm_site.tables.binary import read_npy, read_parquet
from s2cfcm_site.tables.categories import as_text, encode
from s2cfcm_site.tables.cells import Cells, Pieces, counted, quoted
from s2cfcm_site.tables.delimited import read_delimited
from s2cfcm_site.tables.features import Column, LeftOut, missing_markers
from s2cfcm_site.tables.roles import Roles, assign_roles
from s2cfcm_site.tables.screening import may_be_codes
from s2cfcm_site.tables.table import Coded, Table
from s2cfcm_site.tables.totals import refuse_totals
from s2cfcm_site.tables.workbook import read_workbook

ID_REMEDY = "Give each row its own id, or list the column under schema.ignore and leave schema.id unset."

_WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
_UNSUPPORTED = {".json", ".jsonl", ".xml", ".html", ".arff", ".npz", ".pkl", ".mat", ".zst", ".tar", ".tgz"}


def read_table(path: Path, schema: Schema, kinds: Mapping[str, bool] | None = None) -> Table:
    """Reads a file, or raises `InputError` with the place, the cause and the remedy.

    `kinds` comes from a saved model, and says of each folded feature name whether it is categorical.
    With it exactly those features are read, and the columns that the schema names may be absent.
    """
    known = None if kinds is None else dict(kinds)
    with readable(path):
        return whole_table(read_pieces(path, schema, known or {}), schema, known)


def whole_table(pieces: Pieces, schema: Schema, kinds: dict[str, bool] | None) -> Table:
    cells = pieces.whole()
    if cells.frame.is_empty():
        raise InputError(f"{cells.source} is empty. Give a table with one row for each object.")
    refuse_totals(cells)
    return interpret(cells, assign_roles(cells, schema, kinds), schema)


def interpret(cells: Cells, roles: Roles, schema: Schema) -> Table:
    ids = None if roles.id is None else _read_ids(cells, roles.id)
    columns, notes = _read_features(cells, roles.features, schema)
    labels = given = None
    if roles.label is not None:
        name = cells.names[roles.label]
        where = f"{cells.source}, column {name!r}"
        given = as_text(where, cells.frame.to_series(roles.label)).alias("label")
        labels = encode(where, given, missing_markers(schema, name), schema.classes)
        if "-1" in labels.levels:
            notes.append(
                f"Column {name!r} has a negative class. If that means unlabelled, list it under schema.missing."
            )
    return Table(cells.source, cells.frame.height, columns, ids, labels, given, (*cells.notes, *notes))


def read_pieces(path: Path, schema: Schema, kinds: dict[str, bool]) -> Pieces:
    suffix = path.suffix.lower()
    if not path.is_file():
        problem = "is not a file" if path.exists() else "does not exist"
        raise InputError(f"{path} {problem}. Check the path to the table.")
    if suffix in _UNSUPPORTED or Path(path.stem).suffix.lower() == ".tar":
        raise InputError(f"{path} is in a format that is not read. Save it as CSV, Parquet or Excel.")
    if suffix in {".parquet", ".pq"}:
        return read_parquet(path)
    if suffix == ".npy":
        return read_npy(path, schema)
    if suffix in _WORKBOOKS:  # never large: a sheet has a million rows at most
        sheet = read_workbook(path, schema, kinds)
        return Pieces(0, lambda: sheet, lambda: iter([sheet]), lambda: sheet.frame.height)
    return read_delimited(path, schema, kinds)


@contextmanager
def readable(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        reason = error.strerror or error
        raise InputError(f"{path} cannot be read ({reason}). Check the file and its permissions.") from None


def _read_ids(cells: Cells, index: int) -> pl.Series:
    name = cells.names[index]
    where = f"{cells.source}, column {name!r}"
    ids = as_text(where, cells.frame.to_series(index)).str.strip_chars().alias("id")
    if len(empty := (ids.fill_null("") == "").arg_true()):
        raise InputError(f"{cells.at(empty[0], name)}: the id is empty. {ID_REMEDY}")
    # Sorting hashes is much cheaper than counting distinct strings.
    hashes = np.sort(ids.hash().to_numpy())
    if (hashes[1:] == hashes[:-1]).any() and ids.n_unique() < len(ids):
        repeated = ids.filter(ids.is_duplicated()).unique(maintain_order=True)
        places = " and ".join(cells.place(row) for row in (ids == repeated[0]).arg_true().head(2))
        shown = ", ".join([f"{quoted(repeated[0])} ({places})", *map(quoted, repeated.slice(1, 9))])
        more = " and more" if len(repeated) > 10 else ""
        raise InputError(f"{where} has {counted(len(repeated), 'repeated id')}: {shown}{more}. {ID_REMEDY}")
    return ids


def _read_features(
    cells: Cells, features: dict[int, bool | None], schema: Schema
) -> tuple[dict[str, Floats | Coded], list[str]]:
    columns: dict[str, Floats | Coded] = {}
    notes = []
    for index, categorical in features.items():
        name = cells.names[index]
        if not name:
            # Separators at the ends of lines make a column that nobody meant.
            if (cells.frame.to_series(index).cast(pl.String).str.strip_chars() != "").any():
                notes.append(f"Column {index + 1} was left out: it has no name.")
            continue
        column = Column(cells, index, schema).read(categorical)
        if isinstance(column, LeftOut):
            remedy = f" To use it, list it under schema.{column.kept_by}." if column.kept_by else ""
            notes.append(f"Column {name!r} was left out: it holds {column.holds}.{remedy}")
            continue
        columns[name] = column
        if categorical is None and not isinstance(column, Coded) and may_be_codes(column):
            notes.append(
                f"Column {name!r} is used as numbers, but may hold dates or identifiers. "
                "If so, list it under schema.ignore."
            )
    if not columns:
        advice = " ".join(notes[:5]) or "Give it columns besides ids, labels and those in schema.ignore."
        raise InputError(f"{cells.source} has no features. {advice}")
    return columns, notes
