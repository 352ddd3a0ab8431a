"""The columns layout's stages: one round of pooling, then collaborate."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from s2cfcm_common.arrays import Floats, Integers
from s2cfcm_common.protocol.messages import Clusters, ColumnsRound, Memberships
from s2cfcm_coordinator.collaboration import Collaboration
from s2cfcm_coordinator.columns.ending import ending
from s2cfcm_coordinator.columns.partitions import Agreement, Heard, Problem
from s2cfcm_coordinator.columns.population import Population
from s2cfcm_coordinator.plan import Census, Phase, Plan, Step
from s2cfcm_coordinator.stages import Stage
from s2cfcm_coordinator.supervision import label_pull


@dataclass(frozen=True)
class Starting:
    problem: Problem
    collaboration: Collaboration
    start: Integers  # each object's first cluster, or −1

    @classmethod
    def of(cls, plan: Plan, census: Census, population: Population, start: Integers, count: int) -> Self:
        model, sites, labelled = plan.method.model, len(plan.sites), int((population.labels >= 0).sum())
        weight = len(start) / labelled if labelled else 0.0
        weight = weight if model.supervision is None else model.supervision
        problem = Problem(
            census,
            population,
            Clusters(census.classes, np.arange(count)),
            supervision=weight,
            pull=label_pull(plan.method, weight, count),
            fuzziness=model.fuzziness or sites**-0.5,
            shrinkage=0.05 if model.shrinkage is None else model.shrinkage,
            metric=model.metric or "mahalanobis",
        )
        selectivity = 4.0 if model.selectivity is None else model.selectivity
        return cls(problem, Collaboration.pooled(plan, np.full(sites, 1 / sites), selectivity), start)

    def requests(self, plan: Plan) -> list[ColumnsRound]:
        targets = (self.start[:, None] == self.problem.clusters.classes).astype(np.float32)
        heard = self.collaboration.graph.by_heard(self.collaboration.mixing).tolist()
        return [self.problem.request(site, targets, weight, 0.0) for site, weight in enumerate(heard)]

    def advance(self, plan: Plan, replies: Sequence[Memberships]) -> tuple[Phase, Step]:
        heard = Heard.of(self.problem.population, replies)
        shares = np.full((len(replies), heard.codes.shape[2]), 1 / heard.codes.shape[2])
        return _descend(plan, self.problem, self.collaboration, Stage("pool"), heard, shares)


@dataclass(frozen=True)
class Descending:
    agreement: Agreement
    stage: Stage

    def requests(self, plan: Plan) -> list[ColumnsRound | None]:
        problem, collaboration, heard = self.agreement.problem, self.agreement.collaboration, self.agreement.heard
        asked = ~heard.coarse | (self.stage.rounds == 0)  # coarse memberships are sent once a stage
        graph = collaboration.graph
        targets = iter(self.agreement.partitions(graph.matrix(collaboration.says).T[asked]))
        weights = graph.by_heard(collaboration.mixing)
        return [
            problem.request(site, next(targets), float(weights[site]), float(anchor)) if asked[site] else None
            for site, anchor in enumerate(heard.anchor)
        ]

    def advance(self, plan: Plan, replies: Sequence[Memberships | None]) -> tuple[Phase, Step]:
        last, population = self.agreement, self.agreement.problem.population
        heard = Heard.of(population, [reply or last.heard.reply(population, k) for k, reply in enumerate(replies)])
        return _descend(plan, last.problem, last.collaboration, self.stage, heard, last.shares)


def _descend(
    plan: Plan, problem: Problem, collaboration: Collaboration, stage: Stage, heard: Heard, shares: Floats
) -> tuple[Phase, Step]:
    if stage.name == "collaborate" and not stage.rounds:
        collaboration = collaboration.begin_learning(heard.baseline(problem))
    agreement, terms = Agreement.reach(problem, collaboration, heard, shares)
    stage, step = stage.after(terms, collaboration.graph.influence(agreement.collaboration.beta), plan.method)
    if stage.name == "pool" and len(plan.sites) > 1:  # one round is enough to give every object targets
        stage = stage.then("collaborate")
    return ending(plan, agreement, stage.converged) if stage.over else Descending(agreement, stage), step
