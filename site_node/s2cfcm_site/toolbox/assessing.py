"""Every validity index of one table's fuzzy partition."""

from dataclasses import asdict, dataclass

import numpy as np

from s2cfcm_common.arrays import Floats
from s2cfcm_common.clustering import classical, validity
from s2cfcm_common.clustering.mountains import sampled
from s2cfcm_common.clustering.objects import Objects, checked, require
from s2cfcm_common.errors import InputError

SILHOUETTE_OBJECTS = 4096
_MAX_COVARIANCE_CELLS = 1 << 26


@dataclass(frozen=True)
class Validity(validity.Indices):
    hypervolume: float  # lower is better; NaN if the covariances are too large to hold
    silhouette: float  # from −1 to 1; higher is better


def assess(
    rows: Floats,
    memberships: Floats,
    centres: Floats,
    weights: Floats | None = None,
    sample_size: int = SILHOUETTE_OBJECTS,
    seed: int | np.random.Generator | None = 0,
) -> Validity:
    """Return the indices of (objects, clusters) memberships about (clusters, features) centres.

    The silhouette is exact up to `sample_size` objects, and sampled beyond.
    """
    rows, weights = checked(rows, weights)
    if memberships.shape != (len(rows), len(centres)) or centres.shape[1:] != rows.shape[1:]:
        raise InputError(
            f"Memberships of shape {memberships.shape} and centres of shape {centres.shape} do not fit data of shape "
            f"{rows.shape}. Give (objects, clusters) memberships and (clusters, features) centres."
        )
    if not (memberships.min() >= 0 and np.abs(memberships.sum(1) - 1).max() < 0.02):
        raise InputError("Each object's memberships must be shares that add up to 1. Divide each row by its sum.")
    require(sample_size >= 2, "sample_size", sample_size, "at least 2")
    rng = np.random.default_rng(seed)
    objects = Objects.of(rows, weights, sample_size, rng)
    framed = objects.frame.inward(centres)
    log_volume = np.nan
    found = validity.indices(validity.validity_sums(objects.tiles, memberships, framed), framed)
    if centres.size * rows.shape[1] <= _MAX_COVARIANCE_CELLS:
        log_volume = validity.log_hypervolume(objects.tiles, memberships, framed)
    with np.errstate(over="ignore"):
        volume = float(np.exp(log_volume + rows.shape[1] * np.log(objects.frame.unit)))
    kept, points, shares = sampled(rows, weights, sample_size, rng)
    silhouette = _fuzzy_silhouette(objects.frame.inward(points), shares, memberships[kept])
    return Validity(**asdict(found), hypervolume=volume, silhouette=silhouette)


def _fuzzy_silhouette(points: Floats, weights: Floats, memberships: Floats) -> float:
    """Return Campello and Hruschka's index: silhouettes weighted by the lead of each object's top membership.

    Dissimilarity is the squared distance, as in FCM, so an object's mean dissimilarity
    from a cluster follows from that cluster's mean and variance.
    """
    present, labels = np.unique(memberships.argmax(1), return_inverse=True)
    if len(present) < 2:
        return np.nan
    mass = np.bincount(labels, weights)
    means = np.stack([np.bincount(labels, weights * column) for column in points.T], axis=1) / mass[:, None]
    dissimilarity = classical.squared_distances(points, means)
    own = (np.arange(len(points)), labels)
    dissimilarity += np.bincount(labels, weights * dissimilarity[own]) / mass
    others = mass[labels] - weights
    has_neighbours = np.bincount(labels)[labels] > 1
    within = np.divide(dissimilarity[own] * mass[labels], others, out=np.zeros(len(points)), where=has_neighbours)
    dissimilarity[own] = np.inf
    between = dissimilarity.min(1)
    larger = np.maximum(within, between)
    crisp = np.divide(between - within, larger, out=np.zeros(len(points)), where=has_neighbours & (larger > 0))
    second, first = np.sort(memberships, axis=1)[:, -2:].T
    lead = weights * (first - second)
    return float(lead @ crisp / lead.sum()) if lead.any() else 0.0
