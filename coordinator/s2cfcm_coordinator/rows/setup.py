"""Before the rounds: the shared scale goes down, the start is chosen, and the sites fix their weights."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from s2cfcm_common.objective.gaussian import VARIANCE_FLOOR
from s2cfcm_common.protocol.messages import Clusters, Moment, Offer, Prepare, Weigh
from s2cfcm_coordinator import merging
from s2cfcm_coordinator.collaboration import Collaboration
from s2cfcm_coordinator.plan import Census, Phase, Plan, site_notes
from s2cfcm_coordinator.rows.descent import Descending
from s2cfcm_coordinator.rows.induced import Inducing
from s2cfcm_coordinator.rows.views import Problem
from s2cfcm_coordinator.supervision import supervision


@dataclass(frozen=True)
class Preparing:
    census: Census

    def count(self, plan: Plan) -> int:
        return max(len(self.census.classes), 2) if plan.method.clusters == "auto" else plan.method.clusters

    def requests(self, plan: Plan) -> list[Prepare]:
        peaks = 2 * self.count(plan) * (self.count(plan) > len(self.census.classes))
        return [Prepare(self.census.features, self.census.classes, peaks, plan.method.init, plan.method.seed)] * len(
            plan.sites
        )

    def advance(self, plan: Plan, replies: Sequence[Offer]) -> tuple[Phase, None]:
        census, model, count = self.census, plan.method.model, self.count(plan)
        classes = np.concatenate([reply.class_means.clusters for reply in replies])
        means = np.vstack([reply.class_means.centres for reply in replies])
        centres = np.zeros((len(census.classes), means.shape[1]))
        for label in np.unique(classes):
            centres[label] = np.median(means[classes == label], axis=0)
        if count > len(centres):
            peaks = np.vstack([reply.peaks.centres for reply in replies])
            mass = np.concatenate([reply.peaks.mass for reply in replies])
            merged = merging.merge(peaks, mass, count, np.random.default_rng(plan.method.seed))
            centres = np.vstack([centres, merging.unmatched(merged, centres)])
        clusters, labelled = Clusters(census.classes, np.arange(count)), census.labelled.sum()
        weight = census.objects.sum() / labelled if labelled else 0.0
        pull = supervision(weight if model.supervision is None else model.supervision, model.label_noise, clusters)
        census = replace(census, notes=census.notes + site_notes(plan, [reply.notes for reply in replies]))
        if plan.method.method == "induced":
            return Inducing.begin(plan, census, clusters, centres), None
        return Weighing(census, Weigh(clusters, centres, pull, model.fuzziness or 1.0)), None


@dataclass(frozen=True)
class Weighing:
    census: Census
    start: Weigh

    def requests(self, plan: Plan) -> list[Weigh]:
        return [self.start] * len(plan.sites)

    def advance(self, plan: Plan, replies: Sequence[Moment]) -> tuple[Phase, None]:
        model, features = plan.method.model, self.start.centres.shape[1]
        weights = np.array([reply.weight for reply in replies])
        if not weights.any():
            raise merging.unsupported(len(self.start.centres))
        notes = [["Too few objects to send any centre, so this site only listened."] * (not w) for w in weights]
        problem = Problem(
            census=replace(self.census, notes=self.census.notes + site_notes(plan, notes)),
            start=self.start,
            second=np.array([reply.second for reply in replies]),
            anchor=float(np.median([reply.variance for reply in replies if reply.weight])) + VARIANCE_FLOOR,
            shrinkage=0.05 if model.shrinkage is None else model.shrinkage,
            metric=model.metric or "mahalanobis",
        )
        selectivity = 4 / features if model.selectivity is None else model.selectivity
        return Descending.begin(problem, Collaboration.pooled(plan, weights / weights.sum(), selectivity)), None
