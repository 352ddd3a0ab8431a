"""Memberships as bytes: how many steps each cluster's score lies below the object's best."""

from typing import NamedTuple

import numpy as np

from s2cfcm_common.arrays import Floats, Integers
from s2cfcm_common.kernels.compiler import in_parallel, kernel
from s2cfcm_common.kernels.passes import Softmax
from s2cfcm_common.kernels.products import linear_scores
from s2cfcm_common.kernels.tiles import TILE, Tiles

MOST_NATS = 8.0  # a wider gap is cut to this


class Coded(NamedTuple):
    codes: Integers  # (objects, clusters)
    best: float  # Σ w × the best score
    squares: float  # Σ gap², unweighted


@kernel
def _code(
    values: Floats,
    weights: Floats,
    model: tuple[Floats, Floats],
    step: float,
    levels: float,
    places: Integers,
    codes: Integers,
    span: tuple[int, int],
) -> tuple[float, float]:
    clusters = codes.shape[1]
    scores, best = np.zeros((clusters, TILE), values.dtype), np.zeros(TILE, values.dtype)
    squares, steps, weighted = np.zeros(TILE), np.zeros((clusters, TILE), np.uint8), 0.0
    for tile in range(span[0], span[1]):
        present = min(TILE, len(codes) - tile * TILE)
        linear_scores(values[tile], model[0], model[1], best[:0], scores)
        best[:] = -np.inf
        for c in range(clusters):
            for k in range(TILE):
                best[k] = max(best[k], scores[c, k])
        for c in range(clusters):
            for k in range(present):
                gap = min(best[k] - scores[c, k], MOST_NATS)
                squares[k] += gap * gap
                steps[c, k] = np.int32(min(gap * (1 / step), levels) + 0.5)
        for k in range(present):
            weighted += np.float64(weights[tile * TILE + k]) * best[k]
            row = codes[places[tile * TILE + k]]
            for c in range(clusters):
                row[c] = steps[c, k]
    return weighted, squares.sum()


def code(tiles: Tiles, model: Softmax, step: float, levels: int, places: Integers) -> Coded:
    """Object n's codes go to row `places[n]`."""
    arrays = tuple(np.array(array, tiles.values.dtype, order="C") for array in (model.coefficients, model.bias))
    if arrays[0].shape != (len(model.bias), tiles.features) or len(places) != tiles.objects:  # the kernel checks none
        raise ValueError(f"a model of shape {arrays[0].shape} and {len(places)} places do not fit these tiles")
    codes = np.empty((tiles.objects, len(model.bias)), np.uint8)
    sums = in_parallel(
        lambda span: _code(
            tiles.values, tiles.weights, (arrays[0], arrays[1]), step, float(levels), places, codes, span
        ),
        tiles.spans(),
    )
    return Coded(codes, *np.sum(sums, axis=0).tolist())
