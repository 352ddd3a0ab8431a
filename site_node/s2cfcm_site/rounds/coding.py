"""Memberships as bytes, no finer than is safe."""

import numpy as np

from s2cfcm_common.arrays import Floats, Integers
from s2cfcm_common.kernels import passes
from s2cfcm_common.kernels.tiles import Tiles
from s2cfcm_common.scratch import blocks

_MOST_NATS = 8.0
_FINE_LEVELS, _COARSE_LEVELS = 255, 2


def log_gaps(tiles: Tiles, model: passes.Softmax) -> tuple[Floats, Floats]:
    """ln(best u / u), (objects, clusters); and each object's best u. The memberships are never held whole."""
    gaps, best = np.empty((tiles.objects, len(model.bias)), np.float32), np.empty(tiles.objects, tiles.values.dtype)

    def fill(block: slice, shares: Floats) -> None:
        best[block] = shares.max(1)
        ratios = best[block, None].astype(np.float32) / np.maximum(shares, 1e-30, dtype=np.float32)
        np.minimum(np.log(ratios, out=ratios), _MOST_NATS, out=gaps[block])

    passes.each_block(tiles, model, fill)
    return gaps, best


def code(gaps: Floats, coarse: bool) -> tuple[Integers, float]:
    """`log_gaps` in steps, and the step. It overwrites them.

    These logarithms are linear in the features, so a site with no more features than clusters
    sends three levels only.
    """
    step, levels = _MOST_NATS / _FINE_LEVELS, _FINE_LEVELS
    if coarse:
        squares = sum(np.square(gaps[block]).sum(dtype=np.float64) for block in blocks(len(gaps)))
        typical = np.sqrt(squares / max(1, gaps.size - len(gaps)))
        step, levels = float(f"{min(4.0, 0.7 * typical + 1e-6):.2g}"), _COARSE_LEVELS
    gaps /= step
    return np.minimum(np.rint(gaps, out=gaps), levels, out=gaps).astype(np.uint8), step
