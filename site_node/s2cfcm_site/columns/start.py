"""The first clusters where labels give too few: found by one site, in the sum of all sites' random projections."""

import math
from dataclasses import replace

import numpy as np
import scipy  # which loads its slower parts when they are first used

from s2cfcm_common.arrays import Floats, Integers, evenly
from s2cfcm_common.clustering.starts import peak_groups
from s2cfcm_common.errors import InputError
from s2cfcm_common.features import Variable
from s2cfcm_common.kernels.tiles import Tiles
from s2cfcm_common.mixture import em, priors
from s2cfcm_common.objective.grouping import k_means, means
from s2cfcm_common.privacy.streams import Stream
from s2cfcm_common.protocol.columns import Group

WIDTH = 64
_MAX_COUNT, _PATIENCE = 24, 3
_MIN_AXES = 12
_MAX_POINTS = 1500
_STEPS, _TOLERANCE = 30, 1e-3
_FORM = priors.Form("mahalanobis", 0.0)
_FLOOR = 0.01  # of a variance on a scale of 1, so that values which repeat form no spikes


def projection(key: bytes, coordinates: int) -> Floats:
    """(coordinates, WIDTH), which keeps distances as well as it can, and which only this site knows."""
    left, _, right = np.linalg.svd(Stream(key).normal(coordinates * WIDTH).reshape(-1, WIDTH), full_matrices=False)
    matrix: Floats = left @ right * math.sqrt(max(coordinates / WIDTH, 1))
    return matrix


def first_clusters(embedding: Floats, labels: Integers, classes: int, request: Group) -> tuple[Integers, Floats]:
    """Each object's cluster, with the classes first; and, if no count was given, the BIC of 1, 2 and more clusters."""
    points = _principal_components(embedding, max(_MIN_AXES, request.clusters, classes))
    some = evenly(points, max(_MAX_POINTS, 10 * request.clusters))
    peaks = peak_groups(some, 2 * request.clusters or _MAX_COUNT, 1, request.init, request.seed)
    rng, fits = np.random.default_rng(request.seed), list[tuple[float, em.Mixture]]()
    for count in [request.clusters] if request.clusters else range(1, _MAX_COUNT + 1):
        if not (fit := _best_fit(some, peaks, count, rng)):
            break
        fits.append(fit)
        if len(fits) - int(np.argmin([bic for bic, _ in fits])) > _PATIENCE:
            break
    if not fits:
        raise InputError(
            f"The data cannot support {request.clusters} clusters: it has too few distinct objects. Ask for fewer."
        )
    bics = np.array([bic for bic, _ in fits])
    mixture = fits[int(bics.argmin())][1]
    groups = em.responsibilities(Tiles.of(points), mixture).argmax(1)
    return _classes_first(groups, mixture.clusters, labels, classes), bics[: 0 if request.clusters else None]


def _principal_components(embedding: Floats, count: int) -> Floats:
    """On a scale on which the first has variance 1. Those that hold only rounding are left out."""
    centred = embedding - embedding.mean(0)
    variances, axes = np.linalg.eigh(centred.T @ centred / len(centred))
    count = int(np.clip((variances > 1e-3 * variances[-1]).sum(), 1, count))
    points: Floats = centred @ axes[:, ::-1][:, :count] / math.sqrt(variances[-1] + 1e-12)
    return points


def _best_fit(points: Floats, peaks: Integers, count: int, rng: np.random.Generator) -> tuple[float, em.Mixture] | None:
    """From the peaks merged, and from k-means."""
    ones = np.ones(len(points))
    merged = k_means(means(points, ones, peaks), np.bincount(peaks).astype(np.float64), count, rng, 5)[peaks]
    starts = [groups for groups in (merged, k_means(points, ones, count, rng, 3)) if groups.max() + 1 == count]
    return min((_fit(points, groups) for groups in starts), key=lambda fit: fit[0], default=None)


def _fit(points: Floats, groups: Integers) -> tuple[float, em.Mixture]:
    """A mixture with one covariance, and its BIC."""
    objects, axes = points.shape
    variables = [Variable("", floor=_FLOOR * float(variance) + 1e-9) for variance in points.var(0)]
    overall, centres = priors.overall(variables), means(points, np.ones(objects), groups)
    residuals = points - centres[groups]
    within = (residuals.T @ residuals / objects + np.diag(overall.floor))[None]
    mixture, numbers = priors.with_form(
        replace(priors.repeated(overall, len(centres)), centres=centres), within, _FORM, objects
    )
    prior, tiles, cost = priors.without_labels(numbers, overall, variables), Tiles.of(points), math.inf
    for _ in range(_STEPS):
        statistics = em.e_step(tiles, mixture)
        fall, cost = cost - statistics.cost, statistics.cost
        if fall < _TOLERANCE * objects:
            break
        mixture = em.m_step(mixture, statistics, prior)
    parameters = len(centres) * (axes + 1) - 1 + axes * (axes + 1) / 2
    return 2 * cost + parameters * math.log(objects), mixture


def _classes_first(groups: Integers, count: int, labels: Integers, classes: int) -> Integers:
    """Each class takes the group that holds most of its labels. The others follow, from the largest."""
    count = max(count, classes)
    overlap = np.zeros((classes, count))
    np.add.at(overlap, (labels[labels >= 0], groups[labels >= 0]), 1)
    taken = scipy.optimize.linear_sum_assignment(overlap, maximize=True)[1].tolist()
    spare = [group for group in np.argsort(-np.bincount(groups, minlength=count), kind="stable") if group not in taken]
    return np.argsort([*taken, *spare])[groups]
