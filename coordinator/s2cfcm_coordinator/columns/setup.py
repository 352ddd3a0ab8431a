"""Before the rounds: objects are matched across sites, and the first targets are chosen."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import scipy  # which loads its slower parts when they are first used

from s2cfcm_common.arrays import Floats, Integers, evenly
from s2cfcm_common.objective.classical import squared_distances
from s2cfcm_common.objective.grouping import k_means, means
from s2cfcm_common.protocol.messages import Enlist, Group, Memberships, Roster
from s2cfcm_coordinator import merging
from s2cfcm_coordinator.columns.descent import Starting
from s2cfcm_coordinator.columns.population import Population, content_keys
from s2cfcm_coordinator.plan import Census, Phase, Plan, site_notes

_SAMPLE = 4000
_GROUPS_IF_UNKNOWN = 24
_CHUNK = 1 << 16


@dataclass(frozen=True)
class Enlisting:
    census: Census

    def requests(self, plan: Plan) -> list[Enlist]:
        return [Enlist(self.census.classes)] * len(plan.sites)

    def advance(self, plan: Plan, replies: Sequence[Roster]) -> tuple[Phase, None]:
        population, notes = Population.match(plan.sites, replies)
        census, clusters = self.census, plan.method.clusters
        census = replace(census, notes=(*census.notes, *site_notes(plan, [r.notes for r in replies]), *notes))
        classes = len(census.classes)
        if classes == clusters or (clusters == "auto" and classes > 1):
            return Starting.of(plan, census, population, population.labels, classes), None
        return Grouping(census, population), None


@dataclass(frozen=True)
class Grouping:
    """Where labels give too few clusters: each site clusters alone, and the objects are merged by that."""

    census: Census
    population: Population

    def requests(self, plan: Plan) -> list[Group]:
        return [
            Group(
                _GROUPS_IF_UNKNOWN if plan.method.clusters == "auto" else 2 * plan.method.clusters,
                plan.method.init,
                plan.method.seed,
            )
        ] * len(plan.sites)

    def advance(self, plan: Plan, replies: Sequence[Memberships]) -> tuple[Phase, None]:
        groups, count = self._spectral_groups(plan, replies)
        labels, classes = self.population.labels, len(self.census.classes)
        overlap = np.zeros((classes, count))
        np.add.at(overlap, (labels[labels >= 0], groups[labels >= 0]), 1)
        spare = np.delete(np.arange(count), scipy.optimize.linear_sum_assignment(overlap, maximize=True)[1])
        cluster_of = np.full(count, -1)
        cluster_of[spare] = classes + np.arange(len(spare))
        start = np.where(labels >= 0, labels, cluster_of[groups])
        return Starting.of(plan, self.census, self.population, start, count), None

    def _spectral_groups(self, plan: Plan, replies: Sequence[Memberships]) -> tuple[Integers, int]:
        codes = self.population.side_by_side([reply.codes for reply in replies])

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
            raise merging.unsupported(count)
        chunks = (embedded(memberships(slice(n, n + _CHUNK))) for n in range(0, codes.shape[1], _CHUNK))
        return np.concatenate([squared_distances(points, centres).argmin(1) for points in chunks]), count
