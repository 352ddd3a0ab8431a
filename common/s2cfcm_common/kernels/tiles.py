"""A table stored once, in the order in which the kernels read it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from s2cfcm_common.arrays import Flags, Floats, Integers
from s2cfcm_common.kernels.compiler import in_parallel, kernel
from s2cfcm_common.scratch import zeros

TILE = 128
_MIN_SPAN_CELLS, _USUAL_SPAN_CELLS = 1 << 18, 1 << 20
_FEW_SPANS, _MAX_SPANS = 2, 64


@kernel
def _transpose(rows: Floats, origin: Floats, values: Floats, first: int, last: int) -> bool:
    incomplete = False
    for tile in range(first, last):
        for feature in range(rows.shape[1]):
            for k in range(min(TILE, len(rows) - tile * TILE)):
                value = rows[tile * TILE + k, feature] - origin[feature]
                values[tile, feature, k] = value
                incomplete |= value != value
    return incomplete


@dataclass(frozen=True)
class Tiles:
    """Objects in tiles of 128, feature by feature, so that objects fill the vector lanes.

    values: (tiles, features, TILE). weights, labels: (tiles × TILE,) in the values' precision.
    Objects that pad the last tile weigh 0. An unlabelled object has the label −1.
    """

    objects: int
    values: Floats
    weights: Floats
    labels: Floats
    incomplete: bool = False  # whether any value is NaN
    stored: bool = False  # whether these arrays, and others as long, are in scratch files
    missing: Flags | None = None  # shaped as the values, which hold 0 there; only a mixture's E-step heeds it

    @classmethod
    def zeros(cls, objects: int, features: int, dtype: DTypeLike, stored: bool = False) -> Self:
        count = -(-objects // TILE)
        weights = zeros((count * TILE,), dtype, stored)
        weights[:objects] = 1
        return cls(objects, zeros((count, features, TILE), dtype, stored), weights, np.empty(0, dtype), stored=stored)

    @classmethod
    def of(cls, rows: Floats, origin: Floats | None = None) -> Self:
        """Tile (objects, features) rows in their own precision, measured from `origin`."""
        tiles = cls.zeros(len(rows), rows.shape[1], rows.dtype)
        shift = np.zeros(tiles.features) if origin is None else origin
        shift = shift.astype(rows.dtype)
        found = in_parallel(lambda span: _transpose(rows, shift, tiles.values, *span), tiles.spans())
        return replace(tiles, incomplete=any(found))

    @property
    def features(self) -> int:
        return int(self.values.shape[1])

    def new(self, shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
        """Zeros for something about every object, kept where the tiles are."""
        return zeros(shape, dtype, self.stored)

    def spans(self, work_per_cell: int = 1) -> list[tuple[int, int]]:
        """Runs of tiles worth a thread each. They depend on the table alone, never on the machine.

        More work only cuts the same spans finer, so each always lies within one of `spans()`.
        """
        count, work = len(self.values), self.values.size * work_per_cell
        wanted = max(min(work // _MIN_SPAN_CELLS, _FEW_SPANS), work // _USUAL_SPAN_CELLS)
        parts = 1 << max(min(wanted, _MAX_SPANS, count).bit_length() - 1, 0)  # a power of two
        return [(count * part // parts, count * (part + 1) // parts) for part in range(parts if count else 0)]

    @cached_property
    def parts(self) -> list[Self]:
        """Those of `spans`, and at least one."""
        return [self.part(*span) for span in self.spans() or [(0, 0)]]

    def rows(self, objects: Integers) -> Floats:
        """A copy of these objects, as (objects, features) in float64."""
        return np.asarray(self.values[objects // TILE, :, objects % TILE], np.float64)

    def some(self, objects: Integers) -> Self:
        """These objects, with their weights, labels and missing cells."""
        tiles = self.of(self.rows(objects).astype(self.values.dtype)).weighted(self.weights[objects])
        if self.missing is not None:
            missing = np.zeros(tiles.values.shape, np.bool_)
            places = np.arange(len(objects))
            missing[places // TILE, :, places % TILE] = self.missing[objects // TILE, :, objects % TILE]
            tiles = replace(tiles, missing=missing)
        return tiles.labelled(self.labels[objects]) if len(self.labels) else tiles

    def part(self, first: int, last: int) -> Self:
        """A run of tiles, without copying."""
        objects = slice(first * TILE, last * TILE)
        count = min(last * TILE, self.objects) - first * TILE
        arrays = self.values[first:last], self.weights[objects], self.labels[objects]
        return type(self)(
            count, *arrays, self.incomplete, missing=None if self.missing is None else self.missing[first:last]
        )

    def weighted(self, weights: Floats) -> Self:
        return replace(self, weights=self._padded(weights, 0))

    def labelled(self, labels: Floats | Integers) -> Self:
        return replace(self, labels=self._padded(labels, -1))

    def _padded(self, column: Floats | Integers, padding: int) -> Floats:
        padded = self.new(self.weights.shape, self.values.dtype)
        padded[: self.objects], padded[self.objects :] = column, padding
        return padded
