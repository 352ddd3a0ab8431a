"""Classical fuzzy c-means: the loop that the estimator, the starts and the searches all share."""

import math
from dataclasses import dataclass

import numpy as np

from s2cfcm_common.arrays import Floats
from s2cfcm_common.kernels import passes, seeding
from s2cfcm_common.kernels.stepping import Stepper
from s2cfcm_common.kernels.tiles import Tiles

NEARLY_CRISP = 1.05  # a fuzzifier at which FCM acts as k-means
_LOCAL_SEARCH_SWEEPS = 4
_ROUNDING = 1e-10


@dataclass(frozen=True)
class Solution:
    """The centres and objective at which the iterations ended."""

    centres: Floats  # (clusters, features)
    cost: float  # the objective before the last step, which can only have lowered it
    settled: bool  # whether that step changed it by no more than rounding
    iterations: int
    converged: bool


@dataclass(frozen=True)
class Descent:
    centres: Floats  # (clusters, features)
    sums: passes.Sums  # of the last pass, whose means the centres are
    iterations: int


def alternate(
    tiles: Tiles, centres: Floats, m: float, max_iterations: int, tolerance: float, leap: bool = False
) -> Solution:
    """Alternate memberships and centres until no coordinate moves by as much as `tolerance`.

    With `leap`, steps are over-relaxed by Barzilai and Borwein's rule: the same fixed points in fewer passes.
    """
    stepper = Stepper(tiles, len(centres), m)
    stepper.place(centres)
    iterations = 0
    shift = math.inf
    while iterations < max_iterations and shift >= tolerance:
        iterations += 1
        shift = stepper.step(float(tolerance) if leap and iterations < max_iterations else math.inf)
    rounding = max(_ROUNDING, float(np.finfo(tiles.values.dtype).eps)) * stepper.cost
    settled = shift < tolerance and stepper.cost - stepper.cost_after <= rounding
    return Solution(stepper.centres, stepper.cost, settled, iterations, shift < tolerance)


def descend(tiles: Tiles, centres: Floats, m: float, max_iterations: int, tolerance: float) -> Descent:
    """Run `alternate`, and keep the sufficient statistics of a last pass."""
    if max_iterations < 1:
        raise ValueError(f"max_iterations must be at least 1, not {max_iterations}")
    solution = alternate(tiles, centres, m, max_iterations - 1, tolerance)
    sums = passes.sums(tiles, passes.Power(solution.centres, m))
    return Descent(sums.centres(solution.centres), sums, solution.iterations + 1)


def squared_distances(points: Floats, centres: Floats) -> Floats:
    """Return the (points, centres) matrix of squared Euclidean distances."""
    squares: Floats = points @ (-2 * centres).T
    squares += np.vecdot(points, points)[:, None]
    squares += np.vecdot(centres, centres)
    np.maximum(squares, 0, out=squares)
    return squares


def spread_seeds(points: Floats, weights: Floats, count: int, rng: np.random.Generator, mend: bool = False) -> Floats:
    """Return up to `count` seeds by greedy k-means++, each drawn far from those before it.

    With `mend`, a local search then moves seeds that share a group to groups that have none,
    and the seeds are no longer points but means.
    """
    if len(weights) != len(points):  # the kernels check no bounds
        raise ValueError(f"{len(weights)} weights were given for {len(points)} points")
    columns = np.array(points.T, np.float64, order="C")
    weights = np.array(weights, np.float64)
    candidates_per_seed = 2 + int(2 * math.log(max(count, 1)))
    seeds = seeding.greedy_seeds(columns, weights, rng.random((count, candidates_per_seed)))
    if mend and len(seeds) == count:
        seeding.mend_seeds(columns, weights, seeds, rng.random((_LOCAL_SEARCH_SWEEPS, 2 * count)))
    return seeds
