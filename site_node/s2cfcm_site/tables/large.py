"""Reads a large file piece by piece into scratch files. Each piece is read as a small file would be."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import polars as pl

from s2cfcm_common.arrays import Floats, Integers
from s2cfcm_common.errors import InputError
from s2cfcm_common.names import fold
from s2cfcm_common.scratch import blocks, zeros
from s2cfcm_common.settings.schema import Schema
from s2cfcm_site.tables.categories import too_many
from s2cfcm_site.tables.cells import Cells, Pieces, quoted
from s2cfcm_site.tables.reading import ID_REMEDY, interpret, read_pieces, readable, whole_table
from s2cfcm_site.tables.roles import Roles, assign_roles
from s2cfcm_site.tables.stored import StoredText
from s2cfcm_site.tables.table import MAX_LEVELS, Coded, Table
from s2cfcm_site.tables.totals import refuse_totals

LARGE_MB = 400
_SETTING = "S2CFCM_LARGE_MB"


def open_table(path: Path, schema: Schema, kinds: Mapping[str, bool] | None = None) -> Table:
    """As `read_table`, but a large file's table stays on disk, with its ids and given labels in `stored`."""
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
class _Categories:
    """A column's levels as they turn up, with codes in that order until all are known."""

    where: str
    codes: Integers
    places: dict[str, int] = field(default_factory=dict)
    spellings: dict[str, str] = field(default_factory=dict)

    def put(self, rows: slice, column: Coded) -> None:
        places = []
        for level in column.levels:
            key = fold(level)
            self.spellings[key] = min(level, self.spellings.get(key, level))
            places.append(self.places.setdefault(key, len(self.places) + 1))  # 0, as allocated, is missing
        if len(self.places) > MAX_LEVELS:
            raise too_many(self.where, len(self.places))
        self.codes[rows] = np.array([*places, 0], np.int32)[column.codes]

    def coded(self, objects: int) -> Coded:
        keys = sorted(self.places)
        final = np.full(len(self.places) + 1, -1, np.int32)
        final[[self.places[key] for key in keys]] = np.arange(len(keys))
        for block in blocks(objects):
            self.codes[block] = final[self.codes[block]]
        return Coded(tuple(self.spellings[key] for key in keys), np.asarray(self.codes[:objects], np.int32))


def _stored_table(path: Path, pieces: Pieces, schema: Schema, kinds: dict[str, bool] | None) -> Table:
    most = pieces.most_rows()
    objects = 0
    text = StoredText()
    roles: Roles | None = None
    categories: dict[str, _Categories] = {}
    notes: dict[str, None] = {}
    for cells, last in _with_last(pieces.each()):
        roles = roles or assign_roles(cells, schema, kinds)
        part = interpret(cells, roles, schema)
        rows = slice(objects, objects + part.rows)
        objects = rows.stop
        if objects > most:
            raise InputError(f"{path} grew while it was read. Try again when it is complete.")
        if rows.start == 0:
            # One file for all columns, since each file takes a descriptor.
            room = dict(zip(part.columns, zeros((len(part.columns), most), np.float64, True), strict=True))
            hashes = zeros((most * (part.ids is not None),), np.uint64, True)
            labels = _Categories(f"{path}, the labels", zeros((most * (part.labels is not None),), np.int32, True))
        room = {name: room[name] for name in part.columns}
        for name, column in part.columns.items():
            if not isinstance(column, Coded):
                room[name][rows] = column
                continue
            if name not in categories:  # any earlier cells were empty
                codes = room[name].view(np.int32)[:most]
                codes[: 2 * rows.start] = 0
                categories[name] = _Categories(f"{path}, column {name!r}", codes)
            categories[name].put(rows, column)
        if part.labels is not None:
            labels.put(rows, part.labels)
        if part.ids is not None:
            hashes[rows] = part.ids.hash().to_numpy()
        text.append(pl.DataFrame([own for own in (part.ids, part.given_labels) if own is not None]))
        notes |= dict.fromkeys(part.notes)
        if last:
            refuse_totals(cells, (pl.Series(room[name][:objects]) for name in room if name not in categories))
        roles = _settled(roles, cells, part)
    if roles is None:
        raise InputError(f"{path} is empty. Give a table with one row for each object.")
    columns: dict[str, Floats | Coded] = {
        name: categories[name].coded(objects) if name in categories else room[name][:objects] for name in room
    }
    classes = None if roles.label is None else labels.coded(objects)
    table = Table(str(path), objects, columns, labels=classes, notes=tuple(notes), stored=text)
    if roles.id is not None:
        _refuse_repeats(table, hashes[:objects], pieces, cells.names[roles.id])
    return table


def _with_last(pieces: Iterator[Cells]) -> Iterator[tuple[Cells, bool]]:
    """The pieces that hold rows, each with whether it is the last."""
    filled = (cells for cells in pieces if cells.frame.height)
    following = next(filled, None)
    while following is not None:
        cells = following
        following = next(filled, None)
        yield cells, following is None


def _settled(roles: Roles, cells: Cells, part: Table) -> Roles:
    """The first piece in which a column has values decides its kind, or that it is left out."""
    features: dict[int, bool | None] = {}
    for index, categorical in roles.features.items():
        if isinstance(column := part.columns.get(cells.names[index]), Coded):
            features[index] = True
        elif column is not None:
            features[index] = None if categorical is None and np.isnan(column).all() else False
    return replace(roles, features=features)


def _refuse_repeats(table: Table, hashes: Integers, pieces: Pieces, name: str) -> None:
    hashes.sort()
    for block in blocks(table.rows - 1):
        for repeated in np.unique(hashes[block][hashes[block] == hashes[1:][block]]):
            seen: dict[str, int] = {}
            for row, text in _hashing_to(table, repeated):
                if seen.setdefault(text, row) != row:
                    places = " and ".join(_places(pieces, [seen[text], row]))
                    raise InputError(
                        f"{table.source}, column {name!r} has repeated ids, such as {quoted(text)} ({places}). "
                        + ID_REMEDY
                    )


def _hashing_to(table: Table, value: np.integer) -> Iterator[tuple[int, str]]:
    for block in blocks(table.rows):
        ids = table.ids_of(block)
        assert ids is not None
        for row in np.flatnonzero(ids.hash().to_numpy() == value):
            yield block.start + int(row), ids[int(row)]


def _places(pieces: Pieces, rows: list[int]) -> Iterator[str]:
    start = 0
    for cells in pieces.each():
        yield from (cells.place(row - start) for row in rows if 0 <= row - start < cells.frame.height)
        start += cells.frame.height
        if start > rows[-1]:
            return
