"""Weighted k-means for a few hundred points. All runs share each matrix product, which scikit-learn's cannot do."""

import numpy as np

from s2cfcm_common.arrays import Floats, Integers
from s2cfcm_common.clustering.classical import spread_seeds

_LLOYD_STEPS = 20


def means(points: Floats, mass: Floats, groups: Integers) -> Floats:
    """Return the centres of the groups that are not empty."""
    weights = (np.flatnonzero(np.bincount(groups))[:, None] == groups) * mass
    centres: Floats = weights @ points / weights.sum(1, keepdims=True)
    return centres


def k_means(points: Floats, mass: Floats, count: int, rng: np.random.Generator, restarts: int = 1) -> Integers:
    """Return each point's group, numbered from 0 without gaps, in the best of some runs."""
    centres = np.empty((count, restarts, points.shape[1]))
    for run in range(restarts):
        seeds = spread_seeds(points, mass, count, rng)
        centres[:, run] = seeds[-1]  # with too few distinct points, the spare centres are copies and stay empty
        centres[: len(seeds), run] = seeds
    groups = lloyd(points, mass[None], centres, _LLOYD_STEPS)
    residuals = points - centres[groups, np.arange(restarts)[:, None]]
    costs = np.vecdot(residuals, residuals) @ mass
    # Equally good runs differ by rounding alone, which must not choose among them.
    best = groups[np.argmax(costs <= costs.min() * (1 + 1e-9))]
    numbered: Integers = np.cumsum(np.bincount(best) > 0)[best] - 1
    return numbered


def lloyd(points: Floats, weights: Floats, centres: Floats, steps: int) -> Integers:
    """Move each run's centres, (count, runs, features), in place. Weights and the result are (runs, points)."""
    groups: Integers = np.empty(0, np.int16)
    for _ in range(steps):
        scores = (centres.reshape(-1, points.shape[1]) @ points.T).reshape(len(centres), -1, len(points))
        scores -= np.vecdot(centres, centres)[..., None] / 2
        previous = groups
        groups = first_largest(scores)
        if np.array_equal(previous, groups):
            break
        members = (groups == np.arange(len(centres), dtype=np.int16)[:, None, None]) * weights
        sizes = members.sum(2, keepdims=True)
        sums = members.reshape(-1, len(points)) @ points
        np.divide(sums.reshape(centres.shape), sizes, out=centres, where=sizes > 0)
    return groups


def random_seeds(points: Floats, weights: Floats, count: int, rng: np.random.Generator) -> Floats:
    """Return plain k-means++ seeds for each row of weights, (count, runs, features)."""
    lengths = np.vecdot(points, points)
    drawn = np.empty((count, len(weights)), np.intp)
    nearest = np.ones_like(weights)
    for cluster in range(count):
        chances = (weights * nearest).cumsum(1)
        drawn[cluster] = (chances >= rng.random((len(weights), 1), np.float32) * chances[:, -1:]).argmax(1)
        distances = np.abs(-2 * points[drawn[cluster]] @ points.T + lengths + lengths[drawn[cluster], None])
        nearest = np.minimum(nearest, distances) if cluster else distances
    return points[drawn]


def first_largest(scores: Floats) -> Integers:
    """Return the argmax along the first axis, on which NumPy's own is slow."""
    behind = scores[:-1] < scores.max(0)
    for row in range(1, len(behind)):
        behind[row] &= behind[row - 1]
    places: Integers = behind.sum(0, np.int16)
    return places
