"""Clusters that share one spread Σ: their costs, and the centres and spread that minimise them.

Every function also takes stacks of views, along leading axes.
"""

import numpy as np

from s2cfcm_common.arrays import Floats
from s2cfcm_common.kernels.passes import Softmax

VARIANCE_FLOOR = 1e-3


def scatter(means: Floats, first: Floats, second: Floats) -> Floats:
    """Σ w·u·(x − v)(x − v)ᵀ about the clusters' own means, from the sums of w·u·x and w·x·xᵀ."""
    between = first.mT @ means
    within: Floats = second - (between + between.mT) / 2
    return within


def best_spread(within: Floats, weight: float, shrinkage: float, anchor: float, metric: str) -> Floats:
    """The Σ of this form that minimises the cost of a scatter of this weight, plus `shrinkage_cost`."""
    identity = np.eye(within.shape[-1])
    spread = (within + shrinkage * anchor * identity) / (weight + shrinkage)
    if metric == "mahalanobis":
        return spread
    variances = spread.diagonal(0, -2, -1)[..., None]
    restricted: Floats = identity * (variances if metric == "diagonal" else variances.mean(-2, keepdims=True))
    return restricted


def shrinkage_cost(precision: Floats, half_log_determinant: Floats, shrinkage: float, anchor: float) -> Floats:
    """R = (ν / 2)(s·tr Σ⁻¹ + ln det Σ)."""
    cost: Floats = shrinkage * (anchor / 2 * precision.trace(0, -2, -1) + half_log_determinant)
    return cost


def half_log_determinant(precision: Floats) -> Floats:
    """½ ln det Σ."""
    half: Floats = -np.linalg.slogdet(precision)[1] / 2
    return half


def linear_scores(centres: Floats, precision: Floats) -> Softmax:
    """−d as a linear function of x, less the part that is the same for all clusters."""
    coefficients = centres @ precision
    return Softmax(coefficients, np.vecdot(coefficients, centres) / -2)


def shared_cost(second: Floats, precision: Floats, half_log_determinant: Floats) -> Floats:
    """The part of d that `linear_scores` leaves out, averaged over objects with this second moment."""
    cost: Floats = (precision * second).sum((-2, -1)) / 2 + half_log_determinant
    return cost


def best_shares(mass: Floats, objects: Floats | float) -> Floats:
    """π: the clusters' masses, smoothed by one object each so that none is empty."""
    shares: Floats = (mass * objects + 1) / (objects + mass.shape[-1])
    return shares


def shares_cost(mass: Floats, shares: Floats, objects: Floats | float) -> Floats:
    """−Σ (mass + 1 / N) ln π."""
    cost: Floats = -((mass + 1 / objects) * np.log(shares)).sum(-1)
    return cost
