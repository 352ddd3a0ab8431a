"""Reads a large file piece by piece into scratch files. Each piece is read as a small file would be."""

import os
from collections.abc import Iterator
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
from s2cfcm_site.tables.cells import Pieces, empty_file, quoted
from s2cfcm_site.tables.columns import ID_REMEDY
from s2cfcm_site.tables.inference import infer_kinds, infer_roles
from s2cfcm_site.tables.reading import as_input_errors, parse, read_pieces, whole_table
from s2cfcm_site.tables.review import review
from s2cfcm_site.tables.roles import Kinds, Roles
from s2cfcm_site.tables.stored import StoredText
from s2cfcm_site.tables.table import Coded, Table
from s2cfcm_site.tables.totals import refuse_totals

LARGE_MB = 400
_SETTING = "S2CFCM_LARGE_MB"


def open_table(path: Path, schema: Schema, kinds: Kinds | None = None) -> Table:
    """Read as `read_table` does, but keep a large table on disk, with its ids and given labels in `stored`."""
    with as_input_errors(path):
        pieces = read_pieces(path, schema, kinds or {})
        if pieces.size <= _large_bytes():
            return whole_table(pieces, schema, kinds)
        return _stored_table(path, pieces, schema, kinds)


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


class _ScratchTable:
    """A table in scratch files, which grows a piece at a time. Its first piece shows which columns it has."""

    def __init__(self, first: Table, max_rows: int) -> None:
        self.rows = 0
        self.text = StoredText()
        self.has_empty_id = False
        self.id_hashes = zeros((0 if first.ids is None else max_rows,), np.uint64, stored=True)
        self._source = first.source
        self._max_rows = max_rows
        # One file holds all columns, since each file takes a descriptor.
        matrix = zeros((len(first.columns), max_rows), np.float64, stored=True)
        self._buffers = dict(zip(first.columns, matrix, strict=True))
        self._categories: dict[str, _Spellings] = {}
        self._labels = None
        if first.labels is not None:
            self._labels = _Spellings(f"{first.source}, the labels", zeros((max_rows,), np.int32, stored=True))

    def append(self, piece: Table) -> None:
        rows = slice(self.rows, self.rows + piece.rows)
        if rows.stop > self._max_rows:
            raise InputError(f"{self._source} grew while it was read. Try again when it is complete.")
        # A column that was empty so far may now turn out to be no feature.
        self._buffers = {name: self._buffers[name] for name in piece.columns}
        for name, column in piece.columns.items():
            if isinstance(column, Coded):
                self._spellings(name).put(rows, column)
            else:
                self._buffers[name][rows] = column
        if self._labels and piece.labels:
            self._labels.put(rows, piece.labels)
        if piece.ids is not None:
            self.id_hashes[rows] = piece.ids.hash().to_numpy()
            self.has_empty_id = self.has_empty_id or (piece.ids == "").any()
        self.text.append(pl.DataFrame([text for text in (piece.ids, piece.given_labels) if text is not None]))
        self.rows = rows.stop

    def table(self, notes: tuple[str, ...]) -> Table:
        columns: dict[str, Floats | Coded] = {name: buffer[: self.rows] for name, buffer in self._buffers.items()}
        columns |= {name: spellings.coded(self.rows) for name, spellings in self._categories.items()}
        labels = self._labels.coded(self.rows) if self._labels else None
        return Table(self._source, self.rows, columns, labels=labels, notes=notes, stored=self.text)

    def _spellings(self, name: str) -> _Spellings:
        if name not in self._categories:
            codes = self._buffers[name].view(np.int32)[: self._max_rows]
            codes[: self.rows] = -1  # any earlier cells were empty
            self._categories[name] = _Spellings(f"{self._source}, column {name!r}", codes)
        return self._categories[name]


def _stored_table(path: Path, pieces: Pieces, schema: Schema, kinds: Kinds | None) -> Table:
    max_rows = pieces.max_rows()
    roles: Roles | None = None
    scratch: _ScratchTable | None = None
    for cells in (cells for cells in pieces.each() if cells.frame.height):
        # The first piece in which a column has values decides its kind, or that it is left out.
        roles = infer_roles(cells, schema, kinds) if roles is None else infer_kinds(cells, roles, schema)
        piece = parse(cells, roles, schema)
        scratch = scratch or _ScratchTable(piece, max_rows)
        scratch.append(piece)
    if roles is None or scratch is None:
        raise empty_file(path)
    table = scratch.table(cells.notes)
    refuse_totals(cells, [column for column in table.columns.values() if not isinstance(column, Coded)])
    if roles.id is not None:
        name = cells.names[roles.id]
        repeat = _repeated_id(table, scratch.id_hashes[: table.rows])
        if roles.id_inferred and (repeat or scratch.has_empty_id):
            scratch.text.discard("id")
            roles = replace(roles, id=None)
        elif repeat:
            repeated, rows = repeat
            places = " and ".join(_place(pieces, row) for row in rows)
            raise InputError(
                f"{path}, column {name!r} has repeated ids, such as {quoted(repeated)} ({places}). " + ID_REMEDY
            )
    return review(table, cells, roles, schema, partial(_place, pieces))


def _repeated_id(table: Table, hashes: Integers) -> tuple[str, tuple[int, int]] | None:
    """Return an id that two rows share, and those rows."""
    hashes.sort()
    for block in blocks(table.rows - 1):
        for repeated in np.unique(hashes[block][hashes[block] == hashes[1:][block]]):
            seen: dict[str, int] = {}
            for row, text in _ids_with_hash(table, repeated):
                if seen.setdefault(text, row) != row:
                    return text, (seen[text], row)
    return None


def _ids_with_hash(table: Table, value: np.integer) -> Iterator[tuple[int, str]]:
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
