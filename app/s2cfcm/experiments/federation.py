"""Sites' tables with the answers kept apart from them, and those tables put together again."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from s2cfcm_common.arrays import Floats, Integers
from s2cfcm_common.errors import InputError
from s2cfcm_common.names import fold, union
from s2cfcm_common.settings.method import Layout
from s2cfcm_site.preparing.encoding import recode
from s2cfcm_site.tables import Coded, Table

Column = Floats | Coded


@dataclass(frozen=True)
class Pool:
    table: Table
    places: list[Integers]  # for each site, its objects' rows in `table`


@dataclass(frozen=True)
class SiteTables:
    layout: Layout
    tables: dict[str, Table]
    """All that a method may see."""
    hidden: list[Coded] | None = None
    """For each site, the true class of each object whose label was hidden; −1 for the rest."""
    faulty: frozenset[int] = frozenset()

    @property
    def scored(self) -> list[int]:
        """The sites whose objects count towards the overall scores."""
        sites = range(len(self.tables))
        return [site for site in sites if site not in self.faulty] or list(sites)

    @cached_property
    def pool(self) -> Pool:
        """Every site's data in one table, faults and all."""
        tables = list(self.tables.values())
        places: list[Integers]
        if self.layout == "rows":
            places = np.split(np.arange(sum(t.rows for t in tables)), np.cumsum([t.rows for t in tables[:-1]]))
        else:
            places = _matched(tables)
        rows = 1 + max(int(own.max()) for own in places)
        parts: dict[str, list[tuple[Column, Integers]]] = {}
        for site, (table, own) in enumerate(zip(tables, places, strict=True)):
            for name, column in table.columns.items():
                key = fold(name if self.layout == "rows" else f"{site}: {name}")
                parts.setdefault(key, []).append((column, own))
        columns = {name: _merged(name, own, rows) for name, own in parts.items()}
        labels = [(table.labels, own) for table, own in zip(tables, places, strict=True) if table.labels]
        pooled = Table("the pooled table", rows, columns, labels=_coded(labels, rows) if labels else None)
        if self.layout == "rows":
            pooled = replace(pooled, schema=tables[0].schema)
            if any(table.weights is not None for table in tables):
                weights = np.concatenate([np.ones(own.rows) if own.weights is None else own.weights for own in tables])
                pooled = replace(pooled, weights=weights, max_weight=tables[0].max_weight)
        return Pool(pooled, places)


def compact(levels: Sequence[str], codes: Integers) -> Coded:
    """Only the levels that occur, as a site reading its own file would have them."""
    present = np.bincount(codes + 1, minlength=len(levels) + 1)[1:] > 0
    renumbered = np.append(np.cumsum(present) - 1, -1).astype(np.int32)
    return Coded(tuple(level for level, kept in zip(levels, present, strict=True) if kept), renumbered[codes])


def taken(column: Column, rows: Integers) -> Column:
    return compact(column.levels, column.codes[rows]) if isinstance(column, Coded) else column[rows]


def as_series(column: Column) -> pl.Series:
    """Numbers or text, with null where a cell is missing."""
    if isinstance(column, Coded):
        return pl.Series([None, *column.levels], dtype=pl.String).gather(column.codes + 1)
    return pl.Series(column, nan_to_null=True)


def _matched(tables: Sequence[Table]) -> list[Integers]:
    if lacking := [table.source for table in tables if table.ids is None]:
        raise InputError(f"{lacking[0]}: the columns layout matches objects by id. Name the column under schema.id.")
    ids = pl.concat([table.ids for table in tables if table.ids is not None])
    return np.split(ids.rank("dense").to_numpy().astype(np.int64) - 1, np.cumsum([t.rows for t in tables[:-1]]))


def _merged(name: str, parts: Sequence[tuple[Column, Integers]], rows: int) -> Column:
    coded = [(column, own) for column, own in parts if isinstance(column, Coded)]
    numbers = np.full(rows, np.nan)
    for column, own in parts:
        if not isinstance(column, Coded):
            numbers[own] = column
    if coded and not np.isnan(numbers).all():
        raise InputError(f"Column {name!r} holds text at one site and numbers at another. Code it alike everywhere.")
    return _coded(coded, rows) if coded else numbers


def _coded(parts: Sequence[tuple[Coded, Integers]], rows: int) -> Coded:
    levels = union(level for column, _ in parts for level in column.levels)
    codes = np.full(rows, -1, np.int32)
    for column, own in parts:
        codes[own] = np.where(codes[own] < 0, recode(column, levels, len(own)), codes[own])
    return Coded(levels, codes)
