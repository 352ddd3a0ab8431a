"""A ridge discriminant from sums, for classes that are not clusters: Gaussian bumps at the cells, and linear terms.

The labelled objects' second moment would disclose them, so it is never summed. The moment of all objects stands in
as a preconditioner, and a few noisy gradient steps make up the difference.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from s2cfcm_common.arrays import Floats
from s2cfcm_common.clustering.classical import squared_distances
from s2cfcm_common.mixture import gaussian, priors
from s2cfcm_common.mixture.predictor import Basis, RidgeDiscriminant
from s2cfcm_common.queries.algorithms import Steps, ask, for_each
from s2cfcm_common.queries.classes import BasisMoments, Residuals
from s2cfcm_coordinator.rows.cells import Microclusters
from s2cfcm_coordinator.rows.cohort import Cohort

_BANDWIDTH = 0.2  # of the total variance, beyond a cell's own: narrower bumps each cover too few labels
_STEP = 1.5  # of the way to the least along the steepest direction; from 2 it would diverge
STEPS = 4  # of the gradient, and of EM beside it
_NEGLIGIBLE = 0.02  # of the ridge: a direction with less variance in all the labels is not worth its noise


@dataclass(frozen=True)
class Curvature:
    basis: Basis
    whitening: Floats  # (directions, terms)
    ridges: Floats  # (directions,): each whitened coefficient's penalty


@dataclass(frozen=True)
class Regression:
    discriminant: RidgeDiscriminant
    inverse_root: Floats  # (directions, terms): of the Hessian, for leaving a label out


def at_sites(discriminant: RidgeDiscriminant, offsets: Floats | None, sites: int) -> list[RidgeDiscriminant]:
    basis = discriminant.basis
    if offsets is None:
        return [discriminant] * sites
    padded = np.pad(offsets, [(0, 0), (0, len(basis.offsets) - offsets.shape[1])])
    return [replace(discriminant, basis=replace(basis, offsets=own)) for own in padded]


def curvature(cohort: Cohort, cells: Microclusters, offsets: Floats | None, labels: float) -> Steps[Curvature]:
    basis, variance = _basis(cells)
    untrained = RidgeDiscriminant(basis, np.empty((0, 0)))
    queries = for_each(lambda own: BasisMoments(own.basis), at_sites(untrained, offsets, cohort.sites))
    result = yield from ask(queries, 0, cohort.classes, cohort.included)
    second = result["second"] / max(float(result["second"][-1, -1]), cohort.total / 2)

    # The bumps weigh as much in all as the linear terms do, and so does the constant. The ridge is that variance.
    bumps = len(basis.landmarks)
    scales = np.ones(basis.size)
    scales[:bumps] = math.sqrt(variance / max(float(second.diagonal()[:bumps].sum()), variance / 100))
    scales[-1] = math.sqrt(variance)
    variances, axes = np.linalg.eigh((second + second.T) / 2 * np.outer(scales, scales))
    kept = variances * labels > min(_NEGLIGIBLE * variance, variances[-1] * labels / 2)
    whitening = (axes[:, kept] / np.sqrt(variances[kept])).T * scales
    return Curvature(basis, whitening, variance / variances[kept])


def regress(
    cohort: Cohort, shape: Curvature, offsets: Floats | None, shares: Floats, labels: float
) -> Steps[Regression]:
    """Fit the discriminant by preconditioned gradient steps. `shares` are the classes' among the labels."""
    hessian = labels + shape.ridges
    freedom = float((labels / hessian).sum())
    # The labels' own moment is a sample of the objects', so its eigenvalues reach about this far above them.
    step = _STEP / (1 + math.sqrt(freedom / labels)) ** 2
    weights = np.zeros((len(hessian), len(shares)))
    constant = np.zeros((shape.basis.size, len(shares)))
    constant[-1] = shares
    for _ in range(STEPS):
        current = RidgeDiscriminant(shape.basis, constant + shape.whitening.T @ weights)
        queries = for_each(lambda own: Residuals(own, shape.whitening), at_sites(current, offsets, cohort.sites))
        result = yield from ask(queries, 0, cohort.classes, cohort.included)
        gradient = result["gradient"] - result["gradient"].mean(1, keepdims=True)  # the true one's rows add up to 0
        weights = weights + step * (gradient - shape.ridges[:, None] * weights) / hessian[:, None]
    inverse_root = shape.whitening * hessian[:, None] ** -0.5
    return Regression(RidgeDiscriminant(shape.basis, constant + shape.whitening.T @ weights), inverse_root)


def _basis(cells: Microclusters) -> tuple[Basis, float]:
    """Return a basis that is centred on the cells, and the objects' total variance, to which its terms are scaled."""
    shares = cells.mass / cells.mass.sum()
    within = gaussian.diagonals(cells.within)[0]
    mean = shares @ cells.centres
    variance = float((shares @ (cells.centres - mean) ** 2 + within).sum())
    # Two objects of one cell lie twice its variance apart, in mean square.
    scales = np.full(len(mean), (2 * within.sum() + _BANDWIDTH * variance) ** -0.5)
    landmarks = cells.centres * scales
    bumps = np.exp(-squared_distances(landmarks, landmarks) - within @ scales**2)
    origins = shares @ bumps
    gain = math.sqrt(variance / max(float((shares @ (bumps - origins) ** 2).sum()), 0.01))
    linear = len(mean) if len(mean) <= priors.MAX_MATRIX else 0
    origins = np.concatenate([origins, mean[:linear]])
    gains = np.concatenate([np.full(len(landmarks), gain), np.ones(linear)])
    return Basis(np.zeros(len(mean)), scales, landmarks, origins, gains), variance
