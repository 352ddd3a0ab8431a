"""A sample of a site's objects that does not depend on the order of its rows."""

import numpy as np

from s2cfcm_common.arrays import Integers
from s2cfcm_common.kernels.tiles import Tiles

SAMPLE = 2000


def sample(tiles: Tiles, size: int = SAMPLE) -> Integers:
    """Up to `size` objects, evenly spaced along a direction that lines up with no table's structure."""
    direction = np.random.default_rng(0).normal(size=tiles.features)
    position = np.einsum("tfk,f->tk", tiles.values, direction).ravel()[: tiles.objects]
    size = min(size, tiles.objects)
    return np.argsort(position)[(2 * np.arange(size) + 1) * tiles.objects // (2 * size)]
