"""The ways in which a caller may give each site's table, labels, ids and weights."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import polars as pl

from s2cfcm.estimators.inputs import label_values, require_aligned
from s2cfcm.estimators.study_results import index_of
from s2cfcm_common.arrays import Integers
from s2cfcm_common.errors import InputError
from s2cfcm_common.names import listed
from s2cfcm_common.settings.method import MAX_SITES
from s2cfcm_site.tables import Table


@dataclass(frozen=True)
class SiteInputs:
    tables: dict[Any, Any]
    whole: Any = None  # the one table that they were cut from, if any
    rows: Sequence[Integers] | None = None  # each site's places in it

    @classmethod
    def of(cls, X: Any, sites: Any = None) -> Self:
        """From a list or mapping of tables, or from one table with its column of `sites`, by name or as values."""
        found = cls(_named(X)) if sites is None else cls._cut(X, sites)
        if len(found.tables) > MAX_SITES:
            raise InputError(
                f"X has {len(found.tables):,} sites, and the limit is {MAX_SITES:,}. Give one table a site."
            )
        if len(set(map(str, found.tables))) < len(found.tables):
            raise InputError(f"Two of the sites {listed(found.names)} have the same name as text. Rename one.")
        return found

    @classmethod
    def _cut(cls, X: Any, sites: Any) -> Self:
        if not hasattr(X, "shape"):
            raise InputError("With `sites`, X is one frame or array. Leave `sites` out for a list or dict of tables.")
        if isinstance(sites, str):
            if sites not in list(getattr(X, "columns", ())):
                raise InputError(f"X has no column {sites!r}. Name its column of sites, or give a site for each row.")
            name = sites
            sites = X[name]
            X = X.drop(columns=name) if hasattr(X, "iloc") else X.drop(name)
        require_aligned(X, sites, what="sites")
        values = label_values(sites).tolist()
        if np.ndim(values) != 1 or len(values) != X.shape[0] or any(own is None or own != own for own in values):
            raise InputError(f"`sites` must name a site for each of X's {X.shape[0]:,} rows. Fill or drop the others.")
        places = {name: place for place, name in enumerate(dict.fromkeys(values))}
        codes = np.array([places[name] for name in values], np.int64)
        rows = np.split(np.argsort(codes, kind="stable"), np.bincount(codes).cumsum()[:-1])
        return cls({name: _some(X, own) for name, own in zip(places, rows, strict=True)}, X, rows)

    @property
    def names(self) -> list[Any]:
        return list(self.tables)

    def index_and_order(self) -> tuple[Any, Integers | slice]:
        """Pandas' index of all the objects if there is one, and their places among the sites' tables end to end."""
        if self.rows is not None:
            return index_of(self.whole), np.argsort(np.concatenate(self.rows))
        first, *others = map(index_of, self.tables.values())
        return None if any(own is None for own in (first, *others)) else first.append(others), slice(None)

    def for_each(self, given: Any, what: str) -> list[Any]:
        """Something that was given in the same form as X."""
        if given is None or self.rows is None:
            return for_each_site(self.names, given, what)
        if isinstance(given, Mapping | str) or len(given) != self.whole.shape[0]:
            raise InputError(f"With `sites`, {what} needs one entry for each of X's {self.whole.shape[0]:,} rows.")
        require_aligned(self.whole, given, what=what)
        return [_some(given, own) for own in self.rows]


def for_each_site(names: list[Any], given: Any, what: str) -> list[Any]:
    if given is None:
        return [None] * len(names)
    if isinstance(given, Mapping):
        if given.keys() <= set(names):
            return [given.get(name) for name in names]
    elif len(given) == len(names):
        return list(given)
    raise InputError(f"{what} needs one entry for each of the sites {listed(names)}, with None where there is none.")


def with_ids(tables: list[Table], given: Mapping[Any, Any], ids: Any) -> list[Table]:
    """For the columns layout. `given` is what the tables were made from."""
    ids = _own_ids(list(given.values()), tables) if ids is None else ids
    return list(map(_with_ids, tables, for_each_site(list(given), ids, "ids")))


def _named(X: Any) -> dict[Any, Any]:
    if not isinstance(X, Mapping | list | tuple) or not X:
        raise InputError(
            "X must be a list or a dict with one table a site, or one table with `sites`. "
            "For one table alone, use SemiSupervisedFCM."
        )
    return dict(X) if isinstance(X, Mapping) else {f"site{place}": table for place, table in enumerate(X)}


def _some(given: Any, rows: Integers) -> Any:
    if isinstance(given, list | tuple):
        return [given[row] for row in rows]
    return given.iloc[rows] if hasattr(given, "iloc") else given[rows]


def _own_ids(given: list[Any], tables: list[Table]) -> list[Any] | None:
    """The indexes of pandas frames, or None to match by position. An index that only counts rows names no object."""
    indexed = all(hasattr(frame, "iloc") for frame in given)
    if indexed and not all(np.array_equal(frame.index, np.arange(len(frame))) for frame in given):
        return [frame.index for frame in given]
    if len({table.rows for table in tables}) > 1:
        raise InputError(
            "The sites' tables differ in length, so rows cannot match by position. "
            "Give ids, or index pandas frames by them."
        )
    return None


def _with_ids(table: Table, ids: Any) -> Table:
    texts = pl.int_range(table.rows, eager=True).cast(pl.String) if ids is None else pl.Series(list(map(str, ids)))
    if len(texts) != table.rows or texts.n_unique() != table.rows:
        raise InputError(
            f"{table.source} has {table.rows:,} rows but {texts.n_unique():,} distinct ids. Give one each."
        )
    return replace(table, ids=texts)
