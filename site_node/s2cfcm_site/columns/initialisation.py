"""The first clusters where labels give too few: found in the sum of all sites' random projections."""

import math

import numpy as np
import scipy  # which loads its slower parts when they are first used

from s2cfcm_common.arrays import Floats, Integers, evenly
from s2cfcm_common.clustering.grouping import k_means, means
from s2cfcm_common.clustering.starts import peak_groups
from s2cfcm_common.errors import InputError
from s2cfcm_common.kernels.tiles import Tiles
from s2cfcm_common.mixture import em
from s2cfcm_common.privacy.streams import Stream
from s2cfcm_common.protocol.columns import MAX_COUNT, PATIENCE, Group
from s2cfcm_site.preparing.tied_mixture import tied_mixture

WIDTH = 64  # of the projections
_MIN_AXES = 12  # principal components that are clustered; more hold mostly noise
_MAX_POINTS = 1500  # that the counts are tried on
_RESTARTS_A_COUNT = 3
_RESTARTS = 20  # for the chosen count: in the noisy copy, a start that joins two groups is never put right
_FLOOR = 0.01  # of each axis's variance, so that values which repeat form no spikes


def projection(key: bytes, coordinates: int) -> Floats:
    """(coordinates, WIDTH), which keeps distances as well as it can, and which only this site knows."""
    left, _, right = np.linalg.svd(Stream(key).normal(coordinates * WIDTH).reshape(-1, WIDTH), full_matrices=False)
    matrix: Floats = left @ right * math.sqrt(max(coordinates / WIDTH, 1))
    return matrix


def count_evidence(embedding: Floats, classes: int, request: Group) -> Floats:
    """The BIC of 1, 2 and more clusters. Well past the best, each further cluster is taken to gain nothing."""
    points = evenly(_principal_components(embedding, max(_MIN_AXES, classes)), _MAX_POINTS)
    peaks = peak_groups(points, MAX_COUNT, 1, request.init, request.seed)
    rng = np.random.default_rng(request.seed)
    bics: list[float] = []
    for count in range(1, MAX_COUNT + 1):
        searching = not bics or count - (np.argmin(bics) + 1) <= PATIENCE
        fit = _best_fit(points, peaks, count, rng, _RESTARTS_A_COUNT) if searching else None
        bics.append(fit[0] if fit else bics[-1] + (points.shape[1] + 1) * math.log(len(points)))
    return np.array(bics)


def first_clusters(embedding: Floats, labels: Integers, classes: int, request: Group) -> Integers:
    """Each object's cluster, with the classes first."""
    points = _principal_components(embedding, max(_MIN_AXES, request.clusters))
    some = evenly(points, max(_MAX_POINTS, 10 * request.clusters))
    peaks = peak_groups(some, 2 * request.clusters, 1, request.init, request.seed)
    if not (fit := _best_fit(some, peaks, request.clusters, np.random.default_rng(request.seed), _RESTARTS)):
        raise InputError(
            f"The data cannot support {request.clusters} clusters: it has too few distinct objects. Ask for fewer."
        )
    groups = em.responsibilities(Tiles.of(points), fit[1]).argmax(1)
    return _classes_first(groups, request.clusters, labels, classes)


def _principal_components(embedding: Floats, count: int) -> Floats:
    """Up to `count` components, scaled so that the first has variance 1. Those that hold only rounding are dropped."""
    centred = embedding - embedding.mean(0)
    variances, axes = np.linalg.eigh(centred.T @ centred / len(centred))
    count = int(np.clip((variances > 1e-3 * variances[-1]).sum(), 1, count))
    points: Floats = centred @ axes[:, ::-1][:, :count] / math.sqrt(variances[-1] + 1e-12)
    return points


def _best_fit(
    points: Floats, peaks: Integers, count: int, rng: np.random.Generator, restarts: int
) -> tuple[float, em.Mixture] | None:
    """Return the BIC and mixture of the better of two starts: the peaks merged, and k-means."""
    ones = np.ones(len(points))
    merged = k_means(means(points, ones, peaks), np.bincount(peaks).astype(np.float64), count, rng, restarts)[peaks]
    starts = [groups for groups in (merged, k_means(points, ones, count, rng, restarts)) if groups.max() + 1 == count]
    return min((_fit(points, groups) for groups in starts), key=lambda fit: fit[0], default=None)


def _fit(points: Floats, groups: Integers) -> tuple[float, em.Mixture]:
    """A mixture with one covariance, and its BIC."""
    objects, axes = points.shape
    mixture, cost = tied_mixture(Tiles.of(points), groups, _FLOOR * points.var(0) + 1e-9)
    parameters = mixture.clusters * (axes + 1) - 1 + axes * (axes + 1) / 2
    return 2 * cost + parameters * math.log(objects), mixture


def _classes_first(groups: Integers, count: int, labels: Integers, classes: int) -> Integers:
    """Each class takes the group that holds most of its labels. The others follow, from the largest."""
    count = max(count, classes)
    overlap = np.zeros((classes, count))
    np.add.at(overlap, (labels[labels >= 0], groups[labels >= 0]), 1)
    taken = scipy.optimize.linear_sum_assignment(overlap, maximize=True)[1].tolist()
    spare = [group for group in np.argsort(-np.bincount(groups, minlength=count), kind="stable") if group not in taken]
    return np.argsort([*taken, *spare])[groups]
