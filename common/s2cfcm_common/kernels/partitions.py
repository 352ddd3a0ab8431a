"""Measures of a finished partition: its winners, its scatter and how far apart its centres lie."""

import numpy as np

from s2cfcm_common.arrays import Floats, Integers
from s2cfcm_common.kernels.compiler import in_parallel, kernel
from s2cfcm_common.kernels.tiles import TILE, Tiles

_ROWS_AT_ONCE = 1 << 18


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
    parts = [slice(start, start + _ROWS_AT_ONCE) for start in range(0, len(found), _ROWS_AT_ONCE)]
    in_parallel(lambda part: _winners(memberships[part], found[part]), parts)
    return found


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
    totals, squared = np.zeros((3, len(centres))), np.zeros(TILE)
    for tile in range(first, last):
        start = tile * TILE
        for c in range(len(centres)):
            squared[:] = 0
            for f in range(centres.shape[1]):
                cells, centre = values[tile, f], centres[c, f]
                for k in range(TILE):
                    offset = cells[k] - centre
                    squared[k] += offset * offset if offset == offset else 0.0
            for k in range(min(TILE, len(memberships) - start)):
                share, weight = np.float64(memberships[start + k, c]), weights[start + k]
                if share > 0:
                    totals[0, c] += weight * share * share
                    totals[1, c] += weight * share * share * squared[k]
                    totals[2, c] -= weight * share * np.log(share)
    return totals


def scatter(tiles: Tiles, memberships: Floats, centres: Floats) -> Floats:
    """(3, clusters): Σ w·u², Σ w·u²·d² and −Σ w·u·ln u. Missing cells add no distance."""
    if memberships.shape != (tiles.objects, len(centres)) or centres.shape[1] != tiles.features:
        raise ValueError(
            f"memberships {memberships.shape} and centres {centres.shape} do not fit "
            f"{tiles.objects} objects of {tiles.features} features"
        )
    shares = np.require(memberships, tiles.values.dtype, ["C", "W"])
    points = np.array(centres, np.float64, order="C")
    first, *others = in_parallel(
        lambda span: _scatter(tiles.values, tiles.weights, shares, points, *span), tiles.spans()
    )
    return sum(others, first)
