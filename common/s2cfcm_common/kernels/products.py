"""The two matrix products of a pass, on one tile. Nearly all of its time goes here.

Each keeps twelve registers of sums, for three clusters, so that the multiply-adders never wait for a load or a result.
A last two or four clusters go in pairs.
"""

from typing import Any

import numpy as np

from s2cfcm_common.arrays import Floats
from s2cfcm_common.kernels.compiler import inlined, lean, step
from s2cfcm_common.kernels.tiles import TILE
from s2cfcm_common.kernels.vectors import (
    WIDE,
    add,
    cells_at,
    filled_like,
    lanes_of,
    load,
    maximum,
    multiply_add,
    places,
    prefetch,
    reciprocal,
    store,
)


@inlined
def _in_threes(left: int) -> bool:
    return left == 3 or left > 4


@inlined
def least_distance(like: Floats) -> float:
    """The squared distance of an object that lies on a centre. Thousands of its inverse still have a finite sum."""
    return float(np.finfo(like.dtype).tiny * 2048)


@inlined
def _put(sums: Any, own: Floats, rows: tuple[int, ...], at: int, scores: Floats) -> None:
    if len(own):
        sums = reciprocal(maximum(add(sums, load(own, at)), least_distance(own)))
    store(scores, places(rows, TILE, at), sums)


@inlined
def _score(
    x: Floats, vectors: Floats, bias: Floats, own: Floats, rows: tuple[int, ...], start: int, scores: Floats, lead: int
) -> None:
    features, lanes = vectors.shape[1], lanes_of(x)
    a = b = c = d = filled_like(load(x, 0), cells_at(bias, rows))
    for f in range(min(features, lead + rows[-1] + 1)):
        factor, at = cells_at(vectors, places(rows, features, f)), f * TILE + start
        a, b = multiply_add(factor, load(x, at), a), multiply_add(factor, load(x, at + lanes), b)
        c, d = multiply_add(factor, load(x, at + 2 * lanes), c), multiply_add(factor, load(x, at + 3 * lanes), d)
    _put(a, own, rows, start, scores)
    _put(b, own, rows, start + lanes, scores)
    _put(c, own, rows, start + 2 * lanes, scores)
    _put(d, own, rows, start + 3 * lanes, scores)


@lean
def linear_scores(x: Floats, vectors: Floats, bias: Floats, own: Floats, scores: Floats, lead: int) -> None:
    """x · vector + bias for each cluster. Given a term of each object's `own`, the inverse of the sum with it.

    Vector c is 0 after its cell `lead` + c, so a lead of 0 makes a lower triangle.
    """
    clusters = len(bias)
    for start in range(0, TILE, WIDE * lanes_of(x)):
        c = 0
        while c < clusters:
            if _in_threes(clusters - c):
                _score(x, vectors, bias, own, (c, c + 1, c + 2), start, scores, lead)
                c += 3
            else:
                _score(x, vectors, bias, own, (c, min(c + 1, clusters - 1)), start, scores, lead)
                c += 2


@inlined
def _accumulate(running: Floats, at: tuple[int, ...], sums: Any) -> None:
    store(running, at, add(load(running, at), sums))


@inlined
def _add_block(
    shares: Floats, x: Floats, rows: tuple[int, ...], f: int, running: Floats, column: int, ahead: int, pace: int
) -> None:
    lanes, last = lanes_of(x), len(x) - 1
    f0, f1, f2, f3 = f * TILE, min(f + 1, last) * TILE, min(f + 2, last) * TILE, min(f + 3, last) * TILE
    width, at = running.shape[1] * lanes, (column + f) * lanes
    a = b = c = d = filled_like(load(shares, rows), 0)
    for k in range(0, TILE, lanes):
        prefetch(x, ahead + k // lanes * pace)
        share = load(shares, places(rows, TILE, k))
        a, b = multiply_add(share, load(x, f0 + k), a), multiply_add(share, load(x, f1 + k), b)
        c, d = multiply_add(share, load(x, f2 + k), c), multiply_add(share, load(x, f3 + k), d)
    _accumulate(running, places(rows, width, at), a)
    _accumulate(running, places(rows, width, at + lanes), b)
    _accumulate(running, places(rows, width, at + 2 * lanes), c)
    _accumulate(running, places(rows, width, at + 3 * lanes), d)


@lean
def add_moments(shares: Floats, x: Floats, running: Floats, column: int, lead: int, prefetching: bool) -> None:
    """Add shares · xᵀ to `running_sums` from this column on.

    Row c is wanted only as far as feature `lead` + c.
    """
    clusters = len(shares)
    # The next tile is fetched at an even pace while this one is summed.
    steps = TILE // lanes_of(x)
    ahead, pace = (x.size, -(-4 * lanes_of(x) // ((clusters + 2) // 3))) if prefetching else (0, 0)
    for f in range(0, len(x), 4):
        c = max(f - lead, 0)
        while c < clusters:
            if _in_threes(clusters - c):
                _add_block(shares, x, (c, c + 1, c + 2), f, running, column, ahead, pace)
                c += 3
            else:
                _add_block(shares, x, (c, min(c + 1, clusters - 1)), f, running, column, ahead, pace)
                c += 2
            ahead += steps * pace


@step
def aligned_zeros(size: int, like: Floats) -> Floats:
    """Starting on a cache line, so that no vector straddles two."""
    memory = np.zeros(size + 16, like.dtype)
    start = -np.intp(memory.ctypes.data) % 64 // like.itemsize
    return memory[start : start + size]


@step
def running_sums(rows: int, columns: int, like: Floats) -> Floats:
    """Zeros for sums that are kept lane by lane, with the spare columns that `add_moments` writes to."""
    width, lanes = columns + 3, lanes_of(like)
    return aligned_zeros(rows * width * lanes, like).reshape(rows, width, lanes)


@inlined
def take(running: Floats, row: int, column: int) -> float:
    """One sum's total in float64. Its lanes start again from 0."""
    total = 0.0
    for lane in range(lanes_of(running)):
        total += running[row, column, lane]
        running[row, column, lane] = 0
    return total


@lean
def carry(running: Floats, totals: Floats) -> None:
    """Move the lanes' sums into float64 before they grow large enough to lose digits."""
    for row in range(totals.shape[0]):
        for column in range(totals.shape[1]):
            totals[row, column] += take(running, row, column)
