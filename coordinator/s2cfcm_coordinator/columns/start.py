"""The first targets where labels give too few clusters: each site clusters alone, and the results are merged."""

from collections.abc import Sequence

import numpy as np
import scipy  # which loads its slower parts when they are first used

from s2cfcm_common.arrays import Floats, Integers, evenly
from s2cfcm_common.objective.classical import squared_distances
from s2cfcm_common.objective.grouping import k_means, means
from s2cfcm_common.protocol.messages import Group, Memberships
from s2cfcm_coordinator.columns.population import Population, content_keys
from s2cfcm_coordinator.driver import Algorithm, Exchange
from s2cfcm_coordinator.plan import Plan, unsupported

_SAMPLE = 4000
_GROUPS_IF_UNKNOWN = 24
_CHUNK = 1 << 16


def first_clusters(plan: Plan, population: Population, classes: int) -> Algorithm[tuple[Integers, int]]:
    """Each object's first cluster, or −1; and the number of clusters."""
    method, labels = plan.method, population.labels
    if classes == method.clusters or (method.clusters == "auto" and classes > 1):
        return labels, classes
    request = Group(_GROUPS_IF_UNKNOWN if method.clusters == "auto" else 2 * method.clusters, method.init, method.seed)
    replies = yield Exchange([request] * len(plan.sites))
    groups, count = _spectral_groups(plan, population, replies)
    overlap = np.zeros((classes, count))
    np.add.at(overlap, (labels[labels >= 0], groups[labels >= 0]), 1)
    spare = np.delete(np.arange(count), scipy.optimize.linear_sum_assignment(overlap, maximize=True)[1])
    cluster_of = np.full(count, -1)
    cluster_of[spare] = classes + np.arange(len(spare))
    return np.where(labels >= 0, labels, cluster_of[groups]), count


def _spectral_groups(plan: Plan, population: Population, replies: Sequence[Memberships]) -> tuple[Integers, int]:
    codes = population.side_by_side([reply.codes for reply in replies])

    def memberships(objects: Integers | slice) -> Floats:
        shares = [
            np.exp(-8 / (255, 2)[reply.coarse] * own[objects, : reply.codes.shape[1]])
            for own, reply in zip(codes, replies, strict=True)
        ]
        return np.hstack([own / own.sum(1, keepdims=True) for own in shares])

    sampled = memberships(evenly(np.argsort(content_keys(list(codes))), _SAMPLE))
    scale = sampled.sum(0) ** -0.5
    _, strengths, axes = np.linalg.svd(sampled * scale, full_matrices=False)
    count = plan.method.clusters
    if count == "auto":  # the widest gap in the spectrum
        gaps = -np.diff(np.append(strengths**2, [0, 0]))
        count = 2 + int(gaps[1 : _GROUPS_IF_UNKNOWN - 1].argmax())

    def embedded(shares: Floats) -> Floats:
        points = shares @ (axes[:count] * scale).T
        unit: Floats = points / np.linalg.norm(points, axis=1, keepdims=True).clip(1e-12)
        return unit

    points, mass = embedded(sampled), np.ones(len(sampled))
    centres = means(points, mass, k_means(points, mass, count, np.random.default_rng(plan.method.seed), 10))
    if len(centres) < count:
        raise unsupported(count)
    chunks = (embedded(memberships(slice(n, n + _CHUNK))) for n in range(0, codes.shape[1], _CHUNK))
    return np.concatenate([squared_distances(points, centres).argmin(1) for points in chunks]), count
