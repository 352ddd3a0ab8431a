"""Compiling ahead of need, so that sites which start together do not each compile."""

import numpy as np

from s2cfcm_common.kernels import passes
from s2cfcm_common.kernels.marginal import marginalise
from s2cfcm_common.kernels.potentials import potentials
from s2cfcm_common.kernels.tiles import Tiles


def warm(precision: str) -> None:
    """Load the kernels from the cache, or compile them into it."""
    point = np.zeros((1, 1))
    potentials(Tiles.of(point), point, 1.0)
    for dtype in {"float64", precision}:
        tiles, model = Tiles.zeros(1, 1, dtype), passes.Softmax(point, point[0])
        passes.sums(tiles, model)
        marginalise(tiles, np.isnan(tiles.values), model, point + 1)
