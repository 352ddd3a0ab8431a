"""Starting prototypes that a site can offer without giving a record away."""

import math
from itertools import islice

import numpy as np

from s2cfcm_common.arrays import Flags, Floats, Integers
from s2cfcm_common.kernels import passes
from s2cfcm_common.kernels.tiles import Tiles
from s2cfcm_common.objective import classical
from s2cfcm_common.protocol.messages import Prototypes
from s2cfcm_site.toolbox.subtractive import peaks


def prototypes(clusters: Integers, sums: passes.Sums, total: float, kept: Flags) -> Prototypes:
    """The `kept` centres of a pass, with masses as shares of `total`."""
    return Prototypes(
        clusters[kept],
        sums.mass[kept] / total,
        sums.centres(np.zeros(1))[kept],
        np.floor(sums.support[kept] + 1e-6),
    )


def no_prototypes(features: int) -> Prototypes:
    return Prototypes(np.empty(0, np.int64), np.empty(0), np.empty((0, features)), np.empty(0))


def class_means(tiles: Tiles, labels: Integers, sampled: Integers, min_support: float) -> Prototypes:
    """The mean of each class with labels here; a thin one is blended with its nearest objects."""
    least, classes = math.ceil(min_support), np.unique(labels[labels >= 0]).astype(np.int64)
    if tiles.objects <= least or not len(classes):
        return no_prototypes(tiles.features)
    centres, counts = [], []
    for label in classes:
        members = tiles.rows(np.flatnonzero(labels == label))
        if len(members) < least:
            others = tiles.rows(sampled[labels[sampled] != label])
            nearest = np.argsort(((others - members.mean(0)) ** 2).sum(1), kind="stable")
            members = np.vstack([members, others[nearest[: least - len(members)]]])
        centres.append(members.mean(0))
        counts.append(float(len(members)))
    return Prototypes(classes, np.array(counts), np.array(centres), np.array(counts))


def mountain_centres(points: Floats, count: int) -> Floats:
    """Up to `count` mountain peaks, each moved to the middle of its own objects."""
    radius = math.sqrt(points.var(0).sum()) or 1.0
    while len(found := list(islice(peaks(points, radius), count))) < count and radius > 1e-3:
        radius /= 2
    return classical.descend(Tiles.of(points), points[found], classical.NEARLY_CRISP, 20, 1e-3).centres


def refined_peaks(tiles: Tiles, sampled: Integers, count: int, min_support: float) -> Prototypes:
    """Mountain peaks, refined into prototypes that are each worth enough objects."""
    count = min(count, int(len(sampled) / max(min_support + 1, 1)))
    if not count:
        return no_prototypes(tiles.features)
    centres = mountain_centres(tiles.rows(sampled), count)
    while True:
        sums = passes.sums(tiles, passes.Power(centres, classical.NEARLY_CRISP))
        kept = sums.support >= max(min_support, 1e-9)
        if kept.all() or not kept.any():
            return prototypes(np.arange(len(centres)), sums, 1.0, kept)
        centres = centres[kept]


def nearest_variance(points: Floats, centres: Floats) -> float:
    """The variance of a feature about the nearest centre."""
    return float(classical.squared_distances(points, centres).min(1).mean()) / points.shape[1]
