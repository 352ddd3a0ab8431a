"""The weights that a site's objects have in its sums."""

import math

import numpy as np

from s2cfcm_common.arrays import Floats, evenly
from s2cfcm_common.scratch import blocks, zeros
from s2cfcm_site.tables import Table

_MAX_OVER_MEDIAN = 5.0  # a usual bound for trimming survey weights
_SAMPLE = 100_000


def object_weights(table: Table, min_support: float, noise: float, budgeted: bool) -> Floats | None:
    """Return each object's weight, trimmed and scaled, or None if the table has no weights.

    With noise none is above 1. So every statistic keeps its bound, and a mass of `min_support` takes as many objects.
    """
    if table.weights is None:
        return None
    limit = table.max_weight or math.inf
    if budgeted:  # a limit taken from the table would let one object change the weights of all
        limit = table.max_weight or 1.0
        divisor = limit
    elif noise:
        limit = table.max_weight or _trimming_limit(table.weights, min_support)
        divisor = limit
    elif all((table.weights[block] % 1 == 0).all() for block in blocks(table.rows)):
        divisor = 1.0  # whole numbers are counts of objects
    else:
        divisor = sum(float(np.minimum(table.weights[block], limit).sum()) for block in blocks(table.rows)) / table.rows
    weights = zeros((table.rows,), np.float64, table.stored is not None)
    for block in blocks(table.rows):
        weights[block] = np.minimum(table.weights[block], limit) / divisor
    return weights


def _trimming_limit(weights: Floats, min_support: float) -> float:
    """Return a weight that several objects reach, and that leaves a typical one well above the noise."""
    ranked = np.sort(evenly(weights[weights > 0], _SAMPLE))[::-1]
    shared = ranked[min(max(math.ceil(min_support), 2), len(ranked)) - 1]
    return float(min(shared, _MAX_OVER_MEDIAN * np.median(ranked)))
