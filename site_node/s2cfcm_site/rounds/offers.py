"""Unlabelled prototypes that a site can offer without giving a record away."""

import math
import zlib
from itertools import islice

import numpy as np

from s2cfcm_common.arrays import Flags, Floats, Integers, evenly
from s2cfcm_common.kernels import passes
from s2cfcm_common.objective.classical import squared_distances
from s2cfcm_common.objective.grouping import means
from s2cfcm_common.protocol.messages import Prototypes
from s2cfcm_site.toolbox.genetic_clustering import genetic_centres
from s2cfcm_site.toolbox.subtractive import peaks

_REFINEMENTS = 15


def prototypes(clusters: Integers, sums: passes.Sums, total: float, kept: Flags) -> Prototypes:
    """The `kept` centres of a pass, with masses as shares of `total`."""
    mass = sums.mass[kept]
    return Prototypes(
        clusters[kept], mass / total, sums.first[kept] / mass[:, None], np.floor(sums.support[kept] + 1e-6)
    )


def peak_groups(points: Floats, count: int, least: float, init: str, seed: int) -> Integers:
    """Each point's group, among up to `count` that start at mountain peaks and hold `least` points each."""
    if init == "genetic":
        centres = genetic_centres(points, count, np.random.default_rng(seed))
    else:
        # Twice the distance within which one peak's share of the points lies.
        share = min(max(3, len(points) // count), len(points) - 1)
        reach = np.median(np.partition(squared_distances(evenly(points, 100), points), share)[:, share])
        radius = max(2 * math.sqrt(reach), 1e-3)
        # Wide mountains can level everything before there are enough peaks.
        while len(found := list(islice(peaks(points, radius), count))) < count and radius > math.sqrt(reach) / 8 + 1e-3:
            radius /= 2
        centres = points[found]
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
            centres, refinements, last = means(points, np.ones(len(points)), groups), refinements + 1, groups


def refined_peaks(
    points: Floats, objects: int, count: int, least: float, init: str, seed: int
) -> tuple[Prototypes, Floats]:
    """Prototypes of a sample that stands for `objects` objects, and the spread within them."""
    features = points.shape[1]
    if not count or len(points) < max(least, 1):
        return Prototypes(np.empty(0, np.int64), np.empty(0), points[:0], np.empty(0)), np.zeros((features, features))
    count = min(count, max(1, int(len(points) / max(2 * least, 1))))
    groups = peak_groups(points, count, least + bool(least), init, seed)
    # Weights that only this site knows, or a later sum over nearly the same objects would give the rest away.
    weights = np.random.default_rng(zlib.crc32(points.astype(np.float32).tobytes())).uniform(
        0.5, 1.5, len(points)
    ) ** bool(least)
    centres, mass = means(points, weights, groups), np.bincount(groups) * objects / len(points)
    support = np.floor(np.bincount(groups, weights) ** 2 / np.bincount(groups, weights**2) + 1e-6)
    kept, offsets = support >= math.floor(least), points - centres[groups]
    within = (offsets.T * weights) @ offsets / weights.sum() * kept.any()
    return Prototypes(np.flatnonzero(kept), mass[kept], centres[kept], support[kept]), within


def nearest_variance(points: Floats, centres: Floats) -> float:
    """The variance of a feature about the nearest centre."""
    return float(squared_distances(points, centres).min(1).mean() / points.shape[1])
