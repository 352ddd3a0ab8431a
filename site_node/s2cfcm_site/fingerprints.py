"""Hashes of a table's objects, which tell how much it has changed. No order of rows or columns alters them."""

import hashlib
from collections.abc import Iterator, Mapping
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from s2cfcm_common.arrays import Floats, Integers
from s2cfcm_common.names import fold
from s2cfcm_common.scratch import blocks, zeros
from s2cfcm_site.tables import Coded, Table

Hashes: TypeAlias = NDArray[np.uint64]

_BUCKETS = 4096
_BLOCK = 1 << 14  # objects whose hashes stay in the cache
_ODD = np.uint64(0x9E3779B97F4A7C15)
# Labels are summed apart, or many new labels would hide one new object.
SKETCH = np.dtype([("objects", "<i8"), ("names", "<u8"), ("features", "<u8", _BUCKETS), ("labelled", "<u8", _BUCKETS)])


def digest_and_order(table: Table) -> tuple[bytes, Integers]:
    """A digest of the cells, described ones included, and the objects in the order of their hashes."""
    keys = zeros((table.rows,), np.uint64, table.stored is not None)
    bits = table.rows.bit_length()
    total = 0
    for block, _, labelled in _hashes(table, table.columns | table.described):
        hashes = _mixed(labelled)
        total += int(hashes.sum())
        # An object's hash and its number share a word, which sorts in place.
        keys[block] = hashes >> bits << bits | np.arange(block.start, block.stop, dtype=np.uint64)
    keys.sort()
    keys &= (1 << bits) - 1
    return f"{table.rows} {total % 2**64}".encode(), keys.view(np.int64)


def feature_hashes(table: Table) -> Hashes:
    """A hash of each object's features."""
    return np.concatenate([features for _, features, _ in _hashes(table, table.columns)])


def sketch(table: Table) -> np.void:
    """The objects' hashes summed in buckets, so that two tables differ in about as many buckets as objects."""
    entry: np.void = np.zeros(1, SKETCH)[0]
    entry["objects"] = table.rows
    columns = table.columns | table.described
    entry["names"] = _hash_of(repr([(name, isinstance(columns[name], Coded)) for name in sorted(columns, key=fold)]))
    for _, features, labelled in _hashes(table, columns):
        _add(entry["features"], features)
        _add(entry["labelled"], labelled)
    return entry


def changes(one: np.void, other: np.void) -> list[int]:
    """In how many objects two tables differ, by features alone and with labels. Neither count is too high."""
    growth = abs(int(one["objects"]) - int(other["objects"]))
    if one["names"] != other["names"]:
        return [growth]
    # An object that was added or removed alters one bucket, and one that was edited alters two.
    altered = (int((one[sums] != other[sums]).sum()) for sums in ("features", "labelled"))
    return [max(growth, (buckets + growth + 1) // 2) for buckets in altered]


def _hashes(table: Table, by_name: Mapping[str, Floats | Coded]) -> Iterator[tuple[slice, Hashes, Hashes]]:
    """Each block's hashes: of these columns alone, and with the labels."""
    columns = [_Cells(by_name[name]) for name in sorted(by_name, key=fold)]
    if table.weights is not None:
        columns.append(_Cells(table.weights))
    labels = _Cells(table.labels) if table.labels else None
    for block in blocks(table.rows, _BLOCK):
        hashes = np.ones(block.stop - block.start, np.uint64)
        for column in columns:
            hashes = _mixed(hashes ^ column.of(block))
        yield block, hashes, hashes ^ labels.of(block) if labels else hashes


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
