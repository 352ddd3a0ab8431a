"""What preparation needs to know of sorted order, for far less than an argsort or a whole column's sort."""

import numpy as np

from s2cfcm_common.arrays import Floats, Integers
from s2cfcm_common.kernels.compiler import in_parallel, kernel
from s2cfcm_common.kernels.scaling import CLIP
from s2cfcm_common.kernels.tiles import TILE, Tiles


@kernel
def _keys(values: Floats, direction: Floats, bits: int, keys: Integers, first: int, last: int) -> None:
    along = np.zeros(TILE)
    for tile in range(first, last):
        along[:] = 0
        for f in range(len(direction)):
            cells, step = values[tile, f], direction[f]
            for k in range(TILE):
                along[k] += cells[k] * step
        for k in range(min(TILE, len(keys) - tile * TILE)):
            keys[tile * TILE + k] = np.int64(along[k]) << bits | (tile * TILE + k)


def order_along(tiles: Tiles, direction: Floats) -> Integers:
    """The objects, sorted along a direction. Each one's position and number share a word, which sorts in place."""
    keys, bits = tiles.new((tiles.objects,), np.int64), tiles.objects.bit_length()
    # Filled cells are not clipped, hence the margin.
    steps = direction.astype(np.float64) * 2.0 ** (63 - bits) / (4 * CLIP * float(np.abs(direction).sum()))
    in_parallel(lambda span: _keys(tiles.values, steps, bits, keys, *span), tiles.spans())
    keys.sort()
    keys &= (1 << bits) - 1
    return keys


@kernel
def _tails(cells: Floats, low: float, high: float, beyond: Floats) -> tuple[int, int, int, int]:
    present = at_low = at_high = found = 0
    for n in range(len(cells)):
        present += cells[n] == cells[n]
        at_low += cells[n] == low
        at_high += cells[n] == high
    for n in range(len(cells)):
        if (cells[n] < low) | (cells[n] > high):
            beyond[found] = cells[n]
            found += 1
    return present, at_low, at_high, found


def tails(cells: Floats, low: float, high: float) -> tuple[Integers, Floats]:
    """How many cells are present, equal `low` and equal `high`; and those that lie beyond the two."""
    beyond = np.empty(len(cells))
    *counts, found = _tails(cells, low, high, beyond)
    return np.array(counts), beyond[:found].copy()


@kernel
def power_sums(cells: Floats, weights: Floats, mean: float, unit: float, clip: float) -> Floats:
    """Weighted sums over the cells that are present: of 1, z, z² and z³, and of the whole numbers among them."""
    sums = np.zeros((5, TILE))
    for start in range(0, len(cells), TILE):
        some, weighing = cells[start : start + TILE], weights[start : start + TILE]
        for k in range(len(some)):
            present = some[k] == some[k]
            weight = weighing[k] if present else 0.0
            z = min(max((some[k] - mean) / unit, -clip), clip) if present else 0.0
            sums[0, k] += weight
            sums[1, k] += weight * z
            sums[2, k] += weight * z * z
            sums[3, k] += weight * z * z * z
            sums[4, k] += weight if some[k] == np.floor(some[k]) else 0.0
    totals = np.zeros(len(sums))
    for row in range(len(sums)):  # `sum` takes a second to compile
        for k in range(TILE):
            totals[row] += sums[row, k]
    return totals


@kernel
def clipped_moments(cells: Floats, low: float, high: float, origin: float) -> tuple[float, float]:
    """Σ x and Σ x² over the cells that are present, clipped and then measured from `origin`."""
    first, second = np.zeros(TILE), np.zeros(TILE)
    for start in range(0, len(cells), TILE):
        some = cells[start : start + TILE]
        for k in range(len(some)):
            offset = min(max(some[k], low), high) - origin if some[k] == some[k] else 0.0
            first[k] += offset
            second[k] += offset * offset
    first_total = second_total = 0.0
    for k in range(TILE):
        first_total += first[k]
        second_total += second[k]
    return first_total, second_total
