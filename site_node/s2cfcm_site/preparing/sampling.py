"""Orders and samples of a site's objects that do not depend on the order of its rows."""

import numpy as np

from s2cfcm_common.arrays import Floats, Integers, evenly
from s2cfcm_common.kernels.ranking import order_along
from s2cfcm_common.kernels.tiles import TILE, Tiles

SAMPLE = 2000


def _direction(tiles: Tiles) -> Floats:
    """One that lines up with no table's structure."""
    return np.random.default_rng(0).normal(size=tiles.features).astype(tiles.values.dtype)


def positions(tiles: Tiles, objects: Integers) -> Floats:
    """Where these objects lie along the direction."""
    along: Floats = np.zeros(len(objects), tiles.values.dtype)
    cells, starts = tiles.values.reshape(-1), objects // TILE * (tiles.features * TILE) + objects % TILE
    for feature, step in enumerate(_direction(tiles)):
        along += cells[feature * TILE :][starts] * step
    return along


def ordered(tiles: Tiles) -> Integers:
    """All objects, by their positions."""
    return order_along(tiles, _direction(tiles))


def sample(tiles: Tiles, size: int = SAMPLE) -> Integers:
    """Up to `size` objects, evenly spaced by their positions."""
    return evenly(ordered(tiles), size)


def shuffled(tiles: Tiles, objects: Integers, labels: Integers) -> Integers:
    """These objects in an order that looks random, and is fixed by their positions and labels."""
    key = positions(tiles, objects).astype(np.float32).view(np.uint32) * np.uint32(0x9E3779B1)
    return objects[np.argsort(key.astype(np.int64) << 16 | (labels[objects] + 1))]
