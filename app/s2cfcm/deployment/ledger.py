"""A site's record of the tables that it has answered from, so that no two runs differ by a few objects.

Subtracting the sums of such runs would give those objects away. The record holds no cell: each object is hashed, and
the hashes are summed in buckets, so two tables differ in about as many buckets as objects.
"""

import hashlib
from pathlib import Path
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from s2cfcm_common.arrays import Floats
from s2cfcm_common.errors import InputError, RunError
from s2cfcm_common.names import fold
from s2cfcm_common.scratch import blocks
from s2cfcm_common.storage import Archive
from s2cfcm_site.tables import Coded, Table

Hashes: TypeAlias = NDArray[np.uint64]

FILE = "ledger.npz"
ARCHIVE = Archive("ledger", format=1, remedy="Restore it, or delete it to forget the tables of earlier runs.")

_BUCKETS = 4096
_ODD = np.uint64(0x9E3779B97F4A7C15)
# Labels are summed apart, or many new labels would hide one new object.
_ENTRY = np.dtype([("objects", "<i8"), ("names", "<u8"), ("features", "<u8", _BUCKETS), ("labelled", "<u8", _BUCKETS)])


def admit(table: Table, path: Path, min_change: float) -> None:
    """Record a table, unless it differs from an earlier one in fewer than `min_change` objects."""
    entry = _entry(table)
    earlier = _read(path)
    if (earlier == entry).any():
        return
    if any(0 < changed < min_change for other in earlier for changed in _changes(entry, other)):
        raise RunError(
            f"Its table has changed in fewer than {min_change:g} objects since an earlier run, and comparing the runs "
            "could reveal them. At the site, restore the table, wait for more changes, or accept that risk by "
            "starting once with --set policy.min_change=0."
        )
    try:
        ARCHIVE.write(path, tables=np.append(earlier, entry))
    except RunError as error:
        raise InputError(str(error)) from None  # it names a path, and only errors in input stay at the site


def _read(path: Path) -> NDArray[np.void]:
    if not path.exists():
        return np.zeros(0, _ENTRY)
    with ARCHIVE.reading(path) as saved:
        tables: NDArray[np.void] = saved["tables"].astype(_ENTRY, casting="no")
        return tables


def _changes(one: np.void, other: np.void) -> list[int]:
    """In how many objects two tables differ, by features alone and with labels. Neither count is too high."""
    growth = abs(int(one["objects"]) - int(other["objects"]))
    if one["names"] != other["names"]:
        return [growth]
    # An object that was added or removed alters one bucket, and one that was edited alters two.
    altered = (int((one[sums] != other[sums]).sum()) for sums in ("features", "labelled"))
    return [max(growth, (buckets + growth + 1) // 2) for buckets in altered]


def _entry(table: Table) -> np.void:
    """The same for any order of rows or columns."""
    names = sorted(table.columns, key=fold)
    entry: np.void = np.zeros(1, _ENTRY)[0]
    entry["objects"] = table.rows
    entry["names"] = _hash_of(repr([(name, isinstance(table.columns[name], Coded)) for name in names]))
    columns = [_Cells(table.columns[name]) for name in names]
    labels = [_Cells(table.labels)] if table.labels else []
    for block in blocks(table.rows):
        hashes = np.ones(block.stop - block.start, np.uint64)
        for column in columns:
            hashes = _mixed(hashes ^ column.of(block))
        _add(entry["features"], hashes)
        for column in labels:
            hashes = hashes ^ column.of(block)
        _add(entry["labelled"], hashes)
    return entry


class _Cells:
    """A column as 64-bit words. A missing category or label is 0, as if there were no such column."""

    def __init__(self, column: Floats | Coded) -> None:
        self._column = column
        levels = column.levels if isinstance(column, Coded) else ()
        self._levels = np.array([*map(_hash_of, levels), 0], np.uint64)

    def of(self, block: slice) -> Hashes:
        if isinstance(self._column, Coded):
            return self._levels[self._column.codes[block]]
        numbers = self._column[block].astype(np.float64) + 0.0  # which makes −0 into 0
        numbers[np.isnan(numbers)] = np.inf
        return numbers.view(np.uint64)


def _add(buckets: Hashes, hashes: Hashes) -> None:
    hashes = _mixed(hashes)
    np.add.at(buckets, (hashes % np.uint64(_BUCKETS)).astype(np.intp), hashes)


def _mixed(words: Hashes) -> Hashes:
    """A bijection that spreads each bit over all. Polars' hash would do, but may change between its versions."""
    words = (words ^ (words >> np.uint64(32))) * _ODD
    words ^= words >> np.uint64(29)
    return words


def _hash_of(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(fold(text).encode(), digest_size=8).digest())
