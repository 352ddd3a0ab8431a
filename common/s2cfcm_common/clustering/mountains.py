"""What the two mountain methods share: their input, their box and their result."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from s2cfcm_common.arrays import Floats, Integers
from s2cfcm_common.clustering.objects import OVERFLOW, drawn, require, require_variety
from s2cfcm_common.errors import InputError

MAX_PEAKS = 1000


@dataclass(frozen=True)
class Peaks:
    """Peaks in the order found. Subtractive ones are records, so they never leave a site as they are."""

    centres: Floats  # (peaks, features), in the data's units
    heights: Floats  # each peak's height when it was taken, in objects
    rows: Integers | None  # the objects that the peaks are; None for a lattice
    scale: Floats  # (features,): the units in which the method measured distances
    exact: bool  # false if a sample stood in for the objects


def require_count(count: int | None) -> None:
    require(count is None or 1 <= count <= MAX_PEAKS, "The number of peaks", count, f"from 1 to {MAX_PEAKS}")


def box(rows: Floats, weights: Floats | None, bounds: ArrayLike | None) -> tuple[Floats, Floats]:
    """Return each feature's least and greatest value, from (features, 2) `bounds` if they are given."""
    counted = rows if weights is None or weights.all() else rows[weights > 0]
    low = np.fmin.reduce(counted)
    high = np.fmax.reduce(counted)
    if np.isinf(low).any() or np.isinf(high).any():
        raise InputError(OVERFLOW)
    # A feature with no values lies at 0.
    low = np.nan_to_num(low)
    high = np.nan_to_num(high)
    if not (high > low).any():
        require_variety(rows, weights)
    if bounds is None:
        return low.astype(np.float64), high.astype(np.float64)
    given = np.asarray(bounds, np.float64)
    if given.shape != (len(low), 2) or not np.isfinite(given).all() or (given[:, 0] > given[:, 1]).any():
        raise InputError(f"bounds must be a finite (least, greatest) pair for each of the {len(low)} features.")
    return given[:, 0], given[:, 1]


def sampled(
    rows: Floats, weights: Floats | None, size: int, seed: int | np.random.Generator | None
) -> tuple[Integers, Floats, Floats]:
    """Return the row numbers, mean-imputed values and weights of a sample of at most `size` objects."""
    kept, shares = drawn(len(rows), weights, size, np.random.default_rng(seed))
    points = rows[kept].astype(np.float64)
    if (missing := np.isnan(points)).any():
        means = shares @ np.nan_to_num(points) / np.maximum(shares @ ~missing, np.finfo(float).tiny)
        points = np.where(missing, means, points)
    return kept, points, shares
