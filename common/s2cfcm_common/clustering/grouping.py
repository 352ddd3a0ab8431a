"""Crisp groups of a few weighted points, for merging prototypes."""

import numpy as np

from s2cfcm_common.arrays import Floats, Integers
from s2cfcm_common.clustering.classical import spread_seeds, squared_distances

_LLOYD_STEPS = 20


def means(points: Floats, mass: Floats, groups: Integers) -> Floats:
    """Return the centres of the groups that are not empty."""
    weights = np.where(np.unique(groups)[:, None] == groups, mass, 0)
    centres: Floats = weights @ points / weights.sum(1, keepdims=True)
    return centres


def k_means(points: Floats, mass: Floats, count: int, rng: np.random.Generator, restarts: int = 1) -> Integers:
    """Return each point's group, numbered from 0 without gaps, in the best of some runs."""
    runs = []
    for _ in range(restarts):
        centres = spread_seeds(points, mass, count, rng)
        groups = np.empty(0, np.int64)
        for _ in range(_LLOYD_STEPS):
            distances = squared_distances(points, centres)
            nearest = distances.argmin(1)
            if np.array_equal(groups, nearest):
                break
            groups = nearest
            centres = means(points, mass, groups)
        runs.append((float(mass @ distances.min(1)), groups))
    # Equally good runs differ by rounding alone, which must not choose among them.
    best = min(cost for cost, _ in runs) * (1 + 1e-9)
    first_best = next(groups for cost, groups in runs if cost <= best)
    return np.unique(first_best, return_inverse=True)[1]
