"""Mountain heights: how crowded a table is around each of some points."""

import math
from collections.abc import Callable

import numpy as np

from s2cfcm_common.arrays import Floats
from s2cfcm_common.kernels.compiler import in_parallel, kernel, thread_count
from s2cfcm_common.kernels.tiles import TILE, Tiles
from s2cfcm_common.kernels.vectors import (
    WIDE,
    exp2,
    filled_like,
    lanes_of,
    load_wide,
    multiply_add,
    store,
)

_POINTS_AT_ONCE = 512
_TILES_AT_ONCE = 8


@kernel
def _heights(values: Floats, weights: Floats, points: Floats, decay: float, rooted: bool) -> Floats:
    count, features, _ = values.shape
    width, zero = WIDE * lanes_of(values), filled_like(load_wide(values, 0), 0)
    sums, lanes = np.zeros((len(points), width), values.dtype), np.zeros(width, values.dtype)
    for tile in range(count):
        for start in range(0, TILE, width):
            weight = load_wide(weights, tile * TILE + start)
            for p in range(len(points)):  # innermost, so that these objects stay in the cache
                distance = zero
                for f in range(features):
                    offset = load_wide(values, (tile * features + f) * TILE + start) - points[p, f]
                    distance = multiply_add(offset, offset, distance)
                if rooted:
                    store(lanes, 0, distance)
                    for k in range(width):
                        lanes[k] = np.sqrt(lanes[k])
                    distance = load_wide(lanes, 0)
                store(sums, p * width, multiply_add(exp2(distance * -decay), weight, load_wide(sums, p * width)))
    heights = np.zeros(len(points))
    for p in range(len(points)):
        for lane in sums[p]:
            heights[p] += lane
    return heights


@kernel
def _mutual_heights(values: Floats, weights: Floats, decay: float, first: int, last: int) -> Floats:
    """What each pair adds to both its objects, for pairs whose earlier tile is in this span."""
    count, features, _ = values.shape
    width = WIDE * lanes_of(values)
    heights, lanes, own = np.zeros(count * TILE), np.zeros(width, values.dtype), np.zeros((TILE, width), values.dtype)
    zero = filled_like(load_wide(values, 0), 0)
    for tile in range(first, last):
        points, point_weights = values[tile], weights[tile * TILE :]
        for other in range(tile, count):
            for start in range(0, TILE, width):
                theirs, weight = zero, load_wide(weights, other * TILE + start)
                for p in range(TILE):
                    squared = zero
                    for f in range(features):
                        offset = load_wide(values, (other * features + f) * TILE + start) - points[f, p]
                        squared = multiply_add(offset, offset, squared)
                    nearness = exp2(squared * -decay)
                    theirs = multiply_add(nearness, point_weights[p], theirs)
                    store(own, p * width, multiply_add(nearness, weight, load_wide(own, p * width)))
                if other != tile:
                    store(lanes, 0, theirs)
                    for k in range(width):
                        heights[other * TILE + start + k] += lanes[k]
        for p in range(TILE):
            for k in range(width):
                heights[tile * TILE + p] += own[p, k]
                own[p, k] = 0
    return heights


def potentials(tiles: Tiles, points: Floats, decay: float, squared: bool = True) -> Floats:
    """Σ w·exp(−decay·|point − x|²) over the objects x, for each of the (points, features); or with plain distance."""
    if points.shape[1] != tiles.features:
        raise ValueError(f"points of shape {points.shape} do not fit {tiles.features} features")
    points = np.require(points, tiles.values.dtype, ["C", "W"])
    parts = [points[start : start + _POINTS_AT_ONCE] for start in range(0, len(points), _POINTS_AT_ONCE)]
    rate = decay / math.log(2)
    return np.concatenate(in_parallel(lambda p: _heights(tiles.values, tiles.weights, p, rate, not squared), parts))


def own_potentials(tiles: Tiles, decay: float, progress: Callable[[float], None]) -> Floats:
    """The potentials at the objects themselves, with each pair measured once."""
    count, rate, threads = len(tiles.values), decay / math.log(2), thread_count()
    spans = [(first, min(first + _TILES_AT_ONCE, count)) for first in range(0, count, _TILES_AT_ONCE)]
    heights = np.zeros(count * TILE)
    for at in range(0, len(spans), threads):
        progress(1 - (1 - at / len(spans)) ** 2)
        batch = spans[at : at + threads]
        for part in in_parallel(lambda span: _mutual_heights(tiles.values, tiles.weights, rate, *span), batch):
            heights += part
    return heights[: tiles.objects]
