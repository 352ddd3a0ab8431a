"""Memberships as bytes, no finer than is safe."""

import numpy as np

from s2cfcm_common.arrays import Floats, Integers

_MOST_NATS = 8.0
_FINE_LEVELS, _COARSE_LEVELS = 255, 2


def code(memberships: Floats, coarse: bool) -> tuple[Integers, float]:
    """ln(best u / u) in steps, and the step.

    These logarithms are linear in the features, so a site with no more features than clusters
    sends three levels only.
    """
    gaps = memberships.max(1, keepdims=True).astype(np.float32) / np.maximum(memberships, 1e-30, dtype=np.float32)
    np.minimum(np.log(gaps, out=gaps), _MOST_NATS, out=gaps)
    step, levels = _MOST_NATS / _FINE_LEVELS, _FINE_LEVELS
    if coarse:
        typical = np.sqrt(np.square(gaps).sum(dtype=np.float64) / max(1, gaps.size - len(gaps)))
        step, levels = float(f"{min(4.0, 0.7 * typical + 1e-6):.2g}"), _COARSE_LEVELS
    gaps /= step
    return np.minimum(np.rint(gaps, out=gaps), levels, out=gaps).astype(np.uint8), step
