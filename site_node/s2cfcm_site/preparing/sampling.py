"""Orders and samples of a site's objects that do not depend on the order of its rows."""

import numpy as np

from s2cfcm_common.arrays import Floats, Integers, evenly
from s2cfcm_common.kernels.tiles import Tiles

SAMPLE = 2000


def positions(tiles: Tiles) -> Floats:
    """Where each object lies along a direction that lines up with no table's structure."""
    direction = np.random.default_rng(0).normal(size=tiles.features).astype(tiles.values.dtype)
    along: Floats = np.einsum("tfk,f->tk", tiles.values, direction).ravel()[: tiles.objects]
    return along


def sample(tiles: Tiles, size: int = SAMPLE) -> Integers:
    """Up to `size` objects, evenly spaced by their positions."""
    return evenly(np.argsort(positions(tiles)), size)


def shuffled(objects: Integers, along: Floats, labels: Integers) -> Integers:
    """These objects in an order that looks random, and is fixed by their positions and labels."""
    key = along[objects].astype(np.float32).view(np.uint32) * np.uint32(0x9E3779B1)
    return objects[np.argsort(key.astype(np.int64) << 16 | (labels[objects] + 1))]
