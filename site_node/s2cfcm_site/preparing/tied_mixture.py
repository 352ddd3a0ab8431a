"""A Gaussian mixture with one shared covariance, which a site fits to its own objects."""

import math
from dataclasses import replace

import numpy as np

from s2cfcm_common.arrays import Floats, Integers
from s2cfcm_common.clustering.grouping import means
from s2cfcm_common.features import Variable
from s2cfcm_common.kernels.tiles import Tiles
from s2cfcm_common.mixture import em, priors

_MAX_STEPS = 30
_TOLERANCE = 1e-3  # nats for each object
_FORM = priors.Form("mahalanobis", 0.0)


def tied_mixture(tiles: Tiles, groups: Integers, floor: Floats) -> tuple[em.Mixture, float]:
    """Run EM from these groups, and return the mixture and its cost. Every coordinate counts as a number.

    groups: (objects,). floor: (features,), the least variance of each.
    """
    points = tiles.rows(np.arange(tiles.objects))
    variables = [Variable("", floor=float(variance)) for variance in floor]
    overall = priors.overall(variables)
    centres = means(points, np.ones(len(points)), groups)
    residuals = points - centres[groups]
    within = residuals.T @ residuals / len(points) + np.diag(floor)
    start = replace(priors.repeated(overall, len(centres)), centres=centres)
    mixture, numbers = priors.with_form(start, within[None], _FORM, len(points))
    prior = priors.without_labels(numbers, overall, variables)
    cost = math.inf
    for _ in range(_MAX_STEPS):
        statistics = em.e_step(tiles, mixture)
        converged = cost - statistics.cost < _TOLERANCE * len(points)
        cost = statistics.cost
        if converged:
            break
        mixture = em.m_step(mixture, statistics, prior)
    return mixture, cost
