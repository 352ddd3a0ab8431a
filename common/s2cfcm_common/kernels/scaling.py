"""One column onto a scale and into the tiles, in a single pass."""

import numpy as np

from s2cfcm_common.arrays import Flags, Floats
from s2cfcm_common.kernels.compiler import kernel
from s2cfcm_common.kernels.tiles import TILE, Tiles

CLIP = 6.0


@kernel
def _standardise(column: Floats, mean: float, unit: float, values: Floats, missing: Flags, f: int) -> tuple[int, int]:
    absent = clipped = 0
    for tile in range(len(values)):
        cells, out, before = column[tile * TILE : (tile + 1) * TILE], values[tile, f], absent
        for k in range(len(cells)):
            value = (cells[k] - mean) / unit
            out[k] = min(max(value, -CLIP), CLIP) if value == value else 0
            absent += value != value
            clipped += abs(value) > CLIP
        for k in range(len(cells) if absent > before else 0):
            missing[tile, f, k] = cells[k] != cells[k]
    return absent, clipped


def plain_cells(column: Floats) -> Floats:
    """A column in the one form that kernels are compiled for, whatever its source."""
    cells = np.ascontiguousarray(column, np.float64).view()
    cells.flags.writeable = False
    return cells


def standardise(column: Floats, mean: float, unit: float, tiles: Tiles, missing: Flags, place: int) -> tuple[int, int]:
    """Write one feature of the tiles and mark its missing cells. Returns how many were missing, and clipped."""
    cells = plain_cells(column).reshape(tiles.objects)
    return _standardise(cells, float(mean), float(unit), tiles.values, missing, place)
