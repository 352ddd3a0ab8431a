"""Classical fuzzy c-means: the loop that the estimator, the starts and the searches all share."""

from dataclasses import dataclass

import numpy as np

from s2cfcm_common.arrays import Floats
from s2cfcm_common.kernels import passes
from s2cfcm_common.kernels.tiles import Tiles

NEARLY_CRISP = 1.05  # a fuzzifier at which FCM acts as k-means


@dataclass(frozen=True)
class Descent:
    centres: Floats  # (clusters, features)
    sums: passes.Sums  # of the last pass, whose means the centres are
    iterations: int


def descend(tiles: Tiles, centres: Floats, m: float, max_iterations: int, tolerance: float) -> Descent:
    """Alternate memberships and centres until no coordinate moves by as much as `tolerance`."""
    for iteration in range(1, max_iterations + 1):
        sums = passes.sums(tiles, passes.Power(centres, m))
        centres, before = sums.centres(centres), centres
        if iteration == max_iterations or np.abs(centres - before).max() < tolerance:
            return Descent(centres, sums, iteration)
    raise ValueError(f"max_iterations must be at least 1, not {max_iterations}")


def squared_distances(points: Floats, centres: Floats) -> Floats:
    """(points, centres), for small sets."""
    squares = (points**2).sum(1)[:, None] - 2 * points @ centres.T + (centres**2).sum(1)
    return np.maximum(squares, 0)


def spread_seeds(points: Floats, weights: Floats, count: int, rng: np.random.Generator) -> Floats:
    """Greedy k-means++: up to `count` points, each drawn where those before it serve worst."""
    chosen = [rng.choice(len(points), p=weights / weights.sum())]
    nearest = ((points - points[chosen[0]]) ** 2).sum(1)
    while len(chosen) < count and (need := weights * nearest).any():
        trials = rng.choice(len(points), 2 + int(2 * np.log(count)), p=need / need.sum())
        left = weights @ np.minimum(nearest[:, None], squared_distances(points, points[trials]))
        chosen.append(trials[left.argmin()])
        nearest = np.minimum(nearest, ((points - points[chosen[-1]]) ** 2).sum(1))
    return points[chosen]
