"""The objects that a tool is given: checked, centred, tiled and sampled once."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self, TypeAlias

import numpy as np

from s2cfcm_common.arrays import Floats, Integers
from s2cfcm_common.errors import InputError
from s2cfcm_common.kernels.tiles import Tiles

Progress: TypeAlias = Callable[[float], None]
"""Called often, with the share of the work that is done. It may raise to cancel."""

OVERFLOW = "The data holds infinity or a value too large to square. Remove it, or write NaN for a missing cell."
_SAFE_MAGNITUDES = (1e-9, 1e9)  # magnitudes whose squares and sums are safe in single precision


class UnsuitableError(InputError):
    """A table that a tool cannot work on, however it is asked."""


def unwatched(share: float) -> None:
    """Ignore a report of progress."""


def require(holds: bool, name: str, value: object, wanted: str) -> None:
    if not holds:
        raise InputError(f"{name} must be {wanted}, not {value!r}.")


def checked(rows: Floats, weights: Floats | None) -> tuple[Floats, Floats | None]:
    """Return (objects, features) rows in single or double precision, and their weights in double."""
    if rows.ndim != 2 or not rows.size:
        raise InputError(f"The data has shape {rows.shape}. Give at least one object, as a row of features.")
    if rows.dtype not in (np.float64, np.float32):
        rows = rows.astype(np.float64)
    if weights is None:
        return rows, None
    weights = np.asarray(weights, np.float64)
    if weights.shape != (len(rows),):
        raise InputError(f"The weights have shape {weights.shape}. Give one for each of the {len(rows)} objects.")
    if not (weights.min() >= 0 and 0 < weights.max() < np.inf):
        raise InputError("The weights must be finite, none negative and not all zero.")
    return rows, weights


def require_variety(rows: Floats, weights: Floats | None) -> None:
    counted = rows if weights is None else rows[weights > 0]
    if not (np.fmax.reduce(counted) > np.fmin.reduce(counted)).any():
        raise UnsuitableError(
            f"All objects are equal (n_samples={len(counted)}), so there is nothing to cluster. Check the features."
        )


def drawn(objects: int, weights: Floats | None, size: int, rng: np.random.Generator) -> tuple[Integers, Floats]:
    """Return the row numbers of a sample of at most `size` objects, and weights that make it represent them all."""
    if objects <= size:
        kept = np.arange(objects) if weights is None else np.flatnonzero(weights)
        return kept, np.ones(objects) if weights is None else weights[kept]
    # Stratified: one draw from each of `size` equal runs of weight, which also suits a sorted table.
    places = (np.arange(size) + rng.random(size)) / size
    if weights is None:
        return np.minimum((places * objects).astype(np.intp), objects - 1), np.full(size, objects / size)
    running = np.cumsum(weights)
    return np.searchsorted(running, places * running[-1]), np.full(size, running[-1] / size)


@dataclass(frozen=True)
class Frame:
    """The coordinates in which kernels work: (x − origin) / unit."""

    origin: Floats  # (features,)
    unit: float  # 1, unless the data is of extreme size

    def inward(self, points: Floats) -> Floats:
        return (points.astype(np.float64) - self.origin) / self.unit

    def outward(self, points: Floats) -> Floats:
        return points * self.unit + self.origin

    def tiles(self, rows: Floats) -> Tiles:
        return Tiles.of(rows, self.origin) if self.unit == 1 else Tiles.of(self.inward(rows).astype(rows.dtype))


@dataclass(frozen=True)
class Objects:
    """A table in its frame, with a sample on which starts are found."""

    frame: Frame
    tiles: Tiles  # weights are divided by `heaviest`
    heaviest: float
    sample: Tiles  # the same as `tiles` for a small table
    points: Floats  # the sample's rows in float64, with missing cells at the mean
    weights: Floats  # of the points
    spread: float  # the root mean square of the features' standard deviations

    @classmethod
    def of(cls, rows: Floats, weights: Floats | None, size: int, rng: np.random.Generator) -> Self:
        heaviest = 1.0 if weights is None else float(weights.max())
        weights = None if weights is None else weights / heaviest
        kept, shares = drawn(len(rows), weights, size, rng)
        if len(rows) > size and not (np.fmax.reduce(rows[kept]) > np.fmin.reduce(rows[kept])).any():
            kept, shares = _with_rare_objects(rows, weights, kept, shares)
        frame, points = _framed(rows[kept], shares)
        tiles = frame.tiles(rows) if weights is None else frame.tiles(rows).weighted(weights)
        sample = frame.tiles(rows[kept]).weighted(shares) if len(rows) > size else tiles
        spread = math.sqrt((shares @ (points * points)).sum() / (shares.sum() * rows.shape[1]))
        # An order that depends on the values alone, so that shuffling a small table changes nothing.
        order = (points @ np.sin(np.arange(1.0, rows.shape[1] + 1))).argsort()
        return cls(frame, tiles, heaviest, sample, points[order], shares[order], spread)

    def tolerance(self, deviations: float) -> float:
        """Return a tolerance in the frame's units. Unless it is 0, it is more than rounding alone can move a centre."""
        if not deviations:
            return 0.0
        rounding = 16 * float(np.finfo(self.tiles.values.dtype).eps)
        return max(deviations, rounding) * (self.spread or 1)


def _with_rare_objects(rows: Floats, weights: Floats | None, kept: Integers, shares: Floats) -> tuple[Integers, Floats]:
    """Add the objects that differ from a sample in which all are equal."""
    weights = np.ones(len(rows)) if weights is None else weights
    rare = np.flatnonzero((rows != rows[kept[0]]).any(1) & (weights > 0))[: len(kept)]
    return np.concatenate([kept, rare]), np.concatenate([shares, weights[rare]])


def _framed(rows: Floats, weights: Floats) -> tuple[Frame, Floats]:
    """Return a frame centred on the rows' weighted mean, and the rows in it."""
    if np.isfinite(rows).all():
        # Measured from one row, so that a constant feature comes out as exactly zero.
        origin = (rows[0] + (weights / weights.sum()) @ (rows - rows[0])).astype(rows.dtype)
        points = np.subtract(rows, origin, dtype=np.float64)
    elif np.isinf(rows).any():
        raise InputError(OVERFLOW)
    else:
        low = np.nan_to_num(np.fmin.reduce(rows))
        present = np.maximum(weights @ ~np.isnan(rows), np.finfo(float).tiny)
        origin = (low + weights @ np.nan_to_num(rows - low) / present).astype(rows.dtype)
        points = np.nan_to_num(np.subtract(rows, origin, dtype=np.float64))
    largest = float(np.abs(points).max())
    if not largest or _SAFE_MAGNITUDES[0] < largest < _SAFE_MAGNITUDES[1]:
        return Frame(origin, 1.0), points
    return Frame(origin, largest), points / largest
