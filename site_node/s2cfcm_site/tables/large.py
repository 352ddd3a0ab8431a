"""Reads a large file piece by piece into scratch files. Each piece is read as a small file would be."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from s2cfcm_common.arrays import Floats, Integers
from s2cfcm_common.errors import InputError
from s2cfcm_common.scratch import blocks, zeros
from s2cfcm_common.settings.schema import Schema
from s2cfcm_site.tables.categories import MAX_SPELLINGS, too_many
from s2cfcm_site.tables.cells import Cells, Pieces, quoted
from s2cfcm_site.tables.columns import ID_REMEDY
from s2cfcm_site.tables.inference import infer_kinds, infer_roles
from s2cfcm_site.tables.reading import parse, read_pieces, readable, whole_table
from s2cfcm_site.tables.review import review
from s2cfcm_site.tables.roles import Roles
from s2cfcm_site.tables.stored import StoredText
from s2cfcm_site.tables.table import Coded, Table
from s2cfcm_site.tables.totals import refuse_totals

LARGE_MB = 400
_SETTING = "S2CFCM_LARGE_MB"


def open_table(path: Path, schema: Schema, kinds: Mapping[str, bool] | None = None) -> Table:
    """Read as `read_table` does, but keep a large table on disk, with its ids and given labels in `stored`."""
    known = None if kinds is None else dict(kinds)
    with readable(path):
        pieces = read_pieces(path, schema, known or {})
        if pieces.size <= _large_bytes():
            return whole_table(pieces, schema, known)
        return _stored_table(path, pieces, schema, known)


def _large_bytes() -> int:
    megabytes = os.environ.get(_SETTING) or str(LARGE_MB)
    if not megabytes.isdecimal():
        raise InputError(f"{_SETTING} is {megabytes!r}. Set it to a whole number of megabytes, or unset it.")
    return int(megabytes) << 20


@dataclass
class _Spellings:
    """A column's spellings as they turn up, with codes in that order."""

    where: str
    codes: Integers
    places: dict[str, int] = field(default_factory=dict)

    def put(self, rows: slice, column: Coded) -> None:
        places = [self.places.setdefault(level, len(self.places)) for level in column.levels]
        if len(self.places) > MAX_SPELLINGS:
            raise too_many(self.where, len(self.places))
        self.codes[rows] = np.array([*places, -1], np.int32)[column.codes]

    def coded(self, objects: int) -> Coded:
        return Coded(tuple(self.places), np.asarray(self.codes[:objects], np.int32))


def _stored_table(path: Path, pieces: Pieces, schema: Schema, kinds: dict[str, bool] | None) -> Table:
    max_rows = pieces.max_rows()
    objects = 0
    text = StoredText()
    roles: Roles | None = None
    categories: dict[str, _Spellings] = {}
    has_empty_id = False
    for cells, last in _with_last(pieces.each()):
        # The first piece in which a column has values decides its kind, or that it is left out.
        roles = infer_roles(cells, schema, kinds) if roles is None else infer_kinds(cells, roles, schema)
        part = parse(cells, roles, schema)
        rows = slice(objects, objects + part.rows)
        objects = rows.stop
        if objects > max_rows:
            raise InputError(f"{path} grew while it was read. Try again when it is complete.")
        if rows.start == 0:
            # One file for all columns, since each file takes a descriptor.
            room = dict(zip(part.columns, zeros((len(part.columns), max_rows), np.float64, True), strict=True))
            hashes = zeros((0 if part.ids is None else max_rows,), np.uint64, True)
            labels = _Spellings(f"{path}, the labels", zeros((0 if part.labels is None else max_rows,), np.int32, True))
        room = {name: room[name] for name in part.columns}
        for name, column in part.columns.items():
            if not isinstance(column, Coded):
                room[name][rows] = column
                continue
            if name not in categories:
                codes = room[name].view(np.int32)[:max_rows]
                codes[: rows.start] = -1  # any earlier cells were empty
                categories[name] = _Spellings(f"{path}, column {name!r}", codes)
            categories[name].put(rows, column)
        if part.labels is not None:
            labels.put(rows, part.labels)
        if part.ids is not None:
            hashes[rows] = part.ids.hash().to_numpy()
            has_empty_id = has_empty_id or (part.ids == "").any()
        text.append(pl.DataFrame([own for own in (part.ids, part.given_labels) if own is not None]))
        if last:
            refuse_totals(cells, [room[name][:objects] for name in room if name not in categories])
    if roles is None:
        raise InputError(f"{path} is empty. Give a table with one row for each object.")
    columns: dict[str, Floats | Coded] = {
        name: categories[name].coded(objects) if name in categories else room[name][:objects] for name in room
    }
    classes = None if roles.label is None else labels.coded(objects)
    table = Table(str(path), objects, columns, labels=classes, notes=cells.notes, stored=text)
    if roles.id is not None:
        name = cells.names[roles.id]
        repeat = _repeated_id(table, hashes[:objects])
        if roles.id_inferred and (repeat or has_empty_id):
            text.discard("id")
            roles = replace(roles, id=None)
        elif repeat:
            repeated, both = repeat
            places = " and ".join(_place(pieces, row) for row in both)
            raise InputError(
                f"{path}, column {name!r} has repeated ids, such as {quoted(repeated)} ({places}). " + ID_REMEDY
            )
    return review(table, cells, roles, schema, partial(_place, pieces))


def _with_last(pieces: Iterator[Cells]) -> Iterator[tuple[Cells, bool]]:
    """Yield the pieces that hold rows, each with whether it is the last."""
    filled = (cells for cells in pieces if cells.frame.height)
    following = next(filled, None)
    while following is not None:
        cells = following
        following = next(filled, None)
        yield cells, following is None


def _repeated_id(table: Table, hashes: Integers) -> tuple[str, tuple[int, int]] | None:
    """Return an id that two rows share, and those rows."""
    hashes.sort()
    for block in blocks(table.rows - 1):
        for repeated in np.unique(hashes[block][hashes[block] == hashes[1:][block]]):
            seen: dict[str, int] = {}
            for row, text in _hashing_to(table, repeated):
                if seen.setdefault(text, row) != row:
                    return text, (seen[text], row)
    return None


def _hashing_to(table: Table, value: np.integer) -> Iterator[tuple[int, str]]:
    for block in blocks(table.rows):
        ids = table.ids_of(block)
        assert ids is not None
        for row in np.flatnonzero(ids.hash().to_numpy() == value):
            yield block.start + int(row), ids[int(row)]


def _place(pieces: Pieces, row: int) -> str:
    for cells in pieces.each():
        if row < cells.frame.height:
            break
        row -= cells.frame.height
    return cells.place(row)
