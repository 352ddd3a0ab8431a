"""Memberships as bytes, no finer than is safe."""

import math

from s2cfcm_common.arrays import Integers
from s2cfcm_common.kernels.coding import MOST_NATS, Coded, code
from s2cfcm_common.kernels.passes import Softmax
from s2cfcm_common.kernels.tiles import Tiles

_FINE_LEVELS, _COARSE_LEVELS = 255, 2


def coded(tiles: Tiles, model: Softmax, coarse: bool, places: Integers) -> tuple[Coded, float]:
    """ln(best u / u) in steps, and the step.

    These logarithms are linear in the features, so a site with no more features than clusters
    sends three levels only.
    """
    step = MOST_NATS / _FINE_LEVELS
    fine = code(tiles, model, step, _FINE_LEVELS, places)
    if not coarse:
        return fine, step
    typical_gap = math.sqrt(fine.squares / max(1, fine.codes.size - tiles.objects))
    step = float(f"{min(4.0, 0.7 * typical_gap + 1e-6):.2g}")
    return code(tiles, model, step, _COARSE_LEVELS, places), step
