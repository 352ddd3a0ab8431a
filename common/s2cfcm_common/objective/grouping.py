"""Crisp groups of a few weighted points, for merging prototypes."""

import numpy as np

from s2cfcm_common.arrays import Floats, Integers
from s2cfcm_common.objective.classical import spread_seeds, squared_distances

_LLOYD_STEPS = 20
_MOST_FOR_WARD = 400


def means(points: Floats, mass: Floats, groups: Integers) -> Floats:
    """The centres of the groups that are not empty."""
    weights = (np.unique(groups)[:, None] == groups) * mass
    centres: Floats = weights @ points / weights.sum(1, keepdims=True)
    return centres


def k_means(points: Floats, mass: Floats, count: int, rng: np.random.Generator, restarts: int = 1) -> Integers:
    """Each point's group, numbered from 0 without gaps, in the best of some runs."""
    runs = []
    for _ in range(restarts):
        centres, groups = spread_seeds(points, mass, count, rng), np.empty(0, np.int64)
        for _ in range(_LLOYD_STEPS):
            distances = squared_distances(points, centres)
            if np.array_equal(groups, groups := distances.argmin(1)):
                break
            centres = means(points, mass, groups)
        runs.append((float(mass @ distances.min(1)), groups))
    # Equally good runs differ by rounding alone, which must not choose among them.
    best = min(cost for cost, _ in runs) * (1 + 1e-9)
    return np.unique(next(groups for cost, groups in runs if cost <= best), return_inverse=True)[1]


def ward(points: Floats, count: int) -> Integers:
    """Ward's merging into at most `count` groups, numbered from 0. Unlike k-means it draws no lots."""
    if count == 1:
        return np.zeros(len(points), np.int64)
    if len(points) > _MOST_FOR_WARD:
        return k_means(points, np.ones(len(points)), count, np.random.default_rng(0))
    groups, sizes, costs = np.arange(len(points)), np.ones(len(points)), squared_distances(points, points)
    np.fill_diagonal(costs, np.inf)
    for _ in range(len(points) - count):
        kept, gone = divmod(int(costs.argmin()), len(points))
        merged = (sizes + sizes[kept]) * costs[kept] + (sizes + sizes[gone]) * costs[gone] - sizes * costs[kept, gone]
        costs[kept] = costs[:, kept] = merged / (sizes + sizes[kept] + sizes[gone])
        costs[gone] = costs[:, gone] = np.inf
        sizes[kept] += sizes[gone]
        groups[groups == gone] = kept
    return np.unique(groups, return_inverse=True)[1]
