"""Mountain heights: how crowded a table is around each of some points."""

import math

import numpy as np

from s2cfcm_common.arrays import Floats
from s2cfcm_common.kernels.compiler import in_parallel, kernel
from s2cfcm_common.kernels.tiles import TILE, Tiles
from s2cfcm_common.kernels.vectors import (
    REGISTER_BYTES,
    WIDE,
    exp2,
    filled_like,
    load_wide,
    multiply_add,
    store,
)

_POINTS_AT_ONCE = 512


@kernel
def _heights(values: Floats, weights: Floats, points: Floats, decay: float) -> Floats:
    count, features, _ = values.shape
    heights, lanes = np.zeros(len(points)), np.zeros(WIDE * REGISTER_BYTES // values.itemsize, values.dtype)
    for p in range(len(points)):
        height = zero = filled_like(load_wide(values, 0), 0)
        for tile in range(count):
            for start in range(0, TILE, len(lanes)):
                squared = zero
                for f in range(features):
                    offset = load_wide(values, (tile * features + f) * TILE + start) - points[p, f]
                    squared = multiply_add(offset, offset, squared)
                height = multiply_add(exp2(squared * -decay), load_wide(weights, tile * TILE + start), height)
        store(lanes, 0, height)
        for lane in lanes:
            heights[p] += lane
    return heights


def potentials(tiles: Tiles, points: Floats, decay: float) -> Floats:
    """Σ w·exp(−decay·|point − x|²) over the objects x, for each of the (points, features)."""
    if points.shape[1] != tiles.features:
        raise ValueError(f"points of shape {points.shape} do not fit {tiles.features} features")
    points = np.require(points, tiles.values.dtype, ["C", "W"])
    parts = [points[start : start + _POINTS_AT_ONCE] for start in range(0, len(points), _POINTS_AT_ONCE)]
    rate = decay / math.log(2)
    return np.concatenate(in_parallel(lambda part: _heights(tiles.values, tiles.weights, part, rate), parts))
