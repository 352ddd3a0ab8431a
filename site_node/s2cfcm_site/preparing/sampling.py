"""A sample of a site's objects that does not depend on the order of its rows."""

import numpy as np

from s2cfcm_common.arrays import Integers, evenly
from s2cfcm_common.kernels.ranking import order_along
from s2cfcm_common.kernels.tiles import Tiles

SAMPLE = 2000


def sample(tiles: Tiles, size: int = SAMPLE) -> Integers:
    """Return up to `size` objects, evenly spaced along a fixed random direction."""
    direction = np.random.default_rng(0).normal(size=tiles.features).astype(tiles.values.dtype)
    return evenly(order_along(tiles, direction), size)
