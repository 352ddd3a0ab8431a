"""Measures of a finished partition: its winners, its scatter and how far apart its centres lie."""

import numpy as np

from s2cfcm_common.arrays import Floats, Integers
from s2cfcm_common.kernels.compiler import in_parallel, kernel
from s2cfcm_common.kernels.tiles import TILE, Tiles
from s2cfcm_common.kernels.vectors import (
    WIDE,
    filled_like,
    lanes_of,
    load_wide,
    log2,
    maximum,
    multiply_add,
    store,
    where_equal,
)
from s2cfcm_common.scratch import blocks

_ROWS_AT_ONCE = 1 << 16
_TILES_BETWEEN_CARRIES = 16
_NEGLIGIBLE = 1e-18  # its square would be subnormal in single precision, and slow


@kernel
def _winners(memberships: Floats, found: Integers) -> None:
    for n in range(len(memberships)):
        best, most = 0, memberships[n, 0]
        for c in range(1, memberships.shape[1]):
            best = c if memberships[n, c] > most else best
            most = max(most, memberships[n, c])
        found[n] = best


def winners(memberships: Floats) -> Integers:
    """Each object's first largest membership. NumPy's argmax is slow along short rows."""
    found = np.empty(len(memberships), np.intp)
    in_parallel(lambda part: _winners(memberships[part], found[part]), blocks(len(found), _ROWS_AT_ONCE))
    return found


def sizes(memberships: Floats) -> Integers:
    """How many objects each cluster wins."""
    clusters = memberships.shape[1]
    counts = in_parallel(
        lambda block: np.bincount(winners(memberships[block]), minlength=clusters), blocks(len(memberships))
    )
    return sum(counts, np.zeros(clusters, np.intp))


@kernel
def separation(centres: Floats) -> float:
    """The least squared distance between two centres; infinite if there is only one."""
    least = np.inf
    for c in range(len(centres)):
        for d in range(c):
            squared = 0.0
            for f in range(centres.shape[1]):
                squared += (centres[c, f] - centres[d, f]) ** 2
            least = min(least, squared)
    return least


@kernel
def _scatter(values: Floats, weights: Floats, memberships: Floats, centres: Floats, first: int, last: int) -> Floats:
    (clusters, features), dtype, lanes = centres.shape, values.dtype, WIDE * lanes_of(values)
    totals, running = np.zeros((3, clusters)), np.zeros((3, clusters, lanes), dtype)
    shares, tiny = np.zeros((clusters, TILE), dtype), np.finfo(dtype).tiny
    for tile in range(first, last):
        x, start = values[tile], tile * TILE
        for k in range(min(TILE, len(memberships) - start)):  # what is left in the other lanes weighs 0
            for c in range(clusters):
                share = memberships[start + k, c]
                shares[c, k] = share if share > _NEGLIGIBLE else 0
        for lane in range(0, TILE, lanes):
            weight = load_wide(weights, start + lane)
            for c in range(clusters):
                squared = filled_like(weight, 0)
                for f in range(features):
                    cells = load_wide(x, f * TILE + lane)
                    offset = where_equal(cells, cells, cells - centres[c, f])
                    squared = multiply_add(offset, offset, squared)
                u = load_wide(shares, c * TILE + lane)
                terms, at = (weight * u * u, weight * u * u * squared, weight * u * log2(maximum(u, tiny))), c * lanes
                for term in terms:
                    store(running, at, load_wide(running, at) + term)
                    at += clusters * lanes
        if (tile + 1) % _TILES_BETWEEN_CARRIES == 0 or tile + 1 == last:
            for row in range(3):
                for c in range(clusters):
                    for lane in range(lanes):
                        totals[row, c] += running[row, c, lane]
                        running[row, c, lane] = 0
    for c in range(clusters):
        totals[2, c] *= -np.log(2.0)
    return totals


def scatter(tiles: Tiles, memberships: Floats, centres: Floats) -> Floats:
    """(3, clusters): Σ w·u², Σ w·u²·d² and −Σ w·u·ln u. Missing cells add no distance."""
    if memberships.shape != (tiles.objects, len(centres)) or centres.shape[1] != tiles.features:
        raise ValueError(
            f"memberships {memberships.shape} and centres {centres.shape} do not fit "
            f"{tiles.objects} objects of {tiles.features} features"
        )
    shares = np.require(memberships, tiles.values.dtype, ["C", "W"])
    points = np.array(centres, tiles.values.dtype, order="C")
    first, *others = in_parallel(
        lambda span: _scatter(tiles.values, tiles.weights, shares, points, *span), tiles.spans()
    )
    return sum(others, first)
