"""Groups of points that start from mountain peaks or from a genetic search."""

import math
from itertools import islice

import numpy as np

from s2cfcm_common.arrays import Floats, Integers, evenly
from s2cfcm_common.clustering.classical import squared_distances
from s2cfcm_common.clustering.genetic_clustering import genetic_centres
from s2cfcm_common.clustering.grouping import means
from s2cfcm_common.clustering.subtractive import peaks

_REFINEMENTS = 15


def peak_groups(points: Floats, count: int, least: float, init: str, seed: int) -> Integers:
    """Return each point's group, among up to `count` that start at mountain peaks and hold `least` points each."""
    if init == "genetic":
        centres = genetic_centres(points, count, np.random.default_rng(seed))
    else:
        centres = _peak_centres(points, count)
    refinements = 0
    last: Integers = np.empty(0, np.int64)
    while True:
        groups: Integers = squared_distances(points, centres).argmin(1)
        sizes = np.bincount(groups, minlength=len(centres))
        if sizes.min() < max(least, 1) and len(centres) > 1:
            centres = np.delete(centres, sizes.argmin(), 0)
        elif refinements == _REFINEMENTS or np.array_equal(groups, last):
            return groups
        else:
            centres = means(points, np.ones(len(points)), groups)
            refinements += 1
            last = groups


def _peak_centres(points: Floats, count: int) -> Floats:
    """Return up to `count` subtractive peaks. The radius is twice the distance that holds a peak's share of points."""
    share = min(max(3, len(points) // count), len(points) - 1)
    reach = math.sqrt(np.median(np.partition(squared_distances(evenly(points, 100), points), share)[:, share]))
    radius = max(2 * reach, 1e-3)
    while True:
        found = list(islice(peaks(points, radius), count))
        if len(found) == count or radius <= reach / 8 + 1e-3:
            return points[found]
        radius /= 2  # a wide radius can subtract all the potential before there are enough peaks


def nearest_variance(points: Floats, centres: Floats) -> float:
    """Return the variance of a feature about the nearest centre."""
    return float(squared_distances(points, centres).min(1).mean() / points.shape[1])
